/* Sharing with a real OpenGL context. */
#include "opengl.h"
#include "support/gpu.h"

enum { WIDTH = 50, HEIGHT = 20, SIZE = 4 * WIDTH * HEIGHT };

#define WITH_FLAGS(bits) GPUC_DESC(gpuc_graphics_desc, .flags = (bits))

static struct opengl gl;

const char *reason_to_skip(void)
{
    return raw_load() && sim ? "needs a card" : NULL;
}

static void open_opengl(void)
{
    int device;
    MUST(gl.context ? opengl_make_current(&gl, true) : opengl_open(&gl));
    OK(gpuc_device_find_gl(&device));
    assert_int_equal(device, 0);
}

static GLuint new_buffer(uint64_t seed)
{
    GLuint name;
    char data[SIZE];
    make_pattern(data, SIZE, seed);
    glCreateBuffers(1, &name);
    glNamedBufferData(name, SIZE, data, GL_DYNAMIC_DRAW);
    return name;
}

static GLuint new_texture(void)
{
    GLuint name;
    glCreateTextures(GL_TEXTURE_2D, 1, &name);
    glTextureStorage2D(name, 1, GL_R32UI, WIDTH, HEIGHT);
    return name;
}

TEST(each_side_reads_what_the_other_wrote_with_no_wait_but_the_maps)
{
    open_opengl();
    gpuc_kernel copy = kernel_named("texel", "texel_copy"), store = kernel_named("probe", "probe_store_late");
    GLuint buffer_name = new_buffer(0), texture_name = new_texture();
    GET(graphics, shared_buffer, gpuc_graphics_register_gl_buffer, context, buffer_name, NULL);
    GET(graphics, shared_texture, gpuc_graphics_register_gl_image, context, texture_name, GL_TEXTURE_2D,
        WITH_FLAGS(GPUC_GRAPHICS_SURFACE));
    NEW(array, between, context, WORDS(.width = WIDTH, .height = HEIGHT));
    NEW(texture, texture, between, NULL);
    gpuc_surface surface = {0};
    gpuc_array array, first = {0};
    for (uint32_t frame = 1; frame <= 5; frame++) {
        uint32_t data[WIDTH * HEIGHT], word = 0;
        gpuc_buffer buffer;
        make_pattern(data, SIZE, frame);
        glNamedBufferSubData(buffer_name, 0, SIZE, data);
        OK(gpuc_graphics_map_buffer(stream, shared_buffer, &buffer));
        OK(gpuc_graphics_map_array(stream, shared_texture, &array));
        if (frame == 1)
            OK(gpuc_surface_create(first = array, &surface));
        assert_int_equal(array.id, first.id);
        OK(gpuc_array_copy_from_buffer(stream, between, buffer, NULL));
        OK(gpuc_launch(stream, copy, SHAPE(.grid = {HEIGHT}, .block = {WIDTH}),
                       GPUC_ARGS(gpuc_arg_surface(surface), gpuc_arg_texture(texture), LATE)));
        OK(gpuc_graphics_unmap(stream, shared_texture));
        OK(gpuc_batch_begin(stream));
        OK(gpuc_launch(stream, store, ONE_THREAD,
                       GPUC_ARGS(gpuc_arg_buffer_at(buffer, SIZE - 4), gpuc_arg_u32(frame), LATE)));
        OK(gpuc_graphics_unmap(stream, shared_buffer));

        memset(data, 0, SIZE);
        glGetTextureImage(texture_name, 0, GL_RED_INTEGER, GL_UNSIGNED_INT, SIZE, data);
        glGetNamedBufferSubData(buffer_name, SIZE - 4, 4, &word);
        OK(gpuc_batch_end(stream));
        MUST(glGetError() == GL_NO_ERROR && has_pattern(data, SIZE, frame) && word == frame);
    }
    OK(gpuc_graphics_destroy(shared_texture));
    OK(gpuc_surface_destroy(surface));
}

