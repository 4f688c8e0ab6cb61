/*
 * Launches and transfers as nodes of the driver's graphs. These give the driver's result and report nothing, since a
 * batch takes a refusal in its stride. They need IN_PARTITION, and `context` is the native one that it made current.
 */
#pragma once

#include "compute/launch.h"
#include "memory/transfer.h"

/* Where a new node goes. */
struct gp_node_place {
    CUgraph graph;
    const CUgraphNode *after;
    size_t after_count;
};

/* If an attribute is refused, the node is there all the same. */
CUresult gp_node_params_add_launch(struct gp_node_place place, struct gp_launch *launch, CUgraphNode *node);
CUresult gp_node_params_set_launch(CUgraphExec exec, CUgraphNode node, struct gp_launch *launch);

CUDA_MEMSET_NODE_PARAMS gp_fill_params(const struct gp_transfer *fill);

CUresult gp_node_params_add_transfer(struct gp_node_place place, const struct gp_transfer *transfer, CUcontext context,
                                     CUgraphNode *node);
CUresult gp_node_params_set_transfer(CUgraphExec exec, CUgraphNode node, const struct gp_transfer *transfer,
                                     CUcontext context);
