/* Arrays, textures and surfaces. */
#include "cases.h"

template <class T> static cudaArray_t new_array(cudaExtent extent, unsigned flags = 0)
{
    cudaArray_t array = nullptr;
    cudaChannelFormatDesc format = cudaCreateChannelDesc<T>();
    OK(cudaMalloc3DArray(&array, &format, extent, flags));
    return array;
}

static cudaResourceDesc resource_of(cudaArray_t array)
{
    cudaResourceDesc resource = {};
    resource.resType = cudaResourceTypeArray;
    resource.res.array.array = array;
    return resource;
}

TEST(arrays_take_only_some_formats_and_shapes)
{
    cudaArray_t array;
    cudaChannelFormatDesc format;
    cudaExtent extent;
    unsigned flags;
    OK(cudaArrayGetInfo(&format, &extent, &flags, new_array<short2>({8, 0, 3}, cudaArrayLayered)));
    MUST(format.x == 16 && format.y == 16 && !format.z && format.f == cudaChannelFormatKindSigned);
    MUST(extent.width == 8 && !extent.height && extent.depth == 3 && flags == cudaArrayLayered);
    const cudaChannelFormatDesc bad_formats[] = {{8, 8, 8, 0, cudaChannelFormatKindUnsigned},
                                                 {8, 16, 0, 0, cudaChannelFormatKindUnsigned},
                                                 {8, 0, 0, 0, cudaChannelFormatKindFloat},
                                                 {64, 0, 0, 0, cudaChannelFormatKindFloat},
                                                 {0, 0, 0, 0, cudaChannelFormatKindNone}};
    for (const cudaChannelFormatDesc &bad : bad_formats)
        FAILS(InvalidChannelDescriptor, cudaMallocArray(&array, &bad, 8, 8));
    FAILS(InvalidValue, cudaMallocArray(&array, &format, 0, 8));
    FAILS(InvalidValue, cudaMallocArray(&array, &format, 1 << 20, 8));
    FAILS(InvalidValue, cudaMalloc3DArray(&array, &format, {8, 0, 2}));
    FAILS(InvalidValue, cudaMalloc3DArray(&array, &format, {8, 8, 5}, cudaArrayCubemap));
    FAILS(InvalidResourceHandle, cudaGetChannelDesc(&format, nullptr));
}

TEST(copies_of_arrays_count_bytes_or_elements)
{
    int in[24], out[24] = {};
    for (int i = 0; i < 24; i++)
        in[i] = i;
    cudaArray_t array = new_array<int>({4, 6, 0}), other = new_array<int>({3, 8, 0});
    OK(cudaMemcpy2DToArray(array, 0, 0, out, 16, 16, 6, cudaMemcpyHostToDevice));
    OK(cudaMemcpyToArray(array, 12, 0, in + 3, 14 * 4, cudaMemcpyHostToDevice)); /* 1, then 3 rows, then 1 */
    OK(cudaMemcpyArrayToArray(other, 0, 0, array, 0, 0, sizeof in));
    OK(cudaMemcpyFromArray(out, other, 0, 0, sizeof out, cudaMemcpyDeviceToHost));
    for (int i = 0; i < 24; i++)
        EQUAL(out[i], i >= 3 && i < 17 ? i : 0);
    OK(cudaMemcpy2DArrayToArray(other, 4, 1, array, 8, 2, 8, 2));
    OK(cudaMemcpy2DFromArray(out, 8, other, 4, 1, 8, 2, cudaMemcpyDeviceToHost));
    MUST(out[0] == 10 && out[3] == 15);

    cudaMemcpy3DParms box = {};
    box.srcArray = array;
    box.srcPos = {1, 1, 0};
    box.dstPtr = {out, 12, 3, 2};
    box.dstPos = {1, 0, 0};
    box.extent = {2, 2, 1};
    box.kind = cudaMemcpyDeviceToHost;
    OK(cudaMemcpy3D(&box));
    MUST(out[1] == 5 && out[2] == 6 && out[5] == 10);

    cudaGraph_t graph;
    cudaGraphNode_t node;
    cudaGraphExec_t exec;
    OK(cudaGraphCreate(&graph, 0));
    OK(cudaGraphAddMemcpyNode(&node, graph, nullptr, 0, &box));
    OK(cudaGraphMemcpyNodeGetParams(node, &box));
    box.srcPos.x++;
    OK(cudaGraphMemcpyNodeSetParams(node, &box));
    OK(cudaGraphInstantiate(&exec, graph));
    OK(cudaGraphLaunch(exec, nullptr));
    OK(cudaDeviceSynchronize());
    MUST(out[1] == 6 && out[2] == 7 && out[5] == 11);

    box.srcPtr = box.dstPtr;
    FAILS(InvalidValue, cudaMemcpy3D(&box));
    FAILS(InvalidMemcpyDirection, cudaMemcpy2DToArray(array, 0, 0, in, 16, 16, 6, cudaMemcpyDeviceToHost));
    FAILS(InvalidPitchValue, cudaMemcpy2DToArray(array, 0, 0, in, 8, 16, 2, cudaMemcpyHostToDevice));
    FAILS(InvalidValue, cudaMemcpy2DToArray(array, 4, 0, in, 16, 16, 2, cudaMemcpyHostToDevice));
    FAILS(InvalidValue, cudaMemcpyToArray(array, 4, 0, in, sizeof in, cudaMemcpyHostToDevice));
    OK(cudaFreeArray(array));
}

