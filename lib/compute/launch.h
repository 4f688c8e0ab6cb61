#pragma once

#include "compute/launch_params.h"

/* The values point into `args` and the objects that they name. Fills in the desc's defaults. */
gpuc_status gp_launch_check(struct gp_kernel *kernel, gpuc_launch_desc *desc, const gpuc_arg *args, size_t arg_count,
                            const struct gp_submission *work, struct gp_launch *launch);

CUresult gp_launch_queue(CUstream stream, struct gp_launch *launch);
