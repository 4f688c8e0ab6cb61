/* Other libraries, which are loaded on first use and never closed. */
#pragma once

#include "base/error.h"

struct gp_symbol {
    const char *name;
    void *pointer; /* the variable for its address */
};

/* `advice` says what to install, if the status is GPUC_ERROR_NOT_SUPPORTED. */
gpuc_status gp_library_load(const char *file, const struct gp_symbol *symbols, size_t count, const char *advice);

enum { GP_PROBLEM_SIZE = 512 };

/* The same for one of several candidates. It reports nothing, and says why in `problem` if that is still empty. */
bool gp_library_try(const char *file, const struct gp_symbol *symbols, size_t count, char problem[GP_PROBLEM_SIZE]);
