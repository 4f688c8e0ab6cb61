/* Asking a graph about its nodes. */
#include "graph.h"

CUgraphNode sim_copy_of(CUgraph graph, CUgraphNode original)
{
    if (original->index < graph->count && graph->nodes[original->index]->original == original)
        return graph->nodes[original->index];
    CUgraphNode found = NULL;
    for (size_t i = 0; i < graph->count && !found; i++) {
        found = graph->nodes[i]->original == original ? graph->nodes[i] : NULL;
        for (size_t j = 0; j < graph->nodes[i]->body_count && !found; j++)
            found = sim_copy_of(graph->nodes[i]->bodies[j], original);
    }
    return found;
}

CUgraphNodeType sim_type_of(CUgraphNode node)
{
    if (node->bodies)
        return node->condition ? CU_GRAPH_NODE_TYPE_CONDITIONAL : CU_GRAPH_NODE_TYPE_GRAPH;
    if (node->allocation)
        return node->frees ? CU_GRAPH_NODE_TYPE_MEM_FREE : CU_GRAPH_NODE_TYPE_MEM_ALLOC;
    if (node->event)
        return node->records ? CU_GRAPH_NODE_TYPE_EVENT_RECORD : CU_GRAPH_NODE_TYPE_WAIT_EVENT;
    return node->op ? node->op->type : CU_GRAPH_NODE_TYPE_EMPTY;
}

API(cuGraphNodeGetType, 10000, CUgraphNode node, CUgraphNodeType *type)
{
    ENTER(0);
    VALID(type);
    TRY(sim_use_part(node));
    *type = sim_type_of(node);
    return CUDA_SUCCESS;
}

/* With no array, these only count. The rest of an array that is too long is null. */
static CUresult list_nodes(CUgraph graph, bool only_roots, CUgraphNode *nodes, size_t *count)
{
    ENTER(0);
    VALID(count);
    TRY(sim_use_part(graph));
    size_t found = 0;
    for (size_t i = 0; i < graph->count && (!nodes || found < *count); i++) {
        if (only_roots && graph->nodes[i]->after_count)
            continue;
        if (nodes)
            nodes[found] = graph->nodes[i];
        found++;
    }
    for (size_t i = found; nodes && i < *count; i++)
        nodes[i] = NULL;
    *count = found;
    return CUDA_SUCCESS;
}

API(cuGraphGetNodes, 10000, CUgraph graph, CUgraphNode *nodes, size_t *count)
{
    return list_nodes(graph, false, nodes, count);
}

API(cuGraphGetRootNodes, 10000, CUgraph graph, CUgraphNode *nodes, size_t *count)
{
    return list_nodes(graph, true, nodes, count);
}

API(cuGraphNodeFindInClone, 10000, CUgraphNode *out, CUgraphNode original, CUgraph clone)
{
    ENTER(0);
    VALID(out && original);
    TRY(sim_use_part(clone));
    *out = sim_copy_of(clone, original);
    return *out ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult get_event(CUgraphNode node, CUgraphNodeType type, CUevent *event)
{
    ENTER(0);
    TRY(sim_use_part(node));
    VALID(event && sim_type_of(node) == type);
    *event = node->event;
    return CUDA_SUCCESS;
}

API(cuGraphEventRecordNodeGetEvent, 11010, CUgraphNode node, CUevent *event)
{
    return get_event(node, CU_GRAPH_NODE_TYPE_EVENT_RECORD, event);
}

API(cuGraphEventWaitNodeGetEvent, 11010, CUgraphNode node, CUevent *event)
{
    return get_event(node, CU_GRAPH_NODE_TYPE_WAIT_EVENT, event);
}

API(cuGraphChildGraphNodeGetGraph, 10000, CUgraphNode node, CUgraph *child)
{
    ENTER(0);
    VALID(child);
    TRY(sim_use_part(node));
    VALID(node->bodies && !node->condition);
    *child = node->bodies[0];
    return CUDA_SUCCESS;
}
