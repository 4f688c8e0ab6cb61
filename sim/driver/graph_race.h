/* Finds two nodes of one run of a graph that touch the same byte, one by writing it, with no path between them. */
#pragma once

#include "graph.h"
#include "memory.h"

/* Null if no two nodes may run at once, or if races are allowed. The graph outlives it. */
struct graph_watch *sim_watch_graph(CUgraph run);
void sim_free_watch(struct graph_watch *watch);

/* For the operations of one node. Null if it is in order with all others. */
struct node_watch *sim_watch_node(struct graph_watch *watch, size_t index);

/* What the run has done to each byte of the region, by whatever address. */
struct byte_users *sim_users_of(const struct node_watch *node, const struct region *region);

enum touch { TOUCH_READ, TOUCH_WRITE, TOUCH_ATOMIC, TOUCHES };

/* Needs no lock. False after a race, with words that follow "which" in `why`. */
bool sim_touch(const struct node_watch *node, struct byte_users *users, size_t offset, size_t size, enum touch touch,
               char *why, size_t why_size);

/* For a copy or fill, which may be no node. A race is reported, and faults the context. */
void sim_touch_bytes(const struct op *op, CUdeviceptr address, size_t size, enum touch touch);
