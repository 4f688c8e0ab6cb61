/* atom and red. They are atomic on the host too, and so against the program's own threads and other processes. */
#include "engine/transfer.h"
#include "isa/floats.h"
#include "isa/isa.h"

#include <math.h>
#include <sched.h>

/* An exchange and not a fence, which ThreadSanitizer does not support. */
void ptx_order_host_accesses(void)
{
    static _Atomic int word;
    atomic_exchange(&word, 0);
}

atomic_flag *ptx_lock_wide(const char *bytes)
{
    static struct {
        _Alignas(64) atomic_flag flag;
    } locks[256];
    atomic_flag *lock = &locks[((uintptr_t)bytes >> 9) % COUNT_OF(locks)].flag;
    while (atomic_flag_test_and_set_explicit(lock, memory_order_acquire))
        sched_yield();
    return lock;
}

void ptx_unlock_wide(atomic_flag *lock)
{
    atomic_flag_clear_explicit(lock, memory_order_release);
}

/* In the functions below, a is the old value, and d says whether it is in global memory. */

uint64_t ptx_combine_integers(const struct lane_args *x)
{
    const struct opcode *op = x->op;
    uint64_t old = extended(x->a, x->type), b = extended(x->b, x->type);
    bool is_less = x->type->kind == KIND_SIGNED ? (int64_t)old < (int64_t)b : old < b;
    return has(op, MOD_add)    ? old + b
           : has(op, MOD_cas)  ? (old == b ? x->c : old)
           : has(op, MOD_exch) ? b
           : has(op, MOD_and)  ? old & b
           : has(op, MOD_or)   ? old | b
           : has(op, MOD_xor)  ? old ^ b
           : has(op, MOD_inc)  ? (is_less ? old + 1 : 0)
           : has(op, MOD_dec)  ? (!old || old > b ? b : old - 1)
                               : (is_less == has(op, MOD_min) ? old : b);
}

static uint64_t update_float(const struct lane_args *x)
{
    const struct ptx_type *type = x->type;
    if (type->element) {
        uint64_t low = update_float(&(struct lane_args){x->op, type->element, x->a, x->b, 0, x->d});
        return low_bits(low, 16) |
               update_float(&(struct lane_args){x->op, type->element, x->a >> 16, x->b >> 16, 0, x->d}) << 16;
    }
    if (!has(x->op, MOD_add))
        return ptx_float_extreme(x);
    if (type == &ptx_f64 && x->d && (isnan(as_f64(x->a)) || isnan(as_f64(x->b)))) /* global memory has its own adder */
        return isnan(as_f64(x->b)) ? x->b : x->a;
    if (type == &ptx_f32 && x->d) /* and it alone flushes */
        return ptx_flush(
            ptx_float_add(&(struct lane_args){x->op, type, ptx_flush(x->a, type), ptx_flush(x->b, type), 0, 0}), type);
    return ptx_float_add(x);
}

static bool swap_if_same(void *at, unsigned size, uint64_t old, uint64_t value)
{
    return size == 4   ? __sync_bool_compare_and_swap((uint32_t *)at, old, value)
           : size == 8 ? __sync_bool_compare_and_swap((uint64_t *)at, old, value)
                       : __sync_bool_compare_and_swap((uint16_t *)at, old, value);
}

/* Leaves the old value in x->a, and tells whether it has changed. */
static bool update_element(char *bytes, unsigned size, struct lane_args *x)
{
    uint64_t value;
    do {
        x->a = load_bytes(bytes, size);
        value = low_bits(x->op->compute(x), 8 * size);
    } while (!swap_if_same(bytes, size, x->a, value));
    return value != x->a;
}

void ptx_reduce_elements(char *to, const char *from, unsigned size, const struct opcode *op,
                         const struct ptx_type *type, bool flushes)
{
    struct opcode reduction = *op;
    reduction.compute = type->kind == KIND_FLOAT ? update_float : ptx_combine_integers;
    for (unsigned at = 0, step = type->bits / 8; at < size; at += step) {
        struct lane_args x = {&reduction, type, .d = flushes || type != &ptx_f32};
        memcpy(&x.b, from + at, step);
        update_element(to + at, step, &x);
    }
}

