#pragma once

#include "memory/buffer.h"

#include <gpuc/box.h>

/* One side of a copy: a buffer, an array, or else the caller's memory. */
struct gp_side {
    struct gp_buffer *buffer;
    CUarray array; /* the box has been checked against it */
    CUdeviceptr base;
    size_t size;

    /* Filled in by the copy. */
    const char *role;
    gpuc_box_side place;
    size_t offset, span; /* from the box's first byte to past its last */
};

static inline struct gp_side gp_buffer_side(struct gp_buffer *buffer)
{
    return (struct gp_side){.buffer = buffer, .base = buffer->address, .size = gp_buffer_size(buffer)};
}

static inline struct gp_side gp_host_side(const void *data, size_t size)
{
    return (struct gp_side){.base = (uintptr_t)data, .size = size};
}

/* Refuses a width of 0, and fills in an omitted height or depth. */
gpuc_status gp_box_complete(gpuc_box_desc *box);

gpuc_status gp_box_copy(struct gp_stream *stream, const struct gp_user *user, struct gp_side to, struct gp_side from,
                        const gpuc_box_desc *box);
