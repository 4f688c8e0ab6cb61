/*
 * The code that works on all lanes of a warp at once. The files of this folder, apart from choose.c, are compiled
 * twice: for any processor, and on x86-64 for those with AVX2.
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

/* The factors and results of a matrix product, as isa/matrix.h lays them out. A double holds each element exactly. */
enum { MOST_STEPS = 16 };

/* 8 rows of A or columns of B: for each element of each register, its value in each lane. */
struct strip {
    _Alignas(32) double values[MOST_STEPS][WARP_SIZE];
};

/* A strip of B: for each k, its even columns and its odd ones. */
struct columns {
    _Alignas(32) double values[4 * MOST_STEPS][2][4];
};

/* 8 by 8 results: each lane's even column and its odd one. */
struct tile {
    _Alignas(32) double values[2][WARP_SIZE];
};

struct vector_unit {
    const struct shortcut *const *shortcuts; /* lists that end in an empty one, and a null */

    /* Runs the warp's group until some of its lanes leave it, or it comes to `stop`. */
    void (*run)(struct warp *warp, uint32_t stop);

    /* These set some lanes of a row. */
    void (*fill)(uint32_t *words, uint32_t lanes, uint32_t value);
    void (*copy)(uint32_t *words, uint32_t lanes, const uint32_t *from);
    uint32_t (*nonzero_lanes)(const uint32_t *words);

    /* Between a register and the values of the elements in it. */
    void (*decode)(const uint32_t *words, const struct ptx_type *type, double (*values)[WARP_SIZE]);
    void (*encode)(const double (*values)[WARP_SIZE], const struct ptx_type *type, bool saturates, uint32_t *words);

    /* `steps` counts the strips' elements in a lane. The product is added to the tile. */
    void (*arrange)(const struct strip *strip, unsigned steps, struct columns *columns);
    void (*multiply)(const struct strip *a, const struct columns *b, unsigned steps, bool must_fuse, struct tile *tile);

    /* Checks the reads of an ldmatrix, and gives where they are. False if ptx_locate() must look at each. */
    bool (*find_matrix_rows)(struct warp *warp, const struct instruction *in, uint32_t lanes, const char **rows);
};

extern const struct vector_unit ptx_vector_unit_portable, ptx_vector_unit_avx2;

/* The best that this processor can run. */
extern const struct vector_unit *ptx_vector_unit;

bool ptx_has_only_scalars(const struct instruction *in);
