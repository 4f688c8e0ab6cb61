/* Linear memory of every kind, and pools. */
#include "runtime.h"

/* The driver refuses an empty allocation, and the runtime gives a null pointer. */
static CUresult give_nothing(void **pointer)
{
    if (!pointer)
        return CUDA_ERROR_INVALID_VALUE;
    *pointer = NULL;
    return CUDA_SUCCESS;
}

/* clang-format off */
FORWARD(cudaMalloc, (void **pointer, size_t size),
        pointer && size ? cuMemAlloc((CUdeviceptr *)pointer, size) : give_nothing(pointer))
FORWARD(cudaMallocManaged, (void **pointer, size_t size, unsigned flags),
        pointer && size ? cuMemAllocManaged((CUdeviceptr *)pointer, size, flags) : give_nothing(pointer))
FORWARD(cudaHostAlloc, (void **pointer, size_t size, unsigned flags),
        pointer && size ? cuMemHostAlloc(pointer, size, flags) : give_nothing(pointer))
FORWARD(cudaMallocHost, (void **pointer, size_t size), cudaHostAlloc(pointer, size, 0))
FORWARD(cudaFree, (void *pointer), cuMemFree(rt_address(pointer)))
FORWARD(cudaFreeHost, (void *pointer), pointer ? cuMemFreeHost(pointer) : CUDA_SUCCESS)
FORWARD(cudaHostRegister, (void *pointer, size_t size, unsigned flags), cuMemHostRegister(pointer, size, flags))
FORWARD(cudaHostUnregister, (void *pointer), cuMemHostUnregister(pointer))
FORWARD(cudaHostGetDevicePointer, (void **pointer, void *host, unsigned flags),
        cuMemHostGetDevicePointer((CUdeviceptr *)pointer, host, flags))
FORWARD(cudaHostGetFlags, (unsigned *flags, void *host), cuMemHostGetFlags(flags, host))
FORWARD(cudaMemGetInfo, (size_t *available, size_t *total),
        cuMemGetInfo(available ? available : &(size_t){0}, total ? total : &(size_t){0}))

FORWARD_AS(BY_MAJOR("cudaMemAdvise_v2", "cudaMemAdvise"), advise,
           (const void *pointer, size_t size, CUmem_advise advice, CUmemLocation location),
           cuMemAdvise_v2(rt_address(pointer), size, advice, location))
#if RUNTIME_MAJOR == 12
FORWARD_AS("cudaMemAdvise", advise_v1, (const void *pointer, size_t size, CUmem_advise advice, int device),
           advise(pointer, size, advice, rt_location_of(device)))
#endif
FORWARD(cudaMemRangeGetAttribute,
        (void *value, size_t value_size, enum cudaMemRangeAttribute attribute, const void *pointer, size_t size),
        cuMemRangeGetAttribute(value, value_size, (CUmem_range_attribute)attribute, rt_address(pointer), size))
FORWARD(cudaMemRangeGetAttributes,
        (void **values, size_t *sizes, enum cudaMemRangeAttribute *attributes, size_t count, const void *pointer,
         size_t size),
        cuMemRangeGetAttributes(values, sizes, (CUmem_range_attribute *)attributes, count, rt_address(pointer), size))

FORWARD(cudaIpcGetMemHandle, (cudaIpcMemHandle_t *handle, void *pointer),
        cuIpcGetMemHandle((CUipcMemHandle *)handle, rt_address(pointer)))
FORWARD(cudaIpcOpenMemHandle, (void **pointer, cudaIpcMemHandle_t handle, unsigned flags),
        cuIpcOpenMemHandle((CUdeviceptr *)pointer, *(CUipcMemHandle *)&handle, flags))
FORWARD(cudaIpcCloseMemHandle, (void *pointer), cuIpcCloseMemHandle(rt_address(pointer)))

FORWARD(cudaMemPoolCreate, (cudaMemPool_t *pool, const struct cudaMemPoolProps *properties),
        cuMemPoolCreate(pool, (const CUmemPoolProps *)properties))
FORWARD(cudaMemPoolDestroy, (cudaMemPool_t pool), cuMemPoolDestroy(pool))
FORWARD(cudaMemPoolTrimTo, (cudaMemPool_t pool, size_t size), cuMemPoolTrimTo(pool, size))
FORWARD(cudaMemPoolSetAttribute, (cudaMemPool_t pool, enum cudaMemPoolAttr attribute, void *value),
        cuMemPoolSetAttribute(pool, (CUmemPool_attribute)attribute, value))
