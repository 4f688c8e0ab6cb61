#include "engine/footprint.h"

#include "engine/page.h"

#include <string.h>

_Static_assert(sizeof(struct touched_page) == NOTES_PAGE_SIZE, "one holds the other");

static uint64_t base_of(const struct ptx_footprint *it)
{
    return it->start & -FOOTPRINT_LINE;
}

static size_t size_of(const struct ptx_footprint *it)
{
    return sizeof(struct touched) +
           ((it->start + it->size - base_of(it)) / FOOTPRINT_PAGE + 1) * sizeof(struct touched_page *);
}

struct touched *ptx_touched_new(uint64_t start, uint64_t size, enum ptx_touch touch, const struct instruction *code)
{
    struct ptx_footprint public = {NULL, start, size, touch};
    struct touched *it = ptx_zeroed_sparse(size_of(&public));
    it->public = public;
    it->code = code;
    it->first_page = UINT64_MAX;
    return it;
}

void ptx_touched_free(struct touched *it)
{
    if (!it)
        return;
    for (uint64_t i = it->first_page; i < it->end_page; i++)
        ptx_give_page(it->pages[i]);
    ptx_free_sparse(it, size_of(&it->public));
}

struct touched_page *ptx_begin_page(struct touched *it, uint64_t at)
{
    uint64_t index = at / FOOTPRINT_PAGE;
    for (uint64_t first = it->first_page;
         index < first && !atomic_compare_exchange_weak(&it->first_page, &first, index);)
        continue;
    for (uint64_t end = it->end_page; index >= end && !atomic_compare_exchange_weak(&it->end_page, &end, index + 1);)
        continue;
    struct touched_page *page = memset(ptx_take_page(), 0, sizeof *page), *other = NULL;
    if (atomic_compare_exchange_strong(&it->pages[index], &other, page))
        return page;
    ptx_give_page(page);
    return other;
}

void ptx_footprint_free(struct ptx_footprint *list)
{
    for (struct ptx_footprint *it; (it = list); ptx_touched_free((struct touched *)it))
        list = it->next;
}

/* As find_bit(). */
static uint64_t find_touched(const struct touched *it, uint64_t at, uint64_t end, bool value)
{
    for (uint64_t start, stop; at < end; at = stop) {
        const struct touched_page *page = it->pages[at / FOOTPRINT_PAGE];
        start = at & -(uint64_t)FOOTPRINT_PAGE;
        stop = end - start < FOOTPRINT_PAGE ? end : start + FOOTPRINT_PAGE;
        uint64_t found = page ? start + find_bit(page->bits, at - start, stop - start, value) : value ? stop : at;
        if (found < stop)
            return found;
    }
    return end;
}

bool ptx_next_run(const struct ptx_footprint *footprint, uint64_t from, uint64_t to, struct ptx_run *run)
{
    const struct touched *it = (const struct touched *)footprint;
    if (!it->end_page)
        return false;
    uint64_t base = base_of(footprint), least = base + it->first_page * FOOTPRINT_PAGE,
             most = base + it->end_page * FOOTPRINT_PAGE;
    from = from > least ? from : least;
    to = to < most ? to : most;
    uint64_t at = from < to ? find_touched(it, from - base, to - base, true) : 0;
    if (from >= to || at == to - base)
        return false;
    const struct touched_page *page = it->pages[at / FOOTPRINT_PAGE];
    *run = (struct ptx_run){base + at, find_touched(it, at, to - base, false) - at,
                            &it->code[page->places[at % FOOTPRINT_PAGE / FOOTPRINT_LINE]]};
    return true;
}

bool ptx_first_overlap(const struct ptx_footprint *one, const struct ptx_footprint *other, struct ptx_run runs[2])
{
    uint64_t end = other->start + other->size;
    for (uint64_t at = other->start; ptx_next_run(one, at, end, &runs[0]); at = runs[0].address + runs[0].size)
        if (ptx_next_run(other, runs[0].address, runs[0].address + runs[0].size, &runs[1]))
            return ptx_next_run(one, runs[1].address, runs[1].address + runs[1].size, &runs[0]);
    return false;
}
