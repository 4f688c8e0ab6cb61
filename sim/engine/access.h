/*
 * Accesses of memory, one lane at a time. vector/locate.h checks all lanes of a warp at once, and leaves to
 * ptx_locate() whatever is unusual or wrong. So the words of each report are in one place.
 */
#pragma once

#include "engine/machine.h"

enum access {
    ACCESS_READ = 0,
    ACCESS_WRITE = 1,
    ACCESS_STRONG = 2,    /* atomic, volatile or relaxed: two such never race */
    ACCESS_UNALIGNED = 4, /* of global memory: it may start anywhere, and have any size */
    ACCESS_ASYNC =
        8, /* a read of shared memory that only an mbarrier tells the end of, so that later writes are not checked */
    ACCESS_NEEDED = 16, /* if it is out of bounds, the kernel cannot go on without it */
};

static inline enum ptx_touch touch_of(int access)
{
    return access & ACCESS_WRITE ? (access & ACCESS_STRONG ? PTX_STRONG_WRITE : PTX_WRITE)
                                 : (access & ACCESS_STRONG ? PTX_STRONG_READ : PTX_READ);
}

struct memory_at {
    char *bytes; /* on the host */
    struct ptx_definedness *definedness;
    uint64_t offset;  /* in that */
    enum space space; /* global, shared or local */
    bool is_external;
    uint64_t address; /* in global memory */
};

/* Checks an access. `stored` is what a plain write is about to put there, or null. */
struct memory_at ptx_locate(struct warp *warp, unsigned lane, enum space space, uint64_t address, unsigned size,
                            int access, const void *stored);

/* The same, and then the move of the bytes, which is not atomic. `undefined` may be null if that does not matter. */
void ptx_read(struct warp *warp, unsigned lane, enum space space, uint64_t address, unsigned size, int access,
              void *bytes, struct undefined *undefined);
void ptx_write(struct warp *warp, unsigned lane, enum space space, uint64_t address, unsigned size, const void *bytes,
               const struct undefined *undefined);

static inline struct memory_at in_shared(const struct block *block, uint32_t offset)
{
    return (struct memory_at){block->shared + offset, block->definedness, offset, SPACE_SHARED, false, 0};
}

static inline struct memory_at in_stack(const struct warp *warp, unsigned lane, uint32_t offset)
{
    uint64_t at = (uint64_t)lane * warp->stack_size + offset;
    return (struct memory_at){warp->stacks + at, warp->stack_definedness, at, SPACE_LOCAL, false, 0};
}

struct shared_bytes {
    struct block *block;
    uint32_t offset;
};

/* The same for shared memory, without the race check. */
struct shared_bytes ptx_find_shared(struct warp *warp, unsigned lane, enum space space, uint64_t address, unsigned size,
                                    int access);

/* Sets the window of the warp's instruction to what holds the lane's address. False if that can have none. */
bool ptx_find_window(struct warp *warp, const struct operand *address, unsigned lane, unsigned size, int access,
                     struct window *window);

static inline bool is_shared_address(enum space space, uint64_t address)
{
    return space == SPACE_SHARED || space == SPACE_CLUSTER || (!space && is_in_window(address, SHARED_WINDOW));
}

static inline bool is_local_address(enum space space, uint64_t address)
{
    return space >= SPACE_LOCAL || (!space && is_in_window(address, LOCAL_WINDOW));
}

/* Code from before the memory model, such as CUB's, passes flags between blocks with loads and stores that skip the L1.
 */
static inline bool is_for_other_blocks(const struct opcode *op)
{
    return (has(op, MOD_cg) || has(op, MOD_cv) || has(op, MOD_wt)) && !has(op, MOD_async);
}

static inline bool is_in_heap(uint64_t address)
{
    return address >> 48 == HEAP_WINDOW >> 48;
}

/* The only variable that may hold this offset of shared memory. It is empty if there is none. */
static inline struct extent shared_extent_at(const struct grid *grid, uint32_t offset)
{
    return offset < grid->shared_size ? grid->shared_extents[offset / SHARED_GRANULE] : (struct extent){0};
}

/* Of a strong access of global memory, for the search for deadlocks. */
static inline void ptx_note_global_poll(struct warp *warp, bool is_external)
{
    warp->block->cluster->has_polled_global = true;
    warp->block->cluster->has_polled_external |= is_external;
}

/* Other threads of the host may touch the same bytes. The size is 1, 2, 4 or 8. */
static inline uint64_t load_bytes(const void *at, unsigned size)
{
    return size == 4   ? __atomic_load_n((const uint32_t *)at, __ATOMIC_RELAXED)
           : size == 8 ? __atomic_load_n((const uint64_t *)at, __ATOMIC_RELAXED)
           : size == 2 ? __atomic_load_n((const uint16_t *)at, __ATOMIC_RELAXED)
                       : __atomic_load_n((const uint8_t *)at, __ATOMIC_RELAXED);
}

static inline void store_bytes(void *at, unsigned size, uint64_t value)
{
    if (size == 4)
        __atomic_store_n((uint32_t *)at, value, __ATOMIC_RELAXED);
    else if (size == 8)
        __atomic_store_n((uint64_t *)at, value, __ATOMIC_RELAXED);
    else if (size == 2)
        __atomic_store_n((uint16_t *)at, value, __ATOMIC_RELAXED);
    else
        __atomic_store_n((uint8_t *)at, value, __ATOMIC_RELAXED);
}
