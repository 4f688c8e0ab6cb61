/* Floating-point numbers of every width, as bits. A double holds each of them exactly. */
#pragma once

#include "ptx/types.h"

#include <string.h>

static inline float as_f32(uint64_t bits)
{
    float value;
    memcpy(&value, &(uint32_t){bits}, sizeof value);
    return value;
}

static inline double as_f64(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint32_t f32_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline uint64_t f64_bits(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline uint64_t sign_bit(const struct ptx_type *type)
{
    return 1ULL << (type->bits - 1);
}

/* The NaN that a device makes, in any type but .f64. */
static inline uint64_t canonical_nan(const struct ptx_type *type)
{
    return sign_bit(type) - 1;
}

#define F64_NAN 0xfff8000000000000
#define F64_QUIET_BIT (1ULL << 51)

double ptx_float_value(uint64_t bits, const struct ptx_type *type);

/* A subnormal becomes a zero of its sign. */
uint64_t ptx_flush(uint64_t bits, const struct ptx_type *type);

/* With `is_finite`, what is too large becomes the largest number, and so does infinity. NaN becomes canonical. */
uint64_t ptx_round(double value, const struct ptx_type *type, enum rounding rounding, bool is_finite);
uint64_t ptx_round_integer(uint64_t magnitude, bool is_negative, const struct ptx_type *type, enum rounding rounding);

/* a + b in a type narrower than .f64, rounded to nearest only once. */
uint64_t ptx_round_sum(double a, double b, const struct ptx_type *type);
