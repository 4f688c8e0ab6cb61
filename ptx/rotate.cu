/* Every word moves one place towards the front, in place, so all must be read before any is written. */
#include <cooperative_groups.h>

/* One block, with dynamic shared memory for all the words. */
extern "C" __global__ void rotate_in_block(unsigned *words, unsigned count)
{
    extern __shared__ unsigned char dynamic_shared[];
    unsigned *copy = (unsigned *)dynamic_shared;
    for (unsigned i = threadIdx.x; i < count; i += blockDim.x)
        copy[i] = words[i];
    __syncthreads();
    for (unsigned i = threadIdx.x; i < count; i += blockDim.x)
        words[i] = copy[(i + 1) % count];
}

/* A cooperative grid with a thread for each word. */
extern "C" __global__ void rotate_in_grid(unsigned *words, unsigned times)
{
    cooperative_groups::grid_group grid = cooperative_groups::this_grid();
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x, count = gridDim.x * blockDim.x;
    while (times--) {
        unsigned next = words[(i + 1) % count];
        grid.sync();
        words[i] = next;
        grid.sync();
    }
}
