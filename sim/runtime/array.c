/* Arrays and their formats. */
#include "missing.h"
#include "runtime.h"

/* A kind with no count of channels may have 1, 2 or 4. */
static const struct format {
    enum cudaChannelFormatKind kind;
    int bits;
    unsigned channels;
    CUarray_format format;
} formats[] = {
/* clang-format off */
#define FORMAT(kind, bits, channels, format) {cudaChannelFormatKind##kind, bits, channels, CU_AD_FORMAT_##format}
    FORMAT(Signed, 8, 0, SIGNED_INT8), FORMAT(Unsigned, 8, 0, UNSIGNED_INT8),
    FORMAT(Signed, 16, 0, SIGNED_INT16), FORMAT(Unsigned, 16, 0, UNSIGNED_INT16),
    FORMAT(Signed, 32, 0, SIGNED_INT32), FORMAT(Unsigned, 32, 0, UNSIGNED_INT32),
    FORMAT(Float, 16, 0, HALF), FORMAT(Float, 32, 0, FLOAT),
    FORMAT(NV12, 8, 3, NV12),
    FORMAT(SignedNormalized8X1, 8, 1, SNORM_INT8X1), FORMAT(UnsignedNormalized8X1, 8, 1, UNORM_INT8X1),
    FORMAT(SignedNormalized8X2, 8, 2, SNORM_INT8X2), FORMAT(UnsignedNormalized8X2, 8, 2, UNORM_INT8X2),
    FORMAT(SignedNormalized8X4, 8, 4, SNORM_INT8X4), FORMAT(UnsignedNormalized8X4, 8, 4, UNORM_INT8X4),
    FORMAT(SignedNormalized16X1, 16, 1, SNORM_INT16X1), FORMAT(UnsignedNormalized16X1, 16, 1, UNORM_INT16X1),
    FORMAT(SignedNormalized16X2, 16, 2, SNORM_INT16X2), FORMAT(UnsignedNormalized16X2, 16, 2, UNORM_INT16X2),
    FORMAT(SignedNormalized16X4, 16, 4, SNORM_INT16X4), FORMAT(UnsignedNormalized16X4, 16, 4, UNORM_INT16X4),
    /* clang-format on */
};

enum { FORMAT_COUNT = sizeof formats / sizeof *formats };

static cudaError_t refuse_format(void)
{
    static atomic_flag is_reported = ATOMIC_FLAG_INIT;
    report_missing("compressed, packed or video formats in the runtime, but for NV12", &is_reported);
    return cudaErrorNotSupported;
}

static struct cudaChannelFormatDesc desc_of(const struct format *it, unsigned channels)
{
    return cudaCreateChannelDesc(it->bits, channels > 1 ? it->bits : 0, channels > 2 ? it->bits : 0,
                                 channels > 3 ? it->bits : 0, it->kind);
}

cudaError_t rt_format(const struct cudaChannelFormatDesc *desc, CUarray_format *format, unsigned *channels)
{
    VALID(desc);
    if (desc->f >= cudaChannelFormatKindUnsignedBlockCompressed1)
        return refuse_format();
    *channels = desc->w ? 4 : desc->z ? 3 : desc->y ? 2 : 1;
    for (const struct format *it = formats; it < formats + FORMAT_COUNT; it++) {
        struct cudaChannelFormatDesc its = desc_of(it, *channels);
        *format = it->format;
        if (memcmp(&its, desc, sizeof its) == 0 && (it->channels ? it->channels == *channels : *channels != 3))
            return cudaSuccess;
    }
    return rt_status(cudaErrorInvalidChannelDescriptor);
}

cudaError_t rt_channel_desc(CUarray_format format, unsigned channels, struct cudaChannelFormatDesc *desc)
{
    for (const struct format *it = formats; it < formats + FORMAT_COUNT; it++)
        if (it->format == format) {
            *desc = desc_of(it, it->channels ? it->channels : channels);
            return cudaSuccess;
        }
    return refuse_format();
}

struct cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w, enum cudaChannelFormatKind kind)
{
    return (struct cudaChannelFormatDesc){x, y, z, w, kind};
}

