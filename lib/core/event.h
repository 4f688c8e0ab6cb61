#pragma once

#include "core/stream.h"

#include <gpuc/event.h>

/* The native events of one whose records have been held, each as an event with no handle (event_hold.c). */
struct gp_event_natives {
    pthread_mutex_t lock;
    struct gp_event **all, *current, *spare;
    size_t count, room, cursor;
};

struct gp_event {
    struct gp_object object;
    struct gp_context *context;
    _Atomic CUevent native; /* may change at a record, until it is exposed */
    uint32_t flags;
    bool owned;
    atomic_bool is_exposed; /* other code, another process or a graph may record it, behind anything */
    atomic_bool may_be_held;
    struct gp_stream_place last_record;
    _Atomic uint64_t capture; /* the id of the capture that it was recorded in; kept only while we have one open */
    struct gp_event_natives natives;
};

/* An event with no native event yet. */
gpuc_status gp_event_new(struct gp_context *context, uint32_t flags, struct gp_event **out);

/* Before its native event goes to other code or into a graph. */
gpuc_status gp_event_expose(struct gp_event *event);

/* A node of some graph records it. */
static inline void gp_event_note_node(struct gp_event *event, gpuc_event handle)
{
    atomic_compare_exchange_strong(&event->last_record.stream, &(uint64_t){0}, handle.id); /* which is no stream */
}

/* An event with no handle. */
gpuc_status gp_event_create(struct gp_context *context, uint32_t flags, struct gp_event **out);

gpuc_status gp_event_record(gpuc_stream stream, struct gp_event *event);

/* A reference to an event that stands for the latest record, whatever comes later; none if the event is exposed. */
gpuc_status gp_event_hold_record(struct gp_event *event, struct gp_event **record);

/* The driver's record, for an event that `may_be_held`. */
gpuc_status gp_event_record_beside_holders(struct gp_event *event, CUstream stream);
