/* Making execs. */
#include "graph/exec.h"

#include "base/desc.h"
#include "core/reclaim.h"
#include "memory/graph_allocation.h"

#include <gpuc/native.h>

static void destroy_native(const struct gp_exec *exec)
{
    IN_CONTEXT_TO_FREE(exec->graph->context);
    CU(cuGraphExecDestroy, exec->native);
    if (exec->has_allocations) /* the driver would keep the memory for the next graph */
        CU(cuDeviceGraphMemTrim, exec->graph->context->device);
}

static void finalize_exec(void *object)
{
    struct gp_exec *exec = object;
    if (exec->native && !exec->is_wrapped)
        destroy_native(exec);
    for (size_t i = 0; exec->refs && i <= exec->node_count; i++)
        gp_release(exec->refs[i]);
    free(exec->refs);
    free(exec->disabled);
    gp_release(exec->scratch);
    gp_release(exec->hooks);
    gp_node_order_free(&exec->order);
    free(exec->is_changed);
    free(exec->changed_fills);
    pthread_mutex_destroy(&exec->lock);
}

static const struct gp_class exec_class = {GP_EXEC, sizeof(struct gp_exec), finalize_exec};

static gpuc_status read_order(struct gp_exec *exec)
{
    if (exec->graph->native)
        TRY(gp_node_order_create(exec->graph, &exec->order));
    ALLOCATE(exec->is_changed, exec->order.count + 1);
    ALLOCATE(exec->changed_fills, exec->order.count + 1);
    exec->needs_pairing = exec->node_count || !exec->graph->native;
    for (size_t place = 0; place < exec->order.count; place++)
        exec->needs_pairing |= exec->order.nodes[place].type == CU_GRAPH_NODE_TYPE_MEMSET;
    return GPUC_OK;
}

/* The graph is locked, and its partition current. */
static gpuc_status take_graph(struct gp_exec *exec)
{
    struct gp_graph *graph = exec->graph;
    TRY(gp_graph_check_whole(graph, "instantiate"));
    if (!exec->keeps_allocations)
        TRY(gp_graph_require_frees(graph, "instantiate"));
    ALLOCATE(exec->refs, graph->node_count + 1);
    ALLOCATE(exec->disabled, graph->node_count + 1);
    exec->node_count = exec->first_node_count = graph->node_count;
    TRY(gp_graph_refs_create(graph->serial, &exec->scratch));
    TRY(gp_graph_refs_create(graph->serial, &exec->hooks));
    exec->scratch->is_scratch = exec->hooks->is_scratch = true;
    for (size_t i = 0; i <= graph->node_count; i++) {
        struct gp_graph_refs *refs = i < graph->node_count ? graph->nodes[i]->refs : graph->captured;
        exec->refs[i] = refs ? gp_retain(refs) : NULL;
        exec->has_allocations |= refs && (refs->allocations || refs->frees_others);
        exec->has_wait = exec->has_wait || (refs && refs->has_wait);
    }
    return read_order(exec);
}

static gpuc_status instantiate(struct gp_exec *exec, uint32_t flags)
{
    struct gp_graph *graph = exec->graph;
    CUgraphExec native = NULL;
    unsigned native_flags = (flags & GPUC_EXEC_OWN_PRIORITIES ? CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY : 0) |
                            (exec->keeps_allocations ? CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH : 0);
    CUresult result = RECLAIMING(GP_DEVICE_BIT(graph->context->device), GP_RECLAIM_AT_ONCE,
                                 RAW(cuGraphInstantiateWithFlags, &native, graph->native, native_flags));
    CHECK(result != CUDA_ERROR_NOT_SUPPORTED || !(exec->has_allocations || graph->condition_count),
          GPUC_ERROR_INVALID_STATE,
          "a graph with allocations or branches can have only one exec at a time, and a body only some kinds of node");
    TRY(gp_driver_check(result, "cuGraphInstantiateWithFlags"));
    exec->native = native;
    for (size_t i = 0; exec->keeps_allocations && i <= exec->node_count; i++)
        gp_graph_allocations_keep(exec->refs[i]);
    return GPUC_OK;
}

/* Instantiates the graph, unless there is a native exec to wrap. The caller releases it after a failure too. */
static gpuc_status make(struct gp_graph *graph, uint32_t flags, CUgraphExec wrapped, struct gp_exec **out)
{
    TRY(gp_object_create(&exec_class, graph, out));
    struct gp_exec *exec = *out;
    pthread_mutex_init(&exec->lock, NULL);
    exec->graph = graph;
    exec->native = wrapped;
    exec->has_wait = exec->is_wrapped = exec->is_given_out = wrapped;
    exec->keeps_allocations = flags & GPUC_EXEC_KEEP_ALLOCATIONS;
    LOCK_GRAPH(graph);
    IN_PARTITION(graph->context, graph->partition);
    TRY(take_graph(exec));
    return wrapped ? GPUC_OK : instantiate(exec, flags);
}

gpuc_status gpuc_exec_create(gpuc_graph handle, const gpuc_exec_desc *given, gpuc_exec *out)
{
    OUTPUT(out);
    RESOLVE(graph, graph, handle);
    READ_DESC(gpuc_exec_desc, desc, given, GPUC_EXEC_OWN_PRIORITIES | GPUC_EXEC_KEEP_ALLOCATIONS);
    OWNED(struct gp_exec) exec = NULL;
    TRY(make(graph, desc.flags, NULL, &exec));
    return gp_handle_publish(&exec, &out->id);
}

gpuc_status gpuc_exec_wrap(gpuc_context handle, CUgraphExec native, gpuc_graph graph_handle, gpuc_exec *out)
{
    OUTPUT(out);
    RESOLVE(context, context, handle);
    REQUIRE_POINTER(native);
    OWNED(struct gp_graph) source = NULL;
    if (graph_handle.id) {
        RESOLVE(graph, graph, graph_handle);
        REQUIRE(graph->context->id == context->id, "the graph belongs to another context");
        source = gp_retain(graph);
    } else {
        TRY(gp_graph_new(context, NULL, gp_graph_serial(), &source));
    }
    OWNED(struct gp_exec) exec = NULL;
    TRY(make(source, 0, native, &exec));
    return gp_handle_publish(&exec, &out->id);
}

gpuc_status gpuc_exec_destroy(gpuc_exec handle)
{
    return gp_handle_destroy(handle.id, GP_EXEC);
}

gpuc_status gpuc_exec_get_native(gpuc_exec handle, CUgraphExec *native)
{
    OUTPUT(native);
    RESOLVE(exec, exec, handle);
    LOCK(&exec->lock);
    CHECK(!exec->has_resized_short_fill, GPUC_ERROR_NOT_SUPPORTED,
          "a fill with a 2-byte pattern has changed its size, which only gpuc_exec_launch() runs correctly; create a "
          "new exec");
    CHECK(!exec->keeps_allocations, GPUC_ERROR_NOT_SUPPORTED,
          "the exec keeps its allocations, which libgpuc could not follow through other code's runs");
    exec->is_given_out = true;
    *native = exec->native;
    return GPUC_OK;
}
