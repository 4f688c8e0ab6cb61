#include "compute/launch.h"

#include "base/desc.h"
#include "compute/launch_direct.h"
#include "core/wait_idle.h"

static void describe(struct gp_launch *launch, const struct gp_kernel *kernel, const gpuc_launch_desc *desc,
                     const uint32_t grid[3], const uint32_t block[3])
{
    launch->function = kernel->native;
    launch->variables = kernel->variables;
    launch->is_packed = false;
    launch->is_programmatic = desc->flags & GPUC_LAUNCH_PROGRAMMATIC;
    gp_launch_configure(&launch->config, grid, block, desc->shared_size);
    launch->config.attrs = launch->attributes;
}

gpuc_status gp_launch_check(struct gp_kernel *kernel, gpuc_launch_desc *desc, const gpuc_arg *args, size_t arg_count,
                            const struct gp_submission *work, struct gp_launch *launch)
{
    if (GP_UNLIKELY(desc->flags & GPUC_LAUNCH_FOR_ITEMS || desc->items))
        TRY(gp_launch_shape_for_items(kernel, desc));
    REQUIRE(kernel->context->id == work->context->id,
            "%s: the kernel and the stream or graph belong to different contexts", kernel->name);
    TRY(gp_launch_shape_check(kernel, desc->grid, desc->block));
    TRY(gp_args_check(kernel, args, arg_count, work, launch->values, launch->addresses));
    describe(launch, kernel, desc, desc->grid, desc->block);
    if (desc->flags || gp_has_options_beyond_flags(kernel, desc))
        TRY(gp_options_check(kernel, desc, work, launch));
    return gp_submission_hold(work, kernel);
}

CUresult gp_launch_queue(CUstream stream, struct gp_launch *launch)
{
    launch->config.hStream = stream;
    return RAW(cuLaunchKernelEx, &launch->config, launch->function, launch->is_packed ? NULL : launch->values,
               launch->is_packed ? launch->values : NULL);
}

static HOT __attribute__((noinline)) gpuc_status launch_with_care(gpuc_stream stream_handle, gpuc_kernel kernel_handle,
                                                                  const gpuc_launch_desc *given, const gpuc_arg *args,
                                                                  size_t arg_count)
{
    RESOLVE(stream, stream, stream_handle);
    RESOLVE(kernel, kernel, kernel_handle);
    READ_DESC(gpuc_launch_desc, desc, given, GP_LAUNCH_FLAGS);
    /* A launch for no items is checked as one for a single item, so that a mistake shows whatever the data. */
    bool is_empty = desc.flags & GPUC_LAUNCH_FOR_ITEMS && !desc.items;
    desc.items += is_empty;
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
    if (is_empty || (stream->is_in_batch && gp_batch_record_launch(&work, kernel->id, &desc, &launch, args, arg_count)))
        return GPUC_OK;
    if (may_grow_stack && !work.capture) { /* for which the driver waits for the whole context */
        FLUSH_BATCHES(.waits_for = stream->context);
        kernel->may_grow_stack = false;
    }
    TRY(gp_submit_prepare(&work));
    return gp_driver_check(GP_UNLIKELY(cu.tell_simulator)
                               ? gp_batch_launch_under_marks(work.native, &desc, &launch, args, arg_count)
                               : gp_launch_queue(work.native, &launch),
                           "cuLaunchKernelEx");
}

static COLD gpuc_status report_refusal(gpuc_stream stream, gpuc_kernel kernel, CUresult result)
{
    MENTION(stream, stream.id);
    MENTION(kernel, kernel.id);
    return gp_driver_failed(result, "cuLaunchKernel");
}

/* For marks, structs and the rest, and to say what is wrong. */
static HOT __attribute__((noinline)) gpuc_status check_all_args(gpuc_stream stream, const struct gp_kernel *kernel,
                                                                const gpuc_arg *args, void **values,
                                                                CUdeviceptr *addresses)
{
    MENTION(stream, stream.id);
    MENTION(kernel, kernel->id);
    return gp_args_check(kernel, args, kernel->arg_count, GP_PLAIN_WORK(kernel->context), values, addresses);
}

