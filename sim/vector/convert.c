/* mov, cvta and cvt. */
#include "vector/floats.h"

INLINE uint32_t copy(struct sources x)
{
    return x.a;
}

INLINE struct halves copy_64(struct sources x)
{
    return (struct halves){x.a, x.upper_a};
}

INLINE uint32_t pack(struct sources x)
{
    return (x.a & 0xffff) | x.b << 16;
}

INLINE struct halves pack_64(struct sources x)
{
    return (struct halves){x.a, x.b};
}

/* `detail` is the upper half of a window, or 0 on the way out of one. */
INLINE struct halves set_upper_half(struct sources x)
{
    return (struct halves){x.a, x.detail};
}

/* `detail` has a byte for the source's type and one for the result's: the bits that its word has to spare. */
enum { IS_SIGNED = 0x80 };

INLINE uint32_t extended_by(uint32_t word, uint32_t type)
{
    uint32_t unused = type % 32;
    return ((int32_t)(word << unused) >> unused) & (type & IS_SIGNED ? UINT32_MAX : UINT32_MAX >> unused);
}

INLINE uint32_t resize(struct sources x)
{
    return extended_by(extended_by(x.a, x.detail), x.detail >> 8);
}

INLINE struct halves widen(struct sources x)
{
    uint32_t word = extended_by(x.a, x.detail);
    return (struct halves){word, (int32_t)word >> 31 & (x.detail & IS_SIGNED ? UINT32_MAX : 0)};
}

INLINE uint32_t signed_to_f32(struct sources x)
{
    return word_of((float)(int32_t)extended_by(x.a, x.detail));
}

INLINE uint32_t u32_to_f32(struct sources x)
{
    return word_of((float)(int32_t)(x.a >> 16) * 0x1p16F + (float)(int32_t)(x.a & 0xffff));
}

INLINE struct halves s32_to_f64(struct sources x)
{
    return halves_of(f64_bits((int32_t)x.a));
}

/* The functions below have `detail` for flushed(). */

/* From 2^23 on, each float is whole. */
INLINE uint32_t nearest_whole(struct sources x)
{
    float magnitude = fabsf(float_in(x.a)), rounded = magnitude < 0x1p23F ? magnitude + 0x1p23F - 0x1p23F : magnitude;
    return result_of(copysignf(rounded, float_in(x.a)));
}

INLINE uint32_t whole_below(struct sources x)
{
    float rounded = float_in(nearest_whole(x));
    return result_of(rounded > float_in(flushed(x.a, x.detail)) ? rounded - 1 : rounded);
}

INLINE uint32_t whole_above(struct sources x)
{
    x.a ^= ~F32_MAGNITUDE;
    return result_of(-float_in(whole_below(x)));
}

INLINE uint32_t whole_towards_zero(struct sources x)
{
    return result_of(copysignf(float_in(whole_below((struct sources){magnitude_of(x.a)})), float_in(x.a)));
}

INLINE uint32_t is_beyond_s32(struct sources x, struct halves result)
{
    (void)result;
    return magnitude_of(x.a) >= (127 + 31) << 23;
}

INLINE uint32_t is_beyond_u31(struct sources x, struct halves result)
{
    (void)result;
    return x.a >= (127 + 31) << 23;
}

INLINE uint32_t truncate_to_s32(struct sources x)
{
    return (int32_t)float_in(is_beyond_s32(x, (struct halves){0}) ? 0 : x.a);
}

INLINE uint32_t truncate_to_u32(struct sources x)
{
    return truncate_to_s32(x);
}

INLINE uint32_t round_to_s32(struct sources x)
{
    return truncate_to_s32((struct sources){nearest_whole(x)});
}

INLINE uint32_t saturate(struct sources x)
{
    float value = float_in(flushed(x.a, x.detail));
    return word_of(value > 1 ? 1 : value > 0 ? value : 0);
}

INLINE uint32_t f16_to_f32(struct sources x)
{
    return result_of(from_f16(x.a));
}

INLINE uint32_t f32_to_f16(struct sources x)
{
    return to_f16(float_in(x.a));
}

INLINE uint32_t f32_to_f16x2(struct sources x)
{
    return to_f16(float_in(x.a)) << 16 | to_f16(float_in(x.b));
}

INLINE uint32_t bf16_to_f32(struct sources x)
{
    return x.a << 16;
}

INLINE uint32_t f32_to_bf16(struct sources x)
{
    return to_bf16(float_in(x.a));
}

INLINE uint32_t f32_to_bf16x2(struct sources x)
{
    return to_bf16(float_in(x.a)) << 16 | to_bf16(float_in(x.b));
}

INLINE uint32_t f32_to_tf32(struct sources x)
{
    return (x.a + 0x1000) & -0x2000;
}

INLINE struct halves f32_to_f64(struct sources x)
{
    return halves_of(f64_bits(float_in(flushed(x.a, x.detail))));
}

INLINE uint32_t f64_to_f32(struct sources x)
{
    return word_of((float)double_in(x.a, x.upper_a));
}

INLINE uint32_t takes_nan(struct sources x, struct halves result)
{
    (void)result;
    return magnitude_of(x.a) > F32_INFINITY;
}

INLINE uint32_t gives_nan(struct sources x, struct halves result)
{
    (void)x;
    return magnitude_of(result.lower) > F32_INFINITY;
}

