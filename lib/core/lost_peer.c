#include "core/lost_peer.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards what follows */
static struct gp_list all_losses;                        /* of live origins, and those in `ended` */
static struct gp_losses ended[256];                      /* of the latest origins to have gone */
static unsigned ended_count;
static atomic_bool has_any;

void gp_stream_note_lost_peer(struct gp_stream *origin, const char *cause, uint64_t first_wait)
{
    struct gp_losses *losses = &origin->losses;
    LOCK(&lock);
    if (!losses->link.place)
        gp_list_add(&all_losses, &losses->link);
    has_any = true;
    if (!losses->untold || first_wait < losses->first_wait)
        losses->first_wait = first_wait;
    losses->origin = origin->serial;
    losses->cause = cause;
    losses->untold = GP_TELL_EVENT | GP_TELL_CONTEXT;
    losses->count++;
    origin->context->shared->has_unreported = true;
}

static const char *tell_once(struct gp_losses *losses, unsigned whom)
{
    return losses->untold & whom && atomic_fetch_and(&losses->untold, ~whom) & whom ? losses->cause : NULL;
}

const char *gp_stream_take_lost_peer(struct gp_stream *stream, unsigned whom)
{
    struct gp_losses *losses = &stream->origin->losses;
    if (whom != GP_TELL_STREAM)
        return tell_once(losses, whom);
    unsigned count = losses->count;
    if (stream->losses_told == count || atomic_exchange(&stream->losses_told, count) == count)
        return NULL;
    losses->untold = 0;
    return losses->cause;
}

/* Call with the lock held. */
static struct gp_losses *find_before(const struct gp_stream_place *place)
{
    FOR_EACH_IN (&all_losses, struct gp_losses, link, losses)
        if (losses->origin == place->origin && place->waits >= losses->first_wait)
            return losses;
    return NULL;
}

const char *gp_event_take_lost_peer(const struct gp_stream_place *place)
{
    if (!place->waits || !has_any)
        return NULL;
    LOCK(&lock);
    struct gp_losses *losses = find_before(place);
    return losses ? tell_once(losses, GP_TELL_EVENT) : NULL;
}

const char *gp_tag_take_lost_peer(const struct gp_stream_place *place, unsigned known)
{
    if (!place->waits || !has_any)
        return NULL;
    LOCK(&lock);
    struct gp_losses *losses = find_before(place);
    if (!losses || losses->count == known)
        return NULL;
    tell_once(losses, GP_TELL_EVENT);
    return losses->cause;
}

void gp_stream_keep_lost_peers(struct gp_stream *origin)
{
    if (!origin->losses.count)
        return;
    LOCK(&lock);
    struct gp_losses *kept = &ended[ended_count++ % GP_COUNT(ended)];
    if (kept->link.place)
        gp_list_remove(&kept->link);
    gp_list_remove(&origin->losses.link);
    *kept = origin->losses;
    gp_list_add(&all_losses, &kept->link);
    if (kept->untold & GP_TELL_CONTEXT) {
        origin->context->shared->ended_loss = kept->cause;
        origin->context->shared->has_unreported = true;
    }
}