FORWARD(cudaMemPoolGetAttribute, (cudaMemPool_t pool, enum cudaMemPoolAttr attribute, void *value),
        cuMemPoolGetAttribute(pool, (CUmemPool_attribute)attribute, value))
FORWARD(cudaMemPoolSetAccess, (cudaMemPool_t pool, const struct cudaMemAccessDesc *access, size_t count),
        cuMemPoolSetAccess(pool, (const CUmemAccessDesc *)access, count))
FORWARD(cudaMemPoolGetAccess, (enum cudaMemAccessFlags *flags, cudaMemPool_t pool, struct cudaMemLocation *location),
        cuMemPoolGetAccess((CUmemAccess_flags *)flags, pool, (CUmemLocation *)location))
FORWARD(cudaMemPoolExportToShareableHandle,
        (void *handle, cudaMemPool_t pool, enum cudaMemAllocationHandleType type, unsigned flags),
        cuMemPoolExportToShareableHandle(handle, pool, (CUmemAllocationHandleType)type, flags))
FORWARD(cudaMemPoolImportFromShareableHandle,
        (cudaMemPool_t *pool, void *handle, enum cudaMemAllocationHandleType type, unsigned flags),
        cuMemPoolImportFromShareableHandle(pool, handle, (CUmemAllocationHandleType)type, flags))
FORWARD(cudaMemPoolExportPointer, (struct cudaMemPoolPtrExportData *data, void *pointer),
        cuMemPoolExportPointer((CUmemPoolPtrExportData *)data, rt_address(pointer)))
FORWARD(cudaMemPoolImportPointer, (void **pointer, cudaMemPool_t pool, struct cudaMemPoolPtrExportData *data),
        cuMemPoolImportPointer((CUdeviceptr *)pointer, pool, (CUmemPoolPtrExportData *)data))
/* clang-format on */

cudaError_t cudaMallocPitch(void **pointer, size_t *pitch, size_t width, size_t height)
{
    TRY(rt_enter());
    VALID(pointer && pitch);
    *pointer = NULL;
    *pitch = 0;
    return rt_status(width && height ? cuMemAllocPitch((CUdeviceptr *)pointer, pitch, width, height, 4) : CUDA_SUCCESS);
}

cudaError_t cudaMalloc3D(struct cudaPitchedPtr *pitched, struct cudaExtent extent)
{
    size_t rows;
    VALID(pitched);
    CHECK(!__builtin_mul_overflow(extent.height, extent.depth, &rows), cudaErrorMemoryAllocation);
    pitched->xsize = extent.width;
    pitched->ysize = extent.height;
    return cudaMallocPitch(&pitched->ptr, &pitched->pitch, extent.width, rows);
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *attributes, const void *pointer)
{
    TRY(rt_enter());
    VALID(attributes);
    memset(attributes, 0, BY_MAJOR(24, 88));
    unsigned type = 0, is_managed = 0;
    CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                   CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                                   CU_POINTER_ATTRIBUTE_HOST_POINTER};
    void *answers[] = {&type, &is_managed, &attributes->device, &attributes->devicePointer, &attributes->hostPointer};
    TRY(cuPointerGetAttributes(sizeof asked / sizeof *asked, asked, answers, rt_address(pointer)));
    attributes->type = is_managed ? cudaMemoryTypeManaged : (enum cudaMemoryType)type;
    if (attributes->type == cudaMemoryTypeUnregistered)
        attributes->device = cudaInvalidDeviceId;
    return cudaSuccess;
}

static cudaError_t find_peers(int to_device, CUcontext *to, int from_device, CUcontext *from)
{
    TRY(rt_enter());
    TRY(rt_primary(to_device, to));
    return rt_primary(from_device, from);
}

/* These two copies have no form for a default stream per thread. */
cudaError_t cudaMemcpyPeer(void *to, int to_device, const void *from, int from_device, size_t size)
{
    CUcontext target, source;
    TRY(find_peers(to_device, &target, from_device, &source));
    return rt_status(size ? cuMemcpyPeer(rt_address(to), target, rt_address(from), source, size) : CUDA_SUCCESS);
}

cudaError_t cudaMemcpyPeerAsync(void *to, int to_device, const void *from, int from_device, size_t size,
                                cudaStream_t stream)
{
    CUcontext target, source;
    TRY(find_peers(to_device, &target, from_device, &source));
    return rt_status(size ? cuMemcpyPeerAsync(rt_address(to), target, rt_address(from), source, size, stream)
                          : CUDA_SUCCESS);
}
