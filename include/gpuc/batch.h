/*
 * Batches make a loop of small kernels several times faster. Put begin and end around the loop's body, and change
 * nothing else. The calls are checked as always, and recorded. They are submitted in parts, so that the device starts
 * early, and the last part at the end. A part whose shape has come up before goes as
 * one cached graph, patched where it differs; any other goes call by call.
 *
 * gpuc_launch(), gpuc_buffer_copy() and gpuc_buffer_fill() are recorded. The shape is their order, their kernels,
 * launch flags, clusters and L2 windows, and the kinds of memory. Arguments, grids, blocks, buffers and sizes may vary.
 * gpuc_buffer_write() is not recorded: to bring in a few bytes midway, use a fill, or copy from a pinned buffer.
 *
 * Results and order are those of the plain calls. Any other call on the stream first submits what was recorded, as
 * does a launch with a priority or raw attributes, any call that waits for the device or frees its memory, and one that
 * may block behind a wait on any stream (docs/launches.md). Until then the work has not started, and other libraries
 * that were given the native stream do not know of it: end the batch before you call them, or call
 * gpuc_stream_get_native() each time.
 */
#ifndef GPUC_BATCH_H
#define GPUC_BATCH_H

#include <gpuc/types.h>

GPUC_BEGIN_DECLS

/* Counts of parts, over all handles of the stream. */
typedef struct gpuc_batch_info {
    GPUC_STRUCT_SIZE(gpuc_batch_info);
    uint32_t shapes; /* in the cache now */
    uint64_t hits;   /* went as a cached graph */
    uint64_t builds; /* went as a graph that was built, or rebuilt, for them */
    uint64_t plain;  /* went call by call */
} gpuc_batch_info;

/* Batches do not nest. On the per-thread stream, and during a capture, the calls stay plain. */
GPUC_API gpuc_status gpuc_batch_begin(gpuc_stream stream);

/*
 * Submits the calls, and does not wait. The batch is over even if this fails. Should the driver refuse a recorded
 * call, the others still run, and the status comes, with its cause, from this or from an earlier call on the stream.
 */
GPUC_API gpuc_status gpuc_batch_end(gpuc_stream stream);

GPUC_API gpuc_status gpuc_batch_get_info(gpuc_stream stream, gpuc_batch_info *info);

GPUC_END_DECLS

#endif
