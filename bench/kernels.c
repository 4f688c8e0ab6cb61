/* The last step of each ladder in ptx/, against a copy, CUB and cuBLAS. */
#include "bench.h"
#include "ladder.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

enum { NUMBERS = 1 << 28, SIDE = 4096, REPEATS = 5, ROUNDS = 21 };

/* Two inputs, our result, and the baseline's. */
static struct {
    gpuc_buffer buffer;
    void *device;
    float *host;
} arrays[4];

static struct rung rung;
static gpuc_buffer partial[2];
static void (*jobs[2])(void);
static int (*vendor_sum)(CUstream stream, float *sum, const float *in, int n, void *scratch, size_t scratch_size);
static int (*vendor_sgemm)(CUstream stream, const float *a, const float *b, float *c, int side);

static bool find_vendor(const char *name, void **function)
{
    void *module = dlopen(VENDOR_MODULE, RTLD_NOW);
    *function = module ? dlsym(module, name) : NULL;
    if (!*function)
        fprintf(stderr, "gpuc-bench: no baseline, as CUB or cuBLAS is missing: %s\n", dlerror());
    return *function;
}

static double time_job(int which)
{
    double begun = now();
    for (int i = 0; i < REPEATS; i++)
        jobs[which]();
    OK(gpuc_stream_sync(stream));
    return (now() - begun) / REPEATS;
}

static double time_ours(void)
{
    return time_job(0);
}

static double time_baseline(void)
{
    return time_job(1);
}

/* A copy moves two bytes for the three of an addition. */
static double time_copy_of_as_many_bytes(void)
{
    return 1.5 * time_job(1);
}

/* Runs both jobs on arrays of `count` numbers, and fetches the results. */
static void race(const struct step *steps, size_t count, void (*ours)(void), void (*baseline)(void),
                 struct comparison it)
{
    const struct step *last = &steps[STEPS - 1];
    rung = (struct rung){stream, load_kernel(context, last->image, last->kernel), last};
    for (uint32_t i = 0; i < 4; i++) {
        gpuc_address address;
        MUST(arrays[i].host = malloc(count * sizeof(float)));
        make_numbers(arrays[i].host, count, i);
        OK(gpuc_buffer_create(context, count * sizeof(float), NULL, &arrays[i].buffer));
        OK(gpuc_buffer_write(stream, arrays[i].buffer, 0, arrays[i].host, count * sizeof(float)));
        OK(gpuc_buffer_get_address(arrays[i].buffer, &address));
        arrays[i].device = (void *)address; // NOLINT(performance-no-int-to-ptr)
    }
    jobs[0] = ours;
    jobs[1] = baseline;
    it.ours = time_ours;
    it.baseline = it.baseline ? it.baseline : time_baseline;
    it.rounds = ROUNDS;
    it.is_rate = true;
    compare(it);
    for (int i = 2; i < 4; i++)
        OK(gpuc_buffer_read(stream, arrays[i].buffer, 0, arrays[i].host, count * sizeof(float)));
    OK(gpuc_stream_sync(stream));
}

static void free_arrays(void)
{
    for (int i = 0; i < 4; i++) {
        OK(gpuc_buffer_destroy(arrays[i].buffer));
        free(arrays[i].host);
    }
}

static void our_add(void)
{
    OK(launch_add(rung, arrays[0].buffer, arrays[1].buffer, arrays[2].buffer, NUMBERS));
}

static void copy(void)
{
    RAW(cuMemcpyAsync((CUdeviceptr)arrays[3].device, (CUdeviceptr)arrays[0].device, NUMBERS * sizeof(float),
                      native_stream));
}

void bench_vector_add(size_t unused)
{
    (void)unused;
    race(add_steps, NUMBERS, our_add, copy,
         (struct comparison){"vector_add", .baseline = time_copy_of_as_many_bytes, .unit = "GB/s",
                             .scale = 12e-9 * NUMBERS});
    MUST(add_is_right(arrays[0].host, arrays[1].host, arrays[2].host, NUMBERS));
    free_arrays();
}

static void our_sum(void)
{
    OK(launch_sum(rung, arrays[2].buffer, arrays[0].buffer, NUMBERS, partial));
}

static void their_sum(void)
{
    MUST(vendor_sum(native_stream, arrays[3].device, arrays[0].device, NUMBERS, arrays[1].device, GIB) == 0);
}

void bench_sum(size_t unused)
{
    (void)unused;
    if (!find_vendor("vendor_sum", (void **)&vendor_sum))
        return;
    for (int i = 0; i < 2; i++)
        OK(gpuc_buffer_create(context, NUMBERS / SUM_BLOCK * sizeof(float), NULL, &partial[i]));
    race(sum_steps, NUMBERS, our_sum, their_sum, (struct comparison){"sum", .unit = "GB/s", .scale = 4e-9 * NUMBERS});
    for (int i = 0; i < 2; i++) {
        MUST(sum_is_right(*arrays[2 + i].host, arrays[0].host, NUMBERS));
        OK(gpuc_buffer_destroy(partial[i]));
    }
    free_arrays();
}

static void our_sgemm(void)
{
    OK(launch_sgemm(rung, arrays[0].buffer, arrays[1].buffer, arrays[2].buffer, SIDE, SIDE, SIDE));
}

static void their_sgemm(void)
{
    MUST(vendor_sgemm(native_stream, arrays[0].device, arrays[1].device, arrays[3].device, SIDE) == 0);
}

void bench_sgemm(size_t unused)
{
    (void)unused;
    if (!find_vendor("vendor_sgemm", (void **)&vendor_sgemm))
        return;
    race(sgemm_steps, SIDE * SIDE, our_sgemm, their_sgemm,
         (struct comparison){"sgemm", .unit = "TFLOP/s", .scale = 2e-12 * SIDE * SIDE * SIDE});
    for (int i = 2; i < 4; i++)
        MUST(product_is_right(arrays[0].host, arrays[1].host, arrays[i].host, SIDE, SIDE, SIDE, 4099));
    free_arrays();
}
