/* Host functions in a stream. */
#include "core/stream.h"

struct host_call {
    gpuc_host_fn function;
    void *data;
};

static void run_and_free(CUstream stream, CUresult result, void *data)
{
    (void)stream;
    struct host_call *call = data;
    if (result == CUDA_SUCCESS)
        gp_guard_call(call->function, call->data);
    free(call);
}

/* cuLaunchHostFunc would skip the call after a fault, and leak the record. A stream callback runs exactly once. */
gpuc_status gpuc_stream_call(gpuc_stream handle, gpuc_host_fn function, void *data)
{
    RESOLVE(stream, stream, handle);
    REQUIRE_POINTER(function);
    ON_STREAM(stream);
    TRY(gp_stream_refuse_capture(stream, "queue a host function on"));
    struct host_call *call;
    ALLOCATE(call, 1);
    *call = (struct host_call){function, data};
    gpuc_status status = CU(cuStreamAddCallback, stream->native, run_and_free, call, 0);
    if (status != GPUC_OK)
        free(call);
    return status;
}
