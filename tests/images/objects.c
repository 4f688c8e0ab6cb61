/* Links for a device: of objects, archives and LTO code. */
#include "images/images.h"

IGNORE_LEAKS_OF_NVJITLINK

const char *reason_to_skip(void)
{
    return lacks_compilers() ? "NVRTC or nvJitLink is not installed" : NULL;
}

static void expect_37(gpuc_module module, const char *name)
{
    gpuc_kernel apply;
    OK(gpuc_module_get_kernel(module, name, &apply));
    INFO(kernel, info, apply);
    assert_int_equal(info.arg_count, 1);
    gpuc_buffer word = new_zero();
    put_word(word, 0, 6);
    OK(gpuc_launch(stream, apply, ONE_THREAD, GPUC_ARGS(gpuc_arg_buffer(word))));
    assert_int_equal(get_word(word, 0), 37);
}

TEST(objects_and_archives_link_in_the_driver)
{
    SKIP_ON_SIMULATOR("it links no objects");
    GET(module, objects, gpuc_module_link, context, FILES(PTX_DIR "link_main.o", PTX_DIR "link_part.o"), NULL);
    GET(module, archive, gpuc_module_link, context, FILES(PTX_DIR "both.a"), NULL);
    GET(module, merged, gpuc_module_link, context, FILES(PTX_DIR "both.o"), NULL);
    GET(module, mixed, gpuc_module_link, context, FILES(PTX_DIR "link_main.dlto.o", PTX_DIR "link_part.ptx"), NULL);
    expect_37(objects, "link_apply");
    expect_37(archive, "link_apply");
    expect_37(merged, "link_apply");
    expect_37(mixed, "link_apply");
    FAILS(BAD_IMAGE, "stated.cubin is not relocatable",
          gpuc_module_link(context, FILES(PTX_DIR "stated.cubin"), NULL, &mixed));
    FAILS(BAD_IMAGE, "needs libcudadevrt.a",
          gpuc_module_link(context, FILES(PTX_DIR "link_launch.o", PTX_DIR "link_part.o"), NULL, &mixed));
}

TEST(lto_code_links_also_beside_a_capture)
{
    NEW(stream, other, context, NULL);
    begin_capture(native_of(other));
    GET(module, module, gpuc_module_link, context, FILES(PTX_DIR "link_main.dlto.o", PTX_DIR "thin.a"),
        WITH_FLAGS(sim ? GPUC_MODULE_LINE_INFO : 0) /* which keeps the PTX */);
    MUST(end_capture(native_of(other)) && !has_text(image_of(module), ".text._Z13link_function"));
    expect_37(module, "link_apply");
    FAILS(INVALID_ARGUMENT, "is for gpuc_module_link()",
          gpuc_module_load_file(context, STATED_PTX, WITH_FLAGS(GPUC_MODULE_LTO), &module));
}

TEST(a_compile_with_lto_runs_or_feeds_a_link)
{
    SKIP_ON_SIMULATOR("LTO leaves no PTX of a source that has no kernel");
    GET(module, whole, gpuc_module_compile, context, TEXT_SOURCE(NULL, CALLEE CALLER), APPLY_WITH("-dlto"));
    expect_37(whole, "apply<1>");

    GET(module, caller, gpuc_module_compile, context, TEXT_SOURCE(NULL, CALLER), APPLY_WITH("-dlto"));
    GET(module, callee, gpuc_module_compile, context, TEXT_SOURCE(NULL, CALLEE), WITH_OPTIONS("-dlto"));
    gpuc_kernel kernel;
    const char *name;
    FAILS(BAD_IMAGE, "needs linking", gpuc_module_get_kernel(caller, "apply<1>", &kernel));
    MUST(strstr(gpuc_error_message(), "_Z6squarej"));
    gpuc_source inputs[] = {image_of(caller), image_of(callee)};
    GET(module, linked, gpuc_module_link, context, inputs, 2, NULL);
    OK(gpuc_module_get_lowered_name(caller, "apply<1>", &name));
    expect_37(linked, name);
    FAILS(BAD_IMAGE, "the image is LTO IR", gpuc_module_load(context, inputs[0].data, inputs[0].size, NULL, &linked));
}

