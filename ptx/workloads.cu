/* Ordinary kernels, by which gpuc-bench measures the simulator. Matrices are square, with a side of n. */
#include <cuda_fp16.h>

#define KERNEL(name, type) extern "C" __global__ void name(const type *a, const type *b, float *c, int n)

KERNEL(saxpy, float)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        c[i] = 2 * a[i] + b[i];
}

KERNEL(product_naive, float)
{
    int x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 16 + threadIdx.y;
    float sum = 0;
    for (int k = 0; k < n; k++)
        sum += a[y * n + k] * b[k * n + x];
    c[y * n + x] = sum;
}

KERNEL(product_tiled, float)
{
    __shared__ float of_a[16][16], of_b[16][16];
    int i = threadIdx.x, j = threadIdx.y, x = blockIdx.x * 16 + i, y = blockIdx.y * 16 + j;
    float sum = 0;
    for (int start = 0; start < n; start += 16) {
        of_a[j][i] = a[y * n + start + i];
        of_b[j][i] = b[(start + j) * n + x];
        __syncthreads();
        for (int k = 0; k < 16; k++)
            sum += of_a[j][k] * of_b[k][i];
        __syncthreads();
    }
    c[y * n + x] = sum;
}

KERNEL(sum_blocks, float)
{
    __shared__ float sums[256];
    int i = threadIdx.x;
    sums[i] = a[blockIdx.x * 256 + i];
    __syncthreads();
    for (int step = 128; step; step /= 2) {
        if (i < step)
            sums[i] += sums[i + step];
        __syncthreads();
    }
    if (!i)
        c[blockIdx.x] = sums[0];
}

KERNEL(product_half, __half)
{
    int x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 16 + threadIdx.y;
    float sum = 0;
    for (int k = 0; k < n; k++)
        sum += __half2float(a[y * n + k]) * __half2float(b[k * n + x]);
    c[y * n + x] = sum;
}

static __device__ unsigned pair(const __half *first, int step)
{
    return __half_as_ushort(first[0]) | __half_as_ushort(first[step]) << 16;
}

/* A block is one warp, and computes 16 by 16 elements. */
KERNEL(product_mma, __half)
{
    int group = threadIdx.x / 4, place = threadIdx.x % 4 * 2, y = blockIdx.y * 16 + group;
    float sums[2][4] = {};
    for (int k = 0; k < n; k += 8) {
        unsigned upper = *(const unsigned *)&a[y * n + k + place],
                 lower = *(const unsigned *)&a[(y + 8) * n + k + place];
        for (int half = 0; half < 2; half++)
            asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                : "+f"(sums[half][0]), "+f"(sums[half][1]), "+f"(sums[half][2]), "+f"(sums[half][3])
                : "r"(upper), "r"(lower), "r"(pair(&b[(k + place) * n + blockIdx.x * 16 + 8 * half + group], n)));
    }
    for (int half = 0; half < 2; half++)
        for (int i = 0; i < 4; i++)
            c[(y + i / 2 * 8) * n + blockIdx.x * 16 + 8 * half + place + i % 2] = sums[half][i];
}
