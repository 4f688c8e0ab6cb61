#include "support/gpu.h"

#define ELASTIC(...) GPUC_DESC(gpuc_buffer_desc, .capacity = __VA_ARGS__)

static size_t resident_of(gpuc_buffer buffer)
{
    INFO(buffer, info, buffer);
    return info.resident;
}

TEST(it_grows_and_shrinks_in_place_and_holds_only_what_it_needs)
{
    size_t before = free_memory();
    NEW(buffer, buffer, context, 0, ELASTIC(1024 * MIB));
    gpuc_address address = address_of(buffer);
    assert_int_equal(resident_of(buffer), 0);
    OK(gpuc_buffer_resize(buffer, 5 * MIB));
    put_pattern(buffer, 0, 5 * MIB, 1);
    OK(gpuc_buffer_resize(buffer, 64 * MIB));
    expect_pattern(buffer, 0, 5 * MIB, 1);
    assert_in_range(before - free_memory(), 64 * MIB, 64 * MIB + PAGE_TABLES);
    GET(buffer, tail, gpuc_buffer_slice, buffer, 60 * MIB, 4);

    OK(gpuc_buffer_resize(buffer, MIB + 1)); /* into the middle of the first piece */
    expect_pattern(buffer, 0, MIB + 1, 1);
    MUST(address_of(buffer) == address && resident_of(buffer) == GRANULE &&
         free_memory() >= before - GRANULE - PAGE_TABLES);
    FAILS(OUT_OF_BOUNDS, "which has 1048577", gpuc_buffer_write(stream, buffer, MIB, "xx", 2));
    FAILS(INVALID_STATE, "shrank", gpuc_buffer_write(stream, tail, 0, "x", 1));
    FAILS(OUT_OF_BOUNDS, "capacity, 1073741824", gpuc_buffer_resize(buffer, 1024 * MIB + 1));
    FAILS(INVALID_ARGUMENT, "not a slice", gpuc_buffer_resize(tail, 1));
    FAILS(INVALID_ARGUMENT, "give it a capacity", gpuc_buffer_resize(new_word().buffer, 1));
    FAILS(INVALID_ARGUMENT, "above the capacity", gpuc_buffer_create(context, 9, ELASTIC(8), &tail));
}

TEST(a_step_rounds_what_it_holds_but_not_past_the_capacity)
{
    NEW(buffer, buffer, context, 1, ELASTIC(11 * MIB, .step = 7 * MIB));
    assert_int_equal(resident_of(buffer), 8 * MIB);
    OK(gpuc_buffer_resize(buffer, 9 * MIB));
    assert_int_equal(resident_of(buffer), 12 * MIB);
}

TEST(it_sleeps_and_wakes_at_the_same_address)
{
    gpuc_kernel kernel = kernel_named("probe", "probe_copy_late");
    struct word result = new_word();
    size_t before = free_memory();
    NEW(buffer, buffer, context, 3 * MIB, ELASTIC(64 * MIB, .flags = GPUC_MEMORY_SHAREABLE));
    GET(buffer, slice, gpuc_buffer_slice, buffer, 0, 4);
    OK(gpuc_buffer_resize(buffer, 9 * MIB));
    expect_bytes(buffer, 0, 9 * MIB, 0);
    put_pattern(buffer, 0, 9 * MIB, 1);
    OK(gpuc_buffer_sleep(buffer, GPUC_SLEEP_KEEP));
    MUST(resident_of(buffer) == 0 && free_memory() >= before - PAGE_TABLES);
    FAILS(INVALID_STATE, "asleep", gpuc_buffer_fill(stream, slice, 0, 4, "", 1));
    FAILS(INVALID_STATE, "argument 2 is a slice of a buffer that is asleep",
          gpuc_launch(stream, kernel, ONE_THREAD,
                      GPUC_ARGS(gpuc_arg_buffer(result.buffer), gpuc_arg_buffer(slice), LATE)));
    FAILS(INVALID_STATE, "asleep", gpuc_buffer_resize(buffer, 1));
    OK(gpuc_buffer_sleep(buffer, GPUC_SLEEP_KEEP));
    INFO(buffer, info, slice);
    assert_int_equal(info.flags, GPUC_MEMORY_SHAREABLE | GPUC_BUFFER_ASLEEP);
    OK(gpuc_buffer_wake(buffer));
    OK(gpuc_buffer_wake(buffer));
    expect_pattern(slice, 0, 4, 1);
    expect_pattern(buffer, 0, 9 * MIB, 1);
    OK(gpuc_buffer_sleep(buffer, GPUC_SLEEP_KEEP));
    OK(gpuc_buffer_sleep(buffer, GPUC_SLEEP_DROP));
    OK(gpuc_buffer_wake(buffer));
    expect_bytes(buffer, 0, 9 * MIB, 0);
    OK(gpuc_buffer_sleep(buffer, GPUC_SLEEP_KEEP)); /* and is destroyed in its sleep */
}

