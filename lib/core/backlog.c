#include "core/backlog.h"

#include "base/hash.h"
#include "core/stream.h"

#include <gpuc/batch.h>

/* The device starts on a short first part, and each part keeps it busy while the host prepares a longer one. */
enum { FIRST_PART = 32, PART_GROWTH = 3, LARGEST_PART = 2048, MAX_BYTES = 1 << 20 };

_Atomic uint64_t gp_watcher_counts;

/* In order of serial number. A backlog's own lock is taken before this one. */
static struct {
    pthread_mutex_t lock;
    struct gp_backlog *first;
    uint64_t last_serial;
} recording = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Two handles of one stream; or the legacy stream and one that takes turns with it. */
static bool are_ordered(const struct gp_stream *a, const struct gp_stream *b)
{
    bool both_block = a->kind != GPUC_STREAM_NON_BLOCKING && b->kind != GPUC_STREAM_NON_BLOCKING;
    return a->context->id == b->context->id &&
           (a->native == b->native || (both_block && (a->kind == GPUC_STREAM_LEGACY || b->kind == GPUC_STREAM_LEGACY)));
}

/* Call these three with the backlog's lock held. */
static gpuc_status submit(struct gp_backlog *backlog)
{
    gpuc_status status = backlog->calls.count ? backlog->submit(backlog) : GPUC_OK;
    backlog->calls = (struct gp_calls){.bytes = backlog->calls.bytes};
    return status;
}

static void submit_quietly(struct gp_backlog *backlog)
{
    gp_mute_errors();
    gpuc_status status = submit(backlog);
    gp_unmute_errors();
    if (backlog->failure == GPUC_OK)
        backlog->failure = status;
}

static gpuc_status submit_and_report(struct gp_backlog *backlog)
{
    gpuc_status earlier = backlog->failure;
    backlog->failure = GPUC_OK;
    TRY(submit(backlog));
    CHECK(earlier == GPUC_OK, earlier, "the driver refused an earlier call of this batch; the log has its words");
    return GPUC_OK;
}

gpuc_status gp_backlog_open(struct gp_backlog *backlog)
{
    SPIN_LOCK(&backlog->lock);
    CHECK(!backlog->open, GPUC_ERROR_INVALID_STATE, "the stream is in a batch already; is a gpuc_batch_end() missing?");
    backlog->open = true;
    backlog->part_size = FIRST_PART;

    /* No other thread could submit to this thread's default stream. Of two ordered streams, only one may lag. */
    bool may_record = backlog->stream->kind != GPUC_STREAM_PER_THREAD;
    pthread_mutex_lock(&recording.lock);
    struct gp_backlog **link = &recording.first;
    for (; *link; link = &(*link)->next)
        may_record &= !are_ordered((*link)->stream, backlog->stream);
    if (may_record) {
        gp_retain(backlog->stream);
        backlog->serial = ++recording.last_serial;
        backlog->next = NULL;
        *link = backlog;
        gp_watcher_counts++;
        atomic_store_explicit(&backlog->recording, true, memory_order_relaxed);
    }
    pthread_mutex_unlock(&recording.lock);
    return GPUC_OK;
}

static void stop_recording(struct gp_backlog *backlog)
{
    LOCK(&recording.lock);
    struct gp_backlog **link = &recording.first;
    while (*link != backlog)
        link = &(*link)->next;
    *link = backlog->next;
    atomic_store_explicit(&backlog->recording, false, memory_order_relaxed);
    gp_watcher_counts--;
    gp_release(backlog->stream); /* not the last: the caller came by its handle */
}

static gpuc_status close_if_open(struct gp_backlog *backlog, bool *was_open)
{
    SPIN_LOCK(&backlog->lock);
    *was_open = backlog->open;
    backlog->open = false;
    if (!backlog->recording)
        return GPUC_OK;
    gpuc_status status = submit_and_report(backlog);
    stop_recording(backlog);
    return status;
}

gpuc_status gp_backlog_close(struct gp_stream *stream)
{
    bool was_open = false;
    if (stream->backlog)
        TRY(close_if_open(stream->backlog, &was_open));
    CHECK(was_open, GPUC_ERROR_INVALID_STATE, "the stream has no gpuc_batch_begin() to end");
    return GPUC_OK;
}

