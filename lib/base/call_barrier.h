/*
 * Lets one thread keep the others out of some calls for a moment. A caller pays a few plain loads and stores in one
 * cache line, which is its own unless two threads' addresses collide. The handshake is that of call_count.h.
 */
#pragma once

#include "base/call_count.h"
#include "base/deadline.h"

enum { GP_BARRIER_SLOT_BITS = 8 };

struct gp_call_barrier {
    struct gp_barrier_slot {
        _Alignas(64) struct gp_call_count calls; /* its creator is the first thread to have come */
        atomic_bool is_closed;
    } slots[1 << GP_BARRIER_SLOT_BITS];
    const void *_Atomic closer;
};

/* A thread does not enter twice. It may leave with null. */
struct gp_barrier_slot *gp_barrier_enter(struct gp_call_barrier *barrier);
void gp_barrier_leave(struct gp_barrier_slot *slot);

/* One thread at a time. False if a call is still under way at the deadline. Either way, it must be opened again. */
bool gp_barrier_close(struct gp_call_barrier *barrier, struct gp_deadline deadline);
void gp_barrier_open(struct gp_call_barrier *barrier);
