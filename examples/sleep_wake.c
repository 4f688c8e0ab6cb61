/* Weights step aside for other work, and come back at the same address. */
#include "example.h"

static size_t print_free(gpuc_context context, const char *when)
{
    gpuc_context_info info = {.struct_size = sizeof info};
    check(gpuc_context_get_info(context, &info));
    printf("%-8s %6zu MiB free\n", when, info.free_memory / MIB);
    return info.free_memory;
}

int main(void)
{
    gpuc_context context;
    gpuc_stream stream;
    start(&context, &stream);
    size_t size = is_simulated() ? 16 * MIB : 1024 * MIB;

    gpuc_buffer weights;
    float weight = 0.25F, last = 0;
    check(gpuc_buffer_create(context, size, GPUC_DESC(gpuc_buffer_desc, .kind = GPUC_MEMORY_VMM), &weights));
    check(gpuc_buffer_fill(stream, weights, 0, size, &weight, sizeof weight));
    size_t awake = print_free(context, "awake");

    check(gpuc_buffer_sleep(weights, GPUC_SLEEP_KEEP));
    size_t asleep = print_free(context, "asleep");
    gpuc_status status = gpuc_buffer_read(stream, weights, 0, &last, sizeof last);
    printf("a read now: %s\n", gpuc_error_message());

    check(gpuc_buffer_wake(weights));
    print_free(context, "woken");
    check(gpuc_buffer_read(stream, weights, size - sizeof last, &last, sizeof last));
    check(gpuc_stream_sync(stream));
    printf("the last weight is still %g\n", last);
    check(gpuc_buffer_destroy(weights));
    return last != weight || asleep <= awake || status != GPUC_ERROR_INVALID_STATE;
}
