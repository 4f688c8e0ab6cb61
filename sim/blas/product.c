/* Checks the arguments of a product, and launches its kernel. */
#include "blas.h"

#include <inttypes.h>
#include <limits.h>
#include <pthread.h>

enum { THREADS = 256 };

extern const char blas_kernels[];

static const struct kernel {
    const char *name;
    cudaDataType in, out, scale;
} kernels[] = {
#define ROW(name, in, out, scale) {"cublas_" #name, CUDA_##in, CUDA_##out, CUDA_##scale},
    PRODUCT_KERNELS(ROW)};

enum { KERNEL_COUNT = sizeof kernels / sizeof *kernels };

/* They are written before the first handle is made, and then only read. */
static CUlibrary library;
static CUkernel loaded[KERNEL_COUNT];

static CUresult load_kernels(void)
{
    CUresult result = library ? CUDA_SUCCESS : cuLibraryLoadData(&library, blas_kernels, NULL, NULL, 0, NULL, NULL, 0);
    for (int i = 0; !result && i < KERNEL_COUNT; i++)
        if (!loaded[i])
            result = cuLibraryGetKernel(&loaded[i], library, kernels[i].name);
    return result ? result : cuKernelGetFunction(&(CUfunction){0}, loaded[0]); /* into the context too */
}

cublasStatus_t blas_start(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (rt_enter())
        return CUBLAS_STATUS_NOT_INITIALIZED;
    pthread_mutex_lock(&lock);
    CUresult result = load_kernels();
    pthread_mutex_unlock(&lock);
    return !result                              ? CUBLAS_STATUS_SUCCESS
           : result == CUDA_ERROR_OUT_OF_MEMORY ? CUBLAS_STATUS_ALLOC_FAILED
                                                : CUBLAS_STATUS_NOT_INITIALIZED;
}

/* No faster mode rounds its inputs here, so each is its plain one. Old code names a data type instead. */
static int scale_type(const struct call *call)
{
    bool is_complex = call->c.type == CUDA_C_32F || call->c.type == CUDA_C_64F;
    switch ((int)call->compute) {
    case CUDA_R_16F:
    case CUBLAS_COMPUTE_16F:
    case CUBLAS_COMPUTE_16F_PEDANTIC:
        return CUDA_R_16F;
    case CUDA_R_32F:
    case CUDA_C_32F:
    case CUBLAS_COMPUTE_32F:
    case CUBLAS_COMPUTE_32F_PEDANTIC:
    case CUBLAS_COMPUTE_32F_FAST_16F:
    case CUBLAS_COMPUTE_32F_FAST_16BF:
    case CUBLAS_COMPUTE_32F_FAST_TF32:
    case 78: /* CUBLAS_COMPUTE_32F_EMULATED_16BFX9 */
        return is_complex ? CUDA_C_32F : CUDA_R_32F;
    case CUDA_R_64F:
    case CUDA_C_64F:
    case CUBLAS_COMPUTE_64F:
    case CUBLAS_COMPUTE_64F_PEDANTIC:
    case 79: /* CUBLAS_COMPUTE_64F_EMULATED_FIXEDPOINT */
        return is_complex ? CUDA_C_64F : CUDA_R_64F;
    case CUDA_R_32I:
    case CUBLAS_COMPUTE_32I:
    case CUBLAS_COMPUTE_32I_PEDANTIC:
        return CUDA_R_32I;
    default:
        return -1;
    }
}

static const struct kernel *find_kernel(const struct call *call)
{
    for (const struct kernel *it = kernels; it < kernels + KERNEL_COUNT; it++)
        if (it->in == call->a.type && it->in == call->b.type && it->out == call->c.type &&
            (int)it->scale == scale_type(call))
            return it;
    return NULL;
}

static struct scalar take_scalar(cublasHandle_t handle, const void *at, cudaDataType type)
{
    struct scalar scalar = {0};
    size_t size = type == CUDA_R_16F ? 2 : type == CUDA_C_64F ? 16 : type == CUDA_R_64F || type == CUDA_C_32F ? 8 : 4;
    if (handle->pointer_mode == CUBLAS_POINTER_MODE_DEVICE)
        scalar.at = at;
    else
        memcpy(scalar.bytes, at, size);
    return scalar;
}

