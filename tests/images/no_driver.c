/* Compiling and linking for a named architecture. This runs with a driver that refuses to start. */
#include "images/images.h"

#include <pthread.h>
#include <stdio.h>

IGNORE_LEAKS_OF_NVJITLINK

const char *reason_to_skip(void)
{
    return lacks_compilers() ? "NVRTC or nvJitLink is not installed" : NULL;
}

static void expect_kernel(gpuc_module module, const char *name)
{
    char section[64];
    snprintf(section, sizeof section, ".text.%s", name);
    gpuc_source image = image_of(module);
    MUST(memcmp(image.data, "\177ELF", 4) == 0 && has_text(image, section));
}

BARE_TEST(a_source_compiles_to_each_form)
{
    const gpuc_source *source = TEXT_SOURCE("a.cu", CALLEE CALLER "#warning mind this\n");
    GET(module, cubin, gpuc_module_compile_for, "sm_80", source, APPLY_WITH("-lineinfo"));
    GET(module, ptx, gpuc_module_compile_for, "compute_90a", source, APPLY_WITH("-lineinfo"));
    const char *name, *log;
    OK(gpuc_module_get_lowered_name(cubin, "apply<1>", &name));
    assert_string_equal(name, "_Z5applyILi1EEvPj");
    expect_kernel(cubin, name);
    OK(gpuc_module_get_log(cubin, &log));
    MUST(has_text(image_of(ptx), ".target sm_90a") && strstr(log, "mind this"));
    FAILS(NOT_FOUND, "\"apply<2>\" was not among", gpuc_module_get_lowered_name(cubin, "apply<2>", &name));

    gpuc_kernel kernel;
    gpuc_buffer buffer;
    FAILS(INVALID_STATE, "is not loaded", gpuc_module_get_kernel(cubin, "apply<1>", &kernel));
    FAILS(INVALID_STATE, "is not loaded", gpuc_module_list_kernels(cubin, NULL, 0, &(size_t){0}));
    FAILS(INVALID_STATE, "is not loaded", gpuc_buffer_create_from_global(cubin, "x", &buffer));
    FAILS(INVALID_STATE, "is not loaded", gpuc_module_get_native(cubin, &(CUmodule){0}));
}

BARE_TEST(a_wrong_architecture_is_named)
{
    gpuc_module module;
    const gpuc_source *source = TEXT_SOURCE(NULL, CALLEE);
    for (const char **name = (const char *[]){"", "90", "sm_", "sm_90x", "sm_90 -G", "sm_123456", NULL}; *name; name++)
        FAILS(INVALID_ARGUMENT, "is not an architecture", gpuc_module_compile_for(*name, source, NULL, &module));
    FAILS(NOT_SUPPORTED, "compiles for sm_999", gpuc_module_compile_for("sm_999", source, NULL, &module));
    FAILS(INVALID_ARGUMENT, "add the option -dlto", gpuc_module_compile_for("lto_90", source, NULL, &module));
    FAILS(INVALID_ARGUMENT, "names one too",
          gpuc_module_compile_for("sm_90", source, WITH_OPTIONS("-arch=sm_80"), &module));
    FAILS(INVALID_ARGUMENT, "for sm_90, not for compute_90",
          gpuc_module_link_for("compute_90", FILES(STATED_PTX), NULL, &module));
    FAILS(NOT_SUPPORTED, "does not link for sm_999", gpuc_module_link_for("sm_999", FILES(STATED_PTX), NULL, &module));
}

BARE_TEST(each_kind_of_input_links)
{
    const char *pairs[][2] = {
        {PTX_DIR "link_main.o", PTX_DIR "link_part.o"},
        {PTX_DIR "link_main.ptx", PTX_DIR "link_part.cubin"},
        {PTX_DIR "link_main.fatbin", PTX_DIR "thin.a"},
        {PTX_DIR "link_main.o", PTX_DIR "link_part.lto.o"},
        {PTX_DIR "both.a", NULL},
        {PTX_DIR "both.o", NULL},
    };
    for (size_t i = 0; i < COUNT(pairs); i++) {
        size_t count = pairs[i][1] ? 2 : 1;
        GET(module, module, gpuc_module_link_for, OWN_TARGET, as_sources(pairs[i], count), count, NULL);
        expect_kernel(module, "link_apply");
    }
}

