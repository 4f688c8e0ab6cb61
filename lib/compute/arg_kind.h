/* What the fields of a gpuc_arg mean. */
#pragma once

#include <gpuc/launch.h>
#include <stdbool.h>

/*
 * The low byte of `kind`. That of a gp_resource is GP_ARG_RESOURCE plus the kind of its handle. A buffer has its offset
 * in `size`, and the offset's high bits in the rest of `kind`. mark.c lays out what has the bit GP_ARG_MARK.
 */
enum { GP_ARG_VALUE = 1, GP_ARG_BUFFER, GP_ARG_BYTES, GP_ARG_RESOURCE = 0x40 };
enum { GP_ARG_MARK = 0x80, GP_ARG_WRITES = 0x40 };

/*
 * In the rest of a value's `kind`: this bit, and from GP_TYPE_SHIFT on one of the types. Programs have some of these
 * built in, through gpuc/values.h, so they never change. The last two types stand for buffers and marks, and for
 * textures and surfaces.
 */
enum { GP_VALUE_IS_ADDRESS = 1 << 8, GP_TYPE_SHIFT = 16 };
enum {
    GP_I8 = 1 << 0,
    GP_I16 = 1 << 1,
    GP_U16 = 1 << 2, /* which may be the bits of a 16-bit float */
    GP_I32 = 1 << 3,
    GP_I64 = 1 << 4,
    GP_F16 = 1 << 5,
    GP_BF16 = 1 << 6,
    GP_F32 = 1 << 7,
    GP_F64 = 1 << 8,
    GP_POINTER = 1 << 9,
    GP_OBJECT_ID = 1 << 10,
};

#define GP_VALUE_KIND(type) (GP_ARG_VALUE | (type) << GP_TYPE_SHIFT)

static inline bool gp_arg_is_value(const gpuc_arg *arg)
{
    return (uint8_t)arg->kind == GP_ARG_VALUE;
}

static inline bool gp_arg_is_buffer(const gpuc_arg *arg)
{
    return (uint8_t)arg->kind == GP_ARG_BUFFER;
}

static inline bool gp_arg_is_mark(const gpuc_arg *arg)
{
    return arg->kind & GP_ARG_MARK;
}

static inline uint32_t gp_arg_size(const gpuc_arg *arg)
{
    return gp_arg_is_buffer(arg) || gp_arg_is_mark(arg) ? sizeof(gpuc_address) : arg->size;
}

/* The value of a checked argument is in one whole word, padded with zeros. */
static inline bool gp_arg_is_word(const gpuc_arg *arg)
{
    return gp_arg_is_buffer(arg) || gp_arg_is_mark(arg) || (gp_arg_is_value(arg) && arg->size);
}
