/* A launch knows its kernel's types, whatever form the code came in, and wherever the launch goes. */
#include "images/images.h"

#include <pthread.h>

IGNORE_LEAKS_OF_NVJITLINK

#define PLAIN                                                                              \
    "extern \"C\" __global__ void plain(float *out, float single, double wide, int count)" \
    "{ *out = single + wide + count; }"
#define ONE GPUC_GRID(1, 1)
#define REFUSED(words, ...) FAILS(INVALID_ARGUMENT, words, GPUC_LAUNCH(stream, kernel, ONE, __VA_ARGS__))

static gpuc_kernel kernel_of(gpuc_module module, const char *name)
{
    gpuc_kernel kernel;
    OK(gpuc_module_get_kernel(module, name, &kernel));
    return kernel;
}

static gpuc_module loaded(const char *path)
{
    GET(module, module, gpuc_module_load_file, context, path, NULL);
    return module;
}

static void expect_float(gpuc_buffer out, float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    assert_int_equal(get_word(out, 0), bits);
}

static void expect_checks(gpuc_kernel kernel)
{
    gpuc_buffer out = new_zero();
    REFUSED("argument 2 is an integer, the kernel takes a float; convert it", out, 1, 2.0, 3);
    REFUSED("argument 2 is an integer", out, gpuc_arg_i32(1), 2.0, 3);
    REFUSED("argument 3 is a buffer, the kernel takes a float (a double)", out, 1.0F, out, 3);
    REFUSED("argument 3 is a buffer", out, 1.0F, gpuc_arg_reads(out, 0, 4), 3);
    REFUSED("argument 3 is an integer", out, 1.0F, 2ULL, 3);
    REFUSED("argument 4 is a float, the kernel takes an integer", out, 1.0F, 2.0, gpuc_arg_f32(3));
    REFUSED("argument 1 is a float", 0.0, 1.0F, 2.0, 3);
    expect_float(out, 0);
    OK(GPUC_LAUNCH(stream, kernel, ONE, out, 1.0F, 2.0, 3));
    expect_float(out, 6);
    OK(GPUC_LAUNCH(stream, kernel, ONE, (uintptr_t)address_of(out), gpuc_arg_bytes(&(int){0x40000000}, 4), 2.0, 3U));
    expect_float(out, 7);
}

static void expect_checks_when_stored(gpuc_module built)
{
    gpuc_source image = image_of(built);
    GET(module, again, gpuc_module_load, context, image.data, image.size, NULL);
    expect_checks(kernel_of(again, "plain"));
}

TEST(each_format_gives_the_types)
{
    const char *paths[] = {TEST_DIR "params.ptx", TEST_DIR "params.cubin", TEST_DIR "params.zstd.fatbin",
                           TEST_DIR "params.lz4.fatbin", TEST_DIR "params.old.fatbin"};
    for (size_t i = 0; i < COUNT(paths); i++) {
        gpuc_module module = loaded(paths[i]);
        expect_checks(kernel_of(module, "plain"));
        expect_checks(kernel_of(module, "named<float>"));
    }
}

TEST(what_the_driver_links_keeps_its_types)
{
    const char *paths[] = {TEST_DIR "params.ptx", TEST_DIR "params.rdc.fatbin", TEST_DIR "params.o"};
    for (size_t i = 0; i < (sim ? 2 : 3); i++) { /* the simulator links no objects */
        GET(module, module, gpuc_module_link, context, FILES(paths[i]), NULL);
        expect_checks(kernel_of(module, "plain"));
        expect_checks_when_stored(module);
    }
}

/* The simulator runs a cubin only if it has line info. The signatures behind a cubin come before that. */
TEST(what_is_compiled_keeps_its_types)
{
    SKIP_BECAUSE(lacks_compilers(), "NVRTC or nvJitLink is not installed");
    const char *options[] = {"-DNOTHING", "-lineinfo"};
    for (size_t i = 0; i < COUNT(options); i++) {
        GET(module, module, gpuc_module_compile, context, TEXT_SOURCE(NULL, PLAIN), WITH_OPTIONS(options[i]));
        expect_checks(kernel_of(module, "plain"));
        expect_checks_when_stored(module);
    }
    GET(module, linked, gpuc_module_link_for, OWN_TARGET, FILES(TEST_DIR "params.ptx"),
        WITH_FLAGS(GPUC_MODULE_LINE_INFO));
    expect_checks_when_stored(linked);
}

TEST(lto_code_keeps_its_types)
{
    SKIP_BECAUSE(lacks_compilers(), "NVRTC or nvJitLink is not installed");
    SKIP_ON_SIMULATOR("it is about cubins that have no PTX");
    GET(module, compiled, gpuc_module_compile, context, TEXT_SOURCE(NULL, PLAIN), WITH_OPTIONS("-dlto"));
    GET(module, linked, gpuc_module_link, context, FILES(TEST_DIR "params.lto.o"), NULL);
    expect_checks(kernel_of(compiled, "plain"));
    expect_checks(kernel_of(linked, "plain"));
    expect_checks_when_stored(linked);
}

