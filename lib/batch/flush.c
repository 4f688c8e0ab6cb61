/* Seeing to it that recorded calls reach the driver before anything that must come after them, on any thread. */
#include "batch/batch.h"

enum { LISTS = GPUC_STREAM_LEGACY + 1 };

/* The batches that have a part, by the kind of stream. A batch's own lock is taken before its device's. */
static struct pending {
    pthread_mutex_t lock;
    struct gp_list lists[LISTS];
    uint64_t last_serial;
} pending[GPUC_MAX_DEVICES] = {[0 ... GPUC_MAX_DEVICES - 1] = {.lock = PTHREAD_MUTEX_INITIALIZER}};

static atomic_size_t pending_count;

/* Never less than the truth: another thread may have submitted them. It spares most waits a look at the lists. */
static _Thread_local struct {
    size_t parts;
    uint64_t devices;
} own;

_Thread_local uint64_t gp_own_call_count;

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

static void become_owner(struct gp_batch *batch, bool has_many_threads)
{
    own.parts++;
    own.devices |= GP_DEVICE_BIT(batch->stream->context->device);
    atomic_store_explicit(&batch->has_many_threads, has_many_threads, memory_order_relaxed);
    batch->thread = pthread_self();
}

void gp_batch_claim(struct gp_batch *batch)
{
    gp_own_call_count++;
    if (GP_UNLIKELY(!pthread_equal(batch->thread, pthread_self())))
        become_owner(batch, true);
}

bool gp_batch_list(struct gp_batch *batch)
{
    const struct gp_stream *stream = batch->stream;
    struct pending *device = pending_beside(stream);
    int partners = list_of_partners(stream->kind);
    LOCK(&device->lock);
    if (partners >= 0)
        FOR_EACH_IN (&device->lists[partners], struct gp_batch, link, other)
            if (other->stream->context->id == stream->context->id)
                return false;
    become_owner(batch, false);
    batch->serial = ++device->last_serial;
    gp_list_add(&device->lists[stream->kind], &batch->link);
    pending_count++;
    return true;
}

void gp_batch_unlist(struct gp_batch *batch)
{
    if (pthread_equal(batch->thread, pthread_self()) && own.parts && !--own.parts)
        own.devices = 0;
    LOCK(&pending_beside(batch->stream)->lock);
    gp_list_remove(&batch->link);
    pending_count--;
}

typedef bool (*filter)(const struct gp_batch *batch, const void *data);

static struct gp_stream *retain_next(struct pending *device, int list, uint64_t *newest, filter wanted,
                                     const void *data)
{
    LOCK(&device->lock);
    *newest = *newest ? *newest : device->last_serial;
    FOR_EACH_IN (&device->lists[list], struct gp_batch, link, batch)
        if (batch->serial <= *newest && (!wanted || wanted(batch, data)))
            return gp_retain(batch->stream);
    return NULL;
}

/* A submit may block, so the list is not locked meanwhile. Parts that begin after this call are left. */
static void submit_list(struct pending *device, int list, filter wanted, const void *data, const char *why)
{
    uint64_t newest = 0;
    for (struct gp_stream *stream; pending_count && (stream = retain_next(device, list, &newest, wanted, data));) {
        struct gp_batch *batch = stream->batch;
        pthread_mutex_lock(&batch->lock);
        gp_batch_submit(batch, &(struct gp_cut){.other = why});
        pthread_mutex_unlock(&batch->lock);
        gp_release(stream);
    }
}

static void submit_devices(uint64_t devices, filter wanted, const void *data, const char *why)
{
    for (int device = 0; pending_count && device < cu.device_count; device++)
        for (int list = 0; list < LISTS && devices & GP_DEVICE_BIT(device); list++)
            submit_list(&pending[device], list, wanted, data, why);
}

static bool shares_context(const struct gp_batch *batch, const void *stream)
{
    return batch->stream->context->id == ((const struct gp_stream *)stream)->context->id;
}

static bool is_of_other_stream(const struct gp_batch *batch, const void *stream)
{
    return !stream || batch->stream != ((const struct gp_stream *)stream)->origin;
}

static bool is_own(const struct gp_batch *batch, const void *unused)
{
    (void)unused;
    return pthread_equal(batch->thread, pthread_self()) || batch->has_many_threads;
}

static bool is_at_rest(const struct gp_batch *batch, const void *unused)
{
    (void)unused;
    return !batch->is_submitting;
}

static gpuc_status submit_stream(const struct gp_flush *flush)
{
    const struct gp_stream *stream = flush->uses;
    int partners = list_of_partners(stream->kind);
    if (partners >= 0)
        submit_list(pending_beside(stream), partners, shares_context, stream,
                    "a call on a stream that takes turns with this one");
    struct gp_batch *batch = stream->origin->batch;
    struct gp_cut cut = {.function = flush->function, .action = flush->action};
    return batch ? gp_batch_submit_and_report(batch, &cut) : GPUC_OK;
}

static void submit_own(uint64_t devices)
{
    if (!(own.devices & devices))
        return;
    submit_devices(own.devices & devices, is_own, NULL,
                   "a call that may block its thread, such as a wait for another stream");
    own.devices &= ~devices;
    own.parts = own.devices ? own.parts : 0;
}

static bool meets_wait(const struct gp_flush *flush)
{
    if (flush->waits_for)
        return flush->up_to ? gp_stream_place_is_behind_wait(flush->up_to, flush->waits_for)
                            : gp_context_has_wait(flush->waits_for);
    return flush->queues_wait || (flush->uses && gp_stream_has_wait(flush->uses));
}

/*
 * Any call blocks once its stream's queue is full, and the driver never says that it is. That lasts only while the
 * stream has a wait outstanding, which a recorded call anywhere may be the one to end. Nor may a new wait overtake
 * such a call, as their streams may share a hardware queue. A kernel that spins on a word is no wait that we know of,
 * so a call that is sure to block submits its own thread's calls in any case.
 */
gpuc_status gp_batches_flush(const struct gp_flush *flush)
{
    gp_own_call_count += !flush->uses || flush->action;
    if (flush->uses)
        TRY(submit_stream(flush));
    if (flush->frees_on)
        submit_devices(flush->frees_on, is_of_other_stream, flush->spares,
                       "a call that frees memory, loads code or waits for the device");
    if (pending_count)
        submit_own(flush->blocks_on | (flush->waits_for ? GP_DEVICE_BIT(flush->waits_for->device) : 0));
    if (pending_count && meets_wait(flush))
        submit_devices(GP_ALL_DEVICES, is_at_rest, NULL, "a call behind a wait on another stream");
    return GPUC_OK;
}
