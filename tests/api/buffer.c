#include "support/gpu.h"

#include <fcntl.h>
#include <sys/mman.h>

enum { SIZE = 4096 + 12 };

/* Write, read, copy, fill, slice and launch, and what the driver says of the address. */
static void exercise(gpuc_buffer buffer, gpuc_memory_kind kind)
{
    INFO(buffer, info, buffer);
    MUST(info.kind == kind && info.size == SIZE && info.device == 0);
    NEW(buffer, other, context, SIZE, NULL);
    put_pattern(buffer, 0, SIZE, 1);
    OK(gpuc_buffer_copy(stream, other, 0, buffer, 0, SIZE));
    OK(gpuc_buffer_fill(stream, buffer, 0, SIZE, "\x11", 1));
    OK(gpuc_buffer_copy(stream, buffer, 3, other, 0, 1001));
    expect_pattern(buffer, 3, 1001, 1);
    expect_bytes(buffer, 1004, SIZE - 1004, 0x11);

    GET(buffer, slice, gpuc_buffer_slice, buffer, SIZE - 4, 4);
    gpuc_kernel store = kernel_named("probe", "probe_store_late");
    OK(gpuc_launch(stream, store, ONE_THREAD,
                   GPUC_ARGS(gpuc_arg_buffer(slice), gpuc_arg_u32(7), gpuc_arg_i64(2000000))));
    assert_int_equal(get_word(buffer, SIZE - 4), 7);
    uint32_t *pointer;
    if (kind <= GPUC_MEMORY_POOL) {
        FAILS(INVALID_ARGUMENT, "CPU cannot reach", gpuc_buffer_get_pointer(slice, (void **)&pointer));
    } else {
        OK(gpuc_buffer_get_pointer(slice, (void **)&pointer));
        assert_int_equal(*pointer, 7);
    }

    INFO(address, found, context, address_of(slice));
    assert_int_equal(found.kind, kind);
    MUST(found.base == address_of(buffer) && found.size >= SIZE && found.device == 0);
    GET(buffer, wrapper, gpuc_buffer_wrap, context, address_of(slice), 4);
    assert_int_equal(get_word(wrapper, 0), 7);
    OK(gpuc_buffer_destroy(wrapper));
    assert_int_equal(get_word(slice, 0), 7);
}

TEST(every_created_kind_works_alike)
{
    const struct {
        gpuc_memory_kind asked, given;
        uint32_t flags;
    } cases[] = {
        {GPUC_MEMORY_DEFAULT, GPUC_MEMORY_DEVICE, 0},
        {GPUC_MEMORY_VMM, GPUC_MEMORY_VMM, 0},
        {GPUC_MEMORY_DEFAULT, GPUC_MEMORY_VMM, GPUC_MEMORY_SHAREABLE},
        {GPUC_MEMORY_DEFAULT, GPUC_MEMORY_VMM, GPUC_MEMORY_COMPRESSIBLE},
        {GPUC_MEMORY_DEFAULT, GPUC_MEMORY_VMM, GPUC_MEMORY_RDMA},
        {GPUC_MEMORY_PINNED, GPUC_MEMORY_PINNED, 0},
        {GPUC_MEMORY_PINNED, GPUC_MEMORY_PINNED, GPUC_MEMORY_WRITE_COMBINED},
        {GPUC_MEMORY_HOST_VMM, GPUC_MEMORY_HOST_VMM, 0},
        {GPUC_MEMORY_HOST_VMM, GPUC_MEMORY_HOST_VMM, GPUC_MEMORY_SHAREABLE},
        {GPUC_MEMORY_MANAGED, GPUC_MEMORY_MANAGED, 0},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        NEW(buffer, buffer, context, SIZE,
            GPUC_DESC(gpuc_buffer_desc, .kind = cases[i].asked, .flags = cases[i].flags));
        INFO(buffer, info, buffer);
        assert_int_equal(info.flags, cases[i].flags);
        if (cases[i].flags & GPUC_MEMORY_SHAREABLE)
            expect_bytes(buffer, 0, SIZE, 0);
        exercise(buffer, cases[i].given);
    }
    NEW(buffer, near, context, SIZE, OF_KIND(HOST_VMM, .numa_node = GPUC_NUMA_NODE(0)));
    exercise(near, GPUC_MEMORY_HOST_VMM);
}

