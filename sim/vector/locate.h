/*
 * A warp's access as one operation: one look-up, and one test of all lanes' bounds and alignment. It succeeds if the
 * lanes stay in one allocation or one shared variable, as they nearly always do.
 */
#pragma once

#include "vector/vector.h"

struct location {
    struct shared_access at; /* lanes that take no part have some offset that can be read */
    char *bytes;             /* that the offsets count from */
    const struct window *window;
};

/* Leaves the offsets from the window's start. */
INLINE bool is_within(const struct window *window, const uint32_t *bases, bool is_wide, uint32_t lanes, unsigned size,
                      struct shared_access *at)
{
    chunk strays = {0}, offsets[CHUNKS], all_bits = {0}, most = {0};
    for (unsigned n = 0; n < CHUNKS; n++)
        offsets[n] = ((const chunk *)bases)[n] - window->lower;
    if (__builtin_expect(lanes == UINT32_MAX, true)) {
        for (unsigned n = 0; is_wide && n < CHUNKS; n++)
            strays |= ((const chunk *)bases)[CHUNKS + n] ^ window->upper;
    } else {
        chunk first = (chunk){0} + (bases[__builtin_ctz(lanes)] - window->lower);
        for (unsigned n = 0; n < CHUNKS; n++) {
            offsets[n] = blended(mask_of_chunk(lanes, n), offsets[n], first);
            if (is_wide)
                strays |= (((const chunk *)bases)[CHUNKS + n] ^ window->upper) & mask_of_chunk(lanes, n);
        }
    }
    for (unsigned n = 0; n < CHUNKS; n++) {
        all_bits |= ((chunk *)at->offsets)[n] = offsets[n];
        most = greater_of(most, offsets[n]);
    }
    chunk reach = (chunk){0} + window->reach;
    return is_all_zero(strays | (all_bits & (size - 1)) | (greater_of(most, reach) ^ reach));
}

/* The window of local memory reaches as far as any stack can. Each lane has its own end, and its own bytes. */
INLINE bool find_in_stacks(const struct warp *warp, struct location *it)
{
    chunk beyond = {0};
    for (unsigned n = 0; n < CHUNKS; n++) {
        chunk *offsets = &((chunk *)it->at.offsets)[n], takes_part = mask_of_chunk(it->at.lanes, n);
        *offsets += it->window->start;
        beyond |= (chunk)((signed_chunk)(*offsets + it->at.size) > ((const signed_chunk *)warp->tops)[n]) & takes_part;
        *offsets = (*offsets + lanes_of_chunk(n) * warp->stack_size) & takes_part;
    }
    it->bytes = warp->stacks;
    return is_all_zero(beyond);
}

/* False if ptx_locate() must look at each lane. The size is a power of two, and the same each time. */
INLINE bool locate(struct warp *warp, const struct instruction *in, unsigned operand, uint32_t lanes, unsigned size,
                   int access, struct location *it)
{
    struct window *window = &warp->worker->windows[in->access_number % WINDOWS];
    const uint32_t *bases = row_of(warp, in->rows[operand]);
    bool is_wide = in->rows[operand] & ROW_WIDE;
    bool is_found = window->instruction == in && window->rank == warp->block->rank &&
                    is_within(window, bases, is_wide, lanes, size, &it->at);
    if (__builtin_expect(!is_found, false) &&
        !(ptx_find_window(warp, &in->operands[operand], __builtin_ctz(lanes), size, access, window) &&
          is_within(window, bases, is_wide, lanes, size, &it->at)))
        return false;
    it->at.lanes = lanes;
    it->at.size = size;
    it->window = window;
    it->bytes = window->kind == WINDOW_GLOBAL ? window->bytes : warp->block->shared + window->start;
    return __builtin_expect(window->kind != WINDOW_LOCAL, true) || find_in_stacks(warp, it);
}

INLINE bool is_global(const struct location *it)
{
    return it->window->kind == WINDOW_GLOBAL;
}

/* Whether all 32 lanes take part, and each one's bytes follow the last's. */
INLINE bool is_consecutive(const struct location *it)
{
    chunk gaps = {0};
    for (unsigned n = 0; n < CHUNKS; n++)
        gaps |= (((const chunk *)it->at.offsets)[n] - it->at.offsets[0]) ^ lanes_of_chunk(n) * it->at.size;
    return is_all_zero(gaps);
}

/* Whether the race check wants to hear of the access. If so, this makes it ready for that. */
INLINE bool is_shadowed(const struct warp *warp, struct location *it)
{
    struct shared_access *at = &it->at;
    if (it->window->kind != WINDOW_SHARED || !warp->block->shadow)
        return false;
    uint32_t least = UINT32_MAX, most = 0, start = it->window->start;
    for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
        uint32_t offset = at->offsets[lane] += start;
        least = offset < least ? offset : least;
        most = offset > most ? offset : most;
    }
    at->least = least;
    at->most = most;
    it->bytes -= start;
    return true;
}

INLINE uint32_t word_at(const char *bytes, unsigned size)
{
    return size == 4 ? *(const uint32_t *)bytes : size == 2 ? *(const uint16_t *)bytes : *(const uint8_t *)bytes;
}

/* The lanes of a chunk often read one word, or words that follow each other. */
INLINE chunk gather_chunk(const struct location *it, unsigned n, unsigned size, unsigned skipped)
{
    const uint32_t *offsets = it->at.offsets + n * CHUNK;
    const char *bytes = it->bytes + skipped;
    chunk own = *(const chunk *)offsets, distances = own - own[0], words;
    if (is_all_zero(distances))
        return (chunk){0} + word_at(bytes + own[0], size);
    if (size == 4 && is_all_zero(distances ^ 4 * lanes_of_chunk(0)))
        return *(const chunk *)(bytes + own[0]);
    for (unsigned i = 0; i < CHUNK; i++)
        words[i] = word_at(bytes + ((const volatile uint32_t *)offsets)[i], size); /* cheaper than out of a vector */
    return words;
}
