#include "core/batch_queue.h"

#include "base/hash.h"
#include "core/stream.h"

#include <gpuc/batch.h>

/* The device starts on a short first part, and each part keeps it busy while the host prepares a longer one. */
enum { FIRST_PART = 32, PART_GROWTH = 3, LARGEST_PART = 2048, MAX_BYTES = 1 << 20 };

_Atomic uint64_t gp_watcher_counts;

/* In order of serial number. A queue's own lock is taken before this one. */
static struct {
    pthread_mutex_t lock;
    struct gp_batch_queue *first;
    uint64_t last_serial;
} recording = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Two handles of one stream; or the legacy stream and one that takes turns with it. */
static bool are_ordered(const struct gp_stream *a, const struct gp_stream *b)
{
    bool both_block = a->kind != GPUC_STREAM_NON_BLOCKING && b->kind != GPUC_STREAM_NON_BLOCKING;
    return a->context->id == b->context->id &&
           (a->native == b->native || (both_block && (a->kind == GPUC_STREAM_LEGACY || b->kind == GPUC_STREAM_LEGACY)));
}

/* Call these three with the queue's lock held. */
static gpuc_status submit(struct gp_batch_queue *queue)
{
    gpuc_status status = queue->calls.count ? queue->submit(queue) : GPUC_OK;
    queue->calls = (struct gp_recorded_calls){.bytes = queue->calls.bytes};
    return status;
}

static void submit_quietly(struct gp_batch_queue *queue)
{
    gp_mute_errors();
    gpuc_status status = submit(queue);
    gp_unmute_errors();
    if (queue->failure == GPUC_OK)
        queue->failure = status;
}

static gpuc_status submit_and_report(struct gp_batch_queue *queue)
{
    gpuc_status earlier = queue->failure;
    queue->failure = GPUC_OK;
    TRY(submit(queue));
    CHECK(earlier == GPUC_OK, earlier, "the driver refused an earlier call of this batch; the log has its words");
    return GPUC_OK;
}

gpuc_status gp_batch_queue_open(struct gp_batch_queue *queue)
{
    SPIN_LOCK(&queue->lock);
    CHECK(!queue->open, GPUC_ERROR_INVALID_STATE, "the stream is in a batch already; is a gpuc_batch_end() missing?");
    queue->open = true;
    queue->part_size = FIRST_PART;

    /* No other thread could submit to this thread's default stream. Of two ordered streams, only one may lag. */
    bool may_record = queue->stream->kind != GPUC_STREAM_PER_THREAD;
    pthread_mutex_lock(&recording.lock);
    struct gp_batch_queue **link = &recording.first;
    for (; *link; link = &(*link)->next)
        may_record &= !are_ordered((*link)->stream, queue->stream);
    if (may_record) {
        gp_retain(queue->stream);
        queue->serial = ++recording.last_serial;
        queue->next = NULL;
        *link = queue;
        gp_watcher_counts++;
        atomic_store_explicit(&queue->recording, true, memory_order_relaxed);
    }
    pthread_mutex_unlock(&recording.lock);
    return GPUC_OK;
}

static void stop_recording(struct gp_batch_queue *queue)
{
    LOCK(&recording.lock);
    struct gp_batch_queue **link = &recording.first;
    while (*link != queue)
        link = &(*link)->next;
    *link = queue->next;
    atomic_store_explicit(&queue->recording, false, memory_order_relaxed);
    gp_watcher_counts--;
    gp_release(queue->stream); /* not the last: the caller came by its handle */
}

static gpuc_status close_if_open(struct gp_batch_queue *queue, bool *was_open)
{
    SPIN_LOCK(&queue->lock);
    *was_open = queue->open;
    queue->open = false;
    if (!queue->recording)
        return GPUC_OK;
    gpuc_status status = submit_and_report(queue);
    stop_recording(queue);
    return status;
}

gpuc_status gp_batch_queue_close(struct gp_stream *stream)
{
    bool was_open = false;
    if (stream->batch)
        TRY(close_if_open(stream->batch, &was_open));
    CHECK(was_open, GPUC_ERROR_INVALID_STATE, "the stream has no gpuc_batch_begin() to end");
    return GPUC_OK;
}

void gp_batch_queue_abandon(struct gp_stream *stream)
{
    gp_mute_errors();
    if (stream->batch)
        close_if_open(stream->batch, &(bool){false});
    gp_unmute_errors();
}

