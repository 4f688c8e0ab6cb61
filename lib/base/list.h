/* A list of links that lie inside their owners. Zeroed, a list is empty and a link is in none. It has no lock. */
#pragma once

#include <stddef.h>

struct gp_link {
    struct gp_link *next, **place; /* `place` is what points to this link */
};

struct gp_list {
    struct gp_link *first;
};

static inline void gp_list_add(struct gp_list *list, struct gp_link *link)
{
    *link = (struct gp_link){list->first, &list->first};
    if (list->first)
        list->first->place = &link->next;
    list->first = link;
}

static inline void gp_list_remove(struct gp_link *link)
{
    *link->place = link->next;
    if (link->next)
        link->next->place = link->place;
    *link = (struct gp_link){0};
}

/* The struct whose `member` is at `pointer`, which is not null. */
#define GP_OWNER(type, member, pointer) ((type *)((char *)(pointer)-offsetof(type, member)))

/* Newest first. The body may remove `it`. */
#define FOR_EACH_IN(list, type, member, it)                                                   \
    for (type *it = (list)->first ? GP_OWNER(type, member, (list)->first) : NULL, *it##_next; \
         it && (it##_next = it->member.next ? GP_OWNER(type, member, it->member.next) : NULL, 1); it = it##_next)
