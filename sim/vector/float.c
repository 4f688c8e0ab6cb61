/* Floating-point arithmetic. */
#include "vector/floats.h"

#include <fenv.h>

INLINE uint32_t add(struct sources x)
{
    return result_of(float_in(x.a) + float_in(x.b));
}

INLINE uint32_t subtract(struct sources x)
{
    return result_of(float_in(x.a) - float_in(x.b));
}

INLINE uint32_t multiply(struct sources x)
{
    return result_of(float_in(x.a) * float_in(x.b));
}

INLINE uint32_t fuse(struct sources x)
{
    return result_of(fmaf(float_in(x.a), float_in(x.b), float_in(x.c)));
}

INLINE uint32_t divide(struct sources x)
{
    return result_of(float_in(x.a) / float_in(x.b));
}

INLINE uint32_t reciprocal(struct sources x)
{
    return result_of(1 / float_in(x.a));
}

/* The functions below have `detail` for flushed(). */

INLINE struct sources with_flushed(struct sources x)
{
    return (struct sources){flushed(x.a, x.detail), flushed(x.b, x.detail), flushed(x.c, x.detail)};
}

INLINE uint32_t flushing(narrow_function *function, struct sources x)
{
    return flushed(function(with_flushed(x)), x.detail);
}

INLINE uint32_t add_flushed(struct sources x)
{
    return flushing(add, x);
}

INLINE uint32_t subtract_flushed(struct sources x)
{
    return flushing(subtract, x);
}

INLINE uint32_t multiply_flushed(struct sources x)
{
    return flushing(multiply, x);
}

INLINE uint32_t fuse_flushed(struct sources x)
{
    return flushing(fuse, x);
}

INLINE uint32_t divide_flushed(struct sources x)
{
    return flushing(divide, x);
}

INLINE uint32_t reciprocal_flushed(struct sources x)
{
    return flushing(reciprocal, x);
}

/* A device flushes some of what rounds up to the least normal number. */
INLINE uint32_t is_least_normal(struct sources x, struct halves result)
{
    (void)x;
    return magnitude_of(result.lower) == F32_LEAST_NORMAL;
}

INLINE uint32_t divide_fast(struct sources x)
{
    return divide_flushed(x);
}

/* GCC does not put the `or` of two comparisons into vectors, so the second is the sign of a difference. */
INLINE uint32_t has_huge_divisor(struct sources x, struct halves result)
{
    return is_least_normal(x, result) + (((127 + 126) << 23) - magnitude_of(x.b)) / 0x80000000;
}

INLINE uint32_t square_root(struct sources x)
{
    return result_of(sqrtf(float_in(flushed(x.a, x.detail))));
}

INLINE uint32_t reciprocal_root(struct sources x)
{
    return result_of((float)(1 / sqrt((double)float_in(flushed(x.a, x.detail)))));
}

/* The series of e^(f ln 2), for the part f that is left of the nearest whole number, is right to 2^-36. */
INLINE uint32_t power_of_two(struct sources x)
{
    float given = float_in(x.a), bounded = given > -200 ? given : -200;
    bounded = bounded < 200 ? bounded : 200;
    float whole = bounded + 0x1.8p23F - 0x1.8p23F;
    double rest = (double)(bounded - whole) * M_LN2, sum = 1;
    for (int term = 9; term > 0; term--)
        sum = 1 + sum * (rest * (1.0 / term));
    int32_t half = (int32_t)whole >> 1;
    sum *= (double)float_in((uint32_t)(127 + half) << 23) *
           (double)float_in((uint32_t)(127 + (int32_t)whole - half) << 23);
    return isunordered(given, given) ? F32_NAN : flushed(word_of((float)sum), x.detail);
}

INLINE uint32_t logarithm(struct sources x)
{
    return result_of(log2f(float_in(flushed(x.a, x.detail))));
}

INLINE uint32_t sine(struct sources x)
{
    return result_of(sinf(float_in(flushed(x.a, 0))));
}

INLINE uint32_t cosine(struct sources x)
{
    return result_of(cosf(float_in(x.a)));
}

INLINE uint32_t absolute(struct sources x)
{
    return result_of(fabsf(float_in(flushed(x.a, x.detail))));
}

INLINE uint32_t negate(struct sources x)
{
    return result_of(-float_in(flushed(x.a, x.detail)));
}

