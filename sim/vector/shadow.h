/* The race check of global memory for a whole warp: the cases that need no thought, before those in engine/. */
#pragma once

#include "engine/access_log.h"
#include "vector/bitmap.h"

INLINE bool is_regular(const struct location *it)
{
    const uint32_t *offsets = it->at.offsets;
    chunk gaps = {0};
    for (unsigned n = 0; n < CHUNKS; n++)
        gaps |= (((const chunk *)offsets)[n] - offsets[0]) ^ lanes_of_chunk(n) * (offsets[1] - offsets[0]);
    return is_all_zero(gaps) && offsets[1] - offsets[0] < 1 << 26;
}

INLINE struct global_access global_access_of(const struct location *it, uint32_t lanes, int access)
{
    struct access_log *log = it->window->log;
    return (struct global_access){log,         log->shadow, it->window->offset, it->at.offsets, lanes,
                                  it->at.size, access,      is_regular(it)};
}

/* Of the window's start. */
INLINE uint32_t *cells_of(const struct location *it, unsigned size)
{
    return ptx_cells_of(it->window->log->shadow, size) + it->window->offset / (size < 4 ? size : 4);
}

/* For consecutive lanes. False, with nothing changed, unless each element is untouched, or its lane has just had it. */
RACY bool claim_untouched(struct warp *warp, const struct location *it, unsigned size, int access, uint32_t lanes)
{
    unsigned each = size > 4 ? size / 4 : 1;
    chunk *cells = (chunk *)(cells_of(it, size) + it->at.offsets[0] / (size / each)), touched = {0};
    uint32_t recent = warp->first_recent_access * WARP_SIZE, own_count = warp->worker->next_access * WARP_SIZE - recent;
    for (unsigned n = 0; n < each * CHUNKS; n++) {
        chunk is_recent = (chunk)((cells[n] & ~HOLDS_WRITE) - recent < own_count);
        touched |= cells[n] & ~(is_recent & (chunk)(cells[n] % WARP_SIZE == lanes_of_chunk(n) / each));
    }
    uint32_t own = is_all_zero(touched) ? ptx_note_access(warp, access) : 0;
    __atomic_signal_fence(__ATOMIC_RELEASE);
#ifndef __x86_64__
    __atomic_thread_fence(__ATOMIC_RELEASE); /* pairs with the load of a cell, after which its access is looked up */
#endif
    for (unsigned n = 0; own && n < each * CHUNKS; n++) {
        chunk lane = lanes_of_chunk(n) / each;
        cells[n] = blended(access ? -(lanes >> lane & 1) : (chunk)(cells[n] == 0), own + lane, cells[n]);
    }
    return own;
}

/*
 * The lanes whose elements are not all widely read. The notes of such reads are renewed if they are the cluster's own,
 * from before a barrier.
 */
RACY uint32_t lanes_to_check(const struct warp *warp, const struct location *it, unsigned size)
{
    const struct block *block = warp->block;
    unsigned each = size > 4 ? size / 4 : 1;
    struct location cells = {.bytes = (char *)cells_of(it, size)};
    uint32_t lanes = 0, stale = block->cluster->first_cell | IS_WIDELY_READ | HAS_SECOND;
    uint32_t stale_count = block->first_cell_after_barrier - block->cluster->first_cell;
    for (unsigned n = 0; n < CHUNKS; n++) {
        ((chunk *)cells.at.offsets)[n] = ((const chunk *)it->at.offsets)[n] * (4 * each / size);
        for (unsigned i = 0; i < each; i++) {
            chunk found = gather_chunk(&cells, n, 4, 4 * i);
            lanes |= top_bits(~found | (chunk)(found - stale < stale_count)) << n * CHUNK;
        }
    }
    return lanes & it->at.lanes;
}

/* True only if the launch has read all these bytes before. It looks only at chunks that lie in one word of the bitmap.
 */
INLINE bool is_read_again(const struct location *it, unsigned size)
{
    const struct global_shadow *shadow = it->window->log->shadow;
    const struct touched *reads = shadow->touched[PTX_READ];
    uint64_t start = shadow->start % FOOTPRINT_LINE + it->window->offset;
    chunk doubts = {0};
    if (!reads)
        return false;
    for (unsigned n = 0; n < CHUNKS; n++) {
        chunk at = ((const chunk *)it->at.offsets)[n] + (uint32_t)(start % WORD_BITS);
        chunk clear = (chunk){0} + ~touched_word(reads, start + it->at.offsets[n * CHUNK]);
        doubts |= (at ^ at[0]) / WORD_BITS | (clear >> at % WORD_BITS & bits_up_to(0, size));
    }
    return is_all_zero(doubts);
}

INLINE void check_reads_in_cells(struct warp *warp, const struct location *it, unsigned size)
{
    if (it->at.lanes == UINT32_MAX && is_consecutive(it) && claim_untouched(warp, it, size, ACCESS_READ, UINT32_MAX))
        return;
    uint32_t lanes = lanes_to_check(warp, it, size);
    if (!lanes)
        return;
    struct global_access access = global_access_of(it, lanes, ACCESS_READ);
    ptx_check_global_reads(warp, &access, cells_of(it, size));
}

/* False unless the lanes read on where they have stopped, in an allocation that the launch has not written. */
INLINE bool walks_on(const struct warp *warp, const struct location *it, unsigned size)
{
    const struct global_shadow *shadow = it->window->log->shadow;
    struct walk *walk = &it->window->log->walk;
    const uint32_t *offsets = it->at.offsets;
    if (walk->warp != warp || it->window->offset + offsets[0] != walk->start + walk->width ||
        offsets[1] - offsets[0] != walk->stride || !is_regular(it) || walk->time != warp->block->cluster->now ||
        walk->width >= WIDEST_WALK || shadow->touched[PTX_WRITE] || has_cells(shadow))
        return false;
    walk->width += size;
    return true;
}

INLINE void check_global_reads(struct warp *warp, const struct location *it, unsigned size)
{
    const struct access_log *log = it->window->log;
    if (walks_on(warp, it, size))
        return;
    if ((log->spare_reads && !has_cells(log->shadow)) || !is_read_again(it, size)) {
        struct global_access access = global_access_of(it, it->at.lanes, ACCESS_READ);
        for (unsigned lane = is_consecutive(it) ? WARP_SIZE : 0; lane < WARP_SIZE;
             lane++) /* they come while it is noted */
            __builtin_prefetch(it->bytes + it->at.offsets[lane]);
        uint32_t lanes = ptx_touch(warp, &access, PTX_READ);
        if (lanes)
            ptx_log_access(warp, &access, lanes);
    }
    if (has_cells(log->shadow))
        check_reads_in_cells(warp, it, size);
}

/* Takes the lock of the first lane's line, and gives those of the lanes that are in it. */
INLINE uint32_t lock_next_line(struct warp *warp, const struct location *it, uint32_t lanes)
{
    const char *first = it->bytes + it->at.offsets[__builtin_ctz(lanes)];
    uint32_t start = it->at.offsets[__builtin_ctz(lanes)] - (uintptr_t)first % LOCKED_LINE, inside = 0;
    if (!warp->worker->grid->has_helpers)
        return lanes;
    ptx_lock_line(warp->worker, first);
    for (unsigned n = 0; n < CHUNKS; n++)
        inside |= top_bits((chunk)(((const chunk *)it->at.offsets)[n] - start < LOCKED_LINE)) << n * CHUNK;
    return inside & lanes;
}
