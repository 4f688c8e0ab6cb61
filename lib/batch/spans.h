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

static inline void gp_end_marked_work(const bool *has_told)
{
    if (*has_told)
        TELL_SIMULATOR(.kind = GP_NOTE_END_OF_MARKS);
}

static inline bool gp_begin_marked_work(CUstream stream, const struct gp_span *spans, size_t count, size_t call)
{
    if (!GP_UNLIKELY(cu.tell_simulator) || !count)
        return false;
    TELL_SIMULATOR(.kind = GP_NOTE_MARKS, .stream = stream, .spans = spans, .span_count = count, .call = call);
    return true;
}

/* Has the simulator, if that is the driver, hold this thread's work on the stream to the spans until the block ends. */
#define MARKED_WORK(stream, spans, count, call) \
    GP_CLEANUP(gp_end_marked_work)              \
    __attribute__((unused)) bool has_told_ = gp_begin_marked_work(stream, spans, count, call)
