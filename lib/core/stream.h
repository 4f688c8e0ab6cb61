#pragma once

#include "core/scope.h"

#include <gpuc/stream.h>

struct gp_stream {
    struct gp_object object;
    struct gp_context *context;
    CUstream native;
    gpuc_stream_kind kind;
    bool owned;
    bool needs_context; /* its context must be current for work to be queued */
    atomic_bool torn;   /* a channel let it run on without its data; the next sync or finished query says so */
};

/* A stream with no handle. */
gpuc_status gp_stream_create(struct gp_context *context, gpuc_stream_kind kind, int priority, struct gp_stream **out);

gpuc_status gp_stream_push_context(struct gp_scope *scope, const struct gp_stream *stream);

/* What it takes to queue work: usually only the check that the stream still exists. */
static inline gpuc_status gp_stream_enter(struct gp_scope *scope, const struct gp_stream *stream)
{
    TRY(gp_context_check(stream->context));
    return GP_UNLIKELY(stream->needs_context) ? gp_stream_push_context(scope, stream) : GPUC_OK;
}

#define ON_STREAM(stream) \
    SCOPE;                \
    TRY(gp_stream_enter(&scope, stream))

gpuc_status gp_stream_is_capturing(const struct gp_stream *stream, bool *capturing);

/* For calls that the driver would answer by ending the capture. `action` reads as "wait for". */
gpuc_status gp_stream_refuse_capture(const struct gp_stream *stream, const char *action);

gpuc_status gp_stream_sync(struct gp_stream *stream);

/* A sync for work on memory that is about to be let go: if the wait fails, the whole context is drained instead. */
gpuc_status gp_stream_finish(struct gp_stream *stream);

/* The answer of cuStreamQuery or cuEventQuery. */
static inline gpuc_status gp_query_result(CUresult result, const char *call, bool *done)
{
    *done = result == CUDA_SUCCESS;
    return result == CUDA_ERROR_NOT_READY ? GPUC_OK : gp_driver_check(result, call);
}
