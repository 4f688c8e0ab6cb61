/* cuBLAS's products, as kernels on the handle's stream. It is built once for each RUNTIME_MAJOR. */
#pragma once

#include "product.h"
#include "runtime/runtime.h"

#include <cublas_v2.h>

struct cublasContext {
    cudaStream_t stream;
    cublasPointerMode_t pointer_mode;
    cublasMath_t math_mode;
    cublasAtomicsMode_t atomics_mode;
    int sm_count_target;
};

/* cuBLAS prints what is wrong with an argument, and so does this. It gives `status`. */
__attribute__((format(printf, 3, 4))) cublasStatus_t blas_refuse(cublasStatus_t status, const char *function,
                                                                 const char *format, ...);

/* A matrix or a vector, as a call gives it. */
struct argument {
    const void *at;
    cudaDataType type;
    int64_t leading; /* or a vector's increment */
    int64_t stride;
};

struct call {
    const char *function;
    cublasHandle_t handle;
    cublasOperation_t operation_a, operation_b;
    int64_t m, n, k;
    const void *alpha, *beta;
    struct argument a, b, c; /* for GEMV: A, x and y */
    cublasComputeType_t compute;
    int64_t count;
    bool has_lists;
    cublasGemmAlgo_t algorithm;
};

/* Sees to it that a context is current, and that the kernels are loaded. */
cublasStatus_t blas_start(void);

cublasStatus_t blas_gemm(const struct call *call);
cublasStatus_t blas_gemv(const struct call *call);
/* C = alpha A + C, or without `adds` C = alpha A, for vectors of m elements. */
cublasStatus_t blas_scale(const struct call *call, bool adds);
