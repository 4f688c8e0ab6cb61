/* Twenty short kernels, over and over: with a sync after each, with one sync, and captured into a graph. */
#include "example.h"

enum { KERNELS = 20, WAYS = 3 };

static gpuc_stream stream;
static gpuc_kernel step;
static gpuc_buffer word;

static void launch_all(bool sync_each)
{
    for (uint32_t i = 0; i < KERNELS; i++) {
        check(GPUC_LAUNCH(stream, step, GPUC_GRID(1, 1), word, i));
        if (sync_each)
            check(gpuc_stream_sync(stream));
    }
}

int main(void)
{
    gpuc_context context;
    start(&context, &stream);
    step = load_kernel(context, PTX_DIR "chain.fatbin", "chain_step");
    word = zeros(context, stream, sizeof(uint32_t));

    gpuc_graph graph;
    gpuc_exec exec;
    check(gpuc_capture_begin(stream));
    launch_all(false);
    check(gpuc_capture_end(stream, &graph));
    check(gpuc_exec_create(graph, NULL, &exec));
    check(gpuc_graph_destroy(graph));
    check(gpuc_exec_upload(stream, exec));

    int rounds = is_simulated() ? 3 : 1000;
    const char *titles[WAYS] = {"sync after each", "sync once", "graph"};
    for (int way = 0; way < WAYS; way++) {
        double begun = now_ms();
        for (int round = 0; round < rounds; round++) {
            if (way == 2)
                check(gpuc_exec_launch(stream, exec));
            else
                launch_all(way == 0);
            check(gpuc_stream_sync(stream));
        }
        printf("%-16s", titles[way]);
        print_time_each(begun, rounds * KERNELS);
    }

    uint32_t result, expected = 0;
    fetch(stream, word, &result, sizeof result);
    for (int i = 0; i < WAYS * rounds * KERNELS; i++)
        expected = stepped(expected, i % KERNELS);
    printf("%d kernels ran, and the result is %s\n", WAYS * rounds * KERNELS, result == expected ? "right" : "wrong");
    check(gpuc_exec_destroy(exec));
    return result != expected;
}
