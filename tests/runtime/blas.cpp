/* cuBLAS. The matrices hold small integers, so every sum is exact in every type and in any order. */
#include "cases.h"

#include <cublas_v2.h>

#include <cmath>
#include <complex>
#include <cstdio>
#include <thread>
#include <vector>

#define GIVES(status, call) EQUAL(call, CUBLAS_STATUS_##status)

using number = std::complex<double>;
static const cublasOperation_t N = CUBLAS_OP_N, T = CUBLAS_OP_T, C = CUBLAS_OP_C;

static bool is_complex(cudaDataType type)
{
    return type == CUDA_C_8I || type == CUDA_C_32F || type == CUDA_C_64F;
}

template <class Part> static void add_bytes(std::vector<char> &bytes, Part part)
{
    bytes.insert(bytes.end(), (char *)&part, (char *)(&part + 1));
}

static std::vector<char> encode(cudaDataType type, const std::vector<number> &values)
{
    std::vector<char> bytes;
    for (number value : values)
        for (int i = 0; i <= is_complex(type); i++) {
            double part = (i ? value.imag() : value.real()) + 0.0;
            if (type == CUDA_R_16F)
                add_bytes(bytes, __double2half(part));
            else if (type == CUDA_R_16BF)
                add_bytes(bytes, __double2bfloat16(part));
            else if (type == CUDA_R_8I || type == CUDA_C_8I)
                add_bytes(bytes, (int8_t)part);
            else if (type == CUDA_R_32I)
                add_bytes(bytes, (int32_t)part);
            else if (type == CUDA_R_32F || type == CUDA_C_32F)
                add_bytes(bytes, (float)part);
            else
                add_bytes(bytes, part);
        }
    return bytes;
}

/* Numbers in managed memory, and their copy on the host. It passes for a pointer of any type. */
struct numbers {
    cudaDataType type;
    std::vector<number> values;
    char *at = nullptr;
    size_t unit;

    numbers(cudaDataType its_type, std::vector<number> its_values) : type(its_type), values(its_values)
    {
        for (number &value : values)
            value = is_complex(type) ? value : value.real();
        std::vector<char> bytes = encode(type, values);
        unit = bytes.size() / values.size();
        OK(cudaMallocManaged((void **)&at, bytes.size()));
        memcpy(at, bytes.data(), bytes.size());
    }

    numbers(const numbers &) = delete;

    ~numbers()
    {
        cudaFree(at);
    }

    template <class Element> operator Element *() const
    {
        return (Element *)at;
    }

    /* Zeros of either sign are the same. */
    bool is_right() const
    {
        OK(cudaDeviceSynchronize());
        std::vector<char> bytes = encode(type, values);
        size_t part = unit / (1 + is_complex(type));
        for (size_t i = 0; i < bytes.size(); i += part) {
            uint64_t got = 0, wanted = 0;
            memcpy(&got, at + i, part);
            memcpy(&wanted, &bytes[i], part);
            if (got != wanted && (wanted || got != 1ULL << (8 * part - 1)))
                return false;
        }
        return true;
    }
};

static std::vector<number> small(size_t count)
{
    static thread_local unsigned state = 1;
    auto next = [] { return (int)((state = state * 1664525 + 1013904223) >> 16 & 3) - 1; };
    std::vector<number> values(count);
    for (number &value : values)
        value = {(double)next(), (double)next()};
    return values;
}

struct handle {
    cublasHandle_t it = nullptr;

    handle()
    {
        GIVES(SUCCESS, cublasCreate(&it));
    }

    ~handle()
    {
        GIVES(SUCCESS, cublasDestroy(it));
    }

    operator cublasHandle_t() const
    {
        return it;
    }
};

/* A batch of products with gaps between columns and between matrices, and what C must hold after it. */
struct problem {
    static const int LD = 44, STRIDE = LD * LD + 4;
    cublasOperation_t op_a, op_b;
    int m, n, k, count;
    numbers a, b, c, alpha, beta;
    void **lists = nullptr;

