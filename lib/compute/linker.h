/* What the driver's linker and nvJitLink both work on. */
#pragma once

#include "compute/jit.h"
#include "compute/notes.h"

struct gp_link_input {
    char *data;
    char numbered[32]; /* its name, if it was given none */
    struct gp_image image;
};

struct gp_link_job {
    struct gp_target target;
    bool is_named; /* by the caller, who expects the cubin to run wherever that name says */
    struct gp_jit *jit;
    struct gp_link_input *inputs;
    size_t input_count;
    bool uses_lto;
    struct gp_notes notes;     /* of the inputs */
    struct gp_remark left_out; /* "; b.o was built for ...", of the first input that has no code for the target */
    char *cubin;               /* the result, with its signatures; a NUL follows */
    size_t cubin_size;
};

/* Reads and checks the inputs. The link starts zeroed but for `is_named`, and is ended after a failure too. */
gpuc_status gp_link_begin(struct gp_link_job *link, struct gp_target target, const gpuc_source *inputs, size_t count,
                          const gpuc_module_desc *desc);
void gp_link_end(struct gp_link_job *link);

/* A linker takes only the first of several fatbins, as `ld -r` leaves them, so `add` gets those one by one. */
typedef gpuc_status (*gp_link_add_fn)(struct gp_link_job *link, void *linker, const struct gp_image *image,
                                      enum gp_format format, struct gp_bytes bytes);
gpuc_status gp_link_add_inputs(struct gp_link_job *link, void *linker, gp_link_add_fn add);

/* Reports that the link failed, with the log. `call` is null unless the driver's was. */
gpuc_status gp_link_failed(const struct gp_link_job *link, const char *call, int result);

#define GP_NOT_RELOCATABLE \
    "%s is not relocatable, and cannot be linked; load it as it is, or build it with nvcc -rdc=true"

/* nvjitlink.c */

/*
 * Links with the newest nvJitLink, up to that major version, that knows the target. If `is_incomplete` is not null,
 * undefined symbols are no failure: they set it, and leave only the log.
 */
gpuc_status gp_nvjitlink_run(struct gp_link_job *link, int newest, bool *is_incomplete);