cudaError_t cudaArrayGetInfo(struct cudaChannelFormatDesc *desc, struct cudaExtent *extent, unsigned *flags,
                             cudaArray_t array)
{
    CUDA_ARRAY3D_DESCRIPTOR its;
    TRY(rt_enter());
    TRY(cuArray3DGetDescriptor(&its, (CUarray)array));
    if (extent)
        *extent = (struct cudaExtent){its.Width, its.Height, its.Depth};
    if (flags)
        *flags = its.Flags;
    return desc ? rt_channel_desc(its.Format, its.NumChannels, desc) : cudaSuccess;
}

cudaError_t cudaGetChannelDesc(struct cudaChannelFormatDesc *desc, cudaArray_const_t array)
{
    VALID(desc);
    return cudaArrayGetInfo(desc, NULL, NULL, (cudaArray_t)array);
}

cudaError_t rt_element_size(cudaArray_const_t array, size_t *size)
{
    struct cudaChannelFormatDesc desc;
    TRY(cudaGetChannelDesc(&desc, array));
    *size = (desc.x + desc.y + desc.z + desc.w) / 8;
    return cudaSuccess;
}

static cudaError_t describe(const struct cudaChannelFormatDesc *desc, struct cudaExtent extent, unsigned flags,
                            CUDA_ARRAY3D_DESCRIPTOR *array)
{
    TRY(rt_enter());
    *array = (CUDA_ARRAY3D_DESCRIPTOR){extent.width, extent.height, extent.depth, .Flags = flags};
    return rt_format(desc, &array->Format, &array->NumChannels);
}

cudaError_t cudaMalloc3DArray(cudaArray_t *array, const struct cudaChannelFormatDesc *desc, struct cudaExtent extent,
                              unsigned flags)
{
    CUDA_ARRAY3D_DESCRIPTOR described;
    VALID(array);
    TRY(describe(desc, extent, flags, &described));
    return rt_status(cuArray3DCreate((CUarray *)array, &described));
}

cudaError_t cudaMallocArray(cudaArray_t *array, const struct cudaChannelFormatDesc *desc, size_t width, size_t height,
                            unsigned flags)
{
    return cudaMalloc3DArray(array, desc, (struct cudaExtent){width, height, 0}, flags);
}

cudaError_t cudaMallocMipmappedArray(cudaMipmappedArray_t *mipmap, const struct cudaChannelFormatDesc *desc,
                                     struct cudaExtent extent, unsigned levels, unsigned flags)
{
    CUDA_ARRAY3D_DESCRIPTOR described;
    VALID(mipmap);
    TRY(describe(desc, extent, flags, &described));
    return rt_status(cuMipmappedArrayCreate((CUmipmappedArray *)mipmap, &described, levels));
}

cudaError_t cudaDeviceGetTexture1DLinearMaxWidth(size_t *width, const struct cudaChannelFormatDesc *desc, int device)
{
    CUarray_format format;
    unsigned channels;
    TRY(rt_check_device(device));
    TRY(rt_format(desc, &format, &channels));
    return rt_status(cuDeviceGetTexture1DLinearMaxWidth(width, format, channels, device));
}

/* clang-format off */
FORWARD(cudaFreeArray, (cudaArray_t array), array ? cuArrayDestroy((CUarray)array) : CUDA_SUCCESS)
FORWARD(cudaFreeMipmappedArray, (cudaMipmappedArray_t mipmap),
        mipmap ? cuMipmappedArrayDestroy((CUmipmappedArray)mipmap) : CUDA_SUCCESS)
FORWARD(cudaGetMipmappedArrayLevel, (cudaArray_t *array, cudaMipmappedArray_const_t mipmap, unsigned level),
        cuMipmappedArrayGetLevel((CUarray *)array, (CUmipmappedArray)mipmap, level))
FORWARD(cudaArrayGetPlane, (cudaArray_t *plane, cudaArray_t array, unsigned index),
        cuArrayGetPlane((CUarray *)plane, (CUarray)array, index))
/* clang-format on */