    problem(cudaDataType in, cudaDataType out, cudaDataType scale, cublasOperation_t of_a, cublasOperation_t of_b,
            int rows = 36, int columns = 11, int matrices = 1)
        : op_a(of_a), op_b(of_b), m(rows), n(columns), k(12), count(matrices), a(in, small(count * STRIDE)),
          b(in, small(count * STRIDE)), c(out, small(count * STRIDE)), alpha(scale, {{2, 1}}), beta(scale, {{-1, 2}})
    {
        OK(cudaMallocManaged((void **)&lists, 3 * count * sizeof *lists));
        for (int i = 0; i < count; i++) {
            lists[i] = a.at + i * STRIDE * a.unit;
            lists[count + i] = b.at + i * STRIDE * b.unit;
            lists[2 * count + i] = c.at + i * STRIDE * c.unit;
        }
    }

    ~problem()
    {
        cudaFree(lists);
    }

    template <class Element> Element **list(int which)
    {
        return (Element **)lists + which * count;
    }

    static number element(const numbers &of, cublasOperation_t op, int matrix, int row, int column)
    {
        number value = of.values[matrix * STRIDE + (op == N ? row + column * LD : column + row * LD)];
        return op == C ? conj(value) : value;
    }

    bool follows(cublasStatus_t status)
    {
        for (int i = 0; i < count * m * n; i++) {
            int matrix = i / (m * n), row = i % m, column = i / m % n;
            number sum = 0, &result = c.values[matrix * STRIDE + row + column * LD];
            for (int j = 0; j < k; j++)
                sum += element(a, op_a, matrix, row, j) * element(b, op_b, matrix, j, column);
            result = alpha.values[0] * sum + (beta.values[0] == 0.0 ? 0 : beta.values[0] * result);
        }
        EQUAL(status, CUBLAS_STATUS_SUCCESS);
        return c.is_right();
    }
};

static const int LD = problem::LD, STRIDE = problem::STRIDE;

template <class X, class Plain, class Batched, class Strided>
static void try_gemms(cudaDataType type, Plain plain, Batched batched, Strided strided)
{
    handle blas;
    for (cublasOperation_t op_a : {N, T, C})
        for (cublasOperation_t op_b : {N, T, C}) {
            problem p(type, type, type, op_a, op_b, 36, op_a == op_b ? 2 : 11);
            MUST(p.follows(plain(blas, op_a, op_b, p.m, p.n, p.k, p.alpha, p.a, LD, p.b, LD, p.beta, p.c, LD)));
        }
    problem p(type, type, type, C, N, 5, 9, 3), q(type, type, type, N, T, 33, 1, 2);
    MUST(p.follows(batched(blas, C, N, p.m, p.n, p.k, p.alpha, p.list<X>(0), LD, p.list<X>(1), LD, p.beta, p.list<X>(2),
                           LD, p.count)));
    MUST(q.follows(strided(blas, N, T, q.m, q.n, q.k, q.alpha, q.a, LD, STRIDE, q.b, LD, STRIDE, q.beta, q.c, LD,
                           STRIDE, q.count)));
}

TEST(gemm_in_each_type_and_form)
{
    try_gemms<float>(CUDA_R_32F, cublasSgemm, cublasSgemmBatched, cublasSgemmStridedBatched);
    try_gemms<double>(CUDA_R_64F, cublasDgemm_64, cublasDgemmBatched_64, cublasDgemmStridedBatched_64);
    try_gemms<__half>(CUDA_R_16F, cublasHgemm, cublasHgemmBatched, cublasHgemmStridedBatched);
    try_gemms<cuComplex>(CUDA_C_32F, cublasCgemm, cublasCgemmBatched, cublasCgemm3mStridedBatched);
    try_gemms<cuDoubleComplex>(CUDA_C_64F, cublasZgemm, cublasZgemmBatched, cublasZgemmStridedBatched);
}

/* x is B's first row, and y is C's first column. */
template <class In, class Out, class Batched, class Strided>
static void try_gemvs(cudaDataType in, cudaDataType out, cudaDataType scale, Batched batched, Strided strided)
{
    handle blas;
    problem p(in, out, scale, N, T, 36, 1, 3), q(in, out, scale, C, T, 7, 1, 2);
    MUST(p.follows(
        batched(blas, N, p.m, p.k, p.alpha, p.list<In>(0), LD, p.list<In>(1), LD, p.beta, p.list<Out>(2), 1, p.count)));
    MUST(q.follows(
        strided(blas, C, q.k, q.m, q.alpha, q.a, LD, STRIDE, q.b, LD, STRIDE, q.beta, q.c, 1, STRIDE, q.count)));
}

