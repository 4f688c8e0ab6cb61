/* Green contexts. A kernel that runs in one sees only its multiprocessors' numbers. */
#include "module.h"

enum { GROUP = 4, LARGEST_CLUSTER_OF_REST = 2 };

/* What a resource keeps in the bytes that are the driver's. */
enum { FIRST, IS_SPLIT, IS_GROUP, CLUSTER };

struct CUdevResourceDesc_st {
    struct object object;
    unsigned first, count, largest_cluster;
};

static CUdevResource resource(unsigned first, unsigned count)
{
    return (CUdevResource){.type = CU_DEV_RESOURCE_TYPE_SM, ._internal_padding = {first}, .sm.smCount = count};
}

static CUdevResource part_of(const CUdevResource *whole, unsigned offset, unsigned count, bool is_group,
                             unsigned largest_cluster)
{
    CUdevResource part = resource(whole->_internal_padding[FIRST] + offset, count);
    part._internal_padding[IS_SPLIT] = true;
    part._internal_padding[IS_GROUP] = is_group;
    part._internal_padding[CLUSTER] = largest_cluster;
    return part;
}

API(cuDeviceGetDevResource, 12040, CUdevice device, CUdevResource *out, CUdevResourceType type)
{
    ENTER(0);
    VALID(out);
    DEVICE(device);
    CHECK(type == CU_DEV_RESOURCE_TYPE_SM, CUDA_ERROR_INVALID_RESOURCE_TYPE);
    *out = resource(0, SIM_MULTIPROCESSORS);
    return CUDA_SUCCESS;
}

API(cuDevSmResourceSplitByCount, 12040, CUdevResource *groups, unsigned *count, const CUdevResource *whole,
    CUdevResource *rest, unsigned flags, unsigned least)
{
    ENTER(0);
    VALID(count && whole);
    if (flags & ~CU_DEV_SM_RESOURCE_SPLIT_MAX_POTENTIAL_CLUSTER_SIZE)
        return sim_unmodelled("a split that ignores co-scheduling");
    VALID(least <= whole->sm.smCount && (!flags || sim_has_clusters()));
    CHECK(!whole->_internal_padding[IS_SPLIT], CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION);
    unsigned size = least > GROUP ? (least + GROUP - 1) / GROUP * GROUP : GROUP;
    *count = groups && *count < whole->sm.smCount / size ? *count : whole->sm.smCount / size;
    /* Only a split that asks for them, into more than the smallest groups, gives clusters beyond the portable size. */
    for (unsigned i = 0; groups && i < *count; i++)
        groups[i] = part_of(whole, i * size, size, true, flags && size > GROUP ? LARGEST_CLUSTER : PORTABLE_CLUSTER);
    if (rest)
        *rest = part_of(whole, *count * size, whole->sm.smCount - *count * size, false, LARGEST_CLUSTER_OF_REST);
    return CUDA_SUCCESS;
}

API(cuDevResourceGenerateDesc, 12040, CUdevResourceDesc *out, CUdevResource *groups, unsigned count)
{
    ENTER(0);
    VALID(out && groups);
    VALID(count);
    /* From 13.1 on they must be alike in their co-scheduling, which the rest of a split is not. */
    for (unsigned i = 1; i < count && sim_version >= 13010; i++)
        CHECK(groups[i]._internal_padding[IS_GROUP] == groups[0]._internal_padding[IS_GROUP],
              CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION);
    CUdevResourceDesc desc = *out = sim_new(sizeof *desc, NULL);
    desc->object.implicit = true;
    desc->first = groups[0]._internal_padding[FIRST];
    desc->largest_cluster =
        groups[0]._internal_padding[IS_SPLIT] ? groups[0]._internal_padding[CLUSTER] : LARGEST_CLUSTER;
    for (unsigned i = 0; i < count; desc->count += groups[i++].sm.smCount)
        if (groups[i]._internal_padding[FIRST] != desc->first + desc->count)
            return sim_unmodelled("a combination of groups of multiprocessors that are not neighbours");
    return CUDA_SUCCESS;
}

API(cuGreenCtxCreate, 12040, CUgreenCtx *out, CUdevResourceDesc desc, CUdevice device, unsigned flags)
{
    ENTER(0);
    VALID(out && desc);
    DEVICE(device);
    VALID(flags == CU_GREEN_CTX_DEFAULT_STREAM);
    if (!sim_primary(device) || !sim_is_alive(sim_primary(device)))
        return sim_unmodelled("a green context that starts the primary context");
    CUgreenCtx green = *out = sim_new(sizeof *green, sim_primary(device));
    green->as_context.green = green;
    green->first = desc->first;
    green->count = desc->count;
    green->largest_cluster = desc->largest_cluster;
    return CUDA_SUCCESS;
}

API(cuGreenCtxDestroy, 12040, CUgreenCtx green)
{
    ENTER(GIVES_BACK);
    TRY(sim_check_alive(green));
    REFUSE_IF(green->streams, CUDA_ERROR_INVALID_VALUE, "a green context was destroyed before its streams");
    green->object.alive = false;
    return CUDA_SUCCESS;
}

API(cuCtxFromGreenCtx, 12040, CUcontext *out, CUgreenCtx green)
{
    ENTER(0);
    VALID(out);
    TRY(sim_use(green));
    *out = &green->as_context;
    return CUDA_SUCCESS;
}

API(cuGreenCtxStreamCreate, 12050, CUstream *out, CUgreenCtx green, unsigned flags, int priority)
{
    ENTER(0);
    VALID(out);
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
    VALID(out);
    TRY(sim_use(green));
    CHECK(type == CU_DEV_RESOURCE_TYPE_SM, CUDA_ERROR_INVALID_RESOURCE_TYPE);
    *out = resource(green->first, green->count);
    return CUDA_SUCCESS;
}

API(cuCtxGetDevResource, 12040, CUcontext context, CUdevResource *out, CUdevResourceType type)
{
    CHECK(context, CUDA_ERROR_INVALID_CONTEXT);
    return context->green ? cuGreenCtxGetDevResource(context->green, out, type)
                          : cuDeviceGetDevResource(context->device, out, type);
}
