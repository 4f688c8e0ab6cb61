/* EGL images, and both ends of an EGL stream. */
#include "driver/egl_frame.h"
#include "opengl.h"
#include "support/gpu.h"

#include <cudaEGL.h>

#define SAME_PLACE(ours, theirs) (offsetof(struct gp_egl_frame, ours) == offsetof(CUeglFrame, theirs))
_Static_assert(sizeof(struct gp_egl_frame) == sizeof(CUeglFrame) && SAME_PLACE(width, width) &&
                   SAME_PLACE(height, height) && SAME_PLACE(depth, depth) && SAME_PLACE(pitch, pitch) &&
                   SAME_PLACE(plane_count, planeCount) && SAME_PLACE(channels, numChannels) &&
                   SAME_PLACE(kind, frameType) && SAME_PLACE(color, eglColorFormat) && SAME_PLACE(format, cuFormat),
               "the library's copy of CUeglFrame");
_Static_assert((int)GP_EGL_ARRAY == CU_EGL_FRAME_TYPE_ARRAY && (int)GP_EGL_PITCH == CU_EGL_FRAME_TYPE_PITCH &&
                   (int)GP_EGL_ARGB == CU_EGL_COLOR_FORMAT_ARGB && (int)GP_EGL_ABGR == CU_EGL_COLOR_FORMAT_ABGR &&
                   (int)GP_EGL_A == CU_EGL_COLOR_FORMAT_A &&
                   (int)GP_EGL_YUV420_SEMIPLANAR == CU_EGL_COLOR_FORMAT_YUV420_SEMIPLANAR &&
                   (int)GP_EGL_YVU420_SEMIPLANAR == CU_EGL_COLOR_FORMAT_YVU420_SEMIPLANAR,
               "the library's copy of its constants");

enum { WIDTH = 256, HEIGHT = 64 };

static struct opengl gl;
static gpuc_egl_stream producer, consumer;
static gpuc_stream reader;

const char *reason_to_skip(void)
{
    return raw_load() && sim ? "needs a card" : NULL;
}

static gpuc_status destroy_native(uint64_t native)
{
    EGL_EXTENSION(eglDestroyStreamKHR)(gl.display, (EGLStreamKHR)native); /* NOLINT(performance-no-int-to-ptr) */
    return GPUC_OK;
}

static EGLStreamKHR new_native(void)
{
    MUST(gl.context || opengl_open(&gl));
    EGLStreamKHR native = EGL_EXTENSION(eglCreateStreamKHR)(
        gl.display, (EGLint[]){EGL_STREAM_FIFO_LENGTH_KHR, 4, EGL_SUPPORT_REUSE_NV, EGL_FALSE, EGL_NONE});
    MUST(native);
    later_destroy((uintptr_t)native, destroy_native);
    return native;
}

static void connect_both(void)
{
    EGLStreamKHR native = new_native();
    NEW(stream, own, context, NULL);
    GET(egl_stream, in, gpuc_egl_stream_connect_consumer, own, native);
    GET(egl_stream, out, gpuc_egl_stream_connect_producer, stream, native, WIDTH, HEIGHT);
    reader = own;
    consumer = in;
    producer = out;
}

static gpuc_array_desc plane_of(uint32_t format, int plane)
{
    return *ARRAY(.flags = GPUC_ARRAY_SURFACE, .type = GPUC_TYPE_U8,
                  .channels = format <= GPUC_FRAME_BGRA ? 4 : 1 + plane, .width = WIDTH >> plane,
                  .height = HEIGHT >> plane);
}

static gpuc_frame new_frame(uint32_t format, bool in_arrays)
{
    gpuc_frame frame = {.struct_size = sizeof frame, .format = format, .width = WIDTH, .height = HEIGHT};
    for (int i = 0; i < 1 + (format == GPUC_FRAME_NV12); i++) {
        gpuc_array_desc plane = plane_of(format, i);
        if (in_arrays) {
            NEW(array, array, context, &plane);
            frame.arrays[i] = array;
        } else {
            GET(buffer, buffer, gpuc_buffer_create_pitched, context, plane.width * plane.channels, plane.height, 1,
                NULL);
            frame.buffers[i] = buffer;
        }
    }
    return frame;
}

