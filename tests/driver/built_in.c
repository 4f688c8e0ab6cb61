/* A program with NVIDIA's static runtime. */
#include <cuda_runtime_api.h>

int main(void)
{
    int count;
    return (cudaGetDeviceCount(&count) != cudaSuccess) + (cudaDeviceSynchronize() != cudaSuccess);
}
