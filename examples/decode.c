/* A Llama decode loop of about 150 calls a token: plain, batched, and with its products by cuBLAS. llama.h has the
 * loop. */
#include "llama.h"

static struct model model;
static float *expected; /* the logits after the prompt */

static int prompt(int position)
{
    return (7 + 7919 * position) % model.vocabulary;
}

/* As a part of the largest logit. */
static float error_of_logits(const struct decoder *decoder)
{
    static uint16_t logits[32000];
    fetch(decoder->stream, decoder->vectors[LOGITS], logits, decoder->sizes[LOGITS]);
    float error = 0, largest = 0;
    for (int i = 0; i < model.vocabulary; i++) {
        error = fmaxf(error, fabsf(from_half(logits[i]) - expected[i]));
        largest = fmaxf(largest, fabsf(expected[i]));
    }
    return error / largest;
}

/* Gives a hash of the tokens. */
static uint32_t generate(const struct decoder *decoder, bool is_batched)
{
    int token = 0;
    for (int position = 0; position < REFERENCE_TOKENS; position++)
        token = decode(decoder, is_batched, prompt(position), position);
    float error = error_of_logits(decoder);
    uint32_t hash = token;
    double begun = now_ms();
    for (int position = REFERENCE_TOKENS; position < model.positions; position++)
        hash = stepped(hash, token = decode(decoder, is_batched, token, position));
    double seconds = (now_ms() - begun) / 1e3;

    gpuc_batch_info info = {.struct_size = sizeof info};
    check(gpuc_batch_get_info(decoder->stream, &info));
    printf("%-12s %-8s logits within %.2f%%", decoder->blas ? "cuBLAS" : "own kernels",
           is_batched ? "batched" : "plain", 100 * error);
    if (!is_simulated())
        printf("  %5.0f tokens a second", (model.positions - REFERENCE_TOKENS) / seconds);
    if (is_batched)
        printf("  %u branches  %s", info.branches, info.reason);
    putchar('\n');
    if (!(error < 0.03F) || (is_batched && (!info.hits || *info.reason)))
        exit(1);
    return hash;
}

int main(void)
{
    gpuc_context context;
    gpuc_stream stream;
    start(&context, &stream);
    model = make_model(is_simulated());
    gpuc_buffer weights = zeros(context, stream, HALF * model.count);
    check(gpuc_buffer_write(stream, weights, 0, model.all, HALF * model.count));
    check(gpuc_stream_sync(stream));

    static struct reference reference;
    static float logits[32000];
    for (int position = 0; position < REFERENCE_TOKENS; position++)
        host_decode(&model, &reference, prompt(position), position, expected = logits);
    free(model.all);

    struct decoder decoder = make_decoder(context, &model, weights);
    uint32_t plain = generate(&decoder, false);
    decoder.launch_flags = has_programmatic_launches() ? GPUC_LAUNCH_PROGRAMMATIC : 0;
    bool differs = generate(&decoder, true) != plain;
#ifdef HAS_CUBLAS
    if (!is_simulated()) {
        decoder.launch_flags = 0;
        use_cublas(&decoder);
        differs |= generate(&decoder, false) != generate(&decoder, true);
    }
#endif
    if (!decoder.blas)
        puts("cuBLAS       left out: it needs a GPU, and the toolkit's cuBLAS");
    return differs;
}
