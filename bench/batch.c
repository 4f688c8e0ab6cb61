/* A chain of tiny kernels that each need the one before, with new arguments for all of them in every round. */
#include "bench.h"

#include <stdio.h>

enum { ROUNDS = 1001 };

/* One kernel from two modules. With `unique`, the bits of the round say which each launch takes. */
static gpuc_kernel kernels[2];
static CUfunction native_kernels[2];
static bool unique;
static uint32_t length, rounds[2];
static gpuc_buffer words[2];

static int pick(uint32_t round, uint32_t i)
{
    return unique && round >> i % 16 & 1;
}

static double batched(void)
{
    uint32_t round = rounds[0]++;
    double start = now();
    OK(gpuc_batch_begin(stream));
    for (uint32_t i = 0; i < length; i++) {
        gpuc_arg args[] = {gpuc_arg_buffer(words[0]), gpuc_arg_u32(round * length + i)};
        OK(gpuc_launch(stream, kernels[pick(round, i)], GPUC_DESC(gpuc_launch_desc, .grid = {1}, .block = {32}), args,
                       2));
    }
    OK(gpuc_batch_end(stream));
    OK(gpuc_stream_sync(stream));
    return now() - start;
}

static double plain(void)
{
    uint32_t round = rounds[1]++;
    CUdeviceptr word;
    OK(gpuc_buffer_get_address(words[1], &word));
    double start = now();
    for (uint32_t i = 0; i < length; i++) {
        void *args[] = {&word, &(uint32_t){round * length + i}};
        RAW(cuLaunchKernel(native_kernels[pick(round, i)], 1, 1, 1, 32, 1, 1, 0, native_stream, args, NULL));
    }
    RAW(cuStreamSynchronize(native_stream));
    return now() - start;
}

static void compare_chains(const char *prefix, size_t count)
{
    char name[32];
    snprintf(name, sizeof name, "%s_%zu", prefix, count);
    length = count;
    for (int i = 0; i < 2; i++) {
        kernels[i] = load_kernel(PTX_DIR "chain.fatbin", "chain_step");
        rounds[i] = 0;
        OK(gpuc_kernel_get_native(kernels[i], &native_kernels[i]));
        OK(gpuc_buffer_create(context, 4, NULL, &words[i]));
        OK(gpuc_buffer_fill(stream, words[i], 0, &(uint32_t){1}, 4, 4));
    }
    gpuc_batch_info before = {.struct_size = sizeof before}, after = before;
    OK(gpuc_batch_get_info(stream, &before));
    compare((struct comparison){name, batched, plain, ROUNDS, "us", 1e6, false});
    OK(gpuc_batch_get_info(stream, &after));
    MUST(unique ? after.hits == before.hits : after.hits - before.hits > ROUNDS * 9 / 10);

    uint32_t expected = 1, seen;
    for (uint32_t i = 0; i < rounds[0] * length; i++)
        expected = expected * 31 + i;
    for (int i = 0; i < 2; i++) {
        OK(gpuc_buffer_read(stream, words[i], 0, &seen, sizeof seen));
        OK(gpuc_stream_sync(stream));
        MUST(seen == expected);
        OK(gpuc_buffer_destroy(words[i]));
    }
}

void bench_batch(size_t count)
{
    unique = false;
    compare_chains("batch", count);
}

void bench_batch_unique(size_t count)
{
    unique = true;
    compare_chains("batch_unique", count);
}
