#pragma once

#include "compute/arg_kind.h"
#include "compute/module.h"
#include "core/submission.h"

/*
 * Checks the arguments against the kernel, and points `values` at the bytes of each, in the form the driver takes:
 * in `args`, in the objects that they name, or in `addresses`. More than GPUC_MAX_ARGS are refused untouched.
 */
gpuc_status gp_args_check(const struct gp_kernel *kernel, const gpuc_arg *args, size_t count,
                          const struct gp_submission *work, void **values, CUdeviceptr *addresses);
