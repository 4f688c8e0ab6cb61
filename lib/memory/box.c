/* Pitched buffers, and copies of a box. */
#include "base/desc.h"
#include "memory/allocate.h"
#include "memory/copy.h"
#include "memory/range.h"

#include <gpuc/box.h>

/* One side of a copy: the memory, the box's place in it, and what that comes to. */
struct side {
    const char *role;
    struct gp_buffer *buffer; /* null for the caller's memory */
    CUdeviceptr base;
    size_t size;
    gpuc_box_side place;
    size_t offset, span; /* from the box's first byte to past its last */
};

gpuc_status gpuc_buffer_create_pitched(gpuc_context handle, size_t width, size_t height, size_t depth,
                                       const gpuc_buffer_desc *given, gpuc_buffer *out)
{
    OUTPUT(out);
    RESOLVE(context, context, handle);
    READ_DESC(gpuc_buffer_desc, desc, given, GP_BUFFER_FLAGS);
    REQUIRE(width && height && depth, "the extent is %zu x %zu x %zu; an image has a depth of 1", width, height, depth);
    int alignment, max_pitch;
    TRY(CU(cuDeviceGetAttribute, &alignment, CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT, context->device));
    TRY(CU(cuDeviceGetAttribute, &max_pitch, CU_DEVICE_ATTRIBUTE_MAX_PITCH, context->device));
    REQUIRE(width <= (size_t)(max_pitch - alignment), "the width is %zu, and the device allows %d", width,
            max_pitch - alignment);
    size_t pitch = gp_round_up(width, alignment), size;
    CHECK(!__builtin_mul_overflow(pitch, height, &size) && !__builtin_mul_overflow(size, depth, &size),
          GPUC_ERROR_OUT_OF_MEMORY, "no machine has %zu x %zu x %zu bytes", width, height, depth);

    OWNED(struct gp_buffer) buffer = NULL;
    TRY(gp_buffer_create(context, size, desc, &buffer));
    buffer->pitch = pitch;
    buffer->rows = height;
    return gp_handle_publish(&buffer, &out->id);
}

/* x + pitch * (y + rows * z), or false if that overflows. */
static bool locate(const gpuc_box_side *place, size_t x, size_t y, size_t z, size_t *offset)
{
    return !__builtin_mul_overflow(z, place->rows, offset) && !__builtin_add_overflow(*offset, y, offset) &&
           !__builtin_mul_overflow(*offset, place->pitch, offset) && !__builtin_add_overflow(*offset, x, offset);
}

static gpuc_status check_side(struct side *side, const struct gp_user *user, enum gp_use use, const gpuc_box_desc *box)
{
    gpuc_box_side *place = &side->place;
    if (!place->pitch)
        place->pitch = side->buffer && side->buffer->pitch ? side->buffer->pitch : box->width;
    if (!place->rows && side->buffer)
        place->rows = side->buffer->rows;
    if (!place->rows) /* with one layer, its number of rows is of no consequence */
        place->rows = box->height + (box->depth == 1 && !place->z ? place->y : 0);

    CHECK(gp_fits(place->x, box->width, place->pitch), GPUC_ERROR_OUT_OF_RANGE,
          "x %zu and width %zu do not fit in the %s's pitch, %zu", place->x, box->width, side->role, place->pitch);
    CHECK(gp_fits(place->y, box->height, place->rows), GPUC_ERROR_OUT_OF_RANGE,
          "y %zu and height %zu do not fit in the %s's %zu rows", place->y, box->height, side->role, place->rows);
    CHECK(locate(place, place->x, place->y, place->z, &side->offset) &&
              locate(place, box->width, box->height - 1, box->depth - 1, &side->span) &&
              gp_fits(side->offset, side->span, side->size),
          GPUC_ERROR_OUT_OF_RANGE,
          "a box of %zu x %zu x %zu at (%zu, %zu, %zu), with pitch %zu, does not fit in the %s's %zu bytes", box->width,
          box->height, box->depth, place->x, place->y, place->z, place->pitch, side->role, side->size);
    return side->buffer ? gp_buffer_use(side->buffer, user, use, side->offset, side->span, side->role) : GPUC_OK;
}

static bool apart(size_t a, size_t a_size, size_t b, size_t b_size)
{
    return a + a_size <= b || b + b_size <= a;
}

/* Boxes whose rows interleave are known to be apart only if both sides have the same layout. */
static bool are_disjoint(const struct side *to, const struct side *from, const gpuc_box_desc *box)
{
    const gpuc_box_side *a = &to->place, *b = &from->place;
    if (apart(to->base + to->offset, to->span, from->base + from->offset, from->span))
        return true;
    return to->base == from->base && a->pitch == b->pitch &&
           (apart(a->x, box->width, b->x, box->width) ||
            (a->rows == b->rows && apart(a->y, box->height, b->y, box->height)));
}

static gpuc_status copy_box(gpuc_stream handle, struct side to, struct side from, const gpuc_box_desc *given)
{
    RESOLVE(stream, stream, handle);
    READ_DESC(gpuc_box_desc, box, given, 0);
    REQUIRE(box.width, "the box's width is 0");
    box.height += !box.height;
    box.depth += !box.depth;
    to.role = "destination";
    to.place = box.to;
    from.role = "source";
    from.place = box.from;
    USER_OF(stream);
    TRY(check_side(&to, &user, GP_WRITE, &box));
    TRY(check_side(&from, &user, GP_READ, &box));
    REQUIRE(are_disjoint(&to, &from, &box), "the source box and the destination box overlap");

    CUDA_MEMCPY3D copy = {
        .srcMemoryType = CU_MEMORYTYPE_UNIFIED,
        .srcDevice = from.base + from.offset,
        .srcPitch = from.place.pitch,
        .srcHeight = from.place.rows,
        .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
        .dstDevice = to.base + to.offset,
        .dstPitch = to.place.pitch,
        .dstHeight = to.place.rows,
        .WidthInBytes = box.width,
        .Height = box.height,
        .Depth = box.depth,
    };
    FOR_TRANSFER(stream);
    TRY(gp_user_commit(&user));
    return gp_check_transfer(cu.cuMemcpy3DAsync(&copy, stream->native), "cuMemcpy3DAsync", stream->context);
}

static struct side buffer_side(struct gp_buffer *buffer)
{
    return (struct side){.buffer = buffer, .base = buffer->address, .size = gp_buffer_size(buffer)};
}

gpuc_status gpuc_buffer_copy_box(gpuc_stream stream, gpuc_buffer to, gpuc_buffer from, const gpuc_box_desc *desc)
{
    RESOLVE(buffer, destination, to);
    RESOLVE(buffer, source, from);
    return copy_box(stream, buffer_side(destination), buffer_side(source), desc);
}

gpuc_status gpuc_buffer_write_box(gpuc_stream stream, gpuc_buffer handle, const void *data, size_t data_size,
                                  const gpuc_box_desc *desc)
{
    RESOLVE(buffer, buffer, handle);
    REQUIRE_POINTER(data);
    return copy_box(stream, buffer_side(buffer), (struct side){.base = (uintptr_t)data, .size = data_size}, desc);
}

gpuc_status gpuc_buffer_read_box(gpuc_stream stream, gpuc_buffer handle, void *data, size_t data_size,
                                 const gpuc_box_desc *desc)
{
    RESOLVE(buffer, buffer, handle);
    REQUIRE_POINTER(data);
    return copy_box(stream, (struct side){.base = (uintptr_t)data, .size = data_size}, buffer_side(buffer), desc);
}
