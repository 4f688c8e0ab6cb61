#pragma once

#include "core/scope.h"

#include <gpuc/partition.h>

struct gp_partition {
    struct gp_object object;
    struct gp_context *context;
    CUgreenCtx green;
    CUcontext native;     /* the same, in the form that can be made current */
    pthread_mutex_t lock; /* it may be current on only one thread */
    uint32_t multiprocessors;
    bool is_wrapped;
};

/* The partition of a desc, which must be null or belong to the context. */
gpuc_status gp_partition_resolve(gpuc_partition handle, const struct gp_context *context, struct gp_partition **out);

/* A new reference to the partition of a stream that has this green context, or else to a wrapper of it. */
gpuc_status gp_partition_wrap(struct gp_context *context, CUgreenCtx green, struct gp_partition **out);

gpuc_status gp_partition_enter(struct gp_partition *partition, struct gp_partition **entered);
void gp_partition_leave(struct gp_partition **entered);

/* For making and changing graph nodes, which run in the partition that is current meanwhile. It may be null. */
#define IN_PARTITION(context, partition)                                 \
    IN_CONTEXT(context);                                                 \
    GP_CLEANUP(gp_partition_leave) struct gp_partition *entered_ = NULL; \
    TRY(gp_partition_enter(partition, &entered_))

static inline CUcontext gp_native_context(const struct gp_context *context, const struct gp_partition *partition)
{
    return partition ? partition->native : context->native;
}

static inline uint32_t gp_multiprocessors(const struct gp_context *context, const struct gp_partition *partition)
{
    return partition ? partition->multiprocessors : (uint32_t)context->multiprocessors;
}
