#pragma once

#include "compute/jit.h"

struct gp_module {
    struct gp_object object;
    struct gp_context *context;
    CUmodule native;
    char *log;
    char *cubin; /* if it was linked */
    size_t cubin_size;
    pthread_mutex_t lock;      /* guards `kernels` */
    struct gp_kernel *kernels; /* those looked up so far; each is held by its handle, and holds the module */
};

struct gp_kernel {
    struct gp_object object;
    struct gp_context *context;
    CUfunction native;
    int arg_count; /* -1 if the driver cannot tell */
    int max_block_threads;
    uint32_t *arg_sizes;
    atomic_int shared_size;     /* the dynamic shared memory that it has opted in to */
    atomic_int cluster[3];      /* if the kernel itself fixes one */
    atomic_bool large_clusters; /* it has opted in to them */
    int max_shared_size;
    char *name;
    uint64_t id;
    struct gp_kernel *next;
};

/* Loads a checked image, and leaves the log to the caller, who releases the module after a failure too. */
gpuc_status gp_module_create(struct gp_context *context, const struct gp_image *image, const char *name,
                             struct gp_jit *jit, struct gp_module **out);

/* Asks the driver what launches are checked against. */
gpuc_status gp_kernel_read_limits(struct gp_kernel *kernel);
