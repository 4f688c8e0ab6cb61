/* Texture and surface objects. */
#include "runtime.h"

#include <stddef.h>

/* What a view has in both major releases, and in the driver. */
enum { VIEW_SIZE = offsetof(CUDA_RESOURCE_VIEW_DESC, reserved) };

/* Also gives the format of its elements. */
static cudaError_t describe_resource(const struct cudaResourceDesc *from, CUDA_RESOURCE_DESC *to,
                                     struct cudaChannelFormatDesc *format)
{
    TRY(rt_enter());
    VALID(from);
    memset(to, 0, sizeof *to);
    to->resType = (CUresourcetype)from->resType;
    cudaArray_t level;
    switch (from->resType) {
    case cudaResourceTypeArray:
        to->res.array.hArray = (CUarray)from->res.array.array;
        return cudaGetChannelDesc(format, from->res.array.array);
    case cudaResourceTypeMipmappedArray:
        to->res.mipmap.hMipmappedArray = (CUmipmappedArray)from->res.mipmap.mipmap;
        TRY(cudaGetMipmappedArrayLevel(&level, from->res.mipmap.mipmap, 0));
        return cudaGetChannelDesc(format, level);
    case cudaResourceTypeLinear:
        to->res.linear.devPtr = rt_address(from->res.linear.devPtr);
        to->res.linear.sizeInBytes = from->res.linear.sizeInBytes;
        *format = from->res.linear.desc;
        return rt_format(format, &to->res.linear.format, &to->res.linear.numChannels);
    case cudaResourceTypePitch2D:
        to->res.pitch2D.devPtr = rt_address(from->res.pitch2D.devPtr);
        to->res.pitch2D.width = from->res.pitch2D.width;
        to->res.pitch2D.height = from->res.pitch2D.height;
        to->res.pitch2D.pitchInBytes = from->res.pitch2D.pitchInBytes;
        *format = from->res.pitch2D.desc;
        return rt_format(format, &to->res.pitch2D.format, &to->res.pitch2D.numChannels);
    default:
        return rt_status(cudaErrorInvalidValue);
    }
}

static cudaError_t give_resource(CUresult (*get)(CUDA_RESOURCE_DESC *, unsigned long long), unsigned long long object,
                                 struct cudaResourceDesc *to)
{
    CUDA_RESOURCE_DESC from;
    TRY(rt_enter());
    VALID(to);
    TRY(get(&from, object));
    memset(to, 0, BY_MAJOR(64, 144));
    to->resType = (enum cudaResourceType)from.resType;
    switch (from.resType) {
    case CU_RESOURCE_TYPE_ARRAY:
        to->res.array.array = (cudaArray_t)from.res.array.hArray;
        return cudaSuccess;
    case CU_RESOURCE_TYPE_MIPMAPPED_ARRAY:
        to->res.mipmap.mipmap = (cudaMipmappedArray_t)from.res.mipmap.hMipmappedArray;
        return cudaSuccess;
    case CU_RESOURCE_TYPE_LINEAR:
        to->res.linear.devPtr = rt_pointer(from.res.linear.devPtr);
        to->res.linear.sizeInBytes = from.res.linear.sizeInBytes;
        return rt_channel_desc(from.res.linear.format, from.res.linear.numChannels, &to->res.linear.desc);
    default:
        to->res.pitch2D.devPtr = rt_pointer(from.res.pitch2D.devPtr);
        to->res.pitch2D.width = from.res.pitch2D.width;
        to->res.pitch2D.height = from.res.pitch2D.height;
        to->res.pitch2D.pitchInBytes = from.res.pitch2D.pitchInBytes;
        return rt_channel_desc(from.res.pitch2D.format, from.res.pitch2D.numChannels, &to->res.pitch2D.desc);
    }
}

static bool is_integer(struct cudaChannelFormatDesc format)
{
    return format.f == cudaChannelFormatKindSigned || format.f == cudaChannelFormatKindUnsigned;
}

