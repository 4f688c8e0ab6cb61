/* One step of a Llama decode loop, as it would be written without batches, but with its pointers marked. */
#pragma once

#include "example.h"
#include "llama_model.h"

#ifdef HAS_CUBLAS
#include <cublas_v2.h>
#endif

enum kernel { EMBED, NORM, PRODUCT, ROPE, ATTEND, SWIGLU, PICK, KERNELS };
enum vector { X, NORMED, Q, K, V, ATTENDED, GATED, UPPED, LOGITS, KEYS, VALUES, NEXT, WORKSPACE, VECTORS };
enum { THREADS = 256, HALF = 2, WORKSPACE_SIZE = 32 << 20 };

struct decoder {
    const struct model *model;
    gpuc_stream stream;
    gpuc_kernel kernels[KERNELS];
    gpuc_buffer weights, vectors[VECTORS];
    size_t sizes[VECTORS];
    uint32_t tokens; /* in this step */
    uint32_t launch_flags;
    gpuc_pool pool;             /* if set, each layer's widest vectors come from it */
    struct cublasContext *blas; /* if set, it does the products */
};

/* Frees the host's copy. */
static inline gpuc_buffer upload_weights(gpuc_context context, gpuc_stream stream, const struct model *model)
{
    gpuc_buffer weights = zeros(context, stream, HALF * model->count);
    check(gpuc_buffer_write(stream, weights, 0, model->all, HALF * model->count));
    check(gpuc_stream_sync(stream));
    free(model->all);
    return weights;
}

/* For steps of up to that many tokens, of that many requests. The kernels stay loaded until the program ends. */
static inline struct decoder make_decoder(gpuc_context context, const struct model *model, gpuc_buffer weights,
                                          size_t tokens, size_t requests)
{
    static const char *const names[] = {"decode_embed",  "decode_norm",   "decode_product", "decode_rope",
                                        "decode_attend", "decode_swiglu", "decode_pick"};
    struct decoder it = {.model = model, .weights = weights, .tokens = 1};
    gpuc_module module;
    check(gpuc_stream_create(context, NULL, &it.stream));
    check(gpuc_module_load_file(context, PTX_DIR "decode.fatbin", NULL, &module));
    for (enum kernel i = 0; i < KERNELS; i++)
        check(gpuc_module_get_kernel(module, names[i], &it.kernels[i]));
    for (enum vector i = 0; i < VECTORS; i++)
        it.sizes[i] = HALF * tokens * (i == GATED || i == UPPED ? model->hidden : model->width);
    it.sizes[LOGITS] = HALF * requests * model->vocabulary;
    it.sizes[KEYS] = it.sizes[VALUES] = HALF * requests * model->width * model->layers * model->positions;
    it.sizes[NEXT] = (requests + 1) * sizeof(int);
    it.sizes[WORKSPACE] = is_simulated() ? 4 : WORKSPACE_SIZE;
    for (enum vector i = 0; i < VECTORS; i++)
        it.vectors[i] = zeros(context, it.stream, it.sizes[i]);
    return it;
}

static inline gpuc_arg reads(const struct decoder *it, enum vector which)
{
    return gpuc_arg_reads(it->vectors[which], 0, it->sizes[which]);
}

static inline gpuc_arg writes(const struct decoder *it, enum vector which)
{
    return gpuc_arg_writes(it->vectors[which], 0, it->sizes[which]);
}

static inline gpuc_arg reads_weights(const struct decoder *it, struct weights weights)
{
    return gpuc_arg_reads(it->weights, HALF * weights.at, HALF * (size_t)weights.rows * weights.columns);
}

static inline void run(const struct decoder *it, enum kernel kernel, uint32_t grid, uint32_t block,
                       const gpuc_arg *args, size_t count)
{
    check(gpuc_launch(it->stream, it->kernels[kernel],
                      GPUC_DESC(gpuc_launch_desc, .flags = it->launch_flags,
                                .grid = {grid, kernel == PRODUCT ? it->tokens : 1}, .block = {block}),
                      args, count));
}

#ifdef HAS_CUBLAS
/* All that determines a product, with no padding: it is both the function's data and its key. */
struct blas_product {
    cublasHandle_t blas;
    void *out, *matrix, *x;
    int16_t rows, columns;
    int32_t tokens;
    float alpha, beta;
};

static inline void *pointer_to(gpuc_buffer buffer, size_t offset)
{
    gpuc_address address;
    check(gpuc_buffer_get_address(buffer, &address));
    return (void *)(uintptr_t)(address + offset); /* NOLINT(performance-no-int-to-ptr) */
}

/* With no workspace of its own, cuBLAS may allocate one during a capture, and such work cannot be replayed. */
static inline void use_cublas(struct decoder *it)
{
    cudaStream_t native;
    check(gpuc_stream_get_native(it->stream, &native));
    if (cublasCreate(&it->blas) || cublasSetStream(it->blas, native) ||
        cublasSetWorkspace(it->blas, pointer_to(it->vectors[WORKSPACE], 0), it->sizes[WORKSPACE])) {
        fputs("cuBLAS does not start\n", stderr);
        exit(1);
    }
}

