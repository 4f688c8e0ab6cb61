/* Calls on a stream, other than copies and launches. This is compiled for both default streams. */
#include "runtime.h"

/* cuda.h of CUDA 13 renames only the plain names of these. */
#if CUDA_VERSION >= 13000 && defined CUDA_API_PER_THREAD_DEFAULT_STREAM
#define cuMemPrefetchAsync_v2 cuMemPrefetchAsync_v2_ptsz
#define cuStreamGetCaptureInfo_v3 cuStreamGetCaptureInfo_v3_ptsz
#define cuStreamUpdateCaptureDependencies_v2 cuStreamUpdateCaptureDependencies_v2_ptsz
#endif

/* clang-format off */
FORWARD(cudaStreamSynchronize, (cudaStream_t stream), cuStreamSynchronize(stream))
FORWARD(cudaStreamQuery, (cudaStream_t stream), cuStreamQuery(stream))
FORWARD(cudaStreamGetPriority, (cudaStream_t stream, int *priority), cuStreamGetPriority(stream, priority))
FORWARD(cudaStreamGetFlags, (cudaStream_t stream, unsigned *flags), cuStreamGetFlags(stream, flags))
FORWARD(cudaStreamGetId, (cudaStream_t stream, unsigned long long *id), cuStreamGetId(stream, id))
FORWARD(cudaStreamGetDevice, (cudaStream_t stream, int *device), cuStreamGetDevice(stream, device))
FORWARD(cudaStreamCopyAttributes, (cudaStream_t to, cudaStream_t from), cuStreamCopyAttributes(to, from))
FORWARD(cudaStreamGetAttribute, (cudaStream_t stream, cudaStreamAttrID attribute, cudaStreamAttrValue *value),
        cuStreamGetAttribute(stream, (CUstreamAttrID)attribute, (CUstreamAttrValue *)value))
FORWARD(cudaStreamSetAttribute, (cudaStream_t stream, cudaStreamAttrID attribute, const cudaStreamAttrValue *value),
        cuStreamSetAttribute(stream, (CUstreamAttrID)attribute, (const CUstreamAttrValue *)value))
FORWARD(cudaStreamWaitEvent, (cudaStream_t stream, cudaEvent_t event, unsigned flags),
        cuStreamWaitEvent(stream, event, flags))
FORWARD(cudaStreamAddCallback, (cudaStream_t stream, cudaStreamCallback_t callback, void *data, unsigned flags),
        cuStreamAddCallback(stream, (CUstreamCallback)callback, data, flags))
FORWARD(cudaStreamAttachMemAsync, (cudaStream_t stream, void *pointer, size_t size, unsigned flags),
        cuStreamAttachMemAsync(stream, rt_address(pointer), size, flags))
FORWARD(cudaEventRecord, (cudaEvent_t event, cudaStream_t stream), cuEventRecord(event, stream))
FORWARD(cudaEventRecordWithFlags, (cudaEvent_t event, cudaStream_t stream, unsigned flags),
        cuEventRecordWithFlags(event, stream, flags))

FORWARD(cudaMallocAsync, (void **pointer, size_t size, cudaStream_t stream),
        cuMemAllocAsync((CUdeviceptr *)pointer, size, stream))
FORWARD(cudaMallocFromPoolAsync, (void **pointer, size_t size, cudaMemPool_t pool, cudaStream_t stream),
        cuMemAllocFromPoolAsync((CUdeviceptr *)pointer, size, pool, stream))
FORWARD(cudaFreeAsync, (void *pointer, cudaStream_t stream),
        pointer ? cuMemFreeAsync(rt_address(pointer), stream) : CUDA_SUCCESS)
FORWARD_AS(BY_MAJOR("cudaMemPrefetchAsync_v2", "cudaMemPrefetchAsync") PTSZ, prefetch,
           (const void *pointer, size_t size, CUmemLocation location, unsigned flags, cudaStream_t stream),
           cuMemPrefetchAsync_v2(rt_address(pointer), size, location, flags, stream))

