/* Finds the PTX in an image: a text, a fatbin, or a cubin that was built with line information. */
#include "module.h"

#include <elf.h>
#include <lz4.h>
#include <stdarg.h>
#include <stdio.h>
#include <zstd.h>

/* The linker's output looks like PTX, since callers may check that. Each input follows a line with its name. */
#define LINK_HEADER ".version 7.0\n.target sm_70\n.address_size 64"
#define LINK_MARK "\n.pragma \"gpuc-sim input: "

enum { MAX_TEXT_SIZE = INT32_MAX };

CUresult sim_read_jit_options(unsigned count, const CUjit_option *options, void **values, struct jit_log *log)
{
    struct jit_log info = {0};
    VALID(!count || (options && values));
    for (unsigned i = 0; i < count; i++) {
        VALID(options[i] < CU_JIT_NUM_OPTIONS);
        CHECK(options[i] != CU_JIT_GLOBAL_SYMBOL_COUNT || !values[i], sim_unmodelled("CU_JIT_GLOBAL_SYMBOL_NAMES"));
        if (options[i] == CU_JIT_ERROR_LOG_BUFFER || options[i] == CU_JIT_INFO_LOG_BUFFER)
            (options[i] == CU_JIT_ERROR_LOG_BUFFER ? log : &info)->text = values[i];
        if (options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES || options[i] == CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES)
            (options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES ? log : &info)->size = (unsigned)(uintptr_t)values[i];
        if (options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)
            log->length = &values[i];
        if (options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES || options[i] == CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES ||
            options[i] == CU_JIT_WALL_TIME) /* which is a float in place of the pointer */
            values[i] = NULL;
    }
    if (log->text && log->size)
        *log->text = 0;
    if (info.text && info.size)
        *info.text = 0;
    return CUDA_SUCCESS;
}

CUresult sim_refuse_image(struct jit_log log, CUresult result, const char *format, ...)
{
    char text[PTX_LOG_SIZE];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    if (!log.text || !log.size) {
        sim_report("%s", text);
        return result;
    }
    snprintf(log.text, log.size, "%s", text);
    if (log.length)
        *log.length = sim_pointer(strlen(log.text));
    return result;
}

/* Images can be large, so this and the other allocations of their size may fail, and give null. */
static char *copy_text(const char *text, size_t length)
{
    char *copy = calloc(length + 1, 1);
    return copy ? memcpy(copy, text, length) : NULL;
}

/* Takes over the text, which may be null for lack of memory. */
static CUresult add_source(struct sources *sources, struct ptx_text name, char *text, bool is_compiled)
{
    CHECK(text, CUDA_ERROR_OUT_OF_MEMORY);
    char *own_name = memcpy(ptx_zeroed(name.length + 1, 1), name.start, name.length);
    PTX_APPEND(sources->list, sources->count, (struct source){own_name, text, is_compiled});
    return CUDA_SUCCESS;
}

void sim_free_sources(struct sources *sources)
{
    while (sources->count) {
        free(sources->list[--sources->count].name);
        free(sources->list[sources->count].text);
    }
    free(sources->list);
    sources->list = NULL;
}

char *sim_join_sources(const struct sources *sources)
{
    size_t size = sizeof LINK_HEADER;
    for (size_t i = 0; i < sources->count; i++)
        size += sizeof(LINK_MARK "\";\n") + strlen(sources->list[i].name) + strlen(sources->list[i].text);
    char *joined = malloc(size);
    if (!joined)
        return NULL;
    char *end = stpcpy(joined, LINK_HEADER);
    for (size_t i = 0; i < sources->count; i++) {
        const struct source *it = &sources->list[i];
        end = stpcpy(end, LINK_MARK);
        for (const char *at = it->name; *at; at++)
            *end++ = *at >= ' ' && *at <= '~' && *at != '"' && *at != '\\' ? *at : '?';
        end = stpcpy(stpcpy(end, "\";\n"), it->text);
    }
    return joined;
}

static CUresult split_linked(struct sources *sources, const char *text)
{
    while (*text) {
        const char *name = text + strlen(LINK_MARK), *start = strchrnul(name, '\n'), *end = strstr(start, LINK_MARK);
        text = end ? end : start + strlen(start);
        start += start < text;
        TRY(add_source(sources, (struct ptx_text){name, strcspn(name, "\"")}, copy_text(start, text - start), true));
    }
    return CUDA_SUCCESS;
}

