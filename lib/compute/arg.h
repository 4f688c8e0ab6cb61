#pragma once

#include "compute/module.h"
#include "core/submission.h"

#include <gpuc/launch.h>

/*
 * The low byte of a gpuc_arg's kind. That of a gp_resource is GP_ARG_RESOURCE plus the kind of its handle. A buffer
 * has its offset in `size`, and the offset's high bits in the rest of `kind`.
 */
enum { GP_ARG_VALUE = 1, GP_ARG_BUFFER, GP_ARG_BYTES, GP_ARG_RESOURCE = 0x40 };

static inline bool gp_arg_is_buffer(const gpuc_arg *arg)
{
    return (uint8_t)arg->kind == GP_ARG_BUFFER;
}

static inline uint32_t gp_arg_size(const gpuc_arg *arg)
{
    return gp_arg_is_buffer(arg) ? sizeof(CUdeviceptr) : arg->size;
}

/* The value of a checked argument is in one whole word, padded with zeros. */
static inline bool gp_arg_is_word(const gpuc_arg *arg)
{
    return gp_arg_is_buffer(arg) || (arg->kind == GP_ARG_VALUE && arg->size);
}

/*
 * Checks the arguments against the kernel, and points `values` at the bytes of each, in the form the driver takes:
 * in `args`, in the objects that they name, or in `addresses`. More than GPUC_MAX_ARGS are refused untouched.
 */
gpuc_status gp_args_check(const struct gp_kernel *kernel, const gpuc_arg *args, size_t count,
                          const struct gp_submission *work, void **values, CUdeviceptr *addresses);
