/* A buffer grows as a cache fills. Its address never changes, and nothing is copied. */
#include "example.h"

int main(void)
{
    gpuc_context context;
    gpuc_stream stream;
    start(&context, &stream);

    gpuc_buffer cache; /* the capacity takes addresses, not memory */
    check(gpuc_buffer_create(context, 0, GPUC_DESC(gpuc_buffer_desc, .capacity = 65536 * MIB), &cache));
    const size_t sizes[] = {MIB, 10 * MIB, 100 * MIB, 400 * MIB, 5 * MIB};
    gpuc_address first, address;
    check(gpuc_buffer_get_address(cache, &first));
    int wrong = 0;
    for (uint32_t step = 0; step < sizeof sizes / sizeof *sizes; step++) {
        check(gpuc_buffer_resize(cache, sizes[step]));

        uint32_t steps[sizeof sizes / sizeof *sizes];
        check(gpuc_buffer_write(stream, cache, step * sizeof step, &step, sizeof step));
        check(gpuc_buffer_read(stream, cache, 0, steps, (step + 1) * sizeof step));
        check(gpuc_stream_sync(stream));
        for (uint32_t i = 0; i <= step; i++)
            wrong += steps[i] != i;

        gpuc_buffer_info info = {.struct_size = sizeof info};
        check(gpuc_buffer_get_info(cache, &info));
        check(gpuc_buffer_get_address(cache, &address));
        printf("%3zu MiB at %#llx, holding %3zu MiB\n", info.size / MIB, address, info.resident / MIB);
        wrong += address != first;
    }
    check(gpuc_buffer_destroy(cache));
    return wrong != 0;
}
