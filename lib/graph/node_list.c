/* Giving handles to the nodes that a capture, or other code, has made. */
#include "base/desc.h"
#include "graph/node_add.h"
#include "graph/node_order.h"

#include <gpuc/native.h>
#include <string.h>

static gpuc_node_kind kind_of(CUgraphNodeType type)
{
    static const gpuc_node_kind kinds[] = {
        [CU_GRAPH_NODE_TYPE_KERNEL] = GPUC_NODE_LAUNCH,
        [CU_GRAPH_NODE_TYPE_MEMCPY] = GPUC_NODE_COPY,
        [CU_GRAPH_NODE_TYPE_MEMSET] = GPUC_NODE_FILL,
        [CU_GRAPH_NODE_TYPE_HOST] = GPUC_NODE_CALL,
        [CU_GRAPH_NODE_TYPE_GRAPH] = GPUC_NODE_CHILD,
        [CU_GRAPH_NODE_TYPE_EMPTY] = GPUC_NODE_EMPTY,
        [CU_GRAPH_NODE_TYPE_WAIT_EVENT] = GPUC_NODE_EVENT,
        [CU_GRAPH_NODE_TYPE_EVENT_RECORD] = GPUC_NODE_EVENT,
        [CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL] = GPUC_NODE_SEMAPHORE,
        [CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT] = GPUC_NODE_SEMAPHORE,
        [CU_GRAPH_NODE_TYPE_MEM_ALLOC] = GPUC_NODE_MEMORY,
        [CU_GRAPH_NODE_TYPE_MEM_FREE] = GPUC_NODE_MEMORY,
        [CU_GRAPH_NODE_TYPE_CONDITIONAL] = GPUC_NODE_BRANCH,
    };
    return (size_t)type < GP_COUNT(kinds) && kinds[type] ? kinds[type] : GPUC_NODE_OTHER;
}

static gpuc_status read_attributes(struct gp_node *node)
{
    CUkernelNodeAttrValue value = {0};
    TRY(CU(cuGraphKernelNodeGetAttribute, node->native, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, &value));
    node->is_cooperative = value.cooperative;
    if (node->root->context->architecture < GP_HOPPER)
        return GPUC_OK;
    TRY(CU(cuGraphKernelNodeGetAttribute, node->native, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, &value));
    memcpy(node->cluster, &value.clusterDim, sizeof node->cluster);
    return GPUC_OK;
}

static gpuc_status adopt(struct gp_graph *graph, CUgraphNode native, struct gp_node **out)
{
    CUgraphNodeType type;
    TRY(CU(cuGraphNodeGetType, native, &type));
    OWNED(struct gp_node) node = NULL;
    TRY(gp_node_new(graph, kind_of(type), &node));
    node->native = native;
    node->is_adopted = true;
    node->signals = type == CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL;
    if (type == CU_GRAPH_NODE_TYPE_KERNEL)
        TRY(read_attributes(node));
    *out = node;
    TRY(gp_handle_publish(&node, &(*out)->id));
    graph->root->nodes[graph->root->node_count++] = *out;
    graph->root->adopted_count++;
    return GPUC_OK;
}

static gpuc_status list(gpuc_graph handle, gpuc_node *nodes, size_t capacity, size_t *count)
{
    RESOLVE(graph, graph, handle);
    LOCK_GRAPH(graph);
    IN_PARTITION(graph->context, graph->partition);
    size_t total = 0, known_count, old_count = graph->root->node_count;
    AUTO_FREE CUgraphNode *natives = NULL;
    AUTO_FREE struct gp_node_number *known = NULL;
    TRY(CU(cuGraphGetNodes, graph->native, NULL, &total));
    if (!total)
        return GPUC_OK;
    ALLOCATE(natives, total);
    TRY(CU(cuGraphGetNodes, graph->native, natives, &total));
    TRY(gp_graph_number_nodes(graph->root, &known, &known_count));
    size_t listed = 0;
    for (size_t i = 0; i < total; i++) {
        size_t index = gp_node_number_of(known, known_count, natives[i]);
        struct gp_node *node = index < old_count ? graph->root->nodes[index] : NULL;
        if (node && node->native != natives[i]) /* a lead */
            continue;
        if (!node && listed < capacity)
            TRY(adopt(graph, natives[i], &node));
        if (node && listed < capacity)
            nodes[listed].id = node->id;
        listed++;
    }
    *count = listed;
    return GPUC_OK;
}

gpuc_status gpuc_graph_list_nodes(gpuc_graph handle, gpuc_node *nodes, size_t capacity, size_t *count)
{
    OUTPUT(count);
    REQUIRE(nodes || !capacity, "`nodes` is a null pointer");
    gpuc_status status = list(handle, nodes, capacity, count);
    for (size_t i = *count; i < capacity; i++)
        nodes[i].id = 0;
    return status;
}

static gpuc_status describe_launch(const struct gp_node *node, gpuc_node_info *info)
{
    LOCK_GRAPH(node->root);
    IN_PARTITION(node->root->context, node->root->partition);
    CUDA_KERNEL_NODE_PARAMS params;
    TRY(CU(cuGraphKernelNodeGetParams, node->native, &params));
    memcpy(info->grid, (uint32_t[]){params.gridDimX, params.gridDimY, params.gridDimZ}, sizeof info->grid);
    memcpy(info->block, (uint32_t[]){params.blockDimX, params.blockDimY, params.blockDimZ}, sizeof info->block);
    info->shared_size = params.sharedMemBytes;
    return params.func && HAS(cuFuncGetName) ? CU(cuFuncGetName, &info->kernel_name, params.func) : GPUC_OK;
}

gpuc_status gpuc_node_get_info(gpuc_node handle, gpuc_node_info *out)
{
    OUTPUT_INFO(gpuc_node_info, out);
    RESOLVE(node, node, handle);
    gpuc_node_info info = {.kind = node->kind, .kernel_name = ""};
    CHECK(!node->root->is_destroyed, GPUC_ERROR_INVALID_STATE, "the node's graph was destroyed");
    if (node->kind == GPUC_NODE_LAUNCH)
        TRY(describe_launch(node, &info));
    WRITE_INFO(out, info);
    return GPUC_OK;
}

gpuc_status gpuc_node_get_native(gpuc_node handle, CUgraphNode *native)
{
    OUTPUT(native);
    RESOLVE(node, node, handle);
    *native = node->native;
    return GPUC_OK;
}
