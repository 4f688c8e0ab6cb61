/* Streams of the library's own, and its own waits for any. */
#pragma once

#include "core/deferred.h"

/* A non-blocking stream with no handle. */
gpuc_status gp_stream_create(struct gp_context *context, struct gp_stream **out);

/* The same with a handle, which only gp_handle_destroy() ends. */
gpuc_status gp_stream_create_lent(struct gp_context *context, int priority, gpuc_stream *out);

/* Leaves a lost peer for the caller's own sync to report. */
gpuc_status gp_stream_sync(struct gp_stream *stream);

/* A sync for work on memory that is about to be let go: if the wait fails, it waits for the whole context instead. */
gpuc_status gp_stream_finish(struct gp_stream *stream);

/*
 * Ends the handle now, and has a later call free the object once the stream's work so far is done. `is_alone` says that
 * nothing else holds it that could queue work after this and then let go with no wait. Otherwise its last holder frees
 * it, after the usual wait.
 */
gpuc_status gp_destroy_async(gpuc_stream stream, uint64_t id, enum gp_kind kind, bool is_alone,
                             gp_free_unused free_unused);
