#include "engine/access_log.h"

#include "engine/page.h"

#include <stdlib.h>

enum { WHOLE_READS = 1024, LEAST_ROOM = 256 << 10, BYTES_FOR_THREAD = 256 };

/* The offsets of its lanes follow it, unless they are a stride apart. */
struct entry {
    uint64_t start;
    uint32_t cell, lanes, stride;
    uint16_t size, offset_count;
    uint32_t offsets[];
};

/* The worker publishes an entry through `used`, and a part through `next`. */
struct log_part {
    _Atomic(struct log_part *) next;
    _Atomic uint32_t used;
    _Alignas(struct entry) char bytes[];
};

/* A start and the size after it, as a key. */
static struct ptx_text name_of(const uint64_t *start)
{
    return (struct ptx_text){(const char *)start, 2 * sizeof *start};
}

static struct global_shadow *shadow_of(struct grid *grid, const struct ptx_span *span)
{
    struct global_shadow *it = ptx_table_find(&grid->shadow_at, 0, name_of(&span->allocation));
    if (it)
        return it;
    uint64_t blocks = grid->cluster_count * grid->cluster_blocks;
    it = ptx_zeroed_lines(sizeof *it);
    *it = (struct global_shadow){grid->shadows, span->allocation, span->allocation_size,
                                 .is_dense = blocks >= span->allocation_size / BYTES_FOR_THREAD / grid->block_threads};
    ptx_table_set(&grid->shadow_at, 0, name_of(&it->start), grid->shadows = it);
    return it;
}

struct access_log *ptx_log_of(struct worker *worker, const struct ptx_span *span)
{
    struct grid *grid = worker->grid;
    if (grid->launch.allows_races || is_in_heap(span->start))
        return NULL;
    ptx_lock(&grid->lock);
    struct global_shadow *shadow = shadow_of(grid, span);
    struct access_log *it = shadow->logs;
    while (it && it->worker != worker->number)
        it = it->next;
    if (!it) {
        it = ptx_zeroed_lines(sizeof *it);
        *it = (struct access_log){shadow, WHOLE_READS, worker->number, .next = shadow->logs};
        shadow->logs = it;
    }
    ptx_unlock(&grid->lock);
    return it;
}

static size_t size_of(const struct entry *entry)
{
    return ptx_align_up(sizeof *entry + entry->offset_count * sizeof *entry->offsets, _Alignof(struct entry));
}

static void enter_part(struct grid *grid, struct global_shadow *shadow, const struct log_part *part)
{
    const struct entry *entry;
    for (uint32_t at = 0, used = part->used; at < used; at += size_of(entry)) {
        entry = (const struct entry *)(part->bytes + at);
        const uint32_t *offset = entry->offsets;
        FOR_EACH_LANE (lane, entry->lanes)
            ptx_enter_access(grid, shadow, entry->start + (entry->offset_count ? *offset++ : lane * entry->stride),
                             entry->size, entry->cell + lane);
    }
}

/* What another worker is logging at this moment is lost, which can only hide a race. */
static __attribute__((noinline)) void end_logs(struct grid *grid, struct global_shadow *shadow)
{
    for (unsigned size = 1; size <= 4; size *= 2) /* which may fail, and so not under the lock */
        if (shadow->logged_sizes & size)
            ptx_cells_of(shadow, size);
    ptx_lock(&grid->lock);
    if (!has_cells(shadow)) {
        shadow->state = SHADOW_BEING_ENTERED;
        for (const struct access_log *log = shadow->logs; log; log = log->next)
            for (const struct log_part *part = log->first; part; part = part->next)
                enter_part(grid, shadow, part);
        shadow->state = SHADOW_IN_CELLS;
    }
    ptx_unlock(&grid->lock);
}

static __attribute__((noinline)) void add_part(struct access_log *log)
{
    struct log_part *part = ptx_take_page();
    *part = (struct log_part){.used = 0};
    *(log->last ? &log->last->next : &log->first) = part;
    log->last = part;
    log->size += NOTES_PAGE_SIZE;
}

