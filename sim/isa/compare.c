/* Comparisons and selections. */
#include "isa/floats.h"
#include "isa/isa.h"

unsigned ptx_outcomes_of(const struct opcode *op)
{
    static const struct {
        enum modifier modifier;
        unsigned outcomes;
    } tests[] = {
        {MOD_eq, EQUAL},
        {MOD_ne, LESS | GREATER},
        {MOD_lt, LESS},
        {MOD_ge, GREATER | EQUAL},
        {MOD_gt, GREATER},
        {MOD_le, LESS | EQUAL},
        {MOD_lo, LESS},
        {MOD_ls, LESS | EQUAL},
        {MOD_hi, GREATER},
        {MOD_hs, GREATER | EQUAL},
        {MOD_equ, EQUAL | UNORDERED},
        {MOD_neu, LESS | GREATER | UNORDERED},
        {MOD_ltu, LESS | UNORDERED},
        {MOD_leu, LESS | EQUAL | UNORDERED},
        {MOD_gtu, GREATER | UNORDERED},
        {MOD_geu, GREATER | EQUAL | UNORDERED},
        {MOD_num, LESS | EQUAL | GREATER},
    };
    for (size_t i = 0; i < COUNT_OF(tests); i++)
        if (has(op, tests[i].modifier))
            return tests[i].outcomes;
    return UNORDERED;
}

bool ptx_compare(const struct opcode *op, int64_t a, int64_t b)
{
    return ptx_outcomes_of(op) & (a < b ? LESS : a == b ? EQUAL : GREATER);
}

static double float_of(const struct opcode *op, const struct ptx_type *type, uint64_t bits)
{
    return ptx_float_value(has(op, MOD_ftz) ? ptx_flush(bits, type) : bits, type);
}

static inline unsigned outcome_of(const struct opcode *op, const struct ptx_type *type, uint64_t a, uint64_t b)
{
    if (type->kind == KIND_FLOAT) {
        double of_a = float_of(op, type, a), of_b = float_of(op, type, b);
        return of_a < of_b ? LESS : of_a == of_b ? EQUAL : of_a > of_b ? GREATER : UNORDERED;
    }
    uint64_t flip = (uint64_t)(type->kind == KIND_SIGNED) << 63;
    a = a << (64 - type->bits) ^ flip;
    b = b << (64 - type->bits) ^ flip;
    return a < b ? LESS : a == b ? EQUAL : GREATER;
}

static inline bool combined(const struct opcode *op, bool value, uint64_t other)
{
    other &= 1;
    return has(op, MOD_and)   ? value && other
           : has(op, MOD_or)  ? value || other
           : has(op, MOD_xor) ? value != other
                              : value;
}

/* The second predicate is the opposite of the first, or for a packed type the result for the upper halves. */
static void set_predicate(struct warp *warp, const struct instruction *in)
{
    const struct opcode op = *in->op;
    const struct ptx_type *half = op.types[0]->element, type = half ? *half : *op.types[0];
    unsigned outcomes = ptx_outcomes_of(&op);
    FOR_EACH_LANE (lane, warp->active) {
        uint64_t a = read_operand(warp, in, 1, lane), b = read_operand(warp, in, 2, lane);
        uint64_t other = read_operand(warp, in, 3, lane);
        bool holds = outcomes & outcome_of(&op, &type, a, b);
        if (in->second)
            write_row(warp, in->second, lane,
                      combined(&op, half ? outcomes & outcome_of(&op, half, a >> 16, b >> 16) : !holds, other));
        write_operand(warp, in, 0, lane, combined(&op, holds, other));
    }
}

static uint64_t set_value(const struct lane_args *x)
{
    const struct ptx_type *source = x->op->types[1], *result = x->type->element ? x->type->element : x->type;
    uint64_t truth = result->kind == KIND_FLOAT ? ptx_round(1, result, ROUND_EVEN, false) : UINT64_MAX, value = 0;
    for (unsigned shift = 0; shift <= (source->element ? 16 : 0); shift += 16) {
        unsigned outcome = outcome_of(x->op, source->element ? source->element : source, x->a >> shift, x->b >> shift);
        if (combined(x->op, ptx_outcomes_of(x->op) & outcome, x->c))
            value |= (source->element ? low_bits(truth, 16) : truth) << shift;
    }
    return value;
}

