/*
 * Instructions in which the lanes of a warp exchange values. A lane waits until all live lanes of its mask have come
 * to an instruction of the same opcode, which need not be the same one. So each lane's operands are those of its own.
 */
#include "isa/isa.h"

struct meeting {
    struct warp *warp;
    const struct opcode *op;
    uint32_t lanes;
    uint64_t sources[WARP_SIZE];    /* operand 1 of each, read before any result is written */
    uint32_t results[WARP_SIZE][2]; /* operand 0, and the second predicate */
};

static uint64_t own_operand(const struct warp *warp, unsigned lane, unsigned operand)
{
    return read_operand(warp, ptx_waits_at(warp, lane), operand, lane);
}

static void give(struct meeting *meeting, unsigned lane, uint32_t value, bool second)
{
    meeting->results[lane][0] = value;
    meeting->results[lane][1] = second;
}

/* PTX does not say what comes from a lane that takes no part. Here it is 0, and undefined. */
static void shuffle(struct meeting *meeting)
{
    FOR_EACH_LANE (lane, meeting->lanes) {
        uint64_t c = own_operand(meeting->warp, lane, 3);
        int own = (int)lane, b = (int)(own_operand(meeting->warp, lane, 2) % WARP_SIZE), segment = (int)(c >> 8 & 31);
        int first = own & segment, bound = first | ((int)(c & 31) & ~segment);
        bool goes_up = has(meeting->op, MOD_up);
        int source = goes_up                      ? own - b
                     : has(meeting->op, MOD_down) ? own + b
                     : has(meeting->op, MOD_bfly) ? own ^ b
                                                  : first | (b & ~segment);
        bool is_in_range = goes_up ? source >= bound : source <= bound;
        give(meeting, lane, meeting->sources[is_in_range ? source : own], is_in_range);
    }
}

uint32_t ptx_outcome_of_vote(const struct opcode *op, uint32_t lanes, uint32_t ballot)
{
    return has(op, MOD_ballot) ? ballot
           : has(op, MOD_all)  ? ballot == lanes
           : has(op, MOD_any)  ? ballot != 0
                               : ballot == lanes || !ballot;
}

static void vote(struct meeting *meeting)
{
    uint32_t ballot = 0;
    FOR_EACH_LANE (lane, meeting->lanes)
        ballot |= (uint32_t)(meeting->sources[lane] & 1) << lane;
    FOR_EACH_LANE (lane, meeting->lanes)
        give(meeting, lane, ptx_outcome_of_vote(meeting->op, meeting->lanes, ballot), false);
}

static void match(struct meeting *meeting)
{
    FOR_EACH_LANE (lane, meeting->lanes) {
        uint32_t same = 0;
        FOR_EACH_LANE (other, meeting->lanes)
            same |= (uint32_t)!low_bits(meeting->sources[lane] ^ meeting->sources[other], meeting->op->types[0]->bits)
                    << other;
        give(meeting, lane, has(meeting->op, MOD_any) || same == meeting->lanes ? same : 0, same == meeting->lanes);
    }
}

static void reduce(struct meeting *meeting)
{
    struct lane_args x = {meeting->op, meeting->op->types[0], meeting->sources[__builtin_ctz(meeting->lanes)], 0, 0, 0};
    FOR_EACH_LANE (lane, meeting->lanes & (meeting->lanes - 1)) {
        x.b = meeting->sources[lane];
        x.a = ptx_combine_integers(&x);
    }
    FOR_EACH_LANE (lane, meeting->lanes)
        give(meeting, lane, x.a, false);
}

static void elect(struct meeting *meeting)
{
    unsigned leader = __builtin_ctz(meeting->lanes);
    FOR_EACH_LANE (lane, meeting->lanes)
        give(meeting, lane, leader, lane == leader);
}

static void only_meet(struct meeting *meeting)
{
    (void)meeting;
}

static void (*action_of(const struct opcode *op))(struct meeting *)
{
    return has(op, MOD_shfl)    ? shuffle
           : has(op, MOD_vote)  ? vote
           : has(op, MOD_match) ? match
           : has(op, MOD_redux) ? reduce
           : has(op, MOD_elect) ? elect
                                : only_meet;
}

