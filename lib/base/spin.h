/* A lock at half the cost of a mutex, for where threads seldom meet. A waiter sleeps, so that the holder gets to run.
 */
#pragma once

#include "base/cleanup.h"

#include <stdatomic.h>
#include <stdbool.h>

static inline atomic_bool *gp_spin_lock(atomic_bool *lock)
{
    for (int tries = 0; atomic_exchange_explicit(lock, true, memory_order_acquire); tries += tries <= 100)
        if (tries > 100)
            usleep(1);
    return lock;
}

static inline void gp_spin_unlock(atomic_bool *lock)
{
    atomic_store_explicit(lock, false, memory_order_release);
}

static inline void gp_cleanup_spin(atomic_bool **lock)
{
    gp_spin_unlock(*lock);
}

#define SPIN_LOCK(lock) GP_CLEANUP(gp_cleanup_spin) __attribute__((unused)) atomic_bool *spun_ = gp_spin_lock(lock)
