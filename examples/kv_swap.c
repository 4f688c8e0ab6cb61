/* A paged KV cache swaps a request's scattered blocks out to the host, and later back into other blocks. */
#include "example.h"

enum { BLOCK = 4096, BLOCKS = 4096, OF_REQUEST = 1000 };

/* Where the request's blocks lie before it is swapped out, and afterwards. */
static size_t block_of(size_t index, bool afterwards)
{
    return (index * (afterwards ? 1237 : 2741) + afterwards) % BLOCKS;
}

int main(void)
{
    gpuc_context context;
    gpuc_stream stream;
    gpuc_copier copier;
    gpuc_buffer host;
    start(&context, &stream);
    check(gpuc_copier_create(context, NULL, &copier));
    check(gpuc_buffer_create(context, OF_REQUEST * BLOCK, GPUC_DESC(gpuc_buffer_desc, .kind = GPUC_MEMORY_PINNED),
                             &host));
    until_exit(host);
    gpuc_buffer cache = zeros(context, stream, BLOCKS * BLOCK);

    static gpuc_copy_run out[OF_REQUEST], in[OF_REQUEST];
    for (uint32_t i = 0; i < OF_REQUEST; i++) {
        check(gpuc_buffer_fill(stream, cache, block_of(i, false) * BLOCK, BLOCK, &(uint32_t){i + 1}, 4));
        out[i] = (gpuc_copy_run){host, (size_t)i * BLOCK, cache, block_of(i, false) * BLOCK, BLOCK};
        in[i] = (gpuc_copy_run){cache, block_of(i, true) * BLOCK, host, (size_t)i * BLOCK, BLOCK};
    }
    check(gpuc_stream_sync(stream));

    double start_ms = now_ms();
    check(gpuc_buffer_copy_list(stream, copier, out, OF_REQUEST));
    check(gpuc_stream_sync(stream));
    printf("%d blocks out, as a list   ", OF_REQUEST);
    print_time(start_ms);

    check(gpuc_buffer_fill(stream, cache, 0, BLOCKS * BLOCK, "", 1)); /* other requests have the cache meanwhile */
    check(gpuc_stream_sync(stream));
    start_ms = now_ms();
    check(gpuc_buffer_copy_list(stream, copier, in, OF_REQUEST));
    check(gpuc_stream_sync(stream));
    printf("%d blocks in, as a list    ", OF_REQUEST);
    print_time(start_ms);

    static uint32_t words[BLOCKS][BLOCK / 4];
    fetch(stream, cache, words, sizeof words);
    int wrong = 0;
    for (uint32_t i = 0; i < OF_REQUEST; i++)
        for (size_t word = 0; word < BLOCK / 4; word++)
            wrong += words[block_of(i, true)][word] != i + 1;

    start_ms = now_ms();
    for (const gpuc_copy_run *it = in; it < in + OF_REQUEST; it++)
        check(gpuc_buffer_copy(stream, it->to, it->to_offset, it->from, it->from_offset, it->size));
    check(gpuc_stream_sync(stream));
    printf("%d blocks in, one at a time", OF_REQUEST);
    print_time(start_ms);
    printf("%d wrong\n", wrong);
    return wrong != 0;
}
