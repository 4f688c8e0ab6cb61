/* Copies and fills. This is compiled for both default streams. In each helper, a null `stream` means a blocking call.
 */
#include "runtime.h"

static cudaError_t copy_1d(void *to, const void *from, size_t size, enum cudaMemcpyKind kind,
                           const cudaStream_t *stream)
{
    if (!size)
        return cudaSuccess;
    CHECK((unsigned)kind <= cudaMemcpyDefault, cudaErrorInvalidMemcpyDirection);
    CUdeviceptr target = rt_address(to), source = rt_address(from);
    switch (kind) {
    case cudaMemcpyHostToDevice:
        return rt_status(stream ? cuMemcpyHtoDAsync(target, from, size, *stream) : cuMemcpyHtoD(target, from, size));
    case cudaMemcpyDeviceToHost:
        return rt_status(stream ? cuMemcpyDtoHAsync(to, source, size, *stream) : cuMemcpyDtoH(to, source, size));
    case cudaMemcpyDeviceToDevice:
        return rt_status(stream ? cuMemcpyDtoDAsync(target, source, size, *stream)
                                : cuMemcpyDtoD(target, source, size));
    default:
        return rt_status(stream ? cuMemcpyAsync(target, source, size, *stream) : cuMemcpy(target, source, size));
    }
}

static cudaError_t to_symbol(const void *symbol, const void *from, size_t size, size_t offset, enum cudaMemcpyKind kind,
                             const cudaStream_t *stream)
{
    void *to = NULL;
    if (size)
        TRY(rt_symbol_end(symbol, offset, size, kind, cudaMemcpyHostToDevice, &to));
    return copy_1d(to, from, size, kind, stream);
}

static cudaError_t from_symbol(void *to, const void *symbol, size_t size, size_t offset, enum cudaMemcpyKind kind,
                               const cudaStream_t *stream)
{
    void *from = NULL;
    if (size)
        TRY(rt_symbol_end(symbol, offset, size, kind, cudaMemcpyDeviceToHost, &from));
    return copy_1d(to, from, size, kind, stream);
}

static bool is_empty(const CUDA_MEMCPY3D *copy)
{
    return !copy->WidthInBytes || !copy->Height || !copy->Depth;
}

static cudaError_t submit(const CUDA_MEMCPY3D *copy, const cudaStream_t *stream)
{
    return rt_status(is_empty(copy) ? CUDA_SUCCESS : stream ? cuMemcpy3DAsync(copy, *stream) : cuMemcpy3D(copy));
}

static struct end rows(const void *pointer, size_t pitch)
{
    return (struct end){.pointer = pointer, .pitch = pitch};
}

static struct end texels(cudaArray_const_t array, size_t x, size_t y)
{
    return (struct end){.array = array, .x = x, .y = y};
}

static cudaError_t copy_2d(struct end to, struct end from, size_t width, size_t height, enum cudaMemcpyKind kind,
                           const cudaStream_t *stream)
{
    CUDA_MEMCPY3D copy;
    TRY(rt_describe_copy(to, from, (struct cudaExtent){width, height, 1}, kind, &copy));
    return submit(&copy, stream);
}

static cudaError_t copy_3d(const struct cudaMemcpy3DParms *params, const cudaStream_t *stream)
{
    CUDA_MEMCPY3D copy;
    TRY(rt_describe_3d(params, &copy));
    return submit(&copy, stream);
}

static cudaError_t copy_3d_peer(const struct cudaMemcpy3DPeerParms *params, const cudaStream_t *stream)
{
    union {
        CUDA_MEMCPY3D plain;
        CUDA_MEMCPY3D_PEER peer; /* which has the contexts where the other has reserved members */
    } copy;
    VALID(params);
    TRY(rt_describe_3d(&(struct cudaMemcpy3DParms){params->srcArray, params->srcPos, params->srcPtr, params->dstArray,
                                                   params->dstPos, params->dstPtr, params->extent,
                                                   cudaMemcpyDeviceToDevice},
                       &copy.plain));
    TRY(rt_primary(params->srcDevice, &copy.peer.srcContext));
    TRY(rt_primary(params->dstDevice, &copy.peer.dstContext));
    if (is_empty(&copy.plain))
        return cudaSuccess;
    return rt_status(stream ? cuMemcpy3DPeerAsync(&copy.peer, *stream) : cuMemcpy3DPeer(&copy.peer));
}

/* The bytes in a row of an array, or in one of `size` bytes of memory. Checks that so many follow the position. */
static cudaError_t measure_rows(const struct end *end, size_t size, size_t *row)
{
    *row = SIZE_MAX;
    if (!end->array)
        return cudaSuccess;
    struct cudaExtent extent;
    TRY(rt_element_size(end->array, row));
    TRY(cudaArrayGetInfo(NULL, &extent, NULL, (cudaArray_t)end->array));
    *row *= extent.width;
    size_t height = extent.height ? extent.height : 1;
    VALID(end->x < *row && end->y < height && size <= (height - end->y) * *row - end->x);
    return cudaSuccess;
}

