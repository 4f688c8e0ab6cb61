/* Handing slots back and forth. */
#include "share/channel.h"

#include "base/desc.h"
#include "share/wire.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

static const char *const side_names[] = {[GP_PRODUCER] = "producer", [GP_CONSUMER] = "consumer"};

static gpuc_status peer_gone(const struct gp_channel *channel)
{
    return FAIL(GPUC_ERROR_PEER_GONE, "the channel's %s has gone", side_names[!channel->side]);
}

/* Never waits: the socket has room for a token a slot. False, with errno set, on failure. */
static bool try_send(int lifeline, const struct gp_token *token)
{
    return send(lifeline, token, sizeof *token, MSG_DONTWAIT | MSG_NOSIGNAL) == sizeof *token;
}

gpuc_status gp_token_send(int lifeline, const struct gp_token *token)
{
    if (try_send(lifeline, token))
        return GPUC_OK;
    CHECK(errno != EPIPE && errno != ECONNRESET, GPUC_ERROR_PEER_GONE, "the channel's consumer has gone");
    return gp_report_errno("cannot reach the channel's peer");
}

static gpuc_status check_token(const struct gp_channel *channel, const struct gp_token *token, ssize_t size)
{
    MALFORMED_UNLESS(size == sizeof *token, "the channel's peer sent a token of %zd bytes", size);
    bool expected = channel->side == GP_PRODUCER ? token->kind == GP_TOKEN_FREE
                                                 : token->kind == GP_TOKEN_MESSAGE || token->kind == GP_TOKEN_END;
    MALFORMED_UNLESS(expected && token->index == channel->acquired,
                     "the channel's peer sent a token of kind %u for message %zu, and message %zu is next", token->kind,
                     token->index, channel->acquired);
    MALFORMED_UNLESS(token->kind == GP_TOKEN_END || channel->acquired - channel->handed_on < channel->slot_count,
                     "the channel's peer handed over a slot that it did not hold");
    MALFORMED_UNLESS(token->size <= channel->slot_size && token->header_size <= sizeof token->header,
                     "the channel's peer claims %zu bytes in a slot of %zu, and a header of %u", token->size,
                     channel->slot_size, token->header_size);
    return GPUC_OK;
}

/* Leaves the token in the socket, so that a failure later in the acquire loses nothing. */
static gpuc_status peek_token(const struct gp_channel *channel, struct gp_deadline deadline, struct gp_token *token)
{
    for (;;) {
        ssize_t size = recv(channel->lifeline, token, sizeof *token, MSG_DONTWAIT | MSG_PEEK | MSG_TRUNC);
        if (size == 0)
            return peer_gone(channel);
        if (size > 0)
            return check_token(channel, token, size);
        if (errno == EAGAIN) {
            CHECK(channel->side == GP_CONSUMER || channel->acquired - channel->handed_on < channel->slot_count ||
                      deadline.timeout_ms != GPUC_FOREVER,
                  GPUC_ERROR_INVALID_STATE, "this side holds all %zu slots, and would wait for ever",
                  channel->slot_count);
            TRY(gp_wait_fd(channel->lifeline, POLLIN, deadline,
                           channel->side == GP_PRODUCER ? "a free slot" : "a message"));
        } else if (errno != EINTR && errno != ECONNRESET) { /* a reset is reported once, ahead of the tokens left */
            return gp_report_errno("cannot hear the channel's peer");
        }
    }
}

static void drop_token(const struct gp_channel *channel)
{
    char byte;
    while (recv(channel->lifeline, &byte, 1, MSG_DONTWAIT) < 0 && (errno == EINTR || errno == ECONNRESET))
        continue;
}

static CUdeviceptr counter_of(const struct gp_channel *channel, enum gp_channel_side side)
{
    return channel->mapped_page->pinned->address + side * sizeof channel->page->done[0];
}

/* Under the lock, so that the watchdog either sees this message as acquired, or has its verdict seen here. */
static bool count_acquired(struct gp_channel *channel)
{
    LOCK(&channel->lock);
    if (channel->gone && (channel->side == GP_PRODUCER || channel->acquired >= channel->whole))
        return false;
    channel->waits[channel->acquired++ % channel->slot_count] = channel->stream->origin->waits_begun;
    return true;
}

/* A channel's calls are refused in a capture before they use up anything. */
static gpuc_status refuse_capture(const struct gp_channel *channel)
{
    SUBMISSION(work);
    TRY(gp_submit_begin(&work, channel->stream, 0, "use a channel on"));
    return gp_submit_reach(&work);
}

/* The producer needs the slot's previous message to have been read; the consumer, this one to have been written. */
static gpuc_status await_peer(const struct gp_channel *channel, uint64_t index)
{
    uint64_t lag = channel->side == GP_PRODUCER ? channel->slot_count : 0;
    if (index < lag || channel->page->done[!channel->side].count > index - lag)
        return GPUC_OK;
    SUBMISSION(work);
    TRY(gp_submit_begin(&work, channel->stream, GP_QUEUES_WAIT | GP_QUICK, "use a channel on"));
    return SUBMIT(&work, cuStreamWaitValue64, work.native, counter_of(channel, !channel->side), index - lag + 1,
                  CU_STREAM_WAIT_VALUE_GEQ);
}

