/* Graphs and captures. */
#include "cases.h"

static cudaGraphExec_t instantiate(cudaGraph_t graph)
{
    cudaGraphExec_t exec = nullptr;
    OK(cudaGraphInstantiate(&exec, graph));
    return exec;
}

static void run(cudaGraphExec_t exec)
{
    OK(cudaGraphUpload(exec, nullptr));
    OK(cudaGraphLaunch(exec, nullptr));
    OK(cudaDeviceSynchronize());
}

/* The kernel is first used in the capture. */
static cudaGraph_t capture_fork(int *words, int digit)
{
    cudaStream_t stream, side;
    cudaEvent_t event;
    cudaGraph_t graph = nullptr;
    cudaStreamCaptureStatus status;
    OK(cudaStreamCreate(&stream));
    OK(cudaStreamCreate(&side));
    OK(cudaEventCreate(&event));
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    OK(cudaEventRecord(event, stream));
    OK(cudaStreamWaitEvent(side, event));
    append<<<1, 1, 0, stream>>>(words, digit);
    append<<<1, 1, 0, side>>>(words + 1, digit);
    OK(cudaStreamIsCapturing(side, &status));
    EQUAL(status, cudaStreamCaptureStatusActive);
    OK(cudaEventRecord(event, side));
    OK(cudaStreamWaitEvent(stream, event));
    OK(cudaStreamEndCapture(stream, &graph));
    return graph;
}

TEST(a_capture_runs_and_is_updated)
{
    int *words = on_device<int>(2);
    cudaGraph_t graph = capture_fork(words, 1), empty;
    cudaGraphExec_t exec = instantiate(graph);
    cudaGraphExecUpdateResultInfo info;
    run(exec);
    OK(cudaGraphExecUpdate(exec, capture_fork(words, 2), &info));
    run(exec);
    MUST(fetch(words) == 12 && fetch(words + 1) == 12);
    OK(cudaGraphCreate(&empty, 0));
    FAILS(GraphExecUpdateFailure, cudaGraphExecUpdate(exec, empty, &info));
    EQUAL(info.result, cudaGraphExecUpdateErrorTopologyChanged);

    cudaGraphNode_t nodes[2];
    cudaKernelNodeParams params;
    size_t count = 2;
    OK(cudaGraphGetRootNodes(graph, nodes, &count));
    OK(cudaGraphKernelNodeGetParams(nodes[0], &params));
    MUST(count == 2 && params.func == (void *)append && *(int *)params.kernelParams[1] == 1);
    OK(cudaGraphExecDestroy(exec));
    OK(cudaGraphDestroy(graph));
    FAILS(InvalidValue, cudaGraphLaunch(nullptr, nullptr));
    FAILS(InvalidValue, cudaGraphDestroy(nullptr));
    FAILS(InvalidValue, cudaGraphCreate(&empty, 1));
}

TEST(a_capture_is_lost_by_calls_that_it_cannot_hold)
{
    int *word = on_device<int>(1), host = 0;
    void *more;
    cudaStream_t stream;
    cudaGraph_t graph;
    OK(cudaStreamCreate(&stream));
    FAILS(IllegalState, cudaStreamEndCapture(stream, &graph));
    for (int way = 0; way < 4; way++) {
        OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        if (way == 0)
            FAILS(StreamCaptureUnsupported, cudaStreamSynchronize(stream));
        if (way == 1)
            FAILS(StreamCaptureUnsupported, cudaMalloc(&more, 4));
        if (way == 2)
            FAILS(StreamCaptureImplicit, cudaMemcpy(word, &host, 4, cudaMemcpyHostToDevice));
        if (way == 3)
            FAILS(StreamCaptureUnsupported, cudaDeviceSynchronize());
        append<<<1, 1, 0, stream>>>(word, 1);
        EQUAL(cudaGetLastError(), cudaErrorStreamCaptureInvalidated);
        FAILS(StreamCaptureInvalidated, cudaStreamEndCapture(stream, &graph));
    }
    EQUAL(fetch(word), 0);
}

static __device__ int variable;

