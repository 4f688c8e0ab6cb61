#include "support/gpu.h"

static void expect_linked(gpuc_module module)
{
    gpuc_kernel apply;
    OK(gpuc_module_get_kernel(module, "link_apply", &apply));
    gpuc_buffer word = new_zero();
    put_word(word, 0, 6);
    OK(gpuc_launch(stream, apply, ONE_THREAD, GPUC_ARGS(gpuc_arg_buffer(word))));
    assert_int_equal(get_word(word, 0), 37);
}

TEST(any_two_formats_link_from_files_and_memory)
{
    const char *mains[] = {PTX_DIR "link_main.ptx", PTX_DIR "link_main.cubin", PTX_DIR "link_main.fatbin"};
    const char *parts[] = {"link_part.ptx", "link_part.cubin", "link_part.fatbin"};
    for (int i = 0; i < 9; i++) {
        gpuc_source inputs[2] = {{.name = mains[i / 3]}};
        inputs[1].data = read_image(parts[i % 3], &inputs[1].size);
        GET(module, module, gpuc_module_link, context, inputs, 2, NULL);
        expect_linked(module);
    }
}

TEST(ptx_with_a_byte_order_mark_links)
{
    size_t size;
    const char *text = read_image("link_part.ptx", &size);
    char *marked = scratch(size + 3);
    memcpy(mempcpy(marked, "\xef\xbb\xbf", 3), text, size);
    gpuc_source inputs[] = {{.name = PTX_DIR "link_main.ptx"}, {"part", marked, size + 3}};
    GET(module, module, gpuc_module_link, context, inputs, 2, NULL);
    expect_linked(module);
}

TEST(a_bad_input_is_named)
{
    gpuc_module module;
    gpuc_source inputs[2] = {{.name = PTX_DIR "link_main.ptx"}};
    FAILS(INVALID_ARGUMENT, "no inputs", gpuc_module_link(context, inputs, 0, NULL, &module));
    FAILS(LIMIT, "the limit is 4096", gpuc_module_link(context, inputs, 4097, NULL, &module));
    FAILS(INVALID_ARGUMENT, "input 2 has neither", gpuc_module_link(context, inputs, 2, NULL, &module));
    inputs[1].name = "absent %s.ptx";
    FAILS(NOT_FOUND, "cannot open absent %s.ptx", gpuc_module_link(context, inputs, 2, NULL, &module));
    inputs[1] = (gpuc_source){0};
    inputs[1].data = read_image("link_part.cubin", &inputs[1].size);
    inputs[1].size /= 2;
    FAILS(BAD_IMAGE, "input 2 is cut short", gpuc_module_link(context, inputs, 2, NULL, &module));
    inputs[1] = (gpuc_source){.name = PTX_DIR "foreign.cubin"};
    FAILS(BAD_IMAGE, "foreign.cubin was built for sm_", gpuc_module_link(context, inputs, 2, NULL, &module));
}

TEST(the_cubin_and_the_log_come_back)
{
    gpuc_source inputs[] = {{.name = PTX_DIR "link_main.ptx"}, {.name = PTX_DIR "link_part.ptx"}};
    GET(module, linked, gpuc_module_link, context, inputs, 2,
        GPUC_DESC(gpuc_module_desc, .flags = GPUC_MODULE_VERBOSE));
    GET(module, loaded, gpuc_module_load_file, context, PTX_DIR "probe.cubin", NULL);
    const void *cubin;
    size_t size;
    FAILS(INVALID_ARGUMENT, "loaded, not linked", gpuc_module_get_image(loaded, &cubin, &size));
    OK(gpuc_module_get_image(linked, &cubin, &size));
    MUST(cubin && size);
    GET(module, again, gpuc_module_load, context, cubin, size, NULL);
    expect_linked(again);
    const char *log;
    OK(gpuc_module_get_log(linked, &log));
    MUST(sim || strstr(log, "link_apply"));
    FAILS(BAD_IMAGE, "link_function", gpuc_module_link(context, inputs, 1, NULL, &again));
    FAILS(BAD_IMAGE, "link", gpuc_module_load_file(context, PTX_DIR "link_main.ptx", NULL, &again));
}
