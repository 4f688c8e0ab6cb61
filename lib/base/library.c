#include "base/library.h"

#include <dlfcn.h>
#include <stdio.h>

bool gp_library_try(const char *file, const struct gp_symbol *symbols, size_t count, char problem[GP_PROBLEM_SIZE])
{
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    const char *error = library ? NULL : dlerror();
    if (error && !*problem)
        snprintf(problem, GP_PROBLEM_SIZE, "%s", error);
    for (size_t i = 0; library && i < count; i++) {
        if ((*(void **)symbols[i].pointer = dlsym(library, symbols[i].name)))
            continue;
        if (!*problem)
            snprintf(problem, GP_PROBLEM_SIZE, "%s lacks %s", file, symbols[i].name);
        return false;
    }
    return library;
}

gpuc_status gp_library_load(const char *file, const struct gp_symbol *symbols, size_t count, const char *advice)
{
    char problem[GP_PROBLEM_SIZE] = "";
    CHECK(gp_library_try(file, symbols, count, problem), GPUC_ERROR_NOT_SUPPORTED, "%s; %s", problem, advice);
    return GPUC_OK;
}
