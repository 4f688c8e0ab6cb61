/* A library belongs to no context. It becomes a module in each context that uses it, when that first does. */
#include "module.h"

static CUresult load(CUlibrary *out, const void *image, const char *path, CUjit_option *jit_options, void **jit_values,
                     unsigned jit_count, const CUlibraryOption *options, void **values, unsigned option_count)
{
    ENTER(0);
    struct jit_log log = {0};
    VALID(values || !option_count);
    TRY(sim_read_jit_options(jit_count, jit_options, jit_values, &log));
    VALID(out && (options || !option_count));
    for (unsigned i = 0; i < option_count; i++)
        VALID(options[i] < CU_LIBRARY_NUM_OPTIONS);
    struct sources sources = {0};
    struct ptx_program *program;
    CUresult result = sim_build_image(image, path, log, &sources, &program);
    if (result != CUDA_SUCCESS) {
        sim_free_sources(&sources);
        return result;
    }
    CUlibrary library = *out = sim_new(sizeof *library, NULL);
    library->sources = sources;
    library->program = program;
    return sim_new_module(program, NULL, library, &library->outlines[0]);
}

API(cuLibraryLoadData, 12000, CUlibrary *out, const void *image, CUjit_option *jit_options, void **jit_values,
    unsigned jit_count, CUlibraryOption *options, void **values, unsigned count)
{
    return load(out, image, NULL, jit_options, jit_values, jit_count, options, values, count);
}

API(cuLibraryLoadFromFile, 12000, CUlibrary *out, const char *path, CUjit_option *jit_options, void **jit_values,
    unsigned jit_count, CUlibraryOption *options, void **values, unsigned count)
{
    return load(out, NULL, path, jit_options, jit_values, jit_count, options, values, count);
}

/* Those of contexts that have ended. */
static void forget_dead_modules(CUlibrary library)
{
    for (size_t i = library->module_count; i-- > 0;)
        if (!library->modules[i]->object.alive)
            library->modules[i] = library->modules[--library->module_count];
}

API(cuLibraryUnload, 12000, CUlibrary library)
{
    ENTER(GIVES_BACK | UNSAFE);
    TRY(sim_use(library));
    library->object.alive = false; /* so that no other thread changes its modules during the waits */
    for (size_t i = 0; i < library->module_count; i++)
        if (library->modules[i]->object.alive)
            sim_wait_context(library->modules[i]->object.context);
    sim_interrupt_kernels(); /* which another thread may have launched meanwhile */
    forget_dead_modules(library);
    while (library->module_count)
        sim_unload_module(library->modules[--library->module_count]);
    for (int device = 0; device < sim_device_count; device++)
        if (library->outlines[device])
            sim_unload_module(library->outlines[device]);
    sim_free_managed_variables(library);
    sim_free_sources(&library->sources);
    ptx_program_free(library->program);
    free(library->modules);
    return CUDA_SUCCESS;
}

static CUresult find_module(CUlibrary library, CUcontext context, CUmodule *out)
{
    TRY(sim_use(library));
    CHECK(context, CUDA_ERROR_INVALID_CONTEXT);
    forget_dead_modules(library);
    struct ptx_program *program = library->program;
    for (size_t i = 0; i < library->module_count; i++) {
        if (library->modules[i]->object.context == context) {
            *out = library->modules[i];
            return CUDA_SUCCESS;
        }
        if (library->modules[i]->program == library->program)
            program = NULL;
    }
    if (!program)
        TRY(sim_build(library->sources.list, library->sources.count, true, (struct jit_log){0}, &program));
    TRY(sim_new_module(program, context, library, out));
    PTX_APPEND(library->modules, library->module_count, *out);
    CUmodule outline = library->outlines[context->device];
    for (size_t i = 0; outline && i < outline->kernel_count; i++) {
        struct CUfunc_st *kernel = &(*out)->kernels[i], fresh = *kernel;
        *kernel = outline->kernels[i];
        kernel->module = fresh.module;
        kernel->symbol = fresh.symbol;
        kernel->code = NULL;
        kernel->is_loaded = false;
    }
    return CUDA_SUCCESS;
}

/* The same kernel in another of its library's modules. */
static CUfunction twin_in(CUmodule module, CUfunction kernel)
{
    return &module->kernels[kernel - kernel->module->kernels];
}

CUresult sim_resolve_kernel(CUfunction *kernel, CUcontext context)
{
    CHECK(*kernel, CUDA_ERROR_INVALID_HANDLE);
    CUmodule module = (*kernel)->module;
    TRY(sim_use(module));
    if (!module->object.context) {
        TRY(find_module(module->library, context, &module));
        *kernel = twin_in(module, *kernel);
        (*kernel)->is_loaded = true;
    }
    return CUDA_SUCCESS;
}

CUkernel sim_handle_of(CUfunction kernel)
{
    CUlibrary library = kernel->module->library;
    return library ? (CUkernel)twin_in(library->outlines[0], kernel) : NULL;
}

