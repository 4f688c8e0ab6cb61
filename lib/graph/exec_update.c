/* Giving an exec the parameters of another graph, and filing what it holds under its nodes. */
#include "graph/exec.h"

#include <string.h>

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
    struct gp_graph_refs **refs = &fresh->refs[old ? old->index : fresh->count - 1];
    if (!*refs)
        TRY(gp_graph_refs_create(0, refs));
    return gp_graph_refs_add(*refs, ref);
}

/* Into `fresh`, which is empty, and is for as many nodes as the graph has now. */
static gpuc_status refile(const struct gp_exec *exec, struct new_refs *fresh)
{
    const struct gp_graph_refs *rest = exec->refs[exec->node_count];
    for (size_t i = 0; i < exec->node_count; i++)
        if (exec->refs[i]) {
            TRY(gp_graph_refs_create(0, &fresh->refs[i]));
            TRY(gp_graph_refs_merge(fresh->refs[i], exec->refs[i]));
        }
    for (size_t i = 0; rest && i < rest->count; i++)
        TRY(file_ref(exec, &exec->order, rest->items[i].node, rest->items[i], fresh));
    return GPUC_OK;
}

gpuc_status gp_exec_take_adopted(struct gp_exec *exec)
{
    const struct gp_graph *graph = exec->graph;
    GP_CLEANUP(release_refs) struct new_refs fresh = {NULL, graph->node_count + 1}; /* none is the last to hold */
    AUTO_FREE bool *disabled = NULL;
    ALLOCATE(fresh.refs, fresh.count);
    ALLOCATE(disabled, fresh.count);
    for (size_t i = exec->node_count; i < graph->node_count; i++) {
        size_t place = gp_node_order_find(&exec->order, graph->nodes[i]->native);
        if (place < exec->order.count)
            exec->order.nodes[place].node = graph->nodes[i];
    }
    TRY(refile(exec, &fresh));
    memcpy(disabled, exec->disabled, exec->node_count * sizeof *disabled);
    GP_SWAP(exec->disabled, disabled);
    GP_SWAP(exec->refs, fresh.refs);
    fresh.count = exec->node_count + 1;
    exec->node_count = graph->node_count;
    exec->adopted_count = graph->adopted_count;
    exec->needs_pairing = true;
    return GPUC_OK;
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
    LOCK_GRAPH(graph);
    TRY(gp_graph_check_whole(graph, "update from"));
    TRY(gp_graph_require_frees(graph, "update from"));
    ALLOCATE(fresh->refs, exec->node_count + 1);
    fresh->count = exec->node_count + 1;
    IN_PARTITION(exec->graph->context, exec->graph->partition);
    GP_CLEANUP(gp_node_order_free) struct gp_node_order order = {0};
    if (exec->needs_pairing)
        TRY(gp_node_order_create(graph, &order));
    bool has_wait = false;
    TRY(gather(exec, graph, &order, fresh, &has_wait));
    for (size_t place = 0; order.count == exec->order.count && place < order.count; place++)
        TRY(gp_exec_check_fill(exec, place, order.nodes[place].fill));
    for (size_t place = 0; !exec->graph->native && place < order.count; place++)
        CHECK(order.nodes[place].fill.elementSize != 2, GPUC_ERROR_NOT_SUPPORTED,
              "the driver gets a fill with a 2-byte pattern wrong at another size; wrap the exec with its graph");
    CUgraphExecUpdateResultInfo info = {0};
    TRY_CU_EXPLAINED(cuGraphExecUpdate, (exec->native, graph->native, &info), CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE,
                     GPUC_ERROR_INVALID_ARGUMENT, "the graph does not have the exec's shape: %s; create a new exec",
                     difference(info.result));
    for (size_t place = 0; order.count == exec->order.count && place < order.count; place++)
        gp_exec_note_fill(exec, place, order.nodes[place].fill);
    GP_SWAP(exec->refs, fresh->refs);
    exec->scratch->graph = graph->serial;
    exec->has_wait = has_wait;
    exec->unmap_count = 0;
    exec->knows_hooks = false;
    return GPUC_OK;
}

gpuc_status gpuc_exec_update(gpuc_exec handle, gpuc_graph graph_handle)
{
    RESOLVE(exec, exec, handle);
    RESOLVE(graph, graph, graph_handle);
    REQUIRE(exec->graph->context->id == graph->context->id, "the exec and the graph belong to different contexts");
    CHECK(!exec->keeps_allocations, GPUC_ERROR_NOT_SUPPORTED,
          "an update would move the allocations that the exec keeps; create a new exec");
    GP_CLEANUP(release_refs) struct new_refs fresh = {0};
    LOCK(&exec->lock);
    if (exec->graph->adopted_count != exec->adopted_count) {
        LOCK_GRAPH(exec->graph);
        TRY(gp_exec_take_adopted(exec));
    }
    return update(exec, graph, &fresh);
}
