/*
 * Exchanging tensors with PyTorch, CuPy, JAX and others, with no copy. The struct is that of DLPack 1.x; only code that
 * looks inside it needs dlpack.h. Nothing here orders work: use one stream on both sides, or an event.
 */
#ifndef GPUC_DLPACK_H
#define GPUC_DLPACK_H

#include <gpuc/buffer.h>

GPUC_BEGIN_DECLS

struct DLManagedTensorVersioned;

#define GPUC_MAX_DLPACK_DIMENSIONS 64

typedef struct gpuc_dlpack_desc {
    GPUC_STRUCT_SIZE(gpuc_dlpack_desc);
    uint32_t flags;         /* GPUC_MEMORY_READ_ONLY */
    uint32_t type;          /* a gpuc_type. Default: GPUC_TYPE_U8 */
    uint32_t dimensions;    /* of the shape; 0 for a scalar */
    const int64_t *shape;   /* outermost first. Default: one dimension, with as many elements as fit */
    const int64_t *strides; /* in elements, and not negative. Default: no gaps */
} gpuc_dlpack_desc;

/*
 * A tensor from the buffer's first byte on, which holds the buffer until its deleter is called. That may wait as
 * gpuc_buffer_destroy() does. It works on any thread; but from a host function, it leaves the memory allocated, with a
 * warning. An elastic buffer can still shrink and sleep under the tensor, and nothing stops the other library from
 * using the bytes that are gone.
 */
GPUC_API gpuc_status gpuc_buffer_export_dlpack(gpuc_buffer buffer, const gpuc_dlpack_desc *desc,
                                               struct DLManagedTensorVersioned **tensor);

/*
 * A buffer from the tensor's first element to its last, with any gaps; negative strides are refused. On success it
 * takes the tensor over: destroying the buffer waits for the device, and calls the deleter. After a failure that is
 * left to you. To use memory for a moment with no wait, keep its owner alive yourself, and call gpuc_buffer_wrap().
 */
GPUC_API gpuc_status gpuc_buffer_import_dlpack(gpuc_context context, struct DLManagedTensorVersioned *tensor,
                                               gpuc_buffer *buffer);

GPUC_END_DECLS

#endif
