#include "sweep/scenarios/scenario.h"

SCENARIO(other_driver_calls)
{
    PFN_cuDeviceGetCount_v2000 get_count;
    gpuc_driver_get_function("cuDeviceGetCount", 2000, (void **)&get_count);
    gpuc_driver_check(CUDA_SUCCESS, "cuDeviceGetCount");
    MUST(get_count == raw.cuDeviceGetCount);
    NEW(context, again, GPUC_DESC(gpuc_context_desc, .flags = GPUC_CONTEXT_SET_PRIMARY_WAIT_MODE));
}

SCENARIO(wrapped_code)
{
    GET(module, own, gpuc_module_load_file, context, PTX_DIR "chain.cubin", NULL);
    CUmodule native;
    CUfunction function;
    gpuc_kernel found;
    gpuc_module_get_native(own, &native);
    GET(module, module, gpuc_module_wrap, context, native);
    gpuc_module_get_kernel(module, "chain_step", &found);
    gpuc_kernel_get_native(found, &function);
    GET(kernel, step, gpuc_kernel_wrap, context, function);
    gpuc_buffer word = new_zero();
    gpuc_launch(stream, step, STEP_ARGS(word, 7));
    assert_int_equal(get_word(word, 0), 7);
}

SCENARIO(wrapped_graphs)
{
    gpuc_kernel step = kernel_named("chain", "chain_step");
    gpuc_buffer word = new_zero();
    NEW(graph, own, context, NULL);
    NODE(first, launch, own, NULL, 0, step, STEP_ARGS(word, 1));
    NEW(exec, own_exec, own, NULL);
    CUgraph native;
    CUgraphExec instantiated;
    CUgraphNode native_node;
    gpuc_node node;
    size_t count;
    gpuc_graph_get_native(own, &native);
    gpuc_exec_get_native(own_exec, &instantiated);
    GET(graph, graph, gpuc_graph_wrap, context, native);
    GET(exec, exec, gpuc_exec_wrap, context, instantiated, graph);
    gpuc_graph_list_nodes(graph, &node, 1, &count);
    gpuc_node_get_native(node, &native_node);
    INFO(node, info, node);
    gpuc_exec_set_launch(exec, node, step, STEP_ARGS(word, 7));
    gpuc_exec_launch(stream, exec);
    MUST(get_word(word, 0) == 7 && count == 1 && info.kind == GPUC_NODE_LAUNCH);
}

SCENARIO(wrapped_arrays)
{
    NEW(array, own, context, WORDS(.flags = GPUC_ARRAY_SURFACE, .width = 4, .height = 4, .levels = 2));
    NEW(texture, own_texture, own, TEXTURE(.flags = GPUC_TEXTURE_NORMALIZED));
    NEW(surface, own_surface, own);
    CUarray native;
    CUmipmappedArray levels;
    unsigned long long of_texture, of_surface;
    gpuc_array_get_native(own, &native);
    gpuc_array_get_native_mipmap(own, &levels);
    gpuc_texture_get_native(own_texture, &of_texture);
    gpuc_surface_get_native(own_surface, &of_surface);
    GET(array, array, gpuc_array_wrap, context, native);
    GET(array, mipmap, gpuc_array_wrap_mipmap, context, levels, 2);
    GET(texture, texture, gpuc_texture_wrap, context, of_texture);
    GET(surface, surface, gpuc_surface_wrap, context, of_surface);
    NEW(array, frame, context, ARRAY(.format = GPUC_FORMAT_NV12, .width = 4, .height = 4));
    GET(array, plane, gpuc_array_create_from_plane, frame, 1);
    put_array_pattern(array, 64, 1);
    expect_array_pattern(mipmap, 64, 1);
}

SCENARIO(wrapped_memory)
{
    NEW(pool, own_pool, context, NULL);
    NEW(physical, own, context, 1, NULL);
    CUmemoryPool native;
    unsigned long long allocation;
    gpuc_pool_get_native(own_pool, &native);
    gpuc_physical_get_native(own, &allocation);
    GET(pool, pool, gpuc_pool_wrap, context, native, NULL);
    GET(physical, physical, gpuc_physical_wrap, context, allocation, 1);
    INFO(physical, info, physical);
    assert_int_equal(info.size, GRANULE);
}

SCENARIO(inside_captures)
{
    gpuc_buffer word = new_zero();
    NEW(event, event, context, NULL);
    NEW(graph, child, context, NULL);
    NODE(fill, fill, child, NULL, 0, word, 0, 4, &(uint32_t){7}, 4);
    gpuc_event_record_external(stream, event);
    gpuc_stream_wait_event_external(stream, event);
    gpuc_capture_begin(stream);
    gpuc_stream_wait_event_external(stream, event);
    gpuc_capture_add_child(stream, child);
    gpuc_event_record_external(stream, event);
    FINAL;
    GET(graph, graph, gpuc_capture_end, stream);
    NEW(exec, exec, graph, NULL);
    gpuc_exec_launch(stream, exec);
    assert_int_equal(get_word(word, 0), 7);
}

SCENARIO(kept_allocations)
{
    NEW(graph, graph, context, NULL);
    gpuc_buffer kept;
    NODE(alloc, alloc, graph, NULL, 0, 4, &kept);
    later_destroy(kept.id, destroy_buffer);
    NEW(exec, exec, graph, GPUC_DESC(gpuc_exec_desc, .flags = GPUC_EXEC_KEEP_ALLOCATIONS));
    gpuc_exec_launch(stream, exec);
    put_word(kept, 0, 7);
    gpuc_pool_free(stream, kept);
}
