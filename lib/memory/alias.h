/*
 * Which bytes an address stands for. VMM memory may be mapped at several addresses, so each physical allocation has a
 * home: one of the addresses at which it lies now. Memory that has only one address is at home, and needs no look-up.
 */
#pragma once

#include "base/table.h"
#include "driver/driver.h"

#include <stdatomic.h>

/* In place of the distance from an address to its home: the memory may have other addresses that we cannot see. */
#define GP_NO_HOME INT64_MIN

/* One address of an allocation. It must stay in place while it has a home. */
struct gp_alias {
    struct gp_home *home;
    CUdeviceptr address;
    bool is_wrapped; /* it only looks at a mapping, and so may outlive it */
    struct gp_link link;
};

/* Counts the homes that have moved. Addresses at home that were found before a move cannot be compared with later ones.
 */
extern _Atomic uint64_t gp_home_moves;

/* Gives the alias, which has its address, the allocation's home. */
gpuc_status gp_alias_join(struct gp_alias *alias, CUmemGenericAllocationHandle allocation, bool may_be_imported);

/* Accepts one with no home. A home that lay at its address moves to another. */
void gp_alias_leave(struct gp_alias *alias);

/* To its home. Once that is 0 for a mapping, it stays so. */
int64_t gp_alias_distance(const struct gp_alias *alias);

/* Of a buffer that has no range of ours. A zeroed one is at home. */
struct gp_aliases {
    bool has_no_home;
    struct gp_alias **pieces; /* of wrapped VMM memory */
    size_t count, room;
};

/* For each piece of other code's VMM memory, in turn. */
gpuc_status gp_aliases_add_piece(struct gp_aliases *aliases, CUdeviceptr address, bool is_shareable);
void gp_aliases_free(struct gp_aliases *aliases);

/* GP_NO_HOME too if the pieces are not all equally far from it. */
static inline int64_t gp_aliases_distance(const struct gp_aliases *aliases)
{
    int64_t distance = aliases->has_no_home ? GP_NO_HOME : aliases->count ? gp_alias_distance(*aliases->pieces) : 0;
    for (size_t i = 1; i < aliases->count && distance != GP_NO_HOME; i++)
        distance = gp_alias_distance(aliases->pieces[i]) == distance ? distance : GP_NO_HOME;
    return distance;
}
