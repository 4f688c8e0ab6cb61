/* Other code's objects, made here through the raw driver, and other code's driver calls. */
#include "support/gpu.h"

#define RAW_IN_CONTEXT(call)            \
    do {                                \
        OK(gpuc_context_push(context)); \
        RAW(SUCCESS, call);             \
        OK(gpuc_context_pop());         \
    } while (0)

static CUmodule load_raw(const char *file)
{
    CUmodule module;
    RAW_IN_CONTEXT(cuModuleLoadDataEx(&module, read_image(file, &(size_t){0}), 0, NULL, NULL));
    return module;
}

TEST(any_entry_point_can_be_reached_and_its_result_explained)
{
    PFN_cuMemGetInfo_v3020 get_info;
    size_t free_size, total = 0;
    void *function;
    OK(gpuc_driver_get_function("cuMemGetInfo", 3020, (void **)&get_info));
    char name[] = "cuMemGetInfo";
    FAILS(INVALID_ARGUMENT, "cuMemGetInfo failed: ", gpuc_driver_check(get_info(&free_size, &total), name));
    name[0] = 0;
    assert_string_equal(gpuc_error_driver_call(), "cuMemGetInfo");
    assert_int_equal(gpuc_error_driver_result(), CUDA_ERROR_INVALID_CONTEXT);
    OK(gpuc_context_push(context));
    OK(gpuc_driver_check(get_info(&free_size, &total), "cuMemGetInfo"));
    OK(gpuc_context_pop());
    INFO(context, info, context);
    assert_int_equal(total, info.total_memory);

    FAILS(OUT_OF_MEMORY, "%s failed", gpuc_driver_check(CUDA_ERROR_OUT_OF_MEMORY, "%s"));
    FAILS(SYSTEM, "unknown error", gpuc_driver_check(123456, "cuLater"));
    FAILS(NOT_FOUND, "leave out any suffix", gpuc_driver_get_function("cuMemGetInfo_v2", 3020, &function));
    FAILS(NOT_FOUND, "as of CUDA 11.0", gpuc_driver_get_function("cuCtxGetId", 11000, &function));
    FAILS(DRIVER_TOO_OLD, "as of CUDA 99.0", gpuc_driver_get_function("cuMemGetInfo", 99000, &function));
    FAILS(INVALID_ARGUMENT, "version is 12", gpuc_driver_get_function("cuMemGetInfo", 12, &function));
}

TEST(a_kernel_and_a_module_launch_with_checks_and_in_batches)
{
    CUmodule native = load_raw("chain.cubin"), module_back;
    CUfunction function, back;
    RAW_IN_CONTEXT(cuModuleGetFunction(&function, native, "chain_step"));
    GET(kernel, wrapped, gpuc_kernel_wrap, context, function);
    GET(module, module, gpuc_module_wrap, context, native);
    gpuc_kernel found;
    OK(gpuc_module_get_kernel(module, "chain_step", &found));
    OK(gpuc_kernel_get_native(wrapped, &back));
    OK(gpuc_module_get_native(module, &module_back));
    INFO(kernel, info, wrapped);
    MUST(back == function && module_back == native && info.arg_count == 2 && info.flags == GPUC_KERNEL_SHAPE_UNKNOWN);
    FAILS(INVALID_ARGUMENT, "goes with its module", gpuc_kernel_destroy(found));

    gpuc_buffer word = new_zero();
    FAILS(INVALID_ARGUMENT, "chain_step: argument 2 is 8 bytes",
          gpuc_launch(stream, wrapped, ONE_THREAD, GPUC_ARGS(gpuc_arg_buffer(word), gpuc_arg_u64(1))));
    uint32_t expected = 0;
    for (uint32_t round = 0; round < 6; round++) {
        OK(gpuc_batch_begin(stream));
        for (uint32_t i = 0; i < 8; expected = STEPPED(expected, round + i++))
            OK(gpuc_launch(stream, i % 2 ? found : wrapped, STEP_ARGS(word, round + i)));
        if (round == 5) { /* the owner may unload it once the wrappers are gone and the work is done */
            OK(gpuc_kernel_destroy(wrapped));
            OK(gpuc_module_destroy(module));
            RAW_IN_CONTEXT(cuCtxSynchronize());
            RAW_IN_CONTEXT(cuModuleUnload(native));
        }
        OK(gpuc_batch_end(stream));
    }
    INFO(batch, batches, stream);
    MUST(get_word(word, 0) == expected && batches.hits);
}

