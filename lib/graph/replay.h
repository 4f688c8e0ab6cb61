/* Recorded calls as a graph that is kept, and patched for the next calls of that shape. All this needs IN_PARTITION. */
#pragma once

#include "graph/data_order.h"
#include "graph/node_params.h"

struct gp_replay {
    struct gp_recorded_calls calls; /* a copy, as the exec has them now */
    CUgraph graph;
    CUgraphExec exec;
    CUgraphNode *nodes;
    struct gp_data_order order;
    unsigned rebuilds; /* in a row, for new conflicts */
};

/* The replay has only its order so far. Kernels get the window unless they have their own. Clear the replay after a
 * failure. */
bool gp_replay_build(struct gp_replay *replay, const struct gp_recorded_calls *calls, const struct gp_stream *stream,
                     const CUstreamAttrValue *window);
bool gp_replay_patch(struct gp_replay *replay, const struct gp_recorded_calls *calls, const struct gp_stream *stream);

/* Queued runs still finish. */
void gp_replay_clear(struct gp_replay *replay);

/* "launch of rope". */
void gp_recorded_call_name(const struct gp_recorded_call *call, char *name, size_t size);

/* With no graph. Goes on after a failure, as a caller of the plain calls could, and names the first call that failed.
 */
gpuc_status gp_recorded_calls_queue(struct gp_batch_queue *queue);
