/* Arguments that say what a kernel reads and writes, and the order that a batch makes of them. */
#include "support/gpu.h"

static gpuc_kernel step, copy_after;

static void prepare(void)
{
    step = kernel_named("chain", "chain_step");
    copy_after = kernel_named("probe", "probe_copy_late");
}

static gpuc_status step_at(gpuc_buffer buffer, size_t offset, uint32_t value)
{
    return gpuc_launch(stream, step, ONE_THREAD, GPUC_ARGS(gpuc_arg_writes(buffer, offset, 4), gpuc_arg_u32(value)));
}

static gpuc_buffer new_zeros(size_t size, const gpuc_buffer_desc *desc)
{
    NEW(buffer, buffer, context, size, desc);
    OK(gpuc_buffer_fill(stream, buffer, 0, size, "", 1));
    return buffer;
}

static unsigned branches(void)
{
    INFO(batch, info, stream);
    return info.branches;
}

TEST(a_mark_is_checked_in_and_out_of_batches_and_graphs)
{
    prepare();
    gpuc_buffer words = new_zeros(16, NULL), gone;
    OK(gpuc_buffer_create(context, 4, NULL, &gone));
    gpuc_arg stale[] = {gpuc_arg_writes(gone, 0, 4), gpuc_arg_u32(1)};
    OK(gpuc_buffer_destroy(gone));
    NEW(range, range, context, GRANULE, NULL); /* it takes the slot that `gone` had */
    GET(buffer, hole, gpuc_range_slice, range, 0, 4);
    for (int way = 0; way < 3; way++) {
        OK(way == 1 ? gpuc_batch_begin(stream) : way == 2 ? gpuc_capture_begin(stream) : GPUC_OK);
        OK(step_at(words, 12, 1));
        FAILS(OUT_OF_BOUNDS, "argument 1 reaches to byte 17 of a buffer that has 16", step_at(words, 13, 1));
        FAILS(OUT_OF_BOUNDS, "byte 1099511627783", step_at(words, ((size_t)1 << 40) + 3, 1));
        FAILS(OUT_OF_BOUNDS, "2 TiB", step_at(words, SIZE_MAX - 1, 1));
        FAILS(
            OUT_OF_BOUNDS, "byte 2000000000005",
            gpuc_launch(stream, step, ONE_THREAD, GPUC_ARGS(gpuc_arg_reads(words, 4, 2000000000001), gpuc_arg_u32(1))));
        FAILS(OUT_OF_BOUNDS, "nothing is mapped", step_at(hole, 0, 1));
        FAILS(INVALID_HANDLE, "argument 1 was destroyed", gpuc_launch(stream, step, ONE_THREAD, stale, 2));
        FAILS(INVALID_HANDLE, "handle of a stream", step_at((gpuc_buffer){stream.id}, 0, 1));
        FAILS(INVALID_HANDLE, "null", step_at((gpuc_buffer){0}, 0, 1));
        const gpuc_arg args[] = {gpuc_arg_buffer(words), gpuc_arg_u32(1)};
#define WITH_MARKS(...) gpuc_launch(stream, step, SHAPE(.grid = {1}, .block = {1}, .marks = __VA_ARGS__), args, 2)
        FAILS(OUT_OF_BOUNDS, "mark 1 reaches to byte 17", WITH_MARKS(GPUC_ARGS(gpuc_arg_reads(words, 0, 17))));
        FAILS(INVALID_ARGUMENT, "mark 1 was not made by", WITH_MARKS(args, 1));
        FAILS(INVALID_ARGUMENT, "null pointer", WITH_MARKS(NULL, 1));
        FAILS(LIMIT, "4097 marks", WITH_MARKS(args, GPUC_MAX_MARKS + 1));
        OK(way == 1 ? gpuc_batch_end(stream) : gpuc_capture_abort(stream));
    }
    MUST(get_word(words, 12) == STEPPED(1, 1) && get_word(words, 0) == 0);
}

