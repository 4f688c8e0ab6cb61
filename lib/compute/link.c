/* Linking several images into one module. */
#include "compute/module.h"
#include "core/scope.h"

#include <stdio.h>
#include <string.h>

static void destroy_linker(CUlinkState *linker)
{
    if (*linker)
        RAW(cuLinkDestroy, *linker);
}

static gpuc_status add_input(struct gp_context *context, CUlinkState linker, const gpuc_source *input, size_t number,
                             const struct gp_jit *jit)
{
    static const CUjitInputType types[] = {
        [GP_PTX] = CU_JIT_INPUT_PTX,
        [GP_CUBIN] = CU_JIT_INPUT_CUBIN,
        [GP_FATBIN] = CU_JIT_INPUT_FATBINARY,
    };
    char numbered[32];
    snprintf(numbered, sizeof numbered, "input %zu", number);
    const char *name = input->name ? input->name : numbered;
    AUTO_FREE char *data = NULL;
    size_t size;
    TRY(gp_source_read(input, name, &data, &size));
    struct gp_image image;
    TRY(gp_image_check(data, size, name, &image));
    if (image.format == GP_PTX)
        size = strlen(image.start) + 1;
    CUresult result = RAW(cuLinkAddData, linker, types[image.format], (void *)image.start, size, name, 0, NULL, NULL);
    return gp_jit_explain(result, "cuLinkAddData", context, &image, name, jit->error_log);
}

gpuc_status gpuc_module_link(gpuc_context handle, const gpuc_source *inputs, size_t input_count,
                             const gpuc_module_desc *desc, gpuc_module *out)
{
    OUTPUT(out);
    RESOLVE(context, context, handle);
    REQUIRE(inputs && input_count, "there are no inputs to link");
    CHECK(input_count <= GPUC_MAX_LINK_INPUTS, GPUC_ERROR_LIMIT, "there are %zu inputs, and the limit is %d",
          input_count, GPUC_MAX_LINK_INPUTS);
    AUTO_FREE struct gp_jit *jit = NULL;
    TRY(gp_jit_create(desc, &jit));

    IN_CONTEXT(context);
    GP_CLEANUP(destroy_linker) CUlinkState linker = NULL;
    TRY(CU(cuLinkCreate, jit->count, jit->options, jit->values, &linker));
    for (size_t i = 0; i < input_count; i++)
        TRY(add_input(context, linker, &inputs[i], i + 1, jit));

    void *cubin;
    size_t size;
    CUresult result = RAW(cuLinkComplete, linker, &cubin, &size);
    if (result != CUDA_SUCCESS && *jit->error_log) {
        gp_report_driver(GPUC_ERROR_BAD_IMAGE, "cuLinkComplete", result, "the inputs do not link:\n%s", jit->error_log);
        return GPUC_ERROR_BAD_IMAGE;
    }
    TRY(gp_driver_check(result, "cuLinkComplete"));
    OWNED(struct gp_module) module = NULL;
    TRY(gp_module_create_built(context, cubin, size, "the linked cubin", jit->info_log, &module));
    return gp_handle_publish(&module, &out->id);
}
