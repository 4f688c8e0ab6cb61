#include "core/scope.h"
#include "memory/exports.h"
#include "memory/physical.h"

#include <gpuc/peer.h>

gpuc_status gpuc_buffer_export_dma_buf(gpuc_buffer handle, int *fd)
{
    REQUIRE_POINTER(fd);
    *fd = -1;
    RESOLVE(buffer, buffer, handle);
    size_t size = gp_buffer_size(buffer), page = sysconf(_SC_PAGESIZE);
    CHECK(buffer->kind == GPUC_MEMORY_DEVICE || buffer->kind == GPUC_MEMORY_VMM, GPUC_ERROR_NOT_SUPPORTED,
          "a dma-buf needs GPUC_MEMORY_DEVICE or GPUC_MEMORY_VMM, and the buffer is %s", gp_kind_name(buffer->kind));
    REQUIRE(
        size && buffer->address % page == 0,
        "a dma-buf starts on a page of %zu bytes, as buffers with GPUC_MEMORY_RDMA do; this one has %zu bytes at %#llx",
        page, size, buffer->address);
    CHECK(!buffer->elastic || buffer->flags & GPUC_MEMORY_RDMA, GPUC_ERROR_NOT_SUPPORTED,
          "a buffer of this kind needs GPUC_MEMORY_RDMA, and has not got it");
    TRY(gp_buffer_check(buffer, 0, size, "buffer"));
    TRY(gp_device_require(buffer->device, CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED, "dma-buf"));
    IN_CONTEXT(buffer->context);
    TRY(gp_check_new_fd(RAW(cuMemGetHandleForAddressRange, fd, buffer->address, gp_round_up(size, page),
                            CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 0),
                        "cuMemGetHandleForAddressRange", fd));
    gp_buffer_note_shared(buffer);
    return GPUC_OK;
}
