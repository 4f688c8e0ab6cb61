#include "texture/array.h"

#include "base/desc.h"
#include "core/wait_idle.h"
#include "memory/allocate.h"

#include <gpuc/native.h>

static void finalize_array(void *object)
{
    struct gp_array *array = object;
    if (!array->owned)
        return;
    IN_CONTEXT_TO_FREE(array->resource.context);
    WHILE_IDLE(idle, array->resource.context);
    gp_idle_wait_for_rest(&idle); /* nothing promises that the driver waits */
    if (array->mipmapped)
        CU(cuMipmappedArrayDestroy, array->mipmapped);
    else
        CU(cuArrayDestroy, array->native);
}

static const struct gp_class array_class = {GP_ARRAY, sizeof(struct gp_array), finalize_array};

gpuc_status gp_array_new(void *parent, struct gp_context *context, const gpuc_array_desc *shape, struct gp_array **out)
{
    TRY(gp_object_create(&array_class, parent, out));
    (*out)->resource.context = context;
    (*out)->shape = *shape;
    return GPUC_OK;
}

gpuc_status gp_array_check(const struct gp_array *array, const char *role)
{
    const char *absence = gp_borrowed_absence(array->resource.borrowed);
    CHECK(!absence, GPUC_ERROR_INVALID_STATE, "the %s %s", role, absence);
    return gp_context_check(array->resource.context);
}

gpuc_status gpuc_array_create(gpuc_context handle, const gpuc_array_desc *given, gpuc_array *out)
{
    OUTPUT(out);
    RESOLVE(context, context, handle);
    READ_DESC(gpuc_array_desc, shape, given, GP_ARRAY_FLAGS | GPUC_ARRAY_COLOR_ATTACHMENT);
    REQUIRE(!(shape.flags & GPUC_ARRAY_COLOR_ATTACHMENT), "GPUC_ARRAY_COLOR_ATTACHMENT is only for imported arrays");
    CUDA_ARRAY3D_DESCRIPTOR native;
    TRY(gp_shape_check(context->device, &shape, &native));
    IN_CONTEXT(context);
    OWNED(struct gp_array) array = NULL;
    TRY(gp_array_new(context, context, &shape, &array));
    uint64_t extent[3];
    gp_shape_extent(&shape, extent);
    bool is_mipmap = shape.levels > 1;
    CUresult result = ALLOCATING(context, GPUC_MEMORY_DEVICE,
                                 is_mipmap ? RAW(cuMipmappedArrayCreate, &array->mipmapped, &native, shape.levels)
                                           : RAW(cuArray3DCreate, &array->native, &native));
    TRY(gp_check_allocation(result, is_mipmap ? "cuMipmappedArrayCreate" : "cuArray3DCreate", context,
                            GPUC_MEMORY_DEVICE, extent[0] * extent[1] * extent[2]));
    array->owned = true;
    if (is_mipmap)
        TRY(CU(cuMipmappedArrayGetLevel, &array->native, array->mipmapped, 0));
    return gp_handle_publish(&array, &out->id);
}

gpuc_status gpuc_array_destroy(gpuc_array handle)
{
    if (!handle.id)
        return GPUC_OK;
    RESOLVE(array, array, handle);
    REQUIRE(!array->lent, "the array was lent by a map or an acquire, and goes with its owner");
    return gp_handle_destroy(handle.id, GP_ARRAY);
}

gpuc_status gpuc_array_get_desc(gpuc_array handle, gpuc_array_desc *out)
{
    OUTPUT_INFO(gpuc_array_desc, out);
    RESOLVE(array, array, handle);
    WRITE_INFO(out, array->shape);
    return GPUC_OK;
}

gpuc_status gpuc_array_get_native(gpuc_array handle, CUarray *native)
{
    OUTPUT(native);
    RESOLVE(array, array, handle);
    TRY(gp_array_check(array, "array"));
    *native = array->native;
    return GPUC_OK;
}

static uint32_t halved(uint32_t extent, uint32_t times)
{
    return extent >> times ? extent >> times : extent != 0;
}

