/* Other code's work in batches. */
#include "support/foreign.h"

#include <stdio.h>

static _Atomic int notes;

static void count_note(void *data, gpuc_log_level level, const char *message)
{
    (void)data;
    notes += level == GPUC_LOG_NOTE && strstr(message, "GPUC_BATCH_FOREIGN_WORK_IS_MARKED");
}

TEST(without_the_promise_a_batch_on_a_reachable_stream_reorders_nothing)
{
    prepare_foreign();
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
            MUST(!queue_job(natives[i / 3], &(struct job){address_of(foreign.word), 9, LAUNCHES}));
            foreign.expected = STEPPED(foreign.expected, 9);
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
    prepare_foreign();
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
    assert_int_equal(foreign.calls, 6);
}

TEST(a_key_is_captured_then_checked_ever_more_seldom_and_replayed_in_between)
{
    prepare_foreign();
    for (enum manner manner = LAUNCHES; manner <= LAUNCHES_PACKED; manner++) {
        NEW(stream, own, context, NULL);
        foreign.calls = 0;
        for (int round = 0; round < 10; round++) {
            round_with(own, 7, manner);
            expect_reason(own, round == 0 ? "its key was new" : round < 3 ? "call" : "");
        }
        INFO(batch, info, own);
        MUST(foreign.calls == 3 && info.foreign_keys == 1 && info.hits == 7);
        for (int round = 10; round < 1000; round++)
            round_with(own, 7, manner);
        assert_int_equal(foreign.calls, 5);
        expect_word();
    }
}

static CUfunction native_mix;

/* As cuBLAS picks its kernel by the size. */
static int queue_by_size(CUstream native, void *data)
{
    struct job *job = data;
    if (job->value % 2)
        return queue_job(native, job);
    return raw.cuLaunchKernel(native_mix, 1, 1, 1, 1, 1, 1, 0, native,
                              (void *[]){&job->word, &job->word, &(uint32_t){0}, &(uint64_t){job->value}}, NULL);
}

TEST(another_key_is_a_patch_even_if_it_has_another_kernel)
{
    enum { SIZES = 100 };
    prepare_foreign();
    OK(gpuc_kernel_get_native(kernel_named("chain", "chain_mix"), &native_mix));
    for (uint32_t round = 0; round < 5 * SIZES; round++) {
        struct job job = {address_of(foreign.word), round % SIZES, LAUNCHES};
        OK(gpuc_batch_begin_with(stream, MARKED));
        own_step(stream);
        OK(gpuc_launch_foreign(stream, queue_by_size, &job,
                               GPUC_DESC(gpuc_foreign_desc, .key = &job, .key_size = sizeof job)));
        foreign.expected = job.value % 2 ? STEPPED(foreign.expected, job.value) : foreign.expected;
        own_step(stream);
        OK(gpuc_batch_end(stream));
    }
    INFO(batch, info, stream);
    MUST(info.shapes == 1 && info.hits == 4 * SIZES - 2 && info.foreign_keys == SIZES);
    expect_word();
}

TEST(sizes_that_keep_coming_back_get_graphs_of_their_own)
{
    prepare_foreign();
    for (uint32_t round = 0; round < 120; round++) {
        OK(gpuc_batch_begin_with(stream, MARKED));
        for (uint32_t i = 0; i < 4; i++)
            OK(foreign_step(stream, 4 * (round % 3) + i, LAUNCHES));
        own_step(stream);
        OK(gpuc_batch_end(stream));
        INFO(batch, info, stream);
        MUST(round < 6 || round > 30 || info.shapes == 1);
        MUST(round < 60 || (info.shapes >= 3 && !*info.reason));
    }
    expect_word();
}

TEST(what_cannot_be_replayed_gives_the_plain_results_and_is_seldom_tried)
{
    enum { ROUNDS = 30, TRIES = 4 };
    static const struct {
        enum manner manner;
        int more_calls;
        const char *reason;
    } cases[] = {
        {SYNCS, TRIES, "cannot be captured"},        {FAILS_AFTERWARDS, TRIES, "failed in a capture"},
        {CALLS_BACK, TRIES, "more than kernels"},    {UPLOADS_FROM_STACK, TRIES, "pageable memory"},
        {DOES_NOTHING, 0, "queues nothing"},         {USES_LIBGPUC, 0, "calls libgpuc"},
        {WAITS_THROUGH_LIBGPUC, 0, "calls libgpuc"}, {POLLS_THROUGH_LIBGPUC, 0, "calls libgpuc"},
    };
    prepare_foreign();
    for (size_t i = 0; i < COUNT(cases); i++) {
        foreign.calls = 0;
        for (int round = 0; round < ROUNDS; round++)
            round_with(stream, 7, cases[i].manner);
        expect_reason(stream, cases[i].reason);
        expect_word();
        assert_int_equal(foreign.calls, ROUNDS + cases[i].more_calls);
    }
    assert_int_equal(get_word(foreign.table, 0), 7);
}

