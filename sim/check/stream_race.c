/* Finds two operations that touch the same byte, one by writing it, with nothing to order them. */
#include "check/check.h"

#include <stdio.h>

enum { MOST_REMEMBERED = 256 << 20, FOOTPRINT_SHARE = 6, COUNTED_PAGE = 32 << 10, LARGEST_FLAGS = 128 };

/* The bytes of one allocation that some work has touched in one way. Offsets count from the allocation's start. */
struct touch {
    struct work *work;
    const struct region *region; /* through which */
    enum ptx_touch kind;
    struct ptx_footprint *footprint; /* of a kernel; other work has a box */
    struct box box;
    change_test changes; /* while it is about to be written */
    uint64_t hash;       /* of what a small copy or fill has left there */
    uint64_t first, end; /* offsets */
    size_t cost;
    struct touch *next_of_work, *next, **link; /* the last two among those of its memory; null once it has left them */
};

static size_t remembered;

bool sim_has_many_touches(void)
{
    return remembered > MOST_REMEMBERED;
}

static bool next_run_in_box(const struct box *box, uint64_t from, uint64_t to, struct ptx_run *run)
{
    uint64_t at = from > box->address ? from - box->address : 0, slice = box->pitch * box->rows;
    uint64_t row = at % slice / box->pitch, start = at - at % slice + row * box->pitch;
    if (row >= box->height || at - start >= box->width)
        at = start = row + 1 < box->height ? start + box->pitch : at - at % slice + slice;
    uint64_t end = box->address + start + box->width;
    *run = (struct ptx_run){box->address + at, (end < to ? end : to) - (box->address + at), NULL};
    return at / slice < box->depth && run->address < to;
}

/* As ptx_next_run(), in offsets. */
static bool next_run(const struct touch *touch, uint64_t from, uint64_t to, struct ptx_run *run)
{
    uint64_t base = touch->region->address;
    from = base + (from > touch->first ? from : touch->first);
    to = base + (to < touch->end ? to : touch->end);
    if (from >= to || !(touch->footprint ? ptx_next_run(touch->footprint, from, to, run)
                                         : next_run_in_box(&touch->box, from, to, run)))
        return false;
    run->address -= base;
    return true;
}

#define FOR_EACH_RUN(run, touch, from, to) \
    for (struct ptx_run run = {.address = (from)}; next_run(touch, (run).address + (run).size, to, &(run));)

static bool find_overlap(const struct touch *one, const struct touch *other, struct ptx_run runs[2])
{
    FOR_EACH_RUN (run, one, other->first, other->end)
        if (next_run(other, run.address, run.address + run.size, &runs[1]))
            return next_run(one, runs[1].address, one->end, &runs[0]);
    return false;
}

/* The same, but only where the second is about to change the bytes, if that can be told. */
static bool find_change(const struct op *op, const struct touch *one, const struct touch *other, struct ptx_run runs[2])
{
    if (!other->changes)
        return find_overlap(one, other, runs);
    FOR_EACH_RUN (run, one, other->first, other->end)
        FOR_EACH_RUN (part, other, run.address, run.address + run.size)
            if (other->changes(op, other->region->address + part.address, part.size)) {
                runs[1] = part;
                return next_run(one, part.address, one->end, &runs[0]);
            }
    return false;
}

static bool covers(const struct touch *wide, const struct touch *narrow)
{
    if (narrow->first < wide->first || narrow->end > wide->end)
        return false;
    FOR_EACH_RUN (run, narrow, 0, narrow->end) {
        uint64_t at = run.address;
        FOR_EACH_RUN (part, wide, run.address, run.address + run.size)
            at += part.address == at ? part.size : 0;
        if (at != run.address + run.size)
            return false;
    }
    return true;
}

static void leave_memory(struct touch *touch)
{
    if (!touch->link)
        return;
    if ((*touch->link = touch->next))
        touch->next->link = touch->link;
    touch->link = NULL;
    remembered -= touch->cost;
    ptx_footprint_free(touch->footprint);
}

void sim_forget_touches(struct work *work)
{
    for (struct touch *touch; (touch = work->touches); free(touch)) {
        work->touches = touch->next_of_work;
        leave_memory(touch);
    }
}

