/* libgpuc's entry point, and the marks that it tells of. */
#include "check/check.h"
#include "driver/simulator.h"

#include <stdio.h>

/* Offsets in the memory of a region's first mapping, so that it holds for any address of those bytes. */
struct range {
    struct region *memory;
    uint64_t start, end;
};

/* Sorted, and merged where they meet. */
struct ranges {
    struct range *items;
    size_t count;
};

struct marks {
    unsigned references;
    bool has_workspace; /* which is unmarked: another allocation, or another slice of one */
    struct ranges all, written;
};

/* A foreign function may make marked launches of its own. */
static _Thread_local struct promise {
    struct gp_simulator_note note;
    struct marks *marks; /* once an operation has taken them; in a graph each node has its own */
    struct promise *outer;
} * promise;

EXPORT __typeof__(*(gp_simulator_entry)0) gpuc_sim_note_v1;

void gpuc_sim_note_v1(const struct gp_simulator_note *note)
{
    if (sim_settings[SETTING_FAST] || sim_is_forked)
        return;
    pthread_mutex_lock(&sim_lock);
    struct promise *current = promise;
    switch (note->kind) {
    case GP_NOTE_MARKS:
        promise = ptx_zeroed(1, sizeof *promise);
        *promise = (struct promise){*note, NULL, current};
        break;
    case GP_NOTE_END_OF_MARKS:
        promise = current->outer;
        sim_release_marks(current->marks);
        free(current);
        break;
    case GP_NOTE_SIZE:
        sim_note_size(note->address, note->size, note->is_late);
        break;
    case GP_NOTE_SAVED:
        sim_define(note->address, note->size);
        break;
    case GP_NOTE_OWN:
        if (sim_region_at(note->address))
            sim_region_at(note->address)->origin = NULL;
        break;
    case GP_NOTE_SLICED:
        for (struct region *it = sim_region_in(note->address, note->size); it;
             it = sim_next_region(it, note->address + note->size))
            it->first_mapping->is_sliced = true;
        break;
    case GP_NOTE_LABEL:
        sim_note_label(note->address, note->size, note->label);
    }
    pthread_mutex_unlock(&sim_lock);
}

static int compare_ranges(const void *first, const void *second)
{
    const struct range *one = first, *other = second;
    if (one->memory != other->memory)
        return (uintptr_t)one->memory < (uintptr_t)other->memory ? -1 : 1;
    return (one->start > other->start) - (one->start < other->start);
}

static void merge(struct ranges *it)
{
    if (!it->count)
        return;
    qsort(it->items, it->count, sizeof *it->items, compare_ranges);
    struct range *last = it->items;
    for (const struct range *next = it->items + 1; next < it->items + it->count; next++)
        if (next->memory != last->memory || next->start > last->end)
            *++last = *next;
        else if (next->end > last->end)
            last->end = next->end;
    it->count = last + 1 - it->items;
}

static void add_span(struct marks *marks, const struct gp_span *span)
{
    marks->has_workspace |= span->start == GP_FOREIGN_WORKSPACES;
    const struct region *region;
    for (uint64_t at = span->start; at < span->end && (region = sim_region_in(at, span->end - at));) {
        uint64_t end = region->address + region->size;
        struct range range = {region->first_mapping, at > region->address ? at - region->address : 0,
                              (span->end < end ? span->end : end) - region->address};
        PTX_APPEND(marks->all.items, marks->all.count, range);
        if (span->writes)
            PTX_APPEND(marks->written.items, marks->written.count, range);
        at = end;
    }
}

/* Null if the call has no spans. */
static struct marks *marks_of_call(const struct gp_simulator_note *note, size_t call)
{
    size_t first = 0;
    for (size_t end = note->span_count; first < end;) {
        size_t middle = (first + end) / 2;
        *(note->spans[middle].call < call ? &first : &end) = middle + (note->spans[middle].call < call);
    }
    if (first == note->span_count || note->spans[first].call != call)
        return NULL;
    struct marks *marks = ptx_zeroed(1, sizeof *marks);
    marks->references = 1;
    for (; first < note->span_count && note->spans[first].call == call; first++)
        add_span(marks, &note->spans[first]);
    merge(&marks->all);
    merge(&marks->written);
    return marks;
}

