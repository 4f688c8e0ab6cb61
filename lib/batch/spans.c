#include "batch/spans.h"

#include "memory/range.h"

void gp_spans_begin(struct gp_spans *spans, size_t most)
{
    spans->items = most <= GP_COUNT(spans->few) ? spans->few : calloc(most, sizeof *spans->items);
    spans->are_known = spans->items;
    spans->count = 0;
    spans->home_moves = gp_home_moves;
}

void gp_spans_add_bytes(struct gp_spans *spans, const struct gp_buffer *buffer, CUdeviceptr address, size_t size,
                        enum gp_use use)
{
    int64_t distance = buffer->range ? gp_range_distance_home(buffer->range, address, size)
                                     : gp_aliases_distance(&buffer->root->aliases);
    if (GP_UNLIKELY(distance == GP_NO_HOME || buffer->root->imported))
        spans->are_known = false;
    gp_spans_add(spans, address + distance, size, use);
}

HOT __attribute__((flatten)) void gp_spans_add_marks(struct gp_spans *spans, const gpuc_arg *marks, size_t count)
{
    for (size_t i = 0; i < count && spans->are_known; i++) {
        struct gp_mark mark = gp_mark_unpack(&marks[i]);
        if (mark.buffer)
            gp_spans_add_bytes(spans, mark.buffer, mark.buffer->address + mark.offset, mark.size, mark.use);
        else /* another thread has just destroyed it */
            spans->are_known = false;
    }
}
