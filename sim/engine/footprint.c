#include "engine/footprint.h"

#include <stdlib.h>

static uint64_t base_of(const struct ptx_footprint *it)
{
    return it->start & -FOOTPRINT_LINE;
}

static uint64_t extent_of(const struct ptx_footprint *it)
{
    return ptx_align_up(it->start + it->size - base_of(it), FOOTPRINT_LINE);
}

/* The three arrays follow each other. */
static size_t room_for(uint64_t extent)
{
    return bitmap_size(extent) + extent / FOOTPRINT_LINE * sizeof(uint32_t) + extent / FOOTPRINT_PAGE + 1;
}

struct touched *ptx_touched_new(uint64_t start, uint64_t size, enum ptx_touch touch, const struct instruction *code)
{
    struct touched *it = ptx_zeroed(1, sizeof *it);
    *it = (struct touched){{NULL, start, size, touch}, .code = code};
    uint64_t extent = extent_of(&it->public);
    it->bits = ptx_zeroed_sparse(room_for(extent));
    it->places = it->bits + bitmap_size(extent) / sizeof *it->bits;
    it->pages = (uint8_t *)(it->places + extent / FOOTPRINT_LINE);
    return it;
}

void ptx_touched_free(struct touched *it)
{
    if (it)
        ptx_free_sparse(it->bits, room_for(extent_of(&it->public)));
    free(it);
}

void ptx_footprint_free(struct ptx_footprint *list)
{
    for (struct ptx_footprint *it; (it = list); ptx_touched_free((struct touched *)it))
        list = it->next;
}

bool ptx_next_run(const struct ptx_footprint *footprint, uint64_t from, uint64_t to, struct ptx_run *run)
{
    const struct touched *it = (const struct touched *)footprint;
    uint64_t base = base_of(footprint), last = footprint->start + footprint->size;
    if (to <= footprint->start)
        return false;
    uint64_t at = from > base ? from - base : 0, end = (to < last ? to : last) - base;
    while (at < end) {
        uint64_t next_page = (at | (FOOTPRINT_PAGE - 1)) + 1, stop = next_page < end ? next_page : end;
        if ((at = it->pages[at / FOOTPRINT_PAGE] ? find_bit(it->bits, at, stop, true) : stop) < stop) {
            *run = (struct ptx_run){base + at, find_bit(it->bits, at, end, false) - at,
                                    &it->code[it->places[at / FOOTPRINT_LINE]]};
            return true;
        }
    }
    return false;
}

bool ptx_first_overlap(const struct ptx_footprint *one, const struct ptx_footprint *other, struct ptx_run runs[2])
{
    uint64_t end = other->start + other->size;
    for (uint64_t at = other->start; ptx_next_run(one, at, end, &runs[0]); at = runs[0].address + runs[0].size)
        if (ptx_next_run(other, runs[0].address, runs[0].address + runs[0].size, &runs[1]))
            return ptx_next_run(one, runs[1].address, runs[1].address + runs[1].size, &runs[0]);
    return false;
}
