/* What a cubin says about itself and its kernels. NVIDIA does not document it; cuobjdump -elf prints it. */
#include "base/object.h"
#include "compute/elf_file.h"
#include "compute/notes.h"

/* A section of attributes is a list of records: a format, an attribute, and two bytes of value or of length. */
struct record {
    uint8_t format, attribute;
    uint16_t number;
};

#define DEBUG_PTX ".nv_debug_ptx_txt"

enum { HAS_LENGTH = 4 };
enum { REQUIRED_BLOCK = 0x10, MAX_CLUSTER = 0x3f, BLOCKS_ARE_CLUSTERS = 0x5b }; /* in .nv.info.KERNEL */
enum { PARAM = 0x17, SIZE_OF_PARAMS = 0x19, LARGE_PARAM = 0x45 };               /* likewise */
enum { IS_SPECIFIC = 9 };                                                       /* in .nv.compat */
enum { STT_CUDA_OBJECT = STT_LOPROC };                                          /* in a relocatable cubin */

static bool next_record(struct gp_bytes *rest, struct record *record, struct gp_bytes *payload)
{
    if (rest->size < sizeof *record)
        return false;
    memcpy(record, rest->data, sizeof *record);
    *payload = (struct gp_bytes){rest->data + sizeof *record, record->format == HAS_LENGTH ? record->number : 0};
    if (sizeof *record + payload->size > rest->size)
        return false;
    *rest = gp_bytes_from(*rest, sizeof *record + payload->size);
    return true;
}

/* The architecture and its suffix moved with version 8 of the ABI, and the suffix again with CUDA 13. */
struct gp_target gp_cubin_target(const struct gp_elf *elf)
{
    bool is_new = elf->header.e_ident[EI_ABIVERSION] >= 8;
    uint32_t flags = elf->header.e_flags;
    bool is_specific = flags & (is_new ? 0x8 : 0x800);
    struct gp_bytes payload;
    struct record record;
    for (struct gp_bytes rest = gp_elf_find(elf, ".nv.compat"); next_record(&rest, &record, &payload);)
        is_specific |= record.attribute == IS_SPECIFIC && record.number & 0xff;
    return (struct gp_target){GP_MACHINE_CODE, (int)((is_new ? flags >> 8 : flags) & 0xff), is_specific ? 'a' : 0};
}

static gpuc_status check_object(struct gp_image *image, const Elf64_Ehdr *header)
{
    BAD_IMAGE_UNLESS(header->e_type == ET_REL,
                     "%s is a program or shared library for a CPU, not a cubin; build the kernels with nvcc -cubin, "
                     "-fatbin or -ptx, or take them out with cuobjdump -xelf all",
                     image->name);
    struct gp_elf elf;
    TRY(gp_elf_open(image->bytes, image, &elf));
    image->format = GP_OBJECT;
    TRY(gp_fatbins_check(gp_elf_find(&elf, GP_RELOCATABLE_SECTION), image));
    BAD_IMAGE_UNLESS(image->fatbin_count,
                     "%s is an object file for a CPU, with %s; build it with nvcc -dc to link it, or with -cubin, "
                     "-fatbin or -ptx to load it",
                     image->name,
                     gp_elf_find(&elf, ".nv_fatbin").size ? "device code that is not relocatable" : "no device code");
    return GPUC_OK;
}

void gp_cubin_describe(const struct gp_elf *elf, struct gp_image *image)
{
    image->format = GP_CUBIN;
    image->bytes = image->code.bytes = elf->bytes;
    image->code_is_cubin = true;
    gp_image_add_target(image, gp_cubin_target(elf));
    image->is_final = image->has_code && elf->header.e_type == ET_EXEC;
}

