/* What the kernels of pairs.c share. */
#pragma once

#define KERNEL(name) extern "C" __global__ void name(unsigned *words, unsigned is_right)
#define RESULT words[2047]

static __device__ unsigned in_shared(const volatile void *pointer)
{
    return __cvta_generic_to_shared((const void *)pointer);
}

static __device__ void conclude(unsigned *words, bool holds)
{
    atomicMax(&RESULT, holds ? 1 : 2);
}

static __device__ void copy_word(volatile unsigned *to, const unsigned *from)
{
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4; cp.async.commit_group;" ::"r"(in_shared(to)), "l"(from)
                 : "memory");
}
