#include "core/host_call.h"

#include "core/submission.h"

void gp_host_call_run(void *record)
{
    const struct gp_host_call *call = record;
    gp_guard_call(call->function, call->data);
}

static void let_go(void *record)
{
    struct gp_host_call *call = record;
    if (call->release)
        gp_guard_call(call->release, call->data);
    free(call);
}

gpuc_status gp_host_call_attach(CUgraph graph, gpuc_host_fn function, void *data, struct gp_host_call **out)
{
    struct gp_host_call *call;
    ALLOCATE(call, 1);
    *call = (struct gp_host_call){function, data, NULL};
    CUuserObject owner;
    gpuc_status status = CU(cuUserObjectCreate, &owner, call, let_go, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    if (status != GPUC_OK) {
        free(call);
        return status;
    }
    *out = call;
    status = CU(cuGraphRetainUserObject, graph, owner, 1, CU_GRAPH_USER_OBJECT_MOVE);
    if (status != GPUC_OK)
        RAW(cuUserObjectRelease, owner, 1);
    return status;
}

static void run_once(CUstream stream, CUresult result, void *call)
{
    (void)stream;
    if (result == CUDA_SUCCESS)
        gp_host_call_run(call);
    let_go(call);
}

/* cuLaunchHostFunc would skip the call after a fault, and leak the record. A stream callback runs exactly once. */
static gpuc_status queue(CUstream stream, struct gp_host_call wanted)
{
    struct gp_host_call *call;
    ALLOCATE(call, 1);
    *call = wanted;
    gpuc_status status = CU(cuStreamAddCallback, stream, run_once, call, 0);
    if (status != GPUC_OK)
        free(call);
    return status;
}

gpuc_status gpuc_stream_call(gpuc_stream handle, gpuc_host_fn function, void *data, gpuc_host_fn release)
{
    RESOLVE(stream, stream, handle);
    REQUIRE_POINTER(function);
    SUBMISSION(work);
    TRY(gp_submit_begin(&work, stream, GP_CAPTURABLE | GP_QUEUES_WAIT, "queue a function on"));
    TRY(gp_submit_prepare(&work));
    CUstreamCaptureStatus capture;
    CUgraph graph = NULL;
    TRY(CU(cuStreamGetCaptureInfo, work.native, &capture, NULL, &graph, NULL, NULL));
    if (capture == CU_STREAM_CAPTURE_STATUS_NONE)
        return queue(work.native, (struct gp_host_call){function, data, release});

    CHECK(capture == CU_STREAM_CAPTURE_STATUS_ACTIVE, GPUC_ERROR_CAPTURE, "an earlier call has spoilt the capture");
    struct gp_host_call *call;
    TRY(gp_host_call_attach(graph, function, data, &call));
    TRY(CU(cuLaunchHostFunc, work.native, gp_host_call_run, call));
    call->release = release;
    return GPUC_OK;
}