static void add_touch(struct work *work, struct touch shape)
{
    struct touch *touch = ptx_zeroed(1, sizeof *touch);
    shape.end = shape.region->size;
    *touch = shape;
    touch->work = work;
    touch->next_of_work = work->touches;
    work->touches = touch;
    uint64_t page = UINT64_MAX;
    touch->end = 0;
    FOR_EACH_RUN (run, &shape, 0, shape.end) {
        touch->first = touch->end ? touch->first : run.address;
        touch->end = run.address + run.size;
        if (shape.footprint)
            touch->cost += (run.size + (run.address / COUNTED_PAGE != page ? COUNTED_PAGE : 0)) / FOOTPRINT_SHARE;
        page = touch->end / COUNTED_PAGE;
    }
}

static const char *symbol_of(const struct work *work)
{
    return work->kernel && sim_is_alive(work->module) ? work->kernel->symbol->name : "";
}

static bool is_strong(const struct touch *touch)
{
    return touch->kind == PTX_STRONG_READ || touch->kind == PTX_STRONG_WRITE;
}

static bool changes_bytes(const struct touch *touch)
{
    return touch->kind == PTX_WRITE || touch->kind == PTX_STRONG_WRITE;
}

static bool may_be_flags(const struct touch *touch)
{
    return !touch->footprint && touch->work->type != CU_GRAPH_NODE_TYPE_MEM_FREE && touch->kind == PTX_WRITE &&
           sim_extent_of(&touch->box) <= LARGEST_FLAGS;
}

static uint64_t hash_now(const struct touch *touch)
{
    size_t size = sim_extent_of(&touch->box);
    if (!sim_region_at(touch->box.address) || !sim_region_at(touch->box.address + size - 1))
        return 0;
    sim_open_mappings(touch->box.address, size);
    uint64_t hash = sim_hash_of(&touch->box);
    sim_close_mappings(touch->box.address, size);
    return hash;
}

/* A counter's atomics neither leave it as it was nor swap it. */
static bool polls(const struct touch *atomics, const struct touch *flags)
{
    struct ptx_run run;
    return next_run(atomics, flags->first, flags->end, &run) && *symbol_of(atomics->work) &&
           (strstr(run.by->op->text, ".cas") || strstr(run.by->op->text, ".exch") ||
            (flags->hash && flags->hash == hash_now(flags)));
}

/* A small copy or fill is how a stream raises a flag. */
static bool raises_flag_for(const struct touch *writer, const struct touch *reader)
{
    if (writer->kind == PTX_STRONG_WRITE)
        return is_strong(reader);
    return may_be_flags(writer) &&
           (reader->kind == PTX_STRONG_READ || (reader->kind == PTX_STRONG_WRITE && polls(reader, writer)));
}

/* A write of the bytes that were there races only with a later write of others. */
static bool conflict(const struct touch *earlier, const struct touch *later)
{
    if ((is_strong(earlier) && is_strong(later)) || raises_flag_for(later, earlier))
        return false;
    return changes_bytes(later) || (changes_bytes(earlier) && later->kind != PTX_REWRITE);
}

static struct phrase name_action(const struct touch *touch, struct ptx_run run)
{
    struct phrase name;
    bool has_code = *symbol_of(touch->work);
    snprintf(name.text, sizeof name.text, "%.250s %s%s%.350s",
             sim_name_work(touch->work->type, has_code ? touch->work->kernel : NULL).text,
             touch->work->type == CU_GRAPH_NODE_TYPE_MEM_FREE            ? "frees it"
             : touch->kind == PTX_READ || touch->kind == PTX_STRONG_READ ? "reads it"
                                                                         : "writes it",
             has_code ? " at " : "", has_code ? ptx_name_place(run.by).text : "");
    return name;
}

