/*
 * A stream's cache of shapes. Building a graph costs several times the plain calls, so a shape gets one only once it
 * has come back, and only in place of one that has been idle for longer. When graphs turn out not to pay, later shapes
 * must come back more often first.
 */
#include "graph/batch.h"

#include "base/desc.h"
#include "core/stuck.h"

enum {
    FEWEST_CALLS = 3, /* that a graph is faster for */
    HITS_THAT_PAY = 8,
    LEAST_PATIENCE = 2,
    MOST_PATIENCE = 64,
    /* A graph that is rebuilt for a new conflict keeps its old edges. If that goes on, it becomes a chain. */
    MOST_REBUILDS = 3,
    HITS_THAT_FORGIVE = 64,
};

/* The shape's place, or else the one that has been idle longest. */
static struct gp_shape_history *look_up(struct gp_shape_history *all, size_t count, uint64_t shape)
{
    struct gp_shape_history *oldest = all;
    for (struct gp_shape_history *it = all; it < all + count; it++) {
        if (it->last_time && it->shape == shape)
            return it;
        oldest = it->last_time < oldest->last_time ? it : oldest;
    }
    return oldest;
}

static void evict(struct gp_batch *batch, struct gp_shape_history *cached)
{
    if (!cached->last_time)
        return;
    uint64_t doubled = batch->patience < MOST_PATIENCE ? 2 * batch->patience : MOST_PATIENCE;
    batch->patience = cached->count >= HITS_THAT_PAY ? LEAST_PATIENCE : doubled;
    gp_replay_clear(&batch->replays[cached - batch->cached]);
    *cached = (struct gp_shape_history){0};
    batch->info.shapes--;
}

static bool earns_graph(struct gp_batch *batch, uint64_t shape, const struct gp_shape_history *victim)
{
    struct gp_shape_history *sighted = look_up(batch->sighted, GP_SIGHTINGS, shape);
    if (sighted->shape != shape)
        *sighted = (struct gp_shape_history){.shape = shape};
    bool earns = ++sighted->count >= batch->patience && victim->last_time < sighted->last_time;
    sighted->last_time = batch->time;
    if (earns)
        *sighted = (struct gp_shape_history){0};
    return earns;
}

/* A graph does not take the window of the stream that it runs on, so the window is part of the shape. */
static bool add_window(struct gp_batch_queue *queue, CUstreamAttrValue *value, uint64_t *shape)
{
    memset(value, 0, sizeof *value);
    UNASKED_CHANGE(may_ask, queue->stream->context->shared); /* the query takes the lock that creating does */
    if (!may_ask)
        gp_note_miss(queue, "went plain, as another call may be stuck behind a wait");
    if (!may_ask || RAW(cuStreamGetAttribute, queue->native, CU_STREAM_ATTRIBUTE_ACCESS_POLICY_WINDOW, value))
        return false;
    const CUaccessPolicyWindow *window = &value->accessPolicyWindow;
    *shape =
        gp_hash(gp_hash(*shape, (uintptr_t)window->base_ptr), window->num_bytes << 16 | (int)(1e4F * window->hitRatio));
    return true;
}

static struct gp_replay *replay_of(struct gp_batch *batch, const struct gp_shape_history *cached)
{
    return &batch->replays[cached - batch->cached];
}

/* Replaces what the place has, which `is_rebuild` says is the same shape. */
static bool build(struct gp_batch *batch, struct gp_shape_history *cached, uint64_t shape, bool is_rebuild,
                  const CUstreamAttrValue *window)
{
    struct gp_replay *replay = replay_of(batch, cached);
    unsigned rebuilds = !is_rebuild ? 0 : cached->count >= HITS_THAT_FORGIVE ? 1 : replay->rebuilds + 1;
    struct gp_data_order order;
    bool is_ordered =
        gp_data_order_create(&order, &batch->queue.calls, is_rebuild ? &replay->order : NULL, rebuilds > MOST_REBUILDS);
    if (is_rebuild) {
        gp_replay_clear(replay);
    } else {
        evict(batch, cached);
        batch->info.shapes++;
    }
    *cached = (struct gp_shape_history){shape, batch->time, 0};
    replay->order = order;
    replay->rebuilds = rebuilds;
    return is_ordered && gp_replay_build(replay, &batch->queue.calls, batch->queue.stream, window);
}

