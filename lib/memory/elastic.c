/* Changing the memory behind a VMM buffer. */
#include "memory/allocate.h"
#include "memory/copy.h"
#include "memory/exports.h"
#include "memory/vmm_buffer.h"

#include <gpuc/elastic.h>

static gpuc_status find_vmm(struct gp_buffer *buffer, bool own, struct gp_vmm_buffer **vmm)
{
    REQUIRE(buffer->root == buffer, "this call takes the buffer itself, not a slice");
    *vmm = gp_as_vmm_buffer(buffer);
    REQUIRE(*vmm,
            "this call takes a VMM buffer from gpuc_buffer_create(); give it a capacity, or the kind GPUC_MEMORY_VMM");
    REQUIRE(!own || !buffer->imported, "the buffer is imported, and its memory is the exporter's to change");
    return GPUC_OK;
}

/* Maps the last piece again, if a failed swap left it unmapped. */
static gpuc_status mend(struct gp_vmm_buffer *vmm)
{
    return vmm->top && !vmm->top->attached ? gp_mapping_attach(vmm->top, vmm->rights, GPUC_ERROR_SYSTEM) : GPUC_OK;
}

/* A copy of the first bytes of the last piece, ready to be attached in its place. */
static gpuc_status copy_top(struct gp_vmm_buffer *vmm, size_t size, struct gp_mapping **out)
{
    struct gp_context *context = vmm->buffer.context;
    OWNED(struct gp_physical) physical = NULL;
    OWNED(struct gp_mapping) elsewhere = NULL;
    TRY(gp_physical_create(context, size, &vmm->properties, &physical));
    TRY(gp_mapping_create_alone(context, physical, &elsewhere));
    TRY(gp_copy_now(context, elsewhere->address, vmm->top->address, size));
    return gp_mapping_new(vmm->buffer.range, vmm->top->address - vmm->buffer.address, physical, out);
}

/* The driver cannot unmap part of a piece, so a smaller one takes its place. */
static gpuc_status cut_top(struct gp_vmm_buffer *vmm, size_t excess)
{
    struct gp_mapping *old = vmm->top;
    OWNED(struct gp_mapping) smaller = NULL;
    TRY(copy_top(vmm, old->physical->size - excess, &smaller));
    gp_mapping_detach(old);
    TRY(gp_mapping_attach(smaller, vmm->rights, GPUC_ERROR_SYSTEM));
    smaller->below = old->below;
    vmm->top = gp_retain(smaller);
    vmm->resident -= excess;
    gp_release(old);
    return GPUC_OK;
}

/* Before the bytes from `size` on go, with the pieces that begin at `footprint` or later. */
static gpuc_status check_exports(const struct gp_vmm_buffer *vmm, size_t size, size_t footprint, const char *action)
{
    const struct gp_buffer *buffer = &vmm->buffer;
    size_t kept = SIZE_MAX;
    for (const struct gp_mapping *it = vmm->top; it && it->address - buffer->address >= footprint; it = it->below)
        kept = it->address - buffer->address;
    TRY(gp_require_no_tensor(&buffer->range->tensors, buffer->address + size, UINT64_MAX, action));
    return gp_require_unshared(buffer, kept, action);
}

static void set_size(struct gp_buffer *buffer, size_t size)
{
    buffer->size = size;
    TELL_SIMULATOR(.kind = GP_NOTE_SIZE, .address = buffer->address, .size = size, .is_late = gp_any_batch_is_open());
}

static gpuc_status shrink(struct gp_vmm_buffer *vmm, size_t size)
{
    size_t footprint = gp_vmm_buffer_footprint(vmm, size);
    TRY(check_exports(vmm, size, footprint, "shrink the buffer so far"));
    if (footprint < vmm->resident)
        TRY(gp_vmm_buffer_wait_idle(vmm));
    bool loses_bytes = size < gp_buffer_size(&vmm->buffer);
    set_size(&vmm->buffer, size);
    gp_unmap_count += loses_bytes;
    while (vmm->top && vmm->resident - vmm->top->physical->size >= footprint)
        gp_vmm_buffer_pop(vmm);
    bool private = !(vmm->buffer.flags & (GPUC_MEMORY_SHAREABLE | GPUC_MEMORY_RDMA)); /* nobody else has the piece */
    if (vmm->top && footprint < vmm->resident && private) {
        gp_mute_errors(); /* a shrink is how callers get out of being out of memory, so it must not fail for that */
        cut_top(vmm, vmm->resident - footprint);
        gp_unmute_errors();
    }
    return mend(vmm);
}

