/* Choosing the way for each run of a copy list, and launching the kernel. */
#include "base/desc.h"
#include "compute/copy_kernel.h"
#include "compute/launch.h"
#include "core/wait_idle.h"
#include "memory/copy.h"
#include "memory/copy_list.h"
#include "memory/extents.h"

/*
 * The largest runs for which the kernel is the faster way. Over the bus a copy engine is about 8% faster, once it has
 * started; that takes longer for a single copy than within a batched one.
 */
enum { LARGEST_ON_DEVICE = 32 << 20, LARGEST_BESIDE_BATCHED = 256 << 10, LARGEST_BESIDE_SINGLE = 2 << 20 };

enum {
    FEWEST_FOR_KERNEL = 2,
    FEWEST_BESIDE_BATCHED = 8, /* over the bus, a batched copy of fewer is done before a kernel has started */
    FEWEST_FOR_BATCHED = 2,
    MOST_RECORDED_COPIES = 16, /* more than these take a batch longer than a batched copy that cuts it */
    FEW_RUNS = 16,
};

static const struct variant {
    const char *name;
    size_t capacity;
} variants[] = {{"gpuc_copy_10", 10}, {"gpuc_copy_170", GP_MOST_COPY_ENTRIES}};

struct gp_copier {
    struct gp_object object;
    struct gp_context *context;
    uint32_t flags;
    struct gp_module *module; /* or null */
    CUfunction functions[GP_COUNT(variants)];
    _Atomic uint64_t by_kernel, by_batched_copy, by_single_copy;
};

static gpuc_status launch_kernel(struct gp_submission *work, const struct gp_copier *copier, gpuc_copier handle,
                                 struct gp_copy_argument *argument, bool uses_bus)
{
    size_t which = 0;
    while (variants[which].capacity < argument->count)
        which++;
    size_t capacity = variants[which].capacity;
    memset(argument->entries + argument->count, 0, (capacity - argument->count) * sizeof *argument->entries);
    /* A block on each multiprocessor fills the bus, and leaves room for other kernels. */
    uint32_t blocks = (argument->tiles + GP_COPY_WARPS - 1) / GP_COPY_WARPS;
    uint32_t most = uses_bus ? (uint32_t)work->context->multiprocessors : UINT32_MAX;
    gpuc_launch_desc desc = {.grid = {blocks < most ? blocks : most, 1, 1}, .block = {32 * GP_COPY_WARPS, 1, 1}};
    struct gp_launch launch;
    launch.function = copier->functions[which];
    launch.variables = NULL;
    launch.is_programmatic = launch.is_packed = false;
    gp_launch_configure(&launch.config, desc.grid, desc.block, 0);
    launch.values[0] = argument;
    gpuc_arg bytes = gpuc_arg_bytes(argument, (char *)(argument->entries + capacity) - (char *)argument);
    if (gp_batch_record_launch(work, gp_hash(handle.id, which), &desc, &launch, &bytes, 1))
        return GPUC_OK;
    TRY(gp_submit_prepare(work));
    return gp_driver_check(gp_launch_queue(work->native, &launch), "cuLaunchKernelEx");
}

static gpuc_status submit_to_kernel(struct gp_submission *work, const struct gp_copier *copier, gpuc_copier handle,
                                    const struct gp_checked_run *runs, size_t left)
{
    struct gp_copy_argument argument;
    while (left) {
        bool uses_bus = false;
        for (argument.count = argument.tiles = 0; left && argument.count < GP_MOST_COPY_ENTRIES; runs++) {
            if (!runs->is_for_kernel)
                continue;
            argument.entries[argument.count++] =
                (struct gp_copy_entry){runs->to, runs->from, runs->size, argument.tiles};
            argument.tiles += (runs->to % GP_TILE_ALIGNMENT + runs->size + GP_TILE_SIZE - 1) / GP_TILE_SIZE;
            uses_bus |= runs->has_host_side;
            left--;
        }
        TRY(launch_kernel(work, copier, handle, &argument, uses_bus));
    }
    return GPUC_OK;
}

/* Gives how many it has chosen. */
static size_t choose_for_kernel(struct gp_checked_run *runs, size_t count, bool beside_batched)
{
    size_t chosen = 0, largest_on_bus = beside_batched ? LARGEST_BESIDE_BATCHED : LARGEST_BESIDE_SINGLE;
    size_t fewest = beside_batched ? FEWEST_BESIDE_BATCHED : FEWEST_FOR_KERNEL;
    struct gp_checked_run *first = NULL;
    for (struct gp_checked_run *it = runs; it < runs + count; it++) {
        it->is_for_kernel =
            it->is_in_reach && it->size && it->size <= (it->has_host_side ? largest_on_bus : LARGEST_ON_DEVICE);
        fewest = it->is_for_kernel && !it->has_host_side ? FEWEST_FOR_KERNEL : fewest;
        first = it->is_for_kernel && !chosen++ ? it : first;
    }
    if (!first || chosen >= fewest)
        return chosen;
    for (; first < runs + count; first++)
        first->is_for_kernel = false;
    return 0;
}

