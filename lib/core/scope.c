#include "core/scope.h"

gpuc_status gp_scope_push(struct gp_scope *scope, CUcontext context)
{
    CUcontext current;
    TRY(CU(cuCtxGetCurrent, &current));
    if (current != context) {
        TRY(CU(cuCtxPushCurrent, context));
        scope->pushed = true;
    }
    return GPUC_OK;
}

bool gp_scope_try_push(struct gp_scope *scope, CUcontext context)
{
    scope->pushed = RAW(cuCtxPushCurrent, context) == CUDA_SUCCESS;
    return scope->pushed;
}

bool gp_scope_try_relax(struct gp_scope *scope)
{
    scope->mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    scope->relaxed = RAW(cuThreadExchangeStreamCaptureMode, &scope->mode) == CUDA_SUCCESS;
    return scope->relaxed;
}

gpuc_status gp_scope_enter(struct gp_scope *scope, struct gp_context *context)
{
    TRY(gp_scope_relax(scope));
    TRY(gp_context_check(context));
    return gp_scope_push(scope, context->native);
}
