/*
 * The captures that libgpuc began. They are found by the driver's id, so it does not matter how a stream came to take
 * part in one, or through which handle it is used.
 */
#pragma once

#include "core/keep.h"
#include "core/stream.h"

struct gp_capture {
    struct gp_object object; /* the parent is the stream that began it */
    uint64_t id;
    struct gp_keep *keep;
    struct gp_capture *next;
};

/* The driver's id for the capture that the stream is in, whoever began it; 0 if there is none, or it is lost. */
gpuc_status gp_stream_capture_id(const struct gp_stream *stream, uint64_t *id);

/* Null unless it is one of ours. The pointer is good until the capture ends. */
struct gp_capture *gp_capture_by_id(uint64_t id);

static inline gpuc_status gp_capture_find(const struct gp_stream *stream, struct gp_capture **capture)
{
    *capture = NULL;
    if (!GP_UNLIKELY(gp_watchers() >= GP_ONE_CAPTURE))
        return GPUC_OK;
    uint64_t id;
    TRY(gp_stream_capture_id(stream, &id));
    *capture = gp_capture_by_id(id);
    return GPUC_OK;
}

gpuc_status gp_capture_begin(struct gp_stream *stream);

/* Takes the capture that the stream began out of the list, and gives the list's reference; or null. */
struct gp_capture *gp_capture_take(const struct gp_stream *stream);

/* Before the stream's handle goes: refuses, or has the capture hold the stream, if its end would end a capture. */
gpuc_status gp_capture_let_go(struct gp_stream *stream);
