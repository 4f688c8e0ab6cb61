/*
 * A batch queue is the calls that a batch has recorded on a stream and not yet given to the driver. This file sees to
 * it that they are submitted before anything that must come after them; lib/graph/batch.c does the submitting.
 */
#pragma once

#include "base/object.h"
#include "base/spin.h"

struct gp_stream;

/* Open batches, plus GP_ONE_CAPTURE for each capture of ours. While it is 0, calls on streams need look no further. */
extern _Atomic uint64_t gp_watcher_counts;
#define GP_ONE_CAPTURE ((uint64_t)1 << 32)

static inline uint64_t gp_watchers(void)
{
    return atomic_load_explicit(&gp_watcher_counts, memory_order_relaxed);
}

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
    struct gp_stream *stream; /* which owns it */
    gpuc_status (*submit)(struct gp_batch_queue *queue);

    atomic_bool lock; /* guards what follows, and is held during `submit` */
    bool open;
    atomic_bool recording; /* open, and not just passing calls through */
    struct gp_recorded_calls calls;
    size_t room;
    size_t part_size;    /* the calls at which it submits without being asked */
    gpuc_status failure; /* of a submit that had nobody to tell */

    _Atomic pthread_t thread; /* that recorded last */

    /* In the list of those that are recording, which holds a reference to the stream. */
    uint64_t serial;
    struct gp_batch_queue *next;
};

gpuc_status gp_batch_queue_open(struct gp_batch_queue *queue);
gpuc_status gp_batch_queue_close(struct gp_stream *stream);

/* For the stream's destroy: ends the batch if it is open, and logs any failure. */
void gp_batch_queue_abandon(struct gp_stream *stream);

/* Room for a call, to be filled in before gp_batch_queue_commit(). Null if the call must be made the plain way. */
void *gp_batch_queue_append(struct gp_stream *stream, struct gp_recorded_call head);
void gp_batch_queue_commit(struct gp_stream *stream);

/* Submits all that new work on the stream must come after. */
gpuc_status gp_batch_queue_submit_before(const struct gp_stream *stream);

/* Before a wait for the device, or freeing what recorded calls may use. */
void gp_batch_queue_submit_all(void);
void gp_batches_submit_on(uint64_t devices);

/* When this thread waits, or polls, for work that may, through a word in memory, be waiting for its own recorded calls.
 */
void gp_batch_queue_submit_own(void);
