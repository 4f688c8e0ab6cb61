/* What images say of their kernels and variables, and the driver does not tell. */
#pragma once

#include "compute/image.h"
#include "compute/name_map.h"

#include <gpuc/kernel.h>

/* A kernel's signature is a string with one of these for each parameter. Stored cubins have them too. */
#define GP_LETTER_OF(kind) ((char)('0' + (kind)))

static inline gpuc_param_kind gp_kind_of_letter(char letter)
{
    return letter >= '0' && letter <= GP_LETTER_OF(GPUC_PARAM_STRUCT) ? letter - '0' : GPUC_PARAM_UNKNOWN;
}

/* What a kernel's code states about its launches. */
struct gp_shape {
    uint32_t block[3];     /* or zeros */
    uint32_t max_cluster;  /* in blocks, or 0 */
    bool grid_of_clusters; /* a launch's grid counts clusters, not blocks */
};

/* Only the first `count` are kept. A size is 0 if the image does not tell. */
struct gp_param_sizes {
    uint32_t count;
    uint32_t of[GPUC_MAX_ARGS];
};

/* Zeroed, it is empty. The maps are by symbol. */
struct gp_notes {
    /* Of the cubin or PTX that the driver will use. These do not change once it has been read. */
    bool has_code;
    bool is_final;             /* it is a cubin that is not relocatable */
    struct gp_name_map shapes; /* a gp_shape for each kernel that states one */
    struct gp_name_map sizes;  /* the gp_param_sizes of each kernel */

    /* These grow with gp_notes_read_ptx(). */
    struct gp_name_map signatures;
    struct gp_name_map variables; /* a byte each: whether it is constant */
    struct gp_payload unread_ptx; /* a copy of the PTX that came with a cubin */
};

/* Adds what a checked image says. If `undefined` is not null, it lists what a cubin leaves to a linker. */
gpuc_status gp_notes_read(struct gp_notes *notes, const struct gp_image *image, char undefined[GP_NAMES_SIZE]);

/* Reads the PTX that came with a cubin, unless that has been done. Most of a look-up's time goes here. */
gpuc_status gp_notes_read_ptx(struct gp_notes *notes, const char *image_name);

void gp_notes_clear(struct gp_notes *notes);

/* For the formats. Where two signatures of one kernel differ, neither holds. */
gpuc_status gp_notes_add_signature(struct gp_notes *notes, struct gp_bytes kernel, const char *signature);
gpuc_status gp_notes_add_kernel(struct gp_notes *notes, struct gp_bytes kernel, const struct gp_shape *shape,
                                const struct gp_param_sizes *sizes);
gpuc_status gp_notes_add_variable(struct gp_notes *notes, struct gp_bytes name, bool is_constant);

/* ptx.c */

/* Of text that ends in a NUL. Unless it `is_code`, it gives only signatures, and variables where no code did. */
gpuc_status gp_ptx_read(const char *text, bool is_code, struct gp_notes *notes);

/* cubin.c */

/* Of `cubin`, which is the image or a part of it. */
gpuc_status gp_cubin_read(struct gp_bytes cubin, const struct gp_image *image, struct gp_notes *notes,
                          char undefined[GP_NAMES_SIZE]);

/* kept_signatures.c */

/* Replaces a cubin, which the caller frees, by one that carries the signatures of its kernels. Other code stays. */
gpuc_status gp_signatures_append(char **cubin, size_t *size, struct gp_notes *from);

/* What follows a cubin: it adds those signatures, if it has any. */
gpuc_status gp_signatures_read(const struct gp_image *image, struct gp_notes *notes);
