/* The bytes of a descriptor, version 1. docs/sharing.md documents them: they are a stored format. */
#pragma once

#include "base/cleanup.h"

#include <gpuc/share.h>

struct gp_share_header {
    char magic[4];
    uint16_t version;
    uint16_t kind;
    uint32_t length; /* of the whole descriptor */
    uint32_t fd_count;
    uint64_t size;
    uint64_t offset; /* from the start of the first piece, or of the allocation */
    uint8_t uuid[16];
    uint8_t handle[64]; /* the driver's own, for all kinds but VMM */
    uint8_t reserved[16];
    /* For VMM, the size of each piece follows as a uint64_t. */
};

_Static_assert(sizeof(struct gp_share_header) == 128, "the layout is frozen");
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the layout is little-endian");

static inline void gp_descriptor_clear(gpuc_descriptor *descriptor)
{
    descriptor->size = descriptor->fd_count = 0;
}

static inline void gp_cleanup_descriptor(gpuc_descriptor *descriptor)
{
    gpuc_descriptor_close(descriptor);
}

/* Declares an empty descriptor whose fds are closed when its block is left. */
#define AUTO_DESCRIPTOR(name)                               \
    GP_CLEANUP(gp_cleanup_descriptor) gpuc_descriptor name; \
    gp_descriptor_clear(&(name))

/* Appends a VMM piece. The caller has checked that there is room. */
void gp_descriptor_add_piece(gpuc_descriptor *descriptor, int fd, uint64_t size);
uint64_t gp_descriptor_piece_size(const gpuc_descriptor *descriptor, uint32_t index);

/* Writes the header, filling in what follows from the format and the fds. */
void gp_descriptor_seal(gpuc_descriptor *descriptor, struct gp_share_header header);

/* Checks all that can be checked without the driver. For VMM, `pieces_size` gets the sum of the pieces. */
gpuc_status gp_descriptor_parse(const gpuc_descriptor *descriptor, struct gp_share_header *header, size_t *pieces_size);

#define MALFORMED_UNLESS(condition, ...) CHECK(condition, GPUC_ERROR_PROTOCOL, __VA_ARGS__)
