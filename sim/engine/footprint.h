/* The bytes of global memory that a launch has touched. engine.h has what the host does with them. */
#pragma once

#include "engine/bitmap.h"
#include "engine/engine.h"

enum { FOOTPRINT_LINE = 128, FOOTPRINT_PAGE = 32 << 10 };

/* Offsets count from the line in which the allocation starts, so that they are aligned as addresses are. */
struct touched {
    struct ptx_footprint public;
    const struct instruction *code;
    uint32_t *bits;
    uint32_t *places; /* for each line, an instruction that has touched it */
    uint8_t *pages;   /* for each page, whether any has */
};

struct touched *ptx_touched_new(uint64_t start, uint64_t size, enum ptx_touch touch, const struct instruction *code);
void ptx_touched_free(struct touched *it);

/* The mask is of the bitmap's word that has the offset. */
static inline void touch_word(struct touched *it, uint64_t at, uint32_t mask, uint32_t instruction, bool is_alone)
{
    if (set_in_word(it->bits, at, mask, is_alone))
        return;
    __atomic_store_n(&it->places[at / FOOTPRINT_LINE], instruction, __ATOMIC_RELAXED);
    if (!__atomic_load_n(&it->pages[at / FOOTPRINT_PAGE], __ATOMIC_RELAXED))
        __atomic_store_n(&it->pages[at / FOOTPRINT_PAGE], true, __ATOMIC_RELAXED);
}

static inline void touch_bytes(struct touched *it, uint64_t at, uint64_t end, uint32_t instruction, bool is_alone)
{
    for (; at < end; at = next_word(at))
        touch_word(it, at, bits_up_to(at, end), instruction, is_alone);
}
