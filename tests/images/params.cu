/* Kernels whose types only PTX tells, and kernels whose names tell them too. Each stores what it was given. */
#include <cuda_bf16.h>
#include <cuda_fp16.h>

enum Mode { SLOW, FAST };
struct Pointer {
    float *to;
};
template <typename A, typename B> struct Pair {
    A first;
    B second;
};

extern "C" __global__ void plain(float *out, float single, double wide, int count)
{
    *out = single + (float)wide + (float)count;
}

template <typename T> __global__ void named(float *__restrict__ out, const T single, double wide, int count)
{
    *out = single + (float)wide + (float)count;
}
template __global__ void named(float *, float, double, int);

__global__ void mixed(Pointer out, Pair<char, Pair<int, int>> pair, Mode mode, __half half, __nv_bfloat16 brain,
                      size_t address, void (*unused)(int, float), const int *in)
{
    *out.to = pair.second.second + mode + __half2float(half) + __bfloat162float(brain) + (address == (size_t)in);
}
