/* The address space: which region is where, and who may touch it. */
#include "memory.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static struct region **regions; /* in order of address */
static size_t count;
/* The latest regions to go. Those that were mapped here keep their addresses until they leave this list. */
static const struct region *freed[256];
static size_t freed_count;

static size_t used[SIM_MAX_DEVICES];

CUresult sim_charge(int device, size_t size)
{
    if (device == ON_HOST)
        return size > 16 * (sim_settings[SETTING_MEMORY] > 1 << 30 ? sim_settings[SETTING_MEMORY] : 1 << 30)
                   ? CUDA_ERROR_OUT_OF_MEMORY
                   : CUDA_SUCCESS;
    CHECK(size <= sim_settings[SETTING_MEMORY] - used[device], CUDA_ERROR_OUT_OF_MEMORY);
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
    *total = sim_settings[SETTING_MEMORY];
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
    regions = ptx_grow(regions, count, sizeof(void *));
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
    void *room_for_it = sim_map(NULL, size + SIM_GUARD_SIZE, -1, PROT_NONE);
    CUdeviceptr address = (uintptr_t)sim_map(room_for_it, size, fd, PROT_READ | PROT_WRITE);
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
        sim_map(HOST_OF(region->address), region->size, -1, PROT_NONE);
        close(region->fd);
    }
    if (region->kind == REGION_DEVICE && !region->variable)
        sim_refund(region->device, region->size);
    const struct region **oldest = &freed[freed_count++ % (sizeof freed / sizeof(void *))];
    if (*oldest && (*oldest)->fd >= 0)
        munmap(HOST_OF((*oldest)->address), (*oldest)->size + SIM_GUARD_SIZE);
    *oldest = region;
}

void sim_explain_address(CUdeviceptr address, char *why, size_t size)
{
    for (size_t i = 0; i < sizeof freed / sizeof(void *) && freed[i]; i++)
        if (address - freed[i]->address < freed[i]->size) {
            snprintf(why, size, "is at offset %llu of %zu bytes that were %s", address - freed[i]->address,
                     freed[i]->size, freed[i]->kind == REGION_VMM ? "unmapped" : "freed");
            return;
        }
    size_t index = search(address);
    const struct region *before = index ? regions[index - 1] : NULL, *after = index < count ? regions[index] : NULL;
    CUdeviceptr past = before ? address - before->address - before->size : UINT64_MAX;
    CUdeviceptr ahead = after ? after->address - address : UINT64_MAX;
    const struct region *nearest = past <= ahead ? before : after;
    if (nearest && (past < SIM_GUARD_SIZE || ahead < SIM_GUARD_SIZE))
        snprintf(why, size, "is out of bounds, at offset %lld of %.200s (%zu bytes)",
                 (long long)(address - nearest->address), nearest->variable ? nearest->variable : "an allocation",
                 nearest->size);
    else
        snprintf(why, size,
                 address < SIM_GUARD_SIZE ? "is a null pointer, or near one"
                                          : "is in no memory of the device, and no pinned or managed memory");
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
           region->object.context == context || region->object.context == context->peers[region->device];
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

/* Only VMM mappings may adjoin. */
bool sim_is_usable(CUdeviceptr address, size_t size, CUcontext context, bool write)
{
    for (CUdeviceptr at = address; at < address + size;) {
        const struct region *region = sim_region_at(at);
        if (!region || !sim_can_access(region, context, write, false) || (at != address && !region->physical))
            return false;
        at = region->address + region->size;
    }
    return true;
}

char *sim_open_bytes(const struct op *op, CUdeviceptr address, size_t size, bool write)
{
    if (!sim_is_usable(address, size, op->stream->object.context, write)) {
        op->stream->object.context->fault = CUDA_ERROR_ILLEGAL_ADDRESS;
        return NULL;
    }
    sim_open_mappings(address, size, NULL);
    return HOST_OF(address);
}

struct pieces sim_count_pieces(CUdeviceptr address, size_t size)
{
    int on_host = 0, on_device = 0;
    const struct region *region;
    for (CUdeviceptr at = address; at < address + size && (region = sim_region_at(at)) && region->kind == REGION_VMM;
         at = region->address + region->size)
        ++*(region->device == ON_HOST ? &on_host : &on_device);
    return (struct pieces){on_host, on_host && on_device};
}
