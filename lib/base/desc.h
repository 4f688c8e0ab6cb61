/*
 * Size-prefixed structs, in and out. Every such struct is a multiple of 8 bytes in every release, so a caller's
 * struct_size never cuts through a field.
 */
#pragma once

#include "base/error.h"
#include "base/first_sizes.h"

enum { GP_MAX_STRUCT_SIZE = 4096 };

#define GP_FIRST_SIZE(type) GP_FIRST_SIZE_OF_##type

/*
 * Copies a caller's desc, which may be null, older or newer, over the `size` bytes of `desc`. Every desc has `flags`
 * after struct_size; bits outside `known_flags` are refused, as are non-zero bytes past `size`.
 */
gpuc_status gp_desc_read(void *desc, size_t size, size_t first_size, const void *given, uint32_t known_flags,
                         const char *type);

/* Declares `type name` as a copy of `given`, or returns. A desc of this very version needs no call. */
#define READ_DESC(type, name, given, known_flags)                                                                    \
    type name;                                                                                                       \
    if (!GP_UNLIKELY(!(given) || (given)->struct_size != sizeof(name) || (given)->flags & ~(uint32_t)(known_flags))) \
        (name) = *(given);                                                                                           \
    else                                                                                                             \
        TRY(gp_desc_read(&(name), sizeof(name), GP_FIRST_SIZE(type), given, known_flags, #type))

#define REQUIRE_UNSET(reserved) \
    CHECK(!(reserved), GPUC_ERROR_NOT_SUPPORTED, "`reserved` is set, which this version of libgpuc does not know")

/* Checks a caller's info struct, and zeroes all of it but struct_size. */
gpuc_status gp_info_clear(void *given, size_t first_size, const char *type);

/* Fills a struct that gp_info_clear() accepted with as much of `info` as it has room for. */
void gp_info_write(void *given, const void *info, size_t size);

#define OUTPUT_INFO(type, given) TRY(gp_info_clear(given, GP_FIRST_SIZE(type), #type))
#define WRITE_INFO(given, info) gp_info_write(given, &(info), sizeof(info))
