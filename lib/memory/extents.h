/* The bytes that the runs of a list touch, to find any that overlap. */
#pragma once

#include "memory/buffer.h"

struct gp_extent {
    uint64_t start, end;
    size_t run;
};

enum { GP_FEW_EXTENTS = 16 };

struct gp_extents {
    struct gp_extent *items; /* `few`, or from calloc */
    size_t count, room;
    uint64_t low, high; /* around them all */
    struct gp_extent few[GP_FEW_EXTENTS];
};

static inline void gp_extents_free(struct gp_extents *extents)
{
    if (extents->items != extents->few)
        free(extents->items);
}

#define EXTENTS(name)                                   \
    GP_CLEANUP(gp_extents_free) struct gp_extents name; \
    gp_extents_init(&(name))

static inline void gp_extents_init(struct gp_extents *extents)
{
    extents->items = extents->few;
    extents->count = extents->high = 0;
    extents->room = GP_FEW_EXTENTS;
    extents->low = UINT64_MAX;
}

gpuc_status gp_extents_reserve(struct gp_extents *extents, size_t count);

/* The size is not 0. */
static inline gpuc_status gp_extents_add(struct gp_extents *extents, uint64_t start, uint64_t size, size_t run)
{
    if (GP_UNLIKELY(extents->count == extents->room))
        TRY(gp_extents_reserve(extents, 2 * extents->room));
    extents->items[extents->count++] = (struct gp_extent){start, start + size, run};
    extents->low = start < extents->low ? start : extents->low;
    extents->high = start + size > extents->high ? start + size : extents->high;
    return GPUC_OK;
}

/* Adds checked bytes of a buffer at their home (alias.h), so that aliases overlap. */
gpuc_status gp_extents_add_bytes(struct gp_extents *extents, const struct gp_buffer *buffer, size_t offset, size_t size,
                                 size_t run);

/* Refuses destinations that overlap each other or a source, in linear time. It reorders both. */
gpuc_status gp_extents_check_apart(struct gp_extents *destinations, struct gp_extents *sources);

/* The first check of any list. */
gpuc_status gp_runs_check_count(const void *runs, size_t count);

/*
 * Between these two, a failure is not reported until the second, which names the run. The second takes and gives the
 * status of the checks.
 */
void gp_runs_begin_checks(struct gp_saved_error *failure);
gpuc_status gp_runs_end_checks(struct gp_saved_error *failure, gpuc_status status, size_t run);
