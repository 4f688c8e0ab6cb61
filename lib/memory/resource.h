/* An array; or an object that a kernel takes by value, and that stands for an array or a buffer. */
#pragma once

#include "memory/buffer.h"

struct gp_resource {
    struct gp_object object; /* the parent is the memory */
    struct gp_context *context;
    struct gp_buffer *buffer;            /* if that is a buffer */
    size_t end;                          /* how much of it is used */
    struct gp_borrowed_memory *borrowed; /* if it is a borrowed array */
    void *value;                         /* the bytes of the argument */
};

static inline bool gp_is_resource(enum gp_kind kind)
{
    return kind == GP_TENSOR_MAP || kind == GP_ARRAY || kind == GP_TEXTURE || kind == GP_SURFACE;
}

/* A resource of the class, over the first bytes of a buffer. `out` is a pointer variable. */
static inline gpuc_status gp_resource_create(const struct gp_class *class, struct gp_buffer *buffer, size_t end,
                                             void *out)
{
    TRY(gp_object_create(class, buffer, out));
    struct gp_resource *resource = *(void **)out;
    resource->context = buffer->context;
    resource->buffer = buffer;
    resource->end = end;
    return GPUC_OK;
}
