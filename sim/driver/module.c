#include "module.h"

#include <sys/mman.h>

static CUmodule modules;

/* A target with the suffix 'a' is for its own architecture alone, and one with 'f' for the rest of its family too. */
static bool runs_target(struct target target)
{
    unsigned own = sim_settings[SETTING_CAPABILITY];
    return target.suffix == 'a' ? target.number == own
                                : target.number <= own && (!target.suffix || target.number / 10 == own / 10);
}

/* PTX 8.4 came with CUDA 12.4, and 9.0 with 13.0. */
static CUresult parse(struct ptx_program *program, const struct source *source, struct jit_log log)
{
    program->version = 0;
    bool is_valid = ptx_parse(program, source->text, source->name);
    unsigned major = program->version / 10, minor = program->version % 10;
    if (!source->is_compiled && 1000 * (major + 4) + 10 * minor > (unsigned)sim_version)
        return sim_refuse_image(log, CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
                                "%s has .version %u.%u, which needs gpuc-sim --driver %u.%u", source->name, major,
                                minor, major + 4, minor);
    if (!is_valid)
        return sim_refuse_image(log, CUDA_ERROR_INVALID_PTX, "%s", program->log);
    struct target target = program->units->target;
    if (!runs_target(target))
        return sim_refuse_image(log, CUDA_ERROR_INVALID_PTX,
                                "%s has .target sm_%u%.1s, which needs gpuc-sim --capability %u.%u", source->name,
                                target.number, &target.suffix, target.number / 10, target.number % 10);
    return CUDA_SUCCESS;
}

CUresult sim_build(const struct source *sources, size_t count, bool links, struct jit_log log, struct ptx_program **out)
{
    struct ptx_program *program = ptx_program_new();
    CUresult result = CUDA_SUCCESS;
    for (size_t i = 0; i < count && result == CUDA_SUCCESS; i++)
        result = parse(program, &sources[i], log);
    if (result == CUDA_SUCCESS && links && !ptx_link(program))
        result = sim_refuse_image(log, CUDA_ERROR_INVALID_PTX, "%s", program->log);
    if (result != CUDA_SUCCESS)
        ptx_program_free(program);
    *out = result == CUDA_SUCCESS ? program : NULL;
    return result;
}

static bool has_region(const struct symbol *symbol)
{
    return symbol->kind == SYMBOL_VARIABLE && symbol->is_defined && symbol->definition == symbol &&
           symbol->variable.space != SPACE_SHARED && symbol->variable.size;
}

