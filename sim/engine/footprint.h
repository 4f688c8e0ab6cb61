/* The bytes of global memory that a launch has touched. engine.h has what the host does with them. */
#pragma once

#include "engine/bitmap.h"
#include "engine/engine.h"

#include <stdatomic.h>

enum { FOOTPRINT_LINE = 128, FOOTPRINT_PAGE = 32 << 10 };

struct touched_page {
    uint32_t bits[FOOTPRINT_PAGE / WORD_BITS];
    uint32_t places[FOOTPRINT_PAGE / FOOTPRINT_LINE]; /* for each line, an instruction that has touched it */
};

/* Offsets count from the line in which the allocation starts, so that they are aligned as addresses are. */
struct touched {
    struct ptx_footprint public;
    const struct instruction *code;
    _Atomic uint64_t first_page, end_page;
    _Atomic(struct touched_page *) pages[]; /* each null until it is touched */
};

struct touched *ptx_touched_new(uint64_t start, uint64_t size, enum ptx_touch touch, const struct instruction *code);
void ptx_touched_free(struct touched *it);
struct touched_page *ptx_begin_page(struct touched *it, uint64_t at);

/* The word of the bitmap that has the offset. */
static inline uint32_t touched_word(const struct touched *it, uint64_t at)
{
    const struct touched_page *page = atomic_load_explicit(&it->pages[at / FOOTPRINT_PAGE], memory_order_acquire);
    return page ? bitmap_word(page->bits, at % FOOTPRINT_PAGE) : 0;
}

/* Gives that word as it was. */
static inline uint32_t touch_word(struct touched *it, uint64_t at, uint32_t mask, uint32_t instruction, bool is_alone)
{
    struct touched_page *page = atomic_load_explicit(&it->pages[at / FOOTPRINT_PAGE], memory_order_acquire);
    if (__builtin_expect(!page, false))
        page = ptx_begin_page(it, at);
    uint32_t old = set_in_word(page->bits, at % FOOTPRINT_PAGE, mask, is_alone);
    if (!old)
        __atomic_store_n(&page->places[at % FOOTPRINT_PAGE / FOOTPRINT_LINE], instruction, __ATOMIC_RELAXED);
    return old;
}
