/* Calls that are a special case of another. Programs on the plain driver API use them. */
#include "sim.h"

/* After work that was queued on the default stream. The wait is part of the same call, and so is not counted again. */
static CUresult and_wait(CUresult queued)
{
    TRY(queued);
    ENTER(GIVES_BACK);
    CUstream stream = NULL;
    TRY(sim_resolve(&stream));
    sim_wait(sim_mark(stream));
    return stream->object.context->fault;
}

API(cuMemcpy, 4000, CUdeviceptr to, CUdeviceptr from, size_t size)
{
    return and_wait(cuMemcpyAsync(to, from, size, NULL));
}

API(cuMemcpyHtoD, 3020, CUdeviceptr to, const void *from, size_t size)
{
    return cuMemcpy(to, (uintptr_t)from, size);
}

API(cuMemcpyDtoH, 3020, void *to, CUdeviceptr from, size_t size)
{
    return cuMemcpy((uintptr_t)to, from, size);
}

API(cuMemcpyDtoD, 3020, CUdeviceptr to, CUdeviceptr from, size_t size)
{
    return cuMemcpy(to, from, size);
}

API(cuMemcpyHtoDAsync, 3020, CUdeviceptr to, const void *from, size_t size, CUstream stream)
{
    return cuMemcpyAsync(to, (uintptr_t)from, size, stream);
}

API(cuMemcpyDtoHAsync, 3020, void *to, CUdeviceptr from, size_t size, CUstream stream)
{
    return cuMemcpyAsync((uintptr_t)to, from, size, stream);
}

API(cuMemcpyDtoDAsync, 3020, CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
    return cuMemcpyAsync(to, from, size, stream);
}

API(cuMemcpyPeerAsync, 4000, CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context,
    size_t size, CUstream stream)
{
    CHECK(to_context && from_context, CUDA_ERROR_INVALID_CONTEXT);
    return cuMemcpyAsync(to, from, size, stream);
}

API(cuMemcpyPeer, 4000, CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t size)
{
    return and_wait(cuMemcpyPeerAsync(to, to_context, from, from_context, size, NULL));
}

API(cuMemcpy3D, 3020, const CUDA_MEMCPY3D *box)
{
    return and_wait(cuMemcpy3DAsync(box, NULL));
}

#define SIDE(it, side)                                                                                            \
    .side##XInBytes = (it)->side##XInBytes, .side##Y = (it)->side##Y, .side##MemoryType = (it)->side##MemoryType, \
    .side##Host = (it)->side##Host, .side##Device = (it)->side##Device, .side##Array = (it)->side##Array,         \
    .side##Pitch = (it)->side##Pitch, .side##Height = (it)->side##Y + (it)->Height

API(cuMemcpy2DAsync, 3020, const CUDA_MEMCPY2D *it, CUstream stream)
{
    return cuMemcpy3DAsync(&(CUDA_MEMCPY3D){SIDE(it, src), SIDE(it, dst), .WidthInBytes = it->WidthInBytes,
                                            .Height = it->Height, .Depth = 1},
                           stream);
}

API(cuMemcpy2D, 3020, const CUDA_MEMCPY2D *rectangle)
{
    return and_wait(cuMemcpy2DAsync(rectangle, NULL));
}

API(cuMemcpy2DUnaligned, 3020, const CUDA_MEMCPY2D *rectangle)
{
    return cuMemcpy2D(rectangle);
}

API(cuMemsetD8, 3020, CUdeviceptr address, unsigned char value, size_t count)
{
    return and_wait(cuMemsetD8Async(address, value, count, NULL));
}

API(cuMemsetD16, 3020, CUdeviceptr address, unsigned short value, size_t count)
{
    return and_wait(cuMemsetD16Async(address, value, count, NULL));
}

API(cuMemsetD32, 3020, CUdeviceptr address, unsigned value, size_t count)
{
    return and_wait(cuMemsetD32Async(address, value, count, NULL));
}

API(cuMemAllocHost, 3020, void **pointer, size_t size)
{
    return cuMemHostAlloc(pointer, size, 0);
}

API(cuMemAllocPitch, 3020, CUdeviceptr *address, size_t *pitch, size_t width, size_t height, unsigned element_size)
{
    enum { ALIGNMENT = 512 };
    size_t size;
    VALID(width <= INT32_MAX && (element_size == 4 || element_size == 8 || element_size == 16));
    *pitch = (width + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    CHECK(!__builtin_mul_overflow(*pitch, height, &size), CUDA_ERROR_OUT_OF_MEMORY);
    return cuMemAlloc(address, size);
}

API(cuArrayCreate, 3020, CUarray *out, const CUDA_ARRAY_DESCRIPTOR *it)
{
    return cuArray3DCreate(out, &(CUDA_ARRAY3D_DESCRIPTOR){it->Width, it->Height, 0, it->Format, it->NumChannels, 0});
}

API(cuPointerGetAttribute, 4000, void *value, CUpointer_attribute attribute, CUdeviceptr address)
{
    unsigned type;
    TRY(cuPointerGetAttributes(2, (CUpointer_attribute[]){CU_POINTER_ATTRIBUTE_MEMORY_TYPE, attribute},
                               (void *[]){&type, value}, address));
    return type ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

API(cuStreamCreate, 2000, CUstream *out, unsigned flags)
{
    return cuStreamCreateWithPriority(out, flags, 0);
}

API(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, 7000, int *blocks, CUfunction kernel, int threads,
    size_t shared_size, unsigned flags)
{
    VALID(flags <= CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE);
    return cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel, threads, shared_size);
}

API(cuDeviceComputeCapability, 2000, int *major, int *minor, CUdevice device)
{
    ENTER(0);
    DEVICE(device);
    *major = (int)sim_settings[SETTING_CAPABILITY] / 10;
    *minor = (int)sim_settings[SETTING_CAPABILITY] % 10;
    return CUDA_SUCCESS;
}
