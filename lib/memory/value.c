/* Streams that write a word of memory, or wait for one. */
#include "memory/copy.h"

static const unsigned wait_flags[] = {
    [GPUC_COMPARE_AT_LEAST] = CU_STREAM_WAIT_VALUE_GEQ,
    [GPUC_COMPARE_EQUAL] = CU_STREAM_WAIT_VALUE_EQ,
    [GPUC_COMPARE_ANY_SET] = CU_STREAM_WAIT_VALUE_AND,
    [GPUC_COMPARE_ANY_CLEAR] = CU_STREAM_WAIT_VALUE_NOR,
};

static gpuc_status find_word(struct gp_stream *stream, gpuc_buffer handle, size_t offset, size_t size, enum gp_use use,
                             CUdeviceptr *word)
{
    RESOLVE(buffer, buffer, handle);
    USER_OF(stream);
    TRY(gp_buffer_use(buffer, &work, use, offset, size, "buffer"));
    bool pooled = buffer->kind == GPUC_MEMORY_POOL || buffer->kind == GPUC_MEMORY_HOST_POOL;
    REQUIRE(buffer->kind != GPUC_MEMORY_MANAGED && !pooled, "a stream cannot write or wait for a word of %s memory",
            pooled ? "pool" : "managed");
    *word = buffer->address + offset;
    REQUIRE(*word % size == 0, "the word at %#llx is not aligned to its %zu bytes", *word, size);
    return gp_submission_commit(&work);
}

static gpuc_status write_value(gpuc_stream handle, gpuc_buffer buffer, size_t offset, uint64_t value, size_t size)
{
    RESOLVE(stream, stream, handle);
    CUdeviceptr word;
    TRY(find_word(stream, buffer, offset, size, GP_WRITE, &word));
    ON_STREAM(stream);
    return size == 4 ? CU(cuStreamWriteValue32, stream->native, word, value, 0)
                     : CU(cuStreamWriteValue64, stream->native, word, value, 0);
}

static gpuc_status wait_value(gpuc_stream handle, gpuc_buffer buffer, size_t offset, gpuc_compare compare,
                              uint64_t value, size_t size)
{
    RESOLVE(stream, stream, handle);
    REQUIRE((size_t)compare < GP_COUNT(wait_flags), "%d is not a gpuc_compare", compare);
    CUdeviceptr word;
    TRY(find_word(stream, buffer, offset, size, GP_READ, &word));
    ON_STREAM(stream);
    return size == 4 ? CU(cuStreamWaitValue32, stream->native, word, value, wait_flags[compare])
                     : CU(cuStreamWaitValue64, stream->native, word, value, wait_flags[compare]);
}

gpuc_status gpuc_stream_write_value32(gpuc_stream stream, gpuc_buffer buffer, size_t offset, uint32_t value)
{
    return write_value(stream, buffer, offset, value, sizeof value);
}

gpuc_status gpuc_stream_write_value64(gpuc_stream stream, gpuc_buffer buffer, size_t offset, uint64_t value)
{
    return write_value(stream, buffer, offset, value, sizeof value);
}

gpuc_status gpuc_stream_wait_value32(gpuc_stream stream, gpuc_buffer buffer, size_t offset, gpuc_compare compare,
                                     uint32_t value)
{
    return wait_value(stream, buffer, offset, compare, value, sizeof value);
}

gpuc_status gpuc_stream_wait_value64(gpuc_stream stream, gpuc_buffer buffer, size_t offset, gpuc_compare compare,
                                     uint64_t value)
{
    return wait_value(stream, buffer, offset, compare, value, sizeof value);
}
