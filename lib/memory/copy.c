/* Copies and fills of one run of bytes. */
#include "memory/copy.h"

#include <string.h>

gpuc_status gp_check_transfer(CUresult result, const char *call, const struct gp_stream *stream)
{
    if (result != CUDA_ERROR_INVALID_VALUE)
        return gp_driver_check(result, call);
    gp_report_driver(GPUC_ERROR_NOT_PERMITTED, call, result,
                     "%s refused the memory: device %d may not read or write it, or it is not all in one allocation",
                     call, stream->context->device);
    return GPUC_ERROR_NOT_PERMITTED;
}

gpuc_status gp_copy(struct gp_stream *stream, CUdeviceptr to, CUdeviceptr from, size_t size)
{
    if (!size)
        return GPUC_OK;
    REQUIRE((to < from ? from - to : to - from) >= size, "the source and the destination of %zu bytes overlap", size);
    FOR_TRANSFER(stream);
    return gp_check_transfer(cu.cuMemcpyAsync(to, from, size, stream->native), "cuMemcpyAsync", stream);
}

static gpuc_status fill(struct gp_stream *stream, CUdeviceptr to, const void *pattern, size_t pattern_size, size_t size)
{
    union {
        uint8_t u8;
        uint16_t u16;
        uint32_t u32;
    } value;
    memcpy(&value, pattern, pattern_size);
    FOR_TRANSFER(stream);
    if (pattern_size == 1)
        return gp_check_transfer(cu.cuMemsetD8Async(to, value.u8, size, stream->native), "cuMemsetD8Async", stream);
    if (pattern_size == 2)
        return gp_check_transfer(cu.cuMemsetD16Async(to, value.u16, size / 2, stream->native), "cuMemsetD16Async",
                                 stream);
    return gp_check_transfer(cu.cuMemsetD32Async(to, value.u32, size / 4, stream->native), "cuMemsetD32Async", stream);
}

gpuc_status gp_copy_now(struct gp_context *context, CUdeviceptr to, CUdeviceptr from, size_t size)
{
    OWNED(struct gp_stream) stream = NULL;
    TRY(gp_stream_create(context, GPUC_STREAM_NON_BLOCKING, 0, &stream));
    TRY(gp_copy(stream, to, from, size));
    return gp_stream_finish(stream);
}

gpuc_status gp_zero_now(struct gp_context *context, CUdeviceptr address, size_t size)
{
    OWNED(struct gp_stream) stream = NULL;
    TRY(gp_stream_create(context, GPUC_STREAM_NON_BLOCKING, 0, &stream));
    TRY(fill(stream, address, "", 1, size));
    return gp_stream_finish(stream);
}

gpuc_status gpuc_buffer_write(gpuc_stream stream_handle, gpuc_buffer handle, size_t offset, const void *data,
                              size_t size)
{
    RESOLVE(stream, stream, stream_handle);
    RESOLVE(buffer, buffer, handle);
    TRY(gp_buffer_use(buffer, stream->context, GP_WRITE, offset, size, "buffer"));
    REQUIRE(data || !size, "`data` is a null pointer");
    return gp_copy(stream, buffer->address + offset, (uintptr_t)data, size);
}

gpuc_status gpuc_buffer_read(gpuc_stream stream_handle, gpuc_buffer handle, size_t offset, void *data, size_t size)
{
    RESOLVE(stream, stream, stream_handle);
    RESOLVE(buffer, buffer, handle);
    TRY(gp_buffer_use(buffer, stream->context, GP_READ, offset, size, "buffer"));
    REQUIRE(data || !size, "`data` is a null pointer");
    return gp_copy(stream, (uintptr_t)data, buffer->address + offset, size);
}

gpuc_status gpuc_buffer_copy(gpuc_stream stream_handle, gpuc_buffer to, size_t to_offset, gpuc_buffer from,
                             size_t from_offset, size_t size)
{
    RESOLVE(stream, stream, stream_handle);
    RESOLVE(buffer, destination, to);
    RESOLVE(buffer, source, from);
    TRY(gp_buffer_use(destination, stream->context, GP_WRITE, to_offset, size, "destination"));
    TRY(gp_buffer_use(source, stream->context, GP_READ, from_offset, size, "source"));
    return gp_copy(stream, destination->address + to_offset, source->address + from_offset, size);
}

gpuc_status gpuc_address_copy(gpuc_stream handle, gpuc_address to, gpuc_address from, size_t size)
{
    RESOLVE(stream, stream, handle);
    REQUIRE((to && from) || !size, "the %s address is 0", to ? "source" : "destination");
    return gp_copy(stream, to, from, size);
}

gpuc_status gpuc_buffer_fill(gpuc_stream stream_handle, gpuc_buffer handle, size_t offset, const void *pattern,
                             size_t pattern_size, size_t size)
{
    RESOLVE(stream, stream, stream_handle);
    RESOLVE(buffer, buffer, handle);
    REQUIRE_POINTER(pattern);
    REQUIRE(pattern_size == 1 || pattern_size == 2 || pattern_size == 4,
            "the pattern is %zu bytes; it must be 1, 2 or 4", pattern_size);
    TRY(gp_buffer_use(buffer, stream->context, GP_WRITE, offset, size, "buffer"));
    CUdeviceptr to = buffer->address + offset;
    REQUIRE(to % pattern_size == 0 && size % pattern_size == 0,
            "the start (%#llx) and the size (%zu) must be multiples of the pattern's %zu bytes", to, size,
            pattern_size);
    return size ? fill(stream, to, pattern, pattern_size, size) : GPUC_OK;
}