static uint64_t one_in(cudaDataType type)
{
    bool is_double = type == CUDA_R_64F || type == CUDA_C_64F;
    return type == CUDA_R_32I ? 1 : type == CUDA_R_16F ? 0x3c00 : is_double ? 0x3ff0000000000000 : 0x3f800000;
}

static cublasStatus_t launch(const struct call *call, const struct kernel *kernel, struct product *product)
{
    int64_t threads;
    product->columns = product->n > 2 ? TILE_COLUMNS : 1;
    if (__builtin_mul_overflow((product->m - 1) / TILE_ROWS + 1, (product->n - 1) / product->columns + 1, &threads) ||
        __builtin_mul_overflow(threads, product->count, &threads) || threads > (int64_t)THREADS * INT_MAX)
        return blas_refuse(CUBLAS_STATUS_NOT_SUPPORTED, call->function, "the result has too many elements");
    CUfunction function;
    if (rt_enter() || cuKernelGetFunction(&function, loaded[kernel - kernels]) ||
        cuLaunchKernel(function, (threads - 1) / THREADS + 1, 1, 1, THREADS, 1, 1, 0, call->handle->stream,
                       (void *[]){product}, NULL))
        return CUBLAS_STATUS_EXECUTION_FAILED;
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t multiply(const struct call *call, struct product product)
{
    const struct kernel *kernel = find_kernel(call);
    bool are_known = call->a.type <= CUDA_C_64U && call->b.type <= CUDA_C_64U && call->c.type <= CUDA_C_64U;
    if (!kernel)
        return blas_refuse(are_known ? CUBLAS_STATUS_NOT_SUPPORTED : CUBLAS_STATUS_INVALID_VALUE, call->function,
                           "no product has the types %d, %d and %d and the compute type %d", call->a.type, call->b.type,
                           call->c.type, call->compute);
    if (!product.m || !product.n || !product.count)
        return CUBLAS_STATUS_SUCCESS;
    if (!call->alpha || !call->beta)
        return blas_refuse(CUBLAS_STATUS_INVALID_VALUE, call->function, "alpha or beta is null");
    product.alpha = take_scalar(call->handle, call->alpha, kernel->scale);
    product.beta = take_scalar(call->handle, call->beta, kernel->scale);
    bool reads = product.k && (product.alpha.bytes[0] || product.alpha.bytes[1]);
    if (!reads && !product.alpha.at && !product.beta.bytes[1] && product.beta.bytes[0] == one_in(kernel->scale))
        return CUBLAS_STATUS_SUCCESS;
    if (!product.c.at || (reads && (!product.a.at || !product.b.at)))
        return blas_refuse(CUBLAS_STATUS_INVALID_VALUE, call->function, "a matrix or a vector is null");
    return launch(call, kernel, &product);
}

/* An argument and its least value. A list of them ends with a null name. */
struct bound {
    const char *name;
    int64_t value, least;
};

static cublasStatus_t check(const struct call *call, const struct bound *bounds)
{
    if (!call->handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    if ((unsigned)call->operation_a > CUBLAS_OP_C || (unsigned)call->operation_b > CUBLAS_OP_C)
        return blas_refuse(CUBLAS_STATUS_INVALID_VALUE, call->function, "an operation is not N, T or C");
    for (const struct bound *it = bounds; it->name; it++)
        if (it->value < it->least)
            return blas_refuse(CUBLAS_STATUS_INVALID_VALUE, call->function,
                               "%s is %" PRId64 ", and must be at least %" PRId64, it->name, it->value, it->least);
    return CUBLAS_STATUS_SUCCESS;
}

static int64_t at_least_1(int64_t value)
{
    return value > 1 ? value : 1;
}

static struct operand matrix(const struct call *call, const struct argument *it, cublasOperation_t operation)
{
    bool is_plain = operation == CUBLAS_OP_N;
    return (struct operand){.at = it->at,
                            .row_step = is_plain ? 1 : it->leading,
                            .column_step = is_plain ? it->leading : 1,
                            .batch_step = it->stride,
                            .is_list = call->has_lists,
                            .is_conjugate = operation == CUBLAS_OP_C};
}

/* With a negative increment, the first element lies last. */
static struct operand vector(const struct call *call, const struct argument *it, int64_t length)
{
    return (struct operand){.at = it->at,
                            .first = it->leading < 0 ? (1 - length) * it->leading : 0,
                            .row_step = it->leading,
                            .batch_step = it->stride,
                            .is_list = call->has_lists};
}

static bool is_in_words(const struct call *call, const struct argument *it)
{
    return it->leading % 4 == 0 && (call->has_lists || (uintptr_t)it->at % 4 == 0);
}

static bool suits_integers(const struct call *call)
{
    bool are_transposed = call->operation_a != CUBLAS_OP_N && call->operation_b != CUBLAS_OP_N;
    return is_in_words(call, &call->a) && is_in_words(call, &call->b) &&
           (!are_transposed || (call->m | call->n | call->k | call->c.leading) % 4 == 0);
}

/* One kernel serves for them all. */
static bool is_algorithm(int number)
{
    return (number >= CUBLAS_GEMM_DEFAULT && number <= CUBLAS_GEMM_ALGO23) ||
           (number >= CUBLAS_GEMM_DEFAULT_TENSOR_OP && number <= CUBLAS_GEMM_ALGO15_TENSOR_OP) ||
           number == 999; /* CUBLAS_GEMM_AUTOTUNE */
}

cublasStatus_t blas_gemm(const struct call *call)
{
    cublasStatus_t status =
        check(call, (struct bound[]){
                        {"m", call->m, 0},
                        {"n", call->n, 0},
                        {"k", call->k, 0},
                        {"lda", call->a.leading, at_least_1(call->operation_a == CUBLAS_OP_N ? call->m : call->k)},
                        {"ldb", call->b.leading, at_least_1(call->operation_b == CUBLAS_OP_N ? call->k : call->n)},
                        {"ldc", call->c.leading, at_least_1(call->m)},
                        {"the count of the batch", call->count, 0},
                        {0},
                    });
    if (status)
        return status;
    if (!is_algorithm(call->algorithm))
        return blas_refuse(CUBLAS_STATUS_INVALID_VALUE, call->function, "%d is no algorithm", call->algorithm);
    if (call->c.type == CUDA_R_32I && !suits_integers(call))
        return blas_refuse(CUBLAS_STATUS_NOT_SUPPORTED, call->function,
                           "for integers, A, B, lda and ldb must be multiples of 4; with two transposes, all sizes");
    return multiply(call,
                    (struct product){matrix(call, &call->a, call->operation_a),
                                     matrix(call, &call->b, call->operation_b), matrix(call, &call->c, CUBLAS_OP_N),
                                     .m = call->m, .n = call->n, .k = call->k, .count = call->count});
}

/* NVIDIA's takes increments of 0 and negative sizes, whatever its manual says. */
cublasStatus_t blas_gemv(const struct call *call)
{
    bool is_empty = call->m <= 0 || call->n <= 0;
    cublasStatus_t status = check(call, (struct bound[]){
                                            {"lda", call->a.leading, is_empty ? INT64_MIN : call->m},
                                            {"the count of the batch", call->count, 0},
                                            {0},
                                        });
    if (status || is_empty)
        return status;
    int64_t rows = call->operation_a == CUBLAS_OP_N ? call->m : call->n;
    int64_t columns = call->operation_a == CUBLAS_OP_N ? call->n : call->m;
    return multiply(call, (struct product){matrix(call, &call->a, call->operation_a), vector(call, &call->b, columns),
                                           vector(call, &call->c, rows), .m = rows, .n = 1, .k = columns,
                                           .count = call->count});
}

cublasStatus_t blas_scale(const struct call *call, bool adds)
{
    if (!call->handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    if (call->m <= 0 || (!adds && call->a.leading <= 0))
        return CUBLAS_STATUS_SUCCESS;
    if (!call->alpha)
        return blas_refuse(CUBLAS_STATUS_INVALID_VALUE, call->function, "alpha is null");
    const struct kernel *kernel = find_kernel(call);
    struct product product = {
        .a = vector(call, &call->a, call->m),
        .c = vector(call, &call->c, call->m),
        .alpha = take_scalar(call->handle, call->alpha, kernel->scale),
        .beta.bytes = {adds ? one_in(kernel->scale) : 0},
        .m = call->m,
        .n = 1,
        .k = NO_B,
        .count = 1,
    };
    return launch(call, kernel, &product);
}
