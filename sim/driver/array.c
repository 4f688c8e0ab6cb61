#include "array.h"

#include "check/check.h"

#include <sys/mman.h>

/* A plain array is the one level of a mipmap that the caller does not see. */
struct level {
    struct CUarray_st array;
    CUmipmappedArray hidden;
};

size_t sim_element_size(CUarray_format format, unsigned channels)
{
    bool is_byte = format == CU_AD_FORMAT_UNSIGNED_INT8 || format == CU_AD_FORMAT_SIGNED_INT8;
    bool is_short =
        format == CU_AD_FORMAT_UNSIGNED_INT16 || format == CU_AD_FORMAT_SIGNED_INT16 || format == CU_AD_FORMAT_HALF;
    return (size_t)channels * (is_byte ? 1 : is_short ? 2 : 4);
}

static size_t halved(size_t extent, unsigned times)
{
    return extent >> times ? extent >> times : extent != 0;
}

static size_t block_size(CUarray_format format)
{
    bool is_small =
        format <= CU_AD_FORMAT_BC1_UNORM_SRGB || format == CU_AD_FORMAT_BC4_UNORM || format == CU_AD_FORMAT_BC4_SNORM;
    return format < CU_AD_FORMAT_BC1_UNORM || format > CU_AD_FORMAT_BC7_UNORM_SRGB ? 0 : is_small ? 8 : 16;
}

static const struct video_format {
    CUarray_format format;
    unsigned channels, bytes;          /* of a plane's sample, or of a packed element */
    unsigned planes, x_shift, y_shift; /* the shifts give the size of the planes after the first */
} video_formats[] = {
    {CU_AD_FORMAT_NV12, 3, 1, 2, 1, 1},
    {CU_AD_FORMAT_P010, 3, 2, 2, 1, 1},
    {CU_AD_FORMAT_P016, 3, 2, 2, 1, 1},
    {CU_AD_FORMAT_NV16, 3, 1, 2, 1, 0},
    {CU_AD_FORMAT_P210, 3, 2, 2, 1, 0},
    {CU_AD_FORMAT_P216, 3, 2, 2, 1, 0},
    {CU_AD_FORMAT_YUV444_8bit_SemiPlanar, 3, 1, 2, 0, 0},
    {CU_AD_FORMAT_YUV444_16bit_SemiPlanar, 3, 2, 2, 0, 0},
    {CU_AD_FORMAT_Y444_PLANAR8, 3, 1, 3, 0, 0},
    {CU_AD_FORMAT_Y444_PLANAR10, 3, 2, 3, 0, 0},
    {CU_AD_FORMAT_YUY2, 4, 4, 0, 0, 0},
    {CU_AD_FORMAT_Y210, 2, 4, 0, 0, 0},
    {CU_AD_FORMAT_Y216, 2, 4, 0, 0, 0},
    {CU_AD_FORMAT_AYUV, 4, 4, 0, 0, 0},
    {CU_AD_FORMAT_Y410, 1, 4, 0, 0, 0},
    {CU_AD_FORMAT_Y416, 4, 8, 0, 0, 0},
};

static const struct video_format *video_format_of(CUarray_format format)
{
    for (size_t i = 0; i < sizeof video_formats / sizeof *video_formats; i++)
        if (video_formats[i].format == format)
            return &video_formats[i];
    return NULL;
}

static unsigned plane_count(CUarray_format format)
{
    return video_format_of(format) ? video_format_of(format)->planes : 0;
}

static CUDA_ARRAY3D_DESCRIPTOR plane_of(CUDA_ARRAY3D_DESCRIPTOR shape, unsigned plane)
{
    const struct video_format *video = video_format_of(shape.Format);
    shape.Format = video->bytes == 1 ? CU_AD_FORMAT_UNSIGNED_INT8 : CU_AD_FORMAT_UNSIGNED_INT16;
    shape.NumChannels = plane && video->planes == 2 ? 2 : 1;
    shape.Width >>= plane ? video->x_shift : 0;
    shape.Height >>= plane ? video->y_shift : 0;
    return shape;
}

