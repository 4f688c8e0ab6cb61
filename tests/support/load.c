#include "support/load.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MAX_THREADS = 64, MIB = 1 << 20 };

struct load {
    gpuc_context context;
    gpuc_module module;
    gpuc_pool pool;
    gpuc_staging staging;
    gpuc_stream stream;
    gpuc_buffer elastic;
    uint64_t seed;

    /* Of this run. */
    const struct load_plan *plan;
    pthread_barrier_t pause;
    bool going;
};

struct worker {
    pthread_t thread;
    struct load *load;
    uint64_t seed;
    int index;

    /* Of this round. */
    uint32_t value;
    gpuc_context context;
    gpuc_stream stream;
    gpuc_kernel step;
};

static void require(bool condition, int line)
{
    if (!condition) {
        fprintf(stderr, "%s:%d: failed. The thread's last error: %s\n", __FILE__, line, gpuc_error_message());
        abort();
    }
}

#define MUST(condition) require(condition, __LINE__)
#define OK(call) MUST((call) == GPUC_OK)

/* Queues work that leaves 32 times the round's value in the word. */
static void compute(const struct worker *it, gpuc_buffer word)
{
    OK(gpuc_buffer_fill(it->stream, word, 0, 4, &it->value, 4));
    OK(gpuc_launch(it->stream, it->step, GPUC_DESC(gpuc_launch_desc, .grid = {1}, .block = {1}),
                   GPUC_ARGS(gpuc_arg_buffer(word), gpuc_arg_u32(it->value))));
}

static void verify(const struct worker *it, gpuc_buffer word)
{
    uint32_t seen;
    OK(gpuc_buffer_read(it->stream, word, 0, &seen, 4));
    OK(gpuc_stream_sync(it->stream));
    MUST(seen == 32 * it->value);
}

static void use_kinds(struct worker *it, gpuc_buffer word)
{
    static const gpuc_memory_kind kinds[] = {GPUC_MEMORY_DEVICE, GPUC_MEMORY_VMM, GPUC_MEMORY_PINNED,
                                             GPUC_MEMORY_MANAGED};
    gpuc_buffer other;
    OK(gpuc_buffer_create(it->context, 4096, GPUC_DESC(gpuc_buffer_desc, .kind = kinds[it->value % 4]), &other));
    compute(it, other);
    OK(gpuc_buffer_copy(it->stream, word, 0, other, 0, 4));
    OK(gpuc_buffer_destroy(other));
}

static void use_pool(struct worker *it, gpuc_buffer word)
{
    gpuc_buffer pooled;
    OK(gpuc_pool_alloc(it->stream, it->load->pool, 4096, &pooled));
    compute(it, pooled);
    OK(gpuc_buffer_copy(it->stream, word, 0, pooled, 0, 4));
    OK(gpuc_pool_free(it->stream, pooled));
}

static void use_elastic(struct worker *it, gpuc_buffer word)
{
    gpuc_buffer own;
    OK(gpuc_buffer_create(it->context, 4, GPUC_DESC(gpuc_buffer_desc, .capacity = 8 * MIB), &own));
    compute(it, own);
    OK(gpuc_buffer_resize(own, 3 * MIB));
    OK(gpuc_buffer_resize(own, 4));
    OK(gpuc_buffer_sleep(own, GPUC_SLEEP_KEEP));
    OK(gpuc_buffer_wake(own));
    OK(gpuc_buffer_copy(it->stream, word, 0, own, 0, 4));
    OK(gpuc_buffer_destroy(own));
}

/* Every thread has a word of one buffer, and queues on one stream. */
static void use_shared(struct worker *it, gpuc_buffer word)
{
    gpuc_buffer slice;
    gpuc_event event;
    OK(gpuc_buffer_slice(it->load->elastic, 4 * it->index, 4, &slice));
    OK(gpuc_event_create(it->context, NULL, &event));
    compute(it, slice);
    OK(gpuc_event_record(it->stream, event));
    OK(gpuc_stream_wait_event(it->load->stream, event));
    OK(gpuc_buffer_copy(it->load->stream, word, 0, slice, 0, 4));
    OK(gpuc_stream_sync(it->load->stream));
    OK(gpuc_event_destroy(event));
    OK(gpuc_buffer_destroy(slice));
}

static void use_batches(struct worker *it, gpuc_buffer word)
{
    for (int round = 0; round < 4; round++, it->value += round < 4) {
        OK(gpuc_batch_begin(it->stream));
        compute(it, word);
        compute(it, word);
        OK(gpuc_batch_end(it->stream));
    }
}

static void use_capture(struct worker *it, gpuc_buffer word)
{
    gpuc_graph graph;
    gpuc_exec exec;
    gpuc_node node;
    OK(gpuc_capture_begin(it->stream));
    compute(it, word);
    OK(gpuc_capture_end(it->stream, &graph));
    OK(gpuc_graph_add_empty(graph, NULL, 0, &node));
    OK(gpuc_exec_create(graph, NULL, &exec));
    OK(gpuc_graph_destroy(graph));
    OK(gpuc_exec_launch(it->stream, exec));
    OK(gpuc_exec_destroy(exec));
}

static void use_module(struct worker *it, gpuc_buffer word)
{
    gpuc_module module;
    OK(gpuc_module_load_file(it->context, PTX_DIR "chain.cubin", NULL, &module));
    OK(gpuc_module_get_kernel(module, "chain_step", &it->step));
    OK(gpuc_label_set(it->step.id, "a thread's own"));
    compute(it, word);
    OK(gpuc_module_destroy(module));
    MUST(gpuc_launch(it->stream, it->step, NULL, NULL, 0) == GPUC_ERROR_INVALID_HANDLE);
}

