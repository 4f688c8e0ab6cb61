#include <nvshmem.h>

/* Writes `count` numbers into the next PE's copy of `inbox`. */
extern "C" __global__ void put_to_next(int *inbox, int count)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x, me = nvshmem_my_pe();
    if (i < count)
        nvshmem_int_p(inbox + i, me * count + i, (me + 1) % nvshmem_n_pes());
}
