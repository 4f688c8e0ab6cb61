/* What nvcc gives a kernel, for the host's compiler. threads.cpp has the rest. */
#pragma once

#include "../kernels.h"

#include <cstring>

// NOLINTBEGIN(bugprone-reserved-identifier)
#define __global__
#define __device__
#define __constant__
#define __shared__ thread_local /* in a function it is static, and it also goes with `extern` */
#define __launch_bounds__(...)

struct dim3 {
    unsigned x, y, z;
};

struct alignas(16) float4 {
    float x, y, z, w;
};

inline float4 make_float4(float x, float y, float z, float w)
{
    return {x, y, z, w};
}

extern dim3 gridDim, blockDim, blockIdx, threadIdx;

void __syncthreads();
float __shfl_down_sync(unsigned mask, float value, unsigned distance);
void sim_sync_grid();
unsigned multiprocessor_id();

/* Runs `thread(data)` once for each thread of the grid. */
void sim_run_threads(const sim_grid &grid, void (*thread)(void *), void *data);

template <typename T> T atomicAdd(T *address, T value)
{
    T old = *address; /* only one kernel runs at a time, and its threads take turns */
    *address = old + value;
    return old;
}

/* Time passes quickly here: deferring the work is what makes a kernel late. */
inline long long clock64()
{
    static long long cycles;
    return cycles += 1000000;
}

using cudaTextureObject_t = unsigned long long;
using cudaSurfaceObject_t = unsigned long long;

template <typename T> T tex2D(cudaTextureObject_t texture, float x, float y)
{
    return *static_cast<T *>(sim_texel(texture, long(x), long(y), sizeof(T)));
}

template <typename T> T tex1Dfetch(cudaTextureObject_t texture, int x)
{
    return *static_cast<T *>(sim_texel(texture, x, 0, sizeof(T)));
}

template <typename T> void surf2Dwrite(T value, cudaSurfaceObject_t surface, int byte_x, int y)
{
    *static_cast<T *>(sim_texel(surface, byte_x / long(sizeof(T)), y, sizeof(T))) = value;
}

using cudaGraphConditionalHandle = unsigned *;

inline void cudaGraphSetConditional(cudaGraphConditionalHandle condition, unsigned value)
{
    *condition = value;
}
// NOLINTEND(bugprone-reserved-identifier)
