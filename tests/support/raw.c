#include "support/raw.h"

#include <dlfcn.h>

struct raw raw;
const struct sim_control *sim;

bool raw_load(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library)
        return false;
    sim = dlsym(library, "gpuc_sim_control");
    raw.cuInit = dlsym(library, "cuInit");
    raw.cuGetProcAddress = dlsym(library, "cuGetProcAddress_v2");
#define X(name, version) \
    raw.cuGetProcAddress(#name, (void **)&raw.name, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, NULL);
    RAW_ENTRIES(X)
#undef X
    return true;
}
