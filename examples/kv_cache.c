/* A cache that grows under a batched decode loop, and sleeps between two requests. */
#include "example.h"

enum { LAYERS = 4, TOKENS = 96, ROW = 64 * 1024 };

/* A token's row in each layer starts as its row in the layer before, and takes one step. */
static void decode(gpuc_stream stream, gpuc_kernel step, gpuc_buffer cache, uint32_t token)
{
    size_t row = (size_t)token * LAYERS * ROW;
    check(gpuc_buffer_resize(cache, row + LAYERS * ROW)); /* waits for nothing, and seldom has to map */
    check(gpuc_batch_begin(stream));
    check(gpuc_buffer_fill(stream, cache, row, 4, &token, sizeof token));
    for (uint32_t layer = 1; layer < LAYERS; layer++, row += ROW) {
        check(gpuc_buffer_copy(stream, cache, row + ROW, cache, row, 4));
        check(GPUC_LAUNCH(stream, step, GPUC_GRID(1, 1), gpuc_arg_buffer_at(cache, row + ROW), layer));
    }
    check(gpuc_batch_end(stream));
}

static void report(gpuc_buffer cache, const char *moment)
{
    gpuc_buffer_info info = {.struct_size = sizeof info};
    check(gpuc_buffer_get_info(cache, &info));
    printf("%-26s %2zu MiB in use, %2zu MiB held\n", moment, info.size / MIB, info.resident / MIB);
}

int main(void)
{
    gpuc_context context;
    gpuc_stream stream;
    gpuc_buffer cache;
    start(&context, &stream);
    gpuc_kernel step = load_kernel(context, PTX_DIR "chain.ptx", "chain_step");
    check(gpuc_buffer_create(context, 0, GPUC_DESC(gpuc_buffer_desc, .capacity = 1024 * MIB, .step = 8 * MIB), &cache));
    until_exit(cache);

    for (uint32_t token = 0; token < TOKENS; token++) {
        if (token == TOKENS / 2) {
            report(cache, "After the first request:");
            check(gpuc_buffer_sleep(cache, GPUC_SLEEP_KEEP));
            report(cache, "Asleep:");
            check(gpuc_buffer_wake(cache));
        }
        decode(stream, step, cache, token);
    }
    report(cache, "After the second:");

    int wrong = 0;
    for (uint32_t token = 0, last; token < TOKENS; token++) {
        check(gpuc_buffer_read(stream, cache, ((size_t)token * LAYERS + LAYERS - 1) * ROW, &last, sizeof last));
        check(gpuc_stream_sync(stream));
        wrong += last != stepped(stepped(stepped(token, 1), 2), 3);
    }
    gpuc_batch_info batches = {.struct_size = sizeof batches};
    check(gpuc_batch_get_info(stream, &batches));
    printf("%d tokens, %zu of them from a cached graph, %d wrong\n", TOKENS, batches.hits, wrong);
    return wrong != 0;
}
