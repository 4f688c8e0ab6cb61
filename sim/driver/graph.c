#include "graph.h"

#include <stdio.h>

CUgraph sim_new_graph(CUcontext context)
{
    return sim_new(sizeof(struct CUgraph_st), context);
}

static CUgraphNode new_node(CUgraph graph)
{
    CUgraphNode node = sim_new(sizeof *node, NULL);
    node->object.implicit = true;
    node->graph = graph;
    node->index = graph->count;
    PTX_APPEND(graph->nodes, graph->count, node);
    return node;
}

struct op *sim_copy_op(const struct op *op)
{
    return op ? memcpy(sim_op(op->size, NULL), op, op->size) : NULL;
}

CUgraph sim_copy_graph(CUgraph graph)
{
    CUgraph copy = sim_new_graph(graph->object.context);
    copy->object.implicit = true;
    copy->conditions = graph->conditions;
    for (size_t i = 0; i < graph->owned_count; i++)
        PTX_APPEND(copy->owned, copy->owned_count, sim_retain_user_object(graph->owned[i]));
    while (copy->count < graph->count)
        new_node(copy);
    size_t *places = sim_sort_nodes(graph);
    for (size_t i = 0; i < graph->count; i++) {
        CUgraphNode from = graph->nodes[i], to = copy->nodes[places[i]];
        to->original = from;
        to->op = sim_copy_op(from->op);
        to->event = from->event;
        to->records = from->records;
        to->allocation = from->allocation;
        to->frees = from->frees;
        to->condition = from->condition;
        to->branch = from->branch;
        to->is_programmatic = from->is_programmatic;
        to->is_disabled = from->is_disabled;
        for (size_t j = 0; j < from->after_count; j++)
            PTX_APPEND(to->after, to->after_count, places[from->after[j]]);
        for (size_t j = 0; j < from->body_count; j++)
            PTX_APPEND(to->bodies, to->body_count, sim_copy_graph(from->bodies[j]));
    }
    free(places);
    return copy;
}

static void end_graph(CUgraph graph, void (*end)(void *object));

static void mark_dead(void *object)
{
    ((struct object *)object)->alive = false;
}

static void end_node(CUgraphNode node, void (*end)(void *object))
{
    free(node->op);
    free(node->lent_params);
    free(node->after);
    while (node->body_count)
        end_graph(node->bodies[--node->body_count], end);
    free(node->bodies);
    end(node);
}

static void end_graph(CUgraph graph, void (*end)(void *object))
{
    while (graph->count)
        end_node(graph->nodes[--graph->count], end);
    while (graph->owned_count)
        sim_release_user_object(graph->owned[--graph->owned_count], 1);
    free(graph->nodes);
    free(graph->owned);
    end(graph);
}

void sim_destroy_graph(CUgraph graph)
{
    end_graph(graph, mark_dead);
}

void sim_delete_graph(CUgraph graph)
{
    end_graph(graph, sim_delete);
}

API(cuGraphCreate, 10000, CUgraph *out, unsigned flags)
{
    ENTER(NEEDS_CONTEXT);
    VALID(out);
    VALID(flags == 0);
    *out = sim_new_graph(sim_current());
    return CUDA_SUCCESS;
}

API(cuGraphDestroy, 10000, CUgraph graph)
{
    ENTER(GIVES_BACK);
    VALID(graph);
    TRY(sim_check_alive(graph));
    VALID(!graph->object.implicit);
    sim_destroy_graph(graph);
    return CUDA_SUCCESS;
}

API(cuGraphDestroyNode, 10000, CUgraphNode node)
{
    ENTER(GIVES_BACK);
    TRY(sim_use_part(node));
    CHECK(!node->graph->is_singular, CUDA_ERROR_NOT_SUPPORTED);
    CUgraph graph = node->graph;
    graph->count--;
    for (size_t i = 0; i < graph->count; i++) {
        CUgraphNode other = graph->nodes[i] = graph->nodes[i + (i >= node->index)];
        size_t kept = 0;
        for (size_t j = 0; j < other->after_count; j++)
            if (other->after[j] != node->index)
                other->after[kept++] = other->after[j] - (other->after[j] > node->index);
        other->after_count = kept;
        other->index = i;
    }
    end_node(node, mark_dead);
    return CUDA_SUCCESS;
}

