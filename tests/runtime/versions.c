/* What differs between CUDA 12 and 13. It is plain C, so that it can be built with the headers of each. */
#include "cases.h"

#include <stdlib.h>

#if CUDART_VERSION < 13000
#define IN_13(...)
#else
#define IN_13(...) __VA_ARGS__,
#endif

static int attribute(enum cudaDeviceAttr which)
{
    int value = -1;
    OK(cudaDeviceGetAttribute(&value, which, 0));
    return value;
}

/* Followed by bytes that no call may write. */
#define GUARDED(Type, name) \
    struct {                \
        Type it;            \
        char guard[128];    \
    } name = {0};           \
    memset(name.guard, 0x5a, sizeof name.guard)

static bool is_intact(const char *guard)
{
    return guard[0] == 0x5a && memcmp(guard, guard + 1, 127) == 0;
}

TEST(the_version_is_the_headers_major_release)
{
    int version;
    OK(cudaRuntimeGetVersion(&version));
    EQUAL(version / 1000, CUDART_VERSION / 1000);
    OK(cudaDriverGetVersion(&version));
    MUST(version >= 12000);
    FAILS(InvalidValue, cudaRuntimeGetVersion(NULL));
}

TEST(properties_lie_where_the_header_has_them)
{
    GUARDED(struct cudaDeviceProp, p);
    OK(cudaGetDeviceProperties(&p.it, 0));
    MUST(is_intact(p.guard) && *p.it.name && p.it.totalGlobalMem >= 1 << 20);
#define SAME(member, name) EQUAL(p.it.member, attribute(cudaDevAttr##name))
    SAME(sharedMemPerBlock, MaxSharedMemoryPerBlock);
    SAME(warpSize, WarpSize);
    SAME(memPitch, MaxPitch);
    SAME(maxThreadsDim[2], MaxBlockDimZ);
    SAME(maxGridSize[2], MaxGridDimZ);
    SAME(totalConstMem, TotalConstantMemory);
    SAME(major, ComputeCapabilityMajor);
    SAME(texturePitchAlignment, TexturePitchAlignment);
    SAME(multiProcessorCount, MultiProcessorCount);
    SAME(canMapHostMemory, CanMapHostMemory);
    SAME(maxTexture1D, MaxTexture1DWidth);
    SAME(maxTexture2DLinear[2], MaxTexture2DLinearPitch);
    SAME(maxTexture3DAlt[2], MaxTexture3DDepthAlt);
    SAME(maxTexture2DLayered[2], MaxTexture2DLayeredLayers);
    SAME(maxSurface3D[2], MaxSurface3DDepth);
    SAME(maxSurfaceCubemapLayered[1], MaxSurfaceCubemapLayeredLayers);
    SAME(surfaceAlignment, SurfaceAlignment);
    SAME(pciBusID, PciBusId);
    SAME(asyncEngineCount, AsyncEngineCount);
    SAME(memoryBusWidth, GlobalMemoryBusWidth);
    SAME(l2CacheSize, L2CacheSize);
    SAME(maxThreadsPerMultiProcessor, MaxThreadsPerMultiProcessor);
    SAME(sharedMemPerMultiprocessor, MaxSharedMemoryPerMultiprocessor);
    SAME(regsPerMultiprocessor, MaxRegistersPerMultiprocessor);
    SAME(pageableMemoryAccess, PageableMemoryAccess);
    SAME(cooperativeLaunch, CooperativeLaunch);
    SAME(sharedMemPerBlockOptin, MaxSharedMemoryPerBlockOptin);
    SAME(maxBlocksPerMultiProcessor, MaxBlocksPerMultiprocessor);
    SAME(reservedSharedMemPerBlock, ReservedSharedMemoryPerBlock);
    SAME(memoryPoolSupportedHandleTypes, MemoryPoolSupportedHandleTypes);
    SAME(clusterLaunch, ClusterLaunch);
#if CUDART_VERSION < 13000
    SAME(clockRate, ClockRate);
    SAME(computeMode, ComputeMode);
    SAME(maxTexture1DLinear, MaxTexture1DLinearWidth);
    SAME(memoryClockRate, MemoryClockRate);
    SAME(singleToDoublePrecisionPerfRatio, SingleToDoublePrecisionPerfRatio);
#else
    SAME(deviceNumaId, NumaId);
    SAME(hostNumaId, HostNumaId);
    SAME(gpuPciDeviceID, GpuPciDeviceId);
#endif
    int device = -1;
    OK(cudaChooseDevice(&device, &p.it));
    EQUAL(device, 0);
    FAILS(InvalidDevice, cudaGetDeviceProperties(&p.it, 99));
    FAILS(InvalidValue, cudaGetDeviceProperties(NULL, 0));
}

TEST(structs_that_grew_are_written_to_their_own_end)
{
    GUARDED(struct cudaPointerAttributes, pointer);
    GUARDED(struct cudaResourceDesc, resource);
    struct cudaChannelFormatDesc format = cudaCreateChannelDesc(32, 0, 0, 0, cudaChannelFormatKindFloat);
    cudaArray_t array;
    cudaTextureObject_t texture;
    OK(cudaPointerGetAttributes(&pointer.it, &format));
    OK(cudaMallocArray(&array, &format, 8, 4, 0));
    resource.it.resType = cudaResourceTypeArray;
    resource.it.res.array.array = array;
    OK(cudaCreateTextureObject(&texture, &resource.it, &(struct cudaTextureDesc){0}, NULL));
    resource.it.res.array.array = NULL;
    OK(cudaGetTextureObjectResourceDesc(&resource.it, texture));
    MUST(resource.it.res.array.array == array);
    MUST(is_intact(pointer.guard) && is_intact(resource.guard));
    OK(cudaDestroyTextureObject(texture));
    OK(cudaFreeArray(array));
}