/* The tables end a cubin. No linker gets the signatures that may follow them. */
static void split_off_signatures(struct gp_image *image, const Elf64_Ehdr *header)
{
    uint64_t last = header->e_shoff > header->e_phoff ? header->e_shoff : header->e_phoff;
    struct gp_bytes tail = gp_bytes_from(image->bytes, last < image->bytes.size ? last : image->bytes.size);
    const char *magic = memmem(tail.data, tail.size, GP_SIGNATURES_MAGIC, strlen(GP_SIGNATURES_MAGIC));
    if (!magic)
        return;
    image->signatures = gp_bytes_from(tail, magic - tail.data);
    image->bytes.size -= image->signatures.size;
}

gpuc_status gp_elf_check(struct gp_image *image)
{
    Elf64_Ehdr header;
    TRY(gp_image_check_part(image, 0, sizeof header, image->bytes.size, "the ELF header"));
    memcpy(&header, image->bytes.data, sizeof header);
    if (header.e_machine != EM_CUDA)
        return check_object(image, &header);

    split_off_signatures(image, &header);
    /* CuPy's cache drops that byte, as if it ended a text. Our own NUL takes its place. */
    image->bytes.size += !image->signatures.size && gp_elf_lacks_last_zero(image->bytes);
    struct gp_elf elf;
    TRY(gp_elf_open(image->bytes, image, &elf));
    gp_cubin_describe(&elf, image);
    return GPUC_OK;
}

static void read_shape(struct gp_bytes rest, struct gp_shape *shape)
{
    struct gp_bytes payload;
    for (struct record record; next_record(&rest, &record, &payload);) {
        if (record.attribute == REQUIRED_BLOCK && payload.size == sizeof shape->block)
            memcpy(shape->block, payload.data, payload.size);
        if (record.attribute == MAX_CLUSTER && payload.size == sizeof shape->max_cluster)
            memcpy(&shape->max_cluster, payload.data, payload.size);
        shape->grid_of_clusters |= record.attribute == BLOCKS_ARE_CLUSTERS;
    }
}

/* False if the parameters are in records that we do not know. */
static bool read_sizes(struct gp_bytes records, struct gp_param_sizes *sizes)
{
    struct {
        uint32_t unused;
        uint16_t index, offset;
        uint32_t bits;
    } param;
    struct gp_bytes payload, rest = records;
    bool has_any = false;
    sizes->count = 0;
    for (struct record record; next_record(&rest, &record, &payload);) {
        has_any |= record.attribute == SIZE_OF_PARAMS && record.number;
        if (record.attribute != PARAM && record.attribute != LARGE_PARAM)
            continue;
        if (sizes->count == GPUC_MAX_ARGS)
            return false;
        sizes->of[sizes->count++] = 0;
    }
    if (rest.size || (has_any && !sizes->count))
        return false;
    for (struct record record; next_record(&records, &record, &payload);) {
        if ((record.attribute != PARAM && record.attribute != LARGE_PARAM) || payload.size != sizeof param)
            continue;
        memcpy(&param, payload.data, sizeof param);
        if (param.index < sizes->count)
            sizes->of[param.index] = record.attribute == PARAM ? param.bits >> 18 : param.bits & 0xffff;
    }
    return true;
}

static gpuc_status read_kernel(struct gp_notes *notes, const char *name, struct gp_bytes records)
{
    struct gp_shape shape = {0};
    struct gp_param_sizes sizes;
    read_shape(records, &shape);
    return gp_notes_add_kernel(notes, (struct gp_bytes){name, strlen(name)}, &shape,
                               read_sizes(records, &sizes) ? &sizes : NULL);
}

static bool is_from_the_driver(const char *symbol)
{
    static const char *const names[] = {"vprintf", "malloc", "free", "__assertfail"};
    for (size_t i = 0; i < GP_COUNT(names); i++)
        if (strcmp(symbol, names[i]) == 0)
            return true;
    return false;
}

/* The bytes read so far, which must stay in proportion to the file for the time to be linear in any. */
static gpuc_status count_bytes(size_t *total, size_t more, const struct gp_elf *elf, const struct gp_image *image)
{
    *total += more;
    BAD_IMAGE_UNLESS(*total <= 4 * elf->bytes.size, "%s is damaged: its sections or their names overlap", image->name);
    return GPUC_OK;
}

