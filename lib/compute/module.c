#include "compute/module.h"

#include "core/wait_idle.h"
#include "memory/buffer.h"

#include <gpuc/native.h>
#include <string.h>

static void finalize_module(void *object)
{
    struct gp_module *module = object;
    free(module->log);
    free(module->image);
    for (size_t i = 0; i < module->alias_count; i++) {
        free(module->aliases[i].expression);
        free(module->aliases[i].symbol);
    }
    free(module->aliases);
    pthread_mutex_destroy(&module->lock);
    if (!module->native)
        return;
    IN_CONTEXT_TO_FREE(module->context);
    gp_context_wait_idle(module->context); /* nothing promises that the driver waits */
    CU(cuModuleUnload, module->native);
}

static const struct gp_class module_class = {GP_MODULE, sizeof(struct gp_module), finalize_module};

static gpuc_status create(struct gp_context *context, const struct gp_image *image, const char *name,
                          struct gp_jit *jit, struct gp_module **out)
{
    IN_CONTEXT(context);
    TRY(gp_object_create(&module_class, context, out));
    struct gp_module *module = *out;
    pthread_mutex_init(&module->lock, NULL);
    module->context = context;
    TRY(gp_prepare_to_load_module(context));
    CUmodule native = NULL;
    CUresult result = RAW(cuModuleLoadDataEx, &native, image->start, jit->count, jit->options, jit->values);
    TRY(gp_jit_explain(result, "cuModuleLoadDataEx", context, image, name, jit->error_log));
    module->native = native;
    return GPUC_OK;
}

gpuc_status gp_module_create_built(struct gp_context *context, const char *data, size_t size, const char *name,
                                   const char *log, struct gp_module **out)
{
    AUTO_FREE struct gp_jit *jit = NULL;
    TRY(gp_jit_create(NULL, &jit));
    TRY(create(context, &(struct gp_image){.start = data, .targets = "another architecture"}, name, jit, out));
    (*out)->image_size = size;
    TRY(gp_image_copy(data, size, name, &(*out)->image));
    return gp_copy_text(log, &(*out)->log);
}

const char *gp_module_symbol(const struct gp_module *module, const char *name)
{
    for (size_t i = 0; i < module->alias_count; i++)
        if (strcmp(module->aliases[i].expression, name) == 0)
            return module->aliases[i].symbol;
    return name;
}

static gpuc_status load(struct gp_context *context, char *data, size_t size, const char *name,
                        const gpuc_module_desc *desc, gpuc_module *out)
{
    AUTO_FREE struct gp_jit *jit = NULL;
    TRY(gp_jit_create(desc, &jit));
    struct gp_image image;
    TRY(gp_image_check(data, size, name, &image));
    OWNED(struct gp_module) module = NULL;
    TRY(create(context, &image, name, jit, &module));
    TRY(gp_copy_text(jit->info_log, &module->log));
    return gp_handle_publish(&module, &out->id);
}

gpuc_status gpuc_module_load(gpuc_context handle, const void *data, size_t size, const gpuc_module_desc *desc,
                             gpuc_module *out)
{
    OUTPUT(out);
    RESOLVE(context, context, handle);
    REQUIRE_POINTER(data);
    AUTO_FREE char *copy = NULL;
    TRY(gp_image_copy(data, size, "the image", &copy));
    return load(context, copy, size, "the image", desc, out);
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

gpuc_status gpuc_buffer_create_from_global(gpuc_module handle, const char *name, gpuc_buffer *out)
{
    OUTPUT(out);
    RESOLVE(module, module, handle);
    REQUIRE_POINTER(name);
    IN_CONTEXT(module->context);
    CUdeviceptr address;
    size_t size;
    TRY_CU_EXPLAINED(
        cuModuleGetGlobal, (&address, &size, module->native, gp_module_symbol(module, name)), CUDA_ERROR_NOT_FOUND,
        GPUC_ERROR_NOT_FOUND,
        "the module has no __device__ or __constant__ variable \"%s\"; one in a namespace has a mangled name", name);
    OWNED(struct gp_buffer) buffer = NULL;
    TRY(gp_buffer_view(module, module->context, GPUC_MEMORY_DEVICE, address, size, &buffer));
    return gp_handle_publish(&buffer, &out->id);
}
