/* Atomic operations on one word of 32 or 64 bits. */
#include "vector/floats.h"
#include "vector/shadow.h"

enum operation { INTEGER_SUM, FLOAT_SUM, ANY };

/* Global memory flushes subnormals. */
INLINE uint64_t combine(enum operation operation, const struct opcode *op, uint64_t old, uint64_t b, uint64_t c,
                        bool is_global)
{
    uint32_t kept = is_global ? 0 : F32_MAGNITUDE;
    return operation == INTEGER_SUM ? old + b
           : operation == FLOAT_SUM
               ? flushed(result_of(float_in(flushed(old, kept)) + float_in(flushed(b, kept))), kept)
               : op->compute(&(struct lane_args){op, op->types[0], old, b, c, is_global});
}

INLINE bool swap_if_same(char *word, unsigned size, uint64_t old, uint64_t value)
{
    return size == 4 ? __sync_bool_compare_and_swap((uint32_t *)word, old, value)
                     : __sync_bool_compare_and_swap((uint64_t *)word, old, value);
}

/* Lanes that follow each other to one word change it together. Tells whether any word has changed. */
INLINE bool update_lanes(struct warp *warp, const struct instruction *in, const struct location *it, uint32_t lanes,
                         enum operation operation, unsigned size)
{
    bool is_red = has(in->op, MOD_red), has_changed = false;
    const uint32_t *b = row_of(warp, in->rows[is_red ? 1 : 2]), *c = row_of(warp, in->rows[is_red ? 2 : 3]);
    struct row olds[2];
    for (uint32_t left = lanes, rest; left; left = rest) {
        uint32_t offset = it->at.offsets[__builtin_ctz(left)];
        uint64_t old, value;
        do {
            value = old = load_bytes(it->bytes + offset, size);
            for (rest = left; rest && it->at.offsets[__builtin_ctz(rest)] == offset; rest &= rest - 1) {
                unsigned lane = __builtin_ctz(rest);
                olds[0].words[lane] = value;
                olds[1].words[lane] = value >> 32;
                value = low_bits(combine(operation, in->op, value, joined(b[lane], size == 8 ? b[WARP_SIZE + lane] : 0),
                                         joined(c[lane], size == 8 ? c[WARP_SIZE + lane] : 0), is_global(it)),
                                 8 * size);
            }
            if (!is_global(it))
                store_bytes(it->bytes + offset, size, value);
        } while (is_global(it) && !swap_if_same(it->bytes + offset, size, old, value));
        has_changed |= value != old;
    }
    for (unsigned half = 0; !is_red && half < size / 4; half++)
        write_lanes(row_of(warp, in->rows[0] + half * ROW_BYTES), lanes, lanes == UINT32_MAX, chunks_in(&olds[half]));
    return has_changed;
}

/* Whether the lanes synchronise is asked under the lock, since a release that comes before it counts. */
static void check_line(struct warp *warp, const struct location *it, const struct global_access *access)
{
    ptx_check_global_atomics(warp, access, cells_of(it, access->size));
    FOR_EACH_LANE (lane, may_synchronise(warp) ? access->lanes : 0)
        ptx_synchronise(warp, access->shadow->start + access->start + access->offsets[lane], access->size,
                        access->access);
}

INLINE void update(struct warp *warp, const struct instruction *in, enum operation operation, unsigned size)
{
    bool is_red = has(in->op, MOD_red), has_changed = false;
    struct location it;
    struct global_access access = {.lanes = warp->active};
    if (!locate(warp, in, !is_red, warp->active, size, ACCESS_WRITE, &it) || it.window->kind == WINDOW_LOCAL ||
        (!is_global(&it) && may_synchronise(warp)) || undefined_lanes(warp, &it, size)) {
        in->op->run(warp, in);
        return;
    }
    if (is_shadowed(warp, &it))
        ptx_check_writes(warp, &it.at, ACCESS_WRITE | ACCESS_STRONG, 0);
    if (it.window->log) {
        access = global_access_of(&it, warp->active, ACCESS_WRITE | ACCESS_STRONG);
        ptx_touch(warp, &access, PTX_STRONG_WRITE);
    }
    for (uint32_t left = warp->active; left; left &= ~access.lanes) {
        if (access.log) {
            access.lanes = lock_next_line(warp, &it, left);
            check_line(warp, &it, &access);
        }
        has_changed |= update_lanes(warp, in, &it, access.lanes, operation, size);
    }
    ptx_unlock_line(warp->worker);
    if (is_global(&it)) {
        warp->block->cluster->has_progressed |= has_changed;
        ptx_note_global_poll(warp, it.window->is_external);
    }
    if (!is_red)
        ptx_note_poll(warp, !has_changed);
}

static void add_integers(struct warp *warp, const struct instruction *in)
{
    update(warp, in, INTEGER_SUM, 4);
}

static void add_floats(struct warp *warp, const struct instruction *in)
{
    update(warp, in, FLOAT_SUM, 4);
}

static void update_word(struct warp *warp, const struct instruction *in)
{
    update(warp, in, ANY, 4);
}

static void update_wide_word(struct warp *warp, const struct instruction *in)
{
    update(warp, in, ANY, 8);
}

#define ATOM "atom|red relaxed|acquire|release|acq_rel? " SCOPES "? global|" OWN_SHARED "? "
#define OPERATIONS "add|min|max|inc|dec|and|or|xor|exch|cas "

const struct shortcut OWN(atomic_shortcuts)[] = {
    {ATOM "add u32|s32", add_integers, NULL},
    {ATOM "add f32", add_floats, NULL},
    {ATOM OPERATIONS "noftz? u32|s32|b32|f16x2|bf16x2", update_word, NULL},
    {ATOM OPERATIONS "u64|s64|b64|f64", update_wide_word, NULL},
    {0},
};
