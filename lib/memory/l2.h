#pragma once

#include "memory/buffer.h"

/* Checks a window over the whole buffer, and puts it in the driver's form. */
gpuc_status gp_l2_window(const struct gp_submission *work, gpuc_buffer buffer, float hit_ratio,
                         CUaccessPolicyWindow *window);
