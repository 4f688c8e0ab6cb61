/* Chains of tiny kernels that each need the one before, with new arguments for all of them in every round. */
#include "bench.h"

#include <stdio.h>

/* Each side does some rounds in a row, as a loop would. A change of side costs the next round a few microseconds. */
enum { TURNS = 101, ROUNDS_A_TURN = 20, LONGEST = 200, LANES = 16, STRIDE = 256 };

/* One kernel from two modules. With `unique`, the bits of the round say which each launch takes. */
static gpuc_kernel kernels[2];
static CUfunction native_kernels[2];
static bool unique;
static uint32_t lanes = 1, flags; /* each lane is a chain on a word of its own */
static CUgraphExec exec;
static CUgraphNode nodes[LONGEST];
static uint32_t length, rounds[2];
static gpuc_buffer words[2];
static CUdeviceptr word; /* the baseline's */
static void (*baseline)(uint32_t round);

static int pick(uint32_t round, uint32_t i)
{
    return unique && round >> i % 11 & 1;
}

static size_t offset_of(uint32_t round, uint32_t i)
{
    return (round + i) % lanes * STRIDE;
}

static void batched(uint32_t round)
{
    const gpuc_launch_desc *shape = GPUC_DESC(gpuc_launch_desc, .flags = flags, .grid = {1}, .block = {32});
    OK(gpuc_batch_begin_with(stream, GPUC_DESC(gpuc_batch_desc, .flags = GPUC_BATCH_FOREIGN_WORK_IS_MARKED)));
    for (uint32_t i = 0; i < length; i++) {
        gpuc_arg args[] = {lanes > 1 ? gpuc_arg_writes(words[0], offset_of(round, i), 4) : gpuc_arg_buffer(words[0]),
                           gpuc_arg_u32(round * length + i)};
        OK(gpuc_launch(stream, kernels[pick(round, i)], shape, args, 2));
    }
    OK(gpuc_batch_end(stream));
    OK(gpuc_stream_sync(stream));
}

static void plain(uint32_t round)
{
    for (uint32_t i = 0; i < length; i++) {
        void *args[] = {&(CUdeviceptr){word + offset_of(round, i)}, &(uint32_t){round * length + i}};
        launch_raw(native_kernels[pick(round, i)], 1, 32, flags, native_stream, args);
    }
    RAW(cuStreamSynchronize(native_stream));
}

static CUDA_KERNEL_NODE_PARAMS node_params(void **args)
{
    return (CUDA_KERNEL_NODE_PARAMS){native_kernels[0], 1, 1, 1, 32, 1, 1, 0, args, NULL, NULL, NULL};
}

static void build_by_hand(void)
{
    CUgraph graph;
    CUDA_KERNEL_NODE_PARAMS params = node_params((void *[]){&word, &(uint32_t){0}});
    RAW(cuGraphCreate(&graph, 0));
    for (uint32_t i = 0; i < length; i++)
        RAW(cuGraphAddKernelNode(&nodes[i], graph, i ? &nodes[i - 1] : NULL, i > 0, &params));
    RAW(cuGraphInstantiateWithFlags(&exec, graph, 0));
}

static void patched_by_hand(uint32_t round)
{
    for (uint32_t i = 0; i < length; i++) {
        CUDA_KERNEL_NODE_PARAMS params = node_params((void *[]){&word, &(uint32_t){round * length + i}});
        RAW(cuGraphExecKernelNodeSetParams(exec, nodes[i], &params));
    }
    RAW(cuGraphLaunch(exec, native_stream));
    RAW(cuStreamSynchronize(native_stream));
}

static double take_turn(int which)
{
    double start = now();
    for (int i = 0; i < ROUNDS_A_TURN; i++)
        (which ? baseline : batched)(rounds[which]++);
    return now() - start;
}

static double our_turn(void)
{
    return take_turn(0);
}

static double their_turn(void)
{
    return take_turn(1);
}