static char heard[1024];

static void hear(void *data, gpuc_log_level level, const char *message)
{
    (void)data;
    if (level == GPUC_LOG_WARNING)
        snprintf(heard, sizeof heard, "%s", message);
}

/* All its rounds have one key. */
static void round_with_bad_key(gpuc_stream on, struct job job)
{
    OK(gpuc_batch_begin_with(on, MARKED));
    own_step(on);
    OK(gpuc_launch_foreign(on, queue_job, &job, GPUC_DESC(gpuc_foreign_desc, .key = "gemm", .key_size = 4)));
    foreign.expected = job.manner == USES_LIBGPUC ? STEPPED(foreign.expected, 1) : foreign.expected;
    foreign.expected = job.manner == DOES_NOTHING ? foreign.expected : STEPPED(foreign.expected, job.value);
    OK(gpuc_batch_end(on));
}

TEST(work_that_changes_under_one_key_is_run_and_reported)
{
    static const struct {
        bool checks_always;
        uint32_t from_round, value;
        enum manner manner;
        const char *warning;
    } cases[] = {
        {false, 2, 9, LAUNCHES, "foreign launch of chain_step has 0x9 at byte 8 of its arguments, and had 0x7"},
        {false, 2, 7, DOES_NOTHING, "it queues 0 operations, and queued 1 before"},
        {true, 20, 9, LAUNCHES, "has 0x9 at byte 8"},
        {true, 20, 7, USES_LIBGPUC, NULL},
        {true, 20, 7, SYNCS, NULL},
    };
    prepare_foreign();
    OK(gpuc_log_add_callback(hear, NULL));
    for (size_t i = 0; i < COUNT(cases); i++) {
        MUST(setenv("GPUC_CHECK_KEYS", cases[i].checks_always ? "1" : "0", 1) == 0);
        NEW(stream, own, context, NULL);
        gpuc_stream usual = stream;
        stream = own;
        *heard = 0;
        for (uint32_t round = 0; round < 30; round++) {
            bool has_changed = round >= cases[i].from_round;
            round_with_bad_key(own, (struct job){address_of(foreign.word), has_changed ? cases[i].value : 7,
                                                 has_changed ? cases[i].manner : LAUNCHES});
        }
        stream = usual;
        expect_word();
        MUST(cases[i].warning ? strstr(heard, cases[i].warning) && warnings-- == 1 : !*heard);
    }
    MUST(unsetenv("GPUC_CHECK_KEYS") == 0);

    *heard = 0; /* by default, a late change is found at the next check */
    for (uint32_t round = 0; round < 60; round++)
        round_with_bad_key(stream, (struct job){address_of(foreign.word), round < 5 ? 7 : 9, LAUNCHES});
    expect_reason(stream, "its work has changed");
    MUST(strstr(heard, "leaves out something") && warnings-- == 1);
    OK(gpuc_log_remove_callback(hear, NULL));
}

static gpuc_batch_info cycle_of_keys(uint32_t count, int rounds, const gpuc_batch_desc *desc)
{
    for (int round = 0; round < rounds; round++) {
        OK(gpuc_batch_begin_with(stream, desc));
        for (uint32_t key = 0; key < count; key++)
            OK(foreign_step(stream, key, LAUNCHES));
        OK(gpuc_batch_end(stream));
    }
    INFO(batch, info, stream);
    return info;
}

TEST(past_the_bound_the_keys_that_fit_are_still_replayed)
{
    enum { KEYS = 300, BOUND = 256 << 10 };
    prepare_foreign();
    const gpuc_batch_desc *small =
        GPUC_DESC(gpuc_batch_desc, .flags = GPUC_BATCH_FOREIGN_WORK_IS_MARKED, .key_cache_size = BOUND);
    gpuc_batch_info info = cycle_of_keys(KEYS, 3, small);
    MUST(info.foreign_keys > KEYS / 3 && info.foreign_keys < KEYS && info.key_cache_used <= BOUND);
    foreign.calls = 0;
    cycle_of_keys(KEYS, 5, MARKED);
    assert_int_equal(foreign.calls, 5 * (KEYS - info.foreign_keys));
    expect_reason(stream, "the cache of keys is full");
    expect_word();
}

