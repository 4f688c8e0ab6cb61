/* Graphs that a program builds, asks about and changes by hand. */
#include "driver/plain.h"

static CUdeviceptr word;
static CUgraph graph;

static void prepare(void)
{
    word = new_bytes(8);
    DO(cuGraphCreate(&graph, 0));
}

#define STEP(value)                                                                        \
    {                                                                                      \
        native_kernel("chain", "chain_step"), 1, 1, 1, 1, 1, 1, .kernelParams = (void *[]) \
        {                                                                                  \
            &word, &(int)                                                                  \
            {                                                                              \
                value                                                                      \
            }                                                                              \
        }                                                                                  \
    }

static CUgraphNode add_step(CUgraph to, CUgraphNode after, int value)
{
    CUgraphNode node;
    DO(cuGraphAddKernelNode(&node, to, &after, after != NULL, &(CUDA_KERNEL_NODE_PARAMS)STEP(value)));
    return node;
}

static CUgraphExec instantiate(CUgraph subject)
{
    CUgraphExec exec;
    DO(cuGraphInstantiateWithFlags(&exec, subject, 0));
    return exec;
}

/* From a word of 0. */
static uint32_t result_of(CUgraphExec exec)
{
    DO(cuMemsetD32Async(word, 0, 1, own_stream));
    DO(cuGraphLaunch(exec, own_stream));
    return word_at(word);
}

static uint32_t run_once(CUgraph subject)
{
    CUgraphExec exec = instantiate(subject);
    uint32_t result = result_of(exec);
    DO(cuGraphExecDestroy(exec));
    return result;
}

PLAIN_TEST(edges_may_lead_to_older_nodes_and_any_node_may_go)
{
    prepare();
    CUgraphNode a = add_step(graph, NULL, 1), b = add_step(graph, NULL, 2), c = add_step(graph, NULL, 3), from[3],
                to[3];
    size_t count = 3;
    DO(cuGraphAddDependencies(graph, (CUgraphNode[]){c, b}, (CUgraphNode[]){b, a}, NULL, 2));
    GIVES(INVALID_VALUE, cuGraphAddDependencies(graph, &c, &b, NULL, 1));
    assert_int_equal(run_once(graph), STEPPED(STEPPED(3, 2), 1));
    DO(cuGraphGetRootNodes(graph, from, &count));
    MUST(count == 1 && from[0] == c && !from[1]);
    DO(cuGraphNodeGetDependentNodes(b, to, NULL, &count));
    MUST(count == 1 && to[0] == a);
    CUgraphExec exec = instantiate(graph);
    DO(cuGraphExecKernelNodeSetParams(exec, c, &(CUDA_KERNEL_NODE_PARAMS)STEP(4)));
    assert_int_equal(result_of(exec), STEPPED(STEPPED(4, 2), 1));
    DO(cuGraphExecDestroy(exec));
    DO(cuGraphAddDependencies(graph, &a, &c, NULL, 1));
    GIVES(INVALID_VALUE, cuGraphInstantiateWithFlags(&exec, graph, 0));
    DO(cuGraphRemoveDependencies(graph, &c, &b, NULL, 1));
    GIVES(INVALID_VALUE, cuGraphRemoveDependencies(graph, &c, &b, NULL, 1));
    assert_int_equal(run_once(graph), STEPPED(STEPPED(2, 1), 3));
    DO(cuGraphDestroyNode(b));
    DO(cuGraphGetEdges(graph, NULL, NULL, NULL, &count));
    assert_int_equal(count, 1);
    count = 2;
    DO(cuGraphGetEdges(graph, from, to, NULL, &count));
    MUST(count == 1 && from[0] == a && to[0] == c && !from[1]);
    assert_int_equal(run_once(graph), STEPPED(1, 3));
    DO(cuGraphDestroy(graph));
}

PLAIN_TEST(a_clone_is_changed_apart_from_its_original)
{
    prepare();
    CUgraphNode first = add_step(graph, NULL, 1), second = add_step(graph, first, 2), twin, copy;
    CUgraph clone;
    CUkernelNodeAttrValue value = {.priority = -1};
    DO(cuGraphClone(&clone, graph));
    DO(cuGraphNodeFindInClone(&twin, second, clone));
    DO(cuGraphKernelNodeSetAttribute(twin, CU_LAUNCH_ATTRIBUTE_PRIORITY, &value));
    DO(cuGraphKernelNodeSetParams(twin, &(CUDA_KERNEL_NODE_PARAMS)STEP(5)));
    MUST(run_once(graph) == STEPPED(1, 2) && run_once(clone) == STEPPED(1, 5));
    GIVES(INVALID_VALUE, cuGraphNodeFindInClone(&copy, add_step(graph, second, 3), clone));
    DO(cuGraphKernelNodeCopyAttributes(first, twin));
    DO(cuGraphKernelNodeGetAttribute(first, CU_LAUNCH_ATTRIBUTE_PRIORITY, &value));
    assert_int_equal(value.priority, -1);
    DO(cuGraphDestroy(clone));
    DO(cuGraphDestroy(graph));
}

