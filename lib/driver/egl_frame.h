/* CUeglFrame and its constants. cudaEGL.h would need EGL's headers to build; tests/graphics/egl.c compares the two. */
#pragma once

#include <cuda.h>

enum { GP_EGL_ARRAY = 0, GP_EGL_PITCH = 1 };
enum {
    GP_EGL_ARGB = 0x06,
    GP_EGL_ABGR = 0x0e,
    GP_EGL_A = 0x10,
    GP_EGL_YUV420_SEMIPLANAR = 0x01,
    GP_EGL_YVU420_SEMIPLANAR = 0x15
};

struct gp_egl_frame {
    void *planes[3]; /* arrays or addresses */
    unsigned width, height, depth, pitch, plane_count, channels;
    unsigned kind, color;
    CUarray_format format;
};
