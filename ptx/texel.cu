/* Textures and surfaces with no filtering, on elements of one word. */

/* A block for each row, and a thread for each element. It starts late, so that a missing wait shows. */
extern "C" __global__ void texel_copy(cudaSurfaceObject_t to, cudaTextureObject_t from, long long cycles)
{
    for (long long start = clock64(); clock64() - start < cycles;)
        continue;
    unsigned word = tex2D<unsigned>(from, (float)threadIdx.x + 0.5F, (float)blockIdx.x + 0.5F);
    surf2Dwrite(word, to, (int)(threadIdx.x * sizeof word), (int)blockIdx.x);
}

/* A thread for each texture of a table. */
extern "C" __global__ void texel_fetch_each(unsigned *out, const cudaTextureObject_t *table, int index)
{
    out[threadIdx.x] = tex1Dfetch<unsigned>(table[threadIdx.x], index);
}
