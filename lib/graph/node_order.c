#include "graph/node_order.h"

static int by_native(const void *left, const void *right)
{
    uintptr_t a = (uintptr_t)((const struct gp_node_number *)left)->native;
    uintptr_t b = (uintptr_t)((const struct gp_node_number *)right)->native;
    return (a > b) - (a < b);
}

size_t gp_node_number_of(const struct gp_node_number *sorted, size_t count, CUgraphNode native)
{
    const struct gp_node_number key = {native, 0}, *found = bsearch(&key, sorted, count, sizeof key, by_native);
    return found ? found->number : count;
}

size_t gp_node_order_find(const struct gp_node_order *order, CUgraphNode native)
{
    return order->count ? gp_node_number_of(order->places, order->count, native) : 0;
}

/* The nodes of one native graph, numbered in the order in which they were added. */
struct level {
    size_t count;
    CUgraphNode *nodes;
    struct gp_node_number *numbers; /* sorted */
    CUgraphNode *edges;             /* the dependencies of each in turn */
    size_t edge_room, *edge_starts;
    CUgraphEdgeData *edge_data; /* not looked at */
    size_t data_room;
    bool *is_taken;
};

static void free_level(struct level *level)
{
    free(level->nodes);
    free(level->numbers);
    free(level->edges);
    free(level->edge_starts);
    free(level->edge_data);
    free(level->is_taken);
}

static gpuc_status get_dependencies(CUgraphNode node, CUgraphNode *after, CUgraphEdgeData *data, size_t *count)
{
    return cu.get_dependencies_with_data
               ? gp_driver_check(cu.get_dependencies_with_data(node, after, data, count), "cuGraphNodeGetDependencies")
               : CU(cuGraphNodeGetDependencies, node, after, count);
}

static gpuc_status read_level(CUgraph graph, struct level *level)
{
    TRY(CU(cuGraphGetNodes, graph, NULL, &level->count));
    if (!level->count)
        return GPUC_OK;
    ALLOCATE(level->nodes, level->count);
    ALLOCATE(level->numbers, level->count);
    ALLOCATE(level->edge_starts, level->count + 1);
    ALLOCATE(level->is_taken, level->count);
    TRY(CU(cuGraphGetNodes, graph, level->nodes, &level->count));
    for (size_t i = 0; i < level->count; i++) {
        size_t count = 0, start = level->edge_starts[i];
        level->numbers[i] = (struct gp_node_number){level->nodes[i], i};
        TRY(get_dependencies(level->nodes[i], NULL, NULL, &count));
        RESERVE(level->edges, level->edge_room, start + count);
        RESERVE(level->edge_data, level->data_room, count);
        if (count)
            TRY(get_dependencies(level->nodes[i], level->edges + start, level->edge_data, &count));
        level->edge_starts[i + 1] = start + count;
    }
    qsort(level->numbers, level->count, sizeof *level->numbers, by_native);
    return GPUC_OK;
}

/* The driver lists those of a capture in the order of the calls, but does not promise to. */
gpuc_status gp_graph_list_in_order(CUgraph graph, CUgraphNode **nodes, size_t *count)
{
    GP_CLEANUP(free_level) struct level level = {0};
    TRY(read_level(graph, &level));
    for (size_t i = 0; i < level.count; i++)
        for (size_t edge = level.edge_starts[i]; edge < level.edge_starts[i + 1]; edge++)
            CHECK(gp_node_number_of(level.numbers, level.count, level.edges[edge]) < i, GPUC_ERROR_NOT_SUPPORTED,
                  "the driver lists a node before one that it depends on");
    *nodes = level.nodes;
    *count = level.count;
    level.nodes = NULL;
    return GPUC_OK;
}

/* Appends the sinks, and then breadth first what each comes after. */
static gpuc_status add_level(CUgraph graph, struct gp_node_order *order)
{
    GP_CLEANUP(free_level) struct level level = {0};
    TRY(read_level(graph, &level));
    if (!level.count)
        return GPUC_OK;
    RESERVE(order->nodes, order->room, order->count + level.count);
    AUTO_FREE bool *has_dependent = NULL;
    ALLOCATE(has_dependent, level.count + 1);
    for (size_t edge = 0; edge < level.edge_starts[level.count]; edge++)
        has_dependent[gp_node_number_of(level.numbers, level.count, level.edges[edge])] = true;
    size_t first = order->count;
    for (size_t i = 0; i < level.count; i++)
        if (!has_dependent[i])
            order->nodes[order->count++].native = level.nodes[i];
    for (size_t place = first; place < order->count; place++) {
        size_t i = gp_node_number_of(level.numbers, level.count, order->nodes[place].native);
        for (size_t edge = level.edge_starts[i]; edge < level.edge_starts[i + 1]; edge++) {
            size_t earlier = gp_node_number_of(level.numbers, level.count, level.edges[edge]);
            if (earlier < level.count && !level.is_taken[earlier]) {
                level.is_taken[earlier] = true;
                order->nodes[order->count++].native = level.nodes[earlier];
            }
        }
    }
    return GPUC_OK;
}

/* Fills in the node at that place, and appends the nodes inside it. */
static gpuc_status describe(struct gp_node_order *order, size_t place, const struct gp_node *node)
{
    struct gp_ordered_node *it = &order->nodes[place];
    it->node = node;
    TRY(CU(cuGraphNodeGetType, it->native, &it->type));
    if (it->type == CU_GRAPH_NODE_TYPE_MEMSET)
        return CU(cuGraphMemsetNodeGetParams, it->native, &it->fill);
    if (it->type == CU_GRAPH_NODE_TYPE_GRAPH) {
        CUgraph child;
        TRY(CU(cuGraphChildGraphNodeGetGraph, it->native, &child));
        return add_level(child, order);
    }
    for (size_t i = 0; node && i < node->body_count; i++)
        TRY(add_level(node->bodies[i], order));
    return GPUC_OK;
}

gpuc_status gp_graph_number_nodes(const struct gp_graph *graph, struct gp_node_number **sorted, size_t *count)
{
    size_t room = *count = 0;
    RESERVE(*sorted, room, 1);
    for (size_t i = 0; i < graph->node_count; i++)
        for (size_t part = 0; part <= graph->nodes[i]->lead_count; part++) {
            RESERVE(*sorted, room, *count + 1);
            (*sorted)[(*count)++] = (struct gp_node_number){gp_node_native(graph->nodes[i], part), i};
        }
    qsort(*sorted, *count, sizeof **sorted, by_native);
    return GPUC_OK;
}

gpuc_status gp_node_order_create(const struct gp_graph *graph, struct gp_node_order *order)
{
    AUTO_FREE struct gp_node_number *handles = NULL;
    size_t count;
    TRY(gp_graph_number_nodes(graph, &handles, &count));
    TRY(add_level(graph->native, order));
    for (size_t place = 0; place < order->count; place++) {
        size_t index = gp_node_number_of(handles, count, order->nodes[place].native);
        TRY(describe(order, place, index < graph->node_count ? graph->nodes[index] : NULL));
    }
    ALLOCATE(order->places, order->count + 1);
    for (size_t place = 0; place < order->count; place++)
        order->places[place] = (struct gp_node_number){order->nodes[place].native, place};
    qsort(order->places, order->count, sizeof *order->places, by_native);
    return GPUC_OK;
}

void gp_node_order_free(struct gp_node_order *order)
{
    free(order->nodes);
    free(order->places);
    *order = (struct gp_node_order){0};
}
