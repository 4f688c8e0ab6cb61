/* The parsers alone, with no driver: what they take, what they refuse, and what they read. */
#include "compute/notes.h"
#include "support/check.h"

#include <elf.h>
#include <stdio.h>
#include <time.h>

#define HEAD ".version 8.0\n.target sm_75\n.address_size 64\n"
#define KERNEL ".visible .entry k()\n{\nret;\n}\n"

static struct gp_image image;
static struct gp_notes notes;
static char *checked, undefined[GP_NAMES_SIZE];

static gpuc_status check_for(int architecture, const void *data, size_t size)
{
    free(checked);
    *undefined = '\0';
    gp_notes_clear(&notes);
    assert_int_equal(gp_image_copy(data, size, "it", &checked), GPUC_OK);
    gpuc_status status = gp_image_check(checked, size, "it", architecture, &image);
    return status ? status : gp_notes_read(&notes, &image, undefined);
}

static void accept_for(int architecture, const void *data, size_t size)
{
    if (check_for(architecture, data, size))
        fail_msg("%s", gpuc_error_message());
}

static void refuse(const void *data, size_t size, const char *words)
{
    gpuc_status status = check_for(ARCHITECTURE, data, size);
    assert_int_equal(status ? status : gp_image_require_loadable(&image), GPUC_ERROR_BAD_IMAGE);
    if (!strstr(gpuc_error_message(), words))
        fail_msg("\"%s\" lacks \"%s\"", gpuc_error_message(), words);
}

#define ACCEPT(data, size) accept_for(ARCHITECTURE, data, size)
#define ACCEPT_TEXT(literal) ACCEPT(literal, sizeof(literal) - 1)
#define REFUSE_TEXT(literal, words) refuse(literal, sizeof(literal) - 1, words)

static struct {
    char *data;
    size_t size;
} file;

static void read_file(const char *path)
{
    free(file.data);
    assert_int_equal(gp_source_read(&(gpuc_source){.name = path}, path, &file.data, &file.size), GPUC_OK);
}

static void accept_file(int architecture, const char *path)
{
    read_file(path);
    accept_for(architecture, file.data, file.size);
}

static void expect_block(const char *kernel, uint32_t x, uint32_t y, uint32_t z)
{
    const struct gp_shape *found = gp_name_map_find(&notes.shapes, kernel),
                          shape = found ? *found : (struct gp_shape){0};
    assert_memory_equal(shape.block, ((uint32_t[]){x, y, z}), sizeof shape.block);
}

static void ptx_that_the_driver_takes_passes(void **state)
{
    (void)state;
    ACCEPT_TEXT(HEAD);
    ACCEPT_TEXT(HEAD ".visible.entry k(){ret;}");
    ACCEPT_TEXT(HEAD KERNEL ".extern .func f(.param .b32 x)\n");
    ACCEPT_TEXT(HEAD ".file 1 \"C:\\dir\\\" " KERNEL);
    ACCEPT_TEXT(HEAD ".file 1 \"two\n{ lines\"\n" KERNEL);
    ACCEPT_TEXT(HEAD "# 1 \"a.ptx\"\n" KERNEL ".section .debug_str { .b8 0 }\x1a");
    ACCEPT_TEXT(HEAD KERNEL "\0the rest of a buffer {");
    assert_int_equal(image.bytes.size, sizeof(HEAD KERNEL));
    ACCEPT_TEXT(HEAD "// one\r{ comment\n" KERNEL);
    ACCEPT_TEXT("// old line ends\r.version 8.0\r.target sm_75\r.entry k() // {\r.reqntid 7\r{ret;}\r");
    expect_block("k", 7, 1, 1);
    ACCEPT_TEXT(".version 8.0 .target texmode_independent, compute_75");
    assert_string_equal(image.targets, "compute_75");

    REFUSE_TEXT(HEAD "\0" KERNEL, "more kernels after it");
    REFUSE_TEXT(".version 8.0\n", "no .target");
    REFUSE_TEXT(HEAD ".visible .entry k()", "cut short");
    REFUSE_TEXT(HEAD ".func f(.param .b32 x", "cut short");
    REFUSE_TEXT(HEAD ".global .u32 x[2] = {1,\0 2};", "cut short");
}

