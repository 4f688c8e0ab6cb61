/* Everyday mistakes that a GPU lets pass, each beside its fix. */

/* With `<=`, the thread after the last element writes too. */
extern "C" __global__ void fill_overrun(float *values, int count)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i <= count)
        values[i] = i;
}

extern "C" __global__ void fill(float *values, int count)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        values[i] = i;
}

/* A thread may read an element before its owner has written it. */
extern "C" __global__ void reverse_race(float *values, int count)
{
    __shared__ float copy[1024];
    copy[threadIdx.x] = threadIdx.x;
    values[threadIdx.x] = copy[count - 1 - threadIdx.x];
}

extern "C" __global__ void reverse(float *values, int count)
{
    __shared__ float copy[1024];
    copy[threadIdx.x] = threadIdx.x;
    __syncthreads();
    values[threadIdx.x] = copy[count - 1 - threadIdx.x];
}

/* The last block to finish may add the parts before the others' are there. */
template <bool has_fence> static __device__ void sum_parts(float *values)
{
    if (threadIdx.x)
        return;
    values[2 + blockIdx.x] = 1;
    if (has_fence)
        __threadfence();
    if (atomicAdd(&values[0], 1) == gridDim.x - 1)
        values[1] = values[2] + values[3];
}

extern "C" __global__ void sum_no_fence(float *values, int)
{
    sum_parts<false>(values);
}

extern "C" __global__ void sum(float *values, int)
{
    sum_parts<true>(values);
}

/* With fewer than 128 values, nobody writes the end of the tile. */
template <bool has_padding> static __device__ void count_positive_in(float *values, int count)
{
    __shared__ float tile[128];
    if (threadIdx.x < count)
        tile[threadIdx.x] = values[threadIdx.x];
    else if (has_padding)
        tile[threadIdx.x] = 0;
    __syncthreads();
    if (tile[threadIdx.x] > 0)
        atomicAdd(&values[0], 1);
}

extern "C" __global__ void count_undefined(float *values, int count)
{
    count_positive_in<false>(values, count);
}

extern "C" __global__ void count_positive(float *values, int count)
{
    count_positive_in<true>(values, count);
}
