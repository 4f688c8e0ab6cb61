#include "graph.h"

#include "memory.h"

#include <stdio.h>

struct CUuserObject_st {
    struct object object;
    unsigned references;
    CUhostFn destroy;
    void *data;
    struct region *region; /* if it stands for a graph's allocation */
};

static void *grow(void *array, size_t count, size_t size)
{
    if (!(array = reallocarray(array, count + 1, size)))
        sim_undefined("out of host memory");
    return array;
}

#define APPEND(array, count, value) ((array) = grow(array, count, sizeof(void *)), (array)[(count)++] = (value))

static void release(CUuserObject object, unsigned count)
{
    if ((object->references -= count))
        return;
    object->object.alive = false;
    if (object->region && sim_is_alive(object->region))
        sim_remove_region(object->region);
    if (object->destroy)
        sim_call_later(object->destroy, object->data);
}

API(cuUserObjectCreate, 11030, CUuserObject *out, void *data, CUhostFn destroy, unsigned references, unsigned flags)
{
    ENTER(0);
    VALID(destroy && references && flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    *out = sim_new(sizeof **out, NULL);
    (*out)->references = references;
    (*out)->destroy = destroy;
    (*out)->data = data;
    return CUDA_SUCCESS;
}

API(cuUserObjectRelease, 11030, CUuserObject object, unsigned count)
{
    ENTER(GIVES_BACK);
    TRY(sim_use(object));
    release(object, count);
    return CUDA_SUCCESS;
}

API(cuGraphRetainUserObject, 11030, CUgraph graph, CUuserObject object, unsigned count, unsigned flags)
{
    ENTER(0);
    TRY(sim_use(graph));
    TRY(sim_use(object));
    if (count != 1 || flags != CU_GRAPH_USER_OBJECT_MOVE)
        sim_undefined("only moving one reference into a graph is modelled");
    APPEND(graph->owned, graph->owned_count, object);
    return CUDA_SUCCESS;
}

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
    APPEND(graph->nodes, graph->count, node);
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
    for (size_t i = 0; i < graph->owned_count; i++) {
        graph->owned[i]->references++;
        APPEND(copy->owned, copy->owned_count, graph->owned[i]);
    }
    for (size_t i = 0; i < graph->count; i++) {
        CUgraphNode from = graph->nodes[i], to = new_node(copy);
        to->original = from;
        to->op = sim_copy_op(from->op);
        to->event = from->event;
        to->records = from->records;
        to->condition = from->condition;
        to->branch = from->branch;
        to->is_disabled = from->is_disabled;
        for (size_t j = 0; j < from->after_count; j++)
            APPEND(to->after, to->after_count, from->after[j]);
        for (size_t j = 0; j < from->body_count; j++)
            APPEND(to->bodies, to->body_count, sim_copy_graph(from->bodies[j]));
    }
    return copy;
}

static void destroy_node(CUgraphNode node)
{
    node->object.alive = false;
    free(node->op);
    free(node->after);
    while (node->body_count)
        sim_destroy_graph(node->bodies[--node->body_count]);
}

void sim_destroy_graph(CUgraph graph)
{
    graph->object.alive = false;
    while (graph->count)
        destroy_node(graph->nodes[--graph->count]);
    while (graph->owned_count)
        release(graph->owned[--graph->owned_count], 1);
}

API(cuGraphCreate, 10000, CUgraph *out, unsigned flags)
{
    ENTER(NEEDS_CONTEXT);
    VALID(flags == 0);
    *out = sim_new_graph(sim_current());
    return CUDA_SUCCESS;
}

API(cuGraphDestroy, 10000, CUgraph graph)
{
    ENTER(GIVES_BACK);
    sim_use(graph);
    VALID(!graph->object.implicit);
    sim_destroy_graph(graph);
    return CUDA_SUCCESS;
}

API(cuGraphDestroyNode, 10000, CUgraphNode node)
{
    ENTER(GIVES_BACK);
    TRY(sim_use(node));
    CHECK(!node->graph->is_singular, CUDA_ERROR_NOT_SUPPORTED);
    if (node->index != --node->graph->count)
        sim_undefined("only taking out the newest node is modelled");
    destroy_node(node);
    return CUDA_SUCCESS;
}

CUresult sim_add_node(CUgraphNode *out, CUgraph graph, const CUgraphNode *after, size_t count, struct op *op)
{
    sim_use(graph);
    for (size_t i = 0; i < count; i++)
        if (!sim_is_alive(after[i]) || after[i]->graph != graph)
            sim_undefined("a node comes after one of another graph");
    CUgraphNode node = *out = new_node(graph);
    node->op = op;
    for (size_t i = 0; i < count; i++)
        APPEND(node->after, node->after_count, after[i]->index);
    return CUDA_SUCCESS;
}

