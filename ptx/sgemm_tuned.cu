/*
 * The last step after sgemm.cu.
 *
 * - A thread keeps a 2D tile of c in registers. For each i it loads a column of a and a row of b, and multiplies all
 *   pairs.
 * - All loads are 16 bytes wide. For that, a's tile is stored transposed, and a thread's tile is made of 4 x 4 squares.
 *   The squares of a warp's 4 x 8 threads lie side by side, so no two of them meet in a bank.
 * - Everything is double-buffered: the next tiles are fetched, and the next column and row loaded, while the present
 *   ones are multiplied. That leaves one barrier a tile.
 */
namespace tuned
{
constexpr int TILE_M = 128, TILE_N = 128, TILE_K = 16; /* of a block */
constexpr int OWN_M = 16, OWN_N = 8;                   /* of a thread */
constexpr int THREADS = TILE_M * TILE_N / (OWN_M * OWN_N), WARPS_ACROSS = TILE_N / (8 * OWN_N);
constexpr int FOURS_OF_A = TILE_M * TILE_K / 4 / THREADS, FOURS_OF_B = TILE_K * TILE_N / 4 / THREADS;

struct alignas(16) tiles {
    float a[TILE_K][TILE_M + 4]; /* the padding spreads the transposing stores over the banks */
    float b[TILE_K][TILE_N];
};

/* Four numbers of a row. In a `whole` tile, all are inside the matrix and aligned. */
template <bool whole> __device__ float4 load(const float *matrix, int rows, int columns, int row, int column)
{
    const float *at = matrix + (size_t)row * columns + column;
    if (whole)
        return *(const float4 *)at;
    int left = row < rows ? columns - column : 0;
    return make_float4(left > 0 ? at[0] : 0, left > 1 ? at[1] : 0, left > 2 ? at[2] : 0, left > 3 ? at[3] : 0);
}

template <bool whole>
__device__ void store(float *matrix, int rows, int columns, int row, int column, const float *four)
{
    float *at = matrix + (size_t)row * columns + column;
    if (whole)
        *(float4 *)at = make_float4(four[0], four[1], four[2], four[3]);
#pragma unroll
    for (int i = 0; i < 4; i++)
        if (!whole && row < rows && column + i < columns)
            at[i] = four[i];
}

template <bool whole>
__device__ void multiply(const float *a, const float *b, float *c, int m, int n, int k, tiles *shared)
{
    int thread = threadIdx.x, top = blockIdx.y * TILE_M, left = blockIdx.x * TILE_N;
    int warp = thread / 32, lane = thread % 32;
    int own_y = warp / WARPS_ACROSS * 4 * OWN_M + (lane % 2 + lane / 16 * 2) * 4;
    int own_x = warp % WARPS_ACROSS * 8 * OWN_N + lane / 2 % 8 * 4;

    /* The four numbers that this thread carries from global to shared memory start here, and then some rows down. */
    int a_y = thread / (TILE_K / 4), a_x = thread % (TILE_K / 4) * 4, b_y = thread / (TILE_N / 4),
        b_x = thread % (TILE_N / 4) * 4;
    float4 of_a[FOURS_OF_A], of_b[FOURS_OF_B];
    auto fetch = [&](int start) {
        for (int i = 0; i < FOURS_OF_A; i++)
            of_a[i] = load<whole>(a, m, k, top + a_y + i * (TILE_M / FOURS_OF_A), start + a_x);
        for (int i = 0; i < FOURS_OF_B; i++)
            of_b[i] = load<whole>(b, k, n, start + b_y + i * (TILE_K / FOURS_OF_B), left + b_x);
    };
    auto share = [&](tiles &to) {
        for (int i = 0; i < FOURS_OF_A; i++) {
            float four[] = {of_a[i].x, of_a[i].y, of_a[i].z, of_a[i].w};
            for (int j = 0; j < 4; j++)
                to.a[a_x + j][a_y + i * (TILE_M / FOURS_OF_A)] = four[j];
        }
        for (int i = 0; i < FOURS_OF_B; i++)
            *(float4 *)&to.b[b_y + i * (TILE_K / FOURS_OF_B)][b_x] = of_b[i];
        __syncthreads();
    };

    alignas(16) float column[2][OWN_M], row[2][OWN_N], sums[OWN_M][OWN_N] = {};
    auto take = [&](const tiles &from, int i) {
        for (int y = 0; y < OWN_M; y += 4)
            *(float4 *)&column[i % 2][y] = *(const float4 *)&from.a[i][own_y + 4 * y];
        for (int x = 0; x < OWN_N; x += 4)
            *(float4 *)&row[i % 2][x] = *(const float4 *)&from.b[i][own_x + 8 * x];
    };

    fetch(0);
    share(shared[0]);
    take(shared[0], 0);
    for (int start = 0, now = 0; start < k; start += TILE_K) {
        fetch(start + TILE_K < k ? start + TILE_K : 0); /* the last is in vain, which costs less than a branch */
#pragma unroll
        for (int i = 0; i < TILE_K; i++) {
            if (i == TILE_K - 1)
                share(shared[now ^= 1]);
            take(shared[now], (i + 1) % TILE_K);
#pragma unroll
            for (int y = 0; y < OWN_M; y++)
#pragma unroll
                for (int j = 0; j < OWN_N; j++) {
                    int x = y % 2 ? OWN_N - 1 - j : j; /* to and fro: each shares an operand with the one before */
                    sums[y][x] += column[i % 2][y] * row[i % 2][x];
                }
        }
    }

#pragma unroll
    for (int y = 0; y < OWN_M; y++)
#pragma unroll
        for (int x = 0; x < OWN_N; x += 4)
            store<whole>(c, m, n, top + own_y + y / 4 * 16 + y % 4, left + own_x + 8 * x, &sums[y][x]);
}
} // namespace tuned

/* 128 threads in a line. The matrices are aligned to 16 bytes, as buffers are. */
extern "C" __global__ void __launch_bounds__(tuned::THREADS, 2)
    sgemm_tuned(const float *a, const float *b, float *c, int m, int n, int k)
{
    using namespace tuned;
    __shared__ tiles shared[2];
    if (n % 4 == 0 && k && k % TILE_K == 0 && (int)(blockIdx.y + 1) * TILE_M <= m &&
        (int)(blockIdx.x + 1) * TILE_N <= n)
        multiply<true>(a, b, c, m, n, k, shared);
    else
        multiply<false>(a, b, c, m, n, k, shared);
}
