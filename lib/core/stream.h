#pragma once

#include "core/batch_queue.h"
#include "core/partition.h"

#include <gpuc/stream.h>

struct gp_stream {
    struct gp_object object;
    struct gp_context *context;
    CUstream native;
    gpuc_stream_kind kind;
    bool owned;
    bool needs_context; /* its context must be current for work to be queued */

    atomic_bool entangled;          /* work that is queued through some other handle may have to come first */
    struct gp_partition *partition; /* or null */
    const char *_Atomic torn; /* why it ran on without a peer's data, for the next sync or finished query to say */
    struct gp_batch_queue *_Atomic batch; /* from its first batch on */
};

/* A non-blocking stream with no handle. */
gpuc_status gp_stream_create(struct gp_context *context, struct gp_stream **out);

gpuc_status gp_stream_push_context(struct gp_scope *scope, const struct gp_stream *stream);

/* What it takes to ask about a stream: usually only the check that it still exists. */
static inline gpuc_status gp_stream_reach(struct gp_scope *scope, const struct gp_stream *stream)
{
    TRY(gp_context_check(stream->context));
    return GP_UNLIKELY(stream->needs_context) ? gp_stream_push_context(scope, stream) : GPUC_OK;
}

/* Every call that queues work or waits for it must first let a batch catch up. The ON_STREAM macros do. */
static inline gpuc_status gp_stream_settle(const struct gp_stream *stream)
{
    return GP_UNLIKELY(gp_watchers()) ? gp_batch_queue_submit_before(stream) : GPUC_OK;
}

static inline gpuc_status gp_stream_enter(struct gp_scope *scope, const struct gp_stream *stream)
{
    TRY(gp_stream_settle(stream));
    return gp_stream_reach(scope, stream);
}

/* For driver calls that need the context current, or would spoil a capture elsewhere. */
#define ON_STREAM_IN_CONTEXT(stream) \
    TRY(gp_stream_settle(stream));   \
    IN_CONTEXT((stream)->context)

#define ON_STREAM(stream) \
    SCOPE;                \
    TRY(gp_stream_enter(&scope, stream))

/* For the calls that have no time to ask the driver about the context, and go by what other calls have found. */
#define ON_STREAM_QUICKLY(stream)                 \
    SCOPE;                                        \
    if (GP_UNLIKELY(!gp_stream_is_plain(stream))) \
    TRY(gp_stream_enter(&scope, stream))

static inline bool gp_stream_is_plain(const struct gp_stream *stream)
{
    return !(stream->needs_context | atomic_load_explicit(&stream->context->lost, memory_order_relaxed) |
             gp_watchers());
}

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

/* A sync for work on memory that is about to be let go: if the wait fails, it waits for the whole context instead. */
gpuc_status gp_stream_finish(struct gp_stream *stream);

/* For public calls that have waited for the stream. Reports once. */
gpuc_status gp_stream_report_torn(struct gp_stream *stream);
