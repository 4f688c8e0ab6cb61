/* A channel's greeting and tokens, from a forged peer whose stream has done all that could be awaited. */
#include "share/channel.h"

#include "fuzz.h"
#include "share/wire.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>

enum { SLOTS = 2, SLOT_SIZE = 100 };

/* Both give the forged peer's end of the lifeline, and the page. */
static gpuc_status be_consumer(const struct fixture *the, struct input *input, const int ends[2], int theirs[2],
                               gpuc_channel *channel)
{
    int lifeline[2];
    MUST(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, lifeline) == 0);
    theirs[0] = lifeline[0];
    theirs[1] = memfd_create("page", MFD_ALLOW_SEALING);
    MUST(ftruncate(theirs[1], GP_CHANNEL_PAGE_SIZE + next_byte(input, 0)) == 0);
    fcntl(theirs[1], F_ADD_SEALS, next_byte(input, F_SEAL_SHRINK) & (F_SEAL_SHRINK | F_SEAL_SEAL));
    gpuc_descriptor descriptor = the->descriptor;
    const int fds[] = {theirs[1], lifeline[1], descriptor.fds[0]};
    descriptor.fds[2] = fds[next_byte(input, 0) % 3];
    descriptor.fds[3] = fds[next_byte(input, 1) % 3];
    descriptor.fd_count = next_byte(input, 4) % 5;
    uint32_t greeting[80] = {1, SLOTS, SLOT_SIZE};
    size_t size = next_byte(input, 8) * 2 % sizeof greeting;
    distort(input, greeting, 16);
    MUST(!gp_wire_send(ends[0], GP_FRAME_CHANNEL, &descriptor, greeting, size, 0));
    close(lifeline[1]);
    return gpuc_channel_open(the->stream, ends[1], 0, channel);
}

static gpuc_status be_producer(const struct fixture *the, const int ends[2], int theirs[2], gpuc_channel *channel)
{
    MUST(!gpuc_channel_create(the->stream, ends[0], SLOT_SIZE, GPUC_DESC(gpuc_channel_desc, .slot_count = SLOTS), 0,
                              channel));
    gpuc_descriptor descriptor = {0};
    MUST(!gp_wire_receive(ends[1], GP_EXPECT_CHANNEL, (char[16]){0}, &(size_t){16}, 0, &descriptor));
    theirs[0] = descriptor.fds[--descriptor.fd_count];
    theirs[1] = descriptor.fds[--descriptor.fd_count];
    return gpuc_descriptor_close(&descriptor);
}

static void pass_slots(gpuc_channel channel, bool produces, struct input *input, int lifeline, bool is_sound)
{
    gpuc_channel_info info = {.struct_size = sizeof info};
    MUST(!gpuc_channel_get_info(channel, &info));
    for (uint64_t index = 0; index < 6; index++) {
        struct gp_token tokens[2] = {
            {produces ? GP_TOKEN_FREE : GP_TOKEN_MESSAGE, 0, index + (produces ? SLOTS : 0), 1, {0}}};
        size_t size = next_byte(input, sizeof *tokens) % sizeof tokens;
        distort(input, tokens, offsetof(struct gp_token, header));
        MUST(send(lifeline, tokens, size, 0) >= 0);
        gpuc_slot slot = {.struct_size = sizeof slot};
        gpuc_status status = gpuc_channel_acquire(channel, 0, &slot);
        MUST(!status || (!is_sound && status != GPUC_ERROR_SYSTEM));
        if (status)
            return;
        MUST(slot.index == index && slot.size <= info.slot_size && slot.header_size <= GPUC_MAX_CHANNEL_HEADER);
        if (next_byte(input, 1) & 1)
            MUST(!(produces ? gpuc_channel_publish(channel, 0, NULL, 0) : gpuc_channel_release(channel)));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct fixture *the = fixture();
    struct input input = {data, size};
    int ends[2], theirs[2];
    MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    gpuc_channel channel;
    bool produces = next_byte(&input, 0) == 1;
    gpuc_status status =
        produces ? be_producer(the, ends, theirs, &channel) : be_consumer(the, &input, ends, theirs, &channel);
    MUST(!status || (size > 1 && (status == GPUC_ERROR_PROTOCOL || status == GPUC_ERROR_OUT_OF_BOUNDS)));
    if (!status) {
        MUST(pwrite(theirs[1], &(uint64_t){1000}, 8, produces ? sizeof(struct gp_channel_page) / 2 : 0) == 8);
        pass_slots(channel, produces, &input, theirs[0], size <= 1);
    }
    MUST(!gpuc_channel_destroy(channel));
    for (int i = 0; i < 2; i++)
        MUST(close(ends[i]) == 0 && close(theirs[i]) == 0);
    expect_no_leak();
    return 0;
}