static void add_count(_Atomic uint64_t *total, size_t count)
{
    if (count)
        atomic_fetch_add_explicit(total, count, memory_order_relaxed);
}

static gpuc_status submit(struct gp_submission *work, struct gp_copier *copier, gpuc_copier handle,
                          const gpuc_copy_run *runs, struct gp_checked_run *checked, size_t count)
{
    bool can_batch = false, records = gp_batch_records(work->stream);
    if (count >= FEWEST_FOR_BATCHED)
        TRY(gp_copy_list_can_batch(work, &can_batch));
    size_t for_kernel = copier->module ? choose_for_kernel(checked, count, can_batch && !records) : 0;
    size_t rest = count - for_kernel;
    for (size_t i = 0; rest && i < count; i++)
        work->traits |= checked[i].is_on_host && !checked[i].is_for_kernel ? GP_MAY_BLOCK : 0;
    if (for_kernel) {
        TRY(gp_submission_hold(work, copier));
        TRY(submit_to_kernel(work, copier, handle, checked, for_kernel));
        add_count(&copier->by_kernel, for_kernel);
    }
    if (!rest)
        return GPUC_OK;
    struct gp_copy_counts counts = {0};
    bool batches = can_batch && rest >= (records ? MOST_RECORDED_COPIES + 1 : FEWEST_FOR_BATCHED);
    TRY(gp_copy_list_submit(work, runs, checked, count, batches ? rest : 0, &counts));
    add_count(&copier->by_batched_copy, counts.batched);
    add_count(&copier->by_single_copy, counts.single);
    return GPUC_OK;
}

gpuc_status gpuc_buffer_copy_list(gpuc_stream stream_handle, gpuc_copier handle, const gpuc_copy_run *runs,
                                  size_t count)
{
    RESOLVE(stream, stream, stream_handle);
    RESOLVE(copier, copier, handle);
    REQUIRE(stream->context->id == copier->context->id, "the stream and the copier belong to different contexts");
    TRY(gp_runs_check_count(runs, count));
    SUBMISSION(work);
    TRY(gp_submit_begin(&work, stream, GP_TRANSFER_TRAITS | GP_RECORDABLE, "copy a list on"));
    struct gp_checked_run few[FEW_RUNS];
    AUTO_FREE struct gp_checked_run *many = NULL;
    if (count > FEW_RUNS)
        ALLOCATE(many, count);
    TRY(gp_copy_list_check(&work, runs, count, many ? many : few));
    return submit(&work, copier, handle, runs, many ? many : few, count);
}

static void finalize_copier(void *object)
{
    gp_release(((struct gp_copier *)object)->module);
}

static const struct gp_class copier_class = {GP_COPIER, sizeof(struct gp_copier), finalize_copier};

static gpuc_status load_kernels(struct gp_copier *copier)
{
    AUTO_FREE char *text = NULL;
    TRY(gp_copy_text(gp_copy_ptx, &text));
    TRY(gp_module_create(copier->context, &copier->module));
    TRY(gp_module_load_built(copier->module, text, strlen(text), "the copier's kernel"));
    IN_CONTEXT(copier->context);
    TRY(FLUSH_BATCHES(.waits_for = copier->context));
    for (size_t i = 0; i < GP_COUNT(variants); i++)
        TRY(CU(cuModuleGetFunction, &copier->functions[i], copier->module->native, variants[i].name));
    return GPUC_OK;
}

gpuc_status gpuc_copier_create(gpuc_context handle, const gpuc_copier_desc *given, gpuc_copier *out)
{
    OUTPUT(out);
    RESOLVE(context, context, handle);
    READ_DESC(gpuc_copier_desc, desc, given, GPUC_COPIER_NO_KERNEL);
    OWNED(struct gp_copier) copier = NULL;
    TRY(gp_object_create(&copier_class, context, &copier));
    copier->context = context;
    copier->flags = desc.flags;
    if (!(desc.flags & GPUC_COPIER_NO_KERNEL))
        TRY(load_kernels(copier));
    return gp_handle_publish(&copier, &out->id);
}

gpuc_status gpuc_copier_destroy(gpuc_copier handle)
{
    return gp_handle_destroy(handle.id, GP_COPIER);
}

gpuc_status gpuc_copier_get_info(gpuc_copier handle, gpuc_copier_info *out)
{
    OUTPUT_INFO(gpuc_copier_info, out);
    RESOLVE(copier, copier, handle);
    gpuc_copier_info info = {.flags = copier->flags,
                             .by_kernel = copier->by_kernel,
                             .by_batched_copy = copier->by_batched_copy,
                             .by_single_copy = copier->by_single_copy};
    WRITE_INFO(out, info);
    return GPUC_OK;
}
