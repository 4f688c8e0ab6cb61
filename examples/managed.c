/* Managed pages reach the device by faulting, one group at a time. A prefetch moves them in one go. */
#include "example.h"

int main(void)
{
    gpuc_context context;
    gpuc_stream stream;
    start(&context, &stream);
    gpuc_kernel iterate = load_kernel(context, PTX_DIR "iterate.fatbin", "iterate");
    size_t size = is_simulated() ? MIB : 128 * MIB;
    uint32_t count = size / sizeof(uint32_t), *words;
    int wrong = 0;

    for (int prefetch = 0; prefetch <= 1; prefetch++) {
        gpuc_buffer buffer;
        check(gpuc_buffer_create(context, size, GPUC_DESC(gpuc_buffer_desc, .kind = GPUC_MEMORY_MANAGED), &buffer));
        check(gpuc_buffer_get_pointer(buffer, (void **)&words));
        for (uint32_t i = 0; i < count; i++)
            words[i] = i;

        double begun = now_ms();
        if (prefetch)
            check(gpuc_buffer_prefetch(stream, buffer, 0, size, 0));
        check(GPUC_LAUNCH(stream, iterate, GPUC_ITEMS(count), buffer, count, 1));
        check(gpuc_stream_sync(stream));
        printf("a kernel over %zu MiB, %-16s", size / MIB, prefetch ? "prefetched" : "faulted in");
        print_time(begun);

        for (uint32_t i = 0; i < count; i++)
            wrong += words[i] != iterated(i, 1);
        check(gpuc_buffer_destroy(buffer));
    }
    printf("%d wrong\n", wrong);
    return wrong != 0;
}
