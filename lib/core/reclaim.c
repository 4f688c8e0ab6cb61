#include "core/reclaim.h"

#include "core/batch_hook.h"
#include "core/deferred.h"
#include "core/known_work.h"

/* Work may be waiting for the caller, so the streams get no longer than this. */
enum { PATIENCE_MS = 100 };

static struct {
    pthread_mutex_t lock;
    struct gp_list list;
} pools = {.lock = PTHREAD_MUTEX_INITIALIZER};

void gp_reclaim_add_pool(struct gp_reclaimable_pool *pool)
{
    LOCK(&pools.lock);
    gp_list_add(&pools.list, &pool->link);
}

void gp_reclaim_remove_pool(struct gp_reclaimable_pool *pool)
{
    LOCK(&pools.lock);
    if (pool->link.place)
        gp_list_remove(&pool->link);
}

/* True if some pool had idle memory. A pool holds on to a free until the host has synced with it. */
static bool trim_pools(int device)
{
    bool had_idle = false;
    LOCK(&pools.lock);
    FOR_EACH_IN (&pools.list, struct gp_reclaimable_pool, link, pool) {
        cuuint64_t used, resident;
        if (pool->device != device ||
            RAW(cuMemPoolGetAttribute, pool->native, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &used) != CUDA_SUCCESS ||
            RAW(cuMemPoolGetAttribute, pool->native, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &resident) != CUDA_SUCCESS)
            continue;
        had_idle |= resident > used && RAW(cuMemPoolTrimTo, pool->native, 0) == CUDA_SUCCESS;
    }
    return had_idle;
}

static bool collect(struct gp_context *context, bool syncs, bool for_pools)
{
    struct gp_shared_context *shared = context->shared;
    bool had_deferred = shared->deferred_count;
    SCOPE(scope);
    if (!(had_deferred || for_pools) || gp_shared_context_is_lost(shared) || !gp_scope_try_push(&scope, shared->native))
        return false;
    bool is_idle = syncs && !gp_has_needed_work(&shared->stuck_calls) &&
                   gp_sync_known_streams(shared, gp_deadline_after(PATIENCE_MS));
    gp_deferred_collect(shared, is_idle);
    return had_deferred;
}

static bool reclaim_device(int device, bool syncs)
{
    bool for_pools = trim_pools(device), has_found = for_pools;
    for (struct gp_context *it = gp_context_retain_next(device, NULL), *next; it; it = next) {
        has_found |= collect(it, syncs, for_pools);
        next = gp_context_retain_next(device, it);
        gp_release(it);
    }
    if (has_found)
        trim_pools(device);
    return has_found;
}

bool gp_reclaim(uint64_t devices, enum gp_reclaim_effort effort)
{
    SCOPE(scope);
    if (!gp_scope_try_relax(&scope))
        return false;
    bool has_found = effort == GP_RECLAIM_AFTER_STREAMS && gp_any_batch_is_open(); /* it may keep freed pool memory */
    if (has_found)
        FLUSH_BATCHES(.frees_on = devices);
    for (int device = 0; device < cu.device_count; device++)
        if (devices & GP_DEVICE_BIT(device))
            has_found |= reclaim_device(device, effort == GP_RECLAIM_AFTER_STREAMS);
    return has_found;
}
