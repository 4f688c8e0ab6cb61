/* The differential test's cases for textures and surfaces: each geometry, with formats, filters and address modes. */
#include "differential.h"

#include "isa/floats.h"

#include <stdlib.h>

static const struct geometry {
    const char *name, *coordinates, *pair; /* a list of registers for the point; for a gradient or an offset */
    size_t width, height, depth;
    unsigned flags;
} geometries[] = {
    {"1d", "{x}", "{%s}", 16, 0, 0, 0},
    {"2d", "{x, y}", "{%s, %s}", 16, 8, 0, 0},
    {"3d", "{x, y, z, z}", "{%s, %s, %s, %s}", 8, 4, 16, 0},
    {"a1d", "{layer, x}", "{%s}", 16, 0, 3, CUDA_ARRAY3D_LAYERED},
    {"a2d", "{layer, x, y, y}", "{%s, %s}", 8, 16, 3, CUDA_ARRAY3D_LAYERED},
    {"cube", "{x, y, z, z}", NULL, 8, 8, 6, CUDA_ARRAY3D_CUBEMAP},
    {"acube", "{layer, x, y, z}", NULL, 8, 8, 18, CUDA_ARRAY3D_CUBEMAP | CUDA_ARRAY3D_LAYERED},
};

static const struct format {
    const char *name;
    CUarray_format format;
    unsigned size;
} formats[] = {
    {"f32", CU_AD_FORMAT_FLOAT, 4},          {"f16", CU_AD_FORMAT_HALF, 2},
    {"u8", CU_AD_FORMAT_UNSIGNED_INT8, 1},   {"s8", CU_AD_FORMAT_SIGNED_INT8, 1},
    {"u16", CU_AD_FORMAT_UNSIGNED_INT16, 2}, {"s16", CU_AD_FORMAT_SIGNED_INT16, 2},
    {"s32", CU_AD_FORMAT_SIGNED_INT32, 4},
};

enum purpose { PLAIN, OFFSET, WHOLE, LEVEL, GRADIENT, GATHER, HALVES, SURFACE, USES };

struct setup {
    enum purpose use;
    const struct geometry *geometry;
    const struct format *format;
    unsigned channels, levels;
    CUDA_TEXTURE_DESC sampling;
    uint64_t seed;
};

struct point {
    uint32_t at[3], layer, level, step, unused[2];
};

static unsigned draw(struct setup *setup, unsigned limit)
{
    return next_random(&setup->seed) % limit;
}

static void fill(struct setup *setup, CUarray array, CUDA_ARRAY3D_DESCRIPTOR shape)
{
    unsigned size = setup->format->size;
    size_t pitch = shape.Width * setup->channels * size, height = shape.Height + !shape.Height,
           depth = shape.Depth + !shape.Depth;
    char *bytes = malloc(pitch * height * depth);
    for (size_t at = 0; at < pitch * height * depth; at += size) {
        uint64_t bits = next_random(&setup->seed);
        if (setup->format->name[0] == 'f')
            bits = ptx_round((double)(bits % 100000) / 100000, size == 2 ? &ptx_f16 : &ptx_f32, ROUND_EVEN, false);
        memcpy(bytes + at, &bits, size);
    }
    CUDA_MEMCPY3D copy = {.srcMemoryType = CU_MEMORYTYPE_HOST,
                          .srcHost = bytes,
                          .srcPitch = pitch,
                          .srcHeight = height,
                          .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                          .dstArray = array,
                          .WidthInBytes = pitch,
                          .Height = height,
                          .Depth = depth};
    DRIVER(cuMemcpy3DAsync(&copy, NULL));
    DRIVER(cuStreamSynchronize(NULL));
    free(bytes);
}

static CUmipmappedArray make_array(struct setup *setup, CUDA_RESOURCE_DESC *memory)
{
    const struct geometry *geometry = setup->geometry;
    CUDA_ARRAY3D_DESCRIPTOR shape = {
        geometry->width, geometry->height,
        geometry->depth, setup->format->format,
        setup->channels, geometry->flags | (setup->use == SURFACE ? CUDA_ARRAY3D_SURFACE_LDST : 0)};
    CUmipmappedArray mipmap;
    CUarray array;
    DRIVER(cuMipmappedArrayCreate(&mipmap, &shape, setup->levels));
    for (unsigned level = setup->levels; level-- > 0;) {
        DRIVER(cuMipmappedArrayGetLevel(&array, mipmap, level));
        DRIVER(cuArray3DGetDescriptor(&shape, array));
        fill(setup, array, shape);
        *memory = (CUDA_RESOURCE_DESC){.resType = CU_RESOURCE_TYPE_ARRAY, .res.array = {array}};
    }
    if (setup->levels > 1)
        *memory = (CUDA_RESOURCE_DESC){.resType = CU_RESOURCE_TYPE_MIPMAPPED_ARRAY, .res.mipmap = {mipmap}};
    return mipmap;
}

