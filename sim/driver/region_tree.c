/* The regions in order of address: a search tree that is also a heap by a hash of the address, and so stays shallow. */
#include "memory.h"

static struct region *root;

static uint64_t priority_of(const struct region *region)
{
    uint64_t hash = region->address * 0x9e3779b97f4a7c15;
    return (hash ^ hash >> 32) * 0xbf58476d1ce4e5b9;
}

void sim_insert_region(struct region *region)
{
    struct region **link = &root, **lower = &region->sides[0], **higher = &region->sides[1];
    while (*link && priority_of(*link) > priority_of(region))
        link = &(*link)->sides[region->address > (*link)->address];
    for (struct region *it = *link; it;)
        if (it->address < region->address) {
            *lower = it;
            it = *(lower = &it->sides[1]);
        } else {
            *higher = it;
            it = *(higher = &it->sides[0]);
        }
    *lower = *higher = NULL;
    *link = region;
}

void sim_erase_region(struct region *region)
{
    struct region **link = &root, *sides[] = {region->sides[0], region->sides[1]};
    while (*link != region)
        link = &(*link)->sides[region->address > (*link)->address];
    while (sides[0] && sides[1]) {
        int top = priority_of(sides[1]) > priority_of(sides[0]);
        *link = sides[top];
        link = &sides[top]->sides[!top];
        sides[top] = *link;
    }
    *link = sides[0] ? sides[0] : sides[1];
}

struct neighbours sim_regions_around(CUdeviceptr address)
{
    struct neighbours found = {0};
    for (struct region *it = root; it;) {
        bool ends_before = it->address + it->size <= address;
        *(ends_before ? &found.before : &found.after) = it;
        it = it->sides[ends_before];
    }
    return found;
}
