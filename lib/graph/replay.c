#include "graph/replay.h"

#include "compute/launch_record.h"

#include <stdio.h>

#define FOR_EACH_CALL(call, calls)                                                              \
    for (const struct gp_recorded_call *call = (const struct gp_recorded_call *)(calls)->bytes; \
         (const char *)call < (calls)->bytes + (calls)->size;                                   \
         call = (const struct gp_recorded_call *)((const char *)call + call->size))

#define AS_TRANSFER(call) ((const struct gp_transfer *)(call))

/* `launch` is null for a transfer. */
static void name_call(struct gp_saved_error *error, const struct gp_recorded_call *call, const struct gp_launch *launch)
{
    char what[GP_MESSAGE_SIZE / 4], cause[GP_MESSAGE_SIZE / 2];
    const char *kernel = "a kernel";
    if (launch && HAS(cuFuncGetName))
        RAW(cuFuncGetName, &kernel, launch->function);
    if (launch)
        snprintf(what, sizeof what, "launch of %s", kernel);
    else
        snprintf(what, sizeof what, "%s of %zu bytes", AS_TRANSFER(call)->pattern_size ? "fill" : "copy",
                 (size_t)AS_TRANSFER(call)->size);
    snprintf(cause, sizeof cause, "%.*s", (int)sizeof cause - 1, error->message);
    snprintf(error->message, sizeof error->message, "the batch's %s was refused: %s", what, cause);
}

gpuc_status gp_recorded_calls_queue(struct gp_batch_queue *queue)
{
    gpuc_status failure = GPUC_OK;
    struct gp_launch launch;
    FOR_EACH_CALL (call, &queue->calls) {
        bool is_launch = call->kind == GP_RECORDED_LAUNCH, is_first = queue->failure.status == GPUC_OK;
        if (is_launch)
            gp_launch_read(call, &launch);
        gpuc_status status = is_launch ? gp_launch_queue(queue->native, &launch)
                                       : gp_transfer_queue(queue->stream->context, queue->native, AS_TRANSFER(call));
        if (GP_UNLIKELY(status != GPUC_OK) && is_first)
            name_call(&queue->failure, call, is_launch ? &launch : NULL);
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

static gpuc_status copy_calls(struct gp_replay *replay, const struct gp_recorded_calls *calls)
{
    replay->calls = (struct gp_recorded_calls){NULL, calls->size, calls->count, calls->shape};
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
    struct gp_node_place place = {replay->graph, NULL, 0};
    CUgraphNode *node = replay->nodes;
    FOR_EACH_CALL (call, calls) {
        if (call->kind == GP_RECORDED_LAUNCH
                ? !add_launch(place, call, window, node)
                : gp_node_params_add_transfer(place, AS_TRANSFER(call), context, node) != CUDA_SUCCESS)
            return false;
        place.after = node++;
        place.after_count = 1;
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
        if (memcmp(old, call, call->size) != 0) {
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
    *replay = (struct gp_replay){0};
}
