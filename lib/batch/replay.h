/* A part as a graph that is kept, and patched for the next part of that shape. All this needs IN_PARTITION. */
#pragma once

#include "batch/call.h"
#include "batch/data_order.h"

struct gp_replay {
    struct gp_calls calls; /* a copy, as the exec has them now */
    CUgraph graph;
    CUgraphExec exec;
    CUgraphNode *nodes;
    struct gp_data_order order;
    uint64_t sizes; /* of the part that it last stood for */
    uint64_t hits;
    unsigned rebuilds; /* in a row, for new conflicts */
};

/* The replay has only its order so far. Free it after a failure of either. */
bool gp_replay_build(struct gp_replay *replay, const struct gp_calls *calls, const struct gp_stream *stream,
                     const CUstreamAttrValue *window);
bool gp_replay_patch(struct gp_replay *replay, const struct gp_calls *calls, const struct gp_stream *stream,
                     size_t *patch_count);

/* Queued runs still finish. The driver has freed its objects with a context that `is_lost`, and would hang on them. */
void gp_replay_free(struct gp_replay *replay, bool is_lost);
