/* Graphs, their edges, and the nodes whose parameters are the driver's own. */
#include "runtime.h"

/* clang-format off */
FORWARD(cudaGraphCreate, (cudaGraph_t *graph, unsigned flags), cuGraphCreate(graph, flags))
FORWARD(cudaGraphClone, (cudaGraph_t *clone, cudaGraph_t graph), cuGraphClone(clone, graph))
FORWARD(cudaGraphDestroy, (cudaGraph_t graph), cuGraphDestroy(graph))
FORWARD(cudaGraphDestroyNode, (cudaGraphNode_t node), cuGraphDestroyNode(node))
FORWARD(cudaGraphDebugDotPrint, (cudaGraph_t graph, const char *path, unsigned flags),
        cuGraphDebugDotPrint(graph, path, flags))
FORWARD(cudaGraphGetNodes, (cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count),
        cuGraphGetNodes(graph, nodes, count))
FORWARD(cudaGraphGetRootNodes, (cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count),
        cuGraphGetRootNodes(graph, nodes, count))
FORWARD(cudaGraphNodeFindInClone, (cudaGraphNode_t *found, cudaGraphNode_t node, cudaGraph_t clone),
        cuGraphNodeFindInClone(found, node, clone))
FORWARD(cudaGraphNodeGetType, (cudaGraphNode_t node, enum cudaGraphNodeType *type),
        cuGraphNodeGetType(node, (CUgraphNodeType *)type))

FORWARD(cudaGraphInstantiate, (cudaGraphExec_t *exec, cudaGraph_t graph, unsigned long long flags),
        cuGraphInstantiateWithFlags(exec, graph, flags))
FORWARD(cudaGraphInstantiateWithFlags, (cudaGraphExec_t *exec, cudaGraph_t graph, unsigned long long flags),
        cuGraphInstantiateWithFlags(exec, graph, flags))
FORWARD(cudaGraphExecDestroy, (cudaGraphExec_t exec), cuGraphExecDestroy(exec))
FORWARD(cudaGraphExecGetFlags, (cudaGraphExec_t exec, unsigned long long *flags),
        cuGraphExecGetFlags(exec, (cuuint64_t *)flags))
FORWARD(cudaGraphExecUpdate, (cudaGraphExec_t exec, cudaGraph_t graph, cudaGraphExecUpdateResultInfo *info),
        cuGraphExecUpdate(exec, graph, (CUgraphExecUpdateResultInfo *)info))
FORWARD(cudaGraphNodeSetEnabled, (cudaGraphExec_t exec, cudaGraphNode_t node, unsigned is_enabled),
        cuGraphNodeSetEnabled(exec, node, is_enabled))
FORWARD(cudaGraphNodeGetEnabled, (cudaGraphExec_t exec, cudaGraphNode_t node, unsigned *is_enabled),
        cuGraphNodeGetEnabled(exec, node, is_enabled))

FORWARD_AS(BY_MAJOR("cudaGraphGetEdges_v2", "cudaGraphGetEdges"), get_edges,
           (cudaGraph_t graph, cudaGraphNode_t *from, cudaGraphNode_t *to, CUgraphEdgeData *edges, size_t *count),
           cuGraphGetEdges_v2(graph, from, to, edges, count))
FORWARD_AS(BY_MAJOR("cudaGraphNodeGetDependencies_v2", "cudaGraphNodeGetDependencies"), get_dependencies,
           (cudaGraphNode_t node, cudaGraphNode_t *nodes, CUgraphEdgeData *edges, size_t *count),
           cuGraphNodeGetDependencies_v2(node, nodes, edges, count))
FORWARD_AS(BY_MAJOR("cudaGraphNodeGetDependentNodes_v2", "cudaGraphNodeGetDependentNodes"), get_dependents,
           (cudaGraphNode_t node, cudaGraphNode_t *nodes, CUgraphEdgeData *edges, size_t *count),
           cuGraphNodeGetDependentNodes_v2(node, nodes, edges, count))
