/* Finding kernels, and what a launch will need to know about them. */
#include "base/hash.h"
#include "compute/module.h"
#include "core/batch_hook.h"
#include "core/scope.h"
#include "core/wait_idle.h"

#include <gpuc/launch.h>
#include <gpuc/native.h>
#include <string.h>

static void finalize_kernel(void *object)
{
    struct gp_kernel *kernel = object;
    free(kernel->name);
    free(kernel->params);
    if (kernel->is_wrapped)
        FLUSH_BATCHES(.frees_on = GP_DEVICE_BIT(kernel->context->device));
}

static const struct gp_class kernel_class = {GP_KERNEL, sizeof(struct gp_kernel), finalize_kernel};

static int by_name(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static bool can_list(void)
{
    return HAS(cuModuleGetFunctionCount) && HAS(cuModuleEnumerateFunctions) && HAS(cuFuncGetName);
}

/* The caller frees the array, also after a failure; the names are the driver's. */
static gpuc_status list_names(const struct gp_module *module, const char ***names, unsigned *count)
{
    NEED(cuModuleGetFunctionCount, "listing kernels");
    NEED(cuModuleEnumerateFunctions, "listing kernels");
    NEED(cuFuncGetName, "listing kernels");
    TRY(CU(cuModuleGetFunctionCount, count, module->native));
    if (!*count)
        return GPUC_OK;
    AUTO_FREE CUfunction *functions = NULL;
    ALLOCATE(functions, *count);
    ALLOCATE(*names, *count);
    TRY(CU(cuModuleEnumerateFunctions, functions, *count, module->native));
    for (unsigned i = 0; i < *count; i++)
        TRY(CU(cuFuncGetName, &(*names)[i], functions[i]));
    qsort(*names, *count, sizeof **names, by_name);
    return GPUC_OK;
}

/* The driver loads a relocatable cubin, and leaves out the kernels that only a linker can complete. */
static gpuc_status needs_linking(const struct gp_module *module, const char *name)
{
    const char *undefined = module->undefined;
    return FAIL(GPUC_ERROR_BAD_IMAGE,
                "kernel \"%s\" is relocatable code, as from nvcc -rdc=true, and needs linking, with "
                "gpuc_module_link()%s%s%s",
                name, gp_remark_on_runtime(undefined), *undefined ? ". Undefined: " : "", undefined);
}

/* An old driver cannot list them, and the image can. Call with the module locked. */
static gpuc_status read_source_names(struct gp_module *module)
{
    AUTO_FREE const char **symbols = NULL;
    unsigned listed = 0;
    size_t noted = 0;
    if (module->kernel_names.is_read)
        return GPUC_OK;
    TRY(can_list() ? list_names(module, &symbols, &listed) : gp_name_map_list(&module->notes.sizes, &symbols, &noted));
    return gp_source_names_read(&module->kernel_names, symbols, listed + noted);
}

/* Gives null unless it is the name of a kernel, in the image or in the source. */
static gpuc_status find_symbol(struct gp_module *module, const char *name, const char **symbol)
{
    LOCK(&module->lock);
    TRY(read_source_names(module));
    return gp_source_names_find(&module->kernel_names, name, "kernels", symbol);
}

static gpuc_status no_such_kernel(const struct gp_module *module, const char *name)
{
    const struct gp_source_names *names = &module->kernel_names;
    for (size_t i = 0; i < names->count; i++)
        if (strcmp(names->items[i].symbol, name) == 0)
            return needs_linking(module, name);
    char list[GP_MESSAGE_SIZE] = "; with no image to read, finding it by its C++ name needs a driver for CUDA 12.4";
    if (can_list() || module->notes.has_code)
        gp_source_names_list(names, name, list);
    bool may_need_link = *module->undefined && !can_list();
    return FAIL(GPUC_ERROR_NOT_FOUND, "the module has no kernel \"%s\"%s%s%s%s", name, module->left_out.text,
                may_need_link ? ", or needs linking with what defines " : "", may_need_link ? module->undefined : "",
                list);
}

/* Gives a null handle if the driver has no such symbol. */
static gpuc_status find_kernel(struct gp_module *module, const char *name, gpuc_kernel *out)
{
    LOCK(&module->lock);
    uint64_t key = gp_hash_text(name, strlen(name));
    for (struct gp_table_link *link = NULL; (link = gp_table_find(&module->kernels_by_name, key, link));) {
        const struct gp_kernel *known = GP_OWNER(struct gp_kernel, by_name, link);
        if (strcmp(known->name, name) == 0) {
            out->id = known->id;
            return GPUC_OK;
        }
    }

    OWNED(struct gp_kernel) kernel = NULL;
    TRY(gp_object_create(&kernel_class, module, &kernel));
    kernel->context = module->context;
    TRY(gp_copy_text(name, &kernel->name));
    TRY(FLUSH_BATCHES(.waits_for = module->context));
    /* This call also loads the code, which a first launch would otherwise do, at the risk of a deadlock. */
    CUresult result = RAW(cuModuleGetFunction, &kernel->native, module->native, name);
    if (result == CUDA_ERROR_NOT_FOUND)
        return GPUC_OK;
    TRY(gp_driver_check(result, "cuModuleGetFunction"));
    TRY(gp_kernel_read_params(kernel, &module->notes));
    const struct gp_shape *shape = gp_name_map_find(&module->notes.shapes, name);
    kernel->shape = shape ? *shape : (struct gp_shape){0};
    kernel->knows_shape = module->notes.has_code;
    TRY(gp_kernel_read_limits(kernel));
    if (module->notes.has_code && !module->kernels)
        TRY(gp_module_place_variables(module));
    kernel->variables = module->notes.has_code ? &module->variables : NULL;
    struct gp_kernel *added = kernel;
    TRY(gp_handle_publish(&kernel, &out->id));
    added->id = out->id;
    added->next = module->kernels;
    module->kernels = added;
    gp_table_add(&module->kernels_by_name, &added->by_name, key);
    return GPUC_OK;
}

gpuc_status gpuc_module_get_kernel(gpuc_module handle, const char *name, gpuc_kernel *out)
{
    OUTPUT(out);
    RESOLVE(module, module, handle);
    REQUIRE(name && *name, "the kernel's name is null or empty");
    TRY(gp_module_require_loaded(module));
    IN_CONTEXT(module->context);
    name = gp_module_symbol(module, name);
    /* Where the image can be read, the driver is not asked for a name that it would refuse. */
    bool is_asked = !module->notes.has_code || gp_name_map_find(&module->notes.sizes, name);
    if (is_asked)
        TRY(find_kernel(module, name, out));
    if (out->id)
        return GPUC_OK;
    const char *symbol;
    TRY(find_symbol(module, name, &symbol));
    name = symbol ? symbol : name;
    if (symbol || (!is_asked && !can_list()))
        TRY(find_kernel(module, name, out));
    return out->id ? GPUC_OK : no_such_kernel(module, name);
}

gpuc_status gpuc_module_list_kernels(gpuc_module handle, gpuc_kernel *kernels, size_t capacity, size_t *count)
{
    OUTPUT(count);
    REQUIRE(kernels || !capacity, "`kernels` is a null pointer");
    for (size_t i = 0; i < capacity; i++)
        kernels[i].id = 0;
    RESOLVE(module, module, handle);
    TRY(gp_module_require_loaded(module));
    IN_CONTEXT(module->context);
    AUTO_FREE const char **names = NULL;
    unsigned total = 0;
    TRY(list_names(module, &names, &total));
    for (size_t i = 0; i < total && i < capacity; i++) {
        gpuc_status status = find_kernel(module, names[i], &kernels[i]);
        status = status || kernels[i].id ? status : needs_linking(module, names[i]);
        if (status != GPUC_OK) {
            memset(kernels, 0, i * sizeof *kernels);
            return status;
        }
    }
    *count = total;
    return GPUC_OK;
}

gpuc_status gpuc_kernel_wrap(gpuc_context handle, CUfunction native, gpuc_kernel *out)
{
    OUTPUT(out);
    RESOLVE(context, context, handle);
    REQUIRE_POINTER(native);
    IN_CONTEXT(context);
    OWNED(struct gp_kernel) kernel = NULL;
    TRY(gp_object_create(&kernel_class, context, &kernel));
    kernel->context = context;
    kernel->native = native;
    const char *name = "a wrapped kernel";
    if (HAS(cuFuncGetName))
        TRY(CU(cuFuncGetName, &name, native));
    TRY(gp_copy_text(name, &kernel->name));
    TRY(FLUSH_BATCHES(.waits_for = context));
    if (HAS(cuFuncLoad))
        TRY(CU(cuFuncLoad, native));
    TRY(gp_kernel_read_params(kernel, NULL));
    TRY(gp_kernel_read_limits(kernel));
    kernel->is_wrapped = true;
    struct gp_kernel *published = kernel;
    TRY(gp_handle_publish(&kernel, &out->id));
    published->id = out->id;
    return GPUC_OK;
}

gpuc_status gpuc_kernel_destroy(gpuc_kernel handle)
{
    if (!handle.id)
        return GPUC_OK;
    RESOLVE(kernel, kernel, handle);
    REQUIRE(kernel->is_wrapped, "%s is not a wrapper, and goes with its module", kernel->name);
    return gp_handle_destroy(handle.id, GP_KERNEL);
}

gpuc_status gpuc_kernel_get_native(gpuc_kernel handle, CUfunction *native)
{
    OUTPUT(native);
    RESOLVE(kernel, kernel, handle);
    *native = kernel->native;
    return GPUC_OK;
}