static void report(const struct op *op, const struct touch *sides[2], const struct ptx_run runs[2])
{
    char text[PTX_REPORT_SIZE], where[2][48];
    struct phrase actions[2];
    uint64_t place = PTX_FOUND_STREAM_RACE;
    bool is_in_graph = sides[0]->work->stream == sides[1]->work->stream;
    for (int i = 0; i < 2; i++) {
        const struct work *work = sides[i]->work;
        if (sim_is_suppressed(PTX_FOUND_STREAM_RACE, symbol_of(work)))
            return;
        actions[i] = name_action(sides[i], runs[i]);
        const struct instruction *by = *symbol_of(work) ? runs[i].by : NULL;
        place += ptx_hash(!by               ? work->type
                          : by->source.line ? by->source.line
                                            : by->line,
                          ptx_text_of(symbol_of(work)));
        if (is_in_graph)
            snprintf(where[i], sizeof where[i], "as node %u", work->node.number);
        else if (work->stream->is_legacy)
            snprintf(where[i], sizeof where[i], "on the legacy stream");
        else
            snprintf(where[i], sizeof where[i], "on stream %llu", work->stream->id);
    }
    snprintf(text, sizeof text, "race between %s, at offset %llu of %s\n  %s, %s\n  %s, %s\n  %s",
             is_in_graph ? "nodes of a graph" : "streams", (unsigned long long)runs[1].address,
             sim_name_region(sides[1]->region).text, where[0], actions[0].text, where[1], actions[1].text,
             is_in_graph ? "no edge leads from one to the other" : "no event or sync puts one after the other");
    sim_found_in(op, &(struct ptx_finding){PTX_FOUND_STREAM_RACE, symbol_of(sides[1]->work), place, text});
}

#define FOR_EACH_EARLIER(earlier, touch) \
    for (struct touch *earlier = (touch)->region->first_mapping->touches; earlier; (earlier) = (earlier)->next)

/* Atomics on words that other work has just cleared are counters', which lack the order that a flag would give. */
static bool is_raced_for(const struct op *op, const struct touch *touch)
{
    struct ptx_run runs[2];
    FOR_EACH_EARLIER (earlier, touch)
        if (earlier->kind == PTX_WRITE && !sim_is_before(earlier->work, op) && find_overlap(earlier, touch, runs) &&
            !raises_flag_for(earlier, touch))
            return true;
    return false;
}

/* Order that comes through memory: from a flag, or from writing again all that other work has written. */
static void find_flags(const struct op *op, const struct touch *touch, struct flags_seen *seen)
{
    bool is_counter = touch->kind == PTX_STRONG_WRITE && is_raced_for(op, touch);
    struct ptx_run runs[2];
    FOR_EACH_EARLIER (earlier, touch) {
        if (sim_is_before(earlier->work, op))
            continue;
        if (is_strong(touch) && find_overlap(earlier, touch, runs) && raises_flag_for(earlier, touch) &&
            (earlier->work->releases || !is_counter))
            sim_note_flag(earlier->work, seen);
        if (touch->kind == PTX_REWRITE && earlier->kind == PTX_WRITE && covers(touch, earlier))
            earlier->kind = PTX_REWRITE;
    }
}

static void compare(const struct op *op, const struct touch *touch)
{
    struct ptx_run runs[2];
    FOR_EACH_EARLIER (earlier, touch)
        if (earlier->first < touch->end && touch->first < earlier->end && !op->stream->object.context->fault &&
            conflict(earlier, touch) && !sim_is_before(earlier->work, op) && find_change(op, earlier, touch, runs))
            report(op, (const struct touch *[]){earlier, touch}, runs);
}

/* What races with a touch also races with a later one of the same kind that covers it, which so takes its place. */
static void remember(const struct op *op, struct touch *touch)
{
    struct touch **list = &touch->region->first_mapping->touches;
    for (struct touch *earlier = *list, *next; earlier; earlier = next) {
        next = earlier->next;
        if (earlier->kind == touch->kind && earlier->work->releases <= touch->work->releases &&
            sim_is_before(earlier->work, op) && covers(touch, earlier))
            leave_memory(earlier);
    }
    if ((touch->next = *list))
        touch->next->link = &touch->next;
    touch->changes = NULL;
    touch->link = list;
    *list = touch;
    remembered += touch->cost;
}

