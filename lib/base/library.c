#include "base/library.h"

#include <dlfcn.h>

gpuc_status gp_library_load(const char *file, const struct gp_symbol *symbols, size_t count, const char *advice)
{
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    CHECK(library, GPUC_ERROR_NOT_SUPPORTED, "%s; %s", dlerror(), advice);
    for (size_t i = 0; i < count; i++) {
        void *address = *(void **)symbols[i].pointer = dlsym(library, symbols[i].name);
        CHECK(address, GPUC_ERROR_NOT_SUPPORTED, "%s lacks %s; %s", file, symbols[i].name, advice);
    }
    return GPUC_OK;
}
