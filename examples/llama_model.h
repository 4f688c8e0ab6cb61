/* A Llama-shaped model with seeded fp16 weights, and what it computes, on the host. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { HEAD = 64, MOST_WIDTH = 768, MOST_HIDDEN = 2048, MOST_LAYERS = 12 };

/* Of each layer. In a matrix, each row gives one output. */
enum tensor { ATTENTION_NORM, QUERY, KEY, VALUE, PROJECTION, FEED_NORM, GATE, UP, DOWN, TENSORS };

struct weights {
    size_t at; /* in elements */
    int rows, columns;
};

struct model {
    int layers, width, hidden, vocabulary, positions;
    struct weights embedding, final_norm, classifier, of[MOST_LAYERS][TENSORS];
    uint16_t *all;
    size_t count;
};

static inline float from_half(uint16_t half)
{
    uint32_t bits = (uint32_t)(half & 0x8000) << 16 | (uint32_t)(half & 0x7fff) << 13;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value * 0x1p112F;
}

static inline struct weights add_weights(struct model *model, int rows, int columns)
{
    struct weights added = {model->count, rows, columns};
    model->count += (size_t)rows * columns;
    return added;
}

/* A norm's weights lie between 1 and 2. A matrix's have either sign, and sizes from 1/64 to 1/16. */
static inline void seed_weights(struct model *model, struct weights weights)
{
    uint64_t state = weights.at + 1;
    for (size_t i = 0; i < (size_t)weights.rows * weights.columns; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        uint16_t random = state >> 48;
        model->all[weights.at + i] = weights.rows == 1 ? 0x3c00 | (random & 0x3ff) : 0x2400 + (random & 0x87ff);
    }
}

/* Free `all` afterwards. */
static inline struct model make_model(bool is_tiny)
{
    struct model it = {.layers = 12, .width = 768, .hidden = 2048, .vocabulary = 32000, .positions = 256};
    if (is_tiny)
        it = (struct model){.layers = 3, .width = 128, .hidden = 256, .vocabulary = 256, .positions = 8};
    it.embedding = add_weights(&it, it.vocabulary, it.width);
    it.classifier = add_weights(&it, it.vocabulary, it.width);
    it.final_norm = add_weights(&it, 1, it.width);
    for (int layer = 0; layer < it.layers; layer++)
        for (enum tensor t = 0; t < TENSORS; t++) {
            int rows = t == GATE || t == UP ? it.hidden : it.width;
            it.of[layer][t] =
                add_weights(&it, t == ATTENTION_NORM || t == FEED_NORM ? 1 : rows, t == DOWN ? it.hidden : it.width);
        }
    if (!(it.all = malloc(it.count * sizeof *it.all)))
        abort();
    seed_weights(&it, it.embedding);
    seed_weights(&it, it.classifier);
    seed_weights(&it, it.final_norm);
    for (int i = 0; i < it.layers * TENSORS; i++)
        seed_weights(&it, it.of[i / TENSORS][i % TENSORS]);
    return it;
}

enum { REFERENCE_TOKENS = 8 };

struct reference {
    float keys[MOST_LAYERS][REFERENCE_TOKENS][MOST_WIDTH], values[MOST_LAYERS][REFERENCE_TOKENS][MOST_WIDTH];
};

static inline void host_product(const struct model *model, float *out, struct weights matrix, const float *x, bool adds)
{
    for (int row = 0; row < matrix.rows; row++) {
        float sum = adds ? out[row] : 0;
        for (int i = 0; i < matrix.columns; i++)
            sum += from_half(model->all[matrix.at + (size_t)row * matrix.columns + i]) * x[i];
        out[row] = sum;
    }
}

static inline void host_norm(const struct model *model, float *out, struct weights weights, const float *x)
{
    float sum = 0;
    for (int i = 0; i < model->width; i++)
        sum += x[i] * x[i];
    for (int i = 0; i < model->width; i++)
        out[i] = x[i] / sqrtf(sum / (float)model->width + 1e-5F) * from_half(model->all[weights.at + i]);
}

static inline void host_rope(const struct model *model, float *x, int position)
{
    for (int i = 0; i < model->width; i += 2) {
        float angle = (float)position * powf(10000, -(float)(i % HEAD) / HEAD), a = x[i], b = x[i + 1];
        x[i] = a * cosf(angle) - b * sinf(angle);
        x[i + 1] = a * sinf(angle) + b * cosf(angle);
    }
}

static inline void host_attend(const struct model *model, float *out, const float *q, const struct reference *cache,
                               int layer, int position)
{
    memset(out, 0, model->width * sizeof *out);
    for (int head = 0; head < model->width; head += HEAD) {
        float total = 0;
        for (int at = 0; at <= position; at++) {
            float score = 0;
            for (int i = head; i < head + HEAD; i++)
                score += q[i] * cache->keys[layer][at][i];
            float weight = expf(score / sqrtf(HEAD));
            for (int i = head; i < head + HEAD; i++)
                out[i] += weight * cache->values[layer][at][i];
            total += weight;
        }
        for (int i = head; i < head + HEAD; i++)
            out[i] /= total;
    }
}

static inline int reference_token(const struct model *model, int position)
{
    return (7 + 7919 * position) % model->vocabulary;
}

/* For positions from 0 on, below REFERENCE_TOKENS. */
static inline void host_decode(const struct model *model, struct reference *cache, int token, int position,
                               float *logits)
{
    float x[MOST_WIDTH] = {0}, normed[MOST_WIDTH] = {0}, q[MOST_WIDTH] = {0}, gate[MOST_HIDDEN] = {0},
          up[MOST_HIDDEN] = {0};
    for (int i = 0; i < model->width; i++)
        x[i] = from_half(model->all[model->embedding.at + (size_t)token * model->width + i]);
    for (int layer = 0; layer < model->layers; layer++) {
        const struct weights *of = model->of[layer];
        host_norm(model, normed, of[ATTENTION_NORM], x);
        host_product(model, q, of[QUERY], normed, false);
        host_product(model, cache->keys[layer][position], of[KEY], normed, false);
        host_product(model, cache->values[layer][position], of[VALUE], normed, false);
        host_rope(model, q, position);
        host_rope(model, cache->keys[layer][position], position);
        host_attend(model, normed, q, cache, layer, position);
        host_product(model, x, of[PROJECTION], normed, true);
        host_norm(model, normed, of[FEED_NORM], x);
        host_product(model, gate, of[GATE], normed, false);
        host_product(model, up, of[UP], normed, false);
        for (int i = 0; i < model->hidden; i++)
            gate[i] = gate[i] / (1 + expf(-gate[i])) * up[i];
        host_product(model, x, of[DOWN], gate, true);
    }
    host_norm(model, normed, model->final_norm, x);
    host_product(model, logits, model->classifier, normed, false);
}

/* The logits after all the reference tokens. */
static inline const float *reference_logits(const struct model *model)
{
    static struct reference cache;
    static float logits[32000];
    for (int position = 0; position < REFERENCE_TOKENS; position++)
        host_decode(model, &cache, reference_token(model, position), position, logits);
    return logits;
}