TEST(a_graph_and_an_exec_run_and_change)
{
    gpuc_kernel step = kernel_named("chain", "chain_step");
    gpuc_buffer word = new_zero();
    CUgraph native, graph_back;
    CUgraphExec instantiated, back;
    begin_capture(native_of(stream));
    OK(gpuc_launch(stream, step, STEP_ARGS(word, 1)));
    RAW(SUCCESS, cuStreamEndCapture(native_of(stream), &native));
    RAW_IN_CONTEXT(cuGraphInstantiateWithFlags(&instantiated, native, 0));

    GET(graph, graph, gpuc_graph_wrap, context, native);
    GET(exec, alone, gpuc_exec_wrap, context, instantiated, (gpuc_graph){0});
    GET(exec, exec, gpuc_exec_wrap, context, instantiated, graph);
    NEW(exec, own, graph, NULL);
    OK(gpuc_graph_get_native(graph, &graph_back));
    OK(gpuc_exec_get_native(alone, &back));
    MUST(graph_back == native && back == instantiated);
    gpuc_node node;
    OK(gpuc_graph_list_nodes(graph, &node, 1, &(size_t){0}));
    FAILS(INVALID_ARGUMENT, "not of the graph", gpuc_exec_set_launch(alone, node, step, STEP_ARGS(word, 2)));
    OK(gpuc_exec_set_launch(exec, node, step, STEP_ARGS(word, 2)));
    run_exec(alone);
    run_exec(own);
    OK(gpuc_exec_update(alone, graph));
    run_exec(exec);
    assert_int_equal(get_word(word, 0), STEPPED(STEPPED(2, 1), 1));

    NEW(graph, filling, context, NULL);
    NODE(fill, fill, filling, NULL, 0, word, 0, 4, "ab", 2);
    FAILS(NOT_SUPPORTED, "wrap the exec with its graph", gpuc_exec_update(alone, filling));
    OK(gpuc_exec_destroy(alone));
    OK(gpuc_exec_destroy(exec));
    OK(gpuc_exec_destroy(own));
    OK(gpuc_graph_destroy(graph));
    RAW(SUCCESS, cuGraphLaunch(instantiated, native_of(stream)));
    assert_int_equal(get_word(word, 0), STEPPED(STEPPED(STEPPED(2, 1), 1), 1));
    RAW(SUCCESS, cuGraphExecDestroy(instantiated));
    RAW(SUCCESS, cuGraphDestroy(native));
}

TEST(arrays_are_checked_by_the_shape_that_the_driver_tells)
{
    const CUDA_ARRAY3D_DESCRIPTOR shape = {8, 4, 0, CU_AD_FORMAT_UNSIGNED_INT16, 2, 0};
    CUarray plain, back;
    CUmipmappedArray levels, levels_back;
    RAW_IN_CONTEXT(cuArray3DCreate(&plain, &shape));
    RAW_IN_CONTEXT(cuMipmappedArrayCreate(&levels, &shape, 3));
    GET(array, array, gpuc_array_wrap, context, plain);
    GET(array, mipmap, gpuc_array_wrap_mipmap, context, levels, 3);
    GET(array, last, gpuc_array_create_from_level, mipmap, 2);
    OK(gpuc_array_get_native(array, &back));
    OK(gpuc_array_get_native_mipmap(mipmap, &levels_back));
    MUST(back == plain && levels_back == levels);
    FAILS(INVALID_ARGUMENT, "not a mipmap", gpuc_array_get_native_mipmap(array, &levels_back));
    FAILS(OUT_OF_BOUNDS, "levels is 4", gpuc_array_wrap_mipmap(context, levels, 4, &(gpuc_array){0}));
    FAILS(OUT_OF_BOUNDS, "32 bytes x 4",
          gpuc_array_write(stream, array, scratch(256), 256, BOX(.width = 32, .height = 5)));
    put_array_pattern(array, 128, 1);
    put_array_pattern(last, 8, 2);
    OK(gpuc_array_copy(stream, mipmap, array, NULL));
    expect_array_pattern(mipmap, 128, 1);
    expect_array_pattern(last, 8, 2);
    OK(gpuc_array_destroy(array));
    OK(gpuc_array_destroy(mipmap));
    OK(gpuc_array_destroy(last));
    RAW_IN_CONTEXT(cuArrayDestroy(plain));
    RAW_IN_CONTEXT(cuMipmappedArrayDestroy(levels));
}