TEST(an_exec_is_refused_once_its_marked_bytes_are_gone)
{
    prepare();
    NEW(buffer, elastic, context, GRANULE, GPUC_DESC(gpuc_buffer_desc, .capacity = 2 * GRANULE));
    OK(gpuc_buffer_resize(elastic, 2 * GRANULE));
    NEW(graph, graph, context, NULL);
    NODE(node, launch, graph, NULL, 0, step, ONE_THREAD,
         GPUC_ARGS(gpuc_arg_writes(elastic, 0, GRANULE + 4), gpuc_arg_u32(1)));
    NEW(exec, exec, graph, NULL);
    run_exec(exec);
    OK(gpuc_buffer_resize(elastic, GRANULE));
    MUST(gpuc_exec_launch(stream, exec) != GPUC_OK);
}

TEST(calls_that_do_not_conflict_become_branches)
{
    enum { WORD_COUNT = 5, ROUNDS = 6 };
    prepare();
    gpuc_buffer words = new_zeros(256, NULL);
    uint32_t expected[WORD_COUNT] = {0};
    for (uint32_t round = 0; round < ROUNDS; round++) {
        OK(gpuc_batch_begin(stream));
        for (uint32_t i = 0; i < 4 * WORD_COUNT; i++) {
            uint32_t which = (i + round) % WORD_COUNT;
            OK(step_at(words, 4 * which, round + i));
            expected[which] = STEPPED(expected[which], round + i);
        }
        OK(gpuc_buffer_fill(stream, words, 64, 64, &round, 4));
        OK(gpuc_buffer_copy(stream, words, 128, words, 0, 4 * WORD_COUNT));
        OK(gpuc_batch_end(stream));
    }
    INFO(batch, info, stream);
    MUST(info.branches == WORD_COUNT + 1 && info.builds == 1 && info.hits == ROUNDS - 2 && !*info.reason);
    for (size_t i = 0; i < WORD_COUNT; i++)
        assert_int_equal(get_word(words, 128 + 4 * i), expected[i]);
}

TEST(a_wide_loop_goes_in_fewer_parts_until_it_narrows)
{
    enum { STEPS = 120 };
    prepare();
    gpuc_buffer words = new_zeros(256, NULL);
    uint32_t expected[16] = {0};
    uint64_t parts = 0;
    for (uint32_t round = 0; round < 24; round++) {
        OK(gpuc_batch_begin(stream));
        for (uint32_t i = 0; i < STEPS; i++) {
            uint32_t which = round < 14 ? i % 16 : i * (round - 8) / 6 % 2;
            OK(step_at(words, 4 * which, i));
            expected[which] = STEPPED(expected[which], i);
        }
        OK(gpuc_batch_end(stream));
        INFO(batch, info, stream);
        if (round == 0 || round == 13 || round == 23)
            assert_int_equal(info.hits + info.builds + info.plain - parts, round == 13 ? 1 : 3);
        parts = info.hits + info.builds + info.plain;
    }
    for (size_t i = 0; i < 16; i++)
        assert_int_equal(get_word(words, 4 * i), expected[i]);
}

/* Of a batch of two steps on one word, with that launch between them. */
static unsigned branches_around(gpuc_buffer word, gpuc_kernel kernel, const gpuc_launch_desc *desc,
                                const gpuc_arg *args, size_t count)
{
    NEW(stream, own, context, NULL);
    for (int i = 0; i < 2 * 3; i++) {
        OK(i % 3 == 0 ? gpuc_batch_begin(own) : GPUC_OK);
        OK(i % 3 == 1 ? gpuc_launch(own, kernel, desc, args, count)
                      : gpuc_launch(own, step, ONE_THREAD, GPUC_ARGS(gpuc_arg_writes(word, 0, 4), gpuc_arg_u32(1))));
        OK(i % 3 == 2 ? gpuc_batch_end(own) : GPUC_OK);
    }
    OK(gpuc_stream_sync(own));
    INFO(batch, info, own);
    return info.branches;
}

