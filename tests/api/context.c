#include "support/gpu.h"

#include <sys/wait.h>

#define PRIVATE(...) GPUC_DESC(gpuc_context_desc, .flags = GPUC_CONTEXT_PRIVATE, __VA_ARGS__)

static CUcontext current(void)
{
    CUcontext native;
    RAW(SUCCESS, cuCtxGetCurrent(&native));
    return native;
}

static CUcontext native_context(gpuc_context subject)
{
    CUcontext native;
    OK(gpuc_context_get_native(subject, &native));
    return native;
}

TEST(the_default_is_the_primary_context)
{
    CUcontext primary;
    RAW(SUCCESS, cuDevicePrimaryCtxRetain(&primary, 0));
    assert_ptr_equal(native_context(context), primary);
    RAW(SUCCESS, cuDevicePrimaryCtxRelease(0));

    NEW(context, again, NULL); /* two handles of one context mix freely */
    NEW(event, event, again, NULL);
    OK(gpuc_event_record(stream, event));
    gpuc_context other;
    FAILS(INVALID_ARGUMENT, "GPUC_CONTEXT_PRIVATE",
          gpuc_context_create(GPUC_DESC(gpuc_context_desc, .wait_mode = GPUC_WAIT_SPIN), &other));
    FAILS(INVALID_ARGUMENT, "no device 63", gpuc_context_create(GPUC_DESC(gpuc_context_desc, .device = 63), &other));
}

TEST(a_private_context_has_its_wait_mode_and_is_not_left_current)
{
    for (uint32_t mode = GPUC_WAIT_SPIN; mode <= GPUC_WAIT_BLOCK; mode++) {
        NEW(context, own, PRIVATE(.wait_mode = mode));
        assert_null(current());
        assert_ptr_not_equal(native_context(own), native_context(context));
        INFO(context, info, own);
        assert_int_equal(info.wait_mode, mode);
        MUST(info.flags == GPUC_CONTEXT_PRIVATE && info.free_memory && info.free_memory <= info.total_memory);
        OK(gpuc_context_destroy(own));
    }
}

TEST(children_outlive_their_context)
{
    NEW(context, own, PRIVATE());
    NEW(stream, orphan, own, NULL);
    NEW(buffer, buffer, own, 4, NULL);
    gpuc_kernel store = kernel_in(own, "probe", "probe_store_late");
    OK(gpuc_context_destroy(own));
    FAILS(INVALID_HANDLE, "the context was destroyed", gpuc_context_sync(own));
    OK(gpuc_launch(orphan, store, ONE_THREAD, GPUC_ARGS(gpuc_arg_buffer(buffer), gpuc_arg_u32(7), LATE)));
    OK(gpuc_stream_sync(orphan));
    assert_int_equal(get_word(buffer, 0), 7);
}

TEST(calls_work_under_a_foreign_context_and_leave_it_current)
{
    CUcontext foreign;
    RAW(SUCCESS, cuCtxCreate(&foreign, 0, 0));
    NEW(buffer, buffer, context, 4, NULL);
    NEW(stream, legacy, context, GPUC_DESC(gpuc_stream_desc, .kind = GPUC_STREAM_LEGACY));
    gpuc_kernel store = kernel_named("probe", "probe_store_late");
    OK(gpuc_launch(legacy, store, ONE_THREAD, GPUC_ARGS(gpuc_arg_buffer(buffer), gpuc_arg_u32(7), LATE)));
    OK(gpuc_stream_sync(legacy));
    assert_int_equal(get_word(buffer, 0), 7);
    FAILS(OUT_OF_MEMORY, "", gpuc_buffer_create(context, MIB << 20, NULL, &buffer));
    assert_ptr_equal(current(), foreign);

    GET(context, wrapper, gpuc_context_wrap, NULL);
    assert_ptr_equal(native_context(wrapper), foreign);
    NEW(event, event, wrapper, NULL);
    FAILS(INVALID_ARGUMENT, "different contexts", gpuc_event_record(stream, event));
    OK(gpuc_event_destroy(event));
    OK(gpuc_context_destroy(wrapper));
    RAW(SUCCESS, cuCtxSynchronize());
    RAW(SUCCESS, cuCtxDestroy(foreign));
    FAILS(INVALID_STATE, "none is current", gpuc_context_wrap(NULL, &wrapper));
}

