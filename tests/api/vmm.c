#include "support/gpu.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>

#define SHAREABLE_PHYSICAL GPUC_DESC(gpuc_physical_desc, .flags = GPUC_MEMORY_SHAREABLE)

TEST(sizes_are_rounded_and_alignment_is_honoured)
{
    size_t granularity;
    OK(gpuc_context_get_granularity(context, &granularity));
    assert_int_equal(granularity, GRANULE);
    NEW(range, range, context, GRANULE + 1, GPUC_DESC(gpuc_range_desc, .alignment = 256 * MIB));
    NEW(physical, physical, context, 1, NULL);
    INFO(range, reserved, range);
    INFO(physical, info, physical);
    MUST(reserved.size == 2 * GRANULE && reserved.address % (256 * MIB) == 0 && info.size == GRANULE &&
         info.kind == GPUC_MEMORY_VMM);

    gpuc_mapping mapping;
    FAILS(INVALID_ARGUMENT, "multiples of the granularity", gpuc_mapping_create(range, 4096, physical, NULL, &mapping));
    FAILS(OUT_OF_BOUNDS, "do not fit in the range", gpuc_mapping_create(range, 2 * GRANULE, physical, NULL, &mapping));
    FAILS(INVALID_ARGUMENT, "power of two",
          gpuc_range_create(context, 1, GPUC_DESC(gpuc_range_desc, .alignment = 3 * MIB), &range));
    FAILS(OUT_OF_ADDRESS_SPACE, "no room to reserve", gpuc_range_create(context, MIB << 30, NULL, &range));
    FAILS(OUT_OF_MEMORY, "MiB free", gpuc_physical_create(context, MIB << 20, NULL, &physical));
}

TEST(aliases_share_bytes_and_holes_are_refused)
{
    NEW(range, range, context, 4 * GRANULE, NULL);
    NEW(physical, physical, context, GRANULE, NULL);
    NEW(mapping, first, range, 0, physical, NULL);
    NEW(mapping, second, range, GRANULE, physical, NULL);
    NEW(mapping, fourth, range, 3 * GRANULE, physical, NULL);
    GET(buffer, all, gpuc_range_slice, range, 0, 4 * GRANULE);
    put_pattern(all, GRANULE - 100, 200, 1); /* across two mappings, so it wraps around the memory */
    assert_int_equal(get_word(all, 3 * GRANULE), get_word(all, GRANULE));
    expect_pattern(all, 4 * GRANULE - 100, 100, 1);

    gpuc_buffer wrapper;
    gpuc_address_info info = {.struct_size = sizeof info};
    FAILS(OUT_OF_BOUNDS, "nothing is mapped at offset 4194304", gpuc_buffer_fill(stream, all, 0, 4 * GRANULE, "", 1));
    FAILS(OUT_OF_BOUNDS, "nothing is mapped at offset 4194309",
          gpuc_buffer_write(stream, all, 2 * GRANULE + 5, "x", 1));
    FAILS(OUT_OF_BOUNDS, "reserved, but nothing", gpuc_address_get_info(context, address_of(all) + 2 * GRANULE, &info));
    FAILS(OUT_OF_BOUNDS, "reserved, but nothing", gpuc_buffer_wrap(context, address_of(all), 3 * GRANULE, &wrapper));
    GET(buffer, two, gpuc_buffer_wrap, context, address_of(all) + 8, 2 * GRANULE - 8);
    FAILS(INVALID_STATE, "offset 2097152 of the range is mapped already",
          gpuc_mapping_create(range, GRANULE, physical, NULL, &first));
}

TEST(a_slice_shows_what_is_mapped_now)
{
    NEW(range, range, context, GRANULE, NULL);
    GET(buffer, view, gpuc_range_slice, range, 0, 4);
    NEW(physical, one, context, GRANULE, NULL);
    NEW(physical, other, context, GRANULE, GPUC_DESC(gpuc_physical_desc, .kind = GPUC_MEMORY_HOST_VMM));
    for (uint32_t round = 0; round < 4; round++) {
        NEW(mapping, mapping, range, 0, round % 2 ? other : one, NULL);
        if (round >= 2)
            assert_int_equal(get_word(view, 0), round - 2);
        put_word(view, 0, round);
        OK(gpuc_mapping_destroy_nowait(mapping));
        FAILS(OUT_OF_BOUNDS, "nothing is mapped", gpuc_buffer_fill(stream, view, 0, 4, "", 1));
    }
}

