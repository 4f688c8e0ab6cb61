#include "core/batch_queue.h"

#include "base/hash.h"
#include "base/log.h"

enum {
    /*
     * The device starts on a short first part, and each part keeps it busy while the host prepares a longer one. Parts
     * grow by half: the host records, patches and launches a chain of tiny kernels barely twice as fast as it runs.
     */
    FIRST_PART = 32,
    /* With this many branches the device outruns the host, and each graph's launch costs the host as much as 30 calls.
     */
    WIDE = 8,
    WIDE_FIRST_PART = 128,
    MAX_BYTES = 1 << 20,
    MAX_SPANS = 16000,
    /*
     * Any thread may have to submit a part, so that must never block for good. Behind an outstanding wait, only as many
     * calls are recorded as the driver is sure to take: it takes 735 launches of 4 KB, and 1,020 small ones.
     */
    MOST_BEHIND_WAIT = 256,
    BYTES_FOR_A_CALL = 4096,
    LISTS = GPUC_STREAM_LEGACY + 1,
};

/* The queues that have calls, by the kind of stream. A queue's own lock is taken before the device's. */
static struct pending {
    atomic_bool lock;
    struct gp_list lists[LISTS];
    uint64_t last_serial;
} pending[GPUC_MAX_DEVICES];

static atomic_size_t pending_count;

/* Never less than the truth: another thread may have submitted them. It spares most waits a look at the lists. */
static _Thread_local struct {
    size_t parts;
    uint64_t devices;
} own;

/* The list of the streams that take turns with one of this kind, or -1. */
static int list_of_partners(gpuc_stream_kind kind)
{
    return kind == GPUC_STREAM_NON_BLOCKING ? -1
           : kind == GPUC_STREAM_LEGACY     ? GPUC_STREAM_BLOCKING
                                            : GPUC_STREAM_LEGACY;
}

static struct pending *pending_beside(const struct gp_stream *stream)
{
    return &pending[stream->context->device];
}

static void unlist(struct gp_batch_queue *queue)
{
    if (pthread_equal(queue->thread, pthread_self()) && own.parts && !--own.parts)
        own.devices = 0;
    SPIN_LOCK(&pending_beside(queue->stream)->lock);
    gp_list_remove(&queue->link);
    pending_count--;
}

static gpuc_status submit_in_context(struct gp_batch_queue *queue)
{
    IN_CONTEXT(queue->stream->context);
    gpuc_status status = queue->submit(queue);
    gp_stream_note_calls(queue->stream, 1);
    return status;
}

/* Call with the queue's lock held. */
static void submit(struct gp_batch_queue *queue, const struct gp_cut *cut)
{
    if (!queue->calls.count)
        return;
    struct gp_batch_notes *notes = &queue->notes;
    if (cut && !notes->cut_count++) {
        notes->first_cut = *cut;
        notes->first_cut_after = notes->calls + queue->calls.count;
    }
    queue->is_submitting = true;
    bool had_failed = queue->failure.status != GPUC_OK;
    gp_catch_errors(&queue->failure);
    submit_in_context(queue);
    gp_stop_catching_errors();
    if (!had_failed && queue->failure.status != GPUC_OK) {
        queue->failure_untold = GP_TELL_STREAM | GP_TELL_CONTEXT;
        queue->stream->context->shared->has_unreported = true;
    }
    notes->calls += queue->calls.count;
    queue->calls = (struct gp_recorded_calls){.bytes = queue->calls.bytes, .spans = queue->calls.spans};
    unlist(queue);
    atomic_store_explicit(&queue->is_submitting, false, memory_order_relaxed);
}

static COLD gpuc_status report(struct gp_batch_queue *queue, unsigned whom)
{
    struct gp_saved_error failure;
    gp_spin_lock(&queue->lock);
    failure = queue->failure;
    bool is_untold = queue->failure_untold & whom;
    queue->failure_untold &= whom == GP_TELL_STREAM ? 0 : ~whom;
    if (whom == GP_TELL_STREAM)
        queue->failure.status = GPUC_OK;
    gp_spin_unlock(&queue->lock);
    return is_untold ? gp_error_raise(&failure) : GPUC_OK;
}

gpuc_status gp_batch_tell_context(struct gp_batch_queue *queue)
{
    return queue->failure_untold & GP_TELL_CONTEXT ? report(queue, GP_TELL_CONTEXT) : GPUC_OK;
}

