#pragma once

#include "base/handle.h"
#include "core/device.h"

#include <gpuc/context.h>

enum gp_context_origin { GP_CONTEXT_WRAPPED, GP_CONTEXT_PRIMARY, GP_CONTEXT_PRIVATE };

struct gp_context {
    struct gp_object object;
    CUcontext native;
    unsigned long long id; /* compare contexts by this: a native handle comes back after a reset, an id does not */
    enum gp_context_origin origin;
    atomic_bool lost; /* some call has found that other code reset or destroyed it */
    int device;
    int architecture; /* 90 for compute capability 9.0 */
    int max_grid[3], max_block[3];
    int multiprocessors;

    /* These belong to wait_idle.c. */
    bool registered;
    _Atomic CUdeviceptr anchor;
    struct gp_context *next;
};

/* GPUC_ERROR_CONTEXT_LOST if other code has reset or destroyed the native context, and with it all it held. */
gpuc_status gp_context_lost(struct gp_context *context, CUresult result) __attribute__((cold));

static inline gpuc_status gp_context_check(struct gp_context *context)
{
    unsigned long long id = 0;
    CUresult result = RAW(cuCtxGetId, context->native, &id);
    return GP_UNLIKELY(result != CUDA_SUCCESS || id != context->id) ? gp_context_lost(context, result) : GPUC_OK;
}

gpuc_status gp_context_require_primary(const struct gp_context *context, const char *feature);
