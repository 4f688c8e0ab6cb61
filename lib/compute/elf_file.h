/* Reading a 64-bit ELF file: a cubin, or a host's object. */
#pragma once

#include "compute/image.h"

#include <elf.h>

#define GP_RELOCATABLE_SECTION "__nv_relfatbin" /* where nvcc -dc puts an object's fatbin */

struct gp_elf {
    struct gp_bytes bytes;
    Elf64_Ehdr header;
    size_t section_count;
    struct gp_bytes section_names;
};

/* Checks that the file is whole, so that the functions below cannot fail. The image gives errors its name. */
gpuc_status gp_elf_open(struct gp_bytes bytes, const struct gp_image *image, struct gp_elf *elf);

/* The file lacks one byte, which can only have been a zero. */
bool gp_elf_lacks_last_zero(struct gp_bytes bytes);

/* Zeroed if there is no such section. */
Elf64_Shdr gp_elf_section(const struct gp_elf *elf, size_t index);

/* Empty if the section has no bytes in the file. */
struct gp_bytes gp_elf_contents(const struct gp_elf *elf, Elf64_Shdr section);

/* A section as a table of strings, and one of those: "" if the offset is outside. */
struct gp_bytes gp_elf_strings(const struct gp_elf *elf, size_t index);
const char *gp_elf_string(struct gp_bytes strings, size_t offset);

/* The contents of the first section of that name. Its data is null if there is none. */
struct gp_bytes gp_elf_find(const struct gp_elf *elf, const char *name);

/* cubin.c */

struct gp_target gp_cubin_target(const struct gp_elf *elf);

/* Fills in an image that has only its name and architecture. */
void gp_cubin_describe(const struct gp_elf *elf, struct gp_image *image);
