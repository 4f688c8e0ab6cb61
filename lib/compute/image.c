/* Tells the formats apart. */
#include "compute/image.h"

#include "memory/buffer.h"

#include <elf.h>

#define TILE_IR_MAGIC "\x7fTileIR\0"
#define LTO_IR_MAGIC "\xed\x43\x4e\x7f" /* OptiX IR has it too */
#define BITCODE_MAGIC "BC\xc0\xde"
#define WRAPPED_BITCODE_MAGIC "\xde\xc0\x17\x0b"
#define FATBIN_WRAPPER_MAGIC "\xb1\x43\x62\x46"

gpuc_status gp_image_check_part(const struct gp_image *image, uint64_t offset, uint64_t length, size_t size,
                                const char *part)
{
    BAD_IMAGE_UNLESS(gp_fits(offset, length, size),
                     "%s is cut short: %s needs %llu bytes at offset %llu, and there are %zu in all", image->name, part,
                     (unsigned long long)length, (unsigned long long)offset, size);
    return GPUC_OK;
}

void gp_names_add(char list[GP_NAMES_SIZE], const char *item)
{
    size_t used = strlen(list), length = strnlen(item, GP_NAMES_SIZE);
    if (!length || used == GP_NAMES_SIZE - 1)
        return;
    for (const char *at = list; (at = memmem(at, list + used - at, item, length)); at++)
        if ((at == list || at[-1] == ' ') && (!at[length] || at[length] == ','))
            return;
    if (used && used + 2 < GP_NAMES_SIZE)
        used = stpcpy(list + used, ", ") - list;
    size_t room = GP_NAMES_SIZE - 1 - used;
    *(char *)mempcpy(list + used, item, length < room ? length : room) = '\0';
    if (length >= room)
        memcpy(list + GP_NAMES_SIZE - sizeof "...", "...", sizeof "...");
}

void gp_image_add_target(struct gp_image *image, struct gp_target target)
{
    gp_names_add(image->targets, gp_target_name(target).text);
    image->has_suffix |= target.suffix != 0;
    if (!gp_target_fits(target, image->architecture))
        return;
    *(target.code == GP_LTO_CODE ? &image->has_lto : &image->has_code) = true;
    image->best_suffix = gp_narrower_suffix(image->best_suffix, target.suffix);
    if (image->format == GP_PTX || image->format == GP_CUBIN)
        image->needed_suffix = target.suffix;
}

gpuc_status gp_image_check(char *data, size_t size, const char *name, int architecture, struct gp_image *image)
{
    struct gp_bytes bytes = {data, size};
    *image = (struct gp_image){.name = name, .architecture = architecture, .bytes = bytes};
    BAD_IMAGE_UNLESS(size, "%s is empty", name);
    BAD_IMAGE_UNLESS(!GP_STARTS_WITH(bytes, BITCODE_MAGIC) && !GP_STARTS_WITH(bytes, WRAPPED_BITCODE_MAGIC),
                     "%s is LLVM bitcode; compile it to PTX first, with libNVVM or llc", name);
    BAD_IMAGE_UNLESS(!GP_STARTS_WITH(bytes, FATBIN_WRAPPER_MAGIC),
                     "%s is the runtime's wrapper around a fatbin; pass the fatbin that it points to", name);
    if (GP_STARTS_WITH(bytes, ELFMAG))
        return gp_elf_check(image);
    if (GP_STARTS_WITH(bytes, GP_FATBIN_MAGIC)) {
        image->format = GP_FATBIN;
        TRY(gp_fatbins_check(bytes, image));
        BAD_IMAGE_UNLESS(*image->targets, "%s is a fatbin with nothing in it", name);
    } else if (GP_STARTS_WITH(bytes, GP_ARCHIVE_MAGIC)) {
        image->format = GP_ARCHIVE;
        TRY(gp_archive_check(image));
    } else if (GP_STARTS_WITH(bytes, GP_THIN_ARCHIVE_MAGIC)) {
        image->format = GP_ARCHIVE; /* a link fills it before it gets here */
        return gp_image_require_loadable(image);
    } else if (GP_STARTS_WITH(bytes, TILE_IR_MAGIC)) {
        image->format = GP_TILE_IR;
        image->has_code = true;
        gp_names_add(image->targets, "Tile IR");
    } else if (GP_STARTS_WITH(bytes, LTO_IR_MAGIC)) { /* only nvJitLink knows what it is for */
        image->format = GP_LTO_IR;
        image->has_lto = image->needs_lto = true;
        gp_names_add(image->targets, "LTO");
    } else {
        image->format = GP_PTX;
        TRY(gp_ptx_check(data, size, image));
    }
    return GPUC_OK;
}

gpuc_status gp_image_require_loadable(const struct gp_image *image)
{
    const char *what = image->format == GP_LTO_IR    ? "LTO IR (or OptiX IR, which only OptiX takes)"
                       : image->format == GP_OBJECT  ? "an object file for a CPU, with relocatable device code"
                       : image->format == GP_ARCHIVE ? "an archive"
                                                     : NULL;
    BAD_IMAGE_UNLESS(!what, "%s is %s, and needs linking; give it to gpuc_module_link()", image->name, what);
    return image->format == GP_TILE_IR ? gp_tile_ir_check(image) : GPUC_OK;
}

gpuc_status gp_image_visit_parts(const struct gp_image *image, gp_part_fn visit, void *data)
{
    return image->format == GP_ARCHIVE ? gp_archive_visit(image, visit, data)
           : image->fatbin_count       ? gp_fatbins_visit(image->fatbins, image, visit, data)
                                       : visit(image, data);
}
