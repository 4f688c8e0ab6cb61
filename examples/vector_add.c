/* Copies in, runs a kernel, and copies out. */
#include "example.h"

enum { COUNT = 50000 };
static float a[COUNT], b[COUNT], sum[COUNT];

int main(void)
{
    for (int i = 0; i < COUNT; i++) {
        a[i] = (float)i;
        b[i] = (float)(i % 7);
    }
    gpuc_context context;
    gpuc_stream stream;
    gpuc_module module;
    gpuc_kernel add;
    gpuc_buffer buffers[3];
    check(gpuc_context_create(NULL, &context));
    check(gpuc_stream_create(context, NULL, &stream));
    check(gpuc_module_load_file(context, PTX_DIR "vector_add.fatbin", NULL, &module));
    check(gpuc_module_get_kernel(module, "vector_add", &add));
    for (int i = 0; i < 3; i++)
        check(gpuc_buffer_create(context, sizeof sum, NULL, &buffers[i]));

    check(gpuc_buffer_write(stream, buffers[0], 0, a, sizeof a));
    check(gpuc_buffer_write(stream, buffers[1], 0, b, sizeof b));
    check(GPUC_LAUNCH(stream, add, GPUC_ITEMS(COUNT), buffers[0], buffers[1], buffers[2], COUNT));
    check(gpuc_buffer_read(stream, buffers[2], 0, sum, sizeof sum));
    check(gpuc_stream_sync(stream));

    int wrong = 0;
    for (int i = 0; i < COUNT; i++)
        wrong += sum[i] != a[i] + b[i];
    printf("%d sums, %d wrong\n", COUNT, wrong);

    /* A mistake that the driver would let through. */
    gpuc_status status =
        GPUC_LAUNCH(stream, add, GPUC_ITEMS(COUNT), buffers[0], buffers[1], buffers[2], sizeof sum / 4);
    printf("with a 64-bit count: %s\n", gpuc_error_message());

    for (int i = 0; i < 3; i++)
        check(gpuc_buffer_destroy(buffers[i]));
    check(gpuc_module_destroy(module));
    check(gpuc_stream_destroy(stream));
    check(gpuc_context_destroy(context));
    return wrong || status != GPUC_ERROR_INVALID_ARGUMENT;
}