TEST(gemv_in_each_type_and_form)
{
    cudaDataType s = CUDA_R_32F, d = CUDA_R_64F, z = CUDA_C_64F, h = CUDA_R_16F, t = CUDA_R_16BF;
    try_gemvs<float, float>(s, s, s, cublasSgemvBatched, cublasSgemvStridedBatched);
    try_gemvs<double, double>(d, d, d, cublasDgemvBatched_64, cublasDgemvStridedBatched_64);
    try_gemvs<cuDoubleComplex, cuDoubleComplex>(z, z, z, cublasZgemvBatched, cublasZgemvStridedBatched);
    try_gemvs<__half, __half>(h, h, s, cublasHSHgemvBatched, cublasHSHgemvStridedBatched);
    try_gemvs<__half, float>(h, s, s, cublasHSSgemvBatched, cublasHSSgemvStridedBatched);
    try_gemvs<__nv_bfloat16, __nv_bfloat16>(t, t, s, cublasTSTgemvBatched, cublasTSTgemvStridedBatched);
    try_gemvs<__nv_bfloat16, float>(t, s, s, cublasTSSgemvBatched, cublasTSSgemvStridedBatched);
    handle blas;
    problem p(CUDA_C_32F, CUDA_C_32F, CUDA_C_32F, C, N, 36, 1);
    MUST(p.follows(cublasCgemv(blas, C, p.k, p.m, p.alpha, p.a, LD, p.b, 1, p.beta, p.c, 1)));
}

TEST(vectors_run_backwards_with_a_negative_increment)
{
    handle blas;
    float one = 1, two = 2;
    numbers a(CUDA_R_32F, {1, 2, 3, 4}), x(CUDA_R_32F, {10, 0, 100}), y(CUDA_R_32F, {5, 6});
    GIVES(SUCCESS, cublasSgemv(blas, N, 2, 2, &one, a, 2, x, -2, &one, y, -1));
    y.values = {245, 136};
    MUST(y.is_right());
    GIVES(SUCCESS, cublasSaxpy(blas, 2, &two, x, -2, y, 1));
    GIVES(SUCCESS, cublasSscal(blas, 1, &two, y, 1));
    GIVES(SUCCESS, cublasSscal(blas, 2, &two, y, -1));
    GIVES(SUCCESS, cublasSaxpy(blas, -1, &two, x, 1, y, 1));
    GIVES(SUCCESS, cublasSgemv(blas, N, 2, 0, &one, a, 2, x, 1, &two, y, 1));
    y.values = {890, 156};
    MUST(y.is_right());
    numbers u(CUDA_C_64F, {{1, 2}}), v(CUDA_C_64F, {{3, 4}});
    GIVES(SUCCESS, cublasZaxpy(blas, 1, u, u, 1, v, 1));
    v.values = {{0, 8}};
    MUST(v.is_right());
}

struct types {
    cudaDataType in, out, scale;
    cublasComputeType_t compute;
};

static const types supported[] = {
    {CUDA_R_16F, CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_16F},
    {CUDA_R_16F, CUDA_R_16F, CUDA_R_32F, CUBLAS_COMPUTE_32F},
    {CUDA_R_16F, CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F},
    {CUDA_R_16BF, CUDA_R_16BF, CUDA_R_32F, CUBLAS_COMPUTE_32F},
    {CUDA_R_16BF, CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F},
    {CUDA_R_8I, CUDA_R_32I, CUDA_R_32I, CUBLAS_COMPUTE_32I},
    {CUDA_R_8I, CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F},
    {CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F},
    {CUDA_R_64F, CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F},
    {CUDA_C_8I, CUDA_C_32F, CUDA_C_32F, CUBLAS_COMPUTE_32F},
    {CUDA_C_32F, CUDA_C_32F, CUDA_C_32F, CUBLAS_COMPUTE_32F},
    {CUDA_C_64F, CUDA_C_64F, CUDA_C_64F, CUBLAS_COMPUTE_64F},
};

