#include "memory/alias.h"

#include "base/object.h"

struct gp_home {
    struct gp_table_link link;
    size_t users;
    CUdeviceptr address;
    bool may_be_imported; /* and then another handle may stand for the same memory */
};

static struct {
    pthread_mutex_t lock;
    struct gp_table by_allocation;
} homes = {.lock = PTHREAD_MUTEX_INITIALIZER};

gpuc_status gp_home_claim(CUmemGenericAllocationHandle allocation, CUdeviceptr address, bool may_be_imported,
                          struct gp_home **out, int64_t *distance)
{
    AUTO_FREE struct gp_home *fresh = NULL;
    ALLOCATE(fresh, 1);
    LOCK(&homes.lock);
    struct gp_table_link *link = gp_table_find(&homes.by_allocation, allocation, NULL);
    struct gp_home *home = *out = link ? GP_OWNER(struct gp_home, link, link) : fresh;
    if (!link) {
        *home = (struct gp_home){.address = address, .may_be_imported = may_be_imported};
        gp_table_add(&homes.by_allocation, &home->link, allocation);
        fresh = NULL;
    }
    home->users++;
    *distance = home->may_be_imported ? GP_NO_HOME : (int64_t)(home->address - address);
    return GPUC_OK;
}

void gp_home_release(struct gp_home *home)
{
    if (!home)
        return;
    LOCK(&homes.lock);
    if (--home->users)
        return;
    gp_table_remove(&homes.by_allocation, &home->link);
    free(home);
}

gpuc_status gp_aliases_add_piece(struct gp_aliases *aliases, CUdeviceptr address, bool is_shareable)
{
    RESERVE(aliases->homes, aliases->room, aliases->count + 1);
    CUmemGenericAllocationHandle allocation;
    int64_t distance = GP_NO_HOME;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    if (RAW(cuMemRetainAllocationHandle, &allocation, (void *)(uintptr_t)address) == CUDA_SUCCESS) {
        RAW(cuMemRelease, allocation); /* the mapping keeps it */
        TRY(gp_home_claim(allocation, address, is_shareable, &aliases->homes[aliases->count], &distance));
    } else {
        aliases->homes[aliases->count] = NULL;
    }
    aliases->distance = aliases->count++ && distance != aliases->distance ? GP_NO_HOME : distance;
    return GPUC_OK;
}

void gp_aliases_free(struct gp_aliases *aliases)
{
    while (aliases->count)
        gp_home_release(aliases->homes[--aliases->count]);
    free(aliases->homes);
}
