/* A kernel that nvcc compiles into the program. */
#include <cuda_runtime.h>

static __global__ void step(unsigned *word, unsigned value)
{
    *word = *word * 31 + value;
}

extern "C" cudaFunction_t built_in_step(void)
{
    cudaFunction_t function = nullptr;
    cudaGetFuncBySymbol(&function, (const void *)step);
    return function;
}
