/*
 * Which bits of some memory hold a value. A bitmap has the bytes that are wholly defined, and so costs an eighth of
 * what is written. The rest is needed only once an undefined value is stored.
 */
#pragma once

#include "engine/bitmap.h"
#include "engine/origin.h"

#include <stdatomic.h>
#include <string.h>

struct ptx_definedness {
    uint64_t size;
    uint64_t settled;      /* the bitmap is known to be full up to here */
    _Atomic bool is_whole; /* all is defined, so that nobody needs to look */

    /* For four bytes: of those that are not in the bitmap, the bits that are defined, and why the others are not. */
    _Atomic(struct stored_word {
        uint8_t defined[4];
        origin_id origin;
    } *) words;

    _Alignas(16) uint32_t bits[];
};

/* The most bytes that one lane loads or stores at once. */
enum { MAX_ACCESS = 32 };

/* The undefined bits of a value. */
struct undefined {
    origin_id origin; /* 0 if there are none; the masks then mean nothing */
    uint8_t masks[MAX_ACCESS];
};

/* It has no origin if the masks are all 0. */
static inline struct undefined undefined_of(const void *masks, unsigned size, origin_id origin)
{
    static const uint8_t none[MAX_ACCESS];
    struct undefined it = {.origin = origin && memcmp(masks, none, size) != 0 ? origin : 0};
    if (it.origin)
        memcpy(it.masks, masks, size);
    return it;
}

/* Null stands for memory that is always defined. */
static inline bool is_all_defined(const struct ptx_definedness *it)
{
    return !it || atomic_load_explicit(&it->is_whole, memory_order_relaxed);
}

static inline bool is_defined(const struct ptx_definedness *it, uint64_t at, uint64_t size)
{
    return is_all_defined(it) || find_bit(it->bits, at, at + size, false) == at + size;
}

/* Makes all of it undefined. Nothing else may be using it. */
void ptx_reset_definedness(struct ptx_definedness *it);

/* The origin is NEVER_WRITTEN unless an undefined value was stored there. */
void ptx_get_undefined(const struct ptx_definedness *it, uint64_t at, unsigned size, struct undefined *value);
void ptx_put_undefined(struct ptx_definedness *it, uint64_t at, unsigned size, const struct undefined *value);
