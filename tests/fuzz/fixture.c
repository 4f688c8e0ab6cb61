#include "fuzz.h"

#include <fcntl.h>

static struct fixture the;
static size_t handles;
static int fds;

/* The lowest free number is the one that is handed out, so a leak shows among the first. */
static int count_fds(void)
{
    int count = 0;
    for (int fd = 0; fd < 32; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

const struct fixture *fixture(void)
{
    if (!the.context.id) {
        gpuc_buffer buffer;
        gpuc_buffer_desc desc = {.struct_size = sizeof desc, .flags = GPUC_MEMORY_SHAREABLE, .capacity = 4 << 20};
        MUST(!gpuc_context_create(NULL, &the.context) && !gpuc_stream_create(the.context, NULL, &the.stream));
        MUST(!gpuc_buffer_create(the.context, 1, &desc, &buffer) && !gpuc_buffer_resize(buffer, desc.capacity));
        MUST(!gpuc_buffer_export(buffer, &the.descriptor));
    }
    handles = gpuc_live_handles();
    fds = count_fds();
    return &the;
}

void expect_no_leak(void)
{
    MUST(gpuc_live_handles() == handles && count_fds() == fds);
}
