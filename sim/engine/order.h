/*
 * Which accesses of a launch come before which, by CUDA's memory model. Each cluster has a logical time. Its barriers
 * order all that came before a time. A fence, or a write that releases, leaves knowledge at the address of a strong
 * write, and a strong read of that address picks it up.
 *
 * It errs towards order, so that what the race checks report is a race:
 * - A warp releases and acquires as a whole, and a fence counts for the later strong writes of all its cluster.
 * - Any strong read acquires, with a fence after it or without, as CUDA's own samples expect.
 * - The scope of a block reaches its whole cluster.
 */
#pragma once

#include "engine/access.h"

enum { THREADS_PER_RANK = 1024, LAST_TIME = (1 << 24) - 3 };

/* An earlier access. */
struct moment {
    uint32_t cluster; /* the low bits of its number */
    uint32_t thread;  /* the block's rank, the warp and the lane */
    uint32_t time;
};

static inline uint32_t first_thread_of(const struct warp *warp)
{
    return warp->block->rank * THREADS_PER_RANK + warp->index * WARP_SIZE;
}

bool ptx_is_ordered(struct moment earlier, const struct warp *warp, unsigned lane);

/* Advances the cluster's time, and gives it. */
uint32_t ptx_tick(struct cluster *cluster);

/* Before a cluster starts, and before it is freed. */
void ptx_reset_order(struct cluster *cluster);

/* These threads have met. */
void ptx_order_lanes(struct warp *warp, uint32_t lanes);
void ptx_order_block(struct block *block);
void ptx_order_cluster(struct cluster *cluster);

void ptx_fence(struct warp *warp, const struct opcode *op);

/* For a strong access of the warp's instruction, at a generic address. In global memory it needs the line's lock. */
void ptx_synchronise(struct warp *warp, uint64_t address, unsigned size, int access);

/* Through an object of the cluster: an mbarrier's generic address, or that of a named barrier. */
void ptx_release(struct warp *warp, uint64_t address);
void ptx_acquire(struct warp *warp, uint64_t address);

static inline uint64_t shared_address_of(const struct block *block, uint32_t offset)
{
    return SHARED_WINDOW + (block->rank << RANK_SHIFT) + SHARED_START + offset;
}

/* Variables start above these. */
static inline uint64_t address_of_barrier(const struct block *block, const struct barrier *barrier)
{
    return shared_address_of(block, 0) - SHARED_START + (barrier - block->barriers);
}

static inline bool has_narrow_scope(const struct opcode *op)
{
    return has(op, MOD_cta) || has(op, MOD_cluster);
}

static inline bool is_releasing(const struct warp *warp)
{
    const struct cluster *cluster = warp->block->cluster;
    const struct opcode *op = warp->instruction->op;
    return cluster->fenced || cluster->fenced_widely || has(op, MOD_release) || has(op, MOD_acq_rel);
}

/* False if the strong accesses of the warp's instruction give no order, as in most kernels. */
static inline bool may_synchronise(const struct warp *warp)
{
    const struct cluster *cluster = warp->block->cluster;
    return warp->checks_races && (cluster->has_knowledge || cluster->grid->has_released || is_releasing(warp));
}
