/* A graph's allocations: buffers whose memory exists only between two nodes of each run. */
#pragma once

#include "memory/buffer.h"

/* Publishes a buffer with no address yet, which the handle keeps alive. The user has a keep. */
gpuc_status gp_transient_new(const struct gp_user *user, struct gp_buffer **buffer, gpuc_buffer *handle);

/* Call when the allocation node is there. */
void gp_transient_place(const struct gp_user *user, struct gp_buffer *buffer, CUdeviceptr address, size_t size);

/* Call before a free node is added, and after. */
gpuc_status gp_transient_check_free(const struct gp_user *user, const struct gp_buffer *buffer);
void gp_transient_note_free(const struct gp_user *user, struct gp_buffer *buffer);
