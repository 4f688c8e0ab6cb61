/*
 * Keeps two kinds of work apart, while any number of threads may do the same kind. Needed work waits for the optional
 * work that is under way. Optional work never waits: it is refused while any needed work is under way or waiting.
 */
#pragma once

#include "base/cleanup.h"

#include <stdbool.h>

struct gp_exclusion {
    pthread_mutex_t lock; /* held only to count */
    pthread_cond_t optional_ended;
    unsigned needed, optional;
};

#define GP_EXCLUSION_INITIALIZER                                                      \
    {                                                                                 \
        .lock = PTHREAD_MUTEX_INITIALIZER, .optional_ended = PTHREAD_COND_INITIALIZER \
    }

static inline void gp_needed_begin(struct gp_exclusion *it)
{
    LOCK(&it->lock);
    for (it->needed++; it->optional;)
        pthread_cond_wait(&it->optional_ended, &it->lock);
}

static inline void gp_needed_end(struct gp_exclusion *it)
{
    LOCK(&it->lock);
    it->needed--;
}

static inline bool gp_has_needed_work(struct gp_exclusion *it)
{
    LOCK(&it->lock);
    return it->needed;
}

/* Null if it is refused. */
static inline struct gp_exclusion *gp_optional_begin(struct gp_exclusion *it)
{
    LOCK(&it->lock);
    it->optional += !it->needed;
    return it->needed ? NULL : it;
}

static inline void gp_optional_end(struct gp_exclusion **it)
{
    if (!*it)
        return;
    LOCK(&(*it)->lock);
    if (!--(*it)->optional)
        pthread_cond_broadcast(&(*it)->optional_ended);
}

/* Declares `name`, which is true if optional work may be done until the end of the block. */
#define OPTIONAL_WORK(name, exclusion) \
    GP_CLEANUP(gp_optional_end) struct gp_exclusion *name = gp_optional_begin(exclusion)
