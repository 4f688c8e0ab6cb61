#pragma once

#include "memory/copy.h"

#include <gpuc/box.h>

/* One side of a copy: a buffer, an array, or else the caller's memory. */
struct gp_box_end {
    struct gp_buffer *buffer;
    CUarray array; /* the box has been checked against it */
    CUdeviceptr base;
    size_t size;

    /* Filled in by the copy. */
    const char *role;
    gpuc_box_side place;
    size_t offset, span; /* from the box's first byte to past its last */
};

static inline struct gp_box_end gp_box_end_of_buffer(struct gp_buffer *buffer)
{
    return (struct gp_box_end){.buffer = buffer, .base = buffer->address, .size = gp_buffer_size(buffer)};
}

static inline struct gp_box_end gp_box_end_of_host(const void *data, size_t size)
{
    return (struct gp_box_end){.base = (uintptr_t)data, .size = size};
}

/* Refuses a width of 0, and fills in an omitted height or depth. */
gpuc_status gp_box_complete(gpuc_box_desc *box);

gpuc_status gp_box_copy(struct gp_submission *work, struct gp_box_end to, struct gp_box_end from,
                        const gpuc_box_desc *box);
