/* Host objects and archives of them, as inputs of the linker. */
#include "module.h"

#include <ar.h>
#include <elf.h>

static bool is_within(uint64_t offset, uint64_t length, size_t size)
{
    return offset <= size && length <= size - offset;
}

static bool read_section(const char *object, size_t size, const Elf64_Ehdr *header, unsigned index, Elf64_Shdr *section)
{
    if (!is_within(header->e_shoff, (index + 1) * sizeof *section, size))
        return false;
    memcpy(section, object + header->e_shoff + index * sizeof *section, sizeof *section);
    return section->sh_type == SHT_NOBITS || is_within(section->sh_offset, section->sh_size, size);
}

/* There are several after `ld -r`. */
static CUresult add_fatbins(struct sources *sources, const char *bytes, size_t size, const char *name,
                            struct jit_log log)
{
    struct {
        uint32_t magic, version;
        uint64_t size;
    } header;
    for (size_t at = 0; is_within(at, sizeof header, size); at = ptx_align_up(at + sizeof header + header.size, 8)) {
        memcpy(&header, bytes + at, sizeof header);
        if (header.magic != 0xba55ed50)
            return sim_refuse_image(log, CUDA_ERROR_INVALID_IMAGE, "%s has a damaged fatbin", name);
        TRY(sim_add_sized_image(sources, bytes + at, size - at, name, log));
    }
    return CUDA_SUCCESS;
}

/* nvcc -dc puts the fatbin into a section of this name. An object without one adds nothing. */
CUresult sim_add_object(struct sources *sources, const char *object, size_t size, const char *name, struct jit_log log)
{
    static const char wanted[] = "__nv_relfatbin";
    Elf64_Ehdr header;
    Elf64_Shdr names, section;
    bool is_whole = size >= sizeof header && memcmp(memcpy(&header, object, sizeof header), ELFMAG, SELFMAG) == 0 &&
                    read_section(object, size, &header, header.e_shstrndx, &names) && names.sh_type == SHT_STRTAB;
    for (unsigned i = 0; is_whole && i < header.e_shnum; i++) {
        is_whole = read_section(object, size, &header, i, &section);
        if (is_whole && section.sh_type == SHT_PROGBITS && is_within(section.sh_name, sizeof wanted, names.sh_size) &&
            memcmp(object + names.sh_offset + section.sh_name, wanted, sizeof wanted) == 0)
            return add_fatbins(sources, object + section.sh_offset, section.sh_size, name, log);
    }
    return is_whole ? CUDA_SUCCESS
                    : sim_refuse_image(log, CUDA_ERROR_INVALID_IMAGE, "%s is no object, or is cut short", name);
}

/* Every member is linked, needed or not. For libcudadevrt, device_runtime.c stands in. */
CUresult sim_add_archive(struct sources *sources, const char *archive, size_t size, const char *name,
                         struct jit_log log)
{
    if (size < SARMAG || memcmp(archive, ARMAG, SARMAG) != 0)
        return sim_refuse_image(log, CUDA_ERROR_INVALID_IMAGE, "%s is no archive", name);
    if (memmem(archive, size, "cuda_device_runtime.o/", strlen("cuda_device_runtime.o/")))
        return CUDA_SUCCESS;
    for (size_t at = SARMAG, length; is_within(at, sizeof(struct ar_hdr), size); at += length + length % 2) {
        const struct ar_hdr *member = (const void *)(archive + at);
        char digits[sizeof member->ar_size + 1] = "";
        length = strtoull(memcpy(digits, member->ar_size, sizeof member->ar_size), NULL, 10);
        at += sizeof *member;
        if (!is_within(at, length, size))
            return sim_refuse_image(log, CUDA_ERROR_INVALID_IMAGE, "%s is cut short", name);
        if (length >= SELFMAG && memcmp(archive + at, ELFMAG, SELFMAG) == 0)
            TRY(sim_add_object(sources, archive + at, length, name, log));
    }
    return CUDA_SUCCESS;
}
