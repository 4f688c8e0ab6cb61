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

gpuc_status gp_block_check(const struct gp_kernel *kernel, uint32_t block[3])
{
    TRY(check_extent(block, kernel->context->max_block, kernel->name, "block"));
    uint32_t threads = block[0] * block[1] * block[2];
    REQUIRE(threads <= (uint32_t)kernel->max_block_threads, "%s: a block has %u threads, and this kernel allows %d",
            kernel->name, threads, kernel->max_block_threads);
    return GPUC_OK;
}

gpuc_status gp_launch_shape_check(const struct gp_kernel *kernel, uint32_t grid[3], uint32_t block[3])
{
    TRY(check_extent(grid, kernel->context->max_grid, kernel->name, "grid"));
    return gp_block_check(kernel, block);
}
