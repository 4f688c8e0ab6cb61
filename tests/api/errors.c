/* The error detail, the log, descs and handles: what all calls share. */
#include "support/gpu.h"
#include "support/thread.h"

#include <pthread.h>
#include <stdio.h>

BARE_TEST(the_version_is_that_of_the_headers_and_the_build)
{
    char text[32];
    snprintf(text, sizeof text, "%d.%d.%d", GPUC_VERSION_MAJOR, GPUC_VERSION_MINOR, GPUC_VERSION_PATCH);
    assert_string_equal(text, PROJECT_VERSION);
    assert_int_equal(gpuc_version(), GPUC_VERSION);
}

BARE_TEST(every_status_has_a_name)
{
    assert_string_equal(gpuc_status_name(GPUC_ERROR_NO_DRIVER), "GPUC_ERROR_NO_DRIVER");
    for (int status = GPUC_OK; status <= GPUC_END_OF_CHANNEL; status++)
        assert_memory_equal(gpuc_status_name(status), "GPUC_", 5);
    assert_string_equal(gpuc_status_name(999), "(not a gpuc_status)");
}

static void *fail_elsewhere(void *before)
{
    *(gpuc_status *)before = gpuc_error_peek();
    gpuc_stream_sync((gpuc_stream){0});
    return NULL;
}

TEST(the_detail_is_per_thread_and_stays_until_cleared)
{
    gpuc_buffer buffer = {123};
    FAILS(OUT_OF_MEMORY, "no room for 1099511627776 bytes", gpuc_buffer_create(context, MIB << 20, NULL, &buffer));
    assert_int_equal(buffer.id, 0);
    OK(gpuc_stream_sync(stream));
    pthread_t thread;
    gpuc_status before;
    pthread_create(&thread, NULL, fail_elsewhere, &before);
    pthread_join(thread, NULL);
    assert_int_equal(before, GPUC_OK);
    assert_string_equal(gpuc_error_driver_call(), "cuMemAlloc");
    assert_int_equal(gpuc_error_driver_result(), CUDA_ERROR_OUT_OF_MEMORY);
    assert_false(gpuc_must_restart());
    assert_int_equal(gpuc_error_clear(), GPUC_ERROR_OUT_OF_MEMORY);
    assert_int_equal(gpuc_error_peek(), GPUC_OK);
    assert_string_equal(gpuc_error_message(), "");
    assert_string_equal(gpuc_error_driver_call(), "");
}

static CUresult fill_raw(gpuc_buffer buffer, size_t offset, size_t count)
{
    return raw.cuMemsetD32Async(address_of(buffer) + offset, 0, count, native_of(stream));
}

static gpuc_status misalign(void *buffer)
{
    gpuc_driver_check(fill_raw(*(gpuc_buffer *)buffer, 1, 1), "cuMemsetD32Async");
    return strstr(gpuc_error_message(), "aligned") ? GPUC_OK : GPUC_ERROR_SYSTEM;
}

TEST(the_driver_s_own_cause_goes_to_the_call_that_it_is_about)
{
    SKIP_BECAUSE(!driver_has_log(), "the driver has no log before CUDA 12.9");
    FAILS(INVALID_ARGUMENT, ". The driver says: Requested stack size exceeds limit",
          gpuc_context_set_limit(context, GPUC_LIMIT_STACK_SIZE, 8 * MIB));
    FAILS(INVALID_ARGUMENT, "", gpuc_context_set_limit(context, 99, 1));
    MUST(!strstr(gpuc_error_message(), "stack size"));

    gpuc_buffer word = new_zero();
    CUresult result = fill_raw(word, 0, 64 * MIB);
    OK(join_thread(start_thread(misalign, &word)));
    FAILS(INVALID_ARGUMENT, "failed: Memset extends beyond allocation range (CUDA_ERROR_INVALID_VALUE, 1)",
          gpuc_driver_check(result, "cuMemsetD32Async(x)"));
    FAILS(INVALID_ARGUMENT, "failed: invalid argument", gpuc_driver_check(result, "cuMemsetD32Async"));
    result = fill_raw(word, 0, 64 * MIB);
    FAILS(INVALID_ARGUMENT, "failed: invalid argument", gpuc_driver_check(result, "cuMemcpyAsync"));
    if (sim) /* whose entry points share a helper here */
        FAILS(INVALID_ARGUMENT, "not aligned",
              gpuc_driver_check(raw.cuStreamWriteValue32(native_of(stream), address_of(word) + 1, 0, 0),
                                "cuStreamWriteValue32"));
}

