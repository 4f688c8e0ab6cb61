/* What release 1 wrote, byte for byte, as later ones must go on reading and writing it. The device is the simulator's.
 */
#include "support/gpu.h"

#include <sys/socket.h>

#define UUID 0x50, 0x51, 0x52, 0x53, 0x54, 0x55, 0x56, 0x57, 0x58, 0x59, 0x5a, 0x5b, 0x5c, 0x5d, 0x5e, 0x5f

/* clang-format off */
/* 2 MiB at offset 0x102, in pieces of 2 and 4 MiB. */
static const uint8_t of_vmm[144] = {'G', 'P', 'U', 'C', 1, 0, 1, 0, 144, 0, 0, 0, 2, 0, 0, 0,
    0, 0, 0x20, 0, 0, 0, 0, 0, 2, 1, 0, 0, 0, 0, 0, 0, UUID, [128] = 0, 0, 0x20, [136] = 0, 0, 0x40};

/* 300 bytes at offset 5, and an event. Bytes 48 to 111 are the driver's. */
static const uint8_t of_legacy[128] = {'G', 'P', 'U', 'C', 1, 0, 2, 0, 128, 0, 0, 0, 0, 0, 0, 0, 0x2c, 1, [24] = 5, [32] = UUID};
static const uint8_t of_pool[128] = {'G', 'P', 'U', 'C', 1, 0, 3, 0, 128, 0, 0, 0, 1, 0, 0, 0, 0x2c, 1, [24] = 5, [32] = UUID};
static const uint8_t of_event[128] = {'G', 'P', 'U', 'C', 1, 0, 4, 0, 128, [32] = UUID};

static const uint8_t plain_message[] = {'G', 'P', 'U', 'M', 1, 0, 0, 0, [16] = 2, [24] = 'h', 'i'};

/* A channel of two slots of 100 bytes: the frame, the byte with three fds, the ring's descriptor, and the greeting. */
static const uint8_t channel_frame[24] = {'G', 'P', 'U', 'M', 1, 0, 1, 0, 136, 0, 0, 0, 3, 0, 0, 0, 16};
static const uint8_t channel_rest[136 + 16] = {'G', 'P', 'U', 'C', 1, 0, 1, 0, 136, 0, 0, 0, 1, 0, 0, 0,
    0, 4, [32] = UUID, [128] = 0, 0, 0x20, [136] = 1, 0, 0, 0, 2, 0, 0, 0, 100};
static const uint8_t message_0[88] = {2, 0, 0, 0, 2, [16] = 99, [24] = 'h', 'i'};
static const uint8_t end_1[88] = {3, [8] = 1};
static const uint8_t free_2[88] = {1, [8] = 2};
/* clang-format on */

/* The macros that tools/freeze.py cannot describe. */
TEST(the_shorthands_give_a_desc_and_an_array_with_its_count)
{
    struct {
        const gpuc_arg *args;
        size_t arg_count;
        const gpuc_node *after;
        size_t after_count;
        const gpuc_event_desc *desc;
    } it = {GPUC_ARGS(gpuc_arg_i32(1), gpuc_arg_i32(2)), GPUC_AFTER((gpuc_node){3}),
            GPUC_DESC(gpuc_event_desc, .flags = 4)};
    MUST(it.arg_count == 2 && it.after_count == 1 && it.after->id == 3);
    MUST(it.desc->struct_size == sizeof *it.desc && it.desc->flags == 4);
}

enum { HANDLE = 48, HANDLE_SIZE = 64, PRODUCER_COUNT = 0, CONSUMER_COUNT = 128 };

/* The stored bytes, with the driver's handle and the fds of a live export, which must agree with them. */
static gpuc_descriptor revive(const uint8_t *stored, size_t size, const gpuc_descriptor *live)
{
    gpuc_descriptor descriptor = {.size = size, .fd_count = live->fd_count};
    memcpy(descriptor.bytes, stored, size);
    memcpy(descriptor.bytes + HANDLE, live->bytes + HANDLE, HANDLE_SIZE);
    memcpy(descriptor.fds, live->fds, live->fd_count * sizeof *live->fds);
    assert_int_equal(live->size, size);
    assert_memory_equal(live->bytes, descriptor.bytes, size);
    return descriptor;
}

ROLE(opens_what_comes)
{
    for (int i = 0; i < 3; i++) {
        GET(buffer, buffer, gpuc_buffer_receive, PEER, context, NULL, NULL, PATIENCE_MS);
        expect_pattern(buffer, 0, i ? 300 : 2 * MIB, 1);
    }
    GET(event, event, gpuc_event_receive, PEER, context, NULL, NULL, PATIENCE_MS);
}

