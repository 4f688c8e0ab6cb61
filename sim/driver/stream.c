#include "sim.h"

uint64_t sim_syncs;
_Thread_local bool sim_is_per_thread;

static int clamped(int priority)
{
    return priority < -5 ? -5 : priority > 0 ? 0 : priority;
}

CUstream sim_new_stream(CUcontext context, unsigned flags, int priority)
{
    CUstream stream = sim_new(sizeof *stream, context);
    static unsigned long long last_id;
    stream->id = ++last_id;
    stream->flags = flags;
    stream->priority = clamped(priority);
    stream->attributes[CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY].syncPolicy = -1; /* as on a GPU */
    stream->attributes[CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP].memSyncDomainMap.remote = 1;
    stream->next = sim_streams;
    return sim_streams = stream;
}

static CUstream default_stream(bool legacy)
{
    for (CUstream stream = sim_streams; stream; stream = stream->next)
        if (stream->object.implicit && stream->object.context == sim_current() && sim_is_alive(stream) &&
            stream->is_legacy == legacy && (legacy || pthread_equal(stream->thread, pthread_self())))
            return stream;
    CUstream stream = sim_new_stream(sim_current(), 0, 0);
    stream->object.implicit = true;
    stream->is_legacy = legacy;
    stream->thread = pthread_self();
    return stream;
}

static CUresult find_stream(CUstream *stream)
{
    if (!*stream || *stream == CU_STREAM_LEGACY || *stream == CU_STREAM_PER_THREAD) {
        CHECK(sim_current(), CUDA_ERROR_INVALID_CONTEXT);
        *stream = default_stream(*stream ? *stream == CU_STREAM_LEGACY : !sim_is_per_thread);
    }
    return sim_use(*stream);
}

/* A blocking stream whose capture the legacy stream would take part in, or null. */
static CUstream implicit_capture(CUstream stream)
{
    for (CUstream other = sim_streams; other && stream->is_legacy; other = other->next)
        if (other->captured.capture && !other->flags && other->object.context == stream->object.context)
            return other;
    return NULL;
}

CUresult sim_resolve(CUstream *stream)
{
    TRY(find_stream(stream));
    /* Only the 13.0 driver is known to do without a current context, so the older ones here insist on it. */
    CHECK(sim_version >= 13000 || sim_current() == (*stream)->object.context, CUDA_ERROR_INVALID_CONTEXT);
    CUstream other = implicit_capture(*stream);
    return other ? sim_break_capture(other, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) : CUDA_SUCCESS;
}

API(cuStreamCreateWithPriority, 5050, CUstream *out, unsigned flags, int priority)
{
    ENTER(NEEDS_CONTEXT);
    VALID(out && flags <= CU_STREAM_NON_BLOCKING);
    *out = sim_new_stream(sim_current(), flags, priority);
    return CUDA_SUCCESS;
}

API(cuStreamDestroy, 4000, CUstream stream)
{
    ENTER(GIVES_BACK);
    if (stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD)
        return sim_misuse(CUDA_ERROR_INVALID_HANDLE, "a default stream was destroyed");
    TRY(sim_use(stream));
    sim_leave_capture(stream);
    stream->object.alive = false;
    if (stream->green)
        stream->green->streams--;
    return CUDA_SUCCESS;
}

API(cuStreamGetCtx, 9020, CUstream stream, CUcontext *context)
{
    ENTER(0);
    TRY(find_stream(&stream));
    VALID(context);
    CHECK(!stream->green || sim_version >= 13000, CUDA_ERROR_NOT_SUPPORTED);
    *context = stream->green ? &stream->green->as_context : stream->object.context;
    return CUDA_SUCCESS;
}

API(cuStreamGetCtx, 12050, CUstream stream, CUcontext *context, CUgreenCtx *green)
{
    ENTER(0);
    TRY(find_stream(&stream));
    if (context)
        *context = stream->object.context;
    if (green)
        *green = stream->green;
    return CUDA_SUCCESS;
}

API(cuStreamGetDevice, 12080, CUstream stream, CUdevice *device)
{
    ENTER(0);
    TRY(find_stream(&stream));
    VALID(device);
    *device = stream->object.context->device;
    return CUDA_SUCCESS;
}

API(cuStreamGetGreenCtx, 12040, CUstream stream, CUgreenCtx *green)
{
    ENTER(0);
    VALID(green);
    TRY(find_stream(&stream));
    *green = stream->green;
    return CUDA_SUCCESS;
}

