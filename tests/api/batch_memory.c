/* What a batch makes of memory that no plain mark names: module variables, thousands of marks, and a pool's. */
#include "support/gpu.h"

#define HEAD ".version 7.0\n.target sm_75\n.address_size 64\n"
#define KERNEL(name, body) \
    ".visible .entry " name "(.param .u64 out) { .reg .u64 p; .reg .u32 v; ld.param.u64 p, [out];\n" body " ret; }\n"

static const char with_constant[] = HEAD
    ".visible .const .align 4 .b8 weights[16];\n" KERNEL("apply", "ld.const.u32 v, [weights]; st.global.u32 [p], v;");
static const char with_total[] = HEAD ".global .align 4 .u32 total;\n" KERNEL(
    "count", "ld.global.u32 v, [total]; add.u32 v, v, 1; st.global.u32 [total], v; st.global.u32 [p], v;");

static gpuc_kernel kernel_of(const char *text, const char *name, gpuc_module *module)
{
    GET(module, loaded, gpuc_module_load, context, text, strlen(text) + 1, NULL);
    gpuc_kernel kernel;
    OK(gpuc_module_get_kernel(*module = loaded, name, &kernel));
    return kernel;
}

static gpuc_batch_info info_now(void)
{
    INFO(batch, info, stream);
    return info;
}

TEST(a_copy_into_a_constant_is_ordered_with_its_modules_kernels_which_still_overlap)
{
    gpuc_module module;
    gpuc_kernel apply = kernel_of(with_constant, "apply", &module);
    GET(buffer, weights, gpuc_buffer_create_from_global, module, "weights");
    NEW(buffer, table, context, 32, NULL);
    NEW(buffer, out, context, 16, NULL);
    for (uint32_t round = 1; round <= 4; round++) {
        put_word(table, 0, 10 * round);
        put_word(table, 16, 10 * round + 1);
        OK(gpuc_batch_begin(stream));
        for (size_t i = 0; i < 4; i++) {
            OK(i % 2 ? GPUC_OK : gpuc_buffer_copy(stream, weights, 0, table, 8 * i, 16));
            OK(GPUC_LAUNCH(stream, apply, ONE_THREAD, gpuc_arg_writes(out, 4 * i, 4)));
        }
        OK(gpuc_batch_end(stream));
        for (uint32_t i = 0; i < 4; i++)
            assert_int_equal(get_word(out, 4 * i), 10 * round + i / 2);
    }
    MUST(info_now().hits == 2 && info_now().branches == 2);
}

TEST(kernels_that_may_share_a_variable_stay_in_order_unless_it_is_marked)
{
    gpuc_module module;
    gpuc_kernel count = kernel_of(with_total, "count", &module), step = kernel_named("chain", "chain_step");
    CUfunction native;
    OK(gpuc_kernel_get_native(count, &native));
    GET(kernel, wrapped, gpuc_kernel_wrap, context, native);
    NEW(buffer, out, context, 16, NULL);
    gpuc_buffer word = new_zero();
    uint32_t total = 0;
    for (int round = 0; round < 8; round++) {
        OK(gpuc_batch_begin(stream));
        for (size_t i = 0; i < 4; i++)
            OK(GPUC_LAUNCH(stream, round / 4 && i % 2 ? wrapped : count, ONE_THREAD, gpuc_arg_writes(out, 4 * i, 4)));
        OK(GPUC_LAUNCH(stream, step, ONE_THREAD, gpuc_arg_writes(word, 0, 4), 1));
        OK(gpuc_batch_end(stream));
        for (size_t i = 0; i < 4; i++)
            assert_int_equal(get_word(out, 4 * i), ++total);
        MUST(round % 4 == 0 || info_now().branches == (round < 4 ? 2 : 1));
    }

    gpuc_kernel copy = kernel_named("probe", "probe_copy_plain"); /* a cubin, with a variable that this leaves alone */
    for (uint32_t round = 0; round < 4; round++) {
        OK(gpuc_batch_begin(stream));
        for (size_t i = 0; i < 3; i++)
            OK(GPUC_LAUNCH(stream, copy,
                           SHAPE(.flags = round / 2 * GPUC_LAUNCH_VARIABLES_ARE_MARKED, .grid = {1}, .block = {1}),
                           gpuc_arg_writes(out, 4 * i, 4), gpuc_arg_reads(word, 0, 4)));
        if (round / 2)
            OK(GPUC_LAUNCH(stream, step, ONE_THREAD, word, 1));
        OK(gpuc_batch_end(stream));
        MUST(round % 2 == 0 || info_now().branches == (round < 2 ? 1 : 3));
    }
}

