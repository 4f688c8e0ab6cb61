/*
 * Checks of an image's own lengths, and what else can be learnt from it. The driver takes no length: given a cut image
 * it reads past the end, or hangs.
 */
#pragma once

#include "compute/name_map.h"
#include "compute/target.h"

#include <gpuc/launch.h>
#include <gpuc/module.h>

#define GP_FATBIN_MAGIC "\x50\xed\x55\xba"
#define GP_ARCHIVE_MAGIC "!<arch>\n"
#define GP_THIN_ARCHIVE_MAGIC "!<thin>\n"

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
    bool has_code;    /* that the driver takes */
    bool has_lto;     /* code that only nvJitLink takes */
    bool needs_lto;   /* some part has nothing else */
    bool is_specific; /* it may use what only this architecture has */
    bool is_final;    /* a cubin that is not relocatable */

    struct gp_bytes fatbins; /* of a fatbin or an object: all of them, one after another */
    size_t fatbin_count;
    struct gp_bytes readable; /* the cubin or PTX that a load will use; empty if that is compressed, or in doubt */
    struct gp_bytes ptx;      /* of a fatbin: PTX that fits and is not compressed, which has the arguments' types */
};

/* A kernel's signature is a string with one of these for each parameter. A pointer is an integer. */
enum { GP_INTEGER_PARAM = 'i', GP_FLOAT_PARAM = 'f', GP_ANY_PARAM = '?' };

/* What an image says of its kernels, by their names. */
struct gp_kernel_notes {
    struct gp_name_map shapes;         /* a gp_shape for each that states one */
    struct gp_name_map signatures;     /* of the code that is loaded */
    struct gp_name_map ptx_signatures; /* of the PTX beside a cubin */
};

/* What a kernel's code states about its launches, and the driver does not tell. */
struct gp_shape {
    uint32_t block[3];     /* or zeros */
    uint32_t max_cluster;  /* in blocks, or 0 */
    bool grid_of_clusters; /* a launch's grid counts clusters, not blocks */
};

/* source.c */

/* These store bytes that are followed by a NUL, and that the caller frees, also after a failure. */
gpuc_status gp_image_copy(const void *source, size_t size, const char *name, char **data);
gpuc_status gp_source_read(const gpuc_source *source, const char *name, char **data, size_t *size);

/* Refuses what is not text, and finds the start after any byte-order mark. `expected` reads as "CUDA source". */
gpuc_status gp_text_check(char *text, size_t size, const char *name, const char *expected, char **start);

/* image.c */

/* `data` is followed by a NUL, and PTX may be changed in place. The image points into it, and to `name`. */
gpuc_status gp_image_check(char *data, size_t size, const char *name, int architecture, struct gp_image *image);

/* Refuses what only a linker takes. */
gpuc_status gp_image_require_loadable(const struct gp_image *image);

gpuc_status gp_image_read_kernels(const struct gp_image *image, struct gp_kernel_notes *notes);
void gp_kernel_notes_clear(struct gp_kernel_notes *notes);

/* For the formats. `part` reads as "the cubin's header". */
gpuc_status gp_image_check_part(const struct gp_image *image, uint64_t offset, uint64_t length, size_t size,
                                const char *part);
void gp_image_add_target(struct gp_image *image, struct gp_target target);
gpuc_status gp_shape_add(struct gp_name_map *shapes, struct gp_bytes kernel, const struct gp_shape *shape);

/* Appends to a list such as "a, b", unless the item is in it. A full one ends in "...". */
void gp_names_add(char list[GP_NAMES_SIZE], const char *item);

/* ptx.c */

gpuc_status gp_ptx_check(char *text, size_t size, struct gp_image *image);
/* `shapes` may be null. */
gpuc_status gp_ptx_read_kernels(struct gp_bytes text, struct gp_name_map *shapes, struct gp_name_map *signatures);

/* cubin.c */

/* Checks any ELF file that is not in another, which may also be a host's object. */
gpuc_status gp_elf_check(struct gp_image *image);
gpuc_status gp_cubin_read_kernels(const struct gp_image *image, struct gp_kernel_notes *notes);

/* Lists the symbols that the readable cubin, if there is one, leaves to a linker. */
gpuc_status gp_cubin_list_undefined(const struct gp_image *image, char list[GP_NAMES_SIZE]);

/* fatbin.c */

gpuc_status gp_fatbins_check(struct gp_bytes fatbins, struct gp_image *image);

/* Takes the next one that is not empty off checked fatbins. */
bool gp_fatbins_next(struct gp_bytes *rest, struct gp_bytes *fatbin);

/* archive.c */

gpuc_status gp_archive_check(struct gp_image *image);

/* Replaces a thin archive, which only names its members, by one that holds them. `path` is where it lay. */
gpuc_status gp_archive_fill(const char *path, char **data, size_t *size);

#define BAD_IMAGE_UNLESS(condition, ...) CHECK(condition, GPUC_ERROR_BAD_IMAGE, __VA_ARGS__)
