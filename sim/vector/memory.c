/* Loads and stores. */
#include "vector/shadow.h"

/* `detail` has the access's strength, and for a type of 8 or 16 bits whether it is signed. */
enum { EXTENDS_SIGN = 4 };

enum { MOST_WORDS = 4 };

/* The rows that hold the words of a value, from the lowest. A part of 8 or 16 bits counts as a word. */
INLINE uint32_t row_of_word(const struct operand *value, unsigned index)
{
    return value->is_wide ? ptx_row_at(value, index / 2) + index % 2 * ROW_BYTES : ptx_row_at(value, index);
}

/* Each lane has `count` parts of that size. */
INLINE void gather(const struct location *it, unsigned size, unsigned count, struct row *parts)
{
    if (size * count != 4 && is_consecutive(it)) {
        const char *bytes = it->bytes + it->at.offsets[0];
        for (size_t lane = 0; lane < WARP_SIZE; lane++)
            for (unsigned i = 0; i < count; i++)
                parts[i].words[lane] = word_at(bytes + (lane * count + i) * size, size);
        return;
    }
    for (unsigned i = 0; i < count; i++)
        for (unsigned n = 0; n < CHUNKS; n++)
            chunks_in(&parts[i])[n] = gather_chunk(it, n, size, i * size);
}

INLINE void commit_parts(struct warp *warp, const struct instruction *in, unsigned size, unsigned count,
                         struct row *parts)
{
    for (unsigned i = 0; i < count; i++) {
        for (unsigned n = 0; size < 4 && in->detail & EXTENDS_SIGN && n < CHUNKS; n++)
            chunks_in(&parts[i])[n] =
                (chunk)((signed_chunk)(chunks_in(&parts[i])[n] << (32 - 8 * size)) >> (32 - 8 * size));
        commit(warp, count == 1 ? in->rows[0] : row_of_word(&in->operands[0], i), &parts[i]);
    }
}

/* Of a strong access. */
INLINE bool needs_each_lane(const struct warp *warp, const struct location *it)
{
    return is_global(it) ? warp->checks_races : may_synchronise(warp);
}

static __attribute__((noinline)) void load_undefined(struct warp *warp, const struct location *it, uint32_t lanes)
{
    FOR_EACH_LANE (lane, lanes) {
        struct memory_at at = start_of(warp, it);
        at.offset += it->at.offsets[lane];
        at.address += it->at.offsets[lane];
        ptx_load_undefined_result(warp, lane, &at);
    }
}

INLINE void check_definedness(struct warp *warp, const struct location *it, unsigned size)
{
    uint32_t lanes = undefined_lanes(warp, it, size);
    if (__builtin_expect(lanes != 0, false))
        load_undefined(warp, it, lanes);
}

INLINE void load(struct warp *warp, const struct instruction *in, unsigned size, unsigned count)
{
    struct location it;
    struct row parts[MOST_WORDS];
    int access = (int)in->detail & ACCESS_STRONG;
    if (!locate(warp, in, 1, warp->active, size * count, access, &it) || (access && needs_each_lane(warp, &it))) {
        in->op->run(warp, in);
        return;
    }
    if (access && ptx_strength_of(in->op))
        ptx_note_poll(warp, true);
    check_definedness(warp, &it, size * count);
    if (it.window->log)
        check_global_reads(warp, &it, size * count);
    if (is_shadowed(warp, &it))
        ptx_check_reads(warp, &it.at, access);
    gather(&it, size, count, parts);
    commit_parts(warp, in, size, count, parts);
    if (access && is_global(&it)) {
        ptx_note_global_poll(warp, it.window->is_external);
        ptx_order_host_accesses();
    }
}

