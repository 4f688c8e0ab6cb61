/*
 * The nodes of a graph, its children and its bodies, in an order that follows from its shape alone. cuGraphExecUpdate
 * pairs nodes and does not say how, but it goes by the order of the sinks and of each node's dependencies, as this
 * does. So the nodes that it pairs have the same place in the orders of their graphs.
 */
#pragma once

#include "graph/graph.h"

struct gp_ordered_node {
    CUgraphNode native;
    CUgraphNodeType type;
    const struct gp_node *node;   /* if it has a handle, or is a lead of one that has */
    CUDA_MEMSET_NODE_PARAMS fill; /* zeros unless it is one */
};

struct gp_node_number {
    CUgraphNode native;
    size_t number;
};

/* The index of each node that has a handle, for it and its leads. Free the array after a failure too. */
gpuc_status gp_graph_number_nodes(const struct gp_graph *graph, struct gp_node_number **sorted, size_t *count);

/* Gives `count` for one that is not there. */
size_t gp_node_number_of(const struct gp_node_number *sorted, size_t count, CUgraphNode native);

/* The nodes of a native graph, each after all that it depends on. Free the array after a failure too. */
gpuc_status gp_graph_list_in_order(CUgraph graph, CUgraphNode **nodes, size_t *count);

struct gp_node_order {
    struct gp_ordered_node *nodes;
    size_t count, room;
    struct gp_node_number *places; /* sorted by `native` */
};

/* The graph is a root, and locked. Free the order after a failure too. */
gpuc_status gp_node_order_create(const struct gp_graph *graph, struct gp_node_order *order);
void gp_node_order_free(struct gp_node_order *order);

/* The node's place, or the count if it has none. */
size_t gp_node_order_find(const struct gp_node_order *order, CUgraphNode native);
