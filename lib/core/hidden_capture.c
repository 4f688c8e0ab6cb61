#include "core/hidden_capture.h"

/* A captured function takes microseconds, unless it waits for a lock that the waiting thread holds. */
enum { PATIENCE_MS = 5000 };

void gp_hidden_capture_init(struct gp_hidden_capture *it, struct gp_context *context, struct gp_partition *partition,
                            CUstream native)
{
    it->calls.creator = GP_THIS_THREAD;
    it->context = context;
    it->partition = partition;
    it->native = native;
    pthread_mutex_init(&it->lock, NULL);
    pthread_cond_init(&it->changed, NULL);
}

void gp_hidden_capture_free(struct gp_hidden_capture *it)
{
    gp_release(it->marker);
    pthread_cond_destroy(&it->changed);
    pthread_mutex_destroy(&it->lock);
    if (!it->stand_in)
        return;
    IN_CONTEXT_TO_FREE(it->context);
    CU(cuStreamDestroy, it->stand_in);
}

static bool record_marker(struct gp_hidden_capture *it)
{
    struct gp_shared_context *shared = it->context->shared;
    if (!it->marker) {
        OPTIONAL_WORK(may_create, &shared->stuck_calls);
        if (!may_create || gp_marker_create(shared, &it->marker) != CUDA_SUCCESS)
            return false;
    }
    return it->is_marker_last = RAW(cuEventRecord, it->marker->event, it->native) == CUDA_SUCCESS;
}

/* In thread-local mode, a call that the graph would miss, such as a synchronous copy, fails the capture. */
bool gp_hidden_capture_begin(struct gp_hidden_capture *it)
{
    struct gp_exclusion *captures = &it->context->shared->captures;
    LOCK(&it->lock);
    it->has_caught_up = it->has_caught_up || gp_call_count_catch_up(&it->calls);
    if (!it->has_caught_up || gp_has_calls(&it->calls) || it->state != GP_NOT_HIDING ||
        !gp_is_free_of_captures(it->native) || (!it->is_marker_last && !record_marker(it)))
        return false;
    gp_needed_begin(captures);
    if (RAW(cuStreamBeginCapture, it->native, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL) != CUDA_SUCCESS) {
        gp_needed_end(captures);
        return false;
    }
    it->state = GP_HIDING;
    it->has_forked = false;
    it->thread = pthread_self();
    return true;
}

static void join(struct gp_hidden_capture *it)
{
    SCOPE(scope);
    if (it->has_forked && gp_scope_try_push(&scope, it->context->native) &&
        (RAW(cuEventRecord, it->marker->event, it->stand_in) != CUDA_SUCCESS ||
         RAW(cuStreamWaitEvent, it->native, it->marker->event, 0) != CUDA_SUCCESS))
        RAW(cuStreamSynchronize, it->stand_in);
    it->state = GP_NOT_HIDING;
    pthread_cond_broadcast(&it->changed);
}

CUgraph gp_hidden_capture_end(struct gp_hidden_capture *it)
{
    LOCK(&it->lock);
    CUgraph graph = NULL;
    CUresult result = RAW(cuStreamEndCapture, it->native, &graph);
    gp_needed_end(&it->context->shared->captures);
    it->state = GP_JOINING;
    pthread_cond_broadcast(&it->changed);
    if (!gp_has_calls(&it->calls))
        join(it);
    return result == CUDA_SUCCESS ? graph : NULL;
}

static void await_join(struct gp_hidden_capture *it)
{
    while (it->state == GP_JOINING)
        pthread_cond_wait(&it->changed, &it->lock);
}

void gp_hidden_capture_await_idle(struct gp_hidden_capture *it)
{
    SCOPE(scope);
    if (!gp_scope_try_relax(&scope) || !gp_scope_try_push(&scope, it->context->native))
        return;
    LOCK(&it->lock);
    struct gp_deadline deadline = gp_deadline_after(PATIENCE_MS);
    while (it->state != GP_NOT_HIDING && gp_deadline_left(deadline) &&
           RAW(cuStreamQuery, it->stand_in) == CUDA_ERROR_NOT_READY) {
        struct timespec until = gp_wall_time_after(1);
        pthread_cond_timedwait(&it->changed, &it->lock, &until);
    }
}