API(cuLibraryGetModule, 12000, CUmodule *out, CUlibrary library)
{
    ENTER(NEEDS_CONTEXT);
    VALID(out);
    return find_module(library, sim_current(), out);
}

API(cuLibraryGetKernel, 12000, CUkernel *out, CUlibrary library, const char *name)
{
    ENTER(0);
    CUfunction kernel;
    VALID(out);
    TRY(sim_use(library));
    TRY(sim_find_kernel(library->outlines[0], name, &kernel));
    *out = (CUkernel)kernel;
    return CUDA_SUCCESS;
}

API(cuLibraryGetKernelCount, 12040, unsigned *count, CUlibrary library)
{
    ENTER(0);
    VALID(count);
    TRY(sim_use(library));
    *count = library->outlines[0]->kernel_count;
    return CUDA_SUCCESS;
}

API(cuLibraryEnumerateKernels, 12040, CUkernel *kernels, unsigned count, CUlibrary library)
{
    ENTER(0);
    VALID(kernels);
    TRY(sim_use(library));
    for (size_t i = 0; i < library->outlines[0]->kernel_count && i < count; i++)
        kernels[i] = (CUkernel)&library->outlines[0]->kernels[i];
    return CUDA_SUCCESS;
}

API(cuLibraryGetGlobal, 12000, CUdeviceptr *address, size_t *size, CUlibrary library, const char *name)
{
    ENTER(NEEDS_CONTEXT);
    CUmodule module;
    VALID(address || size);
    TRY(find_module(library, sim_current(), &module));
    return sim_find_variable(module, name, false, address, size);
}

API(cuLibraryGetManaged, 12000, CUdeviceptr *address, size_t *size, CUlibrary library, const char *name)
{
    ENTER(sim_current() ? NEEDS_CONTEXT : 0);
    VALID(address || size);
    TRY(sim_use(library));
    CUmodule module = library->outlines[0];
    TRY(sim_current() ? find_module(library, sim_current(), &module) : sim_place_managed_variables(library));
    return sim_find_variable(module, name, true, address, size);
}

/* The kernel that the handle stands for, with its attributes on the device. */
static CUresult on_device(CUkernel handle, CUdevice device, CUfunction *out)
{
    CUfunction kernel = (CUfunction)handle;
    CHECK(kernel && !kernel->module->object.context, CUDA_ERROR_INVALID_HANDLE);
    CUlibrary library = kernel->module->library;
    TRY(sim_use(library));
    DEVICE(device);
    if (!library->outlines[device])
        TRY(sim_new_module(library->program, NULL, library, &library->outlines[device]));
    *out = twin_in(library->outlines[device], kernel);
    return CUDA_SUCCESS;
}

API(cuKernelGetFunction, 12000, CUfunction *out, CUkernel handle)
{
    ENTER(NEEDS_CONTEXT);
    VALID(out);
    TRY(on_device(handle, 0, out));
    return sim_resolve_kernel(out, sim_current());
}

API(cuKernelGetLibrary, 12050, CUlibrary *out, CUkernel handle)
{
    ENTER(0);
    CUfunction kernel;
    VALID(out);
    TRY(on_device(handle, 0, &kernel));
    *out = kernel->module->library;
    return CUDA_SUCCESS;
}

API(cuKernelGetName, 12030, const char **name, CUkernel handle)
{
    ENTER(0);
    CUfunction kernel;
    VALID(name && handle);
    TRY(on_device(handle, 0, &kernel));
    *name = kernel->symbol->name;
    return CUDA_SUCCESS;
}

API(cuKernelGetParamInfo, 12040, CUkernel handle, size_t index, size_t *offset, size_t *size)
{
    ENTER(0);
    CUfunction kernel;
    TRY(on_device(handle, 0, &kernel));
    return sim_describe_parameter(kernel, index, offset, size);
}

API(cuKernelGetAttribute, 12000, int *value, CUfunction_attribute attribute, CUkernel handle, CUdevice device)
{
    ENTER(0);
    CUfunction kernel;
    TRY(on_device(handle, device, &kernel));
    return sim_get_function_attribute(kernel, attribute, value);
}

API(cuKernelSetAttribute, 12000, CUfunction_attribute attribute, int value, CUkernel handle, CUdevice device)
{
    ENTER(0);
    CUfunction kernel;
    TRY(on_device(handle, device, &kernel));
    TRY(sim_set_function_attribute(kernel, attribute, value));
    CUlibrary library = kernel->module->library;
    forget_dead_modules(library);
    for (size_t i = 0; i < library->module_count; i++) {
        CUfunction function = twin_in(library->modules[i], kernel);
        if (function->module->object.context->device == device && !(function->own_attributes >> attribute & 1))
            TRY(sim_set_function_attribute(function, attribute, value));
    }
    return CUDA_SUCCESS;
}

API(cuKernelSetCacheConfig, 12000, CUkernel handle, CUfunc_cache preference, CUdevice device)
{
    ENTER(0); /* there is no cache to divide */
    VALID(preference <= CU_FUNC_CACHE_PREFER_EQUAL);
    return on_device(handle, device, &(CUfunction){NULL});
}
