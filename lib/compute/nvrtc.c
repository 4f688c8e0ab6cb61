#include "compute/nvrtc.h"

#include "base/cleanup.h"
#include "base/library.h"
#include "driver/driver.h"

#include <dlfcn.h>
#include <stdio.h>

struct gp_nvrtc gp_nvrtc;

gpuc_status gp_nvrtc_load(void)
{
    static const struct gp_symbol symbols[] = {
#define X(type, name, ...) {#name, &gp_nvrtc.name},
        GP_NVRTC_ENTRIES(X)
#undef X
    };
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool loaded;
    LOCK(&lock);
    if (loaded)
        return GPUC_OK;

    /* A driver loads what its own major version compiles, and the older ones. */
    char file[32], advice[160];
    int newest = cu.version / 1000, major = newest;
    do
        snprintf(file, sizeof file, "libnvrtc.so.%d", major);
    while (major-- > GP_OLDEST_DRIVER / 1000 && !dlopen(file, RTLD_NOW | RTLD_LOCAL));
    snprintf(advice, sizeof advice,
             "install NVRTC for CUDA %d (the package cuda-nvrtc), and put libnvrtc.so.%d on the library path", newest,
             newest);
    TRY(gp_library_load(file, symbols, GP_COUNT(symbols), advice));
    loaded = true;
    return GPUC_OK;
}

gpuc_status gp_nvrtc_check(int result, const char *call)
{
    CHECK(result != GP_NVRTC_OUT_OF_MEMORY, GPUC_ERROR_OUT_OF_MEMORY, "%s ran out of host memory", call);
    CHECK(!result, GPUC_ERROR_SYSTEM, "%s failed: %s", call, gp_nvrtc.nvrtcGetErrorString(result));
    return GPUC_OK;
}
