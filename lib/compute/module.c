#include "compute/module.h"

#include "core/reclaim.h"
#include "core/scope.h"
#include "core/wait_idle.h"

#include <elf.h>
#include <gpuc/compile.h>
#include <gpuc/native.h>

static void finalize_module(void *object)
{
    struct gp_module *module = object;
    free(module->log);
    free(module->image);
    free(module->results);
    gp_name_map_clear(&module->symbols);
    gp_notes_clear(&module->notes);
    gp_source_names_clear(&module->kernel_names);
    gp_source_names_clear(&module->variable_names);
    pthread_mutex_destroy(&module->lock);
    if (module->is_wrapped)
        FLUSH_BATCHES(.frees_on = GP_DEVICE_BIT(module->context->device));
    if (!module->native || module->is_wrapped)
        return;
    IN_CONTEXT_TO_FREE(module->context);
    gp_context_wait_idle(module->context); /* nothing promises that the driver waits */
    CU(cuModuleUnload, module->native);
}

static const struct gp_class module_class = {GP_MODULE, sizeof(struct gp_module), finalize_module};

gpuc_status gp_module_create(struct gp_context *context, struct gp_module **out)
{
    TRY(gp_object_create(&module_class, context, out));
    pthread_mutex_init(&(*out)->lock, NULL);
    (*out)->context = context;
    return GPUC_OK;
}

gpuc_status gp_module_keep_image(struct gp_module *module, const char *data, size_t size)
{
    module->image_size = size;
    return gp_image_copy(data, size, "the image", &module->image);
}

gpuc_status gp_module_keep_results(struct gp_module *module, const struct gp_jit *jit)
{
    if (jit->count > jit->first_given)
        ALLOCATE(module->results, jit->count - jit->first_given);
    for (unsigned i = jit->first_given; i < jit->count; i++)
        module->results[module->result_count++] = (struct gp_jit_result){jit->options[i], gp_jit_value(jit, i)};
    return gp_copy_text(jit->info_log, &module->log);
}

static gpuc_status load_image(struct gp_module *module, const struct gp_image *image, struct gp_jit *jit)
{
    TRY(gp_image_require_loadable(image));
    TRY(gp_notes_read(&module->notes, image, module->undefined));
    module->left_out = gp_remark_on_fatbins(image);

    IN_CONTEXT(module->context);
    TRY(gp_prepare_to_load_module(module->context));
    CUmodule native = NULL;
    CUresult result =
        RECLAIMING(GP_DEVICE_BIT(module->context->device), GP_RECLAIM_AT_ONCE,
                   RAW(cuModuleLoadDataEx, &native, image->bytes.data, jit->count, jit->options, jit->values));
    TRY(gp_jit_explain(result, "cuModuleLoadDataEx", image, jit->error_log));
    module->native = native;
    return GPUC_OK;
}

gpuc_status gp_module_load_built(struct gp_module *module, char *data, size_t size, const char *name)
{
    AUTO_FREE struct gp_jit *jit = NULL;
    TRY(gp_jit_create(NULL, &jit));
    int architecture = module->context->architecture;
    struct gp_image image = {.name = name, .architecture = architecture, .bytes = {data, size}, .has_code = true};
    /* What a driver links is its own affair, unless it is in a format that we know. */
    if (GP_STARTS_WITH(image.bytes, ELFMAG) || strlen(data) + 1 >= size)
        TRY(gp_image_check(data, size, name, architecture, &image));
    return load_image(module, &image, jit);
}

gpuc_status gp_module_require_loaded(const struct gp_module *module)
{
    CHECK(module->context, GPUC_ERROR_INVALID_STATE,
          "the module was built for a named architecture, and is not loaded; load what gpuc_module_get_image() gives");
    BAD_IMAGE_UNLESS(module->native,
                     "the module needs linking; give what gpuc_module_get_image() gives to gpuc_module_link()%s:\n%s",
                     gp_remark_on_runtime(module->undefined), module->undefined);
    return GPUC_OK;
}

const char *gp_module_symbol(struct gp_module *module, const char *name)
{
    const char *symbol = gp_name_map_find(&module->symbols, name);
    return symbol ? symbol : name;
}

