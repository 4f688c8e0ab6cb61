#pragma once

#include "engine/engine.h"
#include "memory.h"

enum { MAX_THREADS = 1024, DEFAULT_SHARED_SIZE = 48 * 1024, PORTABLE_CLUSTER = 8, LARGEST_CLUSTER = 16 };

/* A CUkernel is one of these too, in an outline. */
struct CUfunc_st {
    CUmodule module;
    const struct symbol *symbol;
    struct ptx_kernel *code; /* from sim_code_of() */
    int shared_size;         /* the most dynamic shared memory; -1 until it is set */
    int carve_out, cluster_policy;
    uint32_t cluster[3];
    bool is_loaded, allows_large_clusters;
    uint32_t own_attributes; /* a bit for each that was set on the function, which its CUkernel then cannot change */
};

/* One with no context is an outline: it has a library's kernels with their attributes on one device, and no memory. */
struct CUmod_st {
    struct object object;
    struct ptx_program *program;
    struct CUfunc_st *kernels;
    size_t kernel_count;
    struct ptx_table kernel_named;
    char *data;        /* the host's mapping of the variables */
    CUlibrary library; /* or null */
    CUmodule next;
};

/* Where the caller wants to be told why an image was refused. With no room there, it goes to standard error. */
struct jit_log {
    char *text;
    size_t size;
    void **length; /* the option's value, which is told how much was written; or null */
};

/* The PTX in one or more images. */
struct sources {
    struct source {
        char *name, *text;
        bool is_compiled; /* the image had machine code for the device, so the driver's version does not matter */
    } * list;
    size_t count;
};

struct CUlib_st {
    struct object object;
    struct sources sources;
    struct ptx_program *program;        /* of the outlines, and of one module at a time; other modules parse again */
    CUmodule outlines[SIM_MAX_DEVICES]; /* the first has the CUkernels; the others are made on demand */
    CUmodule *modules;                  /* one for each context that has used it */
    size_t module_count;
    char *managed; /* the variables that all its modules share, once there has been one */
};

/* image.c */

CUresult sim_read_jit_options(unsigned count, const CUjit_option *options, void **values, struct jit_log *log);
CUresult sim_refuse_image(struct jit_log log, CUresult result, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Like the driver, it trusts the image's lengths. */
CUresult sim_add_image(struct sources *sources, const char *image, const char *name, struct jit_log log);
CUresult sim_add_sized_image(struct sources *sources, const char *image, size_t size, const char *name,
                             struct jit_log log);
CUresult sim_add_image_file(struct sources *sources, const char *path, struct jit_log log);
void sim_free_sources(struct sources *sources);

/* With a NUL after it. The caller frees the bytes, also after a failure. */
CUresult sim_read_file(const char *path, struct jit_log log, char **bytes, size_t *size);

/* One text that sim_add_image() takes apart again. Null if the host has no memory. */
char *sim_join_sources(const struct sources *sources);

/* archive.c: the fatbins in a host object, or in those of an archive. */

CUresult sim_add_object(struct sources *sources, const char *object, size_t size, const char *name, struct jit_log log);
CUresult sim_add_archive(struct sources *sources, const char *archive, size_t size, const char *name,
                         struct jit_log log);

/* module.c */

/* Parses, and with `links` links. The program is null after a failure. */
CUresult sim_build(const struct source *sources, size_t count, bool links, struct jit_log log,
                   struct ptx_program **program);

/* The same from an image, or else from a file. The caller frees the sources, also after a failure. */
CUresult sim_build_image(const void *image, const char *path, struct jit_log log, struct sources *sources,
                         struct ptx_program **program);

/* Takes over the program, also if it fails, unless that is the library's. With no context, it makes an outline. */
CUresult sim_new_module(struct ptx_program *program, CUcontext context, CUlibrary library, CUmodule *out);
void sim_unload_module(CUmodule module);
void sim_unload_modules_of(CUcontext context);

/* For a library that has no module yet; its first does this by itself. */
CUresult sim_place_managed_variables(CUlibrary library);
void sim_free_managed_variables(CUlibrary library);

CUresult sim_find_kernel(CUmodule module, const char *name, CUfunction *out);
CUresult sim_find_variable(CUmodule module, const char *name, bool must_be_managed, CUdeviceptr *address, size_t *size);

/* device_runtime.c: null unless the parsed texts call for it. */
const struct source *sim_device_runtime_for(const struct ptx_program *program);

/* library.c */

/* Checks a function. Turns a CUkernel into its function in the context, loading the library there if need be. */
CUresult sim_resolve_kernel(CUfunction *kernel, CUcontext context);

/* Null unless the function is a library's. */
CUkernel sim_handle_of(CUfunction kernel);

/* function.c */

CUresult sim_get_function_attribute(CUfunction kernel, CUfunction_attribute attribute, int *value);
CUresult sim_set_function_attribute(CUfunction kernel, CUfunction_attribute attribute, int value);
CUresult sim_describe_parameter(CUfunction kernel, size_t index, size_t *offset, size_t *size);
const struct ptx_kernel *sim_code_of(CUfunction kernel);
int sim_max_threads(CUfunction kernel);
int sim_max_dynamic_shared(CUfunction kernel);

/* Blocks on each multiprocessor. As on a GPU, the kernel's own bound on its threads does not count. */
int sim_occupancy(CUfunction kernel, unsigned threads, size_t shared_size);

/* The cluster that the kernel or the launch asks for, checked against the grid. All 0 if neither does. */
CUresult sim_choose_cluster(CUfunction kernel, const uint32_t grid[3], uint32_t cluster[3]);

/* definedness.c */

/* Of a programmatic launch up to its wait, and of the one before it. False if a report ends the former. */
bool sim_check_early_reads(const struct ptx_footprint *reads, const char *reader, const struct ptx_footprint *writes,
                           const char *writer);

/* execute.c */

/* As the calls of `struct ptx_host`, for a caller that holds the driver's lock. */
struct phrase sim_name_memory(CUdeviceptr address);

struct launch {
    struct op op;
    CUfunction kernel;
    struct ptx_launch shape;
    CUlaunchAttributeValue attributes[CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT + 1];
    bool is_packed;               /* its parameters came as one `extra` buffer */
    const void *node;             /* that it was made for, if any. It only stands for that, in copies too. */
    const void *prerequisites[4]; /* the last nodes from which that has programmatic edges */
    struct execution *execution;  /* once it has begun */
    struct launch *children, *tails, *waiting, *sibling; /* for children.c */
    bool has_triggered;
    char params[];
};

/* A zeroed launch, with room for the kernel's parameters. */
struct launch *sim_new_launch(CUfunction kernel);

/* launch.c: checks it as the driver does. */
CUresult sim_make_launch(const CUDA_KERNEL_NODE_PARAMS *params, CUgreenCtx green, const CUlaunchAttribute *attributes,
                         unsigned attribute_count, struct launch **out);

/* children.c */

/* Null unless the parsed texts call for it. */
const struct source *sim_launch_runtime_for(const struct ptx_program *program);
bool sim_add_child(struct launch *parent, const struct ptx_child *child);

/* Of a launch that has ended. False as soon as `run` gives false; call it again then. A null `run` only frees them. */
bool sim_run_children(struct launch *root, bool (*run)(struct launch *child));

/* texture.c */

/* Null unless it and its array are alive. Of one over linear memory, it also gives the bytes that must be there. */
const struct ptx_texture *sim_find_texture(CUcontext context, uint64_t handle, bool is_surface, CUdeviceptr *address,
                                           size_t *size);
