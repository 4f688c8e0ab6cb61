#include "compute/launch_shape.h"

/* Also fills in an omitted y or z. */
static gpuc_status check_extent(uint32_t extent[3], const int limits[3], const char *kernel, const char *what)
{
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
