#include "base/desc.h"
#include "compute/arg.h"
#include "core/stream.h"

#include <alloca.h>

/* Also fills in an omitted y or z. */
static gpuc_status check_extent(uint32_t extent[3], const int limits[3], const char *kernel, const char *what)
{
    REQUIRE(extent[0], "%s: %s[0] is 0", kernel, what);
    for (int i = 0; i < 3; i++) {
        extent[i] += !extent[i];
        REQUIRE(extent[i] <= (uint32_t)limits[i], "%s: %s[%d] is %u, and the device allows %d", kernel, what, i,
                extent[i], limits[i]);
    }
    return GPUC_OK;
}

static gpuc_status check_shape(const struct gp_kernel *kernel, gpuc_launch_desc *desc)
{
    TRY(check_extent(desc->grid, kernel->context->max_grid, kernel->name, "grid"));
    TRY(check_extent(desc->block, kernel->context->max_block, kernel->name, "block"));
    uint32_t threads = desc->block[0] * desc->block[1] * desc->block[2];
    REQUIRE(threads <= (uint32_t)kernel->max_block_threads, "%s: a block has %u threads, and this kernel allows %d",
            kernel->name, threads, kernel->max_block_threads);
    REQUIRE(desc->shared_size <= (uint64_t)kernel->max_shared_size, "%s: shared_size is %zu, and this kernel allows %d",
            kernel->name, (size_t)desc->shared_size, kernel->max_shared_size);
    return GPUC_OK;
}

HOT gpuc_status gpuc_launch(gpuc_stream stream_handle, gpuc_kernel kernel_handle, const gpuc_launch_desc *given,
                            const gpuc_arg *args, size_t arg_count)
{
    RESOLVE(stream, stream, stream_handle);
    RESOLVE(kernel, kernel, kernel_handle);
    READ_DESC(gpuc_launch_desc, desc, given, 0);
    REQUIRE(kernel->context->id == stream->context->id, "%s: the kernel and the stream belong to different contexts",
            kernel->name);
    TRY(check_shape(kernel, &desc));
    void **values = alloca(sizeof *values * (arg_count <= GPUC_MAX_ARGS ? arg_count + 1 : 1));
    TRY(gp_args_check(kernel, args, arg_count, values));
    ON_STREAM_QUICKLY(stream);
    return CU(cuLaunchKernel, kernel->native, desc.grid[0], desc.grid[1], desc.grid[2], desc.block[0], desc.block[1],
              desc.block[2], desc.shared_size, stream->native, arg_count ? values : NULL, NULL);
}
