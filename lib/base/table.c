#include "base/table.h"

#include "base/hash.h"

#include <stdlib.h>

enum { FEW_LINKS = 8 };

static struct gp_table_link **bucket_of(struct gp_table *table, uint64_t key)
{
    return table->buckets ? &table->buckets[gp_hash(0, key) % table->bucket_count] : &table->first_bucket;
}

static void insert(struct gp_table *table, struct gp_table_link *link)
{
    struct gp_table_link **bucket = bucket_of(table, link->key);
    link->next = *bucket;
    *bucket = link;
}

static void move_chain(struct gp_table *table, struct gp_table_link *link)
{
    for (struct gp_table_link *next; link; link = next) {
        next = link->next;
        insert(table, link);
    }
}

static void grow(struct gp_table *table)
{
    struct gp_table old = *table;
    struct gp_table_link **buckets = calloc(2 * old.count, sizeof(void *));
    if (!buckets)
        return;
    *table = (struct gp_table){buckets, NULL, 2 * old.count, old.count};
    move_chain(table, old.first_bucket);
    for (size_t i = 0; i < old.bucket_count; i++)
        move_chain(table, old.buckets[i]);
    free(old.buckets);
}

void gp_table_add(struct gp_table *table, struct gp_table_link *link, uint64_t key)
{
    if (++table->count > table->bucket_count + FEW_LINKS)
        grow(table);
    link->key = key;
    insert(table, link);
}

void gp_table_remove(struct gp_table *table, struct gp_table_link *link)
{
    struct gp_table_link **place = bucket_of(table, link->key);
    while (*place != link)
        place = &(*place)->next;
    *place = link->next;
    if (--table->count)
        return;
    free(table->buckets);
    *table = (struct gp_table){0};
}

void gp_table_prefetch(struct gp_table *table, uint64_t key)
{
    __builtin_prefetch(bucket_of(table, key));
}

struct gp_table_link *gp_table_find(struct gp_table *table, uint64_t key, const struct gp_table_link *link)
{
    struct gp_table_link *found = link ? link->next : *bucket_of(table, key);
    while (found && found->key != key)
        found = found->next;
    return found;
}
