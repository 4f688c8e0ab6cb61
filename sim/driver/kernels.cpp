#include "cuda/builtins.h"
#include "cuda/cooperative_groups.h"

#include <utility>

/* Every kernel that has dynamic shared memory gives it this name. Blocks that are alive at once would share it. */
extern "C" {
alignas(16) thread_local unsigned char dynamic_shared[227 * 1024];
}

/* The simulator finds kernels and variables by the names in the image, with dlsym. */
// NOLINTBEGIN(bugprone-suspicious-include)
#pragma GCC visibility push(default)
#include "add_ladder.cu"
#include "chain.cu"
#include "disc.cu"
#include "iterate.cu"
#include "link_main.cu"
#include "link_part.cu"
#include "pattern.cu"
#include "probe.cu"
#include "reduce.cu"
#include "rotate.cu"
#include "sgemm.cu"
#include "sgemm_tuned.cu"
#include "steer.cu"
#include "texel.cu"
#include "vector_add.cu"
#include "where.cu"
#pragma GCC visibility pop
// NOLINTEND(bugprone-suspicious-include)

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

template <typename... Args> bool run_if(void *function, const sim_grid &grid, void (*kernel)(Args...), void **args)
{
    auto thread = [=] { call(args, kernel, std::index_sequence_for<Args...>()); };
    if (function != reinterpret_cast<void *>(kernel))
        return false;
    sim_run_threads(
        grid, [](void *it) { (*static_cast<decltype(thread) *>(it))(); }, &thread);
    return true;
}

template <typename... Kernels> bool run_one_of(void *function, const sim_grid &grid, void **args, Kernels... kernels)
{
    return (run_if(function, grid, kernels, args) || ...);
}
} // namespace

bool sim_run_kernel(void *function, const sim_grid *grid, void **args)
{
    return run_one_of(function, *grid, args, chain_step, chain_add, chain_mix, chain_overlap, disc, iterate, link_apply,
                      pattern_fill, pattern_paint, pattern_check, texel_copy, texel_fetch_each, probe_nothing,
                      probe_echo, probe_shape, probe_store_late, probe_copy_late, probe_add_table, rotate_in_block,
                      rotate_in_grid, steer_by_word, steer_count_down, vector_add, where, add_one_thread, add_one_block,
                      add_grid, add_wide, sum_naive, sum_interleaved, sum_sequential, sum_shuffle, sgemm_naive,
                      sgemm_shared, sgemm_columns, sgemm_tuned);
}
