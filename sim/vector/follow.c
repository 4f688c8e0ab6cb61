/*
 * Takes undefined values through instructions. No arithmetic has a rule of its own. It is run several times, with other
 * patterns in the undefined bits of its sources, and a bit of the result is undefined if it changes. So what a mask, a
 * shift, a selection or a product with 0 drops is defined again.
 */
#include "vector/follow.h"

#include "engine/undefined.h"

enum { MOST_SOURCES = 40, MOST_RESULTS = 16 };

enum pattern {
    ZEROS,
    ONES,
    ONES_IN_FIRST, /* of the undefined sources, so that two do not cancel */
    NOISE,
    GREATEST,   /* signed integers */
    LEAST,      /* the same */
    OTHER_SIDE, /* of a comparison, so that the two can be equal */
    LARGE,      /* floats of each type, as the next two are; none is infinite, so 0 times it is 0 */
    LARGE_NEGATIVE,
    FINITE_NOISE,
};

enum {
    FOR_BITS = 1 << ZEROS | 1 << ONES | 1 << ONES_IN_FIRST | 1 << NOISE,
    FOR_INTEGERS = FOR_BITS | 1 << GREATEST | 1 << LEAST,
    FOR_FLOATS = 1 << LARGE | 1 << LARGE_NEGATIVE | 1 << FINITE_NOISE,
};

struct trial {
    struct source {
        struct row real, other_side;
        uint32_t row;
        const struct undefined_row *undefined; /* or null */
    } sources[MOST_SOURCES];
    uint32_t results[MOST_RESULTS];
    const struct source *first_undefined;
    unsigned source_count, result_count;
    bool has_swapped;
};

INLINE void add_source(struct warp *warp, struct trial *it, uint32_t row, uint32_t other_side)
{
    struct source *source = &it->sources[it->source_count++];
    source->row = row;
    source->undefined = undefined_in(warp, row, warp->active);
    source->other_side.words[0] = other_side;
    it->has_swapped |= source->undefined && source->undefined->origin == SWAPPED;
    if (source->undefined && !it->first_undefined)
        it->first_undefined = source;
}

INLINE void list_rows(struct warp *warp, const struct instruction *in, struct trial *it)
{
    it->source_count = it->result_count = 0;
    it->first_undefined = NULL;
    it->has_swapped = false;
    for (unsigned n = 0; n < in->operand_count; n++)
        for (unsigned i = 0; i < in->operands[n].count; i++) {
            uint32_t row = ptx_row_at(&in->operands[n], i);
            for (uint32_t half = 0; !(row & ROW_CONSTANT) && half < ptx_row_size(row); half += ROW_BYTES)
                if (n)
                    add_source(warp, it, row + half, n < 3 ? in->rows[3 - n] + half : ROW_ZERO);
                else
                    it->results[it->result_count++] = row + half;
        }
    if (in->second)
        it->results[it->result_count++] = in->second;
    if (takes_carry(in->op))
        add_source(warp, it, ROW_CARRY, ROW_ZERO);
    if (has(in->op, MOD_cc))
        it->results[it->result_count++] = ROW_CARRY;
}

INLINE chunk bits_of(enum pattern pattern, const struct trial *it, const struct source *source, unsigned n)
{
    static const uint32_t words[] = {
        [ONES] = UINT32_MAX,           [GREATEST] = 0x7fff7fff,     [LEAST] = 0x80008000, [LARGE] = 0x7b7b7b7b,
        [LARGE_NEGATIVE] = 0xf4f4f4f4, [FINITE_NOISE] = 0xbfbfbfbf, [NOISE] = UINT32_MAX};
    chunk bits = (chunk){0} + words[pattern];
    if (pattern == NOISE || pattern == FINITE_NOISE) {
        chunk noise = (lanes_of_chunk(n) + source->row) * 0x9e3779b1;
        noise = (noise ^ noise >> 15) * 0x85ebca6b;
        return bits & (noise ^ noise >> 13);
    }
    return pattern == OTHER_SIDE                                                 ? chunks_in(&source->other_side)[n]
           : pattern == ONES_IN_FIRST && source->row == it->first_undefined->row ? ~bits
                                                                                 : bits;
}

