/* sum = a + b, in four steps. The work is one addition for 12 bytes, so all that counts is keeping memory busy. */

/* One thread waits for each load in turn. */
extern "C" __global__ void add_one_thread(const float *a, const float *b, float *sum, size_t n)
{
    for (size_t i = 0; i < n; i++)
        sum[i] = a[i] + b[i];
}

/* Neighbouring threads take neighbouring numbers, so a warp's loads merge. But a block runs on one multiprocessor. */
extern "C" __global__ void add_one_block(const float *a, const float *b, float *sum, size_t n)
{
    for (size_t i = threadIdx.x; i < n; i += blockDim.x)
        sum[i] = a[i] + b[i];
}

/* A thread for each number fills the device. */
extern "C" __global__ void add_grid(const float *a, const float *b, float *sum, size_t n)
{
    size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        sum[i] = a[i] + b[i];
}

/* A thread for each four has four times the bytes in flight. The arrays are aligned to 16 bytes, as buffers are. */
extern "C" __global__ void add_wide(const float *a, const float *b, float *sum, size_t n)
{
    size_t i = 4 * ((size_t)blockIdx.x * blockDim.x + threadIdx.x);
    if (i + 4 <= n) {
        float4 x = *(const float4 *)(a + i), y = *(const float4 *)(b + i);
        *(float4 *)(sum + i) = make_float4(x.x + y.x, x.y + y.y, x.z + y.z, x.w + y.w);
    } else {
        for (; i < n; i++)
            sum[i] = a[i] + b[i];
    }
}
