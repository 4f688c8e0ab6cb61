/* A warp's access in a bitmap with a bit for each byte. `start` is the bit from which the location's offsets count. */
#pragma once

#include "engine/footprint.h"
#include "vector/locate.h"

/* Other threads of the host write what these read meanwhile, and any value that it has had will do. */
#ifdef __SANITIZE_THREAD__
#define RACY __attribute__((no_sanitize("thread"))) static inline
#else
#define RACY INLINE
#endif

/* The lanes for which some bit is clear. Each lane's bits lie in one word, since its access is aligned. */
RACY uint32_t lanes_with_clear_bits(const uint32_t *bits, uint64_t start, const struct location *it, unsigned size)
{
    uint32_t lanes = 0, mask = bits_up_to(0, size);
    bits += start / WORD_BITS;
    for (unsigned n = 0; n < CHUNKS; n++) {
        chunk at = ((const chunk *)it->at.offsets)[n] + (uint32_t)(start % WORD_BITS), indices = at / WORD_BITS, words;
        if (is_all_zero(indices - indices[0]))
            words = (chunk){0} + bits[indices[0]];
        else
            for (unsigned i = 0; i < CHUNK; i++)
                words[i] = bits[((const volatile uint32_t *)&indices)[i]];
        lanes |= top_bits((chunk)((~words >> at % WORD_BITS & mask) != 0)) << n * CHUNK;
    }
    return lanes & it->at.lanes;
}

/* Adds the lanes' bytes of global memory to the launch's footprint. */
INLINE void touch_lanes(struct warp *warp, const struct location *it, uint32_t lanes, unsigned size,
                        enum ptx_touch touch)
{
    struct touched *touched = touched_in(warp, it->window->shadow, touch);
    uint64_t start = it->window->shadow->start % FOOTPRINT_LINE + it->window->offset;
    bool is_alone = !warp->worker->grid->has_helpers;
    if (lanes == UINT32_MAX && is_consecutive(it)) {
        start += it->at.offsets[0];
        touch_bytes(touched, start, start + WARP_SIZE * size, warp->pc - 1, is_alone);
        return;
    }
    FOR_EACH_LANE (lane, lanes & lanes_with_clear_bits(touched->bits, start, it, size)) {
        uint64_t at = start + it->at.offsets[lane];
        touch_word(touched, at, bits_up_to(0, size) << at % WORD_BITS, warp->pc - 1, is_alone);
    }
}
