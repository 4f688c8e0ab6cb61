/*
 * A stream's cache of shapes. Building a graph costs several times the plain calls, so a shape gets one only once it
 * has come back, and only in place of one that has been idle for longer. When graphs turn out not to pay, later shapes
 * must come back more often first.
 */
#include "base/desc.h"
#include "core/stuck.h"
#include "graph/replay.h"

#include <gpuc/batch.h>

enum {
    CACHED_SHAPES = 32,
    FEWEST_CALLS = 3, /* that a graph is faster for */
    SIGHTINGS = 4 * CACHED_SHAPES,
    HITS_THAT_PAY = 8,
    LEAST_PATIENCE = 2,
    MOST_PATIENCE = 64,
};

/* Times count the runs that the stream has submitted, from 1. */
struct history {
    uint64_t shape, last_time, count;
};

struct gp_batch {
    struct gp_batch_queue queue;
    uint64_t time, patience; /* the sightings that earn a graph */
    gpuc_batch_info info;
    struct history cached[CACHED_SHAPES]; /* these count hits */
    struct gp_replay replays[CACHED_SHAPES];
    struct history sighted[SIGHTINGS];
};

/* The shape's place, or else the one that has been idle longest. */
static struct history *look_up(struct history *all, size_t count, uint64_t shape)
{
    struct history *oldest = all;
    for (struct history *it = all; it < all + count; it++) {
        if (it->last_time && it->shape == shape)
            return it;
        oldest = it->last_time < oldest->last_time ? it : oldest;
    }
    return oldest;
}

static void evict(struct gp_batch *batch, struct history *cached)
{
    if (!cached->last_time)
        return;
    uint64_t doubled = batch->patience < MOST_PATIENCE ? 2 * batch->patience : MOST_PATIENCE;
    batch->patience = cached->count >= HITS_THAT_PAY ? LEAST_PATIENCE : doubled;
    gp_replay_clear(&batch->replays[cached - batch->cached]);
    *cached = (struct history){0};
    batch->info.shapes--;
}

static bool earns_graph(struct gp_batch *batch, uint64_t shape, const struct history *victim)
{
    struct history *sighted = look_up(batch->sighted, SIGHTINGS, shape);
    if (sighted->shape != shape)
        *sighted = (struct history){.shape = shape};
    bool earns = ++sighted->count >= batch->patience && victim->last_time < sighted->last_time;
    sighted->last_time = batch->time;
    if (earns)
        *sighted = (struct history){0};
    return earns;
}

/* A graph does not take the window of the stream that it runs on, so the window is part of the shape. */
static bool add_window(CUstream stream, CUstreamAttrValue *value, uint64_t *shape)
{
    memset(value, 0, sizeof *value);
    if (RAW(cuStreamGetAttribute, stream, CU_STREAM_ATTRIBUTE_ACCESS_POLICY_WINDOW, value) != CUDA_SUCCESS)
        return false;
    const CUaccessPolicyWindow *window = &value->accessPolicyWindow;
    *shape =
        gp_hash(gp_hash(*shape, (uintptr_t)window->base_ptr), window->num_bytes << 16 | (int)(1e4F * window->hitRatio));
    return true;
}

/* The place of a graph that now stands for the calls, or null. */
static struct history *prepare(struct gp_batch *batch)
{
    const struct gp_stream *stream = batch->queue.stream;
    const struct gp_recorded_calls *calls = &batch->queue.calls;
    uint64_t shape = calls->shape;
    CUstreamAttrValue window;
    if (!add_window(batch->queue.native, &window, &shape))
        return NULL;
    struct history *cached = look_up(batch->cached, CACHED_SHAPES, shape);
    struct gp_replay *replay = &batch->replays[cached - batch->cached];
    bool ready;
    if (cached->last_time && cached->shape == shape) {
        ready = gp_replay_patch(replay, calls, stream);
        cached->count += ready;
    } else {
        if (!earns_graph(batch, shape, cached))
            return NULL;
        UNASKED_CHANGE(may_build, stream->context->shared);
        if (!may_build)
            return NULL;
        evict(batch, cached);
        cached->shape = shape;
        batch->info.shapes++;
        ready = gp_replay_build(replay, calls, stream, &window);
    }
    cached->last_time = batch->time;
    if (!ready)
        evict(batch, cached);
    return ready ? cached : NULL;
}

