/* Building a graph node by node. */
#include "base/desc.h"
#include "base/hash.h"
#include "core/event.h"
#include "core/host_call.h"
#include "graph/node_add.h"
#include "memory/allocate.h"
#include "memory/graph_allocation.h"

gpuc_status gpuc_graph_add_launch(gpuc_graph handle, const gpuc_node *after, size_t after_count,
                                  gpuc_kernel kernel_handle, const gpuc_launch_desc *given, const gpuc_arg *args,
                                  size_t arg_count, gpuc_node *out)
{
    NODE_ADD(it);
    TRY(gp_node_add_begin(&it, handle, after, after_count, GPUC_NODE_LAUNCH, out));
    RESOLVE(kernel, kernel, kernel_handle);
    READ_DESC(gpuc_launch_desc, desc, given, GP_LAUNCH_FLAGS);
    struct gp_launch launch;
    TRY(gp_launch_check(kernel, &desc, args, arg_count, &it.work, &launch));
    CUresult result = gp_node_params_add_launch(it.place, &launch, &it.node->native);
    TRY(gp_driver_check(result, it.node->native ? "cuGraphKernelNodeSetAttribute" : "cuGraphAddKernelNode"));
    it.node->attributes = gp_launch_hash(&launch, 0);
    return gp_node_add_finish(&it, out);
}

static gpuc_status add_transfer(struct gp_node_add *it, const struct gp_transfer *transfer, gpuc_node *out)
{
    REQUIRE(transfer->size, "the size is 0, which a node cannot have; add an empty node");
    struct gp_node *node = it->node;
    AUTO_FREE struct gp_transfer *parts = NULL;
    size_t count;
    TRY(gp_transfer_cut(it->work.context, *transfer, &parts, &count));
    if (count > 1)
        ALLOCATE(node->leads, count - 1);
    node->lead_count = count - 1;
    CUcontext context = gp_native_context(it->work.context, it->work.partition);
    struct gp_node_place place = it->place;
    for (size_t i = 0; i < count; i++) {
        CUgraphNode *native = i < node->lead_count ? &node->leads[i] : &node->native;
        TRY(gp_check_transfer(gp_node_params_add_transfer(place, &parts[i], context, native),
                              transfer->pattern_size ? "cuGraphAddMemsetNode" : "cuGraphAddMemcpyNode",
                              it->work.context));
        place = (struct gp_node_place){place.graph, native, 1};
    }
    return gp_node_add_finish(it, out);
}

gpuc_status gpuc_graph_add_copy(gpuc_graph handle, const gpuc_node *after, size_t after_count, gpuc_buffer to,
                                size_t to_offset, gpuc_buffer from, size_t from_offset, size_t size, gpuc_node *out)
{
    NODE_ADD(it);
    TRY(gp_node_add_begin(&it, handle, after, after_count, GPUC_NODE_COPY, out));
    struct gp_transfer copy;
    TRY(gp_copy_check(&it.work, to, to_offset, from, from_offset, size, &copy));
    return add_transfer(&it, &copy, out);
}

gpuc_status gpuc_graph_add_fill(gpuc_graph handle, const gpuc_node *after, size_t after_count, gpuc_buffer buffer,
                                size_t offset, size_t size, const void *pattern, size_t pattern_size, gpuc_node *out)
{
    NODE_ADD(it);
    TRY(gp_node_add_begin(&it, handle, after, after_count, GPUC_NODE_FILL, out));
    struct gp_transfer fill;
    TRY(gp_fill_check(&it.work, buffer, offset, size, pattern, pattern_size, &fill));
    return add_transfer(&it, &fill, out);
}

gpuc_status gpuc_graph_add_call(gpuc_graph handle, const gpuc_node *after, size_t after_count, gpuc_host_fn function,
                                void *data, gpuc_host_fn release, gpuc_node *out)
{
    NODE_ADD(it);
    TRY(gp_node_add_begin(&it, handle, after, after_count, GPUC_NODE_CALL, out));
    REQUIRE_POINTER(function);
    struct gp_host_call *call;
    TRY(gp_host_call_attach(it.graph->native, function, data, &call));
    TRY(CU(cuGraphAddHostNode, NEW_NODE(it), &(CUDA_HOST_NODE_PARAMS){gp_host_call_run, call}));
    call->release = release;
    it.node->refs->has_wait = true;
    return gp_node_add_finish(&it, out);
}

gpuc_status gpuc_graph_add_empty(gpuc_graph handle, const gpuc_node *after, size_t after_count, gpuc_node *out)
{
    NODE_ADD(it);
    TRY(gp_node_add_begin(&it, handle, after, after_count, GPUC_NODE_EMPTY, out));
    TRY(CU(cuGraphAddEmptyNode, NEW_NODE(it)));
    return gp_node_add_finish(&it, out);
}