static gpuc_status submit_and_report(struct gp_batch_queue *queue, const struct gp_cut *cut)
{
    gp_spin_lock(&queue->lock);
    submit(queue, cut);
    gp_spin_unlock(&queue->lock);
    return queue->failure_untold ? report(queue, GP_TELL_STREAM) : GPUC_OK;
}

gpuc_status gp_batch_open(struct gp_stream *stream, uint32_t flags)
{
    struct gp_batch_queue *queue = stream->origin->batch;
    gp_spin_lock(&queue->lock);
    bool was_open = stream->is_in_batch;
    if (!was_open) {
        gp_open_counts++;
        stream->marks_foreign_work = flags & GPUC_BATCH_FOREIGN_WORK_IS_MARKED;
        atomic_store_explicit(&stream->is_in_batch, true, memory_order_release);
    }
    if (!was_open && !queue->calls.count) {
        queue->part_size = FIRST_PART;
        memset(&queue->notes, 0, offsetof(struct gp_batch_notes, miss) + 1);
    }
    gp_spin_unlock(&queue->lock);
    CHECK(!was_open, GPUC_ERROR_INVALID_STATE, "the stream is in a batch already; is a gpuc_batch_end() missing?");
    return GPUC_OK;
}

gpuc_status gp_batch_close(struct gp_stream *stream)
{
    CHECK(atomic_exchange(&stream->is_in_batch, false), GPUC_ERROR_INVALID_STATE,
          "the stream has no gpuc_batch_begin() to end");
    gpuc_status status = submit_and_report(stream->origin->batch, NULL);
    gp_open_counts--;
    return status;
}

void gp_batch_abandon(struct gp_stream *stream)
{
    gp_mute_errors();
    if (stream->is_in_batch)
        gp_batch_close(stream);
    gp_unmute_errors();
}

static bool is_free_of_captures(const struct gp_stream *stream)
{
    SCOPE(scope);
    return !stream->context->lost && (!stream->needs_context || gp_scope_try_push(&scope, stream->context->native)) &&
           gp_is_free_of_captures(stream->native);
}

static void claim(struct gp_batch_queue *queue)
{
    own.parts++;
    own.devices |= GP_DEVICE_BIT(queue->stream->context->device);
    atomic_store_explicit(&queue->thread, pthread_self(), memory_order_relaxed);
}

/*
 * Captures are looked for once a part: a call of ours that begins or joins one ends the part before. Of two streams
 * that take turns, only one may lag. Either way, the plain call does the rest.
 */
static __attribute__((noinline)) bool begin_part(struct gp_batch_queue *queue)
{
    const struct gp_stream *stream = queue->stream;
    if (!is_free_of_captures(stream))
        return false;
    struct pending *device = pending_beside(stream);
    int partners = list_of_partners(stream->kind);
    SPIN_LOCK(&device->lock);
    if (partners >= 0)
        FOR_EACH_IN (&device->lists[partners], struct gp_batch_queue, link, other)
            if (other->stream->context->id == stream->context->id)
                return false;
    claim(queue);
    atomic_store_explicit(&queue->has_many_threads, false, memory_order_relaxed);
    queue->serial = ++device->last_serial;
    gp_list_add(&device->lists[stream->kind], &queue->link);
    pending_count++;
    return true;
}

static COLD bool fits_behind_wait(const struct gp_batch_queue *queue, bool may_block)
{
    const struct gp_stream *origin = queue->stream;
    /* A stream that takes turns may be behind another's wait, with its calls uncounted. A new wait ends its part. */
    if (origin->kind != GPUC_STREAM_NON_BLOCKING)
        return queue->calls.count || !gp_stream_has_wait(origin);
    bool is_few = origin->calls - origin->calls_before_wait + queue->calls.size / BYTES_FOR_A_CALL < MOST_BEHIND_WAIT;
    return (is_few && !may_block) || !gp_stream_has_wait(origin);
}

#define UNLESS_MARKED(why)                \
    "the batch's calls go plain, as " why \
    ". If other code's work on it is marked, begin the batch with GPUC_BATCH_FOREIGN_WORK_IS_MARKED"

/* Why the handle's batch records nothing, or null. */
static const char *refusal_of(const struct gp_stream *stream)
{
    if (GP_UNLIKELY(stream->kind == GPUC_STREAM_PER_THREAD))
        return "the batch's calls go plain, as no other thread could submit them to a per-thread stream";
    if (stream->marks_foreign_work)
        return NULL;
    if (GP_UNLIKELY(stream->kind != GPUC_STREAM_NON_BLOCKING))
        return UNLESS_MARKED(
            "other code's work on the legacy stream, or on blocking ones, takes turns with this stream");
    bool is_exposed = atomic_load_explicit(&stream->origin->is_exposed, memory_order_relaxed);
    return GP_UNLIKELY(is_exposed) ? UNLESS_MARKED("the stream is wrapped, or its native handle was given out") : NULL;
}