#define PARAMS(its_type, ...) (&(CUgraphNodeParams){.type = CU_GRAPH_NODE_TYPE_##its_type, __VA_ARGS__})
#define FILL(value) PARAMS(MEMSET, .memset = {word + 4, 0, value, 4, 1, 1, own_context})

PLAIN_TEST(nodes_of_each_type_are_added_and_changed)
{
    prepare();
    struct tally one = {0}, other = {0};
    CUgraph child, other_child;
    CUgraphNode fill, copy, call, nested;
    CUDA_HOST_NODE_PARAMS host;
    CUDA_MEMCPY3D box = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                         .srcDevice = word + 4,
                         .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                         .dstDevice = word,
                         .WidthInBytes = 4,
                         .Height = 1,
                         .Depth = 1};
    DO(cuGraphCreate(&child, 0));
    DO(cuGraphCreate(&other_child, 0));
    add_step(child, NULL, 1);
    add_step(other_child, NULL, 2);
    DO(cuGraphAddNode(&fill, graph, NULL, NULL, 0, FILL(0x107)));
    DO(cuGraphAddNode(&copy, graph, &fill, NULL, 1,
                      PARAMS(MEMCPY, .memcpy = {.copyCtx = own_context, .copyParams = box})));
    DO(cuGraphAddNode(&nested, graph, &copy, NULL, 1, PARAMS(GRAPH, .graph.graph = child)));
    DO(cuGraphAddNode(&call, graph, &nested, NULL, 1, PARAMS(HOST, .host = {.fn = count_call, .userData = &one})));
    CUgraphExec exec = instantiate(graph);
    MUST(result_of(exec) == STEPPED(0x107, 1) && one.calls == 1);
    DO(cuGraphExecNodeSetParams(exec, fill, FILL(8)));
    DO(cuGraphExecChildGraphNodeSetParams(exec, nested, other_child));
    DO(cuGraphExecHostNodeSetParams(exec, call, &(CUDA_HOST_NODE_PARAMS){count_call, &other}));
    MUST(result_of(exec) == STEPPED(8, 2) && one.calls == 1 && other.calls == 1);
    add_step(other_child, NULL, 3);
    GIVES(GRAPH_EXEC_UPDATE_FAILURE, cuGraphExecChildGraphNodeSetParams(exec, nested, other_child));
    GIVES(INVALID_VALUE, cuGraphNodeSetParams(copy, FILL(8)));
    unsigned is_enabled;
    DO(cuGraphNodeSetEnabled(exec, copy, 0));
    DO(cuGraphNodeGetEnabled(exec, copy, &is_enabled));
    MUST(!is_enabled && result_of(exec) == 2);
    GIVES(INVALID_VALUE, cuGraphNodeSetEnabled(exec, call, 0));
    DO(cuGraphExecDestroy(exec));
    box.WidthInBytes = 1;
    DO(cuGraphMemcpyNodeSetParams(copy, &box));
    DO(cuGraphMemcpyNodeGetParams(copy, &box));
    MUST(box.srcMemoryType == CU_MEMORYTYPE_DEVICE && box.srcDevice == word + 4 && box.WidthInBytes == 1);
    DO(cuGraphMemsetNodeSetParams(fill, &(CUDA_MEMSET_NODE_PARAMS){word + 4, 0, 0x109, 4, 1, 1}));
    DO(cuGraphHostNodeSetParams(call, &(CUDA_HOST_NODE_PARAMS){count_call, &other}));
    DO(cuGraphHostNodeGetParams(call, &host));
    MUST(host.userData == &other && run_once(graph) == STEPPED(9, 1) && other.calls == 3);
    DO(cuGraphDestroy(other_child));
    DO(cuGraphDestroy(child));
    DO(cuGraphDestroy(graph));
}