/* Of two that are equal, only the signs of zeros can differ. */
INLINE uint32_t least(struct sources x)
{
    x = with_flushed(x);
    float a = float_in(x.a), b = float_in(x.b);
    return a == b ? x.a | x.b : result_of((a < b) | isunordered(b, b) ? a : b);
}

INLINE uint32_t most(struct sources x)
{
    x = with_flushed(x);
    float a = float_in(x.a), b = float_in(x.b);
    return a == b ? x.a & x.b : result_of((a > b) | isunordered(b, b) ? a : b);
}

INLINE uint32_t copy_sign(struct sources x)
{
    return (x.a & ~F32_MAGNITUDE) | (x.b & F32_MAGNITUDE);
}

INLINE double add_64(double a, double b, double c)
{
    return (void)c, a + b;
}

INLINE double subtract_64(double a, double b, double c)
{
    return (void)c, a - b;
}

INLINE double multiply_64(double a, double b, double c)
{
    return (void)c, a * b;
}

INLINE double fuse_64(double a, double b, double c)
{
    return fma(a, b, c);
}

INLINE double divide_64(double a, double b, double c)
{
    return (void)c, a / b;
}

INLINE double square_root_64(double a, double b, double c)
{
    return (void)b, (void)c, sqrt(a);
}

INLINE double negate_64(double a, double b, double c)
{
    return (void)b, (void)c, -a;
}

INLINE double absolute_64(double a, double b, double c)
{
    return (void)b, (void)c, fabs(a);
}

/* Which NaN an .f64 gives depends on its sources, so the opcode's handler makes those. */
INLINE void map_doubles(struct warp *warp, const struct instruction *in, double (*function)(double, double, double))
{
    struct row lower, upper;
    uint32_t not_finite = 0;
    for (unsigned n = 0; n < CHUNKS; n++) {
        struct doubles a = doubles_of(warp, in->rows[1], n), b = doubles_of(warp, in->rows[2], n),
                       c = doubles_of(warp, in->rows[3], n);
        for (unsigned half = 0; half < 2; half++)
            for (unsigned i = 0; i < CHUNK / 2; i++)
                a.halves[half][i] = function(a.halves[half][i], b.halves[half][i], c.halves[half][i]);
        split_doubles(a, &chunks_in(&lower)[n], &chunks_in(&upper)[n]);
        not_finite |= top_bits((chunks_in(&upper)[n] & F32_MAGNITUDE) + 0x00100000) << n * CHUNK;
    }
    if (not_finite & warp->active) {
        in->op->run(warp, in);
        return;
    }
    commit(warp, in->rows[0], &lower);
    commit(warp, in->rows[0] + ROW_BYTES, &upper);
}

#define DOUBLE(name)                                                         \
    static void name##_rows(struct warp *warp, const struct instruction *in) \
    {                                                                        \
        map_doubles(warp, in, name);                                         \
    }

/*
 * A float has more than twice the bits of a half, so a sum or a product may be rounded twice. A fused sum may not. If
 * it is inexact, its neighbour with an odd last bit stands for it, which no tie can be.
 */
INLINE float sum_rounded_to_odd(float a, float b)
{
    float sum = a + b, of_b = sum - a, error = (a - (sum - of_b)) + (b - of_b);
    uint32_t word = word_of(sum), is_inexact = (error < 0) | (error > 0);
    return float_in((word - (is_inexact & (word ^ word_of(error)) >> 31)) | is_inexact);
}

INLINE uint32_t in_both_halves(narrow_function *function, struct sources x)
{
    return function(x) | function((struct sources){x.a >> 16, x.b >> 16, x.c >> 16}) << 16;
}

INLINE uint32_t add_f16(struct sources x)
{
    return to_f16(from_f16(x.a) + from_f16(x.b));
}

INLINE uint32_t subtract_f16(struct sources x)
{
    return to_f16(from_f16(x.a) - from_f16(x.b));
}

INLINE uint32_t multiply_f16(struct sources x)
{
    return to_f16(from_f16(x.a) * from_f16(x.b));
}

INLINE uint32_t fuse_f16(struct sources x)
{
    return to_f16(sum_rounded_to_odd(from_f16(x.a) * from_f16(x.b), from_f16(x.c)));
}

INLINE uint32_t add_f16x2(struct sources x)
{
    return in_both_halves(add_f16, x);
}

