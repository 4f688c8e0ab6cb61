#include "core/deferred.h"

void gp_deferred_add(struct gp_shared_context *shared, struct gp_deferred *deferred)
{
    LOCK(&shared->lock);
    shared->deferred_count++;
    deferred->next = NULL;
    FOR_EACH_IN (&shared->deferred, struct gp_deferred, link, oldest)
        if (oldest->stream_serial == deferred->stream_serial) {
            oldest->newest = oldest->newest->next = deferred;
            return;
        }
    deferred->newest = deferred;
    gp_list_add(&shared->deferred, &deferred->link);
}

void gp_release_later(struct gp_shared_context *shared, void *object)
{
    if (!object || gp_release_unless_last(object))
        return;
    struct gp_deferred *deferred = calloc(1, sizeof *deferred);
    if (deferred) {
        deferred->object = object;
        gp_deferred_add(shared, deferred);
    } else {
        gp_release(object);
    }
}

/* Gives them oldest first, so that a texture goes before the buffer that it holds. */
static struct gp_deferred *take_ready(struct gp_shared_context *shared, bool may_wait)
{
    struct gp_deferred *ready = NULL, **end = &ready;
    LOCK(&shared->lock);
    FOR_EACH_IN (&shared->deferred, struct gp_deferred, link, oldest) {
        struct gp_deferred *left = oldest;
        for (; left && (left->marker ? gp_marker_is_reached(left->marker) : may_wait); left = left->next) {
            *end = left;
            end = &left->next;
            shared->deferred_count--;
        }
        if (left == oldest)
            continue;
        gp_list_remove(&oldest->link);
        if (left) {
            left->newest = oldest->newest;
            gp_list_add(&shared->deferred, &left->link);
        }
    }
    *end = NULL;
    return ready;
}

static void collect(struct gp_shared_context *shared, bool may_wait)
{
    for (struct gp_deferred *it = take_ready(shared, may_wait), *next; it; it = next) {
        next = it->next;
        /* A texture that still holds the object may use it again, and waits for that before it lets go. */
        if (!gp_release_unless_last(it->object)) {
            gp_mute_errors();
            void *rest = it->free_unused ? it->free_unused(it->object) : NULL;
            gp_unmute_errors();
            gp_release(it->object);
            if (may_wait)
                gp_release(rest);
            else
                gp_release_later(shared, rest);
        }
        gp_release(it->marker);
        free(it);
    }
}

void gp_deferred_collect_now(struct gp_shared_context *shared, bool may_wait)
{
    if (may_wait) {
        collect(shared, true);
        return;
    }
    OPTIONAL_WORK(may_free, &shared->stuck_calls);
    if (may_free)
        collect(shared, false);
}
