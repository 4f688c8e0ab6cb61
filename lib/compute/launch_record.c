/* A launch as a recorded call of a batch. */
#include "compute/launch_record.h"

#include "compute/mark.h"

/* Followed by the attributes, and then by each argument: a word that says how many words it has, and those. */
struct recorded_launch {
    struct gp_recorded_call head;
    CUfunction function;
    uint32_t grid[3], block[3], shared_size;
    uint16_t arg_count;
    uint8_t attribute_count;
    bool is_programmatic;
    uint64_t rest[];
};

enum { WORD = sizeof(uint64_t) };

static size_t words_for(const gpuc_arg *arg)
{
    return ((size_t)gp_arg_size(arg) + WORD - 1) / WORD;
}

/* A uint64_t may hold a pointer too. The driver's addresses lie above 4 GiB, and have at most 57 bits. */
static bool may_be_address(const gpuc_arg *value)
{
    return value->kind & GP_VALUE_IS_ADDRESS ? value->bits != 0 : value->bits >> 32 && !(value->bits >> 57);
}

/* The marks of the desc, if there are any, stand for the memory that the argument may lead to. */
static bool is_accounted_for(const gpuc_arg *arg, const gpuc_launch_desc *desc)
{
    if (gp_arg_is_value(arg))
        return !may_be_address(arg) || desc->mark_count;
    if (gp_arg_is_buffer(arg))
        return gp_marks_name(desc->marks, desc->mark_count, arg->bits);
    if (arg->kind == GP_ARG_BYTES && arg->size < sizeof(CUdeviceptr))
        return true;
    return desc->mark_count && arg->kind != GP_ARG_RESOURCE + GP_SURFACE; /* no mark can name an array */
}

/* False if it must stay in order with all other calls. A cooperative grid needs the device to itself. */
static bool find_bytes(const gpuc_launch_desc *desc, const gpuc_arg *args, size_t arg_count,
                       struct gp_call_bytes *bytes)
{
    for (size_t i = 0; i < arg_count; i++)
        if (gp_arg_is_mark(&args[i]) ? !gp_mark_add_to(&args[i], bytes) : !is_accounted_for(&args[i], desc))
            return false;
    for (size_t i = 0; i < desc->mark_count; i++)
        if (!gp_mark_add_to(&desc->marks[i], bytes))
            return false;
    return !(desc->flags & GPUC_LAUNCH_COOPERATIVE);
}

bool gp_launch_record(const struct gp_submission *work, uint64_t kernel_id, const gpuc_launch_desc *desc,
                      const struct gp_launch *launch, const gpuc_arg *args, size_t arg_count)
{
    enum { MAX_SIZE = 1 << 16 }; /* above what any kernel takes; an old driver has not checked the sizes */
    if (!work->stream->is_in_batch)
        return false;
    struct gp_call_bytes bytes;
    bytes.count = 0;
    size_t span_count = find_bytes(desc, args, arg_count, &bytes) ? bytes.count : 0;
    size_t attributes_size = launch->config.numAttrs * sizeof *launch->attributes;
    size_t size = sizeof(struct recorded_launch) + attributes_size;
    for (size_t i = 0; i < arg_count; i++)
        size += WORD * (1 + words_for(&args[i]));
    struct gp_recorded_call head = {size, GP_RECORDED_LAUNCH, gp_launch_hash(launch, kernel_id)};
    struct recorded_launch *call = size <= MAX_SIZE ? gp_submit_record(work, head) : NULL;
    if (!call)
        return false;

    call->function = launch->function;
    memcpy(call->grid, desc->grid, sizeof call->grid);
    memcpy(call->block, desc->block, sizeof call->block);
    call->shared_size = desc->shared_size;
    call->attribute_count = launch->config.numAttrs;
    call->arg_count = arg_count;
    call->is_programmatic = launch->is_programmatic;
    if (attributes_size)
        memcpy(call->rest, launch->attributes, attributes_size);
    uint64_t *word = call->rest + attributes_size / WORD;
    for (size_t i = 0; i < arg_count; i++) {
        size_t count = *word = words_for(&args[i]);
        if (gp_arg_is_word(&args[i])) {
            memcpy(word + 1, launch->values[i], WORD);
        } else if (count) {
            word[count] = 0;
            memcpy(word + 1, launch->values[i], args[i].size);
        }
        word += 1 + count;
    }
    gp_submit_commit(work, bytes.spans, span_count);
    return true;
}

void gp_launch_read(const struct gp_recorded_call *head, struct gp_launch *launch)
{
    struct recorded_launch *call = (struct recorded_launch *)head;
    launch->function = call->function;
    launch->is_programmatic = call->is_programmatic;
    gp_launch_configure(&launch->config, call->grid, call->block, call->shared_size);
    launch->config.attrs = (CUlaunchAttribute *)call->rest;
    launch->config.numAttrs = call->attribute_count;
    uint64_t *word = call->rest + call->attribute_count * sizeof *launch->attributes / WORD;
    for (size_t i = 0; i < call->arg_count; i++, word += 1 + *word)
        launch->values[i] = word + 1;
}

CUfunction gp_launch_function(const struct gp_recorded_call *head)
{
    return ((const struct recorded_launch *)head)->function;
}
