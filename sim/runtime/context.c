/* Which context a thread's calls go to. cuBLAS follows the same rules, and has this file too. */
#include "runtime.h"

#include <stdatomic.h>

enum { MOST_DEVICES = 64 };

static atomic_int device_count;
static _Atomic(CUcontext) primaries[MOST_DEVICES]; /* never released, so a second retain does no harm */
static _Thread_local int chosen_device;

cudaError_t rt_start(void)
{
    if (device_count)
        return cudaSuccess;
    int count;
    TRY(cuInit(0));
    TRY(cuDeviceGetCount(&count));
    CHECK(count, cudaErrorNoDevice);
    device_count = count < MOST_DEVICES ? count : MOST_DEVICES;
    return cudaSuccess;
}

cudaError_t rt_check_device(int device)
{
    TRY(rt_start());
    CHECK(device >= 0 && device < device_count, cudaErrorInvalidDevice);
    return cudaSuccess;
}

static bool is_alive(CUcontext context)
{
    return cuCtxGetId(context, &(unsigned long long){0}) != CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

cudaError_t rt_primary(int device, CUcontext *context)
{
    TRY(rt_check_device(device));
    *context = primaries[device];
    if (!*context || !is_alive(*context)) {
        CUresult result = cuDevicePrimaryCtxRetain(context, device);
        CHECK(!result, result == CUDA_ERROR_OUT_OF_MEMORY ? cudaErrorMemoryAllocation : cudaErrorDevicesUnavailable);
        primaries[device] = *context;
    }
    return cudaSuccess;
}

/* A primary context that was reset keeps its handle, and starts again when it is retained. */
static cudaError_t restart(CUcontext context)
{
    for (int device = 0; device < device_count; device++)
        if (primaries[device] == context)
            return rt_primary(device, &context);
    for (int device = 0; device < device_count; device++) {
        CUcontext primary;
        TRY(cuDevicePrimaryCtxRetain(&primary, device));
        if (primary == context)
            return cudaSuccess;
        TRY(cuDevicePrimaryCtxRelease(device));
    }
    return rt_status(cudaErrorContextIsDestroyed);
}

cudaError_t rt_current(CUcontext *context)
{
    TRY(rt_start());
    TRY(cuCtxGetCurrent(context));
    if (*context)
        return is_alive(*context) ? cudaSuccess : restart(*context);
    TRY(rt_primary(chosen_device, context));
    return rt_status(cuCtxSetCurrent(*context));
}

cudaError_t rt_enter(void)
{
    return rt_current(&(CUcontext){0});
}

cudaError_t cudaGetDeviceCount(int *count)
{
    VALID(count);
    cudaError_t status = rt_start();
    *count = device_count;
    return status;
}

cudaError_t cudaSetDevice(int device)
{
    CUcontext context;
    TRY(rt_primary(device, &context));
    TRY(cuCtxSetCurrent(context));
    chosen_device = device;
    return cudaSuccess;
}

/* It starts no context. */
cudaError_t cudaGetDevice(int *device)
{
    CUcontext context;
    TRY(rt_start());
    VALID(device);
    TRY(cuCtxGetCurrent(&context));
    for (int i = 0; context && i < device_count; i++)
        if (primaries[i] == context) {
            *device = i;
            return cudaSuccess;
        }
    if (!context) {
        *device = chosen_device;
        return cudaSuccess;
    }
    TRY(rt_enter());
    return rt_status(cuCtxGetDevice(device));
}

/* The first that can be used is the first of all, as no simulated device is exclusive. */
cudaError_t cudaSetValidDevices(int *devices, int count)
{
    TRY(rt_start());
    VALID(count >= 0 && count <= device_count && (devices || !count));
    for (int i = 0; i < count; i++)
        TRY(rt_check_device(devices[i]));
    chosen_device = count ? devices[0] : 0;
    return cudaSuccess;
}