TEST(a_launch_with_any_unmarked_pointer_stays_in_order)
{
    prepare();
    gpuc_buffer word = new_zero(), to = new_zero(), from = new_zero();
    gpuc_address address = address_of(from);
    const gpuc_arg out = gpuc_arg_writes(to, 0, 4), in = gpuc_arg_reads(from, 0, 4), at_once = gpuc_arg_i64(0);
    const gpuc_launch_desc *marked = SHAPE(.grid = {1}, .block = {1}, .marks = &in, .mark_count = 1);
    const gpuc_arg ways[] = {gpuc_arg_buffer(from), gpuc_arg_address(address), gpuc_arg_u64(address),
                             gpuc_arg_bytes(&address, sizeof address)};
    OK(gpuc_stream_sync(stream));
    assert_int_equal(branches_around(word, copy_after, ONE_THREAD, GPUC_ARGS(out, in, at_once)), 2);
    for (size_t i = 0; i < COUNT(ways); i++) {
        assert_int_equal(branches_around(word, copy_after, ONE_THREAD, GPUC_ARGS(out, ways[i], at_once)), 1);
        assert_int_equal(branches_around(word, copy_after, marked, GPUC_ARGS(out, ways[i], at_once)), 2);
    }
    assert_int_equal(branches_around(word, copy_after, marked, GPUC_ARGS(gpuc_arg_buffer(to), in, at_once)), 1);
    assert_int_equal(branches_around(word, kernel_named("probe", "probe_nothing"), ONE_THREAD, NULL, 0), 1);
    assert_int_equal(branches_around(word, copy_after,
                                     SHAPE(.flags = GPUC_LAUNCH_COOPERATIVE, .grid = {1}, .block = {1}),
                                     GPUC_ARGS(out, in, at_once)),
                     1);
}

TEST(a_fill_of_one_word_comes_after_all_before_it_as_a_flag_must)
{
    prepare();
    gpuc_buffer data = new_zeros(64, NULL);
    struct word flag = new_word();
    for (uint32_t round = 1; round <= 3; round++) {
        OK(gpuc_batch_begin(stream));
        OK(gpuc_buffer_fill(stream, data, 0, 32, &round, 4));
        OK(gpuc_buffer_copy(stream, data, 32, data, 0, 32));
        OK(gpuc_buffer_fill(stream, flag.buffer, 0, 4, &round, 4));
        OK(gpuc_batch_end(stream));
    }
    assert_int_equal(branches(), 1);
}

/* Both name one word, and another after it. The slow copy out of the first must not see the step through the second. */
static void expect_one_memory(gpuc_buffer first, gpuc_buffer second, unsigned most_branches)
{
    gpuc_buffer seen = new_zero();
    for (uint32_t round = 0; round < 3; round++) {
        put_word(first, 0, round);
        OK(gpuc_batch_begin(stream));
        OK(gpuc_launch(stream, copy_after, ONE_THREAD,
                       GPUC_ARGS(gpuc_arg_writes(seen, 0, 4), gpuc_arg_reads(first, 0, 4), gpuc_arg_i64(1000000))));
        OK(step_at(second, 0, 5));
        OK(step_at(second, 4, 5));
        OK(gpuc_batch_end(stream));
        MUST(get_word(seen, 0) == round && get_word(first, 0) == STEPPED(round, 5));
    }
    assert_int_equal(branches(), most_branches);
}

static gpuc_buffer wrapped(gpuc_address address)
{
    GET(buffer, buffer, gpuc_buffer_wrap, context, address, 8);
    return buffer;
}

static void on_new_stream(void)
{
    NEW(stream, own, context, NULL);
    stream = own;
}

TEST(slices_aliases_and_wrappers_count_as_the_memory_that_they_are)
{
    prepare();
    gpuc_buffer plain = new_zeros(64, NULL);
    GET(buffer, slice, gpuc_buffer_slice, plain, 32, 8);
    expect_one_memory(slice, wrapped(address_of(plain) + 32), 2);

    NEW(range, range, context, 3 * GRANULE, NULL);
    NEW(range, other_range, context, GRANULE, NULL);
    NEW(physical, physical, context, GRANULE, NULL);
    NEW(mapping, low, range, 0, physical, NULL);
    NEW(mapping, high, range, GRANULE, physical, NULL);
    NEW(mapping, elsewhere, other_range, 0, physical, NULL);
    GET(buffer, first, gpuc_range_slice, range, 64, 8);
    GET(buffer, second, gpuc_range_slice, range, GRANULE + 64, 8);
    GET(buffer, third, gpuc_range_slice, other_range, 64, 8);
    const gpuc_buffer names[] = {first, second, third, wrapped(address_of(first)), wrapped(address_of(third))};
    for (size_t i = 0; i < COUNT(names); i++) {
        on_new_stream();
        expect_one_memory(names[i], names[(i + 1) % COUNT(names)], 2);
    }
}

