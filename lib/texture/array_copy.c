/* Copies with an array on one side or both. */
#include "base/desc.h"
#include "memory/box.h"
#include "texture/array.h"

static size_t element_size(const struct gp_array *array)
{
    return gp_element_size(&array->shape);
}

static gpuc_status use_array(struct gp_array *array, const struct gp_submission *work, const gpuc_box_desc *box,
                             const gpuc_box_side *place, const char *role)
{
    REQUIRE(array->resource.context->id == work->context->id, "the %s and the stream belong to different contexts",
            role);
    TRY(gp_array_check(array, role));
    REQUIRE(!place->pitch && !place->rows, "the %s is an array, which takes no pitch or rows", role);
    size_t element = element_size(array);
    REQUIRE(place->x % element == 0 && box->width % element == 0,
            "x (%zu) and width (%zu) are in bytes, and must be multiples of the %s's element, %zu", (size_t)place->x,
            (size_t)box->width, role, element);
    uint64_t extent[3];
    gp_shape_extent(&array->shape, extent);
    CHECK(gp_fits(place->x, box->width, extent[0]) && gp_fits(place->y, box->height, extent[1]) &&
              gp_fits(place->z, box->depth, extent[2]),
          GPUC_ERROR_OUT_OF_BOUNDS,
          "a box of %zu x %zu x %zu at (%zu, %zu, %zu) does not fit in the %s, of %zu bytes x %zu x %zu", box->width,
          box->height, box->depth, place->x, place->y, place->z, role, extent[0], extent[1], extent[2]);
    return gp_submission_hold(work, array);
}

/* Moves the place on by `z` slices. */
static gpuc_status find_side(const struct gp_array *array, struct gp_box_end other, uint64_t z, gpuc_box_side *place,
                             struct gp_box_end *side)
{
    place->z += z;
    *side = array ? (struct gp_box_end){.array = array->native} : other;
    if (!array || !array->faces)
        return GPUC_OK;
    IN_CONTEXT(array->resource.context);
    TRY(CU(cuGraphicsSubResourceGetMappedArray, &side->array, array->faces, place->z, array->level));
    place->z = 0;
    return GPUC_OK;
}

/* The last slice goes first: it reaches furthest into the other side, so if it fits, all do. */
static gpuc_status queue(struct gp_submission *work, const struct gp_array *to, const struct gp_array *from,
                         struct gp_box_end other, const gpuc_box_desc *box)
{
    uint64_t step = (to && to->faces) || (from && from->faces) ? 1 : box->depth;
    for (uint64_t end = box->depth; end; end -= step) {
        gpuc_box_desc part = *box;
        struct gp_box_end destination, source;
        part.depth = step;
        TRY(find_side(to, other, end - step, &part.to, &destination));
        TRY(find_side(from, other, end - step, &part.from, &source));
        TRY(gp_box_copy(work, destination, source, &part));
    }
    return GPUC_OK;
}

/* The driver takes these copies. Then it loses the bytes, puts them in other places, or makes the device fault. */
static gpuc_status require_sound_copy(const gpuc_array_desc *shape, bool is_on_device, const char *role)
{
    enum { FEW_ROWS = 16 };
    TRY(gp_require_single_plane(shape, role));
    CHECK(!gp_format_of(shape)->is_video, GPUC_ERROR_NOT_SUPPORTED,
          "the %s is %s, and the driver's copies of packed video give wrong bytes", role, gp_format_of(shape)->name);
    CHECK(!is_on_device || !(shape->flags & GPUC_ARRAY_VIDEO) || shape->height > FEW_ROWS, GPUC_ERROR_NOT_SUPPORTED,
          "the %s is a video plane of %d rows or fewer, which the driver copies rightly only to and from the host",
          role, FEW_ROWS);
    return GPUC_OK;
}

/* A side that is no array is `other`. */
static gpuc_status copy(gpuc_stream handle, struct gp_array *to, struct gp_array *from, struct gp_box_end other,
                        const gpuc_box_desc *given)
{
    RESOLVE(stream, stream, handle);
    READ_DESC(gpuc_box_desc, box, given, 0);
    bool is_on_device = (to && from) || (other.buffer && !gp_buffer_is_on_host(other.buffer));
    if (to)
        TRY(require_sound_copy(&to->shape, is_on_device, "destination"));
    if (from)
        TRY(require_sound_copy(&from->shape, is_on_device, "source"));
    if (!box.width && !box.height && !box.depth) {
        uint64_t extent[3];
        gp_shape_extent(&(from ? from : to)->shape, extent);
        box.width = extent[0];
        box.height = extent[1];
        box.depth = extent[2];
    }
    TRY(gp_box_complete(&box));
    CHECK(!to || !to->read_only, GPUC_ERROR_NOT_PERMITTED, "the destination was registered as read-only");
    REQUIRE(!to || !from || element_size(to) == element_size(from),
            "the destination's elements are %zu bytes, and the source's %zu", element_size(to), element_size(from));
    SUBMISSION(work);
    TRY(gp_submit_begin(&work, stream, GP_TRANSFER_TRAITS, "copy an array on"));
    if (to)
        TRY(use_array(to, &work, &box, &box.to, "destination"));
    if (from)
        TRY(use_array(from, &work, &box, &box.from, "source"));
    return queue(&work, to, from, other, &box);
}

gpuc_status gpuc_array_write(gpuc_stream stream, gpuc_array handle, const void *data, size_t data_size,
                             const gpuc_box_desc *desc)
{
    RESOLVE(array, array, handle);
    REQUIRE_POINTER(data);
    return copy(stream, array, NULL, gp_box_end_of_host(data, data_size), desc);
}

gpuc_status gpuc_array_read(gpuc_stream stream, gpuc_array handle, void *data, size_t data_size,
                            const gpuc_box_desc *desc)
{
    RESOLVE(array, array, handle);
    REQUIRE_POINTER(data);
    return copy(stream, NULL, array, gp_box_end_of_host(data, data_size), desc);
}

gpuc_status gpuc_array_copy(gpuc_stream stream, gpuc_array to, gpuc_array from, const gpuc_box_desc *desc)
{
    RESOLVE(array, destination, to);
    RESOLVE(array, source, from);
    return copy(stream, destination, source, (struct gp_box_end){0}, desc);
}

gpuc_status gpuc_array_copy_from_buffer(gpuc_stream stream, gpuc_array to, gpuc_buffer from, const gpuc_box_desc *desc)
{
    RESOLVE(array, destination, to);
    RESOLVE(buffer, source, from);
    return copy(stream, destination, NULL, gp_box_end_of_buffer(source), desc);
}

gpuc_status gpuc_array_copy_to_buffer(gpuc_stream stream, gpuc_buffer to, gpuc_array from, const gpuc_box_desc *desc)
{
    RESOLVE(buffer, destination, to);
    RESOLVE(array, source, from);
    return copy(stream, NULL, source, gp_box_end_of_buffer(destination), desc);
}
