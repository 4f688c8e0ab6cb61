/* Handles and their settings. */
#include "blas.h"

#include <stdarg.h>
#include <stdio.h>

/* runtime/context.c reports through this. cuBLAS keeps no last error. */
void rt_set_last_error(cudaError_t error)
{
    (void)error;
}

cublasStatus_t blas_refuse(cublasStatus_t status, const char *function, const char *format, ...)
{
    char text[200];
    va_list args;
    va_start(args, format);
    /* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): clang-tidy misses va_start in a file's second build */
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    fprintf(stderr, "gpuc-sim: %s: %s\n", function, text);
    return status;
}

cublasStatus_t cublasCreate(cublasHandle_t *handle)
{
    if (!handle)
        return CUBLAS_STATUS_INVALID_VALUE;
    *handle = NULL;
    cublasStatus_t status = blas_start();
    if (status)
        return status;
    *handle = calloc(1, sizeof **handle);
    return *handle ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_ALLOC_FAILED;
}

/* It waits for the device, as NVIDIA's does, and leaves an error to the next call. */
cublasStatus_t cublasDestroy(cublasHandle_t handle)
{
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    cuCtxSynchronize();
    free(handle);
    return CUBLAS_STATUS_SUCCESS;
}

/* The kernels need none. */
cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void *workspace, size_t size)
{
    (void)workspace, (void)size;
    return handle ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_INITIALIZED;
}

#define SETTING(getter, setter, Type, member, is_valid)        \
    cublasStatus_t getter(cublasHandle_t handle, Type *member) \
    {                                                          \
        if (!handle)                                           \
            return CUBLAS_STATUS_NOT_INITIALIZED;              \
        if (!member)                                           \
            return CUBLAS_STATUS_INVALID_VALUE;                \
        *member = handle->member;                              \
        return CUBLAS_STATUS_SUCCESS;                          \
    }                                                          \
    cublasStatus_t setter(cublasHandle_t handle, Type member)  \
    {                                                          \
        if (!handle)                                           \
            return CUBLAS_STATUS_NOT_INITIALIZED;              \
        if (!(is_valid))                                       \
            return CUBLAS_STATUS_INVALID_VALUE;                \
        handle->member = member;                               \
        return CUBLAS_STATUS_SUCCESS;                          \
    }

SETTING(cublasGetStream, cublasSetStream, cudaStream_t, stream, true)
SETTING(cublasGetPointerMode, cublasSetPointerMode, cublasPointerMode_t, pointer_mode,
        (unsigned)pointer_mode <= CUBLAS_POINTER_MODE_DEVICE)
SETTING(cublasGetAtomicsMode, cublasSetAtomicsMode, cublasAtomicsMode_t, atomics_mode,
        (unsigned)atomics_mode <= CUBLAS_ATOMICS_ALLOWED)
SETTING(cublasGetMathMode, cublasSetMathMode, cublasMath_t, math_mode,
        (unsigned)math_mode < 2 * CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION)
SETTING(cublasGetSmCountTarget, cublasSetSmCountTarget, int, sm_count_target, sm_count_target >= 0)
