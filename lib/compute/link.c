/* Linking several images into one module. */
#include "compute/module.h"
#include "core/scope.h"

#include <stdio.h>
#include <string.h>

static void destroy_linker(CUlinkState *linker)
{
    if (*linker)
        cu.cuLinkDestroy(*linker);
}

static gpuc_status add_input(struct gp_context *context, CUlinkState linker, const gpuc_link_input *input,
                             size_t number, const struct gp_jit *jit)
{
    static const CUjitInputType types[] = {
        [GP_PTX] = CU_JIT_INPUT_PTX,
        [GP_CUBIN] = CU_JIT_INPUT_CUBIN,
        [GP_FATBIN] = CU_JIT_INPUT_FATBINARY,
    };
    REQUIRE(input->data || input->name, "input %zu has neither data nor the name of a file", number);
    char numbered[32];
    snprintf(numbered, sizeof numbered, "input %zu", number);
    const char *name = input->name ? input->name : numbered;
    AUTO_FREE char *data = NULL;
    size_t size = input->size;
    TRY(input->data ? gp_image_copy(input->data, size, name, &data) : gp_image_read(name, &data, &size));
    struct gp_image image;
    TRY(gp_image_check(data, size, name, &image));
    if (image.format == GP_PTX)
        size = strlen(image.start) + 1;
    CUresult result = cu.cuLinkAddData(linker, types[image.format], (void *)image.start, size, name, 0, NULL, NULL);
    return gp_jit_explain(result, "cuLinkAddData", context, &image, name, jit->error_log);
}

gpuc_status gpuc_module_link(gpuc_context handle, const gpuc_link_input *inputs, size_t input_count,
                             const gpuc_module_desc *desc, gpuc_module *out)
{
    OUTPUT(out);
    RESOLVE(context, context, handle);
    REQUIRE(inputs && input_count, "there are no inputs to link");
    CHECK(input_count <= GPUC_MAX_LINK_INPUTS, GPUC_ERROR_LIMIT, "there are %zu inputs, and the limit is %d",
          input_count, GPUC_MAX_LINK_INPUTS);
    AUTO_FREE struct gp_jit *jit = NULL, *loading = NULL;
    TRY(gp_jit_create(desc, &jit));
    TRY(gp_jit_create(NULL, &loading));
    IN_CONTEXT(context);
    GP_CLEANUP(destroy_linker) CUlinkState linker = NULL;
    TRY(CU(cuLinkCreate, jit->count, jit->options, jit->values, &linker));
    for (size_t i = 0; i < input_count; i++)
        TRY(add_input(context, linker, &inputs[i], i + 1, jit));

    void *cubin;
    size_t size;
    CUresult result = cu.cuLinkComplete(linker, &cubin, &size);
    if (result != CUDA_SUCCESS && *jit->error_log) {
        gp_report_driver(GPUC_ERROR_BAD_IMAGE, "cuLinkComplete", result, "the inputs do not link:\n%s", jit->error_log);
        return GPUC_ERROR_BAD_IMAGE;
    }
    TRY(gp_driver_check(result, "cuLinkComplete"));
    OWNED(struct gp_module) module = NULL;
    TRY(gp_module_create(context, &(struct gp_image){.format = GP_CUBIN, .start = cubin}, "the linked cubin", loading,
                         &module));
    TRY(gp_copy_text(jit->info_log, &module->log));
    TRY(gp_image_copy(cubin, size, "the linked cubin", &module->cubin));
    module->cubin_size = size;
    return gp_handle_publish(&module, &out->id);
}

gpuc_status gpuc_module_get_cubin(gpuc_module handle, const void **data, size_t *size)
{
    OUTPUT(data);
    OUTPUT(size);
    RESOLVE(module, module, handle);
    REQUIRE(module->cubin, "the module was loaded, not linked; gpuc_module_link() takes a single input too");
    *data = module->cubin;
    *size = module->cubin_size;
    return GPUC_OK;
}
