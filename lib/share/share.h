/* Export and import, for objects that have no handle. */
#pragma once

#include "memory/exports.h"
#include "memory/pointer.h"
#include "share/descriptor.h"

/* `descriptor` is empty, and is again after a failure. */
gpuc_status gp_buffer_export(struct gp_buffer *buffer, gpuc_descriptor *descriptor);
gpuc_status gp_buffer_import(struct gp_context *context, const gpuc_descriptor *descriptor, struct gp_buffer **out);

/* The buffer is whole, not empty, and not imported. */
gpuc_status gp_check_exportable(const struct gp_buffer *buffer);

/* A new fd for the allocation that is mapped there. */
gpuc_status gp_export_piece(const struct gp_pointer *piece, int *fd);
