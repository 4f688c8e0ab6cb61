/* Making and destroying streams and events. */
#include "runtime.h"

/* clang-format off */
FORWARD(cudaStreamCreate, (cudaStream_t *stream), cuStreamCreate(stream, 0))
FORWARD(cudaStreamCreateWithFlags, (cudaStream_t *stream, unsigned flags), cuStreamCreate(stream, flags))
FORWARD(cudaStreamCreateWithPriority, (cudaStream_t *stream, unsigned flags, int priority),
        cuStreamCreateWithPriority(stream, flags, priority))
FORWARD(cudaStreamDestroy, (cudaStream_t stream), cuStreamDestroy(stream))
FORWARD(cudaThreadExchangeStreamCaptureMode, (enum cudaStreamCaptureMode *mode),
        cuThreadExchangeStreamCaptureMode((CUstreamCaptureMode *)mode))

FORWARD(cudaEventCreate, (cudaEvent_t *event), cuEventCreate(event, 0))
FORWARD(cudaEventCreateWithFlags, (cudaEvent_t *event, unsigned flags), cuEventCreate(event, flags))
FORWARD(cudaEventDestroy, (cudaEvent_t event), cuEventDestroy(event))
FORWARD(cudaEventQuery, (cudaEvent_t event), cuEventQuery(event))
FORWARD(cudaEventSynchronize, (cudaEvent_t event), cuEventSynchronize(event))
FORWARD(cudaEventElapsedTime, (float *ms, cudaEvent_t start, cudaEvent_t end), cuEventElapsedTime(ms, start, end))
FORWARD(cudaIpcGetEventHandle, (cudaIpcEventHandle_t *handle, cudaEvent_t event),
        cuIpcGetEventHandle((CUipcEventHandle *)handle, event))
FORWARD(cudaIpcOpenEventHandle, (cudaEvent_t *event, cudaIpcEventHandle_t handle),
        cuIpcOpenEventHandle(event, *(CUipcEventHandle *)&handle))

#if RUNTIME_MAJOR == 12
FORWARD_AS("cudaEventElapsedTime_v2", elapsed_time, (float *ms, cudaEvent_t start, cudaEvent_t end),
           cuEventElapsedTime_v2(ms, start, end))
#endif
/* clang-format on */
