/* setp and selp. A predicate is the lowest bit of its word. */
#include "vector/floats.h"

/* `detail` has the outcomes that count as true. Above them is what turns the sources into signed words. */
enum { IS_UNSIGNED = INT32_MIN, KEEPS_SUBNORMALS = 1 << 4, IS_SHORT = 16 << 8 };

INLINE uint32_t truth(uint32_t detail, bool is_less, bool is_equal, bool is_greater)
{
    uint32_t otherwise = -(uint32_t)((detail & UNORDERED) != 0);
    return otherwise ^ (-(uint32_t)is_less & (otherwise ^ -(uint32_t)((detail & LESS) != 0))) ^
           (-(uint32_t)is_equal & (otherwise ^ -(uint32_t)((detail & EQUAL) != 0))) ^
           (-(uint32_t)is_greater & (otherwise ^ -(uint32_t)((detail & GREATER) != 0)));
}

INLINE int32_t as_signed(uint32_t word, uint32_t detail)
{
    return (int32_t)(word << (detail >> 8 & 16) ^ (detail & IS_UNSIGNED));
}

INLINE uint32_t compare_integers(struct sources x)
{
    int32_t a = as_signed(x.a, x.detail), b = as_signed(x.b, x.detail);
    return truth(x.detail, a < b, a == b, false);
}

INLINE uint32_t compare_64(struct sources x)
{
    int32_t a = as_signed(x.upper_a, x.detail), b = as_signed(x.upper_b, x.detail);
    return truth(x.detail, (a < b) | ((a == b) & (x.a < x.b)), (a == b) & (x.a == x.b), false);
}

INLINE uint32_t compare_f32(struct sources x)
{
    uint32_t kept = x.detail & KEEPS_SUBNORMALS ? F32_MAGNITUDE : 0;
    float a = float_in(flushed(x.a, kept)), b = float_in(flushed(x.b, kept));
    return truth(x.detail, a < b, a == b, b < a);
}

static void compare_f64_rows(struct warp *warp, const struct instruction *in)
{
    struct row result;
    for (unsigned n = 0; n < CHUNKS; n++) {
        struct doubles a = doubles_of(warp, in->rows[1], n), b = doubles_of(warp, in->rows[2], n);
        for (unsigned half = 0; half < 2; half++) {
            double_chunk left = a.halves[half], right = b.halves[half];
            chunk outcome =
                ((chunk)(left < right) & LESS) | ((chunk)(left == right) & EQUAL) | ((chunk)(left > right) & GREATER);
            a.halves[half] = (double_chunk)(((outcome | ((chunk)(outcome == 0) & UNORDERED)) & in->detail) != 0);
        }
        split_doubles(a, &chunks_in(&result)[n], &(chunk){0});
    }
    commit(warp, in->rows[0], &result);
}

INLINE uint32_t choose_word(struct sources x)
{
    return x.c & 1 ? x.a : x.b;
}

INLINE struct halves choose_64(struct sources x)
{
    return (struct halves){choose_word(x), x.c & 1 ? x.upper_a : x.upper_b};
}

NARROW(compare_integers)
NARROW(compare_64)
NARROW(compare_f32)
NARROW(choose_word)
WIDE(choose_64)

/* For integers, "neither less nor equal" takes the place of UNORDERED. */
static ptx_handler *choose_comparison(struct instruction *in, const struct ptx_program *program)
{
    (void)program;
    if (!ptx_has_only_scalars(in))
        return NULL;
    const struct ptx_type *type = in->op->types[0];
    in->detail = ptx_outcomes_of(in->op);
    if (type->kind == KIND_FLOAT) {
        in->detail |= has(in->op, MOD_ftz) ? 0 : KEEPS_SUBNORMALS;
        return type->bits == 64 ? compare_f64_rows : compare_f32_rows;
    }
    in->detail |= (in->detail & GREATER ? UNORDERED : 0) | (type->kind == KIND_SIGNED ? 0 : IS_UNSIGNED) |
                  (type->bits == 16 ? IS_SHORT : 0);
    return type->bits == 64 ? compare_64_rows : compare_integers_rows;
}

const struct shortcut OWN(compare_shortcuts)[] = {
    {"setp eq|ne|lt|le|gt|ge|lo|ls|hi|hs|equ|neu|ltu|leu|gtu|geu|num|nan ftz? f32|f64|" BITS "|" INTEGERS, NULL,
     choose_comparison},
    {"selp b16|u16|s16|b32|u32|s32|f32", choose_word_rows, NULL},
    {"selp b64|u64|s64|f64", choose_64_rows, NULL},
    {0},
};
