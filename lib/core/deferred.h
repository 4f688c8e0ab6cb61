/* Objects whose handles have gone, and that are freed by a later call which finds their work done. */
#pragma once

#include "core/stream.h"

/*
 * Frees what the object's finalizer would wait for the device to free; no work uses it any more. Returns a new
 * reference to something else whose release might wait, or null.
 */
typedef void *(*gp_free_unused)(void *object);

struct gp_deferred {
    struct gp_object *object;
    gp_free_unused free_unused; /* or null */
    struct gp_marker *marker;   /* null: its release has to wait for the whole context */
    struct gp_deferred *next;

    /* Each stream's are in order of their markers, and the oldest is in the shared context's list. */
    uint64_t stream_serial;
    struct gp_deferred *newest;
    struct gp_link link;
};

/* Takes over the record, from calloc, with its references. */
void gp_deferred_add(struct gp_shared_context *shared, struct gp_deferred *deferred);

/* Takes over a reference whose release might wait. The context's next wait releases it; or this, with no memory. */
void gp_release_later(struct gp_shared_context *shared, void *object);

/* Frees those whose work is done. Unless it `may_wait`, it does not. */
void gp_deferred_collect_now(struct gp_shared_context *shared, bool may_wait);

static inline void gp_deferred_collect(struct gp_shared_context *shared, bool may_wait)
{
    if (GP_UNLIKELY(atomic_load_explicit(&shared->deferred_count, memory_order_relaxed)))
        gp_deferred_collect_now(shared, may_wait);
}