gpuc_status gpuc_array_create_from_level(gpuc_array handle, uint32_t level, gpuc_array *out)
{
    OUTPUT(out);
    RESOLVE(array, array, handle);
    gpuc_array_desc shape = array->shape;
    CHECK(level < shape.levels, GPUC_ERROR_OUT_OF_BOUNDS, "there is no level %u; the array has %u", level,
          shape.levels);
    TRY(gp_array_check(array, "array"));
    shape.width = halved(shape.width, level);
    shape.height = halved(shape.height, level);
    shape.depth = halved(shape.depth, level);
    shape.levels = 1;
    IN_CONTEXT(array->resource.context);
    OWNED(struct gp_array) view = NULL;
    TRY(gp_array_new(array, array->resource.context, &shape, &view));
    view->resource.borrowed = array->resource.borrowed;
    view->read_only = array->read_only;
    view->native = array->native;
    view->faces = array->faces;
    view->level = array->level + level;
    if (level)
        TRY(CU(cuMipmappedArrayGetLevel, &view->native, array->mipmapped, level));
    return gp_handle_publish(&view, &out->id);
}

/* `parent` keeps the context alive. */
static gpuc_status wrap(void *parent, struct gp_context *context, CUarray native, struct gp_array **out)
{
    gpuc_array_desc shape;
    TRY(gp_shape_read(native, &shape));
    TRY(gp_array_new(parent, context, &shape, out));
    (*out)->native = native;
    return GPUC_OK;
}

gpuc_status gpuc_array_create_from_plane(gpuc_array handle, uint32_t plane, gpuc_array *out)
{
    OUTPUT(out);
    RESOLVE(array, array, handle);
    REQUIRE(gp_is_planar(&array->shape), "the array's format is not a planar one");
    uint32_t count = gp_format_of(&array->shape)->planes;
    CHECK(plane < count, GPUC_ERROR_OUT_OF_BOUNDS, "there is no plane %u; the array has %u", plane, count);
    TRY(gp_array_check(array, "array"));
    IN_CONTEXT(array->resource.context);
    CUarray native;
    TRY(CU(cuArrayGetPlane, &native, array->native, plane));
    OWNED(struct gp_array) view = NULL;
    TRY(wrap(array, array->resource.context, native, &view));
    view->shape.flags = array->shape.flags;
    view->resource.borrowed = array->resource.borrowed;
    view->read_only = array->read_only;
    return gp_handle_publish(&view, &out->id);
}

gpuc_status gpuc_array_wrap(gpuc_context handle, CUarray native, gpuc_array *out)
{
    OUTPUT(out);
    RESOLVE(context, context, handle);
    REQUIRE_POINTER(native);
    IN_CONTEXT(context);
    OWNED(struct gp_array) array = NULL;
    TRY(wrap(context, context, native, &array));
    return gp_handle_publish(&array, &out->id);
}

gpuc_status gpuc_array_wrap_mipmap(gpuc_context handle, CUmipmappedArray native, uint32_t levels, gpuc_array *out)
{
    OUTPUT(out);
    RESOLVE(context, context, handle);
    REQUIRE_POINTER(native);
    IN_CONTEXT(context);
    CUarray level;
    TRY_CU_EXPLAINED(cuMipmappedArrayGetLevel, (&level, native, levels - 1), CUDA_ERROR_INVALID_VALUE,
                     GPUC_ERROR_OUT_OF_BOUNDS, "levels is %u, which is 0 or more than the mipmap has", levels);
    TRY(CU(cuMipmappedArrayGetLevel, &level, native, 0));
    OWNED(struct gp_array) array = NULL;
    TRY(wrap(context, context, level, &array));
    array->mipmapped = native;
    array->shape.levels = levels;
    return gp_handle_publish(&array, &out->id);
}

gpuc_status gpuc_array_get_native_mipmap(gpuc_array handle, CUmipmappedArray *native)
{
    OUTPUT(native);
    RESOLVE(array, array, handle);
    TRY(gp_array_check(array, "array"));
    REQUIRE(array->mipmapped, "the array is not a mipmap; use gpuc_array_get_native()");
    *native = array->mipmapped;
    return GPUC_OK;
}
