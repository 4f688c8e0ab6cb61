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

/* texture.c: the element of a texture or surface that is nearest to (x, y), which must have that size. */
void *sim_texel(unsigned long long handle, long x, long y, size_t size);

/* Runs every thread of the grid. False if `function` is not a kernel listed in kernels.cpp. */
bool sim_run_kernel(void *function, const struct sim_grid *grid, void **args);

#ifdef __cplusplus
}
#endif
