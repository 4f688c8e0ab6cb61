/*
 * Both sides cut a message into the same parts, one to a system call, so that it also passes through sockets that keep
 * packet boundaries: the frame, a byte for each batch of fds, and the descriptor and the data in chunks.
 */
#include "share/wire.h"

#include "core/batch_hook.h"
#include <errno.h>
#include <gpuc/socket.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#define MAGIC "GPUM"
enum {
    VERSION = 1,
    FD_BATCH = 250, /* Linux takes up to 253 at once */
    CHUNK = 32768,
    GRACE_MS = 1000,
};

struct frame {
    char magic[4];
    uint16_t version;
    uint16_t kind;
    uint32_t descriptor_size;
    uint32_t fd_count;
    uint64_t data_size;
};

struct wire {
    int socket;
    struct gp_deadline deadline;
    bool begun;
};

union control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(253 * sizeof(int)) + CMSG_SPACE(sizeof(struct ucred))];
};

gpuc_status gp_wait_fd(int fd, short events, struct gp_deadline deadline, const char *what)
{
    struct pollfd request = {.fd = fd, .events = events};
    int ready;
    /* The peer may be waiting, through shared memory, for what this thread has recorded. */
    if (gp_any_batch_is_open() && gp_guard_allows() && poll(&request, 1, 0) <= 0)
        FLUSH_BATCHES(.blocks_on = GP_ALL_DEVICES);
    while ((ready = poll(&request, 1, gp_deadline_left(deadline))) < 0)
        if (errno != EINTR)
            return gp_report_errno("cannot wait for %s", what);
    CHECK(ready, GPUC_ERROR_TIMEOUT, "waited %d ms for %s", deadline.timeout_ms, what);
    return GPUC_OK;
}

bool gp_is_listener(int fd)
{
    int listening = 0;
    getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listening, &(socklen_t){sizeof listening});
    return listening;
}

static gpuc_status open_wire(struct wire *wire, int timeout_ms)
{
    int socket = wire->socket, family;
    socklen_t length = sizeof family;
    if (getsockopt(socket, SOL_SOCKET, SO_DOMAIN, &family, &length) != 0)
        return gp_report_errno("fd %d cannot be used as a socket", socket);
    REQUIRE(family == AF_UNIX, "fd %d is not a Unix socket, and no other kind can carry fds", socket);
    REQUIRE(!gp_is_listener(socket), "fd %d is a listener; gpuc_socket_accept() gives a connected socket", socket);
    return gp_deadline_in(timeout_ms, &wire->deadline);
}

static void begin(struct wire *wire)
{
    if (!wire->begun)
        gp_deadline_extend(&wire->deadline, GRACE_MS);
    wire->begun = true;
}

