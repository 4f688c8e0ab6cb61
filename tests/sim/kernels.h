/* The kernels of ptx/, compiled for the host. */
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Runs every thread of the grid, one after another. False if `function` is not a kernel listed in kernels.cpp. */
bool sim_run_kernel(void *function, const unsigned grid[3], const unsigned block[3], void **args);

#ifdef __cplusplus
}
#endif
