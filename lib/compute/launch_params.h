/* A checked launch, in the form that streams, batches and graphs all take. */
#pragma once

#include "base/hash.h"
#include "compute/arg.h"

enum {
    GP_LAUNCH_FLAGS = GPUC_LAUNCH_COOPERATIVE | GPUC_LAUNCH_REMOTE_DOMAIN | GPUC_LAUNCH_PROGRAMMATIC |
                      GPUC_LAUNCH_PRIORITY_IS_SET | GPUC_LAUNCH_FOR_ITEMS | GPUC_LAUNCH_VARIABLES_ARE_MARKED,
    GP_OWN_ATTRIBUTES = 6, /* that the desc has flags and fields for */
    GP_HOPPER = 90,
};

struct gp_launch {
    CUfunction function;
    const struct gp_variables *variables; /* as in gp_kernel */
    bool is_programmatic;                 /* as a node too */
    bool is_packed; /* `values` is the driver's `extra` list, which leads to all the arguments in one buffer */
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

/* With no attributes. Field by field, since a copy of a struct that has just been filled in waits for those stores. */
static inline void gp_launch_configure(CUlaunchConfig *config, const uint32_t grid[3], const uint32_t block[3],
                                       uint32_t shared_size)
{
    config->gridDimX = grid[0];
    config->gridDimY = grid[1];
    config->gridDimZ = grid[2];
    config->blockDimX = block[0];
    config->blockDimY = block[1];
    config->blockDimZ = block[2];
    config->sharedMemBytes = shared_size;
    config->hStream = NULL;
    config->attrs = NULL;
    config->numAttrs = 0;
}