/* All sources are written, since the last run may have put a result into one. */
static void set_sources(struct warp *warp, const struct trial *it, enum pattern pattern)
{
    for (const struct source *source = it->sources; source < it->sources + it->source_count; source++)
        for (unsigned n = 0; n < CHUNKS; n++) {
            chunk real = chunks_in(&source->real)[n];
            chunks_of(warp, source->row)[n] = source->undefined ? blended(((const chunk *)source->undefined->masks)[n],
                                                                          bits_of(pattern, it, source, n), real)
                                                                : real;
        }
}

static unsigned patterns_for(const struct opcode *op)
{
    bool reads_floats = (op->types[1] ? op->types[1] : op->types[0] ? op->types[0] : &ptx_u32)->kind == KIND_FLOAT;
    return op->flow == FLOW_MOVES      ? FOR_BITS
           : op->flow == FLOW_COMPARES ? FOR_INTEGERS | 1 << OTHER_SIDE | (reads_floats ? FOR_FLOATS : 0)
           : reads_floats              ? FOR_FLOATS
                                       : FOR_INTEGERS;
}

/* All ones in each part of `bits` bits in which any is set. */
INLINE chunk whole_parts(chunk words, unsigned bits)
{
    if (bits == 32)
        return (chunk)(words != 0);
    uint32_t tops = bits == 16 ? 0x80008000 : 0x80808080;
    chunk found = (((words & ~tops) + ~tops) | words) & tops;
    return found | (found - (found >> (bits - 1)));
}

/* A few patterns do not change every bit that could. So a float is undefined as a whole, unless it is always a zero. */
static void spread_in_floats(const struct ptx_type *type, struct row *changed, const struct row *seen, unsigned count)
{
    unsigned bits = (type->element ? type->element : type)->bits;
    uint32_t signs = bits == 8 ? 0x80808080 : bits == 16 ? 0x80008000 : 0x80000000;
    for (unsigned i = 0; i < count; i += bits == 64 ? 2 : 1)
        for (unsigned n = 0; n < CHUNKS; n++) {
            chunk *low = &chunks_in(&changed[i])[n], low_seen = chunks_in(&seen[i])[n];
            if (bits < 64) {
                *low = whole_parts(*low, bits) & whole_parts(low_seen & ~signs, bits);
            } else if (i + 1 < count) {
                chunk *high = &chunks_in(&changed[i + 1])[n];
                *low = *high =
                    whole_parts(*low | *high, 32) & whole_parts(low_seen | (chunks_in(&seen[i + 1])[n] & ~signs), 32);
            }
        }
}

/* And an integer has no defined bits between its undefined ones, except in whole bytes, which a sum may have packed. */
static void spread_in_integers(struct row *changed, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        for (unsigned n = 0; n < CHUNKS; n++) {
            chunk *bits = &chunks_in(&changed[i])[n], below = *bits;
            for (unsigned shift = 1; shift < 32; shift *= 2)
                below |= below >> shift;
            *bits = below & (*bits | -*bits) & whole_parts(*bits, 8);
        }
}

static __attribute__((noinline)) void try_patterns(struct warp *warp, const struct instruction *in, struct trial *it)
{
    struct row seen[MOST_RESULTS], unseen[MOST_RESULTS]; /* the bits that have been 1, and 0 */
    for (struct source *source = it->sources; source < it->sources + it->source_count; source++) {
        memcpy(&source->real, row_of(warp, source->row), ROW_BYTES);
        if (in->op->flow == FLOW_COMPARES)
            memcpy(&source->other_side, row_of(warp, source->other_side.words[0]), ROW_BYTES);
    }
    memset(seen, 0, it->result_count * sizeof *seen);
    memset(unseen, 0, it->result_count * sizeof *unseen);
    for (unsigned left = patterns_for(in->op), is_last = false; !is_last; left &= left - 1) {
        is_last = !left;
        if (left)
            set_sources(warp, it, __builtin_ctz(left));
        for (const struct source *source = it->sources; is_last && source < it->sources + it->source_count; source++)
            memcpy(row_of(warp, source->row), &source->real, ROW_BYTES);
        in->run(warp, in);
        for (unsigned i = 0; i < it->result_count; i++)
            for (unsigned n = 0; n < CHUNKS; n++) {
                chunks_in(&seen[i])[n] |= chunks_of(warp, it->results[i])[n];
                chunks_in(&unseen[i])[n] |= ~chunks_of(warp, it->results[i])[n];
            }
    }
    struct row *changed = unseen;
    for (unsigned i = 0; i < it->result_count; i++)
        for (unsigned n = 0; n < CHUNKS; n++)
            chunks_in(&changed[i])[n] &= chunks_in(&seen[i])[n];
    const struct ptx_type *type = in->op->types[0];
    if (in->op->flow == FLOW_COMPUTES && type && type->kind == KIND_FLOAT)
        spread_in_floats(type, changed, seen, it->result_count);
    else if (in->op->flow == FLOW_COMPUTES)
        spread_in_integers(changed, it->result_count);
    origin_id origin = it->first_undefined->undefined->origin;
    for (unsigned i = 0; i < it->result_count; i++)
        ptx_mark_row(warp, it->results[i], warp->active, changed[i].words, origin);
}

