/* Textures and surfaces, as far as they only fetch and store elements. Filtering is the hardware's, and is refused. */
#include "array.h"

#include "kernels.h"

struct texture {
    struct object object;
    CUDA_RESOURCE_DESC memory;
};

static CUresult create(unsigned long long *out, const CUDA_RESOURCE_DESC *memory)
{
    struct texture *texture = sim_new(sizeof *texture, sim_current());
    texture->memory = *memory;
    *out = (uintptr_t)texture;
    return CUDA_SUCCESS;
}

static CUresult destroy(unsigned long long handle)
{
    ENTER(GIVES_BACK | UNSAFE);
    sim_use(sim_pointer(handle));
    ((struct object *)sim_pointer(handle))->alive = false;
    return CUDA_SUCCESS;
}

API(cuTexObjectCreate, 5000, CUtexObject *out, const CUDA_RESOURCE_DESC *memory, const CUDA_TEXTURE_DESC *sampling,
    const CUDA_RESOURCE_VIEW_DESC *view)
{
    ENTER(NEEDS_CONTEXT | UNSAFE);
    CHECK(!view && !sampling->filterMode && !(sampling->flags & (CU_TRSF_NORMALIZED_COORDINATES | CU_TRSF_SRGB)),
          CUDA_ERROR_NOT_SUPPORTED);
    VALID(memory->resType != CU_RESOURCE_TYPE_MIPMAPPED_ARRAY);
    if (memory->resType == CU_RESOURCE_TYPE_ARRAY)
        TRY(sim_use(memory->res.array.hArray));
    else
        VALID(sim_region_at(memory->res.linear.devPtr) && memory->res.linear.devPtr % 512 == 0);
    return create(out, memory);
}

API(cuSurfObjectCreate, 5000, CUsurfObject *out, const CUDA_RESOURCE_DESC *memory)
{
    ENTER(NEEDS_CONTEXT | UNSAFE);
    VALID(memory->resType == CU_RESOURCE_TYPE_ARRAY);
    TRY(sim_use(memory->res.array.hArray));
    VALID(memory->res.array.hArray->shape.Flags & CUDA_ARRAY3D_SURFACE_LDST);
    return create(out, memory);
}

API(cuTexObjectDestroy, 5000, CUtexObject texture)
{
    return destroy(texture);
}

API(cuSurfObjectDestroy, 5000, CUsurfObject surface)
{
    return destroy(surface);
}

API(cuDeviceGetTexture1DLinearMaxWidth, 11010, size_t *width, CUarray_format format, unsigned channels, CUdevice device)
{
    ENTER(0);
    DEVICE(device);
    VALID(format && channels);
    *width = (size_t)1 << 28;
    return CUDA_SUCCESS;
}

static size_t clamped(long index, size_t extent)
{
    return index < 0 ? 0 : (size_t)index < extent ? (size_t)index : extent - 1;
}

void *sim_texel(unsigned long long handle, long x, long y, size_t size)
{
    const struct texture *texture = sim_pointer(handle);
    sim_use(texture);
    const CUDA_RESOURCE_DESC *memory = &texture->memory;
    struct CUarray_st view;
    if (memory->resType == CU_RESOURCE_TYPE_ARRAY) {
        sim_use(memory->res.array.hArray);
        view = *memory->res.array.hArray;
    } else {
        bool is_line = memory->resType == CU_RESOURCE_TYPE_LINEAR;
        view.bytes = HOST_OF(memory->res.linear.devPtr);
        view.element = sim_element_size(memory->res.linear.format, memory->res.linear.numChannels);
        view.shape.Width = is_line ? memory->res.linear.sizeInBytes / view.element : memory->res.pitch2D.width;
        view.pitch = is_line ? 0 : memory->res.pitch2D.pitchInBytes;
        view.rows = is_line ? 1 : memory->res.pitch2D.height;
    }
    if (view.element != size)
        sim_undefined("converting an element as it is fetched is not modelled");
    return view.bytes + clamped(y, view.rows) * view.pitch + clamped(x, view.shape.Width) * size;
}

API(cuTensorMapEncodeTiled, 12000, CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *address,
    const cuuint64_t *extent, const cuuint64_t *stride, const cuuint32_t *tile, const cuuint32_t *step,
    CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle, CUtensorMapL2promotion fetch,
    CUtensorMapFloatOOBfill fill)
{
    ENTER(NEEDS_CONTEXT);
    (void)type, (void)interleave, (void)swizzle, (void)fetch, (void)fill;
    VALID(map && (uintptr_t)map % 64 == 0 && rank && (uintptr_t)address % 16 == 0 && extent && stride && tile && step);
    memset(map, 0, sizeof *map); /* no kernel that runs here reads one */
    return CUDA_SUCCESS;
}
