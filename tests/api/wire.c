/* Messages on a socket, from slow, interrupted, dead and lying peers. */
#include "support/gpu.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/time.h>

struct frame {
    char magic[4];
    uint16_t version, kind;
    uint32_t descriptor_size, fd_count;
    uint64_t data_size;
};

static void send_raw(int socket, const void *bytes, size_t size, size_t fd_count)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(4 * sizeof(int))];
    } control = {.header = {CMSG_LEN(fd_count * sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    memcpy(control.bytes + CMSG_LEN(0), (int[]){2, 2, 2, 2}, 4 * sizeof(int));
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)bytes, size},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = fd_count ? CMSG_SPACE(fd_count * sizeof(int)) : 0};
    assert_int_equal(sendmsg(socket, &message, 0), size);
}

/* The harness checks that the fds of each refused message were closed. */
static gpuc_status receive_forged(struct frame frame, size_t fds_on_frame, size_t fds_after, size_t bytes_after)
{
    int pair[2];
    gpuc_buffer buffer;
    socket_pair(pair);
    send_raw(pair[0], &frame, sizeof frame, fds_on_frame);
    if (frame.fd_count)
        send_raw(pair[0], "", 1, fds_after);
    send_raw(pair[0], scratch(bytes_after + 1), bytes_after, 0);
    shutdown(pair[0], SHUT_WR);
    return gpuc_buffer_receive(pair[1], context, NULL, NULL, 0, &buffer);
}

#define FRAME(...)                                 \
    (struct frame)                                 \
    {                                              \
        .magic = "GPUM", .version = 1, __VA_ARGS__ \
    }

TEST(forged_messages_are_refused_with_their_fds_closed)
{
    FAILS(PROTOCOL, "not a libgpuc message", receive_forged((struct frame){.magic = "GET "}, 0, 0, 0));
    FAILS(PROTOCOL, "version 7", receive_forged((struct frame){.magic = "GPUM", .version = 7}, 0, 0, 0));
    FAILS(PROTOCOL, "unknown kind", receive_forged(FRAME(.kind = 7), 0, 0, 0));
    FAILS(PROTOCOL, "past the limits", receive_forged(FRAME(.data_size = UINT64_MAX), 0, 0, 0));
    FAILS(PROTOCOL, "past the limits", receive_forged(FRAME(.descriptor_size = 1 << 20), 0, 0, 0));
    FAILS(PROTOCOL, "3 fds came where the message has 0", receive_forged(FRAME(.descriptor_size = 128), 3, 0, 0));
    FAILS(PROTOCOL, "1 fds came where the message has 2", receive_forged(FRAME(.fd_count = 2), 0, 1, 0));
    FAILS(PROTOCOL, "4 fds came where the message has 2", receive_forged(FRAME(.fd_count = 2), 0, 4, 0));
    FAILS(PEER_GONE, "middle of a message", receive_forged(FRAME(.fd_count = 2, .descriptor_size = 144), 0, 2, 100));
    FAILS(PROTOCOL, "not a libgpuc descriptor",
          receive_forged(FRAME(.fd_count = 2, .descriptor_size = 144), 0, 2, 144));
    FAILS(INVALID_STATE, "bytes alone", receive_forged(FRAME(), 0, 0, 0));
}

TEST(a_timeout_or_too_little_room_loses_nothing)
{
    NEW(buffer, buffer, context, 4, SHAREABLE);
    put_word(buffer, 0, 7);
    for (int *type = (int[]){SOCK_STREAM, SOCK_SEQPACKET, SOCK_STREAM | SOCK_NONBLOCK, 0}; *type; type++) {
        int pair[2];
        char text[8];
        size_t size = 2;
        gpuc_buffer none;
        MUST(socketpair(AF_UNIX, *type, 0, pair) == 0);
        FAILS(TIMEOUT, "waited 10 ms", gpuc_buffer_receive(pair[1], context, text, &size, 10, &none));
        OK(gpuc_buffer_send(pair[0], buffer, "hello", 6, 0));
        FAILS(OUT_OF_BOUNDS, "room for 2", gpuc_buffer_receive(pair[1], context, text, &size, 0, &none));
        FAILS(INVALID_STATE, "not a channel", gpuc_channel_open(stream, pair[1], 0, &(gpuc_channel){0}));
        FAILS(INVALID_STATE, "bytes alone were expected", gpuc_socket_receive(pair[1], text, &size, 0, NULL));
        GET(buffer, got, gpuc_buffer_receive, pair[1], context, text, &size, 0);
        MUST(size == 6 && strcmp(text, "hello") == 0 && get_word(got, 0) == 7);
        close(pair[1]);
        FAILS(PEER_GONE, "closed", gpuc_buffer_send(pair[0], buffer, NULL, 0, 0)); /* SIGPIPE would end the test */
        FAILS(PEER_GONE, "closed", gpuc_buffer_receive(pair[0], context, NULL, NULL, GPUC_FOREVER, &none));
        FAILS(LIMIT, "limit is", gpuc_socket_send(pair[0], NULL, text, GPUC_MAX_SOCKET_DATA + 1, 0));
        close(pair[0]);
    }
    FAILS(INVALID_ARGUMENT, "cannot be used as a socket", gpuc_buffer_send(-1, buffer, NULL, 0, 0));
}

