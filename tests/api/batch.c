#include "support/gpu.h"

enum { LARGEST_PART = 2048 }; /* as docs/batches.md has it */

#include <pthread.h>

static gpuc_kernel step, nothing;
static gpuc_buffer word;
static uint32_t expected;

static void prepare(void)
{
    step = kernel_named("chain", "chain_step");
    word = new_zero();
    expected = 0;
}

static void steps(gpuc_stream on, int count)
{
    static uint32_t value;
    while (count--) {
        OK(gpuc_launch(on, step, STEP_ARGS(word, ++value)));
        expected = STEPPED(expected, value);
    }
}

/* Each number below 128 is a shape of its own, in one part. */
static void batch_numbered(int number)
{
    OK(gpuc_batch_begin(stream));
    for (int bit = 0; bit < 7; bit++) {
        steps(stream, 1);
        if (number >> bit & 1)
            OK(gpuc_launch(stream, nothing, ONE_THREAD, NULL, 0));
    }
    OK(gpuc_batch_end(stream));
}

static void batch_of(int count)
{
    OK(gpuc_batch_begin_with(stream, MARKED));
    steps(stream, count);
    OK(gpuc_batch_end(stream));
}

TEST(a_shape_is_built_when_it_comes_back_and_then_patched)
{
    prepare();
    INFO(batch, none, stream);
    MUST(!none.shapes && !none.plain);
    for (int round = 0; round < 10; round++) {
        batch_of(5);
        batch_of(6);
        batch_of(1);
        batch_of(0);
    }
    assert_int_equal(get_word(word, 0), expected);
    INFO(batch, info, stream);
    MUST(info.shapes == 2 && info.builds == 2 && info.hits == 16 && info.plain == 12);
}

TEST(more_shapes_than_the_cache_holds_do_not_thrash_it)
{
    enum { SHAPES = 40, ROUNDS = 6, BOUND = 4 << 20 };
    prepare();
    nothing = kernel_named("probe", "probe_nothing");
    FAILS(INVALID_ARGUMENT, "count bytes",
          gpuc_batch_begin_with(stream, GPUC_DESC(gpuc_batch_desc, .graph_cache_size = 32)));
    OK(gpuc_batch_begin_with(stream, GPUC_DESC(gpuc_batch_desc, .graph_cache_size = BOUND)) || gpuc_batch_end(stream));
    for (int i = 0; i < ROUNDS * SHAPES; i++)
        batch_numbered(i % SHAPES);
    INFO(batch, cycling, stream);
    MUST(cycling.shapes > SHAPES / 2 && cycling.shapes < SHAPES && cycling.builds == cycling.shapes);
    MUST(cycling.graph_cache_used > BOUND / 2 && cycling.graph_cache_used <= BOUND && strstr(cycling.reason, "call"));
    assert_int_equal(cycling.hits, (ROUNDS - 2) * cycling.shapes);

    for (int i = 0; i < 20; i++)
        batch_numbered(127);
    INFO(batch, steady, stream);
    MUST(steady.shapes <= cycling.shapes && steady.hits == cycling.hits + 18);
    OK(gpuc_batch_begin_with(stream, GPUC_DESC(gpuc_batch_desc, .graph_cache_size = 256 << 10)) ||
       gpuc_batch_end(stream));
    INFO(batch, shrunk, stream);
    batch_numbered(127);
    INFO(batch, last, stream);
    MUST(shrunk.shapes == 1 && last.hits == steady.hits + 1);
    assert_int_equal(get_word(word, 0), expected);
}

static void batch_of_fills(int number)
{
    OK(gpuc_batch_begin(stream));
    for (int bit = 0; bit < 31; bit++)
        OK(gpuc_buffer_fill(stream, word, 0, 4, &bit, number >> bit & 1 ? 1 : 4));
    OK(gpuc_batch_end(stream));
}

TEST(graphs_that_are_never_used_again_soon_stop_being_built)
{
    enum { SHAPES = 2000 };
    prepare();
    for (int i = 0; i < 2 * SHAPES; i++)
        batch_of_fills(i / 2);
    INFO(batch, fleeting, stream);
    MUST(fleeting.builds < 1200 && fleeting.graph_cache_used <= 64 * MIB);
    for (int i = 0; i < 100; i++)
        batch_of_fills(SHAPES);
    INFO(batch, steady, stream);
    MUST(steady.hits > 30);
}

