/* What adding any node takes, around the driver's call. */
#pragma once

#include "graph/graph.h"
#include "graph/node_params.h"

struct gp_node_add {
    struct gp_graph *graph; /* locked */
    struct gp_graph *child; /* may be set before the begin, to be locked with it */
    struct gp_node *node;   /* with a handle, which goes again unless it is finished */
    struct gp_submission work;
    struct gp_node_place place;

    struct gp_scope scope;
    struct gp_partition *entered;
    bool is_mentioned;
};

/* With no native node or handle yet, and room for it in the locked root. Release it after a failure too. */
gpuc_status gp_node_new(struct gp_graph *graph, gpuc_node_kind kind, struct gp_node **out);

void gp_node_add_leave(struct gp_node_add *it);

#define NODE_ADD(name) GP_CLEANUP(gp_node_add_leave) struct gp_node_add name = {0}

/* Comes before the checks, which take `work`. Zeroes `out`. */
gpuc_status gp_node_add_begin(struct gp_node_add *it, gpuc_graph graph, const gpuc_node *after, size_t after_count,
                              gpuc_node_kind kind, gpuc_node *out);

/* Cannot fail. */
gpuc_status gp_node_add_finish(struct gp_node_add *it, gpuc_node *out);

/* The first arguments of the driver's cuGraphAdd calls. */
#define NEW_NODE(it) &(it).node->native, (it).place.graph, (it).place.after, (it).place.after_count
