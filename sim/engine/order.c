#include "engine/order.h"

#include "engine/race.h"
#include "engine/rows.h"

/* A key is a cluster's number, and then one of these: a warp of the cluster, one of its blocks, or all of it. */
enum { FIRST_BLOCK = 512, WHOLE_CLUSTER = 1023, GROUPS = 1024 };

static uint64_t key_of(uint32_t cluster, uint32_t group)
{
    return (uint64_t)cluster * GROUPS + group;
}

static bool covers(const struct knowledge *it, struct moment earlier)
{
    return it && (ptx_known_time(it, key_of(earlier.cluster, earlier.thread / WARP_SIZE)) > earlier.time ||
                  ptx_known_time(it, key_of(earlier.cluster, FIRST_BLOCK + earlier.thread / THREADS_PER_RANK)) >
                      earlier.time ||
                  ptx_known_time(it, key_of(earlier.cluster, WHOLE_CLUSTER)) > earlier.time);
}

static bool has_met(struct moment earlier, const struct warp *warp, unsigned lane)
{
    const struct block *block = warp->block;
    uint32_t other_lane = earlier.thread - first_thread_of(warp), time = earlier.time;
    if (time < block->cluster->synced || (earlier.thread / THREADS_PER_RANK == block->rank && time < block->synced))
        return true;
    return other_lane < WARP_SIZE && (other_lane == lane || time < warp->all_synced ||
                                      (time < warp->synced[other_lane] && time < warp->synced[lane]));
}

bool ptx_is_ordered(struct moment earlier, const struct warp *warp, unsigned lane)
{
    return (earlier.cluster == (uint32_t)warp->block->cluster->number && has_met(earlier, warp, lane)) ||
           covers(warp->knowledge, earlier) || covers(warp->block->knowledge, earlier);
}

static void forget_all(struct cluster *cluster)
{
    if (!cluster->has_knowledge)
        return;
    cluster->has_knowledge = false;
    ptx_clear_releases(&cluster->releases);
    ptx_forget(&cluster->fenced);
    ptx_forget(&cluster->fenced_widely);
    for (struct block *block = cluster->blocks; block < cluster->blocks + cluster->grid->cluster_blocks; block++) {
        ptx_forget(&block->knowledge);
        for (struct warp *warp = block->warps; warp < block->warps + cluster->grid->block_warps; warp++)
            ptx_forget(&warp->knowledge);
    }
}

/* To forget accesses may hide a race, but never invents one. */
static void restart_time(struct cluster *cluster)
{
    forget_all(cluster);
    cluster->now = cluster->synced = 1;
    for (struct block *block = cluster->blocks; block < cluster->blocks + cluster->grid->cluster_blocks; block++) {
        block->synced = 0;
        ptx_clear_shadow(block->shadow);
        for (struct warp *warp = block->warps; warp < block->warps + cluster->grid->block_warps; warp++) {
            warp->all_synced = 0;
            fill_lanes(warp->synced, UINT32_MAX, 0);
        }
    }
}

/* Other clusters may hold the times of one that runs out of them, so the grid's global memory goes unchecked after
 * that. */
uint32_t ptx_tick(struct cluster *cluster)
{
    if (cluster->now == LAST_TIME) {
        cluster->grid->has_lost_time = true;
        restart_time(cluster);
    }
    return ++cluster->now;
}

void ptx_reset_order(struct cluster *cluster)
{
    forget_all(cluster);
    if (cluster->now > LAST_TIME / 16)
        restart_time(cluster);
}

void ptx_order_lanes(struct warp *warp, uint32_t lanes)
{
    uint32_t now = ptx_tick(warp->block->cluster);
    warp->first_recent_access = warp->worker->next_access;
    if (lanes == UINT32_MAX)
        warp->all_synced = now;
    else
        fill_lanes(warp->synced, lanes, now);
}

static void pool_knowledge(struct block *block)
{
    for (struct warp *warp = block->warps; warp < block->warps + block->cluster->grid->block_warps; warp++) {
        ptx_learn(&block->knowledge, warp->knowledge);
        ptx_forget(&warp->knowledge);
    }
}

void ptx_order_block(struct block *block)
{
    block->synced = ptx_tick(block->cluster);
    if (block->cluster->has_knowledge)
        pool_knowledge(block);
}

