#include "batch/replay.h"

static bool keep_calls(struct gp_replay *replay, const struct gp_calls *calls)
{
    if (!gp_grow(calls->size, 1, &replay->calls.room, &replay->calls.bytes))
        return false;
    memcpy(replay->calls.bytes, calls->bytes, calls->size);
    replay->calls.size = calls->size;
    replay->calls.count = calls->count;
    return true;
}

bool gp_replay_build(struct gp_replay *replay, const struct gp_calls *calls, const struct gp_stream *stream,
                     const CUstreamAttrValue *window)
{
    replay->nodes = calloc(calls->count, sizeof(CUgraphNode));
    if (!replay->nodes || !keep_calls(replay, calls) || RAW(cuGraphCreate, &replay->graph, 0) != CUDA_SUCCESS)
        return false;
    CUcontext context = gp_native_context(stream->context, stream->partition);
    size_t index = 0;
    FOR_EACH_CALL (call, calls) {
        const struct gp_ordered_call *ordered = &replay->order.calls[index];
        CUgraphNode after[GP_BRANCHES];
        struct gp_node_place place = {replay->graph, NULL, 0};
        for (int branch = 0; branch < GP_BRANCHES; branch++)
            if (ordered->edges >> branch & 1)
                after[place.after_count++] = replay->nodes[ordered->after.calls[branch] - 1];
        place.after = place.after_count ? after : NULL;
        if (gp_call_add_node(call, place, context, window, &replay->nodes[index++]) != CUDA_SUCCESS)
            return false;
    }
    return RAW(cuGraphInstantiateWithFlags, &replay->exec, replay->graph, 0) == CUDA_SUCCESS;
}

HOT bool gp_replay_patch(struct gp_replay *replay, const struct gp_calls *calls, const struct gp_stream *stream,
                         size_t *patch_count)
{
    CUcontext context = gp_native_context(stream->context, stream->partition);
    const CUgraphNode *node = replay->nodes;
    const struct gp_recorded_call *old = (const struct gp_recorded_call *)replay->calls.bytes;
    *patch_count = 0;
    FOR_EACH_CALL (call, calls) {
        if (old->kind != call->kind || old->shape != call->shape) /* two shapes with one hash */
            return false;
        bool differs = old->size != call->size || memcmp(old, call, call->size) != 0;
        if (differs && gp_call_patch_node(call, replay->exec, *node, context) != CUDA_SUCCESS)
            return false;
        *patch_count += differs;
        old = gp_next_call(old);
        node++;
    }
    return !*patch_count || keep_calls(replay, calls);
}

void gp_replay_free(struct gp_replay *replay, bool is_lost)
{
    if (replay->exec && !is_lost)
        RAW(cuGraphExecDestroy, replay->exec);
    if (replay->graph && !is_lost)
        RAW(cuGraphDestroy, replay->graph);
    free(replay->calls.bytes);
    free(replay->nodes);
    gp_data_order_free(&replay->order);
    free(replay);
}
