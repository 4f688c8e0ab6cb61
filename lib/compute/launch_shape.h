/* A launch's grid and block. */
#pragma once

#include "compute/module.h"

enum { GP_MAX_LOCAL_SIZE = 512 * 1024 }; /* of a thread */

/* These also fill in an omitted y or z, and a block that the kernel requires. */
gpuc_status gp_block_check(const struct gp_kernel *kernel, uint32_t block[3]);
gpuc_status gp_launch_shape_check(const struct gp_kernel *kernel, uint32_t grid[3], uint32_t block[3]);

/* For items, where neither the launch nor the kernel names a block. */
static inline uint32_t gp_usual_block(const struct gp_kernel *kernel)
{
    enum { USUAL_BLOCK = 256 };
    return kernel->launch_threads && kernel->launch_threads < USUAL_BLOCK ? kernel->launch_threads : USUAL_BLOCK;
}

/* Turns `items` into a grid and a block, and takes it and its flag away. */
gpuc_status gp_launch_shape_for_items(const struct gp_kernel *kernel, gpuc_launch_desc *desc);
