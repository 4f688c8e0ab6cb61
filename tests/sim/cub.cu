/* CUB's block algorithms lean on warp syncs and reuse their shared memory, and must get no report. */
#include "check.cuh"

#include <cooperative_groups.h>
#include <cub/agent/single_pass_scan_operators.cuh>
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

/* The look-back of its device-wide scans, which passes sums between blocks. */
KERNEL(grid_scan_looks_back)
{
    using tiles = cub::ScanTileState<unsigned>;
    using scan = cub::BlockScan<unsigned, THREADS>;
    struct add {
        __device__ unsigned operator()(unsigned a, unsigned b) const
        {
            return a + b;
        }
    };
    using look_back = cub::TilePrefixCallbackOp<unsigned, add, tiles>;
    __shared__ scan::TempStorage for_scan;
    __shared__ look_back::TempStorage for_look_back;
    tiles status;
    void *room = state->words;
    static_assert(sizeof status == sizeof room, "the state is a pointer to its words");
    memcpy(&status, &room, sizeof room);
    status.InitializeStatus(BLOCKS);
    cooperative_groups::this_grid().sync();

    unsigned before, total;
    if (blockIdx.x == 0) {
        scan(for_scan).ExclusiveSum(3, before, total);
        if (threadIdx.x == 0)
            status.SetInclusive(0, total);
    } else {
        look_back earlier(status, for_look_back, add{}, blockIdx.x);
        scan(for_scan).ExclusiveSum(3, before, earlier);
    }
    EXPECT(state, before == 3 * (blockIdx.x * THREADS + threadIdx.x));
}
