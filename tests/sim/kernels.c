/* Runs the kernels that check themselves, on either driver. Each must make some checks, and fail none. */
#include "support/gpu.h"

#include <stdio.h>

const char *reason_to_skip(void)
{
    gpuc_device_info info = {.struct_size = sizeof info};
    return gpuc_device_get_info(0, &info) == GPUC_OK && !(info.flags & GPUC_DEVICE_CLUSTERS)
               ? "needs a card with compute capability 9.0"
               : NULL;
}

static void run_all(const char *path)
{
    enum { STATE_SIZE = 16 + 4 * 4096, MAX_KERNELS = 32 };
    GET(module, module, gpuc_module_load_file, context, path, NULL);
    NEW(buffer, state, context, STATE_SIZE, NULL);
    gpuc_kernel kernels[MAX_KERNELS];
    size_t count;
    OK(gpuc_module_list_kernels(module, kernels, MAX_KERNELS, &count));
    MUST(count && count <= MAX_KERNELS);
    int failures = 0;
    for (size_t i = 0; i < count; i++) {
        INFO(kernel, info, kernels[i]);
        if (!info.arg_count) /* CUB has an empty one */
            continue;
        OK(gpuc_buffer_fill(stream, state, 0, STATE_SIZE, "", 1));
        OK(gpuc_launch(stream, kernels[i],
                       SHAPE(.flags = strstr(info.name, "grid_") ? GPUC_LAUNCH_COOPERATIVE : 0, .grid = {4},
                             .block = {128}, .shared_size = 4096),
                       GPUC_ARGS(gpuc_arg_buffer(state))));
        uint32_t line = get_word(state, 0), checks = get_word(state, 4);
        if (line || !checks)
            failures += printf("%s made %u checks, and failed that of line %u\n", info.name, checks, line) > 0;
    }
    assert_int_equal(failures, 0);
}

TEST(optimised_in_a_fatbin_as_nvcc_packs_it)
{
    run_all(KERNEL_DIR "correct.fatbin");
}

TEST(built_for_debugging_and_packed_with_lz4)
{
    run_all(KERNEL_DIR "correct_debug.fatbin");
}

TEST(written_by_hand)
{
    run_all(KERNEL_DIR "by_hand.ptx");
}

#ifdef HAS_CUB
TEST(from_cub)
{
    run_all(KERNEL_DIR "cub.ptx");
}
#endif
