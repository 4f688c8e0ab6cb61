/* What a stream keeps from batch to batch. The queue's lock guards it, but for the foreign cache. */
#pragma once

#include "graph/batch_miss.h"
#include "graph/foreign_cache.h"
#include "graph/replay.h"

enum { GP_CACHED_SHAPES = 32, GP_SIGHTINGS = 4 * GP_CACHED_SHAPES };

/* Times count the parts that the stream has submitted, from 1. */
struct gp_shape_history {
    uint64_t shape, last_time, count;
};

struct gp_batch {
    struct gp_batch_queue queue;
    uint64_t time, patience; /* the sightings that earn a graph */
    gpuc_batch_info info;
    struct gp_shape_history cached[GP_CACHED_SHAPES]; /* these count hits */
    struct gp_replay replays[GP_CACHED_SHAPES];
    struct gp_shape_history sighted[GP_SIGHTINGS];
    struct gp_foreign_cache foreign;
    struct gp_earlier_calls earlier;
};
