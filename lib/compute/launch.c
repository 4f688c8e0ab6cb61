#include "compute/launch.h"

#include "base/desc.h"
#include "compute/launch_options.h"
#include "compute/launch_record.h"
#include "compute/launch_shape.h"
#include "core/wait_idle.h"

enum { FEW_ARGS = 32 };

static gpuc_status check_basics(const struct gp_kernel *kernel, uint32_t grid[3], uint32_t block[3],
                                const gpuc_arg *args, size_t arg_count, const struct gp_submission *work, void **values,
                                CUdeviceptr *addresses)
{
    REQUIRE(kernel->context->id == work->context->id,
            "%s: the kernel and the stream or graph belong to different contexts", kernel->name);
    TRY(gp_launch_shape_check(kernel, grid, block));
    return gp_args_check(kernel, args, arg_count, work, values, addresses);
}

gpuc_status gp_launch_check(struct gp_kernel *kernel, gpuc_launch_desc *desc, const gpuc_arg *args, size_t arg_count,
                            const struct gp_submission *work, struct gp_launch *launch)
{
    if (GP_UNLIKELY(desc->flags & GPUC_LAUNCH_FOR_ITEMS || desc->items))
        TRY(gp_launch_shape_for_items(kernel, desc));
    TRY(check_basics(kernel, desc->grid, desc->block, args, arg_count, work, launch->values, launch->addresses));
    launch->function = kernel->native;
    launch->is_programmatic = desc->flags & GPUC_LAUNCH_PROGRAMMATIC;
    gp_launch_configure(&launch->config, desc->grid, desc->block, desc->shared_size);
    launch->config.attrs = launch->attributes;
    if (gp_has_options(kernel, desc))
        TRY(gp_options_check(kernel, desc, work, launch));
    return gp_submission_hold(work, kernel);
}

gpuc_status gp_launch_queue(CUstream stream, struct gp_launch *launch)
{
    launch->config.hStream = stream;
    return CU(cuLaunchKernelEx, &launch->config, launch->function, launch->values, NULL);
}

static HOT __attribute__((noinline)) gpuc_status launch_with_care(struct gp_stream *stream, struct gp_kernel *kernel,
                                                                  const gpuc_launch_desc *given, const gpuc_arg *args,
                                                                  size_t arg_count)
{
    READ_DESC(gpuc_launch_desc, desc, given, GP_LAUNCH_FLAGS);
    if (desc.flags & GPUC_LAUNCH_FOR_ITEMS && !desc.items)
        return GPUC_OK;
    bool may_grow_stack = atomic_load_explicit(&kernel->may_grow_stack, memory_order_relaxed);
    /* In a graph, priorities hold for all nodes or for none, and a raw attribute may mean anything. */
    bool recordable = !gp_has_priority(&desc) && !desc.attribute_count && !may_grow_stack;
    SUBMISSION(work);
    TRY(gp_submit_begin(&work, stream, GP_CAPTURABLE | GP_QUICK | (recordable ? GP_RECORDABLE : 0),
                        may_grow_stack ? "launch a kernel with a large stack on"
                        : recordable   ? "launch on"
                                       : "launch with a priority or attributes on"));
    struct gp_launch launch;
    TRY(gp_launch_check(kernel, &desc, args, arg_count, &work, &launch));
    if (gp_launch_record(&work, kernel->id, &desc, &launch, args, arg_count))
        return GPUC_OK;
    if (may_grow_stack && !work.capture) { /* for which the driver waits for the whole context */
        gp_prepare_to_block(stream->context);
        kernel->may_grow_stack = false;
    }
    TRY(gp_submit_prepare(&work));
    return gp_launch_queue(work.native, &launch);
}

HOT gpuc_status gpuc_launch(gpuc_stream stream_handle, gpuc_kernel kernel_handle, const gpuc_launch_desc *desc,
                            const gpuc_arg *args, size_t arg_count)
{
    RESOLVE(stream, stream, stream_handle);
    RESOLVE(kernel, kernel, kernel_handle);
    gpuc_launch_desc whole;
    if (GP_UNLIKELY(!desc || desc->struct_size != sizeof *desc)) {
        TRY(gp_desc_read(&whole, sizeof whole, GP_FIRST_SIZE(gpuc_launch_desc), desc, GP_LAUNCH_FLAGS,
                         "gpuc_launch_desc"));
        whole.struct_size = sizeof whole;
        desc = &whole;
    }
    if (desc->items) {
        whole = *desc;
        TRY(gp_launch_shape_for_items(kernel, &whole));
        desc = &whole;
    }
    if (GP_UNLIKELY(!gp_stream_is_direct(stream) || gp_has_options(kernel, desc) || arg_count > FEW_ARGS))
        return launch_with_care(stream, kernel, desc, args, arg_count);
    uint32_t grid[3] = {desc->grid[0], desc->grid[1], desc->grid[2]};
    uint32_t block[3] = {desc->block[0], desc->block[1], desc->block[2]};
    void *values[FEW_ARGS];
    CUdeviceptr addresses[FEW_ARGS];
    TRY(check_basics(kernel, grid, block, args, arg_count, GP_PLAIN_WORK(stream->context), values, addresses));
    return SUBMIT_DIRECTLY(stream, cuLaunchKernel, kernel->native, grid[0], grid[1], grid[2], block[0], block[1],
                           block[2], desc->shared_size, gp_direct_native(stream), arg_count ? values : NULL, NULL);
}
