/* Logic, shifts and bit fields. */
#include "isa/isa.h"

static uint64_t bitwise_and(const struct lane_args *x)
{
    return x->a & x->b;
}

static uint64_t bitwise_or(const struct lane_args *x)
{
    return x->a | x->b;
}

static uint64_t bitwise_xor(const struct lane_args *x)
{
    return x->a ^ x->b;
}

static uint64_t bitwise_not(const struct lane_args *x)
{
    return ~x->a;
}

static uint64_t logical_not(const struct lane_args *x)
{
    return !low_bits(x->a, x->type->bits);
}

static uint64_t look_up_logic(const struct lane_args *x)
{
    uint64_t result = 0;
    for (unsigned i = 0; i < 8; i++)
        if (x->d >> i & 1)
            result |= (i & 4 ? x->a : ~x->a) & (i & 2 ? x->b : ~x->b) & (i & 1 ? x->c : ~x->c);
    return result;
}

static void look_up_logic_and_test(struct warp *warp, const struct instruction *in)
{
    ptx_map_lanes(warp, in, look_up_logic, 4);
    FOR_EACH_LANE (lane, warp->active) {
        bool is_set = (uint32_t)read_operand(warp, in, 0, lane), other = read_operand(warp, in, 5, lane) & 1;
        write_row(warp, in->second, lane, has(in->op, MOD_and) ? is_set && other : is_set || other);
    }
}

static uint64_t shift_left(const struct lane_args *x)
{
    return (uint32_t)x->b < 64 ? x->a << (uint32_t)x->b : 0;
}

static uint64_t shift_right(const struct lane_args *x)
{
    uint32_t count = x->b;
    if (x->type->kind == KIND_SIGNED)
        return sign_extended(x->a, x->type->bits) >> (count < 64 ? count : 63);
    return count < 64 ? low_bits(x->a, x->type->bits) >> count : 0;
}

/* A count of 0 to 32, by .clamp or .wrap. */
static unsigned limited(const struct lane_args *x, uint32_t count)
{
    return !has(x->op, MOD_clamp) ? count % 32 : count < 32 ? count : 32;
}

static uint64_t funnel_shift(const struct lane_args *x)
{
    uint64_t both = x->b << 32 | (uint32_t)x->a;
    return has(x->op, MOD_l) ? both << limited(x, x->c) >> 32 : both >> limited(x, x->c);
}

static uint64_t make_mask(const struct lane_args *x)
{
    return low_bits(UINT64_MAX, limited(x, x->b)) << limited(x, x->a);
}

static uint64_t extend_field(const struct lane_args *x)
{
    unsigned bits = limited(x, x->b);
    return bits && x->type->kind == KIND_SIGNED ? (uint64_t)sign_extended(x->a, bits) : low_bits(x->a, bits);
}

static uint64_t count_ones(const struct lane_args *x)
{
    return __builtin_popcountll(low_bits(x->a, x->type->bits));
}

static unsigned length_of(uint64_t value)
{
    return value ? 64 - __builtin_clzll(value) : 0;
}

static uint64_t count_leading_zeros(const struct lane_args *x)
{
    return x->type->bits - length_of(low_bits(x->a, x->type->bits));
}

static uint64_t find_top_bit(const struct lane_args *x)
{
    uint64_t value = extended(x->a, x->type);
    unsigned length = length_of(x->type->kind == KIND_SIGNED && (int64_t)value < 0 ? ~value : value);
    return !length ? UINT32_MAX : has(x->op, MOD_shiftamt) ? x->type->bits - length : length - 1;
}

static uint64_t find_nth_bit(const struct lane_args *x)
{
    int64_t offset = (int32_t)x->c, step = offset < 0 ? -1 : 1;
    if (offset == INT32_MIN) /* as a device has it */
        return 0;
    if (!offset)
        return (uint32_t)x->b < 32 && x->a >> (uint32_t)x->b & 1 ? x->b : UINT32_MAX;
    for (int64_t at = (uint32_t)x->b; at >= 0 && at < 32; at += step)
        if (x->a >> at & 1 && (offset -= step) == 0)
            return at;
    return UINT32_MAX;
}

static uint64_t reverse_bits(const struct lane_args *x)
{
    uint64_t result = 0;
    for (unsigned i = 0; i < x->type->bits; i++)
        result = result << 1 | (x->a >> i & 1);
    return result;
}

