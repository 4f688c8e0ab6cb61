/*
 * c = a b in fp32, where a is m x k and b is k x n, all stored by rows. Each step uses what it has loaded more often,
 * from memory that is nearer. The grid has a block for each tile of c, with x along its rows. sgemm_tuned.cu goes on.
 */

/* 0 outside the matrix, which makes every size work. */
static __device__ float element(const float *matrix, int rows, int columns, int row, int column)
{
    return row < rows && column < columns ? matrix[(size_t)row * columns + column] : 0;
}

/* 32 x 32 threads, one for each element. Every multiplication needs two loads from global memory. */
extern "C" __global__ void sgemm_naive(const float *a, const float *b, float *c, int m, int n, int k)
{
    int row = blockIdx.y * 32 + threadIdx.y, column = blockIdx.x * 32 + threadIdx.x;
    if (row >= m || column >= n)
        return;
    float sum = 0;
    for (int i = 0; i < k; i++)
        sum += a[(size_t)row * k + i] * b[(size_t)i * n + column];
    c[(size_t)row * n + column] = sum;
}

/* The block copies a tile of each matrix into shared memory, and 32 threads use each number from there. */
extern "C" __global__ void sgemm_shared(const float *a, const float *b, float *c, int m, int n, int k)
{
    __shared__ float of_a[32][32], of_b[32][32];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 32 + y, column = blockIdx.x * 32 + x;
    float sum = 0;
    for (int start = 0; start < k; start += 32) {
        of_a[y][x] = element(a, m, k, row, start + x);
        of_b[y][x] = element(b, k, n, start + y, column);
        __syncthreads();
        for (int i = 0; i < 32; i++)
            sum += of_a[y][i] * of_b[i][x];
        __syncthreads();
    }
    if (row < m && column < n)
        c[(size_t)row * n + column] = sum;
}

/* 64 x 8 threads for a tile of 64 x 64. Each has eight elements of a column, and uses a number of b eight times. */
extern "C" __global__ void sgemm_columns(const float *a, const float *b, float *c, int m, int n, int k)
{
    __shared__ float of_a[64][8], of_b[8][64];
    int x = threadIdx.x, y = threadIdx.y, number = 64 * y + x, top = blockIdx.y * 64, column = blockIdx.x * 64 + x;
    float sums[8] = {};
    for (int start = 0; start < k; start += 8) {
        of_a[number / 8][number % 8] = element(a, m, k, top + number / 8, start + number % 8);
        of_b[y][x] = element(b, k, n, start + y, column);
        __syncthreads();
        for (int i = 0; i < 8; i++)
            for (int j = 0; j < 8; j++)
                sums[j] += of_a[8 * y + j][i] * of_b[i][x];
        __syncthreads();
    }
    for (int j = 0; j < 8; j++)
        if (top + 8 * y + j < m && column < n)
            c[(size_t)(top + 8 * y + j) * n + column] = sums[j];
}