static gpuc_status load(struct gp_context *context, char *data, size_t size, const char *name,
                        const gpuc_module_desc *desc, gpuc_module *out)
{
    AUTO_FREE struct gp_jit *jit = NULL;
    TRY(gp_jit_create(desc, &jit));
    REQUIRE(!jit->prefers_lto, "GPUC_MODULE_LTO is for gpuc_module_link(), which takes a single input too");
    struct gp_image image;
    TRY(gp_image_check(data, size, name, context->architecture, &image));
    OWNED(struct gp_module) module = NULL;
    TRY(gp_module_create(context, &module));
    TRY(load_image(module, &image, jit));
    TRY(gp_module_keep_results(module, jit));
    return gp_handle_publish(&module, &out->id);
}

gpuc_status gpuc_module_load(gpuc_context handle, const void *data, size_t size, const gpuc_module_desc *desc,
                             gpuc_module *out)
{
    OUTPUT(out);
    RESOLVE(context, context, handle);
    REQUIRE_POINTER(data);
    /* A fatbin has its own lengths and is never changed, so an aligned one needs no copy. */
    bool is_usable = size <= GPUC_MAX_IMAGE_SIZE && (uintptr_t)data % sizeof(uint64_t) == 0 &&
                     GP_STARTS_WITH(((struct gp_bytes){data, size}), GP_FATBIN_MAGIC);
    AUTO_FREE char *copy = NULL;
    if (!is_usable)
        TRY(gp_image_copy(data, size, "the image", &copy));
    return load(context, is_usable ? (char *)data : copy, size, "the image", desc, out);
}

gpuc_status gpuc_module_load_file(gpuc_context handle, const char *path, const gpuc_module_desc *desc, gpuc_module *out)
{
    OUTPUT(out);
    RESOLVE(context, context, handle);
    REQUIRE_POINTER(path);
    AUTO_FREE char *data = NULL;
    size_t size = 0;
    TRY(gp_source_read(&(gpuc_source){.name = path}, path, &data, &size));
    return load(context, data, size, path, desc, out);
}

gpuc_status gpuc_module_wrap(gpuc_context handle, CUmodule native, gpuc_module *out)
{
    OUTPUT(out);
    RESOLVE(context, context, handle);
    REQUIRE_POINTER(native);
    OWNED(struct gp_module) module = NULL;
    TRY(gp_module_create(context, &module));
    module->native = native;
    module->is_wrapped = true;
    TRY(gp_copy_text("", &module->log));
    return gp_handle_publish(&module, &out->id);
}

gpuc_status gpuc_module_destroy(gpuc_module handle)
{
    OWNED(struct gp_module) module = NULL;
    TRY(gp_handle_take(handle.id, GP_MODULE, &module));
    while (module && module->kernels) {
        uint64_t kernel = module->kernels->id;
        gp_table_remove(&module->kernels_by_name, &module->kernels->by_name);
        module->kernels = module->kernels->next;
        gp_handle_destroy(kernel, GP_KERNEL);
    }
    return GPUC_OK;
}

gpuc_status gpuc_module_get_native(gpuc_module handle, CUmodule *native)
{
    OUTPUT(native);
    RESOLVE(module, module, handle);
    TRY(gp_module_require_loaded(module));
    *native = module->native;
    return GPUC_OK;
}

gpuc_status gpuc_module_get_log(gpuc_module handle, const char **log)
{
    OUTPUT(log);
    RESOLVE(module, module, handle);
    *log = module->log;
    return GPUC_OK;
}

gpuc_status gpuc_module_get_image(gpuc_module handle, const void **data, size_t *size)
{
    OUTPUT(data);
    OUTPUT(size);
    RESOLVE(module, module, handle);
    REQUIRE(module->image,
            "the module was loaded, not linked or compiled; gpuc_module_link() takes a single input too");
    *data = module->image;
    *size = module->image_size;
    return GPUC_OK;
}

gpuc_status gpuc_module_get_jit_option(gpuc_module handle, uint64_t option, double *value)
{
    OUTPUT(value);
    RESOLVE(module, module, handle);
    for (size_t i = module->result_count; i--;)
        if (module->results[i].option == option) {
            *value = module->results[i].value;
            return GPUC_OK;
        }
    return FAIL(GPUC_ERROR_NOT_FOUND, "JIT option %llu was not among the options in the module's desc",
                (unsigned long long)option);
}

gpuc_status gpuc_module_get_lowered_name(gpuc_module handle, const char *expression, const char **name)
{
    OUTPUT(name);
    RESOLVE(module, module, handle);
    REQUIRE_POINTER(expression);
    *name = gp_name_map_find(&module->symbols, expression);
    CHECK(*name, GPUC_ERROR_NOT_FOUND, "\"%s\" was not among the expressions that the module was compiled with",
          expression);
    return GPUC_OK;
}
