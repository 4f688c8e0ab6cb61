#include "support/gpu.h"

#include <fcntl.h>

static gpuc_kernel step;
static gpuc_buffer word;
static gpuc_graph graph;

static void prepare(void)
{
    NEW(graph, created, context, NULL);
    graph = created;
    step = kernel_named("chain", "chain_step");
    word = new_zero();
}

static uint32_t run_graph(void)
{
    NEW(exec, exec, graph, NULL);
    run_exec(exec);
    OK(gpuc_exec_destroy(exec));
    return get_word(word, 0);
}

TEST(a_diamond_runs_in_order_and_can_be_drawn)
{
    prepare();
    NEW(buffer, pair, context, 8, NULL);
    static struct tally tally;
    tally = (struct tally){0};
    NODE(top, fill, graph, NULL, 0, word, 0, 4, &(uint32_t){7}, 4);
    NODE(left, copy, graph, GPUC_AFTER(top), pair, 0, word, 0, 4);
    NODE(right, call, graph, GPUC_AFTER(top), count_call, &tally, count_release);
    NODE(both, empty, graph, GPUC_AFTER(left, right));
    NODE(bottom, launch, graph, GPUC_AFTER(both), step, STEP_ARGS(word, 1));
    assert_int_equal(run_graph(), STEPPED(7, 1));
    MUST(get_word(pair, 0) == 7 && tally.calls == 1 && !tally.releases);

    char path[] = "/tmp/gpuc %s \"graph\" XXXXXX", *text = scratch(64 * KIB);
    int fd = mkostemp(path, O_CLOEXEC), edges = 0;
    OK(gpuc_graph_write_dot(graph, path));
    MUST(read(fd, text, 64 * KIB - 1) > 0 && close(fd) == 0 && unlink(path) == 0 && strstr(text, "digraph"));
    for (const char *at = text; (at = strstr(at, "->")); at++)
        edges++;
    assert_int_equal(edges, 5);
    FAILS(NOT_FOUND, "cannot write /absent/graph.dot", gpuc_graph_write_dot(graph, "/absent/graph.dot"));
    OK(gpuc_graph_destroy(graph));
    await_release(&tally);
}

TEST(a_refused_node_leaves_the_graph_as_it_was)
{
    prepare();
    NEW(graph, other, context, NULL);
    NEW(context, apart, GPUC_DESC(gpuc_context_desc, .flags = GPUC_CONTEXT_PRIVATE));
    NODE(foreign, empty, other, NULL, 0);
    NODE(first, launch, graph, NULL, 0, step, STEP_ARGS(word, 1));
    gpuc_node node;
    size_t handles = gpuc_live_handles();
    gpuc_launch_attribute unknown = {9999, {1}};
    FAILS(INVALID_ARGUMENT, "argument 2 is 8 bytes",
          gpuc_graph_add_launch(graph, NULL, 0, step, ONE_THREAD, GPUC_ARGS(gpuc_arg_buffer(word), gpuc_arg_i64(1)),
                                &node));
    FAILS(INVALID_ARGUMENT, "cuGraphKernelNodeSetAttribute",
          gpuc_graph_add_launch(graph, NULL, 0, step,
                                SHAPE(.grid = {1}, .block = {1}, .attribute_count = 1, .attributes = &unknown),
                                GPUC_ARGS(gpuc_arg_buffer(word), gpuc_arg_u32(1)), &node));
    FAILS(OUT_OF_BOUNDS, "do not fit", gpuc_graph_add_fill(graph, NULL, 0, word, 0, 5, "", 1, &node));
    FAILS(INVALID_ARGUMENT, "the size is 0", gpuc_graph_add_fill(graph, NULL, 0, word, 0, 0, "", 1, &node));
    FAILS(INVALID_ARGUMENT, "overlap", gpuc_graph_add_copy(graph, NULL, 0, word, 0, word, 1, 2, &node));
    FAILS(INVALID_ARGUMENT, "after[1] belongs to another graph",
          gpuc_graph_add_empty(graph, GPUC_AFTER(first, foreign), &node));
    FAILS(INVALID_ARGUMENT, "same node twice", gpuc_graph_add_empty(graph, GPUC_AFTER(first, first), &node));
    FAILS(LIMIT, "the limit is 65536", gpuc_graph_add_empty(graph, &first, 65537, &node));
    FAILS(INVALID_ARGUMENT, "its own child", gpuc_graph_add_child(graph, NULL, 0, graph, &node));
    FAILS(INVALID_ARGUMENT, "`function`", gpuc_graph_add_call(graph, NULL, 0, NULL, NULL, NULL, &node));
    assert_int_equal(gpuc_live_handles(), handles);
    FAILS(INVALID_ARGUMENT, "different contexts",
          gpuc_graph_add_launch(graph, NULL, 0, kernel_in(apart, "chain", "chain_step"), STEP_ARGS(word, 1), &node));
    OK(gpuc_graph_destroy(other));
    FAILS(INVALID_HANDLE, "went with its graph", gpuc_graph_add_empty(graph, GPUC_AFTER(foreign), &node));
    assert_int_equal(run_graph(), 1);
}

