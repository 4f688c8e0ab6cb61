/* What a kernel needs of the device. Host code uses no registers, and a multiprocessor holds at most two blocks. */
#include "module.h"

int sim_occupancy(unsigned threads, size_t shared_size)
{
    return threads > 512 || shared_size > SIM_SHARED_SIZE / 2 ? 1 : 2;
}

API(cuFuncGetAttribute, 2020, int *value, CUfunction_attribute attribute, CUfunction kernel)
{
    ENTER(0);
    TRY(sim_use(kernel->module));
    VALID((unsigned)attribute < CU_FUNC_ATTRIBUTE_MAX);
    switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
        *value = kernel->max_threads;
        return CUDA_SUCCESS;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
        *value = kernel->shared_size;
        return CUDA_SUCCESS;
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
        *value = kernel->carve_out;
        return CUDA_SUCCESS;
    case CU_FUNC_ATTRIBUTE_NUM_REGS:
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES:
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES:
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH ... CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH:
        *value = 0;
        return CUDA_SUCCESS;
    default:
        sim_undefined("this kernel attribute is not modelled");
    }
}

API(cuFuncSetAttribute, 9000, CUfunction kernel, CUfunction_attribute attribute, int value)
{
    ENTER(0);
    TRY(sim_use(kernel->module));
    VALID(attribute >= CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES && attribute < CU_FUNC_ATTRIBUTE_MAX);
    if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) {
        VALID(value >= 0 && value <= SIM_SHARED_SIZE);
        kernel->shared_size = value;
    } else if (attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT) {
        VALID(value >= -1 && value <= 100);
        kernel->carve_out = value;
    } else {
        sim_undefined("this kernel attribute is not modelled");
    }
    return CUDA_SUCCESS;
}

API(cuFuncSetCacheConfig, 3000, CUfunction kernel, CUfunc_cache preference)
{
    ENTER(NEEDS_CONTEXT); /* there is no cache to divide */
    TRY(sim_use(kernel->module));
    VALID(preference <= CU_FUNC_CACHE_PREFER_EQUAL);
    return CUDA_SUCCESS;
}

API(cuOccupancyMaxActiveBlocksPerMultiprocessor, 6050, int *blocks, CUfunction kernel, int threads, size_t shared_size)
{
    ENTER(NEEDS_CONTEXT);
    TRY(sim_use(kernel->module));
    bool fits = threads <= kernel->max_threads && shared_size <= (size_t)kernel->shared_size;
    *blocks = fits ? sim_occupancy(threads, shared_size) : 0;
    return CUDA_SUCCESS;
}

API(cuOccupancyMaxPotentialBlockSize, 6050, int *blocks, int *threads, CUfunction kernel, CUoccupancyB2DSize size_for,
    size_t shared_size, int limit)
{
    ENTER(NEEDS_CONTEXT);
    TRY(sim_use(kernel->module));
    if (size_for || limit)
        sim_undefined("only a fixed amount of shared memory is modelled");
    *threads = kernel->max_threads;
    *blocks = SIM_MULTIPROCESSORS * sim_occupancy(*threads, shared_size);
    return CUDA_SUCCESS;
}

/* The device says that it has no clusters. */
API(cuOccupancyMaxActiveClusters, 11070, int *count, CUfunction kernel, const CUlaunchConfig *config)
{
    ENTER(NEEDS_CONTEXT);
    VALID(count && kernel && config);
    return CUDA_ERROR_NOT_SUPPORTED;
}
