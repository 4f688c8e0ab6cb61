/* Integer arithmetic. */
#include "isa/isa.h"

static bool is_signed(const struct lane_args *x)
{
    return x->type->kind == KIND_SIGNED;
}

static bool is_less(const struct lane_args *x, uint64_t a, uint64_t b)
{
    a = extended(a, x->type);
    b = extended(b, x->type);
    return is_signed(x) ? (int64_t)a < (int64_t)b : a < b;
}

static uint64_t add(const struct lane_args *x)
{
    return x->a + x->b;
}

static uint64_t subtract(const struct lane_args *x)
{
    return x->a - x->b;
}

static uint64_t add_saturated(const struct lane_args *x)
{
    int64_t a = (int32_t)x->a, b = (int32_t)x->b;
    return saturated(has(x->op, MOD_sub) ? a - b : a + b, 32, true);
}

static uint64_t multiply(const struct lane_args *x)
{
    return x->a * x->b;
}

static uint64_t multiply_add(const struct lane_args *x)
{
    return x->a * x->b + x->c;
}

static uint64_t multiply_wide(const struct lane_args *x)
{
    return extended(x->a, x->type) * extended(x->b, x->type);
}

static uint64_t multiply_add_wide(const struct lane_args *x)
{
    return multiply_wide(x) + x->c;
}

static uint64_t multiply_high(const struct lane_args *x)
{
    if (x->type->bits < 64)
        return multiply_wide(x) >> x->type->bits;
    return is_signed(x) ? (uint64_t)((__int128)(int64_t)x->a * (int64_t)x->b >> 64)
                        : (uint64_t)((unsigned __int128)x->a * x->b >> 64);
}

static uint64_t multiply_24(const struct lane_args *x)
{
    uint64_t product = is_signed(x) ? (uint64_t)(sign_extended(x->a, 24) * sign_extended(x->b, 24))
                                    : low_bits(x->a, 24) * low_bits(x->b, 24);
    return has(x->op, MOD_hi) ? product >> 16 : product;
}

static uint64_t add_to_product(const struct lane_args *x, uint64_t product)
{
    return has(x->op, MOD_sat) ? (uint64_t)saturated((int64_t)(int32_t)product + (int32_t)x->c, 32, true)
                               : product + x->c;
}

static uint64_t multiply_add_high(const struct lane_args *x)
{
    return add_to_product(x, multiply_high(x));
}

static uint64_t multiply_add_24(const struct lane_args *x)
{
    return add_to_product(x, multiply_24(x));
}

static uint64_t add_distance(const struct lane_args *x)
{
    return x->c + (is_less(x, x->a, x->b) ? x->b - x->a : x->a - x->b);
}

/* PTX leaves division by zero to the machine. An H100 gives all ones. */
static uint64_t divide(const struct lane_args *x)
{
    uint64_t a = extended(x->a, x->type), b = extended(x->b, x->type);
    if (!b)
        return UINT64_MAX;
    return !is_signed(x) ? a / b : b == UINT64_MAX ? -a : (uint64_t)((int64_t)a / (int64_t)b);
}

static uint64_t remainder_of(const struct lane_args *x)
{
    return low_bits(x->b, x->type->bits) ? x->a - divide(x) * x->b : UINT64_MAX;
}

static uint64_t absolute(const struct lane_args *x)
{
    return is_less(x, x->a, 0) ? -x->a : x->a;
}

static uint64_t negate(const struct lane_args *x)
{
    return -x->a;
}

static uint64_t extreme(const struct lane_args *x)
{
    uint64_t chosen = is_less(x, x->a, x->b) == has(x->op, MOD_min) ? x->a : x->b;
    return has(x->op, MOD_relu) && is_less(x, chosen, 0) ? 0 : chosen;
}

static int64_t part_of(uint64_t word, unsigned index, unsigned bits, const struct ptx_type *type)
{
    word >>= index * bits;
    return type->kind == KIND_SIGNED ? sign_extended(word, bits) : (int64_t)low_bits(word, bits);
}