TEST(a_child_is_copied_with_all_it_holds)
{
    prepare();
    NEW(graph, child, context, NULL);
    gpuc_buffer own = new_zero();
    static struct tally tally;
    tally = (struct tally){0};
    NODE(count, launch, child, NULL, 0, step, STEP_ARGS(own, 2));
    NODE(tell, copy, child, GPUC_AFTER(count), word, 0, own, 0, 4);
    NODE(call, call, child, NULL, 0, count_call, &tally, count_release);
    NODE(once, child, graph, NULL, 0, child);
    NODE(twice, child, graph, GPUC_AFTER(once), child);
    NODE(late, fill, child, GPUC_AFTER(tell), word, 0, 4, "", 1);
    OK(gpuc_buffer_destroy(own));
    OK(gpuc_graph_destroy(child));
    assert_int_equal(run_graph(), STEPPED(2, 2));
    MUST(tally.calls == 2 && !tally.releases);
    OK(gpuc_graph_destroy(graph));
    await_release(&tally);
}

TEST(events_order_a_graph_with_other_streams)
{
    prepare();
    gpuc_kernel store = kernel_named("probe", "probe_store_late");
    NEW(stream, side, context, NULL);
    NEW(event, ready, context, NULL);
    NEW(event, done, context, NULL);
    NODE(wait, wait_event, graph, NULL, 0, ready);
    NODE(work, launch, graph, GPUC_AFTER(wait), step, STEP_ARGS(word, 1));
    NODE(record, record_event, graph, GPUC_AFTER(work), done);
    NEW(exec, exec, graph, NULL);
    struct word result = new_word();
    OK(gpuc_launch(side, store, ONE_THREAD, GPUC_ARGS(gpuc_arg_buffer(word), gpuc_arg_u32(5), LATE)));
    OK(gpuc_event_record(side, ready));
    OK(gpuc_event_destroy(ready));
    OK(gpuc_exec_launch(stream, exec));
    OK(gpuc_stream_wait_event(side, done));
    OK(gpuc_buffer_copy(side, result.buffer, 0, word, 0, 4));
    OK(gpuc_stream_sync(side));
    assert_int_equal(*result.value, STEPPED(5, 1));
}

TEST(an_allocation_lives_between_its_nodes)
{
    prepare();
    NEW(graph, other, context, NULL);
    size_t before = free_memory();
    gpuc_buffer temporary;
    gpuc_node node;
    gpuc_exec exec;
    NODE(alloc, alloc, graph, NULL, 0, 256 * MIB, &temporary);
    later_destroy(temporary.id, destroy_buffer);
    NODE(fill, fill, graph, GPUC_AFTER(alloc), temporary, 0, 4, &(uint32_t){3}, 4);
    NODE(work, launch, graph, GPUC_AFTER(fill), step, STEP_ARGS(temporary, 1));
    NODE(copy, copy, graph, GPUC_AFTER(work), word, 0, temporary, 0, 4);
    FAILS(INVALID_STATE, "does not free 1 of", gpuc_exec_create(graph, NULL, &exec));
    FAILS(INVALID_STATE, "only for the nodes", gpuc_buffer_fill(stream, temporary, 0, 4, "", 1));
    FAILS(INVALID_STATE, "only for the nodes", gpuc_launch(stream, step, STEP_ARGS(temporary, 1)));
    FAILS(INVALID_STATE, "only for the nodes", gpuc_graph_add_free(other, NULL, 0, temporary, &node));
    FAILS(INVALID_ARGUMENT, "not an allocation of a graph", gpuc_graph_add_free(graph, GPUC_AFTER(copy), word, &node));
    NODE(end, free, graph, GPUC_AFTER(copy), temporary);
    FAILS(INVALID_STATE, "has been freed", gpuc_graph_add_free(graph, GPUC_AFTER(end), temporary, &node));
    FAILS(INVALID_STATE, "has been freed",
          gpuc_graph_add_launch(graph, GPUC_AFTER(end), step, STEP_ARGS(temporary, 1), &node));
    FAILS(INVALID_ARGUMENT, "cannot have allocations", gpuc_graph_add_child(other, NULL, 0, graph, &node));

    NEW(exec, only, graph, NULL);
    FAILS(INVALID_STATE, "only one exec", gpuc_exec_create(graph, NULL, &exec));
    run_exec(only);
    assert_int_equal(get_word(word, 0), STEPPED(3, 1));
    OK(gpuc_exec_set_launch(only, work, step, STEP_ARGS(temporary, 2)));
    run_exec(only);
    assert_int_equal(get_word(word, 0), STEPPED(3, 2));
    OK(gpuc_graph_destroy(graph));
    OK(gpuc_exec_destroy(only));
    MUST(free_memory() + 64 * MIB > before);
}