TEST(push_and_pop_nest_and_keep_the_context_alive)
{
    NEW(context, own, PRIVATE());
    CUcontext native = native_context(own), popped;
    FAILS(INVALID_STATE, "no gpuc_context_push", gpuc_context_pop());
    OK(gpuc_context_push(context));
    OK(gpuc_context_push(own));
    OK(gpuc_context_destroy(own));
    assert_ptr_equal(current(), native);
    RAW(SUCCESS, cuCtxSynchronize());
    RAW(SUCCESS, cuCtxPushCurrent(native_context(context)));
    FAILS(INVALID_STATE, "changed the current context", gpuc_context_pop());
    RAW(SUCCESS, cuCtxPopCurrent(&popped));
    OK(gpuc_context_pop());
    assert_ptr_equal(current(), native_context(context));
    for (int depth = 1; depth < GPUC_MAX_CONTEXT_DEPTH; depth++)
        OK(gpuc_context_push(context));
    FAILS(LIMIT, "missing", gpuc_context_push(context));
    for (int depth = 0; depth < GPUC_MAX_CONTEXT_DEPTH; depth++)
        OK(gpuc_context_pop());
}

TEST(limits_are_set_and_read)
{
    size_t value;
    OK(gpuc_context_set_limit(context, GPUC_LIMIT_STACK_SIZE, 2048));
    OK(gpuc_context_get_limit(context, GPUC_LIMIT_STACK_SIZE, &value));
    assert_int_equal(value, 2048);
    FAILS(INVALID_ARGUMENT, "limit 0 cannot be", gpuc_context_set_limit(context, GPUC_LIMIT_STACK_SIZE, 1024 * MIB));
}

TEST(sync_waits_for_streams_that_libgpuc_does_not_know)
{
    struct word result = new_word();
    CUfunction store;
    CUstream foreign;
    OK(gpuc_kernel_get_native(kernel_named("probe", "probe_store_late"), &store));
    OK(gpuc_context_push(context));
    RAW(SUCCESS, cuStreamCreateWithPriority(&foreign, CU_STREAM_NON_BLOCKING, 0));
    for (unsigned value = 1; value <= 2; value++) {
        RAW(SUCCESS, cuLaunchKernel(store, 1, 1, 1, 1, 1, 1, 0, foreign,
                                    (void *[]){&result.value, &value, &(long long){40000000}}, NULL));
        OK(gpuc_context_sync(context));
        assert_int_equal(*result.value, value);
    }
    RAW(SUCCESS, cuStreamDestroy(foreign));
    OK(gpuc_context_pop());
}

TEST(a_forked_child_is_told_so)
{
    pid_t pid = fork();
    if (pid == 0) {
        int count;
        _exit(!(gpuc_stream_sync(stream) == GPUC_ERROR_FORKED && gpuc_device_get_count(&count) == GPUC_ERROR_FORKED &&
                gpuc_stream_destroy(stream) == GPUC_ERROR_FORKED && strstr(gpuc_error_message(), "fork()") &&
                gpuc_must_restart()));
    }
    join((struct child){pid, -1});
    OK(gpuc_stream_sync(stream));
}

BARE_ROLE(forks_after_other_code_started_cuda)
{
    MUST(raw_load());
    RAW(SUCCESS, cuInit(0));
    pid_t pid = fork();
    if (pid == 0)
        _exit(gpuc_device_get_count(&(int){0}) != GPUC_ERROR_FORKED);
    join((struct child){pid, -1});
}

