#include "control.h"

#include "sim.h"

bool sim_is_shut_down;

static struct {
    long countdown;
    bool from_then_on, fired;
} failure;

CUresult sim_count_call(void)
{
    if (failure.countdown && --failure.countdown == 0) {
        failure.countdown = failure.from_then_on;
        failure.fired = true;
        /* A driver that fails for good cannot be waited for, so it has no work left in flight. */
        if (failure.from_then_on)
            sim_flush();
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    return CUDA_SUCCESS;
}

void sim_fail_call(long nth)
{
    failure.countdown = nth;
}

static long fail_call(long nth, bool from_then_on)
{
    pthread_mutex_lock(&sim_lock);
    long left = failure.countdown;
    failure.countdown = nth;
    failure.from_then_on = from_then_on;
    pthread_mutex_unlock(&sim_lock);
    return left;
}

static bool has_failed_call(void)
{
    pthread_mutex_lock(&sim_lock);
    bool fired = failure.fired;
    failure.fired = false;
    pthread_mutex_unlock(&sim_lock);
    return fired;
}

static struct sim_thread thread_state(void)
{
    return (struct sim_thread){sim_current(), sim_stack_depth(), sim_capture_mode()};
}

static void shut_down(void)
{
    sim_is_shut_down = true;
}

EXPORT const struct sim_control gpuc_sim_control = {fail_call, has_failed_call, sim_live_objects, thread_state,
                                                    shut_down};
