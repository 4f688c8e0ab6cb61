#include "core/marker.h"

#include "core/scope.h"

#include <sched.h>

static void finalize_marker(void *object)
{
    struct gp_marker *marker = object;
    if (marker->event && !gp_shared_context_is_lost(marker->shared))
        RAW(cuEventDestroy, marker->event);
}

static const struct gp_class marker_class = {GP_NO_HANDLE, sizeof(struct gp_marker), finalize_marker};

CUresult gp_marker_create(const struct gp_shared_context *shared, struct gp_marker **out)
{
    OWNED(struct gp_marker) marker = gp_object_new(&marker_class, NULL);
    if (!marker)
        return CUDA_ERROR_OUT_OF_MEMORY;
    marker->shared = shared;
    CUevent event;
    CUresult result = RAW(cuEventCreate, &event, shared->event_flags);
    if (result == CUDA_SUCCESS) {
        marker->event = event;
        *out = gp_retain(marker);
    }
    return result;
}

bool gp_is_free_of_captures(CUstream stream)
{
    CUstreamCaptureStatus status;
    return RAW(cuStreamIsCapturing, stream, &status) == CUDA_SUCCESS && status == CU_STREAM_CAPTURE_STATUS_NONE;
}

struct gp_marker *gp_marker_record(const struct gp_shared_context *shared, CUstream stream, bool *is_captured)
{
    OWNED(struct gp_marker) marker = NULL;
    if ((*is_captured = !gp_is_free_of_captures(stream)) || gp_marker_create(shared, &marker) != CUDA_SUCCESS ||
        (*is_captured = !gp_is_free_of_captures(stream)) || RAW(cuEventRecord, marker->event, stream) != CUDA_SUCCESS)
        return NULL;
    /* Other code has just begun one. A wait for the event would end it, and a destroy can crash the driver. */
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    if (RAW(cuStreamIsCapturing, stream, &status) != CUDA_SUCCESS)
        return NULL;
    if ((*is_captured = status != CU_STREAM_CAPTURE_STATUS_NONE))
        marker->event = NULL;
    return marker->event ? gp_retain(marker) : NULL;
}

/*
 * The driver's own spin holds a lock that launches need, and takes a fifth off other threads' rate. This one asks less
 * often as the wait gets longer. But a question is about the latest record, which may never be reached.
 */
bool gp_marker_await(const struct gp_marker *marker, struct gp_deadline deadline)
{
    enum { WAIT_PER_PAUSE = 32, LONGEST_PAUSE_NS = 40000 };
    bool sleeps = marker->shared->event_flags & CU_EVENT_BLOCKING_SYNC;
    unsigned records = marker->records;
    int64_t start = gp_now();
    CUresult result;
    while ((result = RAW(cuEventQuery, marker->event)) == CUDA_ERROR_NOT_READY && gp_deadline_left(deadline)) {
        if ((sleeps || marker->records != records) && gp_deadline_left(deadline) < 0)
            return RAW(cuEventSynchronize, marker->event) == CUDA_SUCCESS;
        int64_t now = gp_now(), pause = (now - start) / WAIT_PER_PAUSE;
        for (pause = pause < LONGEST_PAUSE_NS ? pause : LONGEST_PAUSE_NS; gp_now() - now < pause;)
            sched_yield();
    }
    return result == CUDA_SUCCESS;
}

bool gp_marker_is_reached(const struct gp_marker *marker)
{
    if (gp_shared_context_is_lost(marker->shared))
        return true;
    SCOPE(scope);
    if (!gp_scope_try_relax(&scope))
        return false;
    CUresult result = RAW(cuEventQuery, marker->event);
    return result == CUDA_SUCCESS || gp_status_of(result) == GPUC_ERROR_FATAL;
}

void gp_markers_add(struct gp_shared_context *shared, struct gp_marker *marker, bool is_behind_wait)
{
    if (!marker)
        return;
    LOCK(&shared->lock);
    marker->is_behind_wait = is_behind_wait;
    gp_list_add(&shared->markers, &marker->link);
    if (++shared->marker_count > shared->markers_to_prune_at)
        gp_markers_prune(shared, false);
}

void gp_markers_prune(struct gp_shared_context *shared, bool all)
{
    FOR_EACH_IN (&shared->markers, struct gp_marker, link, marker) {
        if (!all && !gp_marker_is_reached(marker))
            continue;
        gp_list_remove(&marker->link);
        shared->marker_count--;
        gp_release(marker);
    }
    shared->markers_to_prune_at = 2 * shared->marker_count;
}
