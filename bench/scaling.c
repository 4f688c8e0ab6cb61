/* Costs that must not grow with the size of something else. Both sides are libgpuc's: ten times the size, and once. */
#include "bench.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum { REPEATS = 200 };

/* Seconds for one operation. */
static double (*measure)(size_t size);
static size_t usual_size;

static double at_ten_times(void)
{
    return measure(10 * usual_size);
}

static double at_usual_size(void)
{
    return measure(usual_size);
}

static void compare_sizes(const char *name, double (*operation)(size_t size), size_t size, int rounds)
{
    measure = operation;
    usual_size = size;
    compare((struct comparison){name, at_ten_times, at_usual_size, rounds, "us", 1e6, false});
}

static gpuc_kernel add;
static gpuc_buffer word;

static void launch_on(gpuc_stream subject)
{
    OK(gpuc_launch(subject, add, GPUC_GRID(1, 1), GPUC_ARGS(gpuc_arg_buffer(word), gpuc_arg_u32(1))));
}

static double traced_launch(size_t handles)
{
    gpuc_buffer *slices = calloc(handles, sizeof *slices);
    gpuc_stream late;
    MUST(slices);
    for (size_t i = 0; i < handles; i++)
        OK(gpuc_buffer_slice(word, 0, 4, &slices[i]));
    OK(gpuc_stream_create(context, NULL, &late));
    OK(gpuc_trace_start(NULL));
    double start = now();
    for (int i = 0; i < REPEATS; i++)
        launch_on(late);
    OK(gpuc_stream_sync(late));
    double seconds = now() - start;
    OK(gpuc_trace_stop());
    OK(gpuc_stream_destroy(late));
    for (size_t i = 0; i < handles; i++)
        OK(gpuc_buffer_destroy(slices[i]));
    free(slices);
    return seconds / REPEATS;
}

static double sync_beside_batches(size_t count)
{
    gpuc_stream *others = calloc(count, sizeof *others);
    MUST(others);
    for (size_t i = 0; i < count; i++) {
        OK(gpuc_stream_create(context, NULL, &others[i]));
        OK(gpuc_batch_begin(others[i]));
        launch_on(others[i]);
    }
    OK(gpuc_stream_sync(stream)); /* submits what they hold; they stay open */
    double start = now();
    for (int i = 0; i < 10 * REPEATS; i++)
        OK(gpuc_stream_sync(stream));
    double seconds = now() - start;
    for (size_t i = 0; i < count; i++) {
        OK(gpuc_batch_end(others[i]));
        OK(gpuc_stream_destroy(others[i]));
    }
    free(others);
    return seconds / (10 * REPEATS);
}

static double shrink(size_t pieces)
{
    size_t granule;
    gpuc_buffer buffer;
    OK(gpuc_context_get_granularity(context, &granule));
    OK(gpuc_buffer_create(context, granule, GPUC_DESC(gpuc_buffer_desc, .capacity = pieces * granule), &buffer));
    for (size_t i = 2; i <= pieces; i++)
        OK(gpuc_buffer_resize(buffer, i * granule));
    double start = now();
    for (size_t i = 1; i <= REPEATS; i++)
        OK(gpuc_buffer_resize(buffer, (pieces - i) * granule));
    double seconds = now() - start;
    OK(gpuc_buffer_destroy(buffer));
    return seconds / REPEATS;
}

static double look_up_each_kernel(size_t count)
{
    char *text, name[32];
    size_t size;
    FILE *file = open_memstream(&text, &size);
    MUST(file);
    fputs(".version 7.0\n.target sm_75\n.address_size 64\n", file);
    for (size_t i = 0; i < count; i++)
        fprintf(file, ".visible .entry kernel_%zu() { ret; }\n", i);
    MUST(fclose(file) == 0);
    gpuc_module module;
    gpuc_kernel kernel;
    OK(gpuc_module_load(context, text, size + 1, NULL, &module));
    double start = now();
    for (size_t i = 0; i < count; i++) {
        snprintf(name, sizeof name, "kernel_%zu", i);
        OK(gpuc_module_get_kernel(module, name, &kernel));
    }
    double seconds = now() - start;
    OK(gpuc_module_destroy(module));
    free(text);
    return seconds / (double)count;
}

/* The socket's other end never becomes a consumer, and is closed first. */
static double destroy_channel(size_t slots)
{
    int ends[2];
    gpuc_channel channel;
    gpuc_slot slot = {.struct_size = sizeof slot};
    MUST(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    OK(gpuc_channel_create(stream, ends[0], KIB, GPUC_DESC(gpuc_channel_desc, .slot_count = slots), 0, &channel));
    MUST(close(ends[0]) == 0 && close(ends[1]) == 0);
    while (gpuc_channel_acquire(channel, GPUC_FOREVER, &slot) == GPUC_OK)
        OK(gpuc_channel_publish(channel, 0, NULL, 0) == GPUC_ERROR_PEER_GONE ? GPUC_OK : gpuc_error_peek());
    MUST(gpuc_error_clear() == GPUC_ERROR_PEER_GONE);
    double start = now();
    OK(gpuc_channel_destroy(channel));
    return now() - start;
}

void bench_scaling(size_t which)
{
    add = load_kernel(context, PTX_DIR "chain.fatbin", "chain_add");
    OK(gpuc_buffer_create(context, 4, NULL, &word));
    switch (which) {
    case SCALE_HANDLES:
        compare_sizes("scale_handles", traced_launch, 100000, 3);
        break;
    case SCALE_BATCHES:
        compare_sizes("scale_batches", sync_beside_batches, 100, 5);
        break;
    case SCALE_PIECES:
        compare_sizes("scale_pieces", shrink, 3000, 1);
        break;
    case SCALE_KERNELS:
        compare_sizes("scale_kernels", look_up_each_kernel, 500, 1);
        break;
    default:
        compare_sizes("scale_slots", destroy_channel, 12, 11);
    }
    OK(gpuc_buffer_destroy(word));
}
