#include "support/gpu.h"

enum { WIDTH = 37, HEIGHT = 9, DEPTH = 4, VOLUME = WIDTH * HEIGHT * DEPTH };

static gpuc_box_side somewhere(uint64_t *seed, const gpuc_box_desc *box)
{
    return (gpuc_box_side){.x = pick(seed, WIDTH - box->width + 1),
                           .y = pick(seed, HEIGHT - box->height + 1),
                           .z = pick(seed, DEPTH - box->depth + 1)};
}

static size_t row_of(gpuc_box_side side, size_t y, size_t z)
{
    return side.x + WIDTH * (side.y + y + HEIGHT * (side.z + z));
}

TEST(random_boxes_pass_between_every_two_kinds)
{
    const uint32_t kinds[] = {GPUC_MEMORY_DEVICE, GPUC_MEMORY_VMM, GPUC_MEMORY_PINNED, GPUC_MEMORY_HOST_VMM,
                              GPUC_MEMORY_MANAGED};
    enum { KINDS = COUNT(kinds), BUFFERS = KINDS + 2 };
    gpuc_buffer buffers[BUFFERS];
    char model[BUFFERS][VOLUME], seen[VOLUME];
    NEW(pool, pool, context, NULL);
    for (size_t i = 0; i < BUFFERS;
         i++) { /* the last two are tightly packed, with a pitch that the driver would not choose */
        OK(i < KINDS    ? gpuc_buffer_create_pitched(context, WIDTH, HEIGHT, DEPTH,
                                                     GPUC_DESC(gpuc_buffer_desc, .kind = kinds[i]), &buffers[i])
           : i == KINDS ? gpuc_buffer_create(context, VOLUME, NULL, &buffers[i])
                        : gpuc_pool_alloc(stream, pool, VOLUME, &buffers[i]));
        later_destroy(buffers[i].id, destroy_buffer);
        make_pattern(model[i], VOLUME, i);
        OK(gpuc_buffer_write_box(stream, buffers[i], model[i], VOLUME,
                                 BOX(.width = WIDTH, .height = HEIGHT, .depth = DEPTH)));
        OK(gpuc_stream_sync(stream));
    }
    uint64_t seed = 30;
    for (size_t round = 0; round < 4 * (size_t)BUFFERS * BUFFERS; round++) {
        size_t to = round % BUFFERS, from = round / BUFFERS % BUFFERS;
        if (to == from)
            continue;
        gpuc_box_desc box =
            *BOX(.width = 1 + pick(&seed, WIDTH), .height = 1 + pick(&seed, HEIGHT), .depth = 1 + pick(&seed, DEPTH));
        box.to = somewhere(&seed, &box);
        box.from = somewhere(&seed, &box);
        box.to.pitch = to < KINDS ? 0 : WIDTH;
        box.from.pitch = from < KINDS ? 0 : WIDTH;
        box.to.rows = box.from.rows = HEIGHT;
        OK(gpuc_buffer_copy_box(stream, buffers[to], buffers[from], &box));
        for (size_t z = 0; z < box.depth; z++)
            for (size_t y = 0; y < box.height; y++)
                memcpy(model[to] + row_of(box.to, y, z), model[from] + row_of(box.from, y, z), box.width);
        OK(gpuc_buffer_read_box(stream, buffers[to], seen, VOLUME,
                                BOX(.width = WIDTH, .height = HEIGHT, .depth = DEPTH)));
        OK(gpuc_stream_sync(stream));
        assert_memory_equal(seen, model[to], VOLUME);
    }
}

TEST(rows_are_padded_and_a_box_may_move_within_an_image)
{
    GET(buffer, image, gpuc_buffer_create_pitched, context, 600, 4, 1, NULL);
    INFO(buffer, info, image);
    MUST(info.pitch == 1024 && info.rows == 4 && info.size == 4096);
    OK(gpuc_buffer_write_box(stream, image, "..abcd..efgh", 12,
                             BOX(.width = 4, .height = 2, .from = {.x = 2, .pitch = 6}, .to = {.y = 1})));
    OK(gpuc_buffer_copy_box(stream, image, image,
                            BOX(.width = 4, .height = 2, .from = {.y = 1}, .to = {.x = 4, .y = 2})));
    assert_memory_equal(&(uint32_t){get_word(image, 3 * info.pitch + 4)}, "efgh", 4);
    FAILS(INVALID_ARGUMENT, "overlap",
          gpuc_buffer_copy_box(stream, image, image, BOX(.width = 4, .height = 2, .to = {.x = 3, .y = 1})));
}

TEST(boxes_outside_either_side_are_refused)
{
    GET(buffer, image, gpuc_buffer_create_pitched, context, 16, 4, 2, NULL);
    char data[64];
    FAILS(OUT_OF_BOUNDS, "destination's 64 bytes",
          gpuc_buffer_read_box(stream, image, data, sizeof data, BOX(.width = 16, .height = 4, .depth = 2)));
    FAILS(OUT_OF_BOUNDS, "source's 4 rows",
          gpuc_buffer_read_box(stream, image, data, sizeof data, BOX(.width = 1, .height = 2, .from = {.y = 3})));
    FAILS(OUT_OF_BOUNDS, "source's pitch, 512",
          gpuc_buffer_read_box(stream, image, data, sizeof data, BOX(.width = 8, .from = {.x = 505})));
    FAILS(OUT_OF_BOUNDS, "source's 4096 bytes",
          gpuc_buffer_read_box(stream, image, data, sizeof data, BOX(.width = 8, .from = {.z = 2})));
    FAILS(OUT_OF_BOUNDS, "source",
          gpuc_buffer_read_box(stream, image, data, sizeof data, BOX(.width = 8, .from = {.z = (uint64_t)1 << 53})));
    FAILS(INVALID_ARGUMENT, "width is 0", gpuc_buffer_read_box(stream, image, data, sizeof data, NULL));
    FAILS(INVALID_ARGUMENT, "depth of 1", gpuc_buffer_create_pitched(context, 16, 4, 0, NULL, &image));
    FAILS(OUT_OF_MEMORY, "no machine", gpuc_buffer_create_pitched(context, 16, MIB << 20, MIB << 20, NULL, &image));
}