PLAIN_TEST(event_nodes_take_other_events)
{
    prepare();
    CUevent events[3], seen;
    CUgraphNode record, wait;
    float time;
    for (int i = 0; i < 3; i++)
        DO(cuEventCreate(&events[i], 0));
    DO(cuGraphAddNode(&wait, graph, NULL, NULL, 0, PARAMS(WAIT_EVENT, .eventWait.event = events[1])));
    DO(cuGraphAddNode(&record, graph, &wait, NULL, 1, PARAMS(EVENT_RECORD, .eventRecord.event = events[0])));
    DO(cuGraphEventRecordNodeSetEvent(record, events[1]));
    DO(cuGraphEventWaitNodeSetEvent(wait, events[0]));
    DO(cuGraphEventRecordNodeGetEvent(record, &seen));
    assert_ptr_equal(seen, events[1]);
    DO(cuGraphEventWaitNodeGetEvent(wait, &seen));
    assert_ptr_equal(seen, events[0]);
    GIVES(INVALID_VALUE, cuGraphEventWaitNodeGetEvent(record, &seen));
    CUgraphExec exec = instantiate(graph);
    DO(cuGraphExecEventRecordNodeSetEvent(exec, record, events[2]));
    result_of(exec);
    DO(cuEventElapsedTime(&time, events[2], events[2]));
    GIVES(INVALID_HANDLE, cuEventElapsedTime(&time, events[1], events[1]));
    DO(cuGraphExecDestroy(exec));
    DO(cuGraphDestroy(graph));
    for (int i = 0; i < 3; i++)
        DO(cuEventDestroy(events[i]));
}

PLAIN_TEST(a_capture_goes_on_from_a_graphs_nodes_and_fills_a_branch)
{
    prepare();
    CUfunction step = native_kernel("chain", "chain_step");
    CUgraphNode first = add_step(graph, NULL, 1), empty, branch;
    CUgraph seen;
    CUstreamCaptureStatus status;
    const CUgraphNode *frontier;
    const CUgraphEdgeData *edges;
    size_t count;
    CUgraphNodeParams *params = PARAMS(CONDITIONAL, .conditional = {.size = 1, .ctx = own_context});
    DO(cuGraphAddNode(&empty, graph, NULL, NULL, 0, PARAMS(EMPTY, .reserved2 = 0)));
    DO(cuStreamBeginCaptureToGraph(own_stream, graph, &first, NULL, 1, CU_STREAM_CAPTURE_MODE_GLOBAL));
    LAUNCH_ONE(step, own_stream, &word, &(int){2});
    DO(cuStreamGetCaptureInfo(own_stream, &status, NULL, &seen, &frontier, &edges, &count));
    MUST(seen == graph && count == 1 && !edges[0].type);
    DO(cuGraphConditionalHandleCreate(&params->conditional.handle, graph, own_context, 1,
                                      CU_GRAPH_COND_ASSIGN_DEFAULT));
    DO(cuGraphAddNode(&branch, graph, frontier, edges, count, params));
    DO(cuStreamUpdateCaptureDependencies(own_stream, &branch, NULL, 1, CU_STREAM_SET_CAPTURE_DEPENDENCIES));
    LAUNCH_ONE(step, own_stream, &word, &(int){4});
    DO(cuStreamEndCapture(own_stream, &seen));
    assert_ptr_equal(seen, graph);
    DO(cuStreamBeginCaptureToGraph(own_stream, params->conditional.phGraph_out[0], NULL, NULL, 0,
                                   CU_STREAM_CAPTURE_MODE_GLOBAL));
    LAUNCH_ONE(step, own_stream, &word, &(int){3});
    DO(cuStreamEndCapture(own_stream, NULL));
    assert_int_equal(run_once(graph), STEPPED(STEPPED(STEPPED(1, 2), 3), 4));
    GIVES(NOT_SUPPORTED, cuGraphClone(&seen, graph));
    DO(cuGraphDestroy(graph));
}