static void remember(void *data, gpuc_log_level level, const char *message)
{
    snprintf(data, 256, "%d %s", level, message);
}

static void linger(void *stage, gpuc_log_level level, const char *message)
{
    (void)level, (void)message;
    gpuc_error_clear();
    *(_Atomic int *)stage = 1;
    usleep(20000);
    *(_Atomic int *)stage = 2;
}

static void *fail_once(void *status)
{
    gpuc_stream_sync((gpuc_stream){0});
    *(gpuc_status *)status = gpuc_error_peek();
    return NULL;
}

TEST(a_log_callback_cannot_clear_the_error_and_its_removal_waits_for_it)
{
    _Atomic int stage = 0;
    gpuc_status status;
    pthread_t thread;
    OK(gpuc_log_add_callback(linger, &stage));
    MUST(pthread_create(&thread, NULL, fail_once, &status) == 0);
    while (!stage)
        usleep(100);
    OK(gpuc_log_remove_callback(linger, &stage));
    MUST(stage == 2 && pthread_join(thread, NULL) == 0 && status == GPUC_ERROR_INVALID_HANDLE);
}

static void dawdle(void *calls, gpuc_log_level level, const char *message)
{
    (void)level, (void)message;
    ++*(_Atomic int *)calls;
    usleep(1000);
}

static gpuc_status keep_failing(void *stop)
{
    while (!*(_Atomic bool *)stop)
        gpuc_stream_sync((gpuc_stream){0});
    return GPUC_OK;
}

BARE_TEST(removing_a_log_callback_does_not_wait_for_calls_that_begin_later)
{
    _Atomic int calls = 0;
    _Atomic bool stop = false;
    struct thread *threads[8];
    expect_no_hang();
    OK(gpuc_log_add_callback(dawdle, &calls));
    for (size_t i = 0; i < COUNT(threads); i++)
        threads[i] = start_thread(keep_failing, &stop);
    while (calls < 100)
        usleep(100);
    OK(gpuc_log_remove_callback(dawdle, &calls));
    int calls_in_all = calls;
    usleep(5000);
    stop = true;
    for (size_t i = 0; i < COUNT(threads); i++)
        OK(join_thread(threads[i]));
    assert_int_equal(calls, calls_in_all);
}

TEST(the_log_gets_failures_and_the_callers_text_stays_text)
{
    char logged[256] = "";
    gpuc_module module;
    OK(gpuc_log_add_callback(remember, logged));
    FAILS(NOT_FOUND, "/%s%n%d", gpuc_module_load_file(context, "/%s%n%d", NULL, &module));
    OK(gpuc_log_remove_callback(remember, logged));
    assert_string_equal(logged, "0 cannot open /%s%n%d: No such file or directory");

    char *path = memset(scratch(4001), 'x', 4000);
    FAILS(INVALID_ARGUMENT, "xx...", gpuc_module_load_file(context, path, NULL, &module));
    MUST(strstr(logged, "No such file"));
}