TEST(giving_memory_back_waits_for_a_running_kernel)
{
    gpuc_kernel kernel = kernel_named("probe", "probe_copy_late");
    for (int way = 0; way < 3; way++) {
        struct word result = new_word();
        NEW(buffer, buffer, context, 2 * GRANULE, ELASTIC(8 * MIB));
        GET(buffer, tail, gpuc_buffer_slice, buffer, GRANULE, 4);
        put_word(tail, 0, 7);
        copy_late(kernel, result, tail);
        OK(gpuc_buffer_destroy(tail));
        OK(way == 0   ? gpuc_buffer_resize(buffer, 1)
           : way == 1 ? gpuc_buffer_sleep(buffer, GPUC_SLEEP_DROP)
                      : gpuc_buffer_destroy(buffer));
        assert_int_equal(*result.value, 7);
    }
}

TEST(growing_does_not_wait)
{
    NEW(buffer, buffer, context, 1, ELASTIC(8 * MIB, .flags = GPUC_MEMORY_SHAREABLE));
    struct word gate = park(stream);
    gpuc_status status = gpuc_buffer_resize(buffer, 8 * MIB);
    *gate.value = 1;
    OK(status);
    expect_bytes(buffer, 0, 8 * MIB, 0);
}

/* Takes all the device's memory, to the last granule. */
static void take_the_rest(gpuc_buffer hog)
{
    size_t size = 0;
    for (size_t bite = free_memory() / GRANULE * GRANULE; bite; bite = bite / 2 / GRANULE * GRANULE)
        while (gpuc_buffer_resize(hog, size + bite) == GPUC_OK)
            size += bite;
    assert_int_equal(gpuc_error_peek(), GPUC_ERROR_OUT_OF_MEMORY);
}

TEST(out_of_memory_loses_nothing_and_a_retry_works)
{
    NEW(buffer, buffer, context, 16 * MIB, ELASTIC(256 * MIB));
    NEW(buffer, hog, context, 0, ELASTIC(MIB << 20));
    put_pattern(buffer, 0, 16 * MIB, 1);
    take_the_rest(hog);
    FAILS(OUT_OF_MEMORY, "no room", gpuc_buffer_resize(buffer, 64 * MIB));
    expect_pattern(buffer, 0, 16 * MIB, 1);
    OK(gpuc_buffer_resize(buffer, 12 * MIB)); /* there is no room for a smaller piece, and that is no failure */
    MUST(resident_of(buffer) == 16 * MIB && warnings == 1);
    warnings = 0;

    OK(gpuc_buffer_resize(hog, 0));
    OK(gpuc_buffer_sleep(buffer, GPUC_SLEEP_KEEP));
    take_the_rest(hog);
    FAILS(OUT_OF_MEMORY, "no room", gpuc_buffer_wake(buffer));
    begin_capture(native_of(stream));
    OK(gpuc_buffer_resize(hog, 0));
    MUST(end_capture(native_of(stream)));
    OK(gpuc_buffer_wake(buffer));
    OK(gpuc_buffer_resize(buffer, 64 * MIB));
    expect_pattern(buffer, 0, 12 * MIB, 1);
}

TEST(cycling_through_five_times_the_card_leaks_nothing)
{
    size_t before = free_memory(), size = before / 4 / GRANULE * GRANULE;
    for (int round = 0; round < 10; round++) {
        NEW(buffer, buffer, context, size / 2, ELASTIC(size));
        OK(gpuc_buffer_resize(buffer, size));
        put_word(buffer, size - 4, 7);
        OK(gpuc_buffer_sleep(buffer, GPUC_SLEEP_DROP));
        OK(gpuc_buffer_wake(buffer));
        OK(gpuc_buffer_resize(buffer, GRANULE));
        OK(gpuc_buffer_destroy(buffer));
    }
    assert_int_equal(free_memory(), before);
}
