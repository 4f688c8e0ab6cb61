/* What the raw driver does with fills in graphs and across pieces: the facts that the simulator imitates. */
#include "support/gpu.h"

enum { COUNT_AT_FIRST = 44, LATER_COUNT = 2538, PATTERN = 0x28d6 };

static bool run_is_right(CUgraphExec exec, gpuc_buffer buffer)
{
    static uint16_t seen[LATER_COUNT];
    RAW(SUCCESS, cuGraphLaunch(exec, native_of(stream)));
    OK(gpuc_buffer_read(stream, buffer, 0, seen, sizeof seen));
    OK(gpuc_stream_sync(stream));
    return seen[0] == PATTERN && memcmp(seen, seen + 1, sizeof seen - sizeof *seen) == 0;
}

/* A driver that mends the fault passes too, as only the way around it is relied on. */
TEST(a_two_byte_fill_that_was_changed_is_right_in_the_run_after_each_patch)
{
    NEW(buffer, buffer, context, 2 * LATER_COUNT, NULL);
    CUcontext native;
    CUgraph graph;
    CUgraphNode node;
    CUgraphExec exec;
    OK(gpuc_context_get_native(context, &native));
    OK(gpuc_context_push(context));
    CUDA_MEMSET_NODE_PARAMS fill = {address_of(buffer), 0, PATTERN, 2, COUNT_AT_FIRST, 1};
    RAW(SUCCESS, cuGraphCreate(&graph, 0));
    RAW(SUCCESS, cuGraphAddMemsetNode(&node, graph, NULL, 0, &fill, native));
    RAW(SUCCESS, cuGraphInstantiateWithFlags(&exec, graph, 0));
    fill.width = LATER_COUNT;
    for (int i = 0; i < 20; i++) {
        RAW(SUCCESS, cuGraphExecMemsetNodeSetParams(exec, node, &fill, native));
        MUST(run_is_right(exec, buffer));
    }
    MUST(!sim || !run_is_right(exec, buffer));
    RAW(SUCCESS, cuGraphExecDestroy(exec));
    RAW(SUCCESS, cuGraphDestroy(graph));
    OK(gpuc_context_pop());
}

TEST(a_fill_across_host_pieces_is_refused_and_a_copy_is_not)
{
    NEW(buffer, grown, context, GRANULE, OF_KIND(HOST_VMM, .capacity = 2 * GRANULE));
    NEW(buffer, device, context, 8, NULL);
    OK(gpuc_buffer_resize(grown, 2 * GRANULE));
    OK(gpuc_context_push(context));
    RAW(ERROR_INVALID_VALUE, cuMemsetD8Async(address_of(grown) + GRANULE - 4, 1, 8, native_of(stream)));
    RAW(SUCCESS, cuMemcpyAsync(address_of(grown) + GRANULE - 4, address_of(device), 8, native_of(stream)));
    OK(gpuc_context_pop());
}
