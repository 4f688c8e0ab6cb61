/* Other code's work in batches. Here that is a launch through the raw driver. */
#include "support/gpu.h"
#include "support/thread.h"

enum { KEYS = 4096 }; /* as docs/batches.md has it */

static gpuc_kernel step;
static CUfunction native_step;
static gpuc_buffer word;
static uint32_t expected;
static _Atomic int calls, notes;

struct job {
    CUdeviceptr word;
    uint32_t value;
    enum { LAUNCHES, SYNCS, FAILS_AFTERWARDS, DOES_NOTHING, CALLS_BACK, USES_LIBGPUC, DAWDLES } manner;
};

static void ignore(void *data)
{
    (void)data;
}

static int queue_job(CUstream native, void *data)
{
    struct job *job = data;
    calls++;
    if (job->manner == DOES_NOTHING)
        return 0;
    if (job->manner == USES_LIBGPUC)
        return gpuc_launch(stream, step, STEP_ARGS(word, job->value));
    if (job->manner == DAWDLES)
        usleep(300);
    CUresult result =
        raw.cuLaunchKernel(native_step, 1, 1, 1, 1, 1, 1, 0, native, (void *[]){&job->word, &job->value}, NULL);
    return result                            ? (int)result
           : job->manner == SYNCS            ? (int)raw.cuStreamSynchronize(native)
           : job->manner == CALLS_BACK       ? (int)raw.cuLaunchHostFunc(native, ignore, NULL)
           : job->manner == FAILS_AFTERWARDS ? 13
                                             : 0;
}

static void prepare(void)
{
    step = kernel_named("chain", "chain_step");
    OK(gpuc_kernel_get_native(step, &native_step));
    word = new_zero();
    expected = 0;
    calls = 0;
    notes = 0;
}

static void own_step(gpuc_stream on)
{
    static uint32_t value;
    OK(gpuc_launch(on, step, STEP_ARGS(word, ++value)));
    expected = STEPPED(expected, value);
}

static gpuc_status foreign_step(gpuc_stream on, uint32_t value, int manner)
{
    struct job job = {address_of(word), value, manner};
    expected = manner == DOES_NOTHING ? expected : STEPPED(expected, value);
    return gpuc_launch_foreign(on, queue_job, &job, GPUC_DESC(gpuc_foreign_desc, .key = &job, .key_size = sizeof job));
}

static void round_with(gpuc_stream on, uint32_t value, int manner)
{
    OK(gpuc_batch_begin_with(on, MARKED));
    own_step(on);
    if (manner == FAILS_AFTERWARDS)
        FAILS(CALLBACK, "returned 13", foreign_step(on, value, manner));
    else
        OK(foreign_step(on, value, manner));
    own_step(on);
    OK(gpuc_batch_end(on));
}

static void expect_reason(gpuc_stream on, const char *words)
{
    INFO(batch, info, on);
    if (!strstr(info.reason, words) || (!*words && *info.reason))
        fail_at(__FILE__, __LINE__, "the reason is \"%s\", without \"%s\"", info.reason, words);
}

static void expect_word(void)
{
    OK(gpuc_context_sync(context));
    assert_int_equal(get_word(word, 0), expected);
}

static void count_note(void *data, gpuc_log_level level, const char *message)
{
    (void)data;
    notes += level == GPUC_LOG_NOTE && strstr(message, "GPUC_BATCH_FOREIGN_WORK_IS_MARKED");
}

