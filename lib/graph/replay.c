#include "graph/replay.h"

#include "compute/launch_record.h"
#include "graph/foreign_cache.h"

#include <stdio.h>

#define AS_TRANSFER(call) ((const struct gp_transfer *)(call))
#define FOREIGN_WORK(call) ((const struct gp_recorded_foreign *)(call))->work

void gp_recorded_call_name(const struct gp_recorded_call *call, char *name, size_t size)
{
    const char *kernel = "a kernel";
    if (call->kind == GP_RECORDED_LAUNCH && HAS(cuFuncGetName))
        RAW(cuFuncGetName, &kernel, gp_launch_function(call));
    if (call->kind == GP_RECORDED_LAUNCH)
        snprintf(name, size, "launch of %s", kernel);
    else if (call->kind == GP_RECORDED_FOREIGN)
        snprintf(name, size, "foreign call");
    else
        snprintf(name, size, "%s of %zu bytes", AS_TRANSFER(call)->pattern_size ? "fill" : "copy",
                 (size_t)AS_TRANSFER(call)->size);
}

static void name_call(struct gp_saved_error *error, const struct gp_recorded_call *call)
{
    char what[GP_MESSAGE_SIZE / 4], cause[GP_MESSAGE_SIZE / 2];
    gp_recorded_call_name(call, what, sizeof what);
    snprintf(cause, sizeof cause, "%.*s", (int)sizeof cause - 1, error->message);
    snprintf(error->message, sizeof error->message, "the batch's %s was refused: %s", what, cause);
}

static gpuc_status queue_call(const struct gp_batch_queue *queue, const struct gp_recorded_call *call,
                              struct gp_launch *launch)
{
    if (call->kind == GP_RECORDED_TRANSFER)
        return gp_transfer_queue(queue->stream->context, queue->native, AS_TRANSFER(call));
    if (call->kind == GP_RECORDED_FOREIGN)
        return CU(cuGraphLaunch, FOREIGN_WORK(call)->exec, queue->native);
    gp_launch_read(call, launch);
    return gp_launch_queue(queue->native, launch);
}

gpuc_status gp_recorded_calls_queue(struct gp_batch_queue *queue)
{
    gpuc_status failure = GPUC_OK;
    struct gp_launch launch;
    FOR_EACH_CALL (call, &queue->calls) {
        bool is_first = queue->failure.status == GPUC_OK;
        gpuc_status status = queue_call(queue, call, &launch);
        if (GP_UNLIKELY(status != GPUC_OK) && is_first)
            name_call(&queue->failure, call);
        failure = status == GPUC_OK ? failure : status;
    }
    return failure;
}

static bool add_launch(struct gp_node_place place, const struct gp_recorded_call *call, const CUstreamAttrValue *window,
                       CUgraphNode *node)
{
    struct gp_launch launch;
    gp_launch_read(call, &launch);
    bool inherits = window->accessPolicyWindow.num_bytes;
    for (unsigned i = 0; i < launch.config.numAttrs; i++)
        inherits &= launch.config.attrs[i].id != CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW;
    return gp_node_params_add_launch(place, &launch, node) == CUDA_SUCCESS &&
           (!inherits || RAW(cuGraphKernelNodeSetAttribute, *node, CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW, window) ==
                             CUDA_SUCCESS);
}

static bool add_call(struct gp_node_place place, const struct gp_recorded_call *call, CUcontext context,
                     const CUstreamAttrValue *window, CUgraphNode *node)
{
    if (call->kind == GP_RECORDED_LAUNCH)
        return add_launch(place, call, window, node);
    if (call->kind == GP_RECORDED_TRANSFER)
        return gp_node_params_add_transfer(place, AS_TRANSFER(call), context, node) == CUDA_SUCCESS;
    return RAW(cuGraphAddChildGraphNode, node, place.graph, place.after, place.after_count,
               FOREIGN_WORK(call)->graph) == CUDA_SUCCESS;
}

static gpuc_status copy_calls(struct gp_replay *replay, const struct gp_recorded_calls *calls)
{
    replay->calls = (struct gp_recorded_calls){.size = calls->size, .count = calls->count, .shape = calls->shape};
    ALLOCATE(replay->nodes, calls->count);
    ALLOCATE(replay->calls.bytes, calls->size);
    memcpy(replay->calls.bytes, calls->bytes, calls->size);
    return GPUC_OK;
}

bool gp_replay_build(struct gp_replay *replay, const struct gp_recorded_calls *calls, const struct gp_stream *stream,
                     const CUstreamAttrValue *window)
{
    gp_mute_errors();
    bool good = copy_calls(replay, calls) == GPUC_OK && RAW(cuGraphCreate, &replay->graph, 0) == CUDA_SUCCESS;
    gp_unmute_errors();
    if (!good)
        return false;
    CUcontext context = gp_native_context(stream->context, stream->partition);
    size_t index = 0;
    FOR_EACH_CALL (call, calls) {
        const struct gp_ordered_call *ordered = &replay->order.calls[index];
        CUgraphNode after[GP_LANES];
        struct gp_node_place place = {replay->graph, NULL, 0};
        for (int lane = 0; lane < GP_LANES; lane++)
            if (ordered->edges >> lane & 1)
                after[place.after_count++] = replay->nodes[ordered->after.calls[lane] - 1];
        place.after = place.after_count ? after : NULL;
        if (!add_call(place, call, context, window, &replay->nodes[index++]))
            return false;
    }
    return RAW(cuGraphInstantiateWithFlags, &replay->exec, replay->graph, 0) == CUDA_SUCCESS;
}

HOT bool gp_replay_patch(struct gp_replay *replay, const struct gp_recorded_calls *calls,
                         const struct gp_stream *stream)
{
    if (calls->size != replay->calls.size)
        return false;
    CUcontext context = gp_native_context(stream->context, stream->partition);
    const CUgraphNode *node = replay->nodes;
    const char *old = replay->calls.bytes;
    struct gp_launch launch;
    FOR_EACH_CALL (call, calls) {
        CUresult result = CUDA_SUCCESS;
        if (memcmp(old, call, sizeof *call) != 0) /* two shapes with one hash */
            return false;
        if (call->kind != GP_RECORDED_FOREIGN && memcmp(old, call, call->size) != 0) {
            if (call->kind == GP_RECORDED_LAUNCH)
                gp_launch_read(call, &launch);
            result = call->kind == GP_RECORDED_LAUNCH
                         ? gp_node_params_set_launch(replay->exec, *node, &launch)
                         : gp_node_params_set_transfer(replay->exec, *node, AS_TRANSFER(call), context);
        }
        if (result != CUDA_SUCCESS)
            return false;
        old += call->size;
        node++;
    }
    memcpy(replay->calls.bytes, calls->bytes, calls->size);
    return true;
}

void gp_replay_clear(struct gp_replay *replay)
{
    if (replay->exec)
        RAW(cuGraphExecDestroy, replay->exec);
    if (replay->graph)
        RAW(cuGraphDestroy, replay->graph);
    free(replay->calls.bytes);
    free(replay->nodes);
    gp_data_order_free(&replay->order);
    *replay = (struct gp_replay){0};
}