static void other_formats_are_named(void **state)
{
    (void)state;
    REFUSE_TEXT("BC\xc0\xde\0\0\0\0", "LLVM bitcode");
    REFUSE_TEXT("\xde\xc0\x17\x0b\0\0\0\0", "LLVM bitcode");
    REFUSE_TEXT("; a module\ntarget triple = \"nvptx64-nvidia-cuda\"\n", "LLVM IR");
    REFUSE_TEXT("\xed\x43\x4e\x7f\1\0\0\0", "LTO IR");
    REFUSE_TEXT("\xb1\x43\x62\x46\1\0\0\0", "wrapper around a fatbin");
    REFUSE_TEXT("!<arch>\n", "no relocatable device code");
    REFUSE_TEXT("!<thin>\n", "is an archive");
    REFUSE_TEXT("\x50\xed\x55\xba\1\0\x10\0\0\0\0\0\0\0\0\0", "nothing in it");
    ACCEPT_TEXT("\x7fTileIR\0\15\1\0\0");
    assert_true(image.format == GP_TILE_IR && !image.code.bytes.size && !gp_image_require_loadable(&image));
    /* A section of 3 bytes that is aligned to 8, and one of 2. */
    static const char tile[] = "\x7fTileIR\0\15\1\0\0\x82\3\10\xcbxyz\6\2xy";
    ACCEPT(tile, sizeof tile);
    assert_int_equal(gp_image_require_loadable(&image), GPUC_OK);
    for (size_t size = strlen(tile) + 1; size < sizeof tile - 1; size++)
        if (size != 12 && size != 19) /* where it is a smaller module */
            refuse(tile, size, "cut short");

    read_file(PTX_DIR "link_part.o");
    refuse(file.data, file.size, "give it to gpuc_module_link()");
    char *section = memmem(file.data, file.size, "\0__nv_relfatbin", sizeof "\0__nv_relfatbin");
    assert_non_null(section);
    for (; section; section = memmem(file.data, file.size, "\0__nv_relfatbin", sizeof "\0__nv_relfatbin"))
        memcpy(section + 1, ".nv_fatbin", sizeof ".nv_fatbin");
    refuse(file.data, file.size, "device code that is not relocatable");
}

static void directives_are_read_as_the_compiler_reads_them(void **state)
{
    (void)state;
    ACCEPT_TEXT(HEAD ".entry declared() .reqntid 1;\n.global .b8 bytes[] = {1};\n"
                     ".entry bases(.param .u64 .ptr .global p).reqntid 0x20,0b10,04U{ret;}\n"
                     ".entry late$() .pragma \"nounroll\"; /* .reqntid 9 */ .reqntid\nWARP_SZ , 2 { { ret; } }\n"
                     ".entry none() .maxntid 64 { .pragma \".reqntid 9\"; ret; }\n"
                     ".entry clustered() .blocksareclusters .reqntid 8 .maxclusterrank 4 { ret; }\n");
    expect_block("declared", 0, 0, 0);
    expect_block("bases", 32, 2, 4);
    expect_block("late$", 32, 2, 1);
    expect_block("none", 0, 0, 0);
    const struct gp_shape *clustered = gp_name_map_find(&notes.shapes, "clustered");
    assert_true(clustered && clustered->grid_of_clusters && clustered->max_cluster == 4);
}

static void the_entry_that_the_device_would_use_is_read(void **state)
{
    (void)state;
    accept_file(ARCHITECTURE, PTX_DIR "stated.fatbin");
    assert_true(GP_STARTS_WITH(image.code.bytes, ELFMAG));
    expect_block("tile", 32, 4, 1);
    accept_file(990, PTX_DIR "stated.fatbin");
    assert_true(image.has_code && !GP_STARTS_WITH(image.code.bytes, ELFMAG));
    expect_block("row", 128, 1, 1);
    accept_file(ARCHITECTURE, PTX_DIR "compressed.fatbin");
    assert_true(image.code_is_cubin && image.code.packing != GP_PLAIN);
    expect_block("tile", 32, 4, 1);
    accept_file(100, PTX_DIR "suffixed.fatbin");
    assert_true(!image.has_code && !image.code.bytes.size);
    accept_file(100, PTX_DIR "suffixed.cubin");
    assert_string_equal(image.targets, "sm_90a");
    accept_file(ARCHITECTURE, PTX_DIR "link_part.lto.o");
    assert_true(image.needs_lto && !image.has_code);
    accept_file(ARCHITECTURE, PTX_DIR "both.o");
    assert_true(image.fatbin_count == 2 && image.has_code && !image.has_lto);
}

