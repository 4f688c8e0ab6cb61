#include "support/gpu.h"

#include <pthread.h>

#define STREAM_KIND(name) GPUC_DESC(gpuc_stream_desc, .kind = GPUC_STREAM_##name)

static bool is_done(gpuc_stream subject)
{
    bool done;
    OK(gpuc_stream_query(subject, &done));
    return done;
}

TEST(every_kind_runs_work_and_can_be_wrapped)
{
    NEW(buffer, buffer, context, 4, NULL);
    for (uint32_t kind = 0; kind <= GPUC_STREAM_PER_THREAD; kind++) {
        NEW(stream, own, context, GPUC_DESC(gpuc_stream_desc, .kind = kind));
        GET(stream, wrapper, gpuc_stream_wrap, context, native_of(own));
        INFO(stream, info, wrapper);
        assert_int_equal(info.kind, kind);
        OK(gpuc_buffer_fill(wrapper, buffer, 0, 4, &kind, 4));
        OK(gpuc_stream_destroy(wrapper));
        OK(gpuc_stream_sync(own));
        assert_int_equal(get_word(buffer, 0), kind);
    }
    GET(stream, null, gpuc_stream_wrap, context, NULL);
    assert_ptr_equal(native_of(null), CU_STREAM_LEGACY);
    NEW(context, other, GPUC_DESC(gpuc_context_desc, .flags = GPUC_CONTEXT_PRIVATE));
    FAILS(INVALID_ARGUMENT, "another context", gpuc_stream_wrap(other, native_of(stream), &null));
}

TEST(only_a_blocking_stream_waits_for_the_legacy_stream)
{
    NEW(stream, legacy, context, STREAM_KIND(LEGACY));
    NEW(stream, blocking, context, STREAM_KIND(BLOCKING));
    struct word plain = new_word(), held = new_word(), gate = park(legacy);
    OK(gpuc_stream_write_value32(blocking, held.buffer, 0, 1));
    OK(gpuc_stream_write_value32(stream, plain.buffer, 0, 1));
    OK(gpuc_stream_sync(stream));
    bool as_expected = *plain.value == 1 && *held.value == 0 && !is_done(blocking);
    *gate.value = 1;
    OK(gpuc_stream_sync(blocking));
    MUST(as_expected && *held.value == 1 && is_done(blocking));
}

TEST(priorities_are_clamped)
{
    INFO(context, range, context);
    NEW(stream, urgent, context, GPUC_DESC(gpuc_stream_desc, .priority = -100));
    INFO(stream, info, urgent);
    MUST(info.priority == range.greatest_priority && range.greatest_priority < range.least_priority);
    FAILS(
        INVALID_ARGUMENT, "default stream",
        gpuc_stream_create(context, GPUC_DESC(gpuc_stream_desc, .kind = GPUC_STREAM_LEGACY, .priority = -1), &urgent));
}

TEST(an_event_orders_two_streams)
{
    NEW(stream, second, context, NULL);
    NEW(event, event, context, GPUC_DESC(gpuc_event_desc, .flags = GPUC_EVENT_WAIT_BLOCK));
    NEW(buffer, buffer, context, 8, NULL);
    gpuc_kernel store = kernel_named("probe", "probe_store_late");
    bool fresh, parked, finished;
    OK(gpuc_event_query(event, &fresh));
    struct word gate = park(stream);
    OK(gpuc_launch(stream, store, ONE_THREAD, GPUC_ARGS(gpuc_arg_buffer(buffer), gpuc_arg_u32(7), LATE)));
    OK(gpuc_event_record(stream, event));
    OK(gpuc_stream_wait_event(second, event));
    OK(gpuc_buffer_copy(second, buffer, 4, buffer, 0, 4));
    OK(gpuc_event_query(event, &parked));
    *gate.value = 1;
    OK(gpuc_stream_sync(second));
    OK(gpuc_event_sync(event));
    OK(gpuc_event_query(event, &finished));
    MUST(fresh && !parked && finished);
    assert_int_equal(get_word(buffer, 4), 7);
}

static void sleep_a_little(void *unused)
{
    (void)unused;
    usleep(20000);
}

TEST(elapsed_time_waits_and_needs_timing)
{
    NEW(event, start, context, GPUC_DESC(gpuc_event_desc, .flags = GPUC_EVENT_TIMING));
    NEW(event, own_end, context, GPUC_DESC(gpuc_event_desc, .flags = GPUC_EVENT_TIMING));
    NEW(event, untimed, context, NULL);
    CUevent native;
    OK(gpuc_event_get_native(own_end, &native));
    GET(event, end, gpuc_event_wrap, context, native);
    double milliseconds;
    FAILS(INVALID_STATE, "never recorded", gpuc_event_get_elapsed(start, end, &milliseconds));
    FAILS(INVALID_ARGUMENT, "end event was created without GPUC_EVENT_TIMING",
          gpuc_event_get_elapsed(start, untimed, &milliseconds));
    OK(gpuc_event_record(stream, start));
    OK(gpuc_stream_call(stream, sleep_a_little, NULL, NULL));
    OK(gpuc_event_record(stream, end));
    OK(gpuc_event_get_elapsed(start, end, &milliseconds));
    MUST(milliseconds >= 19);
}

