/* Keeping hot data in the L2 cache. First set some aside, with GPUC_LIMIT_L2_PERSISTING_SIZE. */
#ifndef GPUC_L2_H
#define GPUC_L2_H

#include <gpuc/types.h>

GPUC_BEGIN_DECLS

/*
 * Sets the stream's access policy window. The stream's later kernels keep about `hit_ratio` (0 to 1) of the buffer in
 * the cache, and stream the rest. A stream has one window; slice the buffer for a part of it. A null buffer removes the
 * window.
 *
 * CUDA: cuStreamSetAttribute
 * Blocks: no
 * Capture: captured
 * Batch: submits it
 * Since: 1.0
 */
GPUC_API gpuc_status gpuc_stream_set_l2_window(gpuc_stream stream, gpuc_buffer buffer, float hit_ratio);

/*
 * Makes every persisting line an ordinary one again.
 *
 * CUDA: cuCtxResetPersistingL2Cache
 * Blocks: no
 * Since: 1.0
 */
GPUC_API gpuc_status gpuc_context_reset_l2(gpuc_context context);

GPUC_END_DECLS

#endif