TEST(managed_memory_takes_a_device_or_a_location)
{
    void *memory;
    int where = 99;
    OK(cudaMallocManaged(&memory, 1 << 16, cudaMemAttachGlobal));
#if CUDART_VERSION < 13000
    int host = cudaCpuDeviceId, device = 0;
#else
    struct cudaMemLocation host = {.type = cudaMemLocationTypeHost}, device = {.type = cudaMemLocationTypeDevice};
#endif
    OK(cudaMemAdvise(memory, 1 << 16, cudaMemAdviseSetPreferredLocation, host));
    OK(cudaMemRangeGetAttribute(&where, sizeof where, cudaMemRangeAttributePreferredLocation, memory, 1 << 16));
    EQUAL(where, cudaCpuDeviceId);
    OK(cudaMemPrefetchAsync(memory, 1 << 16, device, IN_13(0) NULL));
    OK(cudaDeviceSynchronize());
    OK(cudaMemRangeGetAttribute(&where, sizeof where, cudaMemRangeAttributeLastPrefetchLocation, memory, 1 << 16));
    EQUAL(where, 0);
    OK(cudaFree(memory));
}

TEST(graph_calls_take_edge_data_or_none)
{
    cudaGraph_t graph, captured;
    cudaGraphNode_t first, second, from, to;
    size_t count = 1;
    OK(cudaGraphCreate(&graph, 0));
    OK(cudaGraphAddEmptyNode(&first, graph, NULL, 0));
    OK(cudaGraphAddNode(&second, graph, &first, IN_13(NULL) 1,
                        &(struct cudaGraphNodeParams){.type = cudaGraphNodeTypeEmpty}));
    OK(cudaGraphGetEdges(graph, &from, &to, IN_13(NULL) & count));
    MUST(count == 1 && from == first && to == second);
    OK(cudaGraphRemoveDependencies(graph, &first, &second, IN_13(NULL) 1));
    OK(cudaGraphAddDependencies(graph, &second, &first, IN_13(NULL) 1));
    OK(cudaGraphNodeGetDependencies(first, &from, IN_13(NULL) & count));
    OK(cudaGraphNodeGetDependentNodes(second, &to, IN_13(NULL) & count));
    MUST(from == second && to == first);

    cudaStream_t stream;
    enum cudaStreamCaptureStatus status;
    const cudaGraphNode_t *last;
    OK(cudaStreamCreate(&stream));
    OK(cudaStreamBeginCaptureToGraph(stream, graph, &second, NULL, 1, cudaStreamCaptureModeGlobal));
    OK(cudaStreamUpdateCaptureDependencies(stream, &first, IN_13(NULL) 1, cudaStreamSetCaptureDependencies));
    OK(cudaStreamGetCaptureInfo(stream, &status, NULL, &captured, &last, IN_13(NULL) & count));
    MUST(status == cudaStreamCaptureStatusActive && captured == graph && count == 1 && *last == first);
    OK(cudaStreamEndCapture(stream, &captured));
    OK(cudaGraphDestroy(graph));
    OK(cudaStreamDestroy(stream));
}

TEST(a_batch_of_copies_has_the_index_of_a_failure_or_none)
{
    int *words;
    cudaStream_t stream;
    OK(cudaMallocHost((void **)&words, 4 * sizeof *words));
    OK(cudaStreamCreate(&stream));
    memcpy(words, (int[]){1, 2, 0, 0}, 4 * sizeof *words);
    void *to[] = {words + 3, words + 2}, *from[] = {words, words + 1};
    size_t sizes[] = {4, 4}, start = 0;
    struct cudaMemcpyAttributes how = {.srcAccessOrder = cudaMemcpySrcAccessOrderStream};
#if CUDART_VERSION < 13000
    OK(cudaMemcpyBatchAsync(to, from, sizes, 2, &how, &start, 1, &(size_t){0}, stream));
    OK(cudaThreadSynchronize());
#else
    OK(cudaMemcpyBatchAsync(to, (const void **)from, sizes, 2, &how, &start, 1, stream));
    OK(cudaDeviceSynchronize());
#endif
    MUST(words[2] == 2 && words[3] == 1);
    OK(cudaFreeHost(words));
    OK(cudaStreamDestroy(stream));
}

TEST(a_bad_shape_has_its_own_error_or_none)
{
    static const char ptx[] = ".version 8.0\n.target sm_75\n.address_size 64\n.entry nothing() { ret; }";
    cudaLibrary_t library;
    cudaKernel_t kernel;
    dim3 one = {1, 1, 1}, bad[] = {{0, 1, 1}, {1, 1, 65536}, {1024, 2, 1}};
    cudaError_t wanted = CUDART_VERSION < 13000 ? cudaErrorInvalidConfiguration : cudaErrorInvalidValue;
    OK(cudaLibraryLoadData(&library, ptx, NULL, NULL, 0, NULL, NULL, 0));
    OK(cudaLibraryGetKernel(&kernel, library, "nothing"));
    for (int i = 0; i < 3; i++) {
        EQUAL(cudaLaunchKernel(kernel, one, bad[i], NULL, 0, NULL), wanted);
        EQUAL(cudaLaunchKernel(kernel, bad[i], one, NULL, 0, NULL), i < 2 ? wanted : cudaSuccess);
    }
    EQUAL(cudaGetLastError(), wanted);
    FAILS(InvalidValue, cudaLaunchKernel(kernel, one, one, NULL, 1 << 20, NULL));
    FAILS(SymbolNotFound, cudaLibraryGetKernel(&kernel, library, "something"));
    OK(cudaDeviceSynchronize());
    OK(cudaLibraryUnload(library));
}
