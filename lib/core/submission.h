/*
 * The one way to put a call on a stream. The call says what it is, and the rest follows from that here:
 *
 *     SUBMISSION(work);
 *     TRY(gp_submit_begin(&work, stream, GP_CAPTURABLE, "write a word on"));
 *     TRY(gp_buffer_use(buffer, &work, GP_WRITE, offset, 4, "buffer"));
 *     return SUBMIT(&work, cuStreamWriteValue32, work.native, address, value, 0);
 *
 * The checks of buffers and arguments take a submission. Nodes of graphs make one with no stream, to use those checks.
 */
#pragma once

#include "core/batch_hook.h"
#include "core/capture.h"

enum gp_trait {
    /* An open batch may take it, through batch_hook.h. Any other call first submits the batch. */
    GP_RECORDABLE = 1 << 0,
    /* A capture takes it, and holds what it uses. Any other call is refused, with the capture intact. */
    GP_CAPTURABLE = 1 << 1,
    /* It may block until the stream's work is done, so this thread's other batches on the device go first. */
    GP_MAY_BLOCK = 1 << 2,
    /* The driver needs the context current, whatever the stream. */
    GP_NEEDS_CONTEXT = 1 << 3,
    /* In the thread's usual capture mode, the driver's call would end a capture elsewhere. */
    GP_NEEDS_RELAXED_MODE = 1 << 4,
    /* Its success tells the caller that work is done, so it reports a lost peer. */
    GP_TELLS_DONE = 1 << 5,
    /* It queues a wait, as stream.h defines one. */
    GP_QUEUES_WAIT = 1 << 6,
    /* It has no time to ask the driver about a reset, and goes by what other calls have found. */
    GP_QUICK = 1 << 7,
    /* In a capture it may add any number of nodes, so what it uses belongs to no one of them. */
    GP_MANY_NODES = 1 << 8,
    /* It may come before the stream's recorded calls, so it does not submit them. */
    GP_OVERTAKES = 1 << 9,
    /* The stand-in of a hidden capture will not do, as the driver or other code remembers the stream. */
    GP_NEEDS_STREAM_ITSELF = 1 << 10,

    GP_IN_CONTEXT = GP_NEEDS_CONTEXT | GP_NEEDS_RELAXED_MODE,
};

struct gp_submission {
    struct gp_context *context;
    struct gp_partition *partition; /* or null */
    struct gp_graph_refs *refs;     /* if the work goes into a graph of ours: what this one call uses */
    struct gp_stream *stream;       /* null for a node */
    CUstream native;                /* once it is prepared; the only way to the stream from outside lib/core */
    unsigned traits;                /* may be added to until it is prepared */

    /* These belong to submission.c. Above 80 bytes in all, gcc clears the struct in a slower way. */
    uint16_t call_count; /* stops at its maximum */
    bool has_begun_wait : 1, is_behind_wait : 1, is_counted, has_lock;
    const char *action, *function;
    struct gp_capture *capture;
    struct gp_scope scope;
};

/* For checks of work that is on no stream, and in no graph. */
#define GP_PLAIN_WORK(its_context) (&(const struct gp_submission){.context = (its_context)})

/* Has the graph that the work goes into, if any, hold the object. */
static inline gpuc_status gp_submission_hold(const struct gp_submission *work, void *object)
{
    return GP_UNLIKELY(work->refs) ? gp_graph_refs_add(work->refs, (struct gp_graph_ref){.object = object}) : GPUC_OK;
}

/* No batch or capture of ours is open, and the driver needs nothing but the call. */
static inline bool gp_stream_is_direct(const struct gp_stream *stream)
{
    return !(atomic_load_explicit(&stream->needs_care, memory_order_relaxed) |
             atomic_load_explicit(&stream->context->lost, memory_order_relaxed) | gp_batches_and_captures());
}

/*
 * All that is left of a submission that is GP_CAPTURABLE | GP_QUICK when the stream is direct. It is for launches and
 * records, which count nanoseconds. If the first is true, the driver's call takes the second, and its result goes
 * through the third.
 */