/* Copies each plane of the frame from its half of the buffer, or to it. */
static void move_planes(gpuc_stream on, const gpuc_frame *frame, gpuc_buffer buffer, bool to_frame)
{
    for (int i = 0; i < 1 + (frame->format == GPUC_FRAME_NV12); i++) {
        gpuc_array_desc plane = plane_of(frame->format, i);
        gpuc_box_desc box = *BOX(.width = plane.width * plane.channels, .height = plane.height);
        (to_frame ? &box.from : &box.to)->y = i * HEIGHT;
        if (frame->arrays[i].id)
            OK(to_frame ? gpuc_array_copy_from_buffer(on, frame->arrays[i], buffer, &box)
                        : gpuc_array_copy_to_buffer(on, buffer, frame->arrays[i], &box));
        else
            OK(gpuc_buffer_copy_box(on, to_frame ? frame->buffers[i] : buffer, to_frame ? buffer : frame->buffers[i],
                                    &box));
    }
}

TEST(frames_of_every_format_go_round_in_buffers_and_in_arrays)
{
    NEW(buffer, source, context, 4 * WIDTH * HEIGHT, NULL);
    NEW(buffer, sink, context, 4 * WIDTH * HEIGHT, NULL);
    gpuc_kernel dawdle = kernel_named("probe", "probe_store_late");
    gpuc_buffer word = new_zero();
    for (uint32_t way = 0; way < 8; way++) {
        uint32_t format = way / 2;
        size_t size = WIDTH * HEIGHT * (size_t[]){8, 8, 2, 3}[format] / 2;
        connect_both();
        gpuc_frame frames[] = {new_frame(format, way % 2), new_frame(format, way % 2)},
                   got = {.struct_size = sizeof got};
        for (int round = 0; round < 6; round++) {
            if (round >= 2) {
                OK(gpuc_egl_stream_reclaim(producer, PATIENCE_MS, &got));
                MUST(got.buffers[0].id == frames[round % 2].buffers[0].id &&
                     got.arrays[0].id == frames[round % 2].arrays[0].id);
            }
            put_pattern(source, 0, size, round);
            OK(gpuc_launch(stream, dawdle, ONE_THREAD,
                           GPUC_ARGS(gpuc_arg_buffer(word), gpuc_arg_u32(1), gpuc_arg_i64(4000000))));
            move_planes(stream, &frames[round % 2], source, true);
            OK(gpuc_egl_stream_present(producer, &frames[round % 2]));
            OK(gpuc_egl_stream_acquire(consumer, PATIENCE_MS, &got));
            MUST(got.format == format && got.width == WIDTH && got.height == HEIGHT && !!got.arrays[0].id == way % 2);
            FAILS(INVALID_ARGUMENT, "lent by a graphics API", gpuc_egl_stream_present(producer, &got));
            move_planes(reader, &got, sink, false);
            OK(gpuc_egl_stream_release(consumer));
            OK(gpuc_stream_sync(reader));
            expect_pattern(sink, 0, size, round);
        }
        OK(gpuc_egl_stream_destroy(producer));
        OK(gpuc_egl_stream_destroy(consumer));
    }
}

