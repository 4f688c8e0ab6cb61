#include "batch/data_order.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "base/hash.h"

#include <string.h>

/* Comparing this many moved spans with all the others costs about as much as a walk through the tree. */
enum { FEW_MOVED = 128 };

/* With more moved spans than this, it pays to see first whether their ranges have only traded places. */
enum { VERY_FEW_MOVED = 8, MOST_TRADED = 64 };

_Static_assert(GP_LARGEST_PART + GP_LARGEST_FOREIGN_WORK <= INT16_MAX, "a clock holds the number of any call");

static void merge(struct gp_clock *restrict clock, const struct gp_clock *restrict other)
{
    for (int branch = 0; branch < GP_BRANCHES; branch++)
        clock->calls[branch] =
            clock->calls[branch] > other->calls[branch] ? clock->calls[branch] : other->calls[branch];
}

/*
 * Goes through the calls, and knows the latest that have touched any bytes. That is a segment tree over the gaps
 * between the spans' ends, so a span takes logarithmic time, however many others it overlaps.
 */
struct walk {
    const struct gp_span *next, *end;
    uint64_t *ends; /* sorted */
    size_t end_count, leaves;
    struct tree_node {
        struct gp_clock whole[2], within[2]; /* of all its bytes, and of any; by any call, and by those that wrote */
    } * tree;
    struct gp_clock tails;    /* the latest call of each branch */
    struct gp_clock unmarked; /* the latest call that has no spans */
};

static void end_walk(struct walk *walk)
{
    free(walk->ends);
    free(walk->tree);
}

