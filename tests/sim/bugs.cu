/* Kernels with one bug each, for reports.c. They run in 2 blocks of 64 threads, and `words` has 1,001 bytes. */
#include <assert.h>
#include <stdio.h>

#define KERNEL(name) extern "C" __global__ void name(unsigned *words, unsigned zero)

__constant__ unsigned table[4] = {1, 2, 3, 4};
__device__ unsigned counts[8];

KERNEL(one_byte_over)
{
    ((char *)words)[threadIdx.x == 37 && blockIdx.x == 1 ? 1001 : 0] = 1;
}

KERNEL(partly_over)
{
    *words = words[250];
}

KERNEL(before_the_start)
{
    words[(int)zero - 1] = 1;
}

KERNEL(misaligned)
{
    *words = *(unsigned *)((char *)words + 2 + zero);
}

KERNEL(null_pointer)
{
    *(unsigned *)(size_t)zero = 1;
}

KERNEL(store_one)
{
    *words = 1;
}

KERNEL(past_a_variable)
{
    counts[8 + zero] = 1;
}

KERNEL(write_a_constant)
{
    asm volatile("st.u32 [%0], 1;" ::"l"(table));
}

KERNEL(past_shared)
{
    __shared__ unsigned first[64], second[64];
    first[threadIdx.x + 1] = second[threadIdx.x] = zero;
    __syncthreads();
    *words = first[zero] + second[zero];
}

KERNEL(past_dynamic_shared)
{
    extern __shared__ unsigned dynamic[];
    *words = dynamic[zero];
}

KERNEL(past_local)
{
    volatile unsigned own[8];
    own[8 + zero] = 1;
    *words = own[zero];
}

KERNEL(after_free)
{
    unsigned *volatile block = (unsigned *)malloc(8);
    free(block);
    *words = *block;
}

KERNEL(past_malloc)
{
    volatile char *block = (char *)malloc(5);
    block[5 + zero] = 1;
}

static __device__ __noinline__ unsigned descend(unsigned depth, unsigned *words)
{
    return depth ? descend(depth + 1, words) ^ atomicAdd(words, 1) : 0;
}

KERNEL(endless_recursion)
{
    *words = descend(1 + zero, words);
}

KERNEL(bad_function_pointer)
{
    ((void (*)())words)();
}

KERNEL(read_after_write)
{
    __shared__ unsigned values[64];
    values[threadIdx.x] = threadIdx.x;
    words[threadIdx.x] = values[63 - threadIdx.x];
}

KERNEL(write_after_read)
{
    __shared__ unsigned values[64];
    values[threadIdx.x] = threadIdx.x;
    __syncthreads();
    unsigned value = values[threadIdx.x % 32];
    __syncwarp();
    values[threadIdx.x] = value + 1;
    __syncthreads();
    *words = values[zero];
}

KERNEL(inside_a_warp)
{
    __shared__ unsigned values[64];
    values[threadIdx.x] = threadIdx.x;
    words[threadIdx.x] = values[threadIdx.x ^ 1];
}

KERNEL(atomics_before_the_barrier)
{
    __shared__ unsigned total;
    if (threadIdx.x == 0)
        total = 0;
    atomicAdd(&total, 1);
    __syncthreads();
    *words = total;
}

KERNEL(round_a_barrier)
{
    if (threadIdx.x < 16)
        __syncthreads();
    words[threadIdx.x] = 1;
}

KERNEL(two_barriers_in_a_warp)
{
    if (threadIdx.x % 2)
        asm volatile("bar.sync 0; // odd");
    else
        asm volatile("bar.sync 0; // even");
}

KERNEL(too_few_arrive)
{
    asm volatile("bar.sync 1, 96;");
}

KERNEL(a_shuffle_waits_for_a_barrier)
{
    if (threadIdx.x % 32)
        zero = __shfl_sync(0xffffffff, threadIdx.x, 0);
    __syncthreads();
    *words = zero;
}

KERNEL(outside_its_mask)
{
    *words = __ballot_sync(0xffff + zero, 1);
}

KERNEL(a_lock_is_never_given_back)
{
    __shared__ unsigned lock;
    lock = 0;
    __syncthreads();
    while (atomicCAS(&lock, 0, 1))
        continue;
}

KERNEL(wait_for_word)
{
    while (*(volatile unsigned *)words != 1)
        continue;
    words[1] = 2;
}

KERNEL(failed_assertion)
{
    assert(threadIdx.x != 5 + zero);
}

KERNEL(trap)
{
    __trap();
}

KERNEL(print)
{
    if (threadIdx.x + blockIdx.x == 0)
        *words =
            printf("%5d|%-4u|%llx|%c|%s|%.2f|%10.3e|%hd|%%\n", -12, 7U, 1ULL << 40, 'x', "text", 2.5F, 1e-7, 65535);
}
