/*
 * Kernels run without the driver's lock, and take it only to look something up. A call that takes memory or a texture
 * away interrupts them first. It keeps the lock meanwhile, so that nothing else changes, and lends it to their
 * look-ups.
 */
#include "sim.h"

#include <stdatomic.h>
#include <time.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* over the next three, and over a borrower's look-up */
static pthread_cond_t has_stopped = PTHREAD_COND_INITIALIZER;
static unsigned running;

/* Set only while the driver's lock is lent. Kernels look at it without a lock, and stop when they see it. */
_Atomic bool sim_is_interrupting;

/* The driver's lock guards these. Times are in nanoseconds. */
static unsigned in_progress;
static uint64_t last_start, reserved_at;
static CUstream reserved_for;

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

/*
 * Short kernels run one at a time, so that a program's results do not depend on the host's threads. One that runs long
 * holds up no other. A stream that has been kept waiting as long goes next.
 */
bool sim_may_start_kernel(CUstream stream)
{
    enum { LONG = 50000000 };
    uint64_t time = now();
    if (time - reserved_at > LONG)
        reserved_for = NULL;
    if ((!in_progress || time - last_start > LONG) && (!reserved_for || reserved_for == stream)) {
        reserved_for = NULL;
        stream->kept_since = 0;
        return true;
    }
    if (!stream->kept_since)
        stream->kept_since = time;
    if (!reserved_for && time - stream->kept_since > LONG) {
        reserved_for = stream;
        reserved_at = time;
    }
    return false;
}

void sim_unlock_for_kernel(void)
{
    in_progress++;
    last_start = now();
    pthread_mutex_lock(&lock);
    running++;
    pthread_mutex_unlock(&lock);
    sim_tell_of_change();
    pthread_mutex_unlock(&sim_lock);
}

void sim_lock_after_kernel(void)
{
    pthread_mutex_lock(&lock);
    running--;
    pthread_cond_signal(&has_stopped);
    pthread_mutex_unlock(&lock);
    pthread_mutex_lock(&sim_lock);
    in_progress--;
}

void sim_interrupt_kernels(void)
{
    pthread_mutex_lock(&lock);
    for (sim_is_interrupting = true; running;)
        pthread_cond_wait(&has_stopped, &lock);
    sim_is_interrupting = false;
    pthread_mutex_unlock(&lock);
}

pthread_mutex_t *sim_lock_for_look_up(void)
{
    for (;; nanosleep(&(struct timespec){.tv_nsec = 20000}, NULL)) {
        if (pthread_mutex_trylock(&sim_lock) == 0)
            return &sim_lock;
        pthread_mutex_lock(&lock);
        if (sim_is_interrupting)
            return &lock;
        pthread_mutex_unlock(&lock);
    }
}
