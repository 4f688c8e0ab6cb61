/*
 * These tests run with NVIDIA's libraries and with ours, and expect the same of both. Each runs in a process of its
 * own, since a fault is for good, and goes on after a failure, so that one run on a GPU lists every difference.
 */
#pragma once

#include <cuda_runtime_api.h>

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#ifdef __cplusplus
extern "C" {
#endif

void add_case(const char *name, void (*body)(void));
/* At the end of the case, unless it is gone by then. */
void free_later(void *memory);
void expect_equal(long long got, long long wanted, const char *text, const char *file, int line);
void expect_error(cudaError_t got, cudaError_t wanted, const char *text, const char *file, int line);

#ifdef __cplusplus
}
#endif

#define TEST(name)                                            \
    static void name(void);                                   \
    __attribute__((constructor)) static void add_##name(void) \
    {                                                         \
        add_case(#name, name);                                \
    }                                                         \
    static void name(void)

#define EQUAL(got, wanted) expect_equal((long long)(got), (long long)(wanted), #got, __FILE__, __LINE__)
#define MUST(condition) expect_equal(!!(condition), 1, #condition, __FILE__, __LINE__)

/* The call gives that error, and leaves it as the last error, which is then cleared. */
#define FAILS(error, call) expect_error(call, cudaError##error, #call, __FILE__, __LINE__)
#define OK(call) expect_error(call, cudaSuccess, #call, __FILE__, __LINE__)

#ifdef __CUDACC__
template <class T> T *on_device(size_t count)
{
    T *pointer = nullptr;
    OK(cudaMalloc(&pointer, count * sizeof(T)));
    free_later(pointer);
    OK(cudaMemset(pointer, 0, count * sizeof(T)));
    OK(cudaDeviceSynchronize());
    return pointer;
}

template <class T> T fetch(const T *pointer)
{
    T value = {};
    OK(cudaMemcpy(&value, pointer, sizeof value, cudaMemcpyDeviceToHost));
    return value;
}

/* The order of its launches shows in the result. */
static __global__ void append(int *number, int digit)
{
    *number = *number * 10 + digit;
}
#endif
