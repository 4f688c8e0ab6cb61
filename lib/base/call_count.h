/*
 * Counts the calls that are under way on an object, without a locked instruction on the thread that created it. With a
 * flag, it makes a handshake: a caller counts itself and then reads the flag; another thread sets the flag, calls
 * gp_call_count_catch_up() and then reads the count. Either the caller sees the flag, or it is seen in the count.
 */
#pragma once

#include "base/compiler.h"

#include <linux/membarrier.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

/* One instruction, where pthread_self() is a call that the driver has pushed out of the branch predictor. */
#define GP_THIS_THREAD __builtin_thread_pointer()

struct gp_call_count {
    const void *_Atomic creator;
    atomic_int of_creator, of_others;
};

/* The release pairs with gp_has_calls(): a thread that sees no call also sees all that the last one did. */
static inline void gp_call_count_add(struct gp_call_count *it, int change)
{
    if (GP_UNLIKELY(it->creator != GP_THIS_THREAD)) {
        it->of_others += change;
        return;
    }
    int count = atomic_load_explicit(&it->of_creator, memory_order_relaxed);
    atomic_store_explicit(&it->of_creator, count + change, memory_order_release);
    atomic_signal_fence(memory_order_seq_cst); /* which the kernel makes a real fence of, when it is asked below */
}

/* These two are false if the kernel refuses. */
static inline bool gp_fence_all_threads(void)
{
    return !syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) &&
           !syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
}

static inline bool gp_call_count_catch_up(const struct gp_call_count *it)
{
    return it->creator == GP_THIS_THREAD || gp_fence_all_threads();
}

static inline bool gp_has_calls(const struct gp_call_count *it)
{
    return it->of_creator || it->of_others;
}
