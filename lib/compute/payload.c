#include "compute/payload.h"

#include "base/object.h"

#include <gpuc/module.h>
#include <lz4.h>
#include <zstd.h>
#include <zstd_errors.h>

/* What one byte can stand for: in LZ4's lengths, and in the four of a Zstandard block that repeats one byte. */
enum { LZ4_BEST_RATIO = 255, ZSTD_BEST_RATIO = ZSTD_BLOCKSIZE_MAX / 4 };

gpuc_status gp_payload_check(const struct gp_payload *payload, const char *name)
{
    if (payload->packing == GP_PLAIN)
        return GPUC_OK;
    struct gp_bytes bytes = payload->bytes;
    bool is_zstd = payload->packing == GP_ZSTD;
    unsigned long long size = payload->size;
    CHECK(size < GPUC_MAX_IMAGE_SIZE && size <= bytes.size * (is_zstd ? ZSTD_BEST_RATIO : LZ4_BEST_RATIO),
          GPUC_ERROR_BAD_IMAGE, "%s is damaged: a compressed entry of %zu bytes claims to unpack to %llu", name,
          bytes.size, size);
    unsigned long long stated = is_zstd ? ZSTD_getFrameContentSize(bytes.data, bytes.size) : size;
    CHECK(stated == size || stated == ZSTD_CONTENTSIZE_UNKNOWN, GPUC_ERROR_BAD_IMAGE,
          "%s is damaged: a compressed entry claims to unpack to %llu bytes, and is no Zstandard frame of that size",
          name, size);
    return GPUC_OK;
}

gpuc_status gp_payload_unpack(const struct gp_payload *payload, const char *name, char **data, size_t *size)
{
    struct gp_bytes bytes = payload->bytes;
    *size = payload->packing == GP_PLAIN ? bytes.size : payload->size;
    ALLOCATE(*data, *size + 1);
    size_t unpacked = *size;
    if (payload->packing == GP_PLAIN) {
        memcpy(*data, bytes.data, bytes.size);
    } else if (payload->packing == GP_LZ4) {
        unpacked = LZ4_decompress_safe(bytes.data, *data, (int)bytes.size, (int)*size);
    } else {
        unpacked = ZSTD_decompress(*data, *size, bytes.data, bytes.size);
        CHECK(ZSTD_getErrorCode(unpacked) != ZSTD_error_memory_allocation, GPUC_ERROR_OUT_OF_MEMORY,
              "out of host memory");
    }
    CHECK(unpacked == *size, GPUC_ERROR_BAD_IMAGE,
          "%s is damaged: an entry that is compressed with %s does not unpack to its %zu bytes", name,
          payload->packing == GP_LZ4 ? "LZ4" : "Zstandard", *size);
    return GPUC_OK;
}
