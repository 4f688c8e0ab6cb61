/* The checks that stand between a module's bytes and the driver, and all that is read from an image after them. */
#include "compute/notes.h"

#include "compute/spelling.h"
#include "fuzz.h"

static bool is_inside(struct gp_bytes part, const char *data, size_t size)
{
    return !part.size || (part.data >= data && part.size <= size && (size_t)(part.data - data) <= size - part.size);
}

static gpuc_status read_part(const struct gp_image *part, void *notes)
{
    char undefined[GP_NAMES_SIZE] = "";
    TRY(gp_notes_read(notes, part, undefined));
    return gp_notes_read_ptx(notes, part->name);
}

static void read_on(const struct gp_image *image, const char *data, size_t size)
{
    /* PTX, and a cubin that lacks its last zero, take in the NUL that follows. */
    MUST(image->bytes.size && is_inside(image->bytes, data, size + 1) && is_inside(image->code.bytes, data, size + 1));
    MUST(is_inside(image->ptx.bytes, data, size) && is_inside(image->signatures, data, size));
    size_t count = 0;
    for (struct gp_bytes rest = image->fatbins, fatbin; gp_fatbins_next(&rest, &fatbin); count++)
        MUST(is_inside(fatbin, data, size));
    MUST(count <= image->fatbin_count);

    gp_image_require_loadable(image);
    struct gp_notes notes = {0};
    gpuc_status status = gp_image_visit_parts(image, read_part, &notes);
    MUST(!status || status == GPUC_ERROR_BAD_IMAGE);
    gp_notes_clear(&notes);
}

/* A thin archive names files. Whatever the input names, they are looked for under a path that cannot exist. */
static bool names_only_relative_paths(const char *data, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (data[i] == '/' && i + 1 < size && data[i + 1] != '\n' && !strchr("/ 0123456789", data[i + 1]))
            return false;
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *copy, *key = NULL;
    struct gp_image image;
    MUST(!gp_image_copy(data, size, "the input", &copy));
    /* Any text may be given as a kernel's name. */
    MUST(!gp_spelling_key(copy, &key) && (gp_spelling_abbreviates(key, key) || !*key));
    free(key);
    gpuc_status status = GPUC_OK;
    if (GP_STARTS_WITH(((struct gp_bytes){copy, size}), GP_THIN_ARCHIVE_MAGIC) && names_only_relative_paths(copy, size))
        status = gp_archive_fill("/dev/null/input.a", &copy, &size);
    if (!status) {
        status = gp_image_check(copy, size, "the input", size % 2 ? 100 : 90, &image);
        MUST(!status || status == GPUC_ERROR_BAD_IMAGE);
    }
    if (!status)
        read_on(&image, copy, size);
    free(copy);
    return 0;
}
