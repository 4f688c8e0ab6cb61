/* How each step of the three ladders in ptx/ is launched, and what it should give. Tests and benchmarks use this too.
 */
#pragma once

#include <gpuc/gpuc.h>
#include <math.h>

enum { STEPS = 4, SUM_BLOCK = 256 };

struct step {
    const char *title, *image, *kernel;
    uint32_t block[2];
    uint32_t share;      /* of a block: how many numbers, or the side of its tile */
    uint32_t max_blocks; /* for a kernel that loops over what is left */
};

static const struct step add_steps[STEPS] = {
    {"one thread", PTX_DIR "add_ladder.fatbin", "add_one_thread", {1, 1}, 1, 1},
    {"one block", PTX_DIR "add_ladder.fatbin", "add_one_block", {1024, 1}, 1024, 1},
    {"a full grid", PTX_DIR "add_ladder.fatbin", "add_grid", {256, 1}, 256, 0},
    {"16-byte loads", PTX_DIR "add_ladder.fatbin", "add_wide", {256, 1}, 1024, 0},
};

static const struct step sum_steps[STEPS] = {
    {"naive tree", PTX_DIR "reduce.fatbin", "sum_naive", {SUM_BLOCK, 1}, SUM_BLOCK, 0},
    {"interleaved addressing", PTX_DIR "reduce.fatbin", "sum_interleaved", {SUM_BLOCK, 1}, SUM_BLOCK, 0},
    {"no bank conflicts", PTX_DIR "reduce.fatbin", "sum_sequential", {SUM_BLOCK, 1}, SUM_BLOCK, 0},
    {"shuffles, wide loads", PTX_DIR "reduce.fatbin", "sum_shuffle", {SUM_BLOCK, 1}, 16 * SUM_BLOCK, 4096},
};

static const struct step sgemm_steps[STEPS] = {
    {"naive", PTX_DIR "sgemm.fatbin", "sgemm_naive", {32, 32}, 32, 0},
    {"shared-memory tiles", PTX_DIR "sgemm.fatbin", "sgemm_shared", {32, 32}, 32, 0},
    {"1D thread tiles", PTX_DIR "sgemm.fatbin", "sgemm_columns", {64, 8}, 64, 0},
    {"tuned", PTX_DIR "sgemm_tuned.fatbin", "sgemm_tuned", {128, 1}, 128, 0},
};

/* A step, ready to be launched. */
struct rung {
    gpuc_stream stream;
    gpuc_kernel kernel;
    const struct step *step;
};

static inline uint32_t blocks_for(const struct step *step, size_t count)
{
    size_t blocks = (count + step->share - 1) / step->share;
    return step->max_blocks && blocks > step->max_blocks ? step->max_blocks : blocks;
}

static inline gpuc_status launch_rung(struct rung rung, uint32_t across, uint32_t down, const gpuc_arg *args,
                                      size_t count)
{
    const uint32_t *block = rung.step->block;
    return gpuc_launch(rung.stream, rung.kernel,
                       GPUC_DESC(gpuc_launch_desc, .grid = {across, down}, .block = {block[0], block[1]}), args, count);
}

static inline gpuc_status launch_add(struct rung rung, gpuc_buffer a, gpuc_buffer b, gpuc_buffer sum, size_t n)
{
    return launch_rung(rung, blocks_for(rung.step, n), 1, GPUC_VALUES(a, b, sum, n));
}

/* The partial sums go to and fro between the two `partial` buffers, which have a float for each SUM_BLOCK numbers. */
static inline gpuc_status launch_sum(struct rung rung, gpuc_buffer sum, gpuc_buffer in, size_t n,
                                     const gpuc_buffer *partial)
{
    for (int pass = 0;; pass++) {
        uint32_t blocks = blocks_for(rung.step, n);
        gpuc_buffer out = blocks == 1 ? sum : partial[pass % 2];
        gpuc_status status = launch_rung(rung, blocks, 1, GPUC_VALUES(out, in, n));
        if (status != GPUC_OK || blocks == 1)
            return status;
        in = out;
        n = blocks;
    }
}

static inline gpuc_status launch_sgemm(struct rung rung, gpuc_buffer a, gpuc_buffer b, gpuc_buffer c, int m, int n,
                                       int k)
{
    return launch_rung(rung, blocks_for(rung.step, n), blocks_for(rung.step, m), GPUC_VALUES(a, b, c, m, n, k));
}

/* From 1 to 2, so that a term left out or taken twice always shows. */
static inline void make_numbers(float *numbers, size_t count, uint32_t seed)
{
    for (size_t i = 0; i < count; i++) {
        seed = seed * 1664525 + 1013904223;
        numbers[i] = 1 + (float)(seed >> 9) * 0x1p-23F;
    }
}

/* The references, in double precision. The tolerances allow for the rounding of floats, and never for a NaN. */
static inline bool add_is_right(const float *a, const float *b, const float *sum, size_t n)
{
    for (size_t i = 0; i < n; i++)
        if (sum[i] != (float)((double)a[i] + b[i]))
            return false;
    return true;
}

static inline bool sum_is_right(float sum, const float *in, size_t n)
{
    double exact = 0;
    for (size_t i = 0; i < n; i++)
        exact += in[i];
    return fabs(sum - exact) <= 1e-6 * exact;
}

/* Looks at one element in every `stride`. */
static inline bool product_is_right(const float *a, const float *b, const float *c, int m, int n, int k, size_t stride)
{
    for (size_t at = 0; at < (size_t)m * n; at += stride) {
        double exact = 0;
        for (size_t i = 0; i < (size_t)k; i++)
            exact += (double)a[at / n * k + i] * b[i * n + at % n];
        if (!(fabs(c[at] - exact) <= 1e-5 * exact))
            return false;
    }
    return true;
}