static cublasStatus_t gemm_ex(cublasHandle_t blas, problem &p, cublasComputeType_t compute)
{
    return cublasGemmEx(blas, p.op_a, p.op_b, p.m, p.n, p.k, p.alpha, p.a, p.a.type, LD, p.b, p.b.type, LD, p.beta, p.c,
                        p.c.type, LD, compute, CUBLAS_GEMM_DEFAULT);
}

TEST(gemm_ex_in_each_combination_and_pointer_mode)
{
    handle blas;
    for (const types &it : supported) {
        problem p(it.in, it.out, it.scale, T, N), q(it.in, it.out, it.scale, T, N, 8, 4, 2),
            r(it.in, it.out, it.scale, T, N, 4, 16, 3);
        GIVES(SUCCESS, cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE));
        EQUAL(p.follows(gemm_ex(blas, p, it.compute)) ? -1 : &it - supported, -1);
        GIVES(SUCCESS, cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_HOST));
        EQUAL(q.follows(cublasGemmBatchedEx(blas, T, N, q.m, q.n, q.k, q.alpha, q.list<void>(0), it.in, LD,
                                            q.list<void>(1), it.in, LD, q.beta, q.list<void>(2), it.out, LD, q.count,
                                            it.compute, CUBLAS_GEMM_DEFAULT_TENSOR_OP))
                  ? -1
                  : &it - supported,
              -1);
        EQUAL(r.follows(cublasGemmStridedBatchedEx_64(blas, T, N, r.m, r.n, r.k, r.alpha, r.a, it.in, LD, STRIDE, r.b,
                                                      it.in, LD, STRIDE, r.beta, r.c, it.out, LD, STRIDE, r.count,
                                                      it.compute, CUBLAS_GEMM_DEFAULT))
                  ? -1
                  : &it - supported,
              -1);
    }
    problem p(CUDA_R_16F, CUDA_R_32F, CUDA_R_32F, N, N), q(CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, N, N, 8, 8, 3);
    MUST(p.follows(cublasSgemmEx(blas, N, N, p.m, p.n, p.k, p.alpha, p.a, p.a.type, LD, p.b, p.b.type, LD, p.beta, p.c,
                                 p.c.type, LD)));
    cublasOperation_t ops[] = {N, N};
    int sizes[] = {8, 8}, k[] = {q.k, q.k}, ld[] = {LD, LD}, counts[] = {1, 2};
    float alpha[] = {2, 2}, beta[] = {-1, -1};
    MUST(q.follows(cublasSgemmGroupedBatched(blas, ops, ops, sizes, sizes, k, alpha, q.list<float>(0), ld,
                                             q.list<float>(1), ld, beta, q.list<float>(2), ld, 2, counts)));
}

TEST(a_zero_scalar_leaves_its_matrices_unread)
{
    handle blas;
    float zero = 0, one = 1, two = 2;
    numbers ones(CUDA_R_32F, {1, 1, 1, 1}), bad(CUDA_R_32F, {NAN, NAN, NAN, NAN}), c(CUDA_R_32F, bad.values);
    GIVES(SUCCESS, cublasSgemm(blas, N, N, 2, 2, 2, &one, ones, 2, ones, 2, &zero, c, 2));
    GIVES(SUCCESS, cublasSgemm(blas, N, N, 2, 2, 2, &zero, bad, 2, bad, 2, &two, c, 2));
    GIVES(SUCCESS, cublasSgemm(blas, N, N, 2, 2, 0, &one, nullptr, 2, nullptr, 2, &two, c, 2));
    c.values = {8, 8, 8, 8};
    MUST(c.is_right());
    GIVES(SUCCESS, cublasSgemv(blas, N, 2, 2, &one, ones, 2, ones, 1, &zero, bad, 1));
    GIVES(SUCCESS, cublasSaxpy(blas, 1, &zero, (float *)bad + 3, 1, bad, 1));
    GIVES(SUCCESS, cublasSscal(blas, 2, &zero, (float *)bad + 1, 1));
    OK(cudaDeviceSynchronize());
    float *y = bad;
    MUST(y[0] == 2 && y[1] == 0 && std::isnan(y[2]));
}

