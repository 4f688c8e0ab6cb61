/* Barriers of blocks and clusters. A warp arrives once all its live threads have; threads that exit are not waited for.
 */
#include "isa/isa.h"

/* bar.red has its result first. */
static const struct operand *barrier_operands(const struct instruction *in)
{
    return in->operands + has(in->op, MOD_red);
}

static uint32_t number_at(const struct warp *warp, unsigned lane, unsigned operand)
{
    return row_of(warp, barrier_operands(warp->lanes[lane].waits_at)[operand].row)[lane];
}

static void let_pass(struct warp *warp, const struct barrier *barrier)
{
    FOR_EACH_LANE (lane, warp->at_barrier) {
        const struct instruction *in = warp->lanes[lane].waits_at;
        if (has(in->op, MOD_red))
            operand_of(warp, in, 0)[lane] = has(in->op, MOD_popc)  ? barrier->true_votes
                                            : has(in->op, MOD_and) ? barrier->true_votes == barrier->votes
                                                                   : barrier->true_votes != 0;
        warp->lanes[lane].last_store = NULL;
    }
    warp->at_barrier = 0;
}

static bool is_aligned(const struct instruction *in)
{
    return has(in->op, MOD_bar) || has(in->op, MOD_aligned);
}

/* To return before a barrier is common and harmless. To go round it, and on to the work that it guards, is a bug. */
static void look_for_bypass(struct block *block, const struct instruction *barrier)
{
    const struct grid *grid = block->cluster->grid;
    for (struct warp *warp = block->warps; warp < block->warps + grid->block_warps; warp++)
        FOR_EACH_LANE (lane, ~warp->alive) {
            const struct instruction *store = warp->lanes[lane].last_store;
            if (store && store > barrier && barrier->function == store->function)
                block->bypass = (struct bypass){store, barrier, warp->index * WARP_SIZE + lane};
            warp->lanes[lane].last_store = NULL;
        }
}

static void complete_if_full(struct block *block, struct barrier *barrier)
{
    const struct grid *grid = block->cluster->grid;
    bool all_wait = !(block->live_warps & ~barrier->waiting);
    if (!barrier->arrived || !(barrier->expected ? WARP_SIZE * barrier->arrived >= barrier->expected : all_wait))
        return;
    if (all_wait && barrier->waiting) {
        const struct warp *first = &block->warps[__builtin_ctz(barrier->waiting)];
        const struct instruction *in = first->lanes[__builtin_ctz(first->at_barrier)].waits_at;
        if (!barrier->expected && is_aligned(in) && !grid->launch.allows_divergent_barriers)
            look_for_bypass(block, in);
        block->synced = ++block->cluster->now;
    }
    FOR_EACH_LANE (index, barrier->waiting) {
        if (!all_wait)
            ptx_acquire(&block->warps[index]);
        let_pass(&block->warps[index], barrier);
    }
    *barrier = (struct barrier){0};
}

static void check_convergence(struct warp *warp, const struct instruction *in)
{
    FOR_EACH_LANE (lane, warp->at_barrier) {
        const struct instruction *other = warp->lanes[lane].waits_at;
        if (other != in && is_aligned(in) && is_aligned(other)) {
            warp->instruction = in;
            ptx_fault(warp, __builtin_ctz(warp->at_barrier), PTX_BAD_BARRIER,
                      "a barrier that not all threads reach\n  %s, of the same warp, is at another\n  at %s",
                      ptx_name_thread(warp->block, warp->index * WARP_SIZE + lane).text, ptx_name_place(other).text);
        }
    }
}

static bool has_arrived(const struct warp *warp)
{
    for (int i = 0; i < BARRIERS; i++)
        if (warp->block->barriers[i].waiting >> warp->index & 1)
            return true;
    return false;
}

static void arrive_if_whole(struct warp *warp)
{
    if (!warp->at_barrier || warp->at_barrier != warp->alive || has_arrived(warp))
        return;
    unsigned first = __builtin_ctz(warp->at_barrier);
    const struct instruction *in = warp->lanes[first].waits_at;
    uint32_t id = number_at(warp, first, 0), expected = number_at(warp, first, 1);
    if (!grid_of(warp)->launch.allows_divergent_barriers)
        check_convergence(warp, in);
    FOR_EACH_LANE (lane, warp->at_barrier)
        if (number_at(warp, lane, 0) != id)
            return; /* for ever */
    if (id >= BARRIERS || expected % WARP_SIZE)
        ptx_fault(warp, first, PTX_BAD_INSTRUCTION,
                  "barrier %u for %u threads: there are %d barriers, and they count whole warps", id, expected,
                  BARRIERS);
    struct barrier *barrier = &warp->block->barriers[id];
    barrier->arrived++;
    barrier->expected = expected;
    FOR_EACH_LANE (lane, warp->at_barrier)
        if (has(warp->lanes[lane].waits_at->op, MOD_red)) {
            barrier->votes++;
            barrier->true_votes += number_at(warp, lane, 2) & 1;
        }
    if (expected)
        ptx_release(warp);
    if (has(in->op, MOD_arrive))
        warp->at_barrier = 0;
    else
        barrier->waiting |= 1U << warp->index;
    complete_if_full(warp->block, barrier);
}

static void wait_at_barrier(struct warp *warp, const struct instruction *in)
{
    (void)in;
    ptx_suspend(warp, &warp->at_barrier);
    arrive_if_whole(warp);
}

static void complete_cluster_if_full(struct cluster *cluster)
{
    const struct grid *grid = cluster->grid;
    for (const struct block *block = cluster->blocks; block < cluster->blocks + grid->cluster_blocks; block++)
        FOR_EACH_LANE (index, block->live_warps)
            if (block->warps[index].alive & ~block->warps[index].arrived_in_cluster)
                return;
    for (struct block *block = cluster->blocks; block < cluster->blocks + grid->cluster_blocks; block++)
        FOR_EACH_LANE (index, block->live_warps)
            block->warps[index].arrived_in_cluster = block->warps[index].at_cluster_barrier = 0;
    cluster->synced = ++cluster->now;
}

static void arrive_in_cluster(struct warp *warp, const struct instruction *in)
{
    (void)in;
    warp->arrived_in_cluster |= warp->active;
    complete_cluster_if_full(warp->block->cluster);
}

/* A lane that is no longer marked has seen the barrier complete. */
static void wait_in_cluster(struct warp *warp, const struct instruction *in)
{
    (void)in;
    warp->active &= warp->arrived_in_cluster;
    ptx_suspend(warp, &warp->at_cluster_barrier);
}

void ptx_update_barriers(struct warp *warp)
{
    arrive_if_whole(warp);
    for (int i = 0; i < BARRIERS && !warp->alive; i++)
        complete_if_full(warp->block, &warp->block->barriers[i]);
    if (warp->block->cluster->live_blocks)
        complete_cluster_if_full(warp->block->cluster);
}

const struct form ptx_barrier_forms[] = {
    {"bar|barrier cta? sync aligned?", "u32 u32?", wait_at_barrier, NULL},
    {"bar|barrier cta? arrive aligned?", "u32 u32", wait_at_barrier, NULL},
    {"bar|barrier cta? red popc aligned? u32", "=0 u32 u32? pred", wait_at_barrier, NULL},
    {"bar|barrier cta? red and|or aligned? pred", "=0 u32 u32? pred", wait_at_barrier, NULL},
    {"barrier cluster arrive release|relaxed? aligned?", "", arrive_in_cluster, NULL},
    {"barrier cluster wait acquire? aligned?", "", wait_in_cluster, NULL},
    {0},
};
