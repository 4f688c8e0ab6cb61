/* A kernel works directly on host memory: some that libgpuc pinned, and some that came from malloc. */
#include "example.h"

enum { COUNT = 100000 };

int main(void)
{
    gpuc_context context;
    gpuc_stream stream;
    start(&context, &stream);
    gpuc_kernel add = load_kernel(context, PTX_DIR "vector_add.fatbin", "vector_add");

    gpuc_buffer pinned, registered;
    float *input, *output = calloc(COUNT, sizeof *output);
    check(gpuc_buffer_create(context, COUNT * sizeof *input, GPUC_DESC(gpuc_buffer_desc, .kind = GPUC_MEMORY_PINNED),
                             &pinned));
    check(gpuc_buffer_get_pointer(pinned, (void **)&input));
    check(gpuc_buffer_register(context, output, COUNT * sizeof *output, NULL, &registered));

    for (int i = 0; i < COUNT; i++)
        input[i] = (float)i;
    check(GPUC_LAUNCH(stream, add, GPUC_ITEMS(COUNT), pinned, pinned, registered, COUNT));
    check(gpuc_stream_sync(stream));

    int wrong = 0;
    for (int i = 0; i < COUNT; i++)
        wrong += output[i] != 2 * input[i];
    printf("%d sums read from and written to host memory with no copy, %d wrong\n", COUNT, wrong);
    check(gpuc_buffer_destroy(pinned));
    check(gpuc_buffer_destroy(registered));
    free(output);
    return wrong != 0;
}
