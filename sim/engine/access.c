/* From an address in a state space to bytes on the host, with every check that an access gets. */
#include "engine/access.h"

#include "engine/access_log.h"
#include "engine/race.h"
#include "engine/rows.h"
#include "engine/undefined.h"

#include <stdio.h>
#include <string.h>

enum { WHY_SIZE = 800 };

struct request {
    struct warp *warp;
    unsigned lane;
    uint64_t address;
    unsigned size;
    int access;
};

/* A kernel that runs on through dropped accesses might never end. */
enum { MOST_DROPPED = 1 << 20 };

/* It returns only if the access may be dropped, and the host lets the kernel go on. */
static void refuse(const struct request *it, enum ptx_state state, const char *what, const char *space, const char *why)
{
    enum ptx_finding_kind kind = state == PTX_MISALIGNED ? PTX_FOUND_ALIGNMENT : PTX_FOUND_BOUNDS;
    bool may_drop = !(it->access & ACCESS_NEEDED) && ++it->warp->worker->dropped_accesses < MOST_DROPPED;
    if (may_drop && !ptx_is_news(it->warp, kind, NULL))
        return;
    char text[PTX_REPORT_SIZE / 4];
    snprintf(text, sizeof text, "%s %s of %u byte%s at %s address 0x%llx\n  which %s", what,
             it->access & ACCESS_WRITE ? "write" : "read", it->size, it->size == 1 ? "" : "s", space,
             (unsigned long long)it->address, why);
    if (!may_drop)
        ptx_fault(it->warp, it->lane, state, "%s", text);
    ptx_report(it->warp, it->lane, kind, NULL, "%s", text);
}

static bool check_alignment(const struct request *it, const char *space)
{
    if (!(it->address & (it->size - 1)) || it->access & ACCESS_UNALIGNED)
        return true;
    refuse(it, PTX_MISALIGNED, "misaligned", space, "is not a multiple of the size");
    return false;
}

static void refuse_overrun(const struct request *it, const char *space, uint64_t start, uint64_t size, const char *name)
{
    char why[WHY_SIZE];
    snprintf(why, sizeof why, "is at offset %lld of %.200s (%llu bytes)", (long long)(it->address - start), name,
             (unsigned long long)size);
    refuse(it, PTX_BAD_ADDRESS, "out-of-bounds", space, why);
}

static bool ask_for_span(struct grid *grid, uint64_t address, bool writes, struct ptx_span *span, char *why)
{
    if (address - WORKSPACE_ADDRESS < sizeof grid->workspace && grid->launch.is_cooperative) {
        *span = (struct ptx_span){WORKSPACE_ADDRESS, sizeof grid->workspace, (char *)grid->workspace,
                                  WORKSPACE_ADDRESS, sizeof grid->workspace, .is_writable = true};
        return true;
    }
    pthread_mutex_t *lock = is_in_heap(address) ? ptx_heap_lock(grid->launch.heap) : &grid->lock;
    ptx_lock(lock);
    bool is_found = is_in_heap(address)
                        ? ptx_heap_find(grid->launch.heap, address, span, why, WHY_SIZE)
                        : grid->launch.host->find_memory(grid->launch.data, address, writes, span, why, WHY_SIZE);
    ptx_unlock(lock);
    if (!is_found || !writes || span->is_writable)
        return is_found;
    snprintf(why, WHY_SIZE, "is read-only");
    return false;
}

/* Null, with why, if there is none. */
static const struct ptx_span *look_up(struct worker *worker, uint64_t address, bool writes, char *why)
{
    if (is_in_heap(address)) {
        uint64_t generation = ptx_heap_generation(worker->grid->launch.heap);
        if (generation != worker->heap_generation)
            memset(worker->spans, 0, sizeof worker->spans);
        worker->heap_generation = generation;
    }
    for (const struct ptx_span *span = worker->spans; span < worker->spans + SPANS; span++)
        if (address - span->start < span->size && (span->is_writable || !writes))
            return span;
    struct ptx_span found;
    if (!ask_for_span(worker->grid, address, writes, &found, why))
        return NULL;
    struct ptx_span *span = &worker->spans[worker->next_span++ % SPANS];
    *span = found;
    span->definedness = worker->grid->launch.allows_undefined ? NULL : span->definedness;
    worker->logs[span - worker->spans] = ptx_log_of(worker, span);
    return span;
}

