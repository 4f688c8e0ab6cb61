/*
 * There is no OpenGL or EGL here, only the order of calls. Any name is a buffer of 64 bytes, or an image of 4 x 4 RGBA.
 * Any pointer is an EGL stream with room for one frame, and there is one such stream at a time.
 */
#include "array.h"
#include "driver/graphics_types.h"

struct CUgraphicsResource_st {
    struct object object;
    CUdeviceptr address;
    CUmipmappedArray mipmap;
    struct gp_egl_frame frame; /* of EGL's */
    bool is_mapped;
};

struct CUeglStreamConnection_st {
    struct object object;
};

static struct {
    int ends;
    enum { EMPTY, PRESENTED, HELD, RELEASED } state;
    struct gp_egl_frame frame;
} egl;

API(cuGLGetDevices, 6050, unsigned *count, CUdevice *devices, unsigned room, unsigned list)
{
    ENTER(0);
    VALID(room && list == GP_GL_DEVICE_LIST_ALL);
    *count = 1;
    *devices = 0;
    return CUDA_SUCCESS;
}

API(cuGraphicsGLRegisterBuffer, 3000, CUgraphicsResource *out, unsigned name, unsigned flags)
{
    ENTER(NEEDS_CONTEXT);
    VALID(name && flags < 3);
    CUdeviceptr address;
    TRY(sim_allocate(REGION_DEVICE, 64, &address));
    *out = sim_new(sizeof **out, sim_current());
    (*out)->address = address;
    return CUDA_SUCCESS;
}

static CUresult new_image(CUgraphicsResource *out)
{
    CUmipmappedArray mipmap;
    TRY(sim_new_mipmap(&(CUDA_ARRAY3D_DESCRIPTOR){4, 4, 0, CU_AD_FORMAT_UNSIGNED_INT8, 4, 0}, 1, -1, 0, 0, &mipmap));
    *out = sim_new(sizeof **out, sim_current());
    (*out)->mipmap = mipmap;
    return CUDA_SUCCESS;
}

API(cuGraphicsGLRegisterImage, 3000, CUgraphicsResource *out, unsigned name, unsigned target, unsigned flags)
{
    ENTER(NEEDS_CONTEXT);
    VALID(name && target && flags < 16);
    return new_image(out);
}

API(cuGraphicsEGLRegisterImage, 7000, CUgraphicsResource *out, void *image, unsigned flags)
{
    ENTER(NEEDS_CONTEXT);
    VALID(image && flags < 3);
    TRY(new_image(out));
    (*out)->frame = (struct gp_egl_frame){.planes = {sim_first_level((*out)->mipmap)}, .kind = GP_EGL_ARRAY};
    return CUDA_SUCCESS;
}

API(cuGraphicsUnregisterResource, 3000, CUgraphicsResource resource)
{
    ENTER(GIVES_BACK);
    TRY(sim_use(resource));
    resource->object.alive = false;
    if (resource->mipmap)
        return sim_destroy_mipmap(resource->mipmap);
    sim_remove_region(sim_region_at(resource->address));
    return CUDA_SUCCESS;
}

static CUresult set_mapped(unsigned count, CUgraphicsResource resource, CUstream stream, bool is_mapped)
{
    VALID(count == 1);
    TRY(sim_use(resource));
    TRY(sim_resolve(&stream));
    CHECK(resource->is_mapped != is_mapped, is_mapped ? CUDA_ERROR_ALREADY_MAPPED : CUDA_ERROR_NOT_MAPPED);
    resource->is_mapped = is_mapped;
    return CUDA_SUCCESS;
}

API(cuGraphicsMapResources, 3000, unsigned count, CUgraphicsResource *resources, CUstream stream)
{
    ENTER(NEEDS_CONTEXT);
    return set_mapped(count, *resources, stream, true);
}

API(cuGraphicsUnmapResources, 3000, unsigned count, CUgraphicsResource *resources, CUstream stream)
{
    ENTER(GIVES_BACK);
    return set_mapped(count, *resources, stream, false);
}

API(cuGraphicsResourceGetMappedPointer, 3020, CUdeviceptr *address, size_t *size, CUgraphicsResource resource)
{
    ENTER(NEEDS_CONTEXT);
    CHECK(resource->is_mapped && resource->address, CUDA_ERROR_NOT_MAPPED);
    *address = resource->address;
    *size = sim_region_at(*address)->size;
    return CUDA_SUCCESS;
}

