/* The types of GP_GRAPHICS_ENTRIES. The toolkit's headers for them need those of OpenGL and EGL. */
#pragma once

#include "driver/egl_frame.h"

typedef struct CUeglStreamConnection_st *gp_egl_connection;

enum { GP_GL_DEVICE_LIST_ALL = 1 };

typedef CUresult (*PFN_cuGLGetDevices_v6050)(unsigned *count, CUdevice *devices, unsigned room, unsigned list);
typedef CUresult (*PFN_cuGraphicsGLRegisterBuffer_v3000)(CUgraphicsResource *out, unsigned name, unsigned flags);
typedef CUresult (*PFN_cuGraphicsGLRegisterImage_v3000)(CUgraphicsResource *out, unsigned name, unsigned target,
                                                        unsigned flags);
typedef CUresult (*PFN_cuGraphicsEGLRegisterImage_v7000)(CUgraphicsResource *out, void *image, unsigned flags);
typedef CUresult (*PFN_cuGraphicsResourceGetMappedEglFrame_v7000)(struct gp_egl_frame *out, CUgraphicsResource resource,
                                                                  unsigned index, unsigned level);
typedef CUresult (*PFN_cuEGLStreamConsumerConnect_v7000)(gp_egl_connection *out, void *egl_stream);
typedef CUresult (*PFN_cuEGLStreamConsumerDisconnect_v7000)(gp_egl_connection *connection);
typedef CUresult (*PFN_cuEGLStreamConsumerAcquireFrame_v7000)(gp_egl_connection *connection, CUgraphicsResource *out,
                                                              CUstream *stream, unsigned microseconds);
typedef CUresult (*PFN_cuEGLStreamConsumerReleaseFrame_v7000)(gp_egl_connection *connection, CUgraphicsResource frame,
                                                              CUstream *stream);
typedef CUresult (*PFN_cuEGLStreamProducerConnect_v7000)(gp_egl_connection *out, void *egl_stream, int width,
                                                         int height);
typedef CUresult (*PFN_cuEGLStreamProducerDisconnect_v7000)(gp_egl_connection *connection);
typedef CUresult (*PFN_cuEGLStreamProducerPresentFrame_v7000)(gp_egl_connection *connection, struct gp_egl_frame frame,
                                                              CUstream *stream);
typedef CUresult (*PFN_cuEGLStreamProducerReturnFrame_v7000)(gp_egl_connection *connection, struct gp_egl_frame *out,
                                                             CUstream *stream);
