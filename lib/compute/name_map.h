/* Values by name, each copied in. A zeroed map is empty. Threads may share one that no longer changes. */
#pragma once

#include "base/error.h"
#include "base/table.h"
#include "compute/bytes.h"

struct gp_name_map {
    struct gp_table table;
    struct gp_named_value *newest;
};

/* A name that is there already keeps its value. */
gpuc_status gp_name_map_add(struct gp_name_map *map, struct gp_bytes name, const void *value, size_t size);

/* Null if the name is not there. */
const void *gp_name_map_find(struct gp_name_map *map, const char *name);
void *gp_name_map_find_bytes(struct gp_name_map *map, struct gp_bytes name);

/* The caller frees the array; the names are the map's. */
gpuc_status gp_name_map_list(const struct gp_name_map *map, const char ***names, size_t *count);

void gp_name_map_clear(struct gp_name_map *map);
