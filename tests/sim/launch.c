/* Running a kernel. A segfault in it becomes what it would be on a device: a fault of the context. */
#include "module.h"

#include "kernels.h"

#include <setjmp.h>
#include <signal.h>

enum { MAX_WORDS = 128 };

struct launch {
    struct op op;
    CUfunction kernel;
    unsigned grid[3], block[3];
    void *args[MAX_PARAMS];
    size_t word_count;
    CUdeviceptr words[MAX_WORDS]; /* the arguments, each starting a word */
};

static sigjmp_buf on_fault;

static void handle_fault(int signal)
{
    siglongjmp(on_fault, signal);
}

static bool run_guarded(struct launch *launch)
{
    struct sigaction action = {.sa_handler = handle_fault}, old_segv, old_bus;
    sigaction(SIGSEGV, &action, &old_segv);
    sigaction(SIGBUS, &action, &old_bus);
    volatile bool finished = false;
    if (sigsetjmp(on_fault, 1) == 0) {
        if (!sim_run_kernel(sim_host_symbol(launch->kernel->name), launch->grid, launch->block, launch->args))
            sim_undefined("the simulator runs only the kernels of ptx/, as listed in kernels.cpp");
        finished = true;
    }
    sigaction(SIGSEGV, &old_segv, NULL);
    sigaction(SIGBUS, &old_bus, NULL);
    return finished;
}

static void swap_variables(CUmodule module)
{
    for (const struct variable *it = module->variables; it < module->variables + module->variable_count; it++)
        for (size_t i = 0; i < it->storage->size; i++) {
            char *own = HOST_OF(it->storage->address) + i, *host = (char *)it->host + i, byte = *own;
            *own = *host;
            *host = byte;
        }
}

static void run_launch(struct op *op)
{
    struct launch *launch = (struct launch *)op;
    CUcontext context = op->stream->object.context;
    CUdeviceptr base;
    size_t size;
    for (CUdeviceptr *word = launch->words; word < launch->words + launch->word_count; word++) {
        const struct region *region = sim_region_at(*word);
        if (sim_find_reservation(*word, &base, &size))
            sim_open_mappings(base, size, context);
        else if (region)
            *word = sim_can_access(region, context, false, true) ? *word & ~DEVICE_TAG : *word | DEVICE_TAG;
    }
    swap_variables(launch->kernel->module);
    if (!run_guarded(launch))
        context->fault = CUDA_ERROR_ILLEGAL_ADDRESS;
    swap_variables(launch->kernel->module);
    for (const CUdeviceptr *word = launch->words; word < launch->words + launch->word_count; word++)
        if (sim_find_reservation(*word, &base, &size))
            sim_close_mappings(base, size);
}

API(cuLaunchKernel, 4000, CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
    unsigned block_y, unsigned block_z, unsigned shared_size, CUstream stream, void **args, void **extra)
{
    ENTER(0);
    TRY(sim_resolve(&stream));
    TRY(sim_use(kernel->module));
    CHECK(kernel->module->object.context == stream->object.context, CUDA_ERROR_INVALID_HANDLE);
    uint64_t threads = (uint64_t)block_x * block_y * block_z;
    VALID(grid_x && grid_y && grid_z && grid_x <= INT32_MAX && grid_y <= 65535 && grid_z <= 65535 && block_z <= 64);
    VALID(threads && threads <= (uint64_t)kernel->max_threads && shared_size <= 48 * 1024 && !extra &&
          (args || !kernel->param_count));

    struct launch *launch = sim_op(sizeof *launch, run_launch);
    launch->kernel = kernel;
    memcpy(launch->grid, (unsigned[]){grid_x, grid_y, grid_z}, sizeof launch->grid);
    memcpy(launch->block, (unsigned[]){block_x, block_y, block_z}, sizeof launch->block);
    for (int i = 0; i < kernel->param_count; i++) {
        launch->args[i] = launch->words + launch->word_count;
        launch->word_count += (kernel->param_sizes[i] + 7) / 8;
        if (launch->word_count > MAX_WORDS)
            sim_undefined("a kernel's arguments are too large for the simulator");
        memcpy(launch->args[i], args[i], kernel->param_sizes[i]);
    }
    return sim_enqueue(stream, launch);
}