TEST(thousands_of_marks_that_grow_are_all_heeded)
{
    enum { ROW = 64, ROUNDS = 8 };
    static gpuc_arg marks[GPUC_MAX_MARKS];
    gpuc_kernel step = kernel_named("chain", "chain_step");
    NEW(buffer, cache, context, ROW * GPUC_MAX_MARKS, NULL);
    OK(gpuc_buffer_fill(stream, cache, 0, ROW * GPUC_MAX_MARKS, "", 1));
    gpuc_buffer out = new_zero(), other = new_zero();
    const size_t spot = ROW * (GPUC_MAX_MARKS - 1) + 4 * (ROUNDS - 3); /* the last mark grows over it in the end */
    for (size_t round = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < COUNT(marks); i++)
            marks[i] = gpuc_arg_reads(cache, ROW * i, 4 * (round + 1));
        OK(gpuc_batch_begin(stream));
        OK(GPUC_LAUNCH(stream, step, SHAPE(.grid = {1}, .block = {1}, .marks = marks, .mark_count = COUNT(marks)),
                       gpuc_arg_writes(out, 0, 4), 1));
        OK(GPUC_LAUNCH(stream, step, ONE_THREAD, gpuc_arg_writes(cache, spot, 4), 1));
        OK(GPUC_LAUNCH(stream, step, ONE_THREAD, gpuc_arg_writes(other, 0, 4), 1));
        OK(gpuc_batch_end(stream));
        assert_int_equal(info_now().builds, (round > 0) + (round >= ROUNDS - 3));
        assert_int_equal(info_now().branches, !round ? 0 : round < ROUNDS - 3 ? 3 : 2);
    }
}

static void layer(gpuc_pool pool, gpuc_kernel step, gpuc_buffer results, size_t size, uint32_t index)
{
    gpuc_buffer scratch;
    OK(gpuc_pool_alloc(stream, pool, size, &scratch));
    OK(gpuc_buffer_fill(stream, scratch, 0, 16, &index, 4));
    OK(GPUC_LAUNCH(stream, step, ONE_THREAD, gpuc_arg_writes(scratch, 0, 4), 5));
    OK(gpuc_buffer_copy(stream, results, 16 * index, scratch, 0, 16));
    OK(gpuc_pool_free(stream, scratch));
}

TEST(scratch_memory_from_a_pool_neither_cuts_a_batch_nor_piles_up)
{
    enum { LAYERS = 10, ROUNDS = 5 };
    gpuc_kernel step = kernel_named("chain", "chain_step");
    NEW(pool, pool, context, NULL);
    NEW(buffer, results, context, 16 * LAYERS, NULL);
    for (int round = 0; round < ROUNDS; round++) {
        OK(gpuc_batch_begin(stream));
        for (uint32_t i = 0; i < LAYERS; i++)
            layer(pool, step, results, (1 + i % 2) * MIB, i);
        OK(gpuc_batch_end(stream));
        for (uint32_t i = 0; i < LAYERS; i++)
            assert_int_equal(get_word(results, 16 * i), STEPPED(i, 5));
    }
    INFO(pool, usage, pool);
    MUST(info_now().hits == ROUNDS - 2 && !*info_now().reason && !usage.used && usage.peak_used == 3 * MIB);
}

TEST(memory_that_a_batch_keeps_does_not_make_a_full_pool_refuse)
{
    gpuc_kernel step = kernel_named("chain", "chain_step");
    NEW(pool, pool, context, GPUC_DESC(gpuc_pool_desc, .capacity = 32 * MIB));
    NEW(buffer, results, context, 64, NULL);
    OK(gpuc_batch_begin(stream));
    for (uint32_t i = 0; i < 4; i++)
        layer(pool, step, results, (24 - i) * MIB, i);
    OK(gpuc_pool_destroy(pool) || gpuc_batch_end(stream));
    for (uint32_t i = 0; i < 4; i++)
        assert_int_equal(get_word(results, 16 * i), STEPPED(i, 5));
}
