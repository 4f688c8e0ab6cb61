#include "base/desc.h"

#include <string.h>

struct prefix {
    uint32_t struct_size;
    uint32_t flags;
};

static uint32_t size_of(const void *given)
{
    uint32_t size;
    memcpy(&size, given, sizeof size);
    return size;
}

static gpuc_status check_size(uint32_t size, size_t first_size, const char *type)
{
    REQUIRE(size >= first_size && size % 8 == 0 && size <= GP_MAX_STRUCT_SIZE,
            "%s.struct_size is %u; set it to sizeof(%s)", type, size, type);
    return GPUC_OK;
}

gpuc_status gp_desc_read(void *desc, size_t size, size_t first_size, const void *given, uint32_t known_flags,
                         const char *type)
{
    memset(desc, 0, size);
    if (!given)
        return GPUC_OK;
    uint32_t given_size = size_of(given);
    TRY(check_size(given_size, first_size, type));
    for (size_t i = size; i < given_size; i++)
        CHECK(((const char *)given)[i] == 0, GPUC_ERROR_NOT_SUPPORTED,
              "byte %zu of the %s is set, and this version of libgpuc knows only its first %zu", i, type, size);
    memcpy(desc, given, given_size < size ? given_size : size);

    struct prefix prefix;
    memcpy(&prefix, desc, sizeof prefix);
    REQUIRE(!(prefix.flags & ~known_flags),
            "%s.flags has bits that this call does not take: %#x; is that a value for another field?", type,
            prefix.flags & ~known_flags);
    return GPUC_OK;
}

gpuc_status gp_info_clear(void *given, size_t first_size, const char *type)
{
    REQUIRE(given, "the %s to fill is a null pointer", type);
    TRY(check_size(size_of(given), first_size, type));
    memset((char *)given + sizeof(uint32_t), 0, size_of(given) - sizeof(uint32_t));
    return GPUC_OK;
}

void gp_info_write(void *given, const void *info, size_t size)
{
    size_t common = size_of(given) < size ? size_of(given) : size;
    memcpy((char *)given + sizeof(uint32_t), (const char *)info + sizeof(uint32_t), common - sizeof(uint32_t));
}
