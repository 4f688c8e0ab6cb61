/* Texture and surface objects. A handle is a number, so that a kernel's wrong one is recognised. */
#include "array.h"
#include "module.h"

struct texture {
    struct object object;
    bool is_surface;
    const struct object *array; /* or null, and it is over linear memory */
    CUdeviceptr address;
    size_t size;
    struct ptx_texture *view;
    CUDA_RESOURCE_DESC memory;
    CUDA_TEXTURE_DESC sampling;
    struct mark *users; /* once it is destroyed: the work that was queued by then, which may still use it */
    size_t user_count;
    struct texture *next_destroyed;
};

static struct texture **textures;
static size_t texture_count;

/* Those that are destroyed and still have their views, the oldest first. */
static struct texture *destroyed, **end_of_destroyed = &destroyed;

static CUresult set_format(struct ptx_texture *view, CUarray_format format, unsigned channels)
{
    bool is_float = format == CU_AD_FORMAT_HALF || format == CU_AD_FORMAT_FLOAT;
    bool is_signed = format >= CU_AD_FORMAT_SIGNED_INT8 && format <= CU_AD_FORMAT_SIGNED_INT32;
    if (!is_float && !is_signed && (format < CU_AD_FORMAT_UNSIGNED_INT8 || format > CU_AD_FORMAT_UNSIGNED_INT32))
        return sim_unmodelled("textures of packed, compressed or planar formats");
    VALID(channels == 1 || channels == 2 || channels == 4);
    view->kind = is_float ? KIND_FLOAT : is_signed ? KIND_SIGNED : KIND_UNSIGNED;
    view->channels = channels;
    view->channel_bits = 8 * sim_element_size(format, 1);
    return CUDA_SUCCESS;
}

static CUresult view_levels(struct ptx_texture *view, const CUarray *levels, unsigned count)
{
    const CUDA_ARRAY3D_DESCRIPTOR *shape = &levels[0]->shape;
    bool is_layered = shape->Flags & CUDA_ARRAY3D_LAYERED;
    view->is_cube = shape->Flags & CUDA_ARRAY3D_CUBEMAP;
    view->layers = is_layered ? shape->Depth / (view->is_cube ? 6 : 1) : 0;
    view->dimensions = shape->Depth && !is_layered && !view->is_cube ? 3 : shape->Height ? 2 : 1;
    view->level_count = count;
    for (unsigned i = 0; i < count; i++)
        view->levels[i] = (struct ptx_level){
            levels[i]->bytes,
            {levels[i]->shape.Width, levels[i]->rows, view->dimensions == 3 ? levels[i]->shape.Depth : 1},
            levels[i]->pitch};
    return set_format(view, shape->Format, shape->NumChannels);
}

static CUresult view_memory(struct texture *texture, const CUDA_RESOURCE_DESC *memory)
{
    struct ptx_texture *view = texture->view;
    if (memory->resType == CU_RESOURCE_TYPE_ARRAY) {
        TRY(sim_use(texture->array = (struct object *)memory->res.array.hArray));
        return view_levels(view, &memory->res.array.hArray, 1);
    }
    if (memory->resType == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY) {
        CUmipmappedArray mipmap = memory->res.mipmap.hMipmappedArray;
        TRY(sim_use(texture->array = (struct object *)mipmap));
        return view_levels(view, mipmap->levels, mipmap->level_count);
    }
    bool is_line = memory->resType == CU_RESOURCE_TYPE_LINEAR;
    texture->address = memory->res.linear.devPtr;
    VALID(sim_region_at(texture->address) && texture->address % 512 == 0);
    TRY(set_format(view, memory->res.linear.format, memory->res.linear.numChannels));
    size_t element = view->channels * view->channel_bits / 8;
    VALID(element);
    size_t width = is_line ? memory->res.linear.sizeInBytes / element : memory->res.pitch2D.width;
    size_t height = is_line ? 1 : memory->res.pitch2D.height, pitch = is_line ? 0 : memory->res.pitch2D.pitchInBytes;
    VALID(width && width <= INT32_MAX && height && height <= 65000 && pitch <= INT32_MAX && pitch % 32 == 0 &&
          (is_line || pitch >= width * element));
    view->is_linear_memory = is_line;
    view->dimensions = is_line ? 1 : 2;
    view->level_count = 1;
    view->levels[0] = (struct ptx_level){HOST_OF(texture->address), {width, height, 1}, pitch};
    texture->size = (height - 1) * pitch + width * element;
    return CUDA_SUCCESS;
}

