/* The keys of the foreign calls that a stream's batches have seen, and the work that was captured for them. */
#pragma once

#include "core/batch_queue.h"

#include <gpuc/foreign.h>

enum { GP_FOREIGN_KEYS = 4096 };

struct gp_foreign_work {
    struct gp_table_link link;
    uint64_t serial;
    bool was_used;       /* since the cache last looked for a key to drop */
    const char *failure; /* why it cannot be captured */
    CUgraph graph;       /* once it is captured, with an exec for parts that go call by call */
    CUgraphExec exec;

    gpuc_foreign_fn function;
    size_t key_size, marks_size;
    char bytes[]; /* the key, and the marks */
};

struct gp_recorded_foreign {
    struct gp_recorded_call head;
    const struct gp_foreign_work *work; /* alive until the call is submitted */
};

struct gp_foreign_cache {
    pthread_mutex_t lock; /* taken before the queue's */
    struct gp_table by_key;
    struct gp_foreign_work **all;
    size_t count, room, hand;
    uint64_t last_serial;
    _Atomic uint32_t captured;
};

/* Null if the key is new. */
struct gp_foreign_work *gp_foreign_cache_find(struct gp_foreign_cache *cache, gpuc_foreign_fn function,
                                              const gpuc_foreign_desc *desc);

/* Notes a new key, if there is memory. It may drop another, so no foreign call may be recorded. Needs the context. */
void gp_foreign_cache_add(struct gp_foreign_cache *cache, gpuc_foreign_fn function, const gpuc_foreign_desc *desc);

/* Frees the driver's objects too, unless they were lost with their context. */
void gp_foreign_cache_free(struct gp_foreign_cache *cache, bool is_lost);