TEST(pooled_and_registered_memory_works_alike)
{
    for (uint32_t *kind = (uint32_t[]){GPUC_MEMORY_POOL, GPUC_MEMORY_HOST_POOL, 0}; *kind; kind++) {
        NEW(pool, pool, context, GPUC_DESC(gpuc_pool_desc, .kind = *kind));
        GET(buffer, buffer, gpuc_pool_alloc, stream, pool, SIZE);
        exercise(buffer, *kind);
    }
    char *memory = (char *)scratch(SIZE + 4) + 4;
    GET(buffer, registered, gpuc_buffer_register, context, memory, SIZE, NULL);
    exercise(registered, GPUC_MEMORY_PINNED);
    FAILS(INVALID_STATE, "pinned already", gpuc_buffer_register(context, memory + 8, 8, NULL, &registered));
}

TEST(read_only_pages_can_be_registered_as_such)
{
    char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    make_pattern(page, 4096, 1);
    mprotect(page, 4096, PROT_READ);
    NEW(buffer, copy, context, 4096, NULL);
    GET(buffer, buffer, gpuc_buffer_register, context, page, 4096,
        GPUC_DESC(gpuc_register_desc, .flags = GPUC_MEMORY_READ_ONLY));
    OK(gpuc_buffer_copy(stream, copy, 0, buffer, 0, 4096));
    expect_pattern(copy, 0, 4096, 1);
    FAILS(NOT_PERMITTED, "read-only", gpuc_buffer_fill(stream, buffer, 0, 4, "", 1));
    FAILS(NOT_PERMITTED, "read-only", gpuc_buffer_write(stream, buffer, 0, "x", 1));
    OK(gpuc_buffer_destroy(buffer));
    munmap(page, 4096);
}

TEST(descs_that_contradict_themselves_are_refused)
{
    gpuc_buffer buffer;
    FAILS(INVALID_ARGUMENT, "goes in `flags`", gpuc_buffer_create(context, 4, OF_KIND(SHAREABLE), &buffer));
    FAILS(INVALID_ARGUMENT, "flags has bits",
          gpuc_buffer_create(context, 4, OF_KIND(DEFAULT, .flags = GPUC_MEMORY_PINNED), &buffer));
    FAILS(INVALID_ARGUMENT, "size is 0", gpuc_buffer_create(context, 0, NULL, &buffer));
    FAILS(OUT_OF_MEMORY, "negative", gpuc_buffer_create(context, -4, SHAREABLE, &buffer));
    FAILS(INVALID_ARGUMENT, "SHAREABLE does not go with GPUC_MEMORY_PINNED",
          gpuc_buffer_create(context, 4, OF_KIND(PINNED, .flags = GPUC_MEMORY_SHAREABLE), &buffer));
    FAILS(INVALID_ARGUMENT, "RDMA does not go with GPUC_MEMORY_HOST_VMM",
          gpuc_buffer_create(context, 4, OF_KIND(HOST_VMM, .flags = GPUC_MEMORY_RDMA), &buffer));
    FAILS(INVALID_ARGUMENT, "cannot grow", gpuc_buffer_create(context, 4, OF_KIND(MANAGED, .capacity = 8), &buffer));
    FAILS(INVALID_ARGUMENT, "gpuc_pool_alloc", gpuc_buffer_create(context, 4, OF_KIND(POOL), &buffer));
    FAILS(INVALID_ARGUMENT, "kind 99",
          gpuc_buffer_create(context, 4, GPUC_DESC(gpuc_buffer_desc, .kind = 99), &buffer));
    FAILS(INVALID_ARGUMENT, "NUMA node 77",
          gpuc_buffer_create(context, 4, OF_KIND(HOST_VMM, .numa_node = GPUC_NUMA_NODE(77)), &buffer));
    FAILS(INVALID_ARGUMENT, "GPUC_NUMA_NODE()",
          gpuc_buffer_create(context, 4, OF_KIND(HOST_VMM, .numa_node = 1), &buffer));
    FAILS(INVALID_ARGUMENT, "null pointer", gpuc_buffer_create(context, 4, NULL, NULL));
}

