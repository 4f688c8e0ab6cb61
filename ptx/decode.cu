/* The kernels of a Llama decoder, in fp16. Heads are 64 wide. A vector has a row for each token of the step. */
#include <cuda_fp16.h>

enum { HEAD = 64, THREADS = 256 };

/* Waits for the kernels before, and lets the next start. In a launch that is not programmatic it does nothing. */
static __device__ void take_turn()
{
#if __CUDA_ARCH__ >= 900
    cudaGridDependencySynchronize();
    cudaTriggerProgrammaticLaunchCompletion();
#endif
}

struct __align__(16) eight
{
    __half2 pairs[4];
};

static __device__ float dot(eight a, eight b)
{
    float sum = 0;
    for (int i = 0; i < 4; i++) {
        float2 x = __half22float2(a.pairs[i]), y = __half22float2(b.pairs[i]);
        sum += x.x * y.x + x.y * y.y;
    }
    return sum;
}

static __device__ float sum_of_lanes(float value, int lanes, unsigned mask = ~0U)
{
    for (int distance = lanes / 2; distance; distance /= 2)
        value += __shfl_xor_sync(mask, value, distance);
    return value;
}

static __device__ void embed(half *x, const half *table, int width, int token)
{
    for (int i = threadIdx.x; i < width; i += THREADS)
        x[i] = table[(size_t)token * width + i];
}

extern "C" __global__ void decode_embed(half *x, const half *table, int width, int token)
{
    take_turn();
    embed(x, table, width, token);
}

/* RMS norm. A block for each token, of at most 2,048 elements. */
extern "C" __global__ void decode_norm(eight *out, const eight *x, const eight *weights, int width)
{
    __shared__ float sums[THREADS / 32];
    take_turn();
    out += blockIdx.x * (width / 8);
    x += blockIdx.x * (width / 8);
    bool has_part = threadIdx.x < width / 8;
    eight part = has_part ? x[threadIdx.x] : eight{}, weight = has_part ? weights[threadIdx.x] : eight{};
    float sum = sum_of_lanes(dot(part, part), 32);
    if (threadIdx.x % 32 == 0)
        sums[threadIdx.x / 32] = sum;
    __syncthreads();
    float scale = rsqrtf(sum_of_lanes(sums[threadIdx.x % (THREADS / 32)], THREADS / 32) / width + 1e-5F);
    for (int i = 0; i < 4; i++) {
        float2 value = __half22float2(part.pairs[i]), by = __half22float2(weight.pairs[i]);
        part.pairs[i] = __floats2half2_rn(value.x * scale * by.x, value.y * scale * by.y);
    }
    if (has_part)
        out[threadIdx.x] = part;
}

/* out = matrix x, or with `adds` out += matrix x. A warp for each row of the matrix, and a y for each token. */
extern "C" __global__ void decode_product(half *out, const eight *matrix, const eight *x, int columns, int adds)
{
    take_turn();
    out += blockIdx.y * gridDim.x * (THREADS / 32);
    x += blockIdx.y * (columns / 8);
    size_t row = (blockIdx.x * THREADS + threadIdx.x) / 32;
    float sum = 0;
#pragma unroll 4
    for (int i = threadIdx.x % 32; i < columns / 8; i += 32)
        sum += dot(matrix[row * (columns / 8) + i], x[i]);
    sum = sum_of_lanes(sum, 32);
    if (threadIdx.x % 32 == 0)
        out[row] = adds ? sum + __half2float(out[row]) : sum;
}

static __device__ void rotate(half2 *q, const half2 *k, const half2 *v, half2 *key_row, half2 *value_row, int position)
{
    int i = blockIdx.x * (HEAD / 2) + threadIdx.x;
    float sine, cosine;
    sincosf(position * exp2f(-13.287712F * threadIdx.x / (HEAD / 2)), &sine, &cosine); /* base 10,000 */
    float2 a = __half22float2(q[i]), b = __half22float2(k[i]);
    q[i] = __floats2half2_rn(a.x * cosine - a.y * sine, a.x * sine + a.y * cosine);
    key_row[i] = __floats2half2_rn(b.x * cosine - b.y * sine, b.x * sine + b.y * cosine);
    value_row[i] = v[i];
}

/* Rotary positions for q and k; k and v then go into the cache. A warp for each head. */
extern "C" __global__ void decode_rope(half2 *q, const half2 *k, const half2 *v, half2 *key_row, half2 *value_row,
                                       int position)
{
    take_turn();
    rotate(q, k, v, key_row, value_row, position);
}

