/* Kernels that need compute capability 9.0. For older devices they are built empty. */
#include <cooperative_groups.h>
#include <cuda.h>

/*
 * A histogram with more bins than one block has room for: each block of a cluster keeps a part in its dynamic shared
 * memory, and the others add to it there.
 */
extern "C" __global__ void cluster_histogram(unsigned *bins, unsigned bins_per_block, const unsigned *values,
                                             unsigned count)
{
#if __CUDA_ARCH__ >= 900
    extern __shared__ unsigned part[];
    cooperative_groups::cluster_group cluster = cooperative_groups::this_cluster();
    for (unsigned i = threadIdx.x; i < bins_per_block; i += blockDim.x)
        part[i] = 0;
    cluster.sync();
    for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
        unsigned bin = values[i] % (bins_per_block * cluster.num_blocks());
        atomicAdd(cluster.map_shared_rank(part, bin / bins_per_block) + bin % bins_per_block, 1U);
    }
    cluster.sync(); /* nobody may leave while others still reach into its memory */
    for (unsigned i = threadIdx.x; i < bins_per_block; i += blockDim.x)
        atomicAdd(&bins[cluster.block_rank() * bins_per_block + i], part[i]);
#endif
}

#if __CUDA_ARCH__ >= 900
#define IN_PAIRS __cluster_dims__(2)
#else
#define IN_PAIRS
#endif

/* Its cluster is fixed when it is built. */
extern "C" __global__ void IN_PAIRS cluster_pairs(unsigned *size)
{
#if __CUDA_ARCH__ >= 900
    *size = cooperative_groups::this_cluster().num_blocks();
#endif
}

/* One thread has the copy engine fetch the tile at (x, y), of `size` bytes up to 4,096, and writes it out. */
extern "C" __global__ void tile_fetch(const __grid_constant__ CUtensorMap map, int x, int y, unsigned char *out,
                                      unsigned size)
{
#if __CUDA_ARCH__ >= 900
    __shared__ alignas(1024) unsigned char tile[4096];
    __shared__ unsigned long long arrival;
    unsigned to = __cvta_generic_to_shared(tile), barrier = __cvta_generic_to_shared(&arrival), done = 0;
    asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;\n"
                 "fence.proxy.async.shared::cta;\n"
                 "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;\n"
                 "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%2], [%3, {%4, %5}], [%0];" ::"r"(barrier),
                 "r"(size), "r"(to), "l"(&map), "r"(x), "r"(y)
                 : "memory");
    while (!done)
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
                     : "=r"(done)
                     : "r"(barrier)
                     : "memory");
    for (unsigned i = 0; i < size; i++)
        out[i] = tile[i];
#endif
}