BARE_TEST(lto_inlines_across_inputs_and_plain_linking_does_not)
{
    const gpuc_source *caller = TEXT_SOURCE(NULL, CALLER), *callee = TEXT_SOURCE(NULL, CALLEE);
    for (int lto = 0; lto < 2; lto++) {
        const char *option = lto ? "-dlto" : "-rdc=true";
        GET(module, first, gpuc_module_compile_for, "sm_80", caller, APPLY_WITH(option));
        GET(module, second, gpuc_module_compile_for, "sm_80", callee, WITH_OPTIONS(option));
        gpuc_source inputs[] = {image_of(first), image_of(second)};
        GET(module, linked, gpuc_module_link_for, "sm_80", inputs, 2, NULL);
        expect_kernel(linked, "_Z5applyILi1EEvPj");
        MUST(has_text(image_of(linked), ".text._Z6squarej") == !lto);
        FAILS(BAD_IMAGE, "_Z6squarej", gpuc_module_link_for("sm_80", inputs, 1, NULL, &linked));
        FAILS(BAD_IMAGE, lto ? "input 1" : "built for sm_80", gpuc_module_link_for("sm_75", inputs, 2, NULL, &linked));
        inputs[1].size /= 2;
        FAILS(BAD_IMAGE, "input 2", gpuc_module_link_for("sm_80", inputs, 2, NULL, &linked));
    }
}

BARE_TEST(lto_keeps_the_instructions_of_one_architecture)
{
    GET(module, part, gpuc_module_compile_for, "sm_90a",
        TEXT_SOURCE(NULL, "extern \"C\" __global__ void fence() { asm volatile(\"wgmma.fence.sync.aligned;\"); }"),
        WITH_OPTIONS("-dlto"));
    gpuc_source input = image_of(part);
    GET(module, linked, gpuc_module_link_for, "sm_90", &input, 1, NULL);
    expect_kernel(linked, "fence");
}

static gpuc_source built(const char *architecture, const char *option, const char *body)
{
    char text[256];
    int size = snprintf(text, sizeof text, "extern \"C\" __global__ void k(int *p) { %s; }", body);
    GET(module, module, gpuc_module_compile_for, architecture, &(gpuc_source){"k.cu", text, size},
        WITH_OPTIONS(option));
    return image_of(module);
}

/* A cubin has the options that it was made with. */
static void expect_link_to_give(const char *named, gpuc_source input, const char *target)
{
    char option[32];
    snprintf(option, sizeof option, "-arch %s ", target);
    GET(module, linked, gpuc_module_link_for, named, &input, 1, NULL);
    MUST(has_text(image_of(linked), option));
}

BARE_TEST(a_cubin_runs_wherever_its_named_architecture_does)
{
    SKIP_BECAUSE(!dlopen("libnvJitLink.so.13", RTLD_LAZY), "the suffix f needs CUDA 12.9");
    const char *of_family = "asm volatile(\"tcgen05.fence::before_thread_sync;\")";
    const char *of_one = "asm volatile(\"cvt.rs.f16x2.f32 %0, 1.0, 2.0, %0;\" : \"+r\"(*p))";
    gpuc_source portable = built("sm_100", "-dlto", "*p = 1"), specific = built("sm_100a", "-dlto", of_one);
    expect_link_to_give("sm_100", portable, "sm_100");
    expect_link_to_give("sm_103", portable, "sm_103");
    expect_link_to_give("sm_100a", portable, "sm_100a");
    expect_link_to_give("sm_100a", specific, "sm_100a");
    expect_link_to_give("sm_100", built("compute_100f", "-rdc=true", of_family), "sm_100f");
    gpuc_module module;
    FAILS(BAD_IMAGE, "link for sm_100a", gpuc_module_link_for("sm_100", &specific, 1, NULL, &module));
    gpuc_source inputs[] = {built("sm_120a", "-rdc=true", "*p = 1"), built("compute_120a", "-rdc=true", "*p = 1")};
    FAILS(BAD_IMAGE, "link for sm_120a", gpuc_module_link_for("sm_120", &inputs[0], 1, NULL, &module));
    FAILS(BAD_IMAGE, "link for sm_120a", gpuc_module_link_for("sm_120f", &inputs[1], 1, NULL, &module));
}

