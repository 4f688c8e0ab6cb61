#include "memory/vmm_buffer.h"

#include "core/stream_api.h"
#include "memory/allocate.h"
#include "memory/zero.h"

static void finalize_vmm_buffer(void *object)
{
    struct gp_vmm_buffer *vmm = object;
    if (vmm->top)
        gp_vmm_buffer_wait_idle(vmm);
    while (vmm->top)
        gp_vmm_buffer_pop(vmm);
    gp_release(vmm->saved);
    gp_release(vmm->buffer.range);
    pthread_mutex_destroy(&vmm->lock);
}

static const struct gp_class vmm_buffer_class = {GP_BUFFER, sizeof(struct gp_vmm_buffer), finalize_vmm_buffer};

struct gp_vmm_buffer *gp_as_vmm_buffer(struct gp_buffer *buffer)
{
    return buffer->object.class == &vmm_buffer_class ? (struct gp_vmm_buffer *)buffer : NULL;
}

gpuc_status gp_vmm_buffer_new(struct gp_context *context, gpuc_memory_kind kind, size_t reserved,
                              struct gp_vmm_buffer **out)
{
    OWNED(struct gp_vmm_buffer) vmm = NULL;
    TRY(gp_buffer_new(&vmm_buffer_class, context, context, kind, &vmm));
    pthread_mutex_init(&vmm->lock, NULL);
    vmm->rights = gp_rights_of(context->device);
    vmm->users = vmm->rights.readers;
    TRY(gp_range_create(context, reserved, 0, 0, &vmm->buffer.range));
    *out = gp_retain(vmm);
    return GPUC_OK;
}

gpuc_status gp_vmm_buffer_push(struct gp_vmm_buffer *vmm, struct gp_physical *physical)
{
    OWNED(struct gp_mapping) piece = NULL;
    TRY(gp_mapping_new(vmm->buffer.range, vmm->resident, physical, &piece));
    TRY(gp_mapping_attach(piece, vmm->rights, GPUC_ERROR_PROTOCOL));
    piece->below = vmm->top;
    vmm->top = gp_retain(piece);
    vmm->resident += physical->size;
    return GPUC_OK;
}

gpuc_status gp_vmm_buffer_wait_idle(const struct gp_vmm_buffer *vmm)
{
    return gp_devices_wait_idle(vmm->buffer.range->guests | (vmm->top ? vmm->users : 0));
}

void *gp_vmm_buffer_free_unused(void *object)
{
    struct gp_vmm_buffer *vmm = object;
    while (vmm->top)
        gp_vmm_buffer_pop(vmm);
    return vmm->saved ? gp_retain(vmm->saved) : NULL;
}

void gp_vmm_buffer_pop(struct gp_vmm_buffer *vmm)
{
    struct gp_mapping *piece = vmm->top;
    vmm->top = piece->below;
    vmm->resident -= piece->physical->size;
    gp_release(piece);
}

size_t gp_vmm_buffer_footprint(const struct gp_vmm_buffer *vmm, size_t size)
{
    size_t rounded = gp_round_up(size, vmm->step);
    return rounded < vmm->buffer.range->size ? rounded : vmm->buffer.range->size;
}

gpuc_status gp_vmm_buffer_cover(struct gp_vmm_buffer *vmm, size_t size)
{
    size_t footprint = gp_vmm_buffer_footprint(vmm, size);
    if (footprint <= vmm->resident)
        return GPUC_OK;
    struct gp_context *context = vmm->buffer.context;
    OWNED(struct gp_physical) physical = NULL;
    TRY(gp_physical_create(context, footprint - vmm->resident, &vmm->properties, &physical));
    TRY(gp_vmm_buffer_push(vmm, physical));
    gpuc_status status = GPUC_OK;
    if (vmm->buffer.flags & GPUC_MEMORY_SHAREABLE)
        status = gp_mapping_zero(context, vmm->top);
    if (status != GPUC_OK)
        gp_vmm_buffer_pop(vmm);
    return status;
}

gpuc_status gp_vmm_buffer_create(struct gp_context *context, size_t size, const gpuc_buffer_desc *desc,
                                 struct gp_buffer **out)
{
    size_t capacity = desc->capacity ? desc->capacity : size;
    REQUIRE(size <= capacity, "the size, %zu, is above the capacity, %zu", size, capacity);
    REQUIRE(desc->step <= GP_MAX_SIZE, "the step is %zu", (size_t)desc->step);
    CUmemAllocationProp properties;
    gpuc_physical_desc physical = {.flags = desc->flags, .kind = desc->kind, .numa_node = desc->numa_node};
    TRY(gp_physical_properties(context, &physical, &properties));

    OWNED(struct gp_vmm_buffer) vmm = NULL;
    TRY(gp_vmm_buffer_new(context, desc->kind, capacity, &vmm));
    const struct gp_range *range = vmm->buffer.range;
    vmm->properties = properties;
    vmm->capacity = capacity;
    vmm->step = gp_round_up(desc->step ? desc->step : 1, range->granularity);
    vmm->buffer.flags = desc->flags;
    vmm->buffer.elastic = true;
    gp_buffer_place(&vmm->buffer, range->address, size);
    TELL_SIMULATOR(.kind = GP_NOTE_SIZE, .address = range->address, .size = size);
    TRY(gp_vmm_buffer_cover(vmm, size));
    if (vmm->top && !(vmm->top->physical->flags & GPUC_MEMORY_COMPRESSIBLE))
        vmm->buffer.flags &= ~GPUC_MEMORY_COMPRESSIBLE;
    *out = gp_retain(vmm);
    return GPUC_OK;
}

gpuc_status gpuc_buffer_destroy_async(gpuc_stream stream, gpuc_buffer handle)
{
    if (!handle.id)
        return GPUC_OK;
    RESOLVE(buffer, buffer, handle);
    REQUIRE(buffer->root == buffer,
            "the buffer is a slice; gpuc_buffer_destroy() ends one at once, while its buffer lives");
    REQUIRE(
        gp_as_vmm_buffer(buffer),
        "only a VMM buffer from gpuc_buffer_create() or _import() can be destroyed without a wait; this one is %s%s",
        gp_kind_name(buffer->kind),
        buffer->kind == GPUC_MEMORY_POOL || buffer->kind == GPUC_MEMORY_HOST_POOL ? ", so use gpuc_pool_free()" : "");
    size_t references = buffer->object.references; /* first, as a texture stops counting before it lets go */
    return gp_destroy_async(stream, handle.id, GP_BUFFER, references == 1 + buffer->textures,
                            gp_vmm_buffer_free_unused);
}
