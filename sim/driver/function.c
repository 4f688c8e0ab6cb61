/* What a kernel needs of the device. Registers are not allocated, and a multiprocessor holds at most two blocks. */
#include "module.h"

const struct ptx_kernel *sim_code_of(CUfunction kernel)
{
    if (!kernel->code)
        kernel->code = ptx_kernel_new(kernel->module->program, kernel->symbol);
    return kernel->code;
}

int sim_max_threads(CUfunction kernel)
{
    const struct function *function = &kernel->symbol->function;
    const uint32_t *required = function->required_block;
    uint32_t bound = required[0] ? required[0] * required[1] * required[2] : function->max_threads;
    return bound && bound < MAX_THREADS ? (int)bound : MAX_THREADS;
}

static int static_shared(CUfunction kernel)
{
    uint64_t size = sim_code_of(kernel)->static_shared_size;
    return size < INT32_MAX ? (int)size : INT32_MAX;
}

/* Below 0 for a kernel whose own variables are too large. */
int sim_max_dynamic_shared(CUfunction kernel)
{
    return kernel->shared_size >= 0 ? kernel->shared_size : DEFAULT_SHARED_SIZE - static_shared(kernel);
}

int sim_occupancy(CUfunction kernel, unsigned threads, size_t shared_size)
{
    if (threads > MAX_THREADS || shared_size > (size_t)sim_capability()->shared_size ||
        (int)shared_size > sim_max_dynamic_shared(kernel))
        return 0;
    return threads > 512 || shared_size + static_shared(kernel) > (size_t)sim_capability()->shared_size / 2 ? 1 : 2;
}

CUresult sim_choose_cluster(CUfunction kernel, const uint32_t grid[3], uint32_t cluster[3])
{
    const struct function *function = &kernel->symbol->function;
    if (!cluster[0] && !cluster[1] && !cluster[2])
        memcpy(cluster, kernel->cluster, sizeof kernel->cluster);
    if (!cluster[0] && !cluster[1] && !cluster[2])
        return function->needs_cluster ? CUDA_ERROR_INVALID_CLUSTER_SIZE : CUDA_SUCCESS;
    uint64_t blocks = 1;
    for (int i = 0; i < 3; i++) {
        CHECK(cluster[i] && cluster[i] <= LARGEST_CLUSTER && grid[i] % cluster[i] == 0 &&
                  (!kernel->cluster[i] || cluster[i] == kernel->cluster[i]),
              CUDA_ERROR_INVALID_CLUSTER_SIZE);
        blocks *= cluster[i];
    }
    CHECK(blocks <= (kernel->allows_large_clusters ? LARGEST_CLUSTER : PORTABLE_CLUSTER) &&
              (!function->max_cluster || blocks <= function->max_cluster) && sim_has_clusters(),
          CUDA_ERROR_INVALID_CLUSTER_SIZE);
    return CUDA_SUCCESS;
}

/* For the calls that take no CUkernel. */
static CUresult use_function(CUfunction kernel)
{
    CHECK(kernel && kernel->module->object.context, CUDA_ERROR_INVALID_HANDLE);
    return sim_use(kernel->module);
}

