/*
 * The captures that libgpuc began. They are found by the driver's id, so it does not matter how a stream came to take
 * part in one, or through which handle it is used.
 */
#pragma once

#include "core/graph_refs.h"
#include "core/stream.h"

struct gp_capture {
    struct gp_object object; /* the parent is the stream that began it */
    uint64_t id;
    struct gp_graph_refs *refs;
    pthread_t thread; /* that began it */
    bool is_claimed;
    struct gp_capture *next;
};

/* The driver's id for the capture that the stream is in, whoever began it; 0 if there is none, or it is lost. */
gpuc_status gp_stream_capture_id(const struct gp_stream *stream, uint64_t *id);

/* A new reference, or null unless it is one of ours. */
struct gp_capture *gp_capture_by_id(uint64_t id);

/* One of ours is making the graph with that serial number. */
bool gp_capture_makes(uint64_t graph);

/* Likewise a new reference, or null. */
static inline gpuc_status gp_capture_find(const struct gp_stream *stream, struct gp_capture **capture)
{
    *capture = NULL;
    if (!GP_UNLIKELY(gp_batches_and_captures() >= GP_ONE_CAPTURE))
        return GPUC_OK;
    uint64_t id;
    TRY(gp_stream_capture_id(stream, &id));
    *capture = gp_capture_by_id(id);
    return GPUC_OK;
}

/* The stream has been reached, and is in no capture. */
gpuc_status gp_capture_begin(struct gp_stream *stream);

/* Says that these of the capture's refs are those of the node that the stream has just been given. */
void gp_capture_name_node(struct gp_capture *capture, const struct gp_stream *stream, size_t first, size_t count);

/* A reference to the capture that the stream began, or null. This caller alone may now end it, and must. */
struct gp_capture *gp_capture_claim(const struct gp_stream *stream);

/* Nothing but a lost context keeps this from reaching the driver, or the stream would stay captured for good. */
CUresult gp_capture_end(struct gp_capture *capture, CUgraph *graph);

/* Before the stream's handle goes: refuses, or has the capture hold the stream, if its end would end a capture. */
gpuc_status gp_capture_let_go(struct gp_stream *stream);