static gpuc_status read_symbols(const struct gp_elf *elf, Elf64_Shdr section, const struct gp_image *image,
                                struct gp_notes *notes, char undefined[GP_NAMES_SIZE])
{
    struct gp_bytes symbols = gp_elf_contents(elf, section), names = gp_elf_strings(elf, section.sh_link);
    size_t total = 0;
    for (Elf64_Sym symbol; symbols.size >= sizeof symbol; symbols = gp_bytes_from(symbols, sizeof symbol)) {
        memcpy(&symbol, symbols.data, sizeof symbol);
        const char *name = gp_elf_string(names, symbol.st_name);
        int type = ELF64_ST_TYPE(symbol.st_info);
        if (symbol.st_shndx != SHN_UNDEF && (type == STT_OBJECT || type == STT_CUDA_OBJECT)) {
            const char *home = gp_elf_string(elf->section_names, gp_elf_section(elf, symbol.st_shndx).sh_name);
            TRY(count_bytes(&total, strlen(name), elf, image));
            if (!gp_after(home, ".nv.shared"))
                TRY(gp_notes_add_variable(notes, (struct gp_bytes){name, strlen(name)},
                                          gp_after(home, ".nv.constant")));
        }
        if (undefined && elf->header.e_type == ET_REL && symbol.st_shndx == SHN_UNDEF &&
            ELF64_ST_BIND(symbol.st_info) == STB_GLOBAL && !is_from_the_driver(name))
            gp_names_add(undefined, name);
    }
    return GPUC_OK;
}

/* -lineinfo and -G leave the PTX in sections, with a NUL for each line end. They have `size` bytes in all. */
static gpuc_status keep_debug_ptx(const struct gp_elf *elf, size_t size, struct gp_notes *notes)
{
    char *text;
    ALLOCATE(text, size + 1);
    notes->unread_ptx = (struct gp_payload){.bytes = {text, size}};
    char *end = text;
    for (size_t i = 0; i < elf->section_count; i++) {
        Elf64_Shdr section = gp_elf_section(elf, i);
        struct gp_bytes contents = gp_elf_contents(elf, section);
        if (gp_after(gp_elf_string(elf->section_names, section.sh_name), DEBUG_PTX))
            end = mempcpy(end, contents.data, contents.size);
    }
    for (char *at = text; (at += strlen(at)) < end;)
        *at = '\n';
    return GPUC_OK;
}

gpuc_status gp_cubin_read(struct gp_bytes cubin, const struct gp_image *image, struct gp_notes *notes,
                          char undefined[GP_NAMES_SIZE])
{
    struct gp_elf elf;
    TRY(gp_elf_open(cubin, image, &elf));
    notes->is_final |= elf.header.e_type == ET_EXEC;
    Elf64_Shdr symbols = {0};
    size_t total = 0, ptx_size = 0;
    for (size_t i = 0; i < elf.section_count; i++) {
        Elf64_Shdr section = gp_elf_section(&elf, i);
        const char *name = gp_elf_string(elf.section_names, section.sh_name), *kernel = gp_after(name, ".nv.info.");
        struct gp_bytes contents = gp_elf_contents(&elf, section);
        if (kernel) {
            TRY(count_bytes(&total, strlen(kernel) + contents.size, &elf, image));
            TRY(read_kernel(notes, kernel, contents));
        } else if (gp_after(name, DEBUG_PTX)) {
            TRY(count_bytes(&total, contents.size, &elf, image));
            ptx_size += contents.size;
        } else if (section.sh_type == SHT_SYMTAB && !symbols.sh_type) {
            symbols = section;
        }
    }
    TRY(read_symbols(&elf, symbols, image, notes, undefined));
    bool has_types = notes->unread_ptx.bytes.data || image->signatures.size;
    return ptx_size && !has_types ? keep_debug_ptx(&elf, ptx_size, notes) : GPUC_OK;
}