void gp_hidden_capture_await_join(struct gp_hidden_capture *it)
{
    if (!it->is_possible)
        return;
    LOCK(&it->lock);
    await_join(it);
}

/* Only programs whose threads share a stream ever get a stand-in. */
static gpuc_status fork_stand_in(struct gp_hidden_capture *it)
{
    IN_CONTEXT(it->context);
    if (!it->stand_in) {
        int priority;
        CUstream created;
        TRY(CU(cuStreamGetPriority, it->native, &priority));
        TRY(it->partition ? CU(cuGreenCtxStreamCreate, &created, it->partition->green, CU_STREAM_NON_BLOCKING, priority)
                          : CU(cuStreamCreateWithPriority, &created, CU_STREAM_NON_BLOCKING, priority));
        it->stand_in = created;
    }
    TRY(CU(cuStreamWaitEvent, it->stand_in, it->marker->event, 0));
    it->has_forked = true;
    return GPUC_OK;
}

static bool has_stand_in(struct gp_hidden_capture *it)
{
    gp_mute_errors();
    bool has_one = it->has_forked || fork_stand_in(it) == GPUC_OK;
    gp_unmute_errors();
    return has_one;
}

static bool is_capturing_thread(const struct gp_hidden_capture *it)
{
    return it->state == GP_HIDING && pthread_equal(it->thread, pthread_self());
}

static gpuc_status await_end(struct gp_hidden_capture *it)
{
    for (await_join(it); it->state == GP_HIDING; await_join(it)) {
        struct timespec until = gp_wall_time_after(PATIENCE_MS);
        CHECK(!pthread_cond_timedwait(&it->changed, &it->lock, &until) || it->state != GP_HIDING, GPUC_ERROR_TIMEOUT,
              "another thread's foreign function has been in a batch's capture of this stream for %d ms; does it wait "
              "for a lock that this thread holds?",
              PATIENCE_MS);
    }
    return GPUC_OK;
}

gpuc_status gp_hidden_capture_enter(struct gp_hidden_capture *it, enum gp_stream_need need, CUstream *native,
                                    bool *is_counted)
{
    *native = it->native;
    if ((*is_counted = gp_hidden_capture_bypass(it)))
        return GPUC_OK;
    LOCK(&it->lock);
    if (need != GP_UNCAPTURED && is_capturing_thread(it))
        return GPUC_OK;
    if (it->state != GP_NOT_HIDING && (need == GP_STREAM_ITSELF || !has_stand_in(it))) {
        CHECK(!is_capturing_thread(it), GPUC_ERROR_CAPTURE,
              "the driver gave no second stream during a foreign function's capture");
        TRY(await_end(it));
    }
    if (it->state != GP_NOT_HIDING)
        *native = it->stand_in;
    it->is_marker_last = false;
    gp_call_count_add(&it->calls, 1);
    *is_counted = true;
    return GPUC_OK;
}

void gp_hidden_capture_join_if_due(struct gp_hidden_capture *it)
{
    LOCK(&it->lock);
    if (it->state == GP_JOINING && !gp_has_calls(&it->calls))
        join(it);
}

/* The driver can crash if it is asked for a capture's id while another thread ends that capture. */
CUresult gp_visible_capture(struct gp_hidden_capture *it, CUstreamCaptureStatus *status, cuuint64_t *id)
{
    if (!id && gp_hidden_capture_bypass(it)) {
        CUresult result = RAW(cuStreamIsCapturing, it->native, status);
        gp_hidden_capture_leave(it);
        return result;
    }
    LOCK(&it->lock);
    *status = CU_STREAM_CAPTURE_STATUS_NONE;
    if (it->state == GP_HIDING && !is_capturing_thread(it))
        return CUDA_SUCCESS;
    return id ? RAW(cuStreamGetCaptureInfo, it->native, status, id, NULL, NULL, NULL)
              : RAW(cuStreamIsCapturing, it->native, status);
}
