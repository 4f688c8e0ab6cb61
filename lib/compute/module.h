#pragma once

#include "base/table.h"
#include "compute/jit.h"

/* A C++ name, and the symbol that NVRTC made of it. */
struct gp_alias {
    char *expression, *symbol;
};

struct gp_module {
    struct gp_object object;
    struct gp_context *context;
    CUmodule native;
    char *log;
    char *image; /* if it was linked or compiled */
    size_t image_size;
    struct gp_alias *aliases;
    size_t alias_count;
    pthread_mutex_t lock;      /* guards what follows */
    struct gp_kernel *kernels; /* those looked up so far; each is held by its handle, and holds the module */
    struct gp_table kernels_by_name;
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
    struct gp_table_link by_name;
};

/* Loads what the linker or NVRTC made, and keeps copies. The caller releases the module after a failure too. */
gpuc_status gp_module_create_built(struct gp_context *context, const char *data, size_t size, const char *name,
                                   const char *log, struct gp_module **out);

/* The name under which the driver knows a kernel or variable. */
const char *gp_module_symbol(const struct gp_module *module, const char *name);

/* Asks the driver what launches are checked against. */
gpuc_status gp_kernel_read_limits(struct gp_kernel *kernel);