API(cuGraphClone, 10000, CUgraph *out, CUgraph graph)
{
    ENTER(0);
    VALID(out);
    TRY(sim_use_part(graph));
    CHECK(!graph->is_singular, CUDA_ERROR_NOT_SUPPORTED);
    *out = sim_copy_graph(graph);
    (*out)->object.implicit = false;
    return CUDA_SUCCESS;
}

CUresult sim_add_node(CUgraphNode *out, CUgraph graph, const CUgraphNode *after, size_t count, struct op *op)
{
    CUresult result = out && graph && (after || !count) ? sim_check_alive(graph) : CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0; i < count && result == CUDA_SUCCESS; i++)
        if (!after[i] || !sim_is_alive(after[i]) || after[i]->graph != graph)
            result = sim_misuse(CUDA_ERROR_INVALID_VALUE, "a node comes after one of another graph");
    if (result != CUDA_SUCCESS) {
        free(op);
        return result;
    }
    CUgraphNode node = new_node(graph);
    node->op = op;
    for (size_t i = 0; i < count; i++)
        PTX_APPEND(node->after, node->after_count, after[i]->index);
    *out = node; /* which may be in `after` */
    return CUDA_SUCCESS;
}

API(cuGraphAddEmptyNode, 10000, PLACE)
{
    ENTER(0);
    return sim_add_node(node, graph, after, count, NULL);
}

API(cuGraphAddHostNode, 10000, PLACE, const CUDA_HOST_NODE_PARAMS *params)
{
    ENTER(0);
    VALID(params && params->fn);
    return sim_add_node(node, graph, after, count, sim_host_op(params->fn, params->userData));
}

API(cuGraphAddChildGraphNode, 10000, PLACE, CUgraph child)
{
    ENTER(0);
    TRY(sim_use_part(child));
    CHECK(!child->is_singular, CUDA_ERROR_NOT_SUPPORTED);
    TRY(sim_add_node(node, graph, after, count, NULL));
    PTX_APPEND((*node)->bodies, (*node)->body_count, sim_copy_graph(child));
    return CUDA_SUCCESS;
}

static CUresult add_event(PLACE, CUevent event, bool records)
{
    ENTER(0);
    TRY(sim_use(event));
    TRY(sim_add_node(node, graph, after, count, NULL));
    (*node)->event = event;
    (*node)->records = records;
    return CUDA_SUCCESS;
}

API(cuGraphAddEventRecordNode, 11010, PLACE, CUevent event)
{
    return add_event(node, graph, after, count, event, true);
}

API(cuGraphAddEventWaitNode, 11010, PLACE, CUevent event)
{
    return add_event(node, graph, after, count, event, false);
}

API(cuGraphDebugDotPrint, 11030, CUgraph graph, const char *path, unsigned flags)
{
    ENTER(0);
    TRY(sim_use_part(graph));
    VALID(path);
    (void)flags; /* they ask for details, which only a person reads */
    FILE *file = fopen(path, "we");
    CHECK(file, CUDA_ERROR_OPERATING_SYSTEM);
    fputs("digraph dot {\n", file);
    for (size_t i = 0; i < graph->count; i++) {
        fprintf(file, "\"node_%zu\";\n", i);
        for (size_t j = 0; j < graph->nodes[i]->after_count; j++)
            fprintf(file, "\"node_%zu\" -> \"node_%zu\";\n", graph->nodes[i]->after[j], i);
    }
    fputs("}\n", file);
    fclose(file);
    return CUDA_SUCCESS;
}
