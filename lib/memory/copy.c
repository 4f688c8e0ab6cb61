/* Copies and fills on a stream. */
#include "memory/copy.h"

#include "core/stream_api.h"
#include "memory/pointer.h"

#include <errno.h>
#include <sys/uio.h>

/* Of a handle that has been checked. Null outside a batch, where nothing needs it. */
static const struct gp_buffer *for_batch(const struct gp_stream *stream, gpuc_buffer handle)
{
    const struct gp_slot *slot = stream->is_in_batch ? gp_handle_find(handle.id, GP_BUFFER) : NULL;
    return slot ? slot->object : NULL;
}

gpuc_status gp_transfer_submit(struct gp_submission *work, struct gp_transfer rest, const struct gp_buffer *to,
                               const struct gp_buffer *from)
{
    work->traits |= rest.is_on_host ? GP_MAY_BLOCK : 0;
    while (rest.size) {
        struct gp_transfer part;
        TRY(gp_transfer_take_part(work->context, &rest, &part));
        if (work->stream->is_in_batch && gp_batch_record_transfer(work, &part, to, from))
            continue;
        TRY(gp_submit_prepare(work));
        TRY(gp_transfer_queue(work->context, work->native, &part));
    }
    return GPUC_OK;
}

static gpuc_status submit_copy(struct gp_submission *work, CUdeviceptr to, CUdeviceptr from, size_t size, uint8_t cuts)
{
    TRY(gp_check_apart(to, from, size));
    return gp_transfer_submit(work, (struct gp_transfer){.to = to, .from = from, .size = size, .cuts = cuts}, NULL,
                              NULL);
}

gpuc_status gp_refuse_captured_pageable(struct gp_submission *work, CUdeviceptr address)
{
    bool is_captured = false;
    TRY(gp_submit_is_captured(work, &is_captured));
    if (!is_captured)
        return GPUC_OK;
    struct gp_pointer pointer;
    TRY(gp_pointer_describe(work->context, address, &pointer));
    CHECK(pointer.kind != GPUC_MEMORY_PAGEABLE, GPUC_ERROR_CAPTURE,
          "cannot capture a copy of pageable memory, at %#llx, which each run would use long after this call; use a "
          "pinned buffer, or pin it with gpuc_buffer_register()",
          address);
    return GPUC_OK;
}

gpuc_status gp_copy(struct gp_stream *stream, CUdeviceptr to, CUdeviceptr from, size_t size, uint8_t cuts)
{
    SUBMISSION(work);
    TRY(gp_submit_begin(&work, stream, GP_TRANSFER_TRAITS, "copy on"));
    return submit_copy(&work, to, from, size, cuts);
}

gpuc_status gp_copy_now(struct gp_context *context, CUdeviceptr to, CUdeviceptr from, size_t size)
{
    OWNED(struct gp_stream) stream = NULL;
    TRY(gp_stream_create(context, &stream));
    TRY(gp_copy(stream, to, from, size, 0));
    return gp_stream_finish(stream);
}

/* These two are never recorded, as the driver reads or writes pageable memory during the call. */
gpuc_status gpuc_buffer_write(gpuc_stream stream_handle, gpuc_buffer handle, size_t offset, const void *data,
                              size_t size)
{
    RESOLVE(stream, stream, stream_handle);
    RESOLVE(buffer, buffer, handle);
    REQUIRE(data || !size, "`data` is a null pointer");
    bool may_block = size > GP_SMALL_UPLOAD || gp_buffer_is_on_host(buffer);
    SUBMISSION(work);
    TRY(gp_submit_begin(&work, stream, GP_TRANSFER_TRAITS | (may_block ? GP_MAY_BLOCK : 0), "copy on"));
    TRY(gp_buffer_use(buffer, &work, GP_WRITE, offset, size, "buffer"));
    if (size)
        TRY(gp_refuse_captured_pageable(&work, (uintptr_t)data));
    return submit_copy(&work, buffer->address + offset, (uintptr_t)data, size, gp_copy_cuts(buffer, NULL));
}

gpuc_status gpuc_buffer_read(gpuc_stream stream_handle, gpuc_buffer handle, size_t offset, void *data, size_t size)
{
    RESOLVE(stream, stream, stream_handle);
    RESOLVE(buffer, buffer, handle);
    REQUIRE(data || !size, "`data` is a null pointer");
    SUBMISSION(work);
    TRY(gp_submit_begin(&work, stream, GP_TRANSFER_TRAITS | GP_MAY_BLOCK, "copy on"));
    TRY(gp_buffer_use(buffer, &work, GP_READ, offset, size, "buffer"));
    if (size)
        TRY(gp_refuse_captured_pageable(&work, (uintptr_t)data));
    return submit_copy(&work, (uintptr_t)data, buffer->address + offset, size, gp_copy_cuts(NULL, buffer));
}

gpuc_status gpuc_buffer_copy(gpuc_stream handle, gpuc_buffer to, size_t to_offset, gpuc_buffer from, size_t from_offset,
                             size_t size)
{
    RESOLVE(stream, stream, handle);
    SUBMISSION(work);
    TRY(gp_submit_begin(&work, stream, GP_TRANSFER_TRAITS | GP_RECORDABLE, "copy on"));
    struct gp_transfer copy;
    TRY(gp_copy_check(&work, to, to_offset, from, from_offset, size, &copy));
    return gp_transfer_submit(&work, copy, for_batch(stream, to), for_batch(stream, from));
}

/* The driver knows as little of a graph's allocation, until the graph runs, as of pageable memory. */
static bool is_beyond_cpu(CUdeviceptr address)
{
    char byte;
    const struct iovec here = {&byte, 1}, there = {gp_as_pointer(address), 1};
    return process_vm_readv(getpid(), &here, 1, &there, 1, 0) < 0 && errno == EFAULT;
}

gpuc_status gpuc_address_copy(gpuc_stream handle, gpuc_address to, gpuc_address from, size_t size)
{
    RESOLVE(stream, stream, handle);
    REQUIRE((to && from) || !size, "the %s address is 0", to ? "source" : "destination");
    SUBMISSION(work);
    TRY(gp_submit_begin(&work, stream, GP_TRANSFER_TRAITS | GP_MAY_BLOCK, "copy on"));
    bool is_captured = false;
    if (size)
        TRY(gp_submit_is_captured(&work, &is_captured));
    if (is_captured && !is_beyond_cpu(to))
        TRY(gp_refuse_captured_pageable(&work, to));
    if (is_captured && !is_beyond_cpu(from))
        TRY(gp_refuse_captured_pageable(&work, from));
    return submit_copy(&work, to, from, size, 0);
}

gpuc_status gpuc_buffer_fill(gpuc_stream handle, gpuc_buffer buffer, size_t offset, size_t size, const void *pattern,
                             size_t pattern_size)
{
    RESOLVE(stream, stream, handle);
    SUBMISSION(work);
    TRY(gp_submit_begin(&work, stream, GP_TRANSFER_TRAITS | GP_RECORDABLE, "fill on"));
    struct gp_transfer fill;
    TRY(gp_fill_check(&work, buffer, offset, size, pattern, pattern_size, &fill));
    return gp_transfer_submit(&work, fill, for_batch(stream, buffer), NULL);
}
