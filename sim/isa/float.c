/*
 * Floating-point arithmetic. .f32 and .f64 use the host's, in the instruction's rounding mode. The 16-bit types are
 * computed in doubles and rounded once. An approximate instruction gives the rounded true value.
 */
#include "isa/floats.h"
#include "isa/isa.h"

#include <fenv.h>
#include <math.h>

static uint64_t flushed(const struct lane_args *x, uint64_t bits)
{
    return has(x->op, MOD_ftz) ? ptx_flush(bits, x->type) : bits;
}

static double value_of(const struct lane_args *x, uint64_t bits)
{
    return ptx_float_value(flushed(x, bits), x->type);
}

/* Applies .ftz, .sat and .relu to a result that is not an .f64. */
static uint64_t finish(const struct lane_args *x, uint64_t bits)
{
    double value = ptx_float_value(bits, x->type);
    if (isnan(value))
        return has(x->op, MOD_sat) ? 0 : canonical_nan(x->type);
    if ((has(x->op, MOD_sat) || has(x->op, MOD_relu)) && signbit(value))
        return 0;
    return has(x->op, MOD_sat) && value > 1 ? ptx_round(1, x->type, ROUND_EVEN, false) : flushed(x, bits);
}

static uint64_t finish_value(const struct lane_args *x, double value)
{
    return finish(x, ptx_round(value, x->type, ROUND_EVEN, false));
}

static uint64_t finish_f32(const struct lane_args *x, float value)
{
    return finish(x, f32_bits(value));
}

static float f32_of(const struct lane_args *x, uint64_t bits)
{
    return as_f32(flushed(x, bits));
}

/*
 * Under .ftz a device flushes what would be subnormal if exponents had no limit, even if it rounds to the least normal
 * number. `precise` is the result in a double.
 */
static uint64_t finish_near_zero(const struct lane_args *x, uint64_t bits, double precise)
{
    const double scale = 0x1p10, rounded = ptx_float_value(bits, x->type);
    if (has(x->op, MOD_ftz) && (bits & (sign_bit(x->type) - 1)) == 1ULL << x->type->fraction_bits) {
        uint64_t scaled = ptx_round(precise * scale, x->type, x->op->rounding, false);
        bits &= fabs(ptx_float_value(scaled, x->type)) < fabs(rounded) * scale ? sign_bit(x->type) : UINT64_MAX;
    }
    return finish(x, bits);
}

/* An .f64 NaN passes through. The operands are given in the order in which a device prefers theirs. */
static uint64_t finish_f64(double value, uint64_t first, uint64_t second, uint64_t third)
{
    if (!isnan(value))
        return f64_bits(value);
    return F64_QUIET_BIT | (isnan(as_f64(first))    ? first
                            : isnan(as_f64(second)) ? second
                            : isnan(as_f64(third))  ? third
                                                    : F64_NAN);
}

uint64_t ptx_float_add(const struct lane_args *x)
{
    uint64_t b = has(x->op, MOD_sub) ? x->b ^ sign_bit(x->type) : x->b;
    if (x->type == &ptx_f64)
        return finish_f64(as_f64(x->a) + as_f64(b), x->b, x->a, 0);
    if (x->type == &ptx_f32)
        return finish_f32(x, f32_of(x, x->a) + f32_of(x, b));
    return finish(x, ptx_round_sum(value_of(x, x->a), value_of(x, b), x->type));
}

static uint64_t multiply(const struct lane_args *x)
{
    if (x->type == &ptx_f64)
        return finish_f64(as_f64(x->a) * as_f64(x->b), x->b, x->a, 0);
    double product = value_of(x, x->a) * value_of(x, x->b);
    return finish_near_zero(x, ptx_round(product, x->type, x->op->rounding, false), product);
}

static uint64_t fuse(const struct lane_args *x)
{
    if (x->type == &ptx_f64)
        return finish_f64(fma(as_f64(x->a), as_f64(x->b), as_f64(x->c)), x->b, x->c, x->a);
    double product = value_of(x, x->a) * value_of(x, x->b), c = value_of(x, x->c);
    uint64_t bits = x->type == &ptx_f32 ? f32_bits(fmaf(f32_of(x, x->a), f32_of(x, x->b), (float)c))
                                        : ptx_round_sum(product, c, x->type);
    return finish_near_zero(x, bits, product + c);
}

static uint64_t divide(const struct lane_args *x)
{
    if (x->type == &ptx_f64)
        return finish_f64(as_f64(x->a) / as_f64(x->b), x->a, x->b, 0);
    return finish_near_zero(x, f32_bits(f32_of(x, x->a) / f32_of(x, x->b)), value_of(x, x->a) / value_of(x, x->b));
}

/* It multiplies by the reciprocal, which is 0 for a divisor above 2^126. */
static uint64_t divide_fast(const struct lane_args *x)
{
    float divisor = f32_of(x, x->b);
    return fabsf(divisor) > 0x1p126F ? finish_f32(x, f32_of(x, x->a) * copysignf(0, divisor)) : divide(x);
}

