#include "core/capture.h"

static struct {
    pthread_mutex_t lock;
    struct gp_capture *first;
} captures = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void finalize_capture(void *object)
{
    gp_release(((struct gp_capture *)object)->refs);
}

static const struct gp_class capture_class = {GP_NO_HANDLE, sizeof(struct gp_capture), finalize_capture};

gpuc_status gp_stream_capture_id(const struct gp_stream *stream, uint64_t *id)
{
    *id = 0;
    if (stream->kind == GPUC_STREAM_LEGACY)
        return GPUC_OK;
    SCOPE(scope);
    TRY(gp_stream_reach(&scope, stream));
    CUstreamCaptureStatus status;
    cuuint64_t found = 0;
    TRY(gp_driver_check(gp_visible_capture(&stream->origin->hidden, &status, &found), "cuStreamGetCaptureInfo"));
    *id = status == CU_STREAM_CAPTURE_STATUS_ACTIVE ? found : 0;
    return GPUC_OK;
}

struct gp_capture *gp_capture_by_id(uint64_t id)
{
    if (!id)
        return NULL;
    LOCK(&captures.lock);
    struct gp_capture *capture = captures.first;
    while (capture && capture->id != id)
        capture = capture->next;
    return capture ? gp_retain(capture) : NULL;
}

bool gp_capture_makes(uint64_t graph)
{
    LOCK(&captures.lock);
    const struct gp_capture *capture = captures.first;
    while (capture && capture->refs->graph != graph)
        capture = capture->next;
    return capture;
}

/* Takes it out of the list, and leaves the list's reference to the caller. */
static void close_capture(struct gp_capture *capture)
{
    LOCK(&captures.lock);
    LOCK_TOO(&capture->refs->lock);
    capture->refs->is_sealed = true;
    struct gp_capture **link = &captures.first;
    while (*link != capture)
        link = &(*link)->next;
    *link = capture->next;
    gp_needed_end(&((struct gp_stream *)capture->object.parent)->context->shared->captures);
    gp_open_counts -= GP_ONE_CAPTURE;
}

/* Relaxed, so that any thread may end it, and other code's allocations do not. */
static gpuc_status begin_native(const struct gp_stream *stream)
{
    WITHOUT_CONTEXT_WAITERS(lock, stream);
    gp_stream_add_marker(stream);
    return CU(cuStreamBeginCapture, stream->native, CU_STREAM_CAPTURE_MODE_RELAXED);
}

static CUresult end_native(const struct gp_stream *stream, CUgraph *graph)
{
    LOCK(&stream->origin->hidden.lock);
    return RAW(cuStreamEndCapture, stream->native, graph);
}

static gpuc_status begin_and_identify(const struct gp_stream *stream, uint64_t *id)
{
    TRY(begin_native(stream));
    gpuc_status status = gp_stream_capture_id(stream, id);
    CUgraph empty;
    if (status != GPUC_OK && end_native(stream, &empty) == CUDA_SUCCESS)
        RAW(cuGraphDestroy, empty);
    return status;
}

gpuc_status gp_capture_begin(struct gp_stream *stream)
{
    OWNED(struct gp_capture) capture = NULL;
    TRY(gp_object_create(&capture_class, stream, &capture));
    TRY(gp_graph_refs_create(gp_graph_serial(), &capture->refs));
    gp_needed_begin(&stream->context->shared->captures);
    gpuc_status status = begin_and_identify(stream, &capture->id);
    if (status != GPUC_OK) {
        gp_needed_end(&stream->context->shared->captures);
        return status;
    }
    LOCK(&captures.lock);
    capture->thread = pthread_self();
    capture->next = captures.first;
    captures.first = gp_retain(capture);
    gp_open_counts += GP_ONE_CAPTURE;
    return GPUC_OK;
}

void gp_capture_name_node(struct gp_capture *capture, const struct gp_stream *stream, size_t first, size_t count)
{
    CUstreamCaptureStatus status;
    const CUgraphNode *last = NULL;
    size_t last_count = 0;
    if (RAW(cuStreamGetCaptureInfo, stream->native, &status, NULL, NULL, &last, &last_count) != CUDA_SUCCESS ||
        status != CU_STREAM_CAPTURE_STATUS_ACTIVE || last_count != 1)
        return;
    LOCK(&capture->refs->lock);
    for (size_t i = first; i < first + count && !capture->refs->is_sealed; i++)
        capture->refs->items[i].node = *last;
}

CUresult gp_capture_end(struct gp_capture *capture, CUgraph *graph)
{
    const struct gp_stream *stream = (const struct gp_stream *)capture->object.parent;
    SCOPE(scope);
    gp_mute_errors();
    gp_stream_reach(&scope, stream);
    gp_unmute_errors();
    CUresult result = stream->context->lost ? CUDA_SUCCESS : end_native(stream, graph);
    close_capture(capture);
    return result;
}

/* Call with the lock held. Threads that capture their default streams share one handle. */
static struct gp_capture *begun_by(const struct gp_stream *stream, bool on_this_thread)
{
    struct gp_capture *it = captures.first;
    while (it && (it->object.parent != &stream->object || it->is_claimed ||
                  (on_this_thread && !pthread_equal(it->thread, pthread_self()))))
        it = it->next;
    return it;
}

struct gp_capture *gp_capture_claim(const struct gp_stream *stream)
{
    LOCK(&captures.lock);
    struct gp_capture *capture = begun_by(stream, stream->kind == GPUC_STREAM_PER_THREAD);
    if (capture)
        capture->is_claimed = true;
    return capture;
}

static bool began_one(const struct gp_stream *stream)
{
    LOCK(&captures.lock);
    return begun_by(stream, false);
}

gpuc_status gp_capture_let_go(struct gp_stream *stream)
{
    /* Where the driver cannot tell, the destroy goes ahead: it works whatever state the context is in. */
    bool capturing = false, is_origin = began_one(stream);
    OWNED(struct gp_capture) capture = NULL;
    SCOPE(scope);
    gp_mute_errors();
    if ((stream->owned || is_origin) && gp_stream_reach(&scope, stream) == GPUC_OK &&
        gp_stream_is_capturing(stream, &capturing) == GPUC_OK && capturing)
        gp_capture_find(stream, &capture);
    bool is_held = capture && !is_origin &&
                   gp_graph_refs_add(capture->refs, (struct gp_graph_ref){.object = &stream->object}) == GPUC_OK;
    gp_unmute_errors();
    if (is_held)
        return GPUC_OK;
    if (!capturing && is_origin &&
        (capture = gp_capture_claim(stream))) /* the driver has none: nothing is left to end */
        close_capture(capture);
    CHECK(!capturing && !began_one(stream), GPUC_ERROR_CAPTURE,
          "cannot destroy a stream that is being captured; end the capture first");
    return GPUC_OK;
}