static void need_all_lanes(struct warp *warp, const struct instruction *in, bool are_there)
{
    warp->instruction = are_there ? warp->instruction : in;
    if (!are_there)
        ptx_fault(warp, __builtin_ctz(warp->alive), PTX_BAD_BARRIER,
                  "%s needs all 32 threads of the warp, at the same instruction", in->op->text);
}

static void run_again(struct warp *warp, const struct instruction *in)
{
    need_all_lanes(warp, in, warp->paths[0].lanes == UINT32_MAX);
    warp->paths[0].pc--;
    warp->at_warp_sync = 0;
}

static origin_id origin_of_absence(struct warp *warp, const struct instruction *in)
{
    const struct instruction *current = warp->instruction;
    warp->instruction = in;
    origin_id *known = ptx_known_origin(warp, NULL);
    if (!*known)
        *known = ptx_origin_at(warp, "a shuffle from a lane that takes no part in it");
    warp->instruction = current;
    return *known;
}

/*
 * As in vector/follow.c: the bits of the results that change with the undefined ones of the sources. Those are all 0,
 * all 1, and then 1 only in the first lane that has any.
 */
static void follow_undefined(const struct meeting *real)
{
    struct warp *warp = real->warp;
    bool is_shuffle = has(real->op, MOD_shfl);
    uint64_t masks[WARP_SIZE];
    uint32_t changed[WARP_SIZE][2] = {0}, undefined = is_shuffle ? ~real->lanes : 0;
    origin_id origin = 0;
    memset(masks, UINT8_MAX, sizeof masks);
    FOR_EACH_LANE (lane, real->lanes) {
        const struct operand *operands = ptx_waits_at(warp, lane)->operands;
        masks[lane] = ptx_undefined_bits(warp, operands[1].row, lane, &origin);
        undefined |= (uint32_t)(masks[lane] != 0) << lane;
        if (is_shuffle && ptx_undefined_bits(warp, operands[2].row, lane, &origin) % WARP_SIZE)
            changed[lane][0] = UINT32_MAX;
    }
    for (unsigned pattern = 0; undefined && pattern < (is_shuffle ? 2 : 3); pattern++) {
        struct meeting trial = *real;
        FOR_EACH_LANE (lane, undefined) {
            bool is_set = pattern == 1 || (pattern == 2 && lane == (unsigned)__builtin_ctz(undefined));
            trial.sources[lane] = is_set ? real->sources[lane] | masks[lane] : real->sources[lane] & ~masks[lane];
        }
        action_of(real->op)(&trial);
        FOR_EACH_LANE (lane, real->lanes)
            for (int i = 0; i < 2; i++)
                changed[lane][i] |= trial.results[lane][i] ^ real->results[lane][i];
    }
    FOR_EACH_LANE (lane, real->lanes) {
        const struct instruction *in = ptx_waits_at(warp, lane);
        origin = origin || !changed[lane][0] ? origin : origin_of_absence(warp, in);
        ptx_mark_lane(warp, in->operands[0].row, lane, changed[lane][0], origin);
        ptx_mark_lane(warp, in->second, lane, changed[lane][1], origin);
    }
}

/* On a device any of these brings the lanes together, so each orders their accesses, as bar.warp.sync promises to. */
static void meet(struct warp *warp, uint32_t lanes)
{
    const struct instruction *in = ptx_waits_at(warp, __builtin_ctz(lanes));
    if (has(in->op, MOD_aligned)) {
        run_again(warp, in);
        return;
    }
    struct meeting meeting = {warp, in->op, lanes, {0}, {{0}}};
    FOR_EACH_LANE (lane, in->operand_count > 1 ? lanes : 0)
        meeting.sources[lane] = own_operand(warp, lane, 1);
    warp->at_warp_sync &= ~lanes;
    action_of(in->op)(&meeting);
    bool may_lack_lanes = warp->checks_undefined && has(in->op, MOD_shfl) && lanes != UINT32_MAX;
    if (in->op->flow == FLOW_EXCHANGES && (warp->undefined_filter || may_lack_lanes))
        follow_undefined(&meeting);
    FOR_EACH_LANE (lane, in->operands->is_written ? lanes : 0) {
        write_operand(warp, ptx_waits_at(warp, lane), 0, lane, meeting.results[lane][0]);
        write_row(warp, ptx_waits_at(warp, lane)->second, lane, meeting.results[lane][1]);
    }
    ptx_order_lanes(warp, lanes);
}