/* Each group of eight lanes keeps a running softmax over its share of the positions. */
static __device__ void attend(half *out, const eight *q, const eight *keys, const eight *values, int position)
{
    enum { LANES = HEAD / 8, GROUPS = THREADS / LANES };
    __shared__ float highests[GROUPS], totals[GROUPS], parts[GROUPS][HEAD];
    int group = threadIdx.x / LANES, lane = threadIdx.x % LANES, column = blockIdx.x * LANES + lane;
    eight query = q[column];
    float highest = -1e30F, total = 0, part[8] = {};
    for (int at = group; at <= position; at += GROUPS) {
        eight key = keys[at * gridDim.x * LANES + column], value = values[at * gridDim.x * LANES + column];
        float score = sum_of_lanes(dot(query, key), LANES, 0xffU << group % 4 * LANES) * rsqrtf(HEAD);
        float higher = fmaxf(highest, score), fade = __expf(highest - higher), weight = __expf(score - higher);
        for (int i = 0; i < 4; i++) {
            part[2 * i] = part[2 * i] * fade + weight * __low2float(value.pairs[i]);
            part[2 * i + 1] = part[2 * i + 1] * fade + weight * __high2float(value.pairs[i]);
        }
        total = total * fade + weight;
        highest = higher;
    }
    for (int i = 0; i < 8; i++)
        parts[group][lane * 8 + i] = part[i];
    if (lane == 0) {
        highests[group] = highest;
        totals[group] = total;
    }
    __syncthreads();
    if (threadIdx.x >= HEAD)
        return;
    float sum = total = 0;
    for (int i = 0; i < GROUPS; i++)
        highest = fmaxf(highest, highests[i]);
    for (int i = 0; i < GROUPS; i++) {
        float fade = __expf(highests[i] - highest);
        sum += fade * parts[i][threadIdx.x];
        total += fade * totals[i];
    }
    out[blockIdx.x * HEAD + threadIdx.x] = sum / total;
}

/* A block for each head. */
extern "C" __global__ void decode_attend(half *out, const eight *q, const eight *keys, const eight *values,
                                         int position)
{
    take_turn();
    attend(out, q, keys, values, position);
}

extern "C" __global__ void decode_swiglu(half *gate, const half *up)
{
    take_turn();
    int i = blockIdx.x * THREADS + threadIdx.x;
    float value = gate[i];
    gate[i] = value / (1 + __expf(-value)) * __half2float(up[i]);
}

/* Of at most 65,536 logits, the first of the highest. A block of 1,024 for each token. */
static __device__ void pick(int *token, const eight *logits, int count)
{
    __shared__ unsigned best;
    if (threadIdx.x == 0)
        best = 0;
    __syncthreads();
    unsigned own = 0;
    for (int i = threadIdx.x; i < count / 8; i += blockDim.x) {
        eight part = logits[i];
        for (int j = 0; j < 8; j++) {
            unsigned bits = __half_as_ushort(j % 2 ? part.pairs[j / 2].y : part.pairs[j / 2].x);
            own = max(own, (bits & 0x8000 ? ~bits : bits | 0x8000) << 16 | (0xffff - (8 * i + j)));
        }
    }
    for (int distance = 16; distance; distance /= 2)
        own = max(own, __shfl_xor_sync(~0U, own, distance));
    if (threadIdx.x % 32 == 0)
        atomicMax(&best, own);
    __syncthreads();
    if (threadIdx.x == 0)
        *token = 0xffff - (best & 0xffff);
}

extern "C" __global__ void decode_pick(int *token, const eight *logits, int count)
{
    take_turn();
    pick(token + blockIdx.x, logits + blockIdx.x * (count / 8), count);
}

/* For a step with tokens of many requests, with a y for each token. */

struct row {
    int token, position, request;
};

extern "C" __global__ void serve_embed(half *x, const half *table, int width, const row *rows)
{
    take_turn();
    embed(x + blockIdx.y * width, table, width, rows[blockIdx.y].token);
}

/* `stride` is the rows from one request's cache to the next. */
extern "C" __global__ void serve_rope(half2 *q, const half2 *k, const half2 *v, half2 *keys, half2 *values,
                                      const row *rows, int stride)
{
    take_turn();
    row it = rows[blockIdx.y];
    size_t width = gridDim.x * (HEAD / 2), own = blockIdx.y * width,
           cached = (it.request * stride + it.position) * width;
    rotate(q + own, k + own, v + own, keys + cached, values + cached, it.position);
}

extern "C" __global__ void serve_attend(half *out, const eight *q, const eight *keys, const eight *values,
                                        const row *rows, int stride)
{
    take_turn();
    row it = rows[blockIdx.y];
    size_t width = gridDim.x * (HEAD / 8), cached = it.request * stride * width;
    attend(out + blockIdx.y * width * 8, q + blockIdx.y * width, keys + cached, values + cached, it.position);
}

/* For a graph whose arguments never change: these keep the token and the position in `state`. */

extern "C" __global__ void fixed_embed(half *x, const half *table, int width, const int *state)
{
    take_turn();
    embed(x, table, width, state[0]);
}

extern "C" __global__ void fixed_rope(half2 *q, const half2 *k, const half2 *v, half2 *keys, half2 *values,
                                      const int *state)
{
    take_turn();
    int position = state[1], row = position * gridDim.x * (HEAD / 2);
    rotate(q, k, v, keys + row, values + row, position);
}

extern "C" __global__ void fixed_attend(half *out, const eight *q, const eight *keys, const eight *values,
                                        const int *state)
{
    take_turn();
    attend(out, q, keys, values, state[1]);
}

extern "C" __global__ void fixed_pick(int *state, const eight *logits, int count)
{
    take_turn();
    pick(state, logits, count);
    if (threadIdx.x == 0)
        state[1]++;
}
