/*
 * A kernel's threads take turns on one thread of the host. A team is those that are alive at once: a block, or a
 * cooperative grid. Each runs to its end on the caller's stack, unless it waits: only then does the next get a fiber.
 */
#include "cuda/builtins.h"

#include <cstdio>
#include <cstdlib>
#include <deque>
#include <memory>
#include <ucontext.h>
#include <vector>

dim3 gridDim, blockDim, blockIdx, threadIdx;

namespace
{
constexpr size_t stack_size = 64 << 10, warp_size = 32;

struct fiber {
    ucontext_t context;
    alignas(64) char stack[stack_size];
};

/* A thread that has ended counts as arrived. */
struct barrier {
    size_t members, arrived, generation;

    void release_if_full()
    {
        if (arrived && arrived == members) {
            arrived = 0;
            generation++;
        }
    }
};

struct warp {
    barrier met;
    float values[warp_size];
};

struct team_state {
    const sim_grid *grid;
    void (*thread)(void *);
    void *data;
    size_t block_size, first_block, size, started, idle_turns;
    barrier whole;
    std::vector<barrier> blocks;
    std::vector<warp> warps;
    std::deque<ucontext_t *> waiting;
    ucontext_t *running;
    std::vector<std::unique_ptr<fiber>> fibers;
    size_t fibers_used;
};

team_state &team = *new team_state(); /* never destroyed: work may run while the process exits */

dim3 unflatten(size_t index, dim3 size)
{
    return {unsigned(index % size.x), unsigned(index / size.x % size.y), unsigned(index / size.x / size.y)};
}

size_t flatten(dim3 index, dim3 size)
{
    return index.x + size.x * (index.y + size_t(size.y) * index.z);
}

void leave(barrier &it)
{
    it.members--;
    it.release_if_full();
}

void run_unstarted()
{
    while (team.started < team.size) {
        size_t number = team.started++, block = number / team.block_size;
        blockIdx = unflatten(team.first_block + block, gridDim);
        threadIdx = unflatten(number % team.block_size, blockDim);
        team.thread(team.data);
        leave(team.blocks[block]);
        leave(team.whole);
        team.idle_turns = 0;
    }
}

ucontext_t *longest_waiting()
{
    ucontext_t *next = team.waiting.front();
    team.waiting.pop_front();
    return next;
}

void run_fiber()
{
    run_unstarted();
    setcontext(team.running = longest_waiting());
}

ucontext_t *new_fiber()
{
    if (team.fibers_used == team.fibers.size())
        team.fibers.emplace_back(new fiber);
    fiber &it = *team.fibers[team.fibers_used++];
    getcontext(&it.context);
    it.context.uc_stack = {it.stack, 0, sizeof it.stack};
    it.context.uc_link = nullptr;
    makecontext(&it.context, run_fiber, 0);
    return &it.context;
}

void give_way()
{
    if (++team.idle_turns > team.size + 1) {
        fputs("simulator: a kernel's threads wait for each other at different barriers\n", stderr);
        abort();
    }
    dim3 block = blockIdx, thread = threadIdx;
    ucontext_t *self = team.running;
    team.waiting.push_back(self);
    team.running = team.started < team.size ? new_fiber() : longest_waiting();
    if (team.running != self)
        swapcontext(self, team.running);
    blockIdx = block;
    threadIdx = thread;
}

void wait_at(barrier &it)
{
    size_t generation = it.generation;
    it.arrived++;
    it.release_if_full();
    team.idle_turns = 0;
    while (it.generation == generation)
        give_way();
}

size_t block_in_team()
{
    return flatten(blockIdx, gridDim) - team.first_block;
}
} // namespace

void __syncthreads() // NOLINT(bugprone-reserved-identifier)
{
    wait_at(team.blocks[block_in_team()]);
}

/* Only for whole warps. */
float __shfl_down_sync(unsigned, float value, unsigned distance) // NOLINT(bugprone-reserved-identifier)
{
    size_t number = block_in_team() * team.block_size + flatten(threadIdx, blockDim), lane = number % warp_size;
    warp &own = team.warps.at(number / warp_size);
    own.values[lane] = value;
    wait_at(own.met);
    value = lane + distance < warp_size ? own.values[lane + distance] : value;
    wait_at(own.met);
    return value;
}

void sim_sync_grid()
{
    if (!team.grid->is_cooperative) {
        fputs("simulator: a grid was synced in a launch that is not cooperative\n", stderr);
        abort();
    }
    wait_at(team.whole);
}

unsigned multiprocessor_id()
{
    return team.grid->first_multiprocessor + flatten(blockIdx, gridDim) % team.grid->multiprocessors;
}

void sim_run_threads(const sim_grid &grid, void (*thread)(void *), void *data)
{
    gridDim = {grid.grid[0], grid.grid[1], grid.grid[2]};
    blockDim = {grid.block[0], grid.block[1], grid.block[2]};
    size_t blocks = size_t(gridDim.x) * gridDim.y * gridDim.z, at_once = grid.is_cooperative ? blocks : 1;
    ucontext_t own = {};
    team.grid = &grid;
    team.thread = thread;
    team.data = data;
    team.block_size = size_t(blockDim.x) * blockDim.y * blockDim.z;
    team.size = at_once * team.block_size;
    team.running = &own;
    team.waiting.clear();
    team.warps.assign(team.size / warp_size, {{warp_size, 0, 0}, {}});
    for (team.first_block = 0; team.first_block < blocks; team.first_block += at_once) {
        team.started = team.fibers_used = 0;
        team.whole = {team.size, 0, 0};
        team.blocks.assign(at_once, {team.block_size, 0, 0});
        run_unstarted();
        while (!team.waiting.empty())
            give_way();
    }
    team.running = nullptr;
}
