/*
 * A batch queue is the calls that batches have recorded on a native stream and not yet given to the driver. This file
 * sees to it that they are submitted before anything that must come after them; lib/graph/batch.c does the submitting.
 */
#pragma once

#include "base/spin.h"
#include "core/stream.h"

enum gp_recorded_kind { GP_RECORDED_LAUNCH, GP_RECORDED_TRANSFER };

/* The start of a recorded call. Equal calls have equal bytes. */
struct gp_recorded_call {
    uint32_t size; /* of the whole call; a multiple of 8 */
    uint32_t kind;
    uint64_t shape; /* a hash of what cannot be patched */
};

struct gp_recorded_calls {
    char *bytes; /* the calls, one after another */
    size_t size, count;
    uint64_t shape;
};

struct gp_batch_queue {
    struct gp_object object;
    struct gp_stream *stream; /* the origin, which owns it */
    CUstream native;
    /* Runs in the stream's context. Its first error is caught in `failure`. */
    gpuc_status (*submit)(struct gp_batch_queue *queue);

    atomic_bool lock; /* guards what follows, and is held during `submit` */
    atomic_bool is_submitting;
    struct gp_recorded_calls calls;
    size_t room;
    size_t part_size; /* the calls at which it submits without being asked */

    /* In its device's list while it has calls. */
    struct gp_link link;
    uint64_t serial;
    _Atomic pthread_t thread; /* that recorded them */
    atomic_bool has_many_threads;

    atomic_uint failure_untold; /* GP_TELL_STREAM and _CONTEXT */
    struct gp_saved_error failure;
};

static inline void gp_batch_queue_init(struct gp_batch_queue *queue, struct gp_stream *origin,
                                       gpuc_status (*submit)(struct gp_batch_queue *queue))
{
    queue->stream = origin;
    queue->native = origin->native;
    queue->submit = submit;
}

/* The stream's origin has a queue. */
gpuc_status gp_batch_open(struct gp_stream *stream);

gpuc_status gp_batch_close(struct gp_stream *stream);

/* For the stream's destroy: ends the batch if one is open, and logs any failure. */
void gp_batch_abandon(struct gp_stream *stream);

/* Room for a call, to be filled in before gp_batch_commit(). Null if the call must be made the plain way. */
void *gp_batch_append(struct gp_stream *stream, struct gp_recorded_call head, bool may_block);
void gp_batch_commit(struct gp_stream *stream);

/* Submits all that new work on the stream must come after, and reports a recorded call of it that was refused. */
gpuc_status gp_batches_submit_before(const struct gp_stream *stream);

/* Reports such a call to a wait for the whole context, once. */
gpuc_status gp_batch_tell_context(struct gp_batch_queue *queue);

/* `devices` is a mask of GP_DEVICE_BIT. On return the driver has all that was recorded there, or by this thread. */
void gp_batches_submit_on(uint64_t devices);
void gp_batches_submit_own(uint64_t devices);

/* For a call that may block behind a wait, which any recorded call may be the one to end. */
void gp_batches_submit_for_wait(void);

bool gp_batches_are_pending(void);
