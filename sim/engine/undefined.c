#include "engine/undefined.h"

#include "engine/rows.h"

#include <stdio.h>

static uint32_t row_count_of(const struct warp *warp)
{
    return grid_of(warp)->launch.kernel->rows_size / ROW_BYTES + 1;
}

/* Null if nothing needs to change. */
static struct undefined_row *row_to_mark(struct warp *warp, uint32_t row, uint32_t lanes, bool is_undefined)
{
    if (row < ROW_CARRY || !(is_undefined || undefined_in(warp, row, lanes)))
        return NULL;
    if (!warp->undefined_rows)
        warp->undefined_rows = ptx_zeroed_lines(row_count_of(warp) * sizeof *warp->undefined_rows);
    return &warp->undefined_rows[row / ROW_BYTES];
}

static void set_lanes(struct warp *warp, struct undefined_row *it, uint32_t lanes)
{
    unsigned bit = (it - warp->undefined_rows) % FILTER_BITS;
    warp->undefined_counts[bit] += (lanes != 0) - (it->lanes != 0);
    warp->undefined_filter = (warp->undefined_filter & ~(1ULL << bit)) | (uint64_t)(warp->undefined_counts[bit] != 0)
                                                                             << bit;
    it->lanes = lanes;
}

void ptx_mark_row(struct warp *warp, uint32_t row, uint32_t lanes, const uint32_t masks[WARP_SIZE], origin_id origin)
{
    uint32_t undefined = masks ? ptx_vector_unit->nonzero_lanes(masks) & lanes : 0;
    struct undefined_row *it = row_to_mark(warp, row, lanes, undefined);
    if (!it)
        return;
    ptx_vector_unit->copy(it->masks, lanes, masks ? masks : row_of(warp, ROW_ZERO));
    it->origin = undefined ? origin : it->origin;
    set_lanes(warp, it, (it->lanes & ~lanes) | undefined);
}

void ptx_mark_lane(struct warp *warp, uint32_t row, unsigned lane, uint64_t mask, origin_id origin)
{
    for (uint32_t end = row + ptx_row_size(row); row < end; row += ROW_BYTES, mask >>= 32) {
        bool is_undefined = (uint32_t)mask;
        struct undefined_row *it = row_to_mark(warp, row, 1U << lane, is_undefined);
        if (!it)
            continue;
        it->masks[lane] = mask;
        it->origin = is_undefined ? origin : it->origin;
        set_lanes(warp, it, (it->lanes & ~(1U << lane)) | (uint32_t)is_undefined << lane);
    }
}

uint64_t ptx_undefined_bits(const struct warp *warp, uint32_t row, unsigned lane, origin_id *origin)
{
    const struct undefined_row *low = undefined_in(warp, row, 1U << lane);
    const struct undefined_row *high = row & ROW_WIDE ? undefined_in(warp, row + ROW_BYTES, 1U << lane) : NULL;
    if (low || high)
        *origin = (low ? low : high)->origin;
    return joined(low ? low->masks[lane] : 0, high ? high->masks[lane] : 0);
}

void ptx_clear_undefined(struct warp *warp)
{
    for (uint32_t row = 0; warp->undefined_filter; row += ROW_BYTES)
        if (row / ROW_BYTES < row_count_of(warp) && undefined_in(warp, row, UINT32_MAX))
            ptx_mark_row(warp, row, UINT32_MAX, NULL, 0);
}

void ptx_pack_undefined(const struct warp *warp, const struct operand *operand, unsigned lane, unsigned size,
                        struct undefined *value)
{
    value->origin = 0;
    for (unsigned i = 0; warp->undefined_filter && i < operand->count; i++) {
        origin_id origin = 0;
        uint64_t mask = low_bits(ptx_undefined_bits(warp, ptx_row_at(operand, i), lane, &origin), 8 * size);
        memcpy(value->masks + i * size, &mask, size);
        value->origin = mask ? origin : value->origin;
    }
}

void ptx_unpack_undefined(struct warp *warp, const struct operand *operand, unsigned lane, unsigned size,
                          bool is_signed, const struct undefined *value)
{
    origin_id origin = value ? value->origin : 0;
    for (unsigned i = 0; (origin || warp->undefined_filter) && i < operand->count; i++) {
        uint64_t mask = 0;
        if (origin)
            memcpy(&mask, value->masks + i * size, size);
        ptx_mark_lane(warp, ptx_row_at(operand, i), lane, is_signed ? (uint64_t)sign_extended(mask, 8 * size) : mask,
                      origin);
    }
}

/*
 * Their merges compare the key past the end of a tile, and their look-backs combine the values of tiles before the
 * first. Both may branch on that, to the same result either way.
 */
static bool is_read_by_cub(const struct warp *warp, enum space space)
{
    const struct instruction *in = warp->instruction;
    if (space != SPACE_SHARED && !is_for_other_blocks(in->op) && !has(in->op, MOD_relaxed) &&
        !has(in->op, MOD_volatile))
        return false;
    const char *file = ptx_table_find(&in->function->unit->files, in->source.file, ptx_text_of(""));
    return ptx_is_of_cub(grid_of(warp)->launch.kernel->symbol->name) ||
           (file && in->source.line &&
            (strstr(file, "cub/block/") || strstr(file, "cub/warp/") || strstr(file, "cub/thread/")));
}

