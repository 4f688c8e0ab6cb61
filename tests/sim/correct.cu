/* Correct programs, which must give the right values and no report. */
#include "check.cuh"

#include <cooperative_groups.h>

namespace cg = cooperative_groups;

static __device__ __noinline__ unsigned fibonacci(unsigned n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

static __device__ __noinline__ void count_down(unsigned n, unsigned *callers)
{
    unsigned own[2] = {n, 0};
    if (n)
        count_down(n - 1, own + 1);
    *callers = own[0] + own[1];
}

KERNEL(recursion_diverges)
{
    const unsigned expected[] = {0, 1, 1, 2, 3, 5, 8};
    unsigned n = threadIdx.x % 7, sum;
    count_down(n, &sum);
    EXPECT(state, fibonacci(n) == expected[n] && sum == n * (n + 1) / 2);
}

struct mixed {
    char small;
    double real;
    short list[5];
};

static __device__ __noinline__ mixed scaled(mixed it, signed char factor)
{
    for (short &item : it.list)
        item *= factor;
    it.real *= factor;
    return it;
}

static __device__ int twice(int x)
{
    return 2 * x;
}

static __device__ int squared(int x)
{
    return x * x;
}

__device__ int (*operations[])(int) = {twice, squared};

struct shape {
    virtual __device__ int corners() const
    {
        return 0;
    }
};

struct square : shape {
    __device__ int corners() const override
    {
        return 4;
    }
};

static __device__ __noinline__ int corners_of(const shape *it)
{
    return it->corners();
}

KERNEL(calls_pass_structs_and_go_through_pointers)
{
    int x = threadIdx.x;
    mixed result = scaled({'a', 1.5, {1, 2, 3, 4, short(x)}}, -3);
    EXPECT(state, result.small == 'a' && result.real == -4.5 && result.list[4] == -3 * x);
    EXPECT(state, operations[x % 2](x) == (x % 2 ? x * x : 2 * x));
    shape round;
    square boxy;
    EXPECT(state, corners_of(x % 3 ? &round : &boxy) == (x % 3 ? 0 : 4));
}

__constant__ short constants[2][3] = {{1, -2}, {4, 5, 6}};
__device__ double reals[] = {0.5, -1e300};
__device__ const char *word = "word";
__device__ double *second_real = &reals[1];
__managed__ int managed = 7;

static __device__ __noinline__ int read_anywhere(const int *pointer)
{
    return *pointer;
}

KERNEL(variables_and_generic_addresses)
{
    __shared__ int in_shared[THREADS];
    extern __shared__ int dynamic[];
    int x = threadIdx.x, in_local[] = {x, x + 1};
    EXPECT(state, constants[x % 2][1] == (x % 2 ? 5 : -2) && constants[state->zero][2] == 0);
    EXPECT(state, *second_real == -1e300 && word[x % 5] == "word"[x % 5] && managed == 7);
    in_shared[x] = 3 * x;
    dynamic[1023 - x] = 5 * x;
    const int *pointers[] = {&in_shared[x], &dynamic[1023 - x], &in_local[1], &managed};
    const int expected[] = {3 * x, 5 * x, x + 1, 7};
    const int *pointer = pointers[(x + state->zero) % 4];
    EXPECT(state, read_anywhere(pointer) == expected[x % 4]);
    EXPECT(state, __isShared(pointer) == (x % 4 < 2) && __isLocal(pointer) == (x % 4 == 2) &&
                      __isGlobal(pointer) == (x % 4 == 3));
}

KERNEL(the_heap_links_a_list)
{
    struct node {
        node *next;
        unsigned value;
    } *list = nullptr;
    for (unsigned i = 0; i < threadIdx.x % 4; i++)
        list = new node{list, i + 1};
    unsigned sum = 0, n = threadIdx.x % 4;
    for (node *it; (it = list); delete it) {
        sum += it->value;
        list = it->next;
    }
    EXPECT(state, sum == n * (n + 1) / 2 && !malloc(size_t(1) << 40));
}

static __device__ void add_under_lock(unsigned *lock, unsigned *total)
{
    while (atomicCAS(lock, 0, 1))
        continue;
    __threadfence();
    *total += 1;
    __threadfence();
    atomicExch(lock, 0);
}

KERNEL(spin_locks_work_inside_a_warp)
{
    __shared__ unsigned lock, total;
    if (threadIdx.x == 0)
        lock = total = 0;
    __syncthreads();
    add_under_lock(&lock, &total);
    __syncthreads();
    EXPECT(state, total == THREADS);
    if (threadIdx.x < 4) {
        add_under_lock(&state->words[0], &state->words[1]);
        if (atomicAdd(&state->words[2], 1) == 4 * BLOCKS - 1)
            EXPECT(state, atomicAdd(&state->words[1], 0) == 4 * BLOCKS);
    }
}

KERNEL(an_early_block_waits_for_a_later_one)
{
    volatile unsigned *turn = state->words;
    if (threadIdx.x)
        return;
    while (*turn != BLOCKS - 1 - blockIdx.x)
        continue;
    EXPECT(state, atomicAdd(&state->words[1], 1) == BLOCKS - 1 - blockIdx.x);
    __threadfence();
    *turn = BLOCKS - blockIdx.x;
}

KERNEL(parts_of_a_warp_exchange_values)
{
    unsigned lane = threadIdx.x % 32, other;
    if (lane % 2)
        EXPECT(state, __ballot_sync(0xaaaaaaaa, lane < 8) == 0xaa && __reduce_add_sync(0xaaaaaaaa, lane) == 256);
    else
        EXPECT(state, __match_any_sync(0x55555555, lane / 16) == (lane < 16 ? 0x5555 : 0x55550000));
    if (lane < 16) /* two instructions, one exchange */
        asm volatile("shfl.sync.bfly.b32 %0, %1, 16, 31, -1;" : "=r"(other) : "r"(lane + 100));
    else
        asm volatile("shfl.sync.bfly.b32 %0, %1, 16, 0x1f, -1;" : "=r"(other) : "r"(lane * lane));
    EXPECT(state, other == (lane < 16 ? (lane + 16) * (lane + 16) : lane + 84));
    auto tile = cg::tiled_partition<8>(cg::this_thread_block());
    EXPECT(state, tile.shfl_up(lane, 1) == (lane % 8 ? lane - 1 : lane));
    EXPECT(state, cg::tiled_partition<64>(cg::this_thread_block()).shfl(threadIdx.x, 40) == threadIdx.x / 64 * 64 + 40);
    if (lane >= 20)
        return;
    EXPECT(state, __ballot_sync(0xffffffff, true) == 0xfffff);
}

KERNEL(barriers_count_and_do_not_wait_for_exited_threads)
{
    __shared__ unsigned values[THREADS];
    unsigned x = threadIdx.x;
    EXPECT(state, __syncthreads_count(x % 3 == 0) == 43 && !__syncthreads_and(x) && __syncthreads_or(x == 77));
    if (x >= 70)
        return;
    values[x] = x;
    __syncthreads();
    EXPECT(state, values[69 - x] == 69 - x);
}

KERNEL(warp_syncs_atomics_and_equal_writes_are_no_races)
{
    __shared__ unsigned values[THREADS], bins[4], flag;
    __shared__ unsigned char bytes[THREADS];
    unsigned x = threadIdx.x;
    values[x] = x;
    bytes[x] = x;
    flag = 1;
    for (unsigned step = 16; step; step /= 2) {
        __syncwarp();
        unsigned sum = values[x] + values[x ^ step];
        __syncwarp();
        values[x] = sum;
    }
    if (x < 4)
        bins[x] = 0;
    __syncthreads();
    atomicAdd(&bins[x % 4], flag);
    __syncthreads();
    EXPECT(state, values[x] == 1024 * (x / 32) + 496 && bins[x % 4] == 32 && bytes[x ^ 1] == (x ^ 1));
}

KERNEL(named_barriers_hand_over_between_warps)
{
    __shared__ unsigned box[32];
    unsigned lane = threadIdx.x % 32;
    for (unsigned round = 0; round < 3 && threadIdx.x < 64; round++)
        if (threadIdx.x < 32) {
            box[lane] = round + lane;
            asm volatile("bar.arrive 1, 64; bar.sync 2, 64;" ::: "memory");
        } else {
            asm volatile("bar.sync 1, 64;" ::: "memory");
            EXPECT(state, box[31 - lane] == round + 31 - lane);
            asm volatile("bar.arrive 2, 64;" ::: "memory");
        }
}

KERNEL(asynchronous_copies_and_an_mbarrier)
{
    __shared__ alignas(16) unsigned tile[THREADS][4];
    __shared__ unsigned long long arrivals;
    unsigned x = threadIdx.x, *own = &state->words[4 * (blockIdx.x * THREADS + x)],
             barrier = __cvta_generic_to_shared(&arrivals);
    for (int i = 0; i < 4; i++)
        own[i] = 0x01010101 * x;
    if (x == 0)
        asm volatile("mbarrier.init.shared.b64 [%0], 128;" ::"r"(barrier) : "memory");
    __syncthreads();
    asm volatile("cp.async.ca.shared.global [%0], [%1], 16, 6; cp.async.wait_all;\n"
                 "{ .reg .b64 token; .reg .pred done; mbarrier.arrive.shared.b64 token, [%2];\n"
                 "again: mbarrier.test_wait.shared.b64 done, [%2], token; @!done bra again; }" ::"r"(
                     unsigned(__cvta_generic_to_shared(tile[x]))),
                 "l"(__cvta_generic_to_global(own)), "r"(barrier)
                 : "memory");
    unsigned y = THREADS - 1 - x;
    EXPECT(state, tile[y][0] == 0x01010101 * y && tile[y][1] == 0x0101 * y && tile[y][3] == 0);
}

KERNEL(matrices_load_and_store)
{
    __shared__ alignas(16) unsigned short from[16][8], to[16][8];
    unsigned x = threadIdx.x, first, second;
    from[x / 8][x % 8] = x;
    __syncthreads();
    if (x < 32) {
        asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
                     : "=r"(first), "=r"(second)
                     : "r"(unsigned(__cvta_generic_to_shared(from[x % 16])))
                     : "memory");
        EXPECT(state, first == (2 * x | (2 * x + 1) << 16) && second == first + 0x00400040);
        asm volatile("stmatrix.sync.aligned.m8n8.x2.trans.b16 [%2], {%0, %1};" ::"r"(first), "r"(second),
                     "l"(to[x % 16])
                     : "memory");
    }
    __syncthreads();
    EXPECT(state, to[x / 8][x % 8] == x / 64 * 64 + x % 8 * 8 + x / 8 % 8);
}

