/*
 * The check for races on global memory within a launch. Each element that the launch touches has two cells, with two of
 * its accesses. An element is a word, or a half or a byte for the accesses of those sizes, which are checked apart.
 *
 * A write or a strong access holds the lock of its line from before its check until its bytes have moved. A weak read
 * takes none: it may then overwrite what another thread has just noted, which can only hide a race.
 */
#pragma once

#include "engine/footprint.h"
#include "engine/order.h"

/*
 * A cell has, from the top bit down: whether both cells hold reads of different warps, so that further reads need no
 * note; whether the second cell counts; whether it is a write, and one that other threads have repeated; whether it is
 * strong for the whole device; the number of a warp's access in the launch's list; and the lane. 0 stands for none.
 */
#define IS_WIDELY_READ 0x80000000U
#define HAS_SECOND 0x40000000U
#define HOLDS_WRITE 0x20000000U
#define WAS_REPEATED 0x10000000U
#define IS_WIDELY_STRONG 0x08000000U
#define CELL_FLAGS (IS_WIDELY_READ | HAS_SECOND | HOLDS_WRITE | WAS_REPEATED | IS_WIDELY_STRONG)

/* Of an allocation. */
struct global_shadow {
    struct global_shadow *next;
    uint64_t start, size;
    bool is_dense; /* the launch has threads enough to touch most of it */
    _Atomic(uint32_t *)
        cells[3]; /* for bytes, halves and words: all the first ones, then all the second. Null until needed. */
    _Atomic(struct touched *) touched[PTX_TOUCHES]; /* the same */

    /* See access_log.h. */
    _Atomic enum { SHADOW_LOGGED, SHADOW_BEING_ENTERED, SHADOW_IN_CELLS } state;
    struct access_log *logs;
    _Atomic unsigned logged_sizes; /* of elements, each a bit */
};

/* The size of the elements of an access: 1, 2 or 4. */
static inline unsigned cell_unit_of(unsigned size, uint64_t offset)
{
    return 1U << __builtin_ctzll(size | offset | 4);
}

/* For accesses of that size. */
uint32_t *ptx_cells_of(struct global_shadow *shadow, unsigned size);

/* What the lanes of a warp do with one instruction. The offsets count from `start`, an offset in the allocation. */
struct global_access {
    struct access_log *log;
    struct global_shadow *shadow;
    uint64_t start;
    const uint32_t *offsets;
    uint32_t lanes, size;
    int access;
    bool is_regular; /* the offsets of all 32 lanes rise by one step */
};

/* Notes an earlier access, which has met no write. */
void ptx_enter_access(const struct grid *grid, struct global_shadow *shadow, uint64_t offset, unsigned size,
                      uint32_t cell);

/* A write needs the lock of all its lanes' line. Those in `unchanged_lanes` write the bytes that are there. */
void ptx_check_global(struct warp *warp, const struct global_access *it, uint32_t unchanged_lanes);

/* The same for a weak read in a window, whose cells those are. */
void ptx_check_global_reads(struct warp *warp, const struct global_access *it, uint32_t *cells);

/* And for an atomic operation. */
void ptx_check_global_atomics(struct warp *warp, const struct global_access *it, uint32_t *cells);

/* The cell of lane 0 for the warp's instruction; the others' follow it. 0 if the list of accesses is full. */
uint32_t ptx_note_access(struct warp *warp, int access);

/* The list has grown long. The launch should pause, and forget its accesses. */
bool ptx_must_forget_accesses(const struct grid *grid);

/* No worker may be running. */
void ptx_forget_cells(struct grid *grid);

/* A worker holds one line's lock at most. To take another gives that up. A launch with one worker needs none. */
enum { LOCKED_LINE = 4096 };
void ptx_lock_line(struct worker *worker, const char *bytes);

static inline void ptx_unlock_line(struct worker *worker)
{
    if (worker->locked_line)
        atomic_flag_clear_explicit(worker->locked_line, memory_order_release);
    worker->locked_line = NULL;
}
