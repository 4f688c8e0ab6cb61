/* Linking several images into one module. */
#include "compute/linker.h"
#include "compute/module.h"
#include "compute/toolkit.h"
#include "core/scope.h"

#include <stdio.h>

static gpuc_status read_part(const struct gp_image *part, void *notes)
{
    if (!part->has_code && !part->has_lto)
        return GPUC_OK;
    TRY(gp_notes_read(notes, part, NULL));
    return gp_notes_read_ptx(notes, part->name);
}

static gpuc_status read_input(struct gp_link_job *link, const gpuc_source *source)
{
    struct gp_link_input *input = &link->inputs[link->input_count++];
    snprintf(input->numbered, sizeof input->numbered, "input %zu", link->input_count);
    const char *name = source->name ? source->name : input->numbered;
    size_t size;
    TRY(gp_source_read(source, name, &input->data, &size));
    if (GP_STARTS_WITH(((struct gp_bytes){input->data, size}), GP_THIN_ARCHIVE_MAGIC))
        TRY(gp_archive_fill(name, &input->data, &size));
    TRY(gp_image_check(input->data, size, name, link->target.architecture, &input->image));
    BAD_IMAGE_UNLESS(input->image.format != GP_TILE_IR, "%s is Tile IR, which can be loaded but not linked", name);
    link->notes.is_final = false;
    TRY(gp_image_visit_parts(&input->image, read_part, &link->notes));
    input->image.is_final |= link->notes.is_final; /* which a compressed cubin shows only now */
    return GPUC_OK;
}

gpuc_status gp_link_begin(struct gp_link_job *link, struct gp_target target, const gpuc_source *inputs, size_t count,
                          const gpuc_module_desc *desc)
{
    REQUIRE(inputs && count, "there are no inputs to link");
    CHECK(count <= GPUC_MAX_LINK_INPUTS, GPUC_ERROR_LIMIT, "there are %zu inputs, and the limit is %d", count,
          GPUC_MAX_LINK_INPUTS);
    link->target = target;
    TRY(gp_jit_create(desc, &link->jit));
    ALLOCATE(link->inputs, count);
    bool has_code = false;
    for (size_t i = 0; i < count; i++) {
        TRY(read_input(link, &inputs[i]));
        const struct gp_image *image = &link->inputs[i].image;
        link->uses_lto |= image->needs_lto || (image->has_lto && link->jit->prefers_lto);
        has_code |= image->has_code || image->has_lto;
        if (!image->has_code && !image->has_lto && *image->targets && !*link->left_out.text)
            snprintf(link->left_out.text, sizeof link->left_out.text, "; %.*s", (int)sizeof link->left_out.text - 3,
                     gp_remark_on_targets(image).text);
    }
    /* The driver would make an empty module of them. */
    BAD_IMAGE_UNLESS(has_code, "no input has code for sm_%d%s", target.architecture, link->left_out.text);
    return GPUC_OK;
}

void gp_link_end(struct gp_link_job *link)
{
    while (link->input_count)
        free(link->inputs[--link->input_count].data);
    free(link->inputs);
    gp_notes_clear(&link->notes);
    free(link->jit);
    free(link->cubin);
}

gpuc_status gp_link_add_inputs(struct gp_link_job *link, void *linker, gp_link_add_fn add)
{
    for (size_t i = 0; i < link->input_count; i++) {
        const struct gp_image *image = &link->inputs[i].image;
        if (image->fatbin_count < 2 || image->format == GP_ARCHIVE) {
            TRY(add(link, linker, image, image->format, image->bytes));
            continue;
        }
        for (struct gp_bytes rest = image->fatbins, fatbin; gp_fatbins_next(&rest, &fatbin);)
            TRY(add(link, linker, image, GP_FATBIN, fatbin));
    }
    return GPUC_OK;
}

gpuc_status gp_link_failed(const struct gp_link_job *link, const char *call, int result)
{
    const char *log = link->jit->error_log;
    gp_report_driver(GPUC_ERROR_BAD_IMAGE, call, result, "the inputs do not link%s%s:\n%s", link->left_out.text,
                     gp_remark_on_runtime(log), log);
    return GPUC_ERROR_BAD_IMAGE;
}