FORWARD_AS(BY_MAJOR("cudaGraphAddDependencies_v2", "cudaGraphAddDependencies"), add_edges,
           (cudaGraph_t graph, const cudaGraphNode_t *from, const cudaGraphNode_t *to, const CUgraphEdgeData *edges,
            size_t count),
           cuGraphAddDependencies_v2(graph, from, to, edges, count))
FORWARD_AS(BY_MAJOR("cudaGraphRemoveDependencies_v2", "cudaGraphRemoveDependencies"), remove_edges,
           (cudaGraph_t graph, const cudaGraphNode_t *from, const cudaGraphNode_t *to, const CUgraphEdgeData *edges,
            size_t count),
           cuGraphRemoveDependencies_v2(graph, from, to, edges, count))

#if RUNTIME_MAJOR == 12
FORWARD_AS("cudaGraphGetEdges", get_edges_v1,
           (cudaGraph_t graph, cudaGraphNode_t *from, cudaGraphNode_t *to, size_t *count),
           get_edges(graph, from, to, NULL, count))
FORWARD_AS("cudaGraphNodeGetDependencies", get_dependencies_v1,
           (cudaGraphNode_t node, cudaGraphNode_t *nodes, size_t *count), get_dependencies(node, nodes, NULL, count))
FORWARD_AS("cudaGraphNodeGetDependentNodes", get_dependents_v1,
           (cudaGraphNode_t node, cudaGraphNode_t *nodes, size_t *count), get_dependents(node, nodes, NULL, count))
FORWARD_AS("cudaGraphAddDependencies", add_edges_v1,
           (cudaGraph_t graph, const cudaGraphNode_t *from, const cudaGraphNode_t *to, size_t count),
           add_edges(graph, from, to, NULL, count))
FORWARD_AS("cudaGraphRemoveDependencies", remove_edges_v1,
           (cudaGraph_t graph, const cudaGraphNode_t *from, const cudaGraphNode_t *to, size_t count),
           remove_edges(graph, from, to, NULL, count))
#endif

FORWARD(cudaGraphAddEmptyNode, (cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after, size_t count),
        cuGraphAddEmptyNode(node, graph, after, count))

FORWARD(cudaGraphKernelNodeCopyAttributes, (cudaGraphNode_t to, cudaGraphNode_t from),
        cuGraphKernelNodeCopyAttributes(to, from))
FORWARD(cudaGraphKernelNodeGetAttribute,
        (cudaGraphNode_t node, cudaKernelNodeAttrID attribute, cudaKernelNodeAttrValue *value),
        cuGraphKernelNodeGetAttribute(node, (CUkernelNodeAttrID)attribute, (CUkernelNodeAttrValue *)value))
FORWARD(cudaGraphKernelNodeSetAttribute,
        (cudaGraphNode_t node, cudaKernelNodeAttrID attribute, const cudaKernelNodeAttrValue *value),
        cuGraphKernelNodeSetAttribute(node, (CUkernelNodeAttrID)attribute, (const CUkernelNodeAttrValue *)value))

FORWARD(cudaGraphAddHostNode,
        (cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after, size_t count,
         const struct cudaHostNodeParams *params),
        cuGraphAddHostNode(node, graph, after, count, (const CUDA_HOST_NODE_PARAMS *)params))
FORWARD(cudaGraphHostNodeGetParams, (cudaGraphNode_t node, struct cudaHostNodeParams *params),
        cuGraphHostNodeGetParams(node, (CUDA_HOST_NODE_PARAMS *)params))
FORWARD(cudaGraphHostNodeSetParams, (cudaGraphNode_t node, const struct cudaHostNodeParams *params),
        cuGraphHostNodeSetParams(node, (const CUDA_HOST_NODE_PARAMS *)params))
FORWARD(cudaGraphExecHostNodeSetParams,
        (cudaGraphExec_t exec, cudaGraphNode_t node, const struct cudaHostNodeParams *params),
        cuGraphExecHostNodeSetParams(exec, node, (const CUDA_HOST_NODE_PARAMS *)params))

FORWARD(cudaGraphAddChildGraphNode,
        (cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after, size_t count, cudaGraph_t child),
        cuGraphAddChildGraphNode(node, graph, after, count, child))