static void damage_to_compressed_code_is_named(void **state)
{
    (void)state;
    const char *paths[] = {TEST_DIR "params.zstd.fatbin", TEST_DIR "params.lz4.fatbin"};
    for (int is_lz4 = 0; is_lz4 < 2; is_lz4++) {
        accept_file(ARCHITECTURE, paths[is_lz4]);
        struct gp_payload code = image.code, ptx = image.ptx;
        assert_true(code.packing == (is_lz4 ? GP_LZ4 : GP_ZSTD) && ptx.packing == code.packing);
        size_t code_at = code.bytes.data - checked, ptx_at = ptx.bytes.data - checked;
        char *claim = memmem(file.data, code_at, &code.size, sizeof code.size);
        const uint64_t sizes[] = {UINT64_MAX, 1ULL << 31, (1ULL << 31) - 1, code.size + 1, code.size - 1, 0};
        for (size_t i = 0; i < GP_COUNT(sizes); i++) {
            memcpy(claim, &sizes[i], sizeof *sizes);
            refuse(file.data, file.size, i < 3 || !is_lz4 ? "claims to unpack to" : "does not unpack");
        }
        memcpy(claim, &code.size, sizeof code.size);

        /* The PTX beside a cubin is read only when it is needed. */
        memset(file.data + ptx_at + 16, 0xff, ptx.bytes.size - 16);
        ACCEPT(file.data, file.size);
        assert_int_equal(gp_notes_read_ptx(&notes, "it"), GPUC_ERROR_BAD_IMAGE);
        memset(file.data + code_at + 16, 0xff, code.bytes.size - 16);
        refuse(file.data, file.size, is_lz4 ? "with LZ4 does not unpack" : "with Zstandard does not unpack");
    }
}

static void expect_sizes(const char *kernel, const uint32_t *count_and_sizes)
{
    const void *sizes = gp_name_map_find(&notes.sizes, kernel);
    assert_non_null(sizes);
    assert_memory_equal(sizes, count_and_sizes, (1 + *count_and_sizes) * sizeof *count_and_sizes);
}

static void parameters_and_variables_are_read(void **state)
{
    (void)state;
    ACCEPT_TEXT(HEAD ".global .attribute(.managed) .align 4 .u32 v[2] = {1, 2};\n"
                     ".func (.param .f32 r) f(.param .f32 x) { { /* } */ .pragma \"}\"; } ret; }\n"
                     ".entry k(.param .u64 .ptr .global .align 8 a, .param .b32 b, .param .align 4 .b8 c[0x10],\n"
                     ".param .f64 d, .param .s16 e, .param .u64 f, .param .texref g) { ret; }\n.const .u8 w;");
    assert_string_equal(gp_name_map_find(&notes.signatures, "k"), "2064130");
    expect_sizes("k", (uint32_t[]){7, 8, 4, 16, 8, 2, 8, 0});
    assert_true(notes.variables.table.count == 2 && gp_name_map_find(&notes.variables, "v") &&
                gp_name_map_find(&notes.variables, "w") && !gp_name_map_find(&notes.sizes, "f"));
    assert_int_equal(gp_ptx_read(".entry k(.param .f32 a) { ret; }", false, &notes), GPUC_OK);
    assert_string_equal(gp_name_map_find(&notes.signatures, "k"), "");

    accept_file(ARCHITECTURE, TEST_DIR "params.lz4.fatbin");
    expect_sizes("plain", (uint32_t[]){4, 8, 4, 8, 4});
    assert_null(gp_name_map_find(&notes.signatures, "plain"));
    assert_int_equal(gp_notes_read_ptx(&notes, "it"), GPUC_OK);
    assert_string_equal((const char *)gp_name_map_find(&notes.signatures, "plain") + 1, "441");
}

static void suffixes_narrow_where_code_runs(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        int runs_on, not_on;
    } cases[] = {{"sm_80", 86, 90},          {"sm_86", 89, 80},     {"compute_80", 120, 75},    {"sm_90a", 90, 100},
                 {"compute_100a", 100, 103}, {"sm_100f", 103, 120}, {"compute_100f", 103, 120}, {"lto_90", 100, 89}};
    for (size_t i = 0; i < GP_COUNT(cases); i++) {
        struct gp_target target;
        assert_int_equal(gp_target_read(cases[i].name, &target), GPUC_OK);
        assert_string_equal(gp_target_name(target).text, cases[i].name);
        assert_true(gp_target_fits(target, cases[i].runs_on) && !gp_target_fits(target, cases[i].not_on));
    }
}