/* A kernel's parameter is the same in all lanes, and its bounds were checked when the handler was chosen. */
static void load_parameter(struct warp *warp, const struct instruction *in)
{
    const struct operand *result = &in->operands[0];
    const struct ptx_type *type = in->op->types[0];
    const char *bytes = warp->worker->grid->params + in->detail;
    for (unsigned i = 0; i < result->count; i++, bytes += type->bits / 8) {
        uint64_t value = extended(load_bytes(bytes, type->bits / 8), type);
        uint32_t row = ptx_row_at(result, i);
        for (unsigned half = 0; half < (row & ROW_WIDE ? 2 : 1); half++, value >>= 32) {
            struct row words = row_of_value(value);
            commit(warp, row + half * ROW_BYTES, &words);
        }
    }
}

/* Tells whether the bytes were the same before. A stream that waits for a word must never see a part of it. */
INLINE bool put_parts(char *bytes, const uint32_t *const *parts, unsigned lane, unsigned size, unsigned count)
{
    unsigned step = size * count < 8 ? size * count : 8;
    uint64_t words[MOST_WORDS / 2] = {0};
    bool is_same = true;
    for (unsigned i = 0; i < count; i++)
        words[i * size / 8] |= low_bits(parts[i][lane], 8 * size) << 8 * (i * size % 8);
    for (unsigned at = 0; at < size * count; at += step) {
        is_same &= load_bytes(bytes + at, step) == words[at / 8];
        store_bytes(bytes + at, step, words[at / 8]);
    }
    return is_same;
}

/* The lanes that would store the bytes that are there. */
INLINE uint32_t unchanged_lanes(const struct location *it, const uint32_t *const *parts, unsigned size, unsigned count)
{
    struct row old[MOST_WORDS];
    uint32_t lanes = 0;
    gather(it, size, count, old);
    for (unsigned n = 0; n < CHUNKS; n++) {
        chunk changes = {0};
        for (unsigned i = 0; i < count; i++)
            changes |= chunks_in(&old[i])[n] ^ ((const chunk *)parts[i])[n];
        lanes |= top_bits((chunk)(changes << (32 - 8 * size) == 0)) << n * CHUNK;
    }
    return lanes & it->at.lanes;
}

/* Gives the lanes to log. */
static uint32_t touch_stored(struct warp *warp, struct global_access access, uint32_t unchanged)
{
    uint32_t changed = access.lanes & ~unchanged;
    if ((access.lanes = unchanged))
        ptx_touch(warp, &access, PTX_REWRITE);
    return (access.lanes = changed) ? ptx_touch(warp, &access, PTX_WRITE) : 0;
}

INLINE void put_lanes(const struct location *it, const uint32_t *const *parts, unsigned size, unsigned count)
{
    if (size == 4 && count == 1 && it->at.lanes == UINT32_MAX && is_consecutive(it))
        memcpy(it->bytes + it->at.offsets[0], parts[0], ROW_BYTES);
    else
        FOR_EACH_LANE (lane, it->at.lanes)
            put_parts(it->bytes + it->at.offsets[lane], parts, lane, size, count);
}

/* To global memory. If the log goes on, no other thread has touched these bytes, and so it needs no lock. */
INLINE bool store_logged(struct warp *warp, const struct location *it, const struct global_access *access,
                         const uint32_t *const *parts, unsigned size, unsigned count)
{
    uint32_t logged = touch_stored(warp, *access, unchanged_lanes(it, parts, size, count));
    if (has_cells(access->shadow))
        return false;
    put_lanes(it, parts, size, count);
    if (logged)
        ptx_log_access(warp, access, logged);
    return true;
}

