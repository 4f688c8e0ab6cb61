/*
 * Checks of an image's own lengths. The driver takes no length: given a cut image it reads past the end, or hangs.
 */
#pragma once

#include "base/error.h"

#include <gpuc/module.h>

enum gp_format { GP_PTX, GP_CUBIN, GP_FATBIN };

struct gp_image {
    enum gp_format format;
    const char *start; /* what to give the driver */
    int ptx_major, ptx_minor;
    int ptx_target;    /* 75 for sm_75 */
    char targets[160]; /* "sm_80, compute_90" */
};

/* These store bytes that are followed by a NUL, and that the caller frees, also after a failure. */
gpuc_status gp_image_copy(const void *source, size_t size, const char *name, char **data);
gpuc_status gp_source_read(const gpuc_source *source, const char *name, char **data, size_t *size);

/* Refuses what is not text, and finds the start after any byte-order mark. `expected` reads as "CUDA source". */
gpuc_status gp_text_check(char *text, size_t size, const char *name, const char *expected, char **start);

/* `data` is followed by a NUL, and PTX may be changed in place. `name` is what errors call the image. */
gpuc_status gp_image_check(char *data, size_t size, const char *name, struct gp_image *image);

gpuc_status gp_ptx_check(char *text, size_t size, const char *name, struct gp_image *image);

#define BAD_IMAGE_UNLESS(condition, ...) CHECK(condition, GPUC_ERROR_BAD_IMAGE, __VA_ARGS__)
