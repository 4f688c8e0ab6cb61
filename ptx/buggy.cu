/* Two everyday mistakes that a GPU lets pass, each beside its fix. */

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
