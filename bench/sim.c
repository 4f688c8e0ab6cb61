/* How fast the simulator runs a kernel, beside the same loops in C on one core. */
#include "bench.h"

#include <string.h>

enum { SIDE = 256, COUNT = 1 << 22, BLOCK = 256, MILLION = 1000000 };

static float a[COUNT], b[COUNT], expected[COUNT], c[COUNT];
static uint16_t half_a[SIDE * SIDE], half_b[SIDE * SIDE];
static gpuc_buffer buffers[3];
static gpuc_kernel kernel;

static void saxpy(int n)
{
    for (int i = 0; i < n; i++)
        expected[i] = 2 * a[i] + b[i];
}

static void multiply(int n)
{
    for (int row = 0; row < n; row++)
        for (int column = 0; column < n; column++) {
            float sum = 0;
            for (int i = 0; i < n; i++)
                sum += a[row * n + i] * b[i * n + column];
            expected[row * n + column] = sum;
        }
}

static void sum_blocks(int n)
{
    for (int block = 0; block < n / BLOCK; block++) {
        float sum = 0;
        for (int i = 0; i < BLOCK; i++)
            sum += a[block * BLOCK + i];
        expected[block] = sum;
    }
}

/* The products of halves have that of floats for their baseline, as C has no faster way. */
static const struct workload {
    const char *name, *kernel;
    void (*loops)(int n);
    int n, results;
    uint32_t grid[2], block[2];
    bool takes_halves;
} workloads[] =
    {
        [SIM_SAXPY] = {"sim_saxpy", "saxpy", saxpy, COUNT, COUNT, {COUNT / BLOCK, 1}, {BLOCK, 1}, false},
        [SIM_SGEMM] =
            {"sim_sgemm", "product_naive", multiply, SIDE, SIDE *SIDE, {SIDE / 16, SIDE / 16}, {16, 16}, false},
        [SIM_TILED] =
            {"sim_tiled", "product_tiled", multiply, SIDE, SIDE *SIDE, {SIDE / 16, SIDE / 16}, {16, 16}, false},
        [SIM_REDUCE] =
            {"sim_reduce", "sum_blocks", sum_blocks, COUNT, COUNT / BLOCK, {COUNT / BLOCK, 1}, {BLOCK, 1}, false},
        [SIM_HALF] = {"sim_half", "product_half", multiply, SIDE, SIDE *SIDE, {SIDE / 16, SIDE / 16}, {16, 16}, true},
        [SIM_MMA] = {"sim_mma", "product_mma", multiply, SIDE, SIDE *SIDE, {SIDE / 16, SIDE / 16}, {32, 1}, true},
},
  *workload;

static double run_kernel(void)
{
    double start = now();
    OK(gpuc_launch(stream, kernel,
                   GPUC_DESC(gpuc_launch_desc, .grid = {workload->grid[0], workload->grid[1]},
                             .block = {workload->block[0], workload->block[1]}),
                   GPUC_ARGS(gpuc_arg_buffer(buffers[0]), gpuc_arg_buffer(buffers[1]), gpuc_arg_buffer(buffers[2]),
                             gpuc_arg_i32(workload->n))));
    OK(gpuc_stream_sync(stream));
    return now() - start;
}

static double run_loops(void)
{
    double start = now();
    workload->loops(workload->n);
    return now() - start;
}

/* Of a small whole number other than 0. */
static uint16_t half_of(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (bits >> 16 & 0x8000) | ((bits & INT32_MAX) - ((127 - 15) << 23)) >> 13;
}

static double allocate_and_free(size_t count)
{
    static CUdeviceptr addresses[MILLION];
    double start = now();
    for (size_t i = 0; i < count; i++)
        RAW(cuMemAlloc(&addresses[i], 256));
    for (size_t i = 0; i < count; i++)
        RAW(cuMemFree(addresses[i]));
    return (now() - start) / (double)count;
}

static double allocate_many(void)
{
    return allocate_and_free(MILLION);
}

static double allocate_few(void)
{
    return allocate_and_free(1000);
}

void bench_sim(size_t which)
{
    if (which == SIM_ALLOCATIONS) {
        compare((struct comparison){"sim_allocations", allocate_many, allocate_few, 3, "us", 1e6, false});
        return;
    }
    workload = &workloads[which];
    for (int i = 0; i < COUNT; i++) { /* small whole numbers, so that every sum is exact */
        a[i] = (float)(i % 7 + 1);
        b[i] = (float)(i % 11 - 12);
    }
    for (int i = 0; i < SIDE * SIDE; i++) {
        half_a[i] = half_of(a[i]);
        half_b[i] = half_of(b[i]);
    }
    kernel = load_kernel(context, PTX_DIR "workloads.ptx", workload->kernel);
    for (int i = 0; i < 3; i++)
        OK(gpuc_buffer_create(context, sizeof a, NULL, &buffers[i]));
    for (int i = 0; i < 2; i++)
        OK(workload->takes_halves ? gpuc_buffer_write(stream, buffers[i], 0, i ? half_b : half_a, sizeof half_a)
                                  : gpuc_buffer_write(stream, buffers[i], 0, i ? b : a, sizeof a));
    compare((struct comparison){workload->name, run_kernel, run_loops, 9, "ms", 1e3, false});
    OK(gpuc_buffer_read(stream, buffers[2], 0, c, workload->results * sizeof *c));
    OK(gpuc_stream_sync(stream));
    for (int i = 0; i < workload->results; i++)
        MUST(c[i] == expected[i]);
    for (int i = 0; i < 3; i++)
        OK(gpuc_buffer_destroy(buffers[i]));
}