FORWARD(cudaStreamBeginCapture, (cudaStream_t stream, enum cudaStreamCaptureMode mode),
        cuStreamBeginCapture(stream, (CUstreamCaptureMode)mode))
FORWARD(cudaStreamBeginCaptureToGraph,
        (cudaStream_t stream, cudaGraph_t graph, const cudaGraphNode_t *after, const cudaGraphEdgeData *edges,
         size_t count, enum cudaStreamCaptureMode mode),
        cuStreamBeginCaptureToGraph(stream, graph, after, (const CUgraphEdgeData *)edges, count,
                                    (CUstreamCaptureMode)mode))
FORWARD(cudaStreamEndCapture, (cudaStream_t stream, cudaGraph_t *graph), cuStreamEndCapture(stream, graph))
FORWARD(cudaStreamIsCapturing, (cudaStream_t stream, enum cudaStreamCaptureStatus *status),
        cuStreamIsCapturing(stream, (CUstreamCaptureStatus *)status))
FORWARD_AS(BY_MAJOR("cudaStreamGetCaptureInfo_v3", "cudaStreamGetCaptureInfo") PTSZ, get_capture_info,
           (cudaStream_t stream, CUstreamCaptureStatus *status, cuuint64_t *id, cudaGraph_t *graph,
            const cudaGraphNode_t **after, const CUgraphEdgeData **edges, size_t *count),
           cuStreamGetCaptureInfo_v3(stream, status, id, graph, after, edges, count))
FORWARD_AS(BY_MAJOR("cudaStreamUpdateCaptureDependencies_v2", "cudaStreamUpdateCaptureDependencies") PTSZ,
           update_capture,
           (cudaStream_t stream, cudaGraphNode_t *after, const CUgraphEdgeData *edges, size_t count, unsigned flags),
           cuStreamUpdateCaptureDependencies_v2(stream, after, edges, count, flags))

#if RUNTIME_MAJOR == 12
FORWARD_AS("cudaMemPrefetchAsync" PTSZ, prefetch_v1,
           (const void *pointer, size_t size, int device, cudaStream_t stream),
           prefetch(pointer, size, rt_location_of(device), 0, stream))
FORWARD_AS("cudaStreamGetCaptureInfo" PTSZ, get_capture_info_v1,
           (cudaStream_t stream, CUstreamCaptureStatus *status, cuuint64_t *id),
           get_capture_info(stream, status, id, NULL, NULL, NULL, NULL))
FORWARD_AS("cudaStreamGetCaptureInfo_v2" PTSZ, get_capture_info_v2,
           (cudaStream_t stream, CUstreamCaptureStatus *status, cuuint64_t *id, cudaGraph_t *graph,
            const cudaGraphNode_t **after, size_t *count),
           get_capture_info(stream, status, id, graph, after, NULL, count))
FORWARD_AS("cudaStreamUpdateCaptureDependencies" PTSZ, update_capture_v1,
           (cudaStream_t stream, cudaGraphNode_t *after, size_t count, unsigned flags),
           update_capture(stream, after, NULL, count, flags))
#endif
/* clang-format on */

cudaError_t cudaGetDriverEntryPointByVersion(const char *name, void **function, unsigned version,
                                             unsigned long long flags, enum cudaDriverEntryPointQueryResult *status)
{
    TRY(rt_start());
    VALID(name && function && flags <= cudaEnablePerThreadDefaultStream);
    if (flags == cudaEnableDefault)
        flags = *PTSZ ? cudaEnablePerThreadDefaultStream : cudaEnableLegacyStream;
    return rt_status(
        cuGetProcAddress_v2(name, function, (int)version, flags, (CUdriverProcAddressQueryResult *)status));
}

cudaError_t cudaGetDriverEntryPoint(const char *name, void **function, unsigned long long flags,
                                    enum cudaDriverEntryPointQueryResult *status)
{
    int version;
    TRY(cuDriverGetVersion(&version));
    return cudaGetDriverEntryPointByVersion(name, function, version < RUNTIME_VERSION ? version : RUNTIME_VERSION,
                                            flags, status);
}
