#include "memory/extents.h"

#include "memory/range.h"

#include <gpuc/copier.h>
#include <string.h>

enum { MOST_BY_INSERTION = 48, MOST_DIGIT_BITS = 10 };

gpuc_status gp_extents_reserve(struct gp_extents *extents, size_t count)
{
    if (count <= extents->room)
        return GPUC_OK;
    struct gp_extent *larger;
    ALLOCATE(larger, count);
    memcpy(larger, extents->items, extents->count * sizeof *larger);
    gp_extents_free(extents);
    extents->items = larger;
    extents->room = count;
    return GPUC_OK;
}

gpuc_status gp_extents_add_bytes(struct gp_extents *extents, const struct gp_buffer *buffer, size_t offset, size_t size,
                                 size_t run)
{
    const struct gp_range *range = buffer->range;
    for (CUdeviceptr at = buffer->address + offset, end = at + size; at < end;) {
        size_t part = end - at;
        int64_t distance = gp_aliases_distance(&buffer->root->aliases);
        if (range && range->aliases) {
            size_t left = range->granularity - (at - range->address) % range->granularity;
            part = left < part ? left : part;
            distance = gp_range_distance_home(range, at, part);
        }
        TRY(gp_extents_add(extents, at + (distance == GP_NO_HOME ? 0 : distance), part, run));
        at += part;
    }
    return GPUC_OK;
}

static void sort_by_insertion(struct gp_extent *items, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct gp_extent item = items[i];
        size_t place = i;
        for (; place && items[place - 1].start > item.start; place--)
            items[place] = items[place - 1];
        items[place] = item;
    }
}

static void sort_by_digit(struct gp_extent *to, const struct gp_extents *from, int shift, int bits)
{
    uint32_t places[1 << MOST_DIGIT_BITS], mask = (1U << bits) - 1;
    memset(places, 0, sizeof *places << bits);
    const struct gp_extent *end = from->items + from->count;
    uint64_t low = from->low;
    for (const struct gp_extent *it = from->items; it < end; it++)
        places[(it->start - low) >> shift & mask]++;
    for (uint32_t digit = 0, total = 0; digit <= mask; digit++) {
        total += places[digit];
        places[digit] = total - places[digit];
    }
    for (const struct gp_extent *it = from->items; it < end; it++)
        to[places[(it->start - low) >> shift & mask]++] = *it;
}

/* A radix sort on the bits in which the starts differ. qsort() would take longer than the copies of 4 KiB do. */
static gpuc_status sort(struct gp_extents *extents)
{
    if (extents->count <= MOST_BY_INSERTION) {
        sort_by_insertion(extents->items, extents->count);
        return GPUC_OK;
    }
    uint64_t differing = 0;
    bool is_sorted = true;
    for (size_t i = 0; i < extents->count; i++) {
        differing |= extents->items[i].start - extents->low;
        is_sorted &= !i || extents->items[i - 1].start <= extents->items[i].start;
    }
    if (is_sorted)
        return GPUC_OK;
    AUTO_FREE struct gp_extent *spare = NULL;
    ALLOCATE(spare, extents->count);
    extents->room = extents->count;
    int width = 64 - __builtin_clzll(differing) - __builtin_ctzll(differing);
    int passes = (width + MOST_DIGIT_BITS - 1) / MOST_DIGIT_BITS, bits = (width + passes - 1) / passes;
    while (differing) {
        int shift = __builtin_ctzll(differing);
        sort_by_digit(spare, extents, shift, bits);
        struct gp_extent *sorted = spare;
        spare = extents->items;
        extents->items = sorted;
        differing &= ~(((1ULL << bits) - 1) << shift);
    }
    return GPUC_OK;
}

gpuc_status gp_extents_check_apart(struct gp_extents *destinations, struct gp_extents *sources)
{
    TRY(sort(destinations));
    const struct gp_extent *it = destinations->items, *end = it + destinations->count;
    for (size_t i = 1; i < destinations->count; i++) {
        size_t a = it[i - 1].run, b = it[i].run;
        REQUIRE(it[i - 1].end <= it[i].start, "run %zu: its destination overlaps that of run %zu", a > b ? a : b,
                a > b ? b : a);
    }
    if (sources->high <= destinations->low || destinations->high <= sources->low)
        return GPUC_OK;
    TRY(sort(sources));
    for (const struct gp_extent *source = sources->items; source < sources->items + sources->count; source++) {
        while (it < end && it->end <= source->start)
            it++;
        REQUIRE(it == end || source->end <= it->start, "run %zu: its destination overlaps the source of run %zu",
                it->run, source->run);
    }
    return GPUC_OK;
}

gpuc_status gp_runs_check_count(const void *runs, size_t count)
{
    CHECK(count <= GPUC_MAX_RUNS, GPUC_ERROR_LIMIT, "the list has %zu runs, and the limit is %d", count, GPUC_MAX_RUNS);
    REQUIRE(runs || !count, "`runs` is a null pointer");
    return GPUC_OK;
}

void gp_runs_begin_checks(struct gp_saved_error *failure)
{
    failure->status = GPUC_OK;
    gp_catch_errors(failure);
}

gpuc_status gp_runs_end_checks(struct gp_saved_error *failure, gpuc_status status, size_t run)
{
    gp_stop_catching_errors();
    if (status != GPUC_OK)
        gp_report_driver(status, failure->driver_call, failure->driver_result, "run %zu: %s", run, failure->message);
    return status;
}
