/*
 * A warp's access as one operation: one look-up, and one test of all lanes' bounds and alignment. It succeeds if the
 * lanes stay in one allocation or one shared variable, as they nearly always do.
 */
#pragma once

#include "vector/vector.h"

struct location {
    struct shared_access at; /* the offsets of lanes that take no part are those of the first that does */
    char *bytes;             /* that the offsets count from */
    const struct ptx_span *span; /* null in shared memory */
    bool is_consecutive;         /* all 32 lanes take part, and each one's bytes follow the last's */
};

/* The offsets, from `bytes`, at which an access may start. The first lane's is among them. */
struct window {
    uint32_t first, least, most;
};

INLINE bool find_shared_window(struct warp *warp, uint32_t address, unsigned size, struct location *it,
                               struct window *window)
{
    struct block *block = warp->block;
    uint32_t offset = address - (block->rank << RANK_SHIFT) - SHARED_START;
    struct extent extent = shared_extent_at(warp->worker->grid, offset);
    *window = (struct window){offset, extent.start, extent.start + extent.size - size};
    it->bytes = block->shared;
    it->span = NULL;
    return extent.size >= size;
}

/* The window keeps within the 4 GiB that the upper half of `base` stands for, where the lower halves cannot wrap. */
INLINE bool find_global_window(struct warp *warp, const struct instruction *in, uint32_t base, uint64_t address,
                               unsigned size, int access, struct location *it, struct window *window)
{
    struct worker *worker = warp->worker;
    uint8_t *hint = &worker->span_hints[(uintptr_t)in / sizeof *in % SPAN_HINTS];
    const struct ptx_span *span = &worker->spans[*hint];
    if (__builtin_expect(address - span->start >= span->size || is_in_heap(address), false)) {
        if (!(span = ptx_span_at(worker, address)))
            return false;
        *hint = span - worker->spans;
    }
    uint64_t before = address - span->start, after = span->size - before - size;
    if (span->size - before < size || span->watch || (access & ACCESS_WRITE && !span->is_writable))
        return false;
    before = before < base ? before : base;
    after = after < ~base ? after : ~base;
    *window = (struct window){before, 0, before + after};
    it->bytes = span->bytes + (address - span->start - before);
    it->span = span;
    return true;
}

INLINE void find_extremes(struct shared_access *at)
{
    at->least = UINT32_MAX;
    at->most = 0;
    for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
        at->least = at->offsets[lane] < at->least ? at->offsets[lane] : at->least;
        at->most = at->offsets[lane] > at->most ? at->offsets[lane] : at->most;
    }
}

/* False if ptx_access() must look at each lane. The size is a power of two. */
INLINE bool locate(struct warp *warp, const struct instruction *in, const struct operand *operand, uint32_t lanes,
                   unsigned size, int access, struct location *it)
{
    const uint32_t *bases = row_of(warp, operand->row);
    unsigned first = __builtin_ctz(lanes);
    enum space space = in->op->space;
    bool is_wide = operand->bits == 64;
    uint32_t base = bases[first], upper = is_wide ? bases[WARP_SIZE + first] : 0;
    uint64_t address = joined(base, upper) + operand->offset;
    struct window window;
    if (address & (size - 1))
        return false;
    if (is_shared_address(space, address)) {
        if (!find_shared_window(warp, address, size, it, &window))
            return false;
    } else {
        address += space == SPACE_CONST ? warp->worker->grid->program->data_address : 0;
        if (!is_wide || is_local_address(space, address) ||
            !find_global_window(warp, in, base, address, size, access, it, &window))
            return false;
    }

    chunk wrong = {0}, beyond = {0}, gaps = {0};
    for (unsigned n = 0; n < CHUNKS; n++) {
        chunk distances = ((const chunk *)bases)[n] - base;
        chunk strays = is_wide ? ((const chunk *)bases)[CHUNKS + n] ^ upper : (chunk){0};
        if (lanes != UINT32_MAX) {
            distances &= mask_of_chunk(lanes, n);
            strays &= mask_of_chunk(lanes, n);
        }
        wrong |= strays | (distances & (size - 1));
        beyond |= (chunk)(distances + (window.first - window.least) > window.most - window.least);
        gaps |= distances ^ lanes_of_chunk(n) * size;
        ((chunk *)it->at.offsets)[n] = distances + window.first;
    }
    it->at.lanes = lanes;
    it->at.size = size;
    it->is_consecutive = lanes == UINT32_MAX && is_all_zero(gaps);
    return is_all_zero(wrong | beyond);
}

/* Whether the race check wants to hear of the access. If so, this makes it ready for that. */
INLINE bool is_shadowed(const struct warp *warp, struct location *it)
{
    if (it->span || !warp->block->shadow)
        return false;
    find_extremes(&it->at);
    return true;
}
