/* The address space: which region is where, and who may touch it. */
#include "memory.h"

#include <sys/mman.h>
#include <unistd.h>

static struct region **regions; /* in order of address */
static size_t count, room;
static size_t used[SIM_DEVICES];

CUresult sim_charge(int device, size_t size)
{
    if (device == ON_HOST)
        return size > 16 * SIM_DEVICE_MEMORY ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;
    CHECK(size <= SIM_DEVICE_MEMORY - used[device], CUDA_ERROR_OUT_OF_MEMORY);
    used[device] += size;
    return CUDA_SUCCESS;
}

void sim_refund(int device, size_t size)
{
    if (device != ON_HOST)
        used[device] -= size;
}

API(cuMemGetInfo, 3020, size_t *free_size, size_t *total)
{
    ENTER(NEEDS_CONTEXT);
    *total = SIM_DEVICE_MEMORY;
    *free_size = *total - used[sim_current()->device];
    return CUDA_SUCCESS;
}

/* The index of the first region that ends after the address. */
static size_t search(CUdeviceptr address)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (regions[middle]->address + regions[middle]->size <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct region *sim_region_in(CUdeviceptr address, size_t size)
{
    size_t index = search(address);
    return index < count && regions[index]->address < address + size ? regions[index] : NULL;
}

struct region *sim_region_at(CUdeviceptr address)
{
    return sim_region_in(address, 1);
}

struct region *sim_add_region(enum region_kind kind, CUdeviceptr address, size_t size, int device, CUcontext context)
{
    if (count == room && !(regions = reallocarray(regions, room = 2 * room + 64, sizeof(void *))))
        sim_undefined("out of host memory");
    struct region *region = sim_new(sizeof *region, context);
    region->kind = kind;
    region->address = address;
    region->size = size;
    region->device = device;
    region->fd = -1;
    region->last_prefetch = region->preferred = CU_DEVICE_INVALID;
    size_t index = search(address);
    memmove(regions + index + 1, regions + index, (count++ - index) * sizeof(void *));
    return regions[index] = region;
}

struct region *sim_map_region(enum region_kind kind, int fd, size_t size, int device, CUcontext context)
{
    CUdeviceptr address = (uintptr_t)sim_map(NULL, size, fd, PROT_READ | PROT_WRITE);
    struct region *region =
        sim_add_region(kind, device == ON_HOST ? address : address | DEVICE_TAG, size, device, context);
    region->fd = fd;
    return region;
}

void sim_remove_region(struct region *region)
{
    size_t index = search(region->address);
    memmove(regions + index, regions + index + 1, (--count - index) * sizeof(void *));
    region->object.alive = false;
    if (region->fd >= 0) {
        munmap(HOST_OF(region->address), region->size);
        close(region->fd);
    }
    if (region->kind == REGION_DEVICE)
        sim_refund(region->device, region->size);
}

void sim_free_regions_of(CUcontext context)
{
    for (size_t i = count; i-- > 0;)
        if (regions[i]->object.context == context)
            sim_remove_region(regions[i]);
}

/* A copy reaches ordinary memory on any device. A kernel needs peer access. VMM and pool memory has its own rights. */
bool sim_can_access(const struct region *region, CUcontext context, bool write, bool by_kernel)
{
    if (region->access) {
        CUmemAccess_flags needed = write ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE : CU_MEM_ACCESS_FLAGS_PROT_READ;
        return region->access[context->device] >= needed;
    }
    return !by_kernel || region->device == ON_HOST || region->device == context->device ||
           region->object.context == context || region->object.context == context->peer;
}

void sim_expose(const struct region *region, CUmemAccess_flags access)
{
    int protection = access == CU_MEM_ACCESS_FLAGS_PROT_READWRITE ? PROT_READ | PROT_WRITE
                     : access                                     ? PROT_READ
                                                                  : PROT_NONE;
    mprotect(sim_pointer(region->address), region->size, protection);
}

void sim_open_mappings(CUdeviceptr address, size_t size, CUcontext context)
{
    for (size_t i = search(address); i < count && regions[i]->address < address + size; i++)
        if (regions[i]->physical && !regions[i]->host_access)
            sim_expose(regions[i], context ? regions[i]->access[context->device] : CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
}

void sim_close_mappings(CUdeviceptr address, size_t size)
{
    for (size_t i = search(address); i < count && regions[i]->address < address + size; i++)
        if (regions[i]->physical && !regions[i]->host_access)
            sim_expose(regions[i], CU_MEM_ACCESS_FLAGS_PROT_NONE);
}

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
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE:
        return size;
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        return (uintptr_t)region->pool;
    case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES:
        return region->has_fd_handle ? CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR : 0;
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
        return region->kind == REGION_DEVICE && !region->object.implicit;
    default:
        sim_undefined("this pointer attribute is not modelled");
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
        bool narrow = attributes[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE ||
                      attributes[i] == CU_POINTER_ATTRIBUTE_IS_MANAGED ||
                      attributes[i] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL ||
                      attributes[i] == CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE;
        memcpy(values[i], &value, narrow ? 4 : 8);
    }
    return CUDA_SUCCESS;
}
