/* What an array's elements are. */
#include "base/type.h"
#include "texture/array.h"

static const CUarray_format of_type[] = {
    [GPUC_TYPE_U8] = CU_AD_FORMAT_UNSIGNED_INT8,   [GPUC_TYPE_I8] = CU_AD_FORMAT_SIGNED_INT8,
    [GPUC_TYPE_U16] = CU_AD_FORMAT_UNSIGNED_INT16, [GPUC_TYPE_I16] = CU_AD_FORMAT_SIGNED_INT16,
    [GPUC_TYPE_U32] = CU_AD_FORMAT_UNSIGNED_INT32, [GPUC_TYPE_I32] = CU_AD_FORMAT_SIGNED_INT32,
    [GPUC_TYPE_F16] = CU_AD_FORMAT_HALF,           [GPUC_TYPE_F32] = CU_AD_FORMAT_FLOAT,
};

#define PLANAR(name, rows, driver)                                \
    {                                                             \
        GPUC_FORMAT_##name, #name, 3, 0, {2, rows}, false, driver \
    }
#define BLOCKS(name, channels, size, is_srgb)                         \
    {                                                                 \
        GPUC_FORMAT_##name, #name, channels, size, {4, 4}, is_srgb, 0 \
    }

static const struct gp_format_traits formats[] = {
    {0, "a plain array", 0, 0, {1, 1}, false, 0},
    PLANAR(NV12, 2, 0),
    PLANAR(P010, 2, 12060),
    PLANAR(P016, 2, 12060),
    PLANAR(NV16, 1, 12060),
    PLANAR(P210, 1, 12060),
    PLANAR(P216, 1, 12060),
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
    return shape->format ? gp_format_of(shape)->block_size : shape->channels * gp_type_size(shape->type);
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

gpuc_status gp_format_check(gpuc_array_desc *shape, CUarray_format *format)
{
    if (!shape->format)
        return gp_element_check(shape->type, &shape->channels, format);
    const struct gp_format_traits *it = gp_format_of(shape);
    REQUIRE(it->format, "format is %#llx, which is not a gpuc_format", (unsigned long long)shape->format);
    REQUIRE(!shape->type && (!shape->channels || shape->channels == it->channels), "%s has its own type and channels",
            it->name);
    CHECK(cu.version >= it->driver, GPUC_ERROR_DRIVER_TOO_OLD, "%s needs a driver for CUDA %d.%d", it->name,
          GP_VERSION_PARTS(it->driver));
    REQUIRE(shape->height && shape->width % it->step[0] == 0 && shape->height % it->step[1] == 0,
            "the array is %u x %u, and %s needs multiples of %u x %u", shape->width, shape->height, it->name,
            it->step[0], it->step[1]);
    REQUIRE(it->block_size || !(shape->depth || shape->layers || shape->levels > 1 || shape->flags & GPUC_ARRAY_CUBE),
            "%s is for one 2D image, with no depth, layers, levels or faces", it->name);
    REQUIRE(!it->block_size || !(shape->flags & GPUC_ARRAY_SURFACE), "kernels cannot write %s, so it takes no surface",
            it->name);
    shape->channels = it->channels;
    shape->flags |= it->block_size ? 0 : GPUC_ARRAY_VIDEO; /* the driver refuses a planar array without it */
    *format = (CUarray_format)it->format;
    return GPUC_OK;
}

gpuc_status gp_format_read(CUarray_format format, gpuc_array_desc *shape)
{
    static const uint32_t normalised[] = {GPUC_TYPE_U8, GPUC_TYPE_U16, GPUC_TYPE_I8, GPUC_TYPE_I16}; /* three of each */
    for (uint32_t type = 0; type < GP_COUNT(of_type); type++)
        shape->type = of_type[type] == format ? type : shape->type;
    if (format >= CU_AD_FORMAT_UNORM_INT8X1 && format <= CU_AD_FORMAT_SNORM_INT16X4)
        shape->type = normalised[(format - CU_AD_FORMAT_UNORM_INT8X1) / 3];
    shape->format = gp_format_of(&(gpuc_array_desc){.format = format})->format;
    CHECK(shape->type || shape->format, GPUC_ERROR_NOT_SUPPORTED,
          "the image has CUarray_format %#x, for which there is no gpuc_type or gpuc_format", format);
    return GPUC_OK;
}