/* A device ignores .ftz on a rounded .f64. */
static uint64_t reciprocal(const struct lane_args *x)
{
    return x->type == &ptx_f64 ? finish_f64(1 / as_f64(x->a), x->a, 0, 0)
                               : divide(&(struct lane_args){x->op, x->type, f32_bits(1), x->a, 0, 0});
}

static uint64_t square_root(const struct lane_args *x)
{
    return x->type == &ptx_f64 ? finish_f64(sqrt(as_f64(x->a)), x->a, 0, 0) : finish_f32(x, sqrtf(f32_of(x, x->a)));
}

static uint64_t reciprocal_root(const struct lane_args *x)
{
    double value = 1 / sqrt(value_of(x, x->a));
    return x->type == &ptx_f64 ? finish_f64(value, x->a, 0, 0) : finish_value(x, value);
}

/* The .approx.ftz.f64 forms read and write only the upper word. */
static double upper_word(const struct lane_args *x)
{
    return value_of(x, x->a >> 32 << 32);
}

static uint64_t finish_upper_word(const struct lane_args *x, double value)
{
    return (isnan(value) ? INT32_MAX : flushed(x, f64_bits(value)) >> 32) << 32;
}

static uint64_t coarse_reciprocal(const struct lane_args *x)
{
    return finish_upper_word(x, 1 / upper_word(x));
}

static uint64_t coarse_reciprocal_root(const struct lane_args *x)
{
    return finish_upper_word(x, 1 / sqrt(upper_word(x)));
}

/* These two always take a subnormal for 0. */
static uint64_t sine(const struct lane_args *x)
{
    return finish_value(x, sin((double)as_f32(ptx_flush(x->a, x->type))));
}

static uint64_t cosine(const struct lane_args *x)
{
    return finish_value(x, cos((double)as_f32(x->a)));
}

static uint64_t logarithm(const struct lane_args *x)
{
    return finish_value(x, log2(value_of(x, x->a)));
}

static uint64_t power_of_two(const struct lane_args *x)
{
    return finish_value(x, exp2(value_of(x, x->a)));
}

static uint64_t hyperbolic_tangent(const struct lane_args *x)
{
    return finish_value(x, tanh(value_of(x, x->a)));
}

static uint64_t with_sign(const struct lane_args *x, uint64_t bits)
{
    return x->type == &ptx_f64 ? finish_f64(as_f64(bits), x->a, 0, 0) : finish(x, bits);
}

static uint64_t absolute(const struct lane_args *x)
{
    return with_sign(x, x->a & ~sign_bit(x->type));
}

static uint64_t negate(const struct lane_args *x)
{
    return with_sign(x, x->a ^ sign_bit(x->type));
}

static uint64_t copy_sign(const struct lane_args *x)
{
    return (x->a & sign_bit(x->type)) | (x->b & ~sign_bit(x->type));
}

/* -0 is less than +0. */
uint64_t ptx_float_extreme(const struct lane_args *x)
{
    uint64_t sign = sign_bit(x->type), kept = has(x->op, MOD_xorsign) ? ~sign : UINT64_MAX;
    uint64_t a = flushed(x, x->a) & kept, b = flushed(x, x->b) & kept;
    double of_a = ptx_float_value(a, x->type), of_b = ptx_float_value(b, x->type);
    if (has(x->op, MOD_NaN) ? isnan(of_a) || isnan(of_b) : isnan(of_a) && isnan(of_b))
        return x->type == &ptx_f64 ? b | F64_QUIET_BIT : canonical_nan(x->type);
    bool is_less = of_a < of_b || (of_a == of_b && a & sign);
    uint64_t chosen = isnan(of_a) ? b : isnan(of_b) || is_less == has(x->op, MOD_min) ? a : b;
    return chosen | ((x->a ^ x->b) & ~kept);
}

/* Both zeros count as normal. */
static uint64_t test_class(const struct lane_args *x)
{
    double value = ptx_float_value(x->a, x->type);
    bool is_subnormal = ptx_flush(x->a, x->type) != x->a && value != 0;
    return has(x->op, MOD_finite)       ? isfinite(value) != 0
           : has(x->op, MOD_infinite)   ? isinf(value) != 0
           : has(x->op, MOD_number)     ? !isnan(value)
           : has(x->op, MOD_notanumber) ? isnan(value) != 0
           : has(x->op, MOD_normal)     ? isfinite(value) && !is_subnormal
                                        : is_subnormal;
}

static void each_rounded(struct warp *warp, const struct instruction *in)
{
    static const int modes[] = {[ROUND_ZERO] = FE_TOWARDZERO, [ROUND_DOWN] = FE_DOWNWARD, [ROUND_UP] = FE_UPWARD};
    if (in->op->rounding != ROUND_EVEN)
        fesetround(modes[in->op->rounding]);
    ptx_each_lane(warp, in);
    if (in->op->rounding != ROUND_EVEN)
        fesetround(FE_TONEAREST);
}

