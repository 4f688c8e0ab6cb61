/* The driver's descriptions of copies and launches, from the runtime's. */
#include "runtime.h"

#include <limits.h>

static cudaError_t check_end(struct end *end, struct cudaExtent extent, CUmemorytype *type)
{
    if (end->array) {
        CHECK(*type != CU_MEMORYTYPE_HOST, cudaErrorInvalidMemcpyDirection);
        *type = CU_MEMORYTYPE_ARRAY;
        return cudaSuccess;
    }
    CHECK(extent.width <= end->pitch || (extent.height <= 1 && extent.depth <= 1), cudaErrorInvalidPitchValue);
    if (!end->pitch)
        end->pitch = end->x + extent.width;
    VALID(!extent.height || (extent.width <= end->pitch && end->x <= end->pitch - extent.width));
    if (extent.depth <= 1 && !end->z)
        end->height = end->y + extent.height;
    CHECK(extent.height <= end->height, cudaErrorInvalidPitchValue);
    return cudaSuccess;
}

cudaError_t rt_describe_copy(struct end to, struct end from, struct cudaExtent extent, enum cudaMemcpyKind kind,
                             CUDA_MEMCPY3D *copy)
{
    TRY(rt_enter());
    CHECK((unsigned)kind <= cudaMemcpyDefault, cudaErrorInvalidMemcpyDirection);
    CUmemorytype source =
        kind == cudaMemcpyHostToHost || kind == cudaMemcpyHostToDevice ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    CUmemorytype target =
        kind == cudaMemcpyHostToHost || kind == cudaMemcpyDeviceToHost ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    if (kind == cudaMemcpyDefault)
        source = target = CU_MEMORYTYPE_UNIFIED;
    TRY(check_end(&from, extent, &source));
    TRY(check_end(&to, extent, &target));
    *copy = (CUDA_MEMCPY3D){
        .srcXInBytes = from.x,
        .srcY = from.y,
        .srcZ = from.z,
        .srcMemoryType = source,
        .srcHost = source == CU_MEMORYTYPE_HOST ? from.pointer : NULL,
        .srcDevice = source == CU_MEMORYTYPE_HOST ? 0 : rt_address(from.pointer),
        .srcArray = (CUarray)from.array,
        .srcPitch = from.pitch,
        .srcHeight = from.height,
        .dstXInBytes = to.x,
        .dstY = to.y,
        .dstZ = to.z,
        .dstMemoryType = target,
        .dstHost = target == CU_MEMORYTYPE_HOST ? (void *)to.pointer : NULL,
        .dstDevice = target == CU_MEMORYTYPE_HOST ? 0 : rt_address(to.pointer),
        .dstArray = (CUarray)to.array,
        .dstPitch = to.pitch,
        .dstHeight = to.height,
        .WidthInBytes = extent.width,
        .Height = extent.height,
        .Depth = extent.depth,
    };
    return cudaSuccess;
}

/* Also gives the size of an array's elements. */
static cudaError_t describe_end(cudaArray_t array, struct cudaPitchedPtr memory, struct cudaPos at, struct end *end,
                                size_t *unit)
{
    VALID(!array != !memory.ptr);
    *end = (struct end){array, memory.ptr, memory.pitch, memory.ysize, at.x, at.y, at.z};
    if (!array)
        return cudaSuccess;
    size_t size;
    TRY(rt_element_size(array, &size));
    VALID(!*unit || *unit == size);
    *unit = size;
    return cudaSuccess;
}

cudaError_t rt_describe_3d(const struct cudaMemcpy3DParms *params, CUDA_MEMCPY3D *copy)
{
    TRY(rt_enter());
    VALID(params);
    struct end to, from;
    size_t unit = 0;
    TRY(describe_end(params->srcArray, params->srcPtr, params->srcPos, &from, &unit));
    TRY(describe_end(params->dstArray, params->dstPtr, params->dstPos, &to, &unit));
    struct cudaExtent extent = params->extent;
    if (unit) { /* with an array, the width and both positions count its elements: also a position in memory */
        extent.width *= unit;
        from.x *= unit;
        to.x *= unit;
    }
    return rt_describe_copy(to, from, extent, params->kind, copy);
}

cudaError_t rt_symbol_end(const void *symbol, size_t offset, size_t size, enum cudaMemcpyKind kind,
                          enum cudaMemcpyKind with_host, void **pointer)
{
    TRY(rt_variable_range(symbol, offset, size, pointer));
    CHECK(kind == with_host || kind == cudaMemcpyDeviceToDevice || kind == cudaMemcpyDefault,
          cudaErrorInvalidMemcpyDirection);
    return cudaSuccess;
}

cudaError_t rt_describe_launch(const cudaLaunchConfig_t *config, CUlaunchConfig *launch)
{
    VALID(config && config->dynamicSmemBytes <= UINT_MAX);
    *launch = (CUlaunchConfig){
        .gridDimX = config->gridDim.x,
        .gridDimY = config->gridDim.y,
        .gridDimZ = config->gridDim.z,
        .blockDimX = config->blockDim.x,
        .blockDimY = config->blockDim.y,
        .blockDimZ = config->blockDim.z,
        .sharedMemBytes = config->dynamicSmemBytes,
        .hStream = config->stream,
        .attrs = (CUlaunchAttribute *)config->attrs,
        .numAttrs = config->numAttrs,
    };
    return cudaSuccess;
}
