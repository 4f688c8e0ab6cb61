/* What can be done inside a capture, and with its nodes afterwards. */
#include "support/gpu.h"

static gpuc_kernel step;
static gpuc_buffer word;

static void prepare(void)
{
    step = kernel_named("chain", "chain_step");
    word = new_zero();
}

/* A fill with 5, a step, and a copy to `result`. */
static gpuc_graph capture_three(gpuc_buffer of_step, gpuc_buffer result, uint32_t value)
{
    OK(gpuc_capture_begin(stream));
    OK(gpuc_buffer_fill(stream, word, 0, 4, &(uint32_t){5}, 4));
    OK(gpuc_launch(stream, step, SHAPE(.grid = {3}, .block = {2}),
                   GPUC_ARGS(gpuc_arg_buffer(of_step), gpuc_arg_u32(value))));
    OK(gpuc_buffer_copy(stream, result, 0, word, 0, 4));
    GET(graph, graph, gpuc_capture_end, stream);
    return graph;
}

TEST(captured_nodes_are_listed_and_changed_in_execs_old_and_new)
{
    prepare();
    gpuc_buffer result = new_zero(), other = new_zero();
    gpuc_graph graph = capture_three(word, result, 1);
    NEW(exec, earlier, graph, NULL);
    gpuc_node nodes[5], again[5];
    size_t count;
    OK(gpuc_graph_list_nodes(graph, NULL, 0, &count));
    assert_int_equal(count, 3);
    OK(gpuc_graph_list_nodes(graph, again, 2, &count));
    OK(gpuc_exec_set_launch(earlier, again[1], step, STEP_ARGS(word, 2)));
    NODE(added, launch, graph, GPUC_AFTER(again[1]), step, STEP_ARGS(other, 0));
    OK(gpuc_graph_list_nodes(graph, nodes, 5, &count));
    MUST(count == 4 && nodes[1].id == again[1].id && nodes[3].id == added.id && !nodes[4].id);
    for (int i = 0; i < 3; i++) {
        INFO(node, info, nodes[i]);
        assert_int_equal(info.kind, ((uint32_t[]){GPUC_NODE_FILL, GPUC_NODE_LAUNCH, GPUC_NODE_COPY})[i]);
        assert_string_equal(info.kernel_name, i == 1 ? "chain_step" : "");
        MUST(i != 1 || (info.grid[0] == 3 && info.block[0] == 2));
    }
    FAILS(INVALID_ARGUMENT, "added after", gpuc_exec_set_launch(earlier, added, step, STEP_ARGS(word, 2)));
    FAILS(INVALID_ARGUMENT, "is a fill, not a launch",
          gpuc_exec_set_launch(earlier, nodes[0], step, STEP_ARGS(word, 2)));
    FAILS(INVALID_ARGUMENT, "those that the node was added with",
          gpuc_exec_set_launch(earlier, nodes[1], step,
                               SHAPE(.flags = GPUC_LAUNCH_COOPERATIVE, .grid = {1}, .block = {1}),
                               GPUC_ARGS(gpuc_arg_buffer(word), gpuc_arg_u32(1))));

    NEW(exec, later, graph, NULL);
    OK(gpuc_exec_set_fill(later, nodes[0], word, 0, 4, &(uint32_t){6}, 4));
    OK(gpuc_exec_set_copy(earlier, nodes[2], other, 0, word, 0, 4));
    OK(gpuc_graph_destroy(graph));
    run_exec(later);
    run_exec(earlier);
    MUST(get_word(result, 0) == STEPPED(6, 1) && get_word(other, 0) == STEPPED(5, 2));
    OK(gpuc_exec_set_enabled(later, nodes[1], false));
    run_exec(later);
    assert_int_equal(get_word(result, 0), 6);
    FAILS(INVALID_STATE, "was destroyed",
          gpuc_node_get_info(nodes[1], &(gpuc_node_info){.struct_size = sizeof(gpuc_node_info)}));
}

TEST(a_changed_node_lets_go_of_what_it_was_captured_with_and_no_more)
{
    prepare();
    NEW(buffer, sleeper, context, 4, OF_KIND(VMM));
    NEW(buffer, result, context, 4, OF_KIND(VMM));
    gpuc_graph graph = capture_three(sleeper, result, 1);
    NEW(exec, exec, graph, NULL);
    gpuc_node nodes[3];
    OK(gpuc_graph_list_nodes(graph, nodes, 3, &(size_t){0}));
    OK(gpuc_buffer_sleep(sleeper, GPUC_SLEEP_KEEP));
    for (uint32_t round = 0; round < 2; round++) {
        FAILS(INVALID_STATE, "asleep", gpuc_exec_launch(stream, exec));
        OK(gpuc_exec_set_launch(exec, nodes[1], step, STEP_ARGS(word, round)));
        run_exec(exec);
        assert_int_equal(get_word(result, 0), STEPPED(5, round));
        OK(gpuc_buffer_wake(sleeper));
        OK(gpuc_exec_update(exec, capture_three(sleeper, result, 1)));
        OK(gpuc_buffer_sleep(sleeper, GPUC_SLEEP_KEEP));
    }
    OK(gpuc_exec_set_launch(exec, nodes[1], step, STEP_ARGS(word, 7)));
    OK(gpuc_buffer_sleep(result, GPUC_SLEEP_KEEP));
    FAILS(INVALID_STATE, "asleep", gpuc_exec_launch(stream, exec));
}

