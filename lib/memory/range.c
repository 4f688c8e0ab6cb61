#include "memory/range.h"

#include "base/desc.h"
#include "core/scope.h"
#include "memory/allocate.h"

#include <string.h>

gpuc_status gp_granularity(const struct gp_context *context, size_t *granularity)
{
    TRY(gp_device_require(context->device, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
                          "virtual memory management"));
    CUmemAllocationProp properties = {
        .type = CU_MEM_ALLOCATION_TYPE_PINNED,
        .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = context->device},
    };
    return CU(cuMemGetAllocationGranularity, granularity, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
}

gpuc_status gpuc_context_get_granularity(gpuc_context handle, size_t *granularity)
{
    OUTPUT(granularity);
    RESOLVE(context, context, handle);
    return gp_granularity(context, granularity);
}

static void finalize_range(void *object)
{
    struct gp_range *range = object;
    SCOPE(scope);
    gp_scope_relax(&scope);
    if (range->address)
        CU(cuMemAddressFree, range->address, range->size);
    pthread_mutex_destroy(&range->lock);
    free(range->mapped);
    free(range->aliases);
}

static const struct gp_class range_class = {GP_RANGE, sizeof(struct gp_range), finalize_range};

gpuc_status gp_range_create(struct gp_context *context, size_t size, size_t alignment, CUdeviceptr hint,
                            struct gp_range **out)
{
    CHECK(size <= GP_MAX_SIZE, GPUC_ERROR_OUT_OF_ADDRESS_SPACE, "there is no room to reserve %zu bytes of addresses",
          size);
    OWNED(struct gp_range) range = NULL;
    TRY(gp_object_create(&range_class, context, &range));
    pthread_mutex_init(&range->lock, NULL);
    range->context = context;
    TRY(gp_granularity(context, &range->granularity));
    REQUIRE(hint % range->granularity == 0, "address %#llx is not a multiple of the granularity, %zu", hint,
            range->granularity);
    range->size = gp_round_up(size, range->granularity);

    SCOPE(scope);
    TRY(gp_scope_relax(&scope));
    CUdeviceptr address;
    TRY_CU_EXPLAINED(cuMemAddressReserve,
                     (&address, range->size, alignment > range->granularity ? alignment : range->granularity, hint, 0),
                     CUDA_ERROR_OUT_OF_MEMORY, GPUC_ERROR_OUT_OF_ADDRESS_SPACE,
                     "there is no room to reserve %zu bytes of addresses", range->size);
    range->address = address;
    ALLOCATE(range->mapped, range->size / range->granularity);
    *out = gp_retain(range);
    return GPUC_OK;
}

CUdeviceptr gp_range_find(const struct gp_range *range, CUdeviceptr address, size_t size, enum gp_granule state)
{
    if (!size)
        return 0;
    size_t first = (address - range->address) / range->granularity;
    size_t last = (address - range->address + size - 1) / range->granularity;
    const uint8_t *found = memchr(range->mapped + first, state, last - first + 1);
    if (!found)
        return 0;
    return found == range->mapped + first ? address : range->address + (found - range->mapped) * range->granularity;
}

gpuc_status gp_range_set_alias(struct gp_range *range, const struct gp_alias *alias, size_t size)
{
    const struct gp_alias **aliases = range->aliases, *away = gp_alias_distance(alias) ? alias : NULL;
    if (!aliases && away)
        ALLOCATE(aliases, range->size / range->granularity);
    for (size_t i = 0; aliases && i < size / range->granularity; i++)
        aliases[(alias->address - range->address) / range->granularity + i] = away;
    range->aliases = aliases;
    return GPUC_OK;
}

static int64_t distance_at(const struct gp_range *range, size_t granule)
{
    const struct gp_alias *alias = range->mapped[granule] == GP_UNMAPPED ? NULL : range->aliases[granule];
    return alias ? gp_alias_distance(alias) : 0;
}

int64_t gp_range_distance_home(const struct gp_range *range, CUdeviceptr address, size_t size)
{
    if (!range->aliases || !size)
        return 0;
    size_t first = (address - range->address) / range->granularity;
    int64_t distance = distance_at(range, first);
    for (size_t i = (address - range->address + size - 1) / range->granularity; i > first; i--)
        if (distance_at(range, i) != distance)
            return GP_NO_HOME;
    return distance;
}

gpuc_status gpuc_range_create(gpuc_context handle, size_t size, const gpuc_range_desc *given, gpuc_range *out)
{
    OUTPUT(out);
    RESOLVE(context, context, handle);
    READ_DESC(gpuc_range_desc, desc, given, 0);
    REQUIRE(size, "the size is 0");
    REQUIRE(!(desc.alignment & (desc.alignment - 1)), "alignment %zu is not a power of two", (size_t)desc.alignment);
    OWNED(struct gp_range) range = NULL;
    TRY(gp_range_create(context, size, desc.alignment, desc.address, &range));
    return gp_handle_publish(&range, &out->id);
}

gpuc_status gpuc_range_destroy(gpuc_range handle)
{
    return gp_handle_destroy(handle.id, GP_RANGE);
}

gpuc_status gpuc_range_get_info(gpuc_range handle, gpuc_range_info *out)
{
    OUTPUT_INFO(gpuc_range_info, out);
    RESOLVE(range, range, handle);
    gpuc_range_info info = {.address = range->address, .size = range->size};
    WRITE_INFO(out, info);
    return GPUC_OK;
}

gpuc_status gpuc_range_slice(gpuc_range handle, size_t offset, size_t size, gpuc_buffer *out)
{
    OUTPUT(out);
    RESOLVE(range, range, handle);
    CHECK(gp_fits(offset, size, range->size), GPUC_ERROR_OUT_OF_BOUNDS,
          "%zu bytes at offset %zu do not fit in the range, which has %zu", size, offset, range->size);
    OWNED(struct gp_buffer) buffer = NULL;
    TRY(gp_buffer_view(range, range->context, GPUC_MEMORY_VMM, range->address + offset, size, &buffer));
    buffer->range = range;
    return gp_handle_publish(&buffer, &out->id);
}