CUresult sim_get_function_attribute(CUfunction kernel, CUfunction_attribute attribute, int *value)
{
    enum { REGISTERS = 32 }; /* the most with which all of a multiprocessor's threads fit */
    const struct function *function = &kernel->symbol->function;
    VALID(value && (unsigned)attribute < CU_FUNC_ATTRIBUTE_MAX);
    const int values[CU_FUNC_ATTRIBUTE_MAX] = {
        [CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = sim_max_threads(kernel),
        [CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES] = static_shared(kernel),
        [CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES] = (int)kernel->module->program->const_size,
        [CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES] = (int)(function->frame_size - function->locals_offset),
        [CU_FUNC_ATTRIBUTE_NUM_REGS] = REGISTERS,
        [CU_FUNC_ATTRIBUTE_PTX_VERSION] = (int)kernel->module->program->target,
        [CU_FUNC_ATTRIBUTE_BINARY_VERSION] = (int)sim_settings[SETTING_CAPABILITY],
        [CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES] = sim_max_dynamic_shared(kernel),
        [CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT] = kernel->carve_out,
        [CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET] = function->needs_cluster,
        [CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH] = (int)kernel->cluster[0],
        [CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT] = (int)kernel->cluster[1],
        [CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH] = (int)kernel->cluster[2],
        [CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED] = kernel->allows_large_clusters,
        [CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE] = kernel->cluster_policy,
    };
    *value = values[attribute];
    return CUDA_SUCCESS;
}

API(cuFuncGetAttribute, 2020, int *value, CUfunction_attribute attribute, CUfunction kernel)
{
    ENTER(0);
    TRY(use_function(kernel));
    return sim_get_function_attribute(kernel, attribute, value);
}

CUresult sim_set_function_attribute(CUfunction kernel, CUfunction_attribute attribute, int value)
{
    switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
        VALID(value >= 0 && value <= sim_capability()->shared_size - static_shared(kernel));
        kernel->shared_size = value;
        return CUDA_SUCCESS;
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
        VALID(value >= -1 && value <= 100);
        kernel->carve_out = value;
        return CUDA_SUCCESS;
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH ... CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH:
        CHECK(!kernel->symbol->function.required_cluster[0], CUDA_ERROR_NOT_PERMITTED);
        VALID(value >= 0);
        kernel->cluster[attribute - CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH] = value;
        return CUDA_SUCCESS;
    case CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED:
        kernel->allows_large_clusters = value;
        return CUDA_SUCCESS;
    case CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE:
        VALID(value >= 0 && value <= CU_CLUSTER_SCHEDULING_POLICY_LOAD_BALANCING);
        kernel->cluster_policy = value;
        return CUDA_SUCCESS;
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}

API(cuFuncSetAttribute, 9000, CUfunction kernel, CUfunction_attribute attribute, int value)
{
    ENTER(0);
    TRY(use_function(kernel));
    TRY(sim_set_function_attribute(kernel, attribute, value));
    kernel->own_attributes |= 1U << attribute;
    return CUDA_SUCCESS;
}

API(cuFuncSetSharedMemConfig, 4020, CUfunction kernel, CUsharedconfig banks)
{
    ENTER(NEEDS_CONTEXT); /* no device since 5.0 has a choice */
    TRY(use_function(kernel));
    VALID(banks <= CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE);
    return CUDA_SUCCESS;
}

API(cuFuncSetCacheConfig, 3000, CUfunction kernel, CUfunc_cache preference)
{
    ENTER(NEEDS_CONTEXT); /* there is no cache to divide */
    TRY(use_function(kernel));
    VALID(preference <= CU_FUNC_CACHE_PREFER_EQUAL);
    return CUDA_SUCCESS;
}

API(cuFuncGetName, 12030, const char **name, CUfunction kernel)
{
    ENTER(0);
    VALID(name);
    TRY(use_function(kernel));
    *name = kernel->symbol->name;
    return CUDA_SUCCESS;
}

API(cuFuncGetModule, 11000, CUmodule *module, CUfunction kernel)
{
    ENTER(0);
    VALID(module);
    TRY(use_function(kernel));
    *module = kernel->module;
    return CUDA_SUCCESS;
}

API(cuFuncIsLoaded, 12040, CUfunctionLoadingState *state, CUfunction kernel)
{
    ENTER(0);
    VALID(state);
    TRY(use_function(kernel));
    *state = kernel->is_loaded ? CU_FUNCTION_LOADING_STATE_LOADED : CU_FUNCTION_LOADING_STATE_UNLOADED;
    return CUDA_SUCCESS;
}

API(cuFuncLoad, 12040, CUfunction kernel)
{
    ENTER(0);
    TRY(use_function(kernel));
    kernel->is_loaded = true;
    return CUDA_SUCCESS;
}

CUresult sim_describe_parameter(CUfunction kernel, size_t index, size_t *offset, size_t *size)
{
    const struct signature *params = &kernel->symbol->function.signature;
    VALID(offset && index < params->count);
    *offset = params->items[index].variable->variable.offset;
    if (size)
        *size = params->items[index].size;
    return CUDA_SUCCESS;
}

API(cuFuncGetParamInfo, 12040, CUfunction kernel, size_t index, size_t *offset, size_t *size)
{
    ENTER(0);
    TRY(use_function(kernel));
    return sim_describe_parameter(kernel, index, offset, size);
}
