/* Running a kernel. A segfault in it becomes what it would be on a device: a fault of the context. */
#include "module.h"

#include "graph.h"
#include "kernels.h"

#include <setjmp.h>
#include <signal.h>

enum { MAX_WORDS = 128 };

struct launch {
    struct op op;
    CUfunction kernel;
    struct sim_grid grid;
    CUlaunchAttributeValue attributes[CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN + 1];
    uint8_t first_word[MAX_PARAMS];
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
    void *args[MAX_PARAMS];
    for (int i = 0; i < launch->kernel->param_count; i++)
        args[i] = launch->words + launch->first_word[i];
    struct sigaction action = {.sa_handler = handle_fault}, old_segv, old_bus;
    sigaction(SIGSEGV, &action, &old_segv);
    sigaction(SIGBUS, &action, &old_bus);
    volatile bool finished = false;
    if (sigsetjmp(on_fault, 1) == 0) {
        if (!sim_run_kernel(sim_host_symbol(launch->kernel->name), &launch->grid, args))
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
    sim_use(launch->kernel->module);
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

static CUresult set_attribute(struct launch *launch, CUlaunchAttributeID id, const CUlaunchAttributeValue *value)
{
    const unsigned *grid = launch->grid.grid, *block = launch->grid.block;
    if (id <= CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN)
        launch->attributes[id] = *value;
    switch (id) {
    case CU_LAUNCH_ATTRIBUTE_COOPERATIVE:
        launch->grid.is_cooperative = value->cooperative;
        CHECK(!value->cooperative ||
                  (uint64_t)grid[0] * grid[1] * grid[2] <=
                      (uint64_t)launch->grid.multiprocessors * sim_occupancy(block[0] * block[1] * block[2], 0),
              CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
        return CUDA_SUCCESS;
    case CU_LAUNCH_ATTRIBUTE_IGNORE: /* these change only when and how fast a kernel runs */
    case CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW:
    case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION:
    case CU_LAUNCH_ATTRIBUTE_PRIORITY:
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN:
        return CUDA_SUCCESS;
    default:
        VALID(id <= CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT);
        sim_undefined("this launch attribute is not modelled");
    }
}

static CUresult describe(struct launch *launch, const CUDA_KERNEL_NODE_PARAMS *it, CUgreenCtx green)
{
    CUfunction kernel = it->func;
    TRY(sim_use(kernel->module));
    uint64_t threads = (uint64_t)it->blockDimX * it->blockDimY * it->blockDimZ;
    VALID(it->gridDimX && it->gridDimY && it->gridDimZ && it->gridDimX <= INT32_MAX && it->gridDimY <= 65535 &&
          it->gridDimZ <= 65535 && it->blockDimZ <= 64);
    VALID(threads && threads <= (uint64_t)kernel->max_threads && it->sharedMemBytes <= (unsigned)kernel->shared_size &&
          !it->extra && (it->kernelParams || !kernel->param_count));
    *launch = (struct launch){
        .op = {.run = run_launch, .size = sizeof *launch},
        .kernel = kernel,
        .grid = {{it->gridDimX, it->gridDimY, it->gridDimZ},
                 {it->blockDimX, it->blockDimY, it->blockDimZ},
                 green ? green->first : 0,
                 green ? green->count : SIM_MULTIPROCESSORS,
                 false},
    };
    for (int i = 0; i < kernel->param_count; i++) {
        launch->first_word[i] = launch->word_count;
        launch->word_count += (kernel->param_sizes[i] + 7) / 8;
        if (launch->word_count > MAX_WORDS)
            sim_undefined("a kernel's arguments are too large for the simulator");
        memcpy(launch->words + launch->first_word[i], it->kernelParams[i], kernel->param_sizes[i]);
    }
    return CUDA_SUCCESS;
}

/* A launch that is refused spoils a capture. */
static CUresult queue(const CUlaunchConfig *it, CUfunction kernel, void **args, void **extra)
{
    ENTER(0);
    CUstream stream = it->hStream;
    TRY(sim_resolve(&stream));
    TRY(sim_use(kernel->module));
    CHECK(kernel->module->object.context == stream->object.context, CUDA_ERROR_INVALID_HANDLE);
    struct launch launch;
    CUresult result =
        describe(&launch,
                 &(CUDA_KERNEL_NODE_PARAMS){kernel, it->gridDimX, it->gridDimY, it->gridDimZ, it->blockDimX,
                                            it->blockDimY, it->blockDimZ, it->sharedMemBytes, args, extra, NULL, NULL},
                 stream->green);
    for (unsigned i = 0; i < it->numAttrs && result == CUDA_SUCCESS; i++)
        result = set_attribute(&launch, it->attrs[i].id, &it->attrs[i].value);
    if (result == CUDA_SUCCESS)
        return sim_enqueue(stream, sim_copy_op(&launch.op));
    sim_break_capture(stream, result);
    return result;
}

API(cuLaunchKernel, 4000, CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
    unsigned block_y, unsigned block_z, unsigned shared_size, CUstream stream, void **args, void **extra)
{
    return queue(&(CUlaunchConfig){grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_size, stream, NULL, 0},
                 kernel, args, extra);
}

API(cuLaunchKernelEx, 11060, const CUlaunchConfig *config, CUfunction kernel, void **args, void **extra)
{
    return queue(config, kernel, args, extra);
}

/* A node runs in the green context that was current when it was given its parameters. */
API(cuGraphAddKernelNode, 12000, CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
    const CUDA_KERNEL_NODE_PARAMS *params)
{
    ENTER(NEEDS_CONTEXT);
    struct launch launch;
    TRY(describe(&launch, params, sim_current_green()));
    return sim_add_node(node, graph, after, count, sim_copy_op(&launch.op));
}

API(cuGraphKernelNodeSetAttribute, 11000, CUgraphNode node, CUkernelNodeAttrID id, const CUkernelNodeAttrValue *value)
{
    ENTER(0);
    TRY(sim_use(node));
    VALID(node->op && node->op->run == run_launch && id != CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
    return set_attribute((struct launch *)node->op, id, value);
}

API(cuGraphKernelNodeGetAttribute, 11000, CUgraphNode node, CUkernelNodeAttrID id, CUkernelNodeAttrValue *value)
{
    ENTER(0);
    TRY(sim_use(node));
    VALID(node->op && node->op->run == run_launch && id <= CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN);
    *value = ((struct launch *)node->op)->attributes[id];
    return CUDA_SUCCESS;
}

API(cuGraphExecKernelNodeSetParams, 12000, CUgraphExec exec, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *params)
{
    ENTER(NEEDS_CONTEXT);
    TRY(sim_use(node));
    VALID(node->op && node->op->run == run_launch);
    struct launch launch;
    TRY(describe(&launch, params, sim_current_green()));
    launch.grid.is_cooperative = ((struct launch *)node->op)->grid.is_cooperative;
    return sim_set_node(exec, node, sim_copy_op(&launch.op));
}
