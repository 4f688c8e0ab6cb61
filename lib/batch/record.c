/* Recording libgpuc's own launches, copies and fills. */
#include "batch/batch.h"
#include "batch/call.h"
#include "compute/launch.h"

/* A uint64_t may hold a pointer too. The driver's addresses lie above 4 GiB, and have at most 57 bits. */
static bool may_be_address(const gpuc_arg *value)
{
    return value->kind & GP_VALUE_IS_ADDRESS ? value->bits != 0 : value->bits >> 32 && !(value->bits >> 57);
}

static bool is_in_marked_allocation(uint64_t handle, const gpuc_launch_desc *desc)
{
    const struct gp_slot *slot = gp_handle_find(handle, GP_BUFFER);
    for (size_t i = 0; slot && i < desc->mark_count; i++) {
        const struct gp_buffer *marked = gp_mark_unpack(&desc->marks[i]).buffer;
        if (marked && marked->root == ((const struct gp_buffer *)slot->object)->root)
            return true;
    }
    return false;
}

/* The marks of the desc, if there are any, stand for the memory that the argument may lead to. */
static bool is_accounted_for(const gpuc_arg *arg, const gpuc_launch_desc *desc)
{
    if (gp_arg_is_value(arg))
        return !may_be_address(arg) || desc->mark_count;
    if (gp_arg_is_buffer(arg))
        return is_in_marked_allocation(arg->bits, desc);
    if (arg->kind == GP_ARG_BYTES && arg->size < sizeof(CUdeviceptr))
        return true;
    return desc->mark_count && arg->kind != GP_ARG_RESOURCE + GP_SURFACE; /* no mark can name an array */
}

/* The host's own record of the variables stands for those that have no address: no buffer lies there. */
static void add_variables(const struct gp_variables *it, struct gp_spans *spans)
{
    if (!it) {
        spans->are_known = false;
        return;
    }
    if (it->constant.end)
        gp_spans_add(spans, it->constant.start, it->constant.end - it->constant.start, GP_READ);
    if (it->writable.end)
        gp_spans_add(spans, it->writable.start, it->writable.end - it->writable.start, GP_WRITE);
    if (it->has_unplaced)
        gp_spans_add(spans, (uintptr_t)it, 1, GP_WRITE);
}

/* A cooperative grid needs the device to itself. A launch with no marks may do anything. */
static void find_spans(const struct gp_launch *launch, const gpuc_launch_desc *desc, const gpuc_arg *args,
                       size_t arg_count, struct gp_spans *spans)
{
    spans->are_known &= !(desc->flags & GPUC_LAUNCH_COOPERATIVE);
    for (size_t i = 0; i < arg_count && spans->are_known; i++)
        if (gp_arg_is_mark(&args[i]))
            gp_spans_add_marks(spans, &args[i], 1);
        else
            spans->are_known = is_accounted_for(&args[i], desc);
    if (desc->mark_count)
        gp_spans_add_marks(spans, desc->marks, desc->mark_count);
    if (spans->count && !(desc->flags & GPUC_LAUNCH_VARIABLES_ARE_MARKED))
        add_variables(launch->variables, spans);
}

CUresult gp_batch_launch_under_marks(CUstream stream, const gpuc_launch_desc *desc, struct gp_launch *launch,
                                     const gpuc_arg *args, size_t arg_count)
{
    SPANS(spans, arg_count + desc->mark_count + 3);
    find_spans(launch, desc, args, arg_count, &spans);
    MARKED_WORK(stream, spans.items, spans.are_known ? spans.count : 0, 0);
    return gp_launch_queue(stream, launch);
}

static void write_args(uint64_t *word, const gpuc_arg *args, size_t arg_count, void *const *values)
{
    for (size_t i = 0; i < arg_count; i++) {
        size_t count = gp_words_for(*word = gp_arg_size(&args[i]));
        if (gp_arg_is_word(&args[i])) {
            memcpy(word + 1, values[i], GP_WORD);
        } else if (count) {
            word[count] = 0;
            memcpy(word + 1, values[i], args[i].size);
        }
        word += 1 + count;
    }
}

bool gp_batch_record_launch(const struct gp_submission *work, uint64_t kernel_id, const gpuc_launch_desc *desc,
                            const struct gp_launch *launch, const gpuc_arg *args, size_t arg_count)
{
    enum { MAX_SIZE = 1 << 16 }; /* above what any kernel takes; an old driver has not checked the sizes */
    unsigned char plain_launches = work->stream->plain_launches;
    if (GP_UNLIKELY(plain_launches)) {
        atomic_store_explicit(&work->stream->plain_launches, plain_launches - 1, memory_order_relaxed);
        return false;
    }
    size_t attributes_size = launch->config.numAttrs * sizeof *launch->attributes;
    size_t size = sizeof(struct gp_recorded_launch) + attributes_size;
    for (size_t i = 0; i < arg_count; i++)
        size += GP_WORD * (1 + gp_words_for(gp_arg_size(&args[i])));
    struct gp_batch *batch = size <= MAX_SIZE ? gp_batch_of(work) : NULL;
    if (!batch)
        return false;
    SPANS(spans, arg_count + desc->mark_count + 3);
    find_spans(launch, desc, args, arg_count, &spans);

    LOCK(&batch->lock);
    struct gp_recorded_launch *call = gp_batch_reserve(batch, work, 1, size);
    if (!call)
        return false;
    call->head = (struct gp_recorded_call){size, GP_RECORDED_LAUNCH, gp_launch_hash(launch, kernel_id)};
    call->function = launch->function;
    call->key_serial = 0;
    const CUlaunchConfig *config = &launch->config;
    call->grid[0] = config->gridDimX;
    call->grid[1] = config->gridDimY;
    call->grid[2] = config->gridDimZ;
    call->block[0] = config->blockDimX;
    call->block[1] = config->blockDimY;
    call->block[2] = config->blockDimZ;
    call->shared_size = desc->shared_size;
    call->attribute_count = launch->config.numAttrs;
    call->arg_count = arg_count;
    call->is_programmatic = launch->is_programmatic;
    if (attributes_size)
        memcpy(call->rest, launch->attributes, attributes_size);
    write_args(call->rest + attributes_size / GP_WORD, args, arg_count, launch->values);
    gp_batch_commit(batch, size, &spans);
    return true;
}

bool gp_batch_record_transfer(const struct gp_submission *work, const struct gp_transfer *transfer,
                              const struct gp_buffer *to, const struct gp_buffer *from)
{
    struct gp_recorded_transfer call;
    struct gp_batch *batch = gp_call_from_transfer(transfer, &call) ? gp_batch_of(work) : NULL;
    if (!batch)
        return false;
    SPANS(spans, 2);
    /* One word may be a flag, which tells the host or another stream that all before it is done. */
    if (to && (from || transfer->pattern_size) && transfer->size > GP_WORD) {
        gp_spans_add_bytes(&spans, to, transfer->to, transfer->size, GP_WRITE);
        if (from)
            gp_spans_add_bytes(&spans, from, transfer->from, transfer->size, GP_READ);
    }

    LOCK(&batch->lock);
    void *place = gp_batch_reserve(batch, work, 1, sizeof call);
    if (place) {
        memcpy(place, &call, sizeof call);
        gp_batch_commit(batch, sizeof call, &spans);
    }
    return place;
}
