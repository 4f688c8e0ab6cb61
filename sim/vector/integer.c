/* Integer arithmetic, logic and shifts. The low 16 bits of a result of 32 often serve for the narrower type. */
#include "vector/vector.h"

INLINE uint32_t add(struct sources x)
{
    return x.a + x.b;
}

INLINE struct halves add_halves(struct halves a, uint32_t lower, uint32_t upper)
{
    return (struct halves){a.lower + lower, a.upper + upper + (a.lower + lower < lower)};
}

INLINE struct halves add_64(struct sources x)
{
    return add_halves((struct halves){x.a, x.upper_a}, x.b, x.upper_b);
}

INLINE uint32_t subtract(struct sources x)
{
    return x.a - x.b;
}

INLINE struct halves subtract_64(struct sources x)
{
    return (struct halves){x.a - x.b, x.upper_a - x.upper_b - (x.a < x.b)};
}

INLINE uint32_t negate(struct sources x)
{
    return -x.a;
}

INLINE struct halves negate_64(struct sources x)
{
    return (struct halves){-x.a, -x.upper_a - (x.a != 0)};
}

INLINE uint32_t absolute(struct sources x)
{
    return (int32_t)x.a < 0 ? -x.a : x.a;
}

/* The third source of a mul is 0. */
INLINE uint32_t multiply_add(struct sources x)
{
    return x.a * x.b + x.c;
}

INLINE uint32_t multiply_high(struct sources x)
{
    return (uint64_t)x.a * x.b >> 32;
}

INLINE uint32_t multiply_high_signed(struct sources x)
{
    return multiply_high(x) - ((int32_t)x.a >> 31 & x.b) - ((int32_t)x.b >> 31 & x.a);
}

INLINE struct halves multiply_wide(struct sources x)
{
    return add_halves((struct halves){x.a * x.b, multiply_high(x)}, x.c, x.upper_c);
}

INLINE struct halves multiply_wide_signed(struct sources x)
{
    return add_halves((struct halves){x.a * x.b, multiply_high_signed(x)}, x.c, x.upper_c);
}

/* An index times an element's size, which is 2 to the power of `detail`: from 1 to 31. */
INLINE struct halves scale(struct sources x)
{
    return (struct halves){x.a << x.detail, x.a >> (32 - x.detail)};
}

INLINE struct halves scale_signed(struct sources x)
{
    return (struct halves){x.a << x.detail, (int32_t)x.a >> (32 - x.detail)};
}

INLINE uint32_t multiply_wide_16(struct sources x)
{
    return (x.a & 0xffff) * (x.b & 0xffff) + x.c;
}

INLINE uint32_t multiply_wide_16_signed(struct sources x)
{
    return (uint32_t)((int16_t)x.a * (int16_t)x.b) + x.c;
}

INLINE struct halves multiply_add_64(struct sources x)
{
    struct halves result = multiply_wide(x);
    return (struct halves){result.lower, result.upper + x.a * x.upper_b + x.upper_a * x.b};
}

/* A double holds the quotient closely enough. Other operands than these are left to the opcode's handler. */
INLINE uint32_t is_hard_division(struct sources x, struct halves result)
{
    (void)result;
    return (int32_t)(x.a | x.b | (x.b - 1)) < 0;
}

INLINE uint32_t is_hard_division_64(struct sources x, struct halves result)
{
    return is_hard_division(x, result) | x.upper_a | x.upper_b;
}

INLINE uint32_t divide(struct sources x)
{
    int32_t divisor = (int32_t)x.b > 1 ? (int32_t)x.b : 1;
    return (int32_t)((double)(int32_t)x.a / divisor);
}

INLINE uint32_t remainder_of(struct sources x)
{
    return x.a - divide(x) * x.b;
}

INLINE struct halves divide_64(struct sources x)
{
    return (struct halves){divide(x), 0};
}

INLINE struct halves remainder_64(struct sources x)
{
    return (struct halves){remainder_of(x), 0};
}