API(cuGraphicsResourceGetMappedMipmappedArray, 5000, CUmipmappedArray *out, CUgraphicsResource resource)
{
    ENTER(NEEDS_CONTEXT);
    CHECK(resource->is_mapped && resource->mipmap, CUDA_ERROR_NOT_MAPPED);
    *out = resource->mipmap;
    return CUDA_SUCCESS;
}

API(cuGraphicsSubResourceGetMappedArray, 3000, CUarray *out, CUgraphicsResource resource, unsigned index,
    unsigned level)
{
    ENTER(NEEDS_CONTEXT);
    CHECK(resource->is_mapped && resource->mipmap, CUDA_ERROR_NOT_MAPPED);
    VALID(!index && !level);
    *out = sim_first_level(resource->mipmap);
    return CUDA_SUCCESS;
}

API(cuGraphicsResourceGetMappedEglFrame, 7000, struct gp_egl_frame *out, CUgraphicsResource resource, unsigned index,
    unsigned level)
{
    ENTER(NEEDS_CONTEXT);
    TRY(sim_use(resource));
    VALID(resource->frame.planes[0] && !index && !level);
    *out = resource->frame;
    return CUDA_SUCCESS;
}

/* The consumer comes first. */
static CUresult connect_end(gp_egl_connection *out, int earlier_ends)
{
    CHECK(egl.ends == earlier_ends, CUDA_ERROR_UNKNOWN);
    *out = sim_new(sizeof **out, sim_current());
    egl.ends++;
    egl.state = EMPTY;
    return CUDA_SUCCESS;
}

static CUresult disconnect_end(gp_egl_connection end)
{
    TRY(sim_use(end));
    end->object.alive = false;
    egl.ends--;
    return CUDA_SUCCESS;
}

API(cuEGLStreamConsumerConnect, 7000, gp_egl_connection *out, void *stream)
{
    ENTER(NEEDS_CONTEXT);
    VALID(stream);
    return connect_end(out, 0);
}

API(cuEGLStreamProducerConnect, 7000, gp_egl_connection *out, void *stream, int width, int height)
{
    ENTER(NEEDS_CONTEXT);
    VALID(stream && width > 0 && height > 0);
    return connect_end(out, 1);
}

API(cuEGLStreamConsumerDisconnect, 7000, gp_egl_connection *end)
{
    ENTER(GIVES_BACK);
    return disconnect_end(*end);
}

API(cuEGLStreamProducerDisconnect, 7000, gp_egl_connection *end)
{
    ENTER(GIVES_BACK);
    return disconnect_end(*end);
}

static CUresult pass_frame(gp_egl_connection end, CUstream stream, unsigned from)
{
    TRY(sim_use(end));
    TRY(sim_resolve(&stream));
    CHECK(egl.state == from, egl.ends == 2 ? CUDA_ERROR_LAUNCH_TIMEOUT : CUDA_ERROR_UNKNOWN);
    egl.state = (from + 1) % (RELEASED + 1);
    return CUDA_SUCCESS;
}

API(cuEGLStreamProducerPresentFrame, 7000, gp_egl_connection *end, struct gp_egl_frame frame, CUstream *stream)
{
    ENTER(NEEDS_CONTEXT);
    TRY(pass_frame(*end, *stream, EMPTY));
    egl.frame = frame;
    return CUDA_SUCCESS;
}

API(cuEGLStreamConsumerAcquireFrame, 7000, gp_egl_connection *end, CUgraphicsResource *out, CUstream *stream,
    unsigned microseconds)
{
    ENTER(NEEDS_CONTEXT);
    (void)microseconds;
    TRY(pass_frame(*end, *stream, PRESENTED));
    *out = sim_new(sizeof **out, sim_current());
    (*out)->frame = egl.frame;
    return CUDA_SUCCESS;
}

API(cuEGLStreamConsumerReleaseFrame, 7000, gp_egl_connection *end, CUgraphicsResource frame, CUstream *stream)
{
    ENTER(GIVES_BACK);
    TRY(sim_use(frame));
    frame->object.alive = false;
    return pass_frame(*end, *stream, HELD);
}

API(cuEGLStreamProducerReturnFrame, 7000, gp_egl_connection *end, struct gp_egl_frame *out, CUstream *stream)
{
    ENTER(NEEDS_CONTEXT);
    *out = egl.frame;
    return pass_frame(*end, *stream, RELEASED);
}
