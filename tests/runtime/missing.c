/* Where our libraries differ from NVIDIA's: what they lack, and what the simulator finds in their kernels. */
#include "cases.h"

#include <cublasLt.h>
#include <cublas_v2.h>

#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

static FILE *reports;

static void keep_reports(void)
{
    reports = tmpfile();
    MUST(reports && dup2(fileno(reports), STDERR_FILENO) == STDERR_FILENO);
}

static int count_reports(const char *words)
{
    char line[500];
    int count = 0;
    MUST(fseek(reports, 0, SEEK_SET) == 0);
    while (fgets(line, sizeof line, reports))
        count += strstr(line, words) != NULL;
    return count;
}

TEST(a_missing_function_fails_and_names_itself_once)
{
    char name[32];
    cublasHandle_t blas;
    cublasLtHandle_t lt;
    float norm;
    keep_reports();
    snprintf(name, sizeof name, "libcublasLt.so.%d", CUBLAS_VER_MAJOR);
    __typeof__(cublasLtCreate) *create_lt = dlsym(dlopen(name, RTLD_NOW), "cublasLtCreate");
    EQUAL(cublasCreate(&blas), CUBLAS_STATUS_SUCCESS);
    for (int round = 0; round < 2; round++) {
        FAILS(NotSupported, cudaGraphicsUnregisterResource(NULL));
        EQUAL(cublasSnrm2(blas, 0, NULL, 1, &norm), CUBLAS_STATUS_NOT_SUPPORTED);
        EQUAL(create_lt(&lt), CUBLAS_STATUS_NOT_SUPPORTED);
    }
    EQUAL(count_reports("does not model cudaGraphicsUnregisterResource"), 1);
    EQUAL(count_reports("does not model cublasSnrm2"), 1);
    EQUAL(count_reports("does not model cublasLtCreate"), 1);
    EQUAL(cublasDestroy(blas), CUBLAS_STATUS_SUCCESS);
}

TEST(a_product_names_a_bad_argument_and_has_its_overrun_found)
{
    cublasHandle_t blas;
    float *a, *c, one = 1, zero = 0;
    keep_reports();
    OK(cudaMalloc((void **)&a, 16 * sizeof *a));
    OK(cudaMalloc((void **)&c, 15 * sizeof *c));
    OK(cudaMemset(a, 0, 16 * sizeof *a));
    EQUAL(cublasCreate(&blas), CUBLAS_STATUS_SUCCESS);
    EQUAL(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, 4, 4, 4, &one, a, 3, a, 4, &zero, c, 4),
          CUBLAS_STATUS_INVALID_VALUE);
    EQUAL(count_reports("cublasSgemm_v2: lda is 3, and must be at least 4"), 1);
    EQUAL(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, 4, 4, 4, &one, a, 4, a, 4, &zero, c, 4), CUBLAS_STATUS_SUCCESS);
    FAILS(IllegalAddress, cudaDeviceSynchronize());
    EQUAL(count_reports("in kernel cublas_float"), 1);
    EQUAL(cublasDestroy(blas), CUBLAS_STATUS_SUCCESS);
}
