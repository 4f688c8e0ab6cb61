/* The small kernels between the products of the `serve` benchmarks. Each result depends on all before it. */
#include <cuda_fp16.h>

/* Values of either sign, up to `largest`. */
extern "C" __global__ void blend_seed(half *out, unsigned count, float largest)
{
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        out[i] = largest * ((i * 0x9e3779b1U >> 22) * (1.0F / 512) - 1);
}

/* `b` repeats after `period` elements. The sine keeps the values in range through any number of layers. */
extern "C" __global__ void blend_pair(half *out, const half *a, const half *b, unsigned count, unsigned period)
{
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        out[i] = __sinf(3 * __half2float(a[i]) + __half2float(b[i % period]) + 0.01F * (i % 64));
}

extern "C" __global__ void blend_digest(unsigned *digest, const unsigned short *in, unsigned count)
{
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        atomicAdd(digest, (i + 1) * in[i]);
}