INLINE uint32_t subtract_f16x2(struct sources x)
{
    return in_both_halves(subtract_f16, x);
}

INLINE uint32_t multiply_f16x2(struct sources x)
{
    return in_both_halves(multiply_f16, x);
}

INLINE uint32_t fuse_f16x2(struct sources x)
{
    return in_both_halves(fuse_f16, x);
}

INLINE uint32_t add_bf16(struct sources x)
{
    return to_bf16(from_bf16(x.a) + from_bf16(x.b));
}

INLINE uint32_t subtract_bf16(struct sources x)
{
    return to_bf16(from_bf16(x.a) - from_bf16(x.b));
}

INLINE uint32_t multiply_bf16(struct sources x)
{
    return to_bf16(from_bf16(x.a) * from_bf16(x.b));
}

INLINE uint32_t fuse_bf16(struct sources x)
{
    return to_bf16(sum_rounded_to_odd(from_bf16(x.a) * from_bf16(x.b), from_bf16(x.c)));
}

/* A float does not hold every product of two .bf16. */
INLINE uint32_t has_extreme_product(struct sources x, struct halves result)
{
    (void)result;
    float a = from_bf16(x.a), b = from_bf16(x.b), product = fabsf(a * b);
    return (a != 0) & (b != 0) & !((product > 0x1p-100F) & (product < 0x1p100F));
}

INLINE uint32_t add_bf16x2(struct sources x)
{
    return in_both_halves(add_bf16, x);
}

INLINE uint32_t subtract_bf16x2(struct sources x)
{
    return in_both_halves(subtract_bf16, x);
}

INLINE uint32_t multiply_bf16x2(struct sources x)
{
    return in_both_halves(multiply_bf16, x);
}

INLINE uint32_t fuse_bf16x2(struct sources x)
{
    return in_both_halves(fuse_bf16, x);
}

INLINE uint32_t has_extreme_products(struct sources x, struct halves result)
{
    return has_extreme_product(x, result) | has_extreme_product((struct sources){x.a >> 16, x.b >> 16}, result);
}

NARROW(add)
NARROW(subtract)
NARROW(multiply)
NARROW(fuse)
NARROW(divide)
NARROW(add_flushed)
NARROW(subtract_flushed)
NARROW_UNLESS(multiply_flushed, is_least_normal)
NARROW_UNLESS(fuse_flushed, is_least_normal)
NARROW_UNLESS(divide_flushed, is_least_normal)
NARROW_UNLESS(reciprocal_flushed, is_least_normal)
NARROW_UNLESS(divide_fast, has_huge_divisor)
NARROW(square_root)
NARROW(reciprocal_root)
NARROW(power_of_two)
NARROW(logarithm)
NARROW(sine)
NARROW(cosine)
NARROW(absolute)
NARROW(negate)
NARROW(least)
NARROW(most)
NARROW(copy_sign)
DOUBLE(add_64)
DOUBLE(subtract_64)
DOUBLE(multiply_64)
DOUBLE(fuse_64)
DOUBLE(divide_64)
DOUBLE(square_root_64)
DOUBLE(negate_64)
DOUBLE(absolute_64)
NARROW(add_f16)
NARROW(subtract_f16)
NARROW(multiply_f16)
NARROW(fuse_f16)
NARROW(add_f16x2)
NARROW(subtract_f16x2)
NARROW(multiply_f16x2)
NARROW(fuse_f16x2)
NARROW(add_bf16)
NARROW(subtract_bf16)
NARROW_UNLESS(multiply_bf16, has_extreme_product)
NARROW_UNLESS(fuse_bf16, has_extreme_product)
NARROW(add_bf16x2)
NARROW(subtract_bf16x2)
NARROW_UNLESS(multiply_bf16x2, has_extreme_products)
NARROW_UNLESS(fuse_bf16x2, has_extreme_products)

/* The handler is called through a pointer, so that the compiler keeps its arithmetic between the changes of mode. */
static void round_directed(struct warp *warp, const struct instruction *in, ptx_handler *volatile handler)
{
#ifdef __SSE2__ /* fesetround() sets the x87's mode too, which takes long */
    static const unsigned modes[] = {
        [ROUND_ZERO] = _MM_ROUND_TOWARD_ZERO, [ROUND_DOWN] = _MM_ROUND_DOWN, [ROUND_UP] = _MM_ROUND_UP};
    unsigned nearest = _mm_getcsr();
    _mm_setcsr(nearest | modes[in->op->rounding]);
    handler(warp, in);
    _mm_setcsr(nearest);
#else
    static const int modes[] = {[ROUND_ZERO] = FE_TOWARDZERO, [ROUND_DOWN] = FE_DOWNWARD, [ROUND_UP] = FE_UPWARD};
    fesetround(modes[in->op->rounding]);
    handler(warp, in);
    fesetround(FE_TONEAREST);
#endif
}

