/* Streams that write a word of memory, or wait for one. */
#include "memory/buffer.h"

static const unsigned wait_flags[] = {
    [GPUC_COMPARE_AT_LEAST] = CU_STREAM_WAIT_VALUE_GEQ,
    [GPUC_COMPARE_EQUAL] = CU_STREAM_WAIT_VALUE_EQ,
    [GPUC_COMPARE_ANY_SET] = CU_STREAM_WAIT_VALUE_AND,
    [GPUC_COMPARE_ANY_CLEAR] = CU_STREAM_WAIT_VALUE_NOR,
};

static gpuc_status find_word(const struct gp_submission *work, gpuc_buffer handle, size_t offset, size_t size,
                             enum gp_use use, CUdeviceptr *word)
{
    RESOLVE(buffer, buffer, handle);
    TRY(gp_buffer_use(buffer, work, use, offset, size, "buffer"));
    bool pooled = buffer->kind == GPUC_MEMORY_POOL || buffer->kind == GPUC_MEMORY_HOST_POOL;
    REQUIRE(buffer->kind != GPUC_MEMORY_MANAGED && !pooled, "a stream cannot write or wait for a word of %s memory",
            pooled ? "pool" : "managed");
    *word = buffer->address + offset;
    REQUIRE(*word % size == 0, "the word at %#llx is not aligned to its %zu bytes", *word, size);
    return GPUC_OK;
}

static gpuc_status write_value(gpuc_stream handle, gpuc_buffer buffer, size_t offset, uint64_t value, size_t size)
{
    RESOLVE(stream, stream, handle);
    SUBMISSION(work);
    TRY(gp_submit_begin(&work, stream, GP_CAPTURABLE, "write a word on"));
    CUdeviceptr word;
    TRY(find_word(&work, buffer, offset, size, GP_WRITE, &word));
    return size == 4 ? SUBMIT(&work, cuStreamWriteValue32, work.native, word, value, 0)
                     : SUBMIT(&work, cuStreamWriteValue64, work.native, word, value, 0);
}

static gpuc_status wait_value(gpuc_stream handle, gpuc_buffer buffer, size_t offset, gpuc_compare compare,
                              uint64_t value, size_t size)
{
    RESOLVE(stream, stream, handle);
    REQUIRE((size_t)compare < GP_COUNT(wait_flags), "%d is not a gpuc_compare", compare);
    SUBMISSION(work);
    TRY(gp_submit_begin(&work, stream, GP_CAPTURABLE | GP_QUEUES_WAIT, "wait for a word on"));
    CUdeviceptr word;
    TRY(find_word(&work, buffer, offset, size, GP_READ, &word));
    return size == 4 ? SUBMIT(&work, cuStreamWaitValue32, work.native, word, value, wait_flags[compare])
                     : SUBMIT(&work, cuStreamWaitValue64, work.native, word, value, wait_flags[compare]);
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
