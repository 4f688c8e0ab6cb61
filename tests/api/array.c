#include "support/gpu.h"

static const struct {
    gpuc_array_desc desc;
    size_t elements;
    uint32_t levels;
} forms[] = {
    {{.width = 37}, 37, 6},
    {{.width = 37, .height = 5}, 185, 6},
    {{.width = 3, .height = 5, .depth = 9}, 135, 4},
    {{.width = 37, .layers = 3}, 111, 6},
    {{.width = 7, .height = 5, .layers = 20}, 700, 3},
    {{.flags = GPUC_ARRAY_CUBE, .width = 4, .height = 4}, 96, 3},
    {{.flags = GPUC_ARRAY_CUBE, .width = 4, .height = 4, .layers = 2}, 192, 3},
};

static size_t size_of(gpuc_array array, size_t element)
{
    gpuc_array_desc it = {.struct_size = sizeof it};
    OK(gpuc_array_get_desc(array, &it));
    return element * it.width * (it.height + !it.height) * (it.depth + it.layers + !(it.depth + it.layers)) *
           (it.flags & GPUC_ARRAY_CUBE ? 6 : 1);
}

TEST(every_form_and_format_keeps_its_bytes_through_every_copy)
{
    const struct {
        uint32_t type, channels, size;
    } formats[] = {{GPUC_TYPE_U8, 0, 1},  {GPUC_TYPE_I8, 4, 4},  {GPUC_TYPE_U16, 2, 4}, {GPUC_TYPE_I16, 1, 2},
                   {GPUC_TYPE_U32, 2, 8}, {GPUC_TYPE_I32, 1, 4}, {GPUC_TYPE_F16, 4, 8}, {GPUC_TYPE_F32, 4, 16}};
    NEW(buffer, buffer, context, 16 * KIB, NULL);
    for (size_t i = 0; i < COUNT(forms) * COUNT(formats); i += 3) {
        gpuc_array_desc desc = forms[i / COUNT(formats)].desc;
        desc.struct_size = sizeof desc;
        desc.type = formats[i % COUNT(formats)].type;
        desc.channels = formats[i % COUNT(formats)].channels;
        size_t size = forms[i / COUNT(formats)].elements * formats[i % COUNT(formats)].size;
        NEW(array, first, context, &desc);
        NEW(array, second, context, &desc);
        put_array_pattern(first, size, i);
        OK(gpuc_array_copy(stream, second, first, NULL));
        OK(gpuc_array_copy_to_buffer(stream, buffer, second, NULL));
        expect_pattern(buffer, 0, size, i);
        put_pattern(buffer, 0, size, i + 1);
        OK(gpuc_array_copy_from_buffer(stream, first, buffer, NULL));
        expect_array_pattern(first, size, i + 1);
    }
}

TEST(each_level_of_a_mipmap_is_an_array_of_its_own)
{
    for (size_t i = 0; i < COUNT(forms); i++) {
        gpuc_array_desc desc = forms[i].desc;
        desc.struct_size = sizeof desc;
        desc.type = GPUC_TYPE_F32;
        desc.levels = GPUC_ALL_LEVELS;
        NEW(array, mipmap, context, &desc);
        OK(gpuc_array_get_desc(mipmap, &desc));
        MUST(desc.levels == forms[i].levels && desc.channels == 1);
        gpuc_array levels[8];
        FAILS(OUT_OF_BOUNDS, "there is no level", gpuc_array_create_from_level(mipmap, desc.levels, levels));
        for (uint32_t j = 0; j < desc.levels; j++) {
            OK(gpuc_array_create_from_level(mipmap, j, &levels[j]));
            put_array_pattern(levels[j], size_of(levels[j], 4), j);
        }
        expect_array_pattern(mipmap, 4 * forms[i].elements, 0);
        OK(gpuc_array_destroy(mipmap));
        for (uint32_t j = 0; j < desc.levels; j++) {
            expect_array_pattern(levels[j], size_of(levels[j], 4), j);
            OK(gpuc_array_destroy(levels[j]));
        }
    }
}

TEST(a_region_lands_where_it_is_told_also_in_a_graph)
{
    enum { X = 9, Y = 7, Z = 5 };
    static uint32_t all[Z][Y][X];
    uint32_t patch[2][3][4];
    pin(all, sizeof all);
    make_pattern(patch, sizeof patch, 1);
    NEW(array, volume, context, WORDS(.width = X, .height = Y, .depth = Z));
    GET(buffer, pitched, gpuc_buffer_create_pitched, context, 16, 3, 2, NULL);
    OK(gpuc_array_write(stream, volume, all, sizeof all, NULL));
    OK(gpuc_buffer_write_box(stream, pitched, patch, sizeof patch, BOX(.width = 16, .height = 3, .depth = 2)));

    OK(gpuc_capture_begin(stream));
    OK(gpuc_array_copy_from_buffer(
        stream, volume, pitched,
        BOX(.width = 12, .height = 3, .depth = 2, .to = {.x = 8, .y = 1, .z = 0}, .from = {.x = 4})));
    OK(gpuc_array_copy(
        stream, volume, volume,
        BOX(.width = 12, .height = 3, .depth = 2, .to = {.x = 20, .y = 4, .z = 3}, .from = {.x = 8, .y = 1, .z = 0})));
    OK(gpuc_array_read(stream, volume, all, sizeof all, NULL));
    GET(graph, graph, gpuc_capture_end, stream);
    CUarray native;
    OK(gpuc_array_get_native(volume, &native));
    OK(gpuc_array_destroy(volume));
    NEW(exec, exec, graph, NULL);
    run_exec(exec);
    for (int i = 0; i < 2 * 3 * 3; i++) {
        int z = i / 9, y = i / 3 % 3, x = i % 3;
        MUST(all[z][1 + y][2 + x] == patch[z][y][1 + x] && all[3 + z][4 + y][5 + x] == patch[z][y][1 + x]);
        all[z][1 + y][2 + x] = all[3 + z][4 + y][5 + x] = 0;
    }
    assert_memory_equal(all, (uint32_t[Z * Y * X]){0}, sizeof all);
}

