/* A Llama decode loop of about 150 calls a token: plain, batched, and with its products by cuBLAS. llama.h has the
 * loop. */
#include "llama.h"

static struct model model;
static const float *expected;

/* Gives a hash of the tokens. */
static uint32_t generate(struct decoder *decoder, bool is_batched)
{
    int token = 0;
    for (int position = 0; position < REFERENCE_TOKENS; position++)
        token = decode(decoder, is_batched, reference_token(&model, position), position);
    float error = error_of_logits(decoder, 0, expected);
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
    expected = reference_logits(&model);
    struct decoder decoder = make_decoder(context, &model, upload_weights(context, stream, &model), 1, 1);
    decoder.launch_flags = has_programmatic_launches() ? GPUC_LAUNCH_PROGRAMMATIC : 0;
    uint32_t plain = generate(&decoder, false);
    bool differs = generate(&decoder, true) != plain;
#ifdef HAS_CUBLAS
    decoder.launch_flags = 0;
    use_cublas(&decoder);
    differs |= generate(&decoder, false) != generate(&decoder, true);
#else
    puts("cuBLAS       left out: the toolkit lacks it");
#endif
    return differs;
}
