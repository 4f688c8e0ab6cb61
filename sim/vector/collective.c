/* Exchanges among lanes, when those of the mask are all at the instruction already. */
#include "vector/vector.h"

static bool is_complete(const struct warp *warp, const struct instruction *in)
{
    const chunk *masks = chunks_of(warp, in->operands[in->operand_count - 1].row);
    uint32_t mask = masks[0][0], active = warp->active;
    chunk differences = {0};
    if (!(active & 1))
        return false;
    for (unsigned n = 0; n < CHUNKS; n++)
        differences |= (masks[n] ^ mask) & mask_of_chunk(active, n);
    return (mask & warp->alive) == active && is_all_zero(differences);
}

enum direction { UP, DOWN, BUTTERFLY, INDEX };

INLINE void shuffle(struct warp *warp, const struct instruction *in, enum direction direction)
{
    if (!is_complete(warp, in)) {
        in->op->run(warp, in);
        return;
    }
    struct row values, sources, in_range, result;
    for (unsigned n = 0; n < CHUNKS; n++) {
        signed_chunk own = (signed_chunk)lanes_of_chunk(n), b = (signed_chunk)chunks_of(warp, in->rows[2])[n] & 31;
        signed_chunk c = (signed_chunk)chunks_of(warp, in->rows[3])[n], segment = c >> 8 & 31, first = own & segment;
        signed_chunk bound = first | (c & 31 & ~segment);
        signed_chunk source = direction == UP          ? own - b
                              : direction == DOWN      ? own + b
                              : direction == BUTTERFLY ? own ^ b
                                                       : first | (b & ~segment);
        chunks_in(&in_range)[n] = (chunk)(direction == UP ? source >= bound : source <= bound);
        chunks_in(&sources)[n] = blended(chunks_in(&in_range)[n], (chunk)source, (chunk)own);
        chunks_in(&values)[n] = chunks_of(warp, in->rows[1])[n] & mask_of_chunk(warp->active, n);
    }
    chunk absent = {0};
    for (unsigned n = 0; warp->active != UINT32_MAX && warp->checks_undefined && n < CHUNKS; n++)
        absent |= ~warp->active >> chunks_in(&sources)[n] & mask_of_chunk(warp->active, n) & 1;
    if (!is_all_zero(absent)) {
        in->op->run(warp, in);
        return;
    }
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        result.words[lane] = values.words[sources.words[lane]];
    commit(warp, in->rows[0], &result);
    if (in->second)
        commit(warp, in->second, &in_range);
    ptx_order_lanes(warp, warp->active);
}

static void shuffle_up(struct warp *warp, const struct instruction *in)
{
    shuffle(warp, in, UP);
}

static void shuffle_down(struct warp *warp, const struct instruction *in)
{
    shuffle(warp, in, DOWN);
}

static void shuffle_butterfly(struct warp *warp, const struct instruction *in)
{
    shuffle(warp, in, BUTTERFLY);
}

static void shuffle_by_index(struct warp *warp, const struct instruction *in)
{
    shuffle(warp, in, INDEX);
}

static ptx_handler *choose_shuffle(struct instruction *in, const struct ptx_program *program)
{
    (void)program;
    return has(in->op, MOD_up)     ? shuffle_up
           : has(in->op, MOD_down) ? shuffle_down
           : has(in->op, MOD_bfly) ? shuffle_butterfly
                                   : shuffle_by_index;
}

static void vote(struct warp *warp, const struct instruction *in)
{
    if (!is_complete(warp, in)) {
        in->op->run(warp, in);
        return;
    }
    fill_row(warp, in->rows[0], warp->active,
             ptx_outcome_of_vote(in->op, warp->active, true_lanes(warp, in->rows[1]) & warp->active));
    ptx_order_lanes(warp, warp->active);
}

static void only_meet(struct warp *warp, const struct instruction *in)
{
    if (is_complete(warp, in))
        ptx_order_lanes(warp, warp->active);
    else
        in->op->run(warp, in);
}

const struct shortcut OWN(collective_shortcuts)[] = {
    {"shfl sync ...", NULL, choose_shuffle},
    {"vote sync ...", vote, NULL},
    {"bar warp sync", only_meet, NULL},
    {0},
};