static void destroy_linker(CUlinkState *linker)
{
    if (*linker)
        RAW(cuLinkDestroy, *linker);
}

static gpuc_status add_to_driver(struct gp_link_job *link, void *linker, const struct gp_image *image,
                                 enum gp_format format, struct gp_bytes bytes)
{
    static const CUjitInputType types[] = {
        [GP_PTX] = CU_JIT_INPUT_PTX,       [GP_CUBIN] = CU_JIT_INPUT_CUBIN,     [GP_FATBIN] = CU_JIT_INPUT_FATBINARY,
        [GP_OBJECT] = CU_JIT_INPUT_OBJECT, [GP_ARCHIVE] = CU_JIT_INPUT_LIBRARY,
    };
    CUresult result =
        RAW(cuLinkAddData, linker, types[format], (void *)bytes.data, bytes.size, image->name, 0, NULL, NULL);
    if (result == CUDA_ERROR_NO_BINARY_FOR_GPU && image->has_code) {
        gp_report_driver(GPUC_ERROR_BAD_IMAGE, "cuLinkAddData", result, GP_NOT_RELOCATABLE, image->name);
        return GPUC_ERROR_BAD_IMAGE;
    }
    return gp_jit_explain(result, "cuLinkAddData", image, link->jit->error_log);
}

static gpuc_status run_driver(struct gp_link_job *link, struct gp_context *context)
{
    struct gp_jit *jit = link->jit;
    IN_CONTEXT(context);
    GP_CLEANUP(destroy_linker) CUlinkState linker = NULL;
    TRY(CU(cuLinkCreate, jit->count, jit->options, jit->values, &linker));
    TRY(gp_link_add_inputs(link, linker, add_to_driver));
    void *cubin;
    CUresult result = RAW(cuLinkComplete, linker, &cubin, &link->cubin_size);
    if (result != CUDA_SUCCESS && *jit->error_log)
        return gp_link_failed(link, "cuLinkComplete", result);
    TRY(gp_driver_check(result, "cuLinkComplete"));
    TRY(gp_image_copy(cubin, link->cubin_size, "the linked cubin", &link->cubin));
    return gp_signatures_append(&link->cubin, &link->cubin_size, &link->notes);
}

/* With no context, the module only holds the cubin. */
static gpuc_status publish(const struct gp_link_job *link, struct gp_context *context, gpuc_module *out)
{
    OWNED(struct gp_module) module = NULL;
    TRY(gp_module_create(context, &module));
    TRY(gp_module_keep_image(module, link->cubin, link->cubin_size));
    TRY(gp_module_keep_results(module, link->jit));
    if (context)
        TRY(gp_module_load_built(module, link->cubin, link->cubin_size, "the linked cubin"));
    module->left_out = link->left_out;
    return gp_handle_publish(&module, &out->id);
}

gpuc_status gpuc_module_link(gpuc_context handle, const gpuc_source *inputs, size_t input_count,
                             const gpuc_module_desc *desc, gpuc_module *out)
{
    OUTPUT(out);
    RESOLVE(context, context, handle);
    GP_CLEANUP(gp_link_end) struct gp_link_job link = {0};
    TRY(gp_link_begin(&link, (struct gp_target){.architecture = context->architecture}, inputs, input_count, desc));
    TRY(link.uses_lto ? gp_nvjitlink_run(&link, cu.version / 1000, NULL) : run_driver(&link, context));
    return publish(&link, context, out);
}

gpuc_status gpuc_module_link_for(const char *architecture, const gpuc_source *inputs, size_t input_count,
                                 const gpuc_module_desc *desc, gpuc_module *out)
{
    OUTPUT(out);
    TRY(gp_guard());
    struct gp_target target;
    TRY(gp_target_read(architecture, &target));
    REQUIRE(target.code == GP_MACHINE_CODE, "a link gives a cubin, so it is for sm_%d, not for %s", target.architecture,
            architecture);
    GP_CLEANUP(gp_link_end) struct gp_link_job link = {.is_named = true};
    TRY(gp_link_begin(&link, target, inputs, input_count, desc));
    TRY(gp_nvjitlink_run(&link, GP_NEWEST_TOOLKIT, NULL));
    return publish(&link, NULL, out);
}
