/* Kernels with every kind of parameter, and with the names that C++ gives. */
#include <cuda_bf16.h>
#include <cuda_fp16.h>

extern "C" __global__ void typed_all(double *out, bool a, signed char b, unsigned char c, short d, unsigned short e,
                                     int f, unsigned g, long h, size_t i, float j, double k, __half l)
{
    const double values[] = {(double)a, (double)b, (double)c, (double)d, (double)e, (double)f,
                             (double)g, (double)h, (double)i, j,         k,         __half2float(l)};
    for (int at = 0; at < 12; at++)
        out[at] = values[at];
}

extern "C" __global__ void typed_halves(__half *out, __half first, __nv_bfloat16 second)
{
    out[0] = first;
    ((__nv_bfloat16 *)out)[1] = second;
}

extern "C" __global__ void typed_nothing()
{
}

extern "C" __global__ void __launch_bounds__(96) typed_count(unsigned *threads)
{
    atomicAdd(threads, 1U);
}

namespace maths
{

template <typename T> __global__ void scale(T *x, T factor, int count)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        x[i] *= factor;
}
template __global__ void scale(float *, float, int);
template __global__ void scale(unsigned *, unsigned, int);

template <unsigned value, bool is_doubled> __global__ void store(unsigned *word)
{
    *word = value << is_doubled;
}
template __global__ void store<21, true>(unsigned *);

__global__ void scale_not(unsigned *word)
{
    *word = 1;
}

__global__ void scale_not(unsigned *word, unsigned value)
{
    *word = value;
}

} // namespace maths