/* link_main.dlto.o is from `nvcc -dlto`, and has PTX beside its LTO code. */
BARE_TEST(lto_is_a_choice_where_there_is_other_code_too)
{
    const char *log;
    gpuc_module module;
    GET(module, both, gpuc_module_link_for, OWN_TARGET, FILES(PTX_DIR "link_main.dlto.o", PTX_DIR "link_part.o"), NULL);
    GET(module, optimized, gpuc_module_link_for, OWN_TARGET, FILES(PTX_DIR "link_main.dlto.o", PTX_DIR "link_part.o"),
        WITH_FLAGS(GPUC_MODULE_LTO | GPUC_MODULE_VERBOSE));
    OK(gpuc_module_get_log(optimized, &log));
    MUST(strstr(log, "link_apply"));
    FAILS(BAD_IMAGE, "Undefined reference",
          gpuc_module_link_for(OWN_TARGET, FILES(PTX_DIR "link_main.dlto.o"), NULL, &module));
    FAILS(BAD_IMAGE, "ltoPtx",
          gpuc_module_link_for(OWN_TARGET, FILES(PTX_DIR "link_main.dlto.o"), WITH_FLAGS(GPUC_MODULE_LTO), &module));
}

BARE_TEST(what_would_link_to_nothing_is_refused)
{
    gpuc_module module;
    FAILS(BAD_IMAGE, "stated.cubin is not relocatable",
          gpuc_module_link_for(OWN_TARGET, FILES(PTX_DIR "stated.cubin"), NULL, &module));
    FAILS(BAD_IMAGE, "stated.fatbin is not relocatable",
          gpuc_module_link_for(OWN_TARGET, FILES(PTX_DIR "stated.fatbin"), NULL, &module));
    FAILS(BAD_IMAGE, "compressed.fatbin is not relocatable",
          gpuc_module_link_for(OWN_TARGET, FILES(PTX_DIR "compressed.fatbin"), NULL, &module));
    FAILS(BAD_IMAGE, "suffixed.fatbin was built for sm_90a, compute_90a, and the device is sm_100 (the suffix a",
          gpuc_module_link_for("sm_100", FILES(PTX_DIR "suffixed.fatbin"), NULL, &module));
    FAILS(BAD_IMAGE, "needs libcudadevrt.a",
          gpuc_module_link_for(OWN_TARGET, FILES(PTX_DIR "link_launch.o", PTX_DIR "link_part.o"), NULL, &module));
    FAILS(BAD_IMAGE, "Tile IR, which can be loaded but not linked",
          gpuc_module_link_for("sm_100", TEXT_SOURCE(NULL, "\x7fTileIR\0\15\1"), 1, NULL, &module));
}

BARE_TEST(jit_options_are_passed_on_or_refused)
{
    gpuc_jit_option options[] = {{CU_JIT_WALL_TIME, 0}, {CU_JIT_FTZ, 1}, {CU_JIT_CACHE_MODE, 0}};
    gpuc_module_desc desc = {sizeof desc, GPUC_MODULE_LINE_INFO | GPUC_MODULE_NO_OPTIMIZE, 32, 2, options};
    double start = now_ms(), ms, ftz;
    GET(module, module, gpuc_module_link_for, "sm_80", FILES(STATED_PTX), &desc);
    OK(gpuc_module_get_jit_option(module, CU_JIT_WALL_TIME, &ms));
    OK(gpuc_module_get_jit_option(module, CU_JIT_FTZ, &ftz));
    MUST(ms > 0 && ms <= now_ms() - start && ftz == 1 && !options[0].value);
    FAILS(NOT_FOUND, "option 14 was not among", gpuc_module_get_jit_option(module, CU_JIT_CACHE_MODE, &ms));
    desc.option_count = 3;
    FAILS(NOT_SUPPORTED, "option 14 is the driver's", gpuc_module_link_for("sm_80", FILES(STATED_PTX), &desc, &module));
}

static void *compile_and_link(void *succeeded)
{
    gpuc_module part = {0}, linked = {0};
    gpuc_source input = {0};
    *(bool *)succeeded =
        !gpuc_module_compile_for("sm_80", TEXT_SOURCE(NULL, CALLEE CALLER), APPLY_WITH("-dlto"), &part) &&
        !gpuc_module_get_image(part, &input.data, &input.size) &&
        !gpuc_module_link_for("sm_80", &input, 1, NULL, &linked);
    gpuc_module_destroy(part);
    gpuc_module_destroy(linked);
    return NULL;
}

BARE_TEST(threads_build_side_by_side)
{
    pthread_t other;
    bool succeeded[2];
    MUST(pthread_create(&other, NULL, compile_and_link, &succeeded[0]) == 0);
    compile_and_link(&succeeded[1]);
    MUST(pthread_join(other, NULL) == 0 && succeeded[0] && succeeded[1]);
    assert_int_equal(gpuc_live_handles(), 0);
}

BARE_TEST(all_that_was_with_no_driver)
{
    FAILS(STUB_DRIVER, "stub", gpuc_device_get_count(&(int){0}));
}
