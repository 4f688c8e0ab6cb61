#include "memory.h"

/* Managed memory stays on the host. The hints are remembered, for cuMemRangeGetAttribute. */
static CUresult find_managed(CUdeviceptr address, size_t size, CUdevice device, struct region **region)
{
    *region = sim_region_at(address);
    VALID(*region && (*region)->kind == REGION_MANAGED && size &&
          address + size <= (*region)->address + (*region)->size);
    CHECK(device >= CU_DEVICE_CPU && device < sim_device_count, CUDA_ERROR_INVALID_DEVICE);
    return CUDA_SUCCESS;
}

API(cuMemPrefetchAsync, 8000, CUdeviceptr address, size_t size, CUdevice device, CUstream stream)
{
    ENTER(0);
    struct region *region;
    TRY(sim_resolve(&stream));
    TRY(sim_break_capture(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED));
    TRY(find_managed(address, size, device, &region));
    region->last_prefetch = device;
    return CUDA_SUCCESS;
}

API(cuMemAdvise, 8000, CUdeviceptr address, size_t size, CUmem_advise advice, CUdevice device)
{
    ENTER(NEEDS_CONTEXT);
    struct region *region;
    TRY(find_managed(address, size, device, &region));
    VALID(advice >= CU_MEM_ADVISE_SET_READ_MOSTLY && advice <= CU_MEM_ADVISE_UNSET_ACCESSED_BY);
    if (advice == CU_MEM_ADVISE_SET_READ_MOSTLY || advice == CU_MEM_ADVISE_UNSET_READ_MOSTLY)
        region->is_read_mostly = advice == CU_MEM_ADVISE_SET_READ_MOSTLY;
    if (advice == CU_MEM_ADVISE_SET_ACCESSED_BY)
        region->accessed_by |= 1U << (device + 1);
    if (advice == CU_MEM_ADVISE_UNSET_ACCESSED_BY)
        region->accessed_by &= ~(1U << (device + 1));
    if (advice == CU_MEM_ADVISE_SET_PREFERRED_LOCATION || advice == CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION)
        region->preferred = advice == CU_MEM_ADVISE_SET_PREFERRED_LOCATION ? device : CU_DEVICE_INVALID;
    return CUDA_SUCCESS;
}

static int type_of(CUdevice device)
{
    return device >= 0               ? CU_MEM_LOCATION_TYPE_DEVICE
           : device == CU_DEVICE_CPU ? CU_MEM_LOCATION_TYPE_HOST
                                     : CU_MEM_LOCATION_TYPE_INVALID;
}

/* The devices, then the host, and then as many invalid ones as there is room for. */
static void list_users(const struct region *region, CUdevice *users, size_t room)
{
    size_t count = 0;
    for (int i = 0; i <= sim_device_count && count < room; i++) {
        CUdevice device = i < sim_device_count ? i : CU_DEVICE_CPU;
        if (region->accessed_by >> (device + 1) & 1)
            users[count++] = device;
    }
    while (count < room)
        users[count++] = CU_DEVICE_INVALID;
}

API(cuMemRangeGetAttribute, 8000, void *value, size_t value_size, CUmem_range_attribute attribute, CUdeviceptr address,
    size_t size)
{
    ENTER(0);
    struct region *region;
    TRY(find_managed(address, size, CU_DEVICE_CPU, &region));
    VALID(value && value_size && value_size % sizeof(int) == 0);
    if (attribute == CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY) {
        list_users(region, value, value_size / sizeof(int));
        return CUDA_SUCCESS;
    }
    const int values[] = {
        [CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY] = region->is_read_mostly,
        [CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION] = region->preferred,
        [CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION] = region->last_prefetch,
        [CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE] = type_of(region->preferred),
        [CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_ID] = region->preferred,
        [CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_TYPE] = type_of(region->last_prefetch),
        [CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_ID] = region->last_prefetch,
    };
    VALID(value_size == sizeof(int) && attribute && attribute < COUNT_OF(values));
    *(int *)value = values[attribute];
    return CUDA_SUCCESS;
}

API(cuStreamAttachMemAsync, 6000, CUstream stream, CUdeviceptr address, size_t size, unsigned flags)
{
    ENTER(0);
    struct region *region;
    TRY(sim_resolve(&stream));
    TRY(sim_break_capture(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED));
    TRY(find_managed(address, 1, CU_DEVICE_CPU, &region));
    VALID(address == region->address && (!size || size == region->size) &&
          (flags != CU_MEM_ATTACH_SINGLE || !stream->is_legacy));
    return CUDA_SUCCESS;
}
