/* What a cubin says about itself and its kernels. NVIDIA does not document it; cuobjdump -elf prints it. */
#include "compute/elf_file.h"

/* A section of attributes is a list of records: a format, an attribute, and two bytes of value or of length. */
struct record {
    uint8_t format, attribute;
    uint16_t number;
};

enum { HAS_LENGTH = 4 };
enum { REQUIRED_BLOCK = 0x10, MAX_CLUSTER = 0x3f, BLOCKS_ARE_CLUSTERS = 0x5b }; /* in .nv.info.KERNEL */
enum { PARAM = 0x17, SIZE_OF_PARAMS = 0x19, LARGE_PARAM = 0x45 };               /* likewise */
enum { IS_SPECIFIC = 9 };                                                       /* in .nv.compat */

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

gpuc_status gp_elf_check(struct gp_image *image)
{
    Elf64_Ehdr header;
    TRY(gp_image_check_part(image, 0, sizeof header, image->bytes.size, "the ELF header"));
    memcpy(&header, image->bytes.data, sizeof header);
    if (header.e_machine != EM_CUDA)
        return check_object(image, &header);

    /* CuPy's cache drops that byte, as if it ended a text. Our own NUL takes its place. */
    image->bytes.size += gp_elf_lacks_last_zero(image->bytes);
    struct gp_elf elf;
    TRY(gp_elf_open(image->bytes, image, &elf));
    image->format = GP_CUBIN;
    image->readable = image->bytes;
    gp_image_add_target(image, gp_cubin_target(&elf));
    image->is_final = image->has_code && header.e_type == ET_EXEC;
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

/* A cubin has no types. Nothing is added if its parameters are in records that we do not know. */
static gpuc_status add_signature(struct gp_name_map *signatures, struct gp_bytes kernel, struct gp_bytes rest)
{
    char signature[GPUC_MAX_ARGS + 1];
    size_t count = 0;
    bool has_any = false;
    struct gp_bytes payload;
    for (struct record record; next_record(&rest, &record, &payload);) {
        count += record.attribute == PARAM || record.attribute == LARGE_PARAM;
        has_any |= record.attribute == SIZE_OF_PARAMS && record.number;
    }
    if (count > GPUC_MAX_ARGS || (has_any && !count) || rest.size)
        return GPUC_OK;
    memset(signature, GP_ANY_PARAM, count);
    signature[count] = '\0';
    return gp_name_map_add(signatures, kernel, signature, count + 1);
}

gpuc_status gp_cubin_read_kernels(const struct gp_image *image, struct gp_kernel_notes *notes)
{
    static const char prefix[] = ".nv.info.";
    struct gp_elf elf;
    TRY(gp_elf_open(image->readable, image, &elf));
    size_t total = 0;
    for (size_t i = 0; i < elf.section_count; i++) {
        Elf64_Shdr section = gp_elf_section(&elf, i);
        const char *name = gp_elf_string(elf.section_names, section.sh_name);
        if (strncmp(name, prefix, strlen(prefix)) != 0)
            continue;
        struct gp_bytes kernel = {name + strlen(prefix), strlen(name) - strlen(prefix)};
        struct gp_bytes records = gp_elf_contents(&elf, section);
        total += kernel.size + records.size; /* which keeps the time linear in any file */
        BAD_IMAGE_UNLESS(total <= 2 * elf.bytes.size, "%s is damaged: its kernels' sections overlap", image->name);
        struct gp_shape shape = {0};
        read_shape(records, &shape);
        TRY(gp_shape_add(&notes->shapes, kernel, &shape));
        TRY(add_signature(&notes->signatures, kernel, records));
    }
    return GPUC_OK;
}

static bool is_from_the_driver(const char *symbol)
{
    static const char *const names[] = {"vprintf", "malloc", "free", "__assertfail"};
    for (size_t i = 0; i < GP_COUNT(names); i++)
        if (strcmp(symbol, names[i]) == 0)
            return true;
    return false;
}

gpuc_status gp_cubin_list_undefined(const struct gp_image *image, char list[GP_NAMES_SIZE])
{
    if (!GP_STARTS_WITH(image->readable, ELFMAG))
        return GPUC_OK;
    struct gp_elf elf;
    TRY(gp_elf_open(image->readable, image, &elf));
    Elf64_Shdr section = {0};
    for (size_t i = 0; i < elf.section_count && section.sh_type != SHT_SYMTAB; i++)
        section = gp_elf_section(&elf, i);
    if (elf.header.e_type != ET_REL || section.sh_type != SHT_SYMTAB)
        return GPUC_OK;
    struct gp_bytes symbols = gp_elf_contents(&elf, section), names = gp_elf_strings(&elf, section.sh_link);
    for (Elf64_Sym symbol; symbols.size >= sizeof symbol; symbols = gp_bytes_from(symbols, sizeof symbol)) {
        memcpy(&symbol, symbols.data, sizeof symbol);
        const char *name = gp_elf_string(names, symbol.st_name);
        if (symbol.st_shndx == SHN_UNDEF && ELF64_ST_BIND(symbol.st_info) == STB_GLOBAL && !is_from_the_driver(name))
            gp_names_add(list, name);
    }
    return GPUC_OK;
}
