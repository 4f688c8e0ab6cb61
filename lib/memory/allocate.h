#pragma once

#include "core/reclaim.h"
#include "memory/buffer.h"

/* A buffer with no handle. The desc is ours, already copied in. */
gpuc_status gp_buffer_create(struct gp_context *context, size_t size, gpuc_buffer_desc desc, struct gp_buffer **out);

/* Pins the caller's memory until the buffer is released. */
gpuc_status gp_buffer_register(struct gp_context *context, void *pointer, size_t size, uint32_t flags,
                               struct gp_buffer **out);

/* The CUresult of a driver call that allocates that kind of memory. All devices draw on the host's. */
#define ALLOCATING(context, kind, call)                                                                             \
    RECLAIMING(gp_kind_is_host(kind) ? GP_ALL_DEVICES : GP_DEVICE_BIT((context)->device), GP_RECLAIM_AFTER_STREAMS, \
               call)

/* The status of an allocation. If memory ran out, the message gives the sizes. */
gpuc_status gp_check_allocation(CUresult result, const char *call, struct gp_context *context, gpuc_memory_kind kind,
                                size_t size);

#define GP_BUFFER_FLAGS \
    (GPUC_MEMORY_SHAREABLE | GPUC_MEMORY_COMPRESSIBLE | GPUC_MEMORY_RDMA | GPUC_MEMORY_WRITE_COMBINED)

/* More than any machine has, and small enough to be rounded and summed without overflow. */
#define GP_MAX_SIZE ((size_t)1 << 52)

static inline gpuc_status gp_check_size(size_t size)
{
    REQUIRE(size, "the size is 0");
    CHECK(size <= GP_MAX_SIZE, GPUC_ERROR_OUT_OF_MEMORY, "no machine has %zu bytes; is the size negative?", size);
    return GPUC_OK;
}
