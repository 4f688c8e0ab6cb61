/* One side of a channel is killed, at a seeded random moment or at the worst one. */
#include "support/thread.h"
#include "support/traffic.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>

enum { TALLIES = 1 << 16, PROMISED_MS = 1000, LATEST_US = 8000 };

static gpuc_slot slot = {.struct_size = sizeof slot};

static struct {
    pid_t victim;
    unsigned delay_us;
    double time_ms, worst_ms;
    pthread_t thread;
} killing;

static void *kill_later(void *unused)
{
    usleep(killing.delay_us);
    killing.time_ms = now_ms();
    kill(killing.victim, SIGKILL);
    return unused;
}

static void start_killer(struct child child, uint64_t *seed, unsigned latest_us)
{
    killing.victim = child.pid;
    killing.delay_us = pick(seed, latest_us);
    MUST(pthread_create(&killing.thread, NULL, kill_later, NULL) == 0);
}

/* Call it once the death has been noticed and the stream has run dry. */
static void join_killer(struct child child)
{
    double noticed = now_ms();
    pthread_join(killing.thread, NULL);
    MUST(noticed - killing.time_ms < PROMISED_MS);
    killing.worst_ms = noticed - killing.time_ms > killing.worst_ms ? noticed - killing.time_ms : killing.worst_ms;
    kill_child(child);
}

static int rounds(void)
{
    return sim ? 200 : 10;
}

ROLE(produces_for_ever)
{
    gpuc_kernel fill = kernel_named("pattern", "pattern_fill");
    NEW(channel, channel, stream, PEER, SLOT_SIZE, GPUC_DESC(gpuc_channel_desc, .slot_count = 8), PATIENCE_MS);
    await_nudge(PEER);
    OK(produce(channel, fill, UINT64_MAX));
}

TEST(the_consumer_survives_the_producer)
{
    gpuc_kernel check = kernel_named("pattern", "pattern_check");
    NEW(buffer, tallies, context, sizeof(uint32_t[TALLIES][2]), OF_KIND(PINNED));
    uint32_t(*tally)[2];
    OK(gpuc_buffer_get_pointer(tallies, (void **)&tally));
    uint64_t seed = 50, messages = 0;
    int torn = 0;
    for (int round = 0; round < rounds(); round++) {
        memset(tally, 0, TALLIES * sizeof *tally);
        struct child child = spawn("produces_for_ever", NULL);
        gpuc_channel channel;
        OK(gpuc_channel_open(stream, child.socket, PATIENCE_MS, &channel));
        nudge(child.socket);
        start_killer(child, &seed, LATEST_US * (messages ? 1 : round + 1)); /* a slow machine needs longer for one */
        FAILS(PEER_GONE, "producer has gone", consume(channel, check, tallies, TALLIES, UINT64_MAX));
        gpuc_status verdict = gpuc_stream_sync(stream);
        join_killer(child);

        INFO(channel, info, channel);
        MUST(info.acquired < TALLIES && (verdict == GPUC_OK || verdict == GPUC_ERROR_PEER_GONE));
        uint64_t good = verdict == GPUC_OK || info.acquired < info.whole ? info.acquired : info.whole;
        for (uint64_t i = 0; i < good; i++)
            MUST(tally[i][0] == 0 && tally[i][1] == 1);
        messages += good;
        torn += verdict != GPUC_OK;
        OK(gpuc_channel_destroy(channel));
        put_word(tallies, 0, 0);
    }
    printf("    %d kills, %d with torn slots, %zu good messages, noticed within %.0f ms\n", rounds(), torn, messages,
           killing.worst_ms);
    MUST(messages > 0);
}

ROLE(consumes_for_ever)
{
    gpuc_kernel check = kernel_named("pattern", "pattern_check");
    NEW(buffer, tally, context, 8, NULL);
    nudge(PEER);
    GET(channel, channel, gpuc_channel_open, stream, PEER, PATIENCE_MS);
    OK(consume(channel, check, tally, 1, UINT64_MAX));
}

TEST(the_producer_survives_the_consumer)
{
    gpuc_kernel fill = kernel_named("pattern", "pattern_fill");
    NEW(buffer, spare, context, 4, NULL);
    uint64_t seed = 51;
    killing.worst_ms = 0;
    for (int round = 0; round < rounds(); round++) {
        struct child child = spawn("consumes_for_ever", NULL);
        gpuc_channel channel;
        await_nudge(child.socket);
        OK(gpuc_channel_create(stream, child.socket, SLOT_SIZE, NULL, PATIENCE_MS, &channel));
        start_killer(child, &seed, LATEST_US); /* sometimes before it has opened the channel */
        FAILS(PEER_GONE, "", produce(channel, fill, UINT64_MAX));
        OK(gpuc_stream_sync(stream));
        join_killer(child);
        OK(gpuc_channel_destroy(channel));
        put_word(spare, 0, round);
        assert_int_equal(get_word(spare, 0), round);
    }
    printf("    %d kills, noticed within %.0f ms\n", rounds(), killing.worst_ms);
}

