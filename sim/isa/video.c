/*
 * The video instructions: arithmetic on selected bytes and halves of a word, one at a time or two or four at once.
 * Of the scalar ones, those forms are left out for which a device does not give what the manual says.
 */
#include "isa/isa.h"

#include <stdlib.h>

/* The operations take and give 64-bit signed values, which hold every operand and result. */

static uint64_t add(const struct lane_args *x)
{
    return x->a + x->b;
}

static uint64_t subtract(const struct lane_args *x)
{
    return x->a - x->b;
}

static uint64_t distance(const struct lane_args *x)
{
    return llabs((int64_t)(x->a - x->b));
}

static uint64_t minimum(const struct lane_args *x)
{
    return (int64_t)x->a < (int64_t)x->b ? x->a : x->b;
}

static uint64_t maximum(const struct lane_args *x)
{
    return (int64_t)x->a > (int64_t)x->b ? x->a : x->b;
}

static uint64_t average(const struct lane_args *x)
{
    int64_t sum = (int64_t)(x->a + x->b);
    return (sum + (sum >= 0)) >> 1;
}

static unsigned shift_count(const struct lane_args *x)
{
    return has(x->op, MOD_wrap) ? x->b % 32 : x->b < 32 ? x->b : 32;
}

/* The device keeps 34 bits. */
static uint64_t shift_left(const struct lane_args *x)
{
    return sign_extended(x->a << shift_count(x), 34);
}

static uint64_t shift_right(const struct lane_args *x)
{
    return (int64_t)x->a >> shift_count(x);
}

static uint64_t compare(const struct lane_args *x)
{
    return ptx_compare(x->op, (int64_t)x->a, (int64_t)x->b);
}

/* vset names no type for its result. */
static bool is_signed(const struct opcode *op, unsigned operand)
{
    if (op->compute == compare)
        return operand && op->types[operand - 1]->kind == KIND_SIGNED;
    return op->types[operand]->kind == KIND_SIGNED;
}

static int64_t field_of(uint64_t word, unsigned index, unsigned bits, bool has_sign)
{
    word >>= index * bits;
    return has_sign ? sign_extended(word, bits) : (int64_t)low_bits(word, bits);
}

static unsigned width_of(const char *selector)
{
    return !selector ? 32 : selector[0] == 'b' ? 8 : 16;
}

static unsigned index_of(const char *selector)
{
    return selector ? selector[1] - '0' : 0;
}

static int64_t scalar_source(const struct warp *warp, const struct instruction *in, unsigned operand, unsigned lane)
{
    const char *selector = in->operands[operand].selector;
    return field_of(read_operand(warp, in, operand, lane), index_of(selector), width_of(selector),
                    is_signed(in->op, operand));
}

static uint64_t merged(uint64_t word, uint64_t value, unsigned index, unsigned bits)
{
    uint64_t mask = low_bits(UINT64_MAX, bits) << index * bits;
    return (word & ~mask) | (value << index * bits & mask);
}

static void run_scalar(struct warp *warp, const struct instruction *in)
{
    const struct opcode *op = in->op;
    FOR_EACH_LANE (lane, warp->active) {
        uint64_t value = op->compute(&(struct lane_args){
            .op = op, .a = scalar_source(warp, in, 1, lane), .b = scalar_source(warp, in, 2, lane)});
        if (has(op, MOD_sat))
            value = saturated((int64_t)value, 32, is_signed(op, 0));
        write_operand(warp, in, 0, lane, value + (has(op, MOD_add) ? read_operand(warp, in, 3, lane) : 0));
    }
}

static void multiply_add(struct warp *warp, const struct instruction *in)
{
    bool negates_product = in->operands[1].is_negated != in->operands[2].is_negated;
    FOR_EACH_LANE (lane, warp->active) {
        uint64_t product = (uint64_t)scalar_source(warp, in, 1, lane) * scalar_source(warp, in, 2, lane);
        uint64_t c = read_operand(warp, in, 3, lane);
        write_operand(warp, in, 0, lane,
                      (negates_product ? -product : product) + (in->operands[3].is_negated ? -c : c) +
                          has(in->op, MOD_po));
    }
}