TEST(descs_may_be_newer_but_not_wrong)
{
    struct {
        gpuc_stream_desc desc;
        uint64_t later;
    } newer = {.desc = {.struct_size = sizeof newer, .priority = -1}};
    NEW(stream, urgent, context, &newer.desc);
    INFO(stream, info, urgent);
    assert_int_equal(info.priority, -1);

    gpuc_stream other;
    newer.later = 1;
    FAILS(NOT_SUPPORTED, "byte 24", gpuc_stream_create(context, &newer.desc, &other));
    for (uint32_t *size = (uint32_t[]){4, 8, 20, 8192, 0}, last = 1; last; last = *size++) {
        newer.desc.struct_size = *size;
        FAILS(INVALID_ARGUMENT, "sizeof(gpuc_stream_desc)", gpuc_stream_create(context, &newer.desc, &other));
    }
    FAILS(INVALID_ARGUMENT, "0x100", gpuc_stream_create(context, GPUC_DESC(gpuc_stream_desc, .flags = 0x100), &other));
}

TEST(infos_are_filled_to_their_own_size)
{
    FAILS(INVALID_ARGUMENT, "struct_size is 8", gpuc_stream_get_info(stream, &(gpuc_stream_info){.struct_size = 8}));
    struct {
        gpuc_stream_info info;
        uint64_t later;
    } newer = {.info.struct_size = sizeof newer, .later = 9};
    OK(gpuc_stream_get_info(stream, &newer.info));
    assert_int_equal(newer.later, 0);
    FAILS(INVALID_ARGUMENT, "struct_size is 0", gpuc_stream_get_info(stream, &(gpuc_stream_info){0}));
    FAILS(INVALID_ARGUMENT, "null pointer", gpuc_stream_get_info(stream, NULL));
}

TEST(a_bad_handle_is_named_for_what_it_is)
{
    NEW(event, event, context, NULL);
    NEW(stream, old, context, NULL);
    OK(gpuc_stream_destroy(old));
    FAILS(INVALID_HANDLE, "the stream was destroyed", gpuc_stream_sync(old));
    FAILS(INVALID_HANDLE, "the stream was destroyed", gpuc_stream_destroy(old));
    FAILS(INVALID_HANDLE, "the stream is a null handle", gpuc_stream_sync((gpuc_stream){0}));
    FAILS(INVALID_HANDLE, "is the handle of an event", gpuc_stream_sync((gpuc_stream){event.id}));
    OK(gpuc_event_destroy(event));
    FAILS(INVALID_HANDLE, "the event was destroyed", gpuc_event_record(stream, event));
    uint64_t seed = 1;
    for (int i = 0; i < 10000; i++)
        assert_int_equal(gpuc_stream_sync((gpuc_stream){pick(&seed, 16) << 56 | pick(&seed, MIB << 20)}),
                         GPUC_ERROR_INVALID_HANDLE);
#define X(type) OK(gpuc_##type##_destroy((gpuc_##type){0}));
    LATER_TYPES(X)
#undef X
}

/* The API sweep spoils only the handles that are arguments. */
TEST(a_handle_inside_a_desc_is_checked_too)
{
    gpuc_kernel step = kernel_named("chain", "chain_step");
    gpuc_buffer word = new_zero(), gone = new_zero();
    OK(gpuc_buffer_destroy(gone));
    const uint64_t ids[] = {gone.id, stream.id, 0x0123456789abcdef};
    for (size_t i = 0; i < COUNT(ids); i++) {
        FAILS(INVALID_HANDLE, "partition",
              gpuc_stream_create(context, GPUC_DESC(gpuc_stream_desc, .partition = {ids[i]}), &(gpuc_stream){0}));
        FAILS(INVALID_HANDLE, "partition",
              gpuc_graph_create(context, GPUC_DESC(gpuc_graph_desc, .partition = {ids[i]}), &(gpuc_graph){0}));
        FAILS(INVALID_HANDLE, "buffer",
              gpuc_launch(stream, step, SHAPE(.grid = {1}, .block = {1}, .l2_window = {ids[i]}),
                          GPUC_ARGS(gpuc_arg_buffer(word), gpuc_arg_u32(1))));
    }
}
