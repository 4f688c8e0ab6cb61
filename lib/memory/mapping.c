#include "memory/mapping.h"

#include "base/desc.h"
#include "core/scope.h"
#include "memory/exports.h"

#include <string.h>

gpuc_status gp_access_desc(int owner, gpuc_memory_kind kind, int device, gpuc_access access, CUmemAccessDesc *desc)
{
    static const CUmemAccess_flags flags[] = {
        [GPUC_ACCESS_READ_WRITE] = CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
        [GPUC_ACCESS_READ] = CU_MEM_ACCESS_FLAGS_PROT_READ,
        [GPUC_ACCESS_NONE] = CU_MEM_ACCESS_FLAGS_PROT_NONE,
    };
    TRY(gp_device_check(device));
    REQUIRE((size_t)access < GP_COUNT(flags), "%d is not a gpuc_access", access);
    if (!gp_kind_is_host(kind) && access != GPUC_ACCESS_NONE)
        TRY(gp_device_require_peer(device, owner));
    *desc = (CUmemAccessDesc){{.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device}, flags[access]};
    return GPUC_OK;
}

/* Call with the range's lock held. */
static void set_state(struct gp_mapping *mapping, bool attached, struct gp_rights rights)
{
    const struct gp_range *range = mapping->range;
    memset(range->mapped + (mapping->address - range->address) / range->granularity,
           !attached        ? GP_UNMAPPED
           : rights.readers ? GP_READABLE
                            : GP_CLOSED,
           mapping->physical->size / range->granularity);
    gp_unmap_count += mapping->attached && !attached;
    mapping->attached = attached;
    mapping->rights = rights;
    mapping->users |= rights.readers;
}

gpuc_status gp_await_if_lowered(struct gp_rights rights, int device, gpuc_access access)
{
    struct gp_rights left = rights;
    gp_rights_set(&left, device, access);
    return gp_devices_wait_idle((rights.readers & ~left.readers) | (rights.writers & ~left.writers));
}

void gp_mapping_note_access(struct gp_mapping *mapping, int device, gpuc_access access)
{
    LOCK(&mapping->range->lock);
    struct gp_rights rights = mapping->rights;
    gp_rights_set(&rights, device, access);
    set_state(mapping, true, rights);
    gp_note_access(access);
    if (device == mapping->range->context->device && access != GPUC_ACCESS_READ_WRITE)
        mapping->range->is_restricted = true;
}