TEST(no_frame_is_a_timeout_and_a_lost_peer_is_told)
{
    for (int producer_goes = 0; producer_goes < 2; producer_goes++) {
        connect_both();
        gpuc_frame frame = new_frame(GPUC_FRAME_RGBA, false), got = {.struct_size = sizeof got}, back = got;
        FAILS(TIMEOUT, "passed no frame", gpuc_egl_stream_acquire(consumer, 5, &got));
        FAILS(INVALID_STATE, "no frame is with the consumer", gpuc_egl_stream_reclaim(producer, 0, &back));
        OK(gpuc_egl_stream_present(producer, &frame));
        FAILS(INVALID_STATE, "reclaim it first", gpuc_egl_stream_present(producer, &frame));
        OK(gpuc_buffer_destroy(frame.buffers[0]));
        OK(gpuc_egl_stream_acquire(consumer, GPUC_FOREVER, &got));
        FAILS(INVALID_STATE, "release it first", gpuc_egl_stream_acquire(consumer, 0, &back));
        FAILS(TIMEOUT, "passed no frame", gpuc_egl_stream_reclaim(producer, 5, &back));
        GET(buffer, slice, gpuc_buffer_slice, got.buffers[0], 0, 4);
        OK(gpuc_egl_stream_release(consumer));
        FAILS(INVALID_HANDLE, "destroyed", gpuc_buffer_fill(reader, got.buffers[0], 0, 4, "", 1));
        FAILS(INVALID_STATE, "is back with", gpuc_buffer_fill(reader, slice, 0, 4, "", 1));
        FAILS(TIMEOUT, "passed no frame", gpuc_egl_stream_acquire(consumer, 0, &got));
        MUST(!gpuc_must_restart());

        frame = new_frame(GPUC_FRAME_RGBA, false);
        OK(gpuc_egl_stream_destroy(producer_goes ? producer : consumer));
        FAILS(PEER_GONE, "has disconnected",
              producer_goes ? gpuc_egl_stream_acquire(consumer, PATIENCE_MS, &got)
                            : gpuc_egl_stream_present(producer, &frame));
    }
}

TEST(a_wrong_end_or_frame_is_refused)
{
    gpuc_egl_stream early;
    FAILS(INVALID_STATE, "must have a consumer",
          gpuc_egl_stream_connect_producer(stream, new_native(), WIDTH, HEIGHT, &early));
    connect_both();
    gpuc_frame frame = new_frame(GPUC_FRAME_ALPHA, false), arrays = new_frame(GPUC_FRAME_ALPHA, true);
    FAILS(INVALID_ARGUMENT, "for the producer's end", gpuc_egl_stream_present(consumer, &frame));
    FAILS(INVALID_STATE, "no frame is held", gpuc_egl_stream_release(consumer));
    frame.format = GPUC_FRAME_NV12;
    FAILS(INVALID_ARGUMENT, "takes 2 buffers", gpuc_egl_stream_present(producer, &frame));
    frame.format = arrays.format = GPUC_FRAME_RGBA;
    FAILS(INVALID_ARGUMENT, "at least the width's 1024 bytes", gpuc_egl_stream_present(producer, &frame));
    FAILS(INVALID_ARGUMENT, "with 4 channels", gpuc_egl_stream_present(producer, &arrays));
    frame.format = GPUC_FRAME_ALPHA;
    frame.height *= 2;
    FAILS(OUT_OF_BOUNDS, "frame's buffer", gpuc_egl_stream_present(producer, &frame));
}

TEST(each_map_of_an_egl_image_shows_what_opengl_has_written)
{
    MUST(gl.context || opengl_open(&gl));
    GLuint name;
    glCreateTextures(GL_TEXTURE_2D, 1, &name);
    glTextureStorage2D(name, 1, GL_RGBA8, WIDTH, HEIGHT);
    EGLImage image = eglCreateImage(gl.display, gl.context, EGL_GL_TEXTURE_2D,
                                    (EGLClientBuffer)(uintptr_t)name, // NOLINT(performance-no-int-to-ptr)
                                    NULL);                            /* NOLINT(performance-no-int-to-ptr) */
    MUST(image);
    GET(graphics, graphics, gpuc_graphics_register_egl_image, context, image, NULL);
    char *data = scratch(4 * WIDTH * HEIGHT);
    for (int frame = 0; frame < 3; frame++) {
        gpuc_array array;
        make_pattern(data, 4 * WIDTH * HEIGHT, frame);
        glTextureSubImage2D(name, 0, 0, 0, WIDTH, HEIGHT, GL_RGBA, GL_UNSIGNED_BYTE, data);
        glFinish();
        OK(gpuc_graphics_map_array(stream, graphics, &array));
        expect_array_pattern(array, 4 * WIDTH * HEIGHT, frame);
        FAILS(NOT_PERMITTED, "read-only", gpuc_array_write(stream, array, data, 4 * WIDTH * HEIGHT, NULL));
        OK(gpuc_graphics_unmap(stream, graphics));
    }
    OK(gpuc_graphics_destroy(graphics));
    MUST(eglDestroyImage(gl.display, image));
}