gpuc_status gpuc_graph_add_child(gpuc_graph handle, const gpuc_node *after, size_t after_count, gpuc_graph child_handle,
                                 gpuc_node *out)
{
    OUTPUT(out);
    RESOLVE(graph, child, child_handle);
    NODE_ADD(it);
    it.child = child;
    TRY(gp_node_add_begin(&it, handle, after, after_count, GPUC_NODE_CHILD, out));
    TRY(gp_graph_embed(child, &it.work));
    TRY(CU(cuGraphAddChildGraphNode, NEW_NODE(it), child->native));
    return gp_node_add_finish(&it, out);
}

gpuc_status gpuc_graph_add_record_event(gpuc_graph handle, const gpuc_node *after, size_t after_count,
                                        gpuc_event event_handle, gpuc_node *out)
{
    NODE_ADD(it);
    TRY(gp_node_add_begin(&it, handle, after, after_count, GPUC_NODE_EVENT, out));
    RESOLVE(event, event, event_handle);
    REQUIRE(event->context->id == it.graph->context->id, "the event and the graph belong to different contexts");
    TRY(gp_submission_hold(&it.work, event));
    TRY(gp_event_expose(event));
    TRY(CU(cuGraphAddEventRecordNode, NEW_NODE(it), event->native));
    gp_event_note_node(event, event_handle);
    return gp_node_add_finish(&it, out);
}

gpuc_status gpuc_graph_add_wait_event(gpuc_graph handle, const gpuc_node *after, size_t after_count,
                                      gpuc_event event_handle, gpuc_node *out)
{
    NODE_ADD(it);
    TRY(gp_node_add_begin(&it, handle, after, after_count, GPUC_NODE_EVENT, out));
    RESOLVE(event, event, event_handle);
    TRY(gp_context_check(event->context));
    TRY(gp_submission_hold(&it.work, event));
    TRY(gp_event_expose(event));
    TRY(CU(cuGraphAddEventWaitNode, NEW_NODE(it), event->native));
    it.node->refs->has_wait = true;
    return gp_node_add_finish(&it, out);
}

static gpuc_status add_alloc(gpuc_graph handle, const gpuc_node *after, size_t after_count, size_t size,
                             gpuc_buffer *buffer_out, gpuc_node *out)
{
    NODE_ADD(it);
    TRY(gp_node_add_begin(&it, handle, after, after_count, GPUC_NODE_MEMORY, out));
    TRY(gp_check_size(size));
    int device = it.graph->context->device;
    TRY(gp_device_require(device, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, "allocations in graphs"));
    struct gp_buffer *buffer;
    TRY(gp_graph_allocation_new(&it.work, &buffer, buffer_out));
    CUDA_MEM_ALLOC_NODE_PARAMS params = {
        .poolProps = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                      .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device}},
        .bytesize = size,
    };
    TRY(gp_check_allocation(RAW(cuGraphAddMemAllocNode, NEW_NODE(it), &params), "cuGraphAddMemAllocNode",
                            it.graph->context, GPUC_MEMORY_POOL, size));
    gp_graph_allocation_place(&it.work, buffer, params.dptr, size);
    return gp_node_add_finish(&it, out);
}

gpuc_status gpuc_graph_add_alloc(gpuc_graph graph, const gpuc_node *after, size_t after_count, size_t size,
                                 gpuc_buffer *buffer, gpuc_node *node)
{
    OUTPUT(node);
    OUTPUT(buffer);
    gpuc_status status = add_alloc(graph, after, after_count, size, buffer, node);
    if (status != GPUC_OK) {
        gp_handle_destroy(buffer->id, GP_BUFFER);
        buffer->id = 0;
    }
    return status;
}

gpuc_status gpuc_graph_add_free(gpuc_graph handle, const gpuc_node *after, size_t after_count,
                                gpuc_buffer buffer_handle, gpuc_node *out)
{
    NODE_ADD(it);
    TRY(gp_node_add_begin(&it, handle, after, after_count, GPUC_NODE_MEMORY, out));
    RESOLVE(buffer, buffer, buffer_handle);
    TRY(gp_graph_allocation_check_free(&it.work, buffer));
    REQUIRE(after_count || buffer->is_kept, "a free node must come after its allocation, and all that use it");
    TRY(CU(cuGraphAddMemFreeNode, NEW_NODE(it), buffer->address));
    gp_graph_allocation_note_free(&it.work, buffer);
    return gp_node_add_finish(&it, out);
}
