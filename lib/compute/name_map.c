#include "compute/name_map.h"

#include "base/hash.h"
#include "base/object.h"

struct gp_named_value {
    struct gp_table_link link;
    struct gp_named_value *older;
    struct gp_bytes name; /* it follows the value */
    char value[];
};

static const void *find(struct gp_name_map *map, struct gp_bytes name, uint64_t key)
{
    for (struct gp_table_link *link = NULL; (link = gp_table_find(&map->table, key, link));) {
        const struct gp_named_value *it = GP_OWNER(struct gp_named_value, link, link);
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
    TRY(gp_allocate(1, sizeof *it + size + name.size, &it));
    memcpy(it->value, value, size);
    it->name = (struct gp_bytes){memcpy(it->value + size, name.data, name.size), name.size};
    it->older = map->newest;
    map->newest = it;
    gp_table_add(&map->table, &it->link, key);
    return GPUC_OK;
}

const void *gp_name_map_find(struct gp_name_map *map, const char *name)
{
    size_t length = strlen(name);
    return map->newest ? find(map, (struct gp_bytes){name, length}, gp_hash_text(name, length)) : NULL;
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
