/*
 * The order of a part's calls, by the bytes that they touch. Each call goes on one of a few lanes, which are chains.
 * So all that comes before a call is told by one number for each lane, however many calls it conflicts with.
 */
#pragma once

#include "core/batch_queue.h"

enum { GP_LANES = 16 };

/* For each lane, the number of a call on it, from 1; or 0. It stands for the lane's earlier calls too. */
struct gp_clock {
    int16_t calls[GP_LANES];
};

struct gp_ordered_call {
    struct gp_clock after; /* all that it comes after */
    uint16_t edges;        /* the lanes of those that it needs an edge from */
    uint8_t lane;
};

struct gp_data_order {
    struct gp_ordered_call *calls;
    unsigned lanes;        /* that it uses */
    struct gp_span *spans; /* that it was last found to cover */
    size_t span_count, span_room;
};

/*
 * Orders calls that conflict, and those that `old` orders, which may be null. With `as_chain` it orders all. False if
 * there is no memory. Free the order in either case.
 */
bool gp_data_order_create(struct gp_data_order *order, const struct gp_recorded_calls *calls,
                          const struct gp_data_order *old, bool as_chain);

/* The calls are as many as it was made for. Gives 0 if it orders all that conflict, or else the number of a call. */
size_t gp_data_order_check(struct gp_data_order *order, const struct gp_recorded_calls *calls);

void gp_data_order_free(struct gp_data_order *order);
