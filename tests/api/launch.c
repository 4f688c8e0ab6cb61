#include "support/gpu.h"

TEST(every_kind_of_argument_arrives)
{
    NEW(buffer, out, context, 9 * sizeof(double), NULL);
    struct {
        double real;
        int whole;
    } pair = {0.25, -8};
    double seen[9], expected[] = {-1, 4e9, -5e12, 1e19, 1.5, 1e300, 'x', 0.25, -8};
    OK(gpuc_launch(stream, kernel_named("probe", "probe_echo"), ONE_THREAD,
                   GPUC_ARGS(gpuc_arg_address(address_of(out)), gpuc_arg_i32(-1), gpuc_arg_u32(4000000000),
                             gpuc_arg_i64(-5000000000000), gpuc_arg_u64(10000000000000000000U), gpuc_arg_f32(1.5F),
                             gpuc_arg_f64(1e300), gpuc_arg_bytes("x", 1), gpuc_arg_bytes(&pair, sizeof pair))));
    memset(&pair, 0, sizeof pair);
    OK(gpuc_buffer_read(stream, out, 0, seen, sizeof seen));
    OK(gpuc_stream_sync(stream));
    assert_memory_equal(seen, expected, sizeof seen);
}

TEST(wrong_arguments_are_refused_and_nothing_runs)
{
    gpuc_kernel store = kernel_named("probe", "probe_store_late");
    NEW(buffer, buffer, context, 4, NULL);
    NEW(buffer, stale, context, 4, NULL);
    gpuc_arg out = gpuc_arg_buffer(buffer), value = gpuc_arg_u32(7), old = gpuc_arg_buffer(stale);
    OK(gpuc_buffer_destroy(stale));
    put_word(buffer, 0, 1);
    FAILS(INVALID_ARGUMENT, "probe_store_late: argument 3 is 4 bytes, the kernel takes 8",
          gpuc_launch(stream, store, ONE_THREAD, GPUC_ARGS(out, value, gpuc_arg_i32(5))));
    FAILS(INVALID_ARGUMENT, "argument 2 is 8 bytes, the kernel takes 4",
          gpuc_launch(stream, store, ONE_THREAD, GPUC_ARGS(out, out, LATE)));
    FAILS(INVALID_ARGUMENT, "2 arguments were given, the kernel takes 3",
          gpuc_launch(stream, store, ONE_THREAD, GPUC_ARGS(out, value)));
    FAILS(INVALID_ARGUMENT, "4 arguments", gpuc_launch(stream, store, ONE_THREAD, GPUC_ARGS(out, value, LATE, LATE)));
    FAILS(INVALID_HANDLE, "argument 1 was destroyed",
          gpuc_launch(stream, store, ONE_THREAD, GPUC_ARGS(old, value, LATE)));
    FAILS(INVALID_ARGUMENT, "argument 2 was not made by",
          gpuc_launch(stream, store, ONE_THREAD, GPUC_ARGS(out, {0}, LATE)));
    FAILS(INVALID_ARGUMENT, "null pointer",
          gpuc_launch(stream, store, ONE_THREAD, GPUC_ARGS(out, gpuc_arg_bytes(NULL, 4), LATE)));
    FAILS(INVALID_ARGUMENT, "`args`", gpuc_launch(stream, store, ONE_THREAD, NULL, 3));
    assert_int_equal(get_word(buffer, 0), 1);
}

TEST(an_omitted_y_or_z_is_1)
{
    NEW(buffer, out, context, 28, NULL);
    uint32_t seen[7];
    OK(gpuc_buffer_fill(stream, out, 0, sizeof seen, "", 1));
    OK(gpuc_launch(stream, kernel_named("probe", "probe_shape"),
                   SHAPE(.grid = {2, 3}, .block = {5, 0, 7}, .shared_size = 1024), GPUC_ARGS(gpuc_arg_buffer(out))));
    OK(gpuc_buffer_read(stream, out, 0, seen, sizeof seen));
    OK(gpuc_stream_sync(stream));
    assert_memory_equal(seen, ((uint32_t[]){2, 3, 1, 5, 1, 7, 210}), sizeof seen);
}