PLAIN_TEST(a_forked_stream_may_go_before_its_capture_ends)
{
    word = new_bytes(4);
    CUfunction step = native_kernel("chain", "chain_step");
    CUstream fork;
    CUevent event;
    DO(cuStreamCreate(&fork, 0));
    DO(cuEventCreate(&event, 0));
    DO(cuStreamBeginCapture(own_stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    DO(cuEventRecord(event, own_stream));
    DO(cuStreamWaitEvent(fork, event, 0));
    LAUNCH_ONE(step, fork, &word, &(int){5});
    DO(cuEventRecord(event, fork));
    DO(cuStreamWaitEvent(own_stream, event, 0));
    DO(cuStreamDestroy(fork));
    DO(cuStreamEndCapture(own_stream, &graph));
    assert_int_equal(run_once(graph), 5);
    DO(cuEventDestroy(event));
    DO(cuGraphDestroy(graph));
    GIVES(INVALID_VALUE, cuGraphDestroy(NULL));
    GIVES(INVALID_VALUE, cuGraphLaunch(NULL, own_stream));
}

PLAIN_TEST(a_capture_goes_with_the_stream_that_began_it)
{
    CUstream origin;
    DO(cuStreamCreate(&origin, CU_STREAM_NON_BLOCKING));
    DO(cuStreamBeginCapture(origin, CU_STREAM_CAPTURE_MODE_GLOBAL));
    DO(cuStreamDestroy(origin));
    DO(cuCtxSynchronize());
}

PLAIN_TEST(allocations_of_graphs_are_described_and_counted)
{
    prepare();
    CUgraphNode allocation, release;
    CUgraphNodeParams *params = PARAMS(
        MEM_ALLOC, .alloc = {.poolProps = {CU_MEM_ALLOCATION_TYPE_PINNED, .location.type = CU_MEM_LOCATION_TYPE_DEVICE},
                             .bytesize = MIB});
    CUDA_MEM_ALLOC_NODE_PARAMS described;
    CUDA_GRAPH_INSTANTIATE_PARAMS options = {
        CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD | CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH, own_stream, NULL, 9};
    CUdeviceptr address;
    CUgraphExec exec;
    cuuint64_t value;
    DO(cuGraphAddNode(&allocation, graph, NULL, NULL, 0, params));
    DO(cuGraphAddNode(&release, graph, &allocation, NULL, 1, PARAMS(MEM_FREE, .free.dptr = params->alloc.dptr)));
    DO(cuGraphMemAllocNodeGetParams(allocation, &described));
    DO(cuGraphMemFreeNodeGetParams(release, &address));
    MUST(described.bytesize == MIB && described.dptr == params->alloc.dptr && address == described.dptr);
    DO(cuGraphInstantiateWithParams(&exec, graph, &options));
    DO(cuGraphExecGetFlags(exec, &value));
    MUST(options.result_out == CUDA_GRAPH_INSTANTIATE_SUCCESS &&
         value == CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
    result_of(exec);
    DO(cuDeviceGetGraphMemAttribute(0, CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT, &value));
    MUST(value >= MIB);
    DO(cuGraphExecDestroy(exec));
    DO(cuGraphDestroy(graph));
    DO(cuDeviceGraphMemTrim(0));
    DO(cuDeviceGetGraphMemAttribute(0, CU_GRAPH_MEM_ATTR_USED_MEM_HIGH, &value));
    MUST(value >= MIB);
    DO(cuDeviceSetGraphMemAttribute(0, CU_GRAPH_MEM_ATTR_USED_MEM_HIGH, &(cuuint64_t){0}));
    DO(cuDeviceGetGraphMemAttribute(0, CU_GRAPH_MEM_ATTR_USED_MEM_HIGH, &value));
    assert_int_equal(value, 0);
}

PLAIN_TEST(a_user_object_lives_until_its_last_reference_goes)
{
    prepare();
    static struct tally tally;
    CUuserObject object;
    DO(cuUserObjectCreate(&object, &tally, count_release, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    DO(cuUserObjectRetain(object, 2));
    DO(cuGraphRetainUserObject(graph, object, 2, CU_GRAPH_USER_OBJECT_MOVE));
    DO(cuGraphRetainUserObject(graph, object, 1, 0));
    DO(cuGraphReleaseUserObject(graph, object, 2));
    DO(cuUserObjectRelease(object, 1));
    run_once(graph);
    assert_int_equal(tally.releases, 0);
    DO(cuGraphDestroy(graph));
    await_release(&tally);
}

PLAIN_TEST(older_calls_instantiate_and_update)
{
    prepare();
    CUgraphNode node, culprit;
    CUgraph other;
    CUgraphExec exec;
    CUgraphExecUpdateResult outcome;
    CUresult (*instantiate_old)(CUgraphExec *, CUgraph, CUgraphNode *, char *, size_t) =
        find_entry("cuGraphInstantiate", 11000, 0);
    MUST(ENTRY(cuGraphAddKernelNode, 10000, 0)(&node, graph, NULL, 0, &(CUDA_KERNEL_NODE_PARAMS_v1)STEP(1)) ==
         CUDA_SUCCESS);
    MUST(instantiate_old(&exec, graph, NULL, NULL, 0) == CUDA_SUCCESS && result_of(exec) == 1);
    MUST(ENTRY(cuGraphKernelNodeSetParams, 10000, 0)(node, &(CUDA_KERNEL_NODE_PARAMS_v1)STEP(2)) == CUDA_SUCCESS);
    MUST(ENTRY(cuGraphExecUpdate, 10020, 0)(exec, graph, &culprit, &outcome) == CUDA_SUCCESS && result_of(exec) == 2);
    DO(cuGraphCreate(&other, 0));
    DO(cuGraphAddNode(&node, other, NULL, NULL, 0, FILL(1)));
    MUST(ENTRY(cuGraphExecUpdate, 10020, 0)(exec, other, &culprit, &outcome) == CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
    MUST(outcome == CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED && culprit == node);
    DO(cuGraphExecDestroy(exec));
    DO(cuGraphDestroy(other));
    DO(cuGraphDestroy(graph));
}