static void expect_reason(const char *words)
{
    INFO(batch, info, stream);
    assert_string_equal(info.reason, words);
}

TEST(the_info_says_what_cut_a_batch_or_what_changed)
{
    prepare();
    nothing = kernel_named("probe", "probe_nothing");
    batch_numbered(0);
    expect_reason("calls 1 to 7 have not come up before");
    batch_numbered(0);
    expect_reason("calls 1 to 7 have come up again, and get a graph");
    batch_numbered(0);
    expect_reason("");
    batch_numbered(4);
    expect_reason("call 4 (launch of probe_nothing) stands where the batch before had another call");
    for (int way = 0; way < 3; way++) {
        gpuc_buffer other = new_zero();
        OK(gpuc_batch_begin(stream));
        steps(stream, 7);
        OK(way == 0   ? gpuc_buffer_write(stream, other, 0, "abc", 4)
           : way == 1 ? gpuc_stream_write_value32(stream, other, 0, 1)
                      : gpuc_buffer_destroy(other));
        steps(stream, 2);
        OK(gpuc_batch_end(stream));
        expect_reason(way == 0 ? "gpuc_buffer_write() cut the batch after call 7; calls 8 to 9 are too few for a graph"
                      : way == 1 ? "a call to write a word on the stream cut the batch after call 7; calls 8 to 9 are "
                                   "too few for a graph"
                                 : "a call that frees memory, loads code or waits for the device cut the batch after "
                                   "call 7; calls 8 to 9 are too few for a graph");
    }
}

TEST(a_long_run_goes_in_parts)
{
    prepare();
    batch_of(32 + 48 + 72 + 108 + 162 + 243 + 364 + 546 + 819 + 1228 + 1842 + 3 * LARGEST_PART + 5);
    assert_int_equal(get_word(word, 0), expected);
    INFO(batch, info, stream);
    MUST(info.plain == 13 && info.builds == 1 && info.hits == 1);
}

TEST(mistakes_are_refused_at_the_call)
{
    prepare();
    FAILS(INVALID_STATE, "no gpuc_batch_begin()", gpuc_batch_end(stream));
    OK(gpuc_batch_begin(stream));
    steps(stream, 2);
    FAILS(INVALID_STATE, "in a batch already", gpuc_batch_begin(stream));
    FAILS(INVALID_ARGUMENT, "1 arguments", gpuc_launch(stream, step, ONE_THREAD, GPUC_ARGS(gpuc_arg_buffer(word))));
    FAILS(OUT_OF_BOUNDS, "do not fit", gpuc_buffer_fill(stream, word, 0, 8, "", 1));
    steps(stream, 2);
    OK(gpuc_batch_end(stream));
    FAILS(INVALID_STATE, "no gpuc_batch_begin()", gpuc_batch_end(stream));
    assert_int_equal(get_word(word, 0), expected);
}

TEST(whatever_frees_or_waits_submits_first)
{
    for (int way = 0; way < 8; way++) {
        GET(module, module, gpuc_module_load_file, context, PTX_DIR "probe.cubin", NULL);
        gpuc_kernel copy;
        OK(gpuc_module_get_kernel(module, "probe_copy_late", &copy));
        NEW(stream, own, context, NULL);
        NEW(event, event, context, NULL);
        NEW(buffer, source, context, 4, way ? OF_KIND(VMM) : NULL);
        struct word result = new_word();
        put_word(source, 0, 7);
        OK(gpuc_batch_begin(own));
        OK(gpuc_launch(own, copy, ONE_THREAD,
                       GPUC_ARGS(gpuc_arg_buffer(result.buffer), gpuc_arg_address(address_of(source)), LATE)));
        if (way == 5) {
            OK(gpuc_event_record(own, event));
            OK(gpuc_event_sync(event));
        } else if (way == 6) {
            RAW(SUCCESS, cuStreamSynchronize(native_of(own)));
        } else if (way == 7) { /* another stream waits for the word that the batch writes */
            OK(gpuc_stream_wait_value32(stream, result.buffer, 0, GPUC_COMPARE_EQUAL, 7));
            OK(gpuc_stream_sync(stream));
        } else {
            OK(way < 2    ? gpuc_buffer_destroy(source)
               : way == 2 ? gpuc_buffer_sleep(source, GPUC_SLEEP_DROP)
               : way == 3 ? gpuc_module_destroy(module)
                          : gpuc_context_sync(context));
        }
        assert_int_equal(*result.value, 7);
        OK(gpuc_batch_end(own));
    }
}

