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

gpuc_status gp_scope_enter(struct gp_scope *scope, struct gp_context *context)
{
    TRY(gp_scope_relax(scope));
    TRY(gp_context_check(context));
    return gp_scope_push(scope, context->native);
}