KERNEL(grid_barriers_order_all_blocks)
{
    cg::grid_group grid = cg::this_grid();
    unsigned own = grid.thread_rank(), other = grid.size() - 1 - own;
    for (unsigned round = 1; round < 4; round++) {
        state->words[own] = round * own;
        grid.sync();
        EXPECT(state, state->words[other] == round * other);
        grid.sync();
    }
}

extern "C" __global__ void __cluster_dims__(2) a_cluster_shares_its_memory(shared_state *state)
{
    __shared__ unsigned values[THREADS];
    cg::cluster_group cluster = cg::this_cluster();
    values[threadIdx.x] = 1000 * blockIdx.x + threadIdx.x;
    cluster.sync();
    unsigned *others = cluster.map_shared_rank(values, cluster.block_rank() ^ 1);
    EXPECT(state,
           others[threadIdx.x] == 1000 * (blockIdx.x ^ 1) + threadIdx.x && cluster.block_rank() == blockIdx.x % 2);
    EXPECT(state, cluster.query_shared_rank(others) == (blockIdx.x + 1) % 2 && __clusterIdx().x == blockIdx.x / 2);
    cluster.sync();
}

KERNEL(the_math_library_is_accurate)
{
    double x = 0.37 * threadIdx.x + 1e5 * blockIdx.x + 0.1;
    float y = 0.05F * threadIdx.x + 0.1F;
    EXPECT(state, fabs(sin(x) * sin(x) + cos(x) * cos(x) - 1) < 1e-15 && fabs(exp(log(x)) / x - 1) < 1e-14);
    EXPECT(state, fabs(pow(cbrt(x), 3) / x - 1) < 1e-15 && fabs(rsqrt(x) * sqrt(x) - 1) < 1e-15);
    EXPECT(state, fabsf(__expf(__logf(y)) / y - 1) < 1e-5F && fabsf(__sinf(y) - sinf(y)) < 1e-5F &&
                      fabsf(atanf(tanf(y / 5)) - y / 5) < 1e-6F);
}
