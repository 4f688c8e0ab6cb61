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

gpuc_status gp_scope_push(struct gp_scope *scope, CUcontext context);

static inline gpuc_status gp_scope_relax(struct gp_scope *scope)
{
    scope->mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    TRY(CU(cuThreadExchangeStreamCaptureMode, &scope->mode));
    scope->relaxed = true;
    return GPUC_OK;
}

/* The same two with no report. */
bool gp_scope_try_push(struct gp_scope *scope, CUcontext context);
bool gp_scope_try_relax(struct gp_scope *scope);

/* Checks that the context is alive, pushes it and relaxes. */
gpuc_status gp_scope_enter(struct gp_scope *scope, struct gp_context *context);

static inline void gp_scope_leave(struct gp_scope *scope)
{
    if (scope->pushed)
        RAW(cuCtxPopCurrent, &(CUcontext){NULL});
    if (scope->relaxed)
        RAW(cuThreadExchangeStreamCaptureMode, &scope->mode);
}

#define SCOPE(name) GP_CLEANUP(gp_scope_leave) struct gp_scope name = {0}

#define IN_CONTEXT(context) \
    SCOPE(in_context_);     \
    TRY(gp_scope_enter(&in_context_, context))

/* For finalizers. Returns if the context is lost, since the driver has freed its objects and would crash on them. */
#define IN_CONTEXT_TO_FREE(context)                                       \
    SCOPE(in_context_);                                                   \
    if (gp_scope_enter(&in_context_, context) == GPUC_ERROR_CONTEXT_LOST) \
    return
