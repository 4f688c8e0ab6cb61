#include "kernels.h"

#include <cstring>
#include <utility>

namespace
{
struct dim {
    unsigned x, y, z;
};

dim gridDim, blockDim, blockIdx, threadIdx;

template <typename T> T atomicAdd(T *address, T value)
{
    return __atomic_fetch_add(address, value, __ATOMIC_RELAXED);
}

/* Time passes quickly here: deferring the work is what makes a kernel late. */
long long clock64()
{
    static long long cycles;
    return cycles += 1000000;
}
} // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-suspicious-include)
#define __global__
#define __device__
#define __constant__
#define __launch_bounds__(...)

/* The simulator finds kernels and variables by the names in the image, with dlsym. */
#pragma GCC visibility push(default)
#include "disc.cu"
#include "iterate.cu"
#include "pattern.cu"
#include "probe.cu"
#include "vector_add.cu"
#pragma GCC visibility pop
// NOLINTEND(bugprone-reserved-identifier, bugprone-suspicious-include)

namespace
{
template <typename T> T load(const void *bytes)
{
    T value;
    std::memcpy(&value, bytes, sizeof(T));
    return value;
}

template <typename... Args, size_t... I>
void call([[maybe_unused]] void **args, void (*kernel)(Args...), std::index_sequence<I...>)
{
    kernel(load<Args>(args[I])...);
}

bool advance(dim &index, dim size)
{
    return (index.x = (index.x + 1) % size.x) || (index.y = (index.y + 1) % size.y) ||
           (index.z = (index.z + 1) % size.z);
}

template <typename... Args> bool run_if(void *function, void (*kernel)(Args...), void **args)
{
    if (function != reinterpret_cast<void *>(kernel))
        return false;
    blockIdx = threadIdx = {};
    do
        call(args, kernel, std::index_sequence_for<Args...>());
    while (advance(threadIdx, blockDim) || advance(blockIdx, gridDim));
    return true;
}

template <typename... Kernels> bool run_one_of(void *function, void **args, Kernels... kernels)
{
    return (run_if(function, kernels, args) || ...);
}
} // namespace

bool sim_run_kernel(void *function, const unsigned grid[3], const unsigned block[3], void **args)
{
    gridDim = {grid[0], grid[1], grid[2]};
    blockDim = {block[0], block[1], block[2]};
    return run_one_of(function, args, disc, iterate, pattern_fill, pattern_check, probe_nothing, probe_echo,
                      probe_shape, probe_store_late, probe_copy_late, probe_add_table, vector_add);
}