static inline void append(const struct global_access *it, uint32_t lanes, uint32_t cell)
{
    struct access_log *log = it->log;
    uint32_t count = 0;
    if (!cell)
        return;
    if (!log->last ||
        log->last->used + sizeof(struct entry) + sizeof(uint32_t[WARP_SIZE]) > NOTES_PAGE_SIZE - sizeof *log->last)
        add_part(log);
    unsigned size = cell_unit_of(it->size, it->start + it->offsets[__builtin_ctz(lanes)]);
    if (!(log->shadow->logged_sizes & size))
        log->shadow->logged_sizes |= size;
    uint32_t used = atomic_load_explicit(&log->last->used, memory_order_relaxed);
    struct entry *entry = (struct entry *)(log->last->bytes + used);
    if (!it->is_regular)
        FOR_EACH_LANE (lane, lanes)
            entry->offsets[count++] = it->offsets[lane];
    *entry = (struct entry){it->start + (count ? 0 : it->offsets[0]), cell,     lanes,
                            it->offsets[1] - it->offsets[0],          it->size, count};
    atomic_store_explicit(&log->last->used, used + size_of(entry), memory_order_release);
}

void ptx_log_access(struct warp *warp, const struct global_access *it, uint32_t lanes)
{
    append(it, lanes, ptx_note_access(warp, it->access));
}

static __attribute__((noinline)) struct touched *begin_touched(const struct warp *warp, struct global_shadow *shadow,
                                                               enum ptx_touch touch)
{
    struct touched *it = ptx_touched_new(shadow->start, shadow->size, touch, warp->code), *other = NULL;
    if (atomic_compare_exchange_strong(&shadow->touched[touch], &other, it))
        return it;
    ptx_touched_free(it);
    return other;
}

/* One access, a word of the bitmaps at a time. */
struct visit {
    struct touched *own;
    const struct touched *rival; /* whose bytes it must not meet while there is a log; or null */
    uint32_t instruction;
    bool is_alone;
    uint32_t new_lanes;
    uint32_t again, met; /* bits of its own and of the rival's */
};

__attribute__((always_inline)) static inline void visit_word(struct visit *it, uint64_t at, uint32_t mask,
                                                             uint32_t lanes)
{
    uint32_t old = touch_word(it->own, at, mask, it->instruction, it->is_alone);
    it->new_lanes |= mask & ~old ? lanes : 0;
    it->again |= mask & old;
    if (it->rival)
        it->met |= mask & touched_word(it->rival, at);
}

static inline void visit_access(struct visit *visit, const struct global_access *it)
{
    uint64_t start = it->log->shadow->start % FOOTPRINT_LINE + it->start;
    bool is_single = !(it->lanes & (it->lanes - 1));
    if (is_single || (it->is_regular && it->lanes == UINT32_MAX && it->offsets[1] - it->offsets[0] == it->size)) {
        uint64_t at = start + it->offsets[__builtin_ctz(it->lanes)], end = at + (is_single ? 1 : WARP_SIZE) * it->size;
        for (; at < end; at = next_word(at))
            visit_word(visit, at, bits_up_to(at, end), it->lanes);
        return;
    }
    uint64_t word = (start + it->offsets[__builtin_ctz(it->lanes)]) & -WORD_BITS;
    uint32_t mask = 0, lanes = 0, own_bits = bits_up_to(0, it->size);
    FOR_EACH_LANE (lane, it->lanes) {
        uint64_t at = start + it->offsets[lane];
        if ((at & -WORD_BITS) != word) {
            visit_word(visit, word, mask, lanes);
            word = at & -WORD_BITS;
            mask = lanes = 0;
        }
        uint32_t bits = own_bits << at % WORD_BITS;
        visit->again |= mask & bits;
        lanes |= (uint32_t) !(mask & bits) << lane;
        mask |= bits;
    }
    visit_word(visit, word, mask, lanes);
}

static __attribute__((noinline)) void end_walk(struct access_log *log, bool is_alone)
{
    struct walk walk = log->walk;
    struct visit visit = {log->shadow->touched[PTX_READ], NULL, walk.instruction, .is_alone = is_alone};
    log->walk = (struct walk){0};
    for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
        uint64_t at = log->shadow->start % FOOTPRINT_LINE + walk.start + lane * walk.stride;
        for (uint64_t end = at + walk.width; at < end; at = next_word(at))
            visit_word(&visit, at, bits_up_to(at, end), 1U << lane);
    }
    uint32_t offsets[WARP_SIZE] = {0, walk.stride};
    if (visit.new_lanes)
        append(
            &(struct global_access){log, log->shadow, walk.start, offsets, UINT32_MAX, walk.width, ACCESS_READ, true},
            visit.new_lanes, walk.cell);
}