static void advance(struct end *end, size_t row, size_t size)
{
    if (end->array) {
        end->y += (end->x + size) / row;
        end->x = (end->x + size) % row;
    } else {
        end->pointer = (const char *)end->pointer + size;
    }
}

/* A run of bytes that goes on in an array's next row: the rest of a row, whole rows, and the start of one. */
static cudaError_t copy_run(struct end to, struct end from, size_t size, enum cudaMemcpyKind kind,
                            const cudaStream_t *stream)
{
    size_t to_row, from_row;
    TRY(measure_rows(&to, size, &to_row));
    TRY(measure_rows(&from, size, &from_row));
    while (size) {
        size_t width = to_row - to.x < from_row - from.x ? to_row - to.x : from_row - from.x;
        width = width < size ? width : size;
        bool is_whole = (!to.array || width == to_row) && (!from.array || width == from_row);
        size_t height = is_whole ? size / width : 1;
        to.pitch = from.pitch = width;
        TRY(copy_2d(to, from, width, height, kind, stream));
        advance(&to, to_row, width * height);
        advance(&from, from_row, width * height);
        size -= width * height;
    }
    return cudaSuccess;
}

static CUresult fill_1d(void *to, int value, size_t size, const cudaStream_t *stream)
{
    if (!size)
        return CUDA_SUCCESS;
    return stream ? cuMemsetD8Async(rt_address(to), value, size, *stream) : cuMemsetD8(rt_address(to), value, size);
}

static CUresult fill_2d(void *to, size_t pitch, int value, size_t width, size_t height, const cudaStream_t *stream)
{
    if (!width || height <= 1)
        return fill_1d(to, value, width * height, stream);
    return stream ? cuMemsetD2D8Async(rt_address(to), pitch, value, width, height, *stream)
                  : cuMemsetD2D8(rt_address(to), pitch, value, width, height);
}

static cudaError_t fill_3d(struct cudaPitchedPtr to, int value, struct cudaExtent extent, const cudaStream_t *stream)
{
    if (extent.height == to.ysize)
        return rt_status(fill_2d(to.ptr, to.pitch, value, extent.width, extent.height * extent.depth, stream));
    VALID(extent.height < to.ysize || extent.depth <= 1);
    for (size_t z = 0; z < extent.depth; z++)
        TRY(fill_2d((char *)to.ptr + z * to.ysize * to.pitch, to.pitch, value, extent.width, extent.height, stream));
    return cudaSuccess;
}

/* clang-format off */
FORWARD(cudaMemcpy, (void *to, const void *from, size_t size, enum cudaMemcpyKind kind),
        copy_1d(to, from, size, kind, NULL))
FORWARD(cudaMemcpyAsync, (void *to, const void *from, size_t size, enum cudaMemcpyKind kind, cudaStream_t stream),
        copy_1d(to, from, size, kind, &stream))
FORWARD(cudaMemcpyToSymbol,
        (const void *symbol, const void *from, size_t size, size_t offset, enum cudaMemcpyKind kind),
        to_symbol(symbol, from, size, offset, kind, NULL))
FORWARD(cudaMemcpyToSymbolAsync,
        (const void *symbol, const void *from, size_t size, size_t offset, enum cudaMemcpyKind kind,
         cudaStream_t stream),
        to_symbol(symbol, from, size, offset, kind, &stream))
FORWARD(cudaMemcpyFromSymbol, (void *to, const void *symbol, size_t size, size_t offset, enum cudaMemcpyKind kind),
        from_symbol(to, symbol, size, offset, kind, NULL))
FORWARD(cudaMemcpyFromSymbolAsync,
        (void *to, const void *symbol, size_t size, size_t offset, enum cudaMemcpyKind kind, cudaStream_t stream),
        from_symbol(to, symbol, size, offset, kind, &stream))

FORWARD(cudaMemcpy2D,
        (void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height,
         enum cudaMemcpyKind kind),
        copy_2d(rows(to, to_pitch), rows(from, from_pitch), width, height, kind, NULL))
FORWARD(cudaMemcpy2DAsync,
        (void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height,
         enum cudaMemcpyKind kind, cudaStream_t stream),
        copy_2d(rows(to, to_pitch), rows(from, from_pitch), width, height, kind, &stream))
FORWARD(cudaMemcpy2DToArray,
        (cudaArray_t to, size_t x, size_t y, const void *from, size_t pitch, size_t width, size_t height,
         enum cudaMemcpyKind kind),
        copy_2d(texels(to, x, y), rows(from, pitch), width, height, kind, NULL))
FORWARD(cudaMemcpy2DToArrayAsync,
        (cudaArray_t to, size_t x, size_t y, const void *from, size_t pitch, size_t width, size_t height,
         enum cudaMemcpyKind kind, cudaStream_t stream),
        copy_2d(texels(to, x, y), rows(from, pitch), width, height, kind, &stream))
FORWARD(cudaMemcpy2DFromArray,
        (void *to, size_t pitch, cudaArray_const_t from, size_t x, size_t y, size_t width, size_t height,
         enum cudaMemcpyKind kind),
        copy_2d(rows(to, pitch), texels(from, x, y), width, height, kind, NULL))
