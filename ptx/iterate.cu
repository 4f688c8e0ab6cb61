/* Steps a random number generator in each word: as much arithmetic per byte as the caller likes, with an exact result.
 */
static __device__ void step_word(unsigned *words, unsigned count, unsigned rounds)
{
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count)
        return;
    unsigned word = words[i];
    for (unsigned round = 0; round < rounds; round++) {
        word ^= word << 13;
        word ^= word >> 17;
        word ^= word << 5;
    }
    words[i] = word;
}

extern "C" __global__ void iterate(unsigned *words, unsigned count, unsigned rounds)
{
    step_word(words, count, rounds);
}

/* Also counts each block under the millisecond in which it ends. The first block to find `origin` 0 sets it. */
extern "C" __global__ void iterate_and_note(unsigned *words, unsigned count, unsigned rounds,
                                            unsigned long long *origin, unsigned *blocks, unsigned milliseconds)
{
    step_word(words, count, rounds);
    if (threadIdx.x)
        return;
    unsigned long long now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    unsigned long long first = atomicCAS(origin, 0ULL, now), ms = first && now > first ? (now - first) / 1000000 : 0;
    if (ms < milliseconds)
        atomicAdd(&blocks[ms], 1U);
}
