/* Memory that belongs to a context: device, pinned, registered, managed, and opened from a legacy handle. */
#include "memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

CUresult sim_allocate(enum region_kind kind, size_t size, CUdeviceptr *address)
{
    int device = kind == REGION_DEVICE ? sim_current()->device : ON_HOST, fd;
    VALID(size);
    TRY(sim_charge(device, size));
    if (sim_create_file(FILE_PLAIN, device, size, &fd) != CUDA_SUCCESS) {
        sim_refund(device, size);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *address = sim_map_region(kind, fd, size, device, sim_current())->address;
    return CUDA_SUCCESS;
}

/* Freeing waits for the context. */
static CUresult release(CUdeviceptr address, enum region_kind kind, enum region_kind other_kind)
{
    struct region *region = sim_region_at(address);
    if (!region || region->address != address || (region->kind != kind && region->kind != other_kind) ||
        region->object.implicit)
        sim_undefined("memory was freed twice, or by the wrong call");
    CUcontext context = region->object.context;
    sim_wait_context(context);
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
    VALID(flags == CU_MEM_ATTACH_GLOBAL);
    return sim_allocate(REGION_MANAGED, size, address);
}

API(cuMemFree, 3020, CUdeviceptr address)
{
    ENTER(GIVES_BACK | UNSAFE);
    struct region *region = sim_region_at(address);
    if (!region || !region->pool)
        return release(address, REGION_DEVICE, REGION_MANAGED);
    sim_free_pool_region(region);
    return CUDA_SUCCESS;
}

API(cuMemHostAlloc, 2020, void **pointer, size_t size, unsigned flags)
{
    ENTER(NEEDS_CONTEXT | UNSAFE);
    VALID(flags < 8);
    CUdeviceptr address;
    TRY(sim_allocate(REGION_PINNED, size, &address));
    *pointer = sim_pointer(address);
    return CUDA_SUCCESS;
}

API(cuMemFreeHost, 2000, void *pointer)
{
    ENTER(GIVES_BACK | UNSAFE);
    return release((uintptr_t)pointer, REGION_PINNED, REGION_PINNED);
}

API(cuMemHostRegister, 6050, void *pointer, size_t size, unsigned flags)
{
    ENTER(NEEDS_CONTEXT | UNSAFE);
    size_t into_page = (uintptr_t)pointer % sysconf(_SC_PAGESIZE);
    VALID(size && flags < 16 && msync((char *)pointer - into_page, size + into_page, MS_ASYNC) == 0);
    const struct region *taken = sim_region_in((uintptr_t)pointer, size);
    CHECK(!taken,
          taken->kind == REGION_REGISTERED ? CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED : CUDA_ERROR_INVALID_VALUE);
    sim_add_region(REGION_REGISTERED, (uintptr_t)pointer, size, ON_HOST, sim_current());
    return CUDA_SUCCESS;
}

API(cuMemHostUnregister, 4000, void *pointer)
{
    ENTER(GIVES_BACK | UNSAFE);
    return release((uintptr_t)pointer, REGION_REGISTERED, REGION_REGISTERED);
}

API(cuMemHostGetDevicePointer, 3020, CUdeviceptr *address, void *pointer, unsigned flags)
{
    ENTER(NEEDS_CONTEXT);
    VALID(flags == 0 && sim_region_at((uintptr_t)pointer));
    *address = (uintptr_t)pointer;
    return CUDA_SUCCESS;
}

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
    if (advice == CU_MEM_ADVISE_SET_PREFERRED_LOCATION || advice == CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION)
        region->preferred = advice == CU_MEM_ADVISE_SET_PREFERRED_LOCATION ? device : CU_DEVICE_INVALID;
    return CUDA_SUCCESS;
}

API(cuMemRangeGetAttribute, 8000, void *value, size_t value_size, CUmem_range_attribute attribute, CUdeviceptr address,
    size_t size)
{
    ENTER(0);
    struct region *region;
    TRY(find_managed(address, size, CU_DEVICE_CPU, &region));
    VALID(value_size == sizeof(int));
    if (attribute != CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION &&
        attribute != CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION)
        sim_undefined("this range attribute is not modelled");
    *(int *)value = attribute == CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION ? region->preferred : region->last_prefetch;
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

API(cuIpcGetMemHandle, 4010, CUipcMemHandle *handle, CUdeviceptr address)
{
    ENTER(NEEDS_CONTEXT);
    const struct region *region = sim_region_at(address);
    VALID(region && region->kind == REGION_DEVICE && !region->object.implicit);
    sim_name_file(handle, region->fd, region->size);
    return CUDA_SUCCESS;
}

API(cuIpcOpenMemHandle, 11000, CUdeviceptr *address, CUipcMemHandle handle, unsigned flags)
{
    ENTER(NEEDS_CONTEXT | UNSAFE);
    VALID(flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
    struct shared_file file;
    TRY(sim_open_named_file(&handle, FILE_PLAIN, &file));
    *address = sim_map_region(REGION_OPENED, file.fd, file.size, file.device, sim_current())->address;
    return CUDA_SUCCESS;
}

/* Nothing promises that this waits, so here it does not. */
API(cuIpcCloseMemHandle, 4010, CUdeviceptr address)
{
    ENTER(GIVES_BACK | UNSAFE);
    struct region *region = sim_region_at(address);
    if (!region || region->kind != REGION_OPENED || region->address != address)
        sim_undefined("cuIpcCloseMemHandle was given an address that cuIpcOpenMemHandle did not return");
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