FORWARD(cudaMemcpy2DFromArrayAsync,
        (void *to, size_t pitch, cudaArray_const_t from, size_t x, size_t y, size_t width, size_t height,
         enum cudaMemcpyKind kind, cudaStream_t stream),
        copy_2d(rows(to, pitch), texels(from, x, y), width, height, kind, &stream))
FORWARD(cudaMemcpy2DArrayToArray,
        (cudaArray_t to, size_t to_x, size_t to_y, cudaArray_const_t from, size_t x, size_t y, size_t width,
         size_t height, enum cudaMemcpyKind kind),
        copy_2d(texels(to, to_x, to_y), texels(from, x, y), width, height, kind, NULL))

FORWARD(cudaMemcpyToArray,
        (cudaArray_t to, size_t x, size_t y, const void *from, size_t size, enum cudaMemcpyKind kind),
        copy_run(texels(to, x, y), rows(from, 0), size, kind, NULL))
FORWARD(cudaMemcpyToArrayAsync,
        (cudaArray_t to, size_t x, size_t y, const void *from, size_t size, enum cudaMemcpyKind kind,
         cudaStream_t stream),
        copy_run(texels(to, x, y), rows(from, 0), size, kind, &stream))
FORWARD(cudaMemcpyFromArray,
        (void *to, cudaArray_const_t from, size_t x, size_t y, size_t size, enum cudaMemcpyKind kind),
        copy_run(rows(to, 0), texels(from, x, y), size, kind, NULL))
FORWARD(cudaMemcpyFromArrayAsync,
        (void *to, cudaArray_const_t from, size_t x, size_t y, size_t size, enum cudaMemcpyKind kind,
         cudaStream_t stream),
        copy_run(rows(to, 0), texels(from, x, y), size, kind, &stream))
FORWARD(cudaMemcpyArrayToArray,
        (cudaArray_t to, size_t to_x, size_t to_y, cudaArray_const_t from, size_t x, size_t y, size_t size,
         enum cudaMemcpyKind kind),
        copy_run(texels(to, to_x, to_y), texels(from, x, y), size, kind, NULL))

FORWARD(cudaMemcpy3D, (const struct cudaMemcpy3DParms *params), copy_3d(params, NULL))
FORWARD(cudaMemcpy3DAsync, (const struct cudaMemcpy3DParms *params, cudaStream_t stream), copy_3d(params, &stream))
FORWARD(cudaMemcpy3DPeer, (const struct cudaMemcpy3DPeerParms *params), copy_3d_peer(params, NULL))
FORWARD(cudaMemcpy3DPeerAsync, (const struct cudaMemcpy3DPeerParms *params, cudaStream_t stream),
        copy_3d_peer(params, &stream))

FORWARD(cudaMemset, (void *to, int value, size_t size), fill_1d(to, value, size, NULL))
FORWARD(cudaMemsetAsync, (void *to, int value, size_t size, cudaStream_t stream), fill_1d(to, value, size, &stream))
FORWARD(cudaMemset2D, (void *to, size_t pitch, int value, size_t width, size_t height),
        fill_2d(to, pitch, value, width, height, NULL))
FORWARD(cudaMemset2DAsync, (void *to, size_t pitch, int value, size_t width, size_t height, cudaStream_t stream),
        fill_2d(to, pitch, value, width, height, &stream))
FORWARD(cudaMemset3D, (struct cudaPitchedPtr to, int value, struct cudaExtent extent), fill_3d(to, value, extent, NULL))
FORWARD(cudaMemset3DAsync, (struct cudaPitchedPtr to, int value, struct cudaExtent extent, cudaStream_t stream),
        fill_3d(to, value, extent, &stream))
/* clang-format on */

/* CUDA 12 also gives the index of the copy that failed, in the runtime and in the driver. */
static CUresult copy_batch(CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count,
                           CUmemcpyAttributes *attributes, size_t *starts, size_t attribute_count, size_t *failed,
                           cudaStream_t stream)
{
#if CUDA_VERSION < 13000
    return cuMemcpyBatchAsync(to, from, sizes, count, attributes, starts, attribute_count, failed, stream);
#else
    if (failed)
        *failed = SIZE_MAX;
    return cuMemcpyBatchAsync(to, from, sizes, count, attributes, starts, attribute_count, stream);
#endif
}

/* clang-format off */
#if RUNTIME_MAJOR == 12
FORWARD_AS("cudaMemcpyBatchAsync" PTSZ, memcpy_batch,
           (CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count, CUmemcpyAttributes *attributes,
            size_t *starts, size_t attribute_count, size_t *failed, cudaStream_t stream),
           copy_batch(to, from, sizes, count, attributes, starts, attribute_count, failed, stream))
#else
FORWARD_AS("cudaMemcpyBatchAsync" PTSZ, memcpy_batch,
           (CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count, CUmemcpyAttributes *attributes,
            size_t *starts, size_t attribute_count, cudaStream_t stream),
           copy_batch(to, from, sizes, count, attributes, starts, attribute_count, &(size_t){0}, stream))
#endif
/* clang-format on */