static void check(const struct op *op, struct work *work)
{
    struct flags_seen seen = {0};
    for (struct touch *touch = work->touches; touch; touch = touch->next_of_work)
        find_flags(op, touch, &seen);
    sim_follow_flags(&seen, op);
    for (struct touch *touch = work->touches; touch; touch = touch->next_of_work)
        compare(op, touch);
    for (struct touch *touch = work->touches; touch; touch = touch->next_of_work)
        remember(op, touch);
}

/* Whether it may have passed a flag to or from the host, or another process. Atomics in managed memory seldom do. */
static bool reaches_outside(const struct ptx_footprint *it, const struct region *region)
{
    return sim_is_external(region) &&
           (it->touch == PTX_STRONG_READ || (it->touch == PTX_STRONG_WRITE && region->kind != REGION_MANAGED));
}

/* A flag from outside, or from work that is still under way, has left no touch. */
void sim_check_launch(const struct launch *launch, struct launch_record record)
{
    const struct op *op = &launch->op;
    struct work *work = sim_has_company(op) ? sim_add_work(op) : NULL;
    for (struct ptx_footprint *it; (it = record.footprints);) {
        record.footprints = it->next;
        it->next = NULL;
        const struct region *region = sim_region_at(it->start);
        bool is_strong_write = it->touch == PTX_STRONG_WRITE;
        if (region && region->device == ON_HOST && (is_strong_write || it->touch == PTX_WRITE))
            sim_note_device_write(it->start, it->size, it);
        if (region && (reaches_outside(it, region) ||
                       (record.has_met_others && (is_strong_write || it->touch == PTX_STRONG_READ))))
            sim_put_all_before(op);
        if (region && work && is_strong_write && record.releases && sim_is_external(region))
            work->ended_at = record.began_at; /* as the host may have seen its results at any time since */
        if (region && work)
            add_touch(work, (struct touch){.region = region, .kind = it->touch, .footprint = it});
        else
            ptx_footprint_free(it);
    }
    if (!work)
        return;
    work->kernel = launch->kernel;
    work->module = launch->kernel->module;
    work->releases = record.releases;
    sim_follow_signals(work, op, record.began_at);
    check(op, work);
}

/* It may reach over several mappings. */
static void add_box(struct work *work, const struct box *box, enum ptx_touch kind, change_test changes)
{
    CUdeviceptr end = box->address + sim_extent_of(box);
    const struct region *region;
    for (CUdeviceptr at = box->address; at && at < end && (region = sim_region_at(at));) {
        add_touch(work, (struct touch){.region = region, .kind = kind, .box = *box, .changes = changes});
        at = region->address + region->size;
    }
}

static bool changes_any(const struct op *op, change_test changes)
{
    for (size_t row = 0; op->to.address && row < op->to.height * op->to.depth; row++)
        if (changes(op, sim_row_of(&op->to, row), op->to.width))
            return true;
    return false;
}

struct work *sim_check_transfer(const struct op *op, change_test changes)
{
    const struct region *target = op->to.address ? sim_region_at(op->to.address) : NULL;
    if (target && target->device == ON_HOST)
        sim_note_device_write(op->to.address, sim_extent_of(&op->to), NULL);
    struct work *work = sim_has_company(op) ? sim_add_work(op) : NULL;
    if (!work)
        return NULL;
    add_box(work, &op->from, PTX_READ, NULL);
    add_box(work, &op->to, !changes ? PTX_STRONG_WRITE : changes_any(op, changes) ? PTX_WRITE : PTX_REWRITE, changes);
    work->releases = !changes || (work->touches && may_be_flags(work->touches));
    check(op, work);
    return work;
}

void sim_end_transfer(struct work *work)
{
    if (work && work->touches && may_be_flags(work->touches))
        work->touches->hash = hash_now(work->touches);
}

/* Work that runs after the free finds no memory, and is reported for that. */
void sim_check_free(const struct op *op, struct region *region)
{
    struct work work = {.stream = op->stream, .type = CU_GRAPH_NODE_TYPE_MEM_FREE};
    compare(op, &(struct touch){.work = &work,
                                .region = region,
                                .kind = PTX_WRITE,
                                .box = {region->address, region->size, 1, 1, region->size, 1},
                                .end = region->size});
}
