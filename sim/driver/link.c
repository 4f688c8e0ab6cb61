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
    VALID(out);
    struct jit_log log = {0};
    TRY(sim_read_jit_options(count, options, values, &log));
    *out = sim_new(sizeof **out, sim_current());
    (*out)->log = log;
    return CUDA_SUCCESS;
}

static CUresult add_input(CUlinkState state, CUjitInputType type, const char *data, size_t size, const char *name)
{
    CHECK(type <= CU_JIT_INPUT_LIBRARY, sim_unmodelled("linking LTO-IR in the driver"));
    struct sources added = {0};
    struct ptx_program *trial = NULL;
    CUresult result = type == CU_JIT_INPUT_LIBRARY  ? sim_add_archive(&added, data, size, name, state->log)
                      : type == CU_JIT_INPUT_OBJECT ? sim_add_object(&added, data, size, name, state->log)
                                                    : sim_add_sized_image(&added, data, size, name, state->log);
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
    TRY(sim_use(state));
    return add_input(state, type, data, size, name && *name ? name : "PTX");
}

API(cuLinkAddFile, 6050, CUlinkState state, CUjitInputType type, const char *path, unsigned count,
    CUjit_option *options, void **values)
{
    ENTER(NEEDS_CONTEXT);
    TRY(sim_read_jit_options(count, options, values, &(struct jit_log){0}));
    TRY(sim_use(state));
    char *data = NULL;
    size_t size;
    CUresult result = sim_read_file(path, state->log, &data, &size);
    if (result == CUDA_SUCCESS)
        result = add_input(state, type, data, size, path);
    free(data);
    return result;
}

API(cuLinkComplete, 5050, CUlinkState state, void **image, size_t *size)
{
    ENTER(NEEDS_CONTEXT);
    VALID(image);
    TRY(sim_use(state));
    struct ptx_program *trial;
    TRY(sim_build(state->sources.list, state->sources.count, true, state->log, &trial));
    ptx_program_free(trial);
    free(state->image);
    *image = state->image = sim_join_sources(&state->sources);
    CHECK(state->image, CUDA_ERROR_OUT_OF_MEMORY);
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
