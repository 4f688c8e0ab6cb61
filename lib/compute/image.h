/*
 * Checks of an image's own lengths, and what else can be learnt from it. The driver takes no length: given a cut image
 * it reads past the end, or hangs.
 */
#pragma once

#include "compute/payload.h"
#include "compute/target.h"

#include <gpuc/module.h>

#define GP_FATBIN_MAGIC "\x50\xed\x55\xba"
#define GP_ARCHIVE_MAGIC "!<arch>\n"
#define GP_THIN_ARCHIVE_MAGIC "!<thin>\n"
#define GP_SIGNATURES_MAGIC "\nlibgpuc signatures 1\n"

enum gp_format { GP_PTX, GP_CUBIN, GP_FATBIN, GP_TILE_IR, GP_LTO_IR, GP_OBJECT, GP_ARCHIVE };

enum { GP_NAMES_SIZE = 256 };

struct gp_image {
    const char *name; /* for messages */
    int architecture; /* that it is meant for */
    enum gp_format format;
    struct gp_bytes bytes;       /* what to give the driver; of PTX, with its NUL */
    char targets[GP_NAMES_SIZE]; /* "sm_80, compute_90" */
    bool has_suffix;             /* one of those does */

    /* These count only code that fits the architecture. */
    bool has_code;      /* that the driver takes */
    bool has_lto;       /* code that only nvJitLink takes */
    bool needs_lto;     /* some part has nothing else */
    bool is_final;      /* a cubin that is not relocatable */
    char best_suffix;   /* the narrowest that any has */
    char needed_suffix; /* the narrowest that some part has on all its code */

    struct gp_bytes fatbins; /* of a fatbin or an object: all of them, one after another */
    size_t fatbin_count;

    /* For notes.h. */
    struct gp_payload code; /* the cubin or PTX that a load will use; empty if that is in doubt */
    bool code_is_cubin;
    struct gp_payload ptx;      /* of a fatbin, unless it is that code: PTX, which has the parameters' types */
    struct gp_bytes signatures; /* that follow a cubin, from their magic on */
};

/* source.c */

/* These store bytes that are followed by a NUL, and that the caller frees, also after a failure. */
gpuc_status gp_image_copy(const void *source, size_t size, const char *name, char **data);
gpuc_status gp_source_read(const gpuc_source *source, const char *name, char **data, size_t *size);

/* Refuses what is not text, and finds the start after any byte-order mark. `expected` reads as "CUDA source". */
gpuc_status gp_text_check(char *text, size_t size, const char *name, const char *expected, char **start);

/* image.c */

/* A NUL follows all but a fatbin, and PTX may be changed in place. The image points into `data`, and to `name`. */
gpuc_status gp_image_check(char *data, size_t size, const char *name, int architecture, struct gp_image *image);

/* Refuses what only a linker takes, and checks what only a load takes. */
gpuc_status gp_image_require_loadable(const struct gp_image *image);

/* Calls `visit` with each part that a linker may take: itself; or each fatbin, and each cubin of an archive. */
typedef gpuc_status (*gp_part_fn)(const struct gp_image *part, void *data);
gpuc_status gp_image_visit_parts(const struct gp_image *image, gp_part_fn visit, void *data);

/* For the formats. `part` reads as "the cubin's header". */
gpuc_status gp_image_check_part(const struct gp_image *image, uint64_t offset, uint64_t length, size_t size,
                                const char *part);
void gp_image_add_target(struct gp_image *image, struct gp_target target);

/* Appends to a list such as "a, b", unless the item is in it. A full one ends in "...". */
void gp_names_add(char list[GP_NAMES_SIZE], const char *item);

/* ptx.c */

gpuc_status gp_ptx_check(char *text, size_t size, struct gp_image *image);

/* cubin.c */

/* Checks any ELF file that is not in another, which may also be a host's object. */
gpuc_status gp_elf_check(struct gp_image *image);

/* fatbin.c */

gpuc_status gp_fatbins_check(struct gp_bytes fatbins, struct gp_image *image);

/* Takes the next one that is not empty off checked fatbins. */
bool gp_fatbins_next(struct gp_bytes *rest, struct gp_bytes *fatbin);

gpuc_status gp_fatbins_visit(struct gp_bytes fatbins, const struct gp_image *image, gp_part_fn visit, void *data);

/* tile_ir.c */

gpuc_status gp_tile_ir_check(const struct gp_image *image);

/* archive.c */

gpuc_status gp_archive_check(struct gp_image *image);
gpuc_status gp_archive_visit(const struct gp_image *image, gp_part_fn visit, void *data);

/* Replaces a thin archive, which only names its members, by one that holds them. `path` is where it lay. */
gpuc_status gp_archive_fill(const char *path, char **data, size_t *size);

#define BAD_IMAGE_UNLESS(condition, ...) CHECK(condition, GPUC_ERROR_BAD_IMAGE, __VA_ARGS__)