/* Points keep clear of where the nearest element or level changes, since there it is a matter of rounding. */
static struct point draw_point(struct setup *setup, unsigned access_size)
{
    const struct geometry *geometry = setup->geometry;
    const size_t extents[] = {geometry->width, geometry->height + !geometry->height,
                              geometry->depth + !geometry->depth};
    struct point point = {.layer = draw(setup, 4)};
    float level = (float)draw(setup, 4) + (float)draw(setup, 700) / 1000 - 0.35F;
    for (int axis = 0; axis < 3; axis++) {
        int extent = (int)extents[axis],
            index = draw(setup, 4) ? (int)draw(setup, extent) : (int)draw(setup, 5 * extent) - 2 * extent;
        float at = (float)index + 0.1F + (float)draw(setup, 400) / 1300 + 0.5F * (float)draw(setup, 2);
        at /= setup->sampling.flags & CU_TRSF_NORMALIZED_COORDINATES ? (float)extent : 1;
        point.at[axis] = setup->use == WHOLE     ? (uint32_t)index
                         : setup->use == SURFACE ? index * (axis ? 1 : access_size)
                                                 : f32_bits(at);
    }
    if (!geometry->pair) {
        for (int axis = 0; axis < 3; axis++)
            point.at[axis] = f32_bits(((float)draw(setup, 16) + 0.2F + (float)draw(setup, 600) / 1000) / 8 - 1);
        point.at[draw(setup, 3)] = f32_bits(draw(setup, 2) ? 1 : -1);
    }
    point.level = f32_bits(level);
    point.step = f32_bits((float)(1 << draw(setup, 4)) / (float)extents[0]);
    return point;
}

/* A list such as {x, 0f00000000}: the first on the first axis, and the other on the rest. */
static char *write_list(char *end, const struct geometry *geometry, const char *first, const char *other)
{
    end += sprintf(end, ", {%s", first);
    for (const char *at = geometry->pair; (at = strchr(at, ',')); at++)
        end += sprintf(end, ", %s", other);
    return stpcpy(end, "}");
}

static void write_instruction(struct setup *setup, char *text, unsigned *access_size)
{
    static const char *const shapes[] = {"b8 d0", "b32 d0", "v2.b16 {d0, d1}", "v4.b32 {d0, d1, d2, d3}"};
    const struct geometry *geometry = setup->geometry;
    if (setup->use == SURFACE) {
        unsigned shape = draw(setup, 4);
        const char *mode = draw(setup, 2) ? "clamp" : "zero", *registers = strchr(shapes[shape], ' ');
        *access_size = (unsigned[]){1, 4, 4, 16}[shape];
        sprintf(text, "suld.b.%s.%.*s.%s%s, [handle, %s]", geometry->name, (int)(registers - shapes[shape]),
                shapes[shape], mode, registers, geometry->coordinates);
        return;
    }
    bool is_integer = setup->sampling.flags & CU_TRSF_READ_AS_INTEGER;
    const char *opcode = setup->use == GATHER  ? (const char *[]){"tld4.r", "tld4.g"}[draw(setup, 2) % setup->channels]
                         : setup->use == LEVEL ? "tex.level"
                         : setup->use == GRADIENT ? "tex.grad"
                                                  : "tex";
    char *end = text + sprintf(text, "%s.%s.%s.%s {d0, d1%s}, [handle, %s]", opcode, geometry->name,
                               setup->use == HALVES ? "v2.f16x2"
                               : is_integer         ? "v4.s32"
                                                    : "v4.f32",
                               setup->use == WHOLE ? "s32" : "f32", setup->use == HALVES ? "" : ", d2, d3",
                               geometry->coordinates);
    if (setup->use == LEVEL)
        stpcpy(end, ", level");
    else if (setup->use == OFFSET)
        write_list(end, geometry, "3", "-2");
    else if (setup->use == GRADIENT)
        write_list(write_list(end, geometry, "step", "0f00000000"), geometry, "0f00000000", "0f00000000");
}

static void draw_sampling(struct setup *setup)
{
    bool is_float = setup->format->name[0] == 'f', is_cube = !setup->geometry->pair;
    bool is_integer = !is_float && (setup->format->size == 4 || draw(setup, 3) == 0);
    bool may_filter = !is_integer && setup->use != WHOLE && setup->use != HALVES;
    CUDA_TEXTURE_DESC *it = &setup->sampling;
    setup->levels = setup->use == LEVEL || setup->use == GRADIENT ? 3 : 1;
    bool is_normalised = setup->levels > 1 || is_cube || (setup->use != WHOLE && draw(setup, 2));
    it->flags = CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION | (is_integer ? CU_TRSF_READ_AS_INTEGER : 0) |
                (is_normalised ? CU_TRSF_NORMALIZED_COORDINATES : 0);
    it->filterMode = may_filter && draw(setup, 2);
    it->mipmapFilterMode = may_filter && draw(setup, 2);
    it->maxMipmapLevelClamp = (float)setup->levels - 1;
    for (int axis = 0; axis < 3; axis++)
        it->addressMode[axis] = draw(setup, 4);
    for (int i = 0; i < 4; i++)
        memcpy(&it->borderColor[i], &(uint32_t){is_integer ? 3U + i : f32_bits(0.3F * (float)i)}, 4);
}

