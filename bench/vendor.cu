/* NVIDIA's own sum and matrix product, as a module that gpuc-bench loads when it needs them. Both return 0 for success.
 */
#include <cub/device/device_reduce.cuh>
#include <cublas_v2.h>

extern "C" int vendor_sum(cudaStream_t stream, float *sum, const float *in, int n, void *scratch, size_t scratch_size)
{
    return cub::DeviceReduce::Sum(scratch, scratch_size, in, sum, n, stream);
}

/* cuBLAS stores by columns, so the factors change places. Its default mode does not use TF32. */
extern "C" int vendor_sgemm(cudaStream_t stream, const float *a, const float *b, float *c, int side)
{
    static cublasHandle_t handle;
    const float one = 1, zero = 0;
    if (!handle &&
        (cublasCreate(&handle) || cublasSetStream(handle, stream) || cublasSetMathMode(handle, CUBLAS_DEFAULT_MATH)))
        return 1;
    return cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, side, side, side, &one, b, side, a, side, &zero, c, side);
}
