/* A pool keeps the books of what it holds, but never reuses memory: a use after a free always faults. */
#include "check/check.h"
#include "graph.h"

#include <sys/stat.h>
#include <unistd.h>

struct CUmemPoolHandle_st {
    struct object object;
    int device, fd;
    uint64_t inode; /* of its file, by which it is known in any process */
    bool is_imported, is_managed;
    int place; /* the device that it is for, or ON_HOST; managed memory is on the host all the same */
    int reuses[CU_MEMPOOL_ATTR_RELEASE_THRESHOLD]; /* by attribute; only remembered */
    cuuint64_t max_size, threshold, used, peak_used, reserved, peak_reserved;
    cuuint64_t unsynced, syncs; /* the bytes that were freed in stream order while sim_syncs was that */
    CUmemAccess_flags access[SIM_MAX_DEVICES];
};

struct free_op {
    struct op op;
    struct region *region;
};

static void trim(CUmemoryPool pool, cuuint64_t keep)
{
    keep = keep > pool->used ? keep : pool->used;
    if (pool->reserved > keep) {
        sim_refund(pool->device, pool->reserved - keep);
        pool->reserved = keep;
    }
}

/* The last word of a block's export data, which the name of its file leaves free. */
enum { POOL_IN_EXPORT = sizeof(CUmemPoolPtrExportData) - sizeof(uint64_t) };

static uint64_t inode_of(int fd)
{
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 ? status.st_ino : 0;
}

static CUmemoryPool new_pool(int device, int fd)
{
    CUmemoryPool pool = sim_new(sizeof *pool, NULL);
    pool->place = pool->device = device;
    pool->fd = fd;
    pool->inode = inode_of(fd);
    for (int i = CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES; i < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD; i++)
        pool->reuses[i] = 1;
    if (device != ON_HOST)
        pool->access[device] = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    return pool;
}

/* CU_MEM_ALLOCATION_TYPE_MANAGED, which older headers lack. */
enum { MANAGED = 2 };

static CUresult locate_pool(const CUmemLocation *location, CUmemAllocationType type, int *place)
{
    bool is_new = sim_version >= 13000, is_managed = is_new && (int)type == MANAGED;
    VALID(location && (type == CU_MEM_ALLOCATION_TYPE_PINNED || is_managed));
    *place = ON_HOST;
    if ((is_new && location->type == CU_MEM_LOCATION_TYPE_HOST) || (is_managed && !location->type))
        return CUDA_SUCCESS;
    return sim_locate(*location, place);
}

static CUmemoryPool new_pool_of(CUmemAllocationType type, int place, int fd)
{
    CUmemoryPool pool = new_pool((int)type == MANAGED ? ON_HOST : place, fd);
    pool->place = place;
    pool->is_managed = (int)type == MANAGED;
    for (int device = 0; pool->is_managed && device < sim_device_count; device++)
        pool->access[device] = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    return pool;
}

API(cuMemPoolCreate, 11020, CUmemoryPool *out, const CUmemPoolProps *properties)
{
    ENTER(UNSAFE);
    int place, fd = -1;
    VALID(out && properties && (!properties->maxSize || sim_version >= 12020));
    TRY(locate_pool(&properties->location, properties->allocType, &place));
    VALID(!properties->handleTypes || properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED);
    if (properties->handleTypes)
        TRY(sim_create_file(FILE_POOL, place, 0, &fd));
    *out = new_pool_of(properties->allocType, place, fd);
    (*out)->max_size = properties->maxSize;
    return CUDA_SUCCESS;
}

/* By whether they are managed, and by their place plus 1. */
static CUmemoryPool default_pools[2][SIM_MAX_DEVICES + 1], chosen_pools[2][SIM_MAX_DEVICES + 1];

static CUmemoryPool default_pool(CUmemAllocationType type, int place)
{
    CUmemoryPool *pool = &default_pools[(int)type == MANAGED][place + 1];
    if (!*pool) {
        *pool = new_pool_of(type, place, -1);
        (*pool)->object.implicit = true;
    }
    return *pool;
}

