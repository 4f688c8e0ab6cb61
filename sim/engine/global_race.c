#include "engine/global_race.h"

#include "engine/page.h"

#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>

/* A warp's access. Workers take room for these a part at a time. */
struct noted_access {
    uint32_t cluster, time, instruction;
    uint16_t first_thread;
    uint8_t access;
    bool has_narrow_scope;
};

enum { PART_SIZE = 256, MOST_PARTS = 1 << 14, HUGE_PAGE = 2 << 20 };

_Static_assert(PART_SIZE * sizeof(struct noted_access) <= NOTES_PAGE_SIZE, "a page holds a part");

struct access_list {
    struct noted_access **groups[MOST_PARTS / 128]; /* of parts */
};

void ptx_lock_line(struct worker *worker, const char *bytes)
{
    static struct {
        _Alignas(64) atomic_flag flag;
    } locks[509];
    atomic_flag *lock = &locks[(uintptr_t)bytes / LOCKED_LINE % COUNT_OF(locks)].flag;
    if (lock == worker->locked_line || !worker->grid->has_helpers)
        return;
    ptx_unlock_line(worker);
    for (unsigned tries = 0; atomic_flag_test_and_set_explicit(lock, memory_order_acquire); tries++)
        if (tries > 100)
            sched_yield();
    worker->locked_line = lock;
}

/* 0 to 2. */
static unsigned shift_of(unsigned size)
{
    return __builtin_ctz(size | 4);
}

static size_t cell_count(const struct global_shadow *shadow, unsigned shift)
{
    return (shadow->size >> shift) + 1;
}

uint32_t *ptx_cells_of(struct global_shadow *shadow, unsigned size)
{
    unsigned shift = shift_of(size);
    uint32_t *cells = atomic_load_explicit(&shadow->cells[shift], memory_order_acquire), *others = NULL;
    if (cells)
        return cells;
    size_t bytes = 2 * cell_count(shadow, shift) * sizeof *cells;
    cells = ptx_zeroed_sparse(bytes);
    if (shadow->is_dense && bytes / 2 >= HUGE_PAGE) /* faults on small pages would take longer than the check */
        madvise(cells, bytes / 2, MADV_HUGEPAGE);
    if (atomic_compare_exchange_strong(&shadow->cells[shift], &others, cells))
        return cells;
    ptx_free_sparse(cells, bytes);
    return others;
}

bool ptx_must_forget_accesses(const struct grid *grid)
{
    return grid->has_many_accesses;
}

static struct noted_access **part_at(const struct grid *grid, uint32_t part)
{
    return &grid->accesses->groups[part / 128][part % 128];
}

void ptx_forget_cells(struct grid *grid)
{
    for (struct global_shadow *it = grid->shadows; it; it = it->next)
        for (unsigned shift = 0; shift < COUNT_OF(it->cells); shift++)
            ptx_free_sparse(atomic_exchange(&it->cells[shift], NULL), 2 * cell_count(it, shift) * sizeof(uint32_t));
    for (uint32_t part = grid->part_count; part-- > 0;) {
        ptx_give_page(*part_at(grid, part));
        if (part % 128 == 0)
            free(part_at(grid, part));
    }
    free(grid->accesses);
    grid->accesses = NULL;
    grid->part_count = 0;
    grid->has_many_accesses = false;
}

static bool take_part(struct worker *worker)
{
    struct grid *grid = worker->grid;
    ptx_lock(&grid->lock);
    uint32_t part = grid->part_count;
    if (part < MOST_PARTS) {
        if (!part)
            grid->accesses = ptx_zeroed(1, sizeof *grid->accesses);
        if (part % 128 == 0)
            grid->accesses->groups[part / 128] = ptx_zeroed(128, sizeof(void *));
        *part_at(grid, part) = ptx_take_page();
        worker->next_access = part * PART_SIZE + !part;
        if (++grid->part_count > MOST_PARTS / 2)
            grid->has_many_accesses = true;
    }
    ptx_unlock(&grid->lock);
    return part < MOST_PARTS;
}

static struct noted_access *access_in(const struct grid *grid, uint32_t cell)
{
    uint32_t number = (cell & ~CELL_FLAGS) / WARP_SIZE;
    return &(*part_at(grid, number / PART_SIZE))[number % PART_SIZE];
}