TEST(other_codes_aliases_count_as_one_memory_too)
{
    prepare();
    CUmemGenericAllocationHandle allocation;
    CUdeviceptr base;
    CUmemLocation device = {.type = CU_MEM_LOCATION_TYPE_DEVICE};
    RAW(SUCCESS, cuMemCreate(&allocation, GRANULE,
                             &(CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = device}, 0));
    RAW(SUCCESS, cuMemAddressReserve(&base, 2 * GRANULE, 0, 0, 0));
    for (size_t i = 0; i < 2; i++)
        RAW(SUCCESS, cuMemMap(base + i * GRANULE, GRANULE, 0, allocation, 0));
    RAW(SUCCESS, cuMemRelease(allocation));
    RAW(SUCCESS, cuMemSetAccess(base, 2 * GRANULE, &(CUmemAccessDesc){device, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}, 1));
    gpuc_buffer high = wrapped(base + GRANULE), low = wrapped(base);
    expect_one_memory(high, low, 2);

    /* The address by which a batch knows the memory goes away in the middle of one. */
    put_word(low, 0, 0);
    uint32_t expected = 0;
    for (uint32_t round = 0; round < 4; round++) {
        OK(gpuc_batch_begin(stream));
        for (uint32_t i = 0; i < 4; i++) {
            OK(step_at(low, 0, i));
            OK(round == 3 && i == 1 ? gpuc_buffer_destroy(high) : GPUC_OK);
            expected = STEPPED(expected, i);
        }
        OK(gpuc_batch_end(stream));
    }
    INFO(batch, info, stream);
    MUST(get_word(low, 0) == expected && strstr(info.reason, "several addresses"));
    RAW(SUCCESS, cuMemUnmap(base, 2 * GRANULE));
    RAW(SUCCESS, cuMemAddressFree(base, 2 * GRANULE));
}

TEST(imported_memory_stays_in_order_with_all)
{
    prepare();
    gpuc_buffer own = new_zeros(GRANULE, SHAREABLE);
    OK(gpuc_stream_sync(stream));
    gpuc_descriptor descriptor;
    OK(gpuc_buffer_export(own, &descriptor));
    GET(buffer, imported, gpuc_buffer_import, context, &descriptor);
    OK(gpuc_descriptor_close(&descriptor));
    expect_one_memory(own, imported, 1);
    on_new_stream();
    expect_one_memory(own, wrapped(address_of(imported)), 1);
}

TEST(a_graph_is_rebuilt_when_a_range_moves_into_a_conflict)
{
    enum { CALLS = 12 };
    prepare();
    gpuc_buffer words = new_zeros(4 * CALLS, NULL);
    uint32_t expected[CALLS] = {0};
    for (uint32_t round = 0; round < 2 + 3 * CALLS; round++) {
        uint32_t stray = round < 2 ? 0 : 1 + (round - 2) % (CALLS - 1); /* it takes the word of the call before */
        OK(gpuc_batch_begin(stream));
        for (uint32_t i = 0; i < CALLS; i++) {
            uint32_t which = i - (stray && i == stray);
            OK(step_at(words, 4 * which, round + i));
            expected[which] = STEPPED(expected[which], round + i);
        }
        OK(gpuc_batch_end(stream));
        INFO(batch, info, stream);
        MUST(round != 2 || strstr(info.reason, "call 2 (launch of chain_step) now conflicts"));
        assert_int_equal(info.branches, round == 0 ? 0 : round < 5 ? CALLS + 1 - round : 1);
    }
    INFO(batch, info, stream);
    MUST(info.builds == 5 && info.shapes == 1);
    for (size_t i = 0; i < CALLS; i++)
        assert_int_equal(get_word(words, 4 * i), expected[i]);
}
