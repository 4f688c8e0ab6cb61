/* Reserved addresses. */
#pragma once

#include "memory/buffer.h"

#include <gpuc/vmm.h>

enum gp_granule { GP_UNMAPPED, GP_READABLE, GP_CLOSED };

struct gp_range {
    struct gp_object object;
    struct gp_context *context;
    CUdeviceptr address;
    size_t size, granularity;
    _Atomic uint64_t guests;   /* the devices of other contexts that have used it */
    atomic_uint piece_kinds;   /* of all that have been mapped */
    atomic_bool is_restricted; /* its context's device has had less than full access to some mapping */
    pthread_mutex_t lock;      /* held to change `mapped` */
    /*
     * One gp_granule for each. The driver takes an address that no device may read for the host's, and crashes when
     * a copy starts there.
     */
    uint8_t *mapped;
    /* For each granule, its mapping's alias, unless that is at home; null while all have been. */
    const struct gp_alias **_Atomic aliases;
    struct gp_list tensors; /* see exports.h */
};

gpuc_status gp_granularity(const struct gp_context *context, size_t *granularity);

/* `size` and `step` are at most GP_MAX_SIZE. */
static inline size_t gp_round_up(size_t size, size_t step)
{
    return (size + step - 1) / step * step;
}

gpuc_status gp_range_create(struct gp_context *context, size_t size, size_t alignment, CUdeviceptr hint,
                            struct gp_range **out);

/* The first address in that state among these bytes of the range, or 0. */
CUdeviceptr gp_range_find(const struct gp_range *range, CUdeviceptr address, size_t size, enum gp_granule state);

/* For bytes that are about to be mapped. Call with the range's lock held. */
gpuc_status gp_range_set_alias(struct gp_range *range, const struct gp_alias *alias, size_t size);

/* Of mapped bytes; GP_NO_HOME too if they are not all equally far from it. */
int64_t gp_range_distance_home(const struct gp_range *range, CUdeviceptr address, size_t size);