/* Of a position or a length. The manual says 8 bits; for 64-bit fields a device reads all 32. */
static uint32_t field_number(const struct lane_args *x, uint64_t number)
{
    return x->type->bits == 64 ? (uint32_t)number : (uint8_t)number;
}

static uint64_t extract_field(const struct lane_args *x)
{
    uint32_t length = field_number(x, x->c);
    uint64_t field = shift_right(&(struct lane_args){.type = x->type, .a = x->a, .b = field_number(x, x->b)});
    if (length && length < 64 && x->type->kind == KIND_SIGNED)
        return sign_extended(field, length);
    return low_bits(field, length);
}

static uint64_t insert_field(const struct lane_args *x)
{
    uint32_t position = field_number(x, x->c);
    if (position >= 64)
        return x->b;
    uint64_t mask = low_bits(UINT64_MAX, field_number(x, x->d)) << position;
    return (x->b & ~mask) | (x->a << position & mask);
}

/* Each mode stands for four selectors of the plain form. */
static unsigned selectors_of(const struct lane_args *x)
{
    static const struct {
        enum modifier mode;
        uint16_t selectors[4];
    } modes[] = {
        {MOD_f4e, {0x3210, 0x4321, 0x5432, 0x6543}}, {MOD_b4e, {0x5670, 0x6701, 0x7012, 0x0123}},
        {MOD_rc8, {0x0000, 0x1111, 0x2222, 0x3333}}, {MOD_ecl, {0x3210, 0x3211, 0x3222, 0x3333}},
        {MOD_ecr, {0x0000, 0x1110, 0x2210, 0x3210}}, {MOD_rc16, {0x1010, 0x3232, 0x1010, 0x3232}},
    };
    for (size_t i = 0; i < COUNT_OF(modes); i++)
        if (has(x->op, modes[i].mode))
            return modes[i].selectors[x->c % 4];
    return x->c;
}

static uint64_t permute_bytes(const struct lane_args *x)
{
    uint64_t both = x->b << 32 | (uint32_t)x->a, result = 0;
    for (unsigned i = 0, selectors = selectors_of(x); i < 4; i++, selectors >>= 4) {
        uint64_t byte = both >> 8 * (selectors % 8) & 0xff;
        result |= (selectors & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
    }
    return result;
}

const struct opcode ptx_invert = {.run = ptx_each_lane, .compute = bitwise_not, .text = "not"};

const struct form ptx_bit_forms[] = {
    {"and pred|" BITS, "=0 0 0", ptx_each_lane, bitwise_and},
    {"or pred|" BITS, "=0 0 0", ptx_each_lane, bitwise_or},
    {"xor pred|" BITS, "=0 0 0", ptx_each_lane, bitwise_xor},
    {"not pred|" BITS, "=0 0", ptx_each_lane, bitwise_not},
    {"cnot " BITS, "=0 0", ptx_each_lane, logical_not},
    {"lop3 b32", "=0 0 0 0 u8", ptx_each_lane, look_up_logic},
    {"lop3 and|or b32", "=0| 0 0 0 u8 pred", look_up_logic_and_test, NULL},
    {"shl " BITS, "=0 0 u32", ptx_each_lane, shift_left},
    {"shr " BITS "|" INTEGERS, "=0 0 u32", ptx_each_lane, shift_right},
    {"shf l|r clamp|wrap b32", "=0 0 0 u32", ptx_each_lane, funnel_shift},
    {"bmsk clamp|wrap b32", "=0 u32 u32", ptx_each_lane, make_mask},
    {"szext clamp|wrap u32|s32", "=0 0 u32", ptx_each_lane, extend_field},
    {"popc b32|b64", "=u32 0", ptx_each_lane, count_ones},
    {"clz b32|b64", "=u32 0", ptx_each_lane, count_leading_zeros},
    {"bfind shiftamt? u32|u64|s32|s64", "=u32 0", ptx_each_lane, find_top_bit},
    {"fns b32", "=0 0 u32 s32", ptx_each_lane, find_nth_bit},
    {"brev b32|b64", "=0 0", ptx_each_lane, reverse_bits},
    {"bfe u32|u64|s32|s64", "=0 0 u32 u32", ptx_each_lane, extract_field},
    {"bfi b32|b64", "=0 0 0 u32 u32", ptx_each_lane, insert_field},
    {"prmt b32 f4e|b4e|rc8|ecl|ecr|rc16?", "=0 0 0 0", ptx_each_lane, permute_bytes},
    {0},
};
