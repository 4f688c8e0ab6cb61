/*
 * A cache that is bounded in bytes, for values that are costly to make. It also remembers hashes that have no value, so
 * that one is made only for what comes back, and only in place of what has been idle for longer. A cycle that is too
 * long for the cache then keeps the hits of the part that fits. It has no lock.
 */
#pragma once

#include "base/table.h"

#include <stdbool.h>

/* The start of an entry. */
struct gp_cache_entry {
    struct gp_table_link link;
    struct gp_cache_entry *older, *newer;
    uint64_t uses, last_use, use_before; /* the times are the cache's count of visits */
    void *value;
    size_t size;
};

struct gp_cache_list {
    struct gp_cache_entry *oldest, *newest;
    size_t count;
};

/* Set the first three fields, and zero the rest. */
struct gp_cache {
    size_t bound, entry_size;
    void (*drop)(struct gp_cache *cache, void *value);

    struct gp_table table;
    struct gp_cache_list empty, filled;
    size_t size; /* of the values */
    uint64_t time;
};

/* Counts a use of the hash, and gives its entry, which is zeroed if new. It may forget others that are empty. Null for
 * want of memory. */
void *gp_cache_visit(struct gp_cache *cache, uint64_t hash);

/* With no use. Null if there is none. */
void *gp_cache_find(struct gp_cache *cache, uint64_t hash);

/* Whether a value of that size fits, or else deserves the place of others. */
bool gp_cache_admits(const struct gp_cache *cache, const struct gp_cache_entry *entry, size_t size);

/* Gives the entry that value in place of any that it had; null empties it. Then trims the cache, but spares this one.
 */
void gp_cache_set(struct gp_cache *cache, struct gp_cache_entry *entry, void *value, size_t size);

/* Drops the idlest values until the rest keep to the bound. */
void gp_cache_trim(struct gp_cache *cache);

void gp_cache_remove(struct gp_cache *cache, struct gp_cache_entry *entry);
void gp_cache_clear(struct gp_cache *cache);
