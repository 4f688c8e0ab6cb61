/*
 * What the shortcuts share. A warp's row is a few chunks, each as wide as the processor's vectors. Arithmetic is plain
 * C for one lane, in loops that the compiler turns into vector instructions.
 */
#pragma once

#include "isa/isa.h"
#include "vector/unit.h"

#ifdef __SSE2__
#include <immintrin.h>
#endif

/* The name of what each build of this folder has its own of. */
#ifdef FOR_AVX2
#define OWN(name) ptx_##name##_avx2
enum { CHUNK = 8 };
#else
#define OWN(name) ptx_##name##_portable
enum { CHUNK = 4 };
#endif

#define INLINE __attribute__((always_inline)) static inline

enum { CHUNKS = WARP_SIZE / CHUNK };
typedef uint32_t chunk __attribute__((vector_size(4 * CHUNK), aligned(4)));
typedef int32_t signed_chunk __attribute__((vector_size(4 * CHUNK), aligned(4)));

INLINE chunk *chunks_of(const struct warp *warp, uint32_t row)
{
    return (chunk *)row_of(warp, row);
}

/* The numbers of the lanes in the nth chunk. */
INLINE chunk lanes_of_chunk(unsigned n)
{
    static const uint32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7};
    return *(const chunk *)numbers + n * CHUNK;
}

/* All ones in those lanes of the nth chunk that the mask has. */
INLINE chunk mask_of_chunk(uint32_t lanes, unsigned n)
{
    chunk bits = 1 << lanes_of_chunk(n);
    return (chunk)((bits & lanes) == bits);
}

INLINE chunk blended(chunk mask, chunk chosen, chunk other)
{
    return (chosen & mask) | (other & ~mask);
}

INLINE chunk greater_of(chunk a, chunk b)
{
#ifdef FOR_AVX2
    return (chunk)_mm256_max_epu32((__m256i)a, (__m256i)b);
#else
    return blended((chunk)(a > b), a, b);
#endif
}

/* A bit for each lane, from the top one of its word. */
INLINE uint32_t top_bits(chunk words)
{
#ifdef FOR_AVX2
    return _mm256_movemask_ps((__m256)words);
#elif defined __SSE2__
    return _mm_movemask_ps((__m128)words);
#else
    uint32_t bits = 0;
    for (unsigned i = 0; i < CHUNK; i++)
        bits |= words[i] >> 31 << i;
    return bits;
#endif
}

INLINE bool is_all_zero(chunk words)
{
#ifdef FOR_AVX2
    return _mm256_testz_si256((__m256i)words, (__m256i)words);
#else
    return top_bits((chunk)(words == 0)) == (1 << CHUNK) - 1;
#endif
}

/* The lanes in which a predicate is true. */
INLINE uint32_t true_lanes(const struct warp *warp, uint32_t row)
{
    uint32_t lanes = 0;
    for (unsigned n = 0; n < CHUNKS; n++)
        lanes |= top_bits(chunks_of(warp, row)[n] << 31) << n * CHUNK;
    return lanes;
}

struct row {
    _Alignas(4 * CHUNK) uint32_t words[WARP_SIZE];
};

INLINE chunk *chunks_in(const struct row *row)
{
    return (chunk *)row->words;
}

INLINE void write_lanes(uint32_t *words, uint32_t lanes, bool is_whole, const chunk *from)
{
    chunk *to = (chunk *)words;
    if (__builtin_expect(is_whole, true))
#pragma GCC unroll 8 /* or else it becomes a copy through memory */
        for (unsigned n = 0; n < CHUNKS; n++)
            to[n] = from[n];
    else
        for (unsigned n = 0; n < CHUNKS; n++)
            to[n] = blended(mask_of_chunk(lanes, n), from[n], to[n]);
}

/* Writes the active lanes, and perhaps those that have exited. */
INLINE void commit(struct warp *warp, uint32_t row, const struct row *result)
{
    write_lanes(row_of(warp, row), warp->active, warp->active == warp->alive, chunks_in(result));
}

INLINE struct row row_of_value(uint32_t value)
{
    struct row row;
    for (unsigned n = 0; n < CHUNKS; n++)
        ((chunk *)row.words)[n] = (chunk){0} + value;
    return row;
}

/* The sources of an instruction in one lane. The upper halves mean something only in operands of 64 bits. */
struct sources {
    uint32_t a, b, c, d;
    uint32_t upper_a, upper_b, upper_c;
    uint32_t detail; /* the instruction's */
};

struct halves {
    uint32_t lower, upper;
};

INLINE struct halves halves_of(uint64_t value)
{
    return (struct halves){value, value >> 32};
}

typedef uint32_t narrow_function(struct sources x);
typedef struct halves wide_function(struct sources x);

/* Not 0 if the function's result is not to be trusted for these sources. */
typedef uint32_t doubt_function(struct sources x, struct halves result);

/* Sets operand 0 to one of the two functions. If there is a doubt in an active lane, the opcode's handler runs. */
INLINE void map_rows(struct warp *warp, const struct instruction *in, narrow_function *narrow, wide_function *wide,
                     doubt_function *doubt)
{
    const uint32_t *a = row_of(warp, in->rows[1]), *b = row_of(warp, in->rows[2]), *c = row_of(warp, in->rows[3]),
                   *d = row_of(warp, in->rows[4]), detail = in->detail;
    struct row lower, upper, doubts;
    for (unsigned i = 0; i < WARP_SIZE; i++) {
        struct sources x = {a[i], b[i], c[i], d[i], a[WARP_SIZE + i], b[WARP_SIZE + i], c[WARP_SIZE + i], detail};
        struct halves result = wide ? wide(x) : (struct halves){narrow(x), 0};
        lower.words[i] = result.lower;
        upper.words[i] = result.upper;
        doubts.words[i] = doubt && doubt(x, result) ? UINT32_MAX : 0;
    }
    uint32_t doubtful = 0;
    for (unsigned n = 0; doubt && n < CHUNKS; n++)
        doubtful |= top_bits(chunks_in(&doubts)[n]) << n * CHUNK;
    if (__builtin_expect(doubtful & warp->active, 0)) {
        in->op->run(warp, in);
        return;
    }
    commit(warp, in->rows[0], &lower);
    if (wide)
        commit(warp, in->rows[0] + ROW_BYTES, &upper);
}

/* Each defines NAME_rows, the handler of a function with a result of up to 32 bits, or of 64. */
#define NARROW_UNLESS(name, doubt)                                           \
    static void name##_rows(struct warp *warp, const struct instruction *in) \
    {                                                                        \
        map_rows(warp, in, name, NULL, doubt);                               \
    }
#define WIDE_UNLESS(name, doubt)                                             \
    static void name##_rows(struct warp *warp, const struct instruction *in) \
    {                                                                        \
        map_rows(warp, in, NULL, name, doubt);                               \
    }
#define NARROW(name) NARROW_UNLESS(name, NULL)
#define WIDE(name) WIDE_UNLESS(name, NULL)

extern const struct shortcut OWN(integer_shortcuts)[], OWN(float_shortcuts)[], OWN(compare_shortcuts)[],
    OWN(convert_shortcuts)[], OWN(memory_shortcuts)[], OWN(atomic_shortcuts)[], OWN(collective_shortcuts)[];