static uint64_t select_by_predicate(const struct lane_args *x)
{
    return x->c & 1 ? x->a : x->b;
}

static uint64_t select_by_sign(const struct lane_args *x)
{
    return outcome_of(x->op, x->op->types[1], x->c, 0) & (EQUAL | GREATER) ? x->a : x->b;
}

#define ORDERED "eq|ne|lt|le|gt|ge"
#define OF_UNSIGNED ORDERED "|lo|ls|hi|hs"
#define OF_FLOATS ORDERED "|equ|neu|ltu|leu|gtu|geu|num|nan"
#define COMBINED " and|or|xor? "
#define SCALARS BITS "|" INTEGERS "|f32|f64"

const struct form ptx_compare_forms[] = {
    {"setp eq|ne" COMBINED BITS, "=pred| 0 0 pred?", set_predicate, NULL},
    {"setp " ORDERED COMBINED "s16|s32|s64", "=pred| 0 0 pred?", set_predicate, NULL},
    {"setp " OF_UNSIGNED COMBINED "u16|u32|u64", "=pred| 0 0 pred?", set_predicate, NULL},
    {"setp " OF_FLOATS COMBINED "ftz? f32|f16x2", "=pred| 0 0 pred?", set_predicate, NULL},
    {"setp " OF_FLOATS COMBINED "f64|bf16x2", "=pred| 0 0 pred?", set_predicate, NULL},
    {"setp " OF_FLOATS COMBINED "ftz? f16", "=pred 0 0 pred?", set_predicate, NULL},
    {"setp " OF_FLOATS COMBINED "bf16", "=pred 0 0 pred?", set_predicate, NULL},

    {"set eq|ne" COMBINED "u32|s32|f32|f16|bf16 " BITS, "=0 1 1 pred?", ptx_each_lane, set_value},
    {"set " ORDERED COMBINED "u32|s32|f32|f16|bf16 " INTEGERS, "=0 1 1 pred?", ptx_each_lane, set_value},
    {"set lo|ls|hi|hs" COMBINED "u32|s32|f32|f16|bf16 u16|u32|u64", "=0 1 1 pred?", ptx_each_lane, set_value},
    {"set " OF_FLOATS COMBINED "ftz? u32|s32|f32|f16 f32", "=0 1 1 pred?", ptx_each_lane, set_value},
    {"set " OF_FLOATS COMBINED "u32|s32|f32|f16|bf16 f64", "=0 1 1 pred?", ptx_each_lane, set_value},
    {"set " OF_FLOATS COMBINED "bf16 f32|f16", "=0 1 1 pred?", ptx_each_lane, set_value},
    {"set " OF_FLOATS COMBINED "ftz? u16|s16|u32|s32|f16 f16", "=0 1 1 pred?", ptx_each_lane, set_value},
    {"set " OF_FLOATS COMBINED "u16|s16|u32|s32|bf16 bf16", "=0 1 1 pred?", ptx_each_lane, set_value},
    {"set " OF_FLOATS COMBINED "ftz? u32|s32|f16x2 f16x2", "=0 1 1 pred?", ptx_each_lane, set_value},
    {"set " OF_FLOATS COMBINED "u32|s32|bf16x2 bf16x2", "=0 1 1 pred?", ptx_each_lane, set_value},

    {"selp " SCALARS, "=0 0 0 pred", ptx_each_lane, select_by_predicate},
    {"slct " SCALARS " s32", "=0 0 0 1", ptx_each_lane, select_by_sign},
    {"slct ftz? " SCALARS " f32", "=0 0 0 1", ptx_each_lane, select_by_sign},
    {0},
};
