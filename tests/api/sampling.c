/*
 * What the texture unit gives, against a reference on the host. The programming guide states that a linear filter's
 * weights have 8 fractional bits. So with values from 0 to 1, each axis that is blended may add an error of 1/256.
 */
#include "support/gpu.h"

#include <math.h>
#include <stdio.h>

/* As in ptx/sample.cu. */
enum form { LINE, IMAGE, VOLUME, LINES, IMAGES, CUBE, CUBES, GATHER, INTEGERS };

struct point {
    float at[3], level;
    int layer;
};

enum { POINTS = 512, MAX_LEVELS = 8, CHANNELS = 4 };

static const float border[CHANNELS] = {0.125F, 0.25F, 0.5F, 1};

static struct {
    int dimensions, extent[MAX_LEVELS][3], slices, levels;
    float *values[MAX_LEVELS];
    gpuc_texture_desc desc;
} model;

static gpuc_kernel kernel;
static struct point points[POINTS];
static float samples[POINTS][CHANNELS];

static void sample(gpuc_texture texture, enum form form)
{
    NEW(buffer, out, context, sizeof samples, NULL);
    NEW(buffer, in, context, sizeof points, NULL);
    OK(gpuc_buffer_write(stream, in, 0, points, sizeof points));
    OK(gpuc_launch(
        stream, kernel, SHAPE(.grid = {1}, .block = {POINTS}),
        GPUC_ARGS(gpuc_arg_buffer(out), gpuc_arg_texture(texture), gpuc_arg_i32(form), gpuc_arg_buffer(in))));
    OK(gpuc_buffer_read(stream, out, 0, samples, sizeof samples));
    OK(gpuc_stream_sync(stream));
}

/* -1 for the border. */
static int address(int index, int extent, uint32_t mode)
{
    int twice = (index % (2 * extent) + 2 * extent) % (2 * extent);
    if (mode == GPUC_ADDRESS_WRAP)
        return twice % extent;
    if (mode == GPUC_ADDRESS_MIRROR)
        return twice < extent ? twice : 2 * extent - 1 - twice;
    if (mode == GPUC_ADDRESS_BORDER)
        return index >= 0 && index < extent ? index : -1;
    return index < 0 ? 0 : index < extent ? index : extent - 1;
}

static double in_level(const struct point *point, int level, int channel)
{
    bool is_linear = model.desc.filter == GPUC_FILTER_LINEAR;
    double sum = 0;
    for (int corner = 0; corner < (is_linear ? 1 << model.dimensions : 1); corner++) {
        double weight = 1;
        long offset = point->layer;
        bool outside = false;
        for (int axis = model.dimensions - 1; axis >= 0; axis--) {
            int extent = model.extent[level][axis], high = corner >> axis & 1;
            double at = point->at[axis] * (model.desc.flags & GPUC_TEXTURE_NORMALIZED ? extent : 1.0) - 0.5 * is_linear;
            int index = address((int)floor(at) + high, extent, model.desc.address_mode[axis]);
            weight *= !is_linear ? 1 : high ? at - floor(at) : 1 - (at - floor(at));
            outside |= index < 0;
            offset = offset * extent + index;
        }
        sum += weight * (outside ? border[channel] : model.values[level][CHANNELS * offset + channel]);
    }
    return sum;
}

static double reference(const struct point *point, int channel)
{
    double last = model.desc.max_level > 0 ? (double)model.desc.max_level : model.levels - 1;
    double level = fmin(fmax((double)point->level + model.desc.level_bias, model.desc.min_level), last),
           part = level - floor(level);
    if (model.desc.level_filter == GPUC_FILTER_NEAREST || part == 0)
        return in_level(point, (int)floor(level + 0.5), channel);
    return (1 - part) * in_level(point, (int)level, channel) + part * in_level(point, (int)level + 1, channel);
}

static gpuc_array fill_model(gpuc_array_desc desc, uint64_t *seed)
{
    desc.struct_size = sizeof desc;
    desc.type = GPUC_TYPE_F32;
    desc.channels = CHANNELS;
    NEW(array, array, context, &desc);
    model.dimensions = desc.depth ? 3 : desc.height ? 2 : 1;
    model.slices = (int)(desc.layers + !desc.layers) * (desc.flags & GPUC_ARRAY_CUBE ? 6 : 1);
    model.levels = (int)(desc.levels + !desc.levels);
    for (int level = 0; level < model.levels; level++) {
        size_t count = (size_t)CHANNELS * model.slices;
        for (int axis = 0; axis < model.dimensions; axis++)
            count *= model.extent[level][axis] =
                (int)((uint32_t[]){desc.width, desc.height, desc.depth}[axis] >> level);
        model.values[level] = scratch(4 * count);
        for (size_t i = 0; i < count; i++)
            model.values[level][i] = (float)pick(seed, 1025) / 1024;
        GET(array, view, gpuc_array_create_from_level, array, level);
        OK(gpuc_array_write(stream, view, model.values[level], 4 * count, NULL));
    }
    return array;
}

