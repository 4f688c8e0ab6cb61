/*
 * The code that works on all lanes of a warp at once. The files of this folder, apart from choose.c, are compiled twice:
 * for any processor, and on x86-64 for those with AVX2.
 */
#pragma once

#include "engine/machine.h"

/*
 * A faster way to run the opcodes that fit a pattern, with the same results as their handler in isa/. It hands the rare
 * cases back to that. Without `choose`, it is only for instructions whose operands are all plain scalars.
 */
struct shortcut {
    const char *pattern;
    ptx_handler *run;

    /* Gives a handler, or null. `detail` starts as the mask of the bits that a subnormal keeps; this may change it. */
    ptx_handler *(*choose)(struct instruction *in, const struct ptx_program *program);
};

struct vector_unit {
    const struct shortcut *const *shortcuts; /* lists that end in an empty one, and a null */

    /* Runs the warp's group until some of its lanes leave it, or it comes to `stop`. */
    void (*run)(struct warp *warp, uint32_t stop);

    /* These set some lanes of a row. */
    void (*fill)(uint32_t *words, uint32_t lanes, uint32_t value);
    void (*copy)(uint32_t *words, uint32_t lanes, const uint32_t *from);
};

extern const struct vector_unit ptx_vector_unit_portable, ptx_vector_unit_avx2;

/* The best that this processor can run. */
extern const struct vector_unit *ptx_vector_unit;

bool ptx_has_only_scalars(const struct instruction *in);
