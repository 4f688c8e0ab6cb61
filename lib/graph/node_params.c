#include "graph/node_params.h"

static CUDA_KERNEL_NODE_PARAMS kernel_params(struct gp_launch *launch)
{
    const CUlaunchConfig *config = &launch->config;
    return (CUDA_KERNEL_NODE_PARAMS){
        .func = launch->function,
        .gridDimX = config->gridDimX,
        .gridDimY = config->gridDimY,
        .gridDimZ = config->gridDimZ,
        .blockDimX = config->blockDimX,
        .blockDimY = config->blockDimY,
        .blockDimZ = config->blockDimZ,
        .sharedMemBytes = config->sharedMemBytes,
        .kernelParams = launch->is_packed ? NULL : launch->values,
        .extra = launch->is_packed ? launch->values : NULL,
    };
}

/* Only an edge between two kernels can be programmatic. */
static CUresult add_with_programmatic_edges(struct gp_node_place place, const CUDA_KERNEL_NODE_PARAMS *params,
                                            CUgraphNode *node)
{
    CUgraphEdgeData *edges = calloc(place.after_count, sizeof *edges);
    CUresult result = edges ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
    for (size_t i = 0; i < place.after_count && result == CUDA_SUCCESS; i++) {
        CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
        result = RAW(cuGraphNodeGetType, place.after[i], &type);
        if (type == CU_GRAPH_NODE_TYPE_KERNEL)
            edges[i] = (CUgraphEdgeData){.from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC,
                                         .type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC};
    }
    CUgraphNodeParams any = {.type = CU_GRAPH_NODE_TYPE_KERNEL};
    _Static_assert(sizeof any.kernel == sizeof *params, "the two have the same fields");
    memcpy(&any.kernel, params, sizeof *params);
    if (result == CUDA_SUCCESS)
        result = RAW(cuGraphAddNode, node, place.graph, place.after, edges, place.after_count, &any);
    free(edges);
    return result;
}

CUresult gp_node_params_add_launch(struct gp_node_place place, struct gp_launch *launch, CUgraphNode *node)
{
    CUDA_KERNEL_NODE_PARAMS params = kernel_params(launch);
    CUresult result = launch->is_programmatic && place.after_count && HAS(cuGraphAddNode)
                          ? add_with_programmatic_edges(place, &params, node)
                          : RAW(cuGraphAddKernelNode, node, place.graph, place.after, place.after_count, &params);
    for (unsigned i = 0; i < launch->config.numAttrs && result == CUDA_SUCCESS; i++) {
        const CUlaunchAttribute *attribute = &launch->config.attrs[i];
        /* An early start belongs to a node's edges, and is no attribute of it. */
        if (attribute->id != CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION &&
            attribute->id != CU_LAUNCH_ATTRIBUTE_IGNORE)
            result = RAW(cuGraphKernelNodeSetAttribute, *node, attribute->id, &attribute->value);
    }
    return result;
}

CUresult gp_node_params_set_launch(CUgraphExec exec, CUgraphNode node, struct gp_launch *launch)
{
    CUDA_KERNEL_NODE_PARAMS params = kernel_params(launch);
    return RAW(cuGraphExecKernelNodeSetParams, exec, node, &params);
}

/* Where devices lack concurrent managed access, a node may not call managed memory unified. */
static CUDA_MEMCPY3D copy_params(const struct gp_transfer *copy)
{
    return (CUDA_MEMCPY3D){
        .srcMemoryType = copy->managed & GP_FROM ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_UNIFIED,
        .srcDevice = copy->from,
        .dstMemoryType = copy->managed & GP_TO ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_UNIFIED,
        .dstDevice = copy->to,
        .WidthInBytes = copy->size,
        .Height = 1,
        .Depth = 1,
    };
}

CUDA_MEMSET_NODE_PARAMS gp_fill_params(const struct gp_transfer *fill)
{
    return (CUDA_MEMSET_NODE_PARAMS){
        .dst = fill->to,
        .value = fill->pattern,
        .elementSize = fill->pattern_size,
        .width = fill->size / fill->pattern_size,
        .height = 1,
    };
}

CUresult gp_node_params_add_transfer(struct gp_node_place place, const struct gp_transfer *transfer, CUcontext context,
                                     CUgraphNode *node)
{
    if (transfer->pattern_size) {
        CUDA_MEMSET_NODE_PARAMS params = gp_fill_params(transfer);
        return RAW(cuGraphAddMemsetNode, node, place.graph, place.after, place.after_count, &params, context);
    }
    CUDA_MEMCPY3D params = copy_params(transfer);
    return RAW(cuGraphAddMemcpyNode, node, place.graph, place.after, place.after_count, &params, context);
}

CUresult gp_node_params_set_transfer(CUgraphExec exec, CUgraphNode node, const struct gp_transfer *transfer,
                                     CUcontext context)
{
    if (transfer->pattern_size) {
        CUDA_MEMSET_NODE_PARAMS params = gp_fill_params(transfer);
        return RAW(cuGraphExecMemsetNodeSetParams, exec, node, &params, context);
    }
    CUDA_MEMCPY3D params = copy_params(transfer);
    return RAW(cuGraphExecMemcpyNodeSetParams, exec, node, &params, context);
}
