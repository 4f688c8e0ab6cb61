/* CUB's block algorithms lean on warp syncs and reuse their shared memory, and must get no report. */
#include "check.cuh"

#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

KERNEL(reduce_scan_and_sort)
{
    using reduce = cub::BlockReduce<unsigned, THREADS, cub::BLOCK_REDUCE_RAKING>;
    using scan = cub::BlockScan<unsigned, THREADS>;
    using sort = cub::BlockRadixSort<unsigned, THREADS, 2>;
    __shared__ union {
        reduce::TempStorage for_reduce;
        scan::TempStorage for_scan;
        sort::TempStorage for_sort;
    } storage;
    unsigned x = threadIdx.x, before, keys[] = {(2 * x * 37) % 256, (2 * x + 1) * 37 % 256};
    unsigned sum = reduce(storage.for_reduce).Sum(x);
    __syncthreads();
    scan(storage.for_scan).ExclusiveSum(x, before);
    __syncthreads();
    sort(storage.for_sort).Sort(keys, 0, 8);
    EXPECT(state, (x || sum == 8128) && before == x * (x - 1) / 2 && keys[0] == 2 * x && keys[1] == 2 * x + 1);
}
