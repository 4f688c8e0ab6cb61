#include "graph.h"

struct callback {
    struct op op;
    CUstreamCallback function;
    CUstream handle; /* as the program gave it */
    void *data;
};

static void run_callback(struct op *op)
{
    struct callback *callback = (struct callback *)op;
    callback->function(callback->handle, op->stream->object.context->fault, callback->data);
}

API(cuStreamAddCallback, 5000, CUstream stream, CUstreamCallback function, void *data, unsigned flags)
{
    ENTER(0);
    VALID(function && flags == 0);
    CUstream handle = stream;
    TRY(sim_resolve(&stream));
    TRY(sim_break_capture(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED));
    struct callback *callback = sim_op(sizeof *callback, run_callback);
    callback->op.is_callback = callback->op.is_visible = true;
    callback->function = function;
    callback->handle = handle;
    callback->data = data;
    return sim_enqueue(stream, callback);
}

struct host_call {
    struct op op;
    CUhostFn function;
    void *data;
};

static void run_host_call(struct op *op)
{
    if (!op->stream->object.context->fault)
        ((struct host_call *)op)->function(((struct host_call *)op)->data);
}

struct op *sim_host_op(CUhostFn function, void *data)
{
    struct host_call *call = sim_op(sizeof *call, run_host_call);
    call->op.is_callback = call->op.is_visible = true;
    call->op.type = CU_GRAPH_NODE_TYPE_HOST;
    call->function = function;
    call->data = data;
    return &call->op;
}

API(cuLaunchHostFunc, 10000, CUstream stream, CUhostFn function, void *data)
{
    ENTER(0);
    VALID(function);
    TRY(sim_resolve(&stream));
    return sim_enqueue(stream, sim_host_op(function, data));
}

API(cuGraphHostNodeGetParams, 10000, CUgraphNode node, CUDA_HOST_NODE_PARAMS *params)
{
    ENTER(0);
    TRY(sim_use_part(node));
    VALID(params && sim_type_of(node) == CU_GRAPH_NODE_TYPE_HOST);
    const struct host_call *call = (struct host_call *)node->op;
    *params = (CUDA_HOST_NODE_PARAMS){call->function, call->data};
    return CUDA_SUCCESS;
}
