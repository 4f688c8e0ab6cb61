/* Only whether a capture survives is modelled. The work that it records is dropped, and its graph cannot run. */
#include "sim.h"

static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

CUresult sim_break_capture(CUstream stream, CUresult result)
{
    if (!stream->capture)
        return CUDA_SUCCESS;
    stream->capture = CU_STREAM_CAPTURE_STATUS_INVALIDATED;
    return result;
}

CUresult sim_check_unsafe_call(void)
{
    for (CUstream stream = sim_streams; stream && thread_mode != CU_STREAM_CAPTURE_MODE_RELAXED;
         stream = stream->next) {
        bool here = pthread_equal(stream->thread, pthread_self());
        if (here
                ? stream->capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED
                : stream->capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL && thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL)
            TRY(sim_break_capture(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED));
    }
    return CUDA_SUCCESS;
}

API(cuThreadExchangeStreamCaptureMode, 10010, CUstreamCaptureMode *mode)
{
    ENTER(GIVES_BACK);
    CUstreamCaptureMode old = thread_mode;
    thread_mode = *mode;
    *mode = old;
    return CUDA_SUCCESS;
}

API(cuStreamBeginCapture, 10010, CUstream stream, CUstreamCaptureMode mode)
{
    ENTER(0);
    TRY(sim_resolve(&stream));
    CHECK(!stream->is_legacy, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    CHECK(!stream->capture, CUDA_ERROR_ILLEGAL_STATE);
    stream->capture = CU_STREAM_CAPTURE_STATUS_ACTIVE;
    stream->capture_mode = mode;
    stream->thread = pthread_self();
    return CUDA_SUCCESS;
}

API(cuStreamEndCapture, 10000, CUstream stream, CUgraph *graph)
{
    ENTER(GIVES_BACK);
    TRY(sim_resolve(&stream));
    CHECK(stream->capture, CUDA_ERROR_ILLEGAL_STATE);
    bool intact = stream->capture == CU_STREAM_CAPTURE_STATUS_ACTIVE;
    stream->capture = CU_STREAM_CAPTURE_STATUS_NONE;
    *graph = intact ? sim_new(sizeof(struct object), NULL) : NULL;
    return intact ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

API(cuGraphDestroy, 10000, CUgraph graph)
{
    ENTER(GIVES_BACK);
    TRY(sim_use(graph));
    ((struct object *)graph)->alive = false;
    return CUDA_SUCCESS;
}
