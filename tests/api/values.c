/* The short form of a launch. The same source is built as C and as C++. */
#ifdef __cplusplus
extern "C" {
#endif
#include "support/check.h"
#ifdef __cplusplus
}
#endif

#include <gpuc/gpuc.h>
#include <math.h>

#define OK(call) assert_string_equal((call) ? gpuc_error_message() : "", "")
#define REFUSED(words, call) assert_true((call) == GPUC_ERROR_INVALID_ARGUMENT && strstr(gpuc_error_message(), words))

static gpuc_context context;
static gpuc_stream stream;
static gpuc_buffer buffer;
static gpuc_module module;

static gpuc_kernel kernel_of(const char *name)
{
    gpuc_kernel kernel;
    OK(gpuc_module_get_kernel(module, name, &kernel));
    return kernel;
}

static void load(const char *path)
{
    OK(gpuc_module_destroy(module));
    OK(gpuc_module_load_file(context, path, NULL, &module));
    OK(gpuc_buffer_fill(stream, buffer, 0, 128, "", 1));
}

static void fetch(void *data, size_t size)
{
    OK(gpuc_buffer_read(stream, buffer, 0, data, size));
    OK(gpuc_stream_sync(stream));
}

static uint32_t first_word(void)
{
    uint32_t word;
    fetch(&word, sizeof word);
    return word;
}

static void each_type_arrives_and_is_evaluated_once(void **unused)
{
    (void)unused;
    load(PTX_DIR "typed.ptx");
    enum { SIX = 6 } named = SIX;
    const bool yes = true;
    volatile float ten = 10.5F;
    int calls = -6;
    OK(GPUC_LAUNCH(stream, kernel_of("typed_all"), GPUC_GRID(1, 1), buffer, yes, (signed char)-2, (uint8_t)255,
                   (short)-4, (uint16_t)65535, calls++, named, -8L, sizeof(char[9]), ten, 11.25, gpuc_arg_f16(-12.5F)));
    OK(GPUC_LAUNCH(stream, kernel_of("typed_nothing"), GPUC_ITEMS(calls++ + 6)));
    const double expected[] = {1, -2, 255, -4, 65535, -6, 6, -8, 9, 10.5, 11.25, -12.5};
    double values[12];
    fetch(values, sizeof values);
    assert_memory_equal(values, expected, sizeof values);
    assert_int_equal(calls, -4);
}

static void a_float_for_an_integer_is_refused(void **unused)
{
    (void)unused;
    const char *const paths[] = {PTX_DIR "typed.ptx", PTX_DIR "typed.fatbin", PTX_DIR "typed.cubin"};
    for (int i = 0; i < 3; i++) {
        load(paths[i]);
        gpuc_kernel scale = kernel_of("maths::scale<float>");
        const gpuc_arg swapped[] = {gpuc_arg_buffer(buffer), gpuc_arg_i32(2), gpuc_arg_f32(0)};
        REFUSED("argument 2 is an integer", gpuc_launch(stream, scale, GPUC_GRID(1, 1), swapped, 3));
        OK(GPUC_LAUNCH(stream, scale, GPUC_ITEMS(4), gpuc_arg_writes(buffer, 0, 16), 2.0F, 4));
        REFUSED("argument 2 is 8 bytes", GPUC_LAUNCH(stream, scale, GPUC_ITEMS(4), buffer, 2.0, 4));
        REFUSED("argument 2 is an integer, the kernel takes a float",
                GPUC_LAUNCH(stream, scale, GPUC_ITEMS(4), buffer, 2, 4));
        REFUSED("argument 3 is a float, the kernel takes an integer",
                GPUC_LAUNCH(stream, scale, GPUC_ITEMS(4), buffer, 2.0F, 4.0F));
        REFUSED("argument 1 is a float", GPUC_LAUNCH(stream, scale, GPUC_ITEMS(4), 1.0, 2.0F, 4));
    }
}

