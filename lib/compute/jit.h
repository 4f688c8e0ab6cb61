/* The options and logs of the driver's compiler and linker. */
#pragma once

#include "compute/image.h"
#include "core/context.h"

#include <gpuc/module.h>

enum { GP_LOG_SIZE = 16384, GP_OWN_JIT_OPTIONS = 9 };

struct gp_jit {
    unsigned count, first_given; /* the caller's own come last */
    bool prefers_lto;
    CUjit_option options[GPUC_MAX_JIT_OPTIONS + GP_OWN_JIT_OPTIONS];
    void *values[GPUC_MAX_JIT_OPTIONS + GP_OWN_JIT_OPTIONS];
    char info_log[GP_LOG_SIZE], error_log[GP_LOG_SIZE];
};

/* The caller frees it, also after a failure. */
gpuc_status gp_jit_create(const gpuc_module_desc *desc, struct gp_jit **out);

/* What an option holds once the work is done. */
double gp_jit_value(const struct gp_jit *jit, unsigned index);

/* The status of a call that was given the image, with the reason if the driver refused that. */
gpuc_status gp_jit_explain(CUresult result, const char *call, const struct gp_image *image, const char *log);

/* Sentences for messages, in a struct so that they can be arguments. */
struct gp_remark {
    char text[2 * GP_NAMES_SIZE + 256];
};

/* "a.cubin was built for sm_80, ...": why an image has no code for its architecture. */
struct gp_remark gp_remark_on_targets(const struct gp_image *image);

/* "; a.fatbin holds 2 fatbins, ...": what a load leaves out of the image. Empty if that is nothing. */
struct gp_remark gp_remark_on_fatbins(const struct gp_image *image);

/* "; ... libcudadevrt.a", if the linker's log or a list of symbols shows that it is missing. Otherwise empty. */
const char *gp_remark_on_runtime(const char *undefined);
