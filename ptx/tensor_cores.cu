/*
 * C = A * transpose(B) on the tensor cores, three ways. A and B are n by n halves, and n is a multiple of 64. A block
 * of 128 threads computes 64 by 64 floats, and each of its warps 16 rows of those. A kernel is empty where it cannot
 * run.
 */
#include <cuda.h>
#include <cuda_fp16.h>
#include <mma.h>

enum { TILE = 64 };

extern "C" __global__ void product_wmma(const __half *a, const __half *b, float *c, int n)
{
    using namespace nvcuda::wmma;
    int row = blockIdx.y * TILE + threadIdx.x / 32 * 16;
    for (int column = blockIdx.x * TILE; column < (blockIdx.x + 1) * TILE; column += 16) {
        fragment<matrix_a, 16, 16, 16, __half, row_major> of_a;
        fragment<matrix_b, 16, 16, 16, __half, col_major> of_b;
        fragment<accumulator, 16, 16, 16, float> sums;
        fill_fragment(sums, 0);
        for (int k = 0; k < n; k += 16) {
            load_matrix_sync(of_a, a + row * n + k, n);
            load_matrix_sync(of_b, b + column * n + k, n);
            mma_sync(sums, of_a, of_b, sums);
        }
        store_matrix_sync(c + row * n + column, sums, n, mem_row_major);
    }
}

#if __CUDA_ARCH__ >= 800
static __device__ unsigned in_shared(const void *pointer)
{
    return __cvta_generic_to_shared(pointer);
}

/* Of each 8 columns, a lane has two in one row, and two in the row 8 below. */
static __device__ void store_sums(const float *sums, float *c, int n)
{
    int row = blockIdx.y * TILE + threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4;
    for (int i = 0; i < 32; i++)
        c[(row + i / 2 % 2 * 8) * n + blockIdx.x * TILE + i / 4 * 8 + threadIdx.x % 4 * 2 + i % 2] = sums[i];
}
#endif

/* cp.async fetches the next tiles while these are multiplied. The padding keeps ldmatrix's rows in different banks. */
extern "C" __global__ void product_mma(const __half *a, const __half *b, float *c, int n)
{
#if __CUDA_ARCH__ >= 800
    __shared__ alignas(16) __half tiles[2][2][TILE][TILE + 8];
    int lane = threadIdx.x % 32, steps = n / TILE;
    float sums[32] = {};
    for (int step = -1; step < steps; step++) {
        for (int i = threadIdx.x; i < 2 * TILE * 8 && step + 1 < steps; i += blockDim.x) {
            int of_b = i / (TILE * 8), row = i / 8 % TILE, k = i % 8 * 8;
            const __half *from = of_b ? b + blockIdx.x * TILE * n : a + blockIdx.y * TILE * n;
            asm volatile(
                "cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(in_shared(&tiles[(step + 1) % 2][of_b][row][k])),
                "l"(from + row * n + (step + 1) * TILE + k));
        }
        asm volatile("cp.async.commit_group; cp.async.wait_group 1;" ::: "memory");
        __syncthreads();
        for (int k = 0; k < TILE && step >= 0; k += 16) {
            unsigned x[4], y[2];
            asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                         : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3])
                         : "r"(in_shared(&tiles[step % 2][0][threadIdx.x / 32 * 16 + lane % 16][k + lane / 16 * 8])));
#pragma unroll
            for (int j = 0; j < TILE / 8; j++) {
                float *d = sums + 4 * j;
                asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
                             : "=r"(y[0]), "=r"(y[1])
                             : "r"(in_shared(&tiles[step % 2][1][8 * j + lane % 8][k + lane / 8 % 2 * 8])));
                asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9},"
                    " {%0, %1, %2, %3};"
                    : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
                    : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(y[0]), "r"(y[1]));
            }
        }
        __syncthreads();
    }
    store_sums(sums, c, n);
#endif
}

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
static __device__ void fetch_tile(void *to, const CUtensorMap *map, int k, int row, unsigned barrier)
{
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];" ::"r"(
            in_shared(to)),
        "l"(map), "r"(k), "r"(row), "r"(barrier)
        : "memory");
}

/* Rows of 128 swizzled bytes, in groups of 8 that are 1,024 bytes apart. */
static __device__ unsigned long long describe(const __half *start)
{
    return (in_shared(start) & 0x3ffff) >> 4 | 1024ULL >> 4 << 32 | 1ULL << 62;
}

#define EIGHT(i)                                                                                                \
    "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3]), "+f"(d[i + 4]), "+f"(d[i + 5]), "+f"(d[i + 6]), \
        "+f"(d[i + 7])
#endif

/* One thread has TMA fetch the tiles, and the four warps multiply them as one. */
extern "C" __global__ void product_wgmma(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b,
                                         float *c, int n)
{
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    __shared__ alignas(1024) __half tiles[2][2][TILE * TILE];
    __shared__ unsigned long long arrivals[2];
    float d[32] = {};
    if (threadIdx.x < 2)
        asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;" ::"r"(in_shared(&arrivals[threadIdx.x]))
                     : "memory");
    for (int step = -1, steps = n / TILE; step < steps; step++) {
        __syncthreads();
        if (threadIdx.x == 0 && step + 1 < steps) {
            unsigned next = (step + 1) % 2, barrier = in_shared(&arrivals[next]);
            asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier), "n"(sizeof tiles[0])
                         : "memory");
            fetch_tile(tiles[next][0], &a, (step + 1) * TILE, blockIdx.y * TILE, barrier);
            fetch_tile(tiles[next][1], &b, (step + 1) * TILE, blockIdx.x * TILE, barrier);
        }
        if (step < 0)
            continue;
        asm volatile(
            "{ .reg .pred done; again: mbarrier.try_wait.parity.shared.b64 done, [%0], %1; @!done bra again; }\n"
            "wgmma.fence.sync.aligned;" ::"r"(in_shared(&arrivals[step % 2])),
            "r"(step / 2 % 2)
            : "memory");
#pragma unroll
        for (int k = 0; k < TILE; k += 16)
            asm volatile(
                "wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10,"
                " %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29,"
                " %30, %31}, %32, %33, 1, 1, 1, 0, 0;"
                : EIGHT(0), EIGHT(8), EIGHT(16), EIGHT(24)
                : "l"(describe(tiles[step % 2][0] + k)), "l"(describe(tiles[step % 2][1] + k)));
        asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
                     : EIGHT(0), EIGHT(8), EIGHT(16), EIGHT(24)::"memory");
    }
    store_sums(d, c, n);
#endif
}