static gpuc_status prepare_in_partition(struct gp_batch *batch, struct history **cached)
{
    GP_CLEANUP(gp_partition_leave) struct gp_partition *entered = NULL;
    TRY(gp_partition_enter(batch->queue.stream->partition, &entered));
    *cached = prepare(batch);
    return GPUC_OK;
}

static gpuc_status submit(struct gp_batch_queue *queue)
{
    struct gp_batch *batch = (struct gp_batch *)queue;
    const struct gp_stream *stream = queue->stream;
    batch->time++;
    bool capturing = false;
    TRY(gp_stream_is_capturing(stream, &capturing));
    struct history *cached = NULL;
    if (!capturing && queue->calls.count >= FEWEST_CALLS)
        TRY(prepare_in_partition(batch, &cached));
    if (cached && RAW(cuGraphLaunch, batch->replays[cached - batch->cached].exec, queue->native) == CUDA_SUCCESS) {
        ++*(cached->count ? &batch->info.hits : &batch->info.builds);
        return GPUC_OK;
    }
    if (cached)
        evict(batch, cached);
    batch->info.plain++;
    gpuc_status status = gp_recorded_calls_queue(queue);
    if (status != GPUC_OK) /* what the driver refuses plainly must not earn a graph, in which it might fault */
        memset(batch->sighted, 0, sizeof batch->sighted);
    return status;
}

static void finalize_batch(void *object)
{
    struct gp_batch *batch = object;
    SCOPE(scope);
    bool lost = batch->info.shapes && gp_scope_enter(&scope, batch->queue.stream->context) == GPUC_ERROR_CONTEXT_LOST;
    for (struct gp_replay *replay = batch->replays; replay < batch->replays + CACHED_SHAPES; replay++) {
        if (lost) /* the driver has freed them, and would hang */
            *replay = (struct gp_replay){.calls = replay->calls, .nodes = replay->nodes};
        gp_replay_clear(replay);
    }
    free(batch->queue.calls.bytes);
}

static const struct gp_class batch_class = {GP_NO_HANDLE, sizeof(struct gp_batch), finalize_batch};

static gpuc_status add_queue(struct gp_stream *stream)
{
    OWNED(struct gp_batch) batch = NULL;
    TRY(gp_object_create(&batch_class, NULL, &batch));
    gp_batch_queue_init(&batch->queue, stream, submit);
    batch->patience = LEAST_PATIENCE;
    if (atomic_compare_exchange_strong(&stream->batch, &(struct gp_batch_queue *){NULL}, &batch->queue))
        gp_retain(batch);
    return GPUC_OK;
}

gpuc_status gpuc_batch_begin(gpuc_stream handle)
{
    RESOLVE(stream, stream, handle);
    if (!stream->origin->batch)
        TRY(add_queue(stream->origin));
    return gp_batch_open(stream);
}

gpuc_status gpuc_batch_end(gpuc_stream handle)
{
    RESOLVE(stream, stream, handle);
    return gp_batch_close(stream);
}

gpuc_status gpuc_batch_get_info(gpuc_stream handle, gpuc_batch_info *out)
{
    OUTPUT_INFO(gpuc_batch_info, out);
    RESOLVE(stream, stream, handle);
    struct gp_batch *batch = (struct gp_batch *)stream->origin->batch;
    if (batch) {
        SPIN_LOCK(&batch->queue.lock);
        WRITE_INFO(out, batch->info);
    }
    return GPUC_OK;
}