/* For a launch whose shape has passed the quick checks, which gave `sizes`. */
static HOT __attribute__((noinline)) gpuc_status record_quickly(struct gp_stream *stream, gpuc_stream stream_handle,
                                                                const struct gp_kernel *kernel,
                                                                gpuc_kernel kernel_handle, const gpuc_launch_desc *desc,
                                                                const uint32_t sizes[6], const gpuc_arg *args)
{
    MENTION(stream, stream_handle.id);
    MENTION(kernel, kernel_handle.id);
    const struct gp_submission work = {.context = stream->context, .stream = stream, .traits = GP_RECORDABLE};
    struct gp_launch launch;
    TRY(gp_args_check(kernel, args, kernel->arg_count, &work, launch.values, launch.addresses));
    describe(&launch, kernel, desc, sizes, sizes + 3);
    return gp_batch_record_launch(&work, kernel->id, desc, &launch, args, kernel->arg_count)
               ? GPUC_OK
               : launch_with_care(stream_handle, kernel_handle, desc, args, kernel->arg_count);
}

HOT gpuc_status gpuc_launch(gpuc_stream stream_handle, gpuc_kernel kernel_handle, const gpuc_launch_desc *desc,
                            const gpuc_arg *args, size_t arg_count)
{
    const struct gp_slot *of_stream = gp_handle_find(stream_handle.id, GP_STREAM);
    const struct gp_slot *of_kernel = gp_handle_find(kernel_handle.id, GP_KERNEL);
    if (GP_UNLIKELY(!of_stream || !of_kernel || !desc || desc->struct_size != sizeof *desc))
        goto with_care;
    struct gp_stream *stream = of_stream->object;
    const struct gp_kernel *kernel = of_kernel->object;
    uint32_t sizes[6];
    if (GP_UNLIKELY(atomic_load_explicit(&gp_guard_alerts, memory_order_relaxed)) ||
        GP_UNLIKELY(stream->context != kernel->context) || GP_UNLIKELY(arg_count != (size_t)kernel->arg_count) ||
        GP_UNLIKELY(arg_count > GP_FEW_ARGS) || GP_UNLIKELY(gp_has_options_beyond_flags(kernel, desc)) ||
        GP_UNLIKELY(!gp_direct_shape_of(kernel, desc, sizes)))
        goto with_care;
    if (GP_UNLIKELY(!gp_stream_is_direct(stream))) {
        if (stream->is_in_batch && !stream->plain_launches && gp_batches_and_captures() < GP_ONE_CAPTURE)
            return record_quickly(stream, stream_handle, kernel, kernel_handle, desc, sizes, args);
        goto with_care;
    }
    void *values[GP_FEW_ARGS];
    CUdeviceptr addresses[GP_FEW_ARGS];
    if (GP_UNLIKELY(!args) || GP_UNLIKELY(!gp_direct_args_of(kernel, args, arg_count, values))) {
        if (GP_UNLIKELY(cu.tell_simulator))
            goto with_care;
        TRY(check_all_args(stream_handle, kernel, args, values, addresses));
    }
    if (GP_UNLIKELY(!gp_submit_directly(stream)))
        goto with_care;
    CUresult result = gp_submitted_directly(stream, RAW(cuLaunchKernel, kernel->native, sizes[0], sizes[1], sizes[2],
                                                        sizes[3], sizes[4], sizes[5], desc->shared_size,
                                                        gp_direct_native(stream), arg_count ? values : NULL, NULL));
    return GP_UNLIKELY(result != CUDA_SUCCESS) ? report_refusal(stream_handle, kernel_handle, result) : GPUC_OK;
with_care:
    return launch_with_care(stream_handle, kernel_handle, desc, args, arg_count);
}
