/* Adding, removing and listing a graph's edges, and putting its nodes in their order. */
#include "graph.h"

/* Depth first, so the nodes of a graph that is in order keep their places. */
size_t *sim_sort_nodes(CUgraph graph)
{
    size_t *places = ptx_zeroed(graph->count, sizeof *places), *path = ptx_zeroed(graph->count, sizeof *path);
    size_t *steps = ptx_zeroed(graph->count, sizeof *steps); /* 0 until it is seen; then 1, plus the edges followed */
    for (size_t first = 0, placed = 0; first < graph->count; first++) {
        size_t depth = !steps[first];
        steps[first] += depth;
        for (path[0] = first; depth;) {
            size_t at = path[depth - 1];
            if (steps[at] > graph->nodes[at]->after_count) {
                places[at] = placed++;
                depth--;
                continue;
            }
            size_t earlier = graph->nodes[at]->after[steps[at]++ - 1];
            if (!steps[earlier]) {
                steps[earlier] = 1;
                path[depth++] = earlier;
            }
        }
    }
    free(path);
    free(steps);
    return places;
}

bool sim_has_cycle(CUgraph graph)
{
    for (size_t i = 0; i < graph->count; i++) {
        for (size_t j = 0; j < graph->nodes[i]->after_count; j++)
            if (graph->nodes[i]->after[j] >= i)
                return true;
        for (size_t j = 0; j < graph->nodes[i]->body_count; j++)
            if (sim_has_cycle(graph->nodes[i]->bodies[j]))
                return true;
    }
    return false;
}

CUresult sim_check_plain_edges(const CUgraphEdgeData *edges, size_t count)
{
    for (size_t i = 0; edges && i < count; i++)
        CHECK(!edges[i].type && !edges[i].from_port && !edges[i].to_port,
              sim_unmodelled("programmatic edges, except those that a kernel node is added with"));
    return CUDA_SUCCESS;
}

/* Its place among the edges to `to`; their count if there is none. */
static size_t find_edge(CUgraphNode from, CUgraphNode to)
{
    size_t at = 0;
    while (at < to->after_count && to->after[at] != from->index)
        at++;
    return at;
}

static CUresult check_edges(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to, size_t count, bool exist)
{
    TRY(sim_use_part(graph));
    VALID((from && to) || !count);
    for (size_t i = 0; i < count; i++) {
        VALID(from[i] && to[i] && from[i] != to[i]);
        TRY(sim_use(from[i]));
        TRY(sim_use(to[i]));
        VALID(from[i]->graph == graph && to[i]->graph == graph &&
              (find_edge(from[i], to[i]) < to[i]->after_count) == exist);
        CHECK(!to[i]->is_programmatic, sim_unmodelled("a change to the edges of a node that has programmatic ones"));
    }
    return CUDA_SUCCESS;
}

API(cuGraphAddDependencies, 12030, CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
    const CUgraphEdgeData *edges, size_t count)
{
    ENTER(0);
    TRY(check_edges(graph, from, to, count, false));
    TRY(sim_check_plain_edges(edges, count));
    for (size_t i = 0; i < count; i++) {
        VALID(find_edge(from[i], to[i]) == to[i]->after_count);
        PTX_APPEND(to[i]->after, to[i]->after_count, from[i]->index);
    }
    return CUDA_SUCCESS;
}

API(cuGraphRemoveDependencies, 12030, CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
    const CUgraphEdgeData *edges, size_t count)
{
    ENTER(0);
    TRY(check_edges(graph, from, to, count, true));
    TRY(sim_check_plain_edges(edges, count));
    for (size_t i = 0; i < count; i++) {
        size_t at = find_edge(from[i], to[i]), *after = to[i]->after;
        VALID(at < to[i]->after_count);
        memmove(after + at, after + at + 1, (--to[i]->after_count - at) * sizeof *after);
    }
    return CUDA_SUCCESS;
}

/* The caller's arrays. With none, a query only counts. The rest of an array that is too long is null. */
struct listing {
    CUgraphNode *from, *to;
    CUgraphEdgeData *data;
    size_t room, count;
};

static CUresult list_edge(struct listing *list, CUgraphNode from, CUgraphNode to)
{
    size_t at = list->count;
    if (!list->from && !list->to)
        list->count++;
    if ((!list->from && !list->to) || at == list->room)
        return CUDA_SUCCESS;
    bool is_programmatic = to && to->is_programmatic && sim_type_of(from) == CU_GRAPH_NODE_TYPE_KERNEL;
    CHECK(list->data || !is_programmatic, CUDA_ERROR_LOSSY_QUERY);
    if (list->from)
        list->from[at] = from;
    if (list->to)
        list->to[at] = to;
    if (list->data)
        list->data[at] = is_programmatic ? (CUgraphEdgeData){.from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC,
                                                             .type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC}
                                         : (CUgraphEdgeData){0};
    list->count++;
    return CUDA_SUCCESS;
}

/* Those of a graph, or only those from or to one of its nodes. */
static CUresult list_edges(CUgraph graph, CUgraphNode from, CUgraphNode to, struct listing list, size_t *count)
{
    ENTER(0);
    CUgraphNode node = from ? from : to;
    VALID(count && (graph || node) && (list.from || list.to || !list.data));
    TRY(graph ? sim_use_part(graph) : sim_use_part(node));
    graph = graph ? graph : node->graph;
    list.room = list.from || list.to ? *count : 0;
    for (size_t i = to ? to->index : 0; i < (to ? to->index + 1 : graph->count); i++)
        for (size_t j = 0; j < graph->nodes[i]->after_count; j++)
            if (!from || graph->nodes[i]->after[j] == from->index)
                TRY(list_edge(&list, graph->nodes[graph->nodes[i]->after[j]], graph->nodes[i]));
    for (*count = list.count; list.count < list.room;)
        TRY(list_edge(&list, NULL, NULL));
    return CUDA_SUCCESS;
}

API(cuGraphGetEdges, 12030, CUgraph graph, CUgraphNode *from, CUgraphNode *to, CUgraphEdgeData *data, size_t *count)
{
    VALID(!from == !to);
    return list_edges(graph, NULL, NULL, (struct listing){.from = from, .to = to, .data = data}, count);
}

API(cuGraphNodeGetDependencies, 12030, CUgraphNode node, CUgraphNode *from, CUgraphEdgeData *data, size_t *count)
{
    return list_edges(NULL, NULL, node, (struct listing){.from = from, .data = data}, count);
}

API(cuGraphNodeGetDependentNodes, 12030, CUgraphNode node, CUgraphNode *to, CUgraphEdgeData *data, size_t *count)
{
    return list_edges(NULL, node, NULL, (struct listing){.to = to, .data = data}, count);
}