INLINE uint32_t least(struct sources x)
{
    return x.a < x.b ? x.a : x.b;
}

INLINE uint32_t least_signed(struct sources x)
{
    return (int32_t)x.a < (int32_t)x.b ? x.a : x.b;
}

INLINE uint32_t most(struct sources x)
{
    return x.a > x.b ? x.a : x.b;
}

INLINE uint32_t most_signed(struct sources x)
{
    return (int32_t)x.a > (int32_t)x.b ? x.a : x.b;
}

/* `detail` has the top bit of each source's bytes, if those are signed: the first's in its low byte. */
INLINE uint32_t dot_product(struct sources x)
{
    uint32_t sum = x.c, sign_a = x.detail & 0xff, sign_b = x.detail >> 8;
    for (unsigned shift = 0; shift < 32; shift += 8)
        sum += (((x.a >> shift & 0xff) ^ sign_a) - sign_a) * (((x.b >> shift & 0xff) ^ sign_b) - sign_b);
    return sum;
}

INLINE uint32_t bitwise_and(struct sources x)
{
    return x.a & x.b;
}

INLINE struct halves bitwise_and_64(struct sources x)
{
    return (struct halves){x.a & x.b, x.upper_a & x.upper_b};
}

INLINE uint32_t bitwise_or(struct sources x)
{
    return x.a | x.b;
}

INLINE struct halves bitwise_or_64(struct sources x)
{
    return (struct halves){x.a | x.b, x.upper_a | x.upper_b};
}

INLINE uint32_t bitwise_xor(struct sources x)
{
    return x.a ^ x.b;
}

INLINE struct halves bitwise_xor_64(struct sources x)
{
    return (struct halves){x.a ^ x.b, x.upper_a ^ x.upper_b};
}

INLINE uint32_t bitwise_not(struct sources x)
{
    return ~x.a;
}

INLINE struct halves bitwise_not_64(struct sources x)
{
    return (struct halves){~x.a, ~x.upper_a};
}

INLINE uint32_t look_up_logic(struct sources x)
{
    uint32_t result = 0;
    for (unsigned i = 0; i < 8; i++)
        result |= (i & 4 ? x.a : ~x.a) & (i & 2 ? x.b : ~x.b) & (i & 1 ? x.c : ~x.c) & -(x.d >> i & 1);
    return result;
}

/* These three take any count. */
INLINE uint32_t left(uint32_t value, uint32_t count)
{
    return value << count % 32 & -(uint32_t)(count < 32);
}

INLINE uint32_t right(uint32_t value, uint32_t count)
{
    return value >> count % 32 & -(uint32_t)(count < 32);
}

INLINE uint32_t right_signed(uint32_t value, uint32_t count)
{
    return (int32_t)value >> (count < 31 ? count : 31);
}

INLINE uint32_t shift_left(struct sources x)
{
    return left(x.a, x.b);
}

INLINE uint32_t shift_right(struct sources x)
{
    return right(x.a, x.b);
}

INLINE uint32_t shift_right_signed(struct sources x)
{
    return right_signed(x.a, x.b);
}

INLINE uint32_t shift_right_16(struct sources x)
{
    return right(x.a & 0xffff, x.b);
}

INLINE uint32_t shift_right_16_signed(struct sources x)
{
    return right_signed((int16_t)x.a, x.b);
}

INLINE struct halves shift_left_64(struct sources x)
{
    return (struct halves){left(x.a, x.b), left(x.upper_a, x.b) | right(x.a, 32 - x.b) | left(x.a, x.b - 32)};
}

INLINE struct halves shift_right_64(struct sources x)
{
    return (struct halves){right(x.a, x.b) | left(x.upper_a, 32 - x.b) | right(x.upper_a, x.b - 32),
                           right(x.upper_a, x.b)};
}

