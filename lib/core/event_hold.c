/*
 * Holding an event's latest record, so that it can be polled whatever is recorded later. The driver copies a record
 * only through a stream that waits for it, and a few such streams use up the device's queues. So an event whose record
 * is held moves on to another native event. It keeps them all until it goes, as any thread may be waiting on one.
 */
#include "core/event.h"

static bool is_held(const struct gp_event *native)
{
    return native->object.references > 1;
}

/* The first takes over the event's own. */
static gpuc_status add_native(struct gp_event *event, struct gp_event **added)
{
    struct gp_event_natives *natives = &event->natives;
    CHECK(gp_grow(natives->count + 1, sizeof(void *), &natives->room, &natives->all), GPUC_ERROR_OUT_OF_MEMORY,
          "out of host memory");
    struct gp_event **place = &natives->all[natives->count];
    TRY((natives->count ? gp_event_create : gp_event_new)(event->context, event->flags, place));
    if (!natives->count++) {
        (*place)->native = event->native;
        GP_SWAP((*place)->owned, event->owned);
    }
    *added = *place;
    return GPUC_OK;
}

/* So that a record need not create one. */
static gpuc_status find_spare(struct gp_event *event)
{
    enum { MOST_TRIES = 4 };
    struct gp_event_natives *natives = &event->natives;
    for (int tries = 0; !natives->spare && tries < MOST_TRIES; tries++) {
        struct gp_event *next = natives->all[natives->cursor++ % natives->count];
        natives->spare = next == natives->current || is_held(next) ? NULL : next;
    }
    return natives->spare ? GPUC_OK : add_native(event, &natives->spare);
}

gpuc_status gp_event_hold_record(struct gp_event *event, struct gp_event **record)
{
    LOCK(&event->natives.lock);
    if (event->is_exposed)
        return GPUC_OK;
    if (!event->natives.count)
        TRY(add_native(event, &event->natives.current));
    event->may_be_held = true;
    TRY(find_spare(event));
    *record = gp_retain(event->natives.current);
    return GPUC_OK;
}

/* Other threads get the new native event only once it has its record. */
static gpuc_status record_on_spare(struct gp_event *event, CUstream stream)
{
    struct gp_event_natives *natives = &event->natives;
    TRY(CU(cuEventRecord, natives->spare->native, stream));
    natives->current = natives->spare;
    natives->spare = NULL;
    event->native = natives->current->native;
    return GPUC_OK;
}

gpuc_status gp_event_record_beside_holders(struct gp_event *event, CUstream stream)
{
    LOCK(&event->natives.lock);
    return is_held(event->natives.current) ? record_on_spare(event, stream) : CU(cuEventRecord, event->native, stream);
}

static gpuc_status copy_to_spare(struct gp_event *event)
{
    IN_CONTEXT(event->context);
    CUstream stream;
    TRY(CU(cuStreamCreateWithPriority, &stream, CU_STREAM_NON_BLOCKING, 0));
    gpuc_status status = CU(cuStreamWaitEvent, stream, event->native, 0) ?: record_on_spare(event, stream);
    RAW(cuStreamDestroy, stream);
    return status;
}

gpuc_status gp_event_expose(struct gp_event *event)
{
    if (event->is_exposed)
        return GPUC_OK;
    LOCK(&event->natives.lock);
    if (event->natives.current && is_held(event->natives.current))
        TRY(copy_to_spare(event));
    event->is_exposed = true;
    return GPUC_OK;
}
