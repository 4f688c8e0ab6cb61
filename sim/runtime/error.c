/* The last error of each thread, and the names of errors. */
#include "missing.h"
#include "runtime.h"

static _Thread_local cudaError_t last_error;

cudaError_t rt_status(int status)
{
    if (status != cudaSuccess && status != cudaErrorNotReady)
        last_error = status;
    return status;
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

/* An error that the driver does not have goes by its name. */
const char *cudaGetErrorString(cudaError_t error)
{
    const char *text = NULL;
    if (name_of_status(error) && cuGetErrorString((CUresult)error, &text) == CUDA_SUCCESS &&
        strncmp(text, "CUDA_", 5) != 0)
        return text;
    return cudaGetErrorName(error);
}
