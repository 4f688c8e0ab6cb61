/* The nodes whose parameters must be translated: kernels, copies and fills. */
#include "runtime.h"

/* Where a node's parameters go: to a new node of `graph`, or to `node`, in `exec` if there is one. */
struct place {
    cudaGraphNode_t *added;
    cudaGraph_t graph;
    const cudaGraphNode_t *after;
    size_t count;
    cudaGraphExec_t exec;
    cudaGraphNode_t node;
    enum { NEW_NODE, IN_GRAPH, IN_EXEC } kind;
};

static struct place new_node(cudaGraphNode_t *added, cudaGraph_t graph, const cudaGraphNode_t *after, size_t count)
{
    return (struct place){.kind = NEW_NODE, .added = added, .graph = graph, .after = after, .count = count};
}

static struct place in_graph(cudaGraphNode_t node)
{
    return (struct place){.kind = IN_GRAPH, .node = node};
}

static struct place in_exec(cudaGraphExec_t exec, cudaGraphNode_t node)
{
    return (struct place){.kind = IN_EXEC, .exec = exec, .node = node};
}

static cudaError_t describe_kernel(const struct cudaKernelNodeParams *from, CUDA_KERNEL_NODE_PARAMS *to)
{
    VALID(from);
    *to = (CUDA_KERNEL_NODE_PARAMS){
        .gridDimX = from->gridDim.x,
        .gridDimY = from->gridDim.y,
        .gridDimZ = from->gridDim.z,
        .blockDimX = from->blockDim.x,
        .blockDimY = from->blockDim.y,
        .blockDimZ = from->blockDim.z,
        .sharedMemBytes = from->sharedMemBytes,
        .kernelParams = from->kernelParams,
        .extra = from->extra,
    };
    return rt_function(from->func, &to->func);
}

static cudaError_t put_kernel(struct place at, const struct cudaKernelNodeParams *params)
{
    CUDA_KERNEL_NODE_PARAMS kernel;
    TRY(describe_kernel(params, &kernel));
    return rt_status(at.kind == NEW_NODE   ? cuGraphAddKernelNode(at.added, at.graph, at.after, at.count, &kernel)
                     : at.kind == IN_GRAPH ? cuGraphKernelNodeSetParams(at.node, &kernel)
                                           : cuGraphExecKernelNodeSetParams(at.exec, at.node, &kernel));
}

static cudaError_t put_fill(struct place at, const struct cudaMemsetParams *params)
{
    const CUDA_MEMSET_NODE_PARAMS *fill = (const CUDA_MEMSET_NODE_PARAMS *)params;
    CUcontext context;
    VALID(params);
    TRY(rt_current(&context));
    return rt_status(at.kind == NEW_NODE   ? cuGraphAddMemsetNode(at.added, at.graph, at.after, at.count, fill, context)
                     : at.kind == IN_GRAPH ? cuGraphMemsetNodeSetParams(at.node, fill)
                                           : cuGraphExecMemsetNodeSetParams(at.exec, at.node, fill, context));
}

static cudaError_t put_copy(struct place at, const struct cudaMemcpy3DParms *params)
{
    CUDA_MEMCPY3D copy;
    CUcontext context;
    TRY(rt_describe_3d(params, &copy));
    TRY(rt_current(&context));
    return rt_status(at.kind == NEW_NODE ? cuGraphAddMemcpyNode(at.added, at.graph, at.after, at.count, &copy, context)
                     : at.kind == IN_GRAPH ? cuGraphMemcpyNodeSetParams(at.node, &copy)
                                           : cuGraphExecMemcpyNodeSetParams(at.exec, at.node, &copy, context));
}

static cudaError_t put_copy_1d(struct place at, void *to, const void *from, size_t size, enum cudaMemcpyKind kind)
{
    return put_copy(at, &(struct cudaMemcpy3DParms){
                            .srcPtr.ptr = (void *)from, .dstPtr.ptr = to, .extent = {size, 1, 1}, .kind = kind});
}

static cudaError_t put_copy_to_symbol(struct place at, const void *symbol, const void *from, size_t size, size_t offset,
                                      enum cudaMemcpyKind kind)
{
    void *to;
    TRY(rt_symbol_end(symbol, offset, size, kind, cudaMemcpyHostToDevice, &to));
    return put_copy_1d(at, to, from, size, kind);
}

static cudaError_t put_copy_from_symbol(struct place at, void *to, const void *symbol, size_t size, size_t offset,
                                        enum cudaMemcpyKind kind)
{
    void *from;
    TRY(rt_symbol_end(symbol, offset, size, kind, cudaMemcpyDeviceToHost, &from));
    return put_copy_1d(at, to, from, size, kind);
}

