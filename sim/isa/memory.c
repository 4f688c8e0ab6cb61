/* Loads, stores and fences. */
#include "isa/isa.h"

/* Code relies on the parts of a vector, such as a flag and its value, arriving together. */
static void read_bytes(const char *from, uint64_t *words, unsigned size)
{
    atomic_flag *lock = size >= 16 ? ptx_lock_wide(from) : NULL;
    for (unsigned at = 0; at < size; at += 8)
        words[at / 8] = load_bytes(from + at, size < 8 ? size : 8);
    if (lock)
        ptx_unlock_wide(lock);
}

static void write_bytes(char *to, const uint64_t *words, unsigned size)
{
    atomic_flag *lock = size >= 16 ? ptx_lock_wide(to) : NULL;
    for (unsigned at = 0; at < size; at += 8)
        store_bytes(to + at, size < 8 ? size : 8, words[at / 8]);
    if (lock)
        ptx_unlock_wide(lock);
}

int ptx_strength_of(const struct opcode *op)
{
    return has(op, MOD_volatile) || has(op, MOD_relaxed) || has(op, MOD_acquire) || has(op, MOD_release) ? ACCESS_STRONG
                                                                                                         : 0;
}

/* The compiler widens a load of shared memory to a vector whose other elements it never uses. Those are not read. */
static void load_used_elements(struct warp *warp, const struct instruction *in, unsigned lane, uint64_t address)
{
    const struct opcode *op = in->op;
    const struct operand *result = &in->operands[0];
    unsigned size = element_size_of(op);
    for (unsigned i = 0; i < result->count; i++)
        if (ptx_row_at(result, i) != ROW_SINK) {
            struct undefined undefined;
            uint64_t value = 0;
            ptx_read(warp, lane, op->space, address + i * size, size, ptx_strength_of(op), &value, &undefined);
            write_element(warp, result, i, lane, extended(value, op->types[0]));
            ptx_unpack_undefined(warp, &(struct operand){.row = ptx_row_at(result, i), .count = 1}, lane, size,
                                 op->types[0]->kind == KIND_SIGNED, &undefined);
        }
}

static void load(struct warp *warp, const struct instruction *in)
{
    const struct opcode *op = in->op;
    const struct operand *result = &in->operands[0];
    unsigned size = element_size_of(op), total = size * result->count;
    int strength = ptx_strength_of(op);
    if (strength)
        ptx_note_poll(warp, true);
    FOR_EACH_LANE (lane, warp->active) {
        uint64_t address = address_in(warp, &in->operands[1], lane), words[MAX_ACCESS / 8] = {0};
        if (ptx_has_sink(result) && is_shared_address(op->space, address) && address % total == 0) {
            load_used_elements(warp, in, lane, address);
            continue;
        }
        struct memory_at at = ptx_locate(warp, lane, op->space, address, total, ACCESS_READ | strength, NULL);
        read_bytes(at.bytes, words, total);
        ptx_load_undefined_result(warp, lane, &at);
        for (unsigned i = 0; i < result->count; i++)
            write_element(warp, result, i, lane, extended(words[i * size / 8] >> 8 * (i * size % 8), op->types[0]));
    }
    ptx_unlock_line(warp->worker);
    if (strength)
        ptx_order_host_accesses();
}

static void store(struct warp *warp, const struct instruction *in)
{
    const struct opcode *op = in->op;
    const struct operand *value = &in->operands[1];
    unsigned size = element_size_of(op), total = size * value->count;
    int strength = ptx_strength_of(op);
    ptx_note_store(warp, in);
    if (strength)
        ptx_order_host_accesses();
    FOR_EACH_LANE (lane, warp->active) {
        uint64_t words[MAX_ACCESS / 8] = {0};
        for (unsigned i = 0; i < value->count; i++)
            words[i * size / 8] |= low_bits(read_element(warp, value, i, lane), 8 * size) << 8 * (i * size % 8);
        struct memory_at at = ptx_locate(warp, lane, op->space, address_in(warp, &in->operands[0], lane), total,
                                         ACCESS_WRITE | strength, words);
        struct undefined undefined;
        ptx_pack_undefined(warp, value, lane, size, &undefined);
        ptx_store_undefined(warp, lane, &at, total, &undefined);
        write_bytes(at.bytes, words, total);
    }
    ptx_unlock_line(warp->worker);
}

static void fence(struct warp *warp, const struct instruction *in)
{
    ptx_order_host_accesses();
    ptx_fence(warp, in->op);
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

/* Up to 16 bytes. */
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

#define L2_EVICTION "L2::evict_normal|L2::evict_first|L2::evict_last? "

/* 32 bytes, which only global memory takes. */
#define WIDEST(start, signature, run)                                \
    {start L2_EVICTION "v8 b32|u32|s32|f32", signature, run, NULL},  \
    {                                                                \
        start L2_EVICTION "v4 b64|u64|s64|f64", signature, run, NULL \
    }

const struct form ptx_wide_memory_forms[] = {
    WIDEST("ld weak? global? ca|cg|cs|lu|cv|" EVICTION "? nc? L2::cache_hint? " PREFETCH, "=v0 [] b64?", load),
    WIDEST("ld volatile global? " PREFETCH, "=v0 []", load),
    WIDEST("ld relaxed|acquire " SCOPES " global? " EVICTION "? L2::cache_hint? " PREFETCH, "=v0 [] b64?", load),
    WIDEST("st weak|volatile? global? wb|cg|cs|wt|" EVICTION "? L2::cache_hint? ", "[] v0 b64?", store),
    WIDEST("st relaxed|release " SCOPES " global? " EVICTION "? L2::cache_hint? ", "[] v0 b64?", store),
    {0},
};