/* Adds a branch that goes by the selector's word, and whose body i steps the test's word by i + 1. */
static void add_choice(gpuc_graph to, gpuc_branch branch, size_t count, gpuc_buffer selector, gpuc_node *last_step)
{
    uint64_t condition;
    gpuc_graph bodies[3];
    OK(gpuc_graph_add_condition(to, 0, &condition));
    NODE(steer, launch, to, NULL, 0, kernel_named("steer", "steer_by_word"), ONE_THREAD,
         GPUC_ARGS(gpuc_arg_u64(condition), gpuc_arg_buffer(selector)));
    NODE(node, branch, to, GPUC_AFTER(steer), branch, condition, bodies, count);
    for (size_t i = 0; i < count; i++) {
        OK(gpuc_graph_add_launch(bodies[i], NULL, 0, step, STEP_ARGS(word, i + 1), last_step));
        OK(gpuc_graph_destroy(bodies[i]));
    }
}

TEST(if_and_switch_run_the_body_that_a_kernel_picks)
{
    const struct {
        gpuc_branch branch;
        size_t bodies;
        uint32_t results[4];
    } cases[] = {
        {GPUC_BRANCH_IF, 1, {0, 1, 1, 1}}, {GPUC_BRANCH_IF, 2, {2, 1, 1, 1}}, {GPUC_BRANCH_SWITCH, 3, {1, 2, 3, 0}}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        prepare();
        gpuc_buffer selector = new_zero();
        add_choice(graph, cases[i].branch, cases[i].bodies, selector, &(gpuc_node){0});
        for (uint32_t value = 0; value < 4; value++) {
            put_word(selector, 0, value);
            put_word(word, 0, 0);
            assert_int_equal(run_graph(), cases[i].results[value]);
        }
    }
}

TEST(a_loop_can_hold_a_branch_whose_nodes_can_change)
{
    prepare();
    gpuc_buffer left = new_zero(), selector = new_zero();
    uint64_t condition;
    gpuc_graph body;
    gpuc_exec exec;
    gpuc_node inner, node;
    OK(gpuc_graph_add_condition(graph, 1, &condition));
    FAILS(INVALID_STATE, "no branch uses", gpuc_exec_create(graph, NULL, &exec));
    FAILS(INVALID_ARGUMENT, "did not come from",
          gpuc_graph_add_branch(graph, NULL, 0, GPUC_BRANCH_IF, condition + 99, &body, 1, &node));
    FAILS(INVALID_ARGUMENT, "from 1 to 1",
          gpuc_graph_add_branch(graph, NULL, 0, GPUC_BRANCH_WHILE, condition, &body, 0, &node));
    NODE(loop, branch, graph, NULL, 0, GPUC_BRANCH_WHILE, condition, &body, 1);
    later_destroy(body.id, destroy_graph);
    FAILS(INVALID_STATE, "has a branch already",
          gpuc_graph_add_branch(graph, NULL, 0, GPUC_BRANCH_IF, condition, &(gpuc_graph){0}, 1, &node));
    FAILS(INVALID_ARGUMENT, "a host call cannot be in the body",
          gpuc_graph_add_call(body, NULL, 0, free, NULL, NULL, &node));
    FAILS(INVALID_ARGUMENT, "another body", gpuc_graph_add_empty(body, GPUC_AFTER(loop), &node));
    FAILS(INVALID_ARGUMENT, "body of a branch", gpuc_exec_create(body, NULL, &exec));
    NODE(count, launch, body, NULL, 0, kernel_named("steer", "steer_count_down"), ONE_THREAD,
         GPUC_ARGS(gpuc_arg_u64(condition), gpuc_arg_buffer(left)));
    add_choice(body, GPUC_BRANCH_IF, 1, selector, &inner);

    NEW(exec, looping, graph, NULL);
    put_word(selector, 0, 1);
    put_word(left, 0, 3);
    run_exec(looping);
    assert_int_equal(get_word(word, 0), STEPPED(STEPPED(1, 1), 1));
    OK(gpuc_exec_set_launch(looping, inner, step, STEP_ARGS(word, 5)));
    put_word(word, 0, 0);
    put_word(left, 0, 2);
    run_exec(looping);
    assert_int_equal(get_word(word, 0), STEPPED(5, 5));
}

