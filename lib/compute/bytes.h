/* A stretch of an image. Nothing in it need be aligned, and no NUL need follow it. */
#pragma once

#include <stdbool.h>
#include <string.h>

struct gp_bytes {
    const char *data;
    size_t size;
};

#define GP_STARTS_WITH(bytes, literal) \
    ((bytes).size >= sizeof(literal) - 1 && memcmp((bytes).data, literal, sizeof(literal) - 1) == 0)

/* `offset` is at most the size. */
static inline struct gp_bytes gp_bytes_from(struct gp_bytes bytes, size_t offset)
{
    return (struct gp_bytes){bytes.data + offset, bytes.size - offset};
}

static inline bool gp_bytes_equal(struct gp_bytes bytes, const char *text)
{
    return bytes.size == strlen(text) && memcmp(bytes.data, text, bytes.size) == 0;
}

/* What follows the prefix, or null if the text does not begin with it. */
static inline const char *gp_after(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}