static void use_texture(struct worker *it, gpuc_buffer word)
{
    gpuc_array array;
    gpuc_texture texture;
    OK(gpuc_array_create(it->context, GPUC_DESC(gpuc_array_desc, .type = GPUC_TYPE_U32, .width = 1), &array));
    OK(gpuc_texture_create(array, NULL, &texture));
    OK(gpuc_array_write(it->stream, array, &(uint32_t){32 * it->value}, 4, NULL));
    OK(gpuc_array_copy_to_buffer(it->stream, word, array, NULL));
    OK(gpuc_array_destroy(array));
    OK(gpuc_texture_destroy(texture));
}

static void use_staging(struct worker *it, gpuc_buffer word)
{
    gpuc_buffer large;
    uint32_t *data = malloc(MIB);
    OK(gpuc_buffer_create(it->context, MIB, NULL, &large));
    compute(it, large);
    OK(gpuc_staging_read(it->stream, it->load->staging, large, 0, data, MIB));
    OK(gpuc_staging_write(it->stream, it->load->staging, word, 0, data, 4));
    OK(gpuc_buffer_destroy(large));
    free(data);
}

static void use_channel(struct worker *it, gpuc_buffer word)
{
    int ends[2];
    gpuc_channel producer, consumer;
    gpuc_slot slot = {.struct_size = sizeof slot};
    MUST(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    OK(gpuc_channel_create(it->stream, ends[0], 4, NULL, 0, &producer));
    OK(gpuc_channel_open(it->stream, ends[1], 0, &consumer));
    OK(gpuc_channel_acquire(producer, 0, &slot));
    compute(it, slot.buffer);
    OK(gpuc_channel_publish(producer, 4, NULL, 0));
    OK(gpuc_channel_acquire(consumer, 0, &slot));
    OK(gpuc_buffer_copy(it->stream, word, 0, slot.buffer, 0, 4));
    OK(gpuc_channel_release(consumer));
    OK(gpuc_channel_destroy(consumer));
    OK(gpuc_channel_destroy(producer));
    MUST(close(ends[0]) == 0 && close(ends[1]) == 0);
}

static void do_rounds(struct worker *it)
{
    static void (*const uses[])(struct worker *, gpuc_buffer) = {use_kinds,   use_pool,    use_elastic, use_shared,
                                                                 use_batches, use_capture, use_module,  use_texture,
                                                                 use_staging, use_channel};
    bool traces = it->load->plan->traces && !it->index;
    for (int round = 0; round < it->load->plan->rounds; round++) {
        it->seed = it->seed * 6364136223846793005U + 1442695040888963407U;
        it->value = it->seed >> 40;
        if (traces && round % 4 == 0)
            OK(round % 8 ? gpuc_trace_stop() : gpuc_trace_start(GPUC_DESC(gpuc_trace_desc, .max_records = 1000)));
        gpuc_buffer word;
        OK(gpuc_context_create(NULL, &it->context));
        OK(gpuc_stream_create(it->context, NULL, &it->stream));
        OK(gpuc_buffer_create(it->context, 4, NULL, &word));
        OK(gpuc_module_get_kernel(it->load->module, "chain_step", &it->step));
        uses[(it->seed >> 32) % (sizeof uses / sizeof *uses)](it, word);
        OK(gpuc_context_destroy(it->context));
        verify(it, word);
        OK(gpuc_stream_destroy(it->stream));
        OK(gpuc_buffer_destroy(word));
    }
    if (traces)
        OK(gpuc_trace_stop());
}

static void *work(void *data)
{
    struct worker *it = data;
    do {
        do_rounds(it);
        pthread_barrier_wait(&it->load->pause); /* its start */
        pthread_barrier_wait(&it->load->pause); /* its end */
    } while (it->load->going);
    return NULL;
}

struct load *load_start(void)
{
    struct load *load = calloc(1, sizeof *load);
    MUST(load);
    OK(gpuc_context_create(NULL, &load->context));
    OK(gpuc_module_load_file(load->context, PTX_DIR "chain.cubin", NULL, &load->module));
    OK(gpuc_pool_create(load->context, NULL, &load->pool));
    OK(gpuc_staging_create(load->context, GPUC_DESC(gpuc_staging_desc, .threads = 2), &load->staging));
    OK(gpuc_stream_create(load->context, NULL, &load->stream));
    OK(gpuc_buffer_create(load->context, MIB, GPUC_DESC(gpuc_buffer_desc, .kind = GPUC_MEMORY_VMM), &load->elastic));
    return load;
}

void load_stop(struct load *load)
{
    OK(gpuc_context_destroy(load->context));
    OK(gpuc_module_destroy(load->module));
    OK(gpuc_pool_destroy(load->pool));
    OK(gpuc_staging_destroy(load->staging));
    OK(gpuc_stream_destroy(load->stream));
    OK(gpuc_buffer_destroy(load->elastic));
    free(load);
}

void load_run(struct load *load, const struct load_plan *plan)
{
    struct worker workers[MAX_THREADS];
    int threads = plan->threads;
    MUST(threads <= MAX_THREADS);
    load->plan = plan;
    MUST(pthread_barrier_init(&load->pause, NULL, threads + 1) == 0);
    for (int i = 0; i < threads; i++) {
        workers[i] = (struct worker){.load = load, .seed = ++load->seed, .index = i};
        MUST(pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0);
    }
    do {
        pthread_barrier_wait(&load->pause);
        load->going = plan->pause && plan->pause(plan->data);
        pthread_barrier_wait(&load->pause);
    } while (load->going);
    for (int i = 0; i < threads; i++)
        MUST(pthread_join(workers[i].thread, NULL) == 0);
    pthread_barrier_destroy(&load->pause);
}