/* A lone worker takes no locks anyway, and so spares scattered lanes the second pass. */
INLINE void store_checked(struct warp *warp, const struct location *it, const uint32_t *const *parts, unsigned size,
                          unsigned count)
{
    struct global_access access = global_access_of(it, warp->active, ACCESS_WRITE);
    if (!has_cells(access.shadow) && (warp->worker->grid->has_helpers || is_consecutive(it)) &&
        store_logged(warp, it, &access, parts, size, count))
        return;
    for (uint32_t left = warp->active; left; left &= ~access.lanes) {
        uint32_t unchanged = 0;
        access.lanes = lock_next_line(warp, it, left);
        FOR_EACH_LANE (lane, access.lanes)
            unchanged |= (uint32_t)put_parts(it->bytes + it->at.offsets[lane], parts, lane, size, count) << lane;
        uint32_t logged = touch_stored(warp, access, unchanged);
        if (logged)
            ptx_log_access(warp, &access, logged);
        else if (has_cells(access.shadow) && (access.lanes != UINT32_MAX || !is_consecutive(it) ||
                                              !claim_untouched(warp, it, size * count, ACCESS_WRITE, ~unchanged)))
            ptx_check_global(warp, &access, unchanged);
    }
    ptx_unlock_line(warp->worker);
}

INLINE void store(struct warp *warp, const struct instruction *in, unsigned size, unsigned count)
{
    struct location it;
    const uint32_t *parts[MOST_WORDS];
    int access = ACCESS_WRITE | ((int)in->detail & ACCESS_STRONG);
    for (unsigned i = 0; i < count; i++)
        parts[i] = row_of(warp, row_of_word(&in->operands[1], i));
    if (!locate(warp, in, 0, warp->active, size * count, access, &it) ||
        (access & ACCESS_STRONG && needs_each_lane(warp, &it))) {
        in->op->run(warp, in);
        return;
    }
    ptx_note_store(warp, in);
    define_lanes(warp, &it, size * count);
    if (is_global(&it)) {
        warp->block->cluster->has_progressed = true;
        if (access & ACCESS_STRONG) {
            ptx_note_global_poll(warp, it.window->is_external);
            ptx_order_host_accesses();
        }
    }
    if (it.window->log) {
        store_checked(warp, &it, parts, size, count);
    } else if (is_shadowed(warp, &it)) {
        uint32_t unchanged = 0;
        FOR_EACH_LANE (lane, warp->active)
            unchanged |= (uint32_t)put_parts(it.bytes + it.at.offsets[lane], parts, lane, size, count) << lane;
        ptx_check_writes(warp, &it.at, access, unchanged);
    } else {
        put_lanes(&it, parts, size, count);
    }
}

/* Defines load_SIZE_COUNT and store_SIZE_COUNT. */
#define LOAD_AND_STORE(size, count)                                                                              \
    __attribute__((noinline)) static void load_##size##_##count(struct warp *warp, const struct instruction *in) \
    {                                                                                                            \
        load(warp, in, size, count);                                                                             \
    }                                                                                                            \
    static void store_##size##_##count(struct warp *warp, const struct instruction *in)                          \
    {                                                                                                            \
        store(warp, in, size, count);                                                                            \
    }

LOAD_AND_STORE(1, 1)
LOAD_AND_STORE(1, 2)
LOAD_AND_STORE(1, 4)
LOAD_AND_STORE(2, 1)
LOAD_AND_STORE(2, 2)
LOAD_AND_STORE(2, 4)
LOAD_AND_STORE(4, 1)
LOAD_AND_STORE(4, 2)
LOAD_AND_STORE(4, 4)

/*
 * The commonest access of all: a whole warp's weak load of one word each, from global memory where it has been before.
 * Unless it is checked, it calls nothing but at its end, so that all stays in the processor's registers.
 */
INLINE void load_whole_warp(struct warp *warp, const struct instruction *in, bool is_checked)
{
    const struct window *window = &warp->worker->windows[in->access_number % WINDOWS];
    struct location it;
    if (warp->active != UINT32_MAX || window->instruction != in ||
        !is_within(window, row_of(warp, in->rows[1]), true, UINT32_MAX, 4, &it.at)) {
        load_4_1(warp, in);
        return;
    }
    it.bytes = window->bytes;
    it.window = window;
    it.at.lanes = UINT32_MAX;
    it.at.size = 4;
    if (is_checked)
        check_definedness(warp, &it, 4);
    if (is_checked && window->log)
        check_global_reads(warp, &it, 4);
    chunk *result = chunks_of(warp, in->rows[0]);
    for (unsigned n = 0; n < CHUNKS; n++)
        result[n] = gather_chunk(&it, n, 4, 0);
}

