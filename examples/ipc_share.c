/* One process sends a buffer to another, whose kernel changes it in place. */
#include "example.h"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { COUNT = 100000, TIMEOUT_MS = 30000 };

static int double_it(int socket)
{
    gpuc_context context;
    gpuc_stream stream;
    start(&context, &stream);
    gpuc_kernel add = load_kernel(context, PTX_DIR "vector_add.fatbin", "vector_add");

    gpuc_buffer buffer;
    int count;
    size_t size = sizeof count;
    check(gpuc_buffer_receive(socket, context, &count, &size, TIMEOUT_MS, &buffer));
    check(GPUC_LAUNCH(stream, add, GPUC_ITEMS(count), buffer, buffer, buffer, count));
    check(gpuc_stream_sync(stream));
    check(gpuc_buffer_destroy(buffer));
    return 0;
}

static int share_it(int socket, pid_t child)
{
    static float numbers[COUNT];
    for (int i = 0; i < COUNT; i++)
        numbers[i] = (float)i;
    gpuc_context context;
    gpuc_stream stream;
    start(&context, &stream);

    gpuc_buffer buffer;
    int count = COUNT, status, wrong = 0;
    check(gpuc_buffer_create(context, sizeof numbers, GPUC_DESC(gpuc_buffer_desc, .flags = GPUC_MEMORY_SHAREABLE),
                             &buffer));
    check(gpuc_buffer_write(stream, buffer, 0, numbers, sizeof numbers));
    check(gpuc_stream_sync(stream));
    check(gpuc_buffer_send(socket, buffer, &count, sizeof count, TIMEOUT_MS));
    if (waitpid(child, &status, 0) != child || status != 0)
        return 1;

    check(gpuc_buffer_read(stream, buffer, 0, numbers, sizeof numbers));
    check(gpuc_stream_sync(stream));
    check(gpuc_buffer_destroy(buffer));
    for (int i = 0; i < COUNT; i++)
        wrong += numbers[i] != 2 * (float)i;
    printf("another process doubled %d numbers in this one's memory, %d wrong\n", COUNT, wrong);
    return wrong != 0;
}

int main(void)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
        return 1;
    pid_t child = fork(); /* before the first libgpuc call: CUDA does not survive a fork */
    close(ends[child != 0]);
    return child == 0 ? double_it(ends[1]) : share_it(ends[0], child);
}
