/* What other code has been given of a buffer, and so must not vanish under it. */
#pragma once

#include "memory/buffer.h"

/* The bytes of a DLPack tensor that was exported. */
struct gp_tensor_bytes {
    struct gp_link link;
    CUdeviceptr start, end;
};

/* Neither calls the driver. */
void gp_tensor_bytes_add(struct gp_tensor_bytes *bytes, struct gp_buffer *buffer, size_t size);
void gp_tensor_bytes_remove(struct gp_tensor_bytes *bytes);

/* `tensors` are those of a range, or of a root that has none. `action` reads as "shrink the buffer". */
gpuc_status gp_require_no_tensor(const struct gp_list *tensors, CUdeviceptr start, CUdeviceptr end, const char *action);

/* Another process, API or device has the memory that is under the buffer now. */
void gp_buffer_note_shared(struct gp_buffer *buffer);

/* Before a root's pieces from `offset` on are unmapped. */
gpuc_status gp_require_unshared(const struct gp_buffer *root, size_t offset, const char *action);
