/* Running an exec: what must hold first, and what takes part. */
#include "core/reclaim.h"
#include "graph/exec.h"
#include "memory/resource.h"

static gpuc_status check_ref(const struct gp_graph_ref *ref)
{
    enum gp_kind kind = ref->object->class->kind;
    const char *away =
        gp_is_resource(kind) ? gp_borrowed_absence(((const struct gp_resource *)ref->object)->borrowed) : NULL;
    CHECK(!away, GPUC_ERROR_INVALID_STATE, "an array that the graph uses %s", away);
    const struct gp_buffer *buffer = (const struct gp_buffer *)ref->object;
    if (kind != GP_BUFFER || !(buffer->range || buffer->elastic))
        return GPUC_OK;
    const char *absence = buffer->elastic ? gp_buffer_absence(buffer) : NULL;
    CHECK(!absence, GPUC_ERROR_INVALID_STATE, "a buffer that the graph uses %s", absence);
    CHECK(ref->end <= gp_buffer_size(buffer), GPUC_ERROR_OUT_OF_BOUNDS,
          "the graph uses %zu bytes of a buffer that has shrunk to %zu", ref->end, gp_buffer_size(buffer));
    return gp_buffer_check(buffer, ref->start, ref->end - ref->start, "graph's buffer");
}

static gpuc_status check_buffers(struct gp_exec *exec)
{
    uint64_t unmap_count = gp_unmap_count;
    for (size_t i = 0; i <= exec->node_count && exec->unmap_count != unmap_count; i++)
        for (size_t j = 0; exec->refs[i] && !exec->disabled[i] && j < exec->refs[i]->count; j++)
            TRY(check_ref(&exec->refs[i]->items[j]));
    exec->unmap_count = unmap_count;
    return GPUC_OK;
}

static bool resizes_short_fill(const struct gp_exec *exec, size_t place, CUDA_MEMSET_NODE_PARAMS fill)
{
    return place < exec->order.count && fill.elementSize == 2 &&
           (exec->order.nodes[place].fill.elementSize != 2 || exec->order.nodes[place].fill.width != fill.width);
}

gpuc_status gp_exec_check_fill(const struct gp_exec *exec, size_t place, CUDA_MEMSET_NODE_PARAMS fill)
{
    CHECK(!exec->is_given_out || !resizes_short_fill(exec, place, fill), GPUC_ERROR_NOT_SUPPORTED,
          "the exec's native handle has been given out, and the driver would get a fill with a 2-byte pattern wrong at "
          "another size; create a new exec, or use a 4-byte pattern");
    return GPUC_OK;
}

void gp_exec_note_fill(struct gp_exec *exec, size_t place, CUDA_MEMSET_NODE_PARAMS fill)
{
    if (place == exec->order.count)
        return;
    CUDA_MEMSET_NODE_PARAMS *old = &exec->order.nodes[place].fill;
    bool differs = old->dst != fill.dst || old->value != fill.value || old->elementSize != fill.elementSize ||
                   old->width != fill.width || old->height != fill.height;
    exec->has_resized_short_fill |= resizes_short_fill(exec, place, fill);
    *old = fill;
    if (differs && !exec->is_changed[place]) {
        exec->is_changed[place] = true;
        exec->changed_fills[exec->changed_count++] = place;
    }
}

/*
 * Once a node that fills with 2-byte elements has been changed, only the first run after each patch of it writes the
 * right bytes (tests/driver/graph.c). An update with equal parameters does not count as a patch.
 */