static inline bool gp_submit_directly(struct gp_stream *stream)
{
    return gp_hidden_capture_bypass(&stream->hidden);
}

static inline CUstream gp_direct_native(const struct gp_stream *stream)
{
    return stream->native;
}

static inline CUresult gp_submitted_directly(struct gp_stream *stream, CUresult result)
{
    gp_call_count_add(&stream->hidden.calls, -1); /* no capture has begun meanwhile, so there is none to join */
    gp_stream_count_calls(stream, 1);
    return result;
}

/* The parts of what follows that are seldom needed. */
gpuc_status gp_submit_find_capture(struct gp_submission *work);
gpuc_status gp_submit_prepare_with_care(struct gp_submission *work);
void gp_submit_leave_with_care(struct gp_submission *work);

static inline void gp_submit_leave(struct gp_submission *work)
{
    if (work->call_count)
        gp_stream_note_calls(work->stream, work->call_count);
    if (GP_UNLIKELY(work->capture || work->is_behind_wait || work->has_begun_wait))
        gp_submit_leave_with_care(work);
    if (work->is_counted)
        gp_hidden_capture_leave(&work->stream->origin->hidden);
    gp_scope_leave(&work->scope);
}

#define SUBMISSION(name) GP_CLEANUP(gp_submit_leave) struct gp_submission name = {0}

/* Comes before the checks. `action` is for a refusal, and reads as "cannot ACTION a stream that is being captured". */
#define gp_submit_begin(work, stream, traits, action) gp_submit_begin_in(__func__, work, stream, traits, action)

static inline gpuc_status gp_submit_begin_in(const char *function, struct gp_submission *work, struct gp_stream *stream,
                                             unsigned traits, const char *action)
{
    work->function = function;
    work->context = stream->context;
    work->partition = stream->partition;
    work->stream = stream;
    work->traits = traits;
    work->action = action;
    bool may_be_ours = traits & GP_CAPTURABLE && gp_batches_and_captures() >= GP_ONE_CAPTURE;
    return GP_UNLIKELY(may_be_ours) ? gp_submit_find_capture(work) : GPUC_OK;
}

/* Comes after the checks, and before each call of the driver that takes `native`. */
static inline gpuc_status gp_submit_prepare(struct gp_submission *work)
{
    unsigned simple = GP_QUICK | GP_CAPTURABLE,
             also_simple = GP_RECORDABLE | GP_OVERTAKES | GP_MAY_BLOCK | GP_NEEDS_RELAXED_MODE;
    if (!work->native) {
        if ((work->traits & ~also_simple) != simple ||
            GP_UNLIKELY(work->refs || work->is_counted || !gp_stream_is_direct(work->stream) ||
                        !gp_submit_directly(work->stream))) {
            TRY(gp_submit_prepare_with_care(work));
        } else {
            work->is_counted = true;
            if (work->traits & GP_NEEDS_RELAXED_MODE)
                TRY(gp_scope_relax(&work->scope));
            work->native = work->stream->native;
        }
    }
    work->call_count += work->call_count < UINT16_MAX;
    return GPUC_OK;
}

/* Prepares the work, makes the driver's call, and gives its status. */
#define SUBMIT(work, name, ...) (gp_submit_prepare(work) ?: CU(name, __VA_ARGS__))

/* Prepares the work for a call that queues nothing: a question, or a change of the stream's settings. */
gpuc_status gp_submit_reach(struct gp_submission *work);

/* Likewise, for a call that then queues nothing through this submission, and may take long. */
gpuc_status gp_submit_reach_to_wait(struct gp_submission *work);

/* Whether the work goes into a capture, ours or other code's. It may be asked before the work is prepared. */
gpuc_status gp_submit_is_captured(struct gp_submission *work, bool *is_captured);

/* These wait for the stream, or ask; and if its work is done, do what gp_submit_done() does. */
gpuc_status gp_submit_sync(struct gp_submission *work);
gpuc_status gp_submit_query(struct gp_submission *work, bool *done);

/* For a call that has waited for the stream's work. Frees what was destroyed behind it, and reports a lost peer. */
gpuc_status gp_submit_done(struct gp_submission *work);