TEST(descriptors_of_version_1_open)
{
    NEW(buffer, vmm, context, 1, GPUC_DESC(gpuc_buffer_desc, .flags = GPUC_MEMORY_SHAREABLE, .capacity = 6 * MIB));
    OK(gpuc_buffer_resize(vmm, 6 * MIB));
    NEW(buffer, plain, context, 305, NULL);
    OK(gpuc_buffer_allow(plain, GPUC_ALLOW_EXPOSING_NEIGHBORS));
    NEW(pool, pool, context, GPUC_DESC(gpuc_pool_desc, .flags = GPUC_MEMORY_SHAREABLE));
    GET(buffer, pooled, gpuc_pool_alloc, stream, pool, 305);
    NEW(event, event, context, GPUC_DESC(gpuc_event_desc, .flags = GPUC_EVENT_SHAREABLE));

    struct child child = spawn("opens_what_comes", NULL);
    const uint8_t *stored[] = {of_vmm, of_legacy, of_pool, of_event};
    for (int i = 0; i < 4; i++) {
        gpuc_descriptor live;
        if (i < 3) {
            GET(buffer, slice, gpuc_buffer_slice, ((gpuc_buffer[]){vmm, plain, pooled})[i], i ? 5 : 0x102,
                i ? 300 : 2 * MIB);
            put_pattern(slice, 0, i ? 300 : 2 * MIB, 1);
            OK(gpuc_buffer_export(slice, &live));
        } else {
            OK(gpuc_event_export(event, &live));
        }
        gpuc_descriptor descriptor = revive(stored[i], i ? 128 : sizeof of_vmm, &live);
        OK(gpuc_socket_send(child.socket, &descriptor, NULL, 0, PATIENCE_MS));
        OK(gpuc_descriptor_close(&descriptor));
    }
    join(child);
}

static void put(int socket, const void *bytes, size_t size)
{
    MUST(write(socket, bytes, size) == (ssize_t)size);
}

static void expect(int socket, const void *bytes, size_t size)
{
    uint8_t seen[256];
    MUST(recv(socket, seen, size, MSG_DONTWAIT) == (ssize_t)size);
    assert_memory_equal(seen, bytes, size);
}

TEST(messages_of_version_1_pass)
{
    int ends[2];
    char text[3] = "";
    socket_pair(ends);
    put(ends[0], plain_message, sizeof plain_message);
    OK(gpuc_socket_receive(ends[1], text, &(size_t){2}, 0, NULL));
    OK(gpuc_socket_send(ends[1], NULL, text, 2, 0));
    expect(ends[0], plain_message, sizeof plain_message);
}

/* The byte that carries a channel's fds: the ring, the page and the lifeline. */
static void carry(int socket, int fds[3], bool sends)
{
    struct cmsghdr header = {CMSG_LEN(3 * sizeof *fds), SOL_SOCKET, SCM_RIGHTS};
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(3 * sizeof *fds)] = "";
    memcpy(mempcpy(control, &header, sizeof header), fds, 3 * sizeof *fds);
    struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    MUST((sends ? sendmsg(socket, &message, 0) : recvmsg(socket, &message, 0)) == 1);
    memcpy(fds, control + sizeof header, 3 * sizeof *fds);
}

static uint64_t count_in(int page, off_t offset)
{
    uint64_t count;
    OK(gpuc_stream_sync(stream));
    MUST(pread(page, &count, sizeof count, offset) == sizeof count);
    return count;
}

/* The test stands between the two sides, as a consumer to the one and a producer to the other. */
TEST(channels_speak_version_1)
{
    int upper[2], lower[2], fds[3] = {0}, lifeline[2];
    socket_pair(upper);
    socket_pair(lower);
    gpuc_slot slot = {.struct_size = sizeof slot};
    NEW(channel, producer, stream, upper[0], 100, GPUC_DESC(gpuc_channel_desc, .slot_count = 2), 0);
    expect(upper[1], channel_frame, sizeof channel_frame);
    carry(upper[1], fds, false);
    expect(upper[1], channel_rest, sizeof channel_rest);
    MUST(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, lifeline) == 0);
    for (int i = 0; i < 5; i++)
        later_close(i < 3 ? fds[i] : lifeline[i - 3]);
    put(lower[0], channel_frame, sizeof channel_frame);
    carry(lower[0], (int[]){fds[0], fds[1], lifeline[1]}, true);
    put(lower[0], channel_rest, sizeof channel_rest);
    GET(channel, consumer, gpuc_channel_open, stream, lower[1], 0);

    OK(gpuc_channel_acquire(producer, 0, &slot));
    gpuc_address first = address_of(slot.buffer);
    put_word(slot.buffer, 0, 7);
    OK(gpuc_channel_publish(producer, 99, "hi", 2));
    expect(fds[2], message_0, sizeof message_0);
    MUST(count_in(fds[1], PRODUCER_COUNT) == 1 && count_in(fds[1], CONSUMER_COUNT) == 0);

    put(lifeline[0], message_0, sizeof message_0);
    OK(gpuc_channel_acquire(consumer, 0, &slot));
    MUST(slot.size == 99 && slot.header_size == 2 && memcmp(slot.header, "hi", 2) == 0 &&
         get_word(slot.buffer, 0) == 7);
    OK(gpuc_channel_release(consumer));
    expect(lifeline[0], free_2, sizeof free_2);
    MUST(count_in(fds[1], CONSUMER_COUNT) == 1);

    put(fds[2], free_2, sizeof free_2);
    OK(gpuc_channel_acquire(producer, 0, &slot));
    MUST(address_of(slot.buffer) == first + 512);
    OK(gpuc_channel_acquire(producer, 0, &slot));
    OK(gpuc_channel_finish(producer));
    expect(fds[2], end_1, sizeof end_1);
    put(lifeline[0], end_1, sizeof end_1);
    assert_int_equal(gpuc_channel_acquire(consumer, 0, &slot), GPUC_END_OF_CHANNEL);
}