/*
 * `before` and `after` are the bytes that the allocation or variable has on each side of the lane's address. The window
 * keeps to where the lower half of the address register does not wrap. Gives how much of `before` that leaves.
 */
static uint32_t open_window(struct window *window, uint64_t base, uint64_t before, uint64_t after, unsigned size)
{
    enum { MOST = 1 << 30 }; /* so that sums of offsets fit in 32 bits */
    uint32_t lower = base, above = ~lower < MOST ? ~lower : MOST;
    before = before < MOST ? before : MOST;
    before = (before < lower ? before : lower) & -(uint64_t)size;
    after -= size;
    window->lower = lower - before;
    window->upper = base >> 32;
    window->reach = before + (after < above ? after : above);
    return before;
}

bool ptx_find_window(struct warp *warp, const struct operand *operand, unsigned lane, unsigned size, int access,
                     struct window *window)
{
    const struct grid *grid = warp->worker->grid;
    enum space space = warp->instruction->op->space;
    uint64_t base = read_row(warp, operand->row, lane), address = address_in(warp, operand, lane);
    if (address % size || operand->bits < 32)
        return false;
    struct window found = {warp->instruction, .rank = warp->block->rank};
    if (is_shared_address(space, address)) {
        uint32_t offset = address - (found.rank << RANK_SHIFT) - SHARED_START;
        struct extent extent = shared_extent_at(grid, offset);
        uint64_t before = offset - extent.start;
        if (before + size > extent.size)
            return false;
        found.start = offset - open_window(&found, base, before, extent.size - before, size);
        found.kind = WINDOW_SHARED;
    } else if (is_local_address(space, address)) {
        uint32_t offset = address - LOCAL_START;
        if ((uint64_t)offset + size > PTX_MAX_STACK)
            return false;
        found.start = offset - open_window(&found, base, offset, PTX_MAX_STACK - offset, size);
        found.kind = WINDOW_LOCAL;
    } else {
        char why[WHY_SIZE];
        address += space == SPACE_CONST ? grid->program->data_address : 0;
        const struct ptx_span *span =
            is_in_heap(address) ? NULL : look_up(warp->worker, address, access & ACCESS_WRITE, why);
        uint64_t before = span ? address - span->start : 0;
        if (!span || operand->bits < 64 || before + size > span->size)
            return false;
        found.bytes = span->bytes + before - open_window(&found, base, before, span->size - before, size);
        found.offset = span->start - span->allocation + (found.bytes - span->bytes);
        found.log = warp->worker->logs[span - warp->worker->spans];
        if (found.log && found.offset % (size < 4 ? size : 4))
            return false;
        found.is_external = span->is_external;
        found.definedness = span->definedness;
        found.allocation = span->allocation;
    }
    *window = found;
    return true;
}

/* For an access that leaves its span. True if other spans of the allocation have the rest. */
static __attribute__((noinline)) bool check_rest(const struct request *it, struct ptx_span span)
{
    char why[WHY_SIZE];
    struct grid *grid = grid_of(it->warp);
    if (is_in_heap(it->address)) {
        refuse_overrun(it, "global", span.start, span.size, "an allocation");
        return false;
    }
    if (it->address + it->size > span.allocation + span.allocation_size) {
        snprintf(why, sizeof why, "is at offset %llu of %s", (unsigned long long)(it->address - span.allocation),
                 ptx_name_memory(grid, it->address).text);
        refuse(it, PTX_BAD_ADDRESS, "out-of-bounds", "global", why);
        return false;
    }
    while (span.start + span.size < it->address + it->size)
        if (!ask_for_span(grid, span.start + span.size, it->access & ACCESS_WRITE, &span, why)) {
            refuse(it, PTX_BAD_ADDRESS, "invalid", "global", why);
            return false;
        }
    return true;
}

