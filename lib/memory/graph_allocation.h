/* A graph's allocations: buffers whose memory exists only between two nodes of each run, unless an exec keeps it. */
#pragma once

#include "memory/buffer.h"

/* Publishes a buffer with no address yet, which the handle keeps alive. The submission has refs. */
gpuc_status gp_graph_allocation_new(const struct gp_submission *work, struct gp_buffer **buffer, gpuc_buffer *handle);

/* Call when the allocation node is there. */
void gp_graph_allocation_place(const struct gp_submission *work, struct gp_buffer *buffer, CUdeviceptr address,
                               size_t size);

/* Call before a free is added to a graph or queued, and after. */
gpuc_status gp_graph_allocation_check_free(const struct gp_submission *work, struct gp_buffer *buffer);
void gp_graph_allocation_note_free(const struct gp_submission *work, struct gp_buffer *buffer);

/* Those among the refs, which may be null, that have no free node will outlive each run. */
void gp_graph_allocations_keep(const struct gp_graph_refs *refs);

extern const struct gp_run_hook gp_uses_kept_allocation;