/* A message that was cut leaves the stream out of step. */
static gpuc_status close_wire(const struct wire *wire, gpuc_status status)
{
    if (status == GPUC_OK || !wire->begun)
        return status;
    shutdown(wire->socket, SHUT_RDWR);
    CHECK(status != GPUC_ERROR_TIMEOUT, GPUC_ERROR_PEER_GONE, "the peer stalled in the middle of a message");
    return status;
}

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static gpuc_status send_bytes(struct wire *wire, const void *bytes, size_t size, const int *fds, size_t fd_count)
{
    union control control = {0};
    for (size_t done = 0; done < size;) {
        struct iovec part = {(char *)bytes + done, smaller(size - done, CHUNK)};
        struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
        if (fd_count) {
            control.header = (struct cmsghdr){
                .cmsg_len = CMSG_LEN(fd_count * sizeof *fds), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
            memcpy(control.bytes + CMSG_LEN(0), fds, fd_count * sizeof *fds);
            message.msg_control = &control;
            message.msg_controllen = CMSG_SPACE(fd_count * sizeof *fds);
        }
        ssize_t count = sendmsg(wire->socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (count >= 0) {
            begin(wire);
            done += count;
        } else if (errno == EAGAIN) {
            TRY(gp_wait_fd(wire->socket, POLLOUT, wire->deadline, "room in the socket"));
        } else if (errno != EINTR) {
            return gp_report_errno(errno == EPIPE ? "the peer has closed the socket" : "cannot send");
        }
    }
    return GPUC_OK;
}

gpuc_status gp_wire_await_room(int socket, int timeout_ms)
{
    struct wire wire = {.socket = socket};
    TRY(open_wire(&wire, timeout_ms));
    TRY(gp_wait_fd(socket, POLLOUT, wire.deadline, "room in the socket"));
    struct pollfd hang_up = {.fd = socket};
    CHECK(poll(&hang_up, 1, 0) <= 0 || !(hang_up.revents & POLLHUP), GPUC_ERROR_PEER_GONE,
          "the peer has closed the socket");
    return GPUC_OK;
}

static gpuc_status send_message(struct wire *wire, const struct frame *frame, const gpuc_descriptor *descriptor,
                                const void *data)
{
    /* A socket that is nearly full would take the frame and then stall; this way the timeout comes first. */
    TRY(gp_wait_fd(wire->socket, POLLOUT, wire->deadline, "room in the socket"));
    TRY(send_bytes(wire, frame, sizeof *frame, NULL, 0));
    if (descriptor) {
        for (size_t sent = 0; sent < frame->fd_count; sent += FD_BATCH)
            TRY(send_bytes(wire, "", 1, descriptor->fds + sent, smaller(frame->fd_count - sent, FD_BATCH)));
        TRY(send_bytes(wire, descriptor->bytes, frame->descriptor_size, NULL, 0));
    }
    return send_bytes(wire, data, frame->data_size, NULL, 0);
}

gpuc_status gp_wire_send(int socket, enum gp_frame_kind kind, const gpuc_descriptor *descriptor, const void *data,
                         size_t size, int timeout_ms)
{
    REQUIRE(data || !size, "`data` is a null pointer");
    CHECK(size <= GPUC_MAX_SOCKET_DATA, GPUC_ERROR_LIMIT, "the message has %zu bytes, and the limit is %zu", size,
          GPUC_MAX_SOCKET_DATA);
    struct wire wire = {.socket = socket};
    TRY(open_wire(&wire, timeout_ms));
    struct frame frame = {
        .magic = MAGIC,
        .version = VERSION,
        .kind = kind,
        .descriptor_size = descriptor ? descriptor->size : 0,
        .fd_count = descriptor ? descriptor->fd_count : 0,
        .data_size = size,
    };
    return close_wire(&wire, send_message(&wire, &frame, descriptor, data));
}

/* Keeps the fds that there is room for, closes the rest, and counts both. */
static size_t collect_fds(struct msghdr *message, gpuc_descriptor *descriptor)
{
    size_t count = 0;
    for (struct cmsghdr *header = CMSG_FIRSTHDR(message); header; header = CMSG_NXTHDR(message, header)) {
        if (header->cmsg_level != SOL_SOCKET || header->cmsg_type != SCM_RIGHTS)
            continue;
        for (size_t at = CMSG_LEN(0); at < header->cmsg_len; at += sizeof(int), count++) {
            int fd;
            memcpy(&fd, (char *)header + at, sizeof fd);
            if (descriptor->fd_count < GPUC_MAX_DESCRIPTOR_FDS)
                descriptor->fds[descriptor->fd_count++] = fd;
            else
                close(fd);
        }
    }
    return count;
}

static gpuc_status receive_bytes(struct wire *wire, void *bytes, size_t size, size_t fd_count,
                                 gpuc_descriptor *descriptor)
{
    for (size_t done = 0; done < size;) {
        union control control;
        struct iovec part = {(char *)bytes + done, smaller(size - done, CHUNK)};
        struct msghdr message = {
            .msg_iov = &part, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
        ssize_t count = recvmsg(wire->socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
        if (count < 0) {
            if (errno == EAGAIN)
                TRY(gp_wait_fd(wire->socket, POLLIN, wire->deadline, "a message"));
            else if (errno != EINTR)
                return gp_report_errno("cannot receive");
            continue;
        }
        size_t arrived = collect_fds(&message, descriptor);
        CHECK(count, GPUC_ERROR_PEER_GONE, "the peer has closed the socket%s",
              wire->begun ? " in the middle of a message" : "");
        begin(wire);
        CHECK(!(message.msg_flags & MSG_CTRUNC), GPUC_ERROR_LIMIT,
              "the message's fds do not fit in this process; see ulimit -n");
        MALFORMED_UNLESS(!(message.msg_flags & MSG_TRUNC), "a packet is longer than its part of the message");
        MALFORMED_UNLESS(arrived == fd_count, "%zu fds came where the message has %zu", arrived, fd_count);
        done += count;
    }
    return GPUC_OK;
}

static bool is_within_limits(const struct frame *frame)
{
    return frame->descriptor_size <= GPUC_MAX_DESCRIPTOR_SIZE && frame->fd_count <= GPUC_MAX_DESCRIPTOR_FDS &&
           frame->data_size <= GPUC_MAX_SOCKET_DATA;
}

static bool is_sound(const struct frame *frame)
{
    return memcmp(frame->magic, MAGIC, sizeof frame->magic) == 0 && frame->version == VERSION &&
           frame->kind <= GP_FRAME_CHANNEL && is_within_limits(frame);
}

static gpuc_status check_frame(const struct frame *frame)
{
    MALFORMED_UNLESS(memcmp(frame->magic, MAGIC, sizeof frame->magic) == 0,
                     "the peer sent bytes that are not a libgpuc message");
    MALFORMED_UNLESS(frame->version == VERSION, "the message has version %u, and this libgpuc reads version %d",
                     frame->version, VERSION);
    MALFORMED_UNLESS(frame->kind <= GP_FRAME_CHANNEL, "the message is of an unknown kind, %u", frame->kind);
    MALFORMED_UNLESS(
        is_within_limits(frame),
        "the message claims a descriptor of %u bytes, %u fds and %zu bytes of data, which is past the limits",
        frame->descriptor_size, frame->fd_count, frame->data_size);
    return GPUC_OK;
}

#define EXPECTED(condition, message) CHECK(condition, GPUC_ERROR_INVALID_STATE, message)

static gpuc_status check_fit(const struct frame *frame, enum gp_expected expected, size_t room, size_t *size)
{
    bool is_channel = frame->kind == GP_FRAME_CHANNEL, has_object = frame->descriptor_size || frame->fd_count;
    EXPECTED(!is_channel || expected == GP_EXPECT_CHANNEL, "the peer sent a channel; call gpuc_channel_open()");
    EXPECTED(is_channel || expected != GP_EXPECT_CHANNEL, "the peer sent a message that is not a channel");
    EXPECTED(has_object || expected != GP_EXPECT_OBJECT, "the message is bytes alone, with no buffer or event");
    EXPECTED(!has_object || expected != GP_EXPECT_BYTES,
             "the message has a buffer or event, where bytes alone were expected");
    *size = frame->data_size;
    CHECK(frame->data_size <= room, GPUC_ERROR_OUT_OF_BOUNDS,
          "the message has %zu bytes of data, and there is room for %zu", frame->data_size, room);
    return GPUC_OK;
}

/* Looks at the frame without taking it, so that a good message is not lost to a call that cannot hold it. */
static gpuc_status preview(const struct wire *wire, enum gp_expected expected, size_t room, size_t *size)
{
    TRY(gp_wait_fd(wire->socket, POLLIN, wire->deadline, "a message"));
    struct frame frame;
    if (recv(wire->socket, &frame, sizeof frame, MSG_PEEK | MSG_DONTWAIT) != sizeof frame)
        return GPUC_OK;
    return is_sound(&frame) ? check_fit(&frame, expected, room, size) : GPUC_OK;
}

static gpuc_status receive_message(struct wire *wire, enum gp_expected expected, void *data, size_t room, size_t *size,
                                   gpuc_descriptor *descriptor)
{
    TRY(preview(wire, expected, room, size));
    struct frame frame;
    TRY(receive_bytes(wire, &frame, sizeof frame, 0, descriptor));
    TRY(check_frame(&frame));
    TRY(check_fit(&frame, expected, room, size));
    for (size_t received = 0; received < frame.fd_count; received += FD_BATCH) {
        char carrier;
        TRY(receive_bytes(wire, &carrier, 1, smaller(frame.fd_count - received, FD_BATCH), descriptor));
    }
    TRY(receive_bytes(wire, descriptor->bytes, frame.descriptor_size, 0, descriptor));
    descriptor->size = frame.descriptor_size;
    return receive_bytes(wire, data, frame.data_size, 0, descriptor);
}

gpuc_status gp_wire_receive(int socket, enum gp_expected expected, void *data, size_t *size, int timeout_ms,
                            gpuc_descriptor *descriptor)
{
    size_t room = size ? *size : 0, needed = 0;
    REQUIRE(data || !room, "`data` is a null pointer");
    struct wire wire = {.socket = socket};
    TRY(open_wire(&wire, timeout_ms));
    gpuc_status status = close_wire(&wire, receive_message(&wire, expected, data, room, &needed, descriptor));
    if (status != GPUC_OK)
        gpuc_descriptor_close(descriptor);
    if (size && (status == GPUC_OK || status == GPUC_ERROR_OUT_OF_BOUNDS))
        *size = needed;
    return status;
}
