/*
 * What a launch asks for beyond a grid, a block and arguments. The driver ends a capture when it refuses a launch, so
 * all that can be checked here is.
 */
#pragma once

#include "compute/launch_params.h"

static inline bool gp_has_cluster(const struct gp_kernel *kernel, const gpuc_launch_desc *desc)
{
    return desc->cluster[0] | desc->cluster[1] | desc->cluster[2] |
           atomic_load_explicit(&kernel->is_clustered, memory_order_relaxed);
}

static inline bool gp_has_options_beyond_flags(const struct gp_kernel *kernel, const gpuc_launch_desc *desc)
{
    return gp_has_cluster(kernel, desc) | desc->priority | desc->l2_window.id | desc->attribute_count |
           desc->mark_count | atomic_load_explicit(&kernel->may_grow_stack, memory_order_relaxed) |
           (desc->shared_size > (uint64_t)atomic_load_explicit(&kernel->shared_size, memory_order_relaxed));
}

/* These opt the kernel in to what it needs. The desc's grid and block have been checked. */
gpuc_status gp_options_check(struct gp_kernel *kernel, const gpuc_launch_desc *desc, const struct gp_submission *work,
                             struct gp_launch *launch);
gpuc_status gp_shared_check(struct gp_kernel *kernel, uint64_t size);
gpuc_status gp_cluster_check(struct gp_kernel *kernel, const gpuc_launch_desc *desc, CUlaunchAttribute *attribute);

static inline uint32_t gp_cluster_blocks(const CUlaunchAttribute *attribute)
{
    return attribute->value.clusterDim.x * attribute->value.clusterDim.y * attribute->value.clusterDim.z;
}

/* The blocks that the device runs at once in those clusters. The context must be current. */
gpuc_status gp_cluster_room(const struct gp_kernel *kernel, const gpuc_launch_desc *desc, CUlaunchAttribute *attribute,
                            uint32_t *blocks);
