/*
 * Undefined values in registers, and on their way to and from memory. Each row has a mask of its undefined bits in each
 * lane, and one origin. vector/follow.c takes them through instructions. A register that was never set counts as
 * defined: compilers leave them so on purpose.
 */
#pragma once

#include "engine/access.h"

struct undefined_row {
    _Alignas(32) uint32_t masks[WARP_SIZE];
    uint32_t lanes; /* whose masks are not 0 */
    origin_id origin;
};

/* Null if it is defined in all the lanes. Here and below, a wide row is two. */
static inline const struct undefined_row *undefined_in(const struct warp *warp, uint32_t row, uint32_t lanes)
{
    if (row & ROW_CONSTANT || !(warp->undefined_filter & filter_of_row(row)) || !warp->undefined_rows)
        return NULL;
    const struct undefined_row *it = &warp->undefined_rows[row / ROW_BYTES];
    return it->lanes & lanes ? it : NULL;
}

/* Sets those lanes of the row. With no masks they are defined. */
void ptx_mark_row(struct warp *warp, uint32_t row, uint32_t lanes, const uint32_t masks[WARP_SIZE], origin_id origin);

/* The same for one lane, in both halves of a wide row. */
void ptx_mark_lane(struct warp *warp, uint32_t row, unsigned lane, uint64_t mask, origin_id origin);

/* Its mask. If that is not 0, it sets the origin. */
uint64_t ptx_undefined_bits(const struct warp *warp, uint32_t row, unsigned lane, origin_id *origin);

/* Makes all of the warp's registers defined. */
void ptx_clear_undefined(struct warp *warp);

/* Between the elements of an operand, of `size` bytes each, and their bytes in memory. */
void ptx_pack_undefined(const struct warp *warp, const struct operand *operand, unsigned lane, unsigned size,
                        struct undefined *value);
void ptx_unpack_undefined(struct warp *warp, const struct operand *operand, unsigned lane, unsigned size,
                          bool is_signed, const struct undefined *value);

/* For the warp's instruction, with an origin that names it if nobody has written the bytes. */
void ptx_load_undefined(struct warp *warp, const struct memory_at *at, unsigned size, struct undefined *value);

/* `value` may be null, for a defined one. */
void ptx_store_undefined(struct warp *warp, unsigned lane, const struct memory_at *at, unsigned size,
                         const struct undefined *value);

/* Into the first operand of the warp's instruction, which is a load. */
void ptx_load_undefined_result(struct warp *warp, unsigned lane, const struct memory_at *at);

/* `use` follows "an undefined value". */
void ptx_report_undefined(struct warp *warp, unsigned lane, origin_id origin, const char *use);

/* Reports it if any of the row's low `bits` are undefined in those lanes. They are then defined, for one report. */
void ptx_demand_defined(struct warp *warp, uint32_t row, unsigned bits, uint32_t lanes, const char *use);

/* A call takes the undefined registers that the callee will overwrite; null if there are none. A return puts back. */
struct saved_undefined *ptx_save_undefined(struct warp *warp, uint32_t lanes, uint32_t rows_size);
void ptx_restore_undefined(struct warp *warp, uint32_t lanes, uint32_t rows_size, const struct saved_undefined *saved);
