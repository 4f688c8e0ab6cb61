/* What ends a capture, through the raw driver: the facts that the simulator imitates and libgpuc relies on. */
#include "support/gpu.h"

static CUstream captured;

#define DURING_CAPTURE(survives, result, call)             \
    do {                                                   \
        begin_capture(captured);                           \
        RAW(result, call);                                 \
        assert_int_equal(end_capture(captured), survives); \
    } while (0)

static void prepare(void)
{
    NEW(stream, own, context, NULL);
    captured = native_of(own);
    OK(gpuc_context_push(context));
}

TEST(allocating_and_waiting_end_a_global_capture)
{
    prepare();
    CUdeviceptr address;
    CUevent event;
    RAW(SUCCESS, cuEventCreate(&event, 0));
    RAW(SUCCESS, cuEventRecord(event, native_of(stream)));
    DURING_CAPTURE(false, ERROR_STREAM_CAPTURE_UNSUPPORTED, cuMemAlloc(&address, 1));
    DURING_CAPTURE(false, ERROR_STREAM_CAPTURE_UNSUPPORTED, cuStreamSynchronize(native_of(stream)));
    DURING_CAPTURE(false, ERROR_STREAM_CAPTURE_UNSUPPORTED, cuEventQuery(event));
    DURING_CAPTURE(false, ERROR_STREAM_CAPTURE_ISOLATION, cuStreamWaitEvent(captured, event, 0));
    begin_capture(captured);
    RAW(SUCCESS, cuEventRecord(event, captured));
    RAW(ERROR_CAPTURED_EVENT, cuEventQuery(event));
    assert_false(end_capture(captured));
    RAW(SUCCESS, cuEventDestroy(event));
    OK(gpuc_context_pop());
}

TEST(in_relaxed_mode_a_free_waits_for_the_context_and_spares_the_capture)
{
    gpuc_kernel store = kernel_named("probe", "probe_store_late");
    struct word result = new_word();
    prepare();
    CUdeviceptr address;
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    RAW(SUCCESS, cuThreadExchangeStreamCaptureMode(&mode));
    DURING_CAPTURE(true, SUCCESS, cuMemAlloc(&address, 1));
    OK(gpuc_launch(stream, store, ONE_THREAD, GPUC_ARGS(gpuc_arg_buffer(result.buffer), gpuc_arg_u32(7), LATE)));
    assert_int_equal(*result.value, 0);
    DURING_CAPTURE(true, SUCCESS, cuMemFree(address));
    assert_int_equal(*result.value, 7);
    DURING_CAPTURE(true, SUCCESS, cuStreamSynchronize(native_of(stream)));
    DURING_CAPTURE(false, ERROR_STREAM_CAPTURE_UNSUPPORTED, cuCtxSynchronize());
    RAW(SUCCESS, cuThreadExchangeStreamCaptureMode(&mode));
    OK(gpuc_context_pop());
}

TEST(a_refused_launch_a_stale_event_and_an_end_on_a_fork_spoil_a_capture)
{
    CUfunction nothing;
    OK(gpuc_kernel_get_native(kernel_named("probe", "probe_nothing"), &nothing));
    prepare();
    CUevent event;
    CUgraph graph;
    RAW(SUCCESS, cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    DURING_CAPTURE(false, ERROR_INVALID_VALUE, cuLaunchKernel(nothing, 1, 1, 1, 2048, 1, 1, 0, captured, NULL, NULL));
    DURING_CAPTURE(true, SUCCESS, cuEventRecord(event, captured));
    RAW(ERROR_INVALID_VALUE, cuEventQuery(event));
    DURING_CAPTURE(false, ERROR_INVALID_VALUE, cuStreamWaitEvent(captured, event, 0));
    begin_capture(captured);
    RAW(SUCCESS, cuEventRecord(event, captured));
    RAW(SUCCESS, cuStreamWaitEvent(native_of(stream), event, 0));
    RAW(ERROR_STREAM_CAPTURE_UNMATCHED, cuStreamEndCapture(native_of(stream), &graph));
    assert_false(end_capture(captured));
    RAW(SUCCESS, cuEventDestroy(event));
    OK(gpuc_context_pop());
}