const struct form ptx_float_forms[] = {
    {"add rn? f32", "=0 0 0", ptx_each_lane, ptx_float_add},
    {"sub rn? f32", "=0 0 0", ptx_each_lane, ptx_float_add},
    {"mul rn? f32", "=0 0 0", ptx_each_lane, multiply},
    {"fma|mad rn f32", "=0 0 0 0", ptx_each_lane, fuse},

    {"add|sub " ROUNDINGS "? ftz? sat? f32", "=0 0 0", each_rounded, ptx_float_add},
    {"add|sub " ROUNDINGS "? f64", "=0 0 0", each_rounded, ptx_float_add},
    {"add|sub rn? ftz? sat? " HALVES, "=0 0 0", ptx_each_element, ptx_float_add},
    {"add|sub rn? " BRAIN_HALVES, "=0 0 0", ptx_each_element, ptx_float_add},
    {"mul " ROUNDINGS "? ftz? sat? f32", "=0 0 0", each_rounded, multiply},
    {"mul " ROUNDINGS "? f64", "=0 0 0", each_rounded, multiply},
    {"mul rn? ftz? sat? " HALVES, "=0 0 0", ptx_each_element, multiply},
    {"mul rn? " BRAIN_HALVES, "=0 0 0", ptx_each_element, multiply},
    {"fma|mad " ROUNDINGS " ftz? sat? f32", "=0 0 0 0", each_rounded, fuse},
    {"fma|mad " ROUNDINGS " f64", "=0 0 0 0", each_rounded, fuse},
    {"fma rn ftz? sat|relu? " HALVES, "=0 0 0 0", ptx_each_element, fuse},
    {"fma rn relu? " BRAIN_HALVES, "=0 0 0 0", ptx_each_element, fuse},

    {"div full|" ROUNDINGS " ftz? f32", "=0 0 0", each_rounded, divide},
    {"div approx ftz? f32", "=0 0 0", ptx_each_lane, divide_fast},
    {"div " ROUNDINGS " f64", "=0 0 0", each_rounded, divide},
    {"rcp approx|" ROUNDINGS " ftz? f32", "=0 0", each_rounded, reciprocal},
    {"rcp " ROUNDINGS " ftz? f64", "=0 0", each_rounded, reciprocal},
    {"rcp approx ftz f64", "=0 0", ptx_each_lane, coarse_reciprocal},
    {"sqrt approx|" ROUNDINGS " ftz? f32", "=0 0", each_rounded, square_root},
    {"sqrt " ROUNDINGS " f64", "=0 0", each_rounded, square_root},
    {"rsqrt approx ftz? f32", "=0 0", ptx_each_lane, reciprocal_root},
    {"rsqrt approx f64", "=0 0", ptx_each_lane, reciprocal_root},
    {"rsqrt approx ftz f64", "=0 0", ptx_each_lane, coarse_reciprocal_root},
    {"sin approx ftz? f32", "=0 0", ptx_each_lane, sine},
    {"cos approx ftz? f32", "=0 0", ptx_each_lane, cosine},
    {"lg2 approx ftz? f32", "=0 0", ptx_each_lane, logarithm},
    {"ex2 approx f32|" HALVES, "=0 0", ptx_each_element, power_of_two},
    {"ex2 approx ftz f32|" BRAIN_HALVES, "=0 0", ptx_each_element, power_of_two},
    {"tanh approx f32|" HALVES "|" BRAIN_HALVES, "=0 0", ptx_each_element, hyperbolic_tangent},

    {"abs ftz? f32|" HALVES, "=0 0", ptx_each_element, absolute},
    {"abs f64|" BRAIN_HALVES, "=0 0", ptx_each_element, absolute},
    {"neg ftz? f32|" HALVES, "=0 0", ptx_each_element, negate},
    {"neg f64|" BRAIN_HALVES, "=0 0", ptx_each_element, negate},
    {"copysign f32|f64", "=0 0 0", ptx_each_lane, copy_sign},
    {"min|max ftz? NaN? f32|" HALVES, "=0 0 0", ptx_each_element, ptx_float_extreme},
    {"min|max ftz? NaN? xorsign abs f32|" HALVES, "=0 0 0", ptx_each_element, ptx_float_extreme},
    {"min|max NaN? " BRAIN_HALVES, "=0 0 0", ptx_each_element, ptx_float_extreme},
    {"min|max NaN? xorsign abs " BRAIN_HALVES, "=0 0 0", ptx_each_element, ptx_float_extreme},
    {"min|max f64", "=0 0 0", ptx_each_lane, ptx_float_extreme},
    {"testp finite|infinite|number|notanumber|normal|subnormal f32|f64", "=pred 0", ptx_each_lane, test_class},
    {0},
};
