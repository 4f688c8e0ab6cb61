#include "interop/frame.h"

/* The driver names the channels of a colour from the last byte to the first. */
static const struct format {
    unsigned color, plane_count, channels; /* of the first plane */
} formats[] = {
    [GPUC_FRAME_RGBA] = {GP_EGL_ABGR, 1, 4},
    [GPUC_FRAME_BGRA] = {GP_EGL_ARGB, 1, 4},
    [GPUC_FRAME_ALPHA] = {GP_EGL_A, 1, 1},
    [GPUC_FRAME_NV12] = {GP_EGL_YUV420_SEMIPLANAR, 2, 1},
};

struct plane {
    uint32_t width, height, channels;
};

static struct plane plane_of(const gpuc_frame *frame, unsigned index)
{
    return index ? (struct plane){(frame->width + 1) / 2, (frame->height + 1) / 2, 2}
                 : (struct plane){frame->width, frame->height, formats[frame->format].channels};
}

static gpuc_status check_buffer(const struct gp_submission *work, gpuc_frame *frame, unsigned index, void **native)
{
    RESOLVE(buffer, buffer, frame->buffers[index]);
    struct plane plane = plane_of(frame, index);
    size_t row = (size_t)plane.width * plane.channels;
    if (!frame->pitch)
        frame->pitch = buffer->pitch ? buffer->pitch : row;
    REQUIRE(frame->pitch >= row, "pitch is %u, and must be at least the width's %zu bytes", frame->pitch, row);
    REQUIRE(!buffer->pitch || buffer->pitch == frame->pitch, "buffers[%u] has a pitch of %zu, and the frame of %u",
            index, buffer->pitch, frame->pitch);
    REQUIRE(buffer->kind == GPUC_MEMORY_DEVICE && !buffer->elastic,
            "buffers[%u] must be plain GPUC_MEMORY_DEVICE memory, not elastic or lent by a graphics API", index);
    *native = gp_as_pointer(buffer->address);
    TRY(gp_buffer_use(buffer, GP_PLAIN_WORK(work->context), GP_READ, 0, (size_t)frame->pitch * plane.height,
                      "frame's buffer"));
    return gp_submission_hold(work, buffer->root); /* a slice may be a new one each time */
}

static gpuc_status check_array(const struct gp_submission *work, const gpuc_frame *frame, unsigned index, void **native)
{
    RESOLVE(array, array, frame->arrays[index]);
    struct plane plane = plane_of(frame, index);
    const gpuc_array_desc *shape = &array->shape;
    REQUIRE(array->resource.context->id == work->context->id, "arrays[%u] and the stream belong to different contexts",
            index);
    REQUIRE(!array->resource.borrowed, "arrays[%u] is lent by a graphics API, and could not be held; present a copy",
            index);
    REQUIRE(shape->type == GPUC_TYPE_U8 && shape->channels == plane.channels && shape->width == plane.width &&
                shape->height == plane.height && !shape->depth && !shape->layers && !(shape->flags & GPUC_ARRAY_CUBE),
            "arrays[%u] must be a 2D array of %u x %u, with %u channels of GPUC_TYPE_U8", index, plane.width,
            plane.height, plane.channels);
    *native = array->native;
    return gp_submission_hold(work, array);
}

gpuc_status gp_frame_check(const struct gp_submission *work, gpuc_frame *frame, struct gp_egl_frame *native)
{
    REQUIRE(frame->format < GP_COUNT(formats), "format %u is not a gpuc_frame_format", frame->format);
    const struct format *format = &formats[frame->format];
    REQUIRE(frame->width && frame->height, "the frame is %u x %u", frame->width, frame->height);
    REQUIRE(format->plane_count == 1 || (frame->width | frame->height) % 2 == 0,
            "width and height are %u and %u, and must be even in this format", frame->width, frame->height);
    bool in_arrays = frame->arrays[0].id;
    REQUIRE(!in_arrays || !frame->pitch, "pitch must be 0 in a frame of arrays");
    *native = (struct gp_egl_frame){
        .width = frame->width,
        .height = frame->height,
        .depth = 1,
        .plane_count = format->plane_count,
        .channels = format->channels,
        .kind = in_arrays ? GP_EGL_ARRAY : GP_EGL_PITCH,
        .color = format->color,
        .format = CU_AD_FORMAT_UNSIGNED_INT8,
    };
    for (unsigned i = 0; i < GPUC_MAX_PLANES; i++) {
        bool is_used = i < format->plane_count;
        REQUIRE(!!frame->arrays[i].id == (is_used && in_arrays) && !!frame->buffers[i].id == (is_used && !in_arrays),
                "this format takes %u buffers, or else as many arrays", format->plane_count);
        if (is_used)
            TRY(in_arrays ? check_array(work, frame, i, &native->planes[i])
                          : check_buffer(work, frame, i, &native->planes[i]));
    }
    native->pitch = frame->pitch;
    return GPUC_OK;
}

gpuc_status gp_frame_lend(struct gp_context *context, struct gp_borrowed_memory *borrowed,
                          const struct gp_egl_frame *native, gpuc_frame *frame)
{
    *frame = (gpuc_frame){
        .width = native->width, .height = native->height, .pitch = native->kind == GP_EGL_PITCH ? native->pitch : 0};
    /* A frame that is presented under either of these two names is acquired under the other. */
    unsigned color = native->color == GP_EGL_YVU420_SEMIPLANAR ? GP_EGL_YUV420_SEMIPLANAR : native->color;
    while (frame->format < GP_COUNT(formats) && formats[frame->format].color != color)
        frame->format++;
    CHECK(frame->format < GP_COUNT(formats) && native->format == CU_AD_FORMAT_UNSIGNED_INT8 &&
              native->plane_count == formats[frame->format].plane_count,
          GPUC_ERROR_NOT_SUPPORTED,
          "the frame has CUeglColorFormat %#x and CUarray_format %#x, which is no gpuc_frame_format", native->color,
          native->format);
    for (unsigned i = 0; i < native->plane_count; i++) {
        size_t rows = plane_of(frame, i).height;
        TRY(native->kind == GP_EGL_ARRAY
                ? gp_lend_array(context, borrowed, native->planes[i], NULL, NULL, false, &frame->arrays[i])
                : gp_lend_buffer(context, borrowed, (uintptr_t)native->planes[i], frame->pitch * rows, frame->pitch,
                                 rows, false, &frame->buffers[i]));
    }
    return GPUC_OK;
}

void gp_frame_take_back(gpuc_frame *frame)
{
    for (int i = 0; i < GPUC_MAX_PLANES; i++) {
        gp_handle_destroy(frame->buffers[i].id, GP_BUFFER);
        gp_handle_destroy(frame->arrays[i].id, GP_ARRAY);
    }
    *frame = (gpuc_frame){0};
}
