#pragma once

#include "compute/module.h"
#include "core/user.h"

#include <gpuc/launch.h>

/* The kind of a gpuc_arg. That of a gp_resource is GP_ARG_RESOURCE plus the kind of its handle. */
enum { GP_ARG_VALUE = 1, GP_ARG_BUFFER, GP_ARG_BYTES, GP_ARG_RESOURCE = 0x100 };

/*
 * Checks the arguments against the kernel, and points `values` at the bytes of each, in the form the driver takes.
 * More than GPUC_MAX_ARGS are refused untouched. The pointers last as long as `args` and the buffers do.
 */
gpuc_status gp_args_check(const struct gp_kernel *kernel, const gpuc_arg *args, size_t count,
                          const struct gp_user *user, void **values);

/* The value of a checked argument is in one whole word, padded with zeros. */
static inline bool gp_arg_is_word(const gpuc_arg *arg)
{
    return arg->kind <= GP_ARG_BUFFER && arg->size;
}
