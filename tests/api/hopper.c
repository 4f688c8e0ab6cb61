/* Clusters, tensor maps and dependent launches. */
#include "support/gpu.h"

#include <math.h>

const char *reason_to_skip(void)
{
    gpuc_device_info info = {.struct_size = sizeof info};
    return gpuc_device_get_info(0, &info) == GPUC_OK && !(info.flags & GPUC_DEVICE_CLUSTERS)
               ? "needs a card with compute capability 9.0"
               : NULL;
}

TEST(blocks_of_a_cluster_share_their_memory_also_in_a_batch)
{
    enum { BINS = 16 * 1024, COUNT = 100003, ROUNDS = 4, EACH = 3 };
    gpuc_kernel histogram = kernel_named("hopper", "cluster_histogram");
    uint32_t *values = scratch(4 * COUNT), *expected = scratch(4 * BINS), *seen = scratch(4 * BINS);
    NEW(buffer, input, context, 4 * COUNT, NULL);
    NEW(buffer, bins, context, 4 * BINS, NULL);
    make_pattern(values, 4 * COUNT, 1);
    put_pattern(input, 0, 4 * COUNT, 1);
    for (int i = 0; i < COUNT; i++)
        expected[values[i] % BINS] += ROUNDS * EACH;
    for (uint32_t size = 1; size <= 16; size *= 4) {
        gpuc_launch_desc shape = *SHAPE(.block = {128}, .cluster = {size}, .shared_size = 4 * BINS / size);
        gpuc_occupancy_info fit = {.struct_size = sizeof fit};
        OK(gpuc_kernel_get_occupancy(histogram, &shape, &fit));
        MUST(fit.blocks && fit.blocks % size == 0);
        OK(gpuc_buffer_fill(stream, bins, 0, 4 * BINS, "", 1));
        for (int round = 0; round < ROUNDS; round++) {
            shape.grid[0] = size * (1 + round);
            OK(gpuc_batch_begin(stream));
            for (int i = 0; i < EACH; i++)
                OK(gpuc_launch(stream, histogram, &shape,
                               GPUC_ARGS(gpuc_arg_buffer(bins), gpuc_arg_u32(BINS / size), gpuc_arg_buffer(input),
                                         gpuc_arg_u32(COUNT))));
            OK(gpuc_batch_end(stream));
        }
        OK(gpuc_buffer_read(stream, bins, 0, seen, 4 * BINS));
        OK(gpuc_stream_sync(stream));
        MUST(memcmp(seen, expected, 4 * BINS) == 0);
    }
    INFO(batch, info, stream);
    assert_int_equal(info.hits, 3 * (ROUNDS - 2));
}

TEST(a_cluster_that_the_kernel_fixes_is_checked_too)
{
    gpuc_kernel pairs = kernel_named("hopper", "cluster_pairs");
    gpuc_buffer size = new_zero();
    gpuc_arg arg = gpuc_arg_buffer(size);
    FAILS(INVALID_ARGUMENT, "no multiple of the cluster's 2", gpuc_launch(stream, pairs, ONE_THREAD, &arg, 1));
    FAILS(INVALID_ARGUMENT, "built for 2",
          gpuc_launch(stream, pairs, SHAPE(.grid = {4}, .block = {1}, .cluster = {4}), &arg, 1));
    OK(gpuc_launch(stream, pairs, SHAPE(.grid = {4}, .block = {1}), &arg, 1));
    assert_int_equal(get_word(size, 0), 2);
    gpuc_occupancy_info fit = {.struct_size = sizeof fit};
    OK(gpuc_kernel_get_occupancy(pairs, NULL, &fit));
    MUST(fit.blocks && fit.blocks % 2 == 0);
}

TEST(dependent_launches_keep_their_results_plain_captured_and_batched)
{
    gpuc_kernel step = kernel_named("chain", "chain_overlap");
    gpuc_buffer word = new_zero();
    uint32_t expected = 0;
    for (int way = 0; way < 5; way++) {
        if (way)
            OK(way == 1 ? gpuc_capture_begin(stream) : gpuc_batch_begin(stream));
        for (uint32_t i = 1; i <= 20; i++) {
            OK(gpuc_launch(stream, step, SHAPE(.flags = GPUC_LAUNCH_PROGRAMMATIC, .grid = {1}, .block = {1}),
                           GPUC_ARGS(gpuc_arg_buffer(word), gpuc_arg_u32(i + way), gpuc_arg_i64(40000))));
            expected = STEPPED(expected, i + way);
        }
        if (way == 1) {
            GET(graph, graph, gpuc_capture_end, stream);
            NEW(exec, exec, graph, NULL);
            run_exec(exec);
        } else if (way) {
            OK(gpuc_batch_end(stream));
        }
        assert_int_equal(get_word(word, 0), expected);
    }
}