static bool is_promised_stream(CUstream stream)
{
    CUstream told = promise->note.stream;
    return !told || told == CU_STREAM_LEGACY || told == CU_STREAM_PER_THREAD ? stream->object.implicit : told == stream;
}

struct marks *sim_take_marks(CUstream stream, const struct op *op, const size_t *node)
{
    bool is_by_node = promise && promise->note.call == GP_EACH_NODE;
    if (!promise || !is_promised_stream(stream) || is_by_node != (node != NULL) || op->type > CU_GRAPH_NODE_TYPE_MEMSET)
        return NULL;
    if (!node && !promise->marks)
        promise->marks = marks_of_call(&promise->note, promise->note.call);
    struct marks *marks = node ? marks_of_call(&promise->note, *node) : promise->marks;
    if (marks && !node)
        marks->references++;
    return marks;
}

void sim_release_marks(struct marks *marks)
{
    if (!marks || --marks->references)
        return;
    free(marks->all.items);
    free(marks->written.items);
    free(marks);
}

static int compare_to_range(const void *byte, const void *item)
{
    const struct range *it = byte, *range = item;
    return it->memory == range->memory && it->start >= range->start && it->start < range->end
               ? 0
               : compare_ranges(it, range);
}

static const struct range *find_range(const struct ranges *ranges, const struct range *byte)
{
    return ranges->count ? bsearch(byte, ranges->items, ranges->count, sizeof *byte, compare_to_range) : NULL;
}

/* The bytes around an address that lie between the marks of its memory. False if that has none. */
static bool find_gap(const struct ranges *ranges, const struct range *byte, struct range *gap)
{
    *gap = (struct range){NULL, 0, byte->memory->size};
    for (const struct range *it = ranges->items; it < ranges->items + ranges->count; it++) {
        if (it->memory != byte->memory)
            continue;
        gap->memory = it->memory;
        gap->start = it->end <= byte->start ? it->end : gap->start;
        gap->end = it->start > byte->start && it->start < gap->end ? it->start : gap->end;
    }
    return gap->memory;
}

/* A launch may use its module's variables unmarked. */
bool sim_keep_to_marks(const struct marks *marks, const struct region *region, uint64_t address, bool writes,
                       struct ptx_span *span, char *why, size_t why_size)
{
    struct range byte = {region->first_mapping, .start = address - region->address};
    if (!marks || region->variable)
        return true;
    const struct range *written = find_range(&marks->written, &byte);
    const struct range *range = written ? written : find_range(&marks->all, &byte);
    struct range gap;
    if (!range && marks->has_workspace && (!find_gap(&marks->all, &byte, &gap) || byte.memory->is_sliced)) {
        sim_narrow_span(span, region->address + gap.start, region->address + gap.end);
        return true;
    }
    if (!range || (writes && !written)) {
        snprintf(why, why_size, "is %s, at offset %llu of %.500s",
                 range ? "in bytes that the call has marked as only read" : "outside the call's marks",
                 (unsigned long long)byte.start, sim_name_region(region).text);
        return false;
    }
    sim_narrow_span(span, region->address + range->start, region->address + range->end);
    span->is_writable &= written != NULL;
    return true;
}

static bool is_within_marks(const struct op *op, const struct box *box, bool writes, char *why, size_t why_size)
{
    for (size_t row = 0; box->address && row < box->height * box->depth; row++) {
        struct ptx_span span;
        for (uint64_t at = sim_row_of(box, row), end = at + box->width; at < end; at = span.start + span.size) {
            const struct region *region = sim_region_at(at);
            if (!region)
                return true;
            span = (struct ptx_span){region->address, region->size, .bytes = HOST_OF(region->address)};
            if (!sim_keep_to_marks(op->marks, region, at, writes, &span, why, why_size))
                return false;
        }
    }
    return true;
}

void sim_check_marks_of_transfer(const struct op *op)
{
    char why[800], text[PTX_REPORT_SIZE];
    for (int writes = 0; writes < 2 && op->marks; writes++)
        if (!is_within_marks(op, writes ? &op->to : &op->from, writes, why, sizeof why)) {
            snprintf(text, sizeof text, "invalid %s by %s of a foreign call\n  which %s", writes ? "write" : "read",
                     sim_name_work(op->type, NULL).text, why);
            sim_found_in(op, &(struct ptx_finding){PTX_FOUND_BOUNDS, "", ptx_hash(0, ptx_text_of(text)), text});
        }
}
