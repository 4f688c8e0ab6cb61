#include "batch/call.h"

#include <stdio.h>

#define TRANSFER_OF(call) (&((const struct gp_recorded_transfer *)(call))->transfer)
#define BOX_OF(call) (&((const struct gp_recorded_box *)(call))->copy)

/*
 * A node that fills with 2-byte elements writes wrong bytes once it has been patched (tests/driver/graph.c). So a batch
 * takes such a fill only if it is as good as one with 4-byte elements.
 */
bool gp_call_from_transfer(const struct gp_transfer *transfer, struct gp_recorded_transfer *call)
{
    *call = (struct gp_recorded_transfer){{sizeof *call, GP_RECORDED_TRANSFER, transfer->sort}, *transfer};
    if (transfer->pattern_size != 2)
        return true;
    call->transfer.pattern_size = 4;
    call->transfer.pattern *= 0x10001;
    return transfer->to % 4 == 0 && transfer->size % 4 == 0;
}

/* The values point into the recorded call. */
static void read_launch(const struct gp_recorded_call *head, struct gp_launch *launch)
{
    struct gp_recorded_launch *call = (struct gp_recorded_launch *)head;
    launch->function = call->function;
    launch->is_programmatic = call->is_programmatic;
    launch->is_packed = call->key_serial && call->arg_count;
    gp_launch_configure(&launch->config, call->grid, call->block, call->shared_size);
    launch->config.attrs = (CUlaunchAttribute *)call->rest;
    launch->config.numAttrs = call->attribute_count;
    uint64_t *word = call->rest + call->attribute_count * sizeof *launch->attributes / GP_WORD;
    if (launch->is_packed) {
        void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, word + 1, CU_LAUNCH_PARAM_BUFFER_SIZE, word,
                         CU_LAUNCH_PARAM_END};
        memcpy(launch->values, extra, sizeof extra);
        return;
    }
    for (size_t i = 0; i < call->arg_count; i++, word += 1 + gp_words_for(*word))
        launch->values[i] = word + 1;
}

void gp_call_name(const struct gp_recorded_call *call, char *name, size_t size)
{
    const struct gp_recorded_launch *launch = gp_as_launch(call);
    const char *kernel = "a kernel";
    if (launch && HAS(cuFuncGetName))
        RAW(cuFuncGetName, &kernel, launch->function);
    if (launch)
        snprintf(name, size, "%slaunch of %s", launch->key_serial ? "foreign " : "", kernel);
    else if (call->kind == GP_RECORDED_BOX)
        snprintf(name, size, "foreign copy of a box");
    else
        snprintf(name, size, "%s of %zu bytes", TRANSFER_OF(call)->pattern_size ? "fill" : "copy",
                 (size_t)TRANSFER_OF(call)->size);
}

/* Libraries opt a kernel in to just the shared memory of the call at hand, which may be less than a replay needs. */
static bool raise_shared_size(const struct gp_launch *launch)
{
    const CUfunction_attribute limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    int allowed, needed = (int)launch->config.sharedMemBytes;
    return RAW(cuFuncGetAttribute, &allowed, limit, launch->function) == CUDA_SUCCESS && allowed < needed &&
           RAW(cuFuncSetAttribute, launch->function, limit, needed) == CUDA_SUCCESS;
}

gpuc_status gp_call_queue(const struct gp_recorded_call *call, const struct gp_context *context, CUstream stream)
{
    if (call->kind == GP_RECORDED_TRANSFER)
        return gp_transfer_queue(context, stream, TRANSFER_OF(call));
    if (call->kind == GP_RECORDED_BOX)
        return CU(cuMemcpy3DAsync, BOX_OF(call), stream);
    struct gp_launch launch;
    read_launch(call, &launch);
    CUresult result = gp_launch_queue(stream, &launch);
    if (GP_UNLIKELY(result != CUDA_SUCCESS) && gp_as_launch(call)->key_serial && raise_shared_size(&launch))
        result = gp_launch_queue(stream, &launch);
    return gp_driver_check(result, "cuLaunchKernelEx");
}

CUresult gp_call_add_node(const struct gp_recorded_call *call, struct gp_node_place place, CUcontext context,
                          const CUstreamAttrValue *window, CUgraphNode *node)
{
    if (call->kind == GP_RECORDED_TRANSFER)
        return gp_node_params_add_transfer(place, TRANSFER_OF(call), context, node);
    if (call->kind == GP_RECORDED_BOX)
        return RAW(cuGraphAddMemcpyNode, node, place.graph, place.after, place.after_count, BOX_OF(call), context);
    struct gp_launch launch;
    read_launch(call, &launch);
    bool inherits = window->accessPolicyWindow.num_bytes;
    for (unsigned i = 0; i < launch.config.numAttrs; i++)
        inherits &= launch.config.attrs[i].id != CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW;
    CUresult result = gp_node_params_add_launch(place, &launch, node);
    return result == CUDA_SUCCESS && inherits
               ? RAW(cuGraphKernelNodeSetAttribute, *node, CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW, window)
               : result;
}

CUresult gp_call_patch_node(const struct gp_recorded_call *call, CUgraphExec exec, CUgraphNode node, CUcontext context)
{
    if (call->kind == GP_RECORDED_TRANSFER)
        return gp_node_params_set_transfer(exec, node, TRANSFER_OF(call), context);
    if (call->kind == GP_RECORDED_BOX)
        return CUDA_ERROR_NOT_SUPPORTED;
    struct gp_launch launch;
    read_launch(call, &launch);
    return gp_node_params_set_launch(exec, node, &launch);
}