TEST(a_buffer_that_two_captured_nodes_use_outlives_a_change_of_one)
{
    prepare();
    NEW(buffer, shared, context, 4, OF_KIND(VMM));
    OK(gpuc_capture_begin(stream));
    for (int i = 0; i < 3; i++)
        OK(gpuc_launch(stream, step, STEP_ARGS(i ? shared : word, 1)));
    GET(graph, graph, gpuc_capture_end, stream);
    NEW(exec, exec, graph, NULL);
    gpuc_node nodes[3];
    OK(gpuc_exec_update(exec, graph));
    OK(gpuc_graph_list_nodes(graph, nodes, 3, &(size_t){0}));
    OK(gpuc_exec_set_launch(exec, nodes[1], step, STEP_ARGS(word, 1)));
    OK(gpuc_buffer_sleep(shared, GPUC_SLEEP_KEEP));
    FAILS(INVALID_STATE, "asleep", gpuc_exec_launch(stream, exec));
}

TEST(a_graph_becomes_a_child_of_an_open_capture)
{
    prepare();
    gpuc_buffer result = new_zero();
    gpuc_graph child = capture_three(word, result, 1);
    FAILS(INVALID_STATE, "not being captured", gpuc_capture_add_child(stream, child));
    begin_capture(native_of(stream));
    OK(gpuc_capture_add_child(stream, child));
    MUST(end_capture(native_of(stream)));

    NEW(graph, allocating, context, NULL);
    gpuc_buffer temporary;
    NODE(alloc, alloc, allocating, NULL, 0, 4, &temporary);
    later_destroy(temporary.id, destroy_buffer);
    NODE(end, free, allocating, GPUC_AFTER(alloc), temporary);
    OK(gpuc_capture_begin(stream));
    OK(gpuc_launch(stream, step, STEP_ARGS(result, 9)));
    FAILS(INVALID_ARGUMENT, "cannot have allocations", gpuc_capture_add_child(stream, allocating));
    OK(gpuc_capture_add_child(stream, child));
    OK(gpuc_launch(stream, step, STEP_ARGS(result, 2)));
    OK(gpuc_graph_destroy(child));
    OK(gpuc_buffer_destroy(word));
    GET(graph, graph, gpuc_capture_end, stream);
    NEW(exec, exec, graph, NULL);
    run_exec(exec);
    assert_int_equal(get_word(result, 0), STEPPED(STEPPED(5, 1), 2));
}

TEST(external_events_time_a_run_and_order_it_with_work_outside)
{
    prepare();
    gpuc_kernel store = kernel_named("probe", "probe_store_late");
    const gpuc_event_desc *timed = GPUC_DESC(gpuc_event_desc, .flags = GPUC_EVENT_TIMING);
    NEW(event, ready, context, NULL);
    NEW(event, start, context, timed);
    NEW(event, end, context, timed);
    NEW(stream, before, context, NULL);
    NEW(stream, after, context, NULL);
    gpuc_buffer late = new_zero();
    OK(gpuc_event_record_external(before, ready));
    OK(gpuc_capture_begin(stream));
    OK(gpuc_stream_wait_event_external(stream, ready));
    OK(gpuc_event_record_external(stream, start));
    OK(gpuc_launch(stream, store, ONE_THREAD, GPUC_ARGS(gpuc_arg_buffer(late), gpuc_arg_u32(1), LATE)));
    OK(gpuc_launch(stream, step, STEP_ARGS(word, 1)));
    OK(gpuc_event_record_external(stream, end));
    GET(graph, graph, gpuc_capture_end, stream);
    NEW(exec, exec, graph, NULL);
    for (uint32_t round = 1; round <= 2; round++) {
        OK(gpuc_launch(before, store, ONE_THREAD,
                       GPUC_ARGS(gpuc_arg_buffer(word), gpuc_arg_u32(round), gpuc_arg_i64(100000000))));
        OK(gpuc_event_record(before, ready));
        OK(gpuc_exec_launch(stream, exec));
        OK(gpuc_stream_wait_event_external(after, end));
        OK(gpuc_launch(after, step, STEP_ARGS(word, 2)));
        OK(gpuc_stream_sync(after));
        double milliseconds;
        OK(gpuc_event_get_elapsed(start, end, &milliseconds));
        MUST(milliseconds > 0);
        assert_int_equal(get_word(word, 0), STEPPED(STEPPED(round, 1), 2));
    }
}

/* As conditional nodes are used from captured code: each part is captured by itself, and becomes a child. */
TEST(captured_parts_make_a_loop)
{
    prepare();
    gpuc_kernel count_down = kernel_named("steer", "steer_count_down");
    gpuc_buffer left = new_zero();
    NEW(graph, graph, context, NULL);
    uint64_t condition;
    gpuc_graph body;
    OK(gpuc_graph_add_condition(graph, 1, &condition));
    NODE(loop, branch, graph, NULL, 0, GPUC_BRANCH_WHILE, condition, &body, 1);
    later_destroy(body.id, destroy_graph);
    OK(gpuc_capture_begin(stream));
    OK(gpuc_launch(stream, step, STEP_ARGS(word, 1)));
    OK(gpuc_launch(stream, count_down, ONE_THREAD, GPUC_ARGS(gpuc_arg_u64(condition), gpuc_arg_buffer(left))));
    GET(graph, part, gpuc_capture_end, stream);
    NODE(inner, child, body, NULL, 0, part);
    NEW(exec, exec, graph, NULL);
    put_word(left, 0, 3);
    run_exec(exec);
    assert_int_equal(get_word(word, 0), STEPPED(STEPPED(1, 1), 1));
}