TEST(bounds_and_overflow_are_checked_and_nothing_is_touched)
{
    NEW(buffer, buffer, context, 100, NULL);
    GET(buffer, slice, gpuc_buffer_slice, buffer, 10, 20);
    char data[128] = "";
    put_pattern(buffer, 0, 100, 1);
    FAILS(OUT_OF_BOUNDS, "101 bytes at offset 0 do not fit in the buffer, which has 100",
          gpuc_buffer_write(stream, buffer, 0, data, 101));
    FAILS(OUT_OF_BOUNDS, "which has 20", gpuc_buffer_read(stream, slice, 20, data, 1));
    FAILS(OUT_OF_BOUNDS, "", gpuc_buffer_write(stream, buffer, SIZE_MAX, data, 2));
    FAILS(OUT_OF_BOUNDS, "", gpuc_buffer_fill(stream, buffer, 2, SIZE_MAX, "", 1));
    FAILS(OUT_OF_BOUNDS, "destination", gpuc_buffer_copy(stream, slice, 0, buffer, 50, 21));
    FAILS(OUT_OF_BOUNDS, "source", gpuc_buffer_copy(stream, buffer, 50, slice, 0, 21));
    FAILS(INVALID_ARGUMENT, "overlap", gpuc_buffer_copy(stream, slice, 0, buffer, 0, 11));
    FAILS(INVALID_ARGUMENT, "`data`", gpuc_buffer_write(stream, buffer, 0, NULL, 1));
    FAILS(OUT_OF_BOUNDS, "", gpuc_buffer_slice(slice, 1, SIZE_MAX, &slice));
    OK(gpuc_buffer_write(stream, buffer, 100, NULL, 0));
    expect_pattern(buffer, 0, 100, 1);
}

TEST(fills_take_patterns_of_three_sizes)
{
    NEW(buffer, buffer, context, 12, NULL);
    OK(gpuc_buffer_fill(stream, buffer, 0, 12, "abcd", 4));
    OK(gpuc_buffer_fill(stream, buffer, 2, 4, "xy", 2));
    OK(gpuc_buffer_fill(stream, buffer, 7, 3, "-", 1));
    FAILS(INVALID_ARGUMENT, "multiples of the pattern's 4", gpuc_buffer_fill(stream, buffer, 2, 4, "abcd", 4));
    FAILS(INVALID_ARGUMENT, "1, 2 or 4", gpuc_buffer_fill(stream, buffer, 0, 3, "abc", 3));
    char text[13] = "";
    OK(gpuc_address_copy(stream, (uintptr_t)text, address_of(buffer), 12));
    OK(gpuc_stream_sync(stream));
    assert_string_equal(text, "abxyxyc---cd");
}

TEST(a_slice_keeps_the_memory_and_a_destroy_waits_for_kernels)
{
    gpuc_kernel kernel = kernel_named("probe", "probe_copy_late");
    for (uint32_t *kind = (uint32_t[]){GPUC_MEMORY_DEVICE, GPUC_MEMORY_VMM, GPUC_MEMORY_PINNED, 0}; *kind; kind++) {
        struct word result = new_word();
        NEW(buffer, buffer, context, 64, GPUC_DESC(gpuc_buffer_desc, .kind = *kind));
        GET(buffer, outer, gpuc_buffer_slice, buffer, 8, 32);
        GET(buffer, inner, gpuc_buffer_slice, outer, 4, 4);
        put_word(buffer, 12, 7);
        OK(gpuc_buffer_destroy(buffer));
        OK(gpuc_buffer_destroy(outer));
        copy_late(kernel, result, inner);
        OK(gpuc_buffer_destroy(inner));
        assert_int_equal(*result.value, 7);
    }
}