NARROW(copy)
WIDE(copy_64)
NARROW(pack)
WIDE(pack_64)
WIDE(set_upper_half)
NARROW(resize)
WIDE(widen)
NARROW(signed_to_f32)
NARROW(u32_to_f32)
WIDE(s32_to_f64)
NARROW(nearest_whole)
NARROW(whole_below)
NARROW(whole_above)
NARROW(whole_towards_zero)
NARROW_UNLESS(truncate_to_s32, is_beyond_s32)
NARROW_UNLESS(truncate_to_u32, is_beyond_u31)
NARROW_UNLESS(round_to_s32, is_beyond_s32)
NARROW(saturate)
NARROW(f16_to_f32)
NARROW(f32_to_f16)
NARROW(f32_to_f16x2)
NARROW(bf16_to_f32)
NARROW(f32_to_bf16)
NARROW(f32_to_bf16x2)
NARROW_UNLESS(f32_to_tf32, takes_nan)
WIDE_UNLESS(f32_to_f64, takes_nan)
NARROW_UNLESS(f64_to_f32, gives_nan)

static void unpack(struct warp *warp, const struct instruction *in)
{
    const chunk *whole = chunks_of(warp, in->rows[1]);
    bool is_wide = in->op->types[0]->bits == 64;
    struct row lower, upper;
    for (unsigned n = 0; n < CHUNKS; n++) {
        chunks_in(&lower)[n] = whole[n];
        chunks_in(&upper)[n] = is_wide ? whole[CHUNKS + n] : whole[n] >> 16;
    }
    commit(warp, in->operands[0].rows[0], &lower);
    commit(warp, in->operands[0].rows[1], &upper);
}

static ptx_handler *choose_move(struct instruction *in, const struct ptx_program *program)
{
    (void)program;
    const struct operand *to = &in->operands[0], *from = &in->operands[1];
    unsigned bits = in->op->types[0]->bits;
    if (to->count == 1 && from->count == 1)
        return bits == 64 ? copy_64_rows : copy_rows;
    if (bits < 32 || to->count + from->count != 3)
        return NULL;
    if (to->count == 2)
        return unpack;
    in->rows[2] = from->rows[1];
    return bits == 64 ? pack_64_rows : pack_rows;
}

static ptx_handler *choose_window(struct instruction *in, const struct ptx_program *program)
{
    (void)program;
    in->detail = has(in->op, MOD_to) ? 0 : (in->op->space >= SPACE_LOCAL ? LOCAL_WINDOW : SHARED_WINDOW) >> 32;
    return set_upper_half_rows;
}

static uint32_t detail_of(const struct ptx_type *type)
{
    return (type->bits < 32 ? 32 - type->bits : 0) | (type->kind == KIND_SIGNED ? IS_SIGNED : 0);
}

static ptx_handler *choose_from_integer(struct instruction *in, const struct ptx_program *program)
{
    (void)program;
    if (!ptx_has_only_scalars(in))
        return NULL;
    const struct ptx_type *to = in->op->types[0], *from = in->op->types[1];
    in->detail = detail_of(from) | detail_of(to) << 8;
    return to == &ptx_f32     ? signed_to_f32_rows
           : to->bits < 64    ? resize_rows
           : from->bits == 64 ? copy_64_rows
                              : widen_rows;
}

#define ALL_INTEGERS "u8|s8|" INTEGERS

const struct shortcut OWN(convert_shortcuts)[] = {
    {"mov pred|f32|f64|" BITS "|" INTEGERS, NULL, choose_move},
    {"cvta to? global u64", copy_64_rows, NULL},
    {"cvta to? local|param|" ANY_SHARED " u64", NULL, choose_window},
    {"cvt " ALL_INTEGERS " " ALL_INTEGERS, NULL, choose_from_integer},
    {"cvt rn ftz? f32 u8|s8|u16|s16|s32", NULL, choose_from_integer},
    {"cvt rn ftz? f32 u32", u32_to_f32_rows, NULL},
    {"cvt rn f64 s32", s32_to_f64_rows, NULL},
    {"cvt rni ftz? f32 f32", nearest_whole_rows, NULL},
    {"cvt rmi ftz? f32 f32", whole_below_rows, NULL},
    {"cvt rpi ftz? f32 f32", whole_above_rows, NULL},
    {"cvt rzi ftz? f32 f32", whole_towards_zero_rows, NULL},
    {"cvt rzi ftz? s32 f32", truncate_to_s32_rows, NULL},
    {"cvt rzi ftz? u32 f32", truncate_to_u32_rows, NULL},
    {"cvt rni ftz? s32 f32", round_to_s32_rows, NULL},
    {"cvt ftz? sat f32 f32", saturate_rows, NULL},
    {"cvt ftz? f32 f16", f16_to_f32_rows, NULL},
    {"cvt rn f16 f32", f32_to_f16_rows, NULL},
    {"cvt rn f16x2 f32", f32_to_f16x2_rows, NULL},
    {"cvt f32 bf16", bf16_to_f32_rows, NULL},
    {"cvt rn bf16 f32", f32_to_bf16_rows, NULL},
    {"cvt rn bf16x2 f32", f32_to_bf16x2_rows, NULL},
    {"cvt rna tf32 f32", f32_to_tf32_rows, NULL},
    {"cvt ftz? f64 f32", f32_to_f64_rows, NULL},
    {"cvt rn f32 f64", f64_to_f32_rows, NULL},
    {0},
};
