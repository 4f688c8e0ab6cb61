/* Two objects from `nvcc -dc`, linked at run time, whose kernel launches another; and the same with LTO. */
#include "example.h"

enum { N = 8 };

static gpuc_status link_with_runtime(gpuc_context context, const char *first, const char *second, gpuc_module *module)
{
    gpuc_source inputs[] = {{.name = first}, {.name = second}, {.name = DEVICE_RUNTIME}};
    /* Line information keeps the PTX, which the simulator runs. */
    return gpuc_module_link(context, inputs, 3, GPUC_DESC(gpuc_module_desc, .flags = GPUC_MODULE_LINE_INFO), module);
}

static int run(gpuc_context context, gpuc_stream stream, gpuc_module module, const char *title)
{
    gpuc_kernel parent;
    uint32_t words[N];
    gpuc_buffer buffer = zeros(context, stream, sizeof words);
    check(gpuc_module_get_kernel(module, "link_parent", &parent));
    check(GPUC_LAUNCH(stream, parent, GPUC_GRID(1, 1), buffer, N));
    fetch(stream, buffer, words, sizeof words);
    int wrong = 0;
    printf("%-13s x^2 + 1:", title);
    for (uint32_t x = 0; x < N; x++) {
        printf(" %u", words[x]);
        wrong += words[x] != x * x + 1;
    }
    putchar('\n');
    return wrong;
}

int main(void)
{
    gpuc_context context;
    gpuc_stream stream;
    gpuc_module plain, optimized;
    start(&context, &stream);
    if (is_simulated()) {
        puts("Without LTO these objects are machine code, which needs a GPU.");
    } else {
        check(link_with_runtime(context, PTX_DIR "link_launch.o", PTX_DIR "link_part.o", &plain));
        if (run(context, stream, plain, "Two objects,"))
            return 1;
    }
    skip_unless(has_toolkit_library("nvJitLink"), "nvJitLink on the library path, for LTO");
    check(link_with_runtime(context, PTX_DIR "link_launch.lto.o", PTX_DIR "link_part.lto.o", &optimized));
    return run(context, stream, optimized, "With LTO,") != 0;
}
