/*
 * A cubin has no types, so one that we compile or link gets its kernels' signatures behind it, where no reader of ELF
 * looks: GP_SIGNATURES_MAGIC, a symbol and a signature for each kernel, and a dot. Each of the latter ends in a
 * NUL. Programs store these cubins, so the format can change only with its magic.
 */
#include "base/object.h"
#include "compute/notes.h"

#include <elf.h>

#define END "."

gpuc_status gp_signatures_append(char **cubin, size_t *size, struct gp_notes *from)
{
    struct gp_image image = {.name = "the new cubin", .bytes = {*cubin, *size}};
    GP_CLEANUP(gp_notes_clear) struct gp_notes own = {0};
    AUTO_FREE const char **kernels = NULL;
    size_t count = 0, room = *size + sizeof GP_SIGNATURES_MAGIC + sizeof END;
    if (!GP_STARTS_WITH(image.bytes, ELFMAG))
        return GPUC_OK;
    TRY(gp_cubin_read(image.bytes, &image, &own, NULL));
    TRY(gp_name_map_list(&own.sizes, &kernels, &count));
    for (size_t i = 0; i < count; i++)
        room += strlen(kernels[i]) + strlen(gp_name_map_find(&from->signatures, kernels[i]) ?: "") + 2;
    char *longer;
    ALLOCATE(longer, room);
    char *end = stpcpy(mempcpy(longer, *cubin, *size), GP_SIGNATURES_MAGIC);
    for (size_t i = 0; i < count; i++) {
        const char *signature = gp_name_map_find(&from->signatures, kernels[i]);
        if (signature && *signature)
            end = stpcpy(stpcpy(end, kernels[i]) + 1, signature) + 1;
    }
    free(*cubin);
    *cubin = longer;
    *size = stpcpy(end, END) + 1 - longer;
    return GPUC_OK;
}

/* A NUL follows the image, and stands in for a last one that a cache has dropped. */
gpuc_status gp_signatures_read(const struct gp_image *image, struct gp_notes *notes)
{
    if (!image->signatures.size)
        return GPUC_OK;
    const char *end = image->signatures.data + image->signatures.size;
    for (const char *kernel = image->signatures.data + strlen(GP_SIGNATURES_MAGIC); strcmp(kernel, END) != 0;) {
        size_t length = strlen(kernel);
        const char *signature = kernel + length + (kernel + length < end), *next = signature + strlen(signature) + 1;
        BAD_IMAGE_UNLESS(next <= end, "%s is cut short, in the signatures that follow the cubin", image->name);
        TRY(gp_notes_add_signature(notes, (struct gp_bytes){kernel, length}, signature));
        kernel = next;
    }
    return GPUC_OK;
}
