/* The kernels of ptx/, compiled for the host. */
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

struct sim_grid {
    unsigned grid[3], block[3];
    unsigned first_multiprocessor, multiprocessors;
    bool is_cooperative;
};

/* Runs every thread of the grid. False if `function` is not a kernel listed in kernels.cpp. */
bool sim_run_kernel(void *function, const struct sim_grid *grid, void **args);

#ifdef __cplusplus
}
#endif