static struct CUarray_st level_of(CUDA_ARRAY3D_DESCRIPTOR shape, unsigned level)
{
    shape.Width = halved(shape.Width, level);
    shape.Height = halved(shape.Height, level);
    shape.Depth = halved(shape.Depth, shape.Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP) ? 0 : level);
    struct CUarray_st it = {.shape = shape, .element = sim_element_size(shape.Format, shape.NumChannels)};
    if (video_format_of(shape.Format))
        it.element = video_format_of(shape.Format)->bytes;
    if (shape.Format == CU_AD_FORMAT_UNORM_INT_101010_2)
        it.element = sizeof(uint32_t);
    it.pitch = it.element * shape.Width;
    it.rows = shape.Height + !shape.Height;
    if (block_size(shape.Format)) {
        it.element = block_size(shape.Format);
        it.pitch = (shape.Width + 3) / 4 * it.element;
        it.rows = (it.rows + 3) / 4;
    }
    it.size = it.pitch * it.rows * (shape.Depth + !shape.Depth);
    if (plane_count(shape.Format))
        it = (struct CUarray_st){.shape = shape};
    for (unsigned i = 0; i < plane_count(shape.Format); i++)
        it.size += level_of(plane_of(shape, i), 0).size;
    return it;
}

static CUarray new_level(struct CUarray_st level, char *bytes)
{
    CUarray array = sim_new(sizeof(struct level), sim_current());
    level.object = array->object;
    level.object.implicit = true;
    level.bytes = bytes;
    *array = level;
    for (unsigned i = 0; i < plane_count(level.shape.Format); bytes += array->planes[i++]->size)
        array->planes[i] = new_level(level_of(plane_of(level.shape, i), 0), bytes);
    return array;
}

#define MOST(name) ((size_t)sim_device_limit(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE##name))

static bool fits_device(const CUDA_ARRAY3D_DESCRIPTOR *it)
{
    if (it->Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP))
        return it->Width <= MOST(2D_LAYERED_WIDTH) && it->Height <= MOST(2D_LAYERED_HEIGHT) &&
               it->Depth <= MOST(2D_LAYERED_LAYERS) * (it->Flags & CUDA_ARRAY3D_CUBEMAP ? 6 : 1);
    if (!it->Depth)
        return it->Width <= MOST(2D_WIDTH) && it->Height <= MOST(2D_HEIGHT);
    return (it->Width <= MOST(3D_WIDTH) && it->Height <= MOST(3D_HEIGHT) && it->Depth <= MOST(3D_DEPTH)) ||
           (it->Width <= MOST(3D_WIDTH_ALTERNATE) && it->Height <= MOST(3D_HEIGHT_ALTERNATE) &&
            it->Depth <= MOST(3D_DEPTH_ALTERNATE));
}

