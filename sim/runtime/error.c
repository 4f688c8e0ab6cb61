/* The last error of each thread, and the names of errors. */
#include "missing.h"
#include "runtime.h"

static _Thread_local cudaError_t last_error;

void rt_set_last_error(cudaError_t error)
{
    last_error = error;
}

int missing_status(void)
{
    return rt_status(cudaErrorNotSupported);
}

cudaError_t cudaPeekAtLastError(void)
{
    return last_error;
}

cudaError_t cudaGetLastError(void)
{
    cudaError_t error = last_error;
    last_error = cudaSuccess;
    return error;
}

const char *cudaGetErrorName(cudaError_t error)
{
    const char *name = name_of_status(error);
    return name ? name : "unrecognized error code";
}

/* People search for these words. Any other error that the driver has no words for goes by its name. */
const char *cudaGetErrorString(cudaError_t error)
{
    static const char *const own[] = {
        [cudaErrorInvalidConfiguration] = "invalid configuration argument",
        [cudaErrorInvalidPitchValue] = "invalid pitch argument",
        [cudaErrorInvalidSymbol] = "invalid device symbol",
        [cudaErrorInvalidChannelDescriptor] = "invalid channel descriptor",
        [cudaErrorInvalidMemcpyDirection] = "invalid copy direction for memcpy",
        [cudaErrorInvalidDeviceFunction] = "invalid device function",
    };
    const char *text = (unsigned)error < sizeof own / sizeof *own ? own[error] : NULL;
    if (!text && name_of_status(error))
        cuGetErrorString((CUresult)error, &text);
    return text && strncmp(text, "CUDA_", 5) != 0 ? text : cudaGetErrorName(error);
}
