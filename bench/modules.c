/* What reading an image costs: a load of a compressed fatbin of 1,000 kernels, and the look-up of one. */
#include "bench.h"

#include <stdio.h>

#define KERNEL "kernel_999" /* which stores 1999, plus its argument */

static _Alignas(8) char image[4 * MIB];
static size_t image_size;
static gpuc_buffer out;

static void expect_sum(float more)
{
    float sum;
    OK(gpuc_buffer_read(stream, out, 0, &sum, sizeof sum));
    OK(gpuc_stream_sync(stream));
    MUST(sum == 1999 + more);
}

static double our_side(void)
{
    gpuc_module module;
    gpuc_kernel kernel;
    double start = now();
    OK(gpuc_module_load(context, image, image_size, NULL, &module));
    OK(gpuc_module_get_kernel(module, KERNEL, &kernel));
    double seconds = now() - start;
    MUST(GPUC_LAUNCH(stream, kernel, GPUC_GRID(1, 1), out, 1) == GPUC_ERROR_INVALID_ARGUMENT);
    OK(GPUC_LAUNCH(stream, kernel, GPUC_GRID(1, 1), out, 1.0F));
    expect_sum(1);
    OK(gpuc_module_destroy(module));
    return seconds;
}

static double raw_side(void)
{
    CUmodule module;
    CUfunction function;
    double start = now();
    RAW(cuModuleLoadDataEx(&module, image, 0, NULL, NULL));
    RAW(cuModuleGetFunction(&function, module, KERNEL));
    double seconds = now() - start;
    CUdeviceptr address;
    OK(gpuc_buffer_get_address(out, &address));
    RAW(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, native_stream, (void *[]){&address, &(float){2}}, NULL));
    expect_sum(2);
    RAW(cuModuleUnload(module));
    return seconds;
}

void bench_module_load(size_t unused)
{
    (void)unused;
    FILE *file = fopen(MANY_KERNELS, "rbe");
    MUST(file);
    image_size = fread(image, 1, sizeof image, file);
    MUST(feof(file) && fclose(file) == 0);
    OK(gpuc_buffer_create(context, sizeof(float), NULL, &out));
    compare((struct comparison){"module_load", our_side, raw_side, 51, "ms", 1e3, false});
    OK(gpuc_buffer_destroy(out));
}
