/*
 * A diamond, built node by node:   fill x  ->  left = x + x   ->  sum = left + right
 *                                          ->  right = copy   ->
 * Then one node is changed. With a path as its argument, this also writes the graph for Graphviz.
 */
#include "example.h"

enum { COUNT = 1000, SIZE = COUNT * sizeof(float) };

static gpuc_kernel add;

static gpuc_node add_sum(gpuc_graph graph, const gpuc_node *after, size_t after_count, gpuc_buffer a, gpuc_buffer b,
                         gpuc_buffer sum)
{
    gpuc_node node;
    check(
        gpuc_graph_add_launch(graph, after, after_count, add, GPUC_ITEMS(COUNT), GPUC_VALUES(a, b, sum, COUNT), &node));
    return node;
}

int main(int argc, char **argv)
{
    gpuc_context context;
    gpuc_stream stream;
    start(&context, &stream);
    add = load_kernel(context, PTX_DIR "vector_add.fatbin", "vector_add");
    gpuc_buffer x = zeros(context, stream, SIZE), left = zeros(context, stream, SIZE);
    gpuc_buffer right = zeros(context, stream, SIZE), sum = zeros(context, stream, SIZE);

    gpuc_graph graph;
    gpuc_node fill, copy;
    check(gpuc_graph_create(context, NULL, &graph));
    check(gpuc_graph_add_fill(graph, NULL, 0, x, 0, SIZE, &(float){1}, sizeof(float), &fill));
    gpuc_node twice = add_sum(graph, GPUC_AFTER(fill), x, x, left);
    check(gpuc_graph_add_copy(graph, GPUC_AFTER(fill), right, 0, x, 0, SIZE, &copy));
    add_sum(graph, GPUC_AFTER(twice, copy), left, right, sum);
    if (argc > 1)
        check(gpuc_graph_write_dot(graph, argv[1]));

    /* The graph keeps these two alive. */
    check(gpuc_buffer_destroy(left));
    check(gpuc_buffer_destroy(right));

    gpuc_exec exec;
    check(gpuc_exec_create(graph, NULL, &exec));
    int wrong = 0;
    for (int round = 1; round <= 3; round++) {
        float value = (float)round, sums[COUNT];
        check(gpuc_exec_set_fill(exec, fill, x, 0, SIZE, &value, sizeof value));
        check(gpuc_exec_launch(stream, exec));
        fetch(stream, sum, sums, SIZE);
        printf("(%g + %g) + %g = %g\n", value, value, value, sums[0]);
        for (int i = 0; i < COUNT; i++)
            wrong += sums[i] != 3 * value;
    }
    check(gpuc_exec_destroy(exec));
    check(gpuc_graph_destroy(graph));
    return wrong != 0;
}