/* One message is whole; two more are published, but their work never runs. A forked child outlives it. */
ROLE(publishes_what_it_never_writes)
{
    gpuc_kernel fill = kernel_named("pattern", "pattern_fill");
    NEW(channel, channel, stream, PEER, SLOT_SIZE, NULL, PATIENCE_MS);
    OK(produce(channel, fill, 1));
    OK(gpuc_stream_sync(stream));
    park(stream);
    OK(produce(channel, fill, 2));
    if (fork() != 0)
        nudge(PEER);
    _exit(read(PEER, &(char){0}, 1) != 0);
}

enum way { OWN_HANDLE, OLDER_HANDLE, NEWER_HANDLE, QUERY, EVENT, CONTEXT, WAY_COUNT };

static gpuc_status wait_by(enum way way, gpuc_stream older, gpuc_event event)
{
    GET(stream, newer, gpuc_stream_wrap, context, native_of(stream));
    gpuc_status status = GPUC_OK;
    switch (way) {
    case QUERY:
        for (bool done = false; !done && !status; usleep(100))
            status = gpuc_stream_query(older, &done);
        return status;
    case EVENT:
        return gpuc_event_sync(event);
    case CONTEXT:
        return gpuc_context_sync(context);
    default:
        return gpuc_stream_sync(way == OWN_HANDLE ? stream : way == OLDER_HANDLE ? older : newer);
    }
}

static enum way way;

static void lose_the_producer_midway(void)
{
    gpuc_kernel check = kernel_named("pattern", "pattern_check");
    NEW(buffer, tallies, context, 16, SHAREABLE);
    NEW(event, event, context, NULL);
    GET(stream, older, gpuc_stream_wrap, context, native_of(stream));
    struct child child = spawn("publishes_what_it_never_writes", NULL);
    GET(channel, channel, gpuc_channel_open, stream, child.socket, PATIENCE_MS);
    await_nudge(child.socket);
    OK(consume(channel, check, tallies, 2, 2));
    OK(gpuc_event_record(stream, event));
    kill(child.pid, SIGKILL);
    FAILS(PEER_GONE, "had not finished", wait_by(way, older, event));
    if (way != OWN_HANDLE)
        FAILS(PEER_GONE, "had not finished", gpuc_stream_sync(stream));
    OK(gpuc_stream_sync(stream));
    FAILS(PEER_GONE, "producer has gone", gpuc_channel_acquire(channel, 0, &slot));
    INFO(channel, info, channel);
    MUST(info.whole == 1 && info.acquired == 2 && get_word(tallies, 0) == 0 && get_word(tallies, 8) > 0);
    kill_child(child);
}

TEST(a_half_written_message_is_never_reported_as_good)
{
    for (way = 0; way < WAY_COUNT; way++)
        run_and_clean_up(lose_the_producer_midway);
}

ROLE(publishes_and_stands_still)
{
    gpuc_kernel fill = kernel_named("pattern", "pattern_fill");
    NEW(channel, channel, stream, PEER, SLOT_SIZE, NULL, PATIENCE_MS);
    struct word gate = park(stream);
    OK(produce(channel, fill, 1));
    await_nudge(PEER);
    *gate.value = 1;
}

/* It reads message 0 only after the producer has given up on it, and written message 1 over that. */
ROLE(acquires_and_stands_still)
{
    gpuc_kernel check = kernel_named("pattern", "pattern_check");
    NEW(buffer, tallies, context, 8, SHAREABLE);
    GET(channel, channel, gpuc_channel_open, stream, PEER, PATIENCE_MS);
    struct word gate = park(stream);
    OK(consume(channel, check, tallies, 1, 1));
    await_nudge(PEER);
    *gate.value = 1;
    FAILS(PEER_GONE, "had not finished", gpuc_stream_sync(stream));
    INFO(channel, info, channel);
    MUST(info.whole == 0 && get_word(tallies, 0) > 0);
}

static gpuc_status destroy_channel_at(void *channel)
{
    return gpuc_channel_destroy(*(gpuc_channel *)channel);
}

