#pragma once

#include "memory/transfer.h"

/* With no context current, the driver refuses bytes that lie in two mappings (tests/driver/memory.c). */
enum { GP_TRANSFER_TRAITS = GP_CAPTURABLE | GP_NEEDS_CONTEXT };

/* The driver has read this much pageable memory, or less, without waiting for the stream. */
enum { GP_SMALL_UPLOAD = 64 << 10 };

/* For a copy of the caller's memory. A graph would use it anew in each run, so a capture takes none that is pageable.
 */
gpuc_status gp_refuse_captured_pageable(struct gp_submission *work, CUdeviceptr address);

/* Records or queues it. The buffers are as for gp_batch_record_transfer(). */
gpuc_status gp_transfer_submit(struct gp_submission *work, struct gp_transfer rest, const struct gp_buffer *to,
                               const struct gp_buffer *from);

/* For the library's own copies, which no batch records. `cuts` is as in gp_transfer. */
gpuc_status gp_copy(struct gp_stream *stream, CUdeviceptr to, CUdeviceptr from, size_t size, uint8_t cuts);

/* Uses a stream of its own, and is complete on return. */
gpuc_status gp_copy_now(struct gp_context *context, CUdeviceptr to, CUdeviceptr from, size_t size);