void gp_backlog_abandon(struct gp_stream *stream)
{
    gp_mute_errors();
    if (stream->backlog)
        close_if_open(stream->backlog, &(bool){false});
    gp_unmute_errors();
}

static struct gp_backlog *recording_on(const struct gp_stream *stream)
{
    struct gp_backlog *backlog = stream->backlog;
    return backlog && atomic_load_explicit(&backlog->recording, memory_order_relaxed) ? backlog : NULL;
}

static __attribute__((noinline)) bool grow(struct gp_backlog *backlog, size_t size)
{
    return gp_grow(size, 1, &backlog->room, &backlog->calls.bytes);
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

void *gp_backlog_append(struct gp_stream *stream, struct gp_entry head)
{
    struct gp_backlog *backlog = recording_on(stream);
    if (!backlog)
        return NULL;
    gp_spin_lock(&backlog->lock);
    struct gp_calls *calls = &backlog->calls;
    size_t size = calls->size + head.size;
    if (!recording_on(stream) || (!calls->count && !is_free_of_captures(stream)) ||
        (size > backlog->room && !grow(backlog, size))) {
        gp_spin_unlock(&backlog->lock);
        return NULL;
    }
    struct gp_entry *entry = (struct gp_entry *)(calls->bytes + calls->size);
    *entry = head;
    atomic_store_explicit(&backlog->thread, pthread_self(), memory_order_relaxed);
    calls->size = size;
    calls->count++;
    calls->shape = gp_hash(calls->shape + head.size, head.shape);
    return entry;
}

static __attribute__((noinline)) void submit_part(struct gp_backlog *backlog)
{
    submit_quietly(backlog);
    size_t next = PART_GROWTH * backlog->part_size;
    backlog->part_size = next < LARGEST_PART ? next : LARGEST_PART;
}

void gp_backlog_commit(struct gp_stream *stream)
{
    struct gp_backlog *backlog = stream->backlog;
    if (GP_UNLIKELY(backlog->calls.count == backlog->part_size || backlog->calls.size >= MAX_BYTES))
        submit_part(backlog);
    gp_spin_unlock(&backlog->lock);
}

typedef bool (*filter)(const struct gp_backlog *backlog, const void *data);

static struct gp_stream *retain_next(uint64_t *serial, filter wanted, const void *data)
{
    LOCK(&recording.lock);
    for (const struct gp_backlog *backlog = recording.first; backlog; backlog = backlog->next)
        if (backlog->serial > *serial && (!wanted || wanted(backlog, data))) {
            *serial = backlog->serial;
            return gp_retain(backlog->stream);
        }
    return NULL;
}

/* A submit may block, so the list is not locked meanwhile. */
static void submit_each(filter wanted, const void *data)
{
    uint64_t serial = 0;
    for (struct gp_stream *stream; gp_watchers() % GP_ONE_CAPTURE && (stream = retain_next(&serial, wanted, data));) {
        struct gp_backlog *backlog = stream->backlog;
        gp_spin_lock(&backlog->lock);
        submit_quietly(backlog);
        gp_spin_unlock(&backlog->lock);
        gp_release(stream);
    }
}

static bool comes_before(const struct gp_backlog *backlog, const void *stream)
{
    return are_ordered(backlog->stream, stream);
}

static bool is_own(const struct gp_backlog *backlog, const void *unused)
{
    (void)unused;
    return pthread_equal(backlog->thread, pthread_self());
}

gpuc_status gp_backlog_submit_before(const struct gp_stream *stream)
{
    struct gp_backlog *backlog = recording_on(stream);
    if (backlog) {
        SPIN_LOCK(&backlog->lock);
        return submit_and_report(backlog);
    }
    if (atomic_load_explicit(&stream->entangled, memory_order_relaxed))
        submit_each(comes_before, stream);
    return GPUC_OK;
}

void gp_backlog_submit_all(void)
{
    submit_each(NULL, NULL);
}

void gp_backlog_submit_own(void)
{
    submit_each(is_own, NULL);
}