TEST(textures_and_surfaces_reach_kernels_and_outlive_their_wrappers)
{
    static const char text[] =
        ".version 7.0\n.target sm_52\n.address_size 64\n"
        ".entry twice(.param .u64 texture, .param .u64 surface) { .reg .b32 v<4>, x; .reg .b64 t, s;\n"
        "ld.param.u64 t, [texture]; ld.param.u64 s, [surface]; mov.b32 x, 0;\n"
        "tex.1d.v4.u32.s32 {v0, v1, v2, v3}, [t, {x}]; add.u32 v0, v0, v0;\n"
        "sust.b.1d.b32.trap [s, {x}], {v0}; ret; }";
    GET(module, module, gpuc_module_load, context, text, sizeof text, NULL);
    gpuc_kernel twice;
    OK(gpuc_module_get_kernel(module, "twice", &twice));
    gpuc_buffer word = new_zero();
    NEW(array, array, context, WORDS(.width = 1, .flags = GPUC_ARRAY_SURFACE));
    GET(texture, texture, gpuc_texture_create_from_buffer, word, TEXTURE(.type = GPUC_TYPE_U32));
    NEW(surface, surface, array);
    unsigned long long of_texture, of_surface, back;
    OK(gpuc_texture_get_native(texture, &of_texture));
    OK(gpuc_surface_get_native(surface, &of_surface));
    for (uint32_t round = 1, result; round <= 3; round++) {
        GET(texture, from, gpuc_texture_wrap, context, of_texture);
        GET(surface, to, gpuc_surface_wrap, context, of_surface);
        OK(gpuc_texture_get_native(from, &back));
        put_word(word, 0, round);
        OK(gpuc_launch(stream, twice, ONE_THREAD, GPUC_ARGS(gpuc_arg_texture(from), gpuc_arg_surface(to))));
        OK(round == 1 ? gpuc_texture_destroy(from) : gpuc_texture_destroy_async(stream, from));
        OK(gpuc_surface_destroy(to));
        OK(gpuc_array_read(stream, array, &result, 4, NULL));
        OK(gpuc_stream_sync(stream));
        MUST(back == of_texture && result == 2 * round);
    }
}

TEST(the_default_pool_and_a_physical_allocation_serve_buffers)
{
    CUmemoryPool native, back;
    RAW(SUCCESS, cuDeviceGetDefaultMemPool(&native, 0));
    GET(pool, pool, gpuc_pool_wrap, context, native, NULL);
    GET(buffer, pooled, gpuc_pool_alloc, stream, pool, 100);
    OK(gpuc_pool_get_native(pool, &back));
    INFO(pool, info, pool);
    MUST(back == native && info.used >= 100);
    FAILS(INVALID_ARGUMENT, "has its own",
          gpuc_pool_wrap(context, native, GPUC_DESC(gpuc_pool_desc, .keep_size = 1), &(gpuc_pool){0}));

    const CUmemAllocationProp where = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                       .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    CUmemGenericAllocationHandle allocation, allocation_back;
    RAW(SUCCESS, cuMemCreate(&allocation, GRANULE, &where, 0));
    NEW(range, range, context, 2 * GRANULE, NULL);
    GET(buffer, view, gpuc_range_slice, range, 0, 100);
    GET(physical, too_large, gpuc_physical_wrap, context, allocation, 2 * GRANULE);
    FAILS(INVALID_ARGUMENT, "wrapped memory does not have",
          gpuc_mapping_create(range, 0, too_large, NULL, &(gpuc_mapping){0}));
    for (int round = 0; round < 2; round++) {
        GET(physical, physical, gpuc_physical_wrap, context, allocation, GRANULE);
        NEW(mapping, mapping, range, 0, physical, NULL);
        OK(gpuc_physical_get_native(physical, &allocation_back));
        if (!round)
            put_pattern(view, 0, 100, 1);
        OK(gpuc_buffer_copy(stream, pooled, 0, view, 0, 100));
        OK(gpuc_mapping_destroy(mapping));
        OK(gpuc_physical_destroy(physical));
    }
    expect_pattern(pooled, 0, 100, 1);
    assert_int_equal(allocation_back, allocation);
    RAW(SUCCESS, cuMemRelease(allocation));
}