TEST(a_tensor_map_fetches_a_tile_and_keeps_its_buffer)
{
    enum { WIDTH = 50, PITCH = 64, HEIGHT = 40, TILE_X = 8, TILE_Y = 4, X = 44, Y = 37 };
    float *matrix = scratch(4 * PITCH * HEIGHT), tile[TILE_Y][TILE_X];
    for (int i = 0; i < PITCH * HEIGHT; i++)
        matrix[i] = (float)i;
    NEW(buffer, tensor, context, 4 * PITCH * HEIGHT, NULL);
    NEW(buffer, out, context, sizeof tile, NULL);
    OK(gpuc_buffer_write(stream, tensor, 0, matrix, 4 * PITCH * HEIGHT));
    NEW(tensor_map, map, tensor,
        GPUC_DESC(gpuc_tensor_map_desc, .flags = GPUC_TENSOR_MAP_FILL_NAN, .type = GPUC_TYPE_F32,
                  .extent = {WIDTH, HEIGHT}, .stride = {0, 4 * PITCH}, .tile = {TILE_X, TILE_Y}, .l2_fetch_size = 128));
    OK(gpuc_buffer_destroy(tensor));
    gpuc_kernel fetch = kernel_named("hopper", "tile_fetch");
    gpuc_arg args[] = {gpuc_arg_tensor_map(map), gpuc_arg_i32(X), gpuc_arg_i32(Y), gpuc_arg_buffer(out),
                       gpuc_arg_u32(sizeof tile)};
    NEW(graph, graph, context, NULL);
    NODE(node, launch, graph, NULL, 0, fetch, ONE_THREAD, args, 5);
    NEW(exec, exec, graph, NULL);
    for (int in_graph = 0; in_graph < 2; in_graph++) {
        OK(gpuc_buffer_fill(stream, out, 0, sizeof tile, "", 1));
        OK(in_graph ? gpuc_exec_launch(stream, exec) : gpuc_launch(stream, fetch, ONE_THREAD, args, 5));
        OK(gpuc_buffer_read(stream, out, 0, tile, sizeof tile));
        OK(gpuc_stream_sync(stream));
        for (int y = 0; y < TILE_Y; y++)
            for (int x = 0; x < TILE_X; x++)
                MUST(X + x < WIDTH && Y + y < HEIGHT ? tile[y][x] == matrix[(Y + y) * PITCH + X + x]
                                                     : isnan(tile[y][x]));
        OK(gpuc_tensor_map_destroy(in_graph ? (gpuc_tensor_map){0} : map));
    }
    FAILS(INVALID_HANDLE, "the tensor map in argument 1 was destroyed",
          gpuc_launch(stream, fetch, ONE_THREAD, args, 5));
}

TEST(only_a_programmatic_launch_starts_early_in_batches_and_built_graphs)
{
    gpuc_kernel witness = kernel_named("chain", "chain_witness");
    NEW(buffer, words, context, 16, NULL);
    for (int way = 0; way < 4; way++) {
        bool is_programmatic = way % 2, is_built = way / 2;
        const gpuc_launch_desc *shape =
            SHAPE(.flags = is_programmatic ? GPUC_LAUNCH_PROGRAMMATIC : 0, .grid = {1}, .block = {1});
#define WITNESS(i) \
    witness, shape, GPUC_ARGS(gpuc_arg_buffer(words), gpuc_arg_buffer_at(words, 4 * (i)), gpuc_arg_i64(4000000))
        for (int round = 0; round < 3 && !is_built; round++) {
            OK(gpuc_batch_begin(stream));
            OK(gpuc_buffer_fill(stream, words, 0, 4, "", 1));
            OK(gpuc_launch(stream, WITNESS(1)));
            OK(gpuc_launch(stream, WITNESS(2)));
            OK(gpuc_batch_end(stream));
        }
        if (is_built) {
            NEW(graph, graph, context, NULL);
            NODE(clear, fill, graph, NULL, 0, words, 0, 4, "", 1);
            NODE(first, launch, graph, &clear, 1, WITNESS(3));
            NODE(second, launch, graph, &first, 1, WITNESS(2));
            NEW(exec, exec, graph, NULL);
            OK(gpuc_exec_update(exec, graph));
            OK(gpuc_exec_set_launch(exec, first, WITNESS(1)));
            run_exec(exec);
        }
        assert_int_equal(get_word(words, 4), is_programmatic ? 2 : 1);
        assert_int_equal(get_word(words, 8), 2);
    }
}