TEST(limits_of_the_device_and_the_kernel_are_named)
{
    gpuc_kernel kernel = kernel_named("probe", "probe_nothing"),
                bounded = kernel_named("probe", "_Z15probe_add_tablei");
    FAILS(INVALID_ARGUMENT, "grid[0] is 0", gpuc_launch(stream, kernel, NULL, NULL, 0));
    FAILS(INVALID_ARGUMENT, "block[0] is 0", gpuc_launch(stream, kernel, SHAPE(.grid = {1}), NULL, 0));
    FAILS(INVALID_ARGUMENT, "grid[1] is 65536, and the device allows 65535",
          gpuc_launch(stream, kernel, SHAPE(.grid = {1, 65536}, .block = {1}), NULL, 0));
    FAILS(INVALID_ARGUMENT, "block[2] is 65",
          gpuc_launch(stream, kernel, SHAPE(.grid = {1}, .block = {1, 1, 65}), NULL, 0));
    FAILS(INVALID_ARGUMENT, "2048 threads",
          gpuc_launch(stream, kernel, SHAPE(.grid = {1}, .block = {64, 32}), NULL, 0));
    FAILS(INVALID_ARGUMENT, "shared_size is 1048576",
          gpuc_launch(stream, kernel, SHAPE(.grid = {1}, .block = {1}, .shared_size = MIB), NULL, 0));
    FAILS(INVALID_ARGUMENT, "this kernel allows 128",
          gpuc_launch(stream, bounded, SHAPE(.grid = {1}, .block = {129}), GPUC_ARGS(gpuc_arg_i32(0))));
    OK(gpuc_launch(stream, kernel, SHAPE(.grid = {1}, .block = {1024}), NULL, 0));
    OK(gpuc_stream_sync(stream));
}

TEST(shared_memory_above_48_kib_needs_no_opting_in)
{
    gpuc_kernel rotate = kernel_named("rotate", "rotate_in_block");
    INFO(kernel, info, rotate);
    MUST(info.max_shared_size > 48 * KIB);
    uint32_t count = info.max_shared_size / 4, *words = scratch(info.max_shared_size);
    NEW(buffer, buffer, context, info.max_shared_size, NULL);
    make_pattern(words, info.max_shared_size, 1);
    put_pattern(buffer, 0, info.max_shared_size, 1);
    gpuc_arg args[] = {gpuc_arg_buffer(buffer), gpuc_arg_u32(count)};
    for (int round = 1; round <= 2; round++) {
        OK(gpuc_launch(stream, rotate, SHAPE(.grid = {1}, .block = {96}, .shared_size = info.max_shared_size), args,
                       2));
        assert_int_equal(get_word(buffer, 0), words[round]);
        assert_int_equal(get_word(buffer, 4 * (count - 1)), words[round - 1]);
        OK(gpuc_kernel_set_attribute(rotate, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 16));
    }
    FAILS(INVALID_ARGUMENT, "this kernel can have",
          gpuc_launch(stream, rotate, SHAPE(.grid = {1}, .block = {1}, .shared_size = info.max_shared_size + 1), args,
                      2));
}

TEST(a_cooperative_grid_syncs_and_must_fit)
{
    gpuc_kernel rotate = kernel_named("rotate", "rotate_in_grid");
    gpuc_occupancy_info fit = {.struct_size = sizeof fit};
    OK(gpuc_kernel_get_occupancy(rotate, SHAPE(.block = {64}), &fit));
    size_t size = fit.blocks * 64 * sizeof(uint32_t);
    uint32_t *words = scratch(size);
    NEW(buffer, buffer, context, size, NULL);
    make_pattern(words, size, 2);
    put_pattern(buffer, 0, size, 2);
    gpuc_arg args[] = {gpuc_arg_buffer(buffer), gpuc_arg_u32(3)};
    FAILS(INVALID_ARGUMENT, "the device runs only",
          gpuc_launch(stream, rotate, SHAPE(.flags = GPUC_LAUNCH_COOPERATIVE, .grid = {fit.blocks + 1}, .block = {64}),
                      args, 2));
    OK(gpuc_launch(stream, rotate, SHAPE(.flags = GPUC_LAUNCH_COOPERATIVE, .grid = {fit.blocks}, .block = {64}), args,
                   2));
    assert_int_equal(get_word(buffer, 4 * 63), words[66]);
    assert_int_equal(get_word(buffer, size - 4), words[2]);
}

TEST(occupancy_picks_a_block_and_follows_shared_memory)
{
    gpuc_kernel rotate = kernel_named("rotate", "rotate_in_block"),
                bounded = kernel_named("probe", "_Z15probe_add_tablei");
    INFO(device, device, 0);
    INFO(kernel, info, rotate);
    gpuc_occupancy_info fit = {.struct_size = sizeof fit};
    OK(gpuc_kernel_get_occupancy(bounded, NULL, &fit));
    MUST(fit.block_threads >= 32 && fit.block_threads <= 128 && fit.blocks_per_multiprocessor > 1);
    assert_int_equal(fit.blocks, fit.blocks_per_multiprocessor * device.multiprocessors);
    OK(gpuc_kernel_get_occupancy(rotate, SHAPE(.block = {8, 4}, .shared_size = info.max_shared_size), &fit));
    MUST(fit.block_threads == 32 && fit.blocks_per_multiprocessor == 1);
    FAILS(INVALID_ARGUMENT, "this kernel allows 128", gpuc_kernel_get_occupancy(bounded, SHAPE(.block = {256}), &fit));
}

