#include "graph/foreign_cache.h"

#include "base/hash.h"

static size_t marks_size(const gpuc_foreign_desc *desc)
{
    return desc->mark_count * sizeof *desc->marks;
}

static uint64_t hash_of(gpuc_foreign_fn function, const gpuc_foreign_desc *desc)
{
    size_t whole = desc->key_size / sizeof(uint64_t) * sizeof(uint64_t);
    uint64_t tail = gp_hash_text((const char *)desc->key + whole, desc->key_size - whole);
    return gp_hash_bytes(gp_hash_bytes(tail + (uintptr_t)function, desc->key, whole), desc->marks, marks_size(desc));
}

static bool matches(const struct gp_foreign_work *work, gpuc_foreign_fn function, const gpuc_foreign_desc *desc)
{
    return work->function == function && work->key_size == desc->key_size && work->marks_size == marks_size(desc) &&
           memcmp(work->bytes, desc->key, work->key_size) == 0 &&
           (!work->marks_size || memcmp(work->bytes + work->key_size, desc->marks, work->marks_size) == 0);
}

struct gp_foreign_work *gp_foreign_cache_find(struct gp_foreign_cache *cache, gpuc_foreign_fn function,
                                              const gpuc_foreign_desc *desc)
{
    uint64_t hash = hash_of(function, desc);
    for (struct gp_table_link *link = NULL; (link = gp_table_find(&cache->by_key, hash, link));) {
        struct gp_foreign_work *work = GP_OWNER(struct gp_foreign_work, link, link);
        if (matches(work, function, desc)) {
            work->was_used = true;
            return work;
        }
    }
    return NULL;
}

static void drop(struct gp_foreign_cache *cache, struct gp_foreign_work *work, bool is_lost)
{
    if (work->exec && !is_lost) {
        RAW(cuGraphExecDestroy, work->exec);
        RAW(cuGraphDestroy, work->graph);
    }
    cache->captured -= work->exec != NULL;
    gp_table_remove(&cache->by_key, &work->link);
    free(work);
}

/* In a full cache, that of the next key which has not come up since the hand last passed it. */
static struct gp_foreign_work **find_place(struct gp_foreign_cache *cache)
{
    if (cache->count < GP_FOREIGN_KEYS)
        return gp_grow(cache->count + 1, sizeof(void *), &cache->room, &cache->all) ? &cache->all[cache->count++]
                                                                                    : NULL;
    for (;;) {
        struct gp_foreign_work **place = &cache->all[cache->hand++ % cache->count];
        if (!(*place)->was_used) {
            drop(cache, *place, false);
            return place;
        }
        (*place)->was_used = false;
    }
}

void gp_foreign_cache_add(struct gp_foreign_cache *cache, gpuc_foreign_fn function, const gpuc_foreign_desc *desc)
{
    struct gp_foreign_work *work = calloc(1, sizeof *work + desc->key_size + marks_size(desc));
    struct gp_foreign_work **place = work ? find_place(cache) : NULL;
    if (!place) {
        free(work);
        return;
    }
    *place = work;
    work->serial = ++cache->last_serial;
    work->function = function;
    work->key_size = desc->key_size;
    work->marks_size = marks_size(desc);
    memcpy(work->bytes, desc->key, work->key_size);
    if (work->marks_size)
        memcpy(work->bytes + work->key_size, desc->marks, work->marks_size);
    gp_table_add(&cache->by_key, &work->link, hash_of(function, desc));
}

void gp_foreign_cache_free(struct gp_foreign_cache *cache, bool is_lost)
{
    while (cache->count)
        drop(cache, cache->all[--cache->count], is_lost);
    free(cache->all);
    pthread_mutex_destroy(&cache->lock);
}
