/* More kernels for pairs.c, in which an undefined value decides something unless `is_right`. See pairs.cu. */
#include "pairs.cuh"

#include <cuda_fp16.h>
#include <mma.h>
#include <stdio.h>

#define T threadIdx.x
#define UNWRITTEN(i) words[2048 + (i)]
#define OWN (128 * blockIdx.x + T)

/* The compiler cannot make a selection of this, nor know the value. */
static __device__ void decide(unsigned *words, bool holds)
{
    if (holds)
        asm volatile("red.max.u32 [%0], 1;" ::"l"(&RESULT) : "memory");
    else
        asm volatile("red.or.b32 [%0], 2;" ::"l"(&RESULT) : "memory");
}

static __device__ unsigned opaque(unsigned value)
{
    asm volatile("" : "+r"(value));
    return value;
}

KERNEL(branch_on_global)
{
    decide(words, words[is_right ? T : 2048 + T] != 12345);
}

KERNEL(address_from_global)
{
    conclude(words, words[UNWRITTEN(T) & (is_right ? 0 : 0xff)] < 256);
}

KERNEL(sum_over_a_tile_that_is_partly_filled)
{
    __shared__ float tile[128];
    if (T < 100 || is_right)
        tile[T] = T < 100;
    __syncthreads();
    float sum = 0;
    for (int i = 0; i < 128; i++)
        sum += tile[i];
    decide(words, sum == 100);
}

KERNEL(local_array)
{
    unsigned values[8];
    for (unsigned i = 0; i < words[7] + is_right; i++)
        values[i] = words[i];
    decide(words, values[words[T % 8]] == T % 8);
}

KERNEL(shuffle_from_an_absent_lane)
{
    if (T >= 16)
        return;
    unsigned other = __shfl_down_sync(0xffff, T, 8);
    if (T < 8 || !is_right)
        decide(words, other == T + 8);
}

KERNEL(reduction_over_lanes_that_hold_nothing)
{
    unsigned sum = words[T % 32 < 8 ? 1 : 2048 + T];
    for (unsigned step = is_right ? 4 : 8; step; step /= 2)
        sum += __shfl_down_sync(~0U, sum, step);
    if (T % 32 == 0)
        decide(words, sum == 8);
}

KERNEL(ballot_of_some_lanes)
{
    unsigned ballot = __ballot_sync(~0U, words[T % 32 < 8 ? 1 : 2048 + T] == 1);
    decide(words, (ballot & (is_right ? 0xff : 0x1ff)) == 0xff);
}

KERNEL(selection)
{
    unsigned chosen;
    asm("{ .reg .pred p; setp.ne.u32 p, %3, 0; selp.b32 %0, %1, %2, p; }"
        : "=r"(chosen)
        : "r"(T), "r"(UNWRITTEN(T)), "r"(is_right));
    decide(words, chosen == T);
}

KERNEL(undefined_guard)
{
    unsigned value = 5;
    asm("{ .reg .pred p; setp.eq.u32 p, %1, 77; @p mov.u32 %0, 6; }" : "+r"(value) : "r"(words[is_right ? 1 : 2048]));
    decide(words, value == 5);
}

KERNEL(product_with_zero)
{
    float beta = is_right ? 0 : 0.5f;
    decide(words, fmaf(beta, __uint_as_float(UNWRITTEN(T)), 3) + (double)beta * UNWRITTEN(T) == 3);
}

KERNEL(integer_arithmetic)
{
    unsigned long long wide = UNWRITTEN(T) * (unsigned long long)opaque(is_right ? 0 : 1000003) + 17;
    decide(words, (wide / 3 + 1) % 1000 != 777);
}

KERNEL(comparison_that_the_defined_bits_decide)
{
    decide(words, opaque(UNWRITTEN(T) & 0xff) < (is_right ? 256 : 255));
}

KERNEL(one_of_two_halves)
{
    unsigned short *own = (unsigned short *)&UNWRITTEN(OWN);
    own[0] = 0x3c00;
    __half2 pair;
    *(unsigned *)&pair = *(volatile unsigned *)own;
    pair = __hfma2(pair, pair, pair);
    decide(words, __half2float(is_right ? pair.x : pair.y) == 2);
}

KERNEL(bit_field)
{
    volatile unsigned *own = &UNWRITTEN(OWN);
    *own = (*own & ~0x1cU) | 5 << 2;
    decide(words, (*own >> 2 & (is_right ? 7 : 15)) == 5);
}

