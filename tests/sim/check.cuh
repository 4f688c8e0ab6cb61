/* Kernels that check themselves. kernels.c runs each in 4 blocks of 128 threads, with 4 KiB of dynamic shared memory.
 */
#pragma once

struct shared_state {
    unsigned failed_line, checks;
    unsigned zero; /* that the compiler cannot see through */
    unsigned unused;
    unsigned words[4096]; /* 0 at first */
};

enum { BLOCKS = 4, THREADS = 128 };

#define KERNEL(name) extern "C" __global__ void name(shared_state *state)

static __device__ void check_at(shared_state *state, bool holds, unsigned line)
{
    atomicAdd(&state->checks, 1);
    if (!holds)
        atomicMax(&state->failed_line, line);
}

#define EXPECT(state, condition) check_at(state, condition, __LINE__)