/* The place of a graph that now stands for the calls, or null. */
static struct gp_shape_history *prepare(struct gp_batch *batch)
{
    struct gp_batch_queue *queue = &batch->queue;
    uint64_t shape = queue->calls.shape;
    CUstreamAttrValue window;
    if (!add_window(queue, &window, &shape))
        return NULL;
    struct gp_shape_history *cached = look_up(batch->cached, GP_CACHED_SHAPES, shape);
    struct gp_replay *replay = replay_of(batch, cached);
    bool is_cached = cached->last_time && cached->shape == shape && replay->calls.count == queue->calls.count, ready;
    size_t unordered = is_cached ? gp_data_order_check(&replay->order, &queue->calls) : 0;
    if (is_cached && !unordered) {
        ready = gp_replay_patch(replay, &queue->calls, queue->stream);
        cached->count += ready;
        cached->last_time = batch->time;
    } else {
        bool earns = is_cached || earns_graph(batch, shape, cached);
        if (is_cached)
            gp_note_new_conflict(queue, unordered);
        else if (earns)
            gp_note_miss(queue, "have come up again, and get a graph");
        else
            gp_note_new_shape(queue, &batch->earlier,
                              cached->last_time ? "have no graph, and the cache is full"
                                                : "have not come up often enough for a graph");
        if (!earns)
            return NULL;
        UNASKED_CHANGE(may_build, queue->stream->context->shared);
        if (!may_build)
            return NULL;
        ready = build(batch, cached, shape, is_cached, &window);
    }
    if (!ready)
        evict(batch, cached);
    return ready ? cached : NULL;
}

static gpuc_status prepare_in_partition(struct gp_batch *batch, struct gp_shape_history **cached)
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
    struct gp_shape_history *cached = NULL;
    if (!capturing && queue->calls.count >= FEWEST_CALLS)
        TRY(prepare_in_partition(batch, &cached));
    if (cached && RAW(cuGraphLaunch, replay_of(batch, cached)->exec, queue->native) == CUDA_SUCCESS) {
        ++*(cached->count ? &batch->info.hits : &batch->info.builds);
        gp_batch_note_lanes(queue, replay_of(batch, cached)->order.lanes, cached->count >= HITS_THAT_PAY);
        gp_earlier_calls_keep(&batch->earlier, queue);
        return GPUC_OK;
    }
    if (cached)
        evict(batch, cached);
    batch->info.plain++;
    gp_note_miss(queue, queue->calls.count < FEWEST_CALLS ? "are too few for a graph"
                                                          : "went plain, as the driver would not take them as a graph");
    gp_earlier_calls_keep(&batch->earlier, queue);
    gpuc_status status = gp_recorded_calls_queue(queue);
    if (status != GPUC_OK) /* what the driver refuses plainly must not earn a graph, in which it might fault */
        memset(batch->sighted, 0, sizeof batch->sighted);
    return status;
}

static void finalize_batch(void *object)
{
    struct gp_batch *batch = object;
    SCOPE(scope);
    bool lost = (batch->info.shapes || batch->foreign.captured) &&
                gp_scope_enter(&scope, batch->queue.stream->context) == GPUC_ERROR_CONTEXT_LOST;
    for (struct gp_replay *replay = batch->replays; replay < batch->replays + GP_CACHED_SHAPES; replay++) {
        if (lost) /* the driver has freed them, and would hang */
            *replay = (struct gp_replay){.calls = replay->calls, .nodes = replay->nodes, .order = replay->order};
        gp_replay_clear(replay);
    }
    gp_foreign_cache_free(&batch->foreign, lost);
    free(batch->earlier.items);
    free(batch->queue.calls.bytes);
    free(batch->queue.calls.spans);
}

static const struct gp_class batch_class = {GP_NO_HANDLE, sizeof(struct gp_batch), finalize_batch};

static gpuc_status add_queue(struct gp_stream *stream)
{
    OWNED(struct gp_batch) batch = NULL;
    TRY(gp_object_create(&batch_class, NULL, &batch));
    gp_batch_queue_init(&batch->queue, stream, submit);
    pthread_mutex_init(&batch->foreign.lock, NULL);
    batch->patience = LEAST_PATIENCE;
    if (atomic_compare_exchange_strong(&stream->batch, &(struct gp_batch_queue *){NULL}, &batch->queue))
        gp_retain(batch);
    return GPUC_OK;
}

static gpuc_status begin(gpuc_stream handle, const gpuc_batch_desc *given)
{
    RESOLVE(stream, stream, handle);
    READ_DESC(gpuc_batch_desc, desc, given, GPUC_BATCH_FOREIGN_WORK_IS_MARKED);
    if (!stream->origin->batch)
        TRY(add_queue(stream->origin));
    return gp_batch_open(stream, desc.flags);
}

gpuc_status gpuc_batch_begin(gpuc_stream handle)
{
    return begin(handle, NULL);
}

gpuc_status gpuc_batch_begin_with(gpuc_stream handle, const gpuc_batch_desc *desc)
{
    return begin(handle, desc);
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
        batch->info.branches = batch->queue.notes.branches;
        batch->info.foreign_keys = batch->foreign.captured;
        gp_batch_notes_print(&batch->queue.notes, batch->info.reason, sizeof batch->info.reason);
        WRITE_INFO(out, batch->info);
    }
    return GPUC_OK;
}
