#pragma once

#include "core/reclaim.h"
#include "memory/buffer.h"

#include <gpuc/pool.h>

struct gp_pool {
    struct gp_object object;
    struct gp_context *context;
    CUmemoryPool native;
    uint64_t serial;
    gpuc_memory_kind kind;
    uint32_t flags;
    bool is_wrapped;
    struct gp_reclaimable_pool reclaimable; /* if it is our own */
    _Atomic uint64_t users;                 /* the devices that have had access */
    struct gp_free_list spare_buffers;      /* of buffers with no memory */
};

/* A pool with no native pool yet. */
gpuc_status gp_pool_new(struct gp_context *context, gpuc_memory_kind kind, struct gp_pool **out);

/* Gives the device of the pool's context access. */
gpuc_status gp_pool_grant(struct gp_pool *pool);

/* A buffer with no memory yet. Once it is placed, releasing it waits for the device and frees the memory. */
gpuc_status gp_pool_buffer_new(struct gp_pool *pool, struct gp_buffer **out);
