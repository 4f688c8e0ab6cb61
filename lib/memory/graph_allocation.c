#include "memory/graph_allocation.h"

#include "core/wait_idle.h"
#include "memory/exports.h"

static void finalize_allocation(void *object)
{
    struct gp_buffer *buffer = object;
    if (!buffer->is_allocated)
        return;
    gp_devices_wait_idle(GP_DEVICE_BIT(buffer->device) | buffer->guests);
    IN_CONTEXT_TO_FREE(buffer->context);
    CU(cuMemFree, buffer->address);
    CU(cuDeviceGraphMemTrim, buffer->device);
}

static const struct gp_class allocation_class = {GP_BUFFER, sizeof(struct gp_buffer), finalize_allocation};

static gpuc_status note_allocated(void *object, struct gp_submission *work)
{
    (void)work;
    struct gp_buffer *buffer = object;
    buffer->is_allocated = !buffer->freed;
    return GPUC_OK;
}

static gpuc_status require_allocated(void *object, struct gp_submission *work)
{
    const char *restriction = gp_buffer_restriction(object, work);
    CHECK(!restriction, GPUC_ERROR_INVALID_STATE, "a buffer that the graph uses %s", restriction);
    return GPUC_OK;
}

static gpuc_status require_freeable(void *object, struct gp_submission *work)
{
    TRY(require_allocated(object, work));
    return gp_require_no_tensor(&((struct gp_buffer *)object)->tensors, 0, UINT64_MAX, "free the buffer");
}

static gpuc_status note_freed(void *object, struct gp_submission *work)
{
    (void)work;
    ((struct gp_buffer *)object)->is_allocated = false;
    return GPUC_OK;
}

static const struct gp_run_hook allocates = {NULL, note_allocated}, frees = {require_freeable, note_freed};
const struct gp_run_hook gp_uses_kept_allocation = {require_allocated, NULL};

static struct gp_graph_refs *owner_refs(const struct gp_submission *work)
{
    return work->capture ? work->capture->refs : work->refs;
}

gpuc_status gp_graph_allocation_new(const struct gp_submission *work, struct gp_buffer **buffer, gpuc_buffer *handle)
{
    OWNED(struct gp_buffer) created = NULL;
    TRY(gp_buffer_new(&allocation_class, work->context, work->context, GPUC_MEMORY_POOL, &created));
    created->graph = work->refs->graph;
    TRY(gp_graph_refs_add(owner_refs(work), (struct gp_graph_ref){.object = &created->object, .hook = &allocates}));
    created->freed = true; /* until it has its node */
    *buffer = created;
    return gp_handle_publish(&created, &handle->id);
}

void gp_graph_allocation_place(const struct gp_submission *work, struct gp_buffer *buffer, CUdeviceptr address,
                               size_t size)
{
    gp_buffer_place(buffer, address, size);
    buffer->freed = false;
    owner_refs(work)->allocations++;
}

gpuc_status gp_graph_allocation_check_free(const struct gp_submission *work, struct gp_buffer *buffer)
{
    REQUIRE(buffer->graph && buffer->root == buffer,
            "the buffer is not an allocation of a graph, or is a slice of one");
    const char *restriction = gp_buffer_restriction(buffer, work);
    CHECK(!restriction, GPUC_ERROR_INVALID_STATE, "the buffer %s", restriction);
    if (work->refs && work->refs->graph == buffer->graph) {
        CHECK(!buffer->is_kept, GPUC_ERROR_INVALID_STATE, "an exec keeps the buffer, so its own graph cannot free it");
        return GPUC_OK;
    }
    return work->refs ? gp_graph_refs_add(work->refs, (struct gp_graph_ref){.object = &buffer->object, .hook = &frees})
                      : gp_require_no_tensor(&buffer->tensors, 0, UINT64_MAX, "free the buffer");
}

void gp_graph_allocation_note_free(const struct gp_submission *work, struct gp_buffer *buffer)
{
    if (!work->refs) {
        buffer->is_allocated = false;
    } else if (work->refs->graph == buffer->graph) {
        buffer->freed = true;
        owner_refs(work)->frees++;
    } else {
        owner_refs(work)->frees_others = true;
    }
}

void gp_graph_allocations_keep(const struct gp_graph_refs *refs)
{
    for (size_t i = 0; refs && i < refs->count; i++) {
        struct gp_buffer *buffer = (struct gp_buffer *)refs->items[i].object;
        if (refs->items[i].hook == &allocates && !buffer->freed)
            buffer->is_kept = true;
    }
}