/* The real compiler refuses these too, even in a comment. */
static CUresult add_text(struct sources *sources, const char *text, const char *name, struct jit_log log)
{
    if (strncmp(text, "\xef\xbb\xbf", 3) == 0)
        return sim_refuse_image(log, CUDA_ERROR_INVALID_IMAGE, "%s starts with a byte-order mark, which drivers refuse",
                                name);
    if (!strstr(text, ".version"))
        return sim_refuse_image(log, CUDA_ERROR_INVALID_IMAGE,
                                "the image is no cubin or fatbin, and has no .version as PTX does");
    int line = 1;
    for (const char *at = text; *at; line += *at++ == '\n')
        if (*at & 0x80)
            return sim_refuse_image(log, CUDA_ERROR_INVALID_PTX, "%s, line %d: a character that is not ASCII", name,
                                    line);
    return add_source(sources, ptx_text_of(name), copy_text(text, strlen(text)), false);
}

static uint64_t read_bytes(const char *at, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, at, size);
    return value;
}

static bool runs_machine_code(unsigned architecture)
{
    unsigned own = sim_settings[SETTING_CAPABILITY];
    return architecture / 10 == own / 10 && architecture <= own;
}

static CUresult refuse_machine_code(struct jit_log log)
{
    unsigned own = sim_settings[SETTING_CAPABILITY];
    return sim_refuse_image(
        log, CUDA_ERROR_INVALID_IMAGE,
        "the image has only machine code, and the simulator runs PTX: give nvcc -ptx, or for a fatbin "
        "-gencode arch=compute_%u,code=compute_%u, or for a cubin -lineinfo",
        own, own);
}

/* It has a NUL for each line end. A link with -G puts all its inputs into one. */
static CUresult add_section(struct sources *sources, const char *section, size_t size, const char *name)
{
    char *text = copy_text(section, size);
    CHECK(text, CUDA_ERROR_OUT_OF_MEMORY);
    for (char *at = text; (at += strlen(at)) < text + size;)
        *at = '\n';
    CUresult result = CUDA_SUCCESS;
    for (const char *start = text, *end; *start && result == CUDA_SUCCESS; start = end) {
        const char *version = strstr(start, ".version");
        end = version ? strstr(version, "\n.version") : NULL;
        end = end ? end + 1 : start + strlen(start);
        result = add_source(sources, ptx_text_of(name), copy_text(start, end - start), true);
    }
    free(text);
    return result;
}

/* -lineinfo and -G leave the PTX in sections. */
static CUresult add_cubin(struct sources *sources, const char *image, const char *name, struct jit_log log)
{
    Elf64_Ehdr header;
    Elf64_Shdr names, section;
    size_t count = sources->count;
    memcpy(&header, image, sizeof header);
    CHECK(runs_machine_code(header.e_flags >> (header.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0) & 0xff),
          CUDA_ERROR_NO_BINARY_FOR_GPU);
    memcpy(&names, image + header.e_shoff + header.e_shstrndx * sizeof names, sizeof names);
    for (unsigned i = 0; i < header.e_shnum; i++) {
        memcpy(&section, image + header.e_shoff + i * sizeof section, sizeof section);
        if (strncmp(image + names.sh_offset + section.sh_name, ".nv_debug_ptx_txt", strlen(".nv_debug_ptx_txt")) != 0)
            continue;
        TRY(add_section(sources, image + section.sh_offset, section.sh_size, name));
    }
    return sources->count > count ? CUDA_SUCCESS : refuse_machine_code(log);
}

/* The offsets in the header of a fatbin's entry, and its flags. */
enum { KIND = 0, HEADER_SIZE = 4, SIZE = 8, PACKED_SIZE = 16, ARCHITECTURE = 28, FLAGS = 40, UNPACKED_SIZE = 56 };
enum { IS_PTX = 1, IS_CUBIN = 2, PACKED_LZ4 = 0x2000, PACKED_ZSTD = 0x8000 };
enum { FOR_ONE_ARCHITECTURE = 1 << 20, FOR_ONE_FAMILY = 1 << 21 };