/* An instruction in a loop needs only one entry for as long as no time passes. */
uint32_t ptx_note_access(struct warp *warp, int access)
{
    struct worker *worker = warp->worker;
    const struct cluster *cluster = warp->block->cluster;
    struct noted_access noted = {cluster->number,
                                 cluster->now,
                                 warp->instruction - warp->code,
                                 first_thread_of(warp),
                                 access & (ACCESS_WRITE | ACCESS_STRONG),
                                 has_narrow_scope(warp->instruction->op)};
    uint32_t *last = &worker->last_noted[warp->instruction->access_number % WINDOWS];
    uint32_t flag = !(access & ACCESS_WRITE)                            ? 0
                    : access & ACCESS_STRONG && !noted.has_narrow_scope ? HOLDS_WRITE | IS_WIDELY_STRONG
                                                                        : HOLDS_WRITE;
    const struct noted_access *old = *last ? access_in(worker->grid, *last) : NULL;
    if (old && old->first_thread == noted.first_thread && old->time == noted.time && old->cluster == noted.cluster &&
        old->instruction == noted.instruction && old->access == noted.access)
        return *last | flag;
    if (worker->next_access % PART_SIZE == 0) {
        if (!take_part(worker))
            return 0;
        warp->first_recent_access = worker->next_access; /* other workers have the parts between */
    }
    *last = worker->next_access++ * WARP_SIZE;
    *access_in(worker->grid, *last) = noted;
    return *last | flag;
}

/* How an earlier access stands to the one that is being checked. */
enum relation { NONE = 0, IS_WRITE = 1, IS_STRONG = 2, IS_UNORDERED = 4, IS_OF_OTHER_WARP = 8, IS_THERE = 16 };

struct check {
    struct warp *warp;
    const struct global_access *of;
    uint32_t own; /* from ptx_note_access(), once it is needed */

    /* For each of the two cells, the last access that was looked up. Lanes mostly find the same one. */
    struct known {
        uint32_t number;
        bool holds_for_all_lanes;
        int relation;
    } known[2];
};

static __attribute__((noinline)) struct known look_up(const struct check *check, uint32_t cell, unsigned lane)
{
    const struct warp *warp = check->warp;
    const struct noted_access *earlier = access_in(warp->worker->grid, cell);
    bool is_near = earlier->cluster == (uint32_t)warp->block->cluster->number;
    bool is_own = is_near && earlier->first_thread == first_thread_of(warp);
    bool is_in_scope = is_near || !(earlier->has_narrow_scope || has_narrow_scope(warp->instruction->op));
    struct moment moment = {earlier->cluster, earlier->first_thread + cell % WARP_SIZE, earlier->time};
    bool is_before_all = earlier->time < warp->all_synced || earlier->time < warp->block->synced;
    return (struct known){cell / WARP_SIZE, !is_own || is_before_all,
                          IS_THERE | (earlier->access & (is_in_scope ? IS_WRITE | IS_STRONG : IS_WRITE)) |
                              (ptx_is_ordered(moment, warp, lane) ? 0 : IS_UNORDERED) |
                              (is_own ? 0 : IS_OF_OTHER_WARP)};
}

static inline int relation_of(struct check *check, int index, uint32_t cell, unsigned lane)
{
    struct known *known = &check->known[index];
    if (!cell)
        return NONE;
    if (known->number == cell / WARP_SIZE && known->holds_for_all_lanes)
        return known->relation;
    if (known->number == cell / WARP_SIZE && cell % WARP_SIZE == lane)
        return known->relation & ~IS_UNORDERED;
    if (known->number == cell / WARP_SIZE && known->relation & IS_UNORDERED && !(known->relation & IS_WRITE) &&
        !(check->of->access & ACCESS_WRITE))
        return known->relation; /* between two reads, order only decides which is kept */
    return (*known = look_up(check, cell, lane)).relation;
}

/*
 * In a look-back, blocks pass relaxed flags to later ones with no fence, and those then overwrite what they have read.
 * The flags depend on those reads, so no GPU gets that wrong.
 */
static bool follows_look_back(const struct cluster *cluster, const struct noted_access *earlier)
{
    return cluster->has_read_flag && cluster->has_written_flag && !(earlier->access & ACCESS_WRITE) &&
           earlier->cluster != (uint32_t)cluster->number;
}

