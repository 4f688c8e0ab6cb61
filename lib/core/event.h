#pragma once

#include "core/stream.h"

#include <gpuc/event.h>

struct gp_event {
    struct gp_object object;
    struct gp_context *context;
    CUevent native;
    uint32_t flags;
    bool owned;
    atomic_bool is_exposed; /* other code, another process or a graph may record it, behind anything */
    struct gp_stream_place last_record;
    _Atomic uint64_t capture; /* the id of the capture that it was recorded in; kept only while we have one open */
};

/* An event with no native event yet. */
gpuc_status gp_event_new(struct gp_context *context, uint32_t flags, struct gp_event **out);

/* A node of some graph records it. */
static inline void gp_event_note_node(struct gp_event *event, gpuc_event handle)
{
    atomic_compare_exchange_strong(&event->last_record.stream, &(uint64_t){0}, handle.id); /* which is no stream */
    event->is_exposed = true;
}

/* An event with no handle. */
gpuc_status gp_event_create(struct gp_context *context, uint32_t flags, struct gp_event **out);

gpuc_status gp_event_record(gpuc_stream stream, struct gp_event *event);