TEST(bad_arguments_are_refused)
{
    handle blas;
    float one = 1;
    numbers x(CUDA_R_32F, small(256)), y(CUDA_R_32F, small(256));
    GIVES(NOT_INITIALIZED, cublasSgemm(nullptr, N, N, 4, 4, 4, &one, x, 4, x, 4, &one, y, 4));
    GIVES(INVALID_VALUE, cublasSgemm(blas, CUBLAS_OP_CONJG, N, 4, 4, 4, &one, x, 4, x, 4, &one, y, 4));
    GIVES(INVALID_VALUE, cublasSgemm(blas, N, N, -1, 4, 4, &one, x, 4, x, 4, &one, y, 4));
    GIVES(INVALID_VALUE, cublasSgemm(blas, N, N, 4, 4, -1, &one, x, 4, x, 4, &one, y, 4));
    GIVES(INVALID_VALUE, cublasSgemm(blas, N, N, 4, 4, 2, &one, x, 3, x, 4, &one, y, 4));
    GIVES(INVALID_VALUE, cublasSgemm(blas, T, N, 2, 4, 4, &one, x, 3, x, 4, &one, y, 4));
    GIVES(INVALID_VALUE, cublasSgemm(blas, N, T, 4, 4, 2, &one, x, 4, x, 3, &one, y, 4));
    GIVES(INVALID_VALUE, cublasSgemm(blas, N, N, 4, 4, 4, &one, x, 4, x, 4, &one, y, 3));
    GIVES(INVALID_VALUE, cublasSgemm(blas, N, N, 0, 4, 4, &one, x, 0, x, 4, &one, y, 1));
    GIVES(INVALID_VALUE, cublasSgemm(blas, N, N, 4, 4, 4, nullptr, x, 4, x, 4, &one, y, 4));
    GIVES(INVALID_VALUE, cublasSgemm(blas, N, N, 4, 4, 4, &one, x, 4, x, 4, nullptr, y, 4));
    GIVES(SUCCESS, cublasSgemm(blas, N, N, 0, 4, 4, &one, nullptr, 1, nullptr, 4, &one, nullptr, 1));
    GIVES(INVALID_VALUE, cublasSgemmStridedBatched(blas, N, N, 4, 4, 4, &one, x, 4, 0, x, 4, 0, &one, y, 4, 16, -1));
    GIVES(SUCCESS, cublasSgemmStridedBatched(blas, N, N, 4, 4, 4, &one, x, 4, 0, x, 4, 0, &one, y, 4, 16, 0));
    GIVES(INVALID_VALUE, cublasSgemv(blas, T, 4, 2, &one, x, 3, x, 1, &one, y, 1));
    GIVES(SUCCESS, cublasSgemm(blas, N, N, 4, 4, 0, &one, nullptr, 4, nullptr, 4, &one, nullptr, 4));
    GIVES(SUCCESS, cublasSgemv(blas, N, 0, 4, &one, x, 0, x, 1, &one, y, 1));
    GIVES(INVALID_VALUE, cublasSgemm(blas, N, N, 4, 4, 4, &one, nullptr, 4, x, 4, &one, y, 4));
    GIVES(INVALID_VALUE, cublasSgemm(blas, N, N, 4, 4, 4, &one, x, 4, x, 4, &one, nullptr, 4));
    auto with_types = [&](cudaDataType in, cudaDataType out, cublasComputeType_t compute, int ld, int algorithm = -1) {
        return cublasGemmEx(blas, T, N, 4, 4, 4, &one, x, in, ld, x, in, ld, &one, y, out, 4, compute,
                            (cublasGemmAlgo_t)algorithm);
    };
    GIVES(NOT_SUPPORTED, with_types(CUDA_R_32F, CUDA_R_16F, CUBLAS_COMPUTE_32F, 4));
    GIVES(NOT_SUPPORTED, with_types(CUDA_R_16BF, CUDA_R_16BF, CUBLAS_COMPUTE_16F, 4));
    GIVES(NOT_SUPPORTED, with_types(CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_64F, 4));
    GIVES(NOT_SUPPORTED, with_types(CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I, 5));
    GIVES(INVALID_VALUE, with_types(CUDA_R_8F_E4M3, CUDA_R_32F, CUBLAS_COMPUTE_32F, 4));
    GIVES(INVALID_VALUE, with_types(CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F, 4, 1000));
    MUST(y.is_right());
}

