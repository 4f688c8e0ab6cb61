/* A bit for each byte of some memory. Threads of the host share it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { WORD_BITS = 32 };

/* In bytes. A word is spare, so that a test may read past the end. */
static inline size_t bitmap_size(uint64_t bits)
{
    return (bits / WORD_BITS + 2) * sizeof(uint32_t);
}

static inline uint32_t bitmap_word(const uint32_t *bits, uint64_t at)
{
    return __atomic_load_n(&bits[at / WORD_BITS], __ATOMIC_RELAXED);
}

/* Of the word that holds `at`, the bits from there to `end`, which is greater. */
static inline uint32_t bits_up_to(uint64_t at, uint64_t end)
{
    return (end - at < WORD_BITS ? (1U << (end - at)) - 1 : UINT32_MAX) << at % WORD_BITS;
}

static inline uint64_t next_word(uint64_t at)
{
    return (at | (WORD_BITS - 1)) + 1;
}

/* The first bit from `at` that has the value, or else `end`. */
static inline uint64_t find_bit(const uint32_t *bits, uint64_t at, uint64_t end, bool value)
{
    for (; at < end; at = next_word(at)) {
        uint32_t found = (value ? bitmap_word(bits, at) : ~bitmap_word(bits, at)) & bits_up_to(at, end);
        if (found)
            return (at & -WORD_BITS) + __builtin_ctz(found);
    }
    return end;
}

/* `is_alone`: no other thread writes the bitmap. Gives the word as it was. */
static inline uint32_t set_in_word(uint32_t *bits, uint64_t at, uint32_t mask, bool is_alone)
{
    uint32_t *word = &bits[at / WORD_BITS], old = bitmap_word(bits, at);
    if (!(mask & ~old))
        return old;
    if (is_alone || mask == UINT32_MAX)
        __atomic_store_n(word, old | mask, __ATOMIC_RELAXED);
    else
        __atomic_fetch_or(word, mask, __ATOMIC_RELAXED);
    return old;
}

static inline void set_bits(uint32_t *bits, uint64_t at, uint64_t end, bool is_alone)
{
    for (; at < end; at = next_word(at))
        set_in_word(bits, at, bits_up_to(at, end), is_alone);
}

/* It writes no word that is clear already, so that untouched pages stay so. */
static inline void clear_in_word(uint32_t *bits, uint64_t at, uint32_t mask)
{
    if (bitmap_word(bits, at) & mask)
        __atomic_fetch_and(&bits[at / WORD_BITS], ~mask, __ATOMIC_RELAXED);
}

static inline void clear_bits(uint32_t *bits, uint64_t at, uint64_t end)
{
    for (; at < end; at = next_word(at))
        clear_in_word(bits, at, bits_up_to(at, end));
}
