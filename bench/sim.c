/* How fast the simulator runs a kernel, beside the same loops in C on one core. */
#include "bench.h"

#include <stdio.h>

enum { SIDE = 256 };

static float a[SIDE * SIDE], b[SIDE * SIDE], expected[SIDE * SIDE], c[SIDE * SIDE];
static gpuc_buffer buffers[3];
static gpuc_kernel kernel;

static double run_kernel(void)
{
    double start = now();
    OK(gpuc_launch(stream, kernel, GPUC_DESC(gpuc_launch_desc, .grid = {SIDE / 32, SIDE / 32}, .block = {32, 32}),
                   GPUC_ARGS(gpuc_arg_buffer(buffers[0]), gpuc_arg_buffer(buffers[1]), gpuc_arg_buffer(buffers[2]),
                             gpuc_arg_i32(SIDE), gpuc_arg_i32(SIDE), gpuc_arg_i32(SIDE))));
    OK(gpuc_stream_sync(stream));
    return now() - start;
}

/* Like the kernel, it learns the size only when it runs. */
static double run_loops(void)
{
    static volatile int hidden = SIDE;
    int n = hidden;
    double start = now();
    for (int row = 0; row < n; row++)
        for (int column = 0; column < n; column++) {
            float sum = 0;
            for (int i = 0; i < n; i++)
                sum += a[row * n + i] * b[i * n + column];
            expected[row * n + column] = sum;
        }
    return now() - start;
}

void bench_sim_sgemm(size_t unused)
{
    (void)unused;
    for (int i = 0; i < SIDE * SIDE; i++) { /* small whole numbers, so that every sum is exact */
        a[i] = (float)(i % 7 + 1);
        b[i] = (float)(i % 11 - 12);
    }
    kernel = load_kernel(context, PTX_DIR "sgemm.ptx", "sgemm_naive");
    for (int i = 0; i < 3; i++) {
        OK(gpuc_buffer_create(context, sizeof a, NULL, &buffers[i]));
        OK(gpuc_buffer_write(stream, buffers[i], 0, i ? b : a, sizeof a));
    }
    compare((struct comparison){"sim_sgemm", run_kernel, run_loops, 9, "ms", 1e3, false});
    OK(gpuc_buffer_read(stream, buffers[2], 0, c, sizeof c));
    OK(gpuc_stream_sync(stream));
    for (int i = 0; i < SIDE * SIDE; i++)
        MUST(c[i] == expected[i]);
    for (int i = 0; i < 3; i++)
        OK(gpuc_buffer_destroy(buffers[i]));
}
