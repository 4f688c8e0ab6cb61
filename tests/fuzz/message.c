/* Messages on a socket: the kind of socket, the frame, how the parts are cut, and which of them carry fds. */
#include "fuzz.h"

#include <sys/socket.h>
#include <unistd.h>

static void send_part(int socket, struct input *input, const void *sound, size_t size, uint8_t fd_count, int fd)
{
    char bytes[256] = "";
    memcpy(bytes, sound, size);
    struct iovec part = {bytes, next_byte(input, size)};
    fd_count = next_byte(input, fd_count) % 8;
    distort(input, bytes, size);
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(8 * sizeof fd)] = "";
    struct cmsghdr header = {CMSG_LEN(fd_count * sizeof fd), SOL_SOCKET, SCM_RIGHTS};
    memcpy(control, &header, sizeof header);
    for (int i = 0; i < fd_count; i++)
        memcpy(control + CMSG_LEN(i * sizeof fd), &fd, sizeof fd);
    struct msghdr message = {
        .msg_iov = &part, .msg_iovlen = 1, .msg_control = control, .msg_controllen = fd_count ? header.cmsg_len : 0};
    MUST(sendmsg(socket, &message, 0) >= 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const gpuc_descriptor *sound = &fixture()->descriptor;
    struct input input = {data, size};
    uint8_t choices = next_byte(&input, 0);
    size_t room = next_byte(&input, 5);
    int ends[2];
    MUST(socketpair(AF_UNIX, choices & 1 ? SOCK_SEQPACKET : SOCK_STREAM, 0, ends) == 0);
    const uint32_t frame[] = {0x4d555047, 1, sound->size, sound->fd_count, 5, 0};
    for (int message = 0; message < 2; message++) {
        send_part(ends[0], &input, frame, sizeof frame, 0, sound->fds[0]);
        send_part(ends[0], &input, "", 1, sound->fd_count, sound->fds[0]);
        send_part(ends[0], &input, sound->bytes, sound->size, 0, sound->fds[0]);
        send_part(ends[0], &input, "hello", 5, 0, sound->fds[0]);
    }
    close(ends[0]);

    char *text = malloc(room);
    for (int message = 0; message < 3; message++) {
        gpuc_descriptor descriptor = {0};
        size_t length = room;
        gpuc_status status = gpuc_socket_receive(ends[1], text, &length, 0, choices & 2 ? NULL : &descriptor);
        MUST(size || (message < 2 ? !status && memcmp(text, "hello", 5) == 0 : status == GPUC_ERROR_PEER_GONE));
        MUST(status ? status != GPUC_ERROR_SYSTEM && !descriptor.fd_count : length <= room);
        MUST(!gpuc_descriptor_close(&descriptor));
    }
    free(text);
    close(ends[1]);
    expect_no_leak();
    return 0;
}