static bool update_wide(struct warp *warp, const struct instruction *in, unsigned lane, char *bytes)
{
    const struct operand *b = &in->operands[2], *value = has(in->op, MOD_cas) ? b + 1 : b;
    atomic_flag *lock = ptx_lock_wide(bytes);
    uint64_t old[2] = {load_bytes(bytes, 8), load_bytes(bytes + 8, 8)};
    bool writes = value == b || (old[0] == read_element(warp, b, 0, lane) && old[1] == read_element(warp, b, 1, lane));
    for (unsigned i = 0; i < 2 && writes; i++)
        store_bytes(bytes + 8 * i, 8, read_element(warp, value, i, lane));
    ptx_unlock_wide(lock);
    for (unsigned i = 0; i < 2 && i < in->operands[0].count; i++)
        write_element(warp, &in->operands[0], i, lane, old[i]);
    return writes;
}

/* Of a byte in memory, after the operation. A mask or an exchange may define it. */
static uint8_t undefined_after(const struct opcode *op, uint8_t old, uint8_t of_old, uint8_t b, uint8_t of_b)
{
    return has(op, MOD_exch)  ? of_b
           : has(op, MOD_and) ? (of_old | of_b) & (old | of_old) & (b | of_b)
           : has(op, MOD_or)  ? (of_old | of_b) & (~old | of_old) & (~b | of_b)
           : has(op, MOD_xor) ? of_old | of_b
           : of_old | of_b    ? UINT8_MAX
                              : 0;
}

/*
 * A loop that updates a byte or a half through its word compares the other bytes only with themselves. So if the value
 * to compare has undefined bits, neither that nor the result makes a comparison undefined.
 */
static bool follow_swap_in_loop(struct warp *warp, unsigned lane, const struct operand *b, const struct memory_at *at)
{
    const struct instruction *in = warp->instruction;
    unsigned size = element_size_of(in->op);
    struct undefined compared, old, value;
    ptx_pack_undefined(warp, b, lane, size, &compared);
    if (!compared.origin || b->count > 1)
        return false;
    ptx_load_undefined(warp, at, size, &old);
    ptx_pack_undefined(warp, b + 1, lane, size, &value);
    value.origin = value.origin == SWAPPED && old.origin ? old.origin : value.origin;
    if (load_bytes(at->bytes, size) == low_bits(read_row(warp, b->row, lane), 8 * size))
        ptx_store_undefined(warp, lane, at, size, &value);
    old.origin = old.origin ? SWAPPED : 0;
    ptx_unpack_undefined(warp, b, lane, size, false, NULL);
    ptx_unpack_undefined(warp, in->operands, lane, size, false, &old);
    return true;
}

/* Before the operation. It goes byte by byte, since code updates a byte or a half through its word. */
static void follow_undefined(struct warp *warp, unsigned lane, const struct operand *b, const struct memory_at *at)
{
    const struct opcode *op = warp->instruction->op;
    const struct operand *value = has(op, MOD_cas) ? b + 1 : b;
    unsigned size = element_size_of(op), total = size * value->count;
    struct undefined of_old = {0}, of_b = {0}, after = {0};
    if (has(op, MOD_cas) && follow_swap_in_loop(warp, lane, b, at))
        return;
    ptx_load_undefined(warp, at, total, &of_old);
    ptx_pack_undefined(warp, value, lane, size, &of_b);
    for (unsigned i = 0; (of_old.origin || of_b.origin) && i < total; i++) {
        uint8_t own = read_element(warp, value, i / size, lane) >> i % size * 8;
        after.masks[i] = undefined_after(op, load_bytes(at->bytes + i, 1), of_old.masks[i], own, of_b.masks[i]);
        after.origin = !after.masks[i]                       ? after.origin
                       : of_old.origin && !has(op, MOD_exch) ? of_old.origin
                                                             : of_b.origin;
    }
    if (of_old.origin || of_b.origin)
        ptx_store_undefined(warp, lane, at, total, &after);
    if (!has(op, MOD_red) && warp->instruction->operands[0].count == value->count)
        ptx_unpack_undefined(warp, &warp->instruction->operands[0], lane, size, false, &of_old);
}

