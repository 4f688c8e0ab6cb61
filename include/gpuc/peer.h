/*
 * Memory that other devices reach. Copies between devices need none of this: gpuc_buffer_copy() always works, and goes
 * directly once peer access is on.
 */
#ifndef GPUC_PEER_H
#define GPUC_PEER_H

#include <gpuc/types.h>

GPUC_BEGIN_DECLS

/* Bits of gpuc_link_info.flags. */
enum { GPUC_LINK_ACCESS = 1 << 0, GPUC_LINK_ATOMICS = 1 << 1, GPUC_LINK_ARRAYS = 1 << 2 };

typedef struct gpuc_link_info {
    GPUC_STRUCT_SIZE(gpuc_link_info);
    uint32_t flags;
    int64_t performance_rank; /* the driver's relative measure of the link */
} gpuc_link_info;

/* What `device` can do with the memory of another device, `peer`. */
GPUC_API gpuc_status gpuc_device_get_link(int device, int peer, gpuc_link_info *info);

/*
 * Lets the kernels of `context` use the GPUC_MEMORY_DEVICE buffers of `peer`, or stops that. Doing either twice is no
 * error. VMM and pool memory is not covered: see gpuc_buffer_set_access() and gpuc_pool_set_access().
 */
GPUC_API gpuc_status gpuc_context_enable_peer(gpuc_context context, gpuc_context peer);
GPUC_API gpuc_status gpuc_context_disable_peer(gpuc_context context, gpuc_context peer);

/*
 * A new dma-buf fd for device memory, for a network card or another driver; the caller closes it, and keeps the buffer
 * alive meanwhile. VMM buffers need GPUC_MEMORY_RDMA. It must start on a page, and the fd covers its size rounded up to
 * pages. -1 on failure.
 */
GPUC_API gpuc_status gpuc_buffer_export_dma_buf(gpuc_buffer buffer, int *fd);

GPUC_END_DECLS

#endif