/* Without normalised coordinates, wrapping and mirroring are clamping. Linear memory is never filtered. */
static void set_sampling(struct ptx_texture *view, const CUDA_TEXTURE_DESC *sampling, CUresourcetype type)
{
    view->is_normalised = sampling->flags & CU_TRSF_NORMALIZED_COORDINATES || type == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY;
    view->reads_integers = sampling->flags & CU_TRSF_READ_AS_INTEGER;
    view->is_srgb = sampling->flags & CU_TRSF_SRGB;
    view->is_seamless = sampling->flags & CU_TRSF_SEAMLESS_CUBEMAP;
    view->is_filtered = sampling->filterMode == CU_TR_FILTER_MODE_LINEAR && type != CU_RESOURCE_TYPE_LINEAR;
    view->blends_levels = sampling->mipmapFilterMode == CU_TR_FILTER_MODE_LINEAR;
    view->is_anisotropic = sampling->maxAnisotropy > 1;
    view->level_bias = sampling->mipmapLevelBias;
    view->min_level = sampling->minMipmapLevelClamp;
    view->max_level = sampling->maxMipmapLevelClamp;
    for (int axis = 0; axis < 3; axis++) {
        CUaddress_mode mode = sampling->addressMode[axis];
        view->modes[axis] = mode == CU_TR_ADDRESS_MODE_BORDER || type == CU_RESOURCE_TYPE_LINEAR ? PTX_BORDER
                            : mode == CU_TR_ADDRESS_MODE_CLAMP || !view->is_normalised           ? PTX_CLAMP
                            : mode == CU_TR_ADDRESS_MODE_WRAP                                    ? PTX_WRAP
                                                                                                 : PTX_MIRROR;
    }
    if (type != CU_RESOURCE_TYPE_LINEAR)
        memcpy(view->border, sampling->borderColor, sizeof view->border);
}

/* A surface has no sampling. */
static CUresult create(unsigned long long *out, const CUDA_RESOURCE_DESC *memory, const CUDA_TEXTURE_DESC *sampling)
{
    struct ptx_texture view = {0};
    struct texture draft = {.is_surface = !sampling, .view = &view, .memory = *memory};
    TRY(view_memory(&draft, memory));
    if (sampling) {
        set_sampling(&view, sampling, memory->resType);
        draft.sampling = *sampling;
    }
    struct texture *texture = sim_new(sizeof *texture, sim_current());
    draft.object = texture->object;
    draft.view = memcpy(ptx_resize(NULL, sizeof view), &view, sizeof view);
    *texture = draft;
    PTX_APPEND(textures, texture_count, texture);
    *out = texture_count;
    return CUDA_SUCCESS;
}

static struct texture *texture_of(uint64_t handle)
{
    return handle - 1 < texture_count ? textures[handle - 1] : NULL;
}

/* Whether work from before its destruction is left; with `is_running`, whether some of that runs now. */
static bool has_users(const struct texture *texture, bool is_running)
{
    for (size_t i = 0; i < texture->user_count; i++)
        if (!sim_reached(texture->users[i]) && (!is_running || texture->users[i].stream->is_busy))
            return true;
    return false;
}