/* NEVER_WRITTEN if the bytes are to count as defined. */
static origin_id origin_of_read(struct warp *warp, const struct memory_at *at)
{
    struct grid *grid = grid_of(warp);
    const struct ptx_kernel *kernel = grid->launch.kernel;
    const struct symbol *variable = NULL;
    for (size_t i = 0; at->space == SPACE_SHARED && at->offset < kernel->dynamic_offset && i < kernel->place_count; i++)
        variable = kernel->places[i].offset <= at->offset ? kernel->places[i].symbol : variable;
    origin_id *known = ptx_known_origin(warp, at->space == SPACE_GLOBAL  ? (const void *)at->definedness
                                              : at->space == SPACE_LOCAL ? (const void *)kernel
                                                                         : variable);
    if (*known)
        return *known;
    if (is_read_by_cub(warp, at->space))
        return *known = NEVER_WRITTEN;
    char words[700];
    snprintf(words, sizeof words, "a read of bytes that nobody had written, in %s%.600s",
             variable ? "the shared variable " : "",
             variable                    ? ptx_name_symbol(variable->name).text
             : at->space == SPACE_SHARED ? "dynamic shared memory"
             : at->space == SPACE_LOCAL  ? "the thread's local memory"
                                         : ptx_name_memory(grid, at->address).text);
    return *known = ptx_origin_at(warp, words);
}

void ptx_load_undefined(struct warp *warp, const struct memory_at *at, unsigned size, struct undefined *value)
{
    ptx_get_undefined(at->definedness, at->offset, size, value);
    if (value->origin == NEVER_WRITTEN && (value->origin = origin_of_read(warp, at)) == NEVER_WRITTEN)
        value->origin = 0;
}

void ptx_store_undefined(struct warp *warp, unsigned lane, const struct memory_at *at, unsigned size,
                         const struct undefined *value)
{
    ptx_put_undefined(at->definedness, at->offset, size, value);
    if (at->is_external && !at->definedness && value && value->origin &&
        ptx_is_news(warp, PTX_FOUND_UNDEFINED_COPY, NULL))
        ptx_report(warp, lane, PTX_FOUND_UNDEFINED_COPY, NULL,
                   "an undefined value is stored in %s, which the host or another process can read\n  it comes from %s",
                   ptx_name_memory(grid_of(warp), at->address).text, ptx_origin_text(value->origin));
}

void ptx_load_undefined_result(struct warp *warp, unsigned lane, const struct memory_at *at)
{
    const struct instruction *in = warp->instruction;
    const struct ptx_type *type = in->op->types[0];
    unsigned size = element_size_of(in->op);
    struct undefined value;
    ptx_load_undefined(warp, at, size * in->operands[0].count, &value);
    if (value.origin)
        ptx_unpack_undefined(warp, &in->operands[0], lane, size, type->kind == KIND_SIGNED, &value);
}

void ptx_report_undefined(struct warp *warp, unsigned lane, origin_id origin, const char *use)
{
    if (ptx_is_news(warp, PTX_FOUND_UNDEFINED, NULL))
        ptx_report(warp, lane, PTX_FOUND_UNDEFINED, NULL, "an undefined value %s\n  it comes from %s", use,
                   ptx_origin_text(origin));
}

void ptx_demand_defined(struct warp *warp, uint32_t row, unsigned bits, uint32_t lanes, const char *use)
{
    if (!undefined_in(warp, row, lanes) && !(row & ROW_WIDE && undefined_in(warp, row + ROW_BYTES, lanes)))
        return;
    FOR_EACH_LANE (lane, lanes) {
        origin_id origin = 0;
        if (low_bits(ptx_undefined_bits(warp, row, lane, &origin), bits))
            ptx_report_undefined(warp, lane, origin, use);
        ptx_mark_lane(warp, row, lane, 0, 0);
    }
}

struct saved_undefined {
    uint32_t count;
    struct saved_row {
        uint32_t row, masks[WARP_SIZE];
        origin_id origin;
    } rows[];
};

struct saved_undefined *ptx_save_undefined(struct warp *warp, uint32_t lanes, uint32_t rows_size)
{
    uint32_t count = 0, end = ROW_FIRST_REGISTER + rows_size;
    for (uint32_t row = ROW_FIRST_REGISTER; warp->undefined_filter && row < end; row += ROW_BYTES)
        count += undefined_in(warp, row, lanes) != NULL;
    if (!count)
        return NULL;
    struct saved_undefined *saved = ptx_zeroed(1, sizeof *saved + count * sizeof *saved->rows);
    for (uint32_t row = ROW_FIRST_REGISTER; row < end; row += ROW_BYTES) {
        const struct undefined_row *it = undefined_in(warp, row, lanes);
        if (!it)
            continue;
        struct saved_row *to = &saved->rows[saved->count++];
        *to = (struct saved_row){.row = row, .origin = it->origin};
        memcpy(to->masks, it->masks, sizeof to->masks);
        ptx_mark_row(warp, row, lanes, NULL, 0);
    }
    return saved;
}

void ptx_restore_undefined(struct warp *warp, uint32_t lanes, uint32_t rows_size, const struct saved_undefined *saved)
{
    for (uint32_t at = 0; warp->undefined_filter && at < rows_size; at += ROW_BYTES)
        ptx_mark_row(warp, ROW_FIRST_REGISTER + at, lanes, NULL, 0);
    for (uint32_t i = 0; saved && i < saved->count; i++)
        ptx_mark_row(warp, saved->rows[i].row, lanes, saved->rows[i].masks, saved->rows[i].origin);
}
