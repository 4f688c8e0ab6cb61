/* Whether the bytes of a warp's access are defined. */
#pragma once

#include "vector/locate.h"

/* Other threads of the host write what these read meanwhile, and any value that it has had will do. */
#ifdef __SANITIZE_THREAD__
#define RACY __attribute__((no_sanitize("thread"))) static inline
#else
#define RACY INLINE
#endif

/* The offsets count from the bit `start`. Each lane's bits lie in one word, since its access is aligned. */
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

/* Of the byte from which the offsets count. They must be as locate() has left them. */
INLINE struct memory_at start_of(const struct warp *warp, const struct location *it)
{
    const struct window *window = it->window;
    return window->kind == WINDOW_GLOBAL
               ? (struct memory_at){it->bytes,    window->definedness, window->offset,
                                    SPACE_GLOBAL, window->is_external, window->allocation + window->offset}
           : window->kind == WINDOW_SHARED ? in_shared(warp->block, window->start)
                                           : in_stack(warp, 0, 0);
}

INLINE uint32_t undefined_lanes(const struct warp *warp, const struct location *it, unsigned size)
{
    struct memory_at start = start_of(warp, it);
    return is_all_defined(start.definedness) ? 0
                                             : lanes_with_clear_bits(start.definedness->bits, start.offset, it, size);
}

INLINE void define_lanes(const struct warp *warp, const struct location *it, unsigned size)
{
    struct memory_at start = start_of(warp, it);
    if (is_all_defined(start.definedness))
        return;
    uint32_t *bits = start.definedness->bits;
    if (it->at.lanes == UINT32_MAX && is_consecutive(it)) {
        start.offset += it->at.offsets[0];
        set_bits(bits, start.offset, start.offset + WARP_SIZE * size, !is_global(it));
        return;
    }
    FOR_EACH_LANE (lane, lanes_with_clear_bits(bits, start.offset, it, size)) {
        uint64_t at = start.offset + it->at.offsets[lane];
        set_in_word(bits, at, bits_up_to(0, size) << at % WORD_BITS, !is_global(it));
    }
}
