/* cvt. Its first type is that of the result. */
#include "isa/floats.h"
#include "isa/isa.h"

#include <math.h>

static uint64_t integer_to_integer(const struct lane_args *x)
{
    return extended(extended(x->a, x->op->types[1]), x->type);
}

static uint64_t largest_of(const struct ptx_type *type)
{
    return low_bits(UINT64_MAX, type->bits - (type->kind == KIND_SIGNED));
}

static uint64_t smallest_of(const struct ptx_type *type)
{
    return type->kind == KIND_SIGNED ? ~largest_of(type) : 0;
}

static bool is_negative(uint64_t value, const struct ptx_type *type)
{
    return type->kind == KIND_SIGNED && (int64_t)value < 0;
}

static uint64_t clamp_integer(const struct lane_args *x)
{
    uint64_t value = extended(x->a, x->op->types[1]);
    if (is_negative(value, x->op->types[1]))
        return (int64_t)value < (int64_t)smallest_of(x->type) ? smallest_of(x->type) : value;
    return value > largest_of(x->type) ? largest_of(x->type) : value;
}

static uint64_t pack_integers(const struct lane_args *x)
{
    unsigned bits = x->type->bits;
    bool is_signed = x->type->kind == KIND_SIGNED;
    return x->c << 2 * bits | low_bits(saturated((int32_t)x->a, bits, is_signed), bits) << bits |
           low_bits(saturated((int32_t)x->b, bits, is_signed), bits);
}

static uint64_t integer_to_float(const struct lane_args *x)
{
    uint64_t value = extended(x->a, x->op->types[1]);
    bool has_sign = is_negative(value, x->op->types[1]);
    if (has(x->op, MOD_sat))
        return ptx_round_integer(value && !has_sign, false, x->type, ROUND_EVEN);
    return ptx_round_integer(has_sign ? -value : value, has_sign, x->type, x->op->rounding);
}

/* .ftz is only about .f32, and a device ignores it on the way to .f16. */
static uint64_t flushed(const struct opcode *op, uint64_t bits, const struct ptx_type *type)
{
    return has(op, MOD_ftz) && type == &ptx_f32 ? ptx_flush(bits, type) : bits;
}

static double source_of(const struct opcode *op, uint64_t bits, const struct ptx_type *type)
{
    double value = ptx_float_value(op->types[0] == &ptx_f16 ? bits : flushed(op, bits, type), type);
    return has(op, MOD_rni)   ? nearbyint(value)
           : has(op, MOD_rzi) ? trunc(value)
           : has(op, MOD_rmi) ? floor(value)
           : has(op, MOD_rpi) ? ceil(value)
                              : value;
}

static uint64_t float_to_integer(const struct lane_args *x)
{
    const struct ptx_type *source = x->op->types[1];
    double value = source_of(x->op, x->a, source);
    if (isnan(value))
        return source == &ptx_f64 || x->type->bits == 64 ? extended(sign_bit(x->type), x->type) : 0;
    if (value <= (double)(int64_t)smallest_of(x->type))
        return smallest_of(x->type);
    if (value >= (double)largest_of(x->type))
        return largest_of(x->type);
    return value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
}

/* A device does some conversions by moving bits, which leaves a NaN as it is. Those of .f64 keep a part of it. */
static uint64_t convert_nan(const struct opcode *op, uint64_t bits, const struct ptx_type *from,
                            const struct ptx_type *to)
{
    const uint32_t tf32_unit = 1 << 13;
    bool rounds_to_whole = has(op, MOD_rni) || has(op, MOD_rzi) || has(op, MOD_rmi) || has(op, MOD_rpi);
    if (to->bits == 32 && to != &ptx_f32)
        return has(op, MOD_rna) ? (bits & -tf32_unit) - has(op, MOD_satfinite) * tf32_unit
                                : canonical_nan(to) & -tf32_unit;
    if (to->bits >= 32 && to->exponent_bits == from->exponent_bits && !rounds_to_whole && !has(op, MOD_ftz))
        return bits << (to->bits - from->bits);
    if (from != &ptx_f64 && to != &ptx_f64)
        return canonical_nan(to);
    if (from == &ptx_f32 && has(op, MOD_ftz))
        bits = canonical_nan(from);
    uint64_t payload = bits << (64 - from->fraction_bits) >> (64 - to->fraction_bits);
    uint64_t quiet = canonical_nan(to) >> (to->fraction_bits - 1) << (to->fraction_bits - 1);
    return (bits & sign_bit(from) ? sign_bit(to) : 0) | quiet | payload;
}

static uint64_t convert_float(const struct opcode *op, uint64_t bits, const struct ptx_type *from,
                              const struct ptx_type *to)
{
    double value = source_of(op, bits, from);
    if (has(op, MOD_sat))
        value = value > 1 ? 1 : value > 0 ? value : 0;
    if (isnan(value))
        return convert_nan(op, bits, from, to);
    if (has(op, MOD_relu) && signbit(value))
        return 0;
    return flushed(op, ptx_round(value, to, op->rounding, has(op, MOD_satfinite)), to);
}

static uint64_t float_to_float(const struct lane_args *x)
{
    return convert_float(x->op, x->a, x->op->types[1], x->type);
}

/* From two .f32, of which the first becomes the upper half, or from another packed type. */
static uint64_t floats_to_pair(const struct lane_args *x)
{
    const struct ptx_type *from = x->op->types[1], *to = x->type->element;
    uint64_t high = x->a, low = x->b;
    if (from->element) {
        from = from->element;
        high = x->a >> from->bits;
        low = x->a;
    }
    return convert_float(x->op, high, from, to) << to->bits | convert_float(x->op, low, from, to);
}

