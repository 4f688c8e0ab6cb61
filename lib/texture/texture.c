/* Textures and surfaces. */
#include "base/desc.h"
#include "base/type.h"
#include "core/stream_api.h"
#include "core/wait_idle.h"
#include "texture/array.h"

#include <gpuc/native.h>
#include <gpuc/texture.h>
#include <math.h>
#include <string.h>

enum {
    TEXTURE_FLAGS = GPUC_TEXTURE_NORMALIZED | GPUC_TEXTURE_INTEGERS | GPUC_TEXTURE_SRGB | GPUC_TEXTURE_SEAMLESS |
                    GPUC_TEXTURE_MAX_LEVEL_IS_SET,
    MAX_ANISOTROPY = 16,
};

_Static_assert((int)GPUC_FILTER_LINEAR == CU_TR_FILTER_MODE_LINEAR, "passed to the driver as it is");

/* Both kinds are alike but for the driver's calls. */
#define gp_surface gp_texture
struct gp_texture {
    struct gp_resource resource; /* has a value once there is a native object */
    unsigned long long native;
    bool is_wrapped;
};

static void destroy_native(struct gp_texture *it)
{
    it->resource.value = NULL;
    if (it->is_wrapped)
        return;
    IN_CONTEXT_TO_FREE(it->resource.context);
    if (it->resource.object.class->kind == GP_TEXTURE)
        CU(cuTexObjectDestroy, it->native);
    else
        CU(cuSurfObjectDestroy, it->native);
}

static void finalize_texture(void *object)
{
    struct gp_texture *it = object;
    if (it->resource.buffer)
        it->resource.buffer->textures--;
    if (!it->resource.value)
        return;
    /* The driver would give its number to the next one at once. */
    if (it->is_wrapped)
        FLUSH_BATCHES(.frees_on = GP_DEVICE_BIT(it->resource.context->device));
    else if (gp_context_wait_idle(it->resource.context) != GPUC_ERROR_CONTEXT_LOST)
        destroy_native(it);
}

/* This may be the last to hold the array or buffer, which other streams may be using. */
static void *free_unused(void *object)
{
    struct gp_texture *it = object;
    destroy_native(it);
    return gp_retain(it->resource.object.parent);
}

static const struct gp_class texture_class = {GP_TEXTURE, sizeof(struct gp_texture), finalize_texture};
static const struct gp_class surface_class = {GP_SURFACE, sizeof(struct gp_surface), finalize_texture};

/* The hardware gives a line a y as well, along which it would blend in the border. So unused axes are clamped. */
static gpuc_status check_addressing(const gpuc_texture_desc *desc, const gpuc_array_desc *shape,
                                    CUDA_TEXTURE_DESC *native)
{
    static const CUaddress_mode modes[] = {
        [GPUC_ADDRESS_CLAMP] = CU_TR_ADDRESS_MODE_CLAMP,
        [GPUC_ADDRESS_WRAP] = CU_TR_ADDRESS_MODE_WRAP,
        [GPUC_ADDRESS_MIRROR] = CU_TR_ADDRESS_MODE_MIRROR,
        [GPUC_ADDRESS_BORDER] = CU_TR_ADDRESS_MODE_BORDER,
    };
    for (int i = 0; i < 3; i++) {
        uint32_t mode = desc->address_mode[i];
        REQUIRE(mode < GP_COUNT(modes), "address_mode[%d] is %u, which is not a gpuc_address_mode", i, mode);
        REQUIRE(mode == GPUC_ADDRESS_CLAMP || desc->flags & GPUC_TEXTURE_NORMALIZED,
                "address_mode[%d] must be GPUC_ADDRESS_CLAMP, unless flags has GPUC_TEXTURE_NORMALIZED", i);
        native->addressMode[i] =
            modes[(i == 1 && !shape->height) || (i == 2 && !shape->depth) ? GPUC_ADDRESS_CLAMP : mode];
    }
    for (int i = 0; i < 4; i++) {
        float color = native->borderColor[i] = desc->border_color[i];
        if (!(native->flags & CU_TRSF_READ_AS_INTEGER))
            continue;
        REQUIRE(color >= -0x1p31F && color < 0x1p32F, "border_color[%d] is %g, which no integer channel holds", i,
                color);
        uint32_t bits = (uint32_t)(int64_t)color; /* the driver takes the float's bits for the integer */
        memcpy(&native->borderColor[i], &bits, sizeof bits);
    }
    return GPUC_OK;
}

