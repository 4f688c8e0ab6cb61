/* Versions of a call that differ in their parameters from the one that is modelled. symbols.py writes the others. */
#include "sim.h"

API(cuGetProcAddress, 11030, const char *name, void **function, int version, cuuint64_t flags)
{
    TRY(cuGetProcAddress(name, function, version, flags, NULL));
    return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

API(cuCtxCreate, 12050, CUcontext *out, CUctxCreateParams *params, unsigned flags, CUdevice device)
{
    DECLARE_API(cuCtxCreate, 3020);
    if (params && (params->numExecAffinityParams || params->cigParams))
        return sim_unmodelled("cuCtxCreate with parameters");
    return cuCtxCreate_3020(out, flags, device);
}

API(cuCtxCreate, 11040, CUcontext *out, CUexecAffinityParam *affinities, int count, unsigned flags, CUdevice device)
{
    return cuCtxCreate_12050(out, &(CUctxCreateParams){affinities, count, NULL}, flags, device);
}

static CUdevice device_at(CUmemLocation location)
{
    return location.type == CU_MEM_LOCATION_TYPE_DEVICE ? location.id : CU_DEVICE_CPU;
}

API(cuMemPrefetchAsync, 12020, CUdeviceptr address, size_t size, CUmemLocation location, unsigned flags,
    CUstream stream)
{
    DECLARE_API(cuMemPrefetchAsync, 8000);
    VALID(!flags);
    return cuMemPrefetchAsync_8000(address, size, device_at(location), stream);
}

API(cuMemAdvise, 12020, CUdeviceptr address, size_t size, CUmem_advise advice, CUmemLocation location)
{
    DECLARE_API(cuMemAdvise, 8000);
    return cuMemAdvise_8000(address, size, advice, device_at(location));
}

OLD_API(cuStreamBeginCapture, 10000, CUstream stream)
{
    return cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
}

API(cuStreamGetCaptureInfo, 10010, CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id)
{
    DECLARE_API(cuStreamGetCaptureInfo, 11030);
    return cuStreamGetCaptureInfo_11030(stream, status, id, NULL, NULL, NULL);
}

API(cuStreamUpdateCaptureDependencies, 11030, CUstream stream, CUgraphNode *nodes, size_t count, unsigned flags)
{
    DECLARE_API(cuStreamUpdateCaptureDependencies, 12030);
    return cuStreamUpdateCaptureDependencies_12030(stream, nodes, NULL, count, flags);
}

API(cuGraphAddNode, 12020, CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
    CUgraphNodeParams *params)
{
    DECLARE_API(cuGraphAddNode, 12030);
    return cuGraphAddNode_12030(node, graph, after, NULL, count, params);
}

API(cuGraphAddDependencies, 10000, CUgraph graph, const CUgraphNode *from, const CUgraphNode *to, size_t count)
{
    DECLARE_API(cuGraphAddDependencies, 12030);
    return cuGraphAddDependencies_12030(graph, from, to, NULL, count);
}

API(cuGraphRemoveDependencies, 10000, CUgraph graph, const CUgraphNode *from, const CUgraphNode *to, size_t count)
{
    DECLARE_API(cuGraphRemoveDependencies, 12030);
    return cuGraphRemoveDependencies_12030(graph, from, to, NULL, count);
}

API(cuGraphGetEdges, 10000, CUgraph graph, CUgraphNode *from, CUgraphNode *to, size_t *count)
{
    DECLARE_API(cuGraphGetEdges, 12030);
    return cuGraphGetEdges_12030(graph, from, to, NULL, count);
}

API(cuGraphNodeGetDependencies, 10000, CUgraphNode node, CUgraphNode *nodes, size_t *count)
{
    DECLARE_API(cuGraphNodeGetDependencies, 12030);
    return cuGraphNodeGetDependencies_12030(node, nodes, NULL, count);
}

API(cuGraphNodeGetDependentNodes, 10000, CUgraphNode node, CUgraphNode *nodes, size_t *count)
{
    DECLARE_API(cuGraphNodeGetDependentNodes, 12030);
    return cuGraphNodeGetDependentNodes_12030(node, nodes, NULL, count);
}

OLD_API(cuGraphInstantiate, 11000, CUgraphExec *out, CUgraph graph, CUgraphNode *culprit, char *log, size_t log_size)
{
    if (culprit)
        *culprit = NULL;
    if (log && log_size)
        *log = 0;
    return cuGraphInstantiateWithFlags(out, graph, 0);
}

API(cuGraphExecUpdate, 10020, CUgraphExec exec, CUgraph graph, CUgraphNode *culprit, CUgraphExecUpdateResult *outcome)
{
    CUgraphExecUpdateResultInfo info = {.result = CU_GRAPH_EXEC_UPDATE_ERROR};
    VALID(outcome);
    CUresult result = cuGraphExecUpdate(exec, graph, &info);
    if (culprit)
        *culprit = info.errorNode;
    *outcome = info.result;
    return result;
}

/* The second version of a kernel node's parameters begins with the first. Null stays null. */
static const CUDA_KERNEL_NODE_PARAMS *widened(const CUDA_KERNEL_NODE_PARAMS_v1 *params, CUDA_KERNEL_NODE_PARAMS *room)
{
    return params ? memcpy(room, params, sizeof *params) : NULL;
}

API(cuGraphAddKernelNode, 10000, CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
    const CUDA_KERNEL_NODE_PARAMS_v1 *params)
{
    return cuGraphAddKernelNode(node, graph, after, count, widened(params, &(CUDA_KERNEL_NODE_PARAMS){0}));
}

API(cuGraphKernelNodeSetParams, 10000, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v1 *params)
{
    return cuGraphKernelNodeSetParams(node, widened(params, &(CUDA_KERNEL_NODE_PARAMS){0}));
}

API(cuGraphExecKernelNodeSetParams, 10010, CUgraphExec exec, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v1 *params)
{
    return cuGraphExecKernelNodeSetParams(exec, node, widened(params, &(CUDA_KERNEL_NODE_PARAMS){0}));
}

API(cuGraphKernelNodeGetParams, 10000, CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v1 *params)
{
    CUDA_KERNEL_NODE_PARAMS wide;
    VALID(params);
    TRY(cuGraphKernelNodeGetParams(node, &wide));
    memcpy(params, &wide, sizeof *params);
    return CUDA_SUCCESS;
}
