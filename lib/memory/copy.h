#pragma once

#include "core/stream.h"
#include "memory/buffer.h"

/* With no context current, the driver refuses bytes that lie in two mappings (tests/driver/memory.c). */
#define FOR_TRANSFER(stream)                  \
    SCOPE;                                    \
    TRY(gp_context_check((stream)->context)); \
    TRY(gp_stream_push_context(&scope, stream))

gpuc_status gp_copy(struct gp_stream *stream, CUdeviceptr to, CUdeviceptr from, size_t size);

/* These two use a stream of their own, and are complete on return. */
gpuc_status gp_copy_now(struct gp_context *context, CUdeviceptr to, CUdeviceptr from, size_t size);
gpuc_status gp_zero_now(struct gp_context *context, CUdeviceptr address, size_t size);

/* The status of a copy or fill whose bounds were checked, so that the driver can only object to its access rights. */
gpuc_status gp_check_transfer(CUresult result, const char *call, const struct gp_stream *stream);