TEST(memory_lives_until_its_last_mapping_and_fd_are_gone)
{
    size_t before = free_memory();
    NEW(range, range, context, 64 * MIB, NULL);
    NEW(physical, physical, context, 64 * MIB, SHAREABLE_PHYSICAL);
    NEW(mapping, mapping, range, 0, physical, NULL);
    GET(buffer, view, gpuc_range_slice, range, 0, 64 * MIB);
    int fd;
    unsigned long long native;
    OK(gpuc_physical_export(physical, &fd));
    OK(gpuc_physical_get_native(physical, &native));
    MUST(native && fcntl(fd, F_GETFD) == FD_CLOEXEC);
    OK(gpuc_physical_destroy(physical));
    expect_bytes(view, 0, 64 * MIB, 0);
    put_word(view, 8, 7);
    MUST(free_memory() <= before - 64 * MIB);
    OK(gpuc_mapping_destroy(mapping));

    GET(physical, imported, gpuc_physical_import, context, fd, 64 * MIB);
    MUST(close(fd) == 0);
    NEW(mapping, again, range, 0, imported, NULL);
    OK(gpuc_range_destroy(range));
    assert_int_equal(get_word(view, 8), 7);
    FAILS(NOT_SUPPORTED, "exported again", gpuc_physical_export(imported, &fd));
    OK(gpuc_physical_destroy(imported));
    OK(gpuc_mapping_destroy(again));
    MUST(free_memory() >= before - PAGE_TABLES);
}

TEST(bad_exports_and_imports_name_their_cause)
{
    NEW(range, range, context, 4 * GRANULE, NULL);
    NEW(physical, private, context, GRANULE, NULL);
    NEW(physical, physical, context, 2 * GRANULE, SHAREABLE_PHYSICAL);
    int fd, unrelated = open("/dev/null", O_RDONLY | O_CLOEXEC);
    FAILS(NOT_SUPPORTED, "GPUC_MEMORY_SHAREABLE", gpuc_physical_export(private, &fd));
    FAILS(INVALID_ARGUMENT, "not exported CUDA memory", gpuc_physical_import(context, unrelated, GRANULE, &private));
    close(unrelated);
    FAILS(INVALID_ARGUMENT, "is not open", gpuc_physical_import(context, -1, GRANULE, &private));
    OK(gpuc_physical_export(physical, &fd));
    for (size_t size = GRANULE; size <= 3 * GRANULE; size += 2 * GRANULE) {
        GET(physical, wrong, gpuc_physical_import, context, fd, size);
        gpuc_mapping mapping;
        FAILS(INVALID_ARGUMENT, "does not have the", gpuc_mapping_create(range, 0, wrong, NULL, &mapping));
    }
    close(fd);

    struct rlimit old, none;
    getrlimit(RLIMIT_NOFILE, &old);
    none = (struct rlimit){0, old.rlim_max};
    setrlimit(RLIMIT_NOFILE, &none);
    gpuc_status status = gpuc_physical_export(physical, &fd);
    setrlimit(RLIMIT_NOFILE, &old);
    FAILS(LIMIT, "Too many open files", status);
}

TEST(access_is_per_mapping)
{
    NEW(range, range, context, 2 * GRANULE, NULL);
    NEW(physical, physical, context, GRANULE, NULL);
    NEW(mapping, open, range, 0, physical, NULL);
    NEW(mapping, guarded, range, GRANULE, physical, GPUC_DESC(gpuc_mapping_desc, .access = GPUC_ACCESS_NONE));
    GET(buffer, all, gpuc_range_slice, range, 0, 2 * GRANULE);
    put_word(all, 0, 7);
    FAILS(NOT_PERMITTED, "no device has access at offset 2097152 of the source",
          gpuc_buffer_copy(stream, all, 4, all, GRANULE, 4));
    OK(gpuc_mapping_set_access(guarded, 0, GPUC_ACCESS_READ));
    assert_int_equal(get_word(all, GRANULE), 7);
    FAILS(NOT_PERMITTED, "device 0 may not", gpuc_buffer_fill(stream, all, GRANULE, 4, "", 1));
    OK(gpuc_mapping_set_access(guarded, 0, GPUC_ACCESS_READ_WRITE));
    put_word(all, GRANULE, 8);
    assert_int_equal(get_word(all, 0), 8);
}

