#pragma once

#include "memory.h"

enum { MAX_KERNELS = 32, MAX_PARAMS = 32, MAX_VARIABLES = 8, MAX_NAME = 128 };

struct CUfunc_st {
    CUmodule module;
    char name[MAX_NAME];
    int max_threads, param_count;
    int shared_size, carve_out;
    size_t param_sizes[MAX_PARAMS];
    bool is_loaded;
};

/* The host code has one instance of a variable. Each module has its own, which is swapped in while its kernels run. */
struct variable {
    char name[MAX_NAME];
    void *host;
    struct region *storage;
};

struct CUmod_st {
    struct object object;
    int kernel_count, variable_count;
    struct CUfunc_st kernels[MAX_KERNELS];
    struct variable variables[MAX_VARIABLES];
};

/* Followed by sizes, each with an image padded to 8 bytes, up to a size of 0. */
#define LINKED_MAGIC "linked:"

/* image.c: fills in the names and the signatures. Like the driver, it trusts the image's lengths. */
CUresult sim_read_image(const char *image, CUmodule module, char *log, size_t log_size);

/* module.c: a kernel or variable of the host code. */
void *sim_host_symbol(const char *name);

/* function.c: blocks on each multiprocessor. */
int sim_occupancy(unsigned threads, size_t shared_size);
