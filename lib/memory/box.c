/* Pitched buffers, and copies of a box. */
#include "memory/box.h"

#include "base/desc.h"
#include "memory/allocate.h"
#include "memory/range.h"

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

static gpuc_status check_side(struct gp_box_end *side, struct gp_submission *work, enum gp_use use,
                              const gpuc_box_desc *box)
{
    if (side->array)
        return GPUC_OK;
    gpuc_box_side *place = &side->place;
    if (!place->pitch)
        place->pitch = side->buffer && side->buffer->pitch ? side->buffer->pitch : box->width;
    if (!place->rows && side->buffer)
        place->rows = side->buffer->rows;
    if (!place->rows) /* with one layer, its number of rows is of no consequence */
        place->rows = box->height + (box->depth == 1 && !place->z ? place->y : 0);

    REQUIRE(place->pitch <= INT32_MAX || (box->height == 1 && box->depth == 1),
            "the %s's pitch is %zu, and devices allow %d", side->role, place->pitch, INT32_MAX);
    CHECK(gp_fits(place->x, box->width, place->pitch), GPUC_ERROR_OUT_OF_BOUNDS,
          "x %zu and width %zu do not fit in the %s's pitch, %zu", place->x, box->width, side->role, place->pitch);
    CHECK(gp_fits(place->y, box->height, place->rows), GPUC_ERROR_OUT_OF_BOUNDS,
          "y %zu and height %zu do not fit in the %s's %zu rows", place->y, box->height, side->role, place->rows);
    CHECK(locate(place, place->x, place->y, place->z, &side->offset) &&
              locate(place, box->width, box->height - 1, box->depth - 1, &side->span) &&
              gp_fits(side->offset, side->span, side->size),
          GPUC_ERROR_OUT_OF_BOUNDS,
          "a box of %zu x %zu x %zu at (%zu, %zu, %zu), with pitch %zu, does not fit in the %s's %zu bytes", box->width,
          box->height, box->depth, place->x, place->y, place->z, place->pitch, side->role, side->size);
    if (!side->buffer)
        return gp_refuse_captured_pageable(work, side->base + side->offset);
    TRY(gp_buffer_use(side->buffer, work, use, side->offset, side->span, side->role));
    return gp_require_one_place(side->buffer, side->offset, side->span, side->role);
}

static bool apart(size_t a, size_t a_size, size_t b, size_t b_size)
{
    return a + a_size <= b || b + b_size <= a;
}

/* Boxes whose rows interleave are known to be apart only if both sides have the same layout. */
static bool are_disjoint(const struct gp_box_end *to, const struct gp_box_end *from, const gpuc_box_desc *box)
{
    const gpuc_box_side *a = &to->place, *b = &from->place;
    if (to->array || from->array)
        return to->array != from->array || apart(a->x, box->width, b->x, box->width) ||
               apart(a->y, box->height, b->y, box->height) || apart(a->z, box->depth, b->z, box->depth);
    if (apart(to->base + to->offset, to->span, from->base + from->offset, from->span))
        return true;
    return to->base == from->base && a->pitch == b->pitch &&
           (apart(a->x, box->width, b->x, box->width) ||
            (a->rows == b->rows && apart(a->y, box->height, b->y, box->height)));
}

gpuc_status gp_box_complete(gpuc_box_desc *box)
{
    REQUIRE(box->width, "the box's width is 0");
    box->height += !box->height;
    box->depth += !box->depth;
    return GPUC_OK;
}

static bool is_on_host(const struct gp_box_end *end)
{
    return !end->array && (!end->buffer || gp_buffer_is_on_host(end->buffer));
}

/* As with a plain copy, the caller's memory may be pageable. */
static bool may_block(const struct gp_box_end *to, const struct gp_box_end *from)
{
    if (!to->array && !to->buffer)
        return true;
    return is_on_host(from) && (is_on_host(to) || (!from->buffer && from->span > GP_SMALL_UPLOAD));
}

/* The fields of a CUDA_MEMCPY3D that begin with `prefix`. */
#define NATIVE_SIDE(prefix, side)                                                                                    \
    .prefix##MemoryType = (side).array ? CU_MEMORYTYPE_ARRAY : CU_MEMORYTYPE_UNIFIED, .prefix##Array = (side).array, \
    .prefix##XInBytes = (side).array ? (side).place.x : 0, .prefix##Y = (side).array ? (side).place.y : 0,           \
    .prefix##Z = (side).array ? (side).place.z : 0, .prefix##Device = (side).base + (side).offset,                   \
    .prefix##Pitch = (side).place.pitch, .prefix##Height = (side).place.rows

gpuc_status gp_box_copy(struct gp_submission *work, struct gp_box_end to, struct gp_box_end from,
                        const gpuc_box_desc *box)
{
    to.role = "destination";
    to.place = box->to;
    from.role = "source";
    from.place = box->from;
    TRY(check_side(&to, work, GP_WRITE, box));
    TRY(check_side(&from, work, GP_READ, box));
    REQUIRE(are_disjoint(&to, &from, box), "the source box and the destination box overlap");
    CUDA_MEMCPY3D copy = {NATIVE_SIDE(src, from), NATIVE_SIDE(dst, to), .WidthInBytes = box->width,
                          .Height = box->height, .Depth = box->depth};
    work->traits |= may_block(&to, &from) ? GP_MAY_BLOCK : 0;
    TRY(gp_submit_prepare(work));
    return gp_check_transfer(RAW(cuMemcpy3DAsync, &copy, work->native), "cuMemcpy3DAsync", work->context);
}

static gpuc_status copy_box(gpuc_stream handle, struct gp_box_end to, struct gp_box_end from,
                            const gpuc_box_desc *given)
{
    RESOLVE(stream, stream, handle);
    READ_DESC(gpuc_box_desc, box, given, 0);
    TRY(gp_box_complete(&box));
    SUBMISSION(work);
    TRY(gp_submit_begin(&work, stream, GP_TRANSFER_TRAITS, "copy a box on"));
    return gp_box_copy(&work, to, from, &box);
}

gpuc_status gpuc_buffer_copy_box(gpuc_stream stream, gpuc_buffer to, gpuc_buffer from, const gpuc_box_desc *desc)
{
    RESOLVE(buffer, destination, to);
    RESOLVE(buffer, source, from);
    return copy_box(stream, gp_box_end_of_buffer(destination), gp_box_end_of_buffer(source), desc);
}

gpuc_status gpuc_buffer_write_box(gpuc_stream stream, gpuc_buffer handle, const void *data, size_t data_size,
                                  const gpuc_box_desc *desc)
{
    RESOLVE(buffer, buffer, handle);
    REQUIRE_POINTER(data);
    return copy_box(stream, gp_box_end_of_buffer(buffer), gp_box_end_of_host(data, data_size), desc);
}

gpuc_status gpuc_buffer_read_box(gpuc_stream stream, gpuc_buffer handle, void *data, size_t data_size,
                                 const gpuc_box_desc *desc)
{
    RESOLVE(buffer, buffer, handle);
    REQUIRE_POINTER(data);
    return copy_box(stream, gp_box_end_of_host(data, data_size), gp_box_end_of_buffer(buffer), desc);
}
