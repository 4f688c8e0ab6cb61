#include "graph.h"

static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

CUstreamCaptureMode sim_capture_mode(void)
{
    return thread_mode;
}

CUresult sim_break_capture(CUstream stream, CUresult result)
{
    if (!stream->captured.capture)
        return CUDA_SUCCESS;
    stream->captured.capture->status = CU_STREAM_CAPTURE_STATUS_INVALIDATED;
    return result;
}

CUresult sim_check_unsafe_call(void)
{
    for (CUstream stream = sim_streams; stream && thread_mode != CU_STREAM_CAPTURE_MODE_RELAXED;
         stream = stream->next) {
        const struct capture *capture = stream->captured.capture;
        if (capture && (pthread_equal(capture->thread, pthread_self())
                            ? capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED
                            : capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL && thread_mode == capture->mode))
            return sim_break_capture(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    }
    return CUDA_SUCCESS;
}

CUresult sim_capture(CUstream stream, struct op *op, CUgraphNode *node)
{
    struct frontier *frontier = &stream->captured;
    if (frontier->capture->status != CU_STREAM_CAPTURE_STATUS_ACTIVE) {
        free(op);
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    }
    TRY(sim_add_node(node, frontier->capture->graph, frontier->nodes, frontier->count, op));
    frontier->nodes[0] = *node;
    frontier->count = 1;
    return CUDA_SUCCESS;
}

CUresult sim_join_capture(CUstream stream, const struct frontier *other)
{
    struct frontier *own = &stream->captured;
    if (stream->is_legacy || (own->capture && own->capture != other->capture)) {
        other->capture->status = CU_STREAM_CAPTURE_STATUS_INVALIDATED;
        sim_break_capture(stream, CUDA_SUCCESS);
        return stream->is_legacy ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : CUDA_ERROR_STREAM_CAPTURE_MERGE;
    }
    own->capture = other->capture;
    for (size_t i = 0; i < other->count; i++) {
        size_t at = 0;
        while (at < own->count && own->nodes[at] != other->nodes[i])
            at++;
        if (at == sizeof own->nodes / sizeof(CUgraphNode))
            return sim_break_capture(stream, sim_unmodelled("a capture that joins more than 64 streams"));
        own->nodes[at] = other->nodes[i];
        own->count += at == own->count;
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
    static cuuint64_t last_id;
    ENTER(0);
    TRY(sim_resolve(&stream));
    CHECK(!stream->is_legacy, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    CHECK(!stream->captured.capture, CUDA_ERROR_ILLEGAL_STATE);
    struct capture *capture = stream->captured.capture = sim_new(sizeof *capture, NULL);
    capture->object.implicit = true;
    capture->status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
    capture->mode = mode;
    capture->id = ++last_id;
    capture->thread = pthread_self();
    capture->origin = stream;
    capture->graph = sim_new_graph(stream->object.context);
    return CUDA_SUCCESS;
}

API(cuStreamUpdateCaptureDependencies, 11030, CUstream stream, CUgraphNode *nodes, size_t count, unsigned flags)
{
    ENTER(0);
    TRY(sim_resolve(&stream));
    struct frontier added = {stream->captured.capture, count, {0}};
    CHECK(added.capture, CUDA_ERROR_ILLEGAL_STATE);
    VALID(flags <= CU_STREAM_SET_CAPTURE_DEPENDENCIES && count <= sizeof added.nodes / sizeof(CUgraphNode));
    for (size_t i = 0; i < count; i++)
        VALID(sim_is_alive(added.nodes[i] = nodes[i]) && nodes[i]->graph == added.capture->graph);
    while (flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES && stream->captured.count)
        stream->captured.nodes[--stream->captured.count]->is_marked = true; /* it need not be joined */
    return sim_join_capture(stream, &added);
}

/* All the work leads to the end of the stream that began the capture. */
static bool is_joined(const struct frontier *end)
{
    CUgraph graph = end->capture->graph;
    for (size_t i = 0; i < end->count; i++)
        end->nodes[i]->is_marked = true;
    for (size_t i = graph->count; i-- > 0;) {
        if (!graph->nodes[i]->is_marked)
            return false;
        for (size_t j = 0; j < graph->nodes[i]->after_count; j++)
            graph->nodes[graph->nodes[i]->after[j]]->is_marked = true;
    }
    return true;
}

API(cuStreamEndCapture, 10000, CUstream stream, CUgraph *graph)
{
    ENTER(GIVES_BACK);
    TRY(sim_resolve(&stream));
    struct capture *capture = stream->captured.capture;
    *graph = NULL;
    CHECK(capture, CUDA_ERROR_ILLEGAL_STATE);
    if (capture->origin != stream)
        return sim_break_capture(stream, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    CUresult result = capture->status != CU_STREAM_CAPTURE_STATUS_ACTIVE ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED
                      : is_joined(&stream->captured)                     ? CUDA_SUCCESS
                                                                         : CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
    capture->status = CU_STREAM_CAPTURE_STATUS_NONE;
    for (CUstream other = sim_streams; other; other = other->next)
        if (other->captured.capture == capture)
            other->captured = (struct frontier){0};
    if (result == CUDA_SUCCESS)
        *graph = capture->graph;
    else
        sim_destroy_graph(capture->graph);
    return result;
}

CUresult sim_break_captures(CUcontext context)
{
    for (CUstream stream = sim_streams; stream; stream = stream->next)
        if (stream->object.context == context)
            TRY(sim_break_capture(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED));
    return CUDA_SUCCESS;
}