TEST(without_the_promise_a_batch_on_a_reachable_stream_reorders_nothing)
{
    prepare();
    NEW(stream, given, context, NULL);
    NEW(stream, other, context, NULL);
    NEW(stream, blocking, context, GPUC_DESC(gpuc_stream_desc, .kind = GPUC_STREAM_BLOCKING));
    NEW(stream, legacy, context, GPUC_DESC(gpuc_stream_desc, .kind = GPUC_STREAM_LEGACY));
    GET(stream, wrapper, gpuc_stream_wrap, context, native_of(other));
    const gpuc_stream streams[] = {given, wrapper, blocking, legacy};
    const CUstream natives[] = {native_of(given), native_of(other), CU_STREAM_LEGACY, CU_STREAM_LEGACY};
    OK(gpuc_log_add_callback(count_note, NULL));
    OK(gpuc_context_push(context));
    for (size_t i = 0; i < 3 * COUNT(streams); i++) {
        OK(gpuc_batch_begin(streams[i / 3]));
        for (int turn = 0; turn < 3; turn++) {
            own_step(streams[i / 3]);
            MUST(!queue_job(natives[i / 3], &(struct job){address_of(word), 9, LAUNCHES}));
            expected = STEPPED(expected, 9);
        }
        OK(gpuc_batch_end(streams[i / 3]));
        expect_reason(streams[i / 3], i < 6 ? "wrapped, or its native handle was given out" : "takes turns");
        expect_word();
    }
    OK(gpuc_context_pop());
    OK(gpuc_log_remove_callback(count_note, NULL));
    assert_int_equal(notes, COUNT(streams));
    warnings -= notes;
}

TEST(outside_a_batch_and_in_a_capture_the_function_is_just_called)
{
    prepare();
    for (int i = 0; i < 3; i++)
        OK(foreign_step(stream, 4, LAUNCHES));
    OK(gpuc_batch_begin_with(stream, MARKED));
    for (int i = 0; i < 3; i++) {
        OK(gpuc_capture_begin(stream));
        OK(foreign_step(stream, 4, LAUNCHES));
        GET(graph, graph, gpuc_capture_end, stream);
        NEW(exec, exec, graph, NULL);
        run_exec(exec);
    }
    OK(gpuc_batch_end(stream));
    expect_word();
    assert_int_equal(calls, 6);
}

TEST(a_key_is_captured_once_and_then_replayed)
{
    prepare();
    for (int round = 0; round < 10; round++) {
        round_with(stream, 7, LAUNCHES);
        expect_reason(stream, round == 0   ? "its key was new"
                              : round == 1 ? "gpuc_launch_foreign() cut"
                              : round < 4  ? "calls 1 to 3"
                                           : "");
    }
    INFO(batch, info, stream);
    MUST(calls == 2 && info.foreign_keys == 1 && info.hits == 6);
    for (int round = 0; round < 3; round++)
        round_with(stream, 8, LAUNCHES);
    for (int round = 0; round < 4; round++)
        round_with(stream, 7 + round % 2, LAUNCHES);
    assert_int_equal(calls, 4);
    expect_word();
}

TEST(what_cannot_be_replayed_gives_the_plain_results_and_is_tried_only_once)
{
    static const struct {
        int manner, calls;
        const char *reason;
    } cases[] = {
        {SYNCS, 6, "cannot be captured"},    {FAILS_AFTERWARDS, 6, "failed in a capture"},
        {DOES_NOTHING, 5, "queues nothing"}, {CALLS_BACK, 6, "more than kernels"},
        {USES_LIBGPUC, 6, "calls libgpuc"},
    };
    prepare();
    for (size_t i = 0; i < COUNT(cases); i++) {
        calls = 0;
        for (int round = 0; round < 5; round++)
            round_with(stream, 7, cases[i].manner);
        expect_reason(stream, cases[i].reason);
        expect_word();
        assert_int_equal(calls, cases[i].calls);
    }
}

TEST(keys_that_never_return_do_not_push_out_one_that_does)
{
    prepare();
    OK(gpuc_batch_begin_with(stream, MARKED));
    for (uint32_t i = 0; i < 2 * KEYS; i++) {
        OK(i % 64 ? GPUC_OK : foreign_step(stream, 7, LAUNCHES));
        OK(foreign_step(stream, i, DOES_NOTHING));
    }
    OK(gpuc_batch_end(stream));
    assert_int_equal(calls, 2 * KEYS + 2);
    OK(gpuc_batch_begin_with(stream, MARKED));
    for (uint32_t i = 0; i < 3 * KEYS; i++) /* it goes once it is idle */
        OK(foreign_step(stream, 2 * KEYS + i, DOES_NOTHING));
    OK(gpuc_batch_end(stream));
    INFO(batch, info, stream);
    assert_int_equal(info.foreign_keys, 0);
    for (int round = 0; round < 5; round++)
        round_with(stream, 7, LAUNCHES);
    expect_word();
}