bool gp_batch_records(const struct gp_stream *stream)
{
    return atomic_load_explicit(&stream->is_in_batch, memory_order_acquire) && !refusal_of(stream);
}

/* Unlocks the queue. The first refusal on a stream is logged. */
static COLD void *go_plain(struct gp_batch_queue *queue, const char *refusal, const char *other)
{
    bool logs = refusal && !queue->has_logged;
    queue->has_logged |= logs;
    if (!queue->notes.plain)
        queue->notes.plain = refusal ? refusal : other;
    gp_spin_unlock(&queue->lock);
    if (logs)
        gp_tell_listeners(GPUC_LOG_NOTE, refusal);
    return NULL;
}

void *gp_batch_append(struct gp_stream *stream, struct gp_recorded_call head, bool may_block)
{
    if (!atomic_load_explicit(&stream->is_in_batch, memory_order_acquire))
        return NULL;
    struct gp_batch_queue *queue = stream->origin->batch;
    gp_spin_lock(&queue->lock);
    struct gp_recorded_calls *calls = &queue->calls;
    size_t size = calls->size + head.size;
    if (!stream->is_in_batch || atomic_load_explicit(&queue->is_held, memory_order_acquire))
        return go_plain(queue, NULL, NULL);
    const char *refusal = refusal_of(stream);
    if (refusal)
        return go_plain(queue, refusal, NULL);
    if (GP_UNLIKELY(gp_stream_may_have_wait(queue->stream)) && !fits_behind_wait(queue, may_block))
        return go_plain(queue, NULL, "calls went plain behind a wait that is not over");
    if (GP_UNLIKELY(size > queue->room) && !gp_grow(size, 1, &queue->room, &calls->bytes))
        return go_plain(queue, NULL, "calls went plain for lack of host memory");
    if (!calls->count && !begin_part(queue))
        return go_plain(queue, NULL, "calls went plain in a capture, or beside a batch that takes turns with this one");
    if (GP_UNLIKELY(!pthread_equal(atomic_load_explicit(&queue->thread, memory_order_relaxed), pthread_self()))) {
        queue->has_many_threads = true;
        claim(queue);
    }
    struct gp_recorded_call *call = (struct gp_recorded_call *)(calls->bytes + calls->size);
    *call = head;
    calls->size = size;
    calls->count++;
    calls->shape = gp_hash(calls->shape + head.size, head.shape);
    return call;
}

static uint64_t *wide_start_of(struct gp_batch_queue *queue)
{
    return &queue->wide_starts[queue->start % GP_COUNT(queue->wide_starts)];
}

static __attribute__((noinline)) void submit_full_part(struct gp_batch_queue *queue)
{
    if (queue->calls.count == FIRST_PART && !queue->notes.calls) {
        queue->start = queue->calls.shape;
        if (queue->start == *wide_start_of(queue) && queue->calls.size < MAX_BYTES &&
            queue->calls.span_count < MAX_SPANS) {
            queue->part_size = WIDE_FIRST_PART;
            return;
        }
    }
    size_t next = queue->part_size + queue->part_size / 2;
    queue->part_size = next < GP_LARGEST_PART ? next : GP_LARGEST_PART;
    submit(queue, NULL);
}

void gp_batch_note_lanes(struct gp_batch_queue *queue, unsigned lanes, bool is_settled)
{
    queue->notes.branches = lanes > queue->notes.branches ? lanes : queue->notes.branches;
    if (queue->notes.calls || queue->calls.count < FIRST_PART)
        return;
    if (lanes >= WIDE && is_settled)
        *wide_start_of(queue) = queue->start;
    else if (lanes < WIDE && *wide_start_of(queue) == queue->start)
        *wide_start_of(queue) = 0;
}

/* With no memory for them, the call has none. */
static void add_spans(struct gp_batch_queue *queue, const struct gp_span *spans, size_t count)
{
    struct gp_recorded_calls *calls = &queue->calls;
    size_t total = calls->span_count + count;
    if (GP_UNLIKELY(total > queue->span_room) && !gp_grow(total, sizeof *spans, &queue->span_room, &calls->spans))
        return;
    for (size_t i = 0; i < count; i++)
        calls->spans[calls->span_count + i] =
            (struct gp_span){spans[i].start, spans[i].end, calls->count - 1, spans[i].writes};
    calls->span_count = total;
}

