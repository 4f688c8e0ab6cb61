#include "module.h"

#include <elf.h>
#include <stdio.h>

static void copy_name(char *to, const char *from, size_t length)
{
    if (length >= MAX_NAME)
        sim_undefined("a name is too long for the simulator");
    memcpy(to, from, length);
}

static CUfunction add_kernel(CUmodule module, const char *name, size_t length)
{
    if (module->kernel_count == MAX_KERNELS)
        sim_undefined("a module has too many kernels for the simulator");
    CUfunction kernel = &module->kernels[module->kernel_count++];
    kernel->module = module;
    kernel->max_threads = 1024;
    kernel->shared_size = 48 * 1024;
    kernel->carve_out = -1;
    copy_name(kernel->name, name, length);
    return kernel;
}

static void set_param(CUfunction kernel, int index, size_t size)
{
    if (index >= MAX_PARAMS)
        sim_undefined("a kernel has too many parameters for the simulator");
    kernel->param_sizes[index] = size;
    kernel->param_count = index < kernel->param_count ? kernel->param_count : index + 1;
}

/* The compiler also makes variables of its own, for string literals and the like. */
static void add_variable(CUmodule module, const char *name, size_t length)
{
    if (module->variable_count == MAX_VARIABLES)
        sim_undefined("a module has too many variables for the simulator");
    struct variable variable = {0};
    copy_name(variable.name, name, length);
    if ((variable.host = sim_host_symbol(variable.name)))
        module->variables[module->variable_count++] = variable;
}

static long number_after(const char *text, const char *word)
{
    const char *found = strstr(text, word);
    return found ? strtol(found + strlen(word), NULL, 10) : 0;
}

/* Of a declaration such as ".param .align 8 .b8 name[16]": the size, and the name. */
static size_t read_declaration(const char *text, const char **name, size_t *length)
{
    size_t size = 0;
    for (text += strspn(text, " \t"); *text == '.' || (*text >= '0' && *text <= '9'); text += strspn(text, " \t")) {
        if (*text == '.' && strchr("bsuf", text[1]) && strtol(text + 2, NULL, 10))
            size = strtol(text + 2, NULL, 10) / 8;
        text += strcspn(text, " \t");
    }
    *name = text;
    *length = strcspn(text, " [,;)\r\n");
    return text[*length] == '[' ? size * strtol(text + *length + 1, NULL, 10) : size;
}

static void read_entry(CUmodule module, const char *text)
{
    CUfunction kernel = add_kernel(module, text, strcspn(text, "( \r\n"));
    const char *end = strchr(text, ')'), *body = strchr(text, '{'), *bound = strstr(text, ".maxntid"), *name;
    size_t length;
    while ((text = strstr(text + 1, ".param ")) && text < end)
        set_param(kernel, kernel->param_count, read_declaration(text, &name, &length));
    if (bound && bound < body)
        kernel->max_threads = (int)number_after(bound, ".maxntid");
}

static CUresult read_ptx(const char *text, CUmodule module, char *log, size_t log_size)
{
    const char *version = strstr(text, ".version ");
    CHECK(version && *text != '\xef', CUDA_ERROR_INVALID_IMAGE);
    int line = 1;
    for (const char *at = text; *at; line += *at++ == '\n')
        if (*at & 0x80) {
            snprintf(log, log_size, "non-ASCII character on line %d", line);
            return CUDA_ERROR_INVALID_PTX;
        }
    /* PTX 8.4 came with CUDA 12.4. */
    CHECK(1000 * (number_after(version, " ") + 4) + 10 * number_after(version + 1, ".") <= sim_version,
          CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
    CHECK(number_after(version, ".target sm_") <= SIM_ARCHITECTURE, CUDA_ERROR_INVALID_PTX);

    for (const char *at = text; (at = strstr(at, ".entry ")); at++)
        read_entry(module, at + strlen(".entry "));
    for (const char *at = text; (at = strchr(at, '\n')); at++)
        if (strncmp(at, "\n.global ", 9) == 0 || strncmp(at, "\n.const ", 8) == 0) {
            const char *name;
            size_t length;
            read_declaration(at + 1, &name, &length);
            add_variable(module, name, length);
        }
    return CUDA_SUCCESS;
}

static uint64_t read_bytes(const char *at, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, at, size);
    return value;
}

/* A kernel's section is a list of records: format, attribute, and two bytes of value or of length. */
static void read_kernel_info(CUfunction kernel, const char *at, const char *end)
{
    enum { HAS_LENGTH = 4, MAX_THREADS = 0x05, PARAM_INFO = 0x17 };
    for (; at < end; at += 4 + (at[0] == HAS_LENGTH ? read_bytes(at + 2, 2) : 0))
        if (at[1] == PARAM_INFO)
            set_param(kernel, (int)read_bytes(at + 8, 2), read_bytes(at + 12, 4) >> 18);
        else if (at[1] == MAX_THREADS)
            kernel->max_threads = (int)read_bytes(at + 4, 4);
}

static CUresult read_cubin(const char *image, CUmodule module)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)image;
    const Elf64_Shdr *sections = (const Elf64_Shdr *)(image + header->e_shoff);
    CHECK(((header->e_flags >> (header->e_ident[EI_ABIVERSION] >= 8 ? 8 : 0)) & 0xff) == SIM_ARCHITECTURE,
          CUDA_ERROR_NO_BINARY_FOR_GPU);
    for (const Elf64_Shdr *section = sections; section < sections + header->e_shnum; section++) {
        const char *name = image + sections[header->e_shstrndx].sh_offset + section->sh_name;
        const char *start = image + section->sh_offset, *end = start + section->sh_size;
        if (strncmp(name, ".nv.info.", 9) == 0)
            read_kernel_info(add_kernel(module, name + 9, strlen(name + 9)), start, end);
        for (const Elf64_Sym *symbol = (const Elf64_Sym *)start;
             section->sh_type == SHT_SYMTAB && (const char *)symbol < end; symbol++)
            if (ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT) {
                name = image + sections[section->sh_link].sh_offset + symbol->st_name;
                add_variable(module, name, strlen(name));
            }
    }
    return CUDA_SUCCESS;
}

CUresult sim_read_image(const char *image, CUmodule module, char *log, size_t log_size)
{
    if (strcmp(image, LINKED_MAGIC) == 0) {
        for (image += sizeof LINKED_MAGIC; read_bytes(image, 8); image += 8 + (read_bytes(image, 8) + 7) / 8 * 8)
            TRY(sim_read_image(image + 8, module, log, log_size));
        return CUDA_SUCCESS;
    }
    if (strncmp(image, ELFMAG, SELFMAG) == 0)
        return read_cubin(image, module);
    if (strncmp(image, "\x50\xed\x55\xba", 4) != 0)
        return read_ptx(image, module, log, log_size);

    const char *entry = image + read_bytes(image + 6, 2), *end = entry + read_bytes(image + 8, 8);
    for (; entry < end; entry += read_bytes(entry + 4, 4) + read_bytes(entry + 8, 8))
        if (entry[0] == 2 && read_bytes(entry + 28, 4) == SIM_ARCHITECTURE && !read_bytes(entry + 16, 4))
            return read_cubin(entry + read_bytes(entry + 4, 4), module);
        else if (read_bytes(entry + 28, 4) <= SIM_ARCHITECTURE && entry[0] == 1)
            sim_undefined("of a fatbin, only an uncompressed cubin that comes before the PTX is modelled");
    return CUDA_ERROR_NO_BINARY_FOR_GPU;
}
