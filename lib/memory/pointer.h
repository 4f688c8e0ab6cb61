/* What the driver knows about an address. */
#pragma once

#include "memory/buffer.h"

struct gp_pointer {
    gpuc_memory_kind kind;
    int device;
    CUdeviceptr base; /* of the allocation, or for VMM of the mapping */
    size_t size;
    CUdeviceptr block; /* what the driver has mapped as one, which may hold several allocations */
    size_t block_size;
    CUmemoryPool pool;
    CUcontext context; /* null for VMM and pool memory */
    bool has_fd;       /* its VMM allocation or pool can be exported as an fd */
    bool has_legacy;   /* cuIpcGetMemHandle takes it */
};

gpuc_status gp_pointer_describe(struct gp_context *asking, CUdeviceptr address, struct gp_pointer *out);

/* By kernels of the current context's device. */
gpuc_status gp_pointer_is_writable(CUdeviceptr address, bool *is_writable);

/* Puts a new buffer over memory that other code allocated, and gives it that memory's kind. */
gpuc_status gp_buffer_place_foreign(struct gp_buffer *buffer, CUdeviceptr address, size_t size);

static inline bool gp_kind_is_on_device(gpuc_memory_kind kind)
{
    return kind == GPUC_MEMORY_DEVICE || kind == GPUC_MEMORY_VMM || kind == GPUC_MEMORY_POOL;
}

static inline bool gp_kind_is_vmm(gpuc_memory_kind kind)
{
    return kind == GPUC_MEMORY_VMM || kind == GPUC_MEMORY_HOST_VMM;
}