TEST(every_target_maps_as_an_array_of_its_shape)
{
    open_opengl();
    const struct { /* NOLINT(clang-analyzer-optin.performance.Padding) */
        GLenum target;
        gpuc_array_desc shape;
        int slices;
    } cases[] = {
        {GL_TEXTURE_2D, {.levels = 4}, 1},
        {GL_TEXTURE_RECTANGLE, {.levels = 1}, 1},
        {GL_TEXTURE_3D, {.depth = 3, .levels = 1}, 3},
        {GL_TEXTURE_2D_ARRAY, {.layers = 5, .levels = 1}, 5},
        {GL_TEXTURE_CUBE_MAP, {.flags = GPUC_ARRAY_CUBE, .levels = 1}, 6},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        GLuint name;
        const gpuc_array_desc *wanted = &cases[i].shape;
        glCreateTextures(cases[i].target, 1, &name);
        if (wanted->depth || wanted->layers)
            glTextureStorage3D(name, 1, GL_RGBA8, 8, 8, cases[i].slices);
        else
            glTextureStorage2D(name, (GLsizei)wanted->levels, GL_RGBA8, 8, 8);
        GET(graphics, graphics, gpuc_graphics_register_gl_image, context, name, cases[i].target, NULL);
        gpuc_array array;
        gpuc_array_desc shape = {.struct_size = sizeof shape};
        OK(gpuc_graphics_map_array(stream, graphics, &array));
        OK(gpuc_array_get_desc(array, &shape));
        MUST(shape.type == GPUC_TYPE_U8 && shape.channels == 4 && shape.width == 8 && shape.height == 8);
        MUST(shape.depth == wanted->depth && shape.layers == wanted->layers && shape.levels == wanted->levels &&
             (shape.flags & GPUC_ARRAY_CUBE) == wanted->flags);
        uint32_t last = shape.levels - 1, size = 4 * (8 >> last) * (8 >> last) * cases[i].slices;
        GET(array, level, gpuc_array_create_from_level, array, last);
        put_array_pattern(level, size, i);
        OK(gpuc_graphics_unmap(stream, graphics));
        char *data = scratch(size);
        glGetTextureImage(name, (GLint)last, GL_RGBA, GL_UNSIGNED_BYTE, (GLsizei)size, data);
        MUST(glGetError() == GL_NO_ERROR && has_pattern(data, size, i));
    }

    GLuint renderbuffer, framebuffer;
    gpuc_array array;
    float seen[2];
    glCreateRenderbuffers(1, &renderbuffer);
    glNamedRenderbufferStorage(renderbuffer, GL_R32F, 2, 1);
    glCreateFramebuffers(1, &framebuffer);
    glNamedFramebufferRenderbuffer(framebuffer, GL_COLOR_ATTACHMENT0, GL_RENDERBUFFER, renderbuffer);
    GET(graphics, rendered, gpuc_graphics_register_gl_image, context, renderbuffer, GL_RENDERBUFFER,
        WITH_FLAGS(GPUC_GRAPHICS_READ_ONLY));
    glClearNamedFramebufferfv(framebuffer, GL_COLOR, 0, (float[4]){0.25F});
    OK(gpuc_graphics_map_array(stream, rendered, &array));
    FAILS(NOT_PERMITTED, "read-only", gpuc_array_write(stream, array, seen, sizeof seen, NULL));
    OK(gpuc_array_read(stream, array, seen, sizeof seen, NULL));
    OK(gpuc_stream_sync(stream));
    MUST(seen[0] == 0.25F && seen[1] == 0.25F);
}

