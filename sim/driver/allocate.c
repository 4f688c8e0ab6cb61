/* Memory that belongs to a context: device, pinned, registered, managed, and opened from a legacy handle. */
#include "check/check.h"
#include "graph.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

CUresult sim_charge_memory(enum region_kind kind, size_t size, int device, CUcontext context, struct region **out)
{
    TRY(sim_charge(device, size));
    CUresult result = sim_new_memory(kind, size, device, context, out);
    if (result != CUDA_SUCCESS)
        sim_refund(device, size);
    return result;
}

CUresult sim_allocate(enum region_kind kind, size_t size, CUdeviceptr *address)
{
    struct region *region;
    VALID(size && address);
    TRY(sim_charge_memory(kind, size, kind == REGION_DEVICE ? sim_current()->device : ON_HOST, sim_current(), &region));
    region->origin = sim_origin();
    *address = region->address;
    return CUDA_SUCCESS;
}

/* Freeing waits for the context, and stops other threads meanwhile. */
static CUresult release(CUdeviceptr address, enum region_kind kind, enum region_kind other_kind)
{
    struct region *region = sim_region_at(address);
    if (!region && sim_current()) /* a free that gave a fault may be tried again */
        TRY(sim_current()->fault);
    if (!region || region->address != address || (region->kind != kind && region->kind != other_kind) ||
        region->object.implicit || region->is_leaving)
        return sim_misuse(CUDA_ERROR_INVALID_VALUE, "memory was freed twice, or by the wrong call");
    region->is_leaving = true;
    CUcontext context = region->object.context;
    sim_stop_context(context);
    if (region->object.alive)
        sim_remove_region(region);
    return context->fault;
}

API(cuMemAlloc, 3020, CUdeviceptr *address, size_t size)
{
    ENTER(NEEDS_CONTEXT | UNSAFE);
    return sim_allocate(REGION_DEVICE, size, address);
}

API(cuMemAllocManaged, 6000, CUdeviceptr *address, size_t size, unsigned flags)
{
    ENTER(NEEDS_CONTEXT | UNSAFE);
    VALID(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST);
    return sim_allocate(REGION_MANAGED, size, address);
}

API(cuMemFree, 3020, CUdeviceptr address)
{
    ENTER(GIVES_BACK | UNSAFE);
    struct region *region = sim_region_at(address);
    if (!address)
        return CUDA_SUCCESS;
    if (sim_find_allocation(address))
        return sim_free_allocation(region->in_graph, NULL);
    if (!region || !region->pool)
        return release(address, REGION_DEVICE, REGION_MANAGED);
    return sim_free_pool_region(region);
}

API(cuMemHostAlloc, 2020, void **pointer, size_t size, unsigned flags)
{
    ENTER(NEEDS_CONTEXT | UNSAFE);
    VALID(pointer && flags < 8);
    CUdeviceptr address = 0;
    if (size) {
        TRY(sim_allocate(REGION_PINNED, size, &address));
        sim_region_at(address)->host_flags = flags;
    }
    *pointer = sim_pointer(address);
    return CUDA_SUCCESS;
}

API(cuMemHostGetFlags, 2030, unsigned *flags, void *pointer)
{
    ENTER(NEEDS_CONTEXT);
    const struct region *region = sim_region_at((uintptr_t)pointer);
    VALID(flags && region && region->device == ON_HOST);
    *flags = region->host_flags | CU_MEMHOSTALLOC_DEVICEMAP;
    return CUDA_SUCCESS;
}

API(cuMemFreeHost, 2000, void *pointer)
{
    ENTER(GIVES_BACK | UNSAFE);
    return pointer ? release((uintptr_t)pointer, REGION_PINNED, REGION_PINNED) : CUDA_SUCCESS;
}

API(cuMemHostRegister, 6050, void *pointer, size_t size, unsigned flags)
{
    ENTER(NEEDS_CONTEXT | UNSAFE);
    size_t into_page = (uintptr_t)pointer % sysconf(_SC_PAGESIZE);
    VALID(size && flags < 16 && msync(sim_pointer((uintptr_t)pointer - into_page), size + into_page, MS_ASYNC) == 0);
    const struct region *taken = sim_region_in((uintptr_t)pointer, size);
    CHECK(!taken,
          taken->kind == REGION_REGISTERED ? CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED : CUDA_ERROR_INVALID_VALUE);
    sim_add_region(REGION_REGISTERED, (uintptr_t)pointer, size, ON_HOST, sim_current())->is_constant =
        flags & CU_MEMHOSTREGISTER_READ_ONLY;
    return CUDA_SUCCESS;
}

API(cuMemHostUnregister, 4000, void *pointer)
{
    ENTER(GIVES_BACK | UNSAFE);
    if (!sim_region_at((uintptr_t)pointer))
        return sim_misuse(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, "memory was unregistered twice, or never registered");
    return release((uintptr_t)pointer, REGION_REGISTERED, REGION_REGISTERED);
}

API(cuMemHostGetDevicePointer, 3020, CUdeviceptr *address, void *pointer, unsigned flags)
{
    ENTER(NEEDS_CONTEXT);
    VALID(address);
    const struct region *region = sim_region_at((uintptr_t)pointer);
    VALID(flags == 0 && region && (region->device == ON_HOST || region->kind == REGION_MANAGED));
    *address = (uintptr_t)pointer;
    return CUDA_SUCCESS;
}

API(cuIpcGetMemHandle, 4010, CUipcMemHandle *handle, CUdeviceptr address)
{
    ENTER(NEEDS_CONTEXT);
    struct region *region = sim_region_at(address);
    VALID(region && region->kind == REGION_DEVICE && !region->object.implicit);
    return sim_export_region(region, handle);
}

API(cuIpcOpenMemHandle, 11000, CUdeviceptr *address, CUipcMemHandle handle, unsigned flags)
{
    ENTER(NEEDS_CONTEXT | UNSAFE);
    VALID(address);
    VALID(flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
    struct shared_file file;
    TRY(sim_open_named_file(&handle, FILE_PLAIN, &file));
    struct region *region;
    TRY(sim_map_file(REGION_OPENED, file, sim_current(), &region));
    *address = region->address;
    return CUDA_SUCCESS;
}

/* Nothing promises that this waits, so here it does not. */
API(cuIpcCloseMemHandle, 4010, CUdeviceptr address)
{
    ENTER(GIVES_BACK | UNSAFE);
    struct region *region = sim_region_at(address);
    if (!region || region->kind != REGION_OPENED || region->address != address)
        return sim_misuse(CUDA_ERROR_INVALID_VALUE,
                          "cuIpcCloseMemHandle was given an address that cuIpcOpenMemHandle did not return");
    sim_remove_region(region);
    return CUDA_SUCCESS;
}

/* The fd stands for the memory, but is no real dma-buf. */
API(cuMemGetHandleForAddressRange, 11070, void *fd, CUdeviceptr address, size_t size, CUmemRangeHandleType type,
    unsigned long long flags)
{
    ENTER(NEEDS_CONTEXT);
    size_t page = sysconf(_SC_PAGESIZE);
    const struct region *region = sim_region_at(address);
    VALID(type == CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD && !flags && address % page == 0 && size % page == 0);
    VALID(region && region->device != ON_HOST && sim_region_at(address + size - page));
    return sim_create_file(FILE_PLAIN, region->device, size, fd);
}
