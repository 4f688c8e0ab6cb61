/* A launch as a recorded call of a batch. */
#include "compute/launch_record.h"

/* Followed by the attributes, and then by each argument: a word that says how many words it has, and those. */
struct recorded_launch {
    struct gp_recorded_call head;
    CUfunction function;
    uint32_t shape[7]; /* grid, block and shared size */
    uint16_t attribute_count, arg_count;
    uint64_t rest[];
};

_Static_assert(offsetof(CUlaunchConfig, sharedMemBytes) == 6 * sizeof(uint32_t), "the shape is copied as one");

enum { WORD = sizeof(uint64_t) };

static size_t words_for(const gpuc_arg *arg)
{
    return ((size_t)gp_arg_size(arg) + WORD - 1) / WORD;
}

bool gp_launch_record(const struct gp_submission *work, const struct gp_kernel *kernel, const struct gp_launch *launch,
                      const gpuc_arg *args, size_t arg_count)
{
    enum { MAX_SIZE = 1 << 16 }; /* above what any kernel takes; an old driver has not checked the sizes */
    size_t attributes_size = launch->config.numAttrs * sizeof *launch->attributes;
    size_t size = sizeof(struct recorded_launch) + attributes_size;
    for (size_t i = 0; i < arg_count; i++)
        size += WORD * (1 + words_for(&args[i]));
    struct gp_recorded_call head = {size, GP_RECORDED_LAUNCH, gp_launch_hash(launch, kernel->id)};
    struct recorded_launch *call = size <= MAX_SIZE ? gp_submit_record(work, head) : NULL;
    if (!call)
        return false;

    call->function = launch->function;
    memcpy(call->shape, &launch->config, sizeof call->shape);
    call->attribute_count = launch->config.numAttrs;
    call->arg_count = arg_count;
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
    gp_submit_commit(work);
    return true;
}

void gp_launch_read(const struct gp_recorded_call *head, struct gp_launch *launch)
{
    struct recorded_launch *call = (struct recorded_launch *)head;
    launch->function = call->function;
    launch->config = (CUlaunchConfig){.attrs = (CUlaunchAttribute *)call->rest, .numAttrs = call->attribute_count};
    memcpy(&launch->config, call->shape, sizeof call->shape);
    uint64_t *word = call->rest + call->attribute_count * sizeof *launch->attributes / WORD;
    for (size_t i = 0; i < call->arg_count; i++, word += 1 + *word)
        launch->values[i] = word + 1;
}
