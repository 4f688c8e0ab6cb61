/* What a graph, or one of its nodes, keeps alive. The driver's graphs hold only addresses. */
#pragma once

#include "base/object.h"
#include "driver/driver.h"

struct gp_submission;

/* For an object that takes part in each run of an exec: before the run is queued, and behind it. Either may be null. */
struct gp_run_hook {
    gpuc_status (*before)(void *object, struct gp_submission *work);
    gpuc_status (*after)(void *object, struct gp_submission *work);
};

struct gp_graph_ref {
    struct gp_object *object;
    size_t start, end;              /* the bytes of a buffer that are known to be used */
    CUgraphNode node;               /* in a capture: the one node that uses it, if that is known */
    const struct gp_run_hook *hook; /* or null */
};

struct gp_graph_refs {
    struct gp_object object;
    pthread_mutex_t lock; /* held to add: a capture may span threads */
    struct gp_graph_ref *items;
    size_t count, room;
    uint64_t graph;  /* the serial number of the graph, whose allocations it may use */
    bool is_scratch; /* holds nothing: it notes what a change of a node uses, which so comes before any free node */
    bool is_sealed;  /* its capture has ended, so it can be read without the lock */
    bool has_wait;   /* as stream.h defines one */
    bool has_hooks;
    bool has_comm;            /* which NCCL cannot end until the native graph is destroyed */
    atomic_bool frees_others; /* the allocations of other graphs */
    size_t first_in_capture;  /* of one call's: their index in those of the capture */
    atomic_long allocations, frees;
};

/* A serial number that no graph has had. */
uint64_t gp_graph_serial(void);

gpuc_status gp_graph_refs_create(uint64_t graph, struct gp_graph_refs **out);

gpuc_status gp_graph_refs_add(struct gp_graph_refs *refs, struct gp_graph_ref ref);

/* Adds all that `other`, which may be null, holds now. */
gpuc_status gp_graph_refs_merge(struct gp_graph_refs *refs, const struct gp_graph_refs *other);

/* The same, with no repeat left out. They start at index `first`. */
gpuc_status gp_graph_refs_append(struct gp_graph_refs *refs, const struct gp_graph_refs *other, size_t *first);