INLINE struct halves shift_right_64_signed(struct sources x)
{
    uint32_t far = right_signed(x.upper_a, x.b - 32), near = right(x.a, x.b) | left(x.upper_a, 32 - x.b);
    return (struct halves){x.b < 32 ? near : far, right_signed(x.upper_a, x.b)};
}

INLINE uint32_t funnel_left(struct sources x)
{
    return x.b << x.c % 32 | right(x.a, 32 - x.c % 32);
}

INLINE uint32_t funnel_right(struct sources x)
{
    return x.a >> x.c % 32 | left(x.b, 32 - x.c % 32);
}

INLINE uint32_t extract_field(struct sources x)
{
    return right(x.a, x.b & 0xff) & ~left(UINT32_MAX, x.c & 0xff);
}

INLINE uint32_t extract_field_signed(struct sources x)
{
    uint32_t length = x.c & 0xff, unused = length < 32 ? 32 - length : 0;
    return right_signed(left(right_signed(x.a, x.b & 0xff), unused), unused);
}

INLINE uint32_t insert_field(struct sources x)
{
    uint32_t mask = left(~left(UINT32_MAX, x.d & 0xff), x.c & 0xff);
    return (x.b & ~mask) | (left(x.a, x.c & 0xff) & mask);
}

INLINE uint32_t permute_bytes(struct sources x)
{
    uint32_t result = 0;
    for (unsigned i = 0; i < 4; i++) {
        uint32_t selector = x.c >> 4 * i, on_top = (selector & 4 ? x.b : x.a) << 8 * (~selector & 3);
        result |= (selector & 8 ? (uint32_t)((int32_t)on_top >> 31) : on_top) >> 24 << 8 * i;
    }
    return result;
}

