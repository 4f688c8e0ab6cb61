/* Versions of a call that differ in their parameters from the one that is modelled. symbols.py writes the others. */
#include "sim.h"

API(cuGetProcAddress, 11030, const char *name, void **function, int version, cuuint64_t flags)
{
    TRY(cuGetProcAddress(name, function, version, flags, NULL));
    return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

API(cuCtxCreate, 12050, CUcontext *out, CUctxCreateParams *params, unsigned flags, CUdevice device)
{
    DECLARE_API(cuCtxCreate, 3020);
    if (params && (params->numExecAffinityParams || params->cigParams))
        return sim_unmodelled("cuCtxCreate with parameters");
    return cuCtxCreate_3020(out, flags, device);
}

API(cuCtxCreate, 11040, CUcontext *out, CUexecAffinityParam *affinities, int count, unsigned flags, CUdevice device)
{
    return cuCtxCreate_12050(out, &(CUctxCreateParams){affinities, count, NULL}, flags, device);
}

static CUdevice device_at(CUmemLocation location)
{
    return location.type == CU_MEM_LOCATION_TYPE_DEVICE ? location.id : CU_DEVICE_CPU;
}

API(cuMemPrefetchAsync, 12020, CUdeviceptr address, size_t size, CUmemLocation location, unsigned flags,
    CUstream stream)
{
    DECLARE_API(cuMemPrefetchAsync, 8000);
    VALID(!flags);
    return cuMemPrefetchAsync_8000(address, size, device_at(location), stream);
}

API(cuMemAdvise, 12020, CUdeviceptr address, size_t size, CUmem_advise advice, CUmemLocation location)
{
    DECLARE_API(cuMemAdvise, 8000);
    return cuMemAdvise_8000(address, size, advice, device_at(location));
}

OLD_API(cuStreamBeginCapture, 10000, CUstream stream)
{
    return cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
}

API(cuStreamGetCaptureInfo, 10010, CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id)
{
    DECLARE_API(cuStreamGetCaptureInfo, 11030);
    return cuStreamGetCaptureInfo_11030(stream, status, id, NULL, NULL, NULL);
}
