/* The bytes that one call touches, gathered before it is recorded. */
#pragma once

#include "batch/part.h"
#include "compute/mark.h"

struct gp_spans {
    bool are_known; /* otherwise the call stays in order with all others */
    struct gp_span *items;
    size_t count;
    uint64_t home_moves;
    struct gp_span few[128];
};

/* No buffer lies at the first addresses, so those can stand for memory that has no mark. */
enum { GP_FOREIGN_WORKSPACES = 1, GP_FOREIGN_CALLS = 2 };

void gp_spans_begin(struct gp_spans *spans, size_t most);

static inline void gp_spans_free(struct gp_spans *spans)
{
    if (spans->items != spans->few)
        free(spans->items);
}

/* Declares room for at most that many. */
#define SPANS(name, most)                           \
    GP_CLEANUP(gp_spans_free) struct gp_spans name; \
    gp_spans_begin(&(name), most)

static inline void gp_spans_add(struct gp_spans *spans, uint64_t start, uint64_t size, enum gp_use use)
{
    if (spans->are_known)
        spans->items[spans->count++] = (struct gp_span){size ? start : 0, size ? start + size : 0, 0, use == GP_WRITE};
}

/* These take what has been checked. */
void gp_spans_add_bytes(struct gp_spans *spans, const struct gp_buffer *buffer, CUdeviceptr address, size_t size,
                        enum gp_use use);
void gp_spans_add_marks(struct gp_spans *spans, const gpuc_arg *marks, size_t count);
