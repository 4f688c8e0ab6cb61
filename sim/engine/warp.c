/*
 * Each lane has its own program counter. Lanes that are at the same instruction run it together. The group that is
 * deepest in calls, and then earliest in the code, goes first, so that lanes meet again after a branch. A group that
 * polls for long yields to the others, which may hold the lock that it wants.
 */
#include "engine/machine.h"

#include <string.h>

/* A backward branch costs 1. */
enum { SLICE = 2048, IDLE_POLL_COST = 64 };

/* Gives the next instruction at which other lanes are waiting to join. */
static uint32_t choose_group(struct warp *warp, uint32_t ready)
{
    uint64_t best = UINT64_MAX;
    uint32_t stop = UINT32_MAX;
    FOR_EACH_LANE (lane, ready) {
        uint64_t rank = (uint64_t)(PTX_MAX_CALL_DEPTH - warp->lanes[lane].depth) << 32 | warp->pcs[lane];
        best = rank < best ? rank : best;
    }
    warp->pc = (uint32_t)best;
    warp->group = 0;
    FOR_EACH_LANE (lane, ready) {
        uint32_t pc = warp->pcs[lane];
        warp->group |= (uint32_t)(pc == warp->pc) << lane;
        stop = pc > warp->pc && pc < stop ? pc : stop;
    }
    warp->is_alone = warp->group == ready;
    return stop;
}

static uint32_t guarded_lanes(const struct warp *warp, const struct instruction *in)
{
    const uint64_t *guard = row_of(warp, in->guard);
    uint32_t lanes = 0;
    FOR_EACH_LANE (lane, warp->group)
        lanes |= (uint32_t)(guard[lane] & 1) << lane;
    return in->guard_is_negated ? warp->group & ~lanes : lanes;
}

static void run_group(struct warp *warp, uint32_t stop)
{
    const struct instruction *code = grid_of(warp)->program->code;
    warp->left = 0;
    do {
        const struct instruction *in = warp->instruction = &code[warp->pc++];
        if ((warp->active = in->guard ? guarded_lanes(warp, in) : warp->group))
            in->op->run(warp, in);
    } while (!warp->left && warp->pc != stop);
    FOR_EACH_LANE (lane, warp->group & ~warp->left)
        warp->pcs[lane] = warp->pc;
}

int ptx_run_warp(struct warp *warp)
{
    int used = 0;
    warp->yielded = 0;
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

void ptx_jump(struct warp *warp, uint32_t lanes, uint32_t target)
{
    warp->budget -= target < warp->pc;
    if (lanes == warp->group && warp->is_alone && warp->budget > 0) {
        warp->pc = target;
        return;
    }
    FOR_EACH_LANE (lane, lanes)
        warp->pcs[lane] = target;
    warp->left |= lanes;
}

void ptx_suspend(struct warp *warp, uint32_t *waiting)
{
    FOR_EACH_LANE (lane, warp->active) {
        warp->pcs[lane] = warp->pc;
        warp->lanes[lane].waits_at = warp->instruction;
    }
    warp->left |= warp->active;
    *waiting |= warp->active;
}

void ptx_exit(struct warp *warp, uint32_t lanes)
{
    struct block *block = warp->block;
    warp->left |= lanes;
    warp->alive &= ~lanes;
    if (!warp->alive && !(block->live_warps &= ~(1U << warp->index)))
        block->cluster->live_blocks--;
    block->cluster->has_progressed = true;
    ptx_update_collectives(warp);
    ptx_update_barriers(warp);
}

void ptx_note_poll(struct warp *warp, bool is_idle)
{
    warp->has_polled = warp->block->cluster->has_polled = true;
    warp->budget -= is_idle ? IDLE_POLL_COST : 0;
}

void ptx_set_stack(struct warp *warp, unsigned lane, uint64_t top)
{
    struct lane *it = &warp->lanes[lane];
    if (top > PTX_MAX_STACK)
        ptx_fault(warp, lane, PTX_BAD_ADDRESS, "stack overflow: the thread needs more than %d KiB of local memory",
                  PTX_MAX_STACK >> 10);
    if (top > it->capacity) {
        uint32_t capacity = top > 2 * it->capacity ? top : 2 * it->capacity;
        it->stack = ptx_resize(it->stack, capacity);
        memset(it->stack + it->capacity, 0, capacity - it->capacity);
        it->capacity = capacity;
    }
    it->top = top;
}