static void end_walks(const struct global_shadow *shadow)
{
    for (struct access_log *log = shadow->logs; log; log = log->next)
        if (log->walk.width)
            end_walk(log, true);
}

uint32_t ptx_touch(struct warp *warp, const struct global_access *it, enum ptx_touch touch)
{
    struct access_log *log = it->log;
    struct global_shadow *shadow = log->shadow;
    if (log->walk.width)
        end_walk(log, !warp->worker->grid->has_helpers);
    bool is_logged = !has_cells(shadow);
    struct touched *own = shadow->touched[touch];
    struct visit visit = {own ? own : begin_touched(warp, shadow, touch),
                          is_logged ? shadow->touched[touch == PTX_WRITE ? PTX_READ : PTX_WRITE] : NULL,
                          warp->instruction - warp->code, .is_alone = !warp->worker->grid->has_helpers};
    visit_access(&visit, it);
    if (!is_logged)
        return 0;
    bool has_outgrown_cells = log->size > 2 * shadow->size + LEAST_ROOM;
    if (visit.met || (visit.again && touch == PTX_WRITE) || it->access & ACCESS_STRONG || has_outgrown_cells ||
        shadow->state != SHADOW_LOGGED) {
        end_logs(warp->worker->grid, shadow);
        return 0;
    }
    uint32_t stride = it->offsets[1] - it->offsets[0];
    if (touch == PTX_READ && !log->spare_reads && it->is_regular && it->lanes == UINT32_MAX && stride > it->size)
        log->walk = (struct walk){warp,
                                  it->start + it->offsets[0] + it->size,
                                  stride,
                                  0,
                                  warp->block->cluster->now,
                                  ptx_note_access(warp, ACCESS_READ),
                                  visit.instruction};
    if (touch != PTX_READ || !log->spare_reads)
        return touch == PTX_REWRITE ? 0 : visit.new_lanes;
    log->spare_reads--;
    return it->lanes;
}

static struct ptx_footprint *list_footprint(struct grid *grid, bool takes)
{
    struct ptx_footprint *list = NULL;
    for (struct global_shadow *shadow = grid->shadows; shadow; shadow = shadow->next)
        end_walks(shadow);
    for (struct global_shadow *shadow = grid->shadows; shadow; shadow = shadow->next)
        for (enum ptx_touch touch = 0; touch < PTX_TOUCHES && shadow->start != WORKSPACE_ADDRESS; touch++) {
            struct touched *it = shadow->touched[touch];
            if (!it)
                continue;
            it->public.next = list;
            list = &it->public;
            if (takes)
                shadow->touched[touch] = NULL;
        }
    return list;
}

const struct ptx_footprint *ptx_grid_footprint(struct grid *grid)
{
    return list_footprint(grid, false);
}

struct ptx_footprint *ptx_grid_take_footprint(struct grid *grid)
{
    return list_footprint(grid, true);
}

void ptx_forget_accesses(struct grid *grid)
{
    for (struct global_shadow *shadow = grid->shadows; shadow; shadow = shadow->next) {
        end_walks(shadow);
        for (struct access_log *log; (log = shadow->logs); free(log)) {
            shadow->logs = log->next;
            for (struct log_part *part = log->first, *next; part; part = next) {
                next = part->next;
                ptx_give_page(part);
            }
        }
    }
    ptx_forget_cells(grid);
}

void ptx_free_shadows(struct grid *grid)
{
    ptx_forget_accesses(grid);
    for (struct global_shadow *it; (it = grid->shadows); free(it)) {
        grid->shadows = it->next;
        for (enum ptx_touch touch = 0; touch < PTX_TOUCHES; touch++)
            ptx_touched_free(it->touched[touch]);
    }
    ptx_table_free(&grid->shadow_at);
}
