/* Textures and surfaces as objects. sampling.c has what the hardware makes of them. */
#include "support/gpu.h"

enum { WIDTH = 50, HEIGHT = 20, SIZE = 4 * WIDTH * HEIGHT };

#define IMAGE WORDS(.flags = GPUC_ARRAY_SURFACE, .width = WIDTH, .height = HEIGHT)
#define COPY(to, from) \
    SHAPE(.grid = {HEIGHT}, .block = {WIDTH}), GPUC_ARGS(gpuc_arg_surface(to), gpuc_arg_texture(from), LATE)

TEST(they_keep_their_memory_and_a_destroy_waits_for_their_kernels)
{
    gpuc_kernel copy = kernel_named("texel", "texel_copy");
    NEW(array, source, context, IMAGE);
    NEW(array, target, context, IMAGE);
    GET(buffer, pitched, gpuc_buffer_create_pitched, context, 4 * WIDTH, HEIGHT, 1, NULL);
    put_array_pattern(source, SIZE, 1);
    OK(gpuc_array_copy_to_buffer(stream, pitched, source, NULL));
    put_array_pattern(source, SIZE, 2);
    gpuc_texture textures[2];
    OK(gpuc_texture_create_from_buffer(pitched, TEXTURE(.type = GPUC_TYPE_U32, .width = WIDTH), &textures[0]));
    OK(gpuc_texture_create(source, NULL, &textures[1]));
    OK(gpuc_buffer_destroy(pitched));
    OK(gpuc_array_destroy(source));
    for (int i = 0; i < 2; i++) {
        NEW(surface, surface, target);
        OK(gpuc_launch(stream, copy, COPY(surface, textures[i])));
        OK(gpuc_texture_destroy(textures[i]));
        OK(gpuc_surface_destroy(surface));
        expect_array_pattern(target, SIZE, i + 1);
    }
}

TEST(graphs_keep_them_and_batches_patch_them)
{
    gpuc_kernel copy = kernel_named("texel", "texel_copy");
    NEW(array, target, context, IMAGE);
    NEW(surface, surface, target);
    for (int round = 0; round < 5; round++) {
        NEW(array, source, context, IMAGE);
        NEW(texture, texture, source, NULL);
        put_array_pattern(source, SIZE, round);
        OK(gpuc_array_destroy(source));
        OK(round ? gpuc_batch_begin(stream) : gpuc_capture_begin(stream));
        for (int i = 0; i < 3; i++)
            OK(gpuc_launch(stream, copy, COPY(surface, texture)));
        OK(gpuc_texture_destroy(texture));
        if (round) {
            OK(gpuc_batch_end(stream));
        } else {
            GET(graph, graph, gpuc_capture_end, stream);
            NEW(exec, exec, graph, NULL);
            run_exec(exec);
        }
        expect_array_pattern(target, SIZE, round);
    }
}

TEST(a_kernel_finds_textures_in_a_table)
{
    unsigned long long table[3], of_surface;
    NEW(buffer, words, context, 3 * KIB, NULL);
    NEW(buffer, on_device, context, sizeof table, NULL);
    NEW(buffer, out, context, 12, NULL);
    put_pattern(words, 0, 3 * KIB, 1);
    for (int i = 0; i < 3; i++) {
        GET(buffer, part, gpuc_buffer_slice, words, i * KIB, KIB);
        GET(texture, texture, gpuc_texture_create_from_buffer, part, TEXTURE(.type = GPUC_TYPE_U32));
        OK(gpuc_texture_get_native(texture, &table[i]));
    }
    OK(gpuc_buffer_write(stream, on_device, 0, table, sizeof table));
    OK(gpuc_launch(stream, kernel_named("texel", "texel_fetch_each"), SHAPE(.grid = {1}, .block = {3}),
                   GPUC_ARGS(gpuc_arg_buffer(out), gpuc_arg_buffer(on_device), gpuc_arg_i32(255))));
    for (int i = 0; i < 3; i++)
        assert_int_equal(get_word(out, 4 * i), get_word(words, (i + 1) * KIB - 4));

    NEW(array, target, context, IMAGE);
    NEW(array, source, context, IMAGE);
    NEW(surface, surface, target);
    NEW(texture, texture, source, NULL);
    put_array_pattern(source, SIZE, 2);
    OK(gpuc_surface_get_native(surface, &of_surface));
    OK(gpuc_launch(stream, kernel_named("texel", "texel_copy"), SHAPE(.grid = {HEIGHT}, .block = {WIDTH}),
                   GPUC_ARGS(gpuc_arg_u64(of_surface), gpuc_arg_texture(texture), gpuc_arg_i64(0))));
    expect_array_pattern(target, SIZE, 2);
}

