/*
 * What a stream remembers of foreign calls. A key's function is called plainly the first time, which is when libraries
 * load their kernels and allocate, and keys that never return cost no capture. It is captured the second time, and
 * captured again before its work is first replayed and then at growing intervals, to see that the key determines it.
 * All this is called with the batch's lock held.
 */
#pragma once

#include "batch/batch.h"
#include "batch/captured.h"

#include <gpuc/foreign.h>

/* Its value is a gp_captured. */
struct gp_key {
    struct gp_cache_entry entry;
    const char *why_plain; /* null once it may be replayed */
    uint64_t next_capture; /* at that use */
    uint64_t interval;
};

/* All that determines a call's work: the function, the key and the marks. */
struct gp_identity {
    gpuc_foreign_fn function;
    const gpuc_foreign_desc *desc;
    uint64_t hash;
};

struct gp_identity gp_identity_of(gpuc_foreign_fn function, const gpuc_foreign_desc *desc);

void gp_keys_init(struct gp_batch *batch);

/* Both are null for want of memory, and for an identity whose hash another has. Only the first counts a use. */
struct gp_key *gp_keys_visit(struct gp_batch *batch, const struct gp_identity *identity);
struct gp_key *gp_keys_find(struct gp_batch *batch, const struct gp_identity *identity);

bool gp_key_is_due(const struct gp_batch *batch, const struct gp_key *key);
bool gp_key_is_admitted(const struct gp_batch *batch, const struct gp_key *key, const struct gp_identity *identity);

/* The outcomes of a capture. The first takes over the graph, unless it gives false. */
bool gp_key_keep(struct gp_batch *batch, struct gp_key *key, const struct gp_identity *identity, CUgraph graph,
                 uint64_t serial, const struct gp_calls *calls);
void gp_key_confirm(struct gp_key *key);
void gp_key_try_later(struct gp_key *key, const char *why);
void gp_key_give_up(struct gp_batch *batch, struct gp_key *key, const char *why);

/* Has retired work freed once the stream, which has all that was recorded, is past it. The context is current. */
void gp_keys_release_retired(struct gp_batch *batch, CUstream native);
