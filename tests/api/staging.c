#include "support/gpu.h"

#include <sched.h>

#define STAGING(...) GPUC_DESC(gpuc_staging_desc, __VA_ARGS__)
#define ROOM (24 * MIB)

TEST(any_size_and_alignment_arrives_and_nothing_else_changes)
{
    NEW(buffer, buffer, context, ROOM, NULL);
    NEW(staging, roomy, context, NULL);
    NEW(staging, tight, context, STAGING(.threads = 5, .pinned_size = MIB));
    NEW(staging, alone, context, STAGING(.threads = 1));
    const gpuc_staging stagings[] = {roomy, tight, alone};
    const size_t sizes[] = {1, 63, 4097, 256 * KIB - 1, MIB - 1, MIB, 3 * MIB + 1, 8 * MIB + 127, 23 * MIB + 5};
    char *data = scratch(ROOM), *back = scratch(ROOM);
    uint64_t seed = 40;
    for (size_t i = 0; i < COUNT(stagings) * COUNT(sizes); i++) {
        size_t size = sizes[i / 3], offset = 1 + pick(&seed, 100), skew = 1 + pick(&seed, 100);
        OK(gpuc_buffer_fill(stream, buffer, 0, offset + size + 1, "\x11", 1));
        make_pattern(data + skew, size, i);
        OK(gpuc_staging_write(stream, stagings[i % 3], buffer, offset, data + skew, size));
        memset(data + skew, 0, size);
        expect_pattern(buffer, offset, size, i);
        expect_bytes(buffer, 0, offset, 0x11);
        expect_bytes(buffer, offset + size, 1, 0x11);

        memset(back, 0x22, skew + size + 1);
        OK(gpuc_staging_read(stream, stagings[i % 3], buffer, offset, back + skew, size));
        make_pattern(data, size, i);
        MUST(memcmp(back + skew, data, size) == 0 && back[skew - 1] == 0x22 && back[skew + size] == 0x22);
    }
}

TEST(copies_come_after_the_streams_earlier_work)
{
    NEW(staging, staging, context, STAGING(.threads = 4));
    gpuc_kernel store = kernel_named("probe", "probe_store_late");
    uint32_t *data = scratch(ROOM);
    for (size_t size = 4; size <= ROOM; size *= 2048) {
        NEW(buffer, buffer, context, size, NULL);
        GET(buffer, last, gpuc_buffer_slice, buffer, size - 4, 4);
        OK(gpuc_launch(stream, store, ONE_THREAD, GPUC_ARGS(gpuc_arg_buffer(last), gpuc_arg_u32(7), LATE)));
        OK(gpuc_staging_read(stream, staging, buffer, 0, data, size));
        assert_int_equal(data[size / 4 - 1]++, 7);
        OK(gpuc_launch(stream, store, ONE_THREAD, GPUC_ARGS(gpuc_arg_buffer(last), gpuc_arg_u32(9), LATE)));
        OK(gpuc_staging_write(stream, staging, buffer, 0, data, size));
        assert_int_equal(get_word(last, 0), 8);
    }
}

TEST(memory_that_is_pinned_in_whole_or_in_part_works_too)
{
    NEW(staging, staging, context, NULL);
    NEW(buffer, buffer, context, 4 * MIB, NULL);
    char *data = scratch(4 * MIB);
    GET(buffer, pinned, gpuc_buffer_register, context, data, 2 * MIB, NULL);
    for (size_t size = 2 * MIB; size <= 4 * MIB; size *= 2) {
        make_pattern(data, size, size);
        OK(gpuc_staging_write(stream, staging, buffer, 0, data, size));
        expect_pattern(buffer, 0, size, size);
        memset(data, 0, size);
        OK(gpuc_staging_read(stream, staging, buffer, 0, data, size));
        expect_pattern(pinned, 0, 2 * MIB, size);
    }
}

TEST(a_range_may_begin_or_end_in_registered_pages)
{
    NEW(staging, staging, context, NULL);
    NEW(buffer, buffer, context, 12 * MIB, NULL);
    char *data = scratch(12 * MIB);
    GET(buffer, first, gpuc_buffer_register, context, data + 4 * MIB, 2 * MIB, NULL);
    GET(buffer, second, gpuc_buffer_register, context, data + 6 * MIB, 2 * MIB, NULL);
    const size_t edges[] = {4 * MIB, 6 * MIB, 8 * MIB}, reaches[] = {1, 5000, MIB, 4 * MIB};
    for (size_t i = 0; i < COUNT(edges) * COUNT(reaches) * COUNT(reaches); i++) {
        size_t before = reaches[i % 4], size = before + reaches[i / 4 % 4];
        char *start = data + edges[i / 16] - before;
        make_pattern(start, size, i);
        OK(gpuc_staging_write(stream, staging, buffer, 0, start, size));
        memset(start, 0, size);
        OK(gpuc_staging_read(stream, staging, buffer, 0, start, size));
        MUST(has_pattern(start, size, i));
    }
}

TEST(threads_follow_the_affinity_and_pinned_memory_is_bounded)
{
    cpu_set_t all, one;
    sched_getaffinity(0, sizeof all, &all);
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    NEW(staging, confined, context, NULL);
    sched_setaffinity(0, sizeof all, &all);
    INFO(staging, info, confined);
    assert_int_equal(info.threads, 1);
    NEW(staging, many, context, STAGING(.threads = 100));
    OK(gpuc_staging_get_info(many, &info));
    MUST(info.threads == 100 && info.pinned_size <= 128 * MIB);

    NEW(buffer, buffer, context, 8, NULL);
    FAILS(OUT_OF_BOUNDS, "which has 8", gpuc_staging_write(stream, many, buffer, 4, "12345", 5));
    FAILS(INVALID_ARGUMENT, "`data`", gpuc_staging_read(stream, many, buffer, 0, NULL, 8));
    void *device_pointer;
    memcpy(&device_pointer, &(gpuc_address){address_of(buffer)}, sizeof device_pointer);
    FAILS(INVALID_ARGUMENT, "points to device memory", gpuc_staging_read(stream, many, buffer, 4, device_pointer, 4));
    FAILS(LIMIT, "limit is 256", gpuc_staging_create(context, STAGING(.threads = 257), &many));
    FAILS(INVALID_ARGUMENT, "pinned_size is 4096", gpuc_staging_create(context, STAGING(.pinned_size = 4096), &many));
}
