/* Runs a launch on the engine, and gives the engine the context's memory. A bug in a kernel is a fault of the context.
 */
#include "graph_race.h"
#include "module.h"

#include <stdio.h>
#include <time.h>

struct execution {
    struct grid *grid;
    CUcontext context;
    const struct node_watch *watch;
    struct region **opened; /* VMM mappings, which the host cannot touch outside a run */
    size_t opened_count;
    bool is_over;
    double stuck_since; /* 0 if it is not */
    uint64_t ops_run;   /* by then */
};

static bool find_memory(void *data, uint64_t address, struct ptx_span *span, char *why, size_t why_size)
{
    struct execution *execution = data;
    struct region *region = sim_region_at(address);
    if (!region) {
        sim_explain_address(address, why, why_size);
        return false;
    }
    if (!sim_can_access(region, execution->context, false, true)) {
        snprintf(why, why_size, "is in memory that device %d has not been given access to", execution->context->device);
        return false;
    }
    if (region->physical && !region->is_opened) {
        sim_open_mappings(region->address, region->size, NULL);
        region->is_opened = true;
        PTX_APPEND(execution->opened, execution->opened_count, region);
    }
    *span = (struct ptx_span){region->address,
                              region->size,
                              HOST_OF(region->address),
                              !region->is_constant && sim_can_access(region, execution->context, true, true),
                              region->device == ON_HOST || region->kind == REGION_OPENED || region->has_fd_handle ||
                                  region->is_exported,
                              execution->watch ? sim_users_of(execution->watch, region) : NULL};
    return true;
}

static const struct ptx_texture *find_texture(void *data, uint64_t handle, bool is_surface)
{
    struct execution *execution = data;
    CUdeviceptr address;
    size_t size;
    const struct ptx_texture *texture = sim_find_texture(execution->context, handle, is_surface, &address, &size);
    char why[1];
    struct ptx_span span = {address, 0, NULL, false, false, NULL};
    while (texture && span.start + span.size < address + size)
        if (!find_memory(data, span.start + span.size, &span, why, sizeof why))
            return NULL;
    return texture;
}

static bool set_condition(void *data, uint64_t handle, uint32_t value)
{
    (void)data;
    return sim_set_condition(handle, value);
}

static void print(void *data, const char *text, size_t size)
{
    (void)data;
    fwrite(text, 1, size, stdout);
}

/* A strong read is a poll, which is meant to see other work's writes. */
static bool note_access(void *data, const struct ptx_span *span, uint64_t address, unsigned size, bool writes,
                        bool is_strong, char *why, size_t why_size)
{
    const struct execution *execution = data;
    enum touch touch = is_strong ? TOUCH_ATOMIC : writes ? TOUCH_WRITE : TOUCH_READ;
    return (is_strong && !writes) ||
           sim_touch(execution->watch, span->watch, address - span->start, size, touch, why, why_size);
}

static const struct ptx_host host = {find_memory, find_texture, set_condition, print, note_access};

static struct execution *begin(struct launch *launch)
{
    static uint64_t last_id;
    struct execution *execution = ptx_zeroed(1, sizeof *execution);
    CUcontext context = execution->context = launch->op.stream->object.context;
    execution->watch = launch->op.watch;
    sim_use(launch->kernel->module);
    if (!context->heap)
        context->heap = ptx_heap_new(context->limits[CU_LIMIT_MALLOC_HEAP_SIZE]);
    struct ptx_launch shape = launch->shape;
    shape.kernel = sim_code_of(launch->kernel);
    shape.has_clusters = shape.cluster[0];
    for (int axis = 0; axis < 3; axis++)
        shape.cluster[axis] += !shape.has_clusters;
    shape.device_multiprocessors = SIM_MULTIPROCESSORS;
    shape.allows_races = sim_settings[SETTING_ALLOW] & ALLOW_RACES;
    shape.allows_divergent_barriers = sim_settings[SETTING_ALLOW] & ALLOW_BARRIERS;
    shape.threads = sim_settings[SETTING_THREADS];
    shape.id = ++last_id;
    shape.params = launch->params;
    shape.heap = context->heap;
    shape.host = &host;
    shape.data = execution;
    execution->grid = ptx_grid_new(&shape);
    return execution;
}

/* Another stream or another thread may yet write what it waits for. */
static bool has_waited_too_long(struct execution *execution)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    double now = (double)time.tv_sec + (double)time.tv_nsec / 1e9;
    if (execution->stuck_since == 0 || execution->ops_run != sim_ops_run) {
        execution->stuck_since = now;
        execution->ops_run = sim_ops_run;
        return false;
    }
    return now - execution->stuck_since >= (double)sim_settings[SETTING_PATIENCE];
}

static bool advance(const struct op *op)
{
    static const CUresult results[] = {
        [PTX_STUCK] = CUDA_ERROR_LAUNCH_TIMEOUT,
        [PTX_BAD_ADDRESS] = CUDA_ERROR_ILLEGAL_ADDRESS,
        [PTX_MISALIGNED] = CUDA_ERROR_MISALIGNED_ADDRESS,
        [PTX_BAD_SPACE] = CUDA_ERROR_INVALID_ADDRESS_SPACE,
        [PTX_BAD_INSTRUCTION] = CUDA_ERROR_ILLEGAL_INSTRUCTION,
        [PTX_BAD_CALL] = CUDA_ERROR_INVALID_PC,
        [PTX_RACE] = CUDA_ERROR_LAUNCH_FAILED,
        [PTX_BAD_BARRIER] = CUDA_ERROR_LAUNCH_FAILED,
        [PTX_DEADLOCK] = CUDA_ERROR_LAUNCH_TIMEOUT,
        [PTX_TRAP] = CUDA_ERROR_LAUNCH_FAILED,
        [PTX_ASSERTION] = CUDA_ERROR_ASSERT,
    };
    struct launch *launch = (struct launch *)op;
    struct execution *execution = launch->execution = launch->execution ? launch->execution : begin(launch);
    if (execution->is_over)
        return true;
    enum ptx_state state = ptx_grid_run(execution->grid);
    while (execution->opened_count) {
        struct region *region = execution->opened[--execution->opened_count];
        region->is_opened = false;
        sim_close_mappings(region->address, region->size);
    }
    if (state == PTX_POLLING || (state == PTX_STUCK && !has_waited_too_long(execution)))
        return false;
    if (state != PTX_DONE) {
        sim_report("%s", ptx_grid_report(execution->grid));
        execution->context->fault = results[state];
    }
    return execution->is_over = true;
}

/* A stream has seen it through already. The body of a conditional node has not. */
static void run_launch(struct op *op)
{
    while (!advance(op))
        continue;
}

static void end_launch(struct op *op)
{
    struct execution *execution = ((struct launch *)op)->execution;
    if (!execution)
        return;
    ptx_grid_free(execution->grid);
    free(execution->opened);
    free(execution);
}

struct launch *sim_new_launch(CUfunction kernel)
{
    struct launch *launch = sim_op(sizeof *launch + kernel->symbol->function.params_size, run_launch);
    launch->op.ready = advance;
    launch->op.end = end_launch;
    launch->op.type = CU_GRAPH_NODE_TYPE_KERNEL;
    launch->kernel = kernel;
    return launch;
}
