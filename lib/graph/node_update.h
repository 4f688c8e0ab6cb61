/* What changing any node of an exec takes, around the driver's call. */
#pragma once

#include "graph/exec.h"

struct gp_node_update {
    struct gp_exec *exec;
    const struct gp_node *node;
    struct gp_submission work; /* its refs are the new ones, and after a success the old ones */
};

gpuc_status gp_node_update_begin(struct gp_node_update *it, gpuc_exec exec, gpuc_node node, enum gp_node_kind kind);

/* `limits` says what the driver does not allow, should it refuse. */
gpuc_status gp_node_update_finish(struct gp_node_update *it, CUresult result, const char *call, const char *limits);

/* Runs after the locks are given up, as letting go may wait for the device. */
static inline void gp_node_update_leave(struct gp_node_update *it)
{
    gp_release(it->work.refs);
}

/* Opens a function whose parameters are `exec` and `node`. Declares `it`. */
#define CHANGE_NODE(kind)                                            \
    GP_CLEANUP(gp_node_update_leave) struct gp_node_update it = {0}; \
    TRY(gp_node_update_begin(&it, exec, node, kind))

#define IN_EXEC(it)              \
    LOCK(&gp_graph_lock);        \
    LOCK_TOO(&(it)->exec->lock); \
    IN_PARTITION((it)->work.context, (it)->work.partition)
