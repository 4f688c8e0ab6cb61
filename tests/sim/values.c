/* Inputs that are likely to show a mistake: the edges of each type, and numbers near where rounding changes. */
#include "differential.h"

enum { EDGES = 24 };

uint64_t next_random(uint64_t *seed)
{
    uint64_t value = *seed += 0x9e3779b97f4a7c15;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

static uint64_t ones(unsigned count)
{
    return count < 64 ? (1ULL << count) - 1 : UINT64_MAX;
}

static uint64_t edge_integer(const struct ptx_type *type, unsigned index)
{
    uint64_t top = ones(type->bits - 1);
    const uint64_t edges[EDGES] = {0,  1,   2,   7,   8,   15,      16,      31,      32,    33,    63,         64,
                                   65, 255, 256, 257, top, top - 1, top + 1, top + 2, -1ULL, -2ULL, 0x00800000, 0x8000};
    return edges[index];
}

static uint64_t edge_float(const struct ptx_type *type, unsigned index)
{
    uint64_t least_normal = 1ULL << type->fraction_bits, infinity = ones(type->exponent_bits) * least_normal;
    uint64_t one = ones(type->exponent_bits - 1) * least_normal;
    const uint64_t edges[EDGES / 2] = {
        0,   1,       least_normal - 1, least_normal, one - least_normal, one - 1,
        one, one + 1, infinity - 1,     infinity,     infinity + 1,       infinity + least_normal / 2 + 2};
    return edges[index / 2] | (uint64_t)(index % 2) << (type->bits - 1);
}

/* Random, or a run of random bits that is followed by a tie or by what is next to one. */
static uint64_t bit_pattern(unsigned bits, uint64_t *seed)
{
    static const unsigned kept_by_other_types[] = {2, 3, 7, 10, 23};
    uint64_t value = next_random(seed);
    unsigned kept = next_random(seed) % 2 ? kept_by_other_types[next_random(seed) % 5] : next_random(seed) % bits;
    if (next_random(seed) % 3 == 0 || kept >= bits)
        return value & ones(bits);
    unsigned cut = bits - kept;
    value = next_random(seed) % 4 ? value : next_random(seed) % 2 * UINT64_MAX;
    value = (value & ~ones(cut)) | next_random(seed) % 2 << (cut - 1);
    return (value + next_random(seed) % 3 - 1) & ones(bits);
}

static uint64_t random_float(const struct ptx_type *type, uint64_t *seed)
{
    static const int limits[] = {0,   7,  8,  15,  16,  23,  31,  32,   52,   63,  64,
                                 127, -6, -9, -14, -16, -24, -63, -126, -133, -149};
    int64_t bias = (int64_t)ones(type->exponent_bits - 1), nudge = (int64_t)(next_random(seed) % 3) - 1;
    uint64_t way = next_random(seed) % 8;
    int64_t exponent = way < 3   ? bias + (int64_t)(next_random(seed) % 8) - 3
                       : way < 6 ? bias + limits[next_random(seed) % COUNT_OF(limits)] + nudge
                       : way < 7 ? nudge
                                 : (int64_t)next_random(seed);
    uint64_t sign = next_random(seed) % 2 << (type->bits - 1);
    return sign | (exponent & ones(type->exponent_bits)) << type->fraction_bits |
           bit_pattern(type->fraction_bits, seed);
}

static uint64_t random_integer(const struct ptx_type *type, uint64_t *seed)
{
    uint64_t way = next_random(seed) % 8;
    unsigned bits = way < 4 ? (type->bits < 64 ? type->bits : 64) : way < 6 ? 1 + next_random(seed) % 64 : 5;
    uint64_t value = bit_pattern(bits, seed);
    return way == 4 ? -value : value;
}

/* The bits above a narrow type are not all 0, and must be ignored. */
static uint64_t value_of(const struct ptx_type *type, int edge, uint64_t *seed)
{
    if (type->element) {
        uint64_t low = value_of(type->element, edge, seed) & ones(type->element->bits);
        return low | value_of(type->element, edge < 0 ? edge : (7 * edge + 3) % EDGES, seed) << type->element->bits;
    }
    if (type->kind == KIND_PREDICATE)
        return edge < 0 ? next_random(seed) % 2 : (unsigned)edge / 3 % 2;
    if (type->kind == KIND_FLOAT)
        return edge < 0 ? random_float(type, seed) : edge_float(type, edge);
    return edge < 0 ? random_integer(type, seed) : edge_integer(type, edge);
}

void make_values(const struct ptx_type *type, uint64_t columns[COLUMNS][COLUMN_SIZE])
{
    uint64_t seed = type->bits;
    for (int column = 0; column < COLUMNS; column++)
        for (int row = 0; row < COLUMN_SIZE; row++) {
            int edge = column == SOLO         ? (row < EDGES ? row : -1)
                       : row >= EDGES * EDGES ? -1
                       : column == 0          ? row / EDGES
                       : column == 1          ? row % EDGES
                                              : (int)(next_random(&seed) % (EDGES + 8)) - 8;
            columns[column][row] = value_of(type, edge, &seed);
        }
}
