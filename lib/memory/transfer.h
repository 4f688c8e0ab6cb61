/* A checked copy or fill of one run of bytes, in the form that streams, batches and graphs all take. */
#pragma once

#include "memory/buffer.h"

struct gp_transfer {
    struct gp_recorded_call head;
    CUdeviceptr to, from;
    uint64_t size;
    uint32_t pattern;
    uint16_t pattern_size; /* of a fill; 0 for a copy */
    bool to_managed, from_managed;
    uint64_t backing; /* changes when other memory may have come to lie at the same addresses */
};

gpuc_status gp_copy_check(const struct gp_submission *work, gpuc_buffer to, size_t to_offset, gpuc_buffer from,
                          size_t from_offset, size_t size, struct gp_transfer *out);
gpuc_status gp_fill_check(const struct gp_submission *work, gpuc_buffer buffer, size_t offset, size_t size,
                          const void *pattern, size_t pattern_size, struct gp_transfer *out);

gpuc_status gp_check_apart(CUdeviceptr to, CUdeviceptr from, size_t size);

/* The stream's context must be current. */
gpuc_status gp_transfer_queue(const struct gp_stream *stream, const struct gp_transfer *transfer);

/* The status of a copy or fill whose bounds were checked, so that the driver can only object to its access rights. */
gpuc_status gp_check_transfer(CUresult result, const char *call, const struct gp_context *context);
