/* What an address is. */
#include "memory.h"

#define UNKNOWN (~0ULL)

static unsigned long long attribute_of(const struct region *region, CUdeviceptr address, CUpointer_attribute attribute)
{
    CUdeviceptr base = region ? region->address : 0;
    size_t size = region ? region->size : 0;
    if (attribute == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR || attribute == CU_POINTER_ATTRIBUTE_RANGE_SIZE) {
        sim_find_reservation(address, &base, &size);
        if (region && region->pool && region->device == ON_HOST)
            base = 0;
        return attribute == CU_POINTER_ATTRIBUTE_RANGE_SIZE ? size : base;
    }
    if (!region)
        return attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL ? (unsigned)CU_DEVICE_INVALID : 0;
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        return region->device == ON_HOST && region->kind != REGION_MANAGED ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        return address;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        return region->kind == REGION_MANAGED;
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        return (uintptr_t)region->object.context;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        return region->device != ON_HOST ? region->device : region->object.context ? region->object.context->device : 0;
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR:
        return base;
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE: /* the driver gives the rest of a block to other allocations */
        return region->kind == REGION_DEVICE ? (size + SIM_GRANULARITY - 1) / SIM_GRANULARITY * SIM_GRANULARITY : size;
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        return (uintptr_t)region->pool;
    case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES:
        return region->has_fd_handle ? CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR : 0;
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
        return region->kind == REGION_DEVICE && !region->object.implicit;
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS:
        return !sim_current() || !sim_is_usable(address, 1, sim_current(), false)
                   ? CU_POINTER_ATTRIBUTE_ACCESS_FLAG_NONE
               : sim_is_usable(address, 1, sim_current(), true) ? CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE
                                                                : CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READ;
    default:
        return UNKNOWN;
    }
}

API(cuMemGetAddressRange, 3020, CUdeviceptr *base, size_t *size, CUdeviceptr address)
{
    ENTER(NEEDS_CONTEXT);
    const struct region *region = sim_region_at(address);
    CHECK(region, CUDA_ERROR_NOT_FOUND);
    *base = region->address;
    *size = region->size;
    return CUDA_SUCCESS;
}

API(cuPointerGetAttributes, 7000, unsigned attribute_count, CUpointer_attribute *attributes, void **values,
    CUdeviceptr address)
{
    ENTER(0);
    const struct region *region = sim_region_at(address);
    for (unsigned i = 0; i < attribute_count; i++) {
        unsigned long long value = attribute_of(region, address, attributes[i]);
        if (value == UNKNOWN)
            return sim_unmodelled("this pointer attribute");
        bool narrow = attributes[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE ||
                      attributes[i] == CU_POINTER_ATTRIBUTE_IS_MANAGED ||
                      attributes[i] == CU_POINTER_ATTRIBUTE_ACCESS_FLAGS ||
                      attributes[i] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL ||
                      attributes[i] == CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE;
        memcpy(values[i], &value, narrow ? 4 : 8);
    }
    return CUDA_SUCCESS;
}