TEST(a_stream_of_other_codes_green_context_keeps_to_its_multiprocessors)
{
    CUdevResource whole, group, rest;
    CUdevResourceDesc desc;
    CUgreenCtx green;
    CUstream native;
    RAW(SUCCESS, cuDeviceGetDevResource(0, &whole, CU_DEV_RESOURCE_TYPE_SM));
    RAW(SUCCESS, cuDevSmResourceSplitByCount(&group, &(unsigned){1}, &whole, &rest, 0, 1));
    RAW(SUCCESS, cuDevResourceGenerateDesc(&desc, &group, 1));
    RAW(SUCCESS, cuGreenCtxCreate(&green, desc, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    RAW(SUCCESS, cuGreenCtxStreamCreate(&native, green, CU_STREAM_NON_BLOCKING, 0));
    NEW(context, private, GPUC_DESC(gpuc_context_desc, .flags = GPUC_CONTEXT_PRIVATE));
    FAILS(NOT_SUPPORTED, "primary context", gpuc_stream_wrap(private, native, &(gpuc_stream){0}));
    GET(stream, wrapped, gpuc_stream_wrap, context, native);
    INFO(stream, info, wrapped);
    assert_int_equal(info.multiprocessors, group.sm.smCount);

    static const char text[] = ".version 7.0\n.target sm_52\n.address_size 64\n"
                               ".entry mark(.param .u64 seen) { .reg .b32 id; .reg .b64 at; ld.param.u64 at, [seen];\n"
                               "mov.u32 id, %smid; mad.wide.u32 at, id, 1, at; st.global.u8 [at], 1; ret; }";
    GET(module, module, gpuc_module_load, context, text, sizeof text, NULL);
    gpuc_kernel mark;
    OK(gpuc_module_get_kernel(module, "mark", &mark));
    NEW(buffer, seen, context, 1024, NULL);
    OK(gpuc_buffer_fill(wrapped, seen, 0, 1024, "", 1));
    for (int round = 0; round < 5; round++) {
        OK(gpuc_batch_begin_with(wrapped, MARKED));
        for (int i = 0; i < 8; i++)
            OK(gpuc_launch(wrapped, mark, SHAPE(.grid = {200}, .block = {1}), GPUC_ARGS(gpuc_arg_buffer(seen))));
        OK(gpuc_batch_end(wrapped));
    }
    uint8_t flags[1024];
    unsigned count = 0;
    OK(gpuc_buffer_read(wrapped, seen, 0, flags, sizeof flags));
    OK(gpuc_stream_sync(wrapped));
    for (size_t i = 0; i < sizeof flags; i++)
        count += flags[i];
    INFO(batch, batches, wrapped);
    MUST(count && count <= group.sm.smCount && batches.hits);
    OK(gpuc_stream_destroy(wrapped));
    RAW(SUCCESS, cuStreamDestroy(native));
    RAW(SUCCESS, cuGreenCtxDestroy(green));
}

TEST(the_primary_contexts_wait_mode_changes_when_a_program_asks)
{
    const uint32_t modes[] = {GPUC_WAIT_BLOCK, GPUC_WAIT_YIELD, GPUC_WAIT_AUTO};
    for (size_t i = 0; i < COUNT(modes); i++) {
        NEW(context, again,
            GPUC_DESC(gpuc_context_desc, .flags = GPUC_CONTEXT_SET_PRIMARY_WAIT_MODE, .wait_mode = modes[i]));
        NEW(context, plain, NULL);
        INFO(context, info, context);
        assert_int_equal(info.wait_mode, modes[i]);
        assert_int_equal(get_word(new_zero(), 0), 0);
        OK(gpuc_context_sync(again));
    }
    FAILS(INVALID_ARGUMENT, "does not go with",
          gpuc_context_create(
              GPUC_DESC(gpuc_context_desc, .flags = GPUC_CONTEXT_SET_PRIMARY_WAIT_MODE | GPUC_CONTEXT_PRIVATE),
              &(gpuc_context){0}));
}

TEST(a_priority_and_a_kept_size_can_be_zero)
{
    NEW(pool, pool, context, GPUC_DESC(gpuc_pool_desc, .flags = GPUC_POOL_KEEP_SIZE_IS_SET));
    CUmemoryPool native_pool;
    cuuint64_t kept = 1;
    OK(gpuc_pool_get_native(pool, &native_pool));
    RAW(SUCCESS, cuMemPoolGetAttribute(native_pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &kept));
    INFO(pool, info, pool);
    MUST(!kept && !info.flags);

    gpuc_kernel step = kernel_named("chain", "chain_step");
    gpuc_buffer word = new_zero();
    NEW(stream, urgent, context, GPUC_DESC(gpuc_stream_desc, .priority = -2));
    OK(gpuc_capture_begin(urgent));
    for (uint32_t flags = 0; flags <= GPUC_LAUNCH_PRIORITY_IS_SET; flags += GPUC_LAUNCH_PRIORITY_IS_SET)
        OK(gpuc_launch(urgent, step, SHAPE(.flags = flags, .grid = {1}, .block = {1}),
                       GPUC_ARGS(gpuc_arg_buffer(word), gpuc_arg_u32(1))));
    GET(graph, graph, gpuc_capture_end, urgent);
    gpuc_node nodes[2];
    OK(gpuc_graph_list_nodes(graph, nodes, 2, &(size_t){0}));
    for (int i = 0; i < 2; i++) {
        CUgraphNode native;
        CUkernelNodeAttrValue value;
        OK(gpuc_node_get_native(nodes[i], &native));
        RAW(SUCCESS, cuGraphKernelNodeGetAttribute(native, CU_LAUNCH_ATTRIBUTE_PRIORITY, &value));
        assert_int_equal(value.priority, i ? 0 : -2);
    }
}
