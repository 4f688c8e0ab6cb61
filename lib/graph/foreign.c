/*
 * Foreign calls. The function is captured on the stream itself, since a library's handle may be bound to that. It runs
 * plainly the first time, which is when libraries load their kernels and allocate, and keys that never return cost no
 * capture.
 */
#include "base/desc.h"
#include "compute/mark.h"
#include "core/stuck.h"
#include "graph/batch.h"

#define PLAIN(why) "a foreign call went plain, as " why

struct call {
    struct gp_submission *work;
    gpuc_foreign_fn function;
    void *data;
    const gpuc_foreign_desc *desc;
    const char *why_plain;
    bool is_done;
};

static const struct gp_cut own_cut = {.function = "gpuc_launch_foreign"};

static bool record(const struct call *call, const struct gp_foreign_work *captured)
{
    struct gp_recorded_call head = {sizeof(struct gp_recorded_foreign), GP_RECORDED_FOREIGN, captured->serial};
    struct gp_recorded_foreign *recorded = gp_submit_record(call->work, head);
    if (!recorded)
        return false;
    recorded->work = captured;
    /* No buffer lies at the first addresses, so those stand for all unmarked workspaces. */
    struct gp_call_bytes bytes;
    bytes.spans[0] = (struct gp_span){.start = 1, .end = 2, .writes = true};
    bytes.count = !(call->desc->flags & GPUC_FOREIGN_WORKSPACE_IS_MARKED);
    bool is_known = call->desc->mark_count;
    for (size_t i = 0; i < call->desc->mark_count && is_known; i++)
        is_known = gp_mark_add_to(&call->desc->marks[i], &bytes);
    gp_submit_commit(call->work, bytes.spans, is_known ? bytes.count : 0);
    return true;
}

/* Other nodes cannot be in a child graph, or are waits that libgpuc would not know of. */
static bool has_only_plain_nodes(CUgraph graph, size_t count)
{
    AUTO_FREE CUgraphNode *nodes = calloc(count, sizeof(CUgraphNode));
    bool is_plain = nodes && RAW(cuGraphGetNodes, graph, nodes, &count) == CUDA_SUCCESS;
    for (size_t i = 0; i < count && is_plain; i++) {
        CUgraphNodeType type;
        is_plain = RAW(cuGraphNodeGetType, nodes[i], &type) == CUDA_SUCCESS &&
                   (type == CU_GRAPH_NODE_TYPE_KERNEL || type == CU_GRAPH_NODE_TYPE_MEMCPY ||
                    type == CU_GRAPH_NODE_TYPE_MEMSET || type == CU_GRAPH_NODE_TYPE_EMPTY);
    }
    return is_plain;
}

/* Gives why the graph cannot stand for the function, or null. */
static const char *instantiate(struct call *call, CUgraph graph, CUgraphExec *exec)
{
    size_t count;
    if (RAW(cuGraphGetNodes, graph, NULL, &count) != CUDA_SUCCESS)
        return PLAIN("the driver refused its graph");
    if (!count) {
        call->is_done = true;
        return PLAIN("its function queues nothing on the stream");
    }
    if (!has_only_plain_nodes(graph, count))
        return PLAIN("it queues more than kernels, copies and fills; if it allocates, give it a workspace");
    return RAW(cuGraphInstantiateWithFlags, exec, graph, 0) ? PLAIN("the driver refused its graph") : NULL;
}

/*
 * In thread-local mode, a call that the graph would miss, such as a synchronous copy, fails the capture. Work that was
 * queued through libgpuc is not kept, as nothing would hold its objects or check them again.
 */
static const char *capture(const struct gp_batch_queue *queue, struct call *call, struct gp_foreign_work *known)
{
    const struct gp_stream *stream = call->work->stream;
    uint64_t calls = stream->origin->calls;
    if (gp_capture_begin_native(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL) != CUDA_SUCCESS)
        return PLAIN("the driver would not capture the stream");
    const struct gp_shared_context *outer = gp_own_unasked_change;
    gp_own_unasked_change = stream->context->shared;
    int result = call->function(queue->native, call->data);
    gp_own_unasked_change = outer;
    CUgraph graph = NULL;
    CUgraphExec exec = NULL;
    const char *failure = gp_capture_end_native(stream, &graph) ? PLAIN("it cannot be captured")
                          : result                              ? PLAIN("its function failed in a capture")
                          : stream->origin->calls != calls      ? PLAIN("its function calls libgpuc on the stream")
                                                                : instantiate(call, graph, &exec);
    if (!failure) {
        known->graph = graph;
        known->exec = exec;
    } else if (graph) {
        RAW(cuGraphDestroy, graph);
    }
    return failure;
}

