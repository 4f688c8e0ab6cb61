/* Green contexts. A kernel that runs in one sees only its multiprocessors' numbers. */
#include "sim.h"

enum { GROUP = 4 };

struct CUdevResourceDesc_st {
    struct object object;
    unsigned first, count;
};

static CUdevResource resource(unsigned first, unsigned count, bool is_group)
{
    return (CUdevResource){
        .type = CU_DEV_RESOURCE_TYPE_SM, ._internal_padding = {first, is_group}, .sm.smCount = count};
}

API(cuDeviceGetDevResource, 12040, CUdevice device, CUdevResource *out, CUdevResourceType type)
{
    ENTER(0);
    DEVICE(device);
    CHECK(type == CU_DEV_RESOURCE_TYPE_SM, CUDA_ERROR_INVALID_RESOURCE_TYPE);
    *out = resource(0, SIM_MULTIPROCESSORS, false);
    return CUDA_SUCCESS;
}

API(cuDevSmResourceSplitByCount, 12040, CUdevResource *groups, unsigned *count, const CUdevResource *whole,
    CUdevResource *rest, unsigned flags, unsigned least)
{
    ENTER(0);
    if (!groups || !rest || flags || least > GROUP)
        return sim_unmodelled("a split into other than the smallest groups");
    *count = *count < whole->sm.smCount / GROUP ? *count : whole->sm.smCount / GROUP;
    for (unsigned i = 0; i < *count; i++)
        groups[i] = resource(i * GROUP, GROUP, true);
    *rest = resource(*count * GROUP, whole->sm.smCount - *count * GROUP, false);
    return CUDA_SUCCESS;
}

API(cuDevResourceGenerateDesc, 12040, CUdevResourceDesc *out, CUdevResource *groups, unsigned count)
{
    ENTER(0);
    VALID(count);
    /* From 13.1 on they must be alike in their co-scheduling, which the rest of a split is not. */
    for (unsigned i = 1; i < count && sim_version >= 13010; i++)
        CHECK(groups[i]._internal_padding[1] == groups[0]._internal_padding[1],
              CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION);
    CUdevResourceDesc desc = *out = sim_new(sizeof *desc, NULL);
    desc->object.implicit = true;
    desc->first = groups[0]._internal_padding[0];
    for (unsigned i = 0; i < count; desc->count += groups[i++].sm.smCount)
        if (groups[i]._internal_padding[0] != desc->first + desc->count)
            sim_undefined("only neighbouring groups of multiprocessors can be combined in the simulator");
    return CUDA_SUCCESS;
}

API(cuGreenCtxCreate, 12040, CUgreenCtx *out, CUdevResourceDesc desc, CUdevice device, unsigned flags)
{
    ENTER(0);
    DEVICE(device);
    VALID(flags == CU_GREEN_CTX_DEFAULT_STREAM);
    if (!sim_primary(device) || !sim_is_alive(sim_primary(device)))
        return sim_unmodelled("a green context that starts the primary context");
    CUgreenCtx green = *out = sim_new(sizeof *green, sim_primary(device));
    green->as_context.green = green;
    green->first = desc->first;
    green->count = desc->count;
    return CUDA_SUCCESS;
}

API(cuGreenCtxDestroy, 12040, CUgreenCtx green)
{
    ENTER(GIVES_BACK);
    sim_use(green);
    if (green->streams || green->pushes)
        sim_undefined("a green context was destroyed before its streams, or while it was current");
    green->object.alive = false;
    return CUDA_SUCCESS;
}

API(cuCtxFromGreenCtx, 12040, CUcontext *out, CUgreenCtx green)
{
    ENTER(0);
    TRY(sim_use(green));
    *out = &green->as_context;
    return CUDA_SUCCESS;
}

API(cuGreenCtxStreamCreate, 12050, CUstream *out, CUgreenCtx green, unsigned flags, int priority)
{
    ENTER(0);
    TRY(sim_use(green));
    VALID(flags == CU_STREAM_NON_BLOCKING);
    *out = sim_new_stream(green->object.context, flags, priority);
    (*out)->green = green;
    green->streams++;
    return CUDA_SUCCESS;
}

API(cuGreenCtxGetDevResource, 12040, CUgreenCtx green, CUdevResource *out, CUdevResourceType type)
{
    ENTER(0);
    TRY(sim_use(green));
    CHECK(type == CU_DEV_RESOURCE_TYPE_SM, CUDA_ERROR_INVALID_RESOURCE_TYPE);
    *out = resource(green->first, green->count, false);
    return CUDA_SUCCESS;
}