TEST(one_unmap_waits_for_every_context_and_the_other_for_none)
{
    NEW(context, owner, GPUC_DESC(gpuc_context_desc, .flags = GPUC_CONTEXT_PRIVATE));
    NEW(range, range, owner, 2 * GRANULE, NULL);
    NEW(physical, physical, owner, GRANULE, NULL);
    NEW(mapping, used, range, 0, physical, NULL);
    NEW(mapping, unused, range, GRANULE, physical, NULL);
    GET(buffer, view, gpuc_range_slice, range, 0, 4);
    OK(gpuc_context_destroy(owner));
    gpuc_kernel kernel = kernel_named("probe", "probe_copy_late");
    put_word(view, 0, 7);
    struct word result = new_word(), gate = park(stream);
    copy_late(kernel, result, view);
    OK(gpuc_mapping_destroy_nowait(unused)); /* a wait would never end */
    *gate.value = 1;
    OK(gpuc_mapping_destroy(used));
    assert_int_equal(*result.value, 7);
}

static void *destroy_in_background(void *handle)
{
    gpuc_context_destroy(*(gpuc_context *)handle);
    return NULL;
}

static void *open_later(void *gate)
{
    usleep(100000);
    *(_Atomic uint32_t *)gate = 1;
    return NULL;
}

TEST(an_unmap_waits_for_a_context_that_is_being_destroyed)
{
    NEW(context, dying, GPUC_DESC(gpuc_context_desc, .flags = GPUC_CONTEXT_PRIVATE));
    NEW(stream, its_stream, dying, NULL);
    NEW(buffer, buffer, context, 4, OF_KIND(VMM));
    put_word(buffer, 0, 7);
    struct word result = new_word(), gate = park(its_stream);
    OK(gpuc_buffer_copy(its_stream, result.buffer, 0, buffer, 0, 4));
    OK(gpuc_stream_destroy(its_stream));
    pthread_t threads[2];
    pthread_create(&threads[0], NULL, destroy_in_background, &dying);
    pthread_create(&threads[1], NULL, open_later, gate.value);
    usleep(20000);
    gpuc_status status = gpuc_buffer_destroy(buffer);
    uint32_t seen = *result.value;
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
    MUST(status == GPUC_OK && seen == 7);
}

TEST(access_is_lowered_only_after_the_work_that_needs_it)
{
    gpuc_kernel copy = kernel_named("probe", "probe_copy_late");
    struct word source = new_word();
    NEW(range, range, context, GRANULE, NULL);
    NEW(physical, physical, context, GRANULE, NULL);
    NEW(mapping, mapping, range, 0, physical, NULL);
    GET(buffer, mapped, gpuc_range_slice, range, 0, 4);
    NEW(buffer, exported, context, 4, SHAREABLE);
    gpuc_descriptor descriptor;
    OK(gpuc_buffer_export(exported, &descriptor));
    GET(buffer, imported, gpuc_buffer_import, context, &descriptor);
    OK(gpuc_descriptor_close(&descriptor));
    for (uint32_t way = 0; way < 8; way++) {
        gpuc_buffer buffer = way & 1 ? imported : mapped;
        *source.value = way + 1;
        OK(way & 2 ? gpuc_batch_begin(stream) : GPUC_OK);
        OK(GPUC_LAUNCH(stream, copy, ONE_THREAD, buffer, source.buffer, LATE));
        for (int raises = 0; raises < 2; raises++) {
            gpuc_access access = raises ? GPUC_ACCESS_READ_WRITE : way & 4 ? GPUC_ACCESS_NONE : GPUC_ACCESS_READ;
            OK(way & 1 ? gpuc_buffer_set_access(imported, 0, access) : gpuc_mapping_set_access(mapping, 0, access));
            OK(way & 2 && !raises ? gpuc_batch_end(stream) : GPUC_OK);
            OK(gpuc_stream_sync(stream));
        }
        assert_int_equal(get_word(buffer, 0), way + 1);
    }
    struct word gate = park(stream); /* raising it, or leaving it, waits for nothing */
    OK(gpuc_mapping_set_access(mapping, 0, GPUC_ACCESS_READ_WRITE));
    *gate.value = 1;
}