static void only_a_cubins_last_zero_may_be_missing(void **state)
{
    (void)state;
    const char *paths[] = {PTX_DIR "stated.cubin", PTX_DIR "link_main.cubin", PTX_DIR "stated.fatbin",
                           PTX_DIR "link_part.o", PTX_DIR "both.a"};
    for (size_t i = 0; i < GP_COUNT(paths); i++) {
        read_file(paths[i]);
        size_t passed = 0;
        for (size_t cut = 0; cut < file.size; cut++)
            passed += check_for(ARCHITECTURE, file.data, cut) == GPUC_OK;
        /* An archive that ends after a member is a smaller archive. */
        assert_int_equal(passed, strstr(paths[i], ".cubin") || strstr(paths[i], "both.a"));
        if (!strstr(paths[i], ".cubin"))
            continue;
        ACCEPT(file.data, file.size - 1);
        assert_true(image.bytes.size == file.size && memcmp(image.bytes.data, file.data, file.size) == 0);
    }
}

static void cubins_are_read_by_the_elf_specification(void **state)
{
    (void)state;
    read_file(PTX_DIR "stated.cubin");
    Elf64_Ehdr *header = (Elf64_Ehdr *)file.data;
    Elf64_Shdr *sections = (Elf64_Shdr *)(file.data + header->e_shoff);
    Elf64_Shdr *last = &sections[header->e_shnum - 1];
    sections[0].sh_size = header->e_shnum;
    sections[0].sh_link = header->e_shstrndx;
    header->e_shnum = 0;
    header->e_shstrndx = SHN_XINDEX;
    ACCEPT(file.data, file.size);
    expect_block("tile", 32, 4, 1);
    *last = (Elf64_Shdr){.sh_type = SHT_PROGBITS, .sh_offset = 1 << 30};
    ACCEPT(file.data, file.size);

    last->sh_size = 1;
    refuse(file.data, file.size, "cut short");
    *last = (Elf64_Shdr){.sh_name = 1 << 30, .sh_type = SHT_PROGBITS};
    refuse(file.data, file.size, "outside the table of names");
    sections[0].sh_size = 1ULL << 58;
    refuse(file.data, file.size, "damaged ELF header");
}

static void undefined_symbols_are_listed(void **state)
{
    (void)state;
    char *list = undefined, name[16];
    accept_file(ARCHITECTURE, PTX_DIR "link_main.cubin");
    assert_string_equal(list, "_Z13link_functionj");
    for (int i = 0; i < 100; i++) {
        snprintf(name, sizeof name, "f%d", i / 2 * 1000);
        gp_names_add(list, name);
    }
    assert_true(strstr(list, "j, f0, f1000, f2000, ") && strcmp(list + GP_NAMES_SIZE - 4, "...") == 0);
}

/* Any search of all the kernels for each one would take minutes. */
static void many_kernels_take_linear_time(void **state)
{
    (void)state;
    enum { KERNELS = 100000, ROOM = 64 };
    char *text = calloc(KERNELS + 1, ROOM), *end = stpcpy(text, HEAD), name[16];
    for (int i = 0; i < KERNELS; i++)
        end += sprintf(end, ".entry k%d() .reqntid %d { ret; }\n", i, 1 + i % 1000);
    clock_t start = clock();
    ACCEPT(text, end - text);
    for (int i = 0; i < KERNELS; i++) {
        snprintf(name, sizeof name, "k%d", i);
        expect_block(name, 1 + i % 1000, 1, 1);
    }
    gp_notes_clear(&notes);
    assert_true(clock() - start < 10 * CLOCKS_PER_SEC);
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ptx_that_the_driver_takes_passes),
        cmocka_unit_test(other_formats_are_named),
        cmocka_unit_test(directives_are_read_as_the_compiler_reads_them),
        cmocka_unit_test(the_entry_that_the_device_would_use_is_read),
        cmocka_unit_test(damage_to_compressed_code_is_named),
        cmocka_unit_test(parameters_and_variables_are_read),
        cmocka_unit_test(suffixes_narrow_where_code_runs),
        cmocka_unit_test(only_a_cubins_last_zero_may_be_missing),
        cmocka_unit_test(cubins_are_read_by_the_elf_specification),
        cmocka_unit_test(undefined_symbols_are_listed),
        cmocka_unit_test(many_kernels_take_linear_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
