#pragma once

#include "compute/jit.h"
#include "compute/notes.h"
#include "compute/source_name.h"

#define GP_MODULE_IMAGE "the module's image" /* for messages, once it is loaded */

struct gp_jit_result {
    CUjit_option option;
    double value;
};

/* Where a module's variables lie, all of which any of its kernels may use. Each range takes in all of its kind. */
struct gp_variables {
    struct gp_variable_range {
        CUdeviceptr start, end;
    } constant, writable;
    bool has_unplaced; /* some writable one has no address that the host could find */
};

struct gp_module {
    struct gp_object object;
    struct gp_context *context; /* null if it was built for a named architecture */
    CUmodule native;            /* null then, and if it is LTO code that needs linking */
    char *log;
    char *image; /* if it was linked or compiled */
    size_t image_size;
    struct gp_jit_result *results; /* of the caller's JIT options */
    size_t result_count;
    struct gp_name_map symbols; /* that NVRTC made of C++ names */
    struct gp_notes notes;      /* what can grow in them is under the lock */
    bool is_wrapped;

    /* Why a kernel may be missing. */
    struct gp_remark left_out;
    char undefined[GP_NAMES_SIZE];

    pthread_mutex_t lock;      /* guards what follows */
    struct gp_kernel *kernels; /* those looked up so far; each is held by its handle, and holds the module */
    struct gp_table kernels_by_name;
    struct gp_variables variables;                       /* from the first of them on */
    struct gp_source_names kernel_names, variable_names; /* from the first name that is no symbol on */
};

enum { GP_FEW_ARGS = 32 };

struct gp_param {
    uint32_t size;
    uint16_t types; /* of arg_kind.h: those that have its size and suit its kind */
    uint16_t kind;  /* a gpuc_param_kind */
};

struct gp_kernel {
    struct gp_object object;
    /* What the usual launch reads comes first, to share cache lines. */
    struct gp_context *context;
    CUfunction native;
    int arg_count;                     /* -1 if neither the driver nor the image can tell */
    int launch_threads;                /* the most in a block: max_block_threads, or 0 if no launch can work */
    atomic_int shared_size;            /* the dynamic shared memory that it has opted in to */
    atomic_bool is_clustered;          /* even if the launch names no cluster */
    atomic_bool may_grow_stack;        /* it needs more than the context had, and has not been launched */
    struct gp_shape shape;             /* zeroed if the module does not know */
    uint16_t first_types[GP_FEW_ARGS]; /* as in `params` */

    struct gp_param *params;              /* null with that count of -1 */
    const struct gp_variables *variables; /* its module's; null if they are not known */
    bool is_wrapped;
    atomic_bool large_clusters; /* it has opted in to them */
    atomic_int cluster[3];      /* if the kernel itself fixes one */
    bool needs_cluster;         /* its own, or the launch's */
    bool knows_shape;
    int max_block_threads, registers, local_size, static_shared_size, max_shared_size;
    char *name;
    uint64_t id;
    struct gp_kernel *next;
    struct gp_table_link by_name;
};

/* With nothing in it yet. The context may be null. The caller releases it after a failure too. */
gpuc_status gp_module_create(struct gp_context *context, struct gp_module **out);

/* These keep copies: of what the linker or NVRTC made; of the log, and of what the caller's options returned. */
gpuc_status gp_module_keep_image(struct gp_module *module, const char *data, size_t size);
gpuc_status gp_module_keep_results(struct gp_module *module, const struct gp_jit *jit);

/* Loads what the linker or NVRTC made. A NUL follows the data, and PTX may be changed in place. */
gpuc_status gp_module_load_built(struct gp_module *module, char *data, size_t size, const char *name);

/* Refuses a module that only holds an image. */
gpuc_status gp_module_require_loaded(const struct gp_module *module);

/* For one whose image could be read. Call with it locked, and its context current. */
gpuc_status gp_module_place_variables(struct gp_module *module);

/* The name under which the driver knows a kernel or variable. */
const char *gp_module_symbol(struct gp_module *module, const char *name);

/* Ask the driver what launches are checked against: all of it, or what can be set. The context must be current. */
gpuc_status gp_kernel_read_limits(struct gp_kernel *kernel);
gpuc_status gp_kernel_read_settings(struct gp_kernel *kernel);

/* Likewise. `notes` is null, or its module's, with that locked. */
gpuc_status gp_kernel_read_params(struct gp_kernel *kernel, struct gp_notes *notes);