API(cuStreamGetFlags, 5050, CUstream stream, unsigned *flags)
{
    ENTER(0);
    VALID(flags);
    TRY(find_stream(&stream));
    *flags = stream->flags;
    return CUDA_SUCCESS;
}

API(cuStreamGetId, 12000, CUstream stream, unsigned long long *id)
{
    ENTER(0);
    VALID(id);
    TRY(find_stream(&stream));
    *id = stream->id;
    return CUDA_SUCCESS;
}

API(cuStreamGetPriority, 5050, CUstream stream, int *priority)
{
    ENTER(0);
    VALID(priority);
    TRY(find_stream(&stream));
    *priority = stream->priority;
    return CUDA_SUCCESS;
}

static bool is_of_streams(CUstreamAttrID attribute)
{
    return attribute == CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW ||
           attribute == CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY ||
           (attribute >= CU_LAUNCH_ATTRIBUTE_PRIORITY && attribute <= CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN);
}

API(cuStreamSetAttribute, 11000, CUstream stream, CUstreamAttrID attribute, const CUstreamAttrValue *value)
{
    ENTER(0);
    TRY(find_stream(&stream));
    VALID(value && is_of_streams(attribute));
    stream->attributes[attribute] = *value;
    if (attribute == CU_LAUNCH_ATTRIBUTE_PRIORITY)
        stream->priority = clamped(value->priority);
    return CUDA_SUCCESS;
}

API(cuStreamGetAttribute, 11000, CUstream stream, CUstreamAttrID attribute, CUstreamAttrValue *value)
{
    ENTER(0);
    TRY(find_stream(&stream));
    VALID(value && is_of_streams(attribute));
    sim_wait_until_unstuck(&stream->object.context->stuck);
    *value = stream->attributes[attribute];
    if (attribute == CU_LAUNCH_ATTRIBUTE_PRIORITY)
        value->priority = stream->priority;
    return CUDA_SUCCESS;
}

API(cuStreamCopyAttributes, 11000, CUstream to, CUstream from)
{
    ENTER(0);
    TRY(find_stream(&to));
    TRY(find_stream(&from));
    VALID(to->object.context == from->object.context);
    memmove(to->attributes, from->attributes, sizeof to->attributes);
    to->priority = from->priority;
    return CUDA_SUCCESS;
}

static CUresult describe_capture(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph,
                                 const CUgraphNode **frontier, size_t *count)
{
    ENTER(0);
    TRY(find_stream(&stream));
    VALID(status);
    CHECK(!implicit_capture(stream), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    const struct capture *capture = stream->captured.capture;
    *status = capture ? capture->status : CU_STREAM_CAPTURE_STATUS_NONE;
    if (id && capture)
        *id = capture->id;
    if (graph && capture)
        *graph = capture->graph;
    if (frontier && capture)
        *frontier = stream->captured.nodes;
    if (count && capture)
        *count = stream->captured.count;
    return CUDA_SUCCESS;
}

API(cuStreamIsCapturing, 10000, CUstream stream, CUstreamCaptureStatus *status)
{
    return describe_capture(stream, status, NULL, NULL, NULL, NULL);
}

API(cuStreamGetCaptureInfo, 11030, CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph,
    const CUgraphNode **frontier, size_t *count)
{
    return describe_capture(stream, status, id, graph, frontier, count);
}

/* A capture makes plain edges only. */
API(cuStreamGetCaptureInfo, 12030, CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph,
    const CUgraphNode **frontier, const CUgraphEdgeData **edges, size_t *count)
{
    static const CUgraphEdgeData plain[MAX_FRONTIER];
    VALID(frontier || !edges);
    if (edges)
        *edges = plain;
    return describe_capture(stream, status, id, graph, frontier, count);
}

API(cuStreamQuery, 2000, CUstream stream)
{
    ENTER(UNSAFE);
    TRY(sim_resolve(&stream));
    TRY(sim_break_capture(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED));
    sim_want(sim_mark(stream));
    return sim_reached(sim_mark(stream)) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

API(cuStreamSynchronize, 2000, CUstream stream)
{
    ENTER(UNSAFE);
    TRY(sim_resolve(&stream));
    TRY(sim_break_capture(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED));
    sim_wait(sim_mark(stream));
    sim_syncs++;
    return stream->object.context->fault;
}
