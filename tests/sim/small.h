/* Kernels of one thread and a few lines of PTX, in a context of their own. */
#pragma once

#include "output.h"
#include "support/gpu.h"

#define MODULE(target, body)                                                                                           \
    ".version 8.8\n.target " target "\n.address_size 64\n.entry k(.param .u64 first, .param .u64 second) {\n"          \
    ".reg .b64 a, b, wide<4>; .reg .b32 r<8>; .reg .pred p; ld.param.u64 a, [first]; ld.param.u64 b, [second];\n" body \
    "}"

static CUcontext own;
static char output[4096];

static inline void begin(void)
{
    MUST(raw_load() && sim);
    RAW(SUCCESS, cuInit(0));
    RAW(SUCCESS, cuCtxCreate(&own, 0, 0));
}

static inline CUfunction kernel_of(const void *image)
{
    CUmodule module;
    CUfunction kernel;
    RAW(SUCCESS, cuModuleLoadDataEx(&module, image, 0, NULL, NULL));
    RAW(SUCCESS, cuModuleGetFunction(&kernel, module, "k"));
    return kernel;
}

static inline void launch(CUfunction kernel, CUstream on, CUdeviceptr first, CUdeviceptr second, int is_programmatic)
{
    CUlaunchAttribute attribute = {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                   .value.programmaticStreamSerializationAllowed = is_programmatic};
    RAW(SUCCESS, cuLaunchKernelEx(&(CUlaunchConfig){1, 1, 1, 1, 1, 1, 0, on, &attribute, 1}, kernel,
                                  (void *[]){&first, &second}, NULL));
}

static inline CUdeviceptr words_of(const uint32_t *words, size_t count)
{
    CUdeviceptr address;
    RAW(SUCCESS, cuMemAlloc(&address, 4 * count));
    RAW(SUCCESS, cuMemcpy(address, (uintptr_t)words, 4 * count));
    return address;
}

static inline uint32_t word_at(CUdeviceptr address)
{
    uint32_t word;
    RAW(SUCCESS, cuMemcpy((uintptr_t)&word, address, sizeof word));
    return word;
}

static inline void expect_words(const char *expected)
{
    if (!strstr(output, expected))
        fail_at(__FILE__, __LINE__, "expected \"%s\" in:\n%s", expected, output);
}
