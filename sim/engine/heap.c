/*
 * The heap of `malloc` in kernels. Blocks have a free granule between them, and the search for room goes round, so that
 * an overrun and a use after `free` both find nothing there.
 */
#include "engine/machine.h"

#include <stdio.h>
#include <stdlib.h>

enum { GRANULE = 16 };

struct granule {
    uint32_t first; /* of the block that it is in, or was last in; 0 if none */
    bool is_used;
    origin_id origin;
    uint64_t size; /* of that block */
};

struct ptx_heap {
    char *bytes; /* null until the first allocation */
    struct granule *granules;
    struct ptx_definedness *definedness;
    uint64_t count, cursor;
    uint64_t too_many; /* a number of granules for which a search has failed since the last free */
    _Atomic uint64_t generation;
    pthread_mutex_t lock;
};

struct ptx_heap *ptx_heap_new(size_t size)
{
    struct ptx_heap *heap = ptx_zeroed(1, sizeof *heap);
    heap->count = heap->too_many = size / GRANULE < UINT32_MAX ? size / GRANULE : UINT32_MAX;
    pthread_mutex_init(&heap->lock, NULL);
    return heap;
}

pthread_mutex_t *ptx_heap_lock(struct ptx_heap *heap)
{
    return &heap->lock;
}

bool ptx_heap_is_used(struct ptx_heap *heap)
{
    ptx_lock(&heap->lock);
    bool is_used = heap->bytes;
    ptx_unlock(&heap->lock);
    return is_used;
}

void ptx_heap_free(struct ptx_heap *heap)
{
    if (!heap)
        return;
    pthread_mutex_destroy(&heap->lock);
    free(heap->bytes);
    free(heap->granules);
    ptx_definedness_free(heap->definedness);
    free(heap);
}

uint64_t ptx_heap_generation(const struct ptx_heap *heap)
{
    return heap->generation;
}

static uint64_t granules_for(uint64_t size)
{
    return size / GRANULE + (size % GRANULE || !size);
}

/* The first granule of a free run, or 0. */
static uint64_t find_room(const struct ptx_heap *heap, uint64_t from, uint64_t needed)
{
    for (uint64_t at = from, run = 0; at < heap->count; at++)
        if ((run = heap->granules[at].is_used ? 0 : run + 1) == needed + 2)
            return at - needed;
    return 0;
}

uint64_t ptx_heap_allocate(struct ptx_heap *heap, uint64_t size, origin_id origin)
{
    uint64_t needed = granules_for(size);
    if (needed >= heap->too_many)
        return 0;
    heap->granules = heap->granules ? heap->granules : calloc(heap->count, sizeof *heap->granules);
    heap->definedness = heap->definedness ? heap->definedness : ptx_definedness_new(heap->count * GRANULE);
    heap->bytes = heap->bytes ? heap->bytes : calloc(heap->count, GRANULE);
    if (!heap->granules || !heap->definedness || !heap->bytes)
        return UINT64_MAX;
    uint64_t first = find_room(heap, heap->cursor, needed);
    if (!first && !(first = find_room(heap, 0, needed))) {
        heap->too_many = needed;
        return 0;
    }
    for (heap->cursor = first; heap->cursor < first + needed; heap->cursor++)
        heap->granules[heap->cursor] = (struct granule){first, true, origin, size};
    ptx_undefine(heap->definedness, first * GRANULE, size);
    return HEAP_WINDOW + first * GRANULE;
}

static const struct granule *granule_at(const struct ptx_heap *heap, uint64_t address)
{
    static const struct granule none;
    uint64_t index = (address - HEAP_WINDOW) / GRANULE;
    return heap->granules && index < heap->count ? &heap->granules[index] : &none;
}

bool ptx_heap_release(struct ptx_heap *heap, uint64_t address)
{
    const struct granule *granule = granule_at(heap, address);
    if (!granule->is_used || address != HEAP_WINDOW + (uint64_t)granule->first * GRANULE)
        return false;
    for (uint64_t i = 0; i < granules_for(granule->size); i++)
        heap->granules[granule->first + i].is_used = false;
    heap->too_many = heap->count;
    heap->generation++;
    return true;
}

bool ptx_heap_next_block(struct ptx_heap *heap, struct ptx_heap_block *block)
{
    uint64_t at = block->address ? (block->address - HEAP_WINDOW) / GRANULE + granules_for(block->size) : 0;
    ptx_lock(&heap->lock);
    while (heap->granules && at < heap->count && !heap->granules[at].is_used)
        at++;
    bool is_found = heap->granules && at < heap->count;
    if (is_found)
        *block = (struct ptx_heap_block){HEAP_WINDOW + at * GRANULE, heap->granules[at].size,
                                         ptx_origin_text(heap->granules[at].origin)};
    ptx_unlock(&heap->lock);
    return is_found;
}

bool ptx_heap_find(const struct ptx_heap *heap, uint64_t address, struct ptx_span *span, char *why, size_t why_size)
{
    const struct granule *granule = granule_at(heap, address);
    if (!granule->first)
        granule = granule_at(heap, address - GRANULE);
    uint64_t offset = (uint64_t)granule->first * GRANULE;
    if (granule->is_used)
        *span = (struct ptx_span){HEAP_WINDOW + offset,
                                  granule->size,
                                  heap->bytes + offset,
                                  HEAP_WINDOW,
                                  heap->count * GRANULE,
                                  .is_writable = true,
                                  .definedness = heap->definedness};
    else
        snprintf(why, why_size,
                 granule->first ? "is in a block of the kernels' heap that was freed"
                                : "is in no block of the kernels' heap");
    return granule->is_used;
}
