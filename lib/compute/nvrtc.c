#include "compute/nvrtc.h"

#include "base/object.h"
#include "compute/toolkit.h"

#include <stdio.h>

static bool try_version(int major, struct gp_nvrtc *nvrtc, char problem[GP_PROBLEM_SIZE])
{
    *nvrtc = (struct gp_nvrtc){.major = major};
    const struct gp_symbol symbols[] = {
#define X(type, name, ...) {#name, &nvrtc->name},
        GP_NVRTC_ENTRIES(X)
#undef X
    };
    char file[32];
    snprintf(file, sizeof file, "libnvrtc.so.%d", major);
    return gp_library_try(file, symbols, GP_COUNT(symbols), problem);
}

static gpuc_status find_architecture(struct gp_nvrtc *nvrtc, int wanted)
{
    int count;
    AUTO_FREE int *known = NULL;
    TRY(NVRTC(nvrtc, nvrtcGetNumSupportedArchs, &count));
    ALLOCATE(known, count);
    TRY(NVRTC(nvrtc, nvrtcGetSupportedArchs, known));
    for (int i = 0; i < count; i++)
        if (known[i] <= wanted && known[i] > nvrtc->architecture)
            nvrtc->architecture = known[i];
    return GPUC_OK;
}

gpuc_status gp_nvrtc_load(int newest, int architecture, bool exactly, struct gp_nvrtc *nvrtc)
{
    char problem[GP_PROBLEM_SIZE] = "";
    *nvrtc = (struct gp_nvrtc){0};
    for (int major = newest; major >= GP_OLDEST_TOOLKIT; major--) {
        struct gp_nvrtc it;
        if (!try_version(major, &it, problem))
            continue;
        TRY(find_architecture(&it, architecture));
        bool suits = exactly ? it.architecture == architecture : it.architecture != 0;
        if (suits || !nvrtc->major)
            *nvrtc = it;
        if (suits)
            break;
    }
    CHECK(nvrtc->major, GPUC_ERROR_NOT_SUPPORTED,
          "%s; install NVRTC for CUDA %d (the package cuda-nvrtc), and put libnvrtc.so.%d on the library path", problem,
          newest, newest);
    return GPUC_OK;
}

gpuc_status gp_nvrtc_check(const struct gp_nvrtc *nvrtc, int result, const char *call)
{
    CHECK(result != GP_NVRTC_OUT_OF_MEMORY, GPUC_ERROR_OUT_OF_MEMORY, "%s ran out of host memory", call);
    CHECK(!result, GPUC_ERROR_SYSTEM, "%s failed: %s", call, nvrtc->nvrtcGetErrorString(result));
    return GPUC_OK;
}