static gpuc_status check_levels(const gpuc_texture_desc *desc, uint32_t levels, CUDA_TEXTURE_DESC *native)
{
    bool has_max = desc->max_level != 0 || desc->flags & GPUC_TEXTURE_MAX_LEVEL_IS_SET;
    float last = (float)(levels - 1), max_level = !has_max || desc->max_level > last ? last : desc->max_level;
    REQUIRE(
        levels == 1 || desc->flags & GPUC_TEXTURE_NORMALIZED,
        "flags must have GPUC_TEXTURE_NORMALIZED for a mipmap; or take one level, with gpuc_array_create_from_level()");
    REQUIRE(desc->max_level >= 0, "max_level is %g", desc->max_level);
    REQUIRE(desc->min_level >= 0 && desc->min_level <= max_level,
            "min_level is %g, and must be from 0 to max_level, %g", desc->min_level, max_level);
    REQUIRE(isfinite(desc->level_bias), "level_bias is %g", desc->level_bias);
    native->mipmapLevelBias = desc->level_bias;
    native->minMipmapLevelClamp = desc->min_level;
    native->maxMipmapLevelClamp = max_level;
    return GPUC_OK;
}

static gpuc_status check_sampling(const gpuc_texture_desc *desc, const gpuc_array_desc *shape,
                                  CUDA_TEXTURE_DESC *native)
{
    TRY(gp_require_single_plane(shape, "array"));
    CHECK(!gp_format_of(shape)->is_video, GPUC_ERROR_NOT_SUPPORTED,
          "the driver makes no texture of %s; copy it to an array of plain elements", gp_format_of(shape)->name);
    bool is_srgb = desc->flags & GPUC_TEXTURE_SRGB || gp_format_of(shape)->is_srgb;
    bool is_float = shape->format || gp_type_is_float(shape->type),
         is_wide = !is_float && gp_type_size(shape->type) == 4;
    bool integers = desc->flags & GPUC_TEXTURE_INTEGERS || is_wide;
    REQUIRE(!integers || !is_float, "GPUC_TEXTURE_INTEGERS needs an integer type");
    const uint32_t filters[] = {desc->filter, desc->level_filter};
    for (int i = 0; i < 2; i++) {
        const char *field = i ? "level_filter" : "filter";
        REQUIRE(filters[i] <= GPUC_FILTER_LINEAR, "%s is %u, which is not a gpuc_filter", field, filters[i]);
        REQUIRE(filters[i] == GPUC_FILTER_NEAREST || !integers, "%s must be GPUC_FILTER_NEAREST %s", field,
                is_wide ? "for 32-bit integers" : "with GPUC_TEXTURE_INTEGERS");
    }
    REQUIRE(!(desc->flags & GPUC_TEXTURE_SRGB) || gp_format_of(shape)->is_srgb ||
                (shape->type == GPUC_TYPE_U8 && !integers),
            "GPUC_TEXTURE_SRGB needs GPUC_TYPE_U8, without GPUC_TEXTURE_INTEGERS; or an sRGB format");
    REQUIRE(!(desc->flags & GPUC_TEXTURE_SEAMLESS) || shape->flags & GPUC_ARRAY_CUBE,
            "GPUC_TEXTURE_SEAMLESS needs an array with GPUC_ARRAY_CUBE");
    REQUIRE(desc->max_anisotropy <= MAX_ANISOTROPY, "max_anisotropy is %u, and the limit is %d", desc->max_anisotropy,
            MAX_ANISOTROPY);
    *native = (CUDA_TEXTURE_DESC){
        .filterMode = desc->filter,
        .mipmapFilterMode = desc->level_filter,
        .maxAnisotropy = desc->max_anisotropy,
        /* That optimisation would skip one of the two levels where its weight is small. */
        .flags = CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION | (integers ? CU_TRSF_READ_AS_INTEGER : 0) |
                 (desc->flags & GPUC_TEXTURE_NORMALIZED ? CU_TRSF_NORMALIZED_COORDINATES : 0) |
                 (is_srgb ? CU_TRSF_SRGB : 0) | (desc->flags & GPUC_TEXTURE_SEAMLESS ? CU_TRSF_SEAMLESS_CUBEMAP : 0),
    };
    TRY(check_addressing(desc, shape, native));
    return check_levels(desc, shape->levels, native);
}

/* Makes a surface if there is no sampling. Moves the reference into the handle. */
static gpuc_status finish(struct gp_texture **it, const CUDA_RESOURCE_DESC *memory, const CUDA_TEXTURE_DESC *sampling,
                          uint64_t *id)
{
    IN_CONTEXT((*it)->resource.context);
    TRY(sampling ? CU(cuTexObjectCreate, &(*it)->native, memory, sampling, NULL)
                 : CU(cuSurfObjectCreate, &(*it)->native, memory));
    (*it)->resource.value = &(*it)->native;
    return gp_handle_publish(it, id);
}

