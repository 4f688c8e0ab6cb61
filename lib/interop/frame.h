/* Frames of an EGL stream, between our form and the driver's. */
#pragma once

#include "interop/borrow.h"

#include <gpuc/egl_stream.h>

/* Checks the planes, and fills in the pitch. The submission holds their memory. */
gpuc_status gp_frame_check(const struct gp_submission *work, gpuc_frame *frame, struct gp_egl_frame *native);

/* Stores lent handles in the frame, also after a failure. */
gpuc_status gp_frame_lend(struct gp_context *context, struct gp_borrowed_memory *borrowed,
                          const struct gp_egl_frame *native, gpuc_frame *frame);

/* Ends the handles, and empties the frame. */
void gp_frame_take_back(gpuc_frame *frame);
