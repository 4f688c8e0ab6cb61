#include "isa/floats.h"

#include <math.h>

static int bias_of(const struct ptx_type *type)
{
    return (1 << (type->exponent_bits - 1)) - 1;
}

/* .e4m3 has none: only its very last code is a NaN. */
static uint64_t infinity_of(const struct ptx_type *type)
{
    return type == &ptx_e4m3 ? 0x7f : ((1ULL << type->exponent_bits) - 1) << type->fraction_bits;
}

/* .tf32 leaves the low bits of its word empty. */
static unsigned padding_of(const struct ptx_type *type)
{
    return type->bits - 1 - type->exponent_bits - type->fraction_bits;
}

double ptx_float_value(uint64_t bits, const struct ptx_type *type)
{
    if (type->bits >= 32)
        return type->bits == 64 ? as_f64(bits) : as_f32(bits);
    uint64_t magnitude = bits & (sign_bit(type) - 1), one = 1ULL << type->fraction_bits;
    int exponent = (int)(magnitude >> type->fraction_bits);
    double value = magnitude < infinity_of(type) ? ldexp((double)(exponent ? magnitude % one + one : 2 * magnitude),
                                                         exponent - bias_of(type) - (int)type->fraction_bits)
                   : magnitude == infinity_of(type) && type != &ptx_e4m3 ? INFINITY
                                                                         : NAN;
    return bits & sign_bit(type) ? -value : value;
}

uint64_t ptx_flush(uint64_t bits, const struct ptx_type *type)
{
    return bits & infinity_of(type) ? bits : bits & sign_bit(type);
}

/* `rest` is what is cut off, as a fraction of 2^64. */
static bool rounds_up(uint64_t kept, uint64_t rest, bool is_negative, enum rounding rounding)
{
    const uint64_t half = 1ULL << 63;
    switch (rounding) {
    case ROUND_EVEN:
        return rest > half || (rest == half && kept & 1);
    case ROUND_AWAY:
        return rest >= half;
    case ROUND_ZERO:
        return false;
    default:
        return rest && is_negative == (rounding == ROUND_DOWN);
    }
}

/* The type's number that is nearest to mantissa * 2^exponent. */
static uint64_t encode(uint64_t mantissa, int exponent, bool is_negative, const struct ptx_type *type,
                       enum rounding rounding, bool is_finite)
{
    uint64_t sign = is_negative ? sign_bit(type) : 0;
    if (!mantissa)
        return sign;
    int zeros = __builtin_clzll(mantissa), biased = exponent + 63 - zeros + bias_of(type);
    int cut = 63 - (int)type->fraction_bits + (biased < 1 ? 1 - biased : 0);
    mantissa <<= zeros;
    uint64_t kept = cut < 64 ? mantissa >> cut : 0, rest = cut <= 64 ? mantissa << (64 - cut) : 1;
    kept += rounds_up(kept, rest, is_negative, rounding);
    uint64_t magnitude = kept + (biased > 1 ? (uint64_t)(biased - 1) << type->fraction_bits : 0);
    if (magnitude >= infinity_of(type))
        magnitude = infinity_of(type) - (is_finite || !rounds_up(0, UINT64_MAX, is_negative, rounding));
    return sign | magnitude << padding_of(type);
}

uint64_t ptx_round(double value, const struct ptx_type *type, enum rounding rounding, bool is_finite)
{
    if (isnan(value))
        return canonical_nan(type);
    if (isinf(value))
        return (value < 0 ? sign_bit(type) : 0) | (infinity_of(type) - is_finite) << padding_of(type);
    uint64_t bits = f64_bits(value), one = 1ULL << 52;
    int exponent = (int)(bits >> 52 & 0x7ff);
    return encode(exponent ? bits % one + one : bits % one * 2, exponent - 1075, bits >> 63, type, rounding, is_finite);
}

uint64_t ptx_round_integer(uint64_t magnitude, bool is_negative, const struct ptx_type *type, enum rounding rounding)
{
    return encode(magnitude, 0, is_negative, type, rounding, false);
}

/* If the double's sum is inexact, its neighbour with an odd last bit stands for it, which no tie can be. */
uint64_t ptx_round_sum(double a, double b, const struct ptx_type *type)
{
    double sum = a + b, of_b = sum - a, error = (a - (sum - of_b)) + (b - of_b);
    if (isfinite(sum) && error != 0 && !(f64_bits(sum) & 1))
        sum = nextafter(sum, error > 0 ? INFINITY : -INFINITY);
    return ptx_round(sum, type, ROUND_EVEN, false);
}
