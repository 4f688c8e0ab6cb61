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
    if (!region && attribute == CU_POINTER_ATTRIBUTE_HOST_POINTER)
        return address;
    if (!region)
        return attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL ? (unsigned)CU_DEVICE_INVALID : 0;
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        return region->device == ON_HOST && region->kind != REGION_MANAGED ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        return region->device == ON_HOST ? address : 0;
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
        return region->syncs_copies || region->kind == REGION_MANAGED;
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        return address;
    case CU_POINTER_ATTRIBUTE_BUFFER_ID: /* the object is never freed */
    case CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID:
        return (uintptr_t)region;
    case CU_POINTER_ATTRIBUTE_MAPPED:
        return true;
    case CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE:
        return region->kind == REGION_DEVICE;
    case CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE:
        return false;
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
    if (base)
        *base = region->address;
    if (size)
        *size = region->size;
    return CUDA_SUCCESS;
}

static size_t size_of(CUpointer_attribute attribute)
{
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_MAPPED:
    case CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE:
    case CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE:
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS:
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
        return sizeof(unsigned);
    default:
        return sizeof(unsigned long long);
    }
}

API(cuPointerGetAttributes, 7000, unsigned attribute_count, CUpointer_attribute *attributes, void **values,
    CUdeviceptr address)
{
    ENTER(0);
    VALID(attributes && values);
    const struct region *region = sim_region_at(address);
    for (unsigned i = 0; i < attribute_count; i++) {
        VALID(values[i] && attributes[i] && attributes[i] <= CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE);
        unsigned long long value = attribute_of(region, address, attributes[i]);
        if (value == UNKNOWN)
            return sim_unmodelled("this pointer attribute");
        memcpy(values[i], &value, size_of(attributes[i]));
    }
    return CUDA_SUCCESS;
}

API(cuPointerSetAttribute, 6000, const void *value, CUpointer_attribute attribute, CUdeviceptr address)
{
    ENTER(0);
    struct region *region = sim_region_at(address);
    VALID(value && region && attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS);
    region->syncs_copies = *(const char *)value;
    return CUDA_SUCCESS;
}

API(cuMemGetAccess, 10020, unsigned long long *access, const CUmemLocation *location, CUdeviceptr address)
{
    ENTER(0);
    int device;
    const struct region *region = sim_region_at(address);
    VALID(access && location && region && region->physical);
    TRY(sim_locate(*location, &device));
    *access = device == ON_HOST ? region->host_access : region->access[device];
    return CUDA_SUCCESS;
}
