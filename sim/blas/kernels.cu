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
    __builtin_assume(__isGlobal(start));
    return start + it.first + row * it.row_step + column * it.column_step;
}

/* Neither A nor B is read if alpha is 0, nor C if beta is. Only SCAL multiplies by 0, and so keeps a NaN. */
template <class In, class Out, class Scale, int TILE> __device__ void compute(const product &p)
{
    int64_t thread = (int64_t)blockIdx.x * blockDim.x + threadIdx.x, tiles = (p.n + TILE - 1) / TILE;
    int64_t row = thread % p.m, column = thread / p.m % tiles * TILE, matrix = thread / p.m / tiles;
    if (matrix >= p.count)
        return;
    auto alpha = widen(read<Scale>(p.alpha)), beta = widen(read<Scale>(p.beta));
    using Sum = decltype(alpha);
    Sum sums[TILE] = {};

    bool is_scal = p.k == NO_B && is_zero(beta);
    if (p.k && (!is_zero(alpha) || is_scal)) {
        const In *a = element<In>(p.a, matrix, row, 0), *b[TILE];
        if (p.k != NO_B) {
#pragma unroll
            for (int j = 0; j < TILE; j++) /* past the edge, the last column is computed again and not stored */
                b[j] = element<In>(p.b, matrix, 0, min(column + j, p.n - 1));
#pragma unroll 1
            for (int64_t i = 0; i < p.k; i++, a += p.a.column_step) {
                Sum left = conjugate_if(p.a.is_conjugate, Sum(widen(*a)));
#pragma unroll
                for (int j = 0; j < TILE; b[j++] += p.b.row_step)
                    sums[j] = multiply_add(left, conjugate_if(p.b.is_conjugate, Sum(widen(*b[j]))), sums[j]);
            }
        } else {
            sums[0] = widen(*a);
        }
    }

    Out *c = element<Out>(p.c, matrix, row, column);
#pragma unroll
    for (int j = 0; j < TILE; j++, c += p.c.column_step)
        if (column + j < p.n)
            store(c, multiply_add(alpha, sums[j], is_zero(beta) ? Sum{} : multiply_add(beta, Sum(widen(*c)), Sum{})));
}

} // namespace

#define DEFINE(name, In, Out, Scale)                          \
    extern "C" __global__ void cublas_##name(const product p) \
    {                                                         \
        if (p.tile == 1)                                      \
            compute<In, Out, Scale, 1>(p);                    \
        else                                                  \
            compute<In, Out, Scale, WIDE_TILE>(p);            \
    }

PRODUCT_KERNELS(DEFINE)