static struct gp_batch_queue *recording_on(const struct gp_stream *stream)
{
    struct gp_batch_queue *queue = stream->batch;
    return queue && atomic_load_explicit(&queue->recording, memory_order_relaxed) ? queue : NULL;
}

static __attribute__((noinline)) bool grow(struct gp_batch_queue *queue, size_t size)
{
    return gp_grow(size, 1, &queue->room, &queue->calls.bytes);
}

/* Asked once a part: a call of ours that begins or joins a capture ends the part before. The plain call reports. */
static __attribute__((noinline)) bool is_free_of_captures(const struct gp_stream *stream)
{
    SCOPE;
    CUstreamCaptureStatus status;
    gp_mute_errors();
    bool reached =
        !stream->context->lost && (!stream->needs_context || gp_scope_push(&scope, stream->context->native) == GPUC_OK);
    gp_unmute_errors();
    return reached && RAW(cuStreamIsCapturing, stream->native, &status) == CUDA_SUCCESS && !status;
}

void *gp_batch_queue_append(struct gp_stream *stream, struct gp_recorded_call head)
{
    struct gp_batch_queue *queue = recording_on(stream);
    if (!queue)
        return NULL;
    gp_spin_lock(&queue->lock);
    struct gp_recorded_calls *calls = &queue->calls;
    size_t size = calls->size + head.size;
    if (!recording_on(stream) || (!calls->count && !is_free_of_captures(stream)) ||
        (size > queue->room && !grow(queue, size))) {
        gp_spin_unlock(&queue->lock);
        return NULL;
    }
    struct gp_recorded_call *call = (struct gp_recorded_call *)(calls->bytes + calls->size);
    *call = head;
    atomic_store_explicit(&queue->thread, pthread_self(), memory_order_relaxed);
    calls->size = size;
    calls->count++;
    calls->shape = gp_hash(calls->shape + head.size, head.shape);
    return call;
}

static __attribute__((noinline)) void submit_part(struct gp_batch_queue *queue)
{
    submit_quietly(queue);
    size_t next = PART_GROWTH * queue->part_size;
    queue->part_size = next < LARGEST_PART ? next : LARGEST_PART;
}

void gp_batch_queue_commit(struct gp_stream *stream)
{
    struct gp_batch_queue *queue = stream->batch;
    if (GP_UNLIKELY(queue->calls.count == queue->part_size || queue->calls.size >= MAX_BYTES))
        submit_part(queue);
    gp_spin_unlock(&queue->lock);
}

typedef bool (*filter)(const struct gp_batch_queue *queue, const void *data);

static struct gp_stream *retain_next(uint64_t *serial, filter wanted, const void *data)
{
    LOCK(&recording.lock);
    for (const struct gp_batch_queue *queue = recording.first; queue; queue = queue->next)
        if (queue->serial > *serial && (!wanted || wanted(queue, data))) {
            *serial = queue->serial;
            return gp_retain(queue->stream);
        }
    return NULL;
}

/* A submit may block, so the list is not locked meanwhile. */
static void submit_each(filter wanted, const void *data)
{
    uint64_t serial = 0;
    for (struct gp_stream *stream; gp_watchers() % GP_ONE_CAPTURE && (stream = retain_next(&serial, wanted, data));) {
        struct gp_batch_queue *queue = stream->batch;
        gp_spin_lock(&queue->lock);
        submit_quietly(queue);
        gp_spin_unlock(&queue->lock);
        gp_release(stream);
    }
}

static bool comes_before(const struct gp_batch_queue *queue, const void *stream)
{
    return are_ordered(queue->stream, stream);
}

static bool is_own(const struct gp_batch_queue *queue, const void *unused)
{
    (void)unused;
    return pthread_equal(queue->thread, pthread_self());
}

gpuc_status gp_batch_queue_submit_before(const struct gp_stream *stream)
{
    struct gp_batch_queue *queue = recording_on(stream);
    if (queue) {
        SPIN_LOCK(&queue->lock);
        return submit_and_report(queue);
    }
    if (atomic_load_explicit(&stream->entangled, memory_order_relaxed))
        submit_each(comes_before, stream);
    return GPUC_OK;
}

void gp_batch_queue_submit_all(void)
{
    submit_each(NULL, NULL);
}

void gp_batch_queue_submit_own(void)
{
    submit_each(is_own, NULL);
}

static bool is_on(const struct gp_batch_queue *queue, const void *devices)
{
    return *(const uint64_t *)devices & GP_DEVICE_BIT(queue->stream->context->device);
}

void gp_batches_submit_on(uint64_t devices)
{
    submit_each(is_on, &devices);
}