struct visit {
    struct word word;
    uint32_t seen;
    gpuc_status statuses[3];
};

static void visit(void *data)
{
    struct visit *record = data;
    record->seen = *record->word.value;
    record->statuses[0] = gpuc_stream_sync(stream);
    record->statuses[1] = gpuc_buffer_destroy(record->word.buffer);
    record->statuses[2] = gpuc_device_get_count(&(int){0});
}

TEST(a_host_function_runs_in_order_and_cannot_call_back)
{
    struct visit record = {.word = new_word()};
    gpuc_kernel store = kernel_named("probe", "probe_store_late");
    OK(gpuc_launch(stream, store, ONE_THREAD, GPUC_ARGS(gpuc_arg_buffer(record.word.buffer), gpuc_arg_u32(7), LATE)));
    OK(gpuc_stream_call(stream, visit, &record, NULL));
    OK(gpuc_stream_sync(stream));
    assert_int_equal(record.seen, 7);
    for (int i = 0; i < 3; i++)
        assert_int_equal(record.statuses[i], GPUC_ERROR_INVALID_STATE);
    FAILS(INVALID_ARGUMENT, "`function`", gpuc_stream_call(stream, NULL, NULL, NULL));
}

TEST(each_comparison_parks_until_it_holds)
{
    const struct {
        gpuc_compare compare;
        uint64_t value, fails, passes;
    } cases[] = {
        {GPUC_COMPARE_AT_LEAST, 5, 4, 6},
        {GPUC_COMPARE_AT_LEAST, UINT64_MAX - 1, UINT64_MAX - 2, 1}, /* across the wrap */
        {GPUC_COMPARE_EQUAL, 5, 6, 5},
        {GPUC_COMPARE_ANY_SET, 6, 9, 2},
        {GPUC_COMPARE_ANY_CLEAR, ~(uint64_t)1, 1, 2},
    };
    struct word word = new_word();
    _Atomic uint64_t *both = (_Atomic uint64_t *)word.value;
    for (size_t i = 0; i < 2 * COUNT(cases); i++) {
        *both = cases[i / 2].fails;
        OK(i % 2 ? gpuc_stream_wait_value64(stream, word.buffer, 0, cases[i / 2].compare, cases[i / 2].value)
                 : gpuc_stream_wait_value32(stream, word.buffer, 0, cases[i / 2].compare, cases[i / 2].value));
        is_done(stream);
        usleep(5000);
        bool early = is_done(stream);
        *both = cases[i / 2].passes;
        OK(gpuc_stream_sync(stream));
        assert_false(early);
    }
}

TEST(a_written_value_releases_another_stream)
{
    NEW(stream, second, context, NULL);
    NEW(buffer, buffer, context, 16, NULL);
    NEW(buffer, managed, context, 16, OF_KIND(MANAGED));
    put_word(buffer, 12, 0);
    OK(gpuc_stream_wait_value64(stream, buffer, 8, GPUC_COMPARE_EQUAL, 0x700000001));
    OK(gpuc_stream_write_value64(second, buffer, 8, 0x700000001));
    assert_int_equal(get_word(buffer, 12), 7);
    FAILS(INVALID_ARGUMENT, "not aligned", gpuc_stream_write_value64(stream, buffer, 4, 1));
    FAILS(OUT_OF_BOUNDS, "4 bytes at offset 16", gpuc_stream_write_value32(stream, buffer, 16, 1));
    FAILS(INVALID_ARGUMENT, "managed", gpuc_stream_write_value32(stream, managed, 0, 1));
    FAILS(INVALID_ARGUMENT, "gpuc_compare", gpuc_stream_wait_value32(stream, buffer, 0, 9, 1));
}

/* cmocka's checks belong to one thread, so this returns null on success. */
static void *churn(void *kernel)
{
    for (uint32_t round = 0; round < 25; round++) {
        gpuc_stream own;
        gpuc_buffer buffer;
        uint32_t word = ~0U;
        if (gpuc_stream_create(context, NULL, &own) ||
            gpuc_buffer_create(context, 4, round % 2 ? SHAREABLE : NULL, &buffer) ||
            gpuc_launch(own, *(gpuc_kernel *)kernel, ONE_THREAD,
                        GPUC_ARGS(gpuc_arg_buffer(buffer), gpuc_arg_u32(round), gpuc_arg_i64(0))) ||
            gpuc_buffer_read(own, buffer, 0, &word, 4) || gpuc_stream_sync(own) || gpuc_buffer_destroy(buffer) ||
            gpuc_stream_destroy(own) || word != round)
            return kernel;
    }
    return NULL;
}

TEST(eight_threads_create_use_and_destroy)
{
    gpuc_kernel store = kernel_named("probe", "probe_store_late");
    pthread_t threads[8];
    void *failures[8];
    for (int i = 0; i < 8; i++)
        MUST(pthread_create(&threads[i], NULL, churn, &store) == 0);
    for (int i = 0; i < 8; i++)
        pthread_join(threads[i], &failures[i]);
    assert_memory_equal(failures, (void *[8]){0}, sizeof failures);
}
