#include "module.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>

void *sim_host_symbol(const char *name)
{
    static void *self;
    if (!self)
        self = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    return dlsym(self, name);
}

static void give_storage(struct variable *variable)
{
    Dl_info info;
    const ElfW(Sym) *symbol = NULL;
    int fd, device = sim_current()->device;
    if (!dladdr1(variable->host, &info, (void **)&symbol, RTLD_DL_SYMENT) ||
        sim_create_memory(FILE_PLAIN, device, symbol->st_size, &fd) != CUDA_SUCCESS)
        sim_undefined("there is no room for a module's variable");
    variable->storage = sim_map_region(REGION_DEVICE, fd, symbol->st_size, device, sim_current());
    variable->storage->object.implicit = true;
    memcpy(HOST_OF(variable->storage->address), variable->host, symbol->st_size);
}

/* Nothing is compiled, so the options that tune the compiler have no effect. */
API(cuModuleLoadDataEx, 2010, CUmodule *out, const void *image, unsigned count, CUjit_option *options, void **values)
{
    ENTER(NEEDS_CONTEXT);
    char *log = NULL;
    size_t log_size = 0;
    for (unsigned i = 0; i < count; i++) {
        VALID(options[i] < CU_JIT_NUM_OPTIONS);
        if (options[i] == CU_JIT_ERROR_LOG_BUFFER)
            log = values[i];
        if (options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)
            log_size = (uintptr_t)values[i];
    }
    sim_stop_context(sim_current());
    CUmodule module = sim_new(sizeof *module, sim_current());
    CUresult result = sim_read_image(image, module, log, log_size);
    module->object.alive = result == CUDA_SUCCESS;
    TRY(result);
    for (int i = 0; i < module->variable_count; i++)
        give_storage(&module->variables[i]);
    *out = module;
    return CUDA_SUCCESS;
}

API(cuModuleUnload, 2000, CUmodule module)
{
    ENTER(GIVES_BACK | UNSAFE);
    TRY(sim_use(module));
    sim_wait_context(module->object.context);
    for (int i = 0; i < module->variable_count; i++)
        sim_remove_region(module->variables[i].storage);
    module->object.alive = false;
    return CUDA_SUCCESS;
}

API(cuModuleGetFunction, 2000, CUfunction *out, CUmodule module, const char *name)
{
    ENTER(NEEDS_CONTEXT);
    TRY(sim_use(module));
    for (int i = 0; i < module->kernel_count; i++)
        if (strcmp(module->kernels[i].name, name) == 0) {
            *out = &module->kernels[i];
            (*out)->is_loaded = true;
            return CUDA_SUCCESS;
        }
    return CUDA_ERROR_NOT_FOUND;
}

API(cuModuleGetGlobal, 3020, CUdeviceptr *address, size_t *size, CUmodule module, const char *name)
{
    ENTER(NEEDS_CONTEXT);
    TRY(sim_use(module));
    for (int i = 0; i < module->variable_count; i++)
        if (strcmp(module->variables[i].name, name) == 0) {
            *address = module->variables[i].storage->address;
            *size = module->variables[i].storage->size;
            return CUDA_SUCCESS;
        }
    return CUDA_ERROR_NOT_FOUND;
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
    for (int i = 0; i < module->kernel_count && i < (int)count; i++)
        functions[i] = &module->kernels[i];
    return CUDA_SUCCESS;
}

API(cuFuncGetName, 12030, const char **name, CUfunction kernel)
{
    ENTER(0);
    TRY(sim_use(kernel->module));
    *name = kernel->name;
    return CUDA_SUCCESS;
}

API(cuFuncIsLoaded, 12040, CUfunctionLoadingState *state, CUfunction kernel)
{
    ENTER(0);
    TRY(sim_use(kernel->module));
    *state = kernel->is_loaded ? CU_FUNCTION_LOADING_STATE_LOADED : CU_FUNCTION_LOADING_STATE_UNLOADED;
    return CUDA_SUCCESS;
}

API(cuFuncGetParamInfo, 12040, CUfunction kernel, size_t index, size_t *offset, size_t *size)
{
    ENTER(0);
    TRY(sim_use(kernel->module));
    VALID(index < (size_t)kernel->param_count);
    *offset = 0;
    for (size_t i = 0; i <= index; i++) {
        size_t alignment = kernel->param_sizes[i] < 8 ? kernel->param_sizes[i] : 8;
        *offset = (*offset + (i ? kernel->param_sizes[i - 1] : 0) + alignment - 1) / alignment * alignment;
    }
    *size = kernel->param_sizes[index];
    return CUDA_SUCCESS;
}
