/*
 * A marker is an event of our own behind some work, by which that work can be waited for without touching its stream,
 * which by then may be captured or gone. None of this reports errors, so it can be used under any lock.
 */
#pragma once

#include "base/deadline.h"
#include "core/context.h"

struct gp_marker {
    struct gp_object object;
    const struct gp_shared_context *shared;
    CUevent event;
    atomic_uint records; /* changes when it is recorded again */

    /* In the shared context's list. */
    struct gp_link link;
    bool is_behind_wait;
};

/* The driver says so. */
bool gp_is_free_of_captures(CUstream stream);

/* One that is not recorded yet. The context must be current. */
CUresult gp_marker_create(const struct gp_shared_context *shared, struct gp_marker **out);

/* A new one behind all that the stream has. Null on failure, and if the stream is being captured. Likewise current. */
struct gp_marker *gp_marker_record(const struct gp_shared_context *shared, CUstream stream, bool *is_captured);

static inline void gp_marker_record_again(struct gp_marker *marker, CUstream stream)
{
    RAW(cuEventRecord, marker->event, stream);
    marker->records++;
}

/* False if it is not reached by the deadline, or on failure. The thread's capture mode must be relaxed. */
bool gp_marker_await(const struct gp_marker *marker, struct gp_deadline deadline);

/* Work that a fault or a reset has cut short counts as done. */
bool gp_marker_is_reached(const struct gp_marker *marker);

/* Moves the reference into the shared context's list, where waits for the context find it. Accepts null. */
void gp_markers_add(struct gp_shared_context *shared, struct gp_marker *marker, bool is_behind_wait);

/* Drops those in the list that are reached, or all. Call with the shared context's lock held. */
void gp_markers_prune(struct gp_shared_context *shared, bool all);