TEST(a_batch_that_may_not_capture_replays_only_what_has_been_checked)
{
    prepare_foreign();
    cycle_of_keys(5, 1, MARKED);
    cycle_of_keys(10, 2, MARKED);
    foreign.calls = 0;
    cycle_of_keys(15, 100,
                  GPUC_DESC(gpuc_batch_desc, .flags = GPUC_BATCH_FOREIGN_WORK_IS_MARKED | GPUC_BATCH_NO_CAPTURES));
    assert_int_equal(foreign.calls, 100 * 10);
    expect_reason(stream, "GPUC_BATCH_NO_CAPTURES");
    expect_word();
}

/* As with a pool's scratch memory. */
TEST(a_mark_with_a_new_handle_for_the_same_bytes_keeps_its_key)
{
    prepare_foreign();
    for (int round = 0; round < 10; round++) {
        gpuc_buffer scratch;
        OK(gpuc_batch_begin_with(stream, MARKED));
        OK(gpuc_buffer_slice(foreign.table, 0, 4, &scratch));
        struct job job = {address_of(scratch), 7, LAUNCHES};
        OK(gpuc_buffer_fill(stream, scratch, 0, 4, &round, 4));
        OK(gpuc_launch_foreign(stream, queue_job, &job,
                               GPUC_DESC(gpuc_foreign_desc, .key = &job, .key_size = sizeof job,
                                         .marks = GPUC_ARGS(gpuc_arg_writes(scratch, 0, 4)))));
        OK(gpuc_buffer_copy(stream, foreign.word, 0, scratch, 0, 4) || gpuc_buffer_destroy(scratch));
        OK(gpuc_batch_end(stream));
        assert_int_equal(get_word(foreign.word, 0), STEPPED(round, 7));
    }
    INFO(batch, info, stream);
    MUST(foreign.calls == 3 && info.hits == 7);
}

struct several {
    CUdeviceptr words, pinned;
    CUstream side;
    CUevent event;
    uint64_t value;
};

/* Of 2 rows of 8 words: fills the first, steps two of its words on two streams, and copies a column and the pinned
 * word. */
static int queue_several(CUstream native, void *data)
{
    const struct several *it = data;
    const CUDA_MEMCPY3D column = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                                  .srcDevice = it->words,
                                  .srcPitch = 4,
                                  .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                                  .dstDevice = it->words + 32,
                                  .dstPitch = 8,
                                  .WidthInBytes = 4,
                                  .Height = 2,
                                  .Depth = 1};
    return raw.cuMemsetD16Async(it->words, it->value, 16, native) || raw.cuEventRecord(it->event, native) ||
           raw.cuStreamWaitEvent(it->side, it->event, 0) || queue_job(native, &(struct job){it->words, 1, LAUNCHES}) ||
           queue_job(it->side, &(struct job){it->words + 4, 2, LAUNCHES_PACKED}) ||
           raw.cuEventRecord(it->event, it->side) || raw.cuStreamWaitEvent(native, it->event, 0) ||
           raw.cuMemcpy3DAsync(&column, native) || raw.cuMemcpyAsync(it->words + 60, it->pinned, 4, native);
}

TEST(copies_fills_and_forks_are_replayed_in_their_order)
{
    prepare_foreign();
    NEW(buffer, words, context, 64, NULL);
    NEW(stream, side, context, NULL);
    NEW(event, event, context, NULL);
    struct word pinned = new_word();
    struct several it = {address_of(words), address_of(pinned.buffer), native_of(side), NULL, 0};
    OK(gpuc_event_get_native(event, &it.event));
    for (uint32_t round = 0; round < 12; round++) {
        it.value = 1 + round % 2;
        *pinned.value = round;
        OK(gpuc_batch_begin_with(stream, MARKED));
        OK(gpuc_launch_foreign(
            stream, queue_several, &it,
            GPUC_DESC(gpuc_foreign_desc, .flags = GPUC_FOREIGN_WORKSPACE_IS_MARKED, .key = &it, .key_size = sizeof it,
                      .marks = GPUC_ARGS(gpuc_arg_writes(words, 0, 64), gpuc_arg_reads(pinned.buffer, 0, 4)))));
        OK(gpuc_batch_end(stream));
        assert_int_equal(get_word(words, 32), STEPPED(it.value * 0x10001, 1));
        assert_int_equal(get_word(words, 40), STEPPED(it.value * 0x10001, 2));
        assert_int_equal(get_word(words, 60), round);
    }
    INFO(batch, info, stream);
    MUST(foreign.calls == 2 * 2 * 3 && info.hits == 6);
}

/* As CUTLASS does. */
static int queue_with_shared(CUstream native, void *data)
{
    struct job *job = data;
    return raw.cuFuncSetAttribute(foreign.native_step, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                  (int)job->value) ||
           raw.cuLaunchKernel(foreign.native_step, 1, 1, 1, 1, 1, 1, job->value, native,
                              (void *[]){&job->word, &job->value}, NULL);
}

