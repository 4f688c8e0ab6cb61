/*
 * Each lane has its own program counter. Lanes that are at the same instruction run it together. The group that is
 * deepest in calls, and then earliest in the code, goes first, so that lanes meet again after a branch. A group that
 * polls for long yields to the others, which may hold the lock that it wants.
 */
#include "engine/global_race.h"
#include "engine/transfer.h"
#include "vector/unit.h"

#include <stdlib.h>
#include <string.h>

/* A backward branch costs 1. */
enum { SLICE = 2048, IDLE_POLL_COST = 64 };

static void place(struct warp *warp, uint32_t lanes, uint32_t pc, uint32_t depth)
{
    struct path *path = warp->paths, *end = path + warp->path_count;
    while (path < end && (path->pc != pc || path->depth != depth))
        path++;
    if (path < end)
        path->lanes |= lanes;
    else
        warp->paths[warp->path_count++] = (struct path){lanes, pc, depth};
}

static bool goes_before(const struct path *one, const struct path *other)
{
    return one->depth != other->depth ? one->depth > other->depth : one->pc < other->pc;
}

/* Gives the next instruction at which other lanes are waiting to join. */
static uint32_t choose_group(struct warp *warp, uint32_t ready)
{
    struct path *best = warp->paths, *end = warp->paths + warp->path_count;
    while (!(best->lanes & ready))
        best++;
    for (struct path *path = best + 1; path < end; path++)
        if (path->lanes & ready && goes_before(path, best))
            best = path;
    warp->pc = best->pc;
    warp->depth = best->depth;
    warp->group = best->lanes & ready;
    warp->is_alone = warp->group == ready;
    if (!(best->lanes &= ~ready) && best != &warp->paths[--warp->path_count])
        *best = end[-1];
    uint32_t stop = UINT32_MAX;
    for (const struct path *path = warp->paths; path < warp->paths + warp->path_count; path++)
        if (path->lanes & ready && path->pc > warp->pc && path->pc < stop)
            stop = path->pc;
    return stop;
}

static void run_group(struct warp *warp, uint32_t stop)
{
    warp->left = 0;
    ptx_vector_unit->run(warp, stop);
    ptx_unlock_line(warp->worker);
    if (warp->group & ~warp->left)
        place(warp, warp->group & ~warp->left, warp->pc, warp->depth);
}

int ptx_run_warp(struct warp *warp)
{
    int used = 0;
    warp->yielded = 0;
    warp->first_recent_access = warp->worker->next_access;
    warp->budget = SLICE;
    warp->has_polled = false;
    for (uint32_t ready; (ready = warp->alive & ~waiting_lanes(warp) & ~warp->yielded);) {
        run_group(warp, choose_group(warp, ready));
        used++;
        if (warp->budget > 0)
            continue;
        if (!warp->has_polled)
            break;
        warp->yielded |= warp->left;
        warp->has_polled = false;
        warp->budget = SLICE;
        used += SLICE;
    }
    return used + SLICE - warp->budget;
}

void ptx_send(struct warp *warp, uint32_t lanes, uint32_t pc, uint32_t depth)
{
    if (lanes)
        place(warp, lanes, pc, depth);
    warp->left |= lanes;
}

void ptx_suspend(struct warp *warp, uint32_t *waiting)
{
    ptx_send(warp, warp->active, warp->pc, warp->depth);
    *waiting |= warp->active;
}

void ptx_exit(struct warp *warp, uint32_t lanes)
{
    struct block *block = warp->block;
    warp->left |= lanes;
    warp->alive &= ~lanes;
    if (!warp->alive && !(block->live_warps &= ~(1U << warp->index))) {
        if (block->cluster->has_transferred)
            ptx_finish_transfers(warp);
        block->cluster->live_blocks--;
    }
    block->cluster->has_progressed = true;
    ptx_update_collectives(warp);
    ptx_update_barriers(warp);
}

void ptx_note_poll(struct warp *warp, bool is_idle)
{
    warp->has_polled = warp->block->cluster->has_polled = true;
    warp->budget -= is_idle ? IDLE_POLL_COST : 0;
}

/* The size is an odd number of the cache's lines, so that the lanes' stacks do not compete for the same ones. */
void ptx_grow_stacks(struct warp *warp, unsigned lane, uint64_t top)
{
    enum { LINE = 64 };
    if (top > PTX_MAX_STACK)
        ptx_fault(warp, lane, PTX_BAD_ADDRESS, "stack overflow: the thread needs more than %d KiB of local memory",
                  PTX_MAX_STACK >> 10);
    uint64_t wanted = top > 2 * warp->stack_size ? top : 2 * warp->stack_size;
    size_t size = wanted < PTX_MAX_STACK - LINE ? ptx_align_up(wanted, LINE) | LINE : PTX_MAX_STACK;
    char *stacks = ptx_zeroed(WARP_SIZE, size);
    struct ptx_definedness *definedness = warp->checks_undefined ? ptx_definedness_new(WARP_SIZE * size) : NULL;
    if (warp->checks_undefined && !definedness) {
        free(stacks);
        ptx_jump_for_memory();
    }
    for (size_t i = 0; i < WARP_SIZE && warp->stacks; i++) {
        memcpy(stacks + i * size, stack_of(warp, i), warp->stack_size);
        ptx_copy_definedness(definedness, i * size, warp->stack_definedness, i * warp->stack_size, warp->stack_size);
    }
    free(warp->stacks);
    ptx_definedness_free(warp->stack_definedness);
    warp->stack_definedness = definedness;
    warp->stacks = stacks;
    warp->stack_size = size;
}

void ptx_end_call(struct warp *warp, uint32_t lanes)
{
    struct activation *activation = warp->activations[__builtin_ctz(lanes)];
    FOR_EACH_LANE (lane, lanes)
        warp->activations[lane] = activation->callers[lane];
    if (activation->lanes &= ~lanes)
        return;
    free(activation->undefined);
    free(activation);
}
