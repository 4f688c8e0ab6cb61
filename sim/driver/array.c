#include "array.h"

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

static bool is_planar(CUarray_format format)
{
    return format == CU_AD_FORMAT_NV12 || (format >= CU_AD_FORMAT_P010 && format <= CU_AD_FORMAT_P216);
}

static CUDA_ARRAY3D_DESCRIPTOR plane_of(CUDA_ARRAY3D_DESCRIPTOR shape, unsigned plane)
{
    bool has_all_rows = shape.Format >= CU_AD_FORMAT_NV16 && shape.Format <= CU_AD_FORMAT_P216;
    bool has_bytes = shape.Format == CU_AD_FORMAT_NV12 || shape.Format == CU_AD_FORMAT_NV16;
    shape.Format = has_bytes ? CU_AD_FORMAT_UNSIGNED_INT8 : CU_AD_FORMAT_UNSIGNED_INT16;
    shape.NumChannels = 1 + plane;
    shape.Width >>= plane;
    shape.Height >>= has_all_rows ? 0 : plane;
    return shape;
}

static struct CUarray_st level_of(CUDA_ARRAY3D_DESCRIPTOR shape, unsigned level)
{
    shape.Width = halved(shape.Width, level);
    shape.Height = halved(shape.Height, level);
    shape.Depth = halved(shape.Depth, shape.Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP) ? 0 : level);
    struct CUarray_st it = {.shape = shape, .element = sim_element_size(shape.Format, shape.NumChannels)};
    it.pitch = it.element * shape.Width;
    it.rows = shape.Height + !shape.Height;
    if (block_size(shape.Format)) {
        it.element = block_size(shape.Format);
        it.pitch = (shape.Width + 3) / 4 * it.element;
        it.rows = (it.rows + 3) / 4;
    }
    it.size = it.pitch * it.rows * (shape.Depth + !shape.Depth);
    if (is_planar(shape.Format))
        it = (struct CUarray_st){.shape = shape,
                                 .size = level_of(plane_of(shape, 0), 0).size + level_of(plane_of(shape, 1), 0).size};
    return it;
}

static CUarray new_level(struct CUarray_st level, char *bytes)
{
    CUarray array = sim_new(sizeof(struct level), sim_current());
    level.object = array->object;
    level.object.implicit = true;
    level.bytes = bytes;
    *array = level;
    for (unsigned i = 0; i < 2 && is_planar(level.shape.Format); bytes += array->planes[i++]->size)
        array->planes[i] = new_level(level_of(plane_of(level.shape, i), 0), bytes);
    return array;
}

CUresult sim_new_mipmap(const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels, int fd, size_t offset, size_t limit,
                        CUmipmappedArray *out)
{
    bool has_three =
        is_planar(shape->Format) || shape->Format == CU_AD_FORMAT_BC6H_UF16 || shape->Format == CU_AD_FORMAT_BC6H_SF16;
    VALID(shape->Width && shape->NumChannels && (shape->NumChannels == 3) == has_three && levels &&
          levels <= MAX_LEVELS);
    VALID(!is_planar(shape->Format) || shape->Flags & CUDA_ARRAY3D_VIDEO_ENCODE_DECODE);
    VALID(shape->Flags & CUDA_ARRAY3D_LAYERED ? shape->Depth : shape->Height || !shape->Depth);
    VALID(!(shape->Flags & CUDA_ARRAY3D_CUBEMAP) ||
          (shape->Width == shape->Height && shape->Depth && shape->Depth % 6 == 0));
    size_t size = offset;
    for (unsigned i = 0; i < levels; i++)
        size += level_of(*shape, i).size;
    VALID(fd < 0 || size <= limit);
    TRY(sim_charge(sim_current()->device, fd < 0 ? size : 0));
    CUmipmappedArray mipmap = *out = sim_new(sizeof *mipmap, sim_current());
    mipmap->bytes = sim_map(NULL, size, fd, PROT_READ | PROT_WRITE);
    mipmap->size = size;
    mipmap->charged = fd < 0 ? size : 0;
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
    sim_use(mipmap);
    mipmap->object.alive = false;
    for (unsigned i = 0; i < mipmap->level_count; i++)
        mipmap->levels[i]->object.alive = false;
    for (unsigned i = 0; i < 2 && mipmap->levels[0]->planes[i]; i++)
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
    TRY(sim_use(mipmap));
    VALID(level < mipmap->level_count);
    *out = mipmap->levels[level];
    return CUDA_SUCCESS;
}

API(cuMipmappedArrayDestroy, 5000, CUmipmappedArray mipmap)
{
    ENTER(GIVES_BACK | UNSAFE);
    sim_use(mipmap);
    sim_stop_context(mipmap->object.context);
    return sim_destroy_mipmap(mipmap);
}

API(cuArray3DCreate, 3020, CUarray *out, const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    ENTER(NEEDS_CONTEXT | UNSAFE);
    CUmipmappedArray mipmap;
    TRY(sim_new_mipmap(shape, 1, -1, 0, 0, &mipmap));
    *out = mipmap->levels[0];
    ((struct level *)*out)->hidden = mipmap;
    return CUDA_SUCCESS;
}

API(cuArrayDestroy, 2000, CUarray array)
{
    ENTER(GIVES_BACK | UNSAFE);
    if (!((struct level *)array)->hidden)
        sim_undefined("a level of a mipmap was destroyed by itself");
    sim_use(array);
    sim_stop_context(array->object.context);
    return sim_destroy_mipmap(((struct level *)array)->hidden);
}

API(cuArray3DGetDescriptor, 3020, CUDA_ARRAY3D_DESCRIPTOR *shape, CUarray array)
{
    ENTER(NEEDS_CONTEXT);
    TRY(sim_use(array));
    *shape = array->shape;
    return CUDA_SUCCESS;
}

API(cuArrayGetPlane, 11020, CUarray *out, CUarray array, unsigned plane)
{
    ENTER(NEEDS_CONTEXT);
    TRY(sim_use(array));
    VALID(plane < 2 && array->planes[plane]);
    *out = array->planes[plane];
    return CUDA_SUCCESS;
}
