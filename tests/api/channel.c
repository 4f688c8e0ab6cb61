#include "support/traffic.h"

#include <poll.h>
#include <sys/socket.h>

enum { MESSAGES = 100000 };

static gpuc_slot slot = {.struct_size = sizeof slot};
static gpuc_channel producer, consumer;
static gpuc_stream consumer_stream;

/* Both sides in this process, where a test can decide who moves when. The producer has `stream`. */
static void open_both(uint64_t slots)
{
    int pair[2];
    socket_pair(pair);
    NEW(stream, other, context, NULL);
    NEW(channel, created, stream, pair[0], SLOT_SIZE, GPUC_DESC(gpuc_channel_desc, .slot_count = slots), 0);
    GET(channel, opened, gpuc_channel_open, other, pair[1], 0);
    producer = created;
    consumer = opened;
    consumer_stream = other;
}

static bool is_readable(gpuc_channel channel)
{
    INFO(channel, info, channel);
    return poll(&(struct pollfd){.fd = info.fd, .events = POLLIN}, 1, 0) == 1;
}

ROLE(produces_them_all)
{
    gpuc_kernel fill = kernel_named("pattern", "pattern_fill");
    NEW(channel, channel, stream, PEER, SLOT_SIZE, NULL, PATIENCE_MS);
    OK(produce(channel, fill, MESSAGES));
    OK(gpuc_channel_finish(channel));
}

TEST(a_hundred_thousand_messages_arrive_whole_and_in_order)
{
    struct child child = spawn("produces_them_all", NULL);
    gpuc_kernel check = kernel_named("pattern", "pattern_check");
    NEW(buffer, tally, context, 8, SHAREABLE);
    GET(channel, channel, gpuc_channel_open, stream, child.socket, PATIENCE_MS);
    assert_int_equal(consume(channel, check, tally, 1, UINT64_MAX), GPUC_END_OF_CHANNEL);
    join(child);
    assert_int_equal(gpuc_channel_acquire(channel, 0, &slot), GPUC_END_OF_CHANNEL);
    assert_int_equal(get_word(tally, 0), 0);
    assert_int_equal(get_word(tally, 4), MESSAGES);
}

TEST(a_full_ring_pushes_back_and_the_fd_says_when)
{
    open_both(GPUC_MAX_CHANNEL_SLOTS);
    MUST(is_readable(producer) && !is_readable(consumer));
    FAILS(TIMEOUT, "waited 5 ms for a message", gpuc_channel_acquire(consumer, 5, &slot));
    for (int i = 0; i < GPUC_MAX_CHANNEL_SLOTS; i++)
        OK(gpuc_channel_acquire(producer, 0, &slot));
    MUST(slot.size == SLOT_SIZE && address_of(slot.buffer) % 512 == 0);
    FAILS(INVALID_ARGUMENT, "slot of a channel", gpuc_buffer_destroy(slot.buffer));
    FAILS(INVALID_STATE, "holds all 256 slots", gpuc_channel_acquire(producer, GPUC_FOREVER, &slot));
    for (int i = 0; i < GPUC_MAX_CHANNEL_SLOTS; i++)
        OK(gpuc_channel_publish(producer, i, NULL, 0));
    FAILS(TIMEOUT, "a free slot", gpuc_channel_acquire(producer, 0, &slot));
    MUST(!is_readable(producer) && is_readable(consumer));
    OK(gpuc_channel_acquire(consumer, 0, &slot));
    OK(gpuc_channel_release(consumer));
    MUST(is_readable(producer));

    OK(gpuc_channel_finish(producer));
    FAILS(INVALID_STATE, "finished", gpuc_channel_acquire(producer, 0, &slot));
    OK(gpuc_channel_destroy(producer));
    for (size_t i = 1; i < GPUC_MAX_CHANNEL_SLOTS; i++) {
        OK(gpuc_channel_acquire(consumer, 0, &slot));
        assert_int_equal(slot.size, i);
        OK(gpuc_channel_release(consumer));
    }
    assert_int_equal(gpuc_channel_acquire(consumer, 0, &slot), GPUC_END_OF_CHANNEL);
    OK(gpuc_stream_sync(consumer_stream));
}

