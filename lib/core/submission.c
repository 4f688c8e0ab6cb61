#include "core/submission.h"

#include "core/deferred.h"
#include "core/stuck.h"

_Thread_local const struct gp_shared_context *gp_own_unasked_change;

gpuc_status gp_submit_find_capture(struct gp_submission *work)
{
    TRY(gp_capture_find(work->stream, &work->capture));
    return work->capture ? gp_graph_refs_create(work->capture->refs->graph, &work->refs) : GPUC_OK;
}

/*
 * Any call blocks once the stream's queue is full, and the driver never says that it is. That lasts only while the
 * stream has a wait outstanding, which a recorded call anywhere may be the one to end. Nor may a new wait overtake
 * such a call, as their streams may share a hardware queue. A kernel that spins on a word is no wait that we know of,
 * so a call that is sure to block submits its own thread's calls in any case.
 */
static gpuc_status submit_batches(struct gp_submission *work)
{
    struct gp_batch_queue *queue = work->stream->origin->batch;
    if (queue && queue->may_be_held && !work->is_counted) {
        gp_batch_enter_plain_call(queue);
        work->is_counted = true;
    }
    TRY(gp_batches_submit_before(work->stream, (struct gp_cut){.function = work->function, .action = work->action}));
    if (gp_batches_are_pending() && (work->traits & GP_QUEUES_WAIT || gp_stream_has_wait(work->stream)))
        gp_batches_submit_for_wait();
    if (work->traits & GP_MAY_BLOCK)
        gp_batches_submit_own(GP_DEVICE_BIT(work->context->device));
    return GPUC_OK;
}

static gpuc_status hand_to_capture(struct gp_submission *work)
{
    if (work->partition)
        TRY(gp_submission_hold(work, work->partition));
    work->refs->has_wait |= work->traits & GP_QUEUES_WAIT;
    return gp_graph_refs_append(work->capture->refs, work->refs, &work->refs->first_in_capture);
}

static void note_if_behind_wait(struct gp_submission *work)
{
    struct gp_stream *origin = work->stream->origin;
    if (!gp_stream_may_have_wait(origin) && origin->needs_care & GP_CARE_BEHIND_WAIT) {
        origin->needs_care &= ~GP_CARE_BEHIND_WAIT;
        if (gp_stream_may_have_wait(origin)) /* another thread has just begun one */
            origin->needs_care |= GP_CARE_BEHIND_WAIT;
    }
    work->may_stick = gp_stream_may_have_wait(origin);
    if (work->may_stick)
        gp_may_stick_begin(work->context->shared);
}

gpuc_status gp_submit_prepare_with_care(struct gp_submission *work)
{
    struct gp_stream *stream = work->stream;
    unsigned traits = work->traits;
    if (gp_any_batch_is_open())
        TRY(submit_batches(work));
    if (!(traits & GP_QUICK) || stream->needs_context || stream->context->lost)
        TRY(gp_context_check(stream->context));
    if (traits & GP_NEEDS_CONTEXT || stream->needs_context)
        TRY(gp_scope_push(&work->scope, stream->context->native));

    /* The legacy stream is never captured, but any call on it would end a blocking stream's capture. */
    bool capturing = false;
    if (!(traits & GP_CAPTURABLE) || stream->kind == GPUC_STREAM_LEGACY)
        TRY(gp_stream_refuse_capture(stream, work->action));
    else if (traits & GP_QUEUES_WAIT)
        TRY(gp_stream_is_capturing(stream, &capturing));
    if (traits & GP_NEEDS_RELAXED_MODE)
        TRY(gp_scope_relax(&work->scope));

    if (work->capture)
        return hand_to_capture(work);
    if (traits & GP_QUEUES_WAIT && !capturing) {
        TRY(gp_stream_begin_wait(stream, &work->is_gated));
        work->has_begun_wait = true;
    }
    note_if_behind_wait(work);
    return GPUC_OK;
}

static void cannot_stick(struct gp_submission *work)
{
    if (work->may_stick)
        gp_may_stick_end(work->context->shared);
    work->may_stick = false;
}

void gp_submit_leave_with_care(struct gp_submission *work)
{
    if (work->has_begun_wait)
        gp_stream_end_wait(work->stream, work->is_gated);
    cannot_stick(work);
    if (work->is_counted)
        work->stream->origin->batch->plain_calls--;
    if (!work->capture)
        return;
    if (work->call_count == 1 && work->refs->count && !(work->traits & GP_MANY_NODES))
        gp_capture_name_node(work->capture, work->stream, work->refs->first_in_capture, work->refs->count);
    gp_release(work->refs);
    gp_release(work->capture);
}

gpuc_status gp_submit_reach(struct gp_submission *work)
{
    TRY(gp_submit_prepare(work));
    work->call_count--;
    cannot_stick(work);
    return GPUC_OK;
}

gpuc_status gp_submit_is_captured(struct gp_submission *work, bool *is_captured)
{
    if ((*is_captured = work->refs) || work->stream->kind == GPUC_STREAM_LEGACY)
        return GPUC_OK;
    SCOPE(scope);
    TRY(gp_stream_reach(&scope, work->stream));
    return gp_stream_is_capturing(work->stream, is_captured);
}

gpuc_status gp_submit_done(struct gp_submission *work)
{
    if (!(work->traits & GP_TELLS_DONE))
        return GPUC_OK;
    cannot_stick(work);
    gp_deferred_collect(work->context->shared, false);
    const char *cause = gp_stream_take_torn(work->stream, GP_TELL_STREAM);
    CHECK(!cause, GPUC_ERROR_PEER_GONE, "%s", cause);
    return GPUC_OK;
}

gpuc_status gp_submit_sync(struct gp_submission *work)
{
    TRY(gp_submit_reach(work));
    struct gp_progress progress = gp_stream_progress(work->stream->origin);
    TRY(CU(cuStreamSynchronize, work->native));
    gp_stream_note_done(work->stream->origin, progress);
    return gp_submit_done(work);
}

/* Whoever asks in a loop is waiting. */
gpuc_status gp_submit_query(struct gp_submission *work, bool *done)
{
    TRY(gp_submit_reach(work));
    struct gp_progress progress = gp_stream_progress(work->stream->origin);
    CUresult result = RAW(cuStreamQuery, work->native);
    if (result == CUDA_ERROR_NOT_READY) {
        gp_batches_submit_own(GP_DEVICE_BIT(work->context->device));
        return GPUC_OK;
    }
    TRY(gp_driver_check(result, "cuStreamQuery"));
    gp_stream_note_done(work->stream->origin, progress);
    *done = true;
    return gp_submit_done(work);
}