gpuc_status gpuc_buffer_resize(gpuc_buffer handle, size_t size)
{
    RESOLVE(buffer, buffer, handle);
    struct gp_vmm_buffer *vmm;
    TRY(find_vmm(buffer, true, &vmm));
    CHECK(size <= vmm->capacity, GPUC_ERROR_OUT_OF_BOUNDS, "%zu bytes are more than the buffer's capacity, %zu", size,
          vmm->capacity);
    LOCK(&vmm->lock);
    CHECK(!vmm->asleep, GPUC_ERROR_INVALID_STATE, "the buffer is asleep; wake it first");
    TRY(mend(vmm));
    if (size <= gp_buffer_size(&vmm->buffer))
        return shrink(vmm, size);
    TRY(gp_vmm_buffer_cover(vmm, size));
    set_size(buffer, size);
    return GPUC_OK;
}

static void forget_saved(struct gp_vmm_buffer *vmm)
{
    gp_release(vmm->saved);
    vmm->saved = NULL;
}

gpuc_status gpuc_buffer_sleep(gpuc_buffer handle, gpuc_sleep_mode mode)
{
    RESOLVE(buffer, buffer, handle);
    struct gp_vmm_buffer *vmm;
    TRY(find_vmm(buffer, true, &vmm));
    REQUIRE(mode == GPUC_SLEEP_KEEP || mode == GPUC_SLEEP_DROP, "%d is not a gpuc_sleep_mode", mode);
    LOCK(&vmm->lock);
    if (vmm->asleep && mode == GPUC_SLEEP_DROP)
        forget_saved(vmm);
    if (vmm->asleep)
        return GPUC_OK;
    TRY(check_exports(vmm, 0, 0, "put the buffer to sleep"));
    TRY(mend(vmm));
    TRY(gp_vmm_buffer_wait_idle(vmm));
    size_t size = gp_buffer_size(&vmm->buffer);
    if (mode == GPUC_SLEEP_KEEP && size) {
        OWNED(struct gp_buffer) saved = NULL;
        TRY(gp_buffer_create(vmm->buffer.context, size, (gpuc_buffer_desc){.kind = GPUC_MEMORY_PINNED}, &saved));
        TELL_SIMULATOR(.kind = GP_NOTE_SAVED, .address = buffer->address, .size = size);
        TRY(gp_copy_now(vmm->buffer.context, saved->address, vmm->buffer.address, size));
        vmm->saved = gp_retain(saved);
    }
    while (vmm->top)
        gp_vmm_buffer_pop(vmm);
    vmm->buffer.shared_end = 0;
    vmm->asleep = true;
    return GPUC_OK;
}

gpuc_status gpuc_buffer_wake(gpuc_buffer handle)
{
    RESOLVE(buffer, buffer, handle);
    struct gp_vmm_buffer *vmm;
    TRY(find_vmm(buffer, true, &vmm));
    LOCK(&vmm->lock);
    if (!vmm->asleep)
        return mend(vmm);
    size_t size = gp_buffer_size(&vmm->buffer);
    TRY(gp_vmm_buffer_cover(vmm, size));
    gpuc_status status =
        vmm->saved ? gp_copy_now(vmm->buffer.context, vmm->buffer.address, vmm->saved->address, size) : GPUC_OK;
    if (status != GPUC_OK) {
        gp_vmm_buffer_pop(vmm);
        return status;
    }
    forget_saved(vmm);
    vmm->asleep = false;
    return GPUC_OK;
}

gpuc_status gpuc_buffer_set_access(gpuc_buffer handle, int device, gpuc_access access)
{
    RESOLVE(buffer, buffer, handle);
    struct gp_vmm_buffer *vmm;
    TRY(find_vmm(buffer, false, &vmm));
    CUmemAccessDesc desc;
    TRY(gp_access_desc(vmm->buffer.device, vmm->buffer.kind, device, access, &desc));
    REQUIRE(vmm->buffer.imported || device != vmm->buffer.device || access == GPUC_ACCESS_READ_WRITE,
            "the buffer's own device must be able to write it, to clear it and to restore it after a sleep");
    SCOPE(scope);
    TRY(gp_scope_relax(&scope));
    LOCK(&vmm->lock);
    TRY(gp_await_if_lowered(vmm->rights, device, access));
    TRY(mend(vmm));
    if (vmm->resident)
        TRY(CU(cuMemSetAccess, vmm->buffer.range->address, vmm->resident, &desc, 1));
    for (struct gp_mapping *piece = vmm->top; piece; piece = piece->below)
        gp_mapping_note_access(piece, device, access);
    gp_rights_set(&vmm->rights, device, access);
    vmm->users |= vmm->rights.readers;
    return GPUC_OK;
}
