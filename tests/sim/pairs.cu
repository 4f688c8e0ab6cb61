/*
 * Kernels for pairs.c, each with a bug unless `is_right`. They run in 2 blocks of 128 threads. The first 1,024 words
 * hold their own index, and the next 1,024 are 0. A right kernel leaves 1 in RESULT.
 */
#define KERNEL(name) extern "C" __global__ void name(unsigned *words, unsigned is_right)
#define RESULT words[2047]

static __device__ unsigned in_shared(const volatile void *pointer)
{
    return __cvta_generic_to_shared((const void *)pointer);
}

static __device__ void conclude(unsigned *words, bool holds)
{
    atomicMax(&RESULT, holds ? 1 : 2);
}

static __device__ void copy_word(volatile unsigned *to, const unsigned *from)
{
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4; cp.async.commit_group;" ::"r"(in_shared(to)), "l"(from)
                 : "memory");
}

static __device__ void start_barrier(unsigned long long *barrier, unsigned count)
{
    if (threadIdx.x == 0)
        asm volatile("mbarrier.init.shared.b64 [%0], %1; fence.proxy.async;" ::"r"(in_shared(barrier)), "r"(count)
                     : "memory");
    __syncthreads();
}

static __device__ void wait_for(unsigned long long *barrier)
{
    asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra again; }" ::"r"(
                     in_shared(barrier))
                 : "memory");
}

KERNEL(copy_with_no_wait)
{
    __shared__ volatile unsigned tile[128];
    copy_word(&tile[threadIdx.x], &words[threadIdx.x]);
    if (is_right)
        asm volatile("cp.async.wait_all;" ::: "memory");
    __syncthreads();
    conclude(words, tile[threadIdx.x] == threadIdx.x);
}

KERNEL(copy_of_a_newer_group)
{
    __shared__ volatile unsigned tiles[2][128];
    for (int i = 0; i < 2; i++)
        copy_word(&tiles[i][threadIdx.x], &words[threadIdx.x]);
    asm volatile("cp.async.wait_group 1;" ::: "memory");
    conclude(words, tiles[!is_right][threadIdx.x] == threadIdx.x);
}

KERNEL(copy_of_another_thread)
{
    __shared__ volatile unsigned tile[128];
    copy_word(&tile[threadIdx.x], &words[threadIdx.x]);
    asm volatile("cp.async.wait_all;" ::: "memory");
    if (is_right)
        __syncthreads();
    conclude(words, tile[threadIdx.x ^ 64] == (threadIdx.x ^ 64));
}

KERNEL(copy_that_signals_a_barrier)
{
    __shared__ volatile unsigned tile[128];
    __shared__ unsigned long long barrier;
    start_barrier(&barrier, 128);
    copy_word(&tile[threadIdx.x], &words[threadIdx.x]);
    if (is_right)
        asm volatile("cp.async.mbarrier.arrive.shared.b64 [%0];" ::"r"(in_shared(&barrier)) : "memory");
    asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(in_shared(&barrier)) : "memory");
    wait_for(&barrier);
    conclude(words, tile[threadIdx.x ^ 64] == (threadIdx.x ^ 64));
}

KERNEL(bulk_copy_with_too_few_bytes_expected)
{
    __shared__ alignas(16) volatile unsigned tile[128];
    __shared__ unsigned long long barrier;
    start_barrier(&barrier, 1);
    if (threadIdx.x == 0)
        asm volatile(
            "mbarrier.arrive.expect_tx.shared.b64 _, [%2], %3;\n"
            "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 256, [%2];\n"
            "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0+256], [%1+256], 256, [%2];" ::"r"(
                in_shared(tile)),
            "l"(words), "r"(in_shared(&barrier)), "r"(is_right ? 512 : 256)
            : "memory");
    wait_for(&barrier);
    conclude(words, tile[threadIdx.x] == threadIdx.x);
}

KERNEL(bulk_store_of_a_tile_that_is_reused)
{
    __shared__ alignas(16) volatile unsigned tile[4];
    unsigned *own = &words[1024 + 4 * blockIdx.x];
    if (threadIdx.x)
        return;
    for (int i = 0; i < 4; i++)
        tile[i] = 5;
    asm volatile(
        "fence.proxy.async; cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 16; cp.async.bulk.commit_group;" ::
            "l"(own),
        "r"(in_shared(tile))
        : "memory");
    if (is_right)
        asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
    tile[3] = 6;
    asm volatile("cp.async.bulk.wait_group 0;" ::: "memory");
    conclude(words, *(volatile unsigned *)&own[3] == 5);
}

/* Each result is the sum of 16 ones. */
static __device__ void start_product(volatile unsigned *ones, float (&d)[4])
{
    ones[threadIdx.x] = 0x3c003c00;
    asm volatile("fence.proxy.async;" ::: "memory");
    __syncthreads();
    asm volatile("wgmma.fence.sync.aligned;\n"
                 "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %4, 0, 1, 1, 0, 0;\n"
                 "wgmma.commit_group.sync.aligned;"
                 : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
                 : "l"(in_shared(ones) / 16 | 8ULL << 16)
                 : "memory");
}

static __device__ void finish_product(float (&d)[4])
{
    asm volatile("wgmma.wait_group.sync.aligned 0;" : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])::"memory");
}

KERNEL(product_with_no_wait)
{
    __shared__ alignas(128) volatile unsigned ones[128];
    float d[4] = {};
    start_product(ones, d);
    if (is_right)
        finish_product(d);
    conclude(words, d[3] == 16);
}

KERNEL(product_of_a_tile_that_is_reused)
{
    __shared__ alignas(128) volatile unsigned ones[128];
    float d[4] = {};
    start_product(ones, d);
    if (is_right)
        finish_product(d);
    __syncthreads();
    ones[threadIdx.x] = 0;
    finish_product(d);
    conclude(words, d[0] == 16);
}

KERNEL(matrix_in_part_of_a_warp)
{
    unsigned word = threadIdx.x % 32 < 4 ? 0x10001 : 0;
    if (!is_right && threadIdx.x == 5)
        return;
    asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(word));
    conclude(words, word == (threadIdx.x % 4 == 0));
}

/* The compiler loads eight words for the seven. */
KERNEL(sum_of_seven)
{
    __shared__ alignas(16) unsigned values[8];
    if (threadIdx.x < 7)
        values[threadIdx.x] = words[threadIdx.x];
    __syncthreads();
    if (threadIdx.x == 100)
        values[is_right ? 7 : 6] = 9;
    unsigned sum = 0;
    for (int i = 0; i < 7; i++)
        sum += values[i];
    conclude(words, sum == 21);
}
