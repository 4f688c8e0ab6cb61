/* What happens when a channel's peer goes. The thread makes no driver call, so nothing in the driver can hold it up. */
#include "base/deadline.h"
#include "base/thread_pool.h"
#include "share/channel.h"

#include <poll.h>
#include <sys/socket.h>

/* A bit that makes a counter satisfy every wait, and leaves the count readable. */
#define FORCED ((uint64_t)1 << 62)

enum { FORCE_EVERY_MS = 20 };

static struct {
    pthread_mutex_t lock;
    struct gp_channel *first;
} watched = {.lock = PTHREAD_MUTEX_INITIALIZER};

uint64_t gp_channel_whole(const struct gp_channel *channel)
{
    return channel->gone ? channel->whole : channel->page->done[GP_PRODUCER].count % FORCED;
}

static void mark_torn(const struct gp_channel *channel)
{
    struct gp_stream *origin = channel->stream->origin;
    bool is_remembered = channel->acquired - channel->whole <= channel->slot_count;
    gp_stream_mark_torn(origin,
                        "the stream read a channel's slots that the producer had not finished when it went; "
                        "gpuc_channel_get_info() tells how many messages were whole",
                        is_remembered ? channel->waits[channel->whole % channel->slot_count] : origin->waits_done + 1);
}

static void *watch(void *data)
{
    struct gp_channel *channel = data;
    struct pollfd hang_up = {.fd = channel->lifeline, .events = POLLRDHUP};
    while (poll(&hang_up, 1, -1) <= 0)
        continue;

    LOCK(&channel->lock);
    channel->whole = gp_channel_whole(channel);
    channel->gone = true;
    if (channel->side == GP_CONSUMER && channel->acquired > channel->whole)
        mark_torn(channel);

    /* Again and again, since a dead process's work can still run for a moment and write a true count over ours. */
    _Atomic uint64_t *awaited = &channel->page->done[!channel->side].count;
    while (!channel->closing) {
        *awaited |= FORCED;
        struct timespec until = gp_wall_time_after(FORCE_EVERY_MS);
        pthread_cond_timedwait(&channel->closed, &channel->lock, &until);
    }
    return NULL;
}

static void lock_watched(void)
{
    pthread_mutex_lock(&watched.lock);
}

static void unlock_watched(void)
{
    pthread_mutex_unlock(&watched.lock);
}

/* A forked child that kept a lifeline open would hide its parent's death. */
static void drop_lifelines(void)
{
    for (; watched.first; watched.first = watched.first->next_watched)
        close(watched.first->lifeline);
    unlock_watched();
}

static void watch_forks(void)
{
    pthread_atfork(lock_watched, unlock_watched, drop_lifelines);
}

gpuc_status gp_watchdog_start(struct gp_channel *channel)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    TRY(gp_thread_start(&channel->watchdog, "gpuc-channel", watch, channel));
    LOCK(&watched.lock);
    channel->watched = true;
    channel->next_watched = watched.first;
    watched.first = channel;
    return GPUC_OK;
}

void gp_watchdog_stop(struct gp_channel *channel)
{
    if (!channel->watched)
        return;
    pthread_mutex_lock(&channel->lock);
    channel->closing = true;
    pthread_cond_signal(&channel->closed);
    pthread_mutex_unlock(&channel->lock);
    shutdown(channel->lifeline, SHUT_RDWR);
    pthread_join(channel->watchdog, NULL);
    LOCK(&watched.lock);
    struct gp_channel **link = &watched.first;
    while (*link != channel)
        link = &(*link)->next_watched;
    *link = channel->next_watched;
}
