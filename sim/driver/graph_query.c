/* Asking a graph about its nodes. */
#include "graph.h"

/* With no array, only counts. The rest of an array that is too long is null. */
static void give_nodes(CUgraph graph, const size_t *indices, size_t total, CUgraphNode *nodes, size_t *count)
{
    for (size_t i = 0; nodes && i < *count; i++)
        nodes[i] = i < total ? graph->nodes[indices ? indices[i] : i] : NULL;
    *count = nodes && *count < total ? *count : total;
}

API(cuGraphGetNodes, 10000, CUgraph graph, CUgraphNode *nodes, size_t *count)
{
    ENTER(0);
    TRY(sim_use(graph));
    give_nodes(graph, NULL, graph->count, nodes, count);
    return CUDA_SUCCESS;
}

static CUresult get_dependencies(CUgraphNode node, CUgraphNode *after, CUgraphEdgeData *data, size_t *count)
{
    ENTER(0);
    TRY(sim_use(node));
    VALID(after || !data);
    CHECK(!node->is_programmatic || data || !after, CUDA_ERROR_LOSSY_QUERY);
    if (data)
        memset(data, 0, *count * sizeof *data);
    give_nodes(node->graph, node->after, node->after_count, after, count);
    for (size_t i = 0; data && node->is_programmatic && i < *count; i++)
        if (after[i]->op && after[i]->op->type == CU_GRAPH_NODE_TYPE_KERNEL)
            data[i] = (CUgraphEdgeData){.from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC,
                                        .type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC};
    return CUDA_SUCCESS;
}

API(cuGraphNodeGetDependencies, 10000, CUgraphNode node, CUgraphNode *after, size_t *count)
{
    return get_dependencies(node, after, NULL, count);
}

API(cuGraphNodeGetDependencies, 12030, CUgraphNode node, CUgraphNode *after, CUgraphEdgeData *data, size_t *count)
{
    return get_dependencies(node, after, data, count);
}

API(cuGraphNodeGetType, 10000, CUgraphNode node, CUgraphNodeType *type)
{
    ENTER(0);
    TRY(sim_use(node));
    if (node->bodies)
        *type = node->condition ? CU_GRAPH_NODE_TYPE_CONDITIONAL : CU_GRAPH_NODE_TYPE_GRAPH;
    else if (node->allocation)
        *type = node->frees ? CU_GRAPH_NODE_TYPE_MEM_FREE : CU_GRAPH_NODE_TYPE_MEM_ALLOC;
    else if (node->event)
        *type = node->records ? CU_GRAPH_NODE_TYPE_EVENT_RECORD : CU_GRAPH_NODE_TYPE_WAIT_EVENT;
    else
        *type = node->op ? node->op->type : CU_GRAPH_NODE_TYPE_EMPTY;
    return CUDA_SUCCESS;
}

API(cuGraphChildGraphNodeGetGraph, 10000, CUgraphNode node, CUgraph *child)
{
    ENTER(0);
    TRY(sim_use(node));
    VALID(node->bodies && !node->condition);
    *child = node->bodies[0];
    return CUDA_SUCCESS;
}