TEST(destroying_the_stream_submits_its_batch)
{
    prepare();
    NEW(stream, own, context, NULL);
    OK(gpuc_batch_begin(own));
    steps(own, 4);
    OK(gpuc_stream_destroy(own));
    OK(gpuc_context_sync(context));
    assert_int_equal(get_word(word, 0), expected);
}

TEST(streams_that_take_turns_keep_their_order)
{
    prepare();
    NEW(stream, blocking, context, GPUC_DESC(gpuc_stream_desc, .kind = GPUC_STREAM_BLOCKING));
    NEW(stream, legacy, context, GPUC_DESC(gpuc_stream_desc, .kind = GPUC_STREAM_LEGACY));
    NEW(stream, per_thread, context, GPUC_DESC(gpuc_stream_desc, .kind = GPUC_STREAM_PER_THREAD));
    GET(stream, twin, gpuc_stream_wrap, context, native_of(stream));
    const gpuc_stream pairs[][2] = {
        {stream, twin}, {twin, stream}, {blocking, legacy}, {legacy, blocking}, {per_thread, legacy}};
    for (size_t i = 0; i < 6 * COUNT(pairs); i++) {
        const gpuc_stream *pair = pairs[i / 6];
        OK(gpuc_batch_begin_with(pair[0], MARKED));
        if (i % 2)
            OK(gpuc_batch_begin_with(pair[1], MARKED));
        for (int turn = 0; turn < 4; turn++)
            steps(pair[turn % 2], 3);
        OK(gpuc_batch_end(pair[0]));
        if (i % 2)
            OK(gpuc_batch_end(pair[1]));
        OK(gpuc_context_sync(context));
        assert_int_equal(get_word(word, 0), expected);
    }
    assert_int_equal(warnings, 1); /* the note that the per-thread stream records nothing */
    warnings = 0;
}

TEST(a_capture_takes_only_the_calls_made_during_it)
{
    prepare();
    for (int round = 0; round < 3; round++)
        batch_of(4);
    uint32_t before = expected;
    begin_capture(native_of(stream));
    batch_of(4);
    MUST(end_capture(native_of(stream)));
    expected = before;

    OK(gpuc_batch_begin_with(stream, MARKED));
    steps(stream, 4);
    OK(gpuc_capture_begin(stream));
    OK(gpuc_launch(stream, step, STEP_ARGS(word, 1)));
    GET(graph, graph, gpuc_capture_end, stream);
    NEW(exec, exec, graph, NULL);
    steps(stream, 4);
    OK(gpuc_exec_launch(stream, exec));
    OK(gpuc_batch_end(stream));
    assert_int_equal(get_word(word, 0), STEPPED(expected, 1));
}

TEST(a_cached_shape_outlives_its_module)
{
    word = new_zero();
    expected = 0;
    for (int round = 0; round < 3; round++) {
        GET(module, module, gpuc_module_load_file, context, PTX_DIR "chain.cubin", NULL);
        OK(gpuc_module_get_kernel(module, "chain_step", &step));
        for (int i = 0; i < 3; i++)
            batch_of(4);
        OK(gpuc_module_destroy(module));
    }
    assert_int_equal(get_word(word, 0), expected);
}

enum { THREADS = 4, THREAD_ROUNDS = 100, THREAD_STEPS = 6 };

struct worker {
    gpuc_stream stream;
    gpuc_buffer word;
    int failures;
};

