/* Floats as the words of a row, with no branches, so that loops over them become vector instructions. */
#pragma once

#include "isa/floats.h"
#include "vector/vector.h"

#include <math.h>

enum { F32_NAN = INT32_MAX, F32_MAGNITUDE = INT32_MAX, F32_INFINITY = 0x7f800000, F32_LEAST_NORMAL = 0x00800000 };
enum { HALF_NAN = 0x7fff };

INLINE float float_in(uint32_t word)
{
    return (union {
               uint32_t word;
               float value;
           }){word}
        .value;
}

INLINE uint32_t word_of(float value)
{
    return (union {
               float value;
               uint32_t word;
           }){value}
        .word;
}

INLINE double double_in(uint32_t lower, uint32_t upper)
{
    return as_f64(joined(lower, upper));
}

/* A chunk's .f64 values, in the order that the processor finds cheapest. */
typedef double double_chunk __attribute__((vector_size(4 * CHUNK), aligned(8)));
struct doubles {
    double_chunk halves[2];
};

INLINE struct doubles doubles_of(const struct warp *warp, uint32_t row, unsigned n)
{
    chunk lower = chunks_of(warp, row)[n], upper = chunks_of(warp, row)[CHUNKS + n];
#ifdef FOR_AVX2
    return (struct doubles){{(double_chunk)_mm256_unpacklo_epi32((__m256i)lower, (__m256i)upper),
                             (double_chunk)_mm256_unpackhi_epi32((__m256i)lower, (__m256i)upper)}};
#else
    return (struct doubles){{(double_chunk)(chunk){lower[0], upper[0], lower[1], upper[1]},
                             (double_chunk)(chunk){lower[2], upper[2], lower[3], upper[3]}}};
#endif
}

INLINE void split_doubles(struct doubles values, chunk *lower, chunk *upper)
{
    chunk first = (chunk)values.halves[0], second = (chunk)values.halves[1];
#ifdef FOR_AVX2
    *lower = (chunk)_mm256_shuffle_ps((__m256)first, (__m256)second, _MM_SHUFFLE(2, 0, 2, 0));
    *upper = (chunk)_mm256_shuffle_ps((__m256)first, (__m256)second, _MM_SHUFFLE(3, 1, 3, 1));
#else
    *lower = (chunk){first[0], first[2], second[0], second[2]};
    *upper = (chunk){first[1], first[3], second[1], second[3]};
#endif
}

INLINE int32_t magnitude_of(uint32_t word)
{
    return (int32_t)(word & F32_MAGNITUDE);
}

/* With the NaN that a device makes. */
INLINE uint32_t result_of(float value)
{
    return isunordered(value, value) ? F32_NAN : word_of(value);
}

/* `kept` is F32_MAGNITUDE to keep subnormals, or 0 to flush them. */
INLINE uint32_t flushed(uint32_t word, uint32_t kept)
{
    return word & F32_INFINITY ? word : word & (kept | ~F32_MAGNITUDE);
}

/* Of the low 16 bits. A subnormal is computed as a difference, since products of subnormals can be slow. */
INLINE float from_f16(uint32_t half)
{
    uint32_t shifted = (half & 0x7fff) << 13, exponent = half & 0x7c00;
    uint32_t normal = shifted + ((127 - 15) << 23), subnormal = word_of(float_in(normal + (1 << 23)) - 0x1p-14F);
    uint32_t magnitude = exponent == 0x7c00 ? shifted | F32_INFINITY : exponent ? normal : subnormal;
    return float_in(magnitude | (half & 0x8000) << 16);
}

/* To nearest. Adding one half puts a subnormal's last bit into the float's. */
INLINE uint32_t to_f16(float value)
{
    int32_t magnitude = magnitude_of(word_of(value));
    uint32_t subnormal = word_of(float_in(magnitude) + 0.5F) - word_of(0.5F);
    uint32_t normal = ((uint32_t)magnitude - ((127 - 15) << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
    uint32_t rounded = magnitude < (127 - 14) << 23 ? subnormal : normal < 0x7c00 ? normal : 0x7c00;
    return magnitude > F32_INFINITY ? HALF_NAN : rounded | (word_of(value) >> 16 & 0x8000);
}

INLINE float from_bf16(uint32_t half)
{
    return float_in(half << 16);
}

INLINE uint32_t to_bf16(float value)
{
    uint32_t word = word_of(value);
    return magnitude_of(word) > F32_INFINITY ? HALF_NAN : (word + 0x7fff + (word >> 16 & 1)) >> 16;
}
