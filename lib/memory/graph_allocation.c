#include "memory/graph_allocation.h"

static struct gp_graph_refs *owner_refs(const struct gp_submission *work)
{
    return work->capture ? work->capture->refs : work->refs;
}

gpuc_status gp_graph_allocation_new(const struct gp_submission *work, struct gp_buffer **buffer, gpuc_buffer *handle)
{
    OWNED(struct gp_buffer) created = NULL;
    TRY(gp_buffer_view(work->context, work->context, GPUC_MEMORY_POOL, 0, 0, &created));
    created->graph = work->refs->graph;
    *buffer = created;
    return gp_handle_publish(&created, &handle->id);
}

void gp_graph_allocation_place(const struct gp_submission *work, struct gp_buffer *buffer, CUdeviceptr address,
                               size_t size)
{
    gp_buffer_place(buffer, address, size);
    owner_refs(work)->allocations++;
}

gpuc_status gp_graph_allocation_check_free(const struct gp_submission *work, const struct gp_buffer *buffer)
{
    REQUIRE(buffer->graph && buffer->root == buffer,
            "the buffer is not an allocation of a graph, or is a slice of one");
    const char *restriction = gp_buffer_restriction(buffer, work);
    CHECK(!restriction, GPUC_ERROR_INVALID_STATE, "the buffer %s", restriction);
    return GPUC_OK;
}

void gp_graph_allocation_note_free(const struct gp_submission *work, struct gp_buffer *buffer)
{
    buffer->freed = true;
    owner_refs(work)->frees++;
}