static __global__ void paint(cudaSurfaceObject_t surface, int value)
{
    surf2Dwrite<unsigned char>(value * threadIdx.x, surface, threadIdx.x, threadIdx.y);
}

template <class T> static __global__ void sample(T *out, cudaTextureObject_t texture, float x, float level)
{
    *out = tex2DLod<T>(texture, x, 0.5F, level);
}

template <class T>
static T sampled(const cudaResourceDesc &resource, const cudaTextureDesc &desc, float x, float level = 0)
{
    T *out = on_device<T>(1);
    cudaTextureObject_t texture = 0;
    cudaTextureDesc back = {};
    OK(cudaCreateTextureObject(&texture, &resource, &desc, nullptr));
    sample<<<1, 1>>>(out, texture, x, level);
    T value = fetch(out);
    OK(cudaGetTextureObjectTextureDesc(&back, texture));
    MUST(back.readMode == desc.readMode && back.normalizedCoords == desc.normalizedCoords);
    OK(cudaDestroyTextureObject(texture));
    return value;
}

static void paint_array(cudaArray_t array, unsigned size, int value)
{
    cudaResourceDesc resource = resource_of(array), back;
    cudaSurfaceObject_t surface;
    OK(cudaCreateSurfaceObject(&surface, &resource));
    paint<<<1, {size, size}>>>(surface, value);
    OK(cudaDeviceSynchronize());
    OK(cudaGetSurfaceObjectResourceDesc(&back, surface));
    MUST(back.res.array.array == array);
    OK(cudaDestroySurfaceObject(surface));
}

TEST(a_texture_reads_what_a_surface_wrote)
{
    cudaArray_t array = new_array<unsigned char>({4, 4, 0}, cudaArraySurfaceLoadStore);
    cudaResourceDesc resource = resource_of(array);
    cudaTextureDesc desc = {};
    cudaTextureObject_t texture;
    paint_array(array, 4, 85);
    EQUAL(sampled<unsigned char>(resource, desc, 9), 255); /* without normalised coordinates, it does not wrap */
    desc.normalizedCoords = true;
    EQUAL(sampled<unsigned char>(resource, desc, 1.3F), 85);
    desc.filterMode = cudaFilterModeLinear;
    FAILS(InvalidFilterSetting, cudaCreateTextureObject(&texture, &resource, &desc, nullptr));
    desc.readMode = cudaReadModeNormalizedFloat;
    EQUAL(sampled<float>(resource, desc, 0.5F) * 100 + 0.5F, 50);
    desc.filterMode = cudaFilterModePoint;
    resource = resource_of(new_array<int>({4, 4, 0}));
    FAILS(InvalidNormSetting, cudaCreateTextureObject(&texture, &resource, &desc, nullptr));
    resource = resource_of(new_array<float>({4, 4, 0}));
    FAILS(InvalidNormSetting, cudaCreateTextureObject(&texture, &resource, &desc, nullptr));
    FAILS(InvalidValue, cudaCreateTextureObject(&texture, nullptr, &desc, nullptr));
    OK(cudaDestroyTextureObject(0));
    OK(cudaDestroySurfaceObject(0));
}

TEST(a_mipmap_has_levels)
{
    cudaResourceDesc resource = {cudaResourceTypeMipmappedArray};
    cudaChannelFormatDesc format = cudaCreateChannelDesc<unsigned char>();
    cudaTextureDesc desc = {};
    cudaArray_t level;
    OK(cudaMallocMipmappedArray(&resource.res.mipmap.mipmap, &format, {4, 4, 0}, 2, cudaArraySurfaceLoadStore));
    for (int i = 0; i < 2; i++) {
        OK(cudaGetMipmappedArrayLevel(&level, resource.res.mipmap.mipmap, i));
        paint_array(level, 4 >> i, 7 + i);
    }
    desc.normalizedCoords = true;
    desc.maxMipmapLevelClamp = 1;
    EQUAL(sampled<unsigned char>(resource, desc, 0.9F, 1), 8);
    FAILS(InvalidValue, cudaGetMipmappedArrayLevel(&level, resource.res.mipmap.mipmap, 2));
    OK(cudaFreeMipmappedArray(resource.res.mipmap.mipmap));
}

static __global__ void fetch_element(int *out, cudaTextureObject_t texture)
{
    *out = tex1Dfetch<int>(texture, 1);
}

TEST(textures_read_linear_and_pitched_memory)
{
    int *words = on_device<int>(1024);
    append<<<1, 1>>>(words + 1, 6);
    cudaResourceDesc resource = {cudaResourceTypePitch2D}, back;
    cudaTextureDesc desc = {};
    cudaTextureObject_t texture;
    resource.res.pitch2D = {words, cudaCreateChannelDesc<int>(), 4, 2, 512};
    EQUAL(sampled<int>(resource, desc, 1), 6);
    resource.res.pitch2D.pitchInBytes = 20;
    FAILS(InvalidValue, cudaCreateTextureObject(&texture, &resource, &desc, nullptr));
    resource = {cudaResourceTypeLinear};
    resource.res.linear = {words, cudaCreateChannelDesc<int>(), 16};
    OK(cudaCreateTextureObject(&texture, &resource, &desc, nullptr));
    fetch_element<<<1, 1>>>(words + 512, texture);
    EQUAL(fetch(words + 512), 6);
    OK(cudaGetTextureObjectResourceDesc(&back, texture));
    MUST(back.res.linear.devPtr == words && back.res.linear.desc.x == 32 && back.res.linear.sizeInBytes == 16);
}
