/*
 * Two programs pass frames through a channel. Start them in either order:
 *
 *     ipc_pipeline produce /tmp/frames &
 *     ipc_pipeline consume /tmp/frames
 */
#include "example.h"

#include <unistd.h>

enum { FRAMES = 240, TIMEOUT_MS = 30000 };

struct picture {
    uint32_t width, height;
};

static gpuc_context context;
static gpuc_stream stream;

static int produce(const char *path)
{
    gpuc_kernel draw = load_kernel(context, PTX_DIR "pattern.fatbin", "pattern_fill");
    struct picture picture = is_simulated() ? (struct picture){64, 36} : (struct picture){1920, 1080};
    uint32_t pixels = picture.width * picture.height;
    int listener, socket;
    gpuc_channel channel;
    check(gpuc_socket_listen(path, NULL, &listener));
    check(gpuc_socket_accept(listener, NULL, TIMEOUT_MS, &socket));
    unlink(path);
    close(listener);
    check(gpuc_channel_create(stream, socket, pixels * sizeof(uint32_t), NULL, TIMEOUT_MS, &channel));
    close(socket);

    for (uint32_t frame = 0; frame < FRAMES; frame++) {
        gpuc_slot slot = {.struct_size = sizeof slot};
        check(gpuc_channel_acquire(channel, TIMEOUT_MS, &slot));
        check(GPUC_LAUNCH(stream, draw, GPUC_ITEMS(pixels), slot.buffer, pixels, frame));
        check(gpuc_channel_publish(channel, slot.size, &picture, sizeof picture));
    }
    check(gpuc_channel_finish(channel));
    check(gpuc_channel_destroy(channel));
    return 0;
}

static int consume(const char *path)
{
    gpuc_kernel inspect = load_kernel(context, PTX_DIR "pattern.fatbin", "pattern_check");
    uint32_t counts[2] = {0}; /* wrong pixels, and frames */
    gpuc_buffer tally;
    check(gpuc_buffer_create(context, sizeof counts, NULL, &tally));
    until_exit(tally);
    check(gpuc_buffer_write(stream, tally, 0, counts, sizeof counts));
    int socket;
    gpuc_channel channel;
    check(gpuc_socket_connect(path, NULL, TIMEOUT_MS, &socket));
    check(gpuc_channel_open(stream, socket, TIMEOUT_MS, &channel));
    close(socket);

    double begun = now_ms();
    struct picture picture = {0};
    gpuc_slot slot = {.struct_size = sizeof slot};
    gpuc_status status;
    while ((status = gpuc_channel_acquire(channel, TIMEOUT_MS, &slot)) != GPUC_END_OF_CHANNEL) {
        check(status);
        memcpy(&picture, slot.header, sizeof picture);
        uint32_t pixels = slot.size / sizeof(uint32_t);
        check(GPUC_LAUNCH(stream, inspect, GPUC_ITEMS(pixels), slot.buffer, pixels, (uint32_t)slot.index, tally));
        check(gpuc_channel_release(channel));
    }
    check(gpuc_buffer_read(stream, tally, 0, counts, sizeof counts));
    check(gpuc_stream_sync(stream));
    printf("%u frames of %u x %u from another program, %u wrong pixels", counts[1], picture.width, picture.height,
           counts[0]);
    print_time(begun);
    check(gpuc_channel_destroy(channel));
    return counts[0] != 0 || counts[1] != FRAMES;
}

int main(int argc, char **argv)
{
    if (argc != 3 || (strcmp(argv[1], "produce") != 0 && strcmp(argv[1], "consume") != 0)) {
        fprintf(stderr, "usage: ipc_pipeline produce|consume SOCKET_PATH\n");
        return 2;
    }
    start(&context, &stream);
    return strcmp(argv[1], "produce") == 0 ? produce(argv[2]) : consume(argv[2]);
}
