/*
 * One end of an EGLStreamKHR, which carries frames between APIs or processes. Create the EGL stream with
 * EGL_SUPPORT_REUSE_NV set to EGL_FALSE: otherwise the consumer keeps its last frame, and gets it again when there is
 * no new one. An end orders its frames with the work of one stream, and is for one thread at a time.
 */
#ifndef GPUC_EGL_STREAM_H
#define GPUC_EGL_STREAM_H

#include <gpuc/types.h>

GPUC_BEGIN_DECLS

#define GPUC_MAX_PLANES 4
#define GPUC_MAX_FRAMES 256 /* different ones that a producer presents */

/* Each channel is a byte. */
typedef enum gpuc_frame_format {
    GPUC_FRAME_RGBA = 0, /* in that order in memory */
    GPUC_FRAME_BGRA = 1,
    GPUC_FRAME_ALPHA = 2, /* one channel */

    /* A plane of Y, and one of U and V at half the width and height. Another API's NV21 arrives as this too. */
    GPUC_FRAME_NV12 = 3
} gpuc_frame_format;

/* Each plane is in a buffer, or else each is in an array. */
typedef struct gpuc_frame {
    GPUC_STRUCT_SIZE(gpuc_frame);
    uint32_t flags;  /* none yet */
    uint32_t format; /* a gpuc_frame_format */
    uint32_t width, height;
    uint32_t pitch; /* bytes from row to row in every buffer. Default: a pitched buffer's own, or else no gaps */
    gpuc_buffer buffers[GPUC_MAX_PLANES];
    gpuc_array arrays[GPUC_MAX_PLANES];
} gpuc_frame;

/*
 * Connects to an EGLStreamKHR as its consumer, which must come first. An attempt out of order ruins the EGL stream.
 *
 * CUDA: cuEGLStreamConsumerConnect
 * Blocks: no
 * Since: 1.0
 */
GPUC_API gpuc_status gpuc_egl_stream_connect_consumer(gpuc_stream stream, void *native, gpuc_egl_stream *consumer);

/*
 * Connects to an EGLStreamKHR that has a consumer, as the producer of frames of that size.
 *
 * CUDA: cuEGLStreamProducerConnect
 * Blocks: no
 * Since: 1.0
 */
GPUC_API gpuc_status gpuc_egl_stream_connect_producer(gpuc_stream stream, void *native, uint32_t width, uint32_t height,
                                                      gpuc_egl_stream *producer);

/*
 * Waits for the stream, and disconnects. Only then does a producer let go of the memory that it has presented.
 *
 * CUDA: cuEGLStreamConsumerDisconnect, cuEGLStreamProducerDisconnect
 * Blocks: for the stream
 * Since: 1.0
 */
GPUC_API gpuc_status gpuc_egl_stream_destroy(gpuc_egl_stream end);

/*
 * Sends a frame once the stream's earlier work is done. Leave its memory alone until it is reclaimed.
 * GPUC_ERROR_PEER_GONE if the consumer has disconnected.
 *
 * CUDA: cuEGLStreamProducerPresentFrame
 * Blocks: while the EGL stream's queue is full
 * Capture: refused
 * Batch: submits it
 * Since: 1.0
 */
GPUC_API gpuc_status gpuc_egl_stream_present(gpuc_egl_stream producer, const gpuc_frame *frame);

/*
 * Waits for a frame that the consumer has released, and gives it as it was presented, with the pitch filled in.
 *
 * CUDA: cuEGLStreamProducerReturnFrame
 * Blocks: up to the timeout
 * Capture: refused
 * Batch: submits it
 * Since: 1.0
 */
GPUC_API gpuc_status gpuc_egl_stream_reclaim(gpuc_egl_stream producer, int timeout_ms, gpuc_frame *frame);

/*
 * Waits for a frame, for the stream's later work to read. Its handles are not yours to destroy, and end at the release.
 * One frame is held at a time. A producer that disconnects gives GPUC_ERROR_PEER_GONE, or before its first frame only
 * GPUC_ERROR_TIMEOUT, as the driver does not tell that from one that is late.
 *
 * CUDA: cuEGLStreamConsumerAcquireFrame
 * Blocks: up to the timeout
 * Capture: refused
 * Batch: submits it
 * Since: 1.0
 */
GPUC_API gpuc_status gpuc_egl_stream_acquire(gpuc_egl_stream consumer, int timeout_ms, gpuc_frame *frame);

/*
 * Gives the frame back once the stream's earlier work is done.
 *
 * CUDA: cuEGLStreamConsumerReleaseFrame
 * Blocks: no
 * Capture: refused
 * Batch: submits it, and may submit others
 * Since: 1.0
 */
GPUC_API gpuc_status gpuc_egl_stream_release(gpuc_egl_stream consumer);

GPUC_END_DECLS

#endif
