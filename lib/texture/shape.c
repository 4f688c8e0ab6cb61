/* The extents of arrays. */
#include "base/desc.h"
#include "texture/array.h"

enum { FACES = 6 };

static const struct {
    uint32_t ours, native;
} flags[] = {
    {GPUC_ARRAY_SURFACE, CUDA_ARRAY3D_SURFACE_LDST},      {GPUC_ARRAY_CUBE, CUDA_ARRAY3D_CUBEMAP},
    {GPUC_ARRAY_GATHER, CUDA_ARRAY3D_TEXTURE_GATHER},     {GPUC_ARRAY_COLOR_ATTACHMENT, CUDA_ARRAY3D_COLOR_ATTACHMENT},
    {GPUC_ARRAY_VIDEO, CUDA_ARRAY3D_VIDEO_ENCODE_DECODE},
};

/* The device's attributes for the width, the height, and the depth or layers. 0 sets no limit. */
typedef CUdevice_attribute limits[3];

#define MAX(name) CU_DEVICE_ATTRIBUTE_MAXIMUM_##name
#define LIMITS_OF(use)                                                                          \
    {MAX(use##1D_WIDTH)}, {MAX(use##2D_WIDTH), MAX(use##2D_HEIGHT)}, {MAX(use##CUBEMAP_WIDTH)}, \
        {MAX(use##1D_LAYERED_WIDTH), 0, MAX(use##1D_LAYERED_LAYERS)},                           \
        {MAX(use##2D_LAYERED_WIDTH), MAX(use##2D_LAYERED_HEIGHT), MAX(use##2D_LAYERED_LAYERS)}, \
        {MAX(use##CUBEMAP_LAYERED_WIDTH), 0, MAX(use##CUBEMAP_LAYERED_LAYERS)},                 \
    {                                                                                           \
        MAX(use##3D_WIDTH), MAX(use##3D_HEIGHT), MAX(use##3D_DEPTH)                             \
    }

enum form { LINE, IMAGE, CUBE, LAYERED, VOLUME = 2 * LAYERED };

static gpuc_status check_limits(int device, const gpuc_array_desc *shape, const limits attributes, const char *kind)
{
    uint32_t faces = shape->flags & GPUC_ARRAY_CUBE ? FACES : 1;
    const uint32_t values[] = {shape->width, shape->height, shape->layers + shape->depth};
    const char *names[] = {"width", "height", shape->layers ? "layers" : "depth"};
    for (int i = 0; i < 3; i++) {
        int limit = 0;
        if (attributes[i])
            TRY(gp_device_attribute(device, attributes[i], &limit));
        uint32_t most = i == 2 ? limit / faces : (uint32_t)limit;
        REQUIRE(!limit || values[i] <= most, "%s is %u, and device %d allows %u in such %s", names[i], values[i],
                device, most, kind);
    }
    return GPUC_OK;
}

/* A volume that is narrow enough may be deeper. */
static gpuc_status is_slender(int device, const gpuc_array_desc *shape, bool *slender)
{
    int width, height;
    TRY(gp_device_attribute(device, MAX(TEXTURE3D_WIDTH_ALTERNATE), &width));
    TRY(gp_device_attribute(device, MAX(TEXTURE3D_HEIGHT_ALTERNATE), &height));
    *slender = shape->width <= (uint32_t)width && shape->height <= (uint32_t)height;
    return GPUC_OK;
}

static gpuc_status check_size(int device, const gpuc_array_desc *shape)
{
    static const limits of_textures[] = {LIMITS_OF(TEXTURE)}, of_surfaces[] = {LIMITS_OF(SURFACE)};
    static const limits of_mipmaps[VOLUME + 1] = {{MAX(TEXTURE1D_MIPMAPPED_WIDTH)},
                                                  {MAX(TEXTURE2D_MIPMAPPED_WIDTH), MAX(TEXTURE2D_MIPMAPPED_HEIGHT)}};
    static const limits of_gathers = {MAX(TEXTURE2D_GATHER_WIDTH), MAX(TEXTURE2D_GATHER_HEIGHT)};
    static const limits of_slender = {0, 0, MAX(TEXTURE3D_DEPTH_ALTERNATE)};
    enum form form = shape->flags & GPUC_ARRAY_CUBE ? CUBE : shape->height ? IMAGE : LINE;
    form = shape->depth ? VOLUME : shape->layers ? LAYERED + form : form;
    bool slender = false;
    if (form == VOLUME)
        TRY(is_slender(device, shape, &slender));
    TRY(check_limits(device, shape, slender ? of_slender : of_textures[form], "an array"));
    if (shape->levels > 1)
        TRY(check_limits(device, shape, of_mipmaps[form], "a mipmap"));
    if (shape->flags & GPUC_ARRAY_SURFACE)
        TRY(check_limits(device, shape, of_surfaces[form], "an array with GPUC_ARRAY_SURFACE"));
    return shape->flags & GPUC_ARRAY_GATHER ? check_limits(device, shape, of_gathers, "an array with GPUC_ARRAY_GATHER")
                                            : GPUC_OK;
}

gpuc_status gp_shape_check(int device, gpuc_array_desc *shape, CUDA_ARRAY3D_DESCRIPTOR *native)
{
    bool is_cube = shape->flags & GPUC_ARRAY_CUBE;
    *native = (CUDA_ARRAY3D_DESCRIPTOR){0};
    REQUIRE_UNSET(shape->reserved);
    TRY(gp_format_check(shape, &native->Format));
    REQUIRE(shape->width, "width is 0");
    REQUIRE(shape->height || !shape->depth, "height is 0, and an array with a depth needs one");
    REQUIRE(!shape->depth || !(shape->layers || is_cube), "depth is %u, and must be 0 with layers or in a cube",
            shape->depth);
    REQUIRE(!is_cube || shape->height == shape->width, "height is %u, and in a cube must equal the width, %u",
            shape->height, shape->width);
    REQUIRE(!(shape->flags & GPUC_ARRAY_GATHER) || (shape->height && !shape->depth && !shape->layers && !is_cube),
            "GPUC_ARRAY_GATHER needs a height, and no depth, layers or cube");
    uint32_t all_levels = 32 - __builtin_clz(shape->width | shape->height | shape->depth);
    shape->levels = shape->levels == GPUC_ALL_LEVELS ? all_levels : shape->levels + !shape->levels;
    REQUIRE(shape->levels <= all_levels, "levels is %u, and an array of this size can have %u", shape->levels,
            all_levels);
    TRY(check_size(device, shape));

    uint64_t extent[3];
    gp_shape_extent(shape, extent);
    native->Width = shape->width;
    native->Height = shape->height;
    native->Depth = shape->depth || shape->layers || is_cube ? extent[2] : 0;
    native->NumChannels = shape->channels;
    native->Flags = shape->layers ? CUDA_ARRAY3D_LAYERED : 0;
    for (size_t i = 0; i < GP_COUNT(flags); i++)
        native->Flags |= shape->flags & flags[i].ours ? flags[i].native : 0;
    return GPUC_OK;
}

gpuc_status gp_shape_read(CUarray array, gpuc_array_desc *shape)
{
    CUDA_ARRAY3D_DESCRIPTOR native;
    TRY(CU(cuArray3DGetDescriptor, &native, array));
    bool is_cube = native.Flags & CUDA_ARRAY3D_CUBEMAP, is_layered = native.Flags & CUDA_ARRAY3D_LAYERED;
    *shape = (gpuc_array_desc){
        .channels = native.NumChannels,
        .width = native.Width,
        .height = native.Height,
        .depth = is_cube || is_layered ? 0 : native.Depth,
        .layers = is_layered ? native.Depth / (is_cube ? FACES : 1) : 0,
        .levels = 1,
    };
    for (size_t i = 0; i < GP_COUNT(flags); i++)
        shape->flags |= native.Flags & flags[i].native ? flags[i].ours : 0;
    return gp_format_read(native.Format, shape);
}

void gp_shape_extent(const gpuc_array_desc *shape, uint64_t extent[3])
{
    uint64_t slices = shape->depth + shape->layers;
    uint64_t block = gp_format_of(shape)->block;
    extent[0] = (shape->width + block - 1) / block * gp_element_size(shape);
    extent[1] = (shape->height + !shape->height + block - 1) / block;
    extent[2] = (slices + !slices) * (shape->flags & GPUC_ARRAY_CUBE ? FACES : 1);
}

gpuc_status gp_require_aligned(int device, CUdevice_attribute attribute, const char *what, size_t value)
{
    int alignment;
    TRY(CU(cuDeviceGetAttribute, &alignment, attribute, device));
    REQUIRE(value % alignment == 0, "%s must be a multiple of %d bytes; it is %zu, and the next is %zu", what,
            alignment, value, value - value % alignment + alignment);
    return GPUC_OK;
}