static CUmemoryPool current_pool(CUmemAllocationType type, int place)
{
    CUmemoryPool chosen = chosen_pools[(int)type == MANAGED][place + 1];
    return chosen && chosen->object.alive ? chosen : default_pool(type, place);
}

static CUresult get_pool(CUmemoryPool *out, const CUmemLocation *location, CUmemAllocationType type, bool is_current)
{
    ENTER(0);
    int place;
    VALID(out);
    TRY(locate_pool(location, type, &place));
    *out = is_current ? current_pool(type, place) : default_pool(type, place);
    return CUDA_SUCCESS;
}

static CUresult choose_pool(const CUmemLocation *location, CUmemAllocationType type, CUmemoryPool pool)
{
    ENTER(0);
    int place;
    VALID(pool);
    TRY(sim_use(pool));
    TRY(locate_pool(location, type, &place));
    VALID(pool->place == place && pool->is_managed == ((int)type == MANAGED) && !pool->is_imported);
    chosen_pools[pool->is_managed][place + 1] = pool;
    return CUDA_SUCCESS;
}

#define ON_DEVICE(device) (&(CUmemLocation){.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = (device)})

API(cuDeviceGetDefaultMemPool, 11020, CUmemoryPool *out, CUdevice device)
{
    return get_pool(out, ON_DEVICE(device), CU_MEM_ALLOCATION_TYPE_PINNED, false);
}

API(cuDeviceGetMemPool, 11020, CUmemoryPool *out, CUdevice device)
{
    CUresult result = get_pool(out, ON_DEVICE(device), CU_MEM_ALLOCATION_TYPE_PINNED, true);
    return result == CUDA_ERROR_INVALID_DEVICE ? CUDA_ERROR_INVALID_VALUE : result;
}

API(cuDeviceSetMemPool, 11020, CUdevice device, CUmemoryPool pool)
{
    return choose_pool(ON_DEVICE(device), CU_MEM_ALLOCATION_TYPE_PINNED, pool);
}

#if CUDA_VERSION >= 13000
API(cuMemGetDefaultMemPool, 13000, CUmemoryPool *out, CUmemLocation *location, CUmemAllocationType type)
{
    return get_pool(out, location, type, false);
}

API(cuMemGetMemPool, 13000, CUmemoryPool *out, CUmemLocation *location, CUmemAllocationType type)
{
    return get_pool(out, location, type, true);
}

API(cuMemSetMemPool, 13000, CUmemLocation *location, CUmemAllocationType type, CUmemoryPool pool)
{
    return choose_pool(location, type, pool);
}
#endif

API(cuMemPoolDestroy, 11020, CUmemoryPool pool)
{
    ENTER(GIVES_BACK | UNSAFE);
    TRY(sim_use(pool));
    VALID(!pool->object.implicit);
    pool->object.alive = false;
    pool->threshold = 0;
    trim(pool, 0);
    if (pool->fd >= 0)
        close(pool->fd);
    return CUDA_SUCCESS;
}

