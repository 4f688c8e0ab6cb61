#pragma once

#include "graph/graph.h"

#include <gpuc/exec.h>

struct gp_exec {
    struct gp_object object;
    struct gp_graph *graph; /* the parent: the driver names an exec's nodes by those of the graph */
    CUgraphExec native;
    size_t node_count; /* that the graph had */
    bool has_allocations;

    pthread_mutex_t lock;        /* guards the native exec, and what follows. Taken after gp_graph_lock */
    struct gp_graph_refs **refs; /* one or null for each node, and then one for what belongs to no known node */
    bool *disabled;              /* likewise */
    _Atomic uint64_t serial;     /* of the graph whose allocations it makes */
    uint64_t unmap_count;        /* when the buffers in them were last seen to be whole */
};