FORWARD(cudaGraphChildGraphNodeGetGraph, (cudaGraphNode_t node, cudaGraph_t *child),
        cuGraphChildGraphNodeGetGraph(node, child))
FORWARD(cudaGraphExecChildGraphNodeSetParams, (cudaGraphExec_t exec, cudaGraphNode_t node, cudaGraph_t child),
        cuGraphExecChildGraphNodeSetParams(exec, node, child))

FORWARD(cudaGraphAddEventRecordNode,
        (cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after, size_t count, cudaEvent_t event),
        cuGraphAddEventRecordNode(node, graph, after, count, event))
FORWARD(cudaGraphEventRecordNodeGetEvent, (cudaGraphNode_t node, cudaEvent_t *event),
        cuGraphEventRecordNodeGetEvent(node, event))
FORWARD(cudaGraphEventRecordNodeSetEvent, (cudaGraphNode_t node, cudaEvent_t event),
        cuGraphEventRecordNodeSetEvent(node, event))
FORWARD(cudaGraphExecEventRecordNodeSetEvent, (cudaGraphExec_t exec, cudaGraphNode_t node, cudaEvent_t event),
        cuGraphExecEventRecordNodeSetEvent(exec, node, event))

FORWARD(cudaGraphAddEventWaitNode,
        (cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after, size_t count, cudaEvent_t event),
        cuGraphAddEventWaitNode(node, graph, after, count, event))
FORWARD(cudaGraphEventWaitNodeGetEvent, (cudaGraphNode_t node, cudaEvent_t *event),
        cuGraphEventWaitNodeGetEvent(node, event))
FORWARD(cudaGraphEventWaitNodeSetEvent, (cudaGraphNode_t node, cudaEvent_t event),
        cuGraphEventWaitNodeSetEvent(node, event))
FORWARD(cudaGraphExecEventWaitNodeSetEvent, (cudaGraphExec_t exec, cudaGraphNode_t node, cudaEvent_t event),
        cuGraphExecEventWaitNodeSetEvent(exec, node, event))

FORWARD(cudaGraphAddMemAllocNode,
        (cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after, size_t count,
         struct cudaMemAllocNodeParams *params),
        cuGraphAddMemAllocNode(node, graph, after, count, (CUDA_MEM_ALLOC_NODE_PARAMS *)params))
FORWARD(cudaGraphMemAllocNodeGetParams, (cudaGraphNode_t node, struct cudaMemAllocNodeParams *params),
        cuGraphMemAllocNodeGetParams(node, (CUDA_MEM_ALLOC_NODE_PARAMS *)params))
FORWARD(cudaGraphAddMemFreeNode,
        (cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after, size_t count, void *pointer),
        cuGraphAddMemFreeNode(node, graph, after, count, rt_address(pointer)))
FORWARD(cudaGraphMemFreeNodeGetParams, (cudaGraphNode_t node, void *pointer), cuGraphMemFreeNodeGetParams(node, pointer))

FORWARD(cudaUserObjectCreate,
        (cudaUserObject_t *object, void *data, cudaHostFn_t destroy, unsigned count, unsigned flags),
        cuUserObjectCreate(object, data, destroy, count, flags))
FORWARD(cudaUserObjectRetain, (cudaUserObject_t object, unsigned count), cuUserObjectRetain(object, count))
FORWARD(cudaUserObjectRelease, (cudaUserObject_t object, unsigned count), cuUserObjectRelease(object, count))
FORWARD(cudaGraphRetainUserObject, (cudaGraph_t graph, cudaUserObject_t object, unsigned count, unsigned flags),
        cuGraphRetainUserObject(graph, object, count, flags))
FORWARD(cudaGraphReleaseUserObject, (cudaGraph_t graph, cudaUserObject_t object, unsigned count),
        cuGraphReleaseUserObject(graph, object, count))
/* clang-format on */

cudaError_t cudaGraphConditionalHandleCreate(cudaGraphConditionalHandle *handle, cudaGraph_t graph, unsigned initial,
                                             unsigned flags)
{
    CUcontext context;
    TRY(rt_current(&context));
    return rt_status(
        cuGraphConditionalHandleCreate((CUgraphConditionalHandle *)handle, graph, context, initial, flags));
}
