/* A server's step of 362 calls, 210 of them cuBLAS products whose size changes from step to step. */
#include "llama.h"

#include "bench.h"

#include <unistd.h>

#ifdef HAS_CUBLAS
enum { LAYERS = 30, WIDTH = 576, KV_WIDTH = 192, HIDDEN = 1536, LARGEST = 256, STEPS = 300, PASSES = 7 };
enum { WEIGHT_COUNT = LAYERS * (2 * WIDTH * WIDTH + 2 * WIDTH * KV_WIDTH + 3 * WIDTH * HIDDEN) };
enum { SEED, BLEND, DIGEST, STEP_KERNELS };

static gpuc_kernel kernels[STEP_KERNELS];
static CUfunction functions[STEP_KERNELS];
static gpuc_buffer weights;
static uint16_t *first_weight;

/* Ours, and the baseline's. */
static struct server {
    struct decoder own; /* its stream, vectors and cuBLAS handle */
    CUstream native;
    void *vectors[VECTORS];
    bool is_batched, pads, has_graphs, has_unique_keys;
    CUgraphExec graphs[LARGEST + 1];
    uint16_t *next_weight;
    uint64_t step;
    double slow_step; /* the 99th percentile of its last pass */
} servers[2];

static unsigned traffic_seed;

static void launch_blend(const struct server *it, enum vector out, enum vector a, enum vector b, uint32_t count,
                         uint32_t period)
{
    const gpuc_buffer *buffers = it->own.vectors;
    void *const *at = it->vectors;
    if (it->is_batched)
        OK(GPUC_LAUNCH(it->own.stream, kernels[BLEND], GPUC_ITEMS(count), buffers[out], buffers[a], buffers[b], count,
                       period));
    else
        launch_raw(functions[BLEND], (count + 255) / 256, 256, 0, it->native,
                   (void *[]){(void *)&at[out], (void *)&at[a], (void *)&at[b], &count, &period});
}

static void multiply(struct server *it, enum vector out, enum vector in, int16_t rows, int16_t columns, int tokens)
{
    struct {
        struct blas_product product;
        uint64_t step;
    } key = {{it->own.blas, it->vectors[out], it->next_weight, it->vectors[in], rows, columns, tokens, 1, 0},
             it->has_unique_keys ? it->step : 0};
    it->next_weight += rows * columns;
    if (it->is_batched)
        OK(gpuc_launch_foreign(it->own.stream, queue_product, &key.product,
                               GPUC_DESC(gpuc_foreign_desc, .key = &key, .key_size = sizeof key)));
    else
        MUST(!queue_product(it->native, &key.product));
}

static void queue_step(struct server *it, int tokens)
{
    uint32_t count = tokens * WIDTH;
    const gpuc_buffer *buffers = it->own.vectors;
    it->next_weight = first_weight;
    if (it->is_batched)
        OK(GPUC_LAUNCH(it->own.stream, kernels[SEED], GPUC_ITEMS(count), buffers[X], count, 1.0F));
    else
        launch_raw(functions[SEED], (count + 255) / 256, 256, 0, it->native,
                   (void *[]){&it->vectors[X], &count, &(float){1}});
    for (int layer = 0; layer < LAYERS; layer++) {
        launch_blend(it, NORMED, X, X, count, count);
        multiply(it, Q, NORMED, WIDTH, WIDTH, tokens);
        multiply(it, K, NORMED, KV_WIDTH, WIDTH, tokens);
        multiply(it, V, NORMED, KV_WIDTH, WIDTH, tokens);
        launch_blend(it, Q, Q, K, count, tokens * KV_WIDTH);
        launch_blend(it, Q, Q, V, count, tokens * KV_WIDTH);
        multiply(it, X, Q, WIDTH, WIDTH, tokens);
        launch_blend(it, NORMED, X, X, count, count);
        multiply(it, GATED, NORMED, HIDDEN, WIDTH, tokens);
        multiply(it, UPPED, NORMED, HIDDEN, WIDTH, tokens);
        launch_blend(it, GATED, GATED, UPPED, tokens * HIDDEN, tokens * HIDDEN);
        multiply(it, X, GATED, WIDTH, HIDDEN, tokens);
    }
    if (it->is_batched)
        OK(GPUC_LAUNCH(it->own.stream, kernels[DIGEST], GPUC_ITEMS(count), buffers[NEXT], buffers[X], count));
    else
        launch_raw(functions[DIGEST], (count + 255) / 256, 256, 0, it->native,
                   (void *[]){&it->vectors[NEXT], &it->vectors[X], &count});
}