static void set_handed_on(const struct gp_channel *channel, uint64_t index, bool is_handed_on)
{
    const struct gp_slot *slot = gp_handle_find(channel->slots[index % channel->slot_count].id, GP_BUFFER);
    ((struct gp_buffer *)slot->object)->is_handed_on = is_handed_on;
}

gpuc_status gpuc_channel_acquire(gpuc_channel handle, int timeout_ms, gpuc_slot *out)
{
    OUTPUT_INFO(gpuc_slot, out);
    RESOLVE(channel, channel, handle);
    bool producer = channel->side == GP_PRODUCER;
    CHECK(!channel->ended, GPUC_ERROR_INVALID_STATE, "the channel has been finished");
    TRY(refuse_capture(channel));
    struct gp_deadline deadline;
    struct gp_token token;
    TRY(gp_deadline_in(timeout_ms, &deadline));
    TRY(peek_token(channel, deadline, &token));
    CHECK(token.kind != GP_TOKEN_END, GPUC_END_OF_CHANNEL, "the producer has finished, after %zu messages",
          token.index);
    TRY(await_peer(channel, token.index));
    if (!count_acquired(channel))
        return peer_gone(channel);
    drop_token(channel);
    set_handed_on(channel, token.index, false);

    gpuc_slot slot = {
        .header_size = producer ? 0 : token.header_size,
        .buffer = channel->slots[token.index % channel->slot_count],
        .index = token.index,
        .size = producer ? channel->slot_size : token.size,
    };
    if (!producer)
        slot.header = memcpy(channel->headers[token.index % channel->slot_count], token.header, sizeof token.header);
    WRITE_INFO(out, slot);
    return GPUC_OK;
}

static gpuc_status check_side(const struct gp_channel *channel, enum gp_channel_side side, const char *action)
{
    REQUIRE(channel->side == side, "only a channel's %s can %s", side_names[side], action);
    CHECK(!channel->ended, GPUC_ERROR_INVALID_STATE, "the channel has been finished");
    return GPUC_OK;
}

/* Queues the count that lets the peer's stream at the oldest slot held. */
static gpuc_status signal_peer(struct gp_channel *channel)
{
    CHECK(channel->handed_on < channel->acquired, GPUC_ERROR_INVALID_STATE,
          "this side holds no slot; acquire one first");
    SUBMISSION(work);
    TRY(gp_submit_begin(&work, channel->stream, 0, "use a channel on"));
    return SUBMIT(&work, cuStreamWriteValue64, work.native, counter_of(channel, channel->side), channel->handed_on + 1,
                  0);
}

gpuc_status gpuc_channel_publish(gpuc_channel handle, size_t size, const void *header, size_t header_size)
{
    RESOLVE(channel, channel, handle);
    TRY(check_side(channel, GP_PRODUCER, "publish"));
    CHECK(size <= channel->slot_size, GPUC_ERROR_OUT_OF_BOUNDS, "%zu bytes do not fit in a slot of %zu", size,
          channel->slot_size);
    CHECK(header_size <= GPUC_MAX_CHANNEL_HEADER, GPUC_ERROR_LIMIT, "the header has %zu bytes, and the limit is %d",
          header_size, GPUC_MAX_CHANNEL_HEADER);
    REQUIRE(header || !header_size, "`header` is a null pointer");
    struct gp_token token = {
        .kind = GP_TOKEN_MESSAGE, .header_size = header_size, .index = channel->handed_on, .size = size};
    if (header_size)
        memcpy(token.header, header, header_size);
    TRY(signal_peer(channel));
    TRY(gp_token_send(channel->lifeline, &token));
    set_handed_on(channel, channel->handed_on++, true);
    return GPUC_OK;
}

gpuc_status gpuc_channel_release(gpuc_channel handle)
{
    RESOLVE(channel, channel, handle);
    TRY(check_side(channel, GP_CONSUMER, "release"));
    TRY(signal_peer(channel));
    /* A producer that has left needs no slots, and its last messages are still to be read. */
    struct gp_token token = {.kind = GP_TOKEN_FREE, .index = channel->handed_on + channel->slot_count};
    if (!try_send(channel->lifeline, &token) && errno != EPIPE && errno != ECONNRESET)
        return gp_report_errno("cannot reach the channel's peer");
    set_handed_on(channel, channel->handed_on++, true);
    return GPUC_OK;
}

gpuc_status gpuc_channel_finish(gpuc_channel handle)
{
    RESOLVE(channel, channel, handle);
    TRY(check_side(channel, GP_PRODUCER, "finish"));
    SUBMISSION(work);
    TRY(gp_submit_begin(&work, channel->stream, GP_MAY_BLOCK | GP_NEEDS_RELAXED_MODE | GP_TELLS_DONE, "wait for"));
    TRY(gp_submit_sync(&work));
    TRY(gp_token_send(channel->lifeline, &(struct gp_token){.kind = GP_TOKEN_END, .index = channel->handed_on}));
    channel->ended = true;
    return GPUC_OK;
}