/* One mapping holds them all, and each is a region of its own. */
static CUresult place_variables(struct ptx_program *program, char **data)
{
    int device = sim_current()->device;
    if (!program->data_size)
        return CUDA_SUCCESS;
    TRY(sim_charge(device, program->data_size));
    *data = sim_map(NULL, program->data_size + SIM_GUARD_SIZE, -1, 0, PROT_READ | PROT_WRITE);
    if (!*data) {
        sim_refund(device, program->data_size);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    program->data_address = (uintptr_t)*data | DEVICE_TAG;
    program->managed_address = (uintptr_t)*data + program->managed_offset;
    ptx_initialise(program, *data);
    for (size_t i = 0; i < program->variable_count; i++) {
        const struct symbol *symbol = program->variables[i];
        if (!has_region(symbol))
            continue;
        bool is_managed = symbol->variable.is_managed;
        struct region *region =
            sim_add_region(is_managed ? REGION_MANAGED : REGION_DEVICE, ptx_generic_address(program, symbol),
                           symbol->variable.size, is_managed ? ON_HOST : device, sim_current());
        region->object.implicit = true;
        region->variable = symbol->name;
        region->is_constant = symbol->variable.space == SPACE_CONST;
    }
    return CUDA_SUCCESS;
}

static void list_kernels(CUmodule module)
{
    const struct ptx_program *program = module->program;
    for (size_t i = 0; i < program->function_count; i++) {
        const struct symbol *symbol = program->functions[i];
        if (!symbol->function.is_kernel || !symbol->is_defined || symbol->definition != symbol)
            continue;
        struct CUfunc_st kernel = {.module = module, .symbol = symbol, .shared_size = -1, .carve_out = -1};
        memcpy(kernel.cluster, symbol->function.required_cluster, sizeof kernel.cluster);
        PTX_APPEND(module->kernels, module->kernel_count, kernel);
    }
    for (size_t i = 0; i < module->kernel_count; i++)
        ptx_table_set(&module->kernel_named, 0, ptx_text_of(module->kernels[i].symbol->name), &module->kernels[i]);
}

/* From the image, or else from the file. Nothing is compiled, so the options that tune the compiler have no effect. */
static CUresult load(CUmodule *out, const void *image, const char *path, struct jit_log log)
{
    VALID(out);
    struct sources sources = {0};
    struct ptx_program *program = NULL;
    char *data = NULL;
    CUresult result = path ? sim_add_image_file(&sources, path, log) : sim_add_image(&sources, image, "PTX", log);
    if (result == CUDA_SUCCESS)
        result = sim_build(sources.list, sources.count, true, log, &program);
    sim_free_sources(&sources);
    if (result == CUDA_SUCCESS && (result = place_variables(program, &data)) != CUDA_SUCCESS)
        ptx_program_free(program);
    TRY(result);
    CUmodule module = sim_new(sizeof *module, sim_current());
    module->program = program;
    module->data = data;
    module->next = modules;
    list_kernels(module);
    *out = modules = module;
    return CUDA_SUCCESS;
}

API(cuModuleLoadDataEx, 2010, CUmodule *out, const void *image, unsigned count, CUjit_option *options, void **values)
{
    ENTER(NEEDS_CONTEXT);
    struct jit_log log = {0};
    TRY(sim_read_jit_options(count, options, values, &log));
    sim_stop_context(sim_current());
    return load(out, image, NULL, log);
}

API(cuModuleLoadData, 2000, CUmodule *out, const void *image)
{
    return cuModuleLoadDataEx(out, image, 0, NULL, NULL);
}

API(cuModuleLoadFatBinary, 2000, CUmodule *out, const void *image)
{
    return cuModuleLoadDataEx(out, image, 0, NULL, NULL);
}

API(cuModuleLoad, 2000, CUmodule *out, const char *path)
{
    ENTER(NEEDS_CONTEXT);
    sim_stop_context(sim_current());
    return load(out, NULL, path, (struct jit_log){0});
}

/* The kernels stay, so that a stale one is recognised. */
static void unload(CUmodule *link)
{
    CUmodule module = *link;
    struct ptx_program *program = module->program;
    for (size_t i = 0; i < program->variable_count; i++)
        if (has_region(program->variables[i]))
            sim_remove_region(sim_region_at(ptx_generic_address(program, program->variables[i])));
    if (module->data)
        munmap(module->data, program->data_size + SIM_GUARD_SIZE);
    sim_refund(module->object.context->device, program->data_size);
    for (size_t i = 0; i < module->kernel_count; i++)
        ptx_kernel_free(module->kernels[i].code);
    ptx_table_free(&module->kernel_named);
    ptx_program_free(program);
    module->object.alive = false;
    *link = module->next;
}

void sim_unload_modules_of(CUcontext context)
{
    for (CUmodule *link = &modules; *link;)
        if ((*link)->object.context == context)
            unload(link);
        else
            link = &(*link)->next;
}

API(cuModuleUnload, 2000, CUmodule module)
{
    ENTER(GIVES_BACK | UNSAFE);
    TRY(sim_use(module));
    sim_wait_context(module->object.context);
    sim_interrupt_kernels(); /* which another thread may have launched meanwhile */
    CUmodule *link = &modules;
    while (*link && *link != module)
        link = &(*link)->next;
    CHECK(*link, CUDA_ERROR_INVALID_HANDLE);
    unload(link);
    return CUDA_SUCCESS;
}

API(cuModuleGetLoadingMode, 11070, CUmoduleLoadingMode *mode)
{
    ENTER(0);
    *mode = CU_MODULE_LAZY_LOADING;
    return CUDA_SUCCESS;
}

API(cuModuleGetFunction, 2000, CUfunction *out, CUmodule module, const char *name)
{
    ENTER(NEEDS_CONTEXT);
    TRY(sim_use(module));
    VALID(out && name);
    CUfunction kernel = ptx_table_find(&module->kernel_named, 0, ptx_text_of(name));
    CHECK(kernel, CUDA_ERROR_NOT_FOUND);
    kernel->is_loaded = true;
    *out = kernel;
    return CUDA_SUCCESS;
}

API(cuModuleGetGlobal, 3020, CUdeviceptr *address, size_t *size, CUmodule module, const char *name)
{
    ENTER(NEEDS_CONTEXT);
    TRY(sim_use(module));
    VALID(name);
    const struct symbol *symbol = ptx_find_symbol(module->program, name);
    CHECK(symbol && has_region(symbol), CUDA_ERROR_NOT_FOUND);
    if (address)
        *address = ptx_generic_address(module->program, symbol);
    if (size)
        *size = symbol->variable.size;
    return CUDA_SUCCESS;
}

API(cuModuleGetFunctionCount, 12040, unsigned *count, CUmodule module)
{
    ENTER(0);
    TRY(sim_use(module));
    *count = module->kernel_count;
    return CUDA_SUCCESS;
}

API(cuModuleEnumerateFunctions, 12040, CUfunction *functions, unsigned count, CUmodule module)
{
    ENTER(0);
    TRY(sim_use(module));
    for (size_t i = 0; i < module->kernel_count && i < count; i++)
        functions[i] = &module->kernels[i];
    return CUDA_SUCCESS;
}
