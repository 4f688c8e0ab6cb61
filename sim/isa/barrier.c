/* Barriers of blocks and clusters. A warp arrives once all its live threads have; threads that exit are not waited for.
 */
#include "isa/isa.h"

/* bar.red has its result first. */
static const struct operand *barrier_operands(const struct instruction *in)
{
    return in->operands + has(in->op, MOD_red);
}

static uint32_t number_at(const struct warp *warp, const struct instruction *in, unsigned operand, unsigned lane)
{
    return row_of(warp, barrier_operands(in)[operand].row)[lane];
}

static void let_pass(struct warp *warp, const struct barrier *barrier, const struct worker *worker)
{
    for (const struct path *path = warp->paths; barrier->votes && path < warp->paths + warp->path_count; path++) {
        uint32_t lanes = path->lanes & warp->at_barrier;
        const struct instruction *in = lanes ? last_instruction(warp, path) : NULL;
        if (in && has(in->op, MOD_red))
            fill_row(warp, in->operands[0].row, lanes,
                     has(in->op, MOD_popc)  ? barrier->true_votes
                     : has(in->op, MOD_and) ? barrier->true_votes == barrier->votes
                                            : barrier->true_votes != 0);
    }
    warp->has_stored &= ~warp->at_barrier;
    warp->first_recent_access = worker->next_access;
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
    for (struct warp *warp = block->warps; warp < block->warps + grid->block_warps; warp++) {
        FOR_EACH_LANE (lane, warp->has_stored & ~warp->alive) {
            const struct instruction *store = &warp->code[warp->last_stores[lane]];
            if (store > barrier && barrier->function == store->function)
                block->bypass = (struct bypass){store, barrier, warp->index * WARP_SIZE + lane};
        }
        warp->has_stored &= warp->alive;
    }
}

void ptx_check_store(struct warp *warp, const struct instruction *in)
{
    const struct bypass *bypass = &warp->block->bypass;
    if (in->op->space >= SPACE_LOCAL || !in->function->function.is_kernel)
        return;
    if (bypass->store == in && ptx_is_news(warp, PTX_FOUND_BARRIER, bypass->barrier))
        ptx_report(
            warp, __builtin_ctz(warp->active), PTX_FOUND_BARRIER, bypass->barrier,
            "a barrier that not all threads reach\n  at %s\n  %s went round it, to the same store that follows it",
            ptx_name_place(bypass->barrier).text, ptx_name_thread(warp->block, bypass->thread).text);
    fill_lanes(warp->last_stores, warp->active, in - warp->code);
    warp->has_stored |= warp->active;
}

static void complete_if_full(struct warp *last, struct barrier *barrier)
{
    struct block *block = last->block;
    bool all_wait = !(block->live_warps & ~barrier->waiting);
    if (!barrier->arrived || !(barrier->expected ? WARP_SIZE * barrier->arrived >= barrier->expected : all_wait))
        return;
    if (all_wait && barrier->waiting) {
        const struct warp *first = &block->warps[__builtin_ctz(barrier->waiting)];
        const struct instruction *in = ptx_waits_at(first, __builtin_ctz(first->at_barrier));
        if (!barrier->expected && is_aligned(in) && first->checks_barriers)
            look_for_bypass(block, in);
        ptx_order_block(block);
        block->first_cell_after_barrier = last->worker->next_access * WARP_SIZE;
    }
    FOR_EACH_LANE (index, barrier->waiting) {
        if (barrier->expected)
            ptx_acquire(&block->warps[index], address_of_barrier(block, barrier));
        let_pass(&block->warps[index], barrier, last->worker);
    }
    block->waiting_warps &= ~barrier->waiting;
    block->open_barriers &= ~(1U << (barrier - block->barriers));
    *barrier = (struct barrier){0};
}

static void check_convergence(struct warp *warp, const struct instruction *in)
{
    for (const struct path *path = warp->paths; path < warp->paths + warp->path_count; path++) {
        const struct instruction *other = last_instruction(warp, path);
        if (other == in || !is_aligned(in) || !is_aligned(other))
            continue;
        const struct instruction *current = warp->instruction;
        warp->instruction = in;
        if (ptx_is_news(warp, PTX_FOUND_BARRIER, other))
            ptx_report(warp, __builtin_ctz(warp->at_barrier), PTX_FOUND_BARRIER, other,
                       "a barrier that not all threads reach\n  %s, of the same warp, is at another\n  at %s",
                       ptx_name_thread(warp->block, warp->index * WARP_SIZE + __builtin_ctz(path->lanes)).text,
                       ptx_name_place(other).text);
        warp->instruction = current;
    }
}

static bool all_name_barrier(const struct warp *warp, uint32_t id)
{
    for (const struct path *path = warp->paths; path < warp->paths + warp->path_count; path++) {
        const struct instruction *in = last_instruction(warp, path);
        FOR_EACH_LANE (lane, ptx_is_constant(barrier_operands(in)) ? 1 : path->lanes)
            if (number_at(warp, in, 0, lane) != id)
                return false;
    }
    return true;
}

static void count_votes(const struct warp *warp, struct barrier *barrier)
{
    for (const struct path *path = warp->paths; path < warp->paths + warp->path_count; path++) {
        const struct instruction *in = last_instruction(warp, path);
        FOR_EACH_LANE (lane, has(in->op, MOD_red) ? path->lanes : 0) {
            barrier->votes++;
            barrier->true_votes += number_at(warp, in, 2, lane) & 1;
        }
    }
}

/* Once it is whole, each of its paths is behind a barrier's instruction. */
static void arrive_if_whole(struct warp *warp)
{
    struct block *block = warp->block;
    if (!warp->at_barrier || warp->at_barrier != warp->alive || block->waiting_warps >> warp->index & 1)
        return;
    unsigned first = __builtin_ctz(warp->at_barrier);
    const struct instruction *in = ptx_waits_at(warp, first);
    uint32_t id = number_at(warp, in, 0, first), expected = number_at(warp, in, 1, first);
    if (warp->checks_barriers)
        check_convergence(warp, in);
    if (!all_name_barrier(warp, id))
        return; /* for ever */
    if (id >= BARRIERS || expected % WARP_SIZE)
        ptx_fault(warp, first, PTX_BAD_INSTRUCTION,
                  "barrier %u for %u threads: there are %d barriers, and they count whole warps", id, expected,
                  BARRIERS);
    struct barrier *barrier = &block->barriers[id];
    block->open_barriers |= 1U << id;
    barrier->arrived++;
    barrier->expected = expected;
    count_votes(warp, barrier);
    if (expected)
        ptx_release(warp, address_of_barrier(block, barrier));
    if (has(in->op, MOD_arrive))
        warp->at_barrier = 0;
    else
        barrier->waiting |= 1U << warp->index;
    block->waiting_warps |= barrier->waiting;
    complete_if_full(warp, barrier);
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
    ptx_order_cluster(cluster);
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
    FOR_EACH_LANE (id, warp->alive ? 0 : warp->block->open_barriers)
        complete_if_full(warp, &warp->block->barriers[id]);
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