static CUgraphExec graph_for(struct server *it, int tokens)
{
    if (it->graphs[tokens])
        return it->graphs[tokens];
    CUgraph graph;
    RAW(cuStreamBeginCapture(it->native, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    queue_step(it, tokens);
    RAW(cuStreamEndCapture(it->native, &graph));
    RAW(cuGraphInstantiateWithFlags(&it->graphs[tokens], graph, 0));
    RAW(cuGraphDestroy(graph));
    return it->graphs[tokens];
}

static void take_step(struct server *it, int tokens)
{
    while (it->pads && tokens & (tokens - 1))
        tokens++;
    it->step++;
    if (it->is_batched)
        begin_batch(&it->own);
    if (it->has_graphs)
        RAW(cuGraphLaunch(graph_for(it, tokens), it->native));
    else
        queue_step(it, tokens);
    if (it->is_batched)
        OK(gpuc_batch_end(it->own.stream) || gpuc_stream_sync(it->own.stream));
    else
        RAW(cuStreamSynchronize(it->native));
}

/* The number of running requests wanders from 1 to 48, and one step in seven also has a prompt of up to 199 tokens. */
static double take_pass(struct server *it)
{
    double times[STEPS], total = 0;
    int running = 8;
    srandom(traffic_seed);
    for (int i = 0; i < STEPS; i++) {
        running += (int)(random() % 5) - 2;
        running = running < 1 ? 1 : running > 48 ? 48 : running;
        int tokens = random() % 7 ? running : running + (int)(random() % 200);
        double start = now();
        take_step(it, tokens);
        total += times[i] = now() - start;
    }
    median(times, STEPS); /* sorts them */
    it->slow_step = times[STEPS * 99 / 100];
    return total;
}

/* With a new stream, whose caches are empty. cuBLAS has run at every size. */
static void start_server(struct server *it)
{
    static const struct model shape = {.layers = 1, .width = WIDTH, .hidden = HIDDEN, .vocabulary = 1, .positions = 1};
    *it = (struct server){.own = make_decoder(context, &shape, weights, LARGEST, 1)};
    use_cublas(&it->own);
    OK(gpuc_stream_get_native(it->own.stream, &it->native));
    for (enum vector i = 0; i < VECTORS; i++)
        it->vectors[i] = pointer_to(it->own.vectors[i], 0);
    for (int tokens = 1; tokens <= LARGEST; tokens++)
        take_step(it, tokens);
    OK(gpuc_buffer_fill(it->own.stream, it->own.vectors[NEXT], 0, 4, "", 1));
    it->is_batched = it == servers;
}

static uint32_t digest_of(const struct server *it)
{
    uint32_t digest;
    fetch(it->own.stream, it->own.vectors[NEXT], &digest, sizeof digest);
    return digest;
}

static double our_pass(void)
{
    return take_pass(&servers[0]);
}

static double their_pass(void)
{
    return take_pass(&servers[1]);
}

static void report_steps(const char *name, double ours, double theirs, int steps)
{
    report((struct comparison){.name = name, .unit = "us", .scale = 1e6 / steps}, (struct medians){ours, theirs});
}

static void report_memory(const char *name, double used, double limit, const char *unit)
{
    report((struct comparison){.name = name, .unit = unit, .scale = 1}, (struct medians){used, limit});
}

static double free_on_device(void)
{
    size_t left, total;
    RAW(cuMemGetInfo(&left, &total));
    return (double)left;
}

static void compare_cold(void)
{
    enum { STARTS = 5 };
    double totals[2][STARTS], slow_steps[2][STARTS];
    for (int round = 0; round < STARTS; round++) {
        if (round)
            start_server(&servers[0]);
        OK(gpuc_buffer_fill(servers[1].own.stream, servers[1].own.vectors[NEXT], 0, 4, "", 1));
        for (int turn = 0; turn < 2; turn++) {
            int which = (round + turn) % 2;
            totals[which][round] = take_pass(&servers[which]);
            slow_steps[which][round] = servers[which].slow_step;
        }
    }
    report_steps("serve_cold", median(totals[0], STARTS), median(totals[1], STARTS), STEPS);
    report_steps("serve_cold_p99", median(slow_steps[0], STARTS), median(slow_steps[1], STARTS), 1);
}

static void compare_warm(const char *name, bool tells_more)
{
    double ours = 0, theirs = 0, before = free_on_device();
    for (int pass = 0; pass < 3; pass++, traffic_seed = 2) {
        ours = our_pass();
        theirs = their_pass();
    }
    compare((struct comparison){name, our_pass, their_pass, PASSES, "us", 1e6 / STEPS, false});
    if (tells_more) {
        report_steps("serve_p99", servers[0].slow_step, servers[1].slow_step, 1);
        report_steps("serve_second_time", ours, theirs, STEPS);
        report_memory("serve_device", (before - free_on_device()) / MIB, 64, "MiB");
    }
}

static double resident_bytes(void)
{
    char text[100] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    MUST(file && fgets(text, sizeof text, file) && fclose(file) == 0 && strchr(text, ' '));
    return strtod(strchr(text, ' '), NULL) * (double)sysconf(_SC_PAGESIZE);
}

/* All that the process has gained, graphs included, against the limits. */
static void measure_keys(void)
{
    enum { SIZES = 96 };
    double free_before = free_on_device(), before = resident_bytes();
    for (int i = 0; i < 4 * SIZES; i++)
        take_step(&servers[0], 1 + i % SIZES);
    double host = resident_bytes() - before, device = free_before - free_on_device();
    for (int i = 0; i < 4 * SIZES; i++)
        take_step(&servers[1], 1 + i % SIZES);
    gpuc_batch_info info = {.struct_size = sizeof info};
    OK(gpuc_batch_get_info(servers[0].own.stream, &info));
    MUST(info.foreign_keys == 7 * LAYERS * SIZES);
    report_memory("serve_keys_device", device / MIB, 64, "MiB");
    report_memory("serve_keys_host", host / KIB / info.foreign_keys, 8, "KiB");
}

static void compare_servers(size_t which)
{
    static const char *const kernel_names[] = {"blend_seed", "blend_pair", "blend_digest"};
    for (int i = 0; i < STEP_KERNELS; i++) {
        kernels[i] = load_kernel(context, PTX_DIR "blend.fatbin", kernel_names[i]);
        OK(gpuc_kernel_get_native(kernels[i], &functions[i]));
    }
    OK(gpuc_buffer_create(context, HALF * (size_t)WEIGHT_COUNT, NULL, &weights));
    OK(GPUC_LAUNCH(stream, kernels[SEED], GPUC_ITEMS(WEIGHT_COUNT), weights, WEIGHT_COUNT, 0.05F) ||
       gpuc_stream_sync(stream));
    first_weight = pointer_to(weights, 0);
    for (int i = 0; i < 2; i++)
        start_server(&servers[i]);
    servers[0].has_unique_keys = which == SERVE_UNIQUE;
    servers[0].pads = which == SERVE_PADDED;
    servers[1].pads = servers[1].has_graphs = which == SERVE_GRAPHS || which == SERVE_PADDED;
    traffic_seed = 1;
    if (which == SERVE_COLD)
        compare_cold();
    else if (which == SERVE_KEYS)
        measure_keys();
    else
        compare_warm(which == SERVE_WARM     ? "serve"
                     : which == SERVE_GRAPHS ? "serve_vs_graphs"
                     : which == SERVE_PADDED ? "serve_padded"
                                             : "serve_unique",
                     which == SERVE_WARM);
    /* Padding changes the sums. */
    MUST(digest_of(&servers[0]) && (which == SERVE_GRAPHS || digest_of(&servers[0]) == digest_of(&servers[1])));
}
#endif

void bench_serve(size_t which)
{
#ifdef HAS_CUBLAS
    if (!sim) {
        compare_servers(which);
        return;
    }
#endif
    (void)which;
    fputs("gpuc-bench: the serve benchmarks are left out: they need cuBLAS and a GPU\n", stderr);
}
