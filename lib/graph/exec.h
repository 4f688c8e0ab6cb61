#pragma once

#include "graph/node_order.h"

#include <gpuc/exec.h>

struct gp_exec {
    struct gp_object object;
    struct gp_graph *graph; /* the parent: the driver names an exec's nodes by those of the graph */
    CUgraphExec native;
    size_t first_node_count; /* that the graph had */
    bool has_allocations, keeps_allocations, is_wrapped;
    atomic_bool has_wait;
    struct gp_stream_place last_run; /* which the next comes after, on any stream */

    pthread_mutex_t lock;             /* guards the native exec, and what follows */
    size_t node_count, adopted_count; /* of the graph, when the exec last took its adopted nodes */
    struct gp_graph_refs **refs;      /* one or null for each node, and then one for what belongs to no known node */
    bool *disabled;                   /* likewise */
    struct gp_graph_refs *scratch;    /* has the serial number of the graph whose allocations it makes */
    uint64_t unmap_count;             /* when the buffers in them were last seen to be whole */
    struct gp_graph_refs *hooks;      /* the refs that have one; it holds nothing */
    bool knows_hooks;

    struct gp_node_order order; /* of the graph as it was, with the fills as they are now */
    bool needs_pairing;         /* it has fills, or nodes with handles */
    bool *is_changed;           /* for each place in the order */
    size_t *changed_fills, changed_count;
    bool is_given_out, has_resized_short_fill; /* never both, as other code's runs would write wrong bytes */
};

/* Gives the graph's adopted nodes their places, and their own refs. Both are locked. */
gpuc_status gp_exec_take_adopted(struct gp_exec *exec);

/* gpuc_exec_launch(), for one that may have no handle. */
gpuc_status gp_exec_run(gpuc_stream stream, struct gp_exec *exec);

/* Before such a change. */
gpuc_status gp_exec_check_fill(const struct gp_exec *exec, size_t place, CUDA_MEMSET_NODE_PARAMS fill);

/* Says that the fill at that place in the order has been given these parameters. Call with the lock held. */
void gp_exec_note_fill(struct gp_exec *exec, size_t place, CUDA_MEMSET_NODE_PARAMS fill);