/* These bytes are stored by programs, and must stay readable. */
static void expect_signature(gpuc_source image)
{
    static const char magic[] = "\nlibgpuc signatures 1\n", of_plain[] = "plain\0003441";
    const char *start = memmem(image.data, image.size, magic, strlen(magic));
    const char *end = (const char *)image.data + image.size;
    MUST(start && memmem(start, end - start, of_plain, sizeof of_plain) && strcmp(end - 2, ".") == 0);
}

TEST(each_kind_of_input_gives_its_types_to_a_stored_cubin)
{
    SKIP_BECAUSE(lacks_compilers(), "NVRTC or nvJitLink is not installed");
    SKIP_BECAUSE(ARCHITECTURE >= 100, "newer PTX has other types");
    GET(module, lto, gpuc_module_compile_for, OWN_TARGET, TEXT_SOURCE(NULL, PLAIN), WITH_OPTIONS("-dlto"));
    GET(module, cubin, gpuc_module_compile_for, OWN_TARGET, TEXT_SOURCE(NULL, PLAIN), WITH_OPTIONS("-rdc=true"));
    const gpuc_source inputs[] = {image_of(lto),
                                  image_of(cubin),
                                  {.name = TEST_DIR "params.o"},
                                  {.name = TEST_DIR "params.lto.o"},
                                  {.name = TEST_DIR "params.a"}};
    for (size_t i = 0; i < COUNT(inputs); i++) {
        gpuc_source beside_another[] = {inputs[i], {.name = PTX_DIR "link_part.o"}};
        GET(module, linked, gpuc_module_link_for, OWN_TARGET, beside_another, 2, NULL);
        expect_signature(image_of(linked));
    }
    expect_signature(image_of(cubin));
    for (size_t lost = 2; lost <= sizeof "plain 3441 ."; lost++) {
        gpuc_source cut = image_of(cubin);
        cut.size -= lost;
        FAILS(BAD_IMAGE, "cut short, in the signatures", gpuc_module_link_for(OWN_TARGET, &cut, 1, NULL, &lto));
    }
}

TEST(with_no_image_the_name_gives_the_types)
{
    gpuc_module module = loaded(TEST_DIR "params.cubin");
    CUmodule native;
    CUfunction function;
    OK(gpuc_module_get_native(module, &native));
    OK(gpuc_kernel_get_native(kernel_of(module, "named"), &function));
    GET(module, wrapped, gpuc_module_wrap, context, native);
    GET(kernel, alone, gpuc_kernel_wrap, context, function);
    expect_checks(kernel_of(wrapped, "named"));
    expect_checks(alone);
}

static void expect_params(gpuc_kernel kernel, const gpuc_param_kind *kinds, const size_t *sizes, uint32_t count)
{
    gpuc_param_info info = {.struct_size = sizeof info};
    for (uint32_t i = 0; i < count; i++) {
        OK(gpuc_kernel_get_param_info(kernel, i, &info));
        bool is_vague = kinds[i] == GPUC_PARAM_POINTER && info.kind == GPUC_PARAM_INTEGER_OR_POINTER;
        assert_int_equal(is_vague && i == 6 ? GPUC_PARAM_POINTER : info.kind, kinds[i]); /* only PTX tells that one */
        assert_int_equal(info.size, sizes[i]);
    }
    FAILS(INVALID_ARGUMENT, "`index` is", gpuc_kernel_get_param_info(kernel, count, &info));
}

TEST(a_parameter_takes_what_can_be_right)
{
    gpuc_kernel kernel = kernel_of(loaded(TEST_DIR "params.zstd.fatbin"), "mixed");
    expect_params(kernel,
                  (gpuc_param_kind[]){GPUC_PARAM_STRUCT, GPUC_PARAM_STRUCT, GPUC_PARAM_INTEGER, GPUC_PARAM_FLOAT,
                                      GPUC_PARAM_BFLOAT16, GPUC_PARAM_INTEGER, GPUC_PARAM_POINTER, GPUC_PARAM_POINTER},
                  (size_t[]){8, 12, 4, 2, 2, 8, 8, 8}, 8);
    gpuc_buffer out = new_zero();
    gpuc_arg pair = gpuc_arg_bytes((int[]){0, 0, 10}, 12), half = gpuc_arg_f16(2), brain = gpuc_arg_bf16(3);
    OK(GPUC_LAUNCH(stream, kernel, ONE, out, pair, 1, half, brain, out, 0L, out));
    expect_float(out, 17);
    OK(GPUC_LAUNCH(stream, kernel, ONE, out, pair, 0, gpuc_arg_u16(0x3c00), gpuc_arg_u16(0), 1UL, 0L, 0ULL));
    expect_float(out, 11);
    REFUSED("argument 3 is a float", out, pair, 1.0F, half, brain, out, 0L, out);
    REFUSED("is a __nv_bfloat16, the kernel takes a __half", out, pair, 1, brain, brain, out, 0L, out);
    REFUSED("is a __half, the kernel takes a __nv_bfloat16", out, pair, 1, half, half, out, 0L, out);
    REFUSED("argument 4 is an integer", out, pair, 1, (short)2, brain, out, 0L, out);
    NEW(array, array, context, WORDS(.width = 4));
    NEW(texture, texture, array, NULL);
    REFUSED("is a texture or a surface, the kernel takes a pointer", out, pair, 1, half, brain, texture, 0L, texture);
}