API(cuGraphGetNodes, 10000, CUgraph graph, CUgraphNode *nodes, size_t *count)
{
    ENTER(0);
    TRY(sim_use(graph));
    for (size_t i = 0; nodes && i < *count; i++)
        nodes[i] = i < graph->count ? graph->nodes[i] : NULL;
    *count = nodes && *count < graph->count ? *count : graph->count;
    return CUDA_SUCCESS;
}

#define PLACE CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count

API(cuGraphAddEmptyNode, 10000, PLACE)
{
    ENTER(0);
    return sim_add_node(node, graph, after, count, NULL);
}

API(cuGraphAddHostNode, 10000, PLACE, const CUDA_HOST_NODE_PARAMS *params)
{
    ENTER(0);
    return sim_add_node(node, graph, after, count, sim_host_op(params->fn, params->userData));
}

API(cuGraphAddChildGraphNode, 10000, PLACE, CUgraph child)
{
    ENTER(0);
    TRY(sim_use(child));
    CHECK(!child->is_singular, CUDA_ERROR_NOT_SUPPORTED);
    TRY(sim_add_node(node, graph, after, count, NULL));
    APPEND((*node)->bodies, (*node)->body_count, sim_copy_graph(child));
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

CUresult sim_allocate_in_graph(CUgraphNode node, size_t size, CUdeviceptr *address)
{
    CUgraph graph = node->graph;
    int device = graph->object.context->device, fd;
    TRY(sim_charge(device, size));
    TRY(sim_create_file(FILE_PLAIN, device, size, &fd));
    CUuserObject owner = sim_new(sizeof *owner, NULL);
    owner->references = 1;
    owner->region = sim_map_region(REGION_DEVICE, fd, size, device, graph->object.context);
    owner->object.implicit = owner->region->object.implicit = true;
    APPEND(graph->owned, graph->owned_count, owner);
    graph->is_singular = true;
    *address = owner->region->address;
    return CUDA_SUCCESS;
}

bool sim_graph_has_allocation(CUgraph graph, CUdeviceptr address)
{
    for (size_t i = 0; i < graph->owned_count; i++)
        if (graph->owned[i]->region && graph->owned[i]->region->address == address)
            return true;
    return false;
}

API(cuGraphAddMemAllocNode, 11040, PLACE, CUDA_MEM_ALLOC_NODE_PARAMS *params)
{
    ENTER(0);
    VALID(params->bytesize && params->poolProps.location.id == graph->object.context->device);
    TRY(sim_add_node(node, graph, after, count, NULL));
    return sim_allocate_in_graph(*node, params->bytesize, &params->dptr);
}

API(cuGraphAddMemFreeNode, 11040, PLACE, CUdeviceptr address)
{
    ENTER(0);
    VALID(sim_graph_has_allocation(graph, address));
    return sim_add_node(node, graph, after, count, NULL);
}

API(cuDeviceGraphMemTrim, 11040, CUdevice device)
{
    ENTER(GIVES_BACK); /* nothing is kept for later graphs, so there is nothing to trim */
    DEVICE(device);
    return CUDA_SUCCESS;
}

API(cuGraphConditionalHandleCreate, 12030, CUgraphConditionalHandle *out, CUgraph graph, CUcontext context,
    unsigned initial, unsigned flags)
{
    ENTER(0);
    TRY(sim_use(graph));
    VALID(context && flags == CU_GRAPH_COND_ASSIGN_DEFAULT);
    struct condition *condition = sim_new(sizeof *condition, NULL);
    condition->object.implicit = true;
    condition->initial = initial;
    condition->graph = graph;
    condition->next = graph->conditions;
    graph->conditions = condition;
    *out = (uintptr_t)&condition->value;
    return CUDA_SUCCESS;
}

API(cuGraphAddNode, 12030, CUgraphNode *node, CUgraph graph, const CUgraphNode *after, const CUgraphEdgeData *edges,
    size_t count, CUgraphNodeParams *params)
{
    ENTER(0);
    if (edges || params->type != CU_GRAPH_NODE_TYPE_CONDITIONAL)
        sim_undefined("cuGraphAddNode is modelled only for conditional nodes");
    CUDA_CONDITIONAL_NODE_PARAMS *branch = &params->conditional;
    struct condition *condition = graph->conditions;
    while (condition && (uintptr_t)&condition->value != branch->handle)
        condition = condition->next;
    VALID(condition && branch->size && (sim_version >= 12080 || (branch->size == 1 && branch->type <= 1)));
    TRY(sim_add_node(node, graph, after, count, NULL));
    (*node)->condition = condition;
    (*node)->branch = branch->type;
    while ((*node)->body_count < branch->size) {
        CUgraph body = sim_new_graph(graph->object.context);
        body->object.implicit = true;
        APPEND((*node)->bodies, (*node)->body_count, body);
    }
    branch->phGraph_out = (*node)->bodies;
    graph->is_singular = true;
    return CUDA_SUCCESS;
}

API(cuGraphDebugDotPrint, 11030, CUgraph graph, const char *path, unsigned flags)
{
    ENTER(0);
    TRY(sim_use(graph));
    VALID(flags == 0);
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
