/* What the marks of a KV cache for each of 64 requests cost the host, in a step of 360 tiny kernels. */
#include "bench.h"

enum { LAYERS = 30, CALLS = 12, REQUESTS = 64, POSITIONS = 512, ROW = 16, TURNS = 51, STEPS_A_TURN = 10 };

static gpuc_kernel kernel;
static CUfunction function;
static gpuc_buffer words, caches[REQUESTS];
static CUdeviceptr base;
static uint32_t steps[2];

/* Calls 1 to 3 of a layer can run side by side, and so can 8 and 9. Call 4 adds a row to each cache, and 5 reads it. */
static void batched(uint32_t position)
{
    gpuc_arg marks[2 * REQUESTS + 1];
    OK(gpuc_batch_begin_with(stream, GPUC_DESC(gpuc_batch_desc, .flags = GPUC_BATCH_FOREIGN_WORK_IS_MARKED)));
    for (size_t i = 0; i < LAYERS * CALLS; i++) {
        size_t call = i % CALLS, count = 1;
        bool is_branch = (call >= 1 && call <= 3) || call == 8 || call == 9;
        marks[0] = is_branch ? gpuc_arg_reads(words, 0, 4) : gpuc_arg_writes(words, 0, 4);
        for (; (call == 4 || call == 5) && count <= 2 * REQUESTS; count++) {
            size_t first = (i / CALLS * 2 + count % 2) * POSITIONS * ROW;
            gpuc_buffer cache = caches[(count - 1) / 2];
            marks[count] = call == 4 ? gpuc_arg_writes(cache, first + position * ROW, ROW)
                                     : gpuc_arg_reads(cache, first, (position + 1) * ROW);
        }
        OK(GPUC_LAUNCH(stream, kernel,
                       GPUC_DESC(gpuc_launch_desc, .grid = {1}, .block = {32}, .marks = marks, .mark_count = count),
                       gpuc_arg_writes(words, 4 * call, 4), 1));
    }
    OK(gpuc_batch_end(stream));
}

static void plain(void)
{
    for (size_t i = 0; i < LAYERS * CALLS; i++)
        launch_raw(function, 1, 32, 0, native_stream,
                   (void *[]){&(CUdeviceptr){base + 4 * (i % CALLS)}, &(uint32_t){1}});
}

static double take_turn(int which)
{
    double total = 0;
    for (int i = 0; i < STEPS_A_TURN; i++, steps[which]++) {
        double start = now();
        which ? plain() : batched(steps[0] % POSITIONS);
        total += now() - start;
        OK(gpuc_stream_sync(stream));
    }
    return total;
}

static double our_turn(void)
{
    return take_turn(0);
}

static double their_turn(void)
{
    return take_turn(1);
}

void bench_batch_marks(size_t unused)
{
    (void)unused;
    kernel = load_kernel(context, PTX_DIR "chain.fatbin", "chain_add");
    words = zeros(context, stream, 4 * CALLS);
    OK(gpuc_kernel_get_native(kernel, &function) || gpuc_buffer_get_address(words, &base));
    for (int i = 0; i < REQUESTS; i++)
        caches[i] = zeros(context, stream, 2 * LAYERS * POSITIONS * ROW);
    compare((struct comparison){"batch_marks", our_turn, their_turn, sim ? 1 : TURNS, "us", 1e6 / STEPS_A_TURN, false});
    uint32_t sums[CALLS];
    fetch(stream, words, sums, sizeof sums);
    gpuc_batch_info info = {.struct_size = sizeof info};
    OK(gpuc_batch_get_info(stream, &info));
    MUST(sums[CALLS - 1] == LAYERS * (steps[0] + steps[1]) && info.branches == 3 && !*info.reason);
}
