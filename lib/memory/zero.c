/*
 * A fill, and a copy within the device, need a free multiprocessor, and so wait for any kernel that fills the device.
 * A copy from the host does not. Its source cannot be pinned memory, as freeing that waits too.
 */
#include "memory/zero.h"

#include "core/stream_api.h"
#include "memory/copy.h"

#include <string.h>

enum { SOURCE_SIZE = 4 << 20 };

static gpuc_status copy_repeatedly(struct gp_context *context, CUdeviceptr to, size_t size, CUdeviceptr source,
                                   size_t source_size)
{
    OWNED(struct gp_stream) stream = NULL;
    TRY(gp_stream_create(context, &stream));
    gpuc_status status = GPUC_OK;
    for (size_t done = 0; done < size && status == GPUC_OK; done += source_size)
        status = gp_copy(stream, to + done, source, size - done < source_size ? size - done : source_size, 0);
    if (status == GPUC_OK)
        return gp_stream_finish(stream);
    gp_mute_errors();
    gp_stream_finish(stream);
    gp_unmute_errors();
    return status;
}

/* The bus reads host VMM memory ten times as fast as pageable memory. */
static gpuc_status map_zeros(struct gp_context *context, size_t size, struct gp_mapping **out)
{
    CUmemAllocationProp properties;
    OWNED(struct gp_physical) physical = NULL;
    TRY(gp_physical_properties(context, &(gpuc_physical_desc){.kind = GPUC_MEMORY_HOST_VMM}, &properties));
    TRY(gp_physical_create(context, size, &properties, &physical));
    TRY(gp_mapping_create_alone(context, physical, out));
    memset(gp_as_pointer((*out)->address), 0, size);
    return GPUC_OK;
}

gpuc_status gp_mapping_zero(struct gp_context *context, const struct gp_mapping *mapping)
{
    size_t size = mapping->physical->size, source_size = gp_round_up(SOURCE_SIZE, mapping->range->granularity);
    if (mapping->physical->kind == GPUC_MEMORY_HOST_VMM) {
        memset(gp_as_pointer(mapping->address), 0, size);
        return GPUC_OK;
    }
    if (size > 2 * source_size && gp_has_host_memory(context->device, GPUC_MEMORY_HOST_VMM)) {
        OWNED(struct gp_mapping) zeros = NULL;
        TRY(map_zeros(context, source_size, &zeros));
        return copy_repeatedly(context, mapping->address, size, zeros->address, source_size);
    }
    AUTO_FREE char *zeros = NULL;
    ALLOCATE(zeros, SOURCE_SIZE);
    return copy_repeatedly(context, mapping->address, size, (uintptr_t)zeros, SOURCE_SIZE);
}
