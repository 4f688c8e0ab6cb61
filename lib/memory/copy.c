/* Copies and fills on a stream. */
#include "memory/copy.h"

static gpuc_status queue(struct gp_stream *stream, const struct gp_transfer *transfer)
{
    if (!transfer->size)
        return GPUC_OK;
    FOR_TRANSFER(stream);
    return gp_transfer_queue(stream, transfer);
}

static gpuc_status record_or_queue(struct gp_stream *stream, const struct gp_submission *work,
                                   const struct gp_transfer *transfer)
{
    TRY(gp_submission_commit(work));
    struct gp_transfer *call = transfer->size && !work->refs ? gp_batch_queue_append(stream, transfer->head) : NULL;
    if (!call)
        return queue(stream, transfer);
    *call = *transfer;
    gp_batch_queue_commit(stream);
    return GPUC_OK;
}

gpuc_status gp_copy(struct gp_stream *stream, CUdeviceptr to, CUdeviceptr from, size_t size)
{
    TRY(gp_check_apart(to, from, size));
    return queue(stream, &(struct gp_transfer){.to = to, .from = from, .size = size});
}

static gpuc_status transfer_now(struct gp_context *context, const struct gp_transfer *transfer)
{
    OWNED(struct gp_stream) stream = NULL;
    TRY(gp_stream_create(context, &stream));
    TRY(queue(stream, transfer));
    return gp_stream_finish(stream);
}

gpuc_status gp_copy_now(struct gp_context *context, CUdeviceptr to, CUdeviceptr from, size_t size)
{
    return transfer_now(context, &(struct gp_transfer){.to = to, .from = from, .size = size});
}

gpuc_status gp_zero_now(struct gp_context *context, CUdeviceptr address, size_t size)
{
    return transfer_now(context, &(struct gp_transfer){.to = address, .size = size, .pattern_size = 1});
}

static gpuc_status copy_with_host(struct gp_stream *stream, const struct gp_submission *work, CUdeviceptr to,
                                  CUdeviceptr from, size_t size)
{
    TRY(gp_check_apart(to, from, size));
    TRY(gp_submission_commit(work));
    return gp_copy(stream, to, from, size);
}

gpuc_status gpuc_buffer_write(gpuc_stream stream_handle, gpuc_buffer handle, size_t offset, const void *data,
                              size_t size)
{
    RESOLVE(stream, stream, stream_handle);
    RESOLVE(buffer, buffer, handle);
    REQUIRE(data || !size, "`data` is a null pointer");
    USER_OF(stream);
    TRY(gp_buffer_use(buffer, &work, GP_WRITE, offset, size, "buffer"));
    return copy_with_host(stream, &work, buffer->address + offset, (uintptr_t)data, size);
}

gpuc_status gpuc_buffer_read(gpuc_stream stream_handle, gpuc_buffer handle, size_t offset, void *data, size_t size)
{
    RESOLVE(stream, stream, stream_handle);
    RESOLVE(buffer, buffer, handle);
    REQUIRE(data || !size, "`data` is a null pointer");
    USER_OF(stream);
    TRY(gp_buffer_use(buffer, &work, GP_READ, offset, size, "buffer"));
    TRY(gp_stream_settle(stream));
    gp_batch_queue_submit_own(); /* into pageable memory, this blocks */
    return copy_with_host(stream, &work, (uintptr_t)data, buffer->address + offset, size);
}

gpuc_status gpuc_buffer_copy(gpuc_stream handle, gpuc_buffer to, size_t to_offset, gpuc_buffer from, size_t from_offset,
                             size_t size)
{
    RESOLVE(stream, stream, handle);
    USER_OF(stream);
    struct gp_transfer copy;
    TRY(gp_copy_check(&work, to, to_offset, from, from_offset, size, &copy));
    return record_or_queue(stream, &work, &copy);
}

gpuc_status gpuc_address_copy(gpuc_stream handle, gpuc_address to, gpuc_address from, size_t size)
{
    RESOLVE(stream, stream, handle);
    REQUIRE((to && from) || !size, "the %s address is 0", to ? "source" : "destination");
    return gp_copy(stream, to, from, size);
}

gpuc_status gpuc_buffer_fill(gpuc_stream handle, gpuc_buffer buffer, size_t offset, size_t size, const void *pattern,
                             size_t pattern_size)
{
    RESOLVE(stream, stream, handle);
    USER_OF(stream);
    struct gp_transfer fill;
    TRY(gp_fill_check(&work, buffer, offset, size, pattern, pattern_size, &fill));
    return record_or_queue(stream, &work, &fill);
}