TEST(foreign_calls_run_side_by_side_only_if_their_workspaces_are_marked)
{
    prepare();
    NEW(buffer, words, context, 12, NULL);
    for (uint32_t flags = 0; flags <= GPUC_FOREIGN_WORKSPACE_IS_MARKED; flags++) {
        NEW(stream, own, context, NULL);
        OK(gpuc_buffer_fill(own, words, 0, 12, "", 1));
        for (int round = 0; round < 4; round++) {
            OK(gpuc_batch_begin_with(own, MARKED));
            for (uint32_t i = 0; i < 3; i++) {
                struct job job = {address_of(words) + 4 * i, 1, LAUNCHES};
                OK(gpuc_launch_foreign(own, queue_job, &job,
                                       GPUC_DESC(gpuc_foreign_desc, .flags = flags, .key = &job, .key_size = sizeof job,
                                                 .marks = GPUC_ARGS(gpuc_arg_writes(words, 4 * i, 4)))));
            }
            OK(gpuc_batch_end(own));
        }
        OK(gpuc_stream_sync(own));
        INFO(batch, info, own);
        MUST(info.branches == (flags ? 3 : 1) && get_word(words, 8) == STEPPED(STEPPED(STEPPED(1, 1), 1), 1));
    }
}

TEST(mistakes_are_refused_before_the_function_is_called)
{
    prepare();
#define WITH(...) gpuc_launch_foreign(stream, queue_job, NULL, GPUC_DESC(gpuc_foreign_desc, __VA_ARGS__))
    FAILS(INVALID_ARGUMENT, "`key` is a null pointer", WITH(.key_size = 4));
    FAILS(INVALID_ARGUMENT, "`key_size` is 0", WITH(.key = "a"));
    FAILS(LIMIT, "4097 bytes", WITH(.key = "a", .key_size = GPUC_MAX_KEY_SIZE + 1));
    FAILS(OUT_OF_BOUNDS, "mark 1 reaches to byte 5", WITH(.marks = GPUC_ARGS(gpuc_arg_reads(word, 0, 5))));
    assert_int_equal(calls, 0);
}

TEST(a_blocking_stream_is_captured_unless_the_legacy_stream_is_in_use)
{
    prepare();
    NEW(stream, blocking, context, GPUC_DESC(gpuc_stream_desc, .kind = GPUC_STREAM_BLOCKING));
    for (int round = 0; round < 5; round++)
        round_with(blocking, 7, LAUNCHES);
    assert_int_equal(calls, 2);
    NEW(stream, legacy, context, GPUC_DESC(gpuc_stream_desc, .kind = GPUC_STREAM_LEGACY));
    for (int round = 0; round < 6; round++)
        round_with(round % 2 ? legacy : blocking, 8, LAUNCHES);
    expect_reason(legacy, "the legacy stream is in use");
    expect_word();
}

struct neighbour {
    gpuc_buffer total;
    gpuc_kernel add;
    gpuc_stream twin;
    _Atomic bool stops;
    uint32_t count;
};

static gpuc_status keep_using_the_stream(void *data)
{
    struct neighbour *it = data;
    for (; !it->stops; it->count++) {
        OK(gpuc_launch(it->count % 2 ? stream : it->twin, it->add, STEP_ARGS(it->total, 1)));
        OK(it->count % 16 == 5   ? gpuc_stream_sync(it->twin)
           : it->count % 16 == 9 ? gpuc_context_sync(context)
                                 : GPUC_OK);
        usleep(50);
    }
    return GPUC_OK;
}

TEST(another_threads_calls_on_the_stream_stay_out_of_the_capture)
{
    prepare();
    expect_no_hang();
    GET(stream, twin, gpuc_stream_wrap, context, native_of(stream));
    struct neighbour it = {new_zero(), kernel_named("chain", "chain_add"), twin, false, 0};
    struct thread *thread = start_thread(keep_using_the_stream, &it);
    for (uint32_t round = 0; round < 400; round++)
        round_with(stream, round / 8, DAWDLES);
    it.stops = true;
    OK(join_thread(thread));
    expect_word();
    INFO(batch, info, stream);
    MUST(get_word(it.total, 0) == it.count && info.foreign_keys);
}
