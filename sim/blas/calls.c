/* The functions of the GEMM and GEMV families, and AXPY and SCAL. Each has a form for int and one for int64_t. */
#include "blas.h"

#pragma GCC diagnostic ignored "-Wmissing-prototypes" /* those of halves are declared for C++ alone */

/* cuBLAS's letters for types: the C type, the data type, and the compute type where it is the scalars'. */
/* clang-format off */
typedef uint16_t H, T;
typedef float S;
typedef double D;
typedef cuComplex C;
typedef cuDoubleComplex Z;
static const cudaDataType H_TYPE = CUDA_R_16F, T_TYPE = CUDA_R_16BF, S_TYPE = CUDA_R_32F, D_TYPE = CUDA_R_64F,
                          C_TYPE = CUDA_C_32F, Z_TYPE = CUDA_C_64F;
static const cublasComputeType_t H_COMPUTE = CUBLAS_COMPUTE_16F, S_COMPUTE = CUBLAS_COMPUTE_32F,
                                 D_COMPUTE = CUBLAS_COMPUTE_64F, C_COMPUTE = CUBLAS_COMPUTE_32F,
                                 Z_COMPUTE = CUBLAS_COMPUTE_64F;

#define BOTH(FORM, name, ...) FORM(name, int, __VA_ARGS__) FORM(name##_64, int64_t, __VA_ARGS__)

