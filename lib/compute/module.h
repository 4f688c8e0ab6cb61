#pragma once

#include "core/context.h"

#include <gpuc/module.h>

struct gp_module {
    struct gp_object object;
    struct gp_context *context;
    CUmodule native;
    char *log;
    pthread_mutex_t lock;      /* guards `kernels` */
    struct gp_kernel *kernels; /* those looked up so far; each is held by its handle, and holds the module */
};

struct gp_kernel {
    struct gp_object object;
    struct gp_context *context;
    CUfunction native;
    int arg_count; /* -1 if the driver cannot tell */
    uint32_t *arg_sizes;
    int max_block_threads, max_shared_size;
    char *name;
    uint64_t id;
    struct gp_kernel *next;
};
