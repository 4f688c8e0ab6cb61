#pragma once

#include <gpuc/gpuc.h>

/* y += a * x, on device 0. After a failure, gpuc_error_message() has the cause. */
gpuc_status saxpy(float *y, const float *x, float a, int count);
