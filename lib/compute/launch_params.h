/* A checked launch, in the form that streams, batches and graphs all take. */
#pragma once

#include "base/hash.h"
#include "compute/arg.h"

enum {
    GP_LAUNCH_FLAGS = GPUC_LAUNCH_COOPERATIVE | GPUC_LAUNCH_DEPENDENT | GPUC_LAUNCH_REMOTE_DOMAIN |
                      GPUC_LAUNCH_PROGRAMMATIC | GPUC_LAUNCH_PRIORITY_IS_SET | GPUC_LAUNCH_FOR_ITEMS,
    GP_OWN_ATTRIBUTES = 6, /* that the desc has flags and fields for */
    GP_HOPPER = 90,
};

struct gp_launch {
    CUfunction function;
    bool is_programmatic; /* as a node too */
    CUlaunchConfig config;
    CUlaunchAttribute attributes[GP_OWN_ATTRIBUTES + GPUC_MAX_LAUNCH_ATTRIBUTES];
    void *values[GPUC_MAX_ARGS];
    CUdeviceptr addresses[GPUC_MAX_ARGS];
};

static inline bool gp_has_priority(const gpuc_launch_desc *desc)
{
    return desc->priority || desc->flags & GPUC_LAUNCH_PRIORITY_IS_SET;
}

/* Folds in its attributes, which no patch of a node can change. */
static inline uint64_t gp_launch_hash(const struct gp_launch *launch, uint64_t hash)
{
    return gp_hash_bytes(2 * hash + launch->is_programmatic, launch->config.attrs,
                         launch->config.numAttrs * sizeof *launch->config.attrs);
}

static inline CUlaunchConfig gp_launch_config(const gpuc_launch_desc *desc)
{
    return (CUlaunchConfig){
        .gridDimX = desc->grid[0],
        .gridDimY = desc->grid[1],
        .gridDimZ = desc->grid[2],
        .blockDimX = desc->block[0],
        .blockDimY = desc->block[1],
        .blockDimZ = desc->block[2],
        .sharedMemBytes = desc->shared_size,
    };
}