__attribute__((noinline)) static void load_checked_word(struct warp *warp, const struct instruction *in)
{
    load_whole_warp(warp, in, true);
}

static void load_global_word(struct warp *warp, const struct instruction *in)
{
    if (warp->checks_races || warp->checks_undefined)
        load_checked_word(warp, in);
    else
        load_whole_warp(warp, in, false);
}

/* Code that passes a flag with its value in one vector says .cg or more. Those go through the lock of wide accesses. */
static ptx_handler *choose_access(struct instruction *in, struct operand *value, ptx_handler *const handlers[3][3])
{
    const struct opcode *op = in->op;
    unsigned bits = op->types[0]->bits, size = bits < 32 ? bits / 8 : 4, count = bits * op->vector / 8 / size;
    bool is_for_others = ptx_strength_of(op) || is_for_other_blocks(op);
    bool is_shared = op->space == SPACE_SHARED;
    if (count > MOST_WORDS || (is_for_others && count > 1 && !is_shared))
        return NULL;
    value->is_wide = bits >= 64;
    in->detail = (is_for_others ? ACCESS_STRONG : 0) | (op->types[0]->kind == KIND_SIGNED ? EXTENDS_SIGN : 0);
    return handlers[size / 2][count / 2];
}

static ptx_handler *choose_parameter(struct instruction *in, const struct ptx_program *program)
{
    const struct operand *address = &in->operands[1];
    const struct function *function = &in->function->function;
    uint64_t offset = ptx_constant_of(program, address) + address->offset - PARAM_START;
    unsigned size = in->op->types[0]->bits / 8 * in->op->vector;
    in->detail = offset;
    return offset < function->params_size && offset + size <= function->params_size && offset % size == 0 &&
                   in->op->types[0]->bits <= 64
               ? load_parameter
               : NULL;
}

static ptx_handler *choose_load(struct instruction *in, const struct ptx_program *program)
{
    static ptx_handler *const handlers[3][3] = {
        {load_1_1, load_1_2, load_1_4}, {load_2_1, load_2_2, load_2_4}, {load_4_1, load_4_2, load_4_4}};
    struct operand *result = &in->operands[0];
    enum space space = in->op->space;
    if (space == SPACE_PARAM && ptx_is_constant(&in->operands[1]))
        return choose_parameter(in, program);
    for (unsigned i = 0; i < result->count; i++)
        if (ptx_row_at(result, i) & ROW_WIDE && in->op->types[0]->bits < 64)
            return NULL;
    if (ptx_has_sink(result) && space != SPACE_GLOBAL && space < SPACE_LOCAL)
        return NULL;
    ptx_handler *handler = choose_access(in, result, handlers);
    return handler == load_4_1 && space == SPACE_GLOBAL && !(in->detail & ACCESS_STRONG) && in->rows[1] & ROW_WIDE
               ? load_global_word
               : handler;
}

static ptx_handler *choose_store(struct instruction *in, const struct ptx_program *program)
{
    static ptx_handler *const handlers[3][3] = {
        {store_1_1, store_1_2, store_1_4}, {store_2_1, store_2_2, store_2_4}, {store_4_1, store_4_2, store_4_4}};
    (void)program;
    return choose_access(in, &in->operands[1], handlers);
}

const struct shortcut OWN(memory_shortcuts)[] = {
    {"ld|ldu ...", NULL, choose_load},
    {"st async ...", NULL, NULL},
    {"st ...", NULL, choose_store},
    {0},
};