TEST(attributes_of_a_kernel_go_by_number)
{
    gpuc_kernel kernel = kernel_named("probe", "probe_nothing");
    int value;
    OK(gpuc_kernel_set_cache_preference(kernel, GPUC_CACHE_PREFER_L1));
    OK(gpuc_kernel_set_attribute(kernel, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, 50));
    OK(gpuc_kernel_get_attribute(kernel, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, &value));
    assert_int_equal(value, 50);
    FAILS(NOT_SUPPORTED, "does not know kernel attribute 9999", gpuc_kernel_get_attribute(kernel, 9999, &value));
    FAILS(INVALID_ARGUMENT, "read-only", gpuc_kernel_set_attribute(kernel, CU_FUNC_ATTRIBUTE_NUM_REGS, 1));
    FAILS(INVALID_ARGUMENT, "gpuc_cache_preference", gpuc_kernel_set_cache_preference(kernel, 4));
}

/* A capture shows what the driver was really given. */
static CUlaunchAttributeValue captured_attribute(gpuc_kernel kernel, const gpuc_launch_desc *desc,
                                                 CUlaunchAttributeID id)
{
    OK(gpuc_capture_begin(stream));
    OK(gpuc_launch(stream, kernel, desc, NULL, 0));
    GET(graph, graph, gpuc_capture_end, stream);
    CUgraph native;
    CUgraphNode node;
    CUlaunchAttributeValue value = {0};
    OK(gpuc_graph_get_native(graph, &native));
    RAW(SUCCESS, cuGraphGetNodes(native, &node, &(size_t){1}));
    RAW(SUCCESS, cuGraphKernelNodeGetAttribute(node, id, &value));
    return value;
}

#define WITH(...) SHAPE(.grid = {1}, .block = {1}, __VA_ARGS__)

TEST(options_reach_the_driver)
{
    gpuc_kernel kernel = kernel_named("probe", "probe_nothing");
    NEW(buffer, hot, context, MIB, NULL);
    gpuc_launch_attribute raw_priority = {CU_LAUNCH_ATTRIBUTE_PRIORITY, {(uint32_t)-1}};
    assert_int_equal(captured_attribute(kernel, WITH(.priority = -2), CU_LAUNCH_ATTRIBUTE_PRIORITY).priority, -2);
    assert_int_equal(captured_attribute(kernel, WITH(.attribute_count = 1, .attributes = &raw_priority),
                                        CU_LAUNCH_ATTRIBUTE_PRIORITY)
                         .priority,
                     -1);
    CUaccessPolicyWindow window =
        captured_attribute(kernel, WITH(.l2_window = hot), CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW).accessPolicyWindow;
    MUST((uintptr_t)window.base_ptr == address_of(hot) && window.num_bytes == MIB && window.hitRatio == 1);

    INFO(device, device, 0);
    if (device.compute_major >= 9)
        assert_int_equal(
            captured_attribute(kernel, WITH(.flags = GPUC_LAUNCH_REMOTE_DOMAIN), CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN)
                .memSyncDomain,
            CU_LAUNCH_MEM_SYNC_DOMAIN_REMOTE);
    else
        FAILS(NOT_SUPPORTED, "needs compute capability 9.0",
              gpuc_launch(stream, kernel, WITH(.flags = GPUC_LAUNCH_REMOTE_DOMAIN), NULL, 0));
}

TEST(wrong_options_are_named)
{
    gpuc_kernel kernel = kernel_named("probe", "probe_nothing");
    NEW(buffer, hot, context, 4, NULL);
    gpuc_launch_attribute priority = {CU_LAUNCH_ATTRIBUTE_PRIORITY, {0}};
#define REFUSED(status, words, ...) FAILS(status, words, gpuc_launch(stream, kernel, WITH(__VA_ARGS__), NULL, 0))
    REFUSED(INVALID_ARGUMENT, "attribute 8 is set twice", .priority = -1, .attribute_count = 1,
            .attributes = &priority);
    REFUSED(INVALID_ARGUMENT, "`attributes`", .attribute_count = 1);
    REFUSED(LIMIT, "the limit is 16", .attribute_count = 17, .attributes = &priority);
    REFUSED(INVALID_ARGUMENT, "hit_ratio is 2", .l2_window = hot, .l2_hit_ratio = 2);
    REFUSED(INVALID_ARGUMENT, "grid[0] is 1, which is no multiple of the cluster's 2", .cluster = {2});
    REFUSED(INVALID_ARGUMENT, "cluster[0] is 0", .cluster = {0, 1});
    FAILS(INVALID_ARGUMENT, "a cluster has 32 blocks",
          gpuc_launch(stream, kernel, SHAPE(.grid = {8, 4}, .block = {1}, .cluster = {8, 4}), NULL, 0));
    INFO(device, device, 0);
    if (!(device.flags & GPUC_DEVICE_CLUSTERS))
        REFUSED(NOT_SUPPORTED, "clusters, which need compute capability 9.0", .cluster = {1});
}

