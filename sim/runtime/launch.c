/* Launches. This is compiled for both default streams. */
#include "runtime.h"

/* The driver has one error for all bad values, and the runtime has a second for a bad shape. */
static cudaError_t launched(CUresult result, const cudaLaunchConfig_t *config)
{
    if (result != CUDA_ERROR_INVALID_VALUE || RUNTIME_MAJOR > 12)
        return rt_status(result);
    const unsigned sizes[] = {config->blockDim.x, config->blockDim.y, config->blockDim.z,
                              config->gridDim.x,  config->gridDim.y,  config->gridDim.z};
    int device, most;
    TRY(cudaGetDevice(&device));
    for (int i = 0; i < 6; i++) {
        TRY(cuDeviceGetAttribute(&most, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X + i, device));
        CHECK(sizes[i] && sizes[i] <= (unsigned)most, cudaErrorInvalidConfiguration);
    }
    TRY(cuDeviceGetAttribute(&most, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, device));
    CHECK(sizes[0] * sizes[1] * sizes[2] <= (unsigned)most, cudaErrorInvalidConfiguration);
    return rt_status(result);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *entry, void **args)
{
    CUfunction function;
    CUlaunchConfig launch;
    TRY(rt_launchable(entry, &function));
    TRY(rt_describe_launch(config, &launch));
    return launched(cuLaunchKernelEx(&launch, function, args, NULL), config);
}

cudaError_t cudaLaunchKernel(const void *entry, dim3 grid, dim3 block, void **args, size_t shared, cudaStream_t stream)
{
    return cudaLaunchKernelExC(&(cudaLaunchConfig_t){grid, block, shared, stream, NULL, 0}, entry, args);
}

cudaError_t cudaLaunchCooperativeKernel(const void *entry, dim3 grid, dim3 block, void **args, size_t shared,
                                        cudaStream_t stream)
{
    cudaLaunchAttribute cooperative = {.id = cudaLaunchAttributeCooperative, .val.cooperative = 1};
    return cudaLaunchKernelExC(&(cudaLaunchConfig_t){grid, block, shared, stream, &cooperative, 1}, entry, args);
}

/* clang-format off */
FORWARD_AS("__cudaLaunchKernel" PTSZ, launch_from_stub,
           (cudaKernel_t kernel, dim3 grid, dim3 block, void **args, size_t shared, cudaStream_t stream),
           cudaLaunchKernel(kernel, grid, block, args, shared, stream))
FORWARD(cudaLaunchHostFunc, (cudaStream_t stream, cudaHostFn_t function, void *data),
        cuLaunchHostFunc(stream, function, data))
FORWARD(cudaGraphLaunch, (cudaGraphExec_t exec, cudaStream_t stream), cuGraphLaunch(exec, stream))
FORWARD(cudaGraphUpload, (cudaGraphExec_t exec, cudaStream_t stream), cuGraphUpload(exec, stream))
FORWARD(cudaGraphInstantiateWithParams, (cudaGraphExec_t *exec, cudaGraph_t graph, cudaGraphInstantiateParams *params),
        cuGraphInstantiateWithParams(exec, graph, (CUDA_GRAPH_INSTANTIATE_PARAMS *)params))
/* clang-format on */
