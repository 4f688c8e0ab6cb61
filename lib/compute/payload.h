/* The bytes of an entry of a fatbin, which may be compressed. */
#pragma once

#include "base/error.h"
#include "compute/bytes.h"

enum gp_packing { GP_PLAIN, GP_LZ4, GP_ZSTD };

struct gp_payload {
    struct gp_bytes bytes; /* empty if there is none */
    enum gp_packing packing;
    uint64_t size; /* that compressed bytes claim to unpack to */
};

/* Refuses a claim that the bytes cannot make good, without reading them all. `name` is the image's. */
gpuc_status gp_payload_check(const struct gp_payload *payload, const char *name);

/* Stores a checked payload's plain bytes, followed by a NUL. The caller frees them, also after a failure. */
gpuc_status gp_payload_unpack(const struct gp_payload *payload, const char *name, char **data, size_t *size);
