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

/* For the calls that have no time to ask the driver about the context, and go by what other calls have found. */
#define ON_STREAM_QUICKLY(stream)                                                                                     \
    SCOPE;                                                                                                            \
    if (GP_UNLIKELY((stream)->needs_context || atomic_load_explicit(&(stream)->context->lost, memory_order_relaxed))) \
    TRY(gp_stream_enter(&scope, stream))

static inline gpuc_status gp_stream_is_capturing(const struct gp_stream *stream, bool *capturing)
{
    CUstreamCaptureStatus status;
    TRY_CU_EXPLAINED(cuStreamIsCapturing, (stream->native, &status), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                     GPUC_ERROR_CAPTURE, "the legacy stream cannot be used while a blocking stream is being captured");
    *capturing = status != CU_STREAM_CAPTURE_STATUS_NONE;
    return GPUC_OK;
}

/* For calls that the driver would answer by ending the capture. `action` reads as "wait for". */
static inline gpuc_status gp_stream_refuse_capture(const struct gp_stream *stream, const char *action)
{
    bool capturing = false;
    TRY(gp_stream_is_capturing(stream, &capturing));
    CHECK(!capturing, GPUC_ERROR_CAPTURE, "cannot %s a stream that is being captured", action);
    return GPUC_OK;
}

gpuc_status gp_stream_sync(struct gp_stream *stream);

/* A sync for work on memory that is about to be let go: if the wait fails, the whole context is drained instead. */
gpuc_status gp_stream_finish(struct gp_stream *stream);

/* The answer of cuStreamQuery or cuEventQuery. */
static inline gpuc_status gp_query_result(CUresult result, const char *call, bool *done)
{
    *done = result == CUDA_SUCCESS;
    return result == CUDA_ERROR_NOT_READY ? GPUC_OK : gp_driver_check(result, call);
}
