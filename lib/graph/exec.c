/* Making and running execs. */
#include "graph/exec.h"

#include "base/desc.h"
#include "memory/resource.h"

#include <gpuc/native.h>

static void destroy_native(const struct gp_exec *exec)
{
    IN_CONTEXT_TO_FREE(exec->graph->context);
    CU(cuGraphExecDestroy, exec->native);
    if (exec->has_allocations) /* the driver would keep the memory for the next graph */
        CU(cuDeviceGraphMemTrim, exec->graph->context->device);
}

static void finalize_exec(void *object)
{
    struct gp_exec *exec = object;
    if (exec->native)
        destroy_native(exec);
    for (size_t i = 0; exec->refs && i <= exec->node_count; i++)
        gp_release(exec->refs[i]);
    free(exec->refs);
    free(exec->disabled);
    gp_release(exec->scratch);
    gp_node_order_free(&exec->order);
    free(exec->is_changed);
    free(exec->changed_fills);
    pthread_mutex_destroy(&exec->lock);
}

static const struct gp_class exec_class = {GP_EXEC, sizeof(struct gp_exec), finalize_exec};

static gpuc_status read_order(struct gp_exec *exec)
{
    TRY(gp_node_order_create(exec->graph, &exec->order));
    ALLOCATE(exec->is_changed, exec->order.count + 1);
    ALLOCATE(exec->changed_fills, exec->order.count + 1);
    exec->needs_pairing = exec->node_count;
    for (size_t place = 0; place < exec->order.count; place++)
        exec->needs_pairing |= exec->order.nodes[place].type == CU_GRAPH_NODE_TYPE_MEMSET;
    return GPUC_OK;
}

static gpuc_status instantiate(struct gp_exec *exec, uint32_t flags)
{
    struct gp_graph *graph = exec->graph;
    LOCK_GRAPH(graph);
    TRY(gp_graph_check_whole(graph, "instantiate"));
    ALLOCATE(exec->refs, graph->node_count + 1);
    ALLOCATE(exec->disabled, graph->node_count + 1);
    exec->node_count = graph->node_count;
    TRY(gp_graph_refs_create(graph->serial, &exec->scratch));
    exec->scratch->is_scratch = true;
    for (size_t i = 0; i <= graph->node_count; i++) {
        struct gp_graph_refs *refs = i < graph->node_count ? graph->nodes[i]->refs : graph->captured;
        exec->refs[i] = refs ? gp_retain(refs) : NULL;
        exec->has_allocations |= refs && refs->allocations;
        exec->has_wait = exec->has_wait || (refs && refs->has_wait);
    }
    IN_PARTITION(graph->context, graph->partition);
    TRY(read_order(exec));
    CUgraphExec native = NULL;
    CUresult result = RAW(cuGraphInstantiateWithFlags, &native, graph->native,
                          flags & GPUC_EXEC_OWN_PRIORITIES ? CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY : 0);
    CHECK(result != CUDA_ERROR_NOT_SUPPORTED || !(exec->has_allocations || graph->condition_count),
          GPUC_ERROR_INVALID_STATE,
          "a graph with allocations or branches can have only one exec at a time, and a body only some kinds of node");
    TRY(gp_driver_check(result, "cuGraphInstantiateWithFlags"));
    exec->native = native;
    return GPUC_OK;
}

gpuc_status gpuc_exec_create(gpuc_graph handle, const gpuc_exec_desc *given, gpuc_exec *out)
{
    OUTPUT(out);
    RESOLVE(graph, graph, handle);
    READ_DESC(gpuc_exec_desc, desc, given, GPUC_EXEC_OWN_PRIORITIES);
    OWNED(struct gp_exec) exec = NULL;
    TRY(gp_object_create(&exec_class, graph, &exec));
    pthread_mutex_init(&exec->lock, NULL);
    exec->graph = graph;
    TRY(instantiate(exec, desc.flags));
    return gp_handle_publish(&exec, &out->id);
}

gpuc_status gpuc_exec_destroy(gpuc_exec handle)
{
    return gp_handle_destroy(handle.id, GP_EXEC);
}

gpuc_status gpuc_exec_get_native(gpuc_exec handle, CUgraphExec *native)
{
    OUTPUT(native);
    RESOLVE(exec, exec, handle);
    LOCK(&exec->lock);
    CHECK(!exec->has_resized_short_fill, GPUC_ERROR_NOT_SUPPORTED,
          "a fill with a 2-byte pattern has changed its size, which only gpuc_exec_launch() runs correctly; create a "
          "new exec");
    exec->is_given_out = true;
    *native = exec->native;
    return GPUC_OK;
}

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

static gpuc_status queue(gpuc_stream stream_handle, gpuc_exec handle, bool run)
{
    RESOLVE(stream, stream, stream_handle);
    RESOLVE(exec, exec, handle);
    REQUIRE(exec->graph->context->id == stream->context->id, "the exec and the stream belong to different contexts");
    bool changes_stream = exec->last_run.stream != stream_handle.id;
    bool waits = exec->has_wait || (changes_stream && gp_stream_place_is_behind_wait(&exec->last_run, stream->context));
    SUBMISSION(work);
    TRY(gp_submit_begin(&work, stream, GP_IN_CONTEXT | (waits ? GP_QUEUES_WAIT : 0), "queue an exec on"));
    TRY(gp_submit_prepare(&work));
    LOCK(&exec->lock);
    TRY(check_buffers(exec));
    if (run)
        TRY(patch_short_fills(exec));
    TRY(run ? CU(cuGraphLaunch, exec->native, work.native) : CU(cuGraphUpload, exec->native, work.native));
    gp_stream_place_set(&exec->last_run, stream_handle, stream->origin);
    return GPUC_OK;
}

gpuc_status gpuc_exec_upload(gpuc_stream stream, gpuc_exec exec)
{
    return queue(stream, exec, false);
}

gpuc_status gpuc_exec_launch(gpuc_stream stream, gpuc_exec exec)
{
    return queue(stream, exec, true);
}