/* An undefined guard leaves it open what the results are. A matrix instruction runs again once all lanes are there. */
static void follow_arithmetic(struct warp *warp, const struct instruction *in)
{
    struct trial it;
    uint32_t active = warp->active, open = 0;
    const struct undefined_row *guard = undefined_in(warp, in->guard, warp->group);
    origin_id origin = guard ? guard->origin : 0;
    for (unsigned n = 0; guard && n < CHUNKS; n++)
        open |= top_bits(((const chunk *)guard->masks)[n] << 31) << n * CHUNK & warp->group;
    list_rows(warp, in, &it);
    if (active && has(in->op, MOD_aligned) && active != UINT32_MAX) {
        in->run(warp, in);
    } else if (it.first_undefined && !(it.has_swapped && in->op->flow == FLOW_COMPARES)) {
        try_patterns(warp, in, &it);
    } else if (active) {
        for (unsigned i = 0; i < it.result_count; i++)
            ptx_mark_row(warp, it.results[i], active, NULL, 0);
        in->run(warp, in);
    }
    for (unsigned i = 0; open && i < it.result_count; i++)
        ptx_mark_row(warp, it.results[i], open, row_of_value(UINT32_MAX).words, origin);
}

static bool has_undefined(const struct warp *warp, const struct operand *operand)
{
    for (unsigned i = 0; i < operand->count; i++) {
        uint32_t row = ptx_row_at(operand, i);
        if (undefined_in(warp, row, warp->active) ||
            (row & ROW_WIDE && undefined_in(warp, row + ROW_BYTES, warp->active)))
            return true;
    }
    return false;
}

static void define_result(struct warp *warp, uint32_t row)
{
    for (uint32_t half = 0; half < ptx_row_size(row); half += ROW_BYTES)
        ptx_mark_row(warp, row + half, warp->active, NULL, 0);
}

/* The opcode's own handler passes on the undefined bits of its data, and sets those of its results. No shortcut does.
 */
static void follow_action(struct warp *warp, const struct instruction *in)
{
    bool has_data = false;
    if (in->guard && in->op->run != ptx_do_nothing)
        ptx_demand_defined(warp, in->guard, 1, warp->group, "decides a branch");
    if (!warp->active)
        return;
    for (unsigned n = 0; n < in->operand_count; n++) {
        const struct operand *operand = &in->operands[n];
        if (operand->is_written || !has_undefined(warp, operand))
            continue;
        has_data |= in->op->data_operands >> n & 1;
        for (unsigned i = 0; !(in->op->data_operands >> n & 1) && i < operand->count; i++)
            ptx_demand_defined(warp, ptx_row_at(operand, i), operand->bits ? operand->bits : 64, warp->active,
                               in->op->undefined_use);
    }
    bool keeps_results = has_data && in->op->flow == FLOW_EXCHANGES;
    for (unsigned i = 0; !keeps_results && in->operand_count && in->operands->is_written && i < in->operands->count;
         i++)
        define_result(warp, ptx_row_at(in->operands, i));
    define_result(warp, in->second);
    (has_data ? in->op->run : in->run)(warp, in);
}

void OWN(follow)(struct warp *warp, const struct instruction *in)
{
    if (in->op->flow < FLOW_ACTS)
        follow_arithmetic(warp, in);
    else
        follow_action(warp, in);
}
