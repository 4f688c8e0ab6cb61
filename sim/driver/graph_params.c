/* Adding and changing nodes of any type. A node is changed by making another in a draft, and taking over its work. */
#include "graph.h"

/* The second version of each type of parameters begins with the first. */
#define AS(type, params) ((type *)(void *)&(params))

static CUcontext context_or_current(CUcontext context)
{
    return context ? context : sim_current();
}

static CUresult add_branch(PLACE, CUDA_CONDITIONAL_NODE_PARAMS *branch)
{
    ENTER(0);
    TRY(sim_use_part(graph));
    return sim_add_branch(node, graph, after, count, branch);
}

static CUresult add_child(PLACE, const CUDA_CHILD_GRAPH_NODE_PARAMS *child)
{
#if CUDA_VERSION >= 12090
    CHECK(!child->ownership, sim_unmodelled("a child graph that is moved into its parent"));
#endif
    return cuGraphAddChildGraphNode(node, graph, after, count, child->graph);
}

API(cuGraphAddNode, 12030, CUgraphNode *node, CUgraph graph, const CUgraphNode *after, const CUgraphEdgeData *edges,
    size_t count, CUgraphNodeParams *it)
{
    VALID(it);
    if (it->type == CU_GRAPH_NODE_TYPE_KERNEL)
        return sim_add_kernel(node, graph, after, count, edges, AS(CUDA_KERNEL_NODE_PARAMS, it->kernel));
    TRY(sim_check_plain_edges(edges, count));
    switch (it->type) {
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        return cuGraphAddMemcpyNode(node, graph, after, count, &it->memcpy.copyParams,
                                    context_or_current(it->memcpy.copyCtx));
    case CU_GRAPH_NODE_TYPE_MEMSET:
        return cuGraphAddMemsetNode(node, graph, after, count, AS(CUDA_MEMSET_NODE_PARAMS, it->memset),
                                    context_or_current(it->memset.ctx));
    case CU_GRAPH_NODE_TYPE_HOST:
        return cuGraphAddHostNode(node, graph, after, count, AS(CUDA_HOST_NODE_PARAMS, it->host));
    case CU_GRAPH_NODE_TYPE_GRAPH:
        return add_child(node, graph, after, count, &it->graph);
    case CU_GRAPH_NODE_TYPE_EMPTY:
        return cuGraphAddEmptyNode(node, graph, after, count);
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
        return cuGraphAddEventWaitNode(node, graph, after, count, it->eventWait.event);
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
        return cuGraphAddEventRecordNode(node, graph, after, count, it->eventRecord.event);
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL:
        return cuGraphAddExternalSemaphoresSignalNode(node, graph, after, count,
                                                      AS(CUDA_EXT_SEM_SIGNAL_NODE_PARAMS, it->extSemSignal));
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT:
        return cuGraphAddExternalSemaphoresWaitNode(node, graph, after, count,
                                                    AS(CUDA_EXT_SEM_WAIT_NODE_PARAMS, it->extSemWait));
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
        return cuGraphAddMemAllocNode(node, graph, after, count, AS(CUDA_MEM_ALLOC_NODE_PARAMS, it->alloc));
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
        return cuGraphAddMemFreeNode(node, graph, after, count, it->free.dptr);
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
        return sim_unmodelled("cuGraphAddNode for a batch of memory operations");
    case CU_GRAPH_NODE_TYPE_CONDITIONAL:
        return add_branch(node, graph, after, count, &it->conditional);
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}

static CUresult begin_draft(CUgraphNode node, CUgraphNodeType type, CUgraph *draft)
{
    ENTER(GIVES_BACK);
    TRY(sim_use_part(node));
    VALID(sim_type_of(node) == type && type != CU_GRAPH_NODE_TYPE_EMPTY);
    CHECK(!node->allocation && !node->condition, CUDA_ERROR_NOT_SUPPORTED);
    *draft = sim_new_graph(node->graph->object.context);
    return CUDA_SUCCESS;
}

#define SWAP(one, other)              \
    do {                              \
        __typeof__(one) kept = (one); \
        (one) = (other);              \
        (other) = kept;               \
    } while (0)

static CUresult take_work(CUgraphExec exec, CUgraphNode node, CUgraphNode model)
{
    if (exec && model->op) {
        struct op *op = model->op;
        model->op = NULL;
        return sim_set_node(exec, node, op);
    }
    TRY(exec ? sim_find_in_exec(exec, &node) : sim_use_part(node));
    if (exec && model->bodies)
        return sim_update_copy(node->bodies, model->bodies[0], &(CUgraphExecUpdateResultInfo){0});
    node->event = model->event;
    SWAP(node->op, model->op);
    SWAP(node->bodies, model->bodies);
    return CUDA_SUCCESS;
}

/* In the exec, or with none in the graph. */
static CUresult set_params(CUgraphExec exec, CUgraphNode node, CUgraphNodeParams *params)
{
    DECLARE_API(cuGraphAddNode, 12030);
    VALID(params);
    const CUDA_KERNEL_NODE_PARAMS *kernel = AS(CUDA_KERNEL_NODE_PARAMS, params->kernel);
    if (params->type == CU_GRAPH_NODE_TYPE_KERNEL)
        return exec ? cuGraphExecKernelNodeSetParams(exec, node, kernel) : cuGraphKernelNodeSetParams(node, kernel);
    CUgraph draft;
    CUgraphNode model = NULL;
    TRY(begin_draft(node, params->type, &draft));
    CUresult result = cuGraphAddNode_12030(&model, draft, NULL, NULL, 0, params);
    ENTER(GIVES_BACK);
    if (result == CUDA_SUCCESS && model)
        result = take_work(exec, node, model);
    (exec ? sim_delete_graph : sim_destroy_graph)(draft); /* the program may have seen the child that it now has */
    return result;
}

API(cuGraphNodeSetParams, 12020, CUgraphNode node, CUgraphNodeParams *params)
{
    return set_params(NULL, node, params);
}

API(cuGraphExecNodeSetParams, 12020, CUgraphExec exec, CUgraphNode node, CUgraphNodeParams *params)
{
    VALID(exec);
    return set_params(exec, node, params);
}

#define PARAMS(its_type, ...) (&(CUgraphNodeParams){.type = CU_GRAPH_NODE_TYPE_##its_type, __VA_ARGS__})

API(cuGraphMemcpyNodeSetParams, 10000, CUgraphNode node, const CUDA_MEMCPY3D *box)
{
    VALID(box);
    return set_params(NULL, node, PARAMS(MEMCPY, .memcpy.copyParams = *box));
}

API(cuGraphMemsetNodeSetParams, 10000, CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS *it)
{
    VALID(it);
    return set_params(
        NULL, node,
        PARAMS(MEMSET, .memset = {it->dst, it->pitch, it->value, it->elementSize, it->width, it->height, NULL}));
}

API(cuGraphHostNodeSetParams, 10000, CUgraphNode node, const CUDA_HOST_NODE_PARAMS *it)
{
    VALID(it);
    return set_params(NULL, node, PARAMS(HOST, .host = {.fn = it->fn, .userData = it->userData}));
}

API(cuGraphExecHostNodeSetParams, 10020, CUgraphExec exec, CUgraphNode node, const CUDA_HOST_NODE_PARAMS *it)
{
    VALID(exec && it);
    return set_params(exec, node, PARAMS(HOST, .host = {.fn = it->fn, .userData = it->userData}));
}

API(cuGraphExecChildGraphNodeSetParams, 11010, CUgraphExec exec, CUgraphNode node, CUgraph child)
{
    VALID(exec);
    return set_params(exec, node, PARAMS(GRAPH, .graph.graph = child));
}

API(cuGraphEventRecordNodeSetEvent, 11010, CUgraphNode node, CUevent event)
{
    return set_params(NULL, node, PARAMS(EVENT_RECORD, .eventRecord.event = event));
}

API(cuGraphEventWaitNodeSetEvent, 11010, CUgraphNode node, CUevent event)
{
    return set_params(NULL, node, PARAMS(WAIT_EVENT, .eventWait.event = event));
}

API(cuGraphExecEventRecordNodeSetEvent, 11010, CUgraphExec exec, CUgraphNode node, CUevent event)
{
    VALID(exec);
    return set_params(exec, node, PARAMS(EVENT_RECORD, .eventRecord.event = event));
}

API(cuGraphExecEventWaitNodeSetEvent, 11010, CUgraphExec exec, CUgraphNode node, CUevent event)
{
    VALID(exec);
    return set_params(exec, node, PARAMS(WAIT_EVENT, .eventWait.event = event));
}
