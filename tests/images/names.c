/* Finding C++ kernels and variables as their source spells them. */
#include "images/images.h"

#include <pthread.h>

static const char *const paths[] = {TEST_DIR "names.ptx", TEST_DIR "names.cubin", TEST_DIR "names.rdc.fatbin"};

static gpuc_module module_of(const char *path)
{
    gpuc_module module;
    OK(strstr(path, ".rdc.") ? gpuc_module_link(context, FILES(path), NULL, &module)
                             : gpuc_module_load_file(context, path, NULL, &module));
    later_destroy(module.id, destroy_module);
    return module;
}

static void expect_number(gpuc_module module, const char *name, int number)
{
    gpuc_kernel kernel;
    gpuc_buffer word = new_zero();
    OK(gpuc_module_get_kernel(module, name, &kernel));
    INFO(kernel, info, kernel);
    gpuc_arg args[] = {gpuc_arg_buffer(word), gpuc_arg_address(0)};
    OK(gpuc_launch(stream, kernel, ONE_THREAD, args, info.arg_count));
    if ((int)get_word(word, 0) != number)
        fail_msg("%s gave %s", name, info.name);
}

TEST(kernels_answer_to_their_usual_spellings)
{
    static const struct {
        const char *name;
        int number;
    } cases[] = {
        {"of<uint16_t>", 2},
        {"of<std::uint16_t>", 2},
        {"of<short unsigned int>", 2},
        {"of<::int8_t>", 11},
        {"of<unsigned>", 4},
        {"of<const uint32_t>", 104},
        {"of<unsigned const>", 104},
        {"of<int64_t>", 18},
        {"of<signed long int>", 18},
        {"&of<unsigned long long>", 8},
        {"of<const Vec<const half*> >", 101},
        {"of<struct Vec<__half const *, 3> const>", 101},
        {"sized<16>", 16},
        {"sized<0x10, float>", 16},
        {"sized<16>(int *out)", 16},
        {"sized<-2>", -2},
        {"tagged", 98},
        {"tagged<(Mode)1, (char)97>", 98},
        {"tagged<1, 'a'>", 98},
        {"over(int *, const size_t *)", 20},
        {"__global__ void over(int *const __restrict__ out, std::size_t *in)", 21},
        {"lib::step", 40},
        {"::lib::v3::step(int*)", 40},
        {"unnamed", 41},
        {"(anonymous namespace)::unnamed(int*)", 41},
    };
    for (size_t i = 0; i < COUNT(paths); i++) {
        gpuc_module module = module_of(paths[i]);
        for (size_t j = 0; j < COUNT(cases); j++)
            expect_number(module, cases[j].name, cases[j].number);
    }
}

TEST(a_name_never_gives_another_kernel)
{
    gpuc_module module = module_of(paths[0]);
    gpuc_kernel kernel;
    const char *misses[] = {"of<int>", "of<char>",   "of<long long>", "of<size_t>", "sized<1>", "sized<2>",
                            "size",    "over(int*)", "step",          "lib",        "lib::",    "v3",
                            "<",       "(",          ")>,",           " ",          "::",       "of<uint16_t*>"};
    for (size_t i = 0; i < COUNT(misses); i++)
        FAILS(NOT_FOUND, "It has 17: ", gpuc_module_get_kernel(module, misses[i], &kernel));
    FAILS(NOT_FOUND, "It has 17: tagged<(Mode)1, (char)97>",
          gpuc_module_get_kernel(module, "tagged<Mode::Fast, 'a'>", &kernel));
    FAILS(NOT_FOUND, "It has 17: lib::v3::step(int*), ", gpuc_module_get_kernel(module, "other::step", &kernel));
    FAILS(INVALID_ARGUMENT, "fits 2 kernels", gpuc_module_get_kernel(module, "sized<7>", &kernel));
    char *deep = memset(scratch(10001), '<', 10000);
    FAILS(NOT_FOUND, "no kernel", gpuc_module_get_kernel(module, deep, &kernel));
}

TEST(a_static_kernel_has_its_name_and_its_types)
{
    for (size_t i = 0; i < COUNT(paths); i++) {
        gpuc_module module = module_of(paths[i]);
        gpuc_kernel own, mangled;
        gpuc_buffer word = new_zero();
        OK(gpuc_module_get_kernel(module, "own", &own));
        OK(gpuc_module_get_kernel(module, "_Z3ownPif", &mangled));
        FAILS(INVALID_ARGUMENT, "takes a float", GPUC_LAUNCH(stream, own, ONE_THREAD, word, 1));
        OK(GPUC_LAUNCH(stream, own, ONE_THREAD, word, 1.0F));
        MUST(own.id == mangled.id && get_word(word, 0) == 30 + 33 + 34 + 35 + 32 + 1);
    }
}

TEST(variables_answer_to_their_usual_spellings)
{
    const char *names[] = {"local", "&::local", "lib::table", "lib::v3::hidden", "nameless", "each<int32_t>"};
    const uint32_t values[] = {30, 30, 32, 33, 34, 35};
    for (size_t i = 0; i < COUNT(paths); i++) {
        gpuc_module module = module_of(paths[i]);
        for (size_t j = 0; j < COUNT(names); j++) {
            GET(buffer, variable, gpuc_buffer_create_from_global, module, names[j]);
            assert_int_equal(get_word(variable, 0), values[j]);
        }
        FAILS(NOT_FOUND, ": lib::v3::table, ", gpuc_buffer_create_from_global(module, "table", &(gpuc_buffer){0}));
    }
}

TEST(a_wrapped_module_has_the_names_too)
{
    CUmodule native;
    OK(gpuc_module_get_native(module_of(paths[0]), &native));
    GET(module, wrapped, gpuc_module_wrap, context, native);
    expect_number(wrapped, "of<uint16_t>", 2);
    GET(buffer, table, gpuc_buffer_create_from_global, wrapped, "lib::v3::table");
    assert_int_equal(get_word(table, 0), 32);
}

static void *look_up(void *module)
{
    gpuc_kernel kernel;
    gpuc_buffer buffer = {0};
    bool is_found = !gpuc_module_get_kernel(*(gpuc_module *)module, "lib::step", &kernel) &&
                    !gpuc_buffer_create_from_global(*(gpuc_module *)module, "lib::table", &buffer);
    gpuc_buffer_destroy(buffer);
    return is_found ? module : NULL;
}

TEST(two_threads_make_the_first_look_up)
{
    gpuc_module module = module_of(paths[1]);
    pthread_t other;
    void *result;
    MUST(pthread_create(&other, NULL, look_up, &module) == 0);
    bool is_found = look_up(&module);
    MUST(pthread_join(other, &result) == 0 && result && is_found);
}
