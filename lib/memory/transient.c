#include "memory/transient.h"

static struct gp_keep *ledger(const struct gp_user *user)
{
    return user->capture ? user->capture->keep : user->keep;
}

gpuc_status gp_transient_new(const struct gp_user *user, struct gp_buffer **buffer, gpuc_buffer *handle)
{
    OWNED(struct gp_buffer) created = NULL;
    TRY(gp_buffer_view(user->context, user->context, GPUC_MEMORY_POOL, 0, 0, &created));
    created->graph = user->keep->graph;
    *buffer = created;
    return gp_handle_publish(&created, &handle->id);
}

void gp_transient_place(const struct gp_user *user, struct gp_buffer *buffer, CUdeviceptr address, size_t size)
{
    gp_buffer_place(buffer, address, size);
    ledger(user)->allocations++;
}

gpuc_status gp_transient_check_free(const struct gp_user *user, const struct gp_buffer *buffer)
{
    REQUIRE(buffer->graph && buffer->root == buffer,
            "the buffer is not an allocation of a graph, or is a slice of one");
    const char *restriction = gp_buffer_restriction(buffer, user);
    CHECK(!restriction, GPUC_ERROR_INVALID_STATE, "the buffer %s", restriction);
    return GPUC_OK;
}

void gp_transient_note_free(const struct gp_user *user, struct gp_buffer *buffer)
{
    buffer->freed = true;
    ledger(user)->frees++;
}