static uint64_t dot_product(const struct lane_args *x)
{
    unsigned count = has(x->op, MOD_lo) || has(x->op, MOD_hi) ? 2 : 4, first = has(x->op, MOD_hi) ? 2 : 0;
    uint64_t sum = x->c;
    for (unsigned i = 0; i < count; i++)
        sum += part_of(x->a, i, 32 / count, x->type) * part_of(x->b, first + i, 8, x->op->types[1]);
    return sum;
}

/* As on a device, the flag after a subtraction is the carry of a + ~b + 1: the opposite of a borrow. */
static void add_with_carry(struct warp *warp, const struct instruction *in)
{
    const struct opcode *op = in->op;
    bool subtracts = has(op, MOD_sub) || has(op, MOD_subc);
    unsigned bits = op->types[0]->bits;
    uint32_t *carry = row_of(warp, ROW_CARRY);
    FOR_EACH_LANE (lane, warp->active) {
        uint64_t a = read_operand(warp, in, 1, lane), b = read_operand(warp, in, 2, lane);
        if (in->operand_count == 4) {
            a = (has(op, MOD_hi) ? multiply_high : multiply)(&(struct lane_args){op, op->types[0], a, b, 0, 0});
            b = read_operand(warp, in, 3, lane);
        }
        unsigned __int128 sum = (unsigned __int128)low_bits(a, bits) + low_bits(subtracts ? ~b : b, bits) +
                                (takes_carry(op) ? carry[lane] : subtracts);
        write_operand(warp, in, 0, lane, (uint64_t)sum);
        if (has(op, MOD_cc))
            carry[lane] = (uint32_t)(sum >> bits);
    }
}

#define WORDS "u32|s32|u64|s64"

const struct form ptx_integer_forms[] = {
    {"add " INTEGERS, "=0 0 0", ptx_each_lane, add},
    {"add u16x2|s16x2", "=0 0 0", ptx_each_element, add},
    {"sub " INTEGERS, "=0 0 0", ptx_each_lane, subtract},
    {"add|sub sat s32", "=0 0 0", ptx_each_lane, add_saturated},
    {"mul lo " INTEGERS, "=0 0 0", ptx_each_lane, multiply},
    {"mul hi " INTEGERS, "=0 0 0", ptx_each_lane, multiply_high},
    {"mul wide u16|u32|s16|s32", "=w 0 0", ptx_each_lane, multiply_wide},
    {"mad lo " INTEGERS, "=0 0 0 0", ptx_each_lane, multiply_add},
    {"mad hi " INTEGERS, "=0 0 0 0", ptx_each_lane, multiply_add_high},
    {"mad hi sat s32", "=0 0 0 0", ptx_each_lane, multiply_add_high},
    {"mad wide u16|u32|s16|s32", "=w 0 0 w", ptx_each_lane, multiply_add_wide},
    {"mul24 lo|hi u32|s32", "=0 0 0", ptx_each_lane, multiply_24},
    {"mad24 lo|hi u32|s32", "=0 0 0 0", ptx_each_lane, multiply_add_24},
    {"mad24 hi sat s32", "=0 0 0 0", ptx_each_lane, multiply_add_24},
    {"sad " INTEGERS, "=0 0 0 0", ptx_each_lane, add_distance},
    {"div " INTEGERS, "=0 0 0", ptx_each_lane, divide},
    {"rem " INTEGERS, "=0 0 0", ptx_each_lane, remainder_of},
    {"abs s16|s32|s64", "=0 0", ptx_each_lane, absolute},
    {"neg s16|s32|s64", "=0 0", ptx_each_lane, negate},
    {"min|max " INTEGERS "|u16x2|s16x2", "=0 0 0", ptx_each_element, extreme},
    {"min|max relu s32|s16x2", "=0 0 0", ptx_each_element, extreme},
    {"dp4a u32|s32 u32|s32", "=b32 0 1 b32", ptx_each_lane, dot_product},
    {"dp2a lo|hi u32|s32 u32|s32", "=b32 0 1 b32", ptx_each_lane, dot_product},
    {"add|sub cc " WORDS, "=0 0 0", add_with_carry, NULL},
    {"addc|subc cc? " WORDS, "=0 0 0", add_with_carry, NULL},
    {"mad lo|hi cc " WORDS, "=0 0 0 0", add_with_carry, NULL},
    {"madc lo|hi cc? " WORDS, "=0 0 0 0", add_with_carry, NULL},
    {0},
};