TEST(nodes_are_added_read_and_changed)
{
    int *word = on_device<int>(1), *host, digit = 2;
    OK(cudaMallocHost(&host, 8));
    free_later(host);
    void *args[] = {&word, &digit};
    cudaGraph_t graph, clone, outer;
    cudaGraphNode_t fill, kernel, in, out, down, call, found;
    cudaMemsetParams fill_params = {word, 0, 1, 4, 1, 1};
    cudaKernelNodeParams kernel_params = {(void *)append, 1, 1, 0, args, nullptr};
    cudaHostNodeParams call_params = {[](void *it) { *(int *)it = *(int *)it * 10 + 9; }, host};
    OK(cudaGraphCreate(&graph, 0));
    OK(cudaGraphAddMemsetNode(&fill, graph, nullptr, 0, &fill_params));
    OK(cudaGraphAddKernelNode(&kernel, graph, &fill, 1, &kernel_params));
    OK(cudaGraphAddMemcpyNodeToSymbol(&in, graph, &kernel, 1, variable, word, 4, 0, cudaMemcpyDeviceToDevice));
    OK(cudaGraphAddMemcpyNodeFromSymbol(&out, graph, &in, 1, host, variable, 4, 0, cudaMemcpyDeviceToHost));
    OK(cudaGraphAddHostNode(&call, graph, &out, 1, &call_params));
    OK(cudaGraphAddMemcpyNode1D(&down, graph, &call, 1, host + 1, word, 4, cudaMemcpyDefault));
    cudaGraphExec_t exec = instantiate(graph);
    run(exec);
    MUST(host[0] == 129 && host[1] == 12);

    digit = 4;
    fill_params.value = 3;
    OK(cudaGraphExecKernelNodeSetParams(exec, kernel, &kernel_params));
    OK(cudaGraphExecMemsetNodeSetParams(exec, fill, &fill_params));
    OK(cudaGraphNodeSetEnabled(exec, down, false));
    run(exec);
    MUST(host[0] == 349 && host[1] == 12);

    cudaMemcpy3DParms copy;
    cudaGraphNodeType type;
    OK(cudaGraphMemcpyNodeGetParams(out, &copy));
    MUST(copy.dstPtr.ptr == host && copy.extent.width == 4);
    OK(cudaGraphMemcpyNodeSetParams(out, &copy));
    OK(cudaGraphMemsetNodeGetParams(fill, &fill_params));
    EQUAL(fill_params.value, 1);
    OK(cudaGraphKernelNodeSetParams(kernel, &kernel_params));
    OK(cudaGraphClone(&clone, graph));
    OK(cudaGraphNodeFindInClone(&found, call, clone));
    OK(cudaGraphNodeGetType(found, &type));
    EQUAL(type, cudaGraphNodeTypeHost);
    OK(cudaGraphDestroyNode(found));
    OK(cudaGraphCreate(&outer, 0));
    OK(cudaGraphAddChildGraphNode(&found, outer, nullptr, 0, graph));
    run(instantiate(outer));
    MUST(host[0] == 149 && host[1] == 14);
    FAILS(InvalidValue, cudaGraphKernelNodeGetParams(fill, &kernel_params));
    FAILS(InvalidValue, cudaGraphAddKernelNode(&found, graph, nullptr, 0, nullptr));
}

/* One variable is both the dependency and the result. */
static cudaGraphNode_t add(cudaGraph_t graph, cudaGraphNode_t node, cudaGraphNodeParams &params)
{
#if CUDART_VERSION < 13000
    OK(cudaGraphAddNode(&node, graph, node ? &node : nullptr, !!node, &params));
#else
    OK(cudaGraphAddNode(&node, graph, node ? &node : nullptr, nullptr, !!node, &params));
#endif
    return node;
}

static __global__ void count_down(cudaGraphConditionalHandle handle, int *word)
{
    *word = *word * 10 + 7;
    cudaGraphSetConditional(handle, *word < 1000);
}

TEST(the_general_call_adds_memory_and_a_loop)
{
    int *result = on_device<int>(1);
    cudaGraph_t graph;
    cudaGraphConditionalHandle handle;
    OK(cudaGraphCreate(&graph, 0));
    OK(cudaGraphConditionalHandleCreate(&handle, graph, 1, cudaGraphCondAssignDefault));

    cudaGraphNodeParams allocate = {cudaGraphNodeTypeMemAlloc}, fill = {cudaGraphNodeTypeMemset};
    allocate.alloc.poolProps.allocType = cudaMemAllocationTypePinned;
    allocate.alloc.poolProps.location.type = cudaMemLocationTypeDevice;
    allocate.alloc.bytesize = 4;
    cudaGraphNode_t last = add(graph, nullptr, allocate);
    void *word = allocate.alloc.dptr, *args[] = {&handle, &word};
    fill.memset = {word, 0, 1, 4, 1, 1};
    last = add(graph, last, fill);

    cudaGraphNodeParams loop = {cudaGraphNodeTypeConditional}, kernel = {cudaGraphNodeTypeKernel};
    loop.conditional = {handle, cudaGraphCondTypeWhile, 1};
    last = add(graph, last, loop);
    kernel.kernel.func = (void *)count_down;
    kernel.kernel.gridDim = kernel.kernel.blockDim = 1;
    kernel.kernel.kernelParams = args;
    add(loop.conditional.phGraph_out[0], nullptr, kernel);

    cudaGraphNodeParams copy = {cudaGraphNodeTypeMemcpy}, release = {cudaGraphNodeTypeMemFree};
    copy.memcpy.copyParams.srcPtr = {word, 4, 4, 1};
    copy.memcpy.copyParams.dstPtr = {result, 4, 4, 1};
    copy.memcpy.copyParams.extent = {4, 1, 1};
    copy.memcpy.copyParams.kind = cudaMemcpyDeviceToDevice;
    release.free.dptr = word;
    add(graph, add(graph, last, copy), release);
    run(instantiate(graph));
    EQUAL(fetch(result), 1777);
}
