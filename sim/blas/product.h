/* What the kernels take: C = alpha A B + beta C, for each matrix of a batch. No struct here has padding. */
#pragma once

#include <stdint.h>

/* Steps count elements. Transposes and vectors are only other steps. */
struct operand {
    const void *at;
    int64_t first, row_step, column_step, batch_step;
    int32_t is_list; /* `at` is an array of pointers, one for each matrix */
    int32_t is_conjugate;
};

struct scalar {
    const void *at; /* on the device; or null, and then this is the value: */
    uint64_t bytes[2];
};

struct product {
    struct operand a, b, c;
    struct scalar alpha, beta;
    int64_t m, n, k, count;
    int64_t columns; /* of the tile of C that a thread computes: 1 or TILE_COLUMNS */
};

enum {
    TILE_ROWS = 4,
    TILE_COLUMNS = 8,
    NO_B = -1, /* as k: the product is A, which is one column */
};

/* The kernels: a name, and the types of A and B, of C, and of the scalars. */
#define PRODUCT_KERNELS(X)                 \
    X(half, R_16F, R_16F, R_16F)           \
    X(half_by_float, R_16F, R_16F, R_32F)  \
    X(half_to_float, R_16F, R_32F, R_32F)  \
    X(bf16, R_16BF, R_16BF, R_32F)         \
    X(bf16_to_float, R_16BF, R_32F, R_32F) \
    X(int8, R_8I, R_32I, R_32I)            \
    X(int8_to_float, R_8I, R_32F, R_32F)   \
    X(float, R_32F, R_32F, R_32F)          \
    X(double, R_64F, R_64F, R_64F)         \
    X(complex_int8, C_8I, C_32F, C_32F)    \
    X(complex, C_32F, C_32F, C_32F)        \
    X(double_complex, C_64F, C_64F, C_64F)
