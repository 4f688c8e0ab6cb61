/* The linker checks its inputs, and puts their PTX into one text, which a module is then made from. */
#include "module.h"

struct CUlinkState_st {
    struct object object;
    struct jit_log log;
    struct sources sources;
    char *image;
};

API(cuLinkCreate, 6050, unsigned count, CUjit_option *options, void **values, CUlinkState *out)
{
    ENTER(NEEDS_CONTEXT);
    struct jit_log log = {0};
    TRY(sim_read_jit_options(count, options, values, &log));
    *out = sim_new(sizeof **out, sim_current());
    (*out)->log = log;
    return CUDA_SUCCESS;
}

/* From the data, or else from the file of that name. */
static CUresult add_input(CUlinkState state, CUjitInputType type, const char *data, const char *name)
{
    TRY(sim_use(state));
    if (type != CU_JIT_INPUT_PTX && type != CU_JIT_INPUT_CUBIN && type != CU_JIT_INPUT_FATBINARY)
        return sim_unmodelled("linking objects, libraries or LTO-IR");
    struct sources added = {0};
    struct ptx_program *trial = NULL;
    CUresult result = data ? sim_add_image(&added, data, name && *name ? name : "PTX", state->log)
                           : sim_add_image_file(&added, name, state->log);
    if (result == CUDA_SUCCESS)
        result = sim_build(added.list, added.count, false, state->log, &trial);
    ptx_program_free(trial);
    if (result == CUDA_SUCCESS) {
        for (size_t i = 0; i < added.count; i++)
            PTX_APPEND(state->sources.list, state->sources.count, added.list[i]);
        added.count = 0;
    }
    sim_free_sources(&added);
    return result;
}

API(cuLinkAddData, 6050, CUlinkState state, CUjitInputType type, void *data, size_t size, const char *name,
    unsigned count, CUjit_option *options, void **values)
{
    ENTER(NEEDS_CONTEXT);
    VALID(data && size);
    TRY(sim_read_jit_options(count, options, values, &(struct jit_log){0}));
    if (type == CU_JIT_INPUT_PTX && strlen(data) > size) /* the driver, too, reads on to the NUL */
        return sim_misuse(CUDA_ERROR_INVALID_VALUE, "PTX was given to the linker without its NUL");
    return add_input(state, type, data, name);
}

API(cuLinkAddFile, 6050, CUlinkState state, CUjitInputType type, const char *path, unsigned count,
    CUjit_option *options, void **values)
{
    ENTER(NEEDS_CONTEXT);
    TRY(sim_read_jit_options(count, options, values, &(struct jit_log){0}));
    return add_input(state, type, NULL, path);
}

API(cuLinkComplete, 5050, CUlinkState state, void **image, size_t *size)
{
    ENTER(NEEDS_CONTEXT);
    TRY(sim_use(state));
    struct ptx_program *trial;
    TRY(sim_build(state->sources.list, state->sources.count, true, state->log, &trial));
    ptx_program_free(trial);
    free(state->image);
    *image = state->image = sim_join_sources(&state->sources);
    if (size)
        *size = strlen(state->image) + 1;
    return CUDA_SUCCESS;
}

API(cuLinkDestroy, 5050, CUlinkState state)
{
    ENTER(GIVES_BACK);
    TRY(sim_check_alive(state));
    sim_free_sources(&state->sources);
    free(state->image);
    state->object.alive = false;
    return CUDA_SUCCESS;
}
