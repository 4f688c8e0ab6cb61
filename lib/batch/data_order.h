/*
 * The order of a part's calls, by the bytes that they touch. Each call goes on one of a few branches, which are chains.
 * So all that comes before a call is told by one number for each branch, however many calls it conflicts with.
 */
#pragma once

#include "batch/part.h"

enum { GP_BRANCHES = 16 };

/* For each branch, the number of a call on it, from 1; or 0. It stands for the branch's earlier calls too. */
struct gp_clock {
    int16_t calls[GP_BRANCHES];
};

struct gp_ordered_call {
    struct gp_clock after; /* all that it comes after */
    uint16_t edges;        /* the branches of those that it needs an edge from */
    uint8_t branch;
    bool is_alone; /* each other call comes before or after it, so its bytes do not matter */
};

struct gp_data_order {
    struct gp_ordered_call *calls;
    unsigned branches;     /* that it uses */
    struct gp_span *spans; /* that it is known to cover, of the calls that are not alone */
    size_t span_count, span_room;
};

/*
 * Orders calls that conflict, and those that `old` orders, which may be null. With `as_chain` it orders all. False if
 * there is no memory. Free the order in either case. This and the check take the spans of lone calls out of the part.
 */
bool gp_data_order_create(struct gp_data_order *order, struct gp_part *part, const struct gp_data_order *old,
                          bool as_chain);

/* The calls are as many as it was made for. Gives 0 if it orders all that conflict, or else the number of a call. */
size_t gp_data_order_check(struct gp_data_order *order, struct gp_part *part);

void gp_data_order_free(struct gp_data_order *order);