CUresult sim_new_mipmap(const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels, int fd, size_t offset, size_t limit,
                        CUmipmappedArray *out)
{
    VALID(out && shape && fits_device(shape));
    const struct video_format *video = video_format_of(shape->Format);
    bool has_three = shape->Format == CU_AD_FORMAT_BC6H_UF16 || shape->Format == CU_AD_FORMAT_BC6H_SF16;
    VALID(shape->Width && shape->NumChannels && levels && levels <= MAX_LEVELS);
    VALID(video ? shape->NumChannels == video->channels : (shape->NumChannels == 3) == has_three);
    VALID(shape->Height || !(video || block_size(shape->Format)));
    VALID(!video || (shape->Flags & CUDA_ARRAY3D_VIDEO_ENCODE_DECODE && (shape->Width | shape->Height) % 2 == 0));
    VALID(!video || (levels == 1 && !(shape->Flags & CUDA_ARRAY3D_CUBEMAP) &&
                     (!shape->Depth || shape->Flags & CUDA_ARRAY3D_LAYERED)));
    VALID(shape->Flags & CUDA_ARRAY3D_LAYERED ? shape->Depth : shape->Height || !shape->Depth);
    VALID(!(shape->Flags & CUDA_ARRAY3D_CUBEMAP) ||
          (shape->Width == shape->Height && shape->Depth && shape->Depth % 6 == 0));
    size_t size = offset;
    for (unsigned i = 0; i < levels; i++)
        size += level_of(*shape, i).size;
    VALID(fd < 0 || size <= limit);
    TRY(sim_charge(sim_current()->device, fd < 0 ? size : 0));
    char *bytes = sim_map(NULL, size, fd, 0, PROT_READ | PROT_WRITE);
    if (!bytes) {
        sim_refund(sim_current()->device, fd < 0 ? size : 0);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    CUmipmappedArray mipmap = *out = sim_new(sizeof *mipmap, sim_current());
    mipmap->bytes = bytes;
    mipmap->size = size;
    mipmap->charged = fd < 0 ? size : 0;
    sim_watch_for_leak(&mipmap->object, mipmap->charged);
    for (; mipmap->level_count < levels; offset += mipmap->levels[mipmap->level_count++]->size)
        mipmap->levels[mipmap->level_count] = new_level(level_of(*shape, mipmap->level_count), mipmap->bytes + offset);
    return CUDA_SUCCESS;
}

CUarray sim_first_level(CUmipmappedArray mipmap)
{
    return mipmap->levels[0];
}

/* Nothing promises that this waits, so here it does not. */
CUresult sim_destroy_mipmap(CUmipmappedArray mipmap)
{
    TRY(sim_check_alive(mipmap));
    sim_interrupt_kernels();
    mipmap->object.alive = false;
    for (unsigned i = 0; i < mipmap->level_count; i++)
        mipmap->levels[i]->object.alive = false;
    for (unsigned i = 0; i < plane_count(mipmap->levels[0]->shape.Format); i++)
        mipmap->levels[0]->planes[i]->object.alive = false;
    munmap(mipmap->bytes, mipmap->size);
    sim_refund(mipmap->object.context->device, mipmap->charged);
    return CUDA_SUCCESS;
}

API(cuMipmappedArrayCreate, 5000, CUmipmappedArray *out, const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels)
{
    ENTER(NEEDS_CONTEXT | UNSAFE);
    return sim_new_mipmap(shape, levels, -1, 0, 0, out);
}

API(cuMipmappedArrayGetLevel, 5000, CUarray *out, CUmipmappedArray mipmap, unsigned level)
{
    ENTER(NEEDS_CONTEXT);
    VALID(out);
    TRY(sim_use(mipmap));
    VALID(level < mipmap->level_count);
    *out = mipmap->levels[level];
    return CUDA_SUCCESS;
}

API(cuMipmappedArrayDestroy, 5000, CUmipmappedArray mipmap)
{
    ENTER(GIVES_BACK | UNSAFE);
    TRY(sim_check_alive(mipmap));
    sim_stop_context(mipmap->object.context);
    return sim_destroy_mipmap(mipmap);
}

API(cuArray3DCreate, 3020, CUarray *out, const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    ENTER(NEEDS_CONTEXT | UNSAFE);
    VALID(out);
    CUmipmappedArray mipmap;
    TRY(sim_new_mipmap(shape, 1, -1, 0, 0, &mipmap));
    *out = mipmap->levels[0];
    ((struct level *)*out)->hidden = mipmap;
    return CUDA_SUCCESS;
}

API(cuArrayDestroy, 2000, CUarray array)
{
    ENTER(GIVES_BACK | UNSAFE);
    TRY(sim_check_alive(array));
    if (!((struct level *)array)->hidden)
        return sim_misuse(CUDA_ERROR_INVALID_VALUE, "a level of a mipmap was destroyed by itself");
    sim_stop_context(array->object.context);
    return sim_destroy_mipmap(((struct level *)array)->hidden);
}

API(cuArray3DGetDescriptor, 3020, CUDA_ARRAY3D_DESCRIPTOR *shape, CUarray array)
{
    ENTER(NEEDS_CONTEXT);
    VALID(shape);
    TRY(sim_use(array));
    *shape = array->shape;
    return CUDA_SUCCESS;
}

API(cuArrayGetPlane, 11020, CUarray *out, CUarray array, unsigned plane)
{
    ENTER(NEEDS_CONTEXT);
    VALID(out);
    TRY(sim_use(array));
    VALID(plane < plane_count(array->shape.Format));
    *out = array->planes[plane];
    return CUDA_SUCCESS;
}
