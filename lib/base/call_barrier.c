#include "base/call_barrier.h"

/* It gives up in the end, in case the closer needs a lock that this thread holds. */
static COLD void await_opening(const struct gp_call_barrier *barrier, struct gp_barrier_slot *slot)
{
    enum { PATIENCE_MS = 30000 };
    struct gp_deadline deadline = gp_deadline_after(PATIENCE_MS);
    int64_t start = gp_now();
    while (slot->is_closed && barrier->closer != GP_THIS_THREAD && gp_deadline_left(deadline)) {
        gp_call_count_add(&slot->calls, -1);
        while (slot->is_closed && gp_deadline_left(deadline))
            gp_pause_poll(start, true);
        gp_call_count_add(&slot->calls, 1);
    }
}

struct gp_barrier_slot *gp_barrier_enter(struct gp_call_barrier *barrier)
{
    const void *thread = GP_THIS_THREAD;
    struct gp_barrier_slot *slot =
        &barrier->slots[(uintptr_t)thread * UINT64_C(0x9e3779b97f4a7c15) >> (64 - GP_BARRIER_SLOT_BITS)];
    if (GP_UNLIKELY(!slot->calls.creator))
        atomic_compare_exchange_strong(&slot->calls.creator, &(const void *){NULL}, thread);
    gp_call_count_add(&slot->calls, 1);
    if (GP_UNLIKELY(slot->is_closed))
        await_opening(barrier, slot);
    return slot;
}

void gp_barrier_leave(struct gp_barrier_slot *slot)
{
    if (slot)
        gp_call_count_add(&slot->calls, -1);
}

static void set_closed(struct gp_call_barrier *barrier, bool is_closed)
{
    for (size_t i = 0; i < GP_COUNT(barrier->slots); i++)
        barrier->slots[i].is_closed = is_closed;
}

bool gp_barrier_close(struct gp_call_barrier *barrier, struct gp_deadline deadline)
{
    barrier->closer = GP_THIS_THREAD;
    set_closed(barrier, true);
    if (!gp_fence_all_threads())
        usleep(1000); /* far longer than a core keeps a store to itself */
    int64_t start = gp_now();
    for (size_t i = 0; i < GP_COUNT(barrier->slots); i++)
        for (; gp_has_calls(&barrier->slots[i].calls); gp_pause_poll(start, true))
            if (!gp_deadline_left(deadline))
                return false;
    return true;
}

void gp_barrier_open(struct gp_call_barrier *barrier)
{
    set_closed(barrier, false);
}