static void run_case(struct setup *setup, case_visitor *visit)
{
    static struct test_case it;
    static struct point points[ROWS];
    char instruction[200], text[1024];
    unsigned access_size = 0;
    unsigned long long handle;
    CUDA_RESOURCE_DESC memory;
    const CUDA_TEXTURE_DESC *sampling = &setup->sampling;
    draw_sampling(setup);
    write_instruction(setup, instruction, &access_size);
    CUmipmappedArray mipmap = make_array(setup, &memory);
    CUdeviceptr line = upload(it.outcome.words, 512);
    if (setup->use == WHOLE && setup->geometry == geometries) { /* tex1Dfetch */
        uint64_t words[32];
        for (size_t i = 0; i < COUNT_OF(words); i++)
            words[i] = next_random(&setup->seed) & 0xbbffbbffbbffbbff; /* no NaN */
        DRIVER(cuMemcpy(line, (uintptr_t)words, sizeof words));
        memory = (CUDA_RESOURCE_DESC){
            .resType = CU_RESOURCE_TYPE_LINEAR,
            .res.linear = {line, setup->format->format, setup->channels, 16UL * setup->channels * setup->format->size}};
    }
    if (setup->use == SURFACE)
        DRIVER(cuSurfObjectCreate(&handle, &memory));
    else
        DRIVER(cuTexObjectCreate(&handle, &memory, sampling, NULL));
    for (int row = 0; row < ROWS; row++)
        points[row] = draw_point(setup, access_size);
    snprintf(text, sizeof text,
             PTX_HEADER
             ".entry run(.param .u64 object, .param .u64 points) {\n"
             ".reg .b64 handle, at; .reg .b32 x, y, z, layer, level, step, d<4>;\n"
             "ld.param.u64 handle, [object]; ld.param.u64 at, [points]; mov.u32 x, %%tid.x; mov.u32 y, %%ctaid.x;\n"
             "mad.lo.u32 x, y, 128, x; mad.wide.u32 at, x, 32, at; mov.v4.b32 {d0, d1, d2, d3}, {0, 0, 0, 0};\n"
             "ld.global.v4.b32 {x, y, z, layer}, [at]; ld.global.v2.b32 {level, step}, [at+16];\n"
             "%s;\nst.global.v4.b32 [at], {d0, d1, d2, d3};\n}\n",
             instruction);
    CUdeviceptr buffer = upload(points, sizeof points);
    run_kernel(text, handle, buffer);
    static struct point results[ROWS];
    static uint64_t inputs[4][ROWS];
    DRIVER(cuMemcpy((uintptr_t)results, buffer, sizeof results));
    it = (struct test_case){.inputs = {inputs[0], inputs[1], inputs[2], inputs[3]}};
    for (int row = 0; row < ROWS; row++) {
        memcpy(it.outcome.words[row], &results[row], sizeof it.outcome.words[row]);
        for (int i = 0; i < 4; i++)
            inputs[i][row] = i < 3 ? points[row].at[i] : points[row].layer;
    }
    /* Each axis that is blended may be off by 1/256 of the range of values. */
    unsigned axes = sampling->filterMode * (1 + !!setup->geometry->height + (setup->geometry->name[0] == '3'));
    axes += sampling->mipmapFilterMode && setup->levels > 1;
    it.tolerance = setup->use < GATHER ? (setup->format->name[0] == 's' ? 2 : 1) * axes / 256.0 : 0;
    snprintf(it.outcome.name, NAME_SIZE, "%.*s use %d, %s x%u, flags %x, filters %d%d, modes %d%d%d",
             (int)strcspn(instruction, " "), instruction, setup->use, setup->format->name, setup->channels,
             sampling->flags, sampling->filterMode, sampling->mipmapFilterMode, sampling->addressMode[0],
             sampling->addressMode[1], sampling->addressMode[2]);
    visit(&it);
    DRIVER(cuMemFree(buffer));
    DRIVER(cuMemFree(line));
    must(setup->use == SURFACE ? raw.cuSurfObjectDestroy(handle) : raw.cuTexObjectDestroy(handle),
         "destroying a texture");
    DRIVER(cuMipmappedArrayDestroy(mipmap));
}

void run_texture_cases(case_visitor *visit)
{
    for (enum purpose use = PLAIN; use < USES; use++)
        for (const struct geometry *geometry = geometries; geometry < geometries + COUNT_OF(geometries); geometry++)
            for (size_t i = 0; i < COUNT_OF(formats); i++) {
                struct setup setup = {use, geometry, &formats[i],
                                      .seed = 1000 * use + 10 * (geometry - geometries) + i};
                setup.channels = 1 << draw(&setup, 3);
                bool is_cube = !geometry->pair, is_image = geometry->height && geometry->name[0] != '3';
                if (use == GATHER   ? is_image
                    : use == HALVES ? i < 2 && !is_cube
                                    : !is_cube || use == PLAIN || use == LEVEL)
                    run_case(&setup, visit);
            }
}
