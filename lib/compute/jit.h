/* The options and logs of the driver's compiler and linker. */
#pragma once

#include "compute/image.h"
#include "core/context.h"

#include <gpuc/module.h>

enum { GP_LOG_SIZE = 16384 };

struct gp_jit {
    unsigned count;
    CUjit_option options[GPUC_MAX_JIT_OPTIONS + 9];
    void *values[GPUC_MAX_JIT_OPTIONS + 9];
    char info_log[GP_LOG_SIZE], error_log[GP_LOG_SIZE];
};

/* The caller frees it, also after a failure. */
gpuc_status gp_jit_create(const gpuc_module_desc *desc, struct gp_jit **out);

/* The status of a call that was given the image, with the reason if the driver refused that. */
gpuc_status gp_jit_explain(CUresult result, const char *call, const struct gp_context *context,
                           const struct gp_image *image, const char *name, const char *log);