TEST(nothing_made_of_it_can_be_used_while_it_is_unmapped)
{
    open_opengl();
    gpuc_kernel paint = kernel_named("pattern", "pattern_paint"), step = kernel_named("chain", "chain_step");
    GET(graphics, shared_buffer, gpuc_graphics_register_gl_buffer, context, new_buffer(1), NULL);
    GET(graphics, shared_texture, gpuc_graphics_register_gl_image, context, new_texture(), GL_TEXTURE_2D,
        WITH_FLAGS(GPUC_GRAPHICS_SURFACE));
    gpuc_buffer buffer;
    gpuc_array array;
    OK(gpuc_graphics_map_buffer(stream, shared_buffer, &buffer));
    OK(gpuc_graphics_map_array(stream, shared_texture, &array));
    expect_pattern(buffer, 0, SIZE, 1);
    FAILS(INVALID_ARGUMENT, "goes with its owner", gpuc_buffer_destroy(buffer));
    FAILS(INVALID_ARGUMENT, "goes with its owner", gpuc_array_destroy(array));
    GET(buffer, slice, gpuc_buffer_slice, buffer, 4, 4);
    NEW(surface, surface, array);
    gpuc_arg args[] = {gpuc_arg_surface(surface), gpuc_arg_u32(1), gpuc_arg_u32(1), gpuc_arg_u32(1)};
    NEW(graph, graph, context, NULL);
    NODE(node, launch, graph, NULL, 0, paint, ONE_THREAD, args, 4);
    NEW(exec, exec, graph, NULL);
    run_exec(exec);

    OK(gpuc_graphics_unmap(stream, shared_texture));
    OK(gpuc_graphics_destroy(shared_buffer));
    FAILS(INVALID_STATE, "is back with OpenGL", gpuc_launch(stream, paint, ONE_THREAD, args, 4));
    FAILS(INVALID_STATE, "is back with OpenGL", gpuc_exec_launch(stream, exec));
    FAILS(INVALID_STATE, "is back with OpenGL", gpuc_array_copy_to_buffer(stream, slice, array, BOX(.width = 4)));
    FAILS(INVALID_STATE, "is back with OpenGL", gpuc_buffer_fill(stream, slice, 0, 4, "", 1));
    FAILS(INVALID_STATE, "is back with OpenGL", gpuc_launch(stream, step, STEP_ARGS(slice, 1)));
    FAILS(INVALID_HANDLE, "destroyed", gpuc_buffer_fill(stream, buffer, 0, 4, "", 1));
    OK(gpuc_graphics_map_array(stream, shared_texture, &array));
    run_exec(exec);
}

TEST(mistakes_are_named)
{
    open_opengl();
    gpuc_graphics other;
    gpuc_buffer buffer;
    gpuc_array array;
    GLuint name = new_buffer(1);
    FAILS(INVALID_ARGUMENT, "no buffer 9999", gpuc_graphics_register_gl_buffer(context, 9999, NULL, &other));
    FAILS(INVALID_ARGUMENT, "no image 9999",
          gpuc_graphics_register_gl_image(context, 9999, GL_TEXTURE_2D, NULL, &other));
    FAILS(INVALID_ARGUMENT, "of target 0x5", gpuc_graphics_register_gl_image(context, new_texture(), 5, NULL, &other));
    FAILS(INVALID_ARGUMENT, "are for OpenGL's images",
          gpuc_graphics_register_gl_buffer(context, name, WITH_FLAGS(GPUC_GRAPHICS_SURFACE), &other));
    while (glGetError())
        continue;
    GET(graphics, graphics, gpuc_graphics_register_gl_buffer, context, name, WITH_FLAGS(GPUC_GRAPHICS_READ_ONLY));
    FAILS(INVALID_STATE, "not mapped", gpuc_graphics_unmap(stream, graphics));
    FAILS(INVALID_ARGUMENT, "use gpuc_graphics_map_buffer()", gpuc_graphics_map_array(stream, graphics, &array));
    OK(gpuc_capture_begin(stream));
    FAILS(CAPTURE, "map a graphics resource", gpuc_graphics_map_buffer(stream, graphics, &buffer));
    GET(graph, graph, gpuc_capture_end, stream);

    MUST(opengl_make_current(&gl, false));
    FAILS(INVALID_STATE, "no OpenGL context", gpuc_graphics_map_buffer(stream, graphics, &buffer));
    FAILS(INVALID_STATE, "no OpenGL context", gpuc_graphics_register_gl_buffer(context, name, NULL, &other));
    MUST(opengl_make_current(&gl, true));
    OK(gpuc_graphics_map_buffer(stream, graphics, &buffer));
    FAILS(NOT_PERMITTED, "read-only", gpuc_buffer_fill(stream, buffer, 0, 4, "", 1));
    FAILS(INVALID_STATE, "mapped already", gpuc_graphics_map_buffer(stream, graphics, &buffer));
}
