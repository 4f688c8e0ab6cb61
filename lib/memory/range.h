/* Reserved addresses. */
#pragma once

#include "memory/buffer.h"

#include <gpuc/vmm.h>

struct gp_range {
    struct gp_object object;
    struct gp_context *context;
    CUdeviceptr address;
    size_t size, granularity;
    pthread_mutex_t lock; /* held to change `mapped` */
    /*
     * One byte a granule, 1 where something is mapped. The driver takes an unmapped address for the host's, and
     * crashes copying to it.
     */
    uint8_t *mapped;
};

gpuc_status gp_granularity(const struct gp_context *context, size_t *granularity);

/* `size` and `step` are at most GP_MAX_SIZE. */
static inline size_t gp_round_up(size_t size, size_t step)
{
    return (size + step - 1) / step * step;
}

gpuc_status gp_range_create(struct gp_context *context, size_t size, size_t alignment, CUdeviceptr hint,
                            struct gp_range **out);

/* The first unmapped address among these bytes of the range, or 0. */
CUdeviceptr gp_range_find_hole(const struct gp_range *range, CUdeviceptr address, size_t size);