#define GEMM(name, Int, X)                                                                                            \
    cublasStatus_t name(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, Int m, Int n, Int k,   \
                        const X *alpha, const X *a, Int lda, const X *b, Int ldb, const X *beta, X *c, Int ldc)       \
    {                                                                                                                 \
        return blas_gemm(&(struct call){#name, handle, op_a, op_b, m, n, k, alpha, beta, {a, X##_TYPE, lda, 0},       \
                                        {b, X##_TYPE, ldb, 0}, {c, X##_TYPE, ldc, 0}, X##_COMPUTE, .count = 1});      \
    }

#define GEMM_BATCHED(name, Int, X)                                                                                    \
    cublasStatus_t name(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, Int m, Int n, Int k,   \
                        const X *alpha, const X *const a[], Int lda, const X *const b[], Int ldb, const X *beta,      \
                        X *const c[], Int ldc, Int count)                                                             \
    {                                                                                                                 \
        return blas_gemm(&(struct call){#name, handle, op_a, op_b, m, n, k, alpha, beta, {a, X##_TYPE, lda, 0},       \
                                        {b, X##_TYPE, ldb, 0}, {c, X##_TYPE, ldc, 0}, X##_COMPUTE, count,             \
                                        .has_lists = true});                                                          \
    }

#define GEMM_STRIDED(name, Int, X)                                                                                    \
    cublasStatus_t name(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, Int m, Int n, Int k,   \
                        const X *alpha, const X *a, Int lda, long long stride_a, const X *b, Int ldb,                 \
                        long long stride_b, const X *beta, X *c, Int ldc, long long stride_c, Int count)              \
    {                                                                                                                 \
        return blas_gemm(&(struct call){#name, handle, op_a, op_b, m, n, k, alpha, beta,                              \
                                        {a, X##_TYPE, lda, stride_a}, {b, X##_TYPE, ldb, stride_b},                   \
                                        {c, X##_TYPE, ldc, stride_c}, X##_COMPUTE, .count = count});                  \
    }

/* The caller names the types of the matrices, and X is that of the scalars. */
#define GEMM_MIXED(name, Int, X)                                                                                      \
    cublasStatus_t name(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, Int m, Int n, Int k,   \
                        const X *alpha, const void *a, cudaDataType type_a, Int lda, const void *b,                   \
                        cudaDataType type_b, Int ldb, const X *beta, void *c, cudaDataType type_c, Int ldc)           \
    {                                                                                                                 \
        if (handle && (type_c == C_TYPE) != (X##_TYPE == C_TYPE))                                                     \
            return blas_refuse(CUBLAS_STATUS_NOT_SUPPORTED, #name, "C cannot have the type %d", type_c);              \
        return blas_gemm(&(struct call){#name, handle, op_a, op_b, m, n, k, alpha, beta, {a, type_a, lda, 0},         \
                                        {b, type_b, ldb, 0}, {c, type_c, ldc, 0}, X##_COMPUTE, .count = 1});          \
    }

#define GEMM_EX(name, Int, X)                                                                                         \
    cublasStatus_t name(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, Int m, Int n, Int k,   \
                        const X *alpha, const X *a, cudaDataType type_a, Int lda, const X *b, cudaDataType type_b,    \
                        Int ldb, const X *beta, X *c, cudaDataType type_c, Int ldc, cublasComputeType_t compute,      \
                        cublasGemmAlgo_t algorithm)                                                                   \
    {                                                                                                                 \
        return blas_gemm(&(struct call){#name, handle, op_a, op_b, m, n, k, alpha, beta, {a, type_a, lda, 0},         \
                                        {b, type_b, ldb, 0}, {c, type_c, ldc, 0}, compute, 1, false, algorithm});     \
    }

#define GEMM_BATCHED_EX(name, Int, X)                                                                                 \
    cublasStatus_t name(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, Int m, Int n, Int k,   \
                        const X *alpha, const X *const a[], cudaDataType type_a, Int lda, const X *const b[],         \
                        cudaDataType type_b, Int ldb, const X *beta, X *const c[], cudaDataType type_c, Int ldc,      \
                        Int count, cublasComputeType_t compute, cublasGemmAlgo_t algorithm)                           \
    {                                                                                                                 \
        return blas_gemm(&(struct call){#name, handle, op_a, op_b, m, n, k, alpha, beta, {a, type_a, lda, 0},         \
                                        {b, type_b, ldb, 0}, {c, type_c, ldc, 0}, compute, count, true, algorithm});  \
    }

#define GEMM_STRIDED_EX(name, Int, X)                                                                                 \
    cublasStatus_t name(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, Int m, Int n, Int k,   \
                        const X *alpha, const X *a, cudaDataType type_a, Int lda, long long stride_a, const X *b,     \
                        cudaDataType type_b, Int ldb, long long stride_b, const X *beta, X *c, cudaDataType type_c,   \
                        Int ldc, long long stride_c, Int count, cublasComputeType_t compute,                          \
                        cublasGemmAlgo_t algorithm)                                                                   \
    {                                                                                                                 \
        return blas_gemm(&(struct call){#name, handle, op_a, op_b, m, n, k, alpha, beta, {a, type_a, lda, stride_a},  \
                                        {b, type_b, ldb, stride_b}, {c, type_c, ldc, stride_c}, compute, count,       \
                                        false, algorithm});                                                           \
    }

#define GEMV(name, Int, X)                                                                                            \
    cublasStatus_t name(cublasHandle_t handle, cublasOperation_t op, Int m, Int n, const X *alpha, const X *a,        \
                        Int lda, const X *x, Int incx, const X *beta, X *y, Int incy)                                 \
    {                                                                                                                 \
        return blas_gemv(&(struct call){#name, handle, op, CUBLAS_OP_N, m, n, 0, alpha, beta, {a, X##_TYPE, lda, 0},  \
                                        {x, X##_TYPE, incx, 0}, {y, X##_TYPE, incy, 0}, X##_COMPUTE, .count = 1});    \
    }

#define GEMV_BATCHED(name, Int, In, X, Out)                                                                           \
    cublasStatus_t name(cublasHandle_t handle, cublasOperation_t op, Int m, Int n, const X *alpha,                    \
                        const In *const a[], Int lda, const In *const x[], Int incx, const X *beta, Out *const y[],   \
                        Int incy, Int count)                                                                          \
    {                                                                                                                 \
        return blas_gemv(&(struct call){#name, handle, op, CUBLAS_OP_N, m, n, 0, alpha, beta, {a, In##_TYPE, lda, 0}, \
                                        {x, In##_TYPE, incx, 0}, {y, Out##_TYPE, incy, 0}, X##_COMPUTE, count,        \
                                        .has_lists = true});                                                          \
    }

#define GEMV_STRIDED(name, Int, In, X, Out)                                                                           \
    cublasStatus_t name(cublasHandle_t handle, cublasOperation_t op, Int m, Int n, const X *alpha, const In *a,       \
                        Int lda, long long stride_a, const In *x, Int incx, long long stride_x, const X *beta,        \
                        Out *y, Int incy, long long stride_y, Int count)                                              \
    {                                                                                                                 \
        return blas_gemv(&(struct call){#name, handle, op, CUBLAS_OP_N, m, n, 0, alpha, beta,                         \
                                        {a, In##_TYPE, lda, stride_a}, {x, In##_TYPE, incx, stride_x},                \
                                        {y, Out##_TYPE, incy, stride_y}, X##_COMPUTE, .count = count});               \
    }

#define AXPY(name, Int, X)                                                                                            \
    cublasStatus_t name(cublasHandle_t handle, Int n, const X *alpha, const X *x, Int incx, X *y, Int incy)           \
    {                                                                                                                 \
        return blas_scale(&(struct call){#name, handle, .m = n, .alpha = alpha, .a = {x, X##_TYPE, incx, 0},          \
                                         .b.type = X##_TYPE, .c = {y, X##_TYPE, incy, 0}, X##_COMPUTE}, true);        \
    }

#define SCAL(name, Int, X)                                                                                            \
    cublasStatus_t name(cublasHandle_t handle, Int n, const X *alpha, X *x, Int incx)                                 \
    {                                                                                                                 \
        return blas_scale(&(struct call){#name, handle, .m = n, .alpha = alpha, .a = {x, X##_TYPE, incx, 0},          \
                                         .b.type = X##_TYPE, .c = {x, X##_TYPE, incx, 0}, X##_COMPUTE}, false);       \
    }

/* Each group is a batch of its own. Its scalars lie on the host. */
#define GEMM_GROUPED_EX(name, Int, X)                                                                                 \
    cublasStatus_t name(cublasHandle_t handle, const cublasOperation_t op_a[], const cublasOperation_t op_b[],        \
                        const Int m[], const Int n[], const Int k[], const X *alpha, const X *const a[],              \
                        cudaDataType type_a, const Int lda[], const X *const b[], cudaDataType type_b,                \
                        const Int ldb[], const X *beta, X *const c[], cudaDataType type_c, const Int ldc[],           \
                        Int groups, const Int counts[], cublasComputeType_t compute)                                  \
    {                                                                                                                 \
        cublasStatus_t status = check_groups(#name, handle, groups, type_c, compute);                                 \
        size_t size = type_c == D_TYPE ? sizeof(D) : sizeof(S);                                                       \
        for (Int i = 0, first = 0; !status && i < groups; first += counts[i++])                                       \
            status = blas_gemm(&(struct call){#name, handle, op_a[i], op_b[i], m[i], n[i], k[i],                      \
                                              (const char *)alpha + i * size, (const char *)beta + i * size,          \
                                              {a + first, type_a, lda[i], 0}, {b + first, type_b, ldb[i], 0},         \
                                              {c + first, type_c, ldc[i], 0},                                         \
                                              compute, counts[i], .has_lists = true});                                 \
        return status;                                                                                                \
    }

#define GEMM_GROUPED(name, Int, X)                                                                                    \
    cublasStatus_t name(cublasHandle_t handle, const cublasOperation_t op_a[], const cublasOperation_t op_b[],        \
                        const Int m[], const Int n[], const Int k[], const X alpha[], const X *const a[],             \
                        const Int lda[], const X *const b[], const Int ldb[], const X beta[], X *const c[],           \
                        const Int ldc[], Int groups, const Int counts[])                                              \
    {                                                                                                                 \
        return _Generic(groups, int: cublasGemmGroupedBatchedEx, int64_t: cublasGemmGroupedBatchedEx_64)(             \
            handle, op_a, op_b, m, n, k, alpha, (const void *const *)a, X##_TYPE, lda, (const void *const *)b,        \
            X##_TYPE, ldb, beta, (void *const *)c, X##_TYPE, ldc, groups, counts, X##_COMPUTE);                       \
    }
/* clang-format on */

static cublasStatus_t check_groups(const char *function, cublasHandle_t handle, int64_t groups, cudaDataType type,
                                   cublasComputeType_t compute)
{
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    if (groups < 0)
        return blas_refuse(CUBLAS_STATUS_INVALID_VALUE, function, "the count of groups is negative");
    if (handle->pointer_mode != CUBLAS_POINTER_MODE_HOST)
        return blas_refuse(CUBLAS_STATUS_NOT_SUPPORTED, function, "the scalars must lie on the host");
    if (type == C_TYPE || type == Z_TYPE || type == CUDA_R_32I || compute == H_COMPUTE ||
        compute == CUBLAS_COMPUTE_16F_PEDANTIC || (int)compute == CUDA_R_16F)
        return blas_refuse(CUBLAS_STATUS_NOT_SUPPORTED, function, "the scalars must be floats or doubles");
    return CUBLAS_STATUS_SUCCESS;
}

#define ALL_FORMS(X)                                           \
    BOTH(GEMM, cublas##X##gemm_v2, X)                          \
    BOTH(GEMM_BATCHED, cublas##X##gemmBatched, X)              \
    BOTH(GEMM_STRIDED, cublas##X##gemmStridedBatched, X)       \
    BOTH(GEMV, cublas##X##gemv_v2, X)                          \
    BOTH(GEMV_BATCHED, cublas##X##gemvBatched, X, X, X)        \
    BOTH(GEMV_STRIDED, cublas##X##gemvStridedBatched, X, X, X) \
    BOTH(AXPY, cublas##X##axpy_v2, X)                          \
    BOTH(SCAL, cublas##X##scal_v2, X)

#define MIXED_GEMV(In, X, Out)                                      \
    BOTH(GEMV_BATCHED, cublas##In##X##Out##gemvBatched, In, X, Out) \
    BOTH(GEMV_STRIDED, cublas##In##X##Out##gemvStridedBatched, In, X, Out)

ALL_FORMS(S)
ALL_FORMS(D)
ALL_FORMS(C)
ALL_FORMS(Z)
MIXED_GEMV(H, S, H)
MIXED_GEMV(H, S, S)
MIXED_GEMV(T, S, T)
MIXED_GEMV(T, S, S)
BOTH(GEMM, cublasHgemm, H)
BOTH(GEMM_BATCHED, cublasHgemmBatched, H)
BOTH(GEMM_STRIDED, cublasHgemmStridedBatched, H)
BOTH(GEMM, cublasCgemm3m, C)
BOTH(GEMM, cublasZgemm3m, Z)
BOTH(GEMM_BATCHED, cublasCgemm3mBatched, C)
BOTH(GEMM_STRIDED, cublasCgemm3mStridedBatched, C)
BOTH(GEMM_MIXED, cublasSgemmEx, S)
BOTH(GEMM_MIXED, cublasCgemmEx, C)
BOTH(GEMM_MIXED, cublasCgemm3mEx, C)
BOTH(GEMM_EX, cublasGemmEx, void)
BOTH(GEMM_BATCHED_EX, cublasGemmBatchedEx, void)
BOTH(GEMM_STRIDED_EX, cublasGemmStridedBatchedEx, void)
BOTH(GEMM_GROUPED_EX, cublasGemmGroupedBatchedEx, void)
BOTH(GEMM_GROUPED, cublasSgemmGroupedBatched, S)
BOTH(GEMM_GROUPED, cublasDgemmGroupedBatched, D)