static void add_directed(struct warp *warp, const struct instruction *in)
{
    round_directed(warp, in, add_flushed_rows);
}

static void multiply_directed(struct warp *warp, const struct instruction *in)
{
    round_directed(warp, in, multiply_flushed_rows);
}

static void fuse_directed(struct warp *warp, const struct instruction *in)
{
    round_directed(warp, in, fuse_flushed_rows);
}

const struct shortcut OWN(float_shortcuts)[] = {
    {"add rn? f32", add_rows, NULL},
    {"sub rn? f32", subtract_rows, NULL},
    {"mul rn? f32", multiply_rows, NULL},
    {"fma|mad rn f32", fuse_rows, NULL},
    {"div rn|full f32", divide_rows, NULL},
    {"add rn? ftz f32", add_flushed_rows, NULL},
    {"sub rn? ftz f32", subtract_flushed_rows, NULL},
    {"mul rn? ftz f32", multiply_flushed_rows, NULL},
    {"fma|mad rn ftz f32", fuse_flushed_rows, NULL},
    {"div rn|full ftz f32", divide_flushed_rows, NULL},
    {"add rz|rm|rp ftz? f32", add_directed, NULL},
    {"mul rz|rm|rp ftz? f32", multiply_directed, NULL},
    {"fma|mad rz|rm|rp ftz? f32", fuse_directed, NULL},
    {"div approx ftz? f32", divide_fast_rows, NULL},
    {"rcp rn|approx ftz? f32", reciprocal_flushed_rows, NULL},
    {"sqrt rn|approx ftz? f32", square_root_rows, NULL},
    {"rsqrt approx ftz? f32", reciprocal_root_rows, NULL},
    {"ex2 approx ftz? f32", power_of_two_rows, NULL},
    {"lg2 approx ftz? f32", logarithm_rows, NULL},
    {"sin approx ftz? f32", sine_rows, NULL},
    {"cos approx ftz? f32", cosine_rows, NULL},
    {"abs ftz? f32", absolute_rows, NULL},
    {"neg ftz? f32", negate_rows, NULL},
    {"min ftz? f32", least_rows, NULL},
    {"max ftz? f32", most_rows, NULL},
    {"copysign f32", copy_sign_rows, NULL},

    {"add rn? f64", add_64_rows, NULL},
    {"sub rn? f64", subtract_64_rows, NULL},
    {"mul rn? f64", multiply_64_rows, NULL},
    {"fma|mad rn f64", fuse_64_rows, NULL},
    {"div rn f64", divide_64_rows, NULL},
    {"sqrt rn f64", square_root_64_rows, NULL},
    {"neg f64", negate_64_rows, NULL},
    {"abs f64", absolute_64_rows, NULL},

    {"add rn? f16", add_f16_rows, NULL},
    {"sub rn? f16", subtract_f16_rows, NULL},
    {"mul rn? f16", multiply_f16_rows, NULL},
    {"fma rn f16", fuse_f16_rows, NULL},
    {"add rn? f16x2", add_f16x2_rows, NULL},
    {"sub rn? f16x2", subtract_f16x2_rows, NULL},
    {"mul rn? f16x2", multiply_f16x2_rows, NULL},
    {"fma rn f16x2", fuse_f16x2_rows, NULL},
    {"add rn? bf16", add_bf16_rows, NULL},
    {"sub rn? bf16", subtract_bf16_rows, NULL},
    {"mul rn? bf16", multiply_bf16_rows, NULL},
    {"fma rn bf16", fuse_bf16_rows, NULL},
    {"add rn? bf16x2", add_bf16x2_rows, NULL},
    {"sub rn? bf16x2", subtract_bf16x2_rows, NULL},
    {"mul rn? bf16x2", multiply_bf16x2_rows, NULL},
    {"fma rn bf16x2", fuse_bf16x2_rows, NULL},
    {0},
};
