/* The parts of a matrix product. */
#include "vector/product.h"
#include "vector/bitmap.h"
#include "vector/floats.h"

INLINE double from_f32(uint32_t word)
{
    return float_in(word);
}

INLINE double from_tf32(uint32_t word)
{
    return float_in(word & -0x2000);
}

INLINE double from_half(uint32_t word)
{
    return from_f16(word);
}

INLINE double from_brain_half(uint32_t word)
{
    return from_bf16(word);
}

INLINE double from_e5m2(uint32_t word)
{
    return from_f16(word << 8);
}

INLINE double from_e4m3(uint32_t word)
{
    return (word & 0x7f) == 0x7f ? NAN : from_f16((word & 0x80) << 8 | (word & 0x7f) << 7) * 256;
}

INLINE void decode_floats(const uint32_t *restrict words, unsigned bits, double (*convert)(uint32_t),
                          double (*restrict values)[WARP_SIZE])
{
    for (unsigned n = 0; n < 32 / bits; n++)
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)
            values[n][lane] = convert(words[lane] >> n * bits);
}

static void decode_integers(const uint32_t *restrict words, const struct ptx_type *type,
                            double (*restrict values)[WARP_SIZE])
{
    unsigned bits = type->bits;
    uint32_t kept = type->kind == KIND_SIGNED ? UINT32_MAX : low_bits(UINT32_MAX, bits);
    for (unsigned n = 0; n < 32 / bits; n++)
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)
            values[n][lane] = (int32_t)((int32_t)(words[lane] << (32 - bits - n * bits)) >> (32 - bits) & kept);
}

void OWN(decode)(const uint32_t *words, const struct ptx_type *type, double (*values)[WARP_SIZE])
{
    if (type->kind != KIND_FLOAT)
        decode_integers(words, type, values);
    else if (type == &ptx_f32)
        decode_floats(words, 32, from_f32, values);
    else if (type == &ptx_f16)
        decode_floats(words, 16, from_half, values);
    else if (type == &ptx_tf32)
        decode_floats(words, 32, from_tf32, values);
    else if (type == &ptx_e4m3)
        decode_floats(words, 8, from_e4m3, values);
    else if (type->bits == 16)
        decode_floats(words, 16, from_brain_half, values);
    else if (type->bits == 8)
        decode_floats(words, 8, from_e5m2, values);
    else
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)
            values[0][lane] = double_in(words[lane], words[WARP_SIZE + lane]);
}

/* Adding 1.5 * 2^52 leaves a whole number in the low bits. */
INLINE uint32_t to_s32(double value, double least, double most)
{
    value = value > least ? value : least;
    return f64_bits((value < most ? value : most) + 0x1.8p52);
}

void OWN(encode)(const double (*restrict values)[WARP_SIZE], const struct ptx_type *type, bool saturates,
                 uint32_t *restrict words)
{
    double least = saturates ? INT32_MIN : -HUGE_VAL, most = saturates ? INT32_MAX : HUGE_VAL;
    if (type == &ptx_f32)
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)
            words[lane] = result_of((float)values[0][lane] + 0);
    else if (type == &ptx_f16)
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)
            words[lane] = to_f16((float)values[0][lane] + 0) | to_f16((float)values[1][lane] + 0) << 16;
    else if (type->kind != KIND_FLOAT)
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)
            words[lane] = to_s32(values[0][lane], least, most);
    else
        for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
            words[lane] = f64_bits(values[0][lane]);
            words[WARP_SIZE + lane] = f64_bits(values[0][lane]) >> 32;
        }
}

void OWN(arrange)(const struct strip *restrict strip, unsigned steps, struct columns *restrict columns)
{
    for (unsigned step = 0; step < steps; step++)
        for (unsigned t = 0; t < 4; t++)
            for (unsigned column = 0; column < 8; column++)
                columns->values[4 * step + t][column % 2][column / 2] = strip->values[step][4 * column + t];
}

typedef double quad __attribute__((vector_size(32), aligned(8)));

#ifndef FOR_AVX2
/* The NaN that a device makes of numbers is x86's, and not that of other processors. */
static double fused(double a, double b, double c)
{
    double sum = fma(a, b, c);
    return isnan(sum) && !isnan(a) && !isnan(b) && !isnan(c) ? as_f64(F64_NAN) : sum;
}
#endif

/* A product of narrower floats is exact, so that it does not matter whether the sum is fused. */
INLINE void add_product(quad *sum, double a, const double *b, bool must_fuse)
{
#ifdef FOR_AVX2
    (void)must_fuse;
    *sum = _mm256_fmadd_pd(_mm256_set1_pd(a), *(const quad *)b, *sum);
#else
    for (unsigned i = 0; i < 4; i++)
        (*sum)[i] = must_fuse ? fused(a, b[i], (*sum)[i]) : a * b[i] + (*sum)[i];
#endif
}

void OWN(multiply)(const struct strip *a, const struct columns *b, unsigned steps, bool must_fuse, struct tile *tile)
{
    enum { ROWS = 4 }; /* whose sums stay in the processor's registers */
    for (unsigned first = 0; first < WARP_SIZE; first += 4 * ROWS) {
        quad sums[2][ROWS];
        for (unsigned i = 0; i < 2 * ROWS; i++)
            sums[i % 2][i / 2] = *(const quad *)&tile->values[i % 2][first + i / 2 * 4];
        for (unsigned k = 0; k < 4 * steps; k++) {
            const double *of_a = &a->values[k / 4][first + k % 4];
            for (size_t i = 0; i < 2 * ROWS; i++)
                add_product(&sums[i % 2][i / 2], of_a[i / 2 * 4], b->values[k][i % 2], must_fuse);
        }
        for (unsigned i = 0; i < 2 * ROWS; i++)
            *(quad *)&tile->values[i % 2][first + i / 2 * 4] = sums[i % 2][i / 2];
    }
}

bool OWN(find_matrix_rows)(struct warp *warp, const struct instruction *in, uint32_t lanes, const char **rows)
{
    enum { SIZE = 16 };
    struct location it;
    if (!locate(warp, in, 1, lanes, SIZE, ACCESS_READ, &it) || it.window->kind != WINDOW_SHARED ||
        undefined_lanes(warp, &it, SIZE))
        return false;
    if (is_shadowed(warp, &it))
        ptx_check_reads(warp, &it.at, ACCESS_READ);
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        rows[lane] = it.bytes + it.at.offsets[lane];
    return true;
}
