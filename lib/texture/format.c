/* What an array's elements are. */
#include "base/type.h"
#include "texture/array.h"

static const CUarray_format of_type[] = {
    [GPUC_TYPE_U8] = CU_AD_FORMAT_UNSIGNED_INT8,   [GPUC_TYPE_I8] = CU_AD_FORMAT_SIGNED_INT8,
    [GPUC_TYPE_U16] = CU_AD_FORMAT_UNSIGNED_INT16, [GPUC_TYPE_I16] = CU_AD_FORMAT_SIGNED_INT16,
    [GPUC_TYPE_U32] = CU_AD_FORMAT_UNSIGNED_INT32, [GPUC_TYPE_I32] = CU_AD_FORMAT_SIGNED_INT32,
    [GPUC_TYPE_F16] = CU_AD_FORMAT_HALF,           [GPUC_TYPE_F32] = CU_AD_FORMAT_FLOAT,
};

/* clang-format off */
#define PLANAR(name, planes, driver) {GPUC_FORMAT_##name, #name, 3, planes, 0, 1, true, false, driver}
#define PACKED(name, channels, size) {GPUC_FORMAT_##name, #name, channels, 0, size, 1, true, false, 12050}
#define BLOCKS(name, channels, size, is_srgb) {GPUC_FORMAT_##name, #name, channels, 0, size, 4, false, is_srgb, 0}
/* clang-format on */

/* The channels are those that the driver wants, which for packed video are not always those of cuda.h's comments. */
static const struct gp_format_traits formats[] = {
    {0, "a plain array", 0, 0, 0, 1, false, false, 0},
    {GPUC_FORMAT_RGB10_A2, "RGB10_A2", 4, 0, 4, 1, false, false, 12080},
    PLANAR(NV12, 2, 0),
    PLANAR(P010, 2, 12050),
    PLANAR(P016, 2, 12050),
    PLANAR(NV16, 2, 12050),
    PLANAR(P210, 2, 12050),
    PLANAR(P216, 2, 12050),
    PLANAR(NV24, 2, 12080),
    PLANAR(P416, 2, 12080),
    PLANAR(YUV444P, 3, 12050),
    PLANAR(YUV444P10, 3, 12050),
    PACKED(YUY2, 4, 4),
    PACKED(Y210, 2, 4),
    PACKED(Y216, 2, 4),
    PACKED(AYUV, 4, 4),
    PACKED(Y410, 1, 4),
    PACKED(Y416, 4, 8),
    BLOCKS(BC1, 4, 8, false),
    BLOCKS(BC1_SRGB, 4, 8, true),
    BLOCKS(BC2, 4, 16, false),
    BLOCKS(BC2_SRGB, 4, 16, true),
    BLOCKS(BC3, 4, 16, false),
    BLOCKS(BC3_SRGB, 4, 16, true),
    BLOCKS(BC4, 1, 8, false),
    BLOCKS(BC4_SIGNED, 1, 8, false),
    BLOCKS(BC5, 2, 16, false),
    BLOCKS(BC5_SIGNED, 2, 16, false),
    BLOCKS(BC6H, 3, 16, false),
    BLOCKS(BC6H_SIGNED, 3, 16, false),
    BLOCKS(BC7, 4, 16, false),
    BLOCKS(BC7_SRGB, 4, 16, true),
};

const struct gp_format_traits *gp_format_of(const gpuc_array_desc *shape)
{
    size_t i = GP_COUNT(formats) - 1;
    while (i && formats[i].format != shape->format)
        i--;
    return &formats[i];
}

size_t gp_element_size(const gpuc_array_desc *shape)
{
    return shape->format ? gp_format_of(shape)->element_size : shape->channels * gp_type_size(shape->type);
}

gpuc_status gp_require_single_plane(const gpuc_array_desc *shape, const char *role)
{
    REQUIRE(!gp_is_planar(shape), "the %s is %s; take its planes, with gpuc_array_create_from_plane()", role,
            gp_format_of(shape)->name);
    return GPUC_OK;
}

