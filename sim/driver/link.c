/* The host code is linked already, so this only puts the inputs into one image, which image.c reads. */
#include "module.h"

struct CUlinkState_st {
    struct object object;
    char *image;
    size_t size;
};

static void append(CUlinkState state, const void *data, size_t size)
{
    size_t padded = (size + 7) / 8 * 8;
    state->image = sim_resize(state->image, state->size + padded);
    memcpy(memset(state->image + state->size, 0, padded), data, size);
    state->size += padded;
}

API(cuLinkCreate, 6050, unsigned count, CUjit_option *options, void **values, CUlinkState *out)
{
    ENTER(NEEDS_CONTEXT);
    VALID(!count || (options && values));
    *out = sim_new(sizeof **out, sim_current());
    append(*out, LINKED_MAGIC, sizeof LINKED_MAGIC);
    return CUDA_SUCCESS;
}

API(cuLinkAddData, 6050, CUlinkState state, CUjitInputType type, void *data, size_t size, const char *name,
    unsigned count, CUjit_option *options, void **values)
{
    ENTER(NEEDS_CONTEXT);
    TRY(sim_use(state));
    VALID(name && !count && !options && !values);
    if (type == CU_JIT_INPUT_PTX && ((char *)data)[size - 1])
        sim_undefined("PTX was given to the linker without its NUL");
    static struct CUmod_st trial;
    TRY(sim_read_image(data, memset(&trial, 0, sizeof trial), NULL, 0));
    append(state, &size, sizeof size);
    append(state, data, size);
    return CUDA_SUCCESS;
}

API(cuLinkComplete, 5050, CUlinkState state, void **image, size_t *size)
{
    ENTER(NEEDS_CONTEXT);
    TRY(sim_use(state));
    append(state, &(size_t){0}, sizeof(size_t));
    *image = state->image;
    *size = state->size;
    return CUDA_SUCCESS;
}

API(cuLinkDestroy, 5050, CUlinkState state)
{
    ENTER(GIVES_BACK);
    sim_use(state);
    free(state->image);
    state->object.alive = false;
    return CUDA_SUCCESS;
}
