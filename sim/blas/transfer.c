/* Copies of vectors and matrices between the host and the device. */
#include "blas.h"

/* `stream` is null for a blocking call. A vector is a matrix of one row. */
static cublasStatus_t transfer(int64_t rows, int64_t columns, int64_t size, const void *from, int64_t from_leading,
                               void *to, int64_t to_leading, const cudaStream_t *stream)
{
    if (rows < 0 || columns < 0 || size <= 0 || from_leading <= 0 || to_leading <= 0)
        return CUBLAS_STATUS_INVALID_VALUE;
    if (!rows || !columns)
        return CUBLAS_STATUS_SUCCESS;
    if (rows == from_leading && rows == to_leading) {
        rows = from_leading = to_leading = rows * columns;
        columns = 1;
    }
    CUDA_MEMCPY2D copy = {
        .srcMemoryType = CU_MEMORYTYPE_UNIFIED,
        .srcDevice = rt_address(from),
        .srcPitch = from_leading * size,
        .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
        .dstDevice = rt_address(to),
        .dstPitch = to_leading * size,
        .WidthInBytes = rows * size,
        .Height = columns,
    };
    if (rt_enter() || (stream ? cuMemcpy2DAsync(&copy, *stream) : cuMemcpy2DUnaligned(&copy)))
        return CUBLAS_STATUS_MAPPING_ERROR;
    return CUBLAS_STATUS_SUCCESS;
}

#define TRANSFERS(verb, suffix, Int)                                                                                  \
    cublasStatus_t cublas##verb##Vector##suffix(Int n, Int size, const void *from, Int from_step, void *to,           \
                                                Int to_step)                                                          \
    {                                                                                                                 \
        return transfer(1, n, size, from, from_step, to, to_step, NULL);                                              \
    }                                                                                                                 \
    cublasStatus_t cublas##verb##VectorAsync##suffix(Int n, Int size, const void *from, Int from_step, void *to,      \
                                                     Int to_step, cudaStream_t stream)                                \
    {                                                                                                                 \
        return transfer(1, n, size, from, from_step, to, to_step, &stream);                                           \
    }                                                                                                                 \
    cublasStatus_t cublas##verb##Matrix##suffix(Int rows, Int columns, Int size, const void *from, Int from_leading,  \
                                                void *to, Int to_leading)                                             \
    {                                                                                                                 \
        return transfer(rows, columns, size, from, from_leading, to, to_leading, NULL);                               \
    }                                                                                                                 \
    cublasStatus_t cublas##verb##MatrixAsync##suffix(Int rows, Int columns, Int size, const void *from,               \
                                                     Int from_leading, void *to, Int to_leading, cudaStream_t stream) \
    {                                                                                                                 \
        return transfer(rows, columns, size, from, from_leading, to, to_leading, &stream);                            \
    }

TRANSFERS(Set, , int)
TRANSFERS(Get, , int)
TRANSFERS(Set, _64, int64_t)
TRANSFERS(Get, _64, int64_t)
