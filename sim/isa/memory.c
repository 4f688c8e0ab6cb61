/* Loads, stores, asynchronous copies and fences. A copy is done at once, which is one of the orders that PTX allows. */
#include "isa/isa.h"

/* Code relies on the parts of a vector, such as a flag and its value, arriving together. */
static inline void read_bytes(const char *from, uint64_t words[2], unsigned size)
{
    if (size < 16) {
        words[0] = load_bytes(from, size);
        return;
    }
    atomic_flag *lock = ptx_lock_wide(from);
    words[0] = load_bytes(from, 8);
    words[1] = load_bytes(from + 8, 8);
    ptx_unlock_wide(lock);
}

static inline void write_bytes(char *to, const uint64_t words[2], unsigned size)
{
    if (size < 16) {
        store_bytes(to, size, words[0]);
        return;
    }
    atomic_flag *lock = ptx_lock_wide(to);
    store_bytes(to, 8, words[0]);
    store_bytes(to + 8, 8, words[1]);
    ptx_unlock_wide(lock);
}

static int strength_of(const struct opcode *op)
{
    return has(op, MOD_volatile) || has(op, MOD_relaxed) || has(op, MOD_acquire) || has(op, MOD_release) ? ACCESS_STRONG
                                                                                                         : 0;
}

static unsigned element_size_of(const struct opcode *op)
{
    return op->types[0]->bits == 128 ? 8 : op->types[0]->bits / 8;
}

/* The most common load of all. Lanes mostly stay in one allocation, and then need only a test of their own. */
static inline void load_global_scalar(struct warp *warp, const struct instruction *in, unsigned size)
{
    const uint64_t *base = operand_of(warp, in, 1), offset = in->operands[1].offset;
    uint64_t *result = operand_of(warp, in, 0), start = 0, count = 0;
    const char *bytes = NULL;
    unsigned unused_bits = in->op->types[0]->kind == KIND_SIGNED ? 64 - 8 * size : 0;
    FOR_EACH_LANE (lane, warp->active) {
        uint64_t address = base[lane] + offset;
        if (address - start >= count || address % size) {
            const struct ptx_span *span = ptx_find_span(warp, lane, address, size, ACCESS_READ);
            start = span->start;
            count = span->watch ? 0 : span->size - size + 1;
            bytes = span->bytes;
        }
        result[lane] = (int64_t)(load_bytes(bytes + (address - start), size) << unused_bits) >> unused_bits;
    }
}

static void load(struct warp *warp, const struct instruction *in)
{
    const struct opcode *op = in->op;
    const struct operand *result = &in->operands[0];
    unsigned size = element_size_of(op);
    int strength = strength_of(op);
    if (op->space == SPACE_GLOBAL && result->count == 1 && !strength && in->operands[1].bits == 64) {
        if (size == 4)
            load_global_scalar(warp, in, 4);
        else
            load_global_scalar(warp, in, size);
        return;
    }
    if (strength) {
        ptx_note_poll(warp, true);
        ptx_acquire(warp);
    }
    FOR_EACH_LANE (lane, warp->active) {
        const char *bytes = ptx_access(warp, lane, op->space, address_in(warp, &in->operands[1], lane),
                                       size * result->count, ACCESS_READ | strength, NULL);
        uint64_t words[2] = {0};
        read_bytes(bytes, words, size * result->count);
        for (unsigned i = 0; i < result->count; i++)
            element_of(warp, result, i)[lane] = extended(words[i * size / 8] >> 8 * (i * size % 8), op->types[0]);
    }
    if (strength)
        ptx_order_host_accesses();
}

static void note_store(struct warp *warp, const struct instruction *in)
{
    const struct bypass *bypass = &warp->block->bypass;
    if (bypass->store == in)
        ptx_fault(
            warp, __builtin_ctz(warp->active), PTX_BAD_BARRIER,
            "a barrier that not all threads reach\n  at %s\n  %s went round it, to the same store that follows it",
            ptx_name_place(bypass->barrier).text, ptx_name_thread(warp->block, bypass->thread).text);
    FOR_EACH_LANE (lane, warp->active)
        warp->lanes[lane].last_store = in;
}

static void store(struct warp *warp, const struct instruction *in)
{
    const struct opcode *op = in->op;
    const struct operand *value = &in->operands[1];
    unsigned size = element_size_of(op), total = size * value->count;
    int strength = strength_of(op);
    if (op->space < SPACE_LOCAL && in->function->function.is_kernel)
        note_store(warp, in);
    if (strength)
        ptx_order_host_accesses();
    FOR_EACH_LANE (lane, warp->active) {
        uint64_t words[2] = {0};
        for (unsigned i = 0; i < value->count; i++)
            words[i * size / 8] |= low_bits(element_of(warp, value, i)[lane], 8 * size) << 8 * (i * size % 8);
        char *bytes = ptx_access(warp, lane, op->space, address_in(warp, &in->operands[0], lane), total,
                                 ACCESS_WRITE | strength, words);
        write_bytes(bytes, words, total);
    }
    if (strength)
        ptx_release(warp);
}

/* The fourth operand is a number of bytes to read, a predicate that says to read none, or else the cache policy. */
static unsigned bytes_to_read(const struct warp *warp, const struct instruction *in, unsigned lane, unsigned size)
{
    const struct operand *count = &in->operands[3], *skips = &in->operands[4];
    if (skips->count)
        return row_of(warp, skips->row)[lane] & 1 ? 0 : size;
    return count->count && count->bits != 64 ? (uint32_t)row_of(warp, count->row)[lane] : size;
}