void ptx_order_cluster(struct cluster *cluster)
{
    struct block *first = cluster->blocks, *end = first + cluster->grid->cluster_blocks;
    cluster->synced = ptx_tick(cluster);
    for (struct block *block = first; block < end && cluster->has_knowledge; block++) {
        pool_knowledge(block);
        ptx_learn(&first->knowledge, block->knowledge);
    }
    for (struct block *block = first + 1; block < end; block++)
        ptx_learn(&block->knowledge, first->knowledge);
}

/* Adds all that comes before the warp's next instruction. */
static void learn_past(struct knowledge **own, struct warp *warp)
{
    struct block *block = warp->block;
    struct cluster *cluster = block->cluster;
    uint32_t now = ptx_tick(cluster);
    struct knowledge *past = NULL;
    warp->first_recent_access = warp->worker->next_access;
    cluster->has_knowledge = true;
    ptx_learn_time(&past, key_of(cluster->number, first_thread_of(warp) / WARP_SIZE), now);
    if (block->synced > cluster->started)
        ptx_learn_time(&past, key_of(cluster->number, FIRST_BLOCK + block->rank), block->synced);
    if (cluster->synced > cluster->started)
        ptx_learn_time(&past, key_of(cluster->number, WHOLE_CLUSTER), cluster->synced);
    ptx_learn(own, block->knowledge);
    ptx_learn(own, warp->knowledge);
    ptx_learn(own, past);
    ptx_forget(&past);
}

void ptx_fence(struct warp *warp, const struct opcode *op)
{
    struct cluster *cluster = warp->block->cluster;
    if (warp->checks_races)
        learn_past(has_narrow_scope(op) ? &cluster->fenced : &cluster->fenced_widely, warp);
}

void ptx_release(struct warp *warp, uint64_t address)
{
    struct knowledge *past = NULL;
    if (!warp->checks_races)
        return;
    learn_past(&past, warp);
    ptx_add_release(&warp->block->cluster->releases, address, past);
    ptx_forget(&past);
}

void ptx_acquire(struct warp *warp, uint64_t address)
{
    ptx_learn(&warp->knowledge, ptx_released_at(&warp->block->cluster->releases, address));
}

static void acquire_widely(struct warp *warp, uint64_t address)
{
    struct grid *grid = grid_of(warp);
    struct knowledge *released = NULL;
    ptx_lock(&grid->releases_lock);
    ptx_learn(&released, ptx_released_at(&grid->releases, address));
    ptx_unlock(&grid->releases_lock);
    warp->block->cluster->has_knowledge |= released != NULL;
    ptx_learn(&warp->knowledge, released);
    ptx_forget(&released);
}

static void publish(struct warp *warp, uint64_t address, bool is_wide)
{
    struct cluster *cluster = warp->block->cluster;
    struct grid *grid = cluster->grid;
    const struct opcode *op = warp->instruction->op;
    struct knowledge *released = NULL;
    ptx_learn(&released, cluster->fenced_widely);
    if (has(op, MOD_release) || has(op, MOD_acq_rel))
        learn_past(&released, warp);
    ptx_add_release(&cluster->releases, address, cluster->fenced);
    ptx_add_release(&cluster->releases, address, released);
    if (released && is_wide) {
        ptx_lock(&grid->releases_lock);
        ptx_add_release(&grid->releases, address, released);
        grid->has_released = true;
        ptx_unlock(&grid->releases_lock);
    }
    ptx_forget(&released);
}

void ptx_synchronise(struct warp *warp, uint64_t address, unsigned size, int access)
{
    const struct opcode *op = warp->instruction->op;
    bool is_wide = !has_narrow_scope(op) && !is_in_window(address, SHARED_WINDOW), writes = access & ACCESS_WRITE;
    for (uint64_t word = address & -4; word < address + size; word += 4) {
        if (!writes || has(op, MOD_atom)) {
            ptx_acquire(warp, word);
            if (is_wide && grid_of(warp)->has_released)
                acquire_widely(warp, word);
        }
        if (writes && is_releasing(warp))
            publish(warp, word, is_wide);
    }
}

bool ptx_grid_has_released(const struct grid *grid)
{
    return grid->has_released;
}
