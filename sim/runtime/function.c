/* Kernels, their occupancy, and libraries. */
#include "runtime.h"

#include <stddef.h>

/* NOLINTBEGIN(bugprone-reserved-identifier) */
unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream);
cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, cudaStream_t *stream);
cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *entry);
/* NOLINTEND(bugprone-reserved-identifier) */

/* Defines a function that is one call on the kernel `entry`, which that call knows as `function`. */
#define FOR_KERNEL(name, parameters, entry, function, call) \
    cudaError_t name parameters                             \
    {                                                       \
        CUfunction function;                                \
        TRY(rt_function(entry, &function));                 \
        return rt_status(call);                             \
    }

/* clang-format off */
FOR_KERNEL(cudaFuncSetAttribute, (const void *entry, enum cudaFuncAttribute attribute, int value), entry, function,
           cuFuncSetAttribute(function, (CUfunction_attribute)attribute, value))
FOR_KERNEL(cudaFuncSetCacheConfig, (const void *entry, enum cudaFuncCache config), entry, function,
           cuFuncSetCacheConfig(function, (CUfunc_cache)config))
FOR_KERNEL(cudaFuncSetSharedMemConfig, (const void *entry, enum cudaSharedMemConfig config), entry, function,
           cuFuncSetSharedMemConfig(function, (CUsharedconfig)config))
FOR_KERNEL(cudaFuncGetName, (const char **name, const void *entry), entry, function, cuFuncGetName(name, function))
FOR_KERNEL(cudaFuncGetParamInfo, (const void *entry, size_t index, size_t *offset, size_t *size), entry, function,
           cuFuncGetParamInfo(function, index, offset, size))
FOR_KERNEL(cudaOccupancyMaxActiveBlocksPerMultiprocessor, (int *blocks, const void *entry, int threads, size_t shared),
           entry, function, cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared))
FOR_KERNEL(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
           (int *blocks, const void *entry, int threads, size_t shared, unsigned flags), entry, function,
           cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function, threads, shared, flags))
FOR_KERNEL(cudaOccupancyAvailableDynamicSMemPerBlock, (size_t *shared, const void *entry, int blocks, int threads),
           entry, function, cuOccupancyAvailableDynamicSMemPerBlock(shared, function, blocks, threads))

FORWARD(cudaLibraryLoadData,
        (cudaLibrary_t *library, const void *code, enum cudaJitOption *jit, void **jit_values, unsigned jit_count,
         enum cudaLibraryOption *options, void **values, unsigned count),
        cuLibraryLoadData(library, code, (CUjit_option *)jit, jit_values, jit_count, (CUlibraryOption *)options, values,
                          count))
FORWARD(cudaLibraryLoadFromFile,
        (cudaLibrary_t *library, const char *path, enum cudaJitOption *jit, void **jit_values, unsigned jit_count,
         enum cudaLibraryOption *options, void **values, unsigned count),
        cuLibraryLoadFromFile(library, path, (CUjit_option *)jit, jit_values, jit_count, (CUlibraryOption *)options,
                              values, count))
FORWARD(cudaLibraryUnload, (cudaLibrary_t library), cuLibraryUnload(library))
FORWARD(cudaLibraryGetKernel, (cudaKernel_t *kernel, cudaLibrary_t library, const char *name),
        cuLibraryGetKernel(kernel, library, name))
FORWARD(cudaLibraryGetGlobal, (void **pointer, size_t *size, cudaLibrary_t library, const char *name),
        cuLibraryGetGlobal((CUdeviceptr *)pointer, size, library, name))
FORWARD(cudaLibraryGetManaged, (void **pointer, size_t *size, cudaLibrary_t library, const char *name),
        cuLibraryGetManaged((CUdeviceptr *)pointer, size, library, name))
FORWARD(cudaLibraryGetKernelCount, (unsigned *count, cudaLibrary_t library), cuLibraryGetKernelCount(count, library))
FORWARD(cudaLibraryEnumerateKernels, (cudaKernel_t *kernels, unsigned count, cudaLibrary_t library),
        cuLibraryEnumerateKernels(kernels, count, library))