TEST(a_destroy_gives_up_on_a_peer_that_stands_still_and_no_torn_message_counts_as_whole)
{
    expect_no_hang();
    gpuc_kernel fill = kernel_named("pattern", "pattern_fill");
    NEW(stream, reader, context, NULL);
    struct child producer = spawn("publishes_and_stands_still", NULL),
                 consumer = spawn("acquires_and_stands_still", NULL);
    GET(channel, in, gpuc_channel_open, reader, producer.socket, PATIENCE_MS);
    NEW(channel, out, stream, consumer.socket, SLOT_SIZE, GPUC_DESC(gpuc_channel_desc, .slot_count = 1), PATIENCE_MS);
    OK(gpuc_channel_acquire(in, PATIENCE_MS, &slot) || produce(out, fill, 2));
    struct thread *other = start_thread(destroy_channel_at, &in);
    OK(gpuc_channel_destroy(out));
    OK(join_thread(other));
    assert_int_equal(warnings, 2);
    warnings = 0;
    FAILS(PEER_GONE, "had not finished", gpuc_stream_sync(reader));
    OK(gpuc_stream_sync(stream));
    nudge(producer.socket);
    nudge(consumer.socket);
    join(producer);
    join(consumer);
}

TEST(a_slot_that_was_handed_on_is_refused_until_it_is_acquired_again)
{
    int pair[2];
    socket_pair(pair);
    gpuc_kernel step = kernel_named("chain", "chain_step");
    NEW(channel, out, stream, pair[0], 4, GPUC_DESC(gpuc_channel_desc, .slot_count = 1), PATIENCE_MS);
    GET(channel, in, gpuc_channel_open, stream, pair[1], PATIENCE_MS);
    for (int turn = 0; turn < 4; turn++) {
        OK(gpuc_channel_acquire(turn % 2 ? in : out, PATIENCE_MS, &slot));
        OK(gpuc_launch(stream, step, STEP_ARGS(slot.buffer, 1)));
        OK(turn % 2 ? gpuc_channel_release(in) : gpuc_channel_publish(out, 4, NULL, 0));
        FAILS(INVALID_STATE, "acquire it first", gpuc_launch(stream, step, STEP_ARGS(slot.buffer, 1)));
        FAILS(INVALID_STATE, "acquire it first", gpuc_buffer_fill(stream, slot.buffer, 0, 4, "", 1));
    }
}

TEST(every_tag_behind_a_torn_message_says_so)
{
    int fd;
    uint64_t tag;
    gpuc_kernel check = kernel_named("pattern", "pattern_check");
    NEW(buffer, tally, context, 8, NULL);
    NEW(notifier, notifier, NULL, &fd);
    later_close(fd);
    OK(gpuc_buffer_fill(stream, tally, 0, 8, "", 1));
    struct child child = spawn("publishes_what_it_never_writes", NULL);
    GET(channel, channel, gpuc_channel_open, stream, child.socket, PATIENCE_MS);
    for (int i = 0; i < 3; i++) {
        OK(consume(channel, check, tally, 1, 1));
        OK(gpuc_stream_notify(stream, notifier, i));
    }
    OK(gpuc_notifier_take(notifier, PATIENCE_MS, &tag));
    await_nudge(child.socket);
    kill_child(child);
    for (uint64_t i = 1; i < 3; i++) {
        FAILS(PEER_GONE, "", gpuc_notifier_take(notifier, PATIENCE_MS, &tag));
        assert_int_equal(tag, i);
    }
    OK(gpuc_stream_notify(stream, notifier, 3)); /* later work has no part in it */
    OK(gpuc_notifier_take(notifier, PATIENCE_MS, &tag));
}

static void tear_after_the_stream_was_destroyed(bool destroys_channel)
{
    int fd;
    uint64_t tag;
    gpuc_stream own;
    NEW(notifier, notifier, NULL, &fd);
    later_close(fd);
    NEW(event, whole, context, NULL);
    NEW(event, torn, context, NULL);
    OK(gpuc_stream_create(context, NULL, &own));
    struct child child = spawn("publishes_what_it_never_writes", NULL);
    GET(channel, channel, gpuc_channel_open, own, child.socket, PATIENCE_MS);
    for (int i = 0; i < 2; i++) {
        OK(gpuc_channel_acquire(channel, PATIENCE_MS, &slot));
        OK(gpuc_channel_release(channel));
        OK(gpuc_event_record(own, i ? torn : whole));
        OK(gpuc_stream_notify(own, notifier, i));
    }
    OK(gpuc_stream_destroy(own));
    OK(gpuc_notifier_take(notifier, PATIENCE_MS, &tag));
    await_nudge(child.socket);
    kill_child(child);
    if (destroys_channel)
        OK(gpuc_channel_destroy(channel));
    OK(gpuc_event_sync(whole));
    FAILS(PEER_GONE, "had not finished", gpuc_event_sync(torn));
    FAILS(PEER_GONE, "had not finished", gpuc_notifier_take(notifier, PATIENCE_MS, &tag));
    assert_int_equal(tag, 1);
    FAILS(PEER_GONE, "had not finished", gpuc_context_sync(context));
    OK(gpuc_context_sync(context));
}

TEST(a_torn_message_is_reported_after_its_stream_was_destroyed)
{
    tear_after_the_stream_was_destroyed(false);
    tear_after_the_stream_was_destroyed(true);
}
