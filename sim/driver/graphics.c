/* There is no OpenGL or EGL here, only the calls. Any name is a buffer of 64 bytes, or an image of 4 x 4 RGBA. */
#include "graphics.h"

#include "array.h"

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
