/*
 * The kernels of all products. They are written for the simulator, where a load costs several times what arithmetic
 * does, and a barrier more still. Each sum runs in the order of k, so a result does not depend on the shape around it.
 */
#include "product.h"

namespace
{

template <class T> struct alignas(2 * sizeof(T)) complex {
    T x, y;
};

struct R_16F {
    uint16_t bits;
};

struct R_16BF {
    uint16_t bits;
};

using R_8I = int8_t;
using R_32I = int32_t;
using R_32F = float;
using R_64F = double;
using C_8I = complex<int8_t>;
using C_32F = complex<float>;
using C_64F = complex<double>;

/* Arithmetic is in floats at least, and integers wrap. */
template <class T> __device__ T widen(T value)
{
    return value;
}

__device__ float widen(R_16F half)
{
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half.bits));
    return value;
}

__device__ float widen(R_16BF half)
{
    return __uint_as_float(half.bits << 16);
}

__device__ uint32_t widen(R_32I value)
{
    return value;
}

__device__ C_32F widen(C_8I value)
{
    return {(float)value.x, (float)value.y};
}

template <class T, class Sum> __device__ void store(T *to, Sum value)
{
    *to = value;
}

__device__ void store(R_16F *to, float value)
{
    R_16F half;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half.bits) : "f"(value));
    *to = half;
}

__device__ void store(R_16BF *to, float value)
{
    uint32_t bits = __float_as_uint(value);
    to->bits = value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

template <class T> __device__ T multiply_add(T a, T b, T sum)
{
    return a * b + sum;
}

template <class T> __device__ complex<T> multiply_add(complex<T> a, complex<T> b, complex<T> sum)
{
    return {a.x * b.x + (sum.x - a.y * b.y), a.x * b.y + (sum.y + a.y * b.x)};
}

template <class T> __device__ bool is_zero(T value)
{
    return value == 0;
}

template <class T> __device__ bool is_zero(complex<T> value)
{
    return value.x == 0 && value.y == 0;
}

template <class T> __device__ T conjugate_if(bool, T value)
{
    return value;
}

template <class T> __device__ complex<T> conjugate_if(bool is_conjugate, complex<T> value)
{
    return {value.x, is_conjugate ? -value.y : value.y};
}

template <class T> __device__ T read(const scalar &it)
{
    T value;
    memcpy(&value, it.bytes, sizeof value);
    return it.at ? *(const T *)it.at : value;
}

template <class T> __device__ T *element(const operand &it, int64_t matrix, int64_t row, int64_t column)
{
    T *start = it.is_list ? ((T *const *)it.at)[matrix] : (T *)it.at + matrix * it.batch_step;
    return start + it.first + row * it.row_step + column * it.column_step;
}

template <class Sum, class T> __device__ Sum load(const T *at, bool is_conjugate = false)
{
    __builtin_assume(__isGlobal(at));
    return conjugate_if(is_conjugate, Sum(widen(*at)));
}

/*
 * A thread's rows lie a quarter of the matrix apart, so that a warp's are neighbours. Past an edge, it computes the
 * last row or column again and does not store it.
 *
 * Neither A nor B is read if alpha is 0, nor C if beta is. Only SCAL multiplies by 0, and so keeps a NaN.
 */
template <class In, class Out, class Scale, int COLUMNS> __device__ void compute(const product &p)
{
    int64_t thread = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
    int64_t down = (p.m + TILE_ROWS - 1) / TILE_ROWS, across = (p.n + COLUMNS - 1) / COLUMNS;
    int64_t row = thread % down, column = thread / down % across * COLUMNS, matrix = thread / down / across;
    if (matrix >= p.count)
        return;
    auto alpha = widen(read<Scale>(p.alpha)), beta = widen(read<Scale>(p.beta));
    using Sum = decltype(alpha);
    Sum sums[TILE_ROWS][COLUMNS] = {};

    if (p.k && (!is_zero(alpha) || (p.k == NO_B && is_zero(beta)))) {
        const In *a[TILE_ROWS], *b[COLUMNS];
        for (int i = 0; i < TILE_ROWS; i++) {
            a[i] = element<In>(p.a, matrix, min(row + i * down, p.m - 1), 0);
            if (p.k == NO_B)
                sums[i][0] = load<Sum>(a[i]);
        }
        for (int j = 0; j < COLUMNS; j++)
            b[j] = element<In>(p.b, matrix, 0, min(column + j, p.n - 1));
#pragma unroll 1
        for (int64_t step = 0; step < p.k; step++) {
            Sum right[COLUMNS];
            for (int j = 0; j < COLUMNS; b[j++] += p.b.row_step)
                right[j] = load<Sum>(b[j], p.b.is_conjugate);
            for (int i = 0; i < TILE_ROWS; a[i++] += p.a.column_step) {
                Sum left = load<Sum>(a[i], p.a.is_conjugate);
                for (int j = 0; j < COLUMNS; j++)
                    sums[i][j] = multiply_add(left, right[j], sums[i][j]);
            }
        }
    }

#pragma unroll
    for (int i = 0; i < TILE_ROWS; i++, row += down) {
        Out *c = element<Out>(p.c, matrix, row, column);
#pragma unroll
        for (int j = 0; j < COLUMNS; j++, c += p.c.column_step)
            if (row < p.m && column + j < p.n) {
                Sum old = is_zero(beta) ? Sum{} : multiply_add(beta, load<Sum>(c), Sum{});
                __builtin_assume(__isGlobal(c));
                store(c, multiply_add(alpha, sums[i][j], old));
            }
    }
}

} // namespace

#define DEFINE(name, In, Out, Scale)                          \
    extern "C" __global__ void cublas_##name(const product p) \
    {                                                         \
        if (p.columns == 1)                                   \
            compute<In, Out, Scale, 1>(p);                    \
        else                                                  \
            compute<In, Out, Scale, TILE_COLUMNS>(p);         \
    }

PRODUCT_KERNELS(DEFINE)
