/* Separate compilation: this has the kernel, and linked_part.cu what it uses. */
#include "cases.h"

extern __device__ int factor;
extern __managed__ int result;
__device__ int scaled(int value);

static __global__ void scale(int value)
{
    result = scaled(value);
}

TEST(a_kernel_uses_another_files_function_and_variables)
{
    int value = 6;
    OK(cudaMemcpyToSymbol(factor, &value, sizeof value));
    scale<<<1, 1>>>(7);
    OK(cudaDeviceSynchronize());
    EQUAL(result, 42);
}