static void items_make_a_grid_in_streams_batches_and_graphs(void **unused)
{
    (void)unused;
    load(PTX_DIR "typed.ptx");
    gpuc_kernel count = kernel_of("typed_count");
    for (int round = 0; round < 5; round++) {
        OK(gpuc_batch_begin(stream));
        for (int items = 0; items <= 97; items += items ? 48 : 1)
            OK(GPUC_LAUNCH(stream, count, GPUC_ITEMS(items), buffer));
        OK(gpuc_batch_end(stream));
    }
    OK(GPUC_LAUNCH(stream, count, GPUC_ITEMS(96), buffer));
    assert_int_equal(first_word(), 5 * 4 * 96 + 96);
    REFUSED("was the count negative", GPUC_LAUNCH(stream, count, GPUC_ITEMS(-1), buffer));
    REFUSED("more than a grid has", GPUC_LAUNCH(stream, count, GPUC_ITEMS(96ULL << 32 | 1), buffer));
    REFUSED("argument 1 is a float", GPUC_LAUNCH(stream, count, GPUC_ITEMS(0), 1.0));
    REFUSED("0 arguments were given", GPUC_LAUNCH(stream, count, GPUC_ITEMS(0)));
    REFUSED("grid[0] is 4294967297,", GPUC_LAUNCH(stream, count, GPUC_GRID((1ULL << 32) + 1, 1), buffer));
    REFUSED("grid[0] is -4294967295,", GPUC_LAUNCH(stream, count, GPUC_GRID(1 - (1LL << 32), 1), buffer));
    REFUSED("block[0] is 4294967328,", GPUC_LAUNCH(stream, count, GPUC_GRID(1, (1ULL << 32) + 32), buffer));
    REFUSED("block[0] is -1,", GPUC_LAUNCH(stream, count, GPUC_GRID(1, -1), buffer));

    gpuc_graph graph;
    gpuc_node node;
    gpuc_exec exec;
    OK(gpuc_graph_create(context, NULL, &graph));
    REFUSED("a node cannot", gpuc_graph_add_launch(graph, NULL, 0, count, GPUC_ITEMS(0), GPUC_VALUES(buffer), &node));
    OK(gpuc_graph_add_launch(graph, NULL, 0, count, GPUC_ITEMS(1), GPUC_VALUES(buffer), &node));
    OK(gpuc_exec_create(graph, NULL, &exec));
    gpuc_launch_desc small = *GPUC_ITEMS(21);
    small.block[0] = 10;
    OK(gpuc_exec_set_launch(exec, node, count, &small, GPUC_VALUES(buffer)));
    OK(gpuc_exec_launch(stream, exec));
    assert_int_equal(first_word(), 21 * 96 + 30);
    small.grid[0] = 1;
    REFUSED("no grid of its own", GPUC_LAUNCH(stream, count, &small, buffer));
    OK(gpuc_exec_destroy(exec));
    OK(gpuc_graph_destroy(graph));
}

static void kernels_are_found_by_their_source_names(void **unused)
{
    (void)unused;
    load(PTX_DIR "typed.cubin");
    gpuc_kernel kernel;
    assert_int_equal(kernel_of("::maths::scale< float >").id, kernel_of("_ZN5maths5scaleIfEEvPT_S1_i").id);
    assert_int_equal(kernel_of("maths::store").id, kernel_of("maths::store<21, true>").id);
    OK(GPUC_LAUNCH(stream, kernel_of("maths::store<21u,true>"), GPUC_GRID(1, 1), buffer));
    OK(GPUC_LAUNCH(stream, kernel_of("maths::scale<unsigned int>"), GPUC_ITEMS(1), buffer, 2U, 1));
    assert_int_equal(first_word(), 84);
    OK(GPUC_LAUNCH(stream, kernel_of("maths::scale_not(unsigned int *)"), GPUC_GRID(1, 1), buffer));
    assert_int_equal(first_word(), 1);
    REFUSED("fits 2 kernels; name one in full: maths::scale<float>(float*, float, int); maths::scale<unsigned int>(",
            gpuc_module_get_kernel(module, "maths::scale", &kernel));
    REFUSED("maths::scale_not(unsigned int*, unsigned int)",
            gpuc_module_get_kernel(module, "maths::scale_not", &kernel));
    assert_int_equal(gpuc_module_get_kernel(module, "maths::scale<double>", &kernel), GPUC_ERROR_NOT_FOUND);
    assert_int_equal(gpuc_module_get_kernel(module, "maths", &kernel), GPUC_ERROR_NOT_FOUND);
}

static float from_bits(uint32_t bits, int fraction_bits)
{
    int exponent = (int)(bits >> fraction_bits), bias = (1 << (14 - fraction_bits)) - 1;
    uint32_t whole = bits % (1U << fraction_bits) + (exponent ? 1U << fraction_bits : 0);
    return ldexpf((float)whole, exponent + !exponent - bias - fraction_bits);
}

static void halves_round_to_the_nearest_and_ties_to_even(void **unused)
{
    (void)unused;
    for (int fraction = 7; fraction <= 10; fraction += 3) {
        gpuc_arg (*narrow)(float) = fraction == 7 ? gpuc_arg_bf16 : gpuc_arg_f16;
        uint32_t infinity = 0x8000 - (1U << fraction);
        for (uint32_t bits = 0; bits < infinity; bits++) {
            float value = from_bits(bits, fraction), step = value - from_bits(bits & ~1U, fraction);
            float middle = value + (bits % 2 ? step : from_bits(bits + 1, fraction) - value) / 2;
            assert_int_equal(narrow(-value).bits, bits | 0x8000);
            assert_int_equal(narrow(nextafterf(middle, 0)).bits, bits);
            assert_int_equal(narrow(middle).bits, bits + bits % 2);
            assert_int_equal(narrow(nextafterf(middle, INFINITY)).bits, bits + 1);
        }
        assert_int_equal(narrow(INFINITY).bits, infinity);
        assert_true(narrow(NAN).bits % 0x8000 > infinity && narrow(1e-44F).bits == 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_type_arrives_and_is_evaluated_once),
        cmocka_unit_test(a_float_for_an_integer_is_refused),
        cmocka_unit_test(items_make_a_grid_in_streams_batches_and_graphs),
        cmocka_unit_test(kernels_are_found_by_their_source_names),
        cmocka_unit_test(halves_round_to_the_nearest_and_ties_to_even),
    };
    if (gpuc_context_create(NULL, &context) || gpuc_stream_create(context, NULL, &stream) ||
        gpuc_buffer_create(context, 128, NULL, &buffer))
        return 1;
    return cmocka_run_group_tests(tests, NULL, NULL);
}