const struct ptx_texture *sim_find_texture(CUcontext context, uint64_t handle, bool is_surface, CUdeviceptr *address,
                                           size_t *size)
{
    const struct texture *texture = texture_of(handle);
    *address = texture ? texture->address : 0;
    *size = texture ? texture->size : 0;
    bool is_usable = texture && (sim_is_alive(texture) || has_users(texture, true)) &&
                     texture->object.context == context && texture->is_surface == is_surface &&
                     (!texture->array || sim_is_alive(texture->array));
    return is_usable ? texture->view : NULL;
}

static CUresult destroy(unsigned long long handle)
{
    ENTER(GIVES_BACK | UNSAFE);
    struct texture *texture = texture_of(handle);
    if (!handle)
        return CUDA_SUCCESS;
    VALID(texture);
    TRY(sim_check_alive(texture));
    texture->object.alive = false;
    for (CUstream stream = sim_streams; stream; stream = stream->next)
        if (stream->object.context == texture->object.context && stream->first)
            PTX_APPEND(texture->users, texture->user_count, sim_mark(stream));
    *end_of_destroyed = texture;
    end_of_destroyed = &texture->next_destroyed;
    for (; destroyed && !has_users(destroyed, false); destroyed = destroyed->next_destroyed) {
        sim_interrupt_kernels();
        free(destroyed->view);
        free(destroyed->users);
        destroyed->user_count = 0;
    }
    if (!destroyed)
        end_of_destroyed = &destroyed;
    return CUDA_SUCCESS;
}

static CUresult describe(unsigned long long handle, bool is_surface, CUDA_RESOURCE_DESC *memory,
                         CUDA_TEXTURE_DESC *sampling)
{
    ENTER(NEEDS_CONTEXT);
    const struct texture *texture = texture_of(handle);
    VALID(texture && texture->is_surface == is_surface && memory && sampling);
    TRY(sim_use(texture));
    *memory = texture->memory;
    *sampling = texture->sampling;
    return CUDA_SUCCESS;
}

API(cuTexObjectGetResourceDesc, 5000, CUDA_RESOURCE_DESC *memory, CUtexObject texture)
{
    return describe(texture, false, memory, &(CUDA_TEXTURE_DESC){0});
}

API(cuTexObjectGetTextureDesc, 5000, CUDA_TEXTURE_DESC *sampling, CUtexObject texture)
{
    return describe(texture, false, &(CUDA_RESOURCE_DESC){0}, sampling);
}

/* No texture here has a view. */
API(cuTexObjectGetResourceViewDesc, 5000, CUDA_RESOURCE_VIEW_DESC *view, CUtexObject texture)
{
    VALID(view);
    *view = (CUDA_RESOURCE_VIEW_DESC){0};
    return describe(texture, false, &(CUDA_RESOURCE_DESC){0}, &(CUDA_TEXTURE_DESC){0});
}

API(cuSurfObjectGetResourceDesc, 5000, CUDA_RESOURCE_DESC *memory, CUsurfObject surface)
{
    return describe(surface, true, memory, &(CUDA_TEXTURE_DESC){0});
}

API(cuTexObjectCreate, 5000, CUtexObject *out, const CUDA_RESOURCE_DESC *memory, const CUDA_TEXTURE_DESC *sampling,
    const CUDA_RESOURCE_VIEW_DESC *view)
{
    ENTER(NEEDS_CONTEXT | UNSAFE);
    VALID(memory && sampling);
    return view ? sim_unmodelled("resource views") : create(out, memory, sampling);
}

API(cuSurfObjectCreate, 5000, CUsurfObject *out, const CUDA_RESOURCE_DESC *memory)
{
    ENTER(NEEDS_CONTEXT | UNSAFE);
    VALID(out && memory);
    VALID(memory->resType == CU_RESOURCE_TYPE_ARRAY);
    TRY(sim_use(memory->res.array.hArray));
    VALID(memory->res.array.hArray->shape.Flags & CUDA_ARRAY3D_SURFACE_LDST);
    return create(out, memory, NULL);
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
    VALID(width);
    DEVICE(device);
    VALID(format && channels);
    *width = (size_t)1 << 28;
    return CUDA_SUCCESS;
}
