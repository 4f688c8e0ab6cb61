/* What threads cost each other. */
#include "bench.h"

#include <pthread.h>
#include <stdatomic.h>

enum { THREADS = 16, NODES = 20, PATCHES = 20000 };

static gpuc_kernel add;
static CUfunction native_add;
static pthread_barrier_t start_line, finish_line;
static enum { OURS, RAW_CALLS, STOP } order;

/* Each side has an exec of its own, and both add to the same word. */
struct patcher {
    gpuc_buffer word;
    CUdeviceptr address;
    gpuc_exec exec;
    gpuc_node nodes[NODES];
    CUgraph native_graph;
    CUgraphExec native_exec;
    CUgraphNode native_nodes[NODES];
};

#define RAW_NODE(it, value)                                      \
    &(CUDA_KERNEL_NODE_PARAMS)                                   \
    {                                                            \
        native_add, 1, 1, 1, 1, 1, 1, .kernelParams = (void *[]) \
        {                                                        \
            &(it)->address, &(value)                             \
        }                                                        \
    }

static void build_execs(struct patcher *it)
{
    gpuc_graph graph;
    OK(gpuc_buffer_create(context, 4, NULL, &it->word));
    OK(gpuc_buffer_get_address(it->word, &it->address));
    OK(gpuc_graph_create(context, NULL, &graph));
    RAW(cuGraphCreate(&it->native_graph, 0));
    for (uint32_t i = 0, zero = 0; i < NODES; i++) {
        OK(gpuc_graph_add_launch(graph, NULL, 0, add, GPUC_GRID(1, 1),
                                 GPUC_ARGS(gpuc_arg_buffer(it->word), gpuc_arg_u32(0)), &it->nodes[i]));
        RAW(cuGraphAddKernelNode(&it->native_nodes[i], it->native_graph, NULL, 0, RAW_NODE(it, zero)));
    }
    OK(gpuc_exec_create(graph, NULL, &it->exec));
    OK(gpuc_graph_destroy(graph));
    RAW(cuGraphInstantiateWithFlags(&it->native_exec, it->native_graph, 0));
}

static void check_and_destroy_execs(struct patcher *it)
{
    gpuc_stream own;
    CUstream native;
    uint32_t sum;
    OK(gpuc_stream_create(context, NULL, &own));
    OK(gpuc_stream_get_native(own, &native));
    OK(gpuc_buffer_fill(own, it->word, 0, 4, "", 1));
    OK(gpuc_exec_launch(own, it->exec));
    RAW(cuGraphLaunch(it->native_exec, native));
    OK(gpuc_buffer_read(own, it->word, 0, &sum, sizeof sum));
    OK(gpuc_stream_sync(own));
    MUST(sum == NODES * (2 * PATCHES - NODES - 1)); /* twice the last NODES values */
    RAW(cuGraphExecDestroy(it->native_exec));
    RAW(cuGraphDestroy(it->native_graph));
    OK(gpuc_exec_destroy(it->exec));
    OK(gpuc_stream_destroy(own));
    OK(gpuc_buffer_destroy(it->word));
}

static void *patch_on_order(void *unused)
{
    struct patcher it;
    OK(gpuc_context_push(context));
    build_execs(&it);
    for (; pthread_barrier_wait(&start_line), order != STOP; pthread_barrier_wait(&finish_line))
        for (uint32_t i = 0; i < PATCHES; i++)
            if (order == OURS)
                OK(gpuc_exec_set_launch(it.exec, it.nodes[i % NODES], add, GPUC_GRID(1, 1),
                                        GPUC_ARGS(gpuc_arg_buffer(it.word), gpuc_arg_u32(i))));
            else
                RAW(cuGraphExecKernelNodeSetParams(it.native_exec, it.native_nodes[i % NODES], RAW_NODE(&it, i)));
    check_and_destroy_execs(&it);
    OK(gpuc_context_pop());
    return unused;
}