API(cuMemPoolSetAttribute, 11020, CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    ENTER(UNSAFE);
    TRY(sim_use(pool));
    VALID(value);
    switch (attribute) {
    case CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES ... CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES:
        pool->reuses[attribute] = *(int *)value != 0;
        return CUDA_SUCCESS;
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD:
        pool->threshold = *(cuuint64_t *)value;
        return CUDA_SUCCESS;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH:
        VALID(!*(cuuint64_t *)value);
        pool->peak_reserved = pool->reserved;
        return CUDA_SUCCESS;
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH:
        VALID(!*(cuuint64_t *)value);
        pool->peak_used = pool->used;
        return CUDA_SUCCESS;
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}

API(cuMemPoolGetAttribute, 11020, CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    ENTER(UNSAFE);
    TRY(sim_use(pool));
    VALID(value && attribute && attribute <= CU_MEMPOOL_ATTR_USED_MEM_HIGH);
    const cuuint64_t values[] = {pool->threshold, pool->reserved, pool->peak_reserved, pool->used, pool->peak_used};
    if (attribute < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
        *(int *)value = pool->reuses[attribute];
    else
        *(cuuint64_t *)value = values[attribute - CU_MEMPOOL_ATTR_RELEASE_THRESHOLD];
    return CUDA_SUCCESS;
}

API(cuMemPoolSetAccess, 11020, CUmemoryPool pool, const CUmemAccessDesc *descs, size_t count)
{
    ENTER(UNSAFE);
    VALID(descs);
    TRY(sim_use(pool));
    for (size_t i = 0; i < count; i++) {
        DEVICE(descs[i].location.id);
        pool->access[descs[i].location.id] = descs[i].flags;
    }
    return CUDA_SUCCESS;
}

API(cuMemPoolGetAccess, 11020, CUmemAccess_flags *access, CUmemoryPool pool, CUmemLocation *location)
{
    ENTER(0);
    int device;
    VALID(access && location);
    TRY(sim_use(pool));
    TRY(sim_locate(*location, &device));
    *access = device != ON_HOST         ? pool->access[device]
              : pool->device == ON_HOST ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE
                                        : CU_MEM_ACCESS_FLAGS_PROT_NONE;
    return CUDA_SUCCESS;
}

API(cuMemPoolTrimTo, 11020, CUmemoryPool pool, size_t keep)
{
    ENTER(UNSAFE);
    TRY(sim_use(pool));
    cuuint64_t busy = pool->used + (pool->syncs == sim_syncs ? pool->unsynced : 0);
    trim(pool, keep > busy ? keep : busy);
    return CUDA_SUCCESS;
}

static CUdeviceptr add_block(CUmemoryPool pool, struct region *region)
{
    region->pool = pool;
    region->access = pool->access;
    region->has_fd_handle = pool->fd >= 0;
    return region->address;
}

/* `stream` is resolved. */
static CUresult allocate(CUdeviceptr *address, size_t size, CUmemoryPool pool, CUstream stream)
{
    TRY(sim_use(pool));
    VALID(address);
    *address = 0;
    if (!size)
        return CUDA_SUCCESS;
    if (stream->captured.capture) {
        CUgraphNode node;
        CHECK(pool->device == stream->object.context->device,
              sim_break_capture(stream,
                                sim_unmodelled("a captured allocation from a pool of the host or of another device")));
        TRY(sim_capture(stream, NULL, &node));
        return sim_allocate_in_graph(node, size, address);
    }
    TRY(sim_check_unsafe_call());
    CHECK(!pool->is_imported, CUDA_ERROR_NOT_PERMITTED);
    CHECK(!pool->max_size || pool->used + size <= pool->max_size, CUDA_ERROR_OUT_OF_MEMORY);
    if (pool->used + size > pool->reserved) {
        TRY(sim_charge(pool->device, pool->used + size - pool->reserved));
        pool->reserved = pool->used + size;
    }
    struct region *region;
    TRY(sim_new_memory(pool->is_managed ? REGION_MANAGED : REGION_POOL, size, pool->device, NULL, &region));
    region->origin = sim_origin();
    pool->used += size;
    pool->peak_used = pool->used > pool->peak_used ? pool->used : pool->peak_used;
    pool->peak_reserved = pool->reserved > pool->peak_reserved ? pool->reserved : pool->peak_reserved;
    *address = add_block(pool, region);
    return CUDA_SUCCESS;
}

static CUresult stop_counting(struct region *region)
{
    if (region->is_leaving)
        return sim_misuse(CUDA_ERROR_INVALID_VALUE, "memory was freed twice");
    region->is_leaving = true;
    if (region->pool && !region->pool->is_imported)
        region->pool->used -= region->size;
    return CUDA_SUCCESS;
}

static void finish_free(struct region *region)
{
    sim_remove_region(region);
    if (region->pool)
        trim(region->pool, region->pool->threshold);
}

CUresult sim_free_pool_region(struct region *region)
{
    TRY(stop_counting(region));
    finish_free(region);
    return CUDA_SUCCESS;
}

static void run_free(struct op *op)
{
    sim_check_free(op, ((struct free_op *)op)->region);
    finish_free(((struct free_op *)op)->region);
}

API(cuMemFreeAsync, 11020, CUdeviceptr address, CUstream stream)
{
    ENTER(0);
    TRY(sim_resolve(&stream));
    if (!address)
        return CUDA_SUCCESS;
    if (stream->captured.capture) {
        CUgraphNode node;
        VALID(sim_find_allocation(address));
        TRY(sim_capture(stream, NULL, &node));
        sim_free_in_graph(node, sim_find_allocation(address));
        return CUDA_SUCCESS;
    }
    TRY(sim_check_unsafe_call());
    if (sim_find_allocation(address))
        return sim_free_allocation(sim_find_allocation(address), stream);
    struct region *region = sim_region_at(address);
    VALID(region && (region->pool || region->kind == REGION_DEVICE) && region->address == address &&
          !region->object.implicit);
    TRY(stop_counting(region));
    if (region->pool) {
        region->pool->unsynced = region->size + (region->pool->syncs == sim_syncs ? region->pool->unsynced : 0);
        region->pool->syncs = sim_syncs;
    }
    struct free_op *op = sim_op(sizeof *op, run_free);
    op->region = region;
    return sim_enqueue(stream, op);
}

/* Like the real one, the fd is not close-on-exec. */
API(cuMemPoolExportToShareableHandle, 11020, void *fd, CUmemoryPool pool, CUmemAllocationHandleType type,
    unsigned long long flags)
{
    ENTER(0);
    VALID(fd);
    TRY(sim_use(pool));
    VALID(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR && pool->fd >= 0 && !flags);
    *(int *)fd = dup(pool->fd); /* NOLINT(android-cloexec-dup) */
    return *(int *)fd < 0 ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

API(cuMemPoolImportFromShareableHandle, 11020, CUmemoryPool *out, void *fd, CUmemAllocationHandleType type,
    unsigned long long flags)
{
    ENTER(UNSAFE);
    VALID(out);
    VALID(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR && !flags);
    struct shared_file file;
    TRY(sim_identify_file((int)(intptr_t)fd, FILE_POOL, &file));
    *out = new_pool(file.device, -1);
    (*out)->is_imported = true;
    (*out)->inode = inode_of(file.fd);
    return CUDA_SUCCESS;
}

API(cuMemPoolExportPointer, 11020, CUmemPoolPtrExportData *data, CUdeviceptr address)
{
    ENTER(0);
    struct region *region = sim_region_at(address);
    VALID(region && region->pool && region->has_fd_handle && region->address == address);
    VALID(data);
    TRY(sim_export_region(region, data));
    memcpy(data->reserved + POOL_IN_EXPORT, &region->pool->inode, sizeof region->pool->inode);
    return CUDA_SUCCESS;
}

API(cuMemPoolImportPointer, 11020, CUdeviceptr *address, CUmemoryPool pool, CUmemPoolPtrExportData *data)
{
    ENTER(UNSAFE);
    TRY(sim_use(pool));
    VALID(address && data && pool->is_imported &&
          memcmp(data->reserved + POOL_IN_EXPORT, &pool->inode, sizeof pool->inode) == 0);
    struct shared_file file;
    TRY(sim_open_named_file(data, FILE_POOL_BLOCK, &file));
    struct region *region;
    file.device = pool->device;
    TRY(sim_map_file(REGION_POOL, file, NULL, &region));
    *address = add_block(pool, region);
    return CUDA_SUCCESS;
}

API(cuMemAllocFromPoolAsync, 11020, CUdeviceptr *address, size_t size, CUmemoryPool pool, CUstream stream)
{
    ENTER(0);
    TRY(sim_resolve(&stream));
    return allocate(address, size, pool, stream);
}

API(cuMemAllocAsync, 11020, CUdeviceptr *address, size_t size, CUstream stream)
{
    ENTER(0);
    TRY(sim_resolve(&stream));
    return allocate(address, size, current_pool(CU_MEM_ALLOCATION_TYPE_PINNED, stream->object.context->device), stream);
}