TEST(what_was_built_for_its_name_loads_on_the_device)
{
    SKIP_ON_SIMULATOR("a link gives only machine code");
    GET(module, built, gpuc_module_link_for, OWN_TARGET, FILES(PTX_DIR "link_main.o", PTX_DIR "link_part.o"), NULL);
    GET(module, loaded, gpuc_module_load, context, image_of(built).data, image_of(built).size, NULL);
    OK(gpuc_module_destroy(built));
    expect_37(loaded, "link_apply");
}

TEST(a_kernel_with_an_undefined_call_needs_linking)
{
    SKIP_ON_SIMULATOR("it refuses such a cubin when it is loaded");
    gpuc_kernel kernel;
    GET(module, cubin, gpuc_module_load_file, context, PTX_DIR "link_main.cubin", NULL);
    FAILS(BAD_IMAGE, "needs linking, with gpuc_module_link(). Undefined: _Z13link_functionj",
          gpuc_module_get_kernel(cubin, "link_apply", &kernel));
    FAILS(BAD_IMAGE, "needs linking", gpuc_module_list_kernels(cubin, &kernel, 1, &(size_t){0}));
    FAILS(NOT_FOUND, "It has 1: link_apply", gpuc_module_get_kernel(cubin, "other", &kernel));
    FAILS(BAD_IMAGE, "needs linking", gpuc_module_load_file(context, PTX_DIR "link_main.ptx", NULL, &cubin));
}

#ifdef DEVICE_RUNTIME
TEST(a_kernel_launches_another_plain_batched_and_captured)
{
    SKIP_ON_SIMULATOR("these objects have no PTX");
    GET(module, module, gpuc_module_link, context,
        FILES(PTX_DIR "link_launch.o", PTX_DIR "link_part.o", DEVICE_RUNTIME), NULL);
    gpuc_kernel parent;
    OK(gpuc_module_get_kernel(module, "link_parent", &parent));
    NEW(buffer, words, context, 64, NULL);
    for (uint32_t round = 1; round <= 6; round++) {
        if (round > 1)
            OK(round == 2 ? gpuc_capture_begin(stream) : gpuc_batch_begin(stream));
        OK(gpuc_buffer_fill(stream, words, 0, 64, "", 1));
        for (uint32_t count = round; count <= round + 1; count++)
            OK(gpuc_launch(stream, parent, ONE_THREAD, GPUC_ARGS(gpuc_arg_buffer(words), gpuc_arg_u32(count))));
        if (round == 2) {
            GET(graph, graph, gpuc_capture_end, stream);
            NEW(exec, exec, graph, NULL);
            run_exec(exec);
        } else if (round > 2) {
            OK(gpuc_batch_end(stream));
        }
        MUST(get_word(words, 4 * round) == round * round + 1 && get_word(words, 4 * round + 4) == 0);
    }
}
#endif

TEST(a_managed_variable_is_managed_memory)
{
    GET(module, module, gpuc_module_compile, context,
        TEXT_SOURCE(NULL, "__managed__ unsigned total = 5; __device__ unsigned step = 2;\n"
                          "extern \"C\" __global__ void add() { total += step; }"),
        NULL);
    GET(buffer, total, gpuc_buffer_create_from_global, module, "total");
    GET(buffer, step, gpuc_buffer_create_from_global, module, "step");
    INFO(buffer, of_total, total);
    INFO(buffer, of_step, step);
    MUST(of_total.kind == GPUC_MEMORY_MANAGED && of_step.kind == GPUC_MEMORY_DEVICE);
    void *pointer;
    gpuc_kernel add;
    OK(gpuc_module_get_kernel(module, "add", &add));
    OK(gpuc_buffer_get_pointer(total, &pointer));
    *(unsigned *)pointer *= 10;
    OK(gpuc_buffer_prefetch(stream, total, 0, 4, 0));
    OK(gpuc_launch(stream, add, ONE_THREAD, NULL, 0));
    OK(gpuc_stream_sync(stream));
    assert_int_equal(*(unsigned *)pointer, 52);
}
