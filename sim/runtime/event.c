/* Making and destroying streams and events. */
#include "runtime.h"

/* clang-format off */
FORWARD(cudaStreamCreate, (cudaStream_t *stream), cudaStreamCreateWithFlags(stream, 0))
FORWARD(cudaStreamCreateWithFlags, (cudaStream_t *stream, unsigned flags),
        cudaStreamCreateWithPriority(stream, flags, 0))
FORWARD(cudaStreamCreateWithPriority, (cudaStream_t *stream, unsigned flags, int priority),
        stream ? cuStreamCreateWithPriority(stream, flags, priority) : CUDA_ERROR_INVALID_VALUE)
FORWARD(cudaStreamDestroy, (cudaStream_t stream), cuStreamDestroy(stream))
FORWARD(cudaThreadExchangeStreamCaptureMode, (enum cudaStreamCaptureMode *mode),
        cuThreadExchangeStreamCaptureMode((CUstreamCaptureMode *)mode))

FORWARD(cudaEventCreate, (cudaEvent_t *event), cudaEventCreateWithFlags(event, 0))
FORWARD(cudaEventCreateWithFlags, (cudaEvent_t *event, unsigned flags),
        event ? cuEventCreate(event, flags) : CUDA_ERROR_INVALID_VALUE)
FORWARD(cudaEventDestroy, (cudaEvent_t event), cuEventDestroy(event))
FORWARD(cudaEventQuery, (cudaEvent_t event), cuEventQuery(event))
FORWARD(cudaEventSynchronize, (cudaEvent_t event), cuEventSynchronize(event))
FORWARD(cudaEventElapsedTime, (float *ms, cudaEvent_t start, cudaEvent_t end),
        ms ? cuEventElapsedTime(ms, start, end) : CUDA_ERROR_INVALID_VALUE)
FORWARD(cudaIpcGetEventHandle, (cudaIpcEventHandle_t *handle, cudaEvent_t event),
        cuIpcGetEventHandle((CUipcEventHandle *)handle, event))
FORWARD(cudaIpcOpenEventHandle, (cudaEvent_t *event, cudaIpcEventHandle_t handle),
        cuIpcOpenEventHandle(event, *(CUipcEventHandle *)&handle))

#if RUNTIME_MAJOR == 12
FORWARD_AS("cudaEventElapsedTime_v2", elapsed_time, (float *ms, cudaEvent_t start, cudaEvent_t end),
           cudaEventElapsedTime(ms, start, end))
#endif
/* clang-format on */
