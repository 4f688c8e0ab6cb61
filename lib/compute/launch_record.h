#pragma once

#include "compute/launch_params.h"

/* Puts it into the stream's batch; false if it must be made the plain way. */
bool gp_launch_record(const struct gp_submission *work, uint64_t kernel_id, const gpuc_launch_desc *desc,
                      const struct gp_launch *launch, const gpuc_arg *args, size_t arg_count);

/* The values point into the recorded call. */
void gp_launch_read(const struct gp_recorded_call *call, struct gp_launch *launch);
CUfunction gp_launch_function(const struct gp_recorded_call *call);
