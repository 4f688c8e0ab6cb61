/* A hash table of links that lie inside their owners. A zeroed one is empty. It has no lock, and keys may repeat. */
#pragma once

#include "base/list.h"

#include <stdint.h>

struct gp_table_link {
    struct gp_table_link *next;
    uint64_t key;
};

struct gp_table {
    struct gp_table_link **buckets, *first_bucket; /* the latter serves until there are any */
    size_t bucket_count, count;
};

/* Cannot fail: a table that finds no memory to grow gets slower. */
void gp_table_add(struct gp_table *table, struct gp_table_link *link, uint64_t key);

/* Taking out the last link frees the table's memory. */
void gp_table_remove(struct gp_table *table, struct gp_table_link *link);

/* Starts to fetch what a later call for that key will read first. */
void gp_table_prefetch(struct gp_table *table, uint64_t key);

/* The next link with that key after `link`, or with null the first. Null if there is none. */
struct gp_table_link *gp_table_find(struct gp_table *table, uint64_t key, const struct gp_table_link *link);
