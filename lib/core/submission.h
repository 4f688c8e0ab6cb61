/* Who is about to use some objects: a stream, or a graph. Checks of buffers and arguments take one. */
#pragma once

#include "core/capture.h"

struct gp_submission {
    struct gp_context *context;
    struct gp_partition *partition; /* or null */
    struct gp_graph_refs *refs;     /* if the work goes into a graph of ours: what this one call uses */
    struct gp_capture *capture;     /* if that is by a capture */
};

static inline gpuc_status gp_submission_hold(const struct gp_submission *work, void *object)
{
    return GP_UNLIKELY(work->refs) ? gp_graph_refs_add(work->refs, (struct gp_graph_ref){.object = object}) : GPUC_OK;
}

static inline gpuc_status gp_submission_of(struct gp_stream *stream, struct gp_submission *work)
{
    TRY(gp_capture_find(stream, &work->capture));
    return GP_UNLIKELY(work->capture) ? gp_graph_refs_create(work->capture->refs->graph, &work->refs) : GPUC_OK;
}

/* After the checks, and before the driver's call: hands what the work uses to the capture, if there is one. */
static inline gpuc_status gp_submission_commit(const struct gp_submission *work)
{
    if (!GP_UNLIKELY(work->capture))
        return GPUC_OK;
    if (work->partition)
        TRY(gp_submission_hold(work, work->partition));
    return gp_graph_refs_merge(work->capture->refs, work->refs);
}

static inline void gp_submission_leave(struct gp_submission *work)
{
    if (GP_UNLIKELY(work->capture)) {
        gp_release(work->refs);
        gp_release(work->capture);
    }
}

/* Declares `user`, for work on the stream. */
#define USER_OF(stream)                                                                                               \
    GP_CLEANUP(gp_submission_leave) struct gp_submission work = {(stream)->context, (stream)->partition, NULL, NULL}; \
    TRY(gp_submission_of(stream, &work))

/* For work that no graph can hold. */
#define GP_PLAIN_WORK(its_context) (&(const struct gp_submission){.context = (its_context)})
