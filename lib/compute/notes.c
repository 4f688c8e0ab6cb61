#include "compute/notes.h"

#include "base/object.h"

#include <elf.h>

gpuc_status gp_notes_add_signature(struct gp_notes *notes, struct gp_bytes kernel, const char *signature)
{
    char *known = gp_name_map_find_bytes(&notes->signatures, kernel);
    if (!known)
        return gp_name_map_add(&notes->signatures, kernel, signature, strlen(signature) + 1);
    if (strcmp(known, signature) != 0)
        *known = '\0';
    return GPUC_OK;
}

gpuc_status gp_notes_add_kernel(struct gp_notes *notes, struct gp_bytes kernel, const struct gp_shape *shape,
                                const struct gp_param_sizes *sizes)
{
    if (shape->block[0] || shape->max_cluster || shape->grid_of_clusters)
        TRY(gp_name_map_add(&notes->shapes, kernel, shape, sizeof *shape));
    return sizes ? gp_name_map_add(&notes->sizes, kernel, sizes, (1 + sizes->count) * sizeof *sizes->of) : GPUC_OK;
}

/* The compiler's own begin with a dot or a dollar sign. */
gpuc_status gp_notes_add_variable(struct gp_notes *notes, struct gp_bytes name, bool is_constant)
{
    bool is_of_source = name.size && *name.data != '.' && *name.data != '$';
    return is_of_source ? gp_name_map_add(&notes->variables, name, &is_constant, sizeof is_constant) : GPUC_OK;
}

static gpuc_status read_code(struct gp_notes *notes, const struct gp_image *image, char undefined[GP_NAMES_SIZE])
{
    struct gp_bytes code = image->code.bytes;
    AUTO_FREE char *copy = NULL;
    if (image->code.packing != GP_PLAIN || (!image->code_is_cubin && !memchr(code.data, '\0', code.size))) {
        TRY(gp_payload_unpack(&image->code, image->name, &copy, &code.size));
        code.data = copy;
    }
    if (GP_STARTS_WITH(code, ELFMAG) != image->code_is_cubin) /* of a format that only the driver knows */
        return GPUC_OK;
    notes->has_code = true;
    return image->code_is_cubin ? gp_cubin_read(code, image, notes, undefined) : gp_ptx_read(code.data, true, notes);
}

gpuc_status gp_notes_read(struct gp_notes *notes, const struct gp_image *image, char undefined[GP_NAMES_SIZE])
{
    if (image->ptx.bytes.size) {
        char *copy = NULL;
        TRY(gp_image_copy(image->ptx.bytes.data, image->ptx.bytes.size, image->name, &copy));
        notes->unread_ptx = image->ptx;
        notes->unread_ptx.bytes.data = copy;
    }
    TRY(gp_signatures_read(image, notes));
    return image->code.bytes.size ? read_code(notes, image, undefined) : GPUC_OK;
}

static void drop_ptx(struct gp_notes *notes)
{
    free((void *)notes->unread_ptx.bytes.data);
    notes->unread_ptx = (struct gp_payload){0};
}

gpuc_status gp_notes_read_ptx(struct gp_notes *notes, const char *image_name)
{
    const struct gp_payload *ptx = &notes->unread_ptx;
    if (!ptx->bytes.data)
        return GPUC_OK;
    AUTO_FREE char *unpacked = NULL;
    if (ptx->packing != GP_PLAIN)
        TRY(gp_payload_unpack(ptx, image_name, &unpacked, &(size_t){0}));
    TRY(gp_ptx_read(unpacked ? unpacked : ptx->bytes.data, false, notes));
    drop_ptx(notes);
    return GPUC_OK;
}

void gp_notes_clear(struct gp_notes *notes)
{
    gp_name_map_clear(&notes->shapes);
    gp_name_map_clear(&notes->sizes);
    gp_name_map_clear(&notes->signatures);
    gp_name_map_clear(&notes->variables);
    drop_ptx(notes);
    notes->has_code = notes->is_final = false;
}
