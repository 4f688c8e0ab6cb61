/* A product of halves on the tensor cores: with wmma; with mma and cp.async; with wgmma and TMA. */
#include "example.h"

enum { SIDE = 256, TILE = 64 };

static int8_t values[2][SIDE][SIDE];
static uint16_t halves[2][SIDE][SIDE];
static float results[SIDE][SIDE];

static int count_wrong(void)
{
    int wrong = 0;
    for (int row = 0; row < SIDE; row++)
        for (int column = 0; column < SIDE; column++) {
            int sum = 0;
            for (int k = 0; k < SIDE; k++)
                sum += values[0][row][k] * values[1][column][k];
            wrong += results[row][column] != (float)sum;
        }
    return wrong;
}

static int multiply(gpuc_context context, gpuc_stream stream, const char *name, gpuc_arg a, gpuc_arg b)
{
    gpuc_kernel kernel = load_kernel(context, PTX_DIR "tensor_cores.fatbin", name);
    gpuc_buffer c = zeros(context, stream, sizeof results);
    check(gpuc_launch(stream, kernel, GPUC_DESC(gpuc_launch_desc, .grid = {SIDE / TILE, SIDE / TILE}, .block = {128}),
                      GPUC_ARGS(a, b, gpuc_arg_buffer(c), gpuc_arg_i32(SIDE))));
    fetch(stream, c, results, sizeof results);
    int wrong = count_wrong();
    printf("%s: %d of %d wrong\n", name, wrong, SIDE * SIDE);
    return wrong;
}

int main(void)
{
    gpuc_context context;
    gpuc_stream stream;
    gpuc_buffer factors[2];
    gpuc_device_info device = {.struct_size = sizeof device};
    start(&context, &stream);
    check(gpuc_device_get_info(0, &device));
    int capability = 10 * device.compute_major + device.compute_minor;

    for (int i = 0; i < 2; i++) {
        static const uint16_t half_of[] = {0xc000, 0xbc00, 0, 0x3c00, 0x4000}; /* -2 to 2, so that sums are exact */
        for (int at = 0; at < SIDE * SIDE; at++) {
            int choice = (int)(iterated(2 * at + i + 1, 3) % 5);
            values[i][at / SIDE][at % SIDE] = (int8_t)(choice - 2);
            halves[i][at / SIDE][at % SIDE] = half_of[choice];
        }
        factors[i] = zeros(context, stream, sizeof halves[i]);
        check(gpuc_buffer_write(stream, factors[i], 0, halves[i], sizeof halves[i]));
    }

    int wrong = multiply(context, stream, "product_wmma", gpuc_arg_buffer(factors[0]), gpuc_arg_buffer(factors[1]));
    if (capability >= 80)
        wrong += multiply(context, stream, "product_mma", gpuc_arg_buffer(factors[0]), gpuc_arg_buffer(factors[1]));
    if (capability == 90) {
        gpuc_tensor_map maps[2];
        for (int i = 0; i < 2; i++)
            check(gpuc_tensor_map_create(factors[i],
                                         GPUC_DESC(gpuc_tensor_map_desc, .type = GPUC_TYPE_F16, .extent = {SIDE, SIDE},
                                                   .tile = {TILE, TILE}, .swizzle = 128),
                                         &maps[i]));
        wrong += multiply(context, stream, "product_wgmma", gpuc_arg_tensor_map(maps[0]), gpuc_arg_tensor_map(maps[1]));
        for (int i = 0; i < 2; i++)
            check(gpuc_tensor_map_destroy(maps[i]));
    }
    return wrong != 0;
}
