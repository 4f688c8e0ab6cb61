/* Tiny kernels for chains. Each one's result depends on all before it. */

extern "C" __global__ void chain_step(unsigned *word, unsigned value)
{
    if (blockIdx.x == 0 && threadIdx.x == 0)
        *word = *word * 31 + value;
}

/* The least that a kernel can do to a word: it does not wait for the old value. */
extern "C" __global__ void chain_add(unsigned *word, unsigned value)
{
    if (blockIdx.x == 0 && threadIdx.x == 0)
        atomicAdd(word, value);
}

/* Also depends on the grid and the block: words past the last thread stay as they are. */
extern "C" __global__ void chain_mix(unsigned *to, const unsigned *from, unsigned count, unsigned long long salt)
{
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        to[i] = to[i] * 33 + (from[i] ^ (unsigned)(salt >> i % 32)) + threadIdx.x;
}

/* A step that is busy for a while before it needs the word, which GPUC_LAUNCH_PROGRAMMATIC lets it do early. */
extern "C" __global__ void chain_overlap(unsigned *word, unsigned value, long long cycles)
{
    for (long long start = clock64(); clock64() - start < cycles / 2;)
        continue;
#if __CUDA_ARCH__ >= 900
    cudaGridDependencySynchronize();
    cudaTriggerProgrammaticLaunchCompletion();
#endif
    unsigned old = *word;
    for (long long start = clock64(); clock64() - start < cycles / 2;)
        continue;
    *word = old * 31 + value;
}

/* chain_step, for programmatic launches. */
extern "C" __global__ void chain_dependent(unsigned *word, unsigned value)
{
#if __CUDA_ARCH__ >= 900
    cudaTriggerProgrammaticLaunchCompletion();
    cudaGridDependencySynchronize();
#endif
    if (blockIdx.x == 0 && threadIdx.x == 0)
        *word = *word * 31 + value;
}

/* Counts itself in, lets the next kernel start, and notes how many had begun after some cycles. */
extern "C" __global__ void chain_witness(unsigned *begun, unsigned *seen, long long cycles)
{
    atomicAdd(begun, 1U);
#if __CUDA_ARCH__ >= 900
    cudaTriggerProgrammaticLaunchCompletion();
    cudaGridDependencySynchronize();
#endif
    for (long long start = clock64(); clock64() - start < cycles;)
        continue;
    *seen = atomicAdd(begun, 0U);
}
