/* The calls that only pinned and unified (managed) memory have. gpuc_buffer_create() allocates both. */
#ifndef GPUC_HOST_H
#define GPUC_HOST_H

#include <gpuc/buffer.h>

GPUC_BEGIN_DECLS

typedef struct gpuc_register_desc {
    GPUC_STRUCT_SIZE(gpuc_register_desc);
    uint32_t flags; /* GPUC_MEMORY_READ_ONLY */
} gpuc_register_desc;

/*
 * Pins the caller's memory, at any alignment, as a buffer of kind GPUC_MEMORY_PINNED. Destroying the buffer and its
 * slices unpins it, after which the caller may free it.
 *
 * CUDA: cuMemHostRegister
 * Blocks: no
 * Since: 1.0
 */
GPUC_API gpuc_status gpuc_buffer_register(gpuc_context context, void *pointer, size_t size,
                                          const gpuc_register_desc *desc, gpuc_buffer *buffer);

/* Where a device is asked for below: the CPU. */
#define GPUC_HOST (-1)

/*
 * Queues a move of unified (managed) memory to a device or to GPUC_HOST, so that its pages need not fault there one by
 * one.
 *
 * CUDA: cuMemPrefetchAsync
 * Blocks: no
 * Capture: refused
 * Batch: submits it
 * Since: 1.0
 */
GPUC_API gpuc_status gpuc_buffer_prefetch(gpuc_stream stream, gpuc_buffer buffer, size_t offset, size_t size,
                                          int device);

typedef enum gpuc_advice {
    GPUC_ADVICE_READ_MOSTLY = 1, /* each reader keeps a copy; `device` is ignored */
    GPUC_ADVICE_UNSET_READ_MOSTLY = 2,
    GPUC_ADVICE_PREFERRED_LOCATION = 3,
    GPUC_ADVICE_UNSET_PREFERRED_LOCATION = 4,
    GPUC_ADVICE_ACCESSED_BY = 5, /* keep the pages mapped for `device`, wherever they are */
    GPUC_ADVICE_UNSET_ACCESSED_BY = 6
} gpuc_advice;

/*
 * Tells the driver how managed pages will be used. It takes effect at once, on whole pages.
 *
 * CUDA: cuMemAdvise
 * Blocks: no
 * Since: 1.0
 */
GPUC_API gpuc_status gpuc_buffer_advise(gpuc_buffer buffer, size_t offset, size_t size, gpuc_advice advice, int device);

typedef enum gpuc_attachment {
    GPUC_ATTACH_STREAM = 0, /* only this stream uses it; not the legacy stream */
    GPUC_ATTACH_HOST = 1,   /* only the CPU does */
    GPUC_ATTACH_GLOBAL = 2  /* any stream may, as at first */
} gpuc_attachment;

/*
 * Queues a promise about who uses a whole managed allocation.
 *
 * CUDA: cuStreamAttachMemAsync
 * Blocks: no
 * Capture: refused
 * Batch: submits it
 * Since: 1.0
 */
GPUC_API gpuc_status gpuc_buffer_attach(gpuc_stream stream, gpuc_buffer buffer, gpuc_attachment attachment);

GPUC_END_DECLS

#endif
