/*
 * The sum of n numbers, in four steps. Each block of 256 threads writes the sum of its share, and the kernel is
 * launched again on those until one is left. The order of the additions is fixed, so every run gives the same bits.
 */

constexpr unsigned SUM_BLOCK = 256, WARP = 32;

static __device__ void sum_load(float *tree, const float *in, size_t n)
{
    size_t i = (size_t)blockIdx.x * SUM_BLOCK + threadIdx.x;
    tree[threadIdx.x] = i < n ? in[i] : 0;
    __syncthreads();
}

/* Every second thread adds its neighbour, then every fourth. So each warp runs every step, with most threads idle. */
extern "C" __global__ void sum_naive(float *out, const float *in, size_t n)
{
    __shared__ float tree[SUM_BLOCK];
    sum_load(tree, in, n);
    for (unsigned gap = 1; gap < blockDim.x; gap *= 2) {
        if (threadIdx.x % (2 * gap) == 0)
            tree[threadIdx.x] += tree[threadIdx.x + gap];
        __syncthreads();
    }
    if (threadIdx.x == 0)
        out[blockIdx.x] = tree[0];
}

/* The same additions by the first threads, so whole warps can rest. But their addresses collide in a few banks. */
extern "C" __global__ void sum_interleaved(float *out, const float *in, size_t n)
{
    __shared__ float tree[SUM_BLOCK];
    sum_load(tree, in, n);
    for (unsigned gap = 1; gap < blockDim.x; gap *= 2) {
        unsigned i = 2 * gap * threadIdx.x;
        if (i < blockDim.x)
            tree[i] += tree[i + gap];
        __syncthreads();
    }
    if (threadIdx.x == 0)
        out[blockIdx.x] = tree[0];
}

/* Folding the upper half onto the lower gives neighbouring threads neighbouring banks. */
extern "C" __global__ void sum_sequential(float *out, const float *in, size_t n)
{
    __shared__ float tree[SUM_BLOCK];
    sum_load(tree, in, n);
    for (unsigned half = blockDim.x / 2; half; half /= 2) {
        if (threadIdx.x < half)
            tree[threadIdx.x] += tree[threadIdx.x + half];
        __syncthreads();
    }
    if (threadIdx.x == 0)
        out[blockIdx.x] = tree[0];
}

/* The first thread of the warp gets the sum. */
static __device__ float sum_of_warp(float value)
{
    for (unsigned half = WARP / 2; half; half /= 2)
        value += __shfl_down_sync(~0U, value, half);
    return value;
}

/*
 * The tree is what costs, so build few: each thread first adds many numbers in a register, with several 16-byte loads
 * in flight. Warps then fold their registers by shuffles, which need no barrier. Any grid will do; `in` is aligned.
 */
extern "C" __global__ void sum_shuffle(float *out, const float *in, size_t n)
{
    __shared__ float of_warps[SUM_BLOCK / WARP];
    size_t first = (size_t)blockIdx.x * SUM_BLOCK + threadIdx.x, stride = (size_t)gridDim.x * SUM_BLOCK;
    float sum = first < n % 4 ? in[n - 1 - first] : 0;
#pragma unroll 4
    for (size_t i = first; i < n / 4; i += stride) {
        float4 four = ((const float4 *)in)[i];
        sum += (four.x + four.y) + (four.z + four.w);
    }

    sum = sum_of_warp(sum);
    if (threadIdx.x % WARP == 0)
        of_warps[threadIdx.x / WARP] = sum;
    __syncthreads();
    if (threadIdx.x < WARP)
        sum = sum_of_warp(threadIdx.x < SUM_BLOCK / WARP ? of_warps[threadIdx.x] : 0);
    if (threadIdx.x == 0)
        out[blockIdx.x] = sum;
}