TEST(only_real_allocations_can_be_wrapped)
{
    NEW(buffer, buffer, context, 100, NULL);
    gpuc_buffer wrapper;
    INFO(address, info, context, (uintptr_t)&wrapper);
    MUST(info.kind == GPUC_MEMORY_PAGEABLE && info.device == -1 && !info.base);
    FAILS(INVALID_ARGUMENT, "gpuc_buffer_register", gpuc_buffer_wrap(context, (uintptr_t)&wrapper, 8, &wrapper));
    FAILS(OUT_OF_BOUNDS, "ends after 60", gpuc_buffer_wrap(context, address_of(buffer) + 40, 61, &wrapper));
}

static int range_attribute(gpuc_buffer buffer, CUmem_range_attribute attribute)
{
    int value;
    OK(gpuc_stream_sync(stream));
    OK(gpuc_context_push(context));
    RAW(SUCCESS, cuMemRangeGetAttribute(&value, sizeof value, attribute, address_of(buffer), MIB));
    OK(gpuc_context_pop());
    return value;
}

TEST(managed_hints_reach_the_driver)
{
    NEW(buffer, buffer, context, MIB, OF_KIND(MANAGED));
    put_pattern(buffer, 0, MIB, 1);
    for (int device = GPUC_HOST; device <= 0; device++) {
        OK(gpuc_buffer_prefetch(stream, buffer, 0, MIB, device));
        assert_int_equal(range_attribute(buffer, CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION), device);
        OK(gpuc_buffer_advise(buffer, 0, MIB, GPUC_ADVICE_PREFERRED_LOCATION, device));
        assert_int_equal(range_attribute(buffer, CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION), device);
    }
    for (int advice = GPUC_ADVICE_READ_MOSTLY; advice <= GPUC_ADVICE_UNSET_ACCESSED_BY; advice++)
        OK(gpuc_buffer_advise(buffer, 0, MIB, advice, 0));
    assert_int_equal(range_attribute(buffer, CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION), CU_DEVICE_INVALID);
    for (int attachment = GPUC_ATTACH_STREAM; attachment <= GPUC_ATTACH_GLOBAL; attachment++)
        OK(gpuc_buffer_attach(stream, buffer, attachment));
    expect_pattern(buffer, 0, MIB, 1);

    NEW(buffer, plain, context, 4, NULL);
    GET(buffer, part, gpuc_buffer_slice, buffer, 0, 4096);
    FAILS(INVALID_ARGUMENT, "not GPUC_MEMORY_MANAGED", gpuc_buffer_prefetch(stream, plain, 0, 4, 0));
    FAILS(INVALID_ARGUMENT, "whole allocation", gpuc_buffer_attach(stream, part, GPUC_ATTACH_HOST));
    FAILS(OUT_OF_BOUNDS, "", gpuc_buffer_advise(part, 1, 4096, GPUC_ADVICE_READ_MOSTLY, 0));
}

TEST(device_memory_gives_a_dma_buf)
{
    NEW(buffer, buffer, context, SIZE, OF_KIND(VMM, .flags = GPUC_MEMORY_RDMA));
    GET(buffer, odd, gpuc_buffer_slice, buffer, 8, 8);
    int fd;
    OK(gpuc_buffer_export_dma_buf(buffer, &fd));
    MUST(fcntl(fd, F_GETFD) == FD_CLOEXEC && lseek(fd, 0, SEEK_END) >= SIZE);
    close(fd);
    FAILS(INVALID_ARGUMENT, "starts on a page", gpuc_buffer_export_dma_buf(odd, &fd));
    FAILS(NOT_SUPPORTED, "GPUC_MEMORY_PINNED", gpuc_buffer_export_dma_buf(new_word().buffer, &fd));
    assert_int_equal(fd, -1);
}