static void check_in_shadow(const struct request *it, struct access_log *log, bool is_unchanged)
{
    static const uint32_t no_offsets[WARP_SIZE];
    struct global_access access = {
        log, log->shadow, it->address - log->shadow->start, no_offsets, 1U << it->lane, it->size, it->access, true};
    uint32_t lanes = ptx_touch(it->warp, &access, is_unchanged ? PTX_REWRITE : touch_of(it->access));
    if (has_cells(log->shadow))
        ptx_check_global(it->warp, &access, is_unchanged ? UINT32_MAX : 0);
    else if (lanes)
        ptx_log_access(it->warp, &access, lanes);
}

/* This and the next two give no bytes if the access is dropped. */
static struct memory_at access_global(struct request it, const void *stored)
{
    char why[WHY_SIZE];
    struct warp *warp = it.warp;
    if (!check_alignment(&it, "global"))
        return (struct memory_at){0};
    const struct ptx_span *span = look_up(warp->worker, it.address, it.access & ACCESS_WRITE, why);
    if (!span) {
        refuse(&it, PTX_BAD_ADDRESS, "invalid", "global", why);
        return (struct memory_at){0};
    }
    if (it.address - span->start + it.size > span->size && !check_rest(&it, *span))
        return (struct memory_at){0};
    if (it.access & ACCESS_STRONG)
        ptx_note_global_poll(warp, span->is_external);
    char *bytes = span->bytes + (it.address - span->start);
    struct memory_at at = {bytes,        span->definedness, it.address - span->allocation,
                           SPACE_GLOBAL, span->is_external, it.address};
    if (!warp->checks_races)
        return at;
    if (it.access & ACCESS_STRONG && !has(warp->instruction->op, MOD_atom) && !has(warp->instruction->op, MOD_red))
        *(it.access & ACCESS_WRITE ? &warp->block->cluster->has_written_flag : &warp->block->cluster->has_read_flag) =
            true;
    it.access |= is_for_other_blocks(warp->instruction->op) ? ACCESS_STRONG : 0;
    if (it.access & (ACCESS_WRITE | ACCESS_STRONG))
        ptx_lock_line(warp->worker, bytes);
    struct access_log *log = warp->worker->logs[span - warp->worker->spans];
    if (log)
        check_in_shadow(&it, log, stored && !(it.access & ACCESS_STRONG) && !memcmp(bytes, stored, it.size));
    if (it.access & ACCESS_STRONG && may_synchronise(warp))
        ptx_synchronise(warp, it.address, it.size, it.access);
    return at;
}

static uint64_t distance(int64_t offset, int64_t start, int64_t size)
{
    return offset < start ? start - offset : offset < start + size ? 0 : offset - start - size;
}

static void refuse_shared(struct request it, int64_t offset)
{
    const struct ptx_launch *launch = &grid_of(it.warp)->launch;
    const struct ptx_kernel *kernel = launch->kernel;
    const char *name = "dynamic shared memory";
    uint64_t start = kernel->dynamic_offset, size = launch->dynamic_shared_size;
    for (size_t i = 0; i < kernel->place_count; i++) {
        const struct shared_place *place = &kernel->places[i];
        if ((!size && i == 0 && offset != (int64_t)start) ||
            distance(offset, place->offset, place->symbol->variable.size) < distance(offset, start, size)) {
            name = place->symbol->name;
            start = place->offset;
            size = place->symbol->variable.size;
        }
    }
    refuse_overrun(&it, "shared", it.address - offset + start, size, ptx_name_symbol(name).text);
}