/* Away from the edges of elements, and from halfway between levels, where the nearest one is a matter of rounding. */
static void scatter(bool beyond, uint64_t *seed)
{
    for (struct point *point = points; point < points + POINTS; point++) {
        *point = (struct point){.layer = (int)pick(seed, model.slices)};
        for (int axis = 0; axis < model.dimensions; axis++) {
            int extent = model.extent[0][axis],
                index = beyond ? (int)pick(seed, 5 * extent) - 2 * extent : (int)pick(seed, extent);
            float at = (float)index + 0.1F + (float)pick(seed, 800) / 1000;
            point->at[axis] = model.desc.flags & GPUC_TEXTURE_NORMALIZED ? at / (float)extent : at;
        }
        if (model.levels > 1)
            point->level = (float)pick(seed, model.levels + 1) + (float)pick(seed, 800) / 1000 - 0.4F;
    }
}

/* A place on a face becomes a direction, by the programming guide's table. */
static void aim_at_cube(struct point *point)
{
    float s = 2 * point->at[0] - 1, t = 2 * point->at[1] - 1;
    const float directions[6][3] = {{1, -t, -s}, {-1, -t, s}, {s, 1, t}, {s, -1, -t}, {s, -t, 1}, {-s, -t, -1}};
    memcpy(point->at, directions[point->layer % 6], sizeof point->at);
    point->layer /= 6;
}

static void compare(gpuc_texture texture, enum form form, uint64_t *seed)
{
    static double expected[POINTS][CHANNELS];
    bool is_cube = form == CUBE || form == CUBES;
    scatter(!is_cube, seed);
    for (int i = 0; i < POINTS; i++) {
        for (int channel = 0; channel < CHANNELS; channel++)
            expected[i][channel] = reference(&points[i], channel);
        if (is_cube)
            aim_at_cube(&points[i]);
    }
    sample(texture, form);
    double tolerance = (model.desc.filter * model.dimensions + model.desc.level_filter) / 256.0, worst = 0;
    for (int i = 0; i < POINTS * CHANNELS; i++) {
        double error = fabs(samples[i / CHANNELS][i % CHANNELS] - expected[i / CHANNELS][i % CHANNELS]);
        worst = error <= worst ? worst : error;
    }
    printf("    form %d, %d levels, filters %u %u, modes %u %u %u: off by %.2f/256\n", form, model.levels,
           model.desc.filter, model.desc.level_filter, model.desc.address_mode[0], model.desc.address_mode[1],
           model.desc.address_mode[2], 256 * worst);
    MUST(worst <= tolerance);
}

static void compare_array(gpuc_array array, enum form form, const gpuc_texture_desc *desc, uint64_t *seed)
{
    model.desc = *desc;
    memcpy(model.desc.border_color, border, sizeof border);
    NEW(texture, texture, array, &model.desc);
    compare(texture, form, seed);
}

TEST(filters_and_address_modes_agree_with_the_reference)
{
    const gpuc_array_desc shapes[] = {
        [LINE] = {.width = 13},
        [IMAGE] = {.width = 13, .height = 6},
        [VOLUME] = {.width = 5, .height = 6, .depth = 7},
        [LINES] = {.width = 13, .layers = 3},
        [IMAGES] = {.width = 13, .height = 6, .layers = 3},
    };
    uint64_t seed = 1;
    kernel = kernel_named("sample", "sample");
    for (enum form form = LINE; form <= IMAGES; form++) {
        gpuc_array array = fill_model(shapes[form], &seed);
        for (uint32_t filter = 0; filter < 2; filter++) {
            compare_array(array, form, TEXTURE(.filter = filter), &seed);
            for (uint32_t mode = 0; mode < 4; mode++)
                compare_array(array, form,
                              TEXTURE(.flags = GPUC_TEXTURE_NORMALIZED, .filter = filter,
                                      .address_mode = {mode, (mode + 1) % 4, (mode + 2) % 4}),
                              &seed);
        }
    }
}

TEST(levels_and_cubes_agree_with_the_reference)
{
    const gpuc_array_desc shapes[] = {
        [LINE] = {.width = 16, .levels = 5},
        [IMAGE] = {.width = 32, .height = 16, .levels = 4},
        [VOLUME] = {.width = 8, .height = 4, .depth = 16, .levels = 3},
        [LINES] = {.width = 16, .layers = 2, .levels = 3},
        [IMAGES] = {.width = 8, .height = 8, .layers = 2, .levels = 3},
        [CUBE] = {.flags = GPUC_ARRAY_CUBE, .width = 8, .height = 8, .levels = 3},
        [CUBES] = {.flags = GPUC_ARRAY_CUBE, .width = 8, .height = 8, .layers = 2, .levels = 3},
    };
    uint64_t seed = 2;
    kernel = kernel_named("sample", "sample");
    for (enum form form = LINE; form <= CUBES; form++) {
        gpuc_array array = fill_model(shapes[form], &seed);
        for (uint32_t filters = 0; filters < 4; filters++)
            compare_array(array, form,
                          TEXTURE(.flags = GPUC_TEXTURE_NORMALIZED, .filter = filters % 2, .level_filter = filters / 2),
                          &seed);
        compare_array(array, form,
                      TEXTURE(.flags = GPUC_TEXTURE_NORMALIZED, .level_filter = GPUC_FILTER_LINEAR, .level_bias = 0.5F,
                              .min_level = 0.25F, .max_level = 1.75F),
                      &seed);
    }
}

