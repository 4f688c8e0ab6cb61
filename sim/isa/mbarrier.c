/* Barriers in shared memory. PTX leaves their 64 bits opaque. Only one thread of the host runs a cluster. */
#include "isa/isa.h"

#include <string.h>

struct mbarrier {
    uint64_t expected : 20, pending : 20, phase : 1, is_valid : 1;
    int64_t transactions : 22;
};

enum { MAX_COUNT = (1 << 20) - 1 };

static char *bytes_of(struct warp *warp, const struct instruction *in, unsigned operand, unsigned lane, int access)
{
    uint64_t address = address_in(warp, &in->operands[operand], lane);
    if (!in->op->space && !is_in_window(address, SHARED_WINDOW))
        ptx_fault(warp, lane, PTX_BAD_SPACE, "an mbarrier at address 0x%llx, outside shared memory",
                  (unsigned long long)address);
    return ptx_access(warp, lane, in->op->space, address, sizeof(struct mbarrier), access | ACCESS_STRONG, NULL);
}

static struct mbarrier read_barrier(struct warp *warp, unsigned lane, const char *bytes)
{
    struct mbarrier barrier;
    memcpy(&barrier, bytes, sizeof barrier);
    if (!barrier.is_valid)
        ptx_fault(warp, lane, PTX_BAD_BARRIER, "an mbarrier is used that is not initialised");
    return barrier;
}

static void write_barrier(char *bytes, struct mbarrier barrier)
{
    if (!barrier.pending && !barrier.transactions) {
        barrier.phase ^= 1;
        barrier.pending = barrier.expected;
    }
    memcpy(bytes, &barrier, sizeof barrier);
}

static void initialise(struct warp *warp, const struct instruction *in)
{
    FOR_EACH_LANE (lane, warp->active) {
        uint32_t count = read_operand(warp, in, 1, lane);
        if (!count || count > MAX_COUNT)
            ptx_fault(warp, lane, PTX_BAD_BARRIER, "an mbarrier cannot count %u arrivals", count);
        write_barrier(bytes_of(warp, in, 0, lane, ACCESS_WRITE), (struct mbarrier){count, count, 0, 1, 0});
    }
}

static void invalidate(struct warp *warp, const struct instruction *in)
{
    FOR_EACH_LANE (lane, warp->active)
        memset(bytes_of(warp, in, 0, lane, ACCESS_WRITE), 0, sizeof(struct mbarrier));
}

static void count_transactions(struct warp *warp, const struct instruction *in)
{
    FOR_EACH_LANE (lane, warp->active) {
        char *bytes = bytes_of(warp, in, 0, lane, ACCESS_WRITE);
        struct mbarrier barrier = read_barrier(warp, lane, bytes);
        int64_t count = read_operand(warp, in, 1, lane) & MAX_COUNT;
        barrier.transactions += has(in->op, MOD_expect_tx) ? count : -count;
        write_barrier(bytes, barrier);
    }
}

/* Gives the state before. */
static uint64_t arrive_at(struct warp *warp, const struct instruction *in, unsigned lane, char *bytes, uint32_t count,
                          uint32_t transactions)
{
    struct mbarrier barrier = read_barrier(warp, lane, bytes);
    uint64_t state = load_bytes(bytes, sizeof barrier);
    if (count > barrier.pending)
        ptx_fault(warp, lane, PTX_BAD_BARRIER, "%u arrivals at an mbarrier that expects only %u more", count,
                  (unsigned)barrier.pending);
    barrier.transactions += transactions & MAX_COUNT;
    barrier.expected -= has(in->op, MOD_arrive_drop) ? count : 0;
    barrier.pending -= count;
    write_barrier(bytes, barrier);
    return state;
}

static void arrive(struct warp *warp, const struct instruction *in)
{
    bool expects = has(in->op, MOD_expect_tx);
    FOR_EACH_LANE (lane, warp->active) {
        uint32_t number = in->operands[2].count ? read_operand(warp, in, 2, lane) : 1;
        write_operand(warp, in, 0, lane, arrive_at(warp, in, lane, bytes_of(warp, in, 1, lane, ACCESS_WRITE),
                                                  expects ? 1 : number, expects ? number : 0));
    }
    ptx_release(warp);
}

/* The copies are done already. Without .noinc, this arrival was not counted on, and so changes nothing. */
static void arrive_after_copies(struct warp *warp, const struct instruction *in)
{
    FOR_EACH_LANE (lane, warp->active)
        arrive_at(warp, in, lane, bytes_of(warp, in, 0, lane, ACCESS_WRITE), has(in->op, MOD_noinc), 0);
    ptx_release(warp);
}

static struct mbarrier state_in(uint64_t bits)
{
    struct mbarrier state;
    memcpy(&state, &bits, sizeof state);
    return state;
}

static void test_phase(struct warp *warp, const struct instruction *in)
{
    bool all_pass = true;
    ptx_acquire(warp);
    FOR_EACH_LANE (lane, warp->active) {
        uint64_t given = read_operand(warp, in, 2, lane);
        unsigned phase = has(in->op, MOD_parity) ? given & 1 : state_in(given).phase;
        bool is_complete = read_barrier(warp, lane, bytes_of(warp, in, 1, lane, ACCESS_READ)).phase != phase;
        all_pass &= is_complete;
        write_operand(warp, in, 0, lane, is_complete);
    }
    if (!all_pass)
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