static gpuc_status patch_short_fills(struct gp_exec *exec)
{
    struct gp_graph *graph = exec->graph;
    if (!exec->changed_count)
        return GPUC_OK;
    LOCK_GRAPH(graph);
    IN_PARTITION(graph->context, graph->partition);
    for (size_t i = 0; i < exec->changed_count; i++) {
        const struct gp_ordered_node *it = &exec->order.nodes[exec->changed_fills[i]];
        if (it->fill.elementSize == 2)
            TRY_CU_EXPLAINED(cuGraphExecMemsetNodeSetParams,
                             (exec->native, it->native, &it->fill, gp_native_context(graph->context, graph->partition)),
                             CUDA_ERROR_INVALID_VALUE, GPUC_ERROR_NOT_SUPPORTED,
                             "an update has changed a fill with a 2-byte pattern, which the driver would get wrong "
                             "here; create a new exec");
    }
    return GPUC_OK;
}

static gpuc_status gather_hooks(struct gp_exec *exec)
{
    exec->hooks->count = 0;
    for (size_t i = 0; i <= exec->node_count; i++)
        for (size_t j = 0; exec->refs[i] && exec->refs[i]->has_hooks && !exec->disabled[i] && j < exec->refs[i]->count;
             j++)
            if (exec->refs[i]->items[j].hook)
                TRY(gp_graph_refs_add(exec->hooks, exec->refs[i]->items[j]));
    exec->knows_hooks = true;
    return GPUC_OK;
}

/* Either call gives the graph's allocations their memory. */
static gpuc_status launch_or_upload(const struct gp_exec *exec, const struct gp_submission *work, bool runs)
{
    CUresult result = RECLAIMING(GP_DEVICE_BIT(work->context->device), GP_RECLAIM_AT_ONCE,
                                 runs ? RAW(cuGraphLaunch, exec->native, work->native)
                                      : RAW(cuGraphUpload, exec->native, work->native));
    return gp_driver_check(result, runs ? "cuGraphLaunch" : "cuGraphUpload");
}

static gpuc_status run_once(struct gp_exec *exec, struct gp_submission *work)
{
    if (!exec->knows_hooks)
        TRY(gather_hooks(exec));
    const struct gp_graph_ref *hooks = exec->hooks->items;
    for (size_t i = 0; i < exec->hooks->count; i++)
        if (hooks[i].hook->before)
            TRY(hooks[i].hook->before(hooks[i].object, work));
    TRY(patch_short_fills(exec));
    TRY(launch_or_upload(exec, work, true));
    gpuc_status status = GPUC_OK;
    for (size_t i = 0; i < exec->hooks->count; i++)
        if (hooks[i].hook->after)
            status = hooks[i].hook->after(hooks[i].object, work) ?: status;
    return status;
}

static gpuc_status queue(gpuc_stream stream_handle, struct gp_exec *exec, bool run)
{
    RESOLVE(stream, stream, stream_handle);
    REQUIRE(exec->graph->context->id == stream->context->id, "the exec and the stream belong to different contexts");
    bool changes_stream = exec->last_run.stream != stream_handle.id;
    bool waits = exec->has_wait || (changes_stream && gp_stream_place_is_behind_wait(&exec->last_run, stream->context));
    SUBMISSION(work);
    TRY(gp_submit_begin(&work, stream, GP_IN_CONTEXT | (waits ? GP_QUEUES_WAIT : 0), "queue an exec on"));
    TRY(gp_submit_prepare(&work));
    LOCK(&exec->lock);
    TRY(check_buffers(exec));
    TRY(run ? run_once(exec, &work) : launch_or_upload(exec, &work, false));
    gp_stream_place_set(&exec->last_run, stream_handle, stream->origin);
    return GPUC_OK;
}

gpuc_status gp_exec_run(gpuc_stream stream, struct gp_exec *exec)
{
    return queue(stream, exec, true);
}

gpuc_status gpuc_exec_upload(gpuc_stream stream, gpuc_exec handle)
{
    RESOLVE(exec, exec, handle);
    return queue(stream, exec, false);
}

gpuc_status gpuc_exec_launch(gpuc_stream stream, gpuc_exec handle)
{
    RESOLVE(exec, exec, handle);
    return queue(stream, exec, true);
}
