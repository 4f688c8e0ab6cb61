/* What changing any node of an exec takes, around the driver's call. */
#pragma once

#include "graph/exec.h"

struct gp_change {
    struct gp_exec *exec;
    const struct gp_node *node;
    struct gp_user user; /* its keep is the new one, and after a success the old one */
};

gpuc_status gp_change_begin(struct gp_change *it, gpuc_exec exec, gpuc_node node, enum gp_node_kind kind);

/* `limits` says what the driver does not allow, should it refuse. */
gpuc_status gp_change_finish(struct gp_change *it, CUresult result, const char *call, const char *limits);

/* Runs after the locks are given up, as letting go may wait for the device. */
static inline void gp_change_leave(struct gp_change *it)
{
    gp_release(it->user.keep);
}

/* Opens a function whose parameters are `exec` and `node`. Declares `it`. */
#define CHANGE_NODE(kind)                                  \
    GP_CLEANUP(gp_change_leave) struct gp_change it = {0}; \
    TRY(gp_change_begin(&it, exec, node, kind))

#define IN_EXEC(it)              \
    LOCK(&gp_graph_lock);        \
    LOCK_TOO(&(it)->exec->lock); \
    IN_PARTITION((it)->user.context, (it)->user.partition)
