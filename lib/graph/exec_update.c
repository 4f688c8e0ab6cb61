/* Giving an exec the parameters of another graph. */
#include "graph/exec.h"

static const char *difference(CUgraphExecUpdateResult result)
{
    switch (result) {
    case CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED:
        return "it has other nodes, or other edges between them";
    case CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED:
        return "a node is of another kind";
    case CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED:
        return "a node differs in what cannot change, such as the kind of memory in a copy";
    case CU_GRAPH_EXEC_UPDATE_ERROR_ATTRIBUTES_CHANGED:
        return "a launch has other flags or attributes";
    case CU_GRAPH_EXEC_UPDATE_ERROR_FUNCTION_CHANGED:
    case CU_GRAPH_EXEC_UPDATE_ERROR_UNSUPPORTED_FUNCTION_CHANGE:
        return "a kernel cannot take the place of the old one";
    default:
        return "it has a node that the driver cannot update";
    }
}

/* What the exec will hold; after a success, what it held. That is released outside the locks, as it may wait. */
struct new_refs {
    struct gp_graph_refs **refs;
    size_t count;
};

static void release_refs(struct new_refs *it)
{
    for (size_t i = 0; it->refs && i < it->count; i++)
        gp_release(it->refs[i]);
    free(it->refs);
}

/* The exec's node that one of the new graph will take the place of, if it has a handle. */
static const struct gp_node *counterpart(const struct gp_exec *exec, const struct gp_node_order *order,
                                         CUgraphNode native)
{
    size_t place = gp_node_order_find(order, native);
    return order->count == exec->order.count && place < order->count ? exec->order.nodes[place].node : NULL;
}

/* Files a ref of the new graph's node under its counterpart, or else last. */
static gpuc_status file_ref(const struct gp_exec *exec, const struct gp_node_order *order, CUgraphNode native,
                            struct gp_graph_ref ref, struct new_refs *fresh)
{
    const struct gp_node *old = counterpart(exec, order, native);
    struct gp_graph_refs **refs = &fresh->refs[old ? old->index : exec->node_count];
    if (!*refs)
        TRY(gp_graph_refs_create(0, refs));
    return gp_graph_refs_add(*refs, ref);
}

static gpuc_status gather(const struct gp_exec *exec, const struct gp_graph *graph, const struct gp_node_order *order,
                          struct new_refs *fresh, bool *has_wait)
{
    for (size_t i = 0; i <= graph->node_count; i++) {
        const struct gp_node *node = i < graph->node_count ? graph->nodes[i] : NULL;
        const struct gp_graph_refs *refs = node ? node->refs : graph->captured;
        if (!refs)
            continue;
        for (size_t j = 0; j < refs->count; j++)
            TRY(file_ref(exec, order, node ? node->native : refs->items[j].node, refs->items[j], fresh));
        for (size_t lead = 0; node && lead < node->lead_count; lead++)
            for (size_t j = 0; j < refs->count; j++)
                TRY(file_ref(exec, order, node->leads[lead], refs->items[j], fresh));
        *has_wait |= refs->has_wait;
    }
    if (!graph->partition)
        return GPUC_OK;
    return file_ref(exec, order, NULL, (struct gp_graph_ref){.object = &graph->partition->object}, fresh);
}

static gpuc_status update(struct gp_exec *exec, struct gp_graph *graph, struct new_refs *fresh)
{
    LOCK(&exec->lock);
    LOCK_GRAPH(graph);
    TRY(gp_graph_check_whole(graph, "update from"));
    IN_PARTITION(exec->graph->context, exec->graph->partition);
    GP_CLEANUP(gp_node_order_free) struct gp_node_order order = {0};
    if (exec->needs_pairing)
        TRY(gp_node_order_create(graph, &order));
    bool has_wait = false;
    TRY(gather(exec, graph, &order, fresh, &has_wait));
    for (size_t place = 0; order.count == exec->order.count && place < order.count; place++)
        TRY(gp_exec_check_fill(exec, place, order.nodes[place].fill));
    CUgraphExecUpdateResultInfo info = {0};
    TRY_CU_EXPLAINED(cuGraphExecUpdate, (exec->native, graph->native, &info), CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE,
                     GPUC_ERROR_INVALID_ARGUMENT, "the graph does not have the exec's shape: %s; create a new exec",
                     difference(info.result));
    for (size_t place = 0; order.count == exec->order.count && place < order.count; place++)
        gp_exec_note_fill(exec, place, order.nodes[place].fill);
    struct gp_graph_refs **old = exec->refs;
    exec->refs = fresh->refs;
    fresh->refs = old;
    exec->scratch->graph = graph->serial;
    exec->has_wait = has_wait;
    exec->unmap_count = 0;
    return GPUC_OK;
}

gpuc_status gpuc_exec_update(gpuc_exec handle, gpuc_graph graph_handle)
{
    RESOLVE(exec, exec, handle);
    RESOLVE(graph, graph, graph_handle);
    REQUIRE(exec->graph->context->id == graph->context->id, "the exec and the graph belong to different contexts");
    GP_CLEANUP(release_refs) struct new_refs fresh = {NULL, exec->node_count + 1};
    ALLOCATE(fresh.refs, fresh.count);
    return update(exec, graph, &fresh);
}