TEST(handles_have_settings)
{
    handle blas;
    cublasPointerMode_t pointer_mode;
    cublasMath_t math;
    cudaStream_t stream;
    numbers room(CUDA_R_32F, small(1024));
    int version, major;
    GIVES(SUCCESS, cublasGetPointerMode(blas, &pointer_mode));
    GIVES(SUCCESS, cublasGetStream(blas, &stream));
    MUST(pointer_mode == CUBLAS_POINTER_MODE_HOST && !stream);
    GIVES(SUCCESS, cublasSetMathMode(blas, CUBLAS_TF32_TENSOR_OP_MATH));
    GIVES(SUCCESS, cublasGetMathMode(blas, &math));
    EQUAL(math, CUBLAS_TF32_TENSOR_OP_MATH);
    GIVES(INVALID_VALUE, cublasSetSmCountTarget(blas, -1));
    GIVES(SUCCESS, cublasSetWorkspace(blas, room, 4096));
    GIVES(SUCCESS, cublasSetWorkspace(blas, nullptr, 0));
    GIVES(NOT_INITIALIZED, cublasSetStream(nullptr, nullptr));
    GIVES(NOT_INITIALIZED, cublasDestroy(nullptr));
    GIVES(SUCCESS, cublasGetVersion(blas, &version));
    GIVES(SUCCESS, cublasGetProperty(MAJOR_VERSION, &major));
    MUST(major == CUBLAS_VER_MAJOR && version / 10000 == major);
    MUST(!strcmp(cublasGetStatusName(CUBLAS_STATUS_ALLOC_FAILED), "CUBLAS_STATUS_ALLOC_FAILED"));
    MUST(*cublasGetStatusString(CUBLAS_STATUS_LICENSE_ERROR));
}

TEST(vectors_and_matrices_are_transferred)
{
    float host[6] = {1, 2, 3, 4, 5, 6}, back[4] = {};
    numbers device(CUDA_R_32F, {0, 0, 0, 0, 0, 0});
    GIVES(SUCCESS, cublasSetMatrix(2, 2, 4, host, 3, device, 2));
    GIVES(SUCCESS, cublasSetVectorAsync(2, 4, host, 5, (float *)device + 4, 1, nullptr));
    device.values = {1, 2, 4, 5, 1, 6};
    MUST(device.is_right());
    GIVES(SUCCESS, cublasGetVector(2, 4, device, 3, back, 2));
    MUST(back[0] == 1 && back[1] == 0 && back[2] == 5);
    GIVES(INVALID_VALUE, cublasSetVector(2, 4, host, 0, device, 1));
    GIVES(INVALID_VALUE, cublasGetMatrix(-1, 2, 4, device, 2, back, 2));
}

TEST(products_are_captured_while_another_thread_runs_its_own)
{
    handle blas;
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    problem p(CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, N, N), q(CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, T, T);
    cublasHandle_t other = nullptr;
    cublasStatus_t status = CUBLAS_STATUS_INTERNAL_ERROR;
    OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    GIVES(SUCCESS, cublasCreate(&other));
    GIVES(SUCCESS, cublasSetStream(other, cudaStreamPerThread));
    GIVES(SUCCESS, cublasSetStream(blas, stream));
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
    GIVES(SUCCESS, gemm_ex(blas, p, CUBLAS_COMPUTE_32F_FAST_TF32));
    std::thread([&] {
        OK(cudaSetDevice(0));
        status = gemm_ex(other, q, CUBLAS_COMPUTE_32F_PEDANTIC);
        OK(cudaStreamSynchronize(cudaStreamPerThread));
    }).join();
    OK(cudaStreamEndCapture(stream, &graph));
    MUST(q.follows(status) && p.c.is_right());
    OK(cudaGraphInstantiate(&exec, graph, 0));
    for (int round = 0; round < 2; round++)
        MUST(p.follows((cublasStatus_t)cudaGraphLaunch(exec, stream)));
    GIVES(SUCCESS, cublasDestroy(other));
}
