/* An OpenGL context with no window, for the example and the tests. Nothing here is libgpuc's. */
#pragma once

#define EGL_EGLEXT_PROTOTYPES
#define EGL_NO_X11
#define GL_GLEXT_PROTOTYPES
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/gl.h>
#include <stdbool.h>
#include <stddef.h>

#define EGL_EXTENSION(name) ((__typeof__(&(name)))eglGetProcAddress(#name))

struct opengl {
    EGLDisplay display;
    EGLContext context;
};

static inline bool opengl_make_current(const struct opengl *gl, bool current)
{
    return eglMakeCurrent(gl->display, EGL_NO_SURFACE, EGL_NO_SURFACE, current ? gl->context : EGL_NO_CONTEXT);
}

/* Makes a context current on the first of NVIDIA's devices. False if there is none. */
static inline bool opengl_open(struct opengl *gl)
{
    EGLDeviceEXT devices[16];
    EGLint count = 0;
    if (EGL_EXTENSION(eglQueryDevicesEXT))
        EGL_EXTENSION(eglQueryDevicesEXT)(16, devices, &count);
    for (EGLint i = 0; i < count; i++) {
        if (!EGL_EXTENSION(eglQueryDeviceAttribEXT)(devices[i], EGL_CUDA_DEVICE_NV, &(EGLAttrib){0}))
            continue;
        gl->display = eglGetPlatformDisplay(EGL_PLATFORM_DEVICE_EXT, devices[i], NULL);
        return eglInitialize(gl->display, NULL, NULL) && eglBindAPI(EGL_OPENGL_API) &&
               (gl->context = eglCreateContext(gl->display, EGL_NO_CONFIG_KHR, EGL_NO_CONTEXT, NULL)) &&
               opengl_make_current(gl, true);
    }
    return false;
}