TEST(untyped_bits_take_a_float_or_an_integer)
{
    static const char text[] = ".version 8.0\n.target sm_75\n.address_size 64\n"
                               ".visible .entry bits(.param .b64 to, .param .b32 value) { .reg .b64 a; .reg .b32 v;\n"
                               "ld.param.b64 a, [to]; ld.param.b32 v, [value]; st.b32 [a], v; ret; }";
    GET(module, module, gpuc_module_load, context, text, sizeof text, NULL);
    gpuc_kernel kernel = kernel_of(module, "bits");
    expect_params(kernel, (gpuc_param_kind[]){GPUC_PARAM_UNKNOWN, GPUC_PARAM_UNKNOWN}, (size_t[]){8, 4}, 2);
    gpuc_buffer out = new_zero();
    OK(GPUC_LAUNCH(stream, kernel, ONE, out, 5));
    assert_int_equal(get_word(out, 0), 5);
    OK(GPUC_LAUNCH(stream, kernel, ONE, out, 2.5F));
    expect_float(out, 2.5F);
}

TEST(batches_captures_and_nodes_check_too)
{
    gpuc_kernel kernel = kernel_of(loaded(TEST_DIR "params.lz4.fatbin"), "plain");
    gpuc_buffer out = new_zero();
    for (int round = 0; round < 5; round++) {
        OK(gpuc_batch_begin(stream));
        OK(GPUC_LAUNCH(stream, kernel, ONE, out, 1.0F, 2.0, round));
        REFUSED("argument 2 is an integer", out, 1, 2.0, round);
        OK(GPUC_LAUNCH(stream, kernel, GPUC_ITEMS(0), out, 9.0F, 9.0, 9));
        OK(gpuc_batch_end(stream));
        expect_float(out, (float)(3 + round));
    }
    OK(gpuc_capture_begin(stream));
    REFUSED("argument 3 is a buffer", out, 1.0F, out, 3);
    OK(GPUC_LAUNCH(stream, kernel, GPUC_ITEMS(0), out, 9.0F, 9.0, 9));
    GET(graph, graph, gpuc_capture_end, stream);
    gpuc_node node;
    size_t count;
    OK(gpuc_graph_list_nodes(graph, NULL, 0, &count));
    assert_int_equal(count, 0);
    FAILS(INVALID_ARGUMENT, "argument 2 is an integer",
          gpuc_graph_add_launch(graph, NULL, 0, kernel, ONE, GPUC_VALUES(out, 1, 2.0, 3), &node));
    OK(gpuc_graph_add_launch(graph, NULL, 0, kernel, ONE, GPUC_VALUES(out, 1.0F, 2.0, 30), &node));
    NEW(exec, exec, graph, NULL);
    FAILS(INVALID_ARGUMENT, "argument 4 is a float",
          gpuc_exec_set_launch(exec, node, kernel, ONE, GPUC_VALUES(out, 1.0F, 2.0, 3.0F)));
    run_exec(exec);
    expect_float(out, 33);
}

static void *is_refused(void *module)
{
    gpuc_kernel kernel;
    bool is_right = !gpuc_module_get_kernel(*(gpuc_module *)module, "plain", &kernel) &&
                    GPUC_LAUNCH(stream, kernel, GPUC_ITEMS(0), 0L, 1, 2.0, 3) == GPUC_ERROR_INVALID_ARGUMENT;
    return is_right ? module : NULL;
}

TEST(two_threads_read_one_compressed_image)
{
    gpuc_module module = loaded(TEST_DIR "params.zstd.fatbin");
    pthread_t other;
    void *result;
    MUST(pthread_create(&other, NULL, is_refused, &module) == 0);
    bool is_right = is_refused(&module);
    MUST(pthread_join(other, &result) == 0 && result && is_right);
}