/* With a NUL after it. The caller frees it, also after a failure. */
static CUresult unpack(const char *entry, char **text)
{
    const char *data = entry + read_bytes(entry + HEADER_SIZE, 4);
    uint64_t flags = read_bytes(entry + FLAGS, 8), packed_size = read_bytes(entry + PACKED_SIZE, 4);
    uint64_t size = read_bytes(entry + (packed_size ? UNPACKED_SIZE : SIZE), 8);
    *text = NULL;
    CHECK(size <= MAX_TEXT_SIZE && packed_size <= read_bytes(entry + SIZE, 8) &&
              (!packed_size || flags & (PACKED_LZ4 | PACKED_ZSTD)),
          CUDA_ERROR_INVALID_IMAGE);
    *text = packed_size ? calloc(size + 1, 1) : copy_text(data, size);
    CHECK(*text, CUDA_ERROR_OUT_OF_MEMORY);
    CHECK(!packed_size ||
              (flags & PACKED_ZSTD ? ZSTD_decompress(*text, size, data, packed_size) == size
                                   : LZ4_decompress_safe(data, *text, (int)packed_size, (int)size) == (int)size),
          CUDA_ERROR_INVALID_IMAGE);
    return CUDA_SUCCESS;
}

static bool runs_ptx(const char *entry)
{
    uint64_t architecture = read_bytes(entry + ARCHITECTURE, 4), flags = read_bytes(entry + FLAGS, 8);
    if (flags & FOR_ONE_ARCHITECTURE)
        return architecture == sim_settings[SETTING_CAPABILITY];
    return flags & FOR_ONE_FAMILY ? runs_machine_code(architecture) : architecture <= sim_settings[SETTING_CAPABILITY];
}

/* compute_90a comes before compute_90. */
static uint64_t rank_of(const char *entry)
{
    return 2 * read_bytes(entry + ARCHITECTURE, 4) +
           ((read_bytes(entry + FLAGS, 8) & (FOR_ONE_ARCHITECTURE | FOR_ONE_FAMILY)) != 0);
}

static bool keeps_ptx(const char *cubin)
{
    char *content, unused;
    struct sources found = {0};
    bool has_ptx = unpack(cubin, &content) == CUDA_SUCCESS &&
                   add_cubin(&found, content, "", (struct jit_log){&unused, 1, NULL}) == CUDA_SUCCESS;
    sim_free_sources(&found);
    free(content);
    return has_ptx;
}

/* Once for each architecture, as a program's images are mostly built alike. */
static void warn_of_older_code(const char *ptx, const char *cubin)
{
    static uint64_t warned;
    unsigned older = read_bytes(ptx + ARCHITECTURE, 4);
    uint64_t flags = read_bytes(cubin + FLAGS, 8);
    char own[16];
    snprintf(own, sizeof own, "%u%s", (unsigned)read_bytes(cubin + ARCHITECTURE, 4),
             flags & FOR_ONE_ARCHITECTURE ? "a"
             : flags & FOR_ONE_FAMILY     ? "f"
                                          : "");
    if (!(warned >> older % 64 & 1))
        sim_report(
            "warning: a GPU would run this image's machine code for sm_%s, but its PTX is for compute_%u, and the code "
            "may differ\n  give nvcc -gencode arch=compute_%s,code=compute_%s as well",
            own, older, own, own);
    warned |= 1ULL << older % 64;
}

static CUresult add_fatbin(struct sources *sources, const char *image, const char *name, struct jit_log log)
{
    const char *entry = image + read_bytes(image + 6, 2), *end = entry + read_bytes(image + 8, 8), *ptx = NULL,
               *cubin = NULL;
    for (; entry < end && read_bytes(entry + HEADER_SIZE, 4);
         entry += read_bytes(entry + HEADER_SIZE, 4) + read_bytes(entry + SIZE, 8)) {
        uint64_t architecture = read_bytes(entry + ARCHITECTURE, 4);
        if (entry[KIND] == IS_CUBIN && runs_machine_code(architecture) && (!cubin || rank_of(entry) > rank_of(cubin)))
            cubin = entry;
        if (entry[KIND] == IS_PTX && runs_ptx(entry) && (!ptx || rank_of(entry) > rank_of(ptx)))
            ptx = entry;
    }
    CHECK(ptx || cubin, CUDA_ERROR_NO_BINARY_FOR_GPU);
    if (ptx && cubin && rank_of(ptx) < rank_of(cubin)) {
        if (keeps_ptx(cubin))
            ptx = NULL;
        else
            warn_of_older_code(ptx, cubin);
    }
    char *content;
    CUresult result = unpack(ptx ? ptx : cubin, &content);
    if (result == CUDA_SUCCESS && ptx)
        return add_source(sources, ptx_text_of(name), content, cubin);
    if (result == CUDA_ERROR_INVALID_IMAGE)
        sim_refuse_image(log, result, "the fatbin is damaged, or compressed in an unknown way");
    else if (result == CUDA_SUCCESS)
        result = add_cubin(sources, content, name, log);
    free(content);
    return result;
}