#define ALL_INTEGERS "u8|s8|" INTEGERS
#define TO_WHOLE "rni|rzi|rmi|rpi"
#define ONE "=0+ 1+&"

const struct form ptx_convert_forms[] = {
    {"cvt " ALL_INTEGERS " " ALL_INTEGERS, ONE, ptx_each_lane, integer_to_integer},
    {"cvt sat u8|u16|u32|u64 s8|s16|s32|s64", ONE, ptx_each_lane, clamp_integer},
    {"cvt sat s8 u8|" INTEGERS, ONE, ptx_each_lane, clamp_integer},
    {"cvt sat u8|s16 u16|u32|u64", ONE, ptx_each_lane, clamp_integer},
    {"cvt sat s16 s32|s64", ONE, ptx_each_lane, clamp_integer},
    {"cvt sat u16|s32 u32|u64", ONE, ptx_each_lane, clamp_integer},
    {"cvt sat s32 s64", ONE, ptx_each_lane, clamp_integer},
    {"cvt sat u32|s64 u64", ONE, ptx_each_lane, clamp_integer},
    {"cvt pack sat u16|s16 s32", "=u32 1 1 b32?", ptx_each_lane, pack_integers},
    {"cvt pack sat u8|s8|u4|s4|u2|s2 s32 b32", "=u32 1 1 2", ptx_each_lane, pack_integers},

    {"cvt " ROUNDINGS " ftz? sat? f32 " ALL_INTEGERS, ONE, ptx_each_lane, integer_to_float},
    {"cvt " ROUNDINGS " sat? f16|f64 " ALL_INTEGERS, ONE, ptx_each_lane, integer_to_float},
    {"cvt " ROUNDINGS " bf16 " INTEGERS, ONE, ptx_each_lane, integer_to_float},
    {"cvt " TO_WHOLE " ftz? sat? " ALL_INTEGERS " f32", ONE, ptx_each_lane, float_to_integer},
    {"cvt " TO_WHOLE " sat? " ALL_INTEGERS " f16|f64", ONE, ptx_each_lane, float_to_integer},
    {"cvt " TO_WHOLE " " INTEGERS " bf16", ONE, ptx_each_lane, float_to_integer},

    {"cvt " TO_WHOLE "? ftz? sat? f32 f32", ONE, ptx_each_lane, float_to_float},
    {"cvt " TO_WHOLE "? sat? f64 f64", ONE, ptx_each_lane, float_to_float},
    {"cvt " TO_WHOLE "? sat? f16 f16", ONE, ptx_each_lane, float_to_float},
    {"cvt " TO_WHOLE "? bf16 bf16", ONE, ptx_each_lane, float_to_float},
    {"cvt ftz? sat? f32 f16", ONE, ptx_each_lane, float_to_float},
    {"cvt " ROUNDINGS "? ftz? f32 bf16", ONE, ptx_each_lane, float_to_float},
    {"cvt ftz? sat? f64 f32", ONE, ptx_each_lane, float_to_float},
    {"cvt sat? f64 f16", ONE, ptx_each_lane, float_to_float},
    {"cvt " ROUNDINGS "? f64 bf16", ONE, ptx_each_lane, float_to_float},
    {"cvt " ROUNDINGS " ftz? sat? f32 f64", ONE, ptx_each_lane, float_to_float},
    {"cvt " ROUNDINGS " ftz? sat? f16 f32", ONE, ptx_each_lane, float_to_float},
    {"cvt " ROUNDINGS " ftz? bf16 f32", ONE, ptx_each_lane, float_to_float},
    {"cvt " ROUNDINGS " sat? f16 f64", ONE, ptx_each_lane, float_to_float},
    {"cvt " ROUNDINGS " bf16 f64", ONE, ptx_each_lane, float_to_float},
    {"cvt " ROUNDINGS "? bf16 f16", ONE, ptx_each_lane, float_to_float},
    {"cvt " ROUNDINGS "? f16 bf16", ONE, ptx_each_lane, float_to_float},
    {"cvt rn|rz relu? satfinite? f16|bf16 f32", ONE, ptx_each_lane, float_to_float},
    {"cvt rna satfinite? tf32 f32", ONE, ptx_each_lane, float_to_float},
    {"cvt rn|rz relu? tf32 f32", ONE, ptx_each_lane, float_to_float},

    {"cvt rn|rz relu? satfinite? f16x2|bf16x2 f32", "=0 1 1", ptx_each_lane, floats_to_pair},
    {"cvt rn satfinite relu? e4m3x2|e5m2x2 f32", "=0+ 1 1", ptx_each_lane, floats_to_pair},
    {"cvt rn satfinite relu? e4m3x2|e5m2x2 f16x2", "=0+ 1", ptx_each_lane, floats_to_pair},
    {"cvt rn relu? f16x2 e4m3x2|e5m2x2", "=0 1+", ptx_each_lane, floats_to_pair},
    {0},
};

/* The assembler of CUDA 13.0 refuses these, and later ones take them. */
const struct form ptx_late_convert_forms[] = {
    {"cvt " ROUNDINGS " bf16 u8|s8", ONE, ptx_each_lane, integer_to_float},
    {"cvt " TO_WHOLE " u8|s8 bf16", ONE, ptx_each_lane, float_to_integer},
    {0},
};
