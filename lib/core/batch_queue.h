/*
 * A batch queue is the calls that batches have recorded on a native stream and not yet given to the driver. This file
 * sees to it that they are submitted before anything that must come after them; lib/graph/batch.c does the submitting.
 */
#pragma once

#include "base/spin.h"
#include "core/stream.h"

#include <gpuc/batch.h>

enum gp_recorded_kind { GP_RECORDED_LAUNCH, GP_RECORDED_TRANSFER, GP_RECORDED_FOREIGN };

/* The start of a recorded call. Equal calls have equal bytes. */
struct gp_recorded_call {
    uint32_t size; /* of the whole call; a multiple of 8 */
    uint32_t kind;
    uint64_t shape; /* a hash of what cannot be patched */
};

/* Bytes that a call touches, at their home address (memory/alias.h). An empty span is all zeros. */
struct gp_span {
    uint64_t start, end;
    uint32_t call; /* its index in the part */
    uint32_t writes;
};

/* Room for those of one call. */
struct gp_call_bytes {
    size_t count;
    struct gp_span spans[128];
};

enum { GP_LARGEST_PART = 2048 };

struct gp_recorded_calls {
    char *bytes; /* the calls, one after another */
    size_t size, count;
    uint64_t shape;
    struct gp_span *spans; /* in the order of their calls. A call that has none stays in order with all others */
    size_t span_count;
};

#define FOR_EACH_CALL(call, calls)                                                              \
    for (const struct gp_recorded_call *call = (const struct gp_recorded_call *)(calls)->bytes; \
         (const char *)call < (calls)->bytes + (calls)->size;                                   \
         call = (const struct gp_recorded_call *)((const char *)call + call->size))

/* What made a part end early. The strings are static. */
struct gp_cut {
    const char *function; /* a public one, if its name begins as theirs do */
    const char *action;   /* as in a submission */
    const char *other;    /* a whole phrase */
};

/* Of the latest batch. */
struct gp_batch_notes {
    size_t calls; /* that it has submitted */
    unsigned branches;
    size_t cut_count, first_cut_after;
    struct gp_cut first_cut;
    const char *plain;   /* why calls were not recorded */
    const char *foreign; /* why a foreign call was not */
    char miss[200];      /* why the first part that missed the cache did */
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
    size_t room, span_room;
    struct gp_batch_notes notes;
    bool has_logged;
    size_t part_size;         /* the calls at which it submits without being asked */
    uint64_t start;           /* the shape of this batch's first calls */
    uint64_t wide_starts[64]; /* a hash table of those that get a longer first part */

    /* In its device's list while it has calls. */
    struct gp_link link;
    uint64_t serial;
    _Atomic pthread_t thread; /* that recorded them */
    atomic_bool has_many_threads;

    /* While it is held, one thread captures the stream for a foreign call, and other threads' calls on it wait. */
    atomic_bool may_be_held, is_held;
    _Atomic pthread_t holder;
    atomic_int plain_calls; /* under way, once it may be held */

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
gpuc_status gp_batch_open(struct gp_stream *stream, uint32_t flags);

gpuc_status gp_batch_close(struct gp_stream *stream);

/* For the stream's destroy: ends the batch if one is open, and logs any failure. */
void gp_batch_abandon(struct gp_stream *stream);

/* Room for a call, to be filled in before gp_batch_commit(). Null if the call must be made the plain way. */
void *gp_batch_append(struct gp_stream *stream, struct gp_recorded_call head, bool may_block);
void gp_batch_commit(struct gp_stream *stream, const struct gp_span *spans, size_t span_count);

/* The part that is being submitted has gone as a graph with this many branches, which may have paid off. */
void gp_batch_note_lanes(struct gp_batch_queue *queue, unsigned lanes, bool is_settled);

/* The handle is in a batch that records its calls. */
bool gp_batch_records(const struct gp_stream *stream);

/* Submits the calls, and holds the queue. False if another thread has a call under way on the stream. */
bool gp_batch_hold(struct gp_batch_queue *queue, struct gp_cut cut);
void gp_batch_let_go(struct gp_batch_queue *queue);

static inline bool gp_batch_is_held_by_caller(const struct gp_batch_queue *queue)
{
    return queue->is_held && pthread_equal(queue->holder, pthread_self());
}

/* Counts a call among `plain_calls`, once no other thread holds the queue. */
void gp_batch_enter_plain_call(struct gp_batch_queue *queue);

/* Submits all that new work on the stream must come after, and reports a recorded call of it that was refused. */
gpuc_status gp_batches_submit_before(const struct gp_stream *stream, struct gp_cut cut);

/* Reports such a call to a wait for the whole context, once. */
gpuc_status gp_batch_tell_context(struct gp_batch_queue *queue);

/* `devices` is a mask of GP_DEVICE_BIT. On return the driver has all that was recorded there, or by this thread. */
void gp_batches_submit_on(uint64_t devices);
void gp_batches_submit_own(uint64_t devices);

/* For a call that may block behind a wait, which any recorded call may be the one to end. */
void gp_batches_submit_for_wait(void);

bool gp_batches_are_pending(void);
