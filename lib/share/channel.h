/*
 * A channel has three parts. The ring holds the slots. The lifeline, a private socket pair, carries a token for each
 * slot that changes hands, and hangs up when a side goes. The page has a counter for each side, which its stream
 * writes and the other's waits for. docs/sharing.md gives the protocol.
 */
#pragma once

#include "core/stream.h"
#include "memory/buffer.h"

#include <gpuc/channel.h>

enum gp_channel_side { GP_PRODUCER, GP_CONSUMER };

struct gp_channel_page {
    struct {
        _Atomic uint64_t count; /* messages that this side's stream has written, or read */
        uint8_t padding[120];
    } done[2];
    /* 0, until the producer stops waiting for the consumer. Then 1 more than the messages that it had read. */
    _Atomic uint64_t given_up_at;
};

enum { GP_CHANNEL_PAGE_SIZE = 65536, GP_SLOT_ALIGNMENT = 512 };

enum gp_token_kind { GP_TOKEN_FREE = 1, GP_TOKEN_MESSAGE = 2, GP_TOKEN_END = 3 };

/* Only a message has the fields after `index`. */
struct gp_token {
    uint32_t kind;
    uint32_t header_size;
    uint64_t
        index; /* of the message; for FREE, of the one that may now be written; for END, of the one after the last */
    uint64_t size;
    uint8_t header[GPUC_MAX_CHANNEL_HEADER];
};

/* Releasing it waits for the context, as the page is unpinned. */
struct gp_mapped_page {
    struct gp_object object;
    void *address;
    struct gp_buffer *pinned;
};

struct gp_channel {
    struct gp_object object;
    struct gp_stream *stream;
    struct gp_buffer *ring;
    size_t slot_size, slot_count;
    gpuc_buffer slots[GPUC_MAX_CHANNEL_SLOTS];
    /* Of the slots that the consumer holds. */
    _Alignas(8) uint8_t headers[GPUC_MAX_CHANNEL_SLOTS][GPUC_MAX_CHANNEL_HEADER];
    struct gp_channel_page *page;
    struct gp_mapped_page *mapped_page;
    enum gp_channel_side side;
    int lifeline;
    uint64_t handed_on; /* slots published or released */
    bool ended;
    bool has_handle; /* until then, no work uses it */

    /* Shared with the watchdog. */
    pthread_mutex_t lock;
    uint64_t acquired;
    uint64_t waits[GPUC_MAX_CHANNEL_SLOTS]; /* that the stream had begun when each slot was last acquired */
    uint64_t whole;                         /* once gone: the producer's counter at that moment */
    bool gone, watched, closing;
    pthread_cond_t closed;
    pthread_t watchdog;
    struct gp_channel *next_watched;
};

/* For the producer's process. */
gpuc_status gp_token_send(int lifeline, const struct gp_token *token);

/* Starts the thread that frees the stream when the peer goes. */
gpuc_status gp_watchdog_start(struct gp_channel *channel);

/* Until the stream waits for the peer no more. It hangs up on one that makes no progress, which frees the stream. */
void gp_channel_await_peer(struct gp_channel *channel);

/* Hangs up and joins the thread, if there is one. */
void gp_watchdog_stop(struct gp_channel *channel);

/* The producer's counter, as it was before any watchdog touched it. Call with the lock held. */
uint64_t gp_channel_whole(const struct gp_channel *channel);
