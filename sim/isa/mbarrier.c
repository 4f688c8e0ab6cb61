/*
 * Barriers in shared memory. PTX leaves their 64 bits opaque. Only one thread of the host runs a cluster. The transfers
 * that signal a barrier complete when a thread would otherwise fail its test, or find it still in the last phase.
 */
#include "isa/async.h"

#include <stdlib.h>

struct mbarrier {
    uint64_t expected : 20, pending : 20, phase : 1, is_valid : 1;
    int64_t transactions : 22;
};

enum { MAX_COUNT = (1 << 20) - 1 };

static struct shared_bytes find_at(struct warp *warp, unsigned lane, enum space space, uint64_t address, int access)
{
    if (!is_shared_address(space, address))
        ptx_fault(warp, lane, PTX_BAD_SPACE, "an mbarrier at address 0x%llx, outside shared memory",
                  (unsigned long long)address);
    struct shared_bytes at = ptx_find_shared(warp, lane, space, address, sizeof(struct mbarrier), access);
    if (at.block->shadow)
        ptx_check_race(warp, lane, at.block, at.offset, sizeof(struct mbarrier), access | ACCESS_STRONG, false);
    return at;
}

static struct shared_bytes find(struct warp *warp, const struct instruction *in, unsigned operand, unsigned lane,
                                int access)
{
    return find_at(warp, lane, in->op->space, address_in(warp, &in->operands[operand], lane), access);
}

static struct mbarrier state_in(uint64_t bits)
{
    struct mbarrier state;
    memcpy(&state, &bits, sizeof state);
    return state;
}

static uint64_t bits_at(struct shared_bytes at)
{
    return load_bytes(at.block->shared + at.offset, sizeof(struct mbarrier));
}

static struct mbarrier read_barrier(struct warp *warp, unsigned lane, struct shared_bytes at)
{
    struct mbarrier barrier = state_in(bits_at(at));
    if (!barrier.is_valid)
        ptx_fault(warp, lane, PTX_BAD_BARRIER, "an mbarrier is used that is not initialised");
    return barrier;
}

static void write_barrier(struct shared_bytes at, struct mbarrier barrier)
{
    if (barrier.is_valid && !barrier.pending && !barrier.transactions) {
        barrier.phase ^= 1;
        barrier.pending = barrier.expected;
    }
    memcpy(at.block->shared + at.offset, &barrier, sizeof barrier);
}

static void count(struct warp *warp, unsigned lane, struct shared_bytes at, uint32_t arrivals, int64_t transactions,
                  bool drops)
{
    struct mbarrier barrier = read_barrier(warp, lane, at);
    if (arrivals > barrier.pending)
        ptx_fault(warp, lane, PTX_BAD_BARRIER, "%u arrivals at an mbarrier that expects only %u more", arrivals,
                  (unsigned)barrier.pending);
    barrier.transactions += transactions;
    barrier.expected -= drops ? arrivals : 0;
    barrier.pending -= arrivals;
    write_barrier(at, barrier);
}

/* False if no transfer signals the barrier. */
static bool complete_one(struct warp *warp, unsigned lane, struct shared_bytes at)
{
    struct transfer *it = ptx_complete_next(at.block, at.offset);
    if (!it)
        return false;
    uint32_t arrivals = it->kind == TRANSFER_ARRIVAL ? __builtin_popcount(it->lanes) : 0, bytes = it->bytes;
    free(it);
    count(warp, lane, at, arrivals, -(int64_t)bytes, false);
    return true;
}

/* A phase that lacks only its transfers may have ended by now, and what follows may count on that. */
static struct shared_bytes find_to_change(struct warp *warp, const struct instruction *in, unsigned operand,
                                          unsigned lane)
{
    struct shared_bytes at = find(warp, in, operand, lane, ACCESS_WRITE);
    while (!read_barrier(warp, lane, at).pending && complete_one(warp, lane, at))
        continue;
    return at;
}

struct transfer *ptx_begin_load(struct warp *warp, unsigned lane, uint32_t barrier, uint32_t bytes, size_t most_pieces)
{
    struct shared_bytes at = find_at(warp, lane, SPACE_CLUSTER, barrier, ACCESS_WRITE);
    read_barrier(warp, lane, at);
    struct transfer *it = ptx_begin_transfer(warp, TRANSFER_LOAD, 1U << lane, at.block, most_pieces);
    it->barrier = at.offset;
    it->bytes = bytes;
    return it;
}

static void replace(struct warp *warp, const struct instruction *in, unsigned lane, struct mbarrier barrier)
{
    struct shared_bytes at = find(warp, in, 0, lane, ACCESS_WRITE);
    for (struct transfer *it; (it = ptx_complete_next(at.block, at.offset));)
        free(it);
    ptx_define(at.block->definedness, at.offset, sizeof barrier);
    write_barrier(at, barrier);
}

