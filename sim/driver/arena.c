/*
 * The host memory behind allocations. An arena is one mapping of one file, in which allocations follow each other with
 * gaps. No address is given out twice, and the arena goes when all that it holds has been freed.
 */
#include "memory.h"

#include <sys/mman.h>
#include <unistd.h>

enum { ARENA_SIZE = 256 << 20, ALIGNMENT = 512, DIRT = 0xa5, DIRTY_BYTES = 4096 };

/*
 * So many allocations at a time get a guard of SIM_GUARD_SIZE, and so pages of their own. Those of the host also get an
 * arena each, so that the host's own stray accesses fault. Beyond that, a gap is as long as its allocation.
 */
enum { MOST_GUARDED = 8192 };

struct arena {
    char *start;
    size_t size, used;
    int fd;                /* -1 unless another process may yet ask for it */
    size_t live, held;     /* regions; those and the freed ones whose addresses are still known */
    struct arena **in_use; /* where it is noted as the one to take from, if it is */
};

static size_t guarded;

/* The host's, the devices', and those of their pools. */
static struct arena *current[2][1 + SIM_MAX_DEVICES];

static size_t page_size(void)
{
    return sysconf(_SC_PAGESIZE);
}

/* Takes over the fd, if there is one. A guard follows the bytes. */
static struct arena *new_arena(int fd, off_t offset, size_t size)
{
    char *start = sim_map(NULL, size + SIM_GUARD_SIZE, -1, 0, PROT_NONE);
    if (start && sim_map(start, size, fd, offset, PROT_READ | PROT_WRITE)) {
        struct arena *arena = ptx_zeroed(1, sizeof *arena);
        *arena = (struct arena){start, size, .fd = fd};
        return arena;
    }
    if (start)
        munmap(start, size + SIM_GUARD_SIZE);
    close(fd);
    return NULL;
}

static void close_file(struct arena *arena)
{
    if (arena->fd >= 0)
        close(arena->fd);
    arena->fd = -1;
}

static struct region *add_region(struct arena *arena, size_t offset, enum region_kind kind, size_t size, int device,
                                 CUcontext context)
{
    CUdeviceptr address = (uintptr_t)arena->start + offset;
    struct region *region =
        sim_add_region(kind, device == ON_HOST ? address : address | DEVICE_TAG, size, device, context);
    region->arena = arena;
    arena->used = offset + size;
    arena->live++;
    arena->held++;
    return region;
}

/* The bytes before an allocation that has been exported hold its offset, for as long as it lives. */
static uint64_t *sign_of_life(const struct region *region)
{
    return (uint64_t *)HOST_OF(region->address) - 1;
}

static size_t next_offset(const struct arena *arena, size_t size, size_t gap)
{
    return ptx_align_up((arena ? arena->used : 0) + gap,
                        size >= page_size() || gap >= page_size() ? page_size() : ALIGNMENT);
}

CUresult sim_new_memory(enum region_kind kind, size_t size, int device, CUcontext context, struct region **out)
{
    bool is_pooled = kind == REGION_POOL, is_guarded = guarded < MOST_GUARDED;
    bool is_alone = size > ARENA_SIZE / 4 || (is_guarded && device == ON_HOST);
    size_t gap = is_guarded || size > SIM_GUARD_SIZE ? SIM_GUARD_SIZE : size < ALIGNMENT / 2 ? ALIGNMENT / 2 : size;
    struct arena **slot = &current[is_pooled][1 + device], *arena = is_alone ? NULL : *slot;
    if (!arena || next_offset(arena, size, gap) + size > arena->size) {
        size_t room = is_alone ? ptx_align_up(next_offset(NULL, size, gap) + size, page_size()) : ARENA_SIZE;
        int fd;
        TRY(sim_create_file(is_pooled ? FILE_POOL_BLOCK : FILE_PLAIN, device, room, &fd));
        CHECK((arena = new_arena(fd, 0, room)), CUDA_ERROR_OUT_OF_MEMORY);
        if (device == ON_HOST && !is_pooled)
            close_file(arena);
        if (!is_alone) {
            arena->in_use = slot;
            *slot = arena;
        }
    }
    struct region *region = *out = add_region(arena, next_offset(arena, size, gap), kind, size, device, context);
    guarded += region->is_guarded = is_guarded;
    region->starts_undefined = device != ON_HOST;
    size_t dirty = size < DIRTY_BYTES ? size : DIRTY_BYTES;
    memset(HOST_OF(region->address), DIRT, dirty);
    memset(HOST_OF(region->address) + size - dirty, DIRT, dirty);
    return CUDA_SUCCESS;
}

CUresult sim_map_file(enum region_kind kind, struct shared_file file, CUcontext context, struct region **out)
{
    size_t into_page = file.offset % page_size();
    struct arena *arena = new_arena(file.fd, (off_t)(file.offset - into_page), into_page + file.size);
    CHECK(arena, CUDA_ERROR_OUT_OF_MEMORY);
    close_file(arena);
    *out = add_region(arena, into_page, kind, file.size, file.device, context);
    return CUDA_SUCCESS;
}

CUresult sim_export_region(struct region *region, void *handle)
{
    VALID(region->arena && region->arena->fd >= 0);
    region->is_exported = true;
    *sign_of_life(region) = HOST_OF(region->address) - region->arena->start;
    sim_name_file(handle, region->arena->fd, *sign_of_life(region), region->size);
    return CUDA_SUCCESS;
}

/* Another process may still read what was exported. */
void sim_leave_arena(const struct region *region)
{
    struct arena *arena = region->arena;
    guarded -= region->is_guarded;
    if (region->is_exported)
        *sign_of_life(region) = 0;
    if (--arena->live) {
        uintptr_t start = ptx_align_up((uintptr_t)HOST_OF(region->address), page_size());
        uintptr_t end =
            ((uintptr_t)HOST_OF(region->address) + region->size + (region->is_guarded ? page_size() - 1 : 0)) &
            -page_size();
        if (end > start && !region->is_exported)
            madvise(sim_pointer(start), end - start, MADV_REMOVE);
        return;
    }
    size_t kept = ptx_align_up(arena->used, page_size());
    sim_map(arena->start, kept + SIM_GUARD_SIZE, -1, 0, PROT_NONE);
    if (arena->size > kept)
        munmap(arena->start + kept + SIM_GUARD_SIZE, arena->size - kept);
    arena->size = kept;
    close_file(arena);
    if (arena->in_use && *arena->in_use == arena)
        *arena->in_use = NULL;
}

void sim_forget_in_arena(const struct region *region)
{
    struct arena *arena = region->arena;
    if (--arena->held)
        return;
    munmap(arena->start, arena->size + SIM_GUARD_SIZE);
    free(arena);
}