static __attribute__((noinline)) void report(const struct check *check, uint32_t cell, unsigned lane, uint64_t offset)
{
    struct warp *warp = check->warp;
    struct grid *grid = grid_of(warp);
    const struct noted_access *earlier = access_in(grid, cell);
    const struct instruction *other = &warp->code[earlier->instruction];
    if (follows_look_back(warp->block->cluster, earlier) || !ptx_is_news(warp, PTX_FOUND_RACE, other))
        return;
    struct block block = {.cluster = warp->block->cluster};
    ptx_place_block(grid, earlier->cluster, earlier->first_thread / THREADS_PER_RANK, block.id);
    ptx_report(
        warp, lane, PTX_FOUND_RACE, other,
        "race on global memory: a %s at global address 0x%llx, offset %llu of %s\n"
        "  with no %s after the %s by %s\n  at %s",
        check->of->access & ACCESS_WRITE ? "write" : "read", (unsigned long long)check->of->shadow->start + offset,
        (unsigned long long)offset, ptx_name_memory(grid, check->of->shadow->start + offset).text,
        earlier->access & check->of->access & ACCESS_STRONG ? "scope that has both, and no fence," : "barrier or fence",
        earlier->access & ACCESS_WRITE ? "write" : "read",
        ptx_name_thread(&block, earlier->first_thread % THREADS_PER_RANK + cell % WARP_SIZE).text,
        ptx_name_place(other).text);
}

static inline void set_cell(uint32_t *cell, uint32_t value)
{
    __atomic_store_n(cell, value, __ATOMIC_RELEASE);
}

static inline uint32_t own_cell(struct check *check, unsigned lane)
{
    if (!check->own)
        check->own = ptx_note_access(check->warp, check->of->access);
    return check->own ? check->own + lane : 0;
}

/* The first cell keeps the last write, if there is one. Of reads, those that come before this one are of no more use.
 */
static inline void note_read(struct check *check, uint32_t *const cells[2], uint32_t first, const int relations[2],
                             unsigned lane)
{
    if (!(relations[0] & (IS_WRITE | IS_UNORDERED))) {
        set_cell(cells[0], own_cell(check, lane));
        return;
    }
    if (!(relations[1] & IS_UNORDERED) || (!(relations[1] & IS_OF_OTHER_WARP) && relations[0] & IS_WRITE) ||
        (relations[0] & (IS_WRITE | IS_OF_OTHER_WARP)) == IS_OF_OTHER_WARP)
        set_cell(cells[1], own_cell(check, lane));
    bool is_wide = (relations[0] & (IS_WRITE | IS_OF_OTHER_WARP)) == IS_OF_OTHER_WARP;
    uint32_t marked = first | HAS_SECOND | (is_wide ? IS_WIDELY_READ : 0);
    if (marked != first)
        set_cell(cells[0], marked);
}

/*
 * A strong access has seen the strong write before it, and so comes after that. A write of the bytes that are there
 * races with nothing, and its thread may then read them.
 */
static inline void check_element(struct check *check, uint32_t *const cells[2], unsigned lane, uint64_t offset,
                                 int access, bool is_unchanged)
{
    uint32_t first = __atomic_load_n(cells[0], __ATOMIC_ACQUIRE);
    uint32_t second = first & HAS_SECOND ? __atomic_load_n(cells[1], __ATOMIC_ACQUIRE) : 0;
    int relations[] = {relation_of(check, 0, first & ~CELL_FLAGS, lane), relation_of(check, 1, second, lane)};
    bool follows_strong = relations[0] & access & IS_STRONG;
    bool follows_write = (relations[0] & (IS_WRITE | IS_UNORDERED)) == (IS_WRITE | IS_UNORDERED);
    bool may_be_own = first & WAS_REPEATED && !(access & ACCESS_WRITE);
    if (follows_write && !follows_strong && !is_unchanged && !may_be_own)
        report(check, first, lane, offset);
    if (is_unchanged || access == ACCESS_STRONG) {
        if (follows_write)
            set_cell(cells[0], is_unchanged ? first | WAS_REPEATED : 0);
    } else if (access & ACCESS_WRITE) {
        for (int i = 0; i < 2; i++)
            if ((relations[i] & (IS_WRITE | IS_UNORDERED)) == IS_UNORDERED)
                report(check, i ? second : first, lane, offset);
        set_cell(cells[0], own_cell(check, lane));
    } else {
        note_read(check, cells, first, relations, lane);
    }
}