static void *work(void *data)
{
    struct worker *it = data;
    for (uint32_t i = 0; i < THREAD_ROUNDS * THREAD_STEPS; i++) {
        it->failures += i % THREAD_STEPS == 0 && gpuc_batch_begin(it->stream);
        it->failures += gpuc_launch(it->stream, step, STEP_ARGS(it->word, i)) != GPUC_OK;
        it->failures += i % 97 == 0 && gpuc_context_sync(context);
        it->failures += i % THREAD_STEPS == THREAD_STEPS - 1 && gpuc_batch_end(it->stream);
    }
    return NULL;
}

TEST(threads_may_submit_each_others_batches)
{
    prepare();
    gpuc_partition partition;
    OK(gpuc_partition_create(context, &(uint32_t){0}, 1, &partition));
    later_destroy(partition.id, destroy_partition);
    struct worker workers[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        NEW(stream, own, context, GPUC_DESC(gpuc_stream_desc, .partition = {i % 2 ? partition.id : 0}));
        workers[i] = (struct worker){own, new_zero(), 0};
    }
    for (int i = 0; i < THREADS; i++)
        MUST(pthread_create(&threads[i], NULL, work, &workers[i]) == 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (uint32_t i = 0; i < THREAD_ROUNDS * THREAD_STEPS; i++)
        expected = STEPPED(expected, i);
    OK(gpuc_context_sync(context));
    for (int i = 0; i < THREADS; i++)
        MUST(!workers[i].failures && get_word(workers[i].word, 0) == expected);
}

TEST(a_cached_fill_is_refused_once_its_memory_is_read_only)
{
    prepare();
    NEW(range, range, context, GRANULE, NULL);
    NEW(physical, physical, context, GRANULE, NULL);
    NEW(mapping, mapping, range, 0, physical, NULL);
    GET(buffer, slice, gpuc_range_slice, range, 0, 4);
    for (int round = 0; round < 9; round++) {
        OK(gpuc_stream_sync(stream));
        if (round == 3 || round == 6)
            OK(gpuc_mapping_set_access(mapping, 0, round == 3 ? GPUC_ACCESS_READ : GPUC_ACCESS_READ_WRITE));
        OK(gpuc_batch_begin(stream));
        OK(gpuc_buffer_copy(stream, slice, 0, word, 0, 4));
        steps(stream, 2);
        assert_int_equal(gpuc_batch_end(stream), round / 3 == 1 ? GPUC_ERROR_NOT_PERMITTED : GPUC_OK);
    }
    assert_int_equal(get_word(word, 0), expected);
}

TEST(polling_submits_what_the_polled_work_may_wait_for)
{
    prepare();
    NEW(stream, waiter, context, NULL);
    struct word gate = park(waiter);
    OK(gpuc_batch_begin(stream));
    OK(gpuc_launch(stream, step, STEP_ARGS(gate.buffer, 1)));
    bool done = false;
    for (double start = now_ms(); !done && now_ms() - start < PATIENCE_MS;)
        OK(gpuc_stream_query(waiter, &done));
    OK(gpuc_batch_end(stream));
    MUST(done);
}

TEST(in_other_codes_capture_the_calls_stay_plain)
{
    prepare();
    NEW(stream, blocking, context, GPUC_DESC(gpuc_stream_desc, .kind = GPUC_STREAM_BLOCKING));
    NEW(stream, legacy, context, GPUC_DESC(gpuc_stream_desc, .kind = GPUC_STREAM_LEGACY));
    CUstream native = native_of(blocking);
    begin_capture(native);
    INFO(stream, info, blocking);
    MUST(info.flags & GPUC_STREAM_CAPTURING);
    OK(gpuc_batch_begin_with(legacy, MARKED));
    FAILS(CAPTURE, "legacy stream", gpuc_launch(legacy, step, STEP_ARGS(word, 1)));
    OK(gpuc_batch_end(legacy));
    OK(gpuc_batch_begin_with(blocking, MARKED));
    steps(blocking, 3);
    MUST(end_capture(native));
    OK(gpuc_batch_end(blocking));
    OK(gpuc_stream_sync(blocking));
    assert_int_equal(get_word(word, 0), 0);
}
