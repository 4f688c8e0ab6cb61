/* A fatbin holds the same code for several targets. Sections of objects and programs hold several fatbins. */
#include "compute/elf_file.h"

#include <stdlib.h>

enum { KIND_PTX = 1, KIND_CUBIN = 2, KIND_LTO = 8 };
enum { FLAGS_COMPRESSED = 0xf000, FLAG_SPECIFIC = 1 << 20, FLAG_FAMILY = 1 << 21 };

struct header {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t size; /* of the entries that follow */
};

struct entry {
    uint16_t kind, version;
    uint32_t header_size;
    uint64_t size; /* of the payload that follows */
    uint32_t compressed_size, unused[2];
    uint32_t architecture;
    uint32_t name_offset, name_size;
    uint64_t flags;
};

/* The entry of one kind that suits the device best. */
struct choice {
    int rank; /* 0 if there is none */
    int architecture;
    struct gp_bytes payload; /* empty if it is compressed, or another is as good */
};

struct contents {
    struct choice best[GP_LTO_CODE + 1];
    bool has_unknown_kind;
};

static void consider(struct choice *best, struct gp_target target, struct gp_bytes payload)
{
    int rank = 3 * target.architecture + (target.suffix == 'a' ? 3 : target.suffix ? 2 : 1);
    if (rank >= best->rank)
        *best = (struct choice){rank, target.architecture, rank > best->rank ? payload : (struct gp_bytes){0}};
}

static gpuc_status check_entry(const struct entry *entry, struct gp_bytes payload, struct gp_image *image,
                               struct contents *contents)
{
    if (entry->kind != KIND_PTX && entry->kind != KIND_CUBIN && entry->kind != KIND_LTO) {
        gp_names_add(image->targets, "code of another kind");
        image->has_code = contents->has_unknown_kind = true;
        return GPUC_OK;
    }
    struct gp_target target = {
        .code = entry->kind == KIND_CUBIN ? GP_MACHINE_CODE
                : entry->kind == KIND_PTX ? GP_PTX_CODE
                                          : GP_LTO_CODE,
        .architecture = (uint16_t)entry->architecture,
        .suffix = entry->flags & FLAG_SPECIFIC ? 'a'
                  : entry->flags & FLAG_FAMILY ? 'f'
                                               : 0,
    };
    gp_image_add_target(image, target);
    bool fits = gp_target_fits(target, image->architecture), is_elf = GP_STARTS_WITH(payload, ELFMAG);
    if (entry->kind == KIND_CUBIN && is_elf) {
        struct gp_elf elf;
        TRY(gp_elf_open(payload, image, &elf));
        image->is_final |= fits && elf.header.e_type == ET_EXEC;
    }
    bool is_plain = !entry->compressed_size && !(entry->flags & FLAGS_COMPRESSED);
    if (fits)
        consider(&contents->best[target.code], target,
                 is_plain && is_elf == (entry->kind == KIND_CUBIN) ? payload : (struct gp_bytes){0});
    return GPUC_OK;
}

static gpuc_status check_entries(struct gp_bytes fatbin, size_t offset, struct gp_image *image,
                                 struct contents *contents)
{
    while (offset < fatbin.size) {
        struct entry entry;
        TRY(gp_image_check_part(image, offset, sizeof entry, fatbin.size, "an entry of the fatbin"));
        memcpy(&entry, fatbin.data + offset, sizeof entry);
        BAD_IMAGE_UNLESS(entry.header_size >= sizeof entry && entry.compressed_size <= entry.size,
                         "%s has a fatbin with a damaged entry at offset %zu", image->name, offset);
        offset += entry.header_size;
        TRY(gp_image_check_part(image, offset, entry.size, fatbin.size, "an entry of the fatbin"));
        TRY(check_entry(&entry, (struct gp_bytes){fatbin.data + offset, entry.size}, image, contents));
        offset += entry.size;
    }
    return GPUC_OK;
}

/* Between a cubin for an earlier device of the family and PTX for another, only the driver knows. */
static struct gp_bytes choose(const struct contents *contents, int architecture)
{
    const struct choice *cubin = &contents->best[GP_MACHINE_CODE], *ptx = &contents->best[GP_PTX_CODE];
    const char *forced = getenv("CUDA_FORCE_PTX_JIT");
    if (contents->has_unknown_kind)
        return (struct gp_bytes){0};
    if (!cubin->rank || (forced && *forced == '1'))
        return ptx->payload;
    bool is_clear = cubin->architecture == architecture || !ptx->rank || ptx->architecture == cubin->architecture;
    return is_clear ? cubin->payload : (struct gp_bytes){0};
}

/* Skips the padding before the next fatbin. The driver ignores whatever else may follow one. */
static bool find_next(struct gp_bytes *rest)
{
    while (rest->size && !*rest->data)
        *rest = gp_bytes_from(*rest, 1);
    return GP_STARTS_WITH(*rest, GP_FATBIN_MAGIC);
}

gpuc_status gp_fatbins_check(struct gp_bytes fatbins, struct gp_image *image)
{
    image->fatbins = fatbins;
    for (struct gp_bytes rest = fatbins; find_next(&rest);) {
        struct header header;
        TRY(gp_image_check_part(image, 0, sizeof header, rest.size, "the fatbin's header"));
        memcpy(&header, rest.data, sizeof header);
        BAD_IMAGE_UNLESS(header.header_size >= sizeof header, "%s has a fatbin with a damaged header", image->name);
        TRY(gp_image_check_part(image, header.header_size, header.size, rest.size, "the fatbin"));
        struct gp_bytes fatbin = {rest.data, header.header_size + header.size};
        struct contents contents = {0};
        TRY(check_entries(fatbin, header.header_size, image, &contents));
        const struct choice *best = contents.best;
        image->needs_lto |= best[GP_LTO_CODE].rank && !best[GP_MACHINE_CODE].rank && !best[GP_PTX_CODE].rank;
        if (!image->fatbin_count++ && image->format == GP_FATBIN) {
            image->readable = choose(&contents, image->architecture);
            image->ptx = best[GP_PTX_CODE].payload;
        }
        rest = gp_bytes_from(rest, fatbin.size);
    }
    return GPUC_OK;
}

bool gp_fatbins_next(struct gp_bytes *rest, struct gp_bytes *fatbin)
{
    struct header header = {0};
    while (!header.size && find_next(rest)) {
        memcpy(&header, rest->data, sizeof header);
        *fatbin = (struct gp_bytes){rest->data, header.header_size + header.size};
        *rest = gp_bytes_from(*rest, fatbin->size);
    }
    return header.size;
}