static gpuc_status grant(const struct gp_mapping *mapping, struct gp_rights rights)
{
    const struct gp_physical *physical = mapping->physical;
    CUmemAccessDesc descs[GPUC_MAX_DEVICES + 1];
    size_t count = 0;
    for (int device = 0; device < cu.device_count; device++) {
        gpuc_access access = rights.writers & GP_DEVICE_BIT(device) ? GPUC_ACCESS_READ_WRITE : GPUC_ACCESS_READ;
        if (rights.readers & GP_DEVICE_BIT(device))
            TRY(gp_access_desc(physical->device, physical->kind, device, access, &descs[count++]));
    }
    if (physical->kind == GPUC_MEMORY_HOST_VMM)
        descs[count++] =
            (CUmemAccessDesc){{.type = CU_MEM_LOCATION_TYPE_HOST_NUMA, .id = 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    return count ? CU(cuMemSetAccess, mapping->address, physical->size, descs, count) : GPUC_OK;
}

static void leave_home(struct gp_alias **alias)
{
    if (*alias)
        gp_alias_leave(*alias);
}

gpuc_status gp_mapping_attach(struct gp_mapping *mapping, struct gp_rights rights, gpuc_status bad_size)
{
    struct gp_range *range = mapping->range;
    const struct gp_physical *physical = mapping->physical;
    SCOPE(scope);
    TRY(gp_scope_relax(&scope));
    LOCK(&range->lock);
    CUdeviceptr taken = gp_range_find(range, mapping->address, physical->size, GP_READABLE);
    if (!taken)
        taken = gp_range_find(range, mapping->address, physical->size, GP_CLOSED);
    CHECK(!taken, GPUC_ERROR_INVALID_STATE, "offset %llu of the range is mapped already", taken - range->address);

    GP_CLEANUP(leave_home) struct gp_alias *alias = &mapping->alias;
    alias->address = mapping->address;
    bool may_be_imported = physical->imported || (physical->is_wrapped && physical->flags & GPUC_MEMORY_SHAREABLE);
    TRY(gp_alias_join(alias, physical->native, may_be_imported));
    TRY(gp_range_set_alias(range, alias, physical->size));
    CUresult result = RAW(cuMemMap, mapping->address, physical->size, 0, physical->native, 0);
    CHECK(!(physical->imported || physical->is_wrapped) || result != CUDA_ERROR_NOT_SUPPORTED, bad_size,
          "the %s memory does not have the %zu bytes that were stated", physical->imported ? "imported" : "wrapped",
          physical->size);
    TRY(gp_driver_check(result, "cuMemMap"));
    gpuc_status status = grant(mapping, rights);
    if (status != GPUC_OK) {
        RAW(cuMemUnmap, mapping->address, physical->size);
        return status;
    }
    range->piece_kinds |= gp_kind_is_host(physical->kind) ? GP_HOST_PIECES : GP_DEVICE_PIECES;
    if (!(rights.writers & GP_DEVICE_BIT(range->context->device)))
        range->is_restricted = true;
    set_state(mapping, true, rights);
    alias = NULL;
    return GPUC_OK;
}

void gp_mapping_detach(struct gp_mapping *mapping)
{
    if (!mapping->attached)
        return;
    gp_mute_errors();
    SCOPE(scope);
    gp_scope_relax(&scope);
    LOCK(&mapping->range->lock);
    set_state(mapping, false, (struct gp_rights){0});
    gp_alias_leave(&mapping->alias);
    CU(cuMemUnmap, mapping->address, mapping->physical->size);
    gp_unmute_errors();
}

static void finalize_mapping(void *object)
{
    struct gp_mapping *mapping = object;
    gp_mapping_detach(mapping);
    gp_release(mapping->physical);
}

static const struct gp_class mapping_class = {GP_MAPPING, sizeof(struct gp_mapping), finalize_mapping};

gpuc_status gp_mapping_new(struct gp_range *range, size_t offset, struct gp_physical *physical, struct gp_mapping **out)
{
    REQUIRE(offset % range->granularity == 0 && physical->size % range->granularity == 0,
            "the offset (%zu) and the size (%zu) must be multiples of the granularity, %zu", offset, physical->size,
            range->granularity);
    CHECK(gp_fits(offset, physical->size, range->size), GPUC_ERROR_OUT_OF_BOUNDS,
          "%zu bytes at offset %zu do not fit in the range, which has %zu", physical->size, offset, range->size);
    TRY(gp_object_create(&mapping_class, range, out));
    (*out)->range = range;
    (*out)->physical = gp_retain(physical);
    (*out)->address = range->address + offset;
    return GPUC_OK;
}

gpuc_status gp_mapping_create_alone(struct gp_context *context, struct gp_physical *physical, struct gp_mapping **out)
{
    OWNED(struct gp_range) range = NULL;
    OWNED(struct gp_mapping) mapping = NULL;
    TRY(gp_range_create(context, physical->size, 0, 0, &range));
    TRY(gp_mapping_new(range, 0, physical, &mapping));
    TRY(gp_mapping_attach(mapping, gp_rights_of(context->device), GPUC_ERROR_INVALID_ARGUMENT));
    *out = gp_retain(mapping);
    return GPUC_OK;
}

gpuc_status gpuc_mapping_create(gpuc_range range_handle, size_t offset, gpuc_physical physical_handle,
                                const gpuc_mapping_desc *given, gpuc_mapping *out)
{
    OUTPUT(out);
    RESOLVE(range, range, range_handle);
    RESOLVE(physical, physical, physical_handle);
    READ_DESC(gpuc_mapping_desc, desc, given, 0);
    REQUIRE(desc.access <= GPUC_ACCESS_NONE, "access %u is not a gpuc_access", desc.access);
    REQUIRE_UNSET(desc.reserved);
    struct gp_rights rights = {0};
    gp_rights_set(&rights, range->context->device, desc.access);

    OWNED(struct gp_mapping) mapping = NULL;
    TRY(gp_mapping_new(range, offset, physical, &mapping));
    TRY(gp_mapping_attach(mapping, rights, GPUC_ERROR_INVALID_ARGUMENT));
    return gp_handle_publish(&mapping, &out->id);
}

static struct gp_rights rights_of(struct gp_mapping *mapping)
{
    LOCK(&mapping->range->lock);
    return mapping->rights;
}

gpuc_status gpuc_mapping_set_access(gpuc_mapping handle, int device, gpuc_access access)
{
    RESOLVE(mapping, mapping, handle);
    const struct gp_physical *physical = mapping->physical;
    CUmemAccessDesc desc;
    TRY(gp_access_desc(physical->device, physical->kind, device, access, &desc));
    TRY(gp_await_if_lowered(rights_of(mapping), device, access));
    SCOPE(scope);
    TRY(gp_scope_relax(&scope));
    TRY(CU(cuMemSetAccess, mapping->address, physical->size, &desc, 1));
    gp_mapping_note_access(mapping, device, access);
    return GPUC_OK;
}

static gpuc_status destroy(gpuc_mapping handle, bool waits)
{
    if (!handle.id)
        return GPUC_OK;
    RESOLVE(mapping, mapping, handle);
    TRY(gp_require_no_tensor(&mapping->range->tensors, mapping->address, mapping->address + mapping->physical->size,
                             "unmap"));
    if (waits)
        TRY(gp_devices_wait_idle(mapping->users | mapping->range->guests));
    return gp_handle_destroy(handle.id, GP_MAPPING);
}

gpuc_status gpuc_mapping_destroy(gpuc_mapping handle)
{
    return destroy(handle, true);
}

gpuc_status gpuc_mapping_destroy_nowait(gpuc_mapping handle)
{
    return destroy(handle, false);
}