static inline int queue_product(cudaStream_t stream, void *data)
{
    const struct blas_product *it = data;
    (void)stream; /* the handle is bound to it */
    return cublasGemmEx(it->blas, CUBLAS_OP_T, CUBLAS_OP_N, it->rows, it->tokens, it->columns, &it->alpha, it->matrix,
                        CUDA_R_16F, it->columns, it->x, CUDA_R_16F, it->columns, &it->beta, it->out, CUDA_R_16F,
                        it->rows, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
}
#endif

/* The residual stream X is added to; any other output is replaced. */
static inline void product(const struct decoder *it, enum vector out, struct weights matrix, enum vector x)
{
    gpuc_arg args[] = {writes(it, out), reads_weights(it, matrix), reads(it, x), gpuc_arg_i32(matrix.columns),
                       gpuc_arg_i32(out == X)};
#ifdef HAS_CUBLAS
    if (it->blas) {
        struct blas_product call = {it->blas,
                                    pointer_to(it->vectors[out], 0),
                                    pointer_to(it->weights, HALF * matrix.at),
                                    pointer_to(it->vectors[x], 0),
                                    (int16_t)matrix.rows,
                                    (int16_t)matrix.columns,
                                    (int32_t)it->tokens,
                                    1,
                                    out == X};
        check(gpuc_launch_foreign(
            it->stream, queue_product, &call,
            GPUC_DESC(gpuc_foreign_desc, .key = &call, .key_size = sizeof call, .marks = args, .mark_count = 3)));
        return;
    }
#endif
    run(it, PRODUCT, matrix.rows / (THREADS / 32), THREADS, args, 5);
}

static inline void norm(const struct decoder *it, struct weights weights)
{
    run(it, NORM, it->tokens, THREADS,
        GPUC_ARGS(writes(it, NORMED), reads(it, X), reads_weights(it, weights), gpuc_arg_i32(weights.columns)));
}

static inline void before_attention(const struct decoder *it, int layer)
{
    const struct weights *of = it->model->of[layer];
    norm(it, of[ATTENTION_NORM]);
    product(it, Q, of[QUERY], NORMED);
    product(it, K, of[KEY], NORMED);
    product(it, V, of[VALUE], NORMED);
}

static inline void after_attention(const struct decoder *it, int layer)
{
    const struct weights *of = it->model->of[layer];
    product(it, X, of[PROJECTION], ATTENDED);
    norm(it, of[FEED_NORM]);
    product(it, GATED, of[GATE], NORMED);
    product(it, UPPED, of[UP], NORMED);
    run(it, SWIGLU, it->tokens * it->model->hidden / THREADS, THREADS, GPUC_ARGS(writes(it, GATED), reads(it, UPPED)));
    product(it, X, of[DOWN], GATED);
}

/* For each token of the step. */
static inline void pick_next(const struct decoder *it)
{
    norm(it, it->model->final_norm);
    product(it, LOGITS, it->model->classifier, NORMED);
    run(it, PICK, it->tokens, 1024,
        GPUC_ARGS(writes(it, NEXT), reads(it, LOGITS), gpuc_arg_i32(it->model->vocabulary)));
}

/* cuBLAS has the stream, but uses it only from gpuc_launch_foreign(). */
static inline void begin_batch(const struct decoder *it)
{
    check(gpuc_batch_begin_with(it->stream, GPUC_DESC(gpuc_batch_desc, .flags = GPUC_BATCH_FOREIGN_WORK_IS_MARKED)));
}

/* As a part of the largest logit. */
static inline float error_of_logits(const struct decoder *it, size_t row, const float *expected)
{
    static uint16_t logits[32000];
    size_t size = HALF * (size_t)it->model->vocabulary;
    check(gpuc_buffer_read(it->stream, it->vectors[LOGITS], row * size, logits, size));
    check(gpuc_stream_sync(it->stream));
    float error = 0, largest = 0;
    for (int i = 0; i < it->model->vocabulary; i++) {
        error = fmaxf(error, fabsf(from_half(logits[i]) - expected[i]));
        largest = fmaxf(largest, fabsf(expected[i]));
    }
    return error / largest;
}

/* The rest is for one token at a time. */

static inline void attend(const struct decoder *it, int layer, int position)
{
    size_t row = it->sizes[K], first = row * layer * it->model->positions, filled = row * position;
    uint32_t heads = it->model->width / HEAD;
    run(it, ROPE, heads, HEAD / 2,
        GPUC_ARGS(writes(it, Q), reads(it, K), reads(it, V), gpuc_arg_writes(it->vectors[KEYS], first + filled, row),
                  gpuc_arg_writes(it->vectors[VALUES], first + filled, row), gpuc_arg_i32(position)));
    run(it, ATTEND, heads, THREADS,
        GPUC_ARGS(writes(it, ATTENDED), reads(it, Q), gpuc_arg_reads(it->vectors[KEYS], first, filled + row),
                  gpuc_arg_reads(it->vectors[VALUES], first, filled + row), gpuc_arg_i32(position)));
}

/* Gives the next token. */
static inline int decode(struct decoder *it, bool is_batched, int token, int position)
{
    const struct model *model = it->model;
    if (is_batched)
        begin_batch(it);
    run(it, EMBED, 1, THREADS,
        GPUC_ARGS(writes(it, X), reads_weights(it, model->embedding), gpuc_arg_i32(model->width), gpuc_arg_i32(token)));
    for (int layer = 0; layer < model->layers; layer++) {
        for (enum vector i = GATED; it->pool.id && i <= UPPED; i++)
            check(gpuc_pool_alloc(it->stream, it->pool, it->sizes[i], &it->vectors[i]));
        before_attention(it, layer);
        attend(it, layer, position);
        after_attention(it, layer);
        for (enum vector i = GATED; it->pool.id && i <= UPPED; i++)
            check(gpuc_pool_free(it->stream, it->vectors[i]));
    }
    pick_next(it);
    if (is_batched)
        check(gpuc_batch_end(it->stream));
    fetch(it->stream, it->vectors[NEXT], &token, sizeof token);
    return token;
}