/* The last operand, where there is one. */
static uint32_t mask_of(const struct warp *warp, unsigned lane)
{
    const struct instruction *in = ptx_waits_at(warp, lane);
    return has(in->op, MOD_aligned) ? UINT32_MAX : own_operand(warp, lane, in->operand_count - 1);
}

void ptx_update_collectives(struct warp *warp)
{
    for (uint32_t left = warp->at_warp_sync; left;) {
        unsigned first = __builtin_ctz(left);
        uint32_t mask = mask_of(warp, first), same = 0;
        FOR_EACH_LANE (lane, left)
            same |=
                (uint32_t)(mask_of(warp, lane) == mask && ptx_waits_at(warp, lane)->op == ptx_waits_at(warp, first)->op)
                << lane;
        if (same == (mask & warp->alive))
            meet(warp, same);
        left &= ~same;
    }
}

static void wait_for_mask(struct warp *warp, const struct instruction *in)
{
    (void)in;
    ptx_suspend(warp, &warp->at_warp_sync);
    FOR_EACH_LANE (lane, warp->active) {
        if (mask_of(warp, lane) >> lane & 1)
            continue;
        if (ptx_is_news(warp, PTX_FOUND_BARRIER, NULL))
            ptx_report(warp, lane, PTX_FOUND_BARRIER, NULL, "lane %u is not in its own mask, 0x%08x", lane,
                       mask_of(warp, lane));
        meet(warp, 1U << lane);
    }
    ptx_update_collectives(warp);
}

bool ptx_gather_warp(struct warp *warp, const struct instruction *in)
{
    if (warp->active == UINT32_MAX) {
        ptx_order_lanes(warp, UINT32_MAX);
        return true;
    }
    need_all_lanes(warp, in, warp->alive == UINT32_MAX);
    wait_for_mask(warp, in);
    return false;
}

/* The forms from before sm_70 have no mask, and take the lanes that happen to be there. */
static void meet_at_once(struct warp *warp, const struct instruction *in)
{
    (void)in;
    ptx_suspend(warp, &warp->at_warp_sync);
    meet(warp, warp->active);
}

static void read_active_mask(struct warp *warp, const struct instruction *in)
{
    FOR_EACH_LANE (lane, warp->active)
        write_operand(warp, in, 0, lane, warp->active);
}

const struct form ptx_collective_forms[] = {
    {"shfl sync up|down|bfly|idx b32", "=0| 0 0 0 b32", wait_for_mask, NULL},
    {"shfl up|down|bfly|idx b32", "=0| 0 0 0", meet_at_once, NULL},
    {"vote sync all|any|uni pred", "=0 pred b32", wait_for_mask, NULL},
    {"vote sync ballot b32", "=0 pred b32", wait_for_mask, NULL},
    {"vote all|any|uni pred", "=0 pred", meet_at_once, NULL},
    {"vote ballot b32", "=0 pred", meet_at_once, NULL},
    {"match any sync b32|b64", "=b32 0 b32", wait_for_mask, NULL},
    {"match all sync b32|b64", "=b32| 0 b32", wait_for_mask, NULL},
    {"redux sync add|min|max u32|s32", "=0 0 b32", wait_for_mask, NULL},
    {"redux sync and|or|xor b32", "=0 0 b32", wait_for_mask, NULL},
    {"elect sync", "=b32| b32", wait_for_mask, NULL},
    {"bar warp sync", "b32", wait_for_mask, NULL},
    {"activemask b32", "=0", read_active_mask, NULL},
    {0},
};