TEST(an_l2_window_is_set_and_cleared)
{
    NEW(buffer, buffer, context, MIB, NULL);
    size_t set_aside;
    CUstreamAttrValue value;
    OK(gpuc_context_set_limit(context, GPUC_LIMIT_L2_PERSISTING_SIZE, MIB));
    OK(gpuc_context_get_limit(context, GPUC_LIMIT_L2_PERSISTING_SIZE, &set_aside));
    MUST(set_aside >= MIB);
    OK(gpuc_stream_set_l2_window(stream, buffer, 0.5F));
    RAW(SUCCESS, cuStreamGetAttribute(native_of(stream), CU_STREAM_ATTRIBUTE_ACCESS_POLICY_WINDOW, &value));
    const CUaccessPolicyWindow *window = &value.accessPolicyWindow;
    MUST((uintptr_t)window->base_ptr == address_of(buffer) && window->num_bytes == MIB && window->hitRatio == 0.5F &&
         window->hitProp == CU_ACCESS_PROPERTY_PERSISTING);
    FAILS(INVALID_ARGUMENT, "from 0 to 1", gpuc_stream_set_l2_window(stream, buffer, 50));
    OK(gpuc_stream_set_l2_window(stream, (gpuc_buffer){0}, 0));
    RAW(SUCCESS, cuStreamGetAttribute(native_of(stream), CU_STREAM_ATTRIBUTE_ACCESS_POLICY_WINDOW, &value));
    assert_int_equal(window->num_bytes, 0);
    OK(gpuc_context_reset_l2(context));
    OK(gpuc_context_set_limit(context, GPUC_LIMIT_L2_PERSISTING_SIZE, 0));
}

TEST(a_destroy_waits_for_another_context_that_was_given_the_buffer)
{
    NEW(context, owner, GPUC_DESC(gpuc_context_desc, .flags = GPUC_CONTEXT_PRIVATE));
    gpuc_kernel kernel = kernel_named("probe", "probe_copy_late");
    for (uint32_t *kind = (uint32_t[]){GPUC_MEMORY_DEVICE, GPUC_MEMORY_PINNED, 0}; *kind; kind++) {
        struct word result = new_word();
        NEW(buffer, buffer, owner, 4, GPUC_DESC(gpuc_buffer_desc, .kind = *kind));
        put_word(buffer, 0, 7);
        copy_late(kernel, result, buffer);
        OK(gpuc_buffer_destroy(buffer));
        assert_int_equal(*result.value, 7);
    }
}

TEST(wrapped_host_memory_has_an_address_for_each_side_and_nothing_can_be_wrapped)
{
    NEW(buffer, combined, context, 4096, GPUC_DESC(gpuc_buffer_desc, .flags = GPUC_MEMORY_WRITE_COMBINED));
    GET(buffer, registered, gpuc_buffer_register, context, scratch(4096), 4096, NULL);
    for (int i = 0; i < 2; i++) {
        char *pointer, *again;
        OK(gpuc_buffer_get_pointer(i ? combined : registered, (void **)&pointer));
        GET(buffer, wrapped, gpuc_buffer_wrap, context, (uintptr_t)pointer + 8, 4);
        OK(gpuc_buffer_get_pointer(wrapped, (void **)&again));
        MUST(again == pointer + 8 && address_of(wrapped) == address_of(i ? combined : registered) + 8);
    }
    GET(buffer, empty, gpuc_buffer_wrap, context, 0, 0);
    FAILS(OUT_OF_BOUNDS, "which has 0", gpuc_buffer_write(stream, empty, 0, "a", 1));
}