TEST(each_stream_waits_for_the_others_work)
{
    open_both(1);
    struct word seen = new_word(), gates[] = {new_word(), new_word()};
    OK(gpuc_stream_wait_value32(stream, gates[0].buffer, 0, GPUC_COMPARE_EQUAL, 1));
    OK(gpuc_channel_acquire(producer, 0, &slot));
    OK(gpuc_stream_write_value32(stream, slot.buffer, 0, 7));
    OK(gpuc_channel_publish(producer, 4, NULL, 0));
    OK(gpuc_channel_acquire(consumer, 0, &slot));
    OK(gpuc_buffer_copy(consumer_stream, seen.buffer, 0, slot.buffer, 0, 4));
    OK(gpuc_stream_write_value32(consumer_stream, gates[1].buffer, 4, 1));
    OK(gpuc_stream_wait_value32(consumer_stream, gates[1].buffer, 0, GPUC_COMPARE_EQUAL, 1));
    OK(gpuc_buffer_copy(consumer_stream, seen.buffer, 4, slot.buffer, 0, 4));
    OK(gpuc_channel_release(consumer));
    OK(gpuc_channel_acquire(producer, 0, &slot));
    OK(gpuc_stream_write_value32(stream, slot.buffer, 0, 8));
    OK(gpuc_channel_publish(producer, 4, NULL, 0));
    for (int i = 0; i < 2; i++) {
        usleep(20000);
        *gates[i].value = 1;
    }
    OK(gpuc_stream_sync(consumer_stream));
    MUST(seen.value[0] == 7 && seen.value[1] == 7);
}

TEST(misuse_is_named)
{
    open_both(2);
    FAILS(INVALID_STATE, "holds no slot", gpuc_channel_publish(producer, 0, NULL, 0));
    FAILS(INVALID_STATE, "holds no slot", gpuc_channel_release(consumer));
    FAILS(INVALID_ARGUMENT, "only a channel's consumer can release", gpuc_channel_release(producer));
    FAILS(INVALID_ARGUMENT, "only a channel's producer can finish", gpuc_channel_finish(consumer));
    OK(gpuc_channel_acquire(producer, 0, &slot));
    FAILS(OUT_OF_BOUNDS, "slot of 256", gpuc_channel_publish(producer, SLOT_SIZE + 1, NULL, 0));
    FAILS(LIMIT, "limit is 64", gpuc_channel_publish(producer, 0, &slot, 65));
    FAILS(LIMIT, "257 slots",
          gpuc_channel_create(stream, -1, 1, GPUC_DESC(gpuc_channel_desc, .slot_count = 257), 0, &(gpuc_channel){0}));
    begin_capture(native_of(stream));
    FAILS(CAPTURE, "channel", gpuc_channel_publish(producer, 0, NULL, 0));
    MUST(end_capture(native_of(stream)));
    OK(gpuc_channel_destroy(consumer));
    FAILS(PEER_GONE, "consumer has gone", gpuc_channel_publish(producer, 0, NULL, 0));
}

/* The documented bytes of a token: kind, header size, index, size, header. */
static gpuc_status acquire_forged(uint64_t kind, uint64_t header_size, uint64_t index, uint64_t size, size_t length)
{
    open_both(2);
    INFO(channel, info, producer);
    uint64_t token[12] = {kind | header_size << 32, index, size};
    assert_int_equal(send(info.fd, token, length, 0), length);
    return gpuc_channel_acquire(consumer, 0, &slot);
}

TEST(a_lying_producer_is_refused)
{
    assert_int_equal(acquire_forged(3, 0, 0, 0, 88), GPUC_END_OF_CHANNEL);
    FAILS(PROTOCOL, "token of 96 bytes", acquire_forged(2, 0, 0, 0, 96));
    FAILS(PROTOCOL, "kind 1", acquire_forged(1, 0, 0, 0, 88));
    FAILS(PROTOCOL, "for message 5", acquire_forged(2, 0, 5, 0, 88));
    FAILS(PROTOCOL, "claims 257 bytes", acquire_forged(2, 0, 0, SLOT_SIZE + 1, 88));
    FAILS(PROTOCOL, "header of 65", acquire_forged(2, 65, 0, 0, 88));
}
