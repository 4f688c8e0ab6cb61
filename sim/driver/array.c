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

static struct CUarray_st level_of(CUDA_ARRAY3D_DESCRIPTOR shape, unsigned level)
{
    shape.Width = halved(shape.Width, level);
    shape.Height = halved(shape.Height, level);
    shape.Depth = halved(shape.Depth, shape.Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP) ? 0 : level);
    struct CUarray_st it = {.shape = shape, .element = sim_element_size(shape.Format, shape.NumChannels)};
    it.pitch = it.element * shape.Width;
    it.rows = shape.Height + !shape.Height;
    it.size = it.pitch * it.rows * (shape.Depth + !shape.Depth);
    return it;
}

CUresult sim_new_mipmap(const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels, int fd, size_t offset, size_t limit,
                        CUmipmappedArray *out)
{
    VALID(shape->Width && shape->NumChannels && shape->NumChannels != 3 && levels && levels <= MAX_LEVELS);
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
    for (; mipmap->level_count < levels; offset += mipmap->levels[mipmap->level_count++]->size) {
        CUarray array = mipmap->levels[mipmap->level_count] = sim_new(sizeof(struct level), sim_current());
        struct object header = array->object;
        *array = level_of(*shape, mipmap->level_count);
        array->object = header;
        array->object.implicit = true;
        array->bytes = mipmap->bytes + offset;
    }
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