TEST(a_launch_checks_them)
{
    gpuc_kernel copy = kernel_named("texel", "texel_copy");
    NEW(context, other, GPUC_DESC(gpuc_context_desc, .flags = GPUC_CONTEXT_PRIVATE));
    NEW(array, array, context, IMAGE);
    NEW(array, foreign, other, IMAGE);
    NEW(surface, surface, array);
    NEW(texture, far, foreign, NULL);
    NEW(buffer, elastic, context, 4 * KIB, OF_KIND(VMM));
    GET(texture, over, gpuc_texture_create_from_buffer, elastic, TEXTURE(.type = GPUC_TYPE_U32));
    FAILS(INVALID_ARGUMENT, "the texture in argument 2 belongs to another context",
          gpuc_launch(stream, copy, COPY(surface, far)));
    FAILS(INVALID_HANDLE, "the texture in argument 2 is the handle of a surface",
          gpuc_launch(stream, copy, COPY(surface, (gpuc_texture){surface.id})));
    OK(gpuc_buffer_resize(elastic, KIB));
    FAILS(OUT_OF_BOUNDS, "reaches to byte 4096", gpuc_launch(stream, copy, COPY(surface, over)));
    OK(gpuc_buffer_sleep(elastic, GPUC_SLEEP_DROP));
    FAILS(INVALID_STATE, "asleep", gpuc_launch(stream, copy, COPY(surface, over)));
}

TEST(a_wrong_desc_names_the_field_and_what_it_needs)
{
    NEW(array, words, context, WORDS(.width = 8, .height = 8));
    NEW(array, bytes, context, ARRAY(.type = GPUC_TYPE_U8, .width = 8, .height = 8));
    NEW(array, mipmap, context, ARRAY(.type = GPUC_TYPE_F32, .width = 8, .height = 8, .levels = 3));
    NEW(buffer, buffer, context, 4 * KIB, NULL);
    GET(buffer, askew, gpuc_buffer_slice, buffer, 32, KIB);
    gpuc_texture texture;
    gpuc_surface surface;
#define OF_ARRAY(words, array, ...) \
    FAILS(INVALID_ARGUMENT, words, gpuc_texture_create(array, TEXTURE(__VA_ARGS__), &texture))
#define OF_BUFFER(status, words, buffer, ...) \
    FAILS(status, words, gpuc_texture_create_from_buffer(buffer, TEXTURE(.type = GPUC_TYPE_F32, __VA_ARGS__), &texture))
    OF_ARRAY("filter must be GPUC_FILTER_NEAREST for 32-bit integers", words, .filter = GPUC_FILTER_LINEAR);
    OF_ARRAY("level_filter must be", bytes, .flags = GPUC_TEXTURE_INTEGERS, .level_filter = GPUC_FILTER_LINEAR);
    OF_ARRAY("filter is 2", bytes, .filter = 2);
    OF_ARRAY("address_mode[1] must be GPUC_ADDRESS_CLAMP, unless", bytes, .address_mode = {0, GPUC_ADDRESS_WRAP});
    OF_ARRAY("address_mode[2] is 4", bytes, .address_mode = {0, 0, 4});
    OF_ARRAY("GPUC_TEXTURE_NORMALIZED for a mipmap", mipmap, .flags = 0);
    OF_ARRAY("min_level is 3", mipmap, .flags = GPUC_TEXTURE_NORMALIZED, .min_level = 3);
    OF_ARRAY("needs an integer type", mipmap, .flags = GPUC_TEXTURE_INTEGERS);
    OF_ARRAY("GPUC_TEXTURE_SRGB needs GPUC_TYPE_U8", words, .flags = GPUC_TEXTURE_SRGB);
    OF_ARRAY("GPUC_ARRAY_CUBE", bytes, .flags = GPUC_TEXTURE_SEAMLESS);
    OF_ARRAY("max_anisotropy is 17", bytes, .max_anisotropy = 17);
    OF_ARRAY("an array has its own", bytes, .width = 8);
    OF_BUFFER(INVALID_ARGUMENT, "address must be a multiple of 512 bytes", askew, .width = 1);
    OF_BUFFER(INVALID_ARGUMENT, "pitch must be a multiple of 32 bytes; it is 40, and the next is 64", buffer,
              .width = 10, .height = 2);
    OF_BUFFER(INVALID_ARGUMENT, "at least the width's 64 bytes", buffer, .width = 16, .height = 2, .pitch = 32);
    OF_BUFFER(INVALID_ARGUMENT, "width is 0", buffer, .height = 2);
    OF_BUFFER(INVALID_ARGUMENT, "height is 70000", buffer, .width = 8, .height = 70000);
    OF_BUFFER(INVALID_ARGUMENT, "need a height", buffer, .filter = GPUC_FILTER_LINEAR);
    OF_BUFFER(OUT_OF_BOUNDS, "4100 bytes", buffer, .width = 1025);
    OF_BUFFER(OUT_OF_BOUNDS, "4128 bytes", buffer, .width = 8, .height = 129);
    FAILS(INVALID_ARGUMENT, "must have GPUC_ARRAY_SURFACE", gpuc_surface_create(words, &surface));
}

TEST(a_launch_refuses_a_texture_whose_memory_is_unmapped)
{
    NEW(range, range, context, GRANULE, NULL);
    NEW(physical, physical, context, GRANULE, NULL);
    NEW(mapping, mapping, range, 0, physical, NULL);
    GET(buffer, all, gpuc_range_slice, range, 0, GRANULE);
    GET(texture, texture, gpuc_texture_create_from_buffer, all,
        TEXTURE(.type = GPUC_TYPE_U32, .width = 64, .height = HEIGHT));
    NEW(array, target, context, IMAGE);
    NEW(surface, surface, target);
    OK(gpuc_mapping_destroy(mapping));
    FAILS(OUT_OF_BOUNDS, "nothing is mapped",
          gpuc_launch(stream, kernel_named("texel", "texel_copy"), COPY(surface, texture)));
}