static gpuc_status create_over_array(struct gp_array *array, const CUDA_TEXTURE_DESC *sampling, uint64_t *id)
{
    TRY(gp_array_check(array, "array"));
    CUDA_RESOURCE_DESC memory;
    memset(&memory, 0, sizeof memory);
    if (sampling && array->shape.levels > 1) {
        memory.resType = CU_RESOURCE_TYPE_MIPMAPPED_ARRAY;
        memory.res.mipmap.hMipmappedArray = array->mipmapped;
    } else {
        memory.resType = CU_RESOURCE_TYPE_ARRAY;
        memory.res.array.hArray = array->native;
    }
    OWNED(struct gp_texture) it = NULL;
    TRY(gp_object_create(sampling ? &texture_class : &surface_class, array, &it));
    it->resource.context = array->resource.context;
    it->resource.borrowed = array->resource.borrowed;
    return finish(&it, &memory, sampling, id);
}

gpuc_status gpuc_texture_create(gpuc_array handle, const gpuc_texture_desc *given, gpuc_texture *out)
{
    OUTPUT(out);
    RESOLVE(array, array, handle);
    READ_DESC(gpuc_texture_desc, desc, given, TEXTURE_FLAGS);
    REQUIRE(!desc.type && !desc.channels && !desc.width && !desc.height && !desc.pitch,
            "type, channels, width, height and pitch must be 0: an array has its own");
    CUDA_TEXTURE_DESC sampling;
    TRY(check_sampling(&desc, &array->shape, &sampling));
    return create_over_array(array, &sampling, &out->id);
}

gpuc_status gpuc_surface_create(gpuc_array handle, gpuc_surface *out)
{
    OUTPUT(out);
    RESOLVE(array, array, handle);
    TRY(gp_require_single_plane(&array->shape, "array"));
    REQUIRE(array->shape.flags & GPUC_ARRAY_SURFACE,
            "the array's flags must have GPUC_ARRAY_SURFACE, or those of its registration GPUC_GRAPHICS_SURFACE");
    CHECK(!array->read_only, GPUC_ERROR_NOT_PERMITTED, "the array was registered as read-only");
    return create_over_array(array, NULL, &out->id);
}

static gpuc_status require_at_most(int device, CUdevice_attribute attribute, const char *field, size_t value)
{
    int limit;
    TRY(CU(cuDeviceGetAttribute, &limit, attribute, device));
    REQUIRE(value <= (size_t)limit, "%s is %zu, and device %d allows %d", field, value, device, limit);
    return GPUC_OK;
}

static gpuc_status describe_line(const struct gp_buffer *buffer, const gpuc_texture_desc *desc, CUarray_format format,
                                 CUDA_RESOURCE_DESC *memory, size_t *span)
{
    REQUIRE(!desc->filter && !desc->pitch && !(desc->flags & GPUC_TEXTURE_NORMALIZED),
            "filter, pitch and GPUC_TEXTURE_NORMALIZED need a height: a buffer in 1D is only fetched from, by index");
    size_t element = desc->channels * gp_type_size(desc->type), limit;
    /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): the type and the channels have been checked */
    size_t width = desc->width ? desc->width : gp_buffer_size(buffer) / element;
    TRY(CU(cuDeviceGetTexture1DLinearMaxWidth, &limit, format, desc->channels, buffer->context->device));
    REQUIRE(width && width <= limit, "width comes to %zu elements, and must be from 1 to %zu", width, limit);
    memory->resType = CU_RESOURCE_TYPE_LINEAR;
    memory->res.linear.devPtr = buffer->address;
    memory->res.linear.format = format;
    memory->res.linear.numChannels = desc->channels;
    memory->res.linear.sizeInBytes = *span = width * element;
    return GPUC_OK;
}

static gpuc_status describe_image(const struct gp_buffer *buffer, const gpuc_texture_desc *desc, CUarray_format format,
                                  CUDA_RESOURCE_DESC *memory, size_t *span)
{
    int device = buffer->context->device;
    size_t row = (size_t)desc->width * desc->channels * gp_type_size(desc->type);
    size_t height = desc->height ? desc->height : buffer->rows;
    size_t pitch = desc->pitch ? desc->pitch : buffer->pitch ? buffer->pitch : row;
    REQUIRE(row, "width is 0, and a texture with a height or over a pitched buffer needs one");
    REQUIRE(pitch >= row, "pitch is %zu, and must be at least the width's %zu bytes", pitch, row);
    TRY(gp_require_aligned(device, CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT, "pitch", pitch));
    TRY(require_at_most(device, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_WIDTH, "width", desc->width));
    TRY(require_at_most(device, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_HEIGHT, "height", height));
    TRY(require_at_most(device, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_PITCH, "pitch", pitch));
    memory->resType = CU_RESOURCE_TYPE_PITCH2D;
    memory->res.pitch2D.devPtr = buffer->address;
    memory->res.pitch2D.format = format;
    memory->res.pitch2D.numChannels = desc->channels;
    memory->res.pitch2D.width = desc->width;
    memory->res.pitch2D.height = height;
    memory->res.pitch2D.pitchInBytes = pitch;
    *span = pitch * (height - 1) + row;
    return GPUC_OK;
}