/* The two structs have one size. Each kind's members are the same too, but for these. */
static cudaError_t put_any(struct place at, const CUgraphEdgeData *edges, struct cudaGraphNodeParams *params)
{
    CUgraphNodeParams any;
    CUcontext context;
    _Static_assert(sizeof any == sizeof *params, "cudaGraphNodeParams has changed");
    VALID(params);
    TRY(rt_current(&context));
    memcpy(&any, params, sizeof any);
    if (any.type == CU_GRAPH_NODE_TYPE_KERNEL) {
        TRY(describe_kernel((struct cudaKernelNodeParams *)&params->kernel, (CUDA_KERNEL_NODE_PARAMS *)&any.kernel));
    } else if (any.type == CU_GRAPH_NODE_TYPE_MEMCPY) {
        any.memcpy.copyCtx = context;
        TRY(rt_describe_3d(&params->memcpy.copyParams, &any.memcpy.copyParams));
    } else if (any.type == CU_GRAPH_NODE_TYPE_MEMSET) {
        any.memset.ctx = context;
    } else if (any.type == CU_GRAPH_NODE_TYPE_CONDITIONAL) {
        any.conditional.ctx = context;
    }
    TRY(at.kind == NEW_NODE   ? cuGraphAddNode_v2(at.added, at.graph, at.after, edges, at.count, &any)
        : at.kind == IN_GRAPH ? cuGraphNodeSetParams(at.node, &any)
                              : cuGraphExecNodeSetParams(at.exec, at.node, &any));
    if (any.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
        params->alloc.dptr = rt_pointer(any.alloc.dptr);
    if (any.type == CU_GRAPH_NODE_TYPE_CONDITIONAL)
        params->conditional.phGraph_out = any.conditional.phGraph_out;
    return cudaSuccess;
}

/* Defines the three functions that give a kind of node its parameters, through `put`. */
#define LIST(...) __VA_ARGS__
#define NODE_CALLS(add, set, set_in_exec, put, parameters, arguments)                                                  \
    FORWARD(add,                                                                                                       \
            (cudaGraphNode_t * added, cudaGraph_t graph, const cudaGraphNode_t *after, size_t count, LIST parameters), \
            put(new_node(added, graph, after, count), LIST arguments))                                                 \
    FORWARD(set, (cudaGraphNode_t node, LIST parameters), put(in_graph(node), LIST arguments))                         \
    FORWARD(set_in_exec, (cudaGraphExec_t exec, cudaGraphNode_t node, LIST parameters),                                \
            put(in_exec(exec, node), LIST arguments))

/* clang-format off */
NODE_CALLS(cudaGraphAddKernelNode, cudaGraphKernelNodeSetParams, cudaGraphExecKernelNodeSetParams, put_kernel,
           (const struct cudaKernelNodeParams *params), (params))
NODE_CALLS(cudaGraphAddMemsetNode, cudaGraphMemsetNodeSetParams, cudaGraphExecMemsetNodeSetParams, put_fill,
           (const struct cudaMemsetParams *params), (params))
NODE_CALLS(cudaGraphAddMemcpyNode, cudaGraphMemcpyNodeSetParams, cudaGraphExecMemcpyNodeSetParams, put_copy,
           (const struct cudaMemcpy3DParms *params), (params))
NODE_CALLS(cudaGraphAddMemcpyNode1D, cudaGraphMemcpyNodeSetParams1D, cudaGraphExecMemcpyNodeSetParams1D, put_copy_1d,
           (void *to, const void *from, size_t size, enum cudaMemcpyKind kind), (to, from, size, kind))
NODE_CALLS(cudaGraphAddMemcpyNodeToSymbol, cudaGraphMemcpyNodeSetParamsToSymbol,
           cudaGraphExecMemcpyNodeSetParamsToSymbol, put_copy_to_symbol,
           (const void *symbol, const void *from, size_t size, size_t offset, enum cudaMemcpyKind kind),
           (symbol, from, size, offset, kind))
NODE_CALLS(cudaGraphAddMemcpyNodeFromSymbol, cudaGraphMemcpyNodeSetParamsFromSymbol,
           cudaGraphExecMemcpyNodeSetParamsFromSymbol, put_copy_from_symbol,
           (void *to, const void *symbol, size_t size, size_t offset, enum cudaMemcpyKind kind),
           (to, symbol, size, offset, kind))

FORWARD_AS(BY_MAJOR("cudaGraphAddNode_v2", "cudaGraphAddNode"), add_node,
           (cudaGraphNode_t *added, cudaGraph_t graph, const cudaGraphNode_t *after, const CUgraphEdgeData *edges,
            size_t count, struct cudaGraphNodeParams *params),
           put_any(new_node(added, graph, after, count), edges, params))
#if RUNTIME_MAJOR == 12
FORWARD_AS("cudaGraphAddNode", add_node_v1,
           (cudaGraphNode_t *added, cudaGraph_t graph, const cudaGraphNode_t *after, size_t count,
            struct cudaGraphNodeParams *params),
           add_node(added, graph, after, NULL, count, params))
#endif
FORWARD(cudaGraphNodeSetParams, (cudaGraphNode_t node, struct cudaGraphNodeParams *params),
        put_any(in_graph(node), NULL, params))
FORWARD(cudaGraphExecNodeSetParams, (cudaGraphExec_t exec, cudaGraphNode_t node, struct cudaGraphNodeParams *params),
        put_any(in_exec(exec, node), NULL, params))
FORWARD(cudaGraphMemsetNodeGetParams, (cudaGraphNode_t node, struct cudaMemsetParams *params),
        cuGraphMemsetNodeGetParams(node, (CUDA_MEMSET_NODE_PARAMS *)params))
/* clang-format on */

cudaError_t cudaGraphKernelNodeGetParams(cudaGraphNode_t node, struct cudaKernelNodeParams *params)
{
    CUDA_KERNEL_NODE_PARAMS kernel;
    TRY(rt_enter());
    VALID(params);
    TRY(cuGraphKernelNodeGetParams(node, &kernel));
    *params = (struct cudaKernelNodeParams){
        .gridDim = {kernel.gridDimX, kernel.gridDimY, kernel.gridDimZ},
        .blockDim = {kernel.blockDimX, kernel.blockDimY, kernel.blockDimZ},
        .sharedMemBytes = kernel.sharedMemBytes,
        .kernelParams = kernel.kernelParams,
        .extra = kernel.extra,
    };
    return rt_entry_of(kernel.func, &params->func);
}

static enum cudaMemcpyKind kind_of(const CUDA_MEMCPY3D *copy)
{
    if (copy->srcMemoryType == CU_MEMORYTYPE_UNIFIED || copy->dstMemoryType == CU_MEMORYTYPE_UNIFIED)
        return cudaMemcpyDefault;
    if (copy->srcMemoryType == CU_MEMORYTYPE_HOST)
        return copy->dstMemoryType == CU_MEMORYTYPE_HOST ? cudaMemcpyHostToHost : cudaMemcpyHostToDevice;
    return copy->dstMemoryType == CU_MEMORYTYPE_HOST ? cudaMemcpyDeviceToHost : cudaMemcpyDeviceToDevice;
}

cudaError_t cudaGraphMemcpyNodeGetParams(cudaGraphNode_t node, struct cudaMemcpy3DParms *params)
{
    CUDA_MEMCPY3D copy;
    TRY(rt_enter());
    VALID(params);
    TRY(cuGraphMemcpyNodeGetParams(node, &copy));
    *params = (struct cudaMemcpy3DParms){.kind = kind_of(&copy)};
    size_t unit = 1;
    if (copy.srcMemoryType == CU_MEMORYTYPE_ARRAY) {
        params->srcArray = (cudaArray_t)copy.srcArray;
        TRY(rt_element_size(params->srcArray, &unit));
    } else {
        void *from = copy.srcMemoryType == CU_MEMORYTYPE_HOST ? (void *)copy.srcHost : rt_pointer(copy.srcDevice);
        params->srcPtr = (struct cudaPitchedPtr){from, copy.srcPitch, 0, copy.srcHeight};
    }
    if (copy.dstMemoryType == CU_MEMORYTYPE_ARRAY) {
        params->dstArray = (cudaArray_t)copy.dstArray;
        TRY(rt_element_size(params->dstArray, &unit));
    } else {
        void *to = copy.dstMemoryType == CU_MEMORYTYPE_HOST ? copy.dstHost : rt_pointer(copy.dstDevice);
        params->dstPtr = (struct cudaPitchedPtr){to, copy.dstPitch, 0, copy.dstHeight};
    }
    params->srcPos = (struct cudaPos){copy.srcXInBytes / unit, copy.srcY, copy.srcZ};
    params->dstPos = (struct cudaPos){copy.dstXInBytes / unit, copy.dstY, copy.dstZ};
    params->extent = (struct cudaExtent){copy.WidthInBytes / unit, copy.Height, copy.Depth};
    return cudaSuccess;
}
