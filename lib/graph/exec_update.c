/* Changing an exec. What it lets go of is released outside the locks, as that may wait for the device. */
#include "base/desc.h"
#include "graph/node_params.h"
#include "graph/node_update.h"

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

/* The driver pairs the nodes and does not say how, so all that the graph holds goes into the last refs. */
static gpuc_status update(struct gp_exec *exec, const struct gp_graph *graph, struct gp_graph_refs ***refs)
{
    LOCK(&gp_graph_lock);
    TRY(gp_graph_check_whole(graph, "update from"));
    struct gp_graph_refs **last = &(*refs)[exec->node_count];
    TRY(gp_graph_refs_create(graph->serial, last));
    TRY(gp_graph_gather(graph, *last));
    LOCK_TOO(&exec->lock);
    IN_PARTITION(exec->graph->context, exec->graph->partition);
    CUgraphExecUpdateResultInfo info = {0};
    TRY_CU_EXPLAINED(cuGraphExecUpdate, (exec->native, graph->native, &info), CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE,
                     GPUC_ERROR_INVALID_ARGUMENT, "the graph does not have the exec's shape: %s; create a new exec",
                     difference(info.result));
    struct gp_graph_refs **old = exec->refs;
    exec->refs = *refs;
    *refs = old;
    exec->serial = graph->serial;
    exec->unmap_count = 0;
    return GPUC_OK;
}

gpuc_status gpuc_exec_update(gpuc_exec handle, gpuc_graph graph_handle)
{
    RESOLVE(exec, exec, handle);
    RESOLVE(graph, graph, graph_handle);
    REQUIRE(exec->graph->context->id == graph->context->id, "the exec and the graph belong to different contexts");
    AUTO_FREE struct gp_graph_refs **refs = NULL;
    ALLOCATE(refs, exec->node_count + 1);
    gpuc_status status = update(exec, graph, &refs);
    for (size_t i = 0; i <= exec->node_count; i++)
        gp_release(refs[i]);
    return status;
}

static gpuc_status find_node(struct gp_node_update *it, gpuc_exec exec_handle, gpuc_node node_handle)
{
    RESOLVE(exec, exec, exec_handle);
    RESOLVE(node, node, node_handle);
    REQUIRE(node->root == exec->graph, "the node is not of the graph that the exec was created from");
    REQUIRE(node->index < exec->node_count, "the node was added after the exec was created");
    *it = (struct gp_node_update){exec, node, {exec->graph->context, exec->graph->partition, NULL, NULL}};
    return GPUC_OK;
}

gpuc_status gp_node_update_begin(struct gp_node_update *it, gpuc_exec exec, gpuc_node node, enum gp_node_kind kind)
{
    TRY(find_node(it, exec, node));
    REQUIRE(it->node->kind == kind, "the node is %s, not %s", gp_node_kind_name(it->node->kind),
            gp_node_kind_name(kind));
    TRY(gp_graph_refs_create(it->exec->serial, &it->work.refs));
    it->work.refs->is_replacement = true;
    return GPUC_OK;
}

gpuc_status gp_node_update_finish(struct gp_node_update *it, CUresult result, const char *call, const char *limits)
{
    if (result == CUDA_ERROR_INVALID_VALUE) {
        gp_report_driver(GPUC_ERROR_INVALID_ARGUMENT, call, result, "the node cannot take this change: %s", limits);
        return GPUC_ERROR_INVALID_ARGUMENT;
    }
    TRY(gp_driver_check(result, call));
    struct gp_graph_refs **place = &it->exec->refs[it->node->index], *old = *place;
    *place = it->work.refs;
    it->work.refs = old;
    return GPUC_OK;
}

gpuc_status gpuc_exec_set_launch(gpuc_exec exec, gpuc_node node, gpuc_kernel kernel_handle,
                                 const gpuc_launch_desc *given, const gpuc_arg *args, size_t arg_count)
{
    CHANGE_NODE(GP_NODE_LAUNCH);
    RESOLVE(kernel, kernel, kernel_handle);
    READ_DESC(gpuc_launch_desc, desc, given, GP_LAUNCH_FLAGS);
    struct gp_launch launch;
    TRY(gp_launch_check(kernel, &desc, args, arg_count, &it.work, &launch));
    REQUIRE(gp_launch_hash(&launch, 0) == it.node->attributes,
            "%s: the flags, cluster, priority, L2 window and attributes must be those that the node was added with",
            kernel->name);
    IN_EXEC(&it);
    return gp_node_update_finish(&it, gp_node_params_set_launch(it.exec->native, it.node->native, &launch),
                                 "cuGraphExecKernelNodeSetParams",
                                 "the kernel must launch kernels and graphs of its own only if the first one did");
}

static gpuc_status set_transfer(struct gp_node_update *it, const struct gp_transfer *transfer)
{
    REQUIRE(transfer->size, "the size is 0, which a node cannot have; use gpuc_exec_set_enabled()");
    IN_EXEC(it);
    CUcontext context = gp_native_context(it->work.context, it->work.partition);
    return gp_node_update_finish(
        it, gp_node_params_set_transfer(it->exec->native, it->node->native, transfer, context),
        transfer->pattern_size ? "cuGraphExecMemsetNodeSetParams" : "cuGraphExecMemcpyNodeSetParams",
        "the memory must be of the same kind, context and device as before, and the driver may refuse a fill "
        "of another size");
}

gpuc_status gpuc_exec_set_copy(gpuc_exec exec, gpuc_node node, gpuc_buffer to, size_t to_offset, gpuc_buffer from,
                               size_t from_offset, size_t size)
{
    CHANGE_NODE(GP_NODE_COPY);
    struct gp_transfer copy;
    TRY(gp_copy_check(&it.work, to, to_offset, from, from_offset, size, &copy));
    return set_transfer(&it, &copy);
}

gpuc_status gpuc_exec_set_fill(gpuc_exec exec, gpuc_node node, gpuc_buffer buffer, size_t offset, size_t size,
                               const void *pattern, size_t pattern_size)
{
    CHANGE_NODE(GP_NODE_FILL);
    struct gp_transfer fill;
    TRY(gp_fill_check(&it.work, buffer, offset, size, pattern, pattern_size, &fill));
    return set_transfer(&it, &fill);
}

gpuc_status gpuc_exec_set_enabled(gpuc_exec exec, gpuc_node node, bool enabled)
{
    struct gp_node_update it;
    TRY(find_node(&it, exec, node));
    REQUIRE(it.node->kind <= GP_NODE_FILL, "the node is %s, and only a launch, copy or fill can be turned off",
            gp_node_kind_name(it.node->kind));
    IN_EXEC(&it);
    TRY(CU(cuGraphNodeSetEnabled, it.exec->native, it.node->native, enabled));
    it.exec->disabled[it.node->index] = !enabled;
    it.exec->unmap_count = 0;
    return GPUC_OK;
}