/* While a blocking stream is captured, every call on the legacy stream fails. */
static bool may_capture(const struct gp_stream *stream)
{
    struct gp_shared_context *shared = stream->context->shared;
    LOCK(&shared->lock);
    return stream->kind == GPUC_STREAM_NON_BLOCKING || !gp_stream_find(shared, CU_STREAM_LEGACY);
}

static void learn(struct gp_batch *batch, struct call *call, struct gp_foreign_work *known)
{
    const struct gp_stream *stream = call->work->stream;
    call->why_plain = PLAIN("the legacy stream is in use, beside which a blocking one cannot be captured");
    if (!may_capture(stream))
        return;
    call->why_plain = PLAIN("another thread, or a capture, was using the stream");
    SCOPE(scope);
    if (!gp_scope_try_push(&scope, stream->context->native) || !gp_is_free_of_captures(batch->queue.native) ||
        !gp_batch_hold(&batch->queue, own_cut))
        return;
    UNASKED_CHANGE(may_build, stream->context->shared);
    if (may_build && known) {
        call->why_plain = known->failure = capture(&batch->queue, call, known);
        batch->foreign.captured += !known->failure;
    } else if (may_build) {
        call->why_plain = PLAIN("its key was new");
        gp_foreign_cache_add(&batch->foreign, call->function, call->desc);
    }
    gp_batch_let_go(&batch->queue);
}

static gpuc_status try_to_record(struct gp_batch *batch, struct call *call)
{
    LOCK(&batch->foreign.lock);
    batch->queue.may_be_held = true;
    struct gp_foreign_work *known = gp_foreign_cache_find(&batch->foreign, call->function, call->desc);
    if (known && known->failure) {
        call->why_plain = known->failure;
    } else if (!known || !known->exec) {
        TRY(gp_context_check(call->work->context));
        learn(batch, call, known);
    }
    if (known && known->exec)
        call->is_done = record(call, known);
    return GPUC_OK;
}

static void note_why_plain(struct gp_batch *batch, const char *why)
{
    SPIN_LOCK(&batch->queue.lock);
    if (!batch->queue.notes.foreign)
        batch->queue.notes.foreign = why;
}

gpuc_status gpuc_launch_foreign(gpuc_stream handle, gpuc_foreign_fn function, void *data,
                                const gpuc_foreign_desc *given)
{
    RESOLVE(stream, stream, handle);
    REQUIRE_POINTER(function);
    READ_DESC(gpuc_foreign_desc, desc, given, GPUC_FOREIGN_WORKSPACE_IS_MARKED);
    CHECK(desc.key_size <= GPUC_MAX_KEY_SIZE, GPUC_ERROR_LIMIT, "the key has %zu bytes, and the limit is %d",
          desc.key_size, GPUC_MAX_KEY_SIZE);
    REQUIRE(desc.key || !desc.key_size, "`key` is a null pointer");
    REQUIRE(!desc.key || desc.key_size, "`key` is set, and `key_size` is 0");
    SUBMISSION(work);
    TRY(gp_submit_begin(&work, stream, GP_RECORDABLE | GP_CAPTURABLE | GP_MANY_NODES | GP_NEEDS_CONTEXT,
                        "make a foreign call on"));
    TRY(gp_marks_check("the foreign call", desc.marks, desc.mark_count, &work));
    atomic_store_explicit(&stream->origin->is_exposed, true, memory_order_relaxed);

    struct gp_batch *batch = (struct gp_batch *)stream->origin->batch;
    if (gp_batch_records(stream) && !work.capture && !gp_batch_is_held_by_caller(&batch->queue)) {
        struct call call = {&work, function, data, &desc, desc.key ? NULL : PLAIN("it has no key"), false};
        if (desc.key)
            TRY(try_to_record(batch, &call));
        if (call.why_plain)
            note_why_plain(batch, call.why_plain);
        if (call.is_done)
            return GPUC_OK;
    }
    work.traits |= GP_MAY_BLOCK;
    TRY(gp_submit_prepare(&work));
    int result = function(work.native, data);
    CHECK(!result, GPUC_ERROR_CALLBACK, "the foreign function returned %d", result);
    return GPUC_OK;
}