KERNEL(padding_of_a_struct)
{
    __shared__ uint2 items[128];
    unsigned *own = &UNWRITTEN(2 * OWN);
    *(char *)own = 7;
    own[1] = 8;
    asm volatile("" ::: "memory");
    items[T] = *(uint2 *)own;
    __syncthreads();
    decide(words, ((volatile signed char *)&items[T ^ 1])[!is_right] + items[T ^ 1].y == 15);
}

KERNEL(counter_that_is_not_zeroed)
{
    __shared__ unsigned count;
    if (T == 0 && is_right)
        count = 0;
    __syncthreads();
    conclude(words, words[atomicAdd(&count, 1) % 128] < 128);
}

KERNEL(atomics_that_define)
{
    unsigned *own = &UNWRITTEN(2 * OWN);
    atomicExch(own, 4);
    atomicAnd(own + 1, is_right ? 0xff00 : 0xff01);
    decide(words, atomicAdd(own, 0) + atomicOr(own + 1, 0) % 256 == 4);
}

/* Two threads each set a byte of a word through a compare-and-swap. */
KERNEL(bytes_through_their_word)
{
    unsigned *word = &UNWRITTEN(OWN / 2), shift = T % 2 * 8, old = *(volatile unsigned *)word, assumed;
    do {
        assumed = old;
        old = atomicCAS(word, assumed, (assumed & ~(0xff << shift)) | 7 << shift);
    } while (old != assumed);
    __syncthreads();
    decide(words, ((volatile char *)word)[is_right ? T % 2 : 2] == 7);
}

KERNEL(lock_that_is_not_zeroed)
{
    if (is_right)
        UNWRITTEN(OWN) = 0;
    decide(words, atomicCAS(&UNWRITTEN(OWN), 0, 1) == 0);
}

static __device__ __noinline__ uint2 swapped(unsigned a, unsigned b)
{
    return make_uint2(b, a);
}

KERNEL(through_a_call)
{
    uint2 pair = swapped(UNWRITTEN(T), T);
    decide(words, (is_right ? pair.x : pair.y) == T);
}

KERNEL(across_a_call)
{
    unsigned kept = opaque(words[is_right ? T : 2048 + T]);
    decide(words, swapped(UNWRITTEN(T), 0).x + kept == T);
}

KERNEL(block_of_the_heap)
{
    if (T)
        return;
    volatile unsigned *block = (unsigned *)malloc(8);
    block[0] = 3;
    decide(words, block[!is_right] == 3);
    free((void *)block);
}

KERNEL(through_an_asynchronous_copy)
{
    __shared__ volatile unsigned tile[128];
    copy_word(&tile[T], &words[T < 64 ? T : 2048 + T]);
    asm volatile("cp.async.wait_all;" ::: "memory");
    if (T < 64 || !is_right)
        decide(words, tile[T] == T);
}

/* The last 8 rows of A are not filled, and so those of the product mean nothing. */
KERNEL(rows_of_a_product)
{
    using namespace nvcuda::wmma;
    __shared__ alignas(32) __half a[256], b[256];
    __shared__ alignas(32) float c[256];
    a[T] = b[T] = b[128 + T] = 1;
    __syncthreads();
    if (T < 32) {
        fragment<matrix_a, 16, 16, 16, __half, row_major> of_a;
        fragment<matrix_b, 16, 16, 16, __half, row_major> of_b;
        fragment<accumulator, 16, 16, 16, float> sums;
        fill_fragment(sums, 0);
        load_matrix_sync(of_a, a, 16);
        load_matrix_sync(of_b, b, 16);
        mma_sync(sums, of_a, of_b, sums);
        store_matrix_sync(c, sums, 16, mem_row_major);
    }
    __syncthreads();
    decide(words, c[T + !is_right] == 16);
}

KERNEL(row_of_a_loaded_matrix)
{
    __shared__ alignas(16) unsigned rows[32];
    if (T < 28)
        rows[T] = 0x10001;
    __syncthreads();
    unsigned word;
    asm volatile("ldmatrix.sync.aligned.m8n8.x1.trans.shared.b16 {%0}, [%1];"
                 : "=r"(word)
                 : "r"(in_shared(&rows[T % 8 * 4]))
                 : "memory");
    decide(words, (word >> (is_right ? 0 : 16) & 0xffff) == 1);
}

KERNEL(printed)
{
    if (OWN == 0)
        printf("%.0u", words[is_right ? 0 : 2048]);
    conclude(words, true);
}
