/* Images and volumes: buffers with padded rows, and copies of a rectangle or box. All widths and x are in bytes. */
#ifndef GPUC_BOX_H
#define GPUC_BOX_H

#include <gpuc/buffer.h>

GPUC_BEGIN_DECLS

/*
 * Allocates an image or a volume, as cuMemAllocPitch does. It is a buffer of any kind with `depth` layers (1 for an
 * image) of `height` rows, each padded to the alignment that the device likes best. gpuc_buffer_info has the pitch:
 * byte (x, y, z) is at x + pitch * (y + rows * z).
 *
 * CUDA: cuMemAlloc
 * Blocks: only to clear shareable memory
 * Since: 1.0
 */
GPUC_API gpuc_status gpuc_buffer_create_pitched(gpuc_context context, size_t width, size_t height, size_t depth,
                                                const gpuc_buffer_desc *desc, gpuc_buffer *buffer);

/* Where a box lies on one side of a copy. */
typedef struct gpuc_box_side {
    uint64_t x, y, z;
    uint64_t pitch; /* bytes from row to row. Default: a pitched buffer's own, or else the box's width */
    uint64_t rows;  /* rows from layer to layer. Default: a pitched buffer's own, or else the box's height */
} gpuc_box_side;

typedef struct gpuc_box_desc {
    GPUC_STRUCT_SIZE(gpuc_box_desc);
    uint32_t flags;                /* none yet */
    uint64_t width, height, depth; /* an omitted height or depth is 1 */
    gpuc_box_side to, from;
} gpuc_box_desc;

/*
 * Queues a 2D or 3D copy between buffers.
 *
 * CUDA: cuMemcpy3DAsync
 * Blocks: only from host memory to host memory
 * Capture: captured
 * Batch: submits it
 * Since: 1.0
 */
GPUC_API gpuc_status gpuc_buffer_copy_box(gpuc_stream stream, gpuc_buffer to, gpuc_buffer from,
                                          const gpuc_box_desc *desc);

/*
 * Queues a 2D or 3D copy from the caller's memory, as gpuc_buffer_write() does. `data_size` is the size of that memory,
 * for the checks.
 *
 * CUDA: cuMemcpy3DAsync
 * Blocks: for the stream at most, if the host's side is not pinned
 * Capture: captured, if the host memory is pinned
 * Batch: submits it
 * Since: 1.0
 */
GPUC_API gpuc_status gpuc_buffer_write_box(gpuc_stream stream, gpuc_buffer buffer, const void *data, size_t data_size,
                                           const gpuc_box_desc *desc);

/*
 * Queues a 2D or 3D copy into the caller's memory, as gpuc_buffer_read() does. `data_size` is the size of that memory,
 * for the checks.
 *
 * CUDA: cuMemcpy3DAsync
 * Blocks: for the stream at most, if the host's side is not pinned
 * Capture: captured, if the host memory is pinned
 * Batch: submits it
 * Since: 1.0
 */
GPUC_API gpuc_status gpuc_buffer_read_box(gpuc_stream stream, gpuc_buffer buffer, void *data, size_t data_size,
                                          const gpuc_box_desc *desc);

GPUC_END_DECLS

#endif
