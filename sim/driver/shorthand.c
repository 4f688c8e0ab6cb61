/* Calls that are a special case of another. Programs on the plain driver API use them. */
#include "sim.h"

API(cuMemAllocHost, 3020, void **pointer, size_t size)
{
    return cuMemHostAlloc(pointer, size, 0);
}

API(cuMemAllocPitch, 3020, CUdeviceptr *address, size_t *pitch, size_t width, size_t height, unsigned element_size)
{
    VALID(pitch);
    enum { ALIGNMENT = 512 };
    size_t size;
    VALID(width <= INT32_MAX && (element_size == 4 || element_size == 8 || element_size == 16));
    *pitch = (width + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    CHECK(!__builtin_mul_overflow(*pitch, height, &size), CUDA_ERROR_OUT_OF_MEMORY);
    return cuMemAlloc(address, size);
}

API(cuArrayCreate, 3020, CUarray *out, const CUDA_ARRAY_DESCRIPTOR *it)
{
    VALID(it);
    return cuArray3DCreate(out, &(CUDA_ARRAY3D_DESCRIPTOR){it->Width, it->Height, 0, it->Format, it->NumChannels, 0});
}

API(cuPointerGetAttribute, 4000, void *value, CUpointer_attribute attribute, CUdeviceptr address)
{
    unsigned type;
    VALID(value);
    TRY(cuPointerGetAttributes(2, (CUpointer_attribute[]){CU_POINTER_ATTRIBUTE_MEMORY_TYPE, attribute},
                               (void *[]){&type, value}, address));
    return type && (attribute != CU_POINTER_ATTRIBUTE_HOST_POINTER || *(void **)value) ? CUDA_SUCCESS
                                                                                       : CUDA_ERROR_INVALID_VALUE;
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
    VALID(major && minor);
    DEVICE(device);
    *major = (int)sim_settings[SETTING_CAPABILITY] / 10;
    *minor = (int)sim_settings[SETTING_CAPABILITY] % 10;
    return CUDA_SUCCESS;
}

API(cuOccupancyMaxPotentialBlockSizeWithFlags, 7000, int *blocks, int *threads, CUfunction kernel,
    CUoccupancyB2DSize size_for, size_t shared_size, int limit, unsigned flags)
{
    VALID(flags <= CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE);
    return cuOccupancyMaxPotentialBlockSize(blocks, threads, kernel, size_for, shared_size, limit);
}

API(cuArrayGetDescriptor, 3020, CUDA_ARRAY_DESCRIPTOR *out, CUarray array)
{
    CUDA_ARRAY3D_DESCRIPTOR shape;
    TRY(cuArray3DGetDescriptor(&shape, array));
    VALID(out && !shape.Depth);
    *out = (CUDA_ARRAY_DESCRIPTOR){shape.Width, shape.Height, shape.Format, shape.NumChannels};
    return CUDA_SUCCESS;
}

API(cuMemRangeGetAttributes, 8000, void **values, size_t *sizes, CUmem_range_attribute *attributes, size_t count,
    CUdeviceptr address, size_t size)
{
    VALID(values && sizes && attributes && count);
    for (size_t i = 0; i < count; i++)
        TRY(cuMemRangeGetAttribute(values[i], sizes[i], attributes[i], address, size));
    return CUDA_SUCCESS;
}

static CUresult queue_word(CUstream stream, const CUstreamBatchMemOpParams *it)
{
    switch (it->operation) {
    case CU_STREAM_MEM_OP_WAIT_VALUE_32:
        return cuStreamWaitValue32(stream, it->waitValue.address, it->waitValue.value, it->waitValue.flags);
    case CU_STREAM_MEM_OP_WAIT_VALUE_64:
        return cuStreamWaitValue64(stream, it->waitValue.address, it->waitValue.value64, it->waitValue.flags);
    case CU_STREAM_MEM_OP_WRITE_VALUE_32:
        return cuStreamWriteValue32(stream, it->writeValue.address, it->writeValue.value, it->writeValue.flags);
    case CU_STREAM_MEM_OP_WRITE_VALUE_64:
        return cuStreamWriteValue64(stream, it->writeValue.address, it->writeValue.value64, it->writeValue.flags);
    case CU_STREAM_MEM_OP_BARRIER: /* every write is seen at once */
        return CUDA_SUCCESS;
    default:
        return it->operation == CU_STREAM_MEM_OP_FLUSH_REMOTE_WRITES ? CUDA_ERROR_NOT_SUPPORTED
                                                                     : CUDA_ERROR_INVALID_VALUE;
    }
}

API(cuStreamBatchMemOp, 11070, CUstream stream, unsigned count, CUstreamBatchMemOpParams *list, unsigned flags)
{
    enum { MOST = 256 };
    VALID(list && count && count <= MOST && !flags);
    for (unsigned i = 0; i < count; i++)
        TRY(queue_word(stream, &list[i]));
    return CUDA_SUCCESS;
}

API(cuGraphInstantiateWithParams, 12000, CUgraphExec *out, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS *params)
{
    VALID(params);
    CUresult result = cuGraphInstantiateWithFlags(out, graph, params->flags & ~CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD);
    if (result == CUDA_SUCCESS && params->flags & CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD &&
        (result = cuGraphUpload(*out, params->hUploadStream)) != CUDA_SUCCESS)
        cuGraphExecDestroy(*out);
    params->hErrNode_out = NULL;
    params->result_out = result == CUDA_SUCCESS ? CUDA_GRAPH_INSTANTIATE_SUCCESS : CUDA_GRAPH_INSTANTIATE_ERROR;
    return result;
}

#if CUDA_VERSION >= 13000
API(cuMemPrefetchBatchAsync, 13000, CUdeviceptr *addresses, size_t *sizes, size_t count, CUmemLocation *locations,
    size_t *firsts, size_t location_count, unsigned long long flags, CUstream stream)
{
    VALID(addresses && sizes && locations && firsts && location_count && !firsts[0] && !flags);
    for (size_t i = 1; i <= location_count; i++)
        VALID(firsts[i - 1] < (i < location_count ? firsts[i] : count));
    for (size_t i = 0, at = 0; i < count; i++) {
        at += at + 1 < location_count && firsts[at + 1] == i;
        TRY(cuMemPrefetchAsync(addresses[i], sizes[i], locations[at], 0, stream));
    }
    return CUDA_SUCCESS;
}
#endif
