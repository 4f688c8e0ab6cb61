#include "compute/name_map.h"

#include "base/hash.h"
#include "base/object.h"

struct gp_named_value {
    struct gp_table_link link;
    struct gp_named_value *older;
    struct gp_bytes name; /* it follows the value, and a NUL follows it */
    char value[];
};

static void *find(struct gp_name_map *map, struct gp_bytes name, uint64_t key)
{
    for (struct gp_table_link *link = NULL; (link = gp_table_find(&map->table, key, link));) {
        struct gp_named_value *it = GP_OWNER(struct gp_named_value, link, link);
        if (it->name.size == name.size && memcmp(it->name.data, name.data, name.size) == 0)
            return it->value;
    }
    return NULL;
}

gpuc_status gp_name_map_add(struct gp_name_map *map, struct gp_bytes name, const void *value, size_t size)
{
    uint64_t key = gp_hash_text(name.data, name.size);
    if (find(map, name, key))
        return GPUC_OK;
    struct gp_named_value *it;
    TRY(gp_allocate(1, sizeof *it + size + name.size + 1, &it));
    memcpy(it->value, value, size);
    it->name = (struct gp_bytes){memcpy(it->value + size, name.data, name.size), name.size};
    it->older = map->newest;
    map->newest = it;
    gp_table_add(&map->table, &it->link, key);
    return GPUC_OK;
}

void *gp_name_map_find_bytes(struct gp_name_map *map, struct gp_bytes name)
{
    return map->newest ? find(map, name, gp_hash_text(name.data, name.size)) : NULL;
}

const void *gp_name_map_find(struct gp_name_map *map, const char *name)
{
    return gp_name_map_find_bytes(map, (struct gp_bytes){name, strlen(name)});
}

gpuc_status gp_name_map_list(const struct gp_name_map *map, const char ***names, size_t *count)
{
    ALLOCATE(*names, map->table.count + 1);
    *count = 0;
    for (const struct gp_named_value *it = map->newest; it; it = it->older)
        (*names)[(*count)++] = it->name.data;
    return GPUC_OK;
}

void gp_name_map_clear(struct gp_name_map *map)
{
    while (map->newest) {
        struct gp_named_value *it = map->newest;
        map->newest = it->older;
        gp_table_remove(&map->table, &it->link);
        free(it);
    }
}
