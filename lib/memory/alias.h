/*
 * Which bytes an address stands for. VMM memory may be mapped at several addresses, so each physical allocation has a
 * home: the address at which libgpuc first saw it. Memory that has only one address is at home, and needs no look-up.
 */
#pragma once

#include "base/table.h"
#include "driver/driver.h"

/* In place of the distance from an address to its home: the memory may have other addresses that we cannot see. */
#define GP_NO_HOME INT64_MIN

struct gp_home;

/* Counts a user of the allocation, which lies at `address`, and gives the distance from there to its home. */
gpuc_status gp_home_claim(CUmemGenericAllocationHandle allocation, CUdeviceptr address, bool may_be_imported,
                          struct gp_home **home, int64_t *distance);

/* It may be null. */
void gp_home_release(struct gp_home *home);

/* Of a buffer that has no range of ours. A zeroed one is at home. */
struct gp_aliases {
    int64_t distance;
    struct gp_home **homes; /* of the pieces of wrapped VMM memory */
    size_t count, room;
};

/* For each piece of other code's VMM memory, in turn. */
gpuc_status gp_aliases_add_piece(struct gp_aliases *aliases, CUdeviceptr address, bool is_shareable);
void gp_aliases_free(struct gp_aliases *aliases);
