/* A fatbin holds the same code for several targets. Sections of objects and programs hold several fatbins. */
#include "compute/elf_file.h"

#include <stdlib.h>

enum { KIND_PTX = 1, KIND_CUBIN = 2, KIND_LTO = 8 };
enum { FLAGS_COMPRESSED = 0xf000, FLAG_LZ4 = 0x2000, FLAG_ZSTD = 0x8000 };
enum { FLAG_SPECIFIC = 1 << 20, FLAG_FAMILY = 1 << 21 };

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
    uint64_t obfuscation_key;
    uint64_t unpacked_size;
};

/* The entry of one kind that suits the device best. */
struct choice {
    int rank; /* 0 if there is none */
    int architecture;
    struct gp_payload payload; /* empty if only the driver can read it, or another is as good */
};

struct contents {
    struct choice best[GP_LTO_CODE + 1];
    struct gp_payload any_ptx; /* one that fits, if any does. A kernel has the same parameters on all architectures */
    char widest_suffix;        /* of the entries that fit */
    bool any_fits, has_unknown_kind;
};

static void consider(struct contents *contents, struct gp_target target, struct gp_payload payload)
{
    struct choice *best = &contents->best[target.code];
    int rank = 3 * target.architecture + (target.suffix == 'a' ? 3 : target.suffix ? 2 : 1);
    if (rank >= best->rank && target.code == GP_PTX_CODE && payload.bytes.size)
        contents->any_ptx = payload;
    if (rank > best->rank)
        *best = (struct choice){rank, target.architecture, payload};
    else if (rank == best->rank)
        best->payload.bytes.size = 0;
    if (!contents->any_fits || gp_narrower_suffix(contents->widest_suffix, target.suffix) != target.suffix)
        contents->widest_suffix = target.suffix;
    contents->any_fits = true;
}

static struct gp_payload payload_of(const struct entry *entry, struct gp_bytes bytes)
{
    uint64_t packing = entry->flags & FLAGS_COMPRESSED;
    if (!entry->compressed_size && !packing && !entry->obfuscation_key)
        return (struct gp_payload){.bytes = bytes};
    if (entry->obfuscation_key || (packing != FLAG_LZ4 && packing != FLAG_ZSTD))
        return (struct gp_payload){0};
    return (struct gp_payload){
        {bytes.data, entry->compressed_size}, packing == FLAG_LZ4 ? GP_LZ4 : GP_ZSTD, entry->unpacked_size};
}

static gpuc_status check_entry(const struct entry *entry, struct gp_bytes bytes, struct gp_image *image,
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
    bool fits = gp_target_fits(target, image->architecture);
    struct gp_payload payload = payload_of(entry, bytes);
    if (target.code != GP_LTO_CODE) /* which NVIDIA's tools encode further */
        TRY(gp_payload_check(&payload, image->name));
    if (entry->kind == KIND_CUBIN && GP_STARTS_WITH(bytes, ELFMAG)) {
        struct gp_elf elf;
        TRY(gp_elf_open(bytes, image, &elf));
        image->is_final |= fits && elf.header.e_type == ET_EXEC;
    }
    if (fits)
        consider(contents, target, payload);
    else if (target.code == GP_PTX_CODE && !contents->any_ptx.bytes.size)
        contents->any_ptx = payload;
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
static void choose(const struct contents *contents, struct gp_image *image)
{
    const struct choice *cubin = &contents->best[GP_MACHINE_CODE], *ptx = &contents->best[GP_PTX_CODE];
    const char *forced = getenv("CUDA_FORCE_PTX_JIT");
    image->code_is_cubin = cubin->rank && !(forced && *forced == '1');
    bool is_clear = !image->code_is_cubin || cubin->architecture == image->architecture || !ptx->rank ||
                    ptx->architecture == cubin->architecture;
    if (is_clear && !contents->has_unknown_kind)
        image->code = image->code_is_cubin ? cubin->payload : ptx->payload;
    if (image->code_is_cubin || (!image->code.bytes.size && contents->any_fits))
        image->ptx = contents->any_ptx;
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
        image->needed_suffix = gp_narrower_suffix(image->needed_suffix, contents.widest_suffix);
        if (!image->fatbin_count++ && image->format == GP_FATBIN)
            choose(&contents, image);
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

gpuc_status gp_fatbins_visit(struct gp_bytes fatbins, const struct gp_image *image, gp_part_fn visit, void *data)
{
    for (struct gp_bytes fatbin; gp_fatbins_next(&fatbins, &fatbin);) {
        struct gp_image part = {
            .name = image->name, .architecture = image->architecture, .format = GP_FATBIN, .bytes = fatbin};
        TRY(gp_fatbins_check(fatbin, &part));
        TRY(visit(&part, data));
    }
    return GPUC_OK;
}
