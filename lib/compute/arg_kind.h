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

/* In the rest of a value's `kind`. */
enum { GP_VALUE_IS_ADDRESS = 1 << 8, GP_VALUE_IS_FLOAT = 1 << 9, GP_VALUE_IS_CHECKED = 1 << 10 };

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
