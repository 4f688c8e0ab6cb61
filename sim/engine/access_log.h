/*
 * Most launches touch no byte of global memory twice, except to read it, and their footprint shows that. Until an
 * allocation's does not, its accesses are only written to a log. Then the log is entered into the cells of
 * global_race.h, which check all later ones. Of many reads, only those of bytes that nobody has read yet are logged.
 */
#pragma once

#include "engine/global_race.h"

/*
 * Lanes that each walk along a row of their own are noted only when they stop. They have read `width` bytes from
 * `start` on, a stride apart. It is all put down to the instruction before that.
 */
struct walk {
    const struct warp *warp; /* null if there is none */
    uint64_t start;
    uint32_t stride, width, time, cell, instruction;
};

enum { WIDEST_WALK = 1 << 15 };

/* One worker's, for one allocation. */
struct access_log {
    _Alignas(64) struct global_shadow *shadow;
    uint32_t spare_reads; /* that are still logged whole */
    unsigned worker;
    struct walk walk;
    size_t size;
    _Atomic(struct log_part *) first;
    struct log_part *last;
    struct access_log *next;
};

/* For the span's allocation. Null if that is not checked. */
struct access_log *ptx_log_of(struct worker *worker, const struct ptx_span *span);

static inline bool has_cells(const struct global_shadow *shadow)
{
    return atomic_load_explicit(&shadow->state, memory_order_acquire) == SHADOW_IN_CELLS;
}

/* Adds the access to the footprint, which may end the log. Gives the lanes to log, unless it has. */
uint32_t ptx_touch(struct warp *warp, const struct global_access *it, enum ptx_touch touch);

/* A write must have moved its bytes already, or hold the lock of their line until it has. */
void ptx_log_access(struct warp *warp, const struct global_access *it, uint32_t lanes);

/* No worker may be running. The first keeps the footprint. */
void ptx_forget_accesses(struct grid *grid);
void ptx_free_shadows(struct grid *grid);