static void initialise(struct warp *warp, const struct instruction *in)
{
    FOR_EACH_LANE (lane, warp->active) {
        uint32_t arrivals = read_operand(warp, in, 1, lane);
        if (!arrivals || arrivals > MAX_COUNT)
            ptx_fault(warp, lane, PTX_BAD_BARRIER, "an mbarrier cannot count %u arrivals", arrivals);
        replace(warp, in, lane, (struct mbarrier){arrivals, arrivals, 0, 1, 0});
    }
}

static void invalidate(struct warp *warp, const struct instruction *in)
{
    FOR_EACH_LANE (lane, warp->active)
        replace(warp, in, lane, (struct mbarrier){0});
}

static void count_transactions(struct warp *warp, const struct instruction *in)
{
    FOR_EACH_LANE (lane, warp->active) {
        int64_t bytes = (int64_t)(read_operand(warp, in, 1, lane) & MAX_COUNT);
        bool expects = has(in->op, MOD_expect_tx);
        count(warp, lane, expects ? find_to_change(warp, in, 0, lane) : find(warp, in, 0, lane, ACCESS_WRITE), 0,
              expects ? bytes : -bytes, false);
    }
}

/* The result is the state before. */
static void arrive(struct warp *warp, const struct instruction *in)
{
    bool expects = has(in->op, MOD_expect_tx);
    uint64_t released = 0;
    FOR_EACH_LANE (lane, warp->active) {
        uint32_t number = in->operands[2].count ? read_operand(warp, in, 2, lane) : 1;
        struct shared_bytes at = find_to_change(warp, in, 1, lane);
        write_operand(warp, in, 0, lane, bits_at(at));
        count(warp, lane, at, expects ? 1 : number, expects ? number & MAX_COUNT : 0, has(in->op, MOD_arrive_drop));
        if (shared_address_of(at.block, at.offset) != released)
            ptx_release(warp, released = shared_address_of(at.block, at.offset));
    }
}

/* Without .noinc, the barrier did not count on this arrival, and now does. */
static void arrive_after_copies(struct warp *warp, const struct instruction *in)
{
    FOR_EACH_LANE (lane, warp->active) {
        struct shared_bytes at = find_to_change(warp, in, 0, lane);
        struct mbarrier barrier = read_barrier(warp, lane, at);
        barrier.pending += !has(in->op, MOD_noinc);
        write_barrier(at, barrier);
        ptx_begin_transfer(warp, TRANSFER_ARRIVAL, 1U << lane, at.block, 0)->barrier = at.offset;
    }
}

static void test_phase(struct warp *warp, const struct instruction *in)
{
    uint32_t passing = 0;
    uint64_t acquired = 0;
    FOR_EACH_LANE (lane, warp->active) {
        uint64_t given = read_operand(warp, in, 2, lane);
        unsigned phase = has(in->op, MOD_parity) ? given & 1 : state_in(given).phase;
        struct shared_bytes at = find(warp, in, 1, lane, ACCESS_READ);
        while (read_barrier(warp, lane, at).phase == phase && complete_one(warp, lane, at))
            continue;
        if (read_barrier(warp, lane, at).phase == phase)
            continue;
        passing |= 1U << lane;
        if (shared_address_of(at.block, at.offset) != acquired)
            ptx_acquire(warp, acquired = shared_address_of(at.block, at.offset));
    }
    fill_row(warp, in->rows[0], warp->active, 0);
    fill_row(warp, in->rows[0], passing, 1);
    if (passing != warp->active)
        ptx_note_poll(warp, true);
}

static uint64_t pending_count(const struct lane_args *x)
{
    return state_in(x->a).pending;
}

#define SCOPE " cta|cluster? "

const struct form ptx_mbarrier_forms[] = {
    {"mbarrier init " OWN_SHARED "? b64", "[] u32", initialise, NULL},
    {"mbarrier inval " OWN_SHARED "? b64", "[]", invalidate, NULL},
    {"mbarrier arrive|arrive_drop expect_tx|noComplete? release|relaxed?" SCOPE ANY_SHARED "? b64", "=0 [] u32?",
     arrive, NULL},
    {"mbarrier expect_tx|complete_tx relaxed?" SCOPE ANY_SHARED "? b64", "[] u32", count_transactions, NULL},
    {"mbarrier test_wait|try_wait acquire|relaxed?" SCOPE OWN_SHARED "? b64", "=pred [] 0 u32?", test_phase, NULL},
    {"mbarrier test_wait|try_wait parity acquire|relaxed?" SCOPE OWN_SHARED "? b64", "=pred [] u32 u32?", test_phase,
     NULL},
    {"mbarrier pending_count b64", "=u32 0", ptx_each_lane, pending_count},
    {"cp async mbarrier arrive noinc? " OWN_SHARED "? b64", "[]", arrive_after_copies, NULL},
    {0},
};