TEST(a_pitched_buffer_is_filtered_like_an_array)
{
    uint64_t seed = 3;
    kernel = kernel_named("sample", "sample");
    gpuc_array array = fill_model((gpuc_array_desc){.width = 13, .height = 6}, &seed);
    GET(buffer, pitched, gpuc_buffer_create_pitched, context, 13 * 4 * CHANNELS, 6, 1, NULL);
    OK(gpuc_array_copy_to_buffer(stream, pitched, array, NULL));
    model.desc = *TEXTURE(.flags = GPUC_TEXTURE_NORMALIZED, .filter = GPUC_FILTER_LINEAR,
                          .address_mode = {GPUC_ADDRESS_WRAP, GPUC_ADDRESS_MIRROR}, .type = GPUC_TYPE_F32,
                          .channels = CHANNELS, .width = 13);
    GET(texture, texture, gpuc_texture_create_from_buffer, pitched, &model.desc);
    compare(texture, IMAGE, &seed);
}

TEST(a_gather_gives_the_four_neighbours_and_a_seamless_cube_blends_faces)
{
    uint64_t seed = 4;
    kernel = kernel_named("sample", "sample");
    NEW(texture, square, fill_model((gpuc_array_desc){.flags = GPUC_ARRAY_GATHER, .width = 2, .height = 2}, &seed),
        NULL);
    points[0] = (struct point){.at = {1, 1}};
    sample(square, GATHER);
    for (int i = 0; i < 4; i++)
        MUST(samples[0][i] == model.values[0][CHANNELS * ((int[]){2, 3, 1, 0})[i]]);

    gpuc_array cube = fill_model((gpuc_array_desc){.flags = GPUC_ARRAY_CUBE, .width = 1, .height = 1}, &seed);
    NEW(texture, seamless, cube,
        TEXTURE(.flags = GPUC_TEXTURE_NORMALIZED | GPUC_TEXTURE_SEAMLESS, .filter = GPUC_FILTER_LINEAR));
    points[0] = (struct point){.at = {1, 0.5F, 0}};
    sample(seamless, CUBE);
    MUST(fabs(samples[0][0] - (0.75 * model.values[0][0] + 0.25 * model.values[0][2 * CHANNELS])) <= 2 / 256.0);
}

TEST(narrow_types_read_as_floats_or_as_they_are)
{
    const struct {
        uint32_t type, flags;
        uint64_t bits;
        float first, second;
    } cases[] = {
        {GPUC_TYPE_U8, 0, 0xff33, 0.2F, 1},
        {GPUC_TYPE_I8, 0, 0x7f81, -1, 1},
        {GPUC_TYPE_U16, 0, 0xffff3333, 0.2F, 1},
        {GPUC_TYPE_I16, 0, 0x7fff8001, -1, 1},
        {GPUC_TYPE_F16, 0, 0xc0003e00, 1.5F, -2},
        {GPUC_TYPE_U8, GPUC_TEXTURE_SRGB, 0xff80, 0.2159F, 1},
        {GPUC_TYPE_I8, GPUC_TEXTURE_INTEGERS, 0x7f81, -127, 127},
        {GPUC_TYPE_U16, GPUC_TEXTURE_INTEGERS, 0xffff0003, 3, 65535},
        {GPUC_TYPE_I32, 0, 0xfffffffe00000007, 7, -2},
    };
    kernel = kernel_named("sample", "sample");
    points[0] = (struct point){.at = {0.5F}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        NEW(array, array, context, ARRAY(.type = cases[i].type, .channels = 4, .width = 1));
        NEW(texture, texture, array, TEXTURE(.flags = cases[i].flags));
        OK(gpuc_array_write(stream, array, (uint64_t[]){cases[i].bits, 0}, 16, NULL));
        sample(texture, cases[i].flags & GPUC_TEXTURE_INTEGERS || cases[i].type == GPUC_TYPE_I32 ? INTEGERS : LINE);
        if (fabsf(samples[0][0] - cases[i].first) > 0.002F || samples[0][1] != cases[i].second)
            fail_at(__FILE__, __LINE__, "case %zu read as %g, %g", i, samples[0][0], samples[0][1]);
    }
}

TEST(the_border_of_integers_is_whole_numbers)
{
    kernel = kernel_named("sample", "sample");
    NEW(array, array, context, ARRAY(.type = GPUC_TYPE_I32, .channels = CHANNELS, .width = 4));
    NEW(texture, texture, array,
        TEXTURE(.flags = GPUC_TEXTURE_NORMALIZED, .address_mode = {GPUC_ADDRESS_BORDER},
                .border_color = {255, -3, 0, 7}));
    points[0] = (struct point){.at = {2}};
    sample(texture, INTEGERS);
    assert_memory_equal(samples[0], ((float[]){255, -3, 0, 7}), sizeof samples[0]);
}
