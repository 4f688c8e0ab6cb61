#include "batch/cache.h"

#include <stdlib.h>
#include <string.h>

/* The entries that have no value get this fraction of the bound. */
enum { EMPTY_SHARE = 8 };

static size_t room_for_values(const struct gp_cache *cache)
{
    return cache->bound - cache->bound / EMPTY_SHARE;
}

static struct gp_cache_list *list_of(struct gp_cache *cache, const struct gp_cache_entry *entry)
{
    return entry->value ? &cache->filled : &cache->empty;
}

static void unlist(struct gp_cache *cache, struct gp_cache_entry *entry)
{
    struct gp_cache_list *list = list_of(cache, entry);
    *(entry->older ? &entry->older->newer : &list->oldest) = entry->newer;
    *(entry->newer ? &entry->newer->older : &list->newest) = entry->older;
    list->count--;
}

static void list_as_newest(struct gp_cache *cache, struct gp_cache_entry *entry)
{
    struct gp_cache_list *list = list_of(cache, entry);
    entry->older = list->newest;
    entry->newer = NULL;
    *(list->newest ? &list->newest->newer : &list->oldest) = entry;
    list->newest = entry;
    list->count++;
}

static void drop_value(struct gp_cache *cache, const struct gp_cache_entry *entry)
{
    cache->size -= entry->size;
    if (entry->value)
        cache->drop(cache, entry->value);
}

void gp_cache_remove(struct gp_cache *cache, struct gp_cache_entry *entry)
{
    unlist(cache, entry);
    gp_table_remove(&cache->table, &entry->link);
    drop_value(cache, entry);
    free(entry);
}

void *gp_cache_find(struct gp_cache *cache, uint64_t hash)
{
    _Static_assert(offsetof(struct gp_cache_entry, link) == 0, "a link is its entry");
    return gp_table_find(&cache->table, hash, NULL);
}

/* A zeroed one, in no list. Where none comes back, the oldest are far out of the processor's caches. */
static struct gp_cache_entry *new_entry(struct gp_cache *cache)
{
    size_t most = cache->bound / EMPTY_SHARE / cache->entry_size;
    while (cache->empty.count > most)
        gp_cache_remove(cache, cache->empty.oldest);
    struct gp_cache_entry *entry = cache->empty.oldest;
    if (!entry || cache->empty.count < most)
        return calloc(1, cache->entry_size);
    unlist(cache, entry);
    gp_table_remove(&cache->table, &entry->link);
    if (entry->newer) {
        gp_table_prefetch(&cache->table, entry->newer->link.key);
        __builtin_prefetch(entry->newer->newer);
    }
    return memset(entry, 0, cache->entry_size);
}

void *gp_cache_visit(struct gp_cache *cache, uint64_t hash)
{
    struct gp_cache_entry *entry = gp_cache_find(cache, hash);
    if (entry) {
        unlist(cache, entry);
    } else {
        if (!(entry = new_entry(cache)))
            return NULL;
        gp_table_add(&cache->table, &entry->link, hash);
    }
    list_as_newest(cache, entry);
    entry->uses++;
    entry->use_before = entry->last_use;
    entry->last_use = ++cache->time;
    return entry;
}

bool gp_cache_admits(const struct gp_cache *cache, const struct gp_cache_entry *entry, size_t size)
{
    size_t rest = cache->size - entry->size;
    for (const struct gp_cache_entry *it = cache->filled.oldest; rest + size > room_for_values(cache); it = it->newer) {
        if (!it || it->last_use > entry->use_before)
            return false;
        rest -= it->size;
    }
    return true;
}

static void trim(struct gp_cache *cache, const struct gp_cache_entry *spared)
{
    while (cache->size > room_for_values(cache) && cache->filled.oldest != spared)
        gp_cache_remove(cache, cache->filled.oldest);
}

void gp_cache_trim(struct gp_cache *cache)
{
    trim(cache, NULL);
}

void gp_cache_set(struct gp_cache *cache, struct gp_cache_entry *entry, void *value, size_t size)
{
    unlist(cache, entry);
    drop_value(cache, entry);
    entry->value = value;
    cache->size += entry->size = size;
    list_as_newest(cache, entry);
    trim(cache, value ? entry : NULL);
}

void gp_cache_clear(struct gp_cache *cache)
{
    while (cache->table.count)
        gp_cache_remove(cache, cache->filled.count ? cache->filled.oldest : cache->empty.oldest);
}