INLINE uint32_t count_ones(struct sources x)
{
    uint32_t pairs = x.a - (x.a >> 1 & 0x55555555), nibbles = (pairs & 0x33333333) + (pairs >> 2 & 0x33333333);
    return ((nibbles + (nibbles >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24;
}

INLINE uint32_t count_leading_zeros(struct sources x)
{
    return x.a ? __builtin_clz(x.a) : 32;
}

NARROW(add)
WIDE(add_64)
NARROW(subtract)
WIDE(subtract_64)
NARROW(negate)
WIDE(negate_64)
NARROW(absolute)
NARROW(multiply_add)
NARROW(multiply_high)
NARROW(multiply_high_signed)
WIDE(multiply_wide)
WIDE(multiply_wide_signed)
WIDE(scale)
WIDE(scale_signed)
NARROW(multiply_wide_16)
NARROW(multiply_wide_16_signed)
WIDE(multiply_add_64)
NARROW_UNLESS(divide, is_hard_division)
NARROW_UNLESS(remainder_of, is_hard_division)
WIDE_UNLESS(divide_64, is_hard_division_64)
WIDE_UNLESS(remainder_64, is_hard_division_64)
NARROW(least)
NARROW(least_signed)
NARROW(most)
NARROW(most_signed)
NARROW(dot_product)
NARROW(bitwise_and)
WIDE(bitwise_and_64)
NARROW(bitwise_or)
WIDE(bitwise_or_64)
NARROW(bitwise_xor)
WIDE(bitwise_xor_64)
NARROW(bitwise_not)
WIDE(bitwise_not_64)
NARROW(look_up_logic)
NARROW(shift_left)
NARROW(shift_right)
NARROW(shift_right_signed)
NARROW(shift_right_16)
NARROW(shift_right_16_signed)
WIDE(shift_left_64)
WIDE(shift_right_64)
WIDE(shift_right_64_signed)
NARROW(funnel_left)
NARROW(funnel_right)
NARROW(extract_field)
NARROW(extract_field_signed)
NARROW(insert_field)
NARROW(permute_bytes)
NARROW(count_ones)
NARROW(count_leading_zeros)

static ptx_handler *choose_wide_product(struct instruction *in, const struct ptx_program *program)
{
    bool is_signed = in->op->types[0]->kind == KIND_SIGNED;
    uint32_t factor = ptx_is_constant(&in->operands[2]) ? ptx_constant_of(program, &in->operands[2]) : 0;
    if ((int32_t)factor < 2 || factor & (factor - 1))
        return is_signed ? multiply_wide_signed_rows : multiply_wide_rows;
    in->detail = __builtin_ctz(factor);
    return is_signed ? scale_signed_rows : scale_rows;
}

static ptx_handler *choose_dot_product(struct instruction *in, const struct ptx_program *program)
{
    (void)program;
    in->detail = 0;
    for (int i = 0; i < 2; i++)
        in->detail |= in->op->types[i]->kind == KIND_SIGNED ? 0x80 << 8 * i : 0;
    return dot_product_rows;
}

#define UP_TO_32 "u16|s16|u32|s32"

const struct shortcut OWN(integer_shortcuts)[] = {
    {"add " UP_TO_32, add_rows, NULL},
    {"add u64|s64", add_64_rows, NULL},
    {"sub " UP_TO_32, subtract_rows, NULL},
    {"sub u64|s64", subtract_64_rows, NULL},
    {"neg s16|s32", negate_rows, NULL},
    {"neg s64", negate_64_rows, NULL},
    {"abs s32", absolute_rows, NULL},
    {"mul|mad lo " UP_TO_32, multiply_add_rows, NULL},
    {"mul|mad lo u64|s64", multiply_add_64_rows, NULL},
    {"mul hi u32", multiply_high_rows, NULL},
    {"mul hi s32", multiply_high_signed_rows, NULL},
    {"mul wide u32|s32", NULL, choose_wide_product},
    {"mad wide u32", multiply_wide_rows, NULL},
    {"mad wide s32", multiply_wide_signed_rows, NULL},
    {"mul|mad wide u16", multiply_wide_16_rows, NULL},
    {"mul|mad wide s16", multiply_wide_16_signed_rows, NULL},
    {"div u32|s32", divide_rows, NULL},
    {"rem u32|s32", remainder_of_rows, NULL},
    {"div u64|s64", divide_64_rows, NULL},
    {"rem u64|s64", remainder_64_rows, NULL},
    {"min u32", least_rows, NULL},
    {"min s32", least_signed_rows, NULL},
    {"max u32", most_rows, NULL},
    {"max s32", most_signed_rows, NULL},
    {"dp4a u32|s32 u32|s32", NULL, choose_dot_product},

    {"and pred|b16|b32", bitwise_and_rows, NULL},
    {"and b64", bitwise_and_64_rows, NULL},
    {"or pred|b16|b32", bitwise_or_rows, NULL},
    {"or b64", bitwise_or_64_rows, NULL},
    {"xor pred|b16|b32", bitwise_xor_rows, NULL},
    {"xor b64", bitwise_xor_64_rows, NULL},
    {"not pred|b16|b32", bitwise_not_rows, NULL},
    {"not b64", bitwise_not_64_rows, NULL},
    {"lop3 b32", look_up_logic_rows, NULL},
    {"shl b16|b32", shift_left_rows, NULL},
    {"shl b64", shift_left_64_rows, NULL},
    {"shr b16|u16", shift_right_16_rows, NULL},
    {"shr s16", shift_right_16_signed_rows, NULL},
    {"shr b32|u32", shift_right_rows, NULL},
    {"shr s32", shift_right_signed_rows, NULL},
    {"shr b64|u64", shift_right_64_rows, NULL},
    {"shr s64", shift_right_64_signed_rows, NULL},
    {"shf l wrap b32", funnel_left_rows, NULL},
    {"shf r wrap b32", funnel_right_rows, NULL},
    {"bfe u32", extract_field_rows, NULL},
    {"bfe s32", extract_field_signed_rows, NULL},
    {"bfi b32", insert_field_rows, NULL},
    {"prmt b32", permute_bytes_rows, NULL},
    {"popc b32", count_ones_rows, NULL},
    {"clz b32", count_leading_zeros_rows, NULL},
    {0},
};