FORWARD(cudaKernelSetAttributeForDevice, (cudaKernel_t kernel, enum cudaFuncAttribute attribute, int value, int device),
        cuKernelSetAttribute((CUfunction_attribute)attribute, value, kernel, device))
/* clang-format on */

cudaError_t cudaGetFuncBySymbol(cudaFunction_t *function, const void *entry)
{
    CUkernel kernel;
    VALID(function);
    TRY(cudaGetKernel(&kernel, entry));
    return rt_status(cuKernelGetFunction(function, kernel));
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attributes, const void *entry)
{
    CUfunction function;
    VALID(attributes);
    TRY(rt_function(entry, &function));
    int of[CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE + 1];
    for (size_t i = 0; i < sizeof of / sizeof *of; i++)
        TRY(cuFuncGetAttribute(&of[i], (CUfunction_attribute)i, function));
    *attributes = (struct cudaFuncAttributes){
        .sharedSizeBytes = of[CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES],
        .constSizeBytes = of[CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES],
        .localSizeBytes = of[CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES],
        .maxThreadsPerBlock = of[CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK],
        .numRegs = of[CU_FUNC_ATTRIBUTE_NUM_REGS],
        .ptxVersion = of[CU_FUNC_ATTRIBUTE_PTX_VERSION],
        .binaryVersion = of[CU_FUNC_ATTRIBUTE_BINARY_VERSION],
        .cacheModeCA = of[CU_FUNC_ATTRIBUTE_CACHE_MODE_CA],
        .maxDynamicSharedSizeBytes = of[CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES],
        .preferredShmemCarveout = of[CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT],
        .clusterDimMustBeSet = of[CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET],
        .requiredClusterWidth = of[CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH],
        .requiredClusterHeight = of[CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT],
        .requiredClusterDepth = of[CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH],
        .clusterSchedulingPolicyPreference = of[CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE],
        .nonPortableClusterSizeAllowed = of[CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED],
    };
    return cudaSuccess;
}

static cudaError_t ask_of_clusters(CUresult (*ask)(int *, CUfunction, const CUlaunchConfig *), int *answer,
                                   const void *entry, const cudaLaunchConfig_t *config)
{
    CUfunction function;
    CUlaunchConfig launch;
    TRY(rt_function(entry, &function));
    TRY(rt_describe_launch(config, &launch));
    return rt_status(ask(answer, function, &launch));
}

cudaError_t cudaOccupancyMaxPotentialClusterSize(int *size, const void *entry, const cudaLaunchConfig_t *config)
{
    return ask_of_clusters(cuOccupancyMaxPotentialClusterSize, size, entry, config);
}

cudaError_t cudaOccupancyMaxActiveClusters(int *count, const void *entry, const cudaLaunchConfig_t *config)
{
    return ask_of_clusters(cuOccupancyMaxActiveClusters, count, entry, config);
}

/* What stands between <<< and >>>. It is a stack, since working out a kernel's argument may launch another. */
static _Thread_local struct {
    cudaLaunchConfig_t configs[16];
    size_t depth;
} pending;

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream)
{
    CHECK(pending.depth < sizeof pending.configs / sizeof *pending.configs, cudaErrorMemoryAllocation);
    pending.configs[pending.depth++] = (cudaLaunchConfig_t){grid, block, shared, stream, NULL, 0};
    return cudaSuccess;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, cudaStream_t *stream)
{
    CHECK(pending.depth, cudaErrorMissingConfiguration);
    const cudaLaunchConfig_t *config = &pending.configs[--pending.depth];
    *grid = config->gridDim;
    *block = config->blockDim;
    *shared = config->dynamicSmemBytes;
    *stream = config->stream;
    return cudaSuccess;
}

/* A stub asks once, ignores a failure, and only launches the result. So it gets itself, and each launch its own error.
 */
cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *entry)
{
    *kernel = (cudaKernel_t)entry;
    return cudaSuccess;
}