BARE_TEST(a_peer_that_stalls_in_a_message_is_cut_off)
{
    int pair[2];
    socket_pair(pair);
    send_raw(pair[0], "GPU", 3, 0);
    FAILS(PEER_GONE, "stalled", gpuc_socket_receive(pair[1], NULL, NULL, 0, NULL));
    FAILS(PEER_GONE, "closed", gpuc_socket_send(pair[0], NULL, NULL, 0, 0));
}

static _Atomic int interruptions;
static int ends[2];

static void interrupt(int signal)
{
    (void)signal;
    interruptions++;
}

static void *send_slowly(void *data)
{
    const struct frame frame = FRAME();
    for (size_t i = 0; i < sizeof frame; i++) {
        while (send(ends[0], (const char *)&frame + i, 1, 0) < 0 && errno == EINTR)
            continue;
        poll(NULL, 0, 1);
    }
    return gpuc_socket_send(ends[0], NULL, data, 4 * MIB, PATIENCE_MS) == GPUC_OK ? NULL : data;
}

BARE_TEST(partial_reads_and_writes_and_signals_change_nothing)
{
    char *sent = scratch(4 * MIB), *received = scratch(4 * MIB);
    make_pattern(sent, 4 * MIB, 1);
    socket_pair(ends);
    setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &(int){1}, sizeof(int));
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = interrupt}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    pthread_t thread;
    void *failure;
    MUST(pthread_create(&thread, NULL, send_slowly, sent) == 0);
    await_nudge(ends[1]);
    OK(gpuc_socket_receive(ends[1], received, &(size_t){4 * MIB}, PATIENCE_MS, NULL));
    pthread_join(thread, &failure);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    MUST(!failure && interruptions > 0 && memcmp(sent, received, 4 * MIB) == 0);
}

BARE_TEST(a_full_socket_gives_a_timeout_between_messages)
{
    for (int parity = 0; parity < 2; parity++) { /* in one of them, the room runs out between a frame and its data */
        int pair[2];
        socket_pair(pair);
        if (parity)
            nudge(pair[0]);
        gpuc_status status;
        while ((status = gpuc_socket_send(pair[0], NULL, "hello", 6, 0)) == GPUC_OK)
            continue;
        FAILS(TIMEOUT, "room in the socket", status);
    }
}

/* Passes a real channel's first message on, with another greeting, and with stderr in place of one of its fds. */
static gpuc_status open_forged(uint32_t version, uint32_t slot_count, uint64_t slot_size, int swapped_fd)
{
    int honest[2], forged[2], fds[3];
    socket_pair(honest);
    socket_pair(forged);
    NEW(channel, producer, stream, honest[0], 512, GPUC_DESC(gpuc_channel_desc, .slot_count = 2), 0);
    char frame[sizeof(struct frame)], descriptor[136], carrier;
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof fds)];
    } control;
    struct msghdr message = {.msg_iov = &(struct iovec){&carrier, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    MUST(read(honest[1], frame, sizeof frame) == sizeof frame && recvmsg(honest[1], &message, 0) == 1 &&
         read(honest[1], descriptor, sizeof descriptor) == sizeof descriptor);
    memcpy(fds, control.bytes + CMSG_LEN(0), sizeof fds);
    if (swapped_fd >= 0)
        dup2(STDERR_FILENO, fds[swapped_fd]);

    send_raw(forged[0], frame, sizeof frame, 0);
    MUST(sendmsg(forged[0], &message, 0) == 1);
    send_raw(forged[0], descriptor, sizeof descriptor, 0);
    send_raw(forged[0], (uint64_t[]){version | (uint64_t)slot_count << 32, slot_size}, 16, 0);
    for (int i = 0; i < 3; i++)
        close(fds[i]);
    gpuc_channel consumer;
    gpuc_status status = gpuc_channel_open(stream, forged[1], 0, &consumer);
    later_destroy(consumer.id, destroy_channel);
    return status;
}

TEST(a_forged_channel_is_refused)
{
    OK(open_forged(1, 2, 512, -1));
    FAILS(PROTOCOL, "version 2", open_forged(2, 2, 512, -1));
    FAILS(PROTOCOL, "claims 257 slots", open_forged(1, 257, 1, -1));
    FAILS(PROTOCOL, "its memory has 1024", open_forged(1, 2, 513, -1));
    FAILS(PROTOCOL, "not exported CUDA memory", open_forged(1, 2, 512, 0));
    FAILS(PROTOCOL, "sealed memfd", open_forged(1, 2, 512, 1));
    FAILS(PROTOCOL, "packet socket", open_forged(1, 2, 512, 2));
}
