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
    (*node)->is_loose = true;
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
        if (at == MAX_FRONTIER)
            return sim_break_capture(stream, sim_unmodelled("a capture that joins more than 64 streams"));
        own->nodes[at] = other->nodes[i];
        own->count += at == own->count;
    }
    return CUDA_SUCCESS;
}

API(cuThreadExchangeStreamCaptureMode, 10010, CUstreamCaptureMode *mode)
{
    ENTER(GIVES_BACK);
    VALID(mode);
    CUstreamCaptureMode old = thread_mode;
    thread_mode = *mode;
    *mode = old;
    return CUDA_SUCCESS;
}

static CUresult read_frontier(CUgraph graph, const CUgraphNode *nodes, const CUgraphEdgeData *edges, size_t count,
                              struct frontier *frontier)
{
    VALID(count <= MAX_FRONTIER && (nodes || !count));
    for (frontier->count = 0; frontier->count < count; frontier->count++) {
        CUgraphNode node = frontier->nodes[frontier->count] = nodes[frontier->count];
        VALID(node && sim_is_alive(node) && node->graph == graph);
    }
    return sim_check_plain_edges(edges, count);
}

/* Into a new graph, if none is given. */
static CUresult begin(CUstream stream, CUstreamCaptureMode mode, CUgraph graph, struct frontier start)
{
    static cuuint64_t last_id;
    TRY(sim_resolve(&stream));
    VALID(mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    CHECK(!stream->is_legacy, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    CHECK(!stream->captured.capture, CUDA_ERROR_ILLEGAL_STATE);
    struct capture *capture = start.capture = sim_new(sizeof *capture, NULL);
    capture->object.implicit = true;
    capture->status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
    capture->mode = mode;
    capture->id = ++last_id;
    capture->thread = pthread_self();
    capture->origin = stream;
    capture->owns_graph = !graph;
    capture->graph = graph ? graph : sim_new_graph(stream->object.context);
    stream->captured = start;
    return CUDA_SUCCESS;
}

API(cuStreamBeginCapture, 10010, CUstream stream, CUstreamCaptureMode mode)
{
    ENTER(0);
    return begin(stream, mode, NULL, (struct frontier){0});
}

API(cuStreamBeginCaptureToGraph, 12030, CUstream stream, CUgraph graph, const CUgraphNode *after,
    const CUgraphEdgeData *edges, size_t count, CUstreamCaptureMode mode)
{
    ENTER(0);
    struct frontier start = {0};
    TRY(sim_use_part(graph));
    TRY(read_frontier(graph, after, edges, count, &start));
    return begin(stream, mode, graph, start);
}

API(cuStreamUpdateCaptureDependencies, 12030, CUstream stream, CUgraphNode *nodes, const CUgraphEdgeData *edges,
    size_t count, unsigned flags)
{
    ENTER(0);
    TRY(sim_resolve(&stream));
    struct frontier added = {.capture = stream->captured.capture};
    CHECK(added.capture, CUDA_ERROR_ILLEGAL_STATE);
    VALID(flags <= CU_STREAM_SET_CAPTURE_DEPENDENCIES);
    TRY(read_frontier(added.capture->graph, nodes, edges, count, &added));
    while (flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES && stream->captured.count)
        stream->captured.nodes[--stream->captured.count]->is_loose = false; /* it need not be joined */
    return sim_join_capture(stream, &added);
}

/* All the captured work leads to the end of the stream that began the capture. Leaves no node loose. */
static bool is_joined(const struct frontier *last)
{
    CUgraph graph = last->capture->graph;
    bool is_whole = true;
    for (size_t i = 0; i < last->count; i++)
        last->nodes[i]->is_loose = false;
    for (size_t i = graph->count; i-- > 0;) {
        is_whole &= !graph->nodes[i]->is_loose;
        graph->nodes[i]->is_loose = false;
        for (size_t j = 0; j < graph->nodes[i]->after_count; j++)
            graph->nodes[graph->nodes[i]->after[j]]->is_loose = false;
    }
    return is_whole;
}

/* With nowhere to put the graph, it goes, unless it is the program's. */
static void end(struct capture *capture, CUgraph *graph)
{
    capture->status = CU_STREAM_CAPTURE_STATUS_NONE;
    for (CUstream other = sim_streams; other; other = other->next)
        if (other->captured.capture == capture)
            other->captured = (struct frontier){0};
    if (graph)
        *graph = capture->graph;
    else if (capture->owns_graph)
        sim_destroy_graph(capture->graph);
}

void sim_leave_capture(CUstream stream)
{
    struct capture *capture = stream->captured.capture;
    if (capture && capture->origin == stream) {
        is_joined(&stream->captured);
        end(capture, NULL);
    }
    stream->captured = (struct frontier){0};
}

API(cuStreamEndCapture, 10000, CUstream stream, CUgraph *graph)
{
    ENTER(GIVES_BACK);
    TRY(sim_resolve(&stream));
    struct capture *capture = stream->captured.capture;
    if (graph)
        *graph = NULL;
    CHECK(capture, CUDA_ERROR_ILLEGAL_STATE);
    if (capture->origin != stream)
        return sim_break_capture(stream, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    bool is_whole = is_joined(&stream->captured);
    CUresult result = capture->status != CU_STREAM_CAPTURE_STATUS_ACTIVE ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED
                      : is_whole                                         ? CUDA_SUCCESS
                                                                         : CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
    end(capture, result == CUDA_SUCCESS ? graph : NULL);
    return result;
}

CUresult sim_break_captures(CUcontext context)
{
    for (CUstream stream = sim_streams; stream; stream = stream->next)
        if (stream->object.context == context)
            TRY(sim_break_capture(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED));
    return CUDA_SUCCESS;
}
