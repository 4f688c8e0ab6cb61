/* What changing any node of an exec takes, around the driver's call. */
#pragma once

#include "graph/exec.h"

struct gp_node_update {
    struct gp_exec *exec; /* locked, and its graph for reading */
    const struct gp_node *node;
    struct gp_submission work;
    struct gp_graph_refs *replacement; /* of the node's refs; after a success, the old ones */
    struct gp_scope scope;
    struct gp_partition *entered;
};

void gp_node_update_leave(struct gp_node_update *it);

#define NODE_UPDATE(name) GP_CLEANUP(gp_node_update_leave) struct gp_node_update name = {0}

/* Comes before the checks, which take `work`. */
gpuc_status gp_node_update_begin(struct gp_node_update *it, gpuc_exec exec, gpuc_node node, gpuc_node_kind kind);

/* Comes after them, and before the driver's call. */
gpuc_status gp_node_update_prepare(struct gp_node_update *it);

/* `limits` says what the driver does not allow, should it refuse. */
gpuc_status gp_node_update_finish(struct gp_node_update *it, CUresult result, const char *call, const char *limits);
