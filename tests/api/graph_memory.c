/* Allocations that outlive the run of their graph. */
#include "support/gpu.h"

#define KEEP GPUC_DESC(gpuc_exec_desc, .flags = GPUC_EXEC_KEEP_ALLOCATIONS)

static gpuc_kernel step;
static gpuc_buffer kept;
static gpuc_graph graph;

/* Each run allocates `kept`, and leaves STEPPED(5, 1) in it. */
static gpuc_exec make_exec(void)
{
    step = kernel_named("chain", "chain_step");
    NEW(pool, pool, context, NULL);
    OK(gpuc_capture_begin(stream));
    GET(buffer, temporary, gpuc_pool_alloc, stream, pool, 4);
    GET(buffer, result, gpuc_pool_alloc, stream, pool, 64 * MIB);
    OK(gpuc_buffer_fill(stream, temporary, 0, 4, &(uint32_t){5}, 4));
    OK(gpuc_buffer_copy(stream, result, 0, temporary, 0, 4));
    OK(gpuc_launch(stream, step, STEP_ARGS(result, 1)));
    OK(gpuc_pool_free(stream, temporary));
    GET(graph, captured, gpuc_capture_end, stream);
    FAILS(INVALID_STATE, "GPUC_EXEC_KEEP_ALLOCATIONS", gpuc_exec_create(captured, NULL, &(gpuc_exec){0}));
    NEW(exec, exec, captured, KEEP);
    kept = result;
    graph = captured;
    return exec;
}

TEST(streams_use_it_between_a_run_and_its_free)
{
    gpuc_exec exec = make_exec();
    GET(buffer, slice, gpuc_buffer_slice, kept, 0, 4);
    FAILS(INVALID_STATE, "whose exec has not run", gpuc_launch(stream, step, STEP_ARGS(kept, 2)));
    FAILS(NOT_SUPPORTED, "would move", gpuc_exec_update(exec, graph));
    FAILS(NOT_SUPPORTED, "keeps its allocations", gpuc_exec_get_native(exec, &(CUgraphExec){NULL}));
    FAILS(INVALID_STATE, "its own graph cannot", gpuc_graph_add_free(graph, NULL, 0, kept, &(gpuc_node){0}));
    for (uint32_t round = 0; round < 5; round++) {
        OK(gpuc_exec_launch(stream, exec));
        OK(gpuc_batch_begin(stream));
        for (int i = 0; i < 8; i++)
            OK(gpuc_launch(stream, step, STEP_ARGS(slice, 0)));
        OK(gpuc_batch_end(stream));
        assert_int_equal(get_word(kept, 0), (uint32_t)(STEPPED(5, 1) * 852891037441));
    }
    begin_capture(native_of(stream));
    FAILS(CAPTURE, "being captured", gpuc_pool_free(stream, kept));
    MUST(end_capture(native_of(stream)));
    OK(gpuc_pool_free(stream, kept));
    FAILS(INVALID_STATE, "is freed", gpuc_buffer_fill(stream, slice, 0, 4, "", 1));
    run_exec(exec);
    assert_int_equal(get_word(slice, 0), STEPPED(5, 1));
}

TEST(another_graph_uses_and_frees_it)
{
    gpuc_exec producer = make_exec();
    gpuc_buffer result = new_zero();
    NEW(graph, second, context, NULL);
    NODE(work, launch, second, NULL, 0, step, STEP_ARGS(kept, 2));
    NODE(copy, copy, second, GPUC_AFTER(work), result, 0, kept, 0, 4);
    NEW(exec, user, second, NULL);
    NEW(graph, third, context, NULL);
    NODE(end, free, third, NULL, 0, kept);
    NEW(exec, freer, third, NULL);
    for (int round = 0; round < 2; round++) {
        FAILS(INVALID_STATE, "that the graph uses is a graph's allocation that is freed",
              gpuc_exec_launch(stream, user));
        FAILS(INVALID_STATE, "is freed", gpuc_exec_launch(stream, freer));
        OK(gpuc_exec_launch(stream, producer));
        OK(gpuc_exec_launch(stream, user));
        OK(gpuc_exec_launch(stream, freer));
        assert_int_equal(get_word(result, 0), STEPPED(STEPPED(5, 1), 2));
    }
}

TEST(it_outlives_its_exec_and_goes_with_its_handle)
{
    gpuc_exec exec = make_exec();
    OK(gpuc_exec_launch(stream, exec));
    OK(gpuc_exec_destroy(exec));
    OK(gpuc_graph_destroy(graph));
    assert_int_equal(get_word(kept, 0), STEPPED(5, 1));
    size_t before = free_memory();
    OK(gpuc_buffer_destroy(kept));
    MUST(free_memory() >= before + 64 * MIB);
}
