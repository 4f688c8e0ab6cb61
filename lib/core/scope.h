/*
 * A scope borrows the calling thread's driver state and gives it back when its block is left: the current context,
 * and the capture mode. In relaxed mode, allocating, freeing and waiting do not spoil a capture elsewhere.
 */
#pragma once

#include "core/context.h"

struct gp_scope {
    bool pushed, relaxed;
    CUstreamCaptureMode mode;
};

/* A scope serves one context, which it may be asked to push more than once. */
gpuc_status gp_scope_push(struct gp_scope *scope, CUcontext context);
gpuc_status gp_scope_relax(struct gp_scope *scope);

/* Checks that the context is alive, pushes it and relaxes. */
gpuc_status gp_scope_enter(struct gp_scope *scope, const struct gp_context *context);

void gp_scope_restore(struct gp_scope *scope);

static inline void gp_scope_leave(struct gp_scope *scope)
{
    if (scope->pushed || scope->relaxed)
        gp_scope_restore(scope);
}

#define SCOPE GP_CLEANUP(gp_scope_leave) struct gp_scope scope = {0}

#define IN_CONTEXT(context) \
    SCOPE;                  \
    TRY(gp_scope_enter(&scope, context))

/* For finalizers. Returns if the context is lost, since the driver has freed its objects and would crash on them. */
#define IN_CONTEXT_TO_FREE(context)                                 \
    SCOPE;                                                          \
    if (gp_scope_enter(&scope, context) == GPUC_ERROR_CONTEXT_LOST) \
    return