/* Its block is null if the access is dropped. */
static struct shared_bytes find_shared(struct request it, enum space space)
{
    it.address = (uint32_t)it.address;
    struct block *owner = it.warp->block;
    const struct grid *grid = owner->cluster->grid;
    if (!check_alignment(&it, "shared"))
        return (struct shared_bytes){0};
    uint32_t rank = it.address >> RANK_SHIFT;
    if (rank < grid->cluster_blocks && space != SPACE_SHARED)
        owner = &owner->cluster->blocks[rank];
    uint32_t offset = it.address - ((uint64_t)owner->rank << RANK_SHIFT) - SHARED_START;
    struct extent extent = shared_extent_at(grid, offset);
    if ((uint64_t)offset - extent.start + it.size > extent.size)
        refuse_shared(it, (int32_t)offset);
    else if (!owner->live_warps)
        refuse(&it, PTX_BAD_ADDRESS, "invalid", "shared", "belongs to a block of the cluster that has exited");
    else
        return (struct shared_bytes){owner, offset};
    return (struct shared_bytes){0};
}

struct shared_bytes ptx_find_shared(struct warp *warp, unsigned lane, enum space space, uint64_t address, unsigned size,
                                    int access)
{
    return find_shared((struct request){warp, lane, address, size, access | ACCESS_NEEDED}, space);
}

static struct memory_at access_shared(struct request it, enum space space, const void *stored)
{
    struct shared_bytes at = find_shared(it, space);
    if (!at.block)
        return (struct memory_at){0};
    char *bytes = at.block->shared + at.offset;
    if (at.block->shadow)
        ptx_check_race(it.warp, it.lane, at.block, at.offset, it.size, it.access,
                       stored && !memcmp(bytes, stored, it.size));
    if (it.access & ACCESS_STRONG && may_synchronise(it.warp))
        ptx_synchronise(it.warp, shared_address_of(at.block, at.offset), it.size, it.access);
    return in_shared(at.block, at.offset);
}

static struct memory_at access_local(struct request it)
{
    const struct grid *grid = grid_of(it.warp);
    it.address = (uint32_t)it.address;
    bool is_param = it.address >> 29 == PARAM_START >> 29;
    const char *space = is_param ? "param" : "local";
    uint64_t start = is_param ? PARAM_START : LOCAL_START;
    uint64_t size = is_param ? grid->launch.kernel->symbol->function.params_size : it.warp->tops[it.lane];
    if (!check_alignment(&it, space))
        return (struct memory_at){0};
    if (it.address < start || it.address - start + it.size > size)
        refuse_overrun(&it, space, start, size, is_param ? "the kernel's parameters" : "the thread's stack");
    else if (is_param && it.access & ACCESS_WRITE)
        refuse(&it, PTX_BAD_ADDRESS, "invalid", space, "is a parameter of the kernel, and so read-only");
    else
        return is_param ? (struct memory_at){.bytes = grid->params + (it.address - start)}
                        : in_stack(it.warp, it.lane, it.address - start);
    return (struct memory_at){0};
}

struct memory_at ptx_locate(struct warp *warp, unsigned lane, enum space space, uint64_t address, unsigned size,
                            int access, const void *stored)
{
    struct request it = {warp, lane, address, size, access};
    struct memory_at at;
    if (is_shared_address(space, address)) {
        at = access_shared(it, space, stored);
    } else if (is_local_address(space, address)) {
        at = access_local(it);
    } else {
        it.address += space == SPACE_CONST ? grid_of(warp)->program->data_address : 0;
        warp->block->cluster->has_progressed |= stored != NULL;
        at = access_global(it, stored);
    }
    if (!at.bytes)
        at.bytes = memset(warp->worker->nowhere, 0, sizeof warp->worker->nowhere);
    return at;
}

void ptx_read(struct warp *warp, unsigned lane, enum space space, uint64_t address, unsigned size, int access,
              void *bytes, struct undefined *undefined)
{
    struct memory_at at = ptx_locate(warp, lane, space, address, size, access, NULL);
    memcpy(bytes, at.bytes, size);
    if (undefined)
        ptx_load_undefined(warp, &at, size, undefined);
}

void ptx_write(struct warp *warp, unsigned lane, enum space space, uint64_t address, unsigned size, const void *bytes,
               const struct undefined *undefined)
{
    struct memory_at at = ptx_locate(warp, lane, space, address, size, ACCESS_WRITE, bytes);
    ptx_store_undefined(warp, lane, &at, size, undefined);
    memcpy(at.bytes, bytes, size);
}