TEST(a_replay_has_its_shared_memory_though_a_later_call_asked_for_less)
{
    prepare_foreign();
    for (int round = 0; round < 6; round++) {
        OK(gpuc_batch_begin_with(stream, MARKED));
        for (uint32_t size = 60 << 10; size > 50 << 10; size -= 3 << 10) {
            struct job job = {address_of(foreign.word), size, LAUNCHES};
            OK(gpuc_launch_foreign(stream, queue_with_shared, &job,
                                   GPUC_DESC(gpuc_foreign_desc, .key = &job, .key_size = sizeof job)));
            foreign.expected = STEPPED(foreign.expected, size);
        }
        OK(gpuc_batch_end(stream));
    }
    expect_word();
}

static struct tally owned;

/* As NCCL does. */
static int queue_with_user_object(CUstream native, void *job)
{
    CUstreamCaptureStatus status;
    CUgraph graph;
    CUuserObject object;
    MUST(!raw.cuStreamGetCaptureInfo(native, &status, NULL, &graph, NULL, NULL));
    if (status == CU_STREAM_CAPTURE_STATUS_ACTIVE)
        MUST(!raw.cuUserObjectCreate(&object, &owned, count_release, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC) &&
             !raw.cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE));
    return queue_job(native, job);
}

TEST(what_a_library_has_tied_to_its_capture_lasts_until_the_work_is_done)
{
    prepare_foreign();
    NEW(stream, own, context, NULL);
    struct word gate = park(own);
    struct job job = {address_of(foreign.word), 7, LAUNCHES};
    for (int round = 0; round < 2; round++) {
        OK(gpuc_batch_begin_with(own, MARKED));
        OK(gpuc_launch_foreign(own, queue_with_user_object, &job,
                               GPUC_DESC(gpuc_foreign_desc, .key = &job, .key_size = sizeof job)));
        OK(gpuc_batch_end(own));
    }
    OK(gpuc_stream_destroy(own));
    usleep(20000);
    assert_int_equal(owned.releases, 0);
    *gate.value = 1;
    OK(gpuc_context_sync(context));
    await_release(&owned);
    assert_int_equal(get_word(foreign.word, 0), STEPPED(7, 7));
}

TEST(foreign_calls_run_side_by_side_only_if_their_workspaces_are_marked)
{
    prepare_foreign();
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
    prepare_foreign();
#define WITH(...) gpuc_launch_foreign(stream, queue_job, NULL, GPUC_DESC(gpuc_foreign_desc, __VA_ARGS__))
    FAILS(INVALID_ARGUMENT, "`key` is a null pointer", WITH(.key_size = 4));
    FAILS(INVALID_ARGUMENT, "`key_size` is 0", WITH(.key = "a"));
    FAILS(LIMIT, "4097 bytes", WITH(.key = "a", .key_size = GPUC_MAX_KEY_SIZE + 1));
    FAILS(OUT_OF_BOUNDS, "mark 1 reaches to byte 5", WITH(.marks = GPUC_ARGS(gpuc_arg_reads(foreign.word, 0, 5))));
    assert_int_equal(foreign.calls, 0);
}

TEST(a_blocking_stream_is_captured_unless_the_legacy_stream_is_in_use)
{
    prepare_foreign();
    NEW(stream, blocking, context, GPUC_DESC(gpuc_stream_desc, .kind = GPUC_STREAM_BLOCKING));
    for (int round = 0; round < 5; round++)
        round_with(blocking, 7, LAUNCHES);
    assert_int_equal(foreign.calls, 3);
    NEW(stream, legacy, context, GPUC_DESC(gpuc_stream_desc, .kind = GPUC_STREAM_LEGACY));
    for (int round = 0; round < 6; round++)
        round_with(round % 2 ? legacy : blocking, 8, LAUNCHES);
    expect_reason(legacy, "the legacy stream is in use");
    expect_word();
}

TEST(launches_between_keys_that_never_come_back_go_plain_until_one_does)
{
    prepare_foreign();
    uint32_t parts[3];
    for (uint32_t round = 0; round < 8; round++) {
        INFO(batch, before, stream);
        OK(gpuc_batch_begin_with(stream, MARKED));
        for (uint32_t i = 0; i < 40; i++) {
            OK(foreign_step(stream, (round < 2 ? round : 2) * 100 + i, LAUNCHES));
            own_step(stream);
        }
        OK(gpuc_batch_end(stream));
        INFO(batch, after, stream);
        parts[round < 2 ? round : 2] = round < 2 ? after.plain - before.plain : after.hits - before.hits;
    }
    expect_word();
    MUST(parts[0] == 15 && parts[1] == 0 && parts[2]);
}
