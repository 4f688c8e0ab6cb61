#include "graph/replay.h"

#define FOR_EACH_ENTRY(entry, calls)                                             \
    for (const struct gp_entry *entry = (const struct gp_entry *)(calls)->bytes; \
         (const char *)entry < (calls)->bytes + (calls)->size;                   \
         entry = (const struct gp_entry *)((const char *)entry + entry->size))

#define AS_TRANSFER(entry) ((const struct gp_transfer *)(entry))

gpuc_status gp_calls_queue(const struct gp_calls *calls, const struct gp_stream *stream)
{
    gpuc_status failure = GPUC_OK;
    struct gp_launch launch;
    FOR_EACH_ENTRY (entry, calls) {
        if (entry->kind == GP_ENTRY_LAUNCH)
            gp_launch_read(entry, &launch);
        gpuc_status status = entry->kind == GP_ENTRY_LAUNCH ? gp_launch_queue(stream, &launch)
                                                            : gp_transfer_queue(stream, AS_TRANSFER(entry));
        failure = status == GPUC_OK ? failure : status;
    }
    return failure;
}

static bool add_launch(struct gp_place place, const struct gp_entry *entry, const CUstreamAttrValue *window,
                       CUgraphNode *node)
{
    struct gp_launch launch;
    gp_launch_read(entry, &launch);
    bool inherits = window->accessPolicyWindow.num_bytes;
    for (unsigned i = 0; i < launch.config.numAttrs; i++)
        inherits &= launch.config.attrs[i].id != CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW;
    return gp_work_add_launch(place, &launch, node) == CUDA_SUCCESS &&
           (!inherits || RAW(cuGraphKernelNodeSetAttribute, *node, CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW, window) ==
                             CUDA_SUCCESS);
}

static gpuc_status copy_calls(struct gp_replay *replay, const struct gp_calls *calls)
{
    replay->calls = (struct gp_calls){NULL, calls->size, calls->count, calls->shape};
    ALLOCATE(replay->nodes, calls->count);
    ALLOCATE(replay->calls.bytes, calls->size);
    memcpy(replay->calls.bytes, calls->bytes, calls->size);
    return GPUC_OK;
}

bool gp_replay_build(struct gp_replay *replay, const struct gp_calls *calls, const struct gp_stream *stream,
                     const CUstreamAttrValue *window)
{
    gp_mute_errors();
    bool good = copy_calls(replay, calls) == GPUC_OK && RAW(cuGraphCreate, &replay->graph, 0) == CUDA_SUCCESS;
    gp_unmute_errors();
    if (!good)
        return false;
    CUcontext context = gp_native_context(stream->context, stream->partition);
    struct gp_place place = {replay->graph, NULL, 0};
    CUgraphNode *node = replay->nodes;
    FOR_EACH_ENTRY (entry, calls) {
        if (entry->kind == GP_ENTRY_LAUNCH
                ? !add_launch(place, entry, window, node)
                : gp_work_add_transfer(place, AS_TRANSFER(entry), context, node) != CUDA_SUCCESS)
            return false;
        place.after = node++;
        place.after_count = 1;
    }
    return RAW(cuGraphInstantiateWithFlags, &replay->exec, replay->graph, 0) == CUDA_SUCCESS;
}

HOT bool gp_replay_patch(struct gp_replay *replay, const struct gp_calls *calls, const struct gp_stream *stream)
{
    if (calls->size != replay->calls.size)
        return false;
    CUcontext context = gp_native_context(stream->context, stream->partition);
    const CUgraphNode *node = replay->nodes;
    const char *old = replay->calls.bytes;
    struct gp_launch launch;
    FOR_EACH_ENTRY (entry, calls) {
        CUresult result = CUDA_SUCCESS;
        if (memcmp(old, entry, sizeof *entry) != 0) /* two shapes with one hash */
            return false;
        if (memcmp(old, entry, entry->size) != 0) {
            if (entry->kind == GP_ENTRY_LAUNCH)
                gp_launch_read(entry, &launch);
            result = entry->kind == GP_ENTRY_LAUNCH
                         ? gp_work_set_launch(replay->exec, *node, &launch)
                         : gp_work_set_transfer(replay->exec, *node, AS_TRANSFER(entry), context);
        }
        if (result != CUDA_SUCCESS)
            return false;
        old += entry->size;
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
