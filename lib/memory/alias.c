#include "memory/alias.h"

#include "base/object.h"

struct gp_home {
    struct gp_table_link link;
    struct gp_list aliases;
    _Atomic CUdeviceptr address;
    bool may_be_imported; /* and then another handle may stand for the same memory */
};

_Atomic uint64_t gp_home_moves;

static struct {
    pthread_mutex_t lock;
    struct gp_table by_allocation;
} homes = {.lock = PTHREAD_MUTEX_INITIALIZER};

gpuc_status gp_alias_join(struct gp_alias *alias, CUmemGenericAllocationHandle allocation, bool may_be_imported)
{
    AUTO_FREE struct gp_home *fresh = NULL;
    ALLOCATE(fresh, 1);
    LOCK(&homes.lock);
    struct gp_table_link *link = gp_table_find(&homes.by_allocation, allocation, NULL);
    struct gp_home *home = alias->home = link ? GP_OWNER(struct gp_home, link, link) : fresh;
    if (!link) {
        home->address = alias->address;
        home->may_be_imported = may_be_imported;
        gp_table_add(&homes.by_allocation, &home->link, allocation);
        fresh = NULL;
    }
    gp_list_add(&home->aliases, &alias->link);
    return GPUC_OK;
}

/* Other memory may come to lie where a mapping was. Where a wrapper was, the mapping is there while another is. */
static CUdeviceptr next_address(const struct gp_home *home, const struct gp_alias *leaving)
{
    CUdeviceptr next = leaving->address;
    FOR_EACH_IN (&home->aliases, struct gp_alias, link, it) {
        bool is_there = it->address == leaving->address;
        if (leaving->is_wrapped ? is_there : !it->is_wrapped)
            return it->address;
        next = is_there ? next : it->address;
    }
    return next;
}

void gp_alias_leave(struct gp_alias *alias)
{
    struct gp_home *home = alias->home;
    if (!home)
        return;
    LOCK(&homes.lock);
    gp_list_remove(&alias->link);
    alias->home = NULL;
    if (!home->aliases.first) {
        gp_table_remove(&homes.by_allocation, &home->link);
        free(home);
        return;
    }
    CUdeviceptr next = home->address == alias->address ? next_address(home, alias) : home->address;
    if (next == home->address)
        return;
    gp_home_moves++; /* first: whoever sees the new address, and then reads the count, finds it changed */
    home->address = next;
}

int64_t gp_alias_distance(const struct gp_alias *alias)
{
    return alias->home->may_be_imported ? GP_NO_HOME : (int64_t)(alias->home->address - alias->address);
}

gpuc_status gp_aliases_add_piece(struct gp_aliases *aliases, CUdeviceptr address, bool is_shareable)
{
    CUmemGenericAllocationHandle allocation;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    if (RAW(cuMemRetainAllocationHandle, &allocation, (void *)(uintptr_t)address) != CUDA_SUCCESS) {
        aliases->has_no_home = true;
        return GPUC_OK;
    }
    RAW(cuMemRelease, allocation); /* the mapping keeps it */
    RESERVE(aliases->pieces, aliases->room, aliases->count + 1);
    ALLOCATE(aliases->pieces[aliases->count], 1);
    struct gp_alias *piece = aliases->pieces[aliases->count++];
    *piece = (struct gp_alias){.address = address, .is_wrapped = true};
    return gp_alias_join(piece, allocation, is_shareable);
}

void gp_aliases_free(struct gp_aliases *aliases)
{
    while (aliases->count) {
        gp_alias_leave(aliases->pieces[--aliases->count]);
        free(aliases->pieces[aliases->count]);
    }
    free(aliases->pieces);
}
