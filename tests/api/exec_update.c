/* What an exec needs in order to run, once it has taken another graph's arguments. */
#include "support/gpu.h"

static gpuc_kernel step;

static gpuc_buffer new_elastic(void)
{
    NEW(buffer, buffer, context, 4, OF_KIND(VMM));
    put_word(buffer, 0, 0);
    return buffer;
}

/* A step on each of two buffers: one after the other, or side by side. */
static gpuc_graph build(const gpuc_buffer buffers[2], bool is_chain, gpuc_node nodes[2])
{
    NEW(graph, graph, context, NULL);
    for (int i = 0; i < 2; i++)
        OK(gpuc_graph_add_launch(graph, nodes, i && is_chain, step, STEP_ARGS(buffers[i], i + 1), &nodes[i]));
    return graph;
}

static gpuc_graph capture(const gpuc_buffer buffers[2])
{
    OK(gpuc_capture_begin(stream));
    for (int i = 0; i < 2; i++)
        OK(gpuc_launch(stream, step, STEP_ARGS(buffers[i], i + 1)));
    GET(graph, graph, gpuc_capture_end, stream);
    return graph;
}

enum source { ITSELF, BUILT_CHAIN, BUILT_FORK, CAPTURED, SOURCE_COUNT };

static void update_with_one_node_off(enum source source, int off, bool is_off_first)
{
    gpuc_buffer old[2] = {new_elastic(), new_elastic()}, new[2] = {new_elastic(), new_elastic()};
    gpuc_buffer *used = source == ITSELF ? old : new;
    gpuc_node nodes[2] = {0}, others[2] = {0};
    gpuc_graph first = build(old, source != BUILT_FORK, nodes);
    gpuc_graph second = source == ITSELF     ? first
                        : source == CAPTURED ? capture(new)
                                             : build(new, source == BUILT_CHAIN, others);
    NEW(exec, exec, first, NULL);
    OK(is_off_first ? gpuc_exec_set_enabled(exec, nodes[off], false) : GPUC_OK);
    OK(gpuc_exec_update(exec, second));
    OK(is_off_first ? GPUC_OK : gpuc_exec_set_enabled(exec, nodes[off], false));

    OK(gpuc_buffer_sleep(used[off], GPUC_SLEEP_KEEP));
    run_exec(exec);
    assert_int_equal(get_word(used[!off], 0), 2 - off);
    OK(gpuc_exec_set_enabled(exec, nodes[off], true));
    FAILS(INVALID_STATE, "is asleep", gpuc_exec_launch(stream, exec));
    OK(gpuc_buffer_wake(used[off]));
    run_exec(exec);
    assert_int_equal(get_word(used[off], 0), 1 + off);

    OK(gpuc_exec_set_enabled(exec, nodes[off], false));
    OK(gpuc_buffer_sleep(used[!off], GPUC_SLEEP_KEEP));
    FAILS(INVALID_STATE, "is asleep", gpuc_exec_launch(stream, exec));
}

TEST(only_the_buffers_of_enabled_nodes_must_be_awake)
{
    step = kernel_named("chain", "chain_step");
    for (enum source source = 0; source < SOURCE_COUNT; source++)
        for (int i = 0; i < 4; i++)
            update_with_one_node_off(source, i % 2, i / 2);
}

TEST(a_buffer_that_an_update_or_a_change_has_replaced_may_sleep)
{
    step = kernel_named("chain", "chain_step");
    gpuc_buffer old[2] = {new_elastic(), new_elastic()}, new[2] = {new_elastic(), new_elastic()};
    gpuc_node nodes[2] = {0};
    NEW(exec, exec, build(old, true, nodes), NULL);
    OK(gpuc_exec_update(exec, capture(new)));
    OK(gpuc_buffer_sleep(old[0], GPUC_SLEEP_KEEP));
    OK(gpuc_exec_set_launch(exec, nodes[1], step, STEP_ARGS(old[1], 7)));
    OK(gpuc_buffer_sleep(new[1], GPUC_SLEEP_KEEP));
    run_exec(exec);
    MUST(get_word(new[0], 0) == 1 && get_word(old[1], 0) == 7);
}