/* A source's selector lists, from the highest part down, parts of a and b together. */
static unsigned chosen_part(const struct instruction *in, unsigned operand, unsigned part, unsigned count)
{
    const char *selector = in->operands[operand].selector;
    return selector ? (unsigned)(selector[count - part] - '0') : (operand - 1) * count + part;
}

static bool is_written(const char *mask, unsigned part)
{
    for (const char *at = mask; at && *at; at++)
        if (*at == (char)('0' + part))
            return true;
    return !mask;
}

static void run_parts(struct warp *warp, const struct instruction *in, unsigned count)
{
    const struct opcode *op = in->op;
    unsigned bits = 32 / count;
    FOR_EACH_LANE (lane, warp->active) {
        uint64_t both = read_operand(warp, in, 2, lane) << 32 | (uint32_t)read_operand(warp, in, 1, lane);
        uint64_t result = read_operand(warp, in, 3, lane);
        for (unsigned part = 0; part < count; part++) {
            uint64_t value = op->compute(
                &(struct lane_args){.op = op,
                                    .a = field_of(both, chosen_part(in, 1, part, count), bits, is_signed(op, 1)),
                                    .b = field_of(both, chosen_part(in, 2, part, count), bits, is_signed(op, 2))});
            if (has(op, MOD_sat))
                value = saturated((int64_t)value, bits, is_signed(op, 0));
            if (is_written(in->operands[0].selector, part))
                result = has(op, MOD_add) ? result + value : merged(result, value, part, bits);
        }
        write_operand(warp, in, 0, lane, result);
    }
}

static void run_halves(struct warp *warp, const struct instruction *in)
{
    run_parts(warp, in, 2);
}

static void run_bytes(struct warp *warp, const struct instruction *in)
{
    run_parts(warp, in, 4);
}

#define TYPE " u32|s32"
#define SCALAR TYPE TYPE TYPE " add?", "=b32. b32. b32. b32?", run_scalar
#define SHIFT TYPE TYPE " u32 sat? clamp|wrap add?", "=b32. b32. b32. b32?", run_scalar
#define PARTS TYPE TYPE TYPE " sat|add?", "=b32. b32. b32. b32"
#define TESTS TYPE TYPE " eq|ne|lt|le|gt|ge"

const struct form ptx_video_forms[] = {
    {"vadd" SCALAR, add},
    {"vsub" SCALAR, subtract},
    {"vabsdiff" SCALAR, distance},
    {"vmin" SCALAR, minimum},
    {"vmax" SCALAR, maximum},
    {"vshl" SHIFT, shift_left},
    {"vshr" SHIFT, shift_right},
    {"vset" TESTS " add?", "=b32. b32. b32. b32?", run_scalar, compare},
    {"vmad" TYPE TYPE TYPE " po?", "=b32 b32. b32. b32.", multiply_add, NULL},
    {"vadd2" PARTS, run_halves, add},
    {"vsub2" PARTS, run_halves, subtract},
    {"vavrg2" PARTS, run_halves, average},
    {"vabsdiff2" PARTS, run_halves, distance},
    {"vmin2" PARTS, run_halves, minimum},
    {"vmax2" PARTS, run_halves, maximum},
    {"vset2" TESTS " add?", "=b32. b32. b32. b32", run_halves, compare},
    {"vadd4" PARTS, run_bytes, add},
    {"vsub4" PARTS, run_bytes, subtract},
    {"vavrg4" PARTS, run_bytes, average},
    {"vabsdiff4" PARTS, run_bytes, distance},
    {"vmin4" PARTS, run_bytes, minimum},
    {"vmax4" PARTS, run_bytes, maximum},
    {"vset4" TESTS " add?", "=b32. b32. b32. b32", run_bytes, compare},
    {0},
};
