/* The address space: which region is where, and who may touch it. */
#include "check/check.h"
#include "engine/engine.h"

#include <stdio.h>
#include <sys/mman.h>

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

struct region *sim_region_in(CUdeviceptr address, size_t size)
{
    struct region *region = sim_regions_around(address).after;
    return region && region->address < address + size ? region : NULL;
}

struct region *sim_next_region(const struct region *region, CUdeviceptr end)
{
    CUdeviceptr from = region->address + region->size;
    return from < end ? sim_region_in(from, end - from) : NULL;
}

struct region *sim_region_at(CUdeviceptr address)
{
    return sim_region_in(address, 1);
}

struct region *sim_add_region(enum region_kind kind, CUdeviceptr address, size_t size, int device, CUcontext context)
{
    struct region *region = sim_new(sizeof *region, context);
    region->first_mapping = region;
    region->kind = kind;
    region->address = address;
    region->size = size;
    region->device = device;
    region->last_prefetch = region->preferred = CU_DEVICE_INVALID;
    sim_insert_region(region);
    return region;
}

void sim_remove_region(struct region *region)
{
    if (region->kernels)
        sim_interrupt_kernels();
    sim_erase_region(region);
    region->object.alive = false;
    ptx_definedness_free(region->definedness);
    region->definedness = NULL;
    if (region->arena)
        sim_leave_arena(region);
    if (region->kind == REGION_DEVICE && !region->variable)
        sim_refund(region->device, region->size);
    const struct region **oldest = &freed[freed_count++ % (sizeof freed / sizeof(void *))];
    if (*oldest && (*oldest)->arena)
        sim_forget_in_arena(*oldest);
    *oldest = region;
}

void sim_explain_address(CUdeviceptr address, char *why, size_t size)
{
    for (size_t i = 0; i < sizeof freed / sizeof(void *) && freed[i]; i++)
        if (address - freed[i]->address < freed[i]->size) {
            snprintf(why, size, "is at offset %llu of %zu bytes that were %s%s%.400s", address - freed[i]->address,
                     freed[i]->size, freed[i]->kind == REGION_VMM ? "unmapped" : "freed",
                     freed[i]->label ? ", the buffer " : "", freed[i]->label ? freed[i]->label : "");
            return;
        }
    struct neighbours around = sim_regions_around(address);
    const struct region *before = around.before, *after = around.after;
    CUdeviceptr past = before ? address - before->address - before->size : UINT64_MAX;
    CUdeviceptr ahead = after ? after->address - address : UINT64_MAX;
    const struct region *nearest = past <= ahead ? before : after;
    if (nearest && (past < SIM_GUARD_SIZE || ahead < SIM_GUARD_SIZE))
        snprintf(why, size, "is out of bounds, at offset %lld of %s", (long long)(address - nearest->address),
                 sim_name_region(nearest).text);
    else
        snprintf(why, size,
                 address < SIM_GUARD_SIZE ? "is a null pointer, or near one"
                                          : "is in no memory of the device, and no pinned or managed memory");
}

void sim_free_regions_of(CUcontext context)
{
    for (struct region *it = sim_region_in(0, SIZE_MAX); it; it = sim_next_region(it, SIZE_MAX))
        if (it->object.context == context)
            sim_remove_region(it);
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

void sim_open_mappings(CUdeviceptr address, size_t size)
{
    for (const struct region *it = sim_region_in(address, size); it; it = sim_next_region(it, address + size))
        if (it->physical && !it->host_access)
            sim_expose(it, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
}

void sim_close_mappings(CUdeviceptr address, size_t size)
{
    for (const struct region *it = sim_region_in(address, size); it; it = sim_next_region(it, address + size))
        if (it->physical && !it->host_access && !it->kernels)
            sim_expose(it, CU_MEM_ACCESS_FLAGS_PROT_NONE);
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
    sim_open_mappings(address, size);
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