TEST(a_change_reaches_later_runs_only_and_swaps_what_is_kept)
{
    prepare();
    NEW(pool, pool, context, NULL);
    GET(buffer, first, gpuc_pool_alloc, stream, pool, 4);
    GET(buffer, second, gpuc_pool_alloc, stream, pool, 8);
    struct word result = new_word();
    NODE(fill, fill, graph, NULL, 0, first, 0, 4, "\1", 1);
    NODE(copy, copy, graph, GPUC_AFTER(fill), word, 0, first, 0, 4);
    NODE(work, launch, graph, GPUC_AFTER(copy), step, STEP_ARGS(result.buffer, 1));
    NEW(exec, exec, graph, GPUC_DESC(gpuc_exec_desc, .flags = GPUC_EXEC_OWN_PRIORITIES));
    NODE(late, launch, graph, NULL, 0, step, STEP_ARGS(word, 1));
    OK(gpuc_graph_destroy(graph));

    struct word gate = park(stream);
    OK(gpuc_exec_launch(stream, exec));
    OK(gpuc_exec_set_launch(exec, work, step, STEP_ARGS(result.buffer, 2)));
    *gate.value = 1;
    assert_int_equal(get_word(word, 0), 0x01010101);
    OK(gpuc_exec_set_fill(exec, fill, second, 0, 8, "\2\3", 2));
    FAILS(INVALID_STATE, "graphs", gpuc_pool_free(stream, first));
    OK(gpuc_exec_set_copy(exec, copy, word, 1, second, 4, 2));
    OK(gpuc_pool_free(stream, first));
    OK(gpuc_buffer_destroy(second));
    run_exec(exec);
    assert_int_equal(get_word(word, 0), 0x01030201);
    OK(gpuc_exec_set_enabled(exec, work, false));
    run_exec(exec);
    assert_int_equal(*result.value, STEPPED(1, 2));

    FAILS(INVALID_ARGUMENT, "the node is a copy, not a fill", gpuc_exec_set_fill(exec, copy, word, 0, 4, "", 1));
    FAILS(INVALID_ARGUMENT, "same kind", gpuc_exec_set_copy(exec, copy, word, 0, new_zero(), 0, 4));
    FAILS(INVALID_ARGUMENT, "added after", gpuc_exec_set_enabled(exec, late, false));
    FAILS(INVALID_ARGUMENT, "those that the node was added with",
          gpuc_exec_set_launch(exec, work, step, SHAPE(.grid = {1}, .block = {1}, .priority = -1),
                               GPUC_ARGS(gpuc_arg_buffer(word), gpuc_arg_u32(1))));
    OK(gpuc_exec_set_enabled(exec, work, true));
    OK(gpuc_exec_launch(stream, exec));
    OK(gpuc_exec_destroy(exec));
    OK(gpuc_stream_sync(stream));
    assert_int_equal(*result.value, STEPPED(STEPPED(1, 2), 2));
}

TEST(callback_data_outlives_a_run_that_outlives_its_exec)
{
    prepare();
    static struct tally tally;
    tally = (struct tally){0};
    NODE(call, call, graph, NULL, 0, count_call, &tally, count_release);
    NEW(exec, exec, graph, NULL);
    struct word gate = park(stream);
    OK(gpuc_exec_launch(stream, exec));
    OK(gpuc_graph_destroy(graph));
    OK(gpuc_exec_destroy(exec));
    usleep(10000);
    int early = tally.releases;
    *gate.value = 1;
    OK(gpuc_stream_sync(stream));
    await_release(&tally);
    MUST(!early && tally.calls == 1);
}

TEST(managed_memory_is_copied_by_a_node_of_an_exec_that_other_code_launches)
{
    NEW(buffer, managed, context, 8, OF_KIND(MANAGED));
    word = new_zero();
    put_word(managed, 0, 7);
    NEW(graph, own, context, NULL);
    NODE(down, copy, own, NULL, 0, word, 0, managed, 0, 4);
    NODE(up, copy, own, GPUC_AFTER(down), managed, 4, word, 0, 4);
    NEW(exec, exec, own, NULL);
    CUgraphExec native;
    OK(gpuc_exec_get_native(exec, &native));
    OK(gpuc_context_push(context));
    RAW(SUCCESS, cuGraphLaunch(native, native_of(stream)));
    OK(gpuc_context_pop());
    assert_int_equal(get_word(managed, 4), 7);
}
