/*
 * Quick checks for the usual launch: a few buffers and numbers, and no options. They run just after the driver's last
 * call has emptied the caches and the branch predictor, so they read few lines, seldom jump, and report nothing. What
 * they do not accept, right or wrong, goes through the full checks, which alone say why.
 */
#pragma once

#include "compute/launch_options.h"
#include "compute/launch_shape.h"
#include "compute/mark.h"

enum { GP_MAX_GRID_X = INT32_MAX, GP_MAX_GRID_YZ = 65535, GP_MAX_BLOCK_XY = 1024, GP_MAX_BLOCK_Z = 64 }; /* anywhere */

/* Of any shape. `sizes` gets the grid and then the block. */
static __attribute__((noinline)) bool gp_direct_shape(const struct gp_kernel *kernel, const gpuc_launch_desc *desc,
                                                      uint32_t sizes[6])
{
    uint32_t *grid = sizes, *block = sizes + 3;
    for (int i = 0; i < 3; i++) {
        grid[i] = desc->grid[i] + (i && !desc->grid[i]);
        block[i] = desc->block[i] + (i && !desc->block[i]);
    }
    bool has_block = desc->block[0] | desc->block[1] | desc->block[2];
    if (kernel->shape.block[0] && has_block && memcmp(block, kernel->shape.block, sizeof desc->block) != 0)
        return false;
    if (kernel->shape.block[0])
        memcpy(block, kernel->shape.block, sizeof desc->block);
    uint64_t blocks = grid[0];
    if (desc->flags | desc->items) {
        if (desc->flags != GPUC_LAUNCH_FOR_ITEMS || !desc->items || desc->grid[0] | desc->grid[1] | desc->grid[2])
            return false;
        block[0] = block[0] || has_block ? block[0] : gp_usual_block(kernel);
        grid[0] = blocks = block[0] ? (desc->items - 1) / block[0] + 1 : 0;
    }
    return blocks - 1 < GP_MAX_GRID_X && (grid[1] | grid[2]) <= GP_MAX_GRID_YZ && block[1] <= GP_MAX_BLOCK_XY &&
           block[2] <= GP_MAX_BLOCK_Z &&
           (uint64_t)block[0] * block[1] * block[2] - 1 < (uint64_t)kernel->launch_threads;
}

/* The same, with no call for a grid and a block of one dimension. */
static inline bool gp_direct_shape_of(const struct gp_kernel *kernel, const gpuc_launch_desc *desc, uint32_t sizes[6])
{
    uint32_t further = desc->grid[1] | desc->grid[2] | desc->block[1] | desc->block[2];
    if (GP_UNLIKELY(further >> 1 | kernel->shape.block[0] | desc->flags | desc->items))
        return gp_direct_shape(kernel, desc, sizes);
    sizes[0] = desc->grid[0];
    sizes[3] = desc->block[0];
    for (int i = 1; i < 3; i++) { /* all are 1, but the compiler would fetch constants from another page */
        sizes[i] = desc->grid[i] | 1;
        sizes[3 + i] = desc->block[i] | 1;
    }
    return GP_LIKELY(sizes[0] - 1 < GP_MAX_GRID_X && sizes[3] - 1 < (uint32_t)kernel->launch_threads);
}

/* As gp_args_check(), for a kernel that takes `count` arguments, and at most GP_FEW_ARGS. */
static inline bool gp_direct_args_of(const struct gp_kernel *kernel, const gpuc_arg *args, size_t count, void **values)
{
    for (size_t i = 0; i < count; i++) {
        const gpuc_arg *arg = &args[i];
        if (GP_LIKELY(arg->kind == GP_ARG_BUFFER && !arg->size)) {
            const struct gp_slot *slot = gp_handle_find(arg->bits, GP_BUFFER);
            if (GP_UNLIKELY(!slot || !(kernel->first_types[i] & GP_POINTER)))
                return false;
            struct gp_buffer *buffer = slot->object;
            if (GP_UNLIKELY(!gp_buffer_is_plain(buffer, kernel->context)))
                return false;
            values[i] = &buffer->address;
        } else {
            if (GP_UNLIKELY(!gp_arg_is_value(arg) || !(arg->kind >> GP_TYPE_SHIFT & kernel->first_types[i])))
                return false;
            values[i] = (void *)&arg->bits;
        }
    }
    return true;
}