static double time_patches(void)
{
    pthread_barrier_wait(&start_line);
    double start = now();
    pthread_barrier_wait(&finish_line);
    return now() - start;
}

static double our_patches(void)
{
    order = OURS;
    return time_patches();
}

static double raw_patches(void)
{
    order = RAW_CALLS;
    return time_patches();
}

void bench_exec_threads(size_t unused)
{
    (void)unused;
    pthread_t threads[THREADS];
    add = load_kernel(context, PTX_DIR "chain.fatbin", "chain_add");
    OK(gpuc_kernel_get_native(add, &native_add));
    MUST(!pthread_barrier_init(&start_line, NULL, THREADS + 1) &&
         !pthread_barrier_init(&finish_line, NULL, THREADS + 1));
    for (int i = 0; i < THREADS; i++)
        MUST(pthread_create(&threads[i], NULL, patch_on_order, NULL) == 0);
    compare((struct comparison){"exec_threads", our_patches, raw_patches, 21, "M/s", THREADS * PATCHES / 1e6, true});
    order = STOP;
    pthread_barrier_wait(&start_line);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    pthread_barrier_destroy(&start_line);
    pthread_barrier_destroy(&finish_line);
}

enum { BURST = 200, LONG_KERNEL_CYCLES = 100000000 };

static gpuc_kernel store_late;
static gpuc_stream busy;
static gpuc_buffer total;
static uint32_t launches;
static _Atomic bool is_destroyed;

static void *destroy(void *buffer)
{
    OK(gpuc_buffer_destroy(*(gpuc_buffer *)buffer));
    is_destroyed = true;
    return NULL;
}

/* Seconds for each launch, from the start of a long kernel until it has ended, and its buffer is gone if that is asked.
 */
static double launch_beside_long_kernel(bool destroys)
{
    gpuc_buffer buffer;
    pthread_t thread;
    OK(gpuc_buffer_create(context, MIB, NULL, &buffer));
    OK(gpuc_launch(busy, store_late, GPUC_GRID(1, 1),
                   GPUC_ARGS(gpuc_arg_buffer(buffer), gpuc_arg_u32(1), gpuc_arg_i64(LONG_KERNEL_CYCLES))));
    is_destroyed = false;
    MUST(!destroys || pthread_create(&thread, NULL, destroy, &buffer) == 0);
    uint32_t before = launches;
    double start = now();
    for (bool is_over = false; !is_over || (destroys && !is_destroyed);) {
        for (int i = 0; i < BURST; i++, launches++)
            OK(gpuc_launch(stream, add, GPUC_GRID(1, 1), GPUC_ARGS(gpuc_arg_buffer(total), gpuc_arg_u32(1))));
        OK(gpuc_stream_sync(stream));
        OK(gpuc_stream_query(busy, &is_over));
    }
    double seconds = now() - start;
    if (destroys)
        pthread_join(thread, NULL);
    else
        destroy(&buffer);
    return seconds / (launches - before);
}

static double beside_a_wait(void)
{
    return launch_beside_long_kernel(true);
}

static double alone(void)
{
    return launch_beside_long_kernel(false);
}

void bench_launch_beside_wait(size_t unused)
{
    (void)unused;
    uint32_t sum = 0;
    add = load_kernel(context, PTX_DIR "chain.fatbin", "chain_add");
    store_late = load_kernel(context, PTX_DIR "probe.fatbin", "probe_store_late");
    OK(gpuc_stream_create(context, NULL, &busy));
    OK(gpuc_buffer_create(context, sizeof sum, NULL, &total));
    OK(gpuc_buffer_write(stream, total, 0, &sum, sizeof sum));
    compare((struct comparison){"launch_beside_wait", beside_a_wait, alone, 21, "ns", 1e9, false});
    OK(gpuc_buffer_read(stream, total, 0, &sum, sizeof sum));
    OK(gpuc_stream_sync(stream));
    MUST(sum == launches);
    OK(gpuc_buffer_destroy(total));
    OK(gpuc_stream_destroy(busy));
}
