/* Descriptors. Those of VMM are opened too; the other kinds hold a handle that only the driver can check. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct fixture *the = fixture();
    struct input input = {data, size};
    gpuc_descriptor descriptor = the->descriptor;
    for (int i = 2; i < GPUC_MAX_DESCRIPTOR_FDS; i++)
        descriptor.fds[i] = descriptor.fds[i % 2];
    distort(&input, &descriptor, offsetof(gpuc_descriptor, fds));

    gpuc_descriptor_info info = {.struct_size = sizeof info};
    gpuc_status status = gpuc_descriptor_get_info(&descriptor, &info);
    MUST(!status || status == GPUC_ERROR_PROTOCOL);
    if (!status && info.kind != GPUC_SHARE_VMM)
        return 0;
    gpuc_buffer buffer;
    gpuc_status opened = gpuc_buffer_import(the->context, &descriptor, &buffer);
    MUST(opened == status || opened == GPUC_ERROR_PROTOCOL || opened == GPUC_ERROR_NOT_FOUND);
    if (!opened) /* the simulator aborts at a byte that is not mapped */
        MUST(!gpuc_buffer_read(the->stream, buffer, info.size - 1, &(char){0}, 1) && !gpuc_stream_sync(the->stream));
    MUST(!gpuc_buffer_destroy(buffer));
    expect_no_leak();
    return 0;
}
