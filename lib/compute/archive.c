/* Static libraries, as ar makes them. */
#include "base/object.h"
#include "compute/elf_file.h"

#include <ar.h>
#include <limits.h>
#include <stdio.h>

struct member {
    struct ar_hdr header;
    struct gp_bytes bytes; /* empty in a thin archive, unless it is one of ar's own tables */
    bool is_table;
};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static uint64_t read_decimal(const char *field, size_t length)
{
    uint64_t number = 0;
    for (size_t i = 0; i < length && is_digit(field[i]); i++)
        number = 10 * number + field[i] - '0';
    return number;
}

static gpuc_status next_member(const struct gp_image *archive, size_t *offset, struct member *member)
{
    const struct ar_hdr *header = &member->header;
    TRY(gp_image_check_part(archive, *offset, sizeof *header, archive->bytes.size, "the header of a member"));
    memcpy(&member->header, archive->bytes.data + *offset, sizeof *header);
    BAD_IMAGE_UNLESS(memcmp(header->ar_fmag, ARFMAG, sizeof header->ar_fmag) == 0 && is_digit(*header->ar_size),
                     "%s is an archive with a damaged header at offset %zu", archive->name, *offset);
    *offset += sizeof *header;
    member->is_table = header->ar_name[0] == '/' && !is_digit(header->ar_name[1]);
    bool is_inside = member->is_table || GP_STARTS_WITH(archive->bytes, GP_ARCHIVE_MAGIC);
    uint64_t size = is_inside ? read_decimal(header->ar_size, sizeof header->ar_size) : 0;
    TRY(gp_image_check_part(archive, *offset, size, archive->bytes.size, "a member"));
    member->bytes = (struct gp_bytes){archive->bytes.data + *offset, size};
    *offset += size + size % 2;
    return GPUC_OK;
}

/* The linkers pass over members that are not ELF. At the end, `elf` is left empty. */
static gpuc_status next_object(const struct gp_image *archive, size_t *offset, struct gp_elf *elf)
{
    *elf = (struct gp_elf){0};
    while (*offset < archive->bytes.size) {
        struct member member;
        TRY(next_member(archive, offset, &member));
        if (!member.is_table && GP_STARTS_WITH(member.bytes, ELFMAG))
            return gp_elf_open(member.bytes, archive, elf);
    }
    return GPUC_OK;
}

gpuc_status gp_archive_check(struct gp_image *image)
{
    for (size_t offset = SARMAG; offset < image->bytes.size;) {
        struct gp_elf elf;
        TRY(next_object(image, &offset, &elf));
        TRY(gp_fatbins_check(gp_elf_find(&elf, GP_RELOCATABLE_SECTION), image));
        if (elf.header.e_machine == EM_CUDA)
            gp_image_add_target(image, gp_cubin_target(&elf));
    }
    BAD_IMAGE_UNLESS(*image->targets,
                     "%s is an archive with no relocatable device code; build its objects with nvcc -dc", image->name);
    return GPUC_OK;
}

gpuc_status gp_archive_visit(const struct gp_image *image, gp_part_fn visit, void *data)
{
    for (size_t offset = SARMAG; offset < image->bytes.size;) {
        struct gp_elf elf;
        TRY(next_object(image, &offset, &elf));
        TRY(gp_fatbins_visit(gp_elf_find(&elf, GP_RELOCATABLE_SECTION), image, visit, data));
        if (elf.header.e_machine != EM_CUDA)
            continue;
        struct gp_image part = {.name = image->name, .architecture = image->architecture};
        gp_cubin_describe(&elf, &part);
        TRY(visit(&part, data));
    }
    return GPUC_OK;
}

/* A member's name is "/OFFSET", into a table of paths that end in "/\n" and start from the archive's folder. */
static gpuc_status find_path(const char *archive, struct gp_bytes paths, const struct ar_hdr *header,
                             char path[PATH_MAX])
{
    uint64_t offset = read_decimal(header->ar_name + 1, sizeof header->ar_name - 1);
    const char *start = *header->ar_name == '/' && offset < paths.size ? paths.data + offset : NULL;
    const char *end = start ? memmem(start, paths.size - offset, "/\n", 2) : NULL, *slash = strrchr(archive, '/');
    BAD_IMAGE_UNLESS(end, "%s is a thin archive with a damaged table of names", archive);
    int folder = slash && *start != '/' ? (int)(slash + 1 - archive) : 0;
    BAD_IMAGE_UNLESS(snprintf(path, PATH_MAX, "%.*s%.*s", folder, archive, (int)(end - start), start) < PATH_MAX,
                     "%s names a member whose path is too long", archive);
    return GPUC_OK;
}

struct growing {
    char *data;
    size_t size, room;
};

static void free_growing(struct growing *it)
{
    free(it->data);
}

static gpuc_status append(struct growing *it, const char *name, const void *data, size_t size)
{
    CHECK(size <= GPUC_MAX_IMAGE_SIZE - it->size, GPUC_ERROR_LIMIT,
          "the members of %s have more bytes than the limit, %zu", name, GPUC_MAX_IMAGE_SIZE);
    RESERVE(it->data, it->room, it->size + size + 1);
    memcpy(it->data + it->size, data, size);
    it->size += size;
    return GPUC_OK;
}

static gpuc_status append_file(struct growing *it, const char *archive, const char *path, size_t number)
{
    AUTO_FREE char *data = NULL;
    size_t size;
    TRY(gp_source_read(&(gpuc_source){.name = path}, path, &data, &size));
    const char *slash = strrchr(path, '/');
    char name[PATH_MAX + 32], header[128];
    int length = snprintf(name, sizeof name, "%zu-%s", number, slash ? slash + 1 : path);
    memcpy(name + (length < 15 ? length : 15), "/", 2);
    snprintf(header, sizeof header, "%-16.16s%-12d%-6d%-6d%-8d%-10zu" ARFMAG, name, 0, 0, 0, 644, size);
    TRY(append(it, archive, header, sizeof(struct ar_hdr)));
    TRY(append(it, archive, data, size));
    return append(it, archive, "\n", size % 2);
}

gpuc_status gp_archive_fill(const char *path, char **data, size_t *size)
{
    struct gp_image thin = {.name = path, .bytes = {*data, *size}};
    struct gp_bytes paths = {0};
    GP_CLEANUP(free_growing) struct growing full = {0};
    TRY(append(&full, path, GP_ARCHIVE_MAGIC, SARMAG));
    for (size_t offset = SARMAG, count = 0; offset < *size;) {
        struct member member;
        char file[PATH_MAX];
        TRY(next_member(&thin, &offset, &member));
        if (member.is_table) {
            paths = member.header.ar_name[1] == '/' ? member.bytes : paths;
            continue;
        }
        TRY(find_path(path, paths, &member.header, file));
        TRY(append_file(&full, path, file, ++count));
    }
    free(*data);
    *data = full.data;
    *size = full.size;
    full.data = NULL;
    return GPUC_OK;
}