static int ascending(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static bool begin_walk(struct walk *walk, const struct gp_span *spans, size_t count)
{
    if (!count)
        return true;
    *walk = (struct walk){spans, spans + count, calloc(2 * count, sizeof *walk->ends), .leaves = 1};
    if (!walk->ends)
        return false;
    for (size_t i = 0; i < count; i++) {
        walk->ends[2 * i] = spans[i].start;
        walk->ends[2 * i + 1] = spans[i].end;
    }
    qsort(walk->ends, 2 * count, sizeof *walk->ends, ascending);
    for (size_t i = 0; i < 2 * count; i++)
        if (!i || walk->ends[i] != walk->ends[walk->end_count - 1])
            walk->ends[walk->end_count++] = walk->ends[i];
    while (walk->leaves < walk->end_count)
        walk->leaves *= 2;
    return (walk->tree = calloc(2 * walk->leaves, sizeof *walk->tree));
}

static size_t leaf_at(const struct walk *walk, uint64_t address)
{
    const uint64_t *found = bsearch(&address, walk->ends, walk->end_count, sizeof address, ascending);
    return walk->leaves + (found - walk->ends);
}

/* The nodes that make up a span, and then those above its first and last leaf. */
struct cover {
    size_t inside, count;
    struct tree_node *nodes[4 * 32];
};

static void find_cover(const struct walk *walk, const struct gp_span *span, struct cover *cover)
{
    size_t first = leaf_at(walk, span->start), end = leaf_at(walk, span->end), count = 0;
    for (size_t left = first, right = end; left < right; left /= 2, right /= 2) {
        if (left % 2)
            cover->nodes[count++] = &walk->tree[left++];
        if (right % 2)
            cover->nodes[count++] = &walk->tree[--right];
    }
    cover->inside = count;
    for (size_t left = first / 2, right = (end - 1) / 2; left && first < end; left /= 2, right /= 2) {
        cover->nodes[count++] = &walk->tree[left];
        cover->nodes[count++] = &walk->tree[right];
    }
    cover->count = count;
}

static bool has_span(const struct walk *walk, const struct gp_span *span, size_t index)
{
    return span != walk->end && span->call == index;
}

/* The latest calls that this one conflicts with. */
static struct gp_clock conflicts_of(const struct walk *walk, size_t index)
{
    struct gp_clock clock = has_span(walk, walk->next, index) ? walk->unmarked : walk->tails;
    struct cover cover;
    for (const struct gp_span *span = walk->next; has_span(walk, span, index); span++) {
        find_cover(walk, span, &cover);
        for (size_t i = 0; i < cover.count; i++)
            merge(&clock, &(i < cover.inside ? cover.nodes[i]->within : cover.nodes[i]->whole)[!span->writes]);
    }
    return clock;
}

static void walk_past(struct walk *walk, size_t index, int branch)
{
    int16_t number = walk->tails.calls[branch] = (int16_t)(index + 1);
    if (!has_span(walk, walk->next, index))
        walk->unmarked.calls[branch] = number;
    struct cover cover;
    for (; has_span(walk, walk->next, index); walk->next++) {
        find_cover(walk, walk->next, &cover);
        for (size_t i = 0; i < cover.count; i++)
            for (uint32_t wrote = 0; wrote <= walk->next->writes; wrote++) {
                cover.nodes[i]->within[wrote].calls[branch] = number;
                if (i < cover.inside)
                    cover.nodes[i]->whole[wrote].calls[branch] = number;
            }
    }
}

/* Leaves out each edge that a path through another call makes needless. */
static void come_after(const struct gp_data_order *order, const struct gp_clock *needed, struct gp_ordered_call *call)
{
    *call = (struct gp_ordered_call){0};
    for (int branch = 0; branch < GP_BRANCHES; branch++)
        if (needed->calls[branch])
            merge(&call->after, &order->calls[needed->calls[branch] - 1].after);
    for (int branch = 0; branch < GP_BRANCHES; branch++)
        call->edges |= (needed->calls[branch] > call->after.calls[branch]) << branch;
    merge(&call->after, needed);
}

/* Best is a branch whose calls all come before this one anyway, then a new one, then the one that has been idle
 * longest.
 */
static int choose_branch(const struct gp_clock *tails, const struct gp_clock *after)
{
    int best = -1, oldest = 0;
    for (int branch = 0; branch < GP_BRANCHES; branch++) {
        if (tails->calls[branch] == after->calls[branch] && (best < 0 || tails->calls[branch] > tails->calls[best]))
            best = branch;
        oldest = tails->calls[branch] < tails->calls[oldest] ? branch : oldest;
    }
    return best < 0 ? oldest : best;
}

static void add_old_edges(const struct gp_data_order *order, const struct gp_ordered_call *old, struct gp_clock *needed)
{
    for (int branch = 0; branch < GP_BRANCHES; branch++)
        if (old->edges >> branch & 1) {
            int16_t number = old->after.calls[branch], *known = &needed->calls[order->calls[number - 1].branch];
            *known = *known > number ? *known : number;
        }
}

static void find_lone_calls(struct gp_data_order *order, size_t count)
{
    struct gp_clock before_all_later;
    for (int branch = 0; branch < GP_BRANCHES; branch++)
        before_all_later.calls[branch] = INT16_MAX;
    for (size_t i = count; i--;) {
        struct gp_ordered_call *call = &order->calls[i];
        call->is_alone &= before_all_later.calls[call->branch] > (int)i;
        for (int branch = 0; branch < GP_BRANCHES; branch++)
            if (call->after.calls[branch] < before_all_later.calls[branch])
                before_all_later.calls[branch] = call->after.calls[branch];
    }
}

/* A call with no spans stays in order with all others, as these do anyway. */
static void drop_spans_of_lone_calls(const struct gp_data_order *order, struct gp_part *part)
{
    struct gp_span *kept = part->spans;
    for (size_t i = 0; i < part->span_count; i++)
        if (!order->calls[part->spans[i].call].is_alone)
            *kept++ = part->spans[i];
    part->span_count = part->span_count ? kept - part->spans : 0;
}

static uint64_t first_start_from(uint64_t address, const uint64_t *starts, size_t count)
{
    size_t low = 0;
    for (size_t high = count, middle; low < high;)
        if (starts[middle = (low + high) / 2] < address)
            low = middle + 1;
        else
            high = middle;
    return low < count ? starts[low] : UINT64_MAX;
}

/*
 * Each span is kept as reaching to where the next one starts. That makes no two overlap that did not, so the order
 * covers these too; and a span that grows or steps forward, as in a KV cache, then stays within what is kept.
 */
static bool keep_spans(struct gp_data_order *order, const struct gp_part *part)
{
    size_t count = part->span_count;
    uint64_t *starts = count ? calloc(count, sizeof *starts) : NULL;
    if (!starts || !gp_grow(count, sizeof *order->spans, &order->span_room, &order->spans)) {
        free(starts);
        return !count;
    }
    for (size_t i = 0; i < count; i++)
        starts[i] = part->spans[i].start;
    qsort(starts, count, sizeof *starts, ascending);
    for (size_t i = 0; i < count; i++) {
        order->spans[i] = part->spans[i];
        order->spans[i].end = first_start_from(part->spans[i].end, starts, count);
    }
    order->span_count = count;
    free(starts);
    return true;
}

bool gp_data_order_create(struct gp_data_order *order, struct gp_part *part, const struct gp_data_order *old,
                          bool as_chain)
{
    *order = (struct gp_data_order){.calls = calloc(part->calls.count, sizeof *order->calls)};
    GP_CLEANUP(end_walk) struct walk walk = {0};
    if (!order->calls || !begin_walk(&walk, part->spans, as_chain ? 0 : part->span_count))
        return false;
    for (size_t i = 0; i < part->calls.count; i++) {
        struct gp_ordered_call call;
        struct gp_clock needed = conflicts_of(&walk, i);
        if (old)
            add_old_edges(order, &old->calls[i], &needed);
        come_after(order, &needed, &call);
        int branch = choose_branch(&walk.tails, &call.after);
        if (call.after.calls[branch] != walk.tails.calls[branch]) {
            needed.calls[branch] = walk.tails.calls[branch];
            come_after(order, &needed, &call);
        }
        call.branch = branch;
        call.is_alone = memcmp(&call.after, &walk.tails, sizeof call.after) == 0; /* as far as earlier calls go */
        order->calls[i] = call;
        order->branches += !walk.tails.calls[branch];
        walk_past(&walk, i, branch);
    }
    find_lone_calls(order, part->calls.count);
    drop_spans_of_lone_calls(order, part);
    return keep_spans(order, part);
}

static size_t check_all(const struct gp_data_order *order, const struct gp_part *part)
{
    struct walk walk = {0};
    size_t unordered = !begin_walk(&walk, part->spans, part->span_count);
    for (size_t i = 0; i < part->calls.count && !unordered; i++) {
        const struct gp_ordered_call *call = &order->calls[i];
        struct gp_clock needed = conflicts_of(&walk, i);
        merge(&needed, &call->after);
        unordered = memcmp(&needed, &call->after, sizeof needed) != 0 ? i + 1 : 0;
        walk_past(&walk, i, call->branch);
    }
    end_walk(&walk);
    return unordered;
}

static size_t check_one(const struct gp_data_order *order, const struct gp_part *part, struct gp_span moved)
{
    for (const struct gp_span *it = part->spans; it < part->spans + part->span_count; it++) {
        if (!GP_UNLIKELY((it->start < moved.end) & (moved.start < it->end) & (it->writes | moved.writes)))
            continue;
        uint32_t first = it->call < moved.call ? it->call : moved.call, second = it->call + moved.call - first;
        if (first != second && order->calls[second].after.calls[order->calls[first].branch] <= (int)first)
            return second + 1;
    }
    return 0;
}

static bool is_same_range(const struct gp_span *a, const struct gp_span *b)
{
    return a->start == b->start && a->end == b->end;
}

/*
 * Whether spans overlap only where they are the same, and were the same before: as when a loop swaps or rotates its
 * buffers. That brings no new conflict. The spans are as many as before.
 */
static bool have_traded_places(const struct gp_data_order *order, const struct gp_part *part)
{
    enum { SLOTS = 4 * MOST_TRADED };
    const struct gp_span *now = part->spans, *old = order->spans;
    uint16_t slots[SLOTS] = {0}, firsts[MOST_TRADED]; /* the first span of each range; in a slot, plus 1 */
    for (size_t i = 0, count = 0; i < part->span_count; i++) {
        size_t slot = gp_hash(now[i].start, now[i].end) % SLOTS;
        while (slots[slot] && !is_same_range(&now[slots[slot] - 1], &now[i]))
            slot = (slot + 1) % SLOTS;
        if (now[i].call != old[i].call || now[i].writes != old[i].writes || old[i].start == old[i].end ||
            (slots[slot] ? !is_same_range(&old[slots[slot] - 1], &old[i]) : count == MOST_TRADED))
            return false;
        if (slots[slot])
            continue;
        for (size_t other = 0; other < count; other++)
            if (now[firsts[other]].start < now[i].end && now[i].start < now[firsts[other]].end)
                return false;
        firsts[count++] = i;
        slots[slot] = i + 1;
    }
    return true;
}

static bool is_within(const struct gp_span *span, const struct gp_span *kept)
{
    return (span->call == kept->call) & (span->writes <= kept->writes) & (span->start >= kept->start) &
           (span->end <= kept->end);
}

/* Most loops move few of their spans out of those that are kept, and only those can bring a new conflict. */
size_t gp_data_order_check(struct gp_data_order *order, struct gp_part *part)
{
    if (order->branches == 1)
        return 0;
    drop_spans_of_lone_calls(order, part);
    const struct gp_span *moved[FEW_MOVED];
    size_t count = 0, unordered = 0;
    bool are_few = part->span_count == order->span_count;
    for (size_t i = 0; i < part->span_count && are_few; i++)
        if (!is_within(&part->spans[i], &order->spans[i]) &&
            (are_few = count < FEW_MOVED && part->spans[i].call == order->spans[i].call))
            moved[count++] = &part->spans[i];
    if ((are_few && !count) ||
        (count > VERY_FEW_MOVED && have_traded_places(order, part))) /* the older ones stand for these */
        return 0;
    for (size_t i = 0; i < count && are_few && !unordered; i++)
        unordered = check_one(order, part, *moved[i]);
    unordered = are_few ? unordered : check_all(order, part);
    if (!unordered && (!are_few || count > VERY_FEW_MOVED))
        keep_spans(order, part); /* if that fails, the older ones still hold */
    return unordered;
}

void gp_data_order_free(struct gp_data_order *order)
{
    free(order->calls);
    free(order->spans);
    *order = (struct gp_data_order){0};
}