BARE_ROLE(meets_a_reset)
{
    NEW(context, old, NULL);
    NEW(stream, dead, old, NULL);
    NEW(event, event, old, NULL);
    NEW(buffer, plain, old, 4, NULL);
    NEW(buffer, vmm, old, 4, OF_KIND(VMM));
    gpuc_kernel kernel = kernel_in(old, "probe", "probe_nothing");
    stream = dead;
    put_word(vmm, 0, 7);
    MUST(raw_load());
    RAW(SUCCESS, cuDevicePrimaryCtxReset(0));
    FAILS(CONTEXT_LOST, "reset", gpuc_stream_sync(dead));

    NEW(context, fresh, NULL); /* the same native handle, and yet the old objects must not reach the driver */
    NEW(stream, alive, fresh, NULL);
    FAILS(CONTEXT_LOST, "reset", gpuc_launch(dead, kernel, ONE_THREAD, NULL, 0));
    FAILS(CONTEXT_LOST, "reset", gpuc_event_record(dead, event));
    FAILS(CONTEXT_LOST, "reset", gpuc_stream_wait_event(alive, event));
    FAILS(INVALID_ARGUMENT, "different contexts", gpuc_launch(alive, kernel, ONE_THREAD, NULL, 0));
    FAILS(CONTEXT_LOST, "reset", gpuc_buffer_fill(alive, plain, 0, 4, "", 1));
    stream = alive;
    assert_int_equal(get_word(vmm, 0), 7);
    OK(gpuc_buffer_destroy(plain));
    OK(gpuc_stream_destroy(dead));
    assert_false(gpuc_must_restart());
}

BARE_ROLE(meets_a_kernel_fault)
{
    OK(gpuc_context_create(NULL, &context));
    OK(gpuc_stream_create(context, NULL, &stream));
    NEW(buffer, vmm, context, 4, OF_KIND(VMM));
    gpuc_kernel store = kernel_named("probe", "probe_store_late");
    struct word gate = park(stream);
    static struct tally tally;
    OK(gpuc_launch(stream, store, ONE_THREAD, GPUC_ARGS(gpuc_arg_address(8), gpuc_arg_u32(7), LATE)));
    OK(gpuc_stream_call(stream, count_call, &tally, count_release));
    *gate.value = 1;
    FAILS(FATAL, "must restart", gpuc_stream_sync(stream));
    assert_int_equal(gpuc_error_driver_result(), CUDA_ERROR_ILLEGAL_ADDRESS);
    await_release(&tally);
    MUST(gpuc_must_restart() && !tally.calls);
    FAILS(FATAL, "", gpuc_context_sync(context));
    OK(gpuc_buffer_destroy(vmm));
    OK(gpuc_buffer_destroy(gate.buffer));
    OK(gpuc_stream_destroy(stream));
    OK(gpuc_context_destroy(context));
}

static void clean_up_late(void)
{
    if (gpuc_stream_destroy(stream) != GPUC_OK || gpuc_context_destroy(context) != GPUC_OK || gpuc_live_handles())
        _exit(1);
}

/* Exit handlers run last first, so the driver's own comes before this one. */
BARE_ROLE(cleans_up_after_the_driver)
{
    atexit(clean_up_late);
    OK(gpuc_context_create(NULL, &context));
    OK(gpuc_stream_create(context, NULL, &stream));
    MUST(raw_load());
    if (sim)
        atexit(sim->shut_down);
}

BARE_ROLE(sees_no_device)
{
    int count = 9;
    FAILS(NO_DEVICE, "CUDA_VISIBLE_DEVICES is \"\"", gpuc_device_get_count(&count));
    assert_int_equal(count, 0);
}

BARE_TEST(what_spoils_a_process_is_reported)
{
    join(spawn("forks_after_other_code_started_cuda", NULL));
    join(spawn("meets_a_reset", NULL));
    join(spawn("meets_a_kernel_fault", NULL));
    join(spawn("cleans_up_after_the_driver", NULL));
    join(spawn("sees_no_device", "CUDA_VISIBLE_DEVICES="));
}
