/* Every step of the kernels in ptx/, at sizes that fit no tile. Buffers are exact, so compute-sanitizer sees a stray
 * access. */
#include "ladder.h"
#include "support/gpu.h"

struct numbers {
    float *host;
    gpuc_buffer device;
    size_t size;
};

static struct numbers new_numbers(size_t count, uint32_t seed)
{
    struct numbers it = {scratch(count * sizeof(float)), .size = count * sizeof(float)};
    make_numbers(it.host, count, seed);
    NEW(buffer, device, context, it.size, NULL);
    OK(gpuc_buffer_write(stream, it.device = device, 0, it.host, it.size));
    return it;
}

/* Leaves NaNs behind for the next step. */
static float *collect(struct numbers it)
{
    OK(gpuc_buffer_read(stream, it.device, 0, it.host, it.size));
    OK(gpuc_buffer_fill(stream, it.device, 0, it.size, "\xff", 1));
    OK(gpuc_stream_sync(stream));
    return it.host;
}

static void load(const struct step *steps, struct rung *rungs)
{
    for (int i = 0; i < STEPS; i++) {
        GET(module, module, gpuc_module_load_file, context, steps[i].image, NULL);
        rungs[i] = (struct rung){stream, .step = &steps[i]};
        OK(gpuc_module_get_kernel(module, steps[i].kernel, &rungs[i].kernel));
    }
}

static const size_t counts[] = {1, 2, 3, 5, 31, 255, 256, 257, 1023, 1026, 4099, 65539};

TEST(vectors_of_any_length_add_up)
{
    struct rung rungs[STEPS];
    load(add_steps, rungs);
    for (const size_t *n = counts; n < counts + COUNT(counts); n++) {
        struct numbers a = new_numbers(*n, 1), b = new_numbers(*n, 2), sum = new_numbers(*n, 3);
        for (int i = 0; i < STEPS; i++) {
            OK(launch_add(rungs[i], a.device, b.device, sum.device, *n));
            MUST(add_is_right(a.host, b.host, collect(sum), *n));
        }
        sum.host[*n - 1] += 1;
        MUST(!add_is_right(a.host, b.host, sum.host, *n));
    }
}

TEST(sums_of_any_length_take_each_number_once)
{
    struct rung rungs[STEPS];
    load(sum_steps, rungs);
    for (const size_t *n = counts; n < counts + COUNT(counts); n++) {
        struct numbers in = new_numbers(*n, 1), sum = new_numbers(1, 2);
        size_t blocks = (*n + SUM_BLOCK - 1) / SUM_BLOCK;
        gpuc_buffer partial[] = {new_numbers(blocks, 3).device, new_numbers(blocks, 4).device};
        for (int i = 0; i < STEPS; i++) {
            OK(launch_sum(rungs[i], sum.device, in.device, *n, partial));
            MUST(sum_is_right(*collect(sum), in.host, *n));
        }
        MUST(!sum_is_right(*sum.host, in.host, *n - 1));
    }
}

TEST(matrices_of_any_shape_multiply)
{
    static const struct {
        int m, n, k;
    } shapes[] = {{1, 1, 1}, {1, 67, 3}, {131, 1, 17}, {33, 31, 65}, {129, 132, 32}, {128, 128, 16}, {130, 129, 15}};
    struct rung rungs[STEPS];
    load(sgemm_steps, rungs);
    for (size_t shape = 0; shape < COUNT(shapes); shape++) {
        int m = shapes[shape].m, n = shapes[shape].n, k = shapes[shape].k;
        struct numbers a = new_numbers(m * k, 1), b = new_numbers(k * n, 2), c = new_numbers(m * n, 3);
        for (int i = 0; i < STEPS; i++) {
            OK(launch_sgemm(rungs[i], a.device, b.device, c.device, m, n, k));
            MUST(product_is_right(a.host, b.host, collect(c), m, n, k, 1));
        }
        c.host[m * n - 1] -= 1;
        MUST(!product_is_right(a.host, b.host, c.host, m, n, k, 1));
    }
}