TEST(a_wrong_tensor_map_names_the_field)
{
    NEW(buffer, buffer, context, 64 * KIB, NULL);
    GET(buffer, askew, gpuc_buffer_slice, buffer, 8, KIB);
    gpuc_tensor_map map;
#define BAD_MAP(status, words, memory, ...) \
    FAILS(status, words, gpuc_tensor_map_create(memory, GPUC_DESC(gpuc_tensor_map_desc, __VA_ARGS__), &map))
#define FLOATS .type = GPUC_TYPE_F32, .tile = {16, 4}
    BAD_MAP(INVALID_ARGUMENT, "type 0", buffer, .extent = {16});
    BAD_MAP(INVALID_ARGUMENT, "extent[0] is 0", buffer, FLOATS);
    BAD_MAP(INVALID_ARGUMENT, "stride[1] is 68 bytes, and must be a multiple of 16", buffer, FLOATS, .extent = {17, 4});
    BAD_MAP(INVALID_ARGUMENT, "stride[0] is 8", buffer, FLOATS, .extent = {16, 4}, .stride = {8});
    BAD_MAP(INVALID_ARGUMENT, "extent[1] is 0", buffer, FLOATS, .extent = {16, 0, 4});
    BAD_MAP(INVALID_ARGUMENT, "step[1] is 9", buffer, FLOATS, .extent = {16, 4}, .step = {1, 9});
    BAD_MAP(INVALID_ARGUMENT, "aligned to 16", askew, FLOATS, .extent = {16, 4});
    BAD_MAP(INVALID_ARGUMENT, "more than the swizzle's 32", buffer, FLOATS, .extent = {16, 4}, .swizzle = 32);
    BAD_MAP(INVALID_ARGUMENT, "swizzle is 48", buffer, FLOATS, .extent = {16, 4}, .swizzle = 48);
    BAD_MAP(INVALID_ARGUMENT, "rank of 3", buffer, FLOATS, .extent = {16, 4}, .interleave = 16);
    BAD_MAP(INVALID_ARGUMENT, "tile[0] comes to 8 bytes", buffer, .type = GPUC_TYPE_U8, .extent = {16}, .tile = {8});
    BAD_MAP(INVALID_ARGUMENT, "tile[0] is 512", buffer, .type = GPUC_TYPE_U8, .extent = {16}, .tile = {512});
    BAD_MAP(INVALID_ARGUMENT, "floating-point", buffer, .flags = GPUC_TENSOR_MAP_FILL_NAN, .type = GPUC_TYPE_U8,
            .extent = {16}, .tile = {16});
    BAD_MAP(OUT_OF_BOUNDS, "66048 bytes", buffer, FLOATS, .extent = {128, 129});
    INFO(device, device, 0);
    if (!(device.flags & GPUC_DEVICE_TENSOR_MAPS))
        BAD_MAP(NOT_SUPPORTED, "tensor maps, which need", buffer, FLOATS, .extent = {128, 128});
}

TEST(a_buffer_argument_takes_an_offset_of_any_size)
{
    gpuc_kernel step = kernel_named("chain", "chain_step");
    const size_t far = 5 * KIB * MIB;
    NEW(range, range, context, far + GRANULE, NULL);
    NEW(physical, physical, context, GRANULE, NULL);
    NEW(mapping, mapping, range, far, physical, NULL);
    GET(buffer, all, gpuc_range_slice, range, 0, far + 8);
    put_word(all, far + 4, 1);
    OK(gpuc_launch(stream, step, ONE_THREAD, GPUC_ARGS(gpuc_arg_buffer_at(all, far + 4), gpuc_arg_u32(2))));
    assert_int_equal(get_word(all, far + 4), STEPPED(1, 2));
    FAILS(OUT_OF_BOUNDS, "argument 1 reaches to byte 5368709129",
          gpuc_launch(stream, step, ONE_THREAD, GPUC_ARGS(gpuc_arg_buffer_at(all, far + 9), gpuc_arg_u32(2))));
    FAILS(OUT_OF_BOUNDS, "argument 1 reaches",
          gpuc_launch(stream, step, ONE_THREAD, GPUC_ARGS(gpuc_arg_buffer_at(all, (size_t)1 << 56), gpuc_arg_u32(2))));
}