void gp_batch_commit(struct gp_stream *stream, const struct gp_span *spans, size_t span_count)
{
    struct gp_batch_queue *queue = stream->origin->batch;
    add_spans(queue, spans, span_count);
    gp_stream_count_calls(queue->stream, 1);
    if (GP_UNLIKELY(queue->calls.count >= queue->part_size || queue->calls.size >= MAX_BYTES ||
                    queue->calls.span_count >= MAX_SPANS))
        submit_full_part(queue);
    gp_spin_unlock(&queue->lock);
}

bool gp_batch_hold(struct gp_batch_queue *queue, struct gp_cut cut)
{
    SPIN_LOCK(&queue->lock);
    submit(queue, &cut);
    queue->holder = pthread_self();
    queue->is_held = true;
    if (queue->plain_calls) {
        queue->is_held = false;
        return false;
    }
    gp_open_counts++; /* so that no call goes straight to the driver, should the batch be ended meanwhile */
    return true;
}

void gp_batch_let_go(struct gp_batch_queue *queue)
{
    queue->is_held = false;
    gp_open_counts--;
}

void gp_batch_enter_plain_call(struct gp_batch_queue *queue)
{
    for (queue->plain_calls++; queue->is_held && !gp_batch_is_held_by_caller(queue); queue->plain_calls++) {
        queue->plain_calls--;
        usleep(1);
    }
}

typedef bool (*filter)(const struct gp_batch_queue *queue, const void *data);

static struct gp_stream *retain_next(struct pending *device, int list, uint64_t *newest, filter wanted,
                                     const void *data)
{
    SPIN_LOCK(&device->lock);
    *newest = *newest ? *newest : device->last_serial;
    FOR_EACH_IN (&device->lists[list], struct gp_batch_queue, link, queue)
        if (queue->serial <= *newest && (!wanted || wanted(queue, data)))
            return gp_retain(queue->stream);
    return NULL;
}

/* A submit may block, so the list is not locked meanwhile. Parts that begin after this call are left. */
static void submit_list(struct pending *device, int list, filter wanted, const void *data, const char *why)
{
    uint64_t newest = 0;
    for (struct gp_stream *stream; pending_count && (stream = retain_next(device, list, &newest, wanted, data));) {
        struct gp_batch_queue *queue = stream->batch;
        gp_spin_lock(&queue->lock);
        submit(queue, &(struct gp_cut){.other = why});
        gp_spin_unlock(&queue->lock);
        gp_release(stream);
    }
}

static void submit_devices(uint64_t devices, filter wanted, const char *why)
{
    for (int device = 0; pending_count && device < cu.device_count; device++)
        for (int list = 0; list < LISTS && devices & GP_DEVICE_BIT(device); list++)
            submit_list(&pending[device], list, wanted, NULL, why);
}

static bool shares_context(const struct gp_batch_queue *queue, const void *stream)
{
    return queue->stream->context->id == ((const struct gp_stream *)stream)->context->id;
}

static bool is_own(const struct gp_batch_queue *queue, const void *unused)
{
    (void)unused;
    return queue->has_many_threads || pthread_equal(queue->thread, pthread_self());
}

static bool is_at_rest(const struct gp_batch_queue *queue, const void *unused)
{
    (void)unused;
    return !queue->is_submitting;
}

gpuc_status gp_batches_submit_before(const struct gp_stream *stream, struct gp_cut cut)
{
    int partners = list_of_partners(stream->kind);
    if (partners >= 0)
        submit_list(pending_beside(stream), partners, shares_context, stream,
                    "a call on a stream that takes turns with this one");
    struct gp_batch_queue *queue = stream->origin->batch;
    return queue ? submit_and_report(queue, &cut) : GPUC_OK;
}

void gp_batches_submit_on(uint64_t devices)
{
    submit_devices(devices, NULL, "a call that frees memory, loads code or waits for the device");
}

void gp_batches_submit_own(uint64_t devices)
{
    if (!pending_count || !(own.devices & devices))
        return;
    submit_devices(own.devices & devices, is_own,
                   "a call that may block its thread, such as a wait for another stream");
    own.devices &= ~devices;
    own.parts = own.devices ? own.parts : 0;
}

void gp_batches_submit_for_wait(void)
{
    submit_devices(GP_ALL_DEVICES, is_at_rest, "a call behind a wait on another stream");
}

bool gp_batches_are_pending(void)
{
    return pending_count;
}
