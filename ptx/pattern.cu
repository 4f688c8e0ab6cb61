/* Data that can be checked without a second copy: word i of a pattern is a function of i and a seed. */

static __device__ unsigned pattern_word(unsigned i, unsigned seed)
{
    return i * 2654435761U + seed * 40503U + 1;
}

extern "C" __global__ void pattern_fill(unsigned *words, unsigned count, unsigned seed)
{
    for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        words[i] = pattern_word(i, seed);
}

/* The same words in an image, row after row. */
extern "C" __global__ void pattern_paint(cudaSurfaceObject_t image, unsigned width, unsigned count, unsigned seed)
{
    for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        surf2Dwrite(pattern_word(i, seed), image, (int)(i % width * sizeof(unsigned)), (int)(i / width));
}

/* Adds the number of wrong words to tally[0], and 1 to tally[1]. */
extern "C" __global__ void pattern_check(const unsigned *words, unsigned count, unsigned seed, unsigned *tally)
{
    unsigned first = blockIdx.x * blockDim.x + threadIdx.x, wrong = 0;
    for (unsigned i = first; i < count; i += gridDim.x * blockDim.x)
        wrong += words[i] != pattern_word(i, seed);
    if (wrong)
        atomicAdd(&tally[0], wrong);
    if (first == 0)
        atomicAdd(&tally[1], 1U);
}