/*
 * What nvcc puts into a host object. After separate compilation it has version 2: its image is then the linked machine
 * code, and the PTX is in the fatbins of the objects, which it lists. Those of NVIDIA's libraries may have none.
 */
static CUresult add_wrapped(struct sources *sources, const char *wrapper, const char *name, struct jit_log log)
{
    enum { VERSION = 4, IMAGE = 8, OBJECTS = 16 };
    const char *const *objects =
        read_bytes(wrapper + VERSION, 4) == 2 ? sim_pointer(read_bytes(wrapper + OBJECTS, 8)) : NULL;
    size_t count = sources->count;
    for (char unused; objects && *objects; objects++)
        sim_add_image(sources, *objects, name, (struct jit_log){&unused, 1, NULL});
    return sources->count > count ? CUDA_SUCCESS
                                  : sim_add_image(sources, sim_pointer(read_bytes(wrapper + IMAGE, 8)), name, log);
}

CUresult sim_add_image(struct sources *sources, const char *image, const char *name, struct jit_log log)
{
    VALID(image);
    if (strncmp(image, "\xb1\x43\x62\x46", 4) == 0)
        return add_wrapped(sources, image, name, log);
    if (strncmp(image, ELFMAG, SELFMAG) == 0)
        return add_cubin(sources, image, name, log);
    if (strncmp(image, "\x50\xed\x55\xba", 4) == 0)
        return add_fatbin(sources, image, name, log);
    if (strncmp(image, LINK_HEADER LINK_MARK, strlen(LINK_HEADER LINK_MARK)) != 0)
        return add_text(sources, image, name, log);
    return split_linked(sources, image + strlen(LINK_HEADER));
}

/* The real driver can hang on a file that is cut short. */
static bool is_cut_short(const char *image, size_t size)
{
    Elf64_Ehdr header;
    if (strncmp(image, "\x50\xed\x55\xba", 4) == 0)
        return size < 16 || read_bytes(image + 8, 8) > size - 16;
    if (strncmp(image, ELFMAG, SELFMAG) != 0)
        return false;
    if (size < sizeof header)
        return true;
    memcpy(&header, image, sizeof header);
    return header.e_shoff > size || header.e_shnum * sizeof(Elf64_Shdr) > size - header.e_shoff;
}

CUresult sim_read_file(const char *path, struct jit_log log, char **bytes, size_t *size)
{
    VALID(path);
    FILE *file = fopen(path, "rbe");
    CHECK(file, CUDA_ERROR_FILE_NOT_FOUND);
    long length = fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
    bool fits = length >= 0 && length <= MAX_TEXT_SIZE;
    *bytes = fits ? calloc(length + 1, 1) : NULL;
    *size = length;
    rewind(file);
    bool is_read = *bytes && fread(*bytes, 1, *size, file) == *size;
    fclose(file);
    CHECK(*bytes || !fits, CUDA_ERROR_OUT_OF_MEMORY);
    if (!is_read)
        sim_refuse_image(log, CUDA_ERROR_INVALID_IMAGE, "%s cannot be read, or has over 2 GiB", path);
    return is_read ? CUDA_SUCCESS : CUDA_ERROR_INVALID_IMAGE;
}

CUresult sim_add_sized_image(struct sources *sources, const char *image, size_t size, const char *name,
                             struct jit_log log)
{
    return is_cut_short(image, size) ? sim_refuse_image(log, CUDA_ERROR_INVALID_IMAGE, "%s is cut short", name)
                                     : sim_add_image(sources, image, name, log);
}

CUresult sim_add_image_file(struct sources *sources, const char *path, struct jit_log log)
{
    char *image = NULL;
    size_t size;
    CUresult result = sim_read_file(path, log, &image, &size);
    if (result == CUDA_SUCCESS)
        result = sim_add_sized_image(sources, image, size, path, log);
    free(image);
    return result;
}
