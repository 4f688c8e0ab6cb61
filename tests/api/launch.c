#include "support/gpu.h"

#define SHAPE(...) GPUC_DESC(gpuc_launch_desc, __VA_ARGS__)

TEST(every_kind_of_argument_arrives)
{
    NEW(buffer, out, context, 9 * sizeof(double), NULL);
    struct {
        double real;
        int whole;
    } pair = {0.25, -8};
    double seen[9], expected[] = {-1, 4e9, -5e12, 1e19, 1.5, 1e300, 'x', 0.25, -8};
    OK(gpuc_launch(stream, kernel_named("probe", "probe_echo"), ONE_THREAD,
                   ARGS(gpuc_arg_address(address_of(out)), gpuc_arg_i32(-1), gpuc_arg_u32(4000000000),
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
          gpuc_launch(stream, store, ONE_THREAD, ARGS(out, value, gpuc_arg_i32(5))));
    FAILS(INVALID_ARGUMENT, "argument 2 is 8 bytes, the kernel takes 4",
          gpuc_launch(stream, store, ONE_THREAD, ARGS(out, out, LATE)));
    FAILS(INVALID_ARGUMENT, "2 arguments were given, the kernel takes 3",
          gpuc_launch(stream, store, ONE_THREAD, ARGS(out, value)));
    FAILS(INVALID_ARGUMENT, "4 arguments", gpuc_launch(stream, store, ONE_THREAD, ARGS(out, value, LATE, LATE)));
    FAILS(INVALID_HANDLE, "argument 1 was destroyed", gpuc_launch(stream, store, ONE_THREAD, ARGS(old, value, LATE)));
    FAILS(INVALID_ARGUMENT, "argument 2 was not made by", gpuc_launch(stream, store, ONE_THREAD, ARGS(out, {0}, LATE)));
    FAILS(INVALID_ARGUMENT, "null pointer",
          gpuc_launch(stream, store, ONE_THREAD, ARGS(out, gpuc_arg_bytes(NULL, 4), LATE)));
    FAILS(INVALID_ARGUMENT, "`args`", gpuc_launch(stream, store, ONE_THREAD, NULL, 3));
    assert_int_equal(get_word(buffer, 0), 1);
}

TEST(an_omitted_y_or_z_is_1)
{
    NEW(buffer, out, context, 28, NULL);
    uint32_t seen[7];
    OK(gpuc_buffer_fill(stream, out, 0, "", 1, sizeof seen));
    OK(gpuc_launch(stream, kernel_named("probe", "probe_shape"),
                   SHAPE(.grid = {2, 3}, .block = {5, 0, 7}, .shared_size = 1024), ARGS(gpuc_arg_buffer(out))));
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
          gpuc_launch(stream, bounded, SHAPE(.grid = {1}, .block = {129}), ARGS(gpuc_arg_i32(0))));
    OK(gpuc_launch(stream, kernel, SHAPE(.grid = {1}, .block = {1024}), NULL, 0));
    OK(gpuc_stream_sync(stream));
}