TEST(a_wrong_desc_names_the_field)
{
    gpuc_array array;
#define REFUSED(words, desc) FAILS(INVALID_ARGUMENT, words, gpuc_array_create(context, desc, &array))
    REFUSED("type is 0", NULL);
    REFUSED("type is 12", ARRAY(.type = GPUC_TYPE_F64, .width = 1));
    REFUSED("channels is 3, and must be 1, 2 or 4", WORDS(.channels = 3, .width = 1));
    REFUSED("width is 0", WORDS(.height = 1));
    REFUSED("height is 0", WORDS(.width = 1, .depth = 1));
    REFUSED("depth is 2", WORDS(.width = 1, .height = 1, .depth = 2, .layers = 1));
    REFUSED("must equal the width, 4", WORDS(.flags = GPUC_ARRAY_CUBE, .width = 4, .height = 5));
    REFUSED("GPUC_ARRAY_GATHER needs", WORDS(.flags = GPUC_ARRAY_GATHER, .width = 4));
    REFUSED("only for imported", WORDS(.flags = GPUC_ARRAY_COLOR_ATTACHMENT, .width = 4));
    REFUSED("levels is 4, and an array of this size can have 3", WORDS(.width = 7, .levels = 4));
    REFUSED("width is 131073, and device 0 allows 131072", WORDS(.width = 131073));
    REFUSED("height is 65537", WORDS(.width = 1, .height = 65537));
    REFUSED("allows 32768 in such a mipmap", WORDS(.width = 32769, .height = 1, .levels = 2));
    REFUSED("layers is 2049", WORDS(.width = 1, .height = 1, .layers = 2049));
    REFUSED("layers is 342, and device 0 allows 341",
            WORDS(.flags = GPUC_ARRAY_CUBE, .width = 1, .height = 1, .layers = 342));
    REFUSED("depth is 32769", WORDS(.width = 1, .height = 1, .depth = 32769));
    REFUSED("depth is 16385", WORDS(.width = 8193, .height = 1, .depth = 16385));
    FAILS(OUT_OF_MEMORY, "no room",
          gpuc_array_create(context, WORDS(.width = 8192, .height = 8192, .depth = 8192), &array));
    NEW(array, slender, context, WORDS(.width = 1, .height = 1, .depth = 32768));
    NEW(array, cubes, context, WORDS(.flags = GPUC_ARRAY_CUBE, .width = 1, .height = 1, .layers = 341));
}

TEST(a_wrong_copy_is_refused)
{
    NEW(array, array, context, WORDS(.width = 8, .height = 4));
    NEW(array, bytes, context, ARRAY(.type = GPUC_TYPE_U8, .width = 32, .height = 4));
    NEW(context, other, GPUC_DESC(gpuc_context_desc, .flags = GPUC_CONTEXT_PRIVATE));
    NEW(stream, foreign, other, NULL);
    char data[128] = "";
    FAILS(OUT_OF_BOUNDS, "source's 127 bytes", gpuc_array_write(stream, array, data, 127, NULL));
    FAILS(OUT_OF_BOUNDS, "of 32 bytes x 4 x 1",
          gpuc_array_write(stream, array, data, 128, BOX(.width = 32, .to = {.x = 4})));
    FAILS(OUT_OF_BOUNDS, "source",
          gpuc_array_read(stream, array, data, 128, BOX(.width = 4, .from = {.x = 0, .y = 0, .z = 1})));
    FAILS(INVALID_ARGUMENT, "multiples of the destination's element, 4",
          gpuc_array_write(stream, array, data, 128, BOX(.width = 6)));
    FAILS(INVALID_ARGUMENT, "width is 0", gpuc_array_write(stream, array, data, 128, BOX(.height = 2)));
    FAILS(INVALID_ARGUMENT, "takes no pitch", gpuc_array_write(stream, array, data, 128, BOX(.to.pitch = 32)));
    FAILS(INVALID_ARGUMENT, "overlap", gpuc_array_copy(stream, array, array, BOX(.width = 8, .to = {.x = 4})));
    FAILS(INVALID_ARGUMENT, "elements are 4 bytes, and the source's 1", gpuc_array_copy(stream, array, bytes, NULL));
    FAILS(INVALID_ARGUMENT, "different contexts", gpuc_array_read(foreign, array, data, 128, NULL));
}
