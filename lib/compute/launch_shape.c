#include "compute/launch_shape.h"

/* Also fills in an omitted y or z. */
static gpuc_status check_extent(uint32_t extent[3], const int limits[3], const char *kernel, const char *what)
{
    if (GP_LIKELY(extent[0] - 1 < (uint32_t)limits[0] && (extent[1] | extent[2]) <= 1)) {
        extent[1] = extent[2] = 1;
        return GPUC_OK;
    }
    REQUIRE(extent[0], "%s: %s[0] is 0", kernel, what);
#pragma GCC unroll 3
    for (int i = 0; i < 3; i++) {
        extent[i] += !extent[i];
        REQUIRE(extent[i] <= (uint32_t)limits[i], "%s: %s[%d] is %u, and the device allows %d", kernel, what, i,
                extent[i], limits[i]);
    }
    return GPUC_OK;
}

static COLD gpuc_status explain_threads(const struct gp_kernel *kernel, uint32_t threads)
{
    enum { WARP = 32, WARP_GROUP = 4, REGISTER_STEP = 8 };
    REQUIRE(kernel->launch_threads, "%s: each thread takes %d bytes of local memory, and no device allows more than %d",
            kernel->name, kernel->local_size, GP_MAX_LOCAL_SIZE);
    int of_block;
    TRY(gp_device_attribute(kernel->context->device, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, &of_block));
    /* Registers are handed out in steps, and to groups of warps. */
    int of_group = (kernel->registers + REGISTER_STEP - 1) / REGISTER_STEP * REGISTER_STEP * WARP * WARP_GROUP;
    REQUIRE(
        !of_group || of_block / of_group * WARP * WARP_GROUP > kernel->max_block_threads ||
            kernel->max_block_threads == kernel->context->max_block[0],
        "%s: a block has %u threads, and this kernel allows %d, as each takes %d of a block's %d registers; build it "
        "with __launch_bounds__ or -maxrregcount",
        kernel->name, threads, kernel->max_block_threads, kernel->registers, of_block);
    return FAIL(GPUC_ERROR_INVALID_ARGUMENT, "%s: a block has %u threads, and this kernel allows %d, %s", kernel->name,
                threads, kernel->max_block_threads,
                kernel->max_block_threads < kernel->context->max_block[0] ? "by its __launch_bounds__ or .maxntid"
                                                                          : "which is the device's limit");
}

/* To the driver, a block of one thread means the required one too. */
static gpuc_status take_required_block(const struct gp_kernel *kernel, uint32_t block[3])
{
    const uint32_t *required = kernel->shape.block;
    uint32_t x = block[0], y = block[1] + !block[1], z = block[2] + !block[2];
    REQUIRE((x == required[0] && y == required[1] && z == required[2]) || (x | y | z) == 1,
            "%s: the block is %u x %u x %u, and the kernel requires %u x %u x %u", kernel->name, x, y, z, required[0],
            required[1], required[2]);
    memcpy(block, required, sizeof kernel->shape.block);
    return GPUC_OK;
}

gpuc_status gp_block_check(const struct gp_kernel *kernel, uint32_t block[3])
{
    if (GP_UNLIKELY(kernel->shape.block[0]))
        TRY(take_required_block(kernel, block));
    REQUIRE(block[0], "%s: block[0] is 0%s", kernel->name,
            kernel->knows_shape ? "" : ", and its image cannot be read to see if it requires a block");
    TRY(check_extent(block, kernel->context->max_block, kernel->name, "block"));
    uint32_t threads = block[0] * block[1] * block[2];
    return GP_UNLIKELY(threads > (uint32_t)kernel->launch_threads) ? explain_threads(kernel, threads) : GPUC_OK;
}

gpuc_status gp_launch_shape_check(const struct gp_kernel *kernel, uint32_t grid[3], uint32_t block[3])
{
    TRY(check_extent(grid, kernel->context->max_grid, kernel->name, "grid"));
    return gp_block_check(kernel, block);
}

gpuc_status gp_launch_shape_for_items(const struct gp_kernel *kernel, gpuc_launch_desc *desc)
{
    /* GPUC_GRID() leaves a count there that 32 bits cannot hold. */
    REQUIRE(desc->flags & GPUC_LAUNCH_FOR_ITEMS || (desc->grid[0] != UINT32_MAX && desc->block[0] != UINT32_MAX),
            "%s: %s[0] is %lld, and the device allows 1 to %d", kernel->name,
            desc->grid[0] == UINT32_MAX ? "grid" : "block", (long long)desc->items,
            desc->grid[0] == UINT32_MAX ? kernel->context->max_grid[0] : kernel->context->max_block[0]);
    REQUIRE(desc->flags & GPUC_LAUNCH_FOR_ITEMS, "%s: `items` needs GPUC_LAUNCH_FOR_ITEMS", kernel->name);
    REQUIRE(!(desc->grid[0] | desc->grid[1] | desc->grid[2]), "%s: a launch for items has no grid of its own",
            kernel->name);
    REQUIRE(desc->items, "%s: `items` is 0, which a node cannot have", kernel->name);
    if (!(desc->block[0] | desc->block[1] | desc->block[2] | kernel->shape.block[0]))
        desc->block[0] = gp_usual_block(kernel);
    TRY(gp_block_check(kernel, desc->block));
    uint32_t cluster = desc->cluster[0] ?: (uint32_t)kernel->cluster[0] ?: 1;
    uint64_t clusters = (desc->items - 1) / ((uint64_t)desc->block[0] * cluster) + 1;
    REQUIRE(clusters <= (uint32_t)kernel->context->max_grid[0] / cluster,
            "%s: %llu items are more than a grid has, with blocks of %u%s", kernel->name,
            (unsigned long long)desc->items, desc->block[0],
            (int64_t)desc->items < 0 ? "; was the count negative?" : "");
    desc->grid[0] = clusters * (kernel->shape.grid_of_clusters ? 1 : cluster);
    desc->flags &= ~GPUC_LAUNCH_FOR_ITEMS;
    desc->items = 0;
    return GPUC_OK;
}