gpuc_status gp_element_check(uint32_t type, uint32_t *channels, CUarray_format *format)
{
    REQUIRE(type < GP_COUNT(of_type) && of_type[type],
            "type is %u, and must be GPUC_TYPE_U8, _I8, _U16, _I16, _U32, _I32, _F16 or _F32", type);
    *channels += !*channels;
    REQUIRE(*channels <= 4 && *channels != 3, "channels is %u, and must be 1, 2 or 4", *channels);
    *format = of_type[type];
    return GPUC_OK;
}

/* 0 unless it is one of the driver's UNORM and SNORM formats, which come in threes. */
static uint32_t type_of_normalised(uint64_t format)
{
    static const uint32_t types[] = {GPUC_TYPE_U8, GPUC_TYPE_U16, GPUC_TYPE_I8, GPUC_TYPE_I16};
    bool is_one = format >= CU_AD_FORMAT_UNORM_INT8X1 && format <= CU_AD_FORMAT_SNORM_INT16X4;
    return is_one ? types[(format - CU_AD_FORMAT_UNORM_INT8X1) / 3] : 0;
}

static gpuc_status check_video(gpuc_array_desc *shape, const char *name)
{
    REQUIRE(shape->height && (shape->width | shape->height) % 2 == 0,
            "the array is %u x %u, and the driver takes %s only with an even width and height; round them up",
            shape->width, shape->height, name);
    REQUIRE(!shape->depth && shape->levels <= 1 && !(shape->flags & GPUC_ARRAY_CUBE),
            "%s is for 2D images, with no depth, levels or faces", name);
    shape->flags |= GPUC_ARRAY_VIDEO; /* the driver refuses it without that */
    return GPUC_OK;
}

gpuc_status gp_format_check(gpuc_array_desc *shape, CUarray_format *format)
{
    uint32_t type = type_of_normalised(shape->format);
    if (type && !shape->type) { /* a texture reads those types as normalised anyway */
        *format = (CUarray_format)shape->format;
        shape->channels = 1 << (shape->format - CU_AD_FORMAT_UNORM_INT8X1) % 3;
        shape->type = type;
        shape->format = 0;
        return GPUC_OK;
    }
    if (!shape->format)
        return gp_element_check(shape->type, &shape->channels, format);
    const struct gp_format_traits *it = gp_format_of(shape);
    REQUIRE(it->format, "format is %#llx, which is not a gpuc_format", (unsigned long long)shape->format);
    REQUIRE(!shape->type && (!shape->channels || shape->channels == it->channels), "%s has its own type and channels",
            it->name);
    CHECK(cu.version >= it->driver, GPUC_ERROR_DRIVER_TOO_OLD, "%s needs a driver for CUDA %d.%d", it->name,
          GP_VERSION_PARTS(it->driver));
    if (it->is_video)
        TRY(check_video(shape, it->name));
    REQUIRE(it->block == 1 || shape->height, "height is 0, and %s needs one", it->name);
    REQUIRE(it->block == 1 || !(shape->flags & GPUC_ARRAY_SURFACE), "kernels cannot write %s, so it takes no surface",
            it->name);
    shape->channels = it->channels;
    *format = (CUarray_format)it->format;
    return GPUC_OK;
}

gpuc_status gp_format_read(CUarray_format format, gpuc_array_desc *shape)
{
    shape->type = type_of_normalised(format);
    for (uint32_t type = 0; type < GP_COUNT(of_type); type++)
        shape->type = of_type[type] == format ? type : shape->type;
    shape->format = gp_format_of(&(gpuc_array_desc){.format = format})->format;
    CHECK(shape->type || shape->format, GPUC_ERROR_NOT_SUPPORTED,
          "the image has CUarray_format %#x, for which there is no gpuc_type or gpuc_format", format);
    return GPUC_OK;
}
