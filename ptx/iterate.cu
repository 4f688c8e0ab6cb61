/* Steps a random number generator in each word: as much arithmetic per byte as the caller likes, with an exact result.
 */
extern "C" __global__ void iterate(unsigned *words, unsigned count, unsigned rounds)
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
