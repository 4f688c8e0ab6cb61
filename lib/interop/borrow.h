/* Handles for memory that OpenGL or EGL has lent. They are their owner's to destroy. The context must be current. */
#pragma once

#include "texture/array.h"

/* `pitch` and `rows` may be 0. */
gpuc_status gp_lend_buffer(struct gp_context *context, struct gp_borrowed_memory *borrowed, CUdeviceptr address,
                           size_t size, size_t pitch, size_t rows, bool read_only, gpuc_buffer *out);

/* `native` is level 0 of `mipmapped`, which OpenGL's `image` is mapped as; or both of those are null. */
gpuc_status gp_lend_array(struct gp_context *context, struct gp_borrowed_memory *borrowed, CUarray native,
                          CUmipmappedArray mipmapped, CUgraphicsResource image, bool read_only, gpuc_array *out);

/* From now on, all that was made of the memory is refused. Accepts null. */
void gp_borrowed_give_back(struct gp_borrowed_memory *borrowed);
