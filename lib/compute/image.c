#include "compute/image.h"

#include "memory/buffer.h"

#include <elf.h>
#include <stdio.h>
#include <string.h>

#define FATBIN_MAGIC "\x50\xed\x55\xba"

enum { FATBIN_PTX = 1, FATBIN_CUBIN = 2 };

struct fatbin_header {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t size; /* of the entries that follow */
};

struct fatbin_entry {
    uint16_t kind, version;
    uint32_t header_size;
    uint64_t size; /* of the payload that follows */
    uint32_t compressed_size, unused[2];
    uint32_t architecture;
};

static bool starts_with(const char *data, size_t size, const char *magic)
{
    return size >= strlen(magic) && memcmp(data, magic, strlen(magic)) == 0;
}

static void add_target(struct gp_image *image, const char *prefix, unsigned architecture)
{
    size_t length = strlen(image->targets);
    snprintf(image->targets + length, sizeof image->targets - length, "%s%s_%u", length ? ", " : "", prefix,
             architecture);
}

static gpuc_status check_part(uint64_t offset, uint64_t length, size_t size, const char *name, const char *part)
{
    BAD_IMAGE_UNLESS(gp_fits(offset, length, size),
                     "%s is cut short: %s needs %llu bytes at offset %llu, and there are %zu in all", name, part,
                     (unsigned long long)length, (unsigned long long)offset, size);
    return GPUC_OK;
}

static gpuc_status check_cubin(const char *data, size_t size, const char *name, unsigned *architecture)
{
    Elf64_Ehdr header;
    TRY(check_part(0, sizeof header, size, name, "the cubin's header"));
    memcpy(&header, data, sizeof header);
    BAD_IMAGE_UNLESS(
        header.e_machine == EM_CUDA,
        "%s is an object file or program for a CPU, not a cubin; build it with nvcc -cubin, -fatbin or -ptx", name);
    BAD_IMAGE_UNLESS(header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_shentsize == sizeof(Elf64_Shdr) &&
                         (!header.e_phnum || header.e_phentsize == sizeof(Elf64_Phdr)) &&
                         header.e_shstrndx < header.e_shnum,
                     "%s is a cubin with a damaged header", name);
    TRY(check_part(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr), size, name, "the cubin's section table"));
    TRY(check_part(header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr), size, name, "the cubin's segment table"));
    for (size_t i = 0; i < header.e_shnum; i++) {
        Elf64_Shdr section;
        memcpy(&section, data + header.e_shoff + i * sizeof section, sizeof section);
        /* Some of NVIDIA's own types, all above SHT_LOPROC, have a size but no bytes in the file. */
        if (section.sh_type != SHT_NULL && section.sh_type != SHT_NOBITS && section.sh_type <= SHT_LOPROC)
            TRY(check_part(section.sh_offset, section.sh_size, size, name, "a section of the cubin"));
    }
    *architecture = (header.e_ident[EI_ABIVERSION] >= 8 ? header.e_flags >> 8 : header.e_flags) & 0xff;
    return GPUC_OK;
}

static gpuc_status check_fatbin(const char *data, size_t size, const char *name, struct gp_image *image)
{
    struct fatbin_header header;
    TRY(check_part(0, sizeof header, size, name, "the fatbin's header"));
    memcpy(&header, data, sizeof header);
    BAD_IMAGE_UNLESS(header.header_size >= sizeof header && header.size, "%s is a fatbin with nothing in it", name);
    TRY(check_part(header.header_size, header.size, size, name, "the fatbin"));

    size_t end = header.header_size + header.size;
    for (size_t offset = header.header_size; offset < end;) {
        struct fatbin_entry entry;
        TRY(check_part(offset, sizeof entry, end, name, "an entry of the fatbin"));
        memcpy(&entry, data + offset, sizeof entry);
        BAD_IMAGE_UNLESS(entry.header_size >= sizeof entry && entry.compressed_size <= entry.size,
                         "%s is a fatbin with a damaged entry at offset %zu", name, offset);
        offset += entry.header_size;
        TRY(check_part(offset, entry.size, end, name, "an entry of the fatbin"));
        unsigned architecture;
        if (entry.kind == FATBIN_CUBIN && starts_with(data + offset, entry.size, ELFMAG))
            TRY(check_cubin(data + offset, entry.size, name, &architecture));
        add_target(image,
                   entry.kind == FATBIN_CUBIN ? "sm"
                   : entry.kind == FATBIN_PTX ? "compute"
                                              : "lto",
                   entry.architecture);
        offset += entry.size;
    }
    return GPUC_OK;
}

gpuc_status gp_image_check(char *data, size_t size, const char *name, struct gp_image *image)
{
    *image = (struct gp_image){.start = data};
    BAD_IMAGE_UNLESS(size, "%s is empty", name);
    if (starts_with(data, size, FATBIN_MAGIC)) {
        image->format = GP_FATBIN;
        return check_fatbin(data, size, name, image);
    }
    if (starts_with(data, size, ELFMAG)) {
        unsigned architecture;
        TRY(check_cubin(data, size, name, &architecture));
        image->format = GP_CUBIN;
        add_target(image, "sm", architecture);
        return GPUC_OK;
    }
    image->format = GP_PTX;
    TRY(gp_ptx_check(data, size, name, image));
    add_target(image, "compute", image->ptx_target);
    return GPUC_OK;
}
