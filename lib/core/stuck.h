/*
 * While a thread is stuck in a full queue, the driver also blocks whoever creates or destroys an object in the context.
 * A program that creates none may count on another thread to end the wait. So what we create or destroy unasked, such
 * as a batch's graph, is put off while any call behind a wait is under way.
 */
#pragma once

#include "core/context.h"

#include <sched.h>

/* The context in which this thread has such a change under way, or null. A foreign function runs within one. */
extern _Thread_local const struct gp_shared_context *gp_own_unasked_change;

static inline void gp_may_stick_begin(struct gp_shared_context *shared)
{
    shared->calls_that_may_stick++;
    while (shared->unasked_changes && gp_own_unasked_change != shared)
        sched_yield();
}

static inline void gp_may_stick_end(struct gp_shared_context *shared)
{
    shared->calls_that_may_stick--;
}

/* Null if it must be put off. */
static inline struct gp_shared_context *gp_unasked_change_begin(struct gp_shared_context *shared)
{
    if (shared->calls_that_may_stick)
        return NULL;
    shared->unasked_changes++;
    if (!shared->calls_that_may_stick)
        return shared;
    shared->unasked_changes--;
    return NULL;
}

static inline void gp_unasked_change_end(struct gp_shared_context **shared)
{
    if (*shared)
        (*shared)->unasked_changes--;
}

/* Declares `name`, which is true until the end of the block if no call can get stuck meanwhile. */
#define UNASKED_CHANGE(name, shared) \
    GP_CLEANUP(gp_unasked_change_end) struct gp_shared_context *name = gp_unasked_change_begin(shared)