/* Of reads, it keeps one of an earlier cluster, or else the newest and one of another thread. */
void ptx_enter_access(const struct grid *grid, struct global_shadow *shadow, uint64_t offset, unsigned size,
                      uint32_t cell)
{
    unsigned unit = cell_unit_of(size, offset), shift = shift_of(unit);
    uint32_t *firsts = ptx_cells_of(shadow, unit), *seconds = firsts + cell_count(shadow, shift);
    const struct noted_access *own = access_in(grid, cell);
    for (uint64_t at = offset >> shift; at < (offset + size) >> shift; at++) {
        uint32_t first = firsts[at];
        const struct noted_access *other = first && !(cell & HOLDS_WRITE) ? access_in(grid, first) : NULL;
        if (!other) {
            firsts[at] = cell;
        } else if (other->cluster != own->cluster && !(first & HOLDS_WRITE)) {
            seconds[at] = cell;
            firsts[at] = first | HAS_SECOND | IS_WIDELY_READ;
        } else if (!(first & (HOLDS_WRITE | IS_WIDELY_READ))) {
            bool keeps =
                other->first_thread != own->first_thread || (!(first & HAS_SECOND) && (first ^ cell) % WARP_SIZE);
            if (keeps)
                seconds[at] = first & ~CELL_FLAGS;
            firsts[at] = cell | (keeps ? HAS_SECOND : first & HAS_SECOND);
        }
    }
}

void ptx_check_global(struct warp *warp, const struct global_access *it, uint32_t unchanged_lanes)
{
    if (warp->worker->grid->has_lost_time)
        return;
    unsigned unit = cell_unit_of(it->size, it->start + it->offsets[__builtin_ctz(it->lanes)]), shift = shift_of(unit);
    uint32_t *firsts = ptx_cells_of(it->shadow, unit), *seconds = firsts + cell_count(it->shadow, shift), last = 0;
    int access = it->access & (ACCESS_WRITE | ACCESS_STRONG), repeats = 0;
    struct check check = {.warp = warp, .of = it};
    FOR_EACH_LANE (lane, it->lanes) {
        repeats = it->offsets[lane] == last ? repeats + 1 : 1;
        last = it->offsets[lane];
        if (repeats > 2 && !access) /* two readers of one warp are enough */
            continue;
        for (uint64_t at = it->start + last, end = at + it->size; at < end; at += 1 << shift)
            check_element(&check, (uint32_t *[]){firsts + (at >> shift), seconds + (at >> shift)}, lane, at, access,
                          unchanged_lanes >> lane & 1);
    }
}

/* Most reads are an element's first, or follow one of a cluster that began earlier, or a recent one of the same warp.
 * None of these needs a look-up. */
void ptx_check_global_reads(struct warp *warp, const struct global_access *it, uint32_t *cells)
{
    unsigned shift = shift_of(it->size), count = it->size >> shift;
    size_t to_second = cell_count(it->shadow, shift);
    uint32_t own = ptx_note_access(warp, ACCESS_READ), older = warp->block->cluster->first_cell & -WARP_SIZE;
    uint32_t recent = warp->first_recent_access * WARP_SIZE, newest = warp->worker->next_access * WARP_SIZE;
    struct global_access rest = *it;
    FOR_EACH_LANE (lane, own ? it->lanes : 0) {
        uint32_t *cell = cells + (it->offsets[lane] >> shift), *end = cell + count;
        for (; cell < end; cell++) {
            uint32_t first = __atomic_load_n(cell, __ATOMIC_RELAXED);
            if (!first) {
                set_cell(cell, own + lane);
            } else if ((first & ~HAS_SECOND) < older) {
                set_cell(cell + to_second, own + lane);
                set_cell(cell, first | HAS_SECOND | IS_WIDELY_READ);
            } else if ((first & ~HAS_SECOND) - recent > newest - recent) {
                break;
            } else if (!(first & HAS_SECOND) && first % WARP_SIZE != lane) {
                set_cell(cell + to_second, own + lane);
                set_cell(cell, first | HAS_SECOND);
            }
        }
        rest.lanes &= ~((uint32_t)(cell == end) << lane);
    }
    if (rest.lanes)
        ptx_check_global(warp, &rest, 0);
}

/* Most follow another, and nothing else. */
void ptx_check_global_atomics(struct warp *warp, const struct global_access *it, uint32_t *cells)
{
    uint32_t own = ptx_note_access(warp, it->access);
    struct global_access rest = *it;
    FOR_EACH_LANE (lane, own & IS_WIDELY_STRONG ? it->lanes : 0) {
        uint32_t *cell = cells + it->offsets[lane] / 4, *end = cell + it->size / 4;
        for (; cell < end; cell++) {
            uint32_t first = __atomic_load_n(cell, __ATOMIC_RELAXED);
            if (first && (first ^ own) & CELL_FLAGS)
                break;
            set_cell(cell, own + lane);
        }
        rest.lanes &= ~((uint32_t)(cell == end) << lane);
    }
    if (rest.lanes)
        ptx_check_global(warp, &rest, 0);
}
