/* What adding any node takes, around the driver's call. */
#pragma once

#include "graph/graph.h"
#include "graph/node_params.h"

struct gp_node_add {
    struct gp_graph *graph;
    struct gp_node *node; /* with a handle, which goes again unless the addition is finished */
    struct gp_submission work;
    struct gp_node_place place;
};

gpuc_status gp_node_add_begin(struct gp_node_add *it, struct gp_graph *graph, enum gp_node_kind kind,
                              const gpuc_node *after, size_t after_count);

/* Cannot fail. */
gpuc_status gp_node_add_finish(struct gp_node_add *it, gpuc_node *out);

void gp_node_add_leave(struct gp_node_add *it);

/* Opens a function whose parameters are `handle`, `after`, `after_count` and `out`. Declares `graph` and `it`. */
#define ADD_NODE(kind)                                         \
    OUTPUT(out);                                               \
    RESOLVE(graph, graph, handle);                             \
    LOCK(&gp_graph_lock);                                      \
    IN_PARTITION(graph->context, graph->partition);            \
    GP_CLEANUP(gp_node_add_leave) struct gp_node_add it = {0}; \
    TRY(gp_node_add_begin(&it, graph, kind, after, after_count))

/* The first arguments of the driver's cuGraphAdd calls. */
#define NEW_NODE &it.node->native, it.place.graph, it.place.after, it.place.after_count
