/* VMM and sharing, through the raw driver. */
#include "support/gpu.h"

#include <fcntl.h>
#include <sys/syscall.h>

static const CUmemAllocationProp shareable = {
    .type = CU_MEM_ALLOCATION_TYPE_PINNED,
    .requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
    .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0},
};
static const CUmemAccessDesc read_write = {{CU_MEM_LOCATION_TYPE_DEVICE, 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};

static void *as_pointer(uintptr_t number)
{
    return (void *)number; /* NOLINT(performance-no-int-to-ptr) */
}

TEST(a_mapping_takes_the_whole_allocation_and_starts_with_no_access)
{
    CUdeviceptr base;
    CUmemGenericAllocationHandle memory;
    RAW(SUCCESS, cuMemAddressReserve(&base, 6 * GRANULE, 0, 0, 0));
    RAW(SUCCESS, cuMemCreate(&memory, 2 * GRANULE, &shareable, 0));
    RAW(ERROR_NOT_SUPPORTED, cuMemMap(base, GRANULE, 0, memory, 0));
    RAW(ERROR_NOT_SUPPORTED, cuMemMap(base, 3 * GRANULE, 0, memory, 0));
    RAW(SUCCESS, cuMemMap(base, 2 * GRANULE, 0, memory, 0));
    RAW(SUCCESS, cuMemMap(base + 4 * GRANULE, 2 * GRANULE, 0, memory, 0));
    RAW(ERROR_INVALID_VALUE, cuMemMap(base, 2 * GRANULE, 0, memory, 0));
    RAW(SUCCESS, cuMemRelease(memory));
    RAW(ERROR_INVALID_VALUE, cuMemsetD8Async(base, 0, 4, native_of(stream)));
    RAW(SUCCESS, cuMemSetAccess(base, 2 * GRANULE, &read_write, 1));
    RAW(ERROR_INVALID_VALUE, cuMemsetD8Async(base, 0, 3 * GRANULE, native_of(stream)));
    RAW(ERROR_INVALID_VALUE, cuMemAddressFree(base, 6 * GRANULE));
    RAW(SUCCESS, cuMemUnmap(base, 6 * GRANULE));
    RAW(SUCCESS, cuMemAddressFree(base, 6 * GRANULE));
}

TEST(an_fd_can_be_imported_but_not_passed_on)
{
    CUmemGenericAllocationHandle memory, imported;
    CUmemAllocationHandleType type = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    int fd, unrelated = open("/dev/null", O_RDONLY | O_CLOEXEC);
    RAW(ERROR_UNKNOWN, cuMemImportFromShareableHandle(&imported, as_pointer(unrelated), type));
    RAW(SUCCESS, cuMemCreate(&memory, GRANULE, &shareable, 0));
    RAW(SUCCESS, cuMemExportToShareableHandle(&fd, memory, type, 0));
    RAW(SUCCESS, cuMemImportFromShareableHandle(&imported, as_pointer(fd), type));
    MUST(close(fd) == 0 && close(unrelated) == 0);
    RAW(ERROR_INVALID_VALUE, cuMemExportToShareableHandle(&fd, imported, type, 0));
    RAW(SUCCESS, cuMemRelease(imported));
    RAW(SUCCESS, cuMemRelease(memory));
}

TEST(device_addresses_are_closed_to_the_host)
{
    int pair[2];
    socket_pair(pair);
    for (int vmm = 0; vmm <= 1; vmm++) {
        NEW(buffer, buffer, context, 4, vmm ? SHAREABLE : NULL);
        put_word(buffer, 0, 7);
        /* The kernel reads the address for us, and reports a fault where we would crash. */
        assert_int_equal(syscall(SYS_write, pair[0], address_of(buffer), 4), -1);
    }
}

TEST(a_copy_across_two_mappings_needs_a_current_context)
{
    NEW(buffer, buffer, context, 1, GPUC_DESC(gpuc_buffer_desc, .capacity = 2 * GRANULE));
    OK(gpuc_buffer_resize(buffer, 2 * GRANULE));
    CUdeviceptr seam = address_of(buffer) + GRANULE - 2;
    RAW(ERROR_INVALID_VALUE, cuMemcpyAsync(seam, (uintptr_t) "abc", 4, native_of(stream)));
    OK(gpuc_context_push(context));
    RAW(SUCCESS, cuMemcpyAsync(seam, (uintptr_t) "abc", 4, native_of(stream)));
    OK(gpuc_context_pop());
}

TEST(a_stream_cannot_write_or_wait_for_a_word_of_a_pool)
{
    for (int on_host = 0; on_host < 2; on_host++) {
        NEW(pool, pool, context, GPUC_DESC(gpuc_pool_desc, .kind = on_host ? GPUC_MEMORY_HOST_POOL : GPUC_MEMORY_POOL));
        GET(buffer, buffer, gpuc_pool_alloc, stream, pool, 4);
        put_word(buffer, 0, 1);
        RAW(ERROR_INVALID_VALUE, cuStreamWriteValue32(native_of(stream), address_of(buffer), 1, 0));
        RAW(ERROR_INVALID_VALUE, cuStreamWaitValue32(native_of(stream), address_of(buffer), 1, 0));
        FAILS(INVALID_ARGUMENT, "pool memory", gpuc_stream_write_value32(stream, buffer, 0, 1));
    }
}
