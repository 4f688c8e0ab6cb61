/* Giving back the memory that libgpuc holds and nothing uses, when an allocation finds no room. */
#pragma once

#include "core/context.h"

/* A pool of ours, which keeps what is freed into it. */
struct gp_reclaimable_pool {
    struct gp_link link;
    CUmemoryPool native;
    int device;
};

void gp_reclaim_add_pool(struct gp_reclaimable_pool *pool);

/* Accepts one that was not added. */
void gp_reclaim_remove_pool(struct gp_reclaimable_pool *pool);

enum gp_reclaim_effort {
    GP_RECLAIM_AT_ONCE,       /* for callers that hold locks: only what is known to be idle */
    GP_RECLAIM_AFTER_STREAMS, /* submits the batches, and gives the streams a moment to finish */
};

/* `devices` is a mask of GP_DEVICE_BIT. False if there was nothing to give back. */
bool gp_reclaim(uint64_t devices, enum gp_reclaim_effort effort) __attribute__((cold));

/* Gives the CUresult of a driver call that allocates. If memory ran out, the call is made again after a reclaim. */
#define RECLAIMING(devices, effort, call)                                                                 \
    __extension__({                                                                                       \
        CUresult first_ = (call);                                                                         \
        GP_UNLIKELY(first_ == CUDA_ERROR_OUT_OF_MEMORY) && gp_reclaim(devices, effort) ? (call) : first_; \
    })
