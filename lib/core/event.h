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

/* An event with no handle. */
gpuc_status gp_event_create(struct gp_context *context, uint32_t flags, struct gp_event **out);
