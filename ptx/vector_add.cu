extern "C" __global__ void vector_add(const float *a, const float *b, float *sum, int n)
{
    size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (n > 0 && i < (size_t)n)
        sum[i] = a[i] + b[i];
}
