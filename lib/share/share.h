/* Export and import, for objects that have no handle. */
#pragma once

#include "memory/buffer.h"
#include "share/descriptor.h"

/* `descriptor` is empty, and is again after a failure. */
gpuc_status gp_buffer_export(struct gp_buffer *buffer, gpuc_descriptor *descriptor);
gpuc_status gp_buffer_import(struct gp_context *context, const gpuc_descriptor *descriptor, struct gp_buffer **out);