gpuc_status gpuc_texture_create_from_buffer(gpuc_buffer handle, const gpuc_texture_desc *given, gpuc_texture *out)
{
    OUTPUT(out);
    RESOLVE(buffer, buffer, handle);
    READ_DESC(gpuc_texture_desc, desc, given, TEXTURE_FLAGS);
    CUarray_format format;
    CUDA_TEXTURE_DESC sampling;
    CUDA_RESOURCE_DESC memory;
    memset(&memory, 0, sizeof memory);
    size_t span;
    TRY(gp_element_check(desc.type, &desc.channels, &format));
    gpuc_array_desc like = {.type = desc.type, .height = desc.height || buffer->rows, .levels = 1};
    TRY(check_sampling(&desc, &like, &sampling));
    TRY(gp_require_aligned(buffer->context->device, CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT, "the buffer's address",
                           buffer->address));
    TRY((like.height ? describe_image : describe_line)(buffer, &desc, format, &memory, &span));
    TRY(gp_buffer_use(buffer, GP_PLAIN_WORK(buffer->context), GP_READ, 0, span, "buffer"));
    OWNED(struct gp_texture) texture = NULL;
    TRY(gp_resource_create(&texture_class, buffer, span, &texture));
    buffer->textures++;
    return finish(&texture, &memory, &sampling, &out->id);
}

static gpuc_status wrap(const struct gp_class *class, gpuc_context handle, unsigned long long native, uint64_t *id)
{
    RESOLVE(context, context, handle);
    REQUIRE(native, "`native` is 0, which is no %s", gp_handle_name(class->kind));
    OWNED(struct gp_texture) it = NULL;
    TRY(gp_object_create(class, context, &it));
    it->resource.context = context;
    it->resource.value = &it->native;
    it->native = native;
    it->is_wrapped = true;
    return gp_handle_publish(&it, id);
}

gpuc_status gpuc_texture_wrap(gpuc_context context, unsigned long long native, gpuc_texture *out)
{
    OUTPUT(out);
    return wrap(&texture_class, context, native, &out->id);
}

gpuc_status gpuc_surface_wrap(gpuc_context context, unsigned long long native, gpuc_surface *out)
{
    OUTPUT(out);
    return wrap(&surface_class, context, native, &out->id);
}

gpuc_status gpuc_texture_destroy(gpuc_texture handle)
{
    return gp_handle_destroy(handle.id, GP_TEXTURE);
}

gpuc_status gpuc_surface_destroy(gpuc_surface handle)
{
    return gp_handle_destroy(handle.id, GP_SURFACE);
}

static gpuc_status destroy_async(gpuc_stream stream, uint64_t id, enum gp_kind kind)
{
    if (!id)
        return GPUC_OK;
    struct gp_object *object;
    TRY(gp_handle_resolve(id, kind, gp_handle_name(kind), &object));
    return gp_destroy_async(stream, id, kind, object->references == 1, free_unused);
}

gpuc_status gpuc_texture_destroy_async(gpuc_stream stream, gpuc_texture texture)
{
    return destroy_async(stream, texture.id, GP_TEXTURE);
}

gpuc_status gpuc_surface_destroy_async(gpuc_stream stream, gpuc_surface surface)
{
    return destroy_async(stream, surface.id, GP_SURFACE);
}

static gpuc_status get_native(const struct gp_texture *it, unsigned long long *native)
{
    const char *absence = gp_borrowed_absence(it->resource.borrowed);
    CHECK(!absence, GPUC_ERROR_INVALID_STATE, "the array under it %s", absence);
    *native = it->native;
    return GPUC_OK;
}

gpuc_status gpuc_texture_get_native(gpuc_texture handle, unsigned long long *native)
{
    OUTPUT(native);
    RESOLVE(texture, texture, handle);
    return get_native(texture, native);
}

gpuc_status gpuc_surface_get_native(gpuc_surface handle, unsigned long long *native)
{
    OUTPUT(native);
    RESOLVE(surface, surface, handle);
    return get_native(surface, native);
}
