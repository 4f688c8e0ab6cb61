/* Devices, their limits and their peers. */
#include "runtime.h"

/* The toolkit has these in a package of their own. */
cudaError_t cudaProfilerStart(void), cudaProfilerStop(void);
CUresult cuProfilerStart(void), cuProfilerStop(void);

/* Defines a function that needs a device but no context, and is then one call. */
#define FOR_DEVICE(name, parameters, device, call) \
    cudaError_t name parameters                    \
    {                                              \
        TRY(rt_check_device(device));              \
        return rt_status(call);                    \
    }

/* clang-format off */
FORWARD(cudaDeviceSynchronize, (void), cuCtxSynchronize())
FORWARD(cudaDeviceSetLimit, (enum cudaLimit limit, size_t value), cuCtxSetLimit((CUlimit)limit, value))
FORWARD(cudaDeviceGetLimit, (size_t *value, enum cudaLimit limit), cuCtxGetLimit(value, (CUlimit)limit))
FORWARD(cudaDeviceSetCacheConfig, (enum cudaFuncCache config), cuCtxSetCacheConfig((CUfunc_cache)config))
FORWARD(cudaDeviceGetCacheConfig, (enum cudaFuncCache *config), cuCtxGetCacheConfig((CUfunc_cache *)config))
FORWARD(cudaDeviceSetSharedMemConfig, (enum cudaSharedMemConfig config),
        cuCtxSetSharedMemConfig((CUsharedconfig)config))
FORWARD(cudaDeviceGetSharedMemConfig, (enum cudaSharedMemConfig *config),
        cuCtxGetSharedMemConfig((CUsharedconfig *)config))
FORWARD(cudaDeviceGetStreamPriorityRange, (int *least, int *greatest), cuCtxGetStreamPriorityRange(least, greatest))
FORWARD(cudaCtxResetPersistingL2Cache, (void), cuCtxResetPersistingL2Cache())
FORWARD(cudaProfilerStart, (void), cuProfilerStart())
FORWARD(cudaProfilerStop, (void), cuProfilerStop())

FOR_DEVICE(cudaDeviceGetAttribute, (int *value, enum cudaDeviceAttr attribute, int device), device,
           cuDeviceGetAttribute(value, (CUdevice_attribute)attribute, device))
FOR_DEVICE(cudaDeviceGetPCIBusId, (char *id, int size, int device), device, cuDeviceGetPCIBusId(id, size, device))
FOR_DEVICE(cudaDeviceGetByPCIBusId, (int *device, const char *id), 0, cuDeviceGetByPCIBusId(device, id))
FOR_DEVICE(cudaDeviceCanAccessPeer, (int *can, int device, int peer), device, cuDeviceCanAccessPeer(can, device, peer))
FOR_DEVICE(cudaDeviceGetP2PAttribute, (int *value, enum cudaDeviceP2PAttr attribute, int from, int to), from,
           cuDeviceGetP2PAttribute(value, (CUdevice_P2PAttribute)attribute, from, to))
FOR_DEVICE(cudaDeviceGetDefaultMemPool, (cudaMemPool_t *pool, int device), device,
           cuDeviceGetDefaultMemPool(pool, device))
FOR_DEVICE(cudaDeviceGetMemPool, (cudaMemPool_t *pool, int device), device, cuDeviceGetMemPool(pool, device))
FOR_DEVICE(cudaDeviceSetMemPool, (int device, cudaMemPool_t pool), device, cuDeviceSetMemPool(device, pool))
FOR_DEVICE(cudaDeviceGraphMemTrim, (int device), device, cuDeviceGraphMemTrim(device))
FOR_DEVICE(cudaDeviceGetGraphMemAttribute, (int device, enum cudaGraphMemAttributeType attribute, void *value), device,
           cuDeviceGetGraphMemAttribute(device, (CUgraphMem_attribute)attribute, value))
FOR_DEVICE(cudaDeviceSetGraphMemAttribute, (int device, enum cudaGraphMemAttributeType attribute, void *value), device,
           cuDeviceSetGraphMemAttribute(device, (CUgraphMem_attribute)attribute, value))
/* clang-format on */

cudaError_t cudaDriverGetVersion(int *version)
{
    VALID(version);
    return rt_status(cuDriverGetVersion(version));
}

cudaError_t cudaRuntimeGetVersion(int *version)
{
    VALID(version);
    *version = RUNTIME_VERSION;
    return cudaSuccess;
}

/* As in NVIDIA's, a thread that has no context resets nothing. */
cudaError_t cudaDeviceReset(void)
{
    int device;
    CUcontext context;
    TRY(cudaGetDevice(&device));
    TRY(cuCtxGetCurrent(&context));
    return rt_status(context ? cuDevicePrimaryCtxReset(device) : CUDA_SUCCESS);
}

/* Host memory is always mapped, so that flag is always set. */
static cudaError_t set_flags(int device, unsigned flags)
{
    unsigned schedule = flags & cudaDeviceScheduleMask;
    VALID(!(flags & ~cudaDeviceMask) && !(schedule & (schedule - 1)));
    return rt_status(cuDevicePrimaryCtxSetFlags(device, flags & ~cudaDeviceMapHost));
}

cudaError_t cudaSetDeviceFlags(unsigned flags)
{
    int device;
    TRY(cudaGetDevice(&device));
    TRY(set_flags(device, flags));
    return rt_enter();
}

cudaError_t cudaGetDeviceFlags(unsigned *flags)
{
    VALID(flags);
    TRY(rt_enter());
    TRY(cuCtxGetFlags(flags));
    *flags |= cudaDeviceMapHost;
    return cudaSuccess;
}

cudaError_t cudaInitDevice(int device, unsigned device_flags, unsigned flags)
{
    TRY(rt_check_device(device));
    if (flags & cudaInitDeviceFlagsAreValid)
        TRY(set_flags(device, device_flags));
    return rt_primary(device, &(CUcontext){0});
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags)
{
    CUcontext context;
    TRY(rt_enter());
    TRY(rt_primary(peer, &context));
    return rt_status(cuCtxEnablePeerAccess(context, flags));
}

cudaError_t cudaDeviceDisablePeerAccess(int peer)
{
    CUcontext context;
    TRY(rt_enter());
    TRY(rt_primary(peer, &context));
    return rt_status(cuCtxDisablePeerAccess(context));
}

#if RUNTIME_MAJOR == 12
/* clang-format off */
FORWARD_AS("cudaThreadSynchronize", thread_synchronize, (void), cudaDeviceSynchronize())
FORWARD_AS("cudaThreadExit", thread_exit, (void), cudaDeviceReset())
FORWARD_AS("cudaThreadSetLimit", thread_set_limit, (enum cudaLimit limit, size_t value),
           cudaDeviceSetLimit(limit, value))
FORWARD_AS("cudaThreadGetLimit", thread_get_limit, (size_t *value, enum cudaLimit limit),
           cudaDeviceGetLimit(value, limit))
FORWARD_AS("cudaThreadSetCacheConfig", thread_set_cache, (enum cudaFuncCache config), cudaDeviceSetCacheConfig(config))
FORWARD_AS("cudaThreadGetCacheConfig", thread_get_cache, (enum cudaFuncCache *config), cudaDeviceGetCacheConfig(config))
/* clang-format on */
#endif
