/* Operands, one lane at a time. The handlers in vector/ work on whole rows. */
#pragma once

#include "vector/unit.h"

#include <string.h>

static inline uint32_t *row_of(const struct warp *warp, uint32_t row)
{
    return (uint32_t *)(warp->banks[row & ROW_CONSTANT] + (row & -ROW_BYTES));
}

/* Zeros if the row is not wide. */
static inline const uint32_t *upper_row_of(const struct warp *warp, uint32_t row)
{
    return row_of(warp, row & ROW_WIDE ? row + ROW_BYTES : ROW_ZERO);
}

static inline uint64_t joined(uint32_t low, uint32_t high)
{
    return (uint64_t)high << 32 | low;
}

static inline uint64_t read_row(const struct warp *warp, uint32_t row, unsigned lane)
{
    const uint32_t *words = row_of(warp, row);
    return joined(words[lane], row & ROW_WIDE ? words[WARP_SIZE + lane] : 0);
}

static inline void write_row(struct warp *warp, uint32_t row, unsigned lane, uint64_t value)
{
    uint32_t *words = row_of(warp, row);
    words[lane] = value;
    if (row & ROW_WIDE)
        words[WARP_SIZE + lane] = value >> 32;
}

static inline uint64_t read_operand(const struct warp *warp, const struct instruction *in, unsigned index,
                                    unsigned lane)
{
    return read_row(warp, in->operands[index].row, lane);
}

static inline void write_operand(struct warp *warp, const struct instruction *in, unsigned index, unsigned lane,
                                 uint64_t value)
{
    write_row(warp, in->operands[index].row, lane, value);
}

static inline uint64_t read_element(const struct warp *warp, const struct operand *vector, unsigned index,
                                    unsigned lane)
{
    return read_row(warp, ptx_row_at(vector, index), lane);
}

static inline void write_element(struct warp *warp, const struct operand *vector, unsigned index, unsigned lane,
                                 uint64_t value)
{
    write_row(warp, ptx_row_at(vector, index), lane, value);
}

static inline uint64_t address_in(const struct warp *warp, const struct operand *operand, unsigned lane)
{
    return low_bits(read_row(warp, operand->row, lane) + operand->offset, operand->bits);
}

static inline void fill_lanes(uint32_t words[WARP_SIZE], uint32_t lanes, uint32_t value)
{
    ptx_vector_unit->fill(words, lanes, value);
}

static inline void fill_row(struct warp *warp, uint32_t row, uint32_t lanes, uint64_t value)
{
    fill_lanes(row_of(warp, row), lanes, value);
    if (row & ROW_WIDE)
        fill_lanes(row_of(warp, row + ROW_BYTES), lanes, value >> 32);
}
