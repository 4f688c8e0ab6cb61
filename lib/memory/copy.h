#pragma once

#include "memory/transfer.h"

/* With no context current, the driver refuses bytes that lie in two mappings (tests/driver/memory.c). */
#define FOR_TRANSFER(stream)                  \
    SCOPE;                                    \
    TRY(gp_stream_settle(stream));            \
    TRY(gp_context_check((stream)->context)); \
    TRY(gp_stream_push_context(&scope, stream))

/* Is never recorded in a batch, as the driver reads or writes pageable memory during the call. */
gpuc_status gp_copy(struct gp_stream *stream, CUdeviceptr to, CUdeviceptr from, size_t size);

/* These two use a stream of their own, and are complete on return. */
gpuc_status gp_copy_now(struct gp_context *context, CUdeviceptr to, CUdeviceptr from, size_t size);
gpuc_status gp_zero_now(struct gp_context *context, CUdeviceptr address, size_t size);