cudaError_t cudaCreateTextureObject(cudaTextureObject_t *texture, const struct cudaResourceDesc *resource,
                                    const struct cudaTextureDesc *desc, const struct cudaResourceViewDesc *view)
{
    CUDA_RESOURCE_DESC described;
    struct cudaChannelFormatDesc format;
    VALID(texture && desc);
    TRY(describe_resource(resource, &described, &format));
    bool gives_integers = is_integer(format) && desc->readMode == cudaReadModeElementType;
    CHECK(!gives_integers || desc->filterMode != cudaFilterModeLinear, cudaErrorInvalidFilterSetting);
    CHECK(desc->readMode != cudaReadModeNormalizedFloat || (format.f != cudaChannelFormatKindFloat && format.x <= 16),
          cudaErrorInvalidNormSetting);
    CUDA_TEXTURE_DESC sampler = {
        .filterMode = (CUfilter_mode)desc->filterMode,
        .flags = (gives_integers ? CU_TRSF_READ_AS_INTEGER : 0) |
                 (desc->normalizedCoords ? CU_TRSF_NORMALIZED_COORDINATES : 0) | (desc->sRGB ? CU_TRSF_SRGB : 0) |
                 (desc->disableTrilinearOptimization ? CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION : 0) |
                 (desc->seamlessCubemap ? CU_TRSF_SEAMLESS_CUBEMAP : 0),
        .maxAnisotropy = desc->maxAnisotropy,
        .mipmapFilterMode = (CUfilter_mode)desc->mipmapFilterMode,
        .mipmapLevelBias = desc->mipmapLevelBias,
        .minMipmapLevelClamp = desc->minMipmapLevelClamp,
        .maxMipmapLevelClamp = desc->maxMipmapLevelClamp,
    };
    memcpy(sampler.addressMode, desc->addressMode, sizeof sampler.addressMode);
    memcpy(sampler.borderColor, desc->borderColor, sizeof sampler.borderColor);
    CUDA_RESOURCE_VIEW_DESC padded = {0};
    if (view)
        memcpy(&padded, view, VIEW_SIZE);
    return rt_status(cuTexObjectCreate(texture, &described, &sampler, view ? &padded : NULL));
}

cudaError_t cudaGetTextureObjectTextureDesc(struct cudaTextureDesc *desc, cudaTextureObject_t texture)
{
    union {
        struct cudaResourceDesc desc;
        char room[144];
    } resource;
    struct cudaChannelFormatDesc format;
    CUDA_TEXTURE_DESC sampler;
    VALID(desc);
    TRY(cudaGetTextureObjectResourceDesc(&resource.desc, texture));
    TRY(describe_resource(&resource.desc, &(CUDA_RESOURCE_DESC){0}, &format));
    TRY(cuTexObjectGetTextureDesc(&sampler, texture));
    bool is_normalized = is_integer(format) && !(sampler.flags & CU_TRSF_READ_AS_INTEGER);
    *desc = (struct cudaTextureDesc){
        .filterMode = (enum cudaTextureFilterMode)sampler.filterMode,
        .readMode = is_normalized ? cudaReadModeNormalizedFloat : cudaReadModeElementType,
        .sRGB = !!(sampler.flags & CU_TRSF_SRGB),
        .normalizedCoords = !!(sampler.flags & CU_TRSF_NORMALIZED_COORDINATES),
        .maxAnisotropy = sampler.maxAnisotropy,
        .mipmapFilterMode = (enum cudaTextureFilterMode)sampler.mipmapFilterMode,
        .mipmapLevelBias = sampler.mipmapLevelBias,
        .minMipmapLevelClamp = sampler.minMipmapLevelClamp,
        .maxMipmapLevelClamp = sampler.maxMipmapLevelClamp,
        .disableTrilinearOptimization = !!(sampler.flags & CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION),
        .seamlessCubemap = !!(sampler.flags & CU_TRSF_SEAMLESS_CUBEMAP),
    };
    memcpy(desc->addressMode, sampler.addressMode, sizeof sampler.addressMode);
    memcpy(desc->borderColor, sampler.borderColor, sizeof sampler.borderColor);
    return cudaSuccess;
}

cudaError_t cudaGetTextureObjectResourceDesc(struct cudaResourceDesc *resource, cudaTextureObject_t texture)
{
    return give_resource(cuTexObjectGetResourceDesc, texture, resource);
}

cudaError_t cudaGetSurfaceObjectResourceDesc(struct cudaResourceDesc *resource, cudaSurfaceObject_t surface)
{
    return give_resource(cuSurfObjectGetResourceDesc, surface, resource);
}

cudaError_t cudaCreateSurfaceObject(cudaSurfaceObject_t *surface, const struct cudaResourceDesc *resource)
{
    CUDA_RESOURCE_DESC described;
    VALID(surface);
    TRY(describe_resource(resource, &described, &(struct cudaChannelFormatDesc){0}));
    return rt_status(cuSurfObjectCreate(surface, &described));
}

/* clang-format off */
FORWARD(cudaDestroyTextureObject, (cudaTextureObject_t texture), texture ? cuTexObjectDestroy(texture) : CUDA_SUCCESS)
FORWARD(cudaDestroySurfaceObject, (cudaSurfaceObject_t surface), surface ? cuSurfObjectDestroy(surface) : CUDA_SUCCESS)
/* clang-format on */