/* A kernel that multiplies must first load the word, which takes it a fifth longer than one that only adds. */
static void compare_chains(const char *prefix, size_t count, uint32_t factor, void (*against)(uint32_t round))
{
    char name[32];
    snprintf(name, sizeof name, "%s_%zu", prefix, count);
    length = count;
    for (int i = 0; i < 2; i++) {
        kernels[i] = load_kernel(context, PTX_DIR "chain.fatbin",
                                 flags         ? "chain_dependent"
                                 : factor == 1 ? "chain_add"
                                               : "chain_step");
        OK(gpuc_kernel_get_native(kernels[i], &native_kernels[i]));
        OK(gpuc_buffer_create(context, LANES * STRIDE, NULL, &words[i]));
        OK(gpuc_buffer_fill(stream, words[i], 0, LANES * STRIDE, &(uint32_t){1}, 4));
    }
    OK(gpuc_buffer_get_address(words[1], &word));
    baseline = against;
    if (baseline == patched_by_hand)
        build_by_hand();
    gpuc_batch_info before = {.struct_size = sizeof before}, after = before;
    OK(gpuc_batch_get_info(stream, &before));
    compare((struct comparison){name, our_turn, their_turn, TURNS, "us", 1e6 / ROUNDS_A_TURN, false});
    OK(gpuc_batch_get_info(stream, &after));
    MUST(unique ? after.hits == before.hits : after.hits - before.hits > rounds[0] * 9 / 10);

    uint32_t expected[LANES * STRIDE / 4], seen[LANES * STRIDE / 4];
    for (size_t i = 0; i < LANES * STRIDE / 4; i++)
        expected[i] = 1;
    for (uint32_t i = 0; i < rounds[0] * length; i++) {
        uint32_t *it = &expected[offset_of(i / length, i % length) / 4];
        *it = *it * factor + i;
    }
    for (int i = 0; i < 2; i++) {
        fetch(stream, words[i], seen, sizeof seen);
        MUST(memcmp(seen, expected, sizeof seen) == 0);
        OK(gpuc_buffer_destroy(words[i]));
    }
}

void bench_batch(size_t count)
{
    compare_chains("batch", count, 1, plain);
}

void bench_batch_load(size_t count)
{
    compare_chains("batch_load", count, 31, plain);
}

void bench_batch_by_hand(size_t count)
{
    compare_chains("batch_by_hand", count, 31, patched_by_hand);
}

void bench_batch_unique(size_t count)
{
    unique = true;
    compare_chains("batch_unique", count, 1, plain);
}

void bench_batch_lanes(size_t count)
{
    lanes = LANES;
    compare_chains("batch_lanes", count, 31, plain);
}

void bench_batch_dependent(size_t count)
{
    flags = GPUC_LAUNCH_PROGRAMMATIC;
    if (has_programmatic_launches())
        compare_chains("batch_dependent", count, 31, plain);
}

/* Half of the calls write a word each, and the others are marked as reading them all. Every mark moves each round. */
static double time_marked_call(uint32_t count)
{
    uint32_t shift = ++rounds[0] % 64;
    double start = now();
    OK(gpuc_batch_begin_with(stream, GPUC_DESC(gpuc_batch_desc, .flags = GPUC_BATCH_FOREIGN_WORK_IS_MARKED)));
    for (uint32_t i = 0; i < count; i++) {
        gpuc_arg all = gpuc_arg_reads(words[0], 4 * shift, 4 * (count / 2));
        OK(gpuc_launch(
            stream, kernels[0],
            GPUC_DESC(gpuc_launch_desc, .grid = {1}, .block = {32}, .marks = &all, .mark_count = i >= count / 2),
            GPUC_ARGS(gpuc_arg_writes(words[0], 4 * (shift + i), 4), gpuc_arg_u32(1))));
    }
    OK(gpuc_batch_end(stream));
    double seconds = now() - start;
    OK(gpuc_stream_sync(stream));
    return seconds / count;
}

static double many_marked_calls(void)
{
    return time_marked_call(4000);
}

static double few_marked_calls(void)
{
    return time_marked_call(400);
}

void bench_scale_marks(size_t unused)
{
    enum { WORD_COUNT = 4096, ROUNDS = 101 };
    (void)unused;
    kernels[0] = load_kernel(context, PTX_DIR "chain.fatbin", "chain_add");
    words[0] = zeros(context, stream, 4 * WORD_COUNT);
    compare((struct comparison){"scale_marks", many_marked_calls, few_marked_calls, ROUNDS, "ns", 1e9, false});
    gpuc_batch_info info = {.struct_size = sizeof info};
    OK(gpuc_batch_get_info(stream, &info));
    MUST(info.hits > 9 * (info.builds + info.plain));
    uint32_t seen[WORD_COUNT], sum = 0;
    fetch(stream, words[0], seen, sizeof seen);
    for (size_t i = 0; i < WORD_COUNT; i++)
        sum += seen[i];
    MUST(sum == (ROUNDS + 1) * 4400);
    OK(gpuc_buffer_destroy(words[0]));
}
