/* A checked copy or fill of one run of bytes, in the form that streams, batches and graphs all take. */
#pragma once

#include "memory/buffer.h"

/*
 * The sides of a transfer, for masks. A side is in `cuts` if the driver must be given one of its VMM pieces at a time:
 * it refuses a fill across host pieces, and crashes on bytes that lie in a host piece and a device piece.
 */
enum { GP_TO = 1, GP_FROM = 2 };

struct gp_transfer {
    uint64_t sort; /* a hash of what no patch of a node can change */
    CUdeviceptr to, from;
    uint64_t size;
    uint32_t pattern;
    uint8_t pattern_size; /* of a fill; 0 for a copy */
    uint8_t cuts;
    uint8_t managed;  /* the sides that are */
    bool is_on_host;  /* both sides of a copy, for which the driver blocks */
    uint64_t backing; /* changes when other memory may have come to lie at the same addresses */
};

gpuc_status gp_copy_check(const struct gp_submission *work, gpuc_buffer to, size_t to_offset, gpuc_buffer from,
                          size_t from_offset, size_t size, struct gp_transfer *out);
gpuc_status gp_fill_check(const struct gp_submission *work, gpuc_buffer buffer, size_t offset, size_t size,
                          const void *pattern, size_t pattern_size, struct gp_transfer *out);

gpuc_status gp_check_apart(CUdeviceptr to, CUdeviceptr from, size_t size);

/* Either buffer may be null, for the caller's memory. */
uint8_t gp_copy_cuts(const struct gp_buffer *to, const struct gp_buffer *from);

/* For a copy that cannot be cut, such as that of a box. */
gpuc_status gp_require_one_place(const struct gp_buffer *buffer, size_t offset, size_t size, const char *role);

/* Moves as much of `rest` as the driver takes at once into `part`. */
gpuc_status gp_transfer_take_part(struct gp_context *context, struct gp_transfer *rest, struct gp_transfer *part);

/* All the parts, in an array that the caller frees, also after a failure. */
gpuc_status gp_transfer_cut(struct gp_context *context, struct gp_transfer transfer, struct gp_transfer **parts,
                            size_t *count);

/* The stream's context must be current. */
gpuc_status gp_transfer_queue(const struct gp_context *context, CUstream stream, const struct gp_transfer *part);

/* The status of a copy or fill whose bounds were checked, so that the driver can only object to its access rights. */
gpuc_status gp_check_transfer(CUresult result, const char *call, const struct gp_context *context);