static void copy_async(struct warp *warp, const struct instruction *in)
{
    FOR_EACH_LANE (lane, warp->active) {
        unsigned size = operand_of(warp, in, 2)[lane], count = bytes_to_read(warp, in, lane, size);
        uint64_t from = address_in(warp, &in->operands[1], lane), words[2] = {0};
        if ((size != 4 && size != 8 && size != 16) || count > size)
            ptx_fault(warp, lane, PTX_BAD_INSTRUCTION, "cp.async cannot read %u bytes of %u", count, size);
        if (count && from % size)
            ptx_access(warp, lane, SPACE_GLOBAL, from, size, ACCESS_READ, NULL); /* which reports it */
        for (unsigned i = 0, step = count % 4 ? 1 : 4; i < count; i += step)
            words[i / 8] |= load_bytes(ptx_access(warp, lane, SPACE_GLOBAL, from + i, step, ACCESS_READ, NULL), step)
                            << 8 * (i % 8);
        write_bytes(
            ptx_access(warp, lane, SPACE_SHARED, address_in(warp, &in->operands[0], lane), size, ACCESS_WRITE, words),
            words, size);
    }
}

static void fence(struct warp *warp, const struct instruction *in)
{
    (void)in;
    ptx_order_host_accesses();
    ptx_release(warp);
}

#define TYPES "b8|u8|s8|f32|f64|" BITS "|" INTEGERS
#define NARROW_TYPES "b8|u8|s8|b16|u16|s16|b32|u32|s32|f32"
#define EVICTION "L1::evict_normal|L1::evict_unchanged|L1::evict_first|L1::evict_last|L1::no_allocate"
#define PREFETCH "L2::64B|L2::128B|L2::256B? "
#define PRIORITIES "L2::evict_last|L2::evict_normal|L2::evict_first|L2::evict_unchanged"
#define SPACES "global|local|param|param::func|" ANY_SHARED
#define WEAK_LOAD "ld weak? const|param::entry|" SPACES "? ca|cg|cs|lu|cv|" EVICTION "? L2::cache_hint? " PREFETCH
#define STRONG_LOAD "ld relaxed|acquire " SCOPES " global|" ANY_SHARED "? " EVICTION "? L2::cache_hint? " PREFETCH
#define WEAK_STORE "st weak? " SPACES "? wb|cg|cs|wt|" EVICTION "? L2::cache_hint? "
#define STRONG_STORE "st relaxed|release " SCOPES " global|" ANY_SHARED "? " EVICTION "? L2::cache_hint? "

/* No access is wider than 16 bytes. */
#define WIDTHS(start, signature, run)                                                             \
    {start "v2? " TYPES, signature, run, NULL}, {start "v4 " NARROW_TYPES, signature, run, NULL}, \
    {                                                                                             \
        start "b128", signature, run, NULL                                                        \
    }

const struct form ptx_memory_forms[] = {
    WIDTHS(WEAK_LOAD, "=v0+ [] b64?", load),
    WIDTHS("ld global ca|cg|cs|" EVICTION "? nc L2::cache_hint? " PREFETCH, "=v0+ [] b64?", load),
    WIDTHS("ld volatile global|local|" ANY_SHARED "? " PREFETCH, "=v0+ []", load),
    WIDTHS(STRONG_LOAD, "=v0+ [] b64?", load),
    WIDTHS("ldu global? ", "=v0+ []", load),
    WIDTHS(WEAK_STORE, "[] v0+ b64?", store),
    WIDTHS("st volatile global|local|" ANY_SHARED "? ", "[] v0+", store),
    WIDTHS(STRONG_STORE, "[] v0+ b64?", store),
    {"ld mmio relaxed sys global? " TYPES, "=0+ []", load, NULL},
    {"st mmio relaxed sys global? " TYPES, "[] 0+", store, NULL},

    {"cp async ca|cg " OWN_SHARED " global L2::cache_hint? " PREFETCH, "[] [] u32 u32+? pred? b64?", copy_async, NULL},
    {"cp async commit_group|wait_all", "", ptx_do_nothing, NULL},
    {"cp async wait_group", "u32", ptx_do_nothing, NULL},

    {"membar cta|gl|sys", "", fence, NULL},
    {"fence sc|acq_rel|acquire|release? sync_restrict::shared::cta|sync_restrict::shared::cluster? " SCOPES, "", fence,
     NULL},
    {"fence mbarrier_init release cluster", "", fence, NULL},
    {"fence|membar proxy alias|async global|shared::cta|shared::cluster?", "", ptx_do_nothing, NULL},

    {"prefetch global|local? L1|L2|L2::evict_last|L2::evict_normal", "[]", ptx_do_nothing, NULL},
    {"prefetchu L1", "[]", ptx_do_nothing, NULL},
    {"applypriority global? L2::evict_normal", "[] u32", ptx_do_nothing, NULL},
    {"discard global? L2", "[] u32", ptx_do_nothing, NULL},
    {"createpolicy fractional " PRIORITIES " " PRIORITIES "? b64", "=0 f32?", ptx_do_nothing, NULL},
    {"createpolicy range global? " PRIORITIES " " PRIORITIES "? b64", "=0 [] u32 u32", ptx_do_nothing, NULL},
    {"createpolicy cvt L2 b64", "=0 0", ptx_do_nothing, NULL},
    {0},
};
