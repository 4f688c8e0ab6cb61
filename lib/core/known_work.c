#include "core/known_work.h"

#include "core/stream.h"

struct awaited {
    struct gp_marker *marker;
    /* Of the stream that is idle once the marker is reached; null if the marker tells less. */
    CUstream native;
    uint64_t serial;
    struct gp_progress progress;
};

struct awaited_list {
    struct awaited *items;
    size_t count, room;
    bool syncs; /* with idle streams too, and through the driver's own wait */
};

/* Takes over the reference, which may be null. */
static void add(struct awaited_list *list, struct awaited awaited)
{
    if (awaited.marker && gp_grow(list->count + 1, sizeof awaited, &list->room, &list->items))
        list->items[list->count++] = awaited;
    else
        gp_release(awaited.marker);
}

static bool await_all(struct gp_shared_context *shared, struct awaited_list *list, struct gp_deadline deadline)
{
    if (!list->count)
        return true;
    bool all = true;
    for (struct awaited *it = list->items; it < list->items + list->count; it++) {
        bool is_reached = gp_marker_await(it->marker, deadline);
        if (is_reached && list->syncs)
            RAW(cuEventSynchronize, it->marker->event);
        it->native = is_reached ? it->native : NULL;
        all &= is_reached;
    }
    LOCK(&shared->lock);
    for (struct awaited *it = list->items; it < list->items + list->count; it++) {
        struct gp_stream *stream = it->native ? gp_stream_find(shared, it->native) : NULL;
        if (stream && stream->serial == it->serial)
            gp_stream_note_done(stream, it->progress);
        gp_release(it->marker);
    }
    free(list->items);
    gp_markers_prune(shared, false);
    return all;
}

static void gather_waits(struct gp_shared_context *shared, struct awaited_list *list)
{
    LOCK(&shared->lock);
    FOR_EACH_IN (&shared->markers, struct gp_marker, link, marker)
        if (marker->is_behind_wait)
            add(list, (struct awaited){.marker = gp_retain(marker)});
    FOR_EACH_IN (&shared->streams, struct gp_stream, link, stream)
        if (stream->waits_done != stream->waits_begun)
            add(list, (struct awaited){.marker = gp_retain(stream->last_wait)});
}

bool gp_await_known_waits(struct gp_shared_context *shared, struct gp_deadline deadline)
{
    struct awaited_list list = {0};
    if (shared->waits_done != shared->waits_begun)
        gather_waits(shared, &list);
    return await_all(shared, &list, deadline);
}

/* A record blocks while another thread is stuck in the stream's full queue, so the list is not locked meanwhile. */
static void gather_work(struct gp_shared_context *shared, struct awaited_list *list)
{
    LOCK(&shared->lock);
    for (const struct gp_link *link = shared->streams.first; link; link = link->next) {
        struct gp_stream *stream = GP_OWNER(struct gp_stream, link, link);
        if (!(list->syncs || gp_stream_may_have_work(stream)) || stream->is_closing)
            continue;
        if (stream->last_call) {
            add(list, (struct awaited){.marker = gp_retain(stream->last_call)});
            continue;
        }
        struct awaited whole = {NULL, stream->native, stream->serial, gp_stream_progress(stream)};
        stream->context_waiters++;
        pthread_mutex_unlock(&shared->lock);
        whole.marker = gp_stream_marker_for_context_wait(stream);
        pthread_mutex_lock(&shared->lock);
        if (!--stream->context_waiters && stream->is_closing)
            pthread_cond_broadcast(&shared->context_waiter_left);
        add(list, whole);
    }
    /* Last, as a stream that was captured or closed meanwhile has left one here. */
    FOR_EACH_IN (&shared->markers, struct gp_marker, link, marker)
        add(list, (struct awaited){.marker = gp_retain(marker)});
}

void gp_await_known_work(struct gp_shared_context *shared, struct gp_deadline deadline)
{
    struct awaited_list list = {0};
    gp_await_known_waits(shared, deadline);
    if (gp_deadline_left(deadline))
        gather_work(shared, &list);
    await_all(shared, &list, deadline);
}

bool gp_sync_known_streams(struct gp_shared_context *shared, struct gp_deadline deadline)
{
    struct awaited_list list = {.syncs = true};
    gather_work(shared, &list);
    return await_all(shared, &list, deadline);
}
