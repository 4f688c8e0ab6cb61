#pragma once

#include "compute/module.h"

#include <gpuc/launch.h>

/*
 * Checks the arguments against the kernel, and points `values` at the bytes of each, in the form the driver takes.
 * More than GPUC_MAX_ARGS are refused untouched. The pointers last as long as `args` and the buffers do.
 */
gpuc_status gp_args_check(const struct gp_kernel *kernel, const gpuc_arg *args, size_t count, void **values);
