#pragma once

#include "core/submission.h"

#include <gpuc/graph.h>

/* Held by its handle, which the root graph ends. */
struct gp_node {
    struct gp_object object;
    struct gp_graph *root;
    CUgraph graph; /* the root's own, or a body's */
    CUgraphNode native;
    CUgraphNode *leads; /* of a transfer in several parts: a chain of the others, before `native` */
    size_t lead_count;
    CUgraph *bodies; /* of a branch */
    size_t body_count;
    gpuc_node_kind kind;
    bool signals;        /* of a semaphore: it does not wait */
    uint64_t attributes; /* of a launch: their hash */
    bool is_adopted;     /* a capture or other code made it. Of its attributes, only these two are known: */
    bool is_cooperative;
    uint32_t cluster[3];
    struct gp_graph_refs *refs;
    size_t index;
    uint64_t id;
};

/* The leads, and last the node itself. */
static inline CUgraphNode gp_node_native(const struct gp_node *node, size_t i)
{
    return i < node->lead_count ? node->leads[i] : node->native;
}

struct gp_condition {
    CUgraphConditionalHandle native;
    CUgraph graph;
    bool has_branch;
};

struct gp_graph {
    struct gp_object object;
    struct gp_context *context;
    struct gp_partition *partition;
    CUgraph native;
    struct gp_graph *root; /* itself, or the graph that it is a body in, at any depth */

    /* The rest is used only in a root, and covers its bodies too. */
    pthread_rwlock_t lock; /* the driver's graphs are not thread-safe. Only changes of execs share it */
    uint64_t serial;
    struct gp_graph_refs *captured; /* what a capture used; or null */
    struct gp_node **nodes;
    size_t node_count, node_room;
    atomic_size_t adopted_count;
    struct gp_condition *conditions;
    size_t condition_count, condition_room;
    bool spoilt; /* has a half-made node that the driver would not take out again */
    bool is_wrapped;
    atomic_bool is_destroyed; /* its handle is, and so its kernels may be */
};

static inline struct gp_graph *gp_graph_lock(struct gp_graph *graph)
{
    pthread_rwlock_wrlock(&graph->root->lock);
    return graph;
}

static inline void gp_graph_unlock(struct gp_graph **graph)
{
    if (*graph)
        pthread_rwlock_unlock(&(*graph)->root->lock);
}

#define LOCK_GRAPH(graph) \
    GP_CLEANUP(gp_graph_unlock) __attribute__((unused)) struct gp_graph *locked_graph_ = gp_graph_lock(graph)

/* A root with no native graph yet. */
gpuc_status gp_graph_new(struct gp_context *context, struct gp_partition *partition, uint64_t serial,
                         struct gp_graph **out);

/* A body of the graph, with no native graph yet. */
gpuc_status gp_graph_new_body(struct gp_graph *graph, struct gp_graph **out);

/* Checks that the graph is a root, and complete. `action` reads as "instantiate". */
gpuc_status gp_graph_check_whole(const struct gp_graph *graph, const char *action);

/* Refuses one with an allocation that has no free node. */
gpuc_status gp_graph_require_frees(const struct gp_graph *graph, const char *action);

/* For a child, which is locked: checks it, and adds all that it holds. */
gpuc_status gp_graph_embed(const struct gp_graph *child, const struct gp_submission *work);

static inline const char *gp_node_kind_name(gpuc_node_kind kind)
{
    static const char *const names[] = {"a launch",      "a copy",         "a fill",
                                        "an empty node", "a child",        "a branch",
                                        "a host call",   "an event",       "an allocation or free",
                                        "a semaphore",   "of another kind"};
    return names[kind - GPUC_NODE_LAUNCH];
}
