/* More busy channels than the device has hardware queues, each with a stream and a thread in both processes. */
#include "support/gpu.h"
#include "support/thread.h"

#include <stdio.h>

enum { CHANNELS = 32, WORDS_IN_SLOT = 16 };

#define FEW_THREADS SHAPE(.grid = {1}, .block = {WORDS_IN_SLOT})

static gpuc_kernel kernel;

static struct end {
    gpuc_stream stream;
    gpuc_channel channel;
    gpuc_buffer tally; /* the wrong words, and the checks that ran */
    uint32_t count;
} ends[CHANNELS];

static _Atomic int running;

static gpuc_arg seed_of(const struct end *end)
{
    return gpuc_arg_u32(end->count * CHANNELS + (end - ends));
}

static gpuc_status produce(void *data)
{
    struct end *it = data;
    gpuc_slot slot = {.struct_size = sizeof slot};
    for (double end = now_ms() + 1e3 * seconds_to_run(); it->count < 20 || now_ms() < end; it->count++) {
        OK(gpuc_channel_acquire(it->channel, PATIENCE_MS, &slot));
        OK(it->count % 2 ? gpuc_batch_begin(it->stream) : GPUC_OK);
        OK(gpuc_launch(it->stream, kernel, FEW_THREADS,
                       GPUC_ARGS(gpuc_arg_buffer(slot.buffer), gpuc_arg_u32(WORDS_IN_SLOT), seed_of(it))));
        OK(gpuc_channel_publish(it->channel, slot.size, NULL, 0));
        OK(it->count % 2 ? gpuc_batch_end(it->stream) : GPUC_OK);
    }
    running--;
    return gpuc_channel_finish(it->channel);
}

static gpuc_status consume(void *data)
{
    struct end *it = data;
    gpuc_slot slot = {.struct_size = sizeof slot};
    gpuc_status status;
    for (; (status = gpuc_channel_acquire(it->channel, PATIENCE_MS, &slot)) == GPUC_OK; it->count++) {
        OK(gpuc_launch(it->stream, kernel, FEW_THREADS,
                       GPUC_ARGS(gpuc_arg_buffer(slot.buffer), gpuc_arg_u32(WORDS_IN_SLOT), seed_of(it),
                                 gpuc_arg_buffer(it->tally))));
        OK(gpuc_channel_release(it->channel));
    }
    running--;
    return status == GPUC_END_OF_CHANNEL ? gpuc_stream_sync(it->stream) : status;
}

/* Meanwhile this thread frees memory, for which it needs a moment with no stream waiting. Gives how often. */
static int run_side(bool produces, int socket)
{
    expect_no_hang();
    kernel = kernel_named("pattern", produces ? "pattern_fill" : "pattern_check");
    for (struct end *it = ends; it < ends + CHANNELS; it++) {
        NEW(stream, own, context, NULL);
        NEW(buffer, tally, context, 8, NULL);
        OK(gpuc_buffer_fill(own, tally, 0, 8, "", 1));
        *it = (struct end){own, .tally = tally};
        OK(produces ? gpuc_channel_create(own, socket, 4 * WORDS_IN_SLOT, GPUC_DESC(gpuc_channel_desc, .slot_count = 4),
                                          PATIENCE_MS, &it->channel)
                    : gpuc_channel_open(own, socket, PATIENCE_MS, &it->channel));
        later_destroy(it->channel.id, destroy_channel);
    }
    struct thread *threads[CHANNELS];
    running = CHANNELS;
    for (int i = 0; i < CHANNELS; i++)
        threads[i] = start_thread(produces ? produce : consume, &ends[i]);
    int frees = 0;
    for (gpuc_buffer buffer; running; frees++, usleep(100000)) {
        OK(gpuc_buffer_create(context, 4, NULL, &buffer));
        OK(gpuc_buffer_destroy(buffer));
    }
    for (int i = 0; i < CHANNELS; i++)
        OK(join_thread(threads[i]));
    return frees;
}

ROLE(produces_on_all)
{
    run_side(true, PEER);
    await_nudge(PEER);
}

TEST(every_message_of_every_channel_arrives_whole)
{
    struct child child = spawn("produces_on_all", NULL);
    int frees = run_side(false, child.socket);
    size_t messages = 0;
    for (const struct end *it = ends; it < ends + CHANNELS; it++) {
        MUST(it->count >= 20 && get_word(it->tally, 0) == 0 && get_word(it->tally, 4) == it->count);
        messages += it->count;
    }
    printf("    %zu messages on %d channels, beside %d frees\n", messages, CHANNELS, frees);
    nudge(child.socket);
    join(child);
}
