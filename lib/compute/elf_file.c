#include "compute/elf_file.h"

#include "memory/buffer.h"

enum { SHT_CUDA_COMPAT = SHT_LOPROC + 0x86 };

/* Some of NVIDIA's own types, all above SHT_LOPROC, have a size but no bytes in the file. */
static bool has_bytes(Elf64_Shdr section)
{
    return section.sh_size && section.sh_type != SHT_NULL && section.sh_type != SHT_NOBITS &&
           (section.sh_type <= SHT_LOPROC || section.sh_type == SHT_CUDA_COMPAT);
}

Elf64_Shdr gp_elf_section(const struct gp_elf *elf, size_t index)
{
    Elf64_Shdr section = {0};
    if (index < elf->section_count)
        memcpy(&section, elf->bytes.data + elf->header.e_shoff + index * sizeof section, sizeof section);
    return section;
}

struct gp_bytes gp_elf_contents(const struct gp_elf *elf, Elf64_Shdr section)
{
    return has_bytes(section) ? (struct gp_bytes){elf->bytes.data + section.sh_offset, section.sh_size}
                              : (struct gp_bytes){elf->bytes.data, 0};
}

struct gp_bytes gp_elf_strings(const struct gp_elf *elf, size_t index)
{
    struct gp_bytes strings = gp_elf_contents(elf, gp_elf_section(elf, index));
    while (strings.size && strings.data[strings.size - 1])
        strings.size--;
    return strings;
}

const char *gp_elf_string(struct gp_bytes strings, size_t offset)
{
    return offset < strings.size ? strings.data + offset : "";
}

struct gp_bytes gp_elf_find(const struct gp_elf *elf, const char *name)
{
    for (size_t i = 0; i < elf->section_count; i++) {
        Elf64_Shdr section = gp_elf_section(elf, i);
        if (strcmp(gp_elf_string(elf->section_names, section.sh_name), name) == 0)
            return gp_elf_contents(elf, section);
    }
    return (struct gp_bytes){0};
}

/* With 65,280 sections or more, their count and the index of their names are in the first one. */
static gpuc_status check_tables(struct gp_elf *elf, const struct gp_image *image, size_t *names)
{
    const Elf64_Ehdr *header = &elf->header;
    size_t size = elf->bytes.size;
    TRY(gp_image_check_part(image, header->e_shoff, sizeof(Elf64_Shdr), size, "the section table"));
    elf->section_count = 1;
    Elf64_Shdr first = gp_elf_section(elf, 0);
    elf->section_count = header->e_shnum ? header->e_shnum : first.sh_size;
    *names = header->e_shstrndx == SHN_XINDEX ? first.sh_link : header->e_shstrndx;
    BAD_IMAGE_UNLESS(*names && *names < elf->section_count && elf->section_count <= UINT32_MAX,
                     "%s has a damaged ELF header: it counts %zu sections, with their names in number %zu", image->name,
                     elf->section_count, *names);
    TRY(gp_image_check_part(image, header->e_shoff, elf->section_count * sizeof first, size, "the section table"));
    /* The driver goes to the segment table even if that is empty. */
    size_t segment_size = header->e_phentsize > sizeof(Elf64_Phdr) ? header->e_phentsize : sizeof(Elf64_Phdr);
    return gp_image_check_part(image, header->e_phoff, header->e_phnum * segment_size, size, "the segment table");
}

gpuc_status gp_elf_open(struct gp_bytes bytes, const struct gp_image *image, struct gp_elf *elf)
{
    *elf = (struct gp_elf){.bytes = bytes};
    TRY(gp_image_check_part(image, 0, sizeof elf->header, bytes.size, "the ELF header"));
    memcpy(&elf->header, bytes.data, sizeof elf->header);
    BAD_IMAGE_UNLESS(elf->header.e_ident[EI_CLASS] == ELFCLASS64 && elf->header.e_shentsize == sizeof(Elf64_Shdr),
                     "%s has a damaged ELF header, or is for a 32-bit machine", image->name);
    size_t names;
    TRY(check_tables(elf, image, &names));
    uint64_t names_size = gp_elf_section(elf, names).sh_size;
    for (size_t i = 0; i < elf->section_count; i++) {
        Elf64_Shdr section = gp_elf_section(elf, i);
        if (has_bytes(section))
            TRY(gp_image_check_part(image, section.sh_offset, section.sh_size, bytes.size, "a section"));
        BAD_IMAGE_UNLESS(section.sh_type == SHT_NULL || section.sh_name < names_size,
                         "%s is damaged: the name of section %zu lies outside the table of names", image->name, i);
    }
    elf->section_names = gp_elf_strings(elf, names);
    return GPUC_OK;
}

/* Either table ends in the top byte of a small number: an alignment, or the size of an entry. */
bool gp_elf_lacks_last_zero(struct gp_bytes bytes)
{
    Elf64_Ehdr header;
    Elf64_Shdr first;
    if (bytes.size < sizeof header)
        return false;
    memcpy(&header, bytes.data, sizeof header);
    if (!gp_fits(header.e_shoff, sizeof first, bytes.size))
        return false;
    memcpy(&first, bytes.data + header.e_shoff, sizeof first);
    uint64_t sections = header.e_shnum ? header.e_shnum : first.sh_size;
    return header.e_shoff + sections * sizeof first == bytes.size + 1 ||
           (header.e_phnum && header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr) == bytes.size + 1);
}