static bool update(struct warp *warp, const struct instruction *in, unsigned lane)
{
    const struct opcode *op = in->op;
    const struct operand *address = &in->operands[!has(op, MOD_red)], *b = address + 1;
    unsigned size = op->types[0]->bits / 8;
    uint64_t at = address_in(warp, address, lane), old[PTX_MAX_VECTOR];
    bool is_global = op->space ? op->space == SPACE_GLOBAL : !is_in_window(at, SHARED_WINDOW), has_changed = false;
    if (!op->space && is_in_window(at, LOCAL_WINDOW))
        ptx_fault(warp, lane, PTX_BAD_SPACE, "an atomic operation on local memory, at address 0x%x", (unsigned)at);
    struct memory_at memory =
        ptx_locate(warp, lane, op->space, at, size * op->vector, ACCESS_WRITE | ACCESS_STRONG, NULL);
    char *bytes = memory.bytes;
    if (warp->undefined_filter || !is_defined(memory.definedness, memory.offset, size * op->vector))
        follow_undefined(warp, lane, b, &memory);
    if (size == 16) {
        has_changed = update_wide(warp, in, lane, bytes);
    } else {
        for (unsigned i = 0; i < op->vector; i++) {
            struct lane_args x = {op,
                                  op->types[0],
                                  0,
                                  read_element(warp, b, i, lane),
                                  has(op, MOD_cas) ? read_row(warp, b[1].row, lane) : 0,
                                  is_global};
            has_changed |= update_element(bytes + i * size, size, &x);
            old[i] = x.a;
        }
        for (unsigned i = 0; !has(op, MOD_red) && i < op->vector && i < in->operands[0].count; i++)
            write_element(warp, &in->operands[0], i, lane, old[i]);
    }
    warp->block->cluster->has_progressed |= has_changed && is_global;
    return has_changed;
}

static void run_atomic(struct warp *warp, const struct instruction *in)
{
    bool has_changed = false;
    FOR_EACH_LANE (lane, warp->active)
        has_changed |= update(warp, in, lane);
    ptx_unlock_line(warp->worker);
    if (!has(in->op, MOD_red))
        ptx_note_poll(warp, !has_changed);
}

#define ATOM "atom relaxed|acquire|release|acq_rel? " SCOPES "? "
#define RED "red relaxed|release? " SCOPES "? "
#define SPACES "global|" ANY_SHARED "? "
#define HINT "L2::cache_hint? "

#define ATOM_AND_RED(words, function)                     \
    {ATOM words, "=v0 [] v0 b64?", run_atomic, function}, \
    {                                                     \
        RED words, "[] v0 b64?", run_atomic, function     \
    }

const struct form ptx_atomic_forms[] = {
    ATOM_AND_RED(SPACES "add " HINT "u32|s32|u64", ptx_combine_integers),
    ATOM_AND_RED(SPACES "min|max " HINT "u32|s32|u64|s64", ptx_combine_integers),
    ATOM_AND_RED(SPACES "inc|dec " HINT "u32", ptx_combine_integers),
    ATOM_AND_RED(SPACES "and|or|xor " HINT "b32|b64", ptx_combine_integers),
    ATOM_AND_RED(SPACES "add " HINT "f32|f64", update_float),
    ATOM_AND_RED(SPACES "add noftz " HINT HALVES "|" BRAIN_HALVES, update_float),
    ATOM_AND_RED("global? add " HINT "v2|v4 f32", update_float),
    ATOM_AND_RED("global? add|min|max noftz " HINT "v2|v4|v8 f16|bf16", update_float),
    ATOM_AND_RED("global? add|min|max noftz " HINT "v2|v4 f16x2|bf16x2", update_float),
    {ATOM SPACES "exch " HINT "b32|b64|b128", "=0 [] 0 b64?", run_atomic, ptx_combine_integers},
    {ATOM SPACES "cas b128|" BITS, "=0 [] 0 0", run_atomic, ptx_combine_integers},
    {0},
};
