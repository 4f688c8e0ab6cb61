/*
 * The CUDA runtime, over the public driver API. Its handles, flags and error codes are the driver's own.
 *
 * It is built once for each RUNTIME_MAJOR, from the headers of either major release. So a function whose signature
 * differs between them is defined under a name of ours and given its symbol, and a struct whose size differs is never
 * copied whole.
 *
 * The files whose calls have a form for a default stream per thread are compiled a second time, with
 * CUDA_API_PER_THREAD_DEFAULT_STREAM. NVIDIA's headers then rename both what such a file defines and what it calls.
 */
#pragma once

#define CUDA_ENABLE_DEPRECATED

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#if RUNTIME_MAJOR == 12
#define BY_MAJOR(twelve, thirteen) twelve
#else
#define BY_MAJOR(twelve, thirteen) thirteen
#endif

#if CUDART_VERSION / 1000 == RUNTIME_MAJOR
#define RUNTIME_VERSION CUDART_VERSION
#else
#define RUNTIME_VERSION BY_MAJOR(12080, 13000)
#endif

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define PTSZ "_ptsz"
#else
#define PTSZ ""
#endif

void rt_set_last_error(cudaError_t error);

/* Takes a status of the driver or of the runtime, and makes an error the thread's last. */
static inline cudaError_t rt_status(int status)
{
    if (status != cudaSuccess && status != cudaErrorNotReady)
        rt_set_last_error(status);
    return status;
}

#define TRY(call)                      \
    do {                               \
        int failure = (call);          \
        if (failure)                   \
            return rt_status(failure); \
    } while (0)

#define CHECK(condition, error)      \
    do {                             \
        if (!(condition))            \
            return rt_status(error); \
    } while (0)

#define VALID(condition) CHECK(condition, cudaErrorInvalidValue)

/* Defines a function that needs a context, and is then one call. */
#define FORWARD(name, parameters, call) \
    cudaError_t name parameters         \
    {                                   \
        TRY(rt_enter());                \
        return rt_status(call);         \
    }

/* The same, exported as `symbol`. */
#define FORWARD_AS(symbol, name, parameters, call) \
    cudaError_t name parameters __asm__(symbol);   \
    FORWARD(name, parameters, call)

static inline CUdeviceptr rt_address(const void *pointer)
{
    return (uintptr_t)pointer;
}

static inline void *rt_pointer(CUdeviceptr address)
{
    return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

/* Where CUDA 12 takes a device or cudaCpuDeviceId. */
static inline CUmemLocation rt_location_of(int device)
{
    return device == cudaCpuDeviceId ? (CUmemLocation){.type = CU_MEM_LOCATION_TYPE_HOST}
                                     : (CUmemLocation){.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device};
}

/* context.c */

/* Starts the driver. */
cudaError_t rt_start(void);
/* Starts the driver, and checks that it has this device. */
cudaError_t rt_check_device(int device);
/* Sees to it that a context is current: the one that is, or else the primary one of the thread's device. */
cudaError_t rt_enter(void);
/* Enters, and gives that context. */
cudaError_t rt_current(CUcontext *context);
cudaError_t rt_primary(int device, CUcontext *context);

/* registry.c. These enter. */

/* `entry` is a kernel's host stub, or a cudaKernel_t. */
cudaError_t rt_function(const void *entry, CUfunction *function);
/* The same, but it passes any handle on, since launches take kernels and functions alike. */
cudaError_t rt_launchable(const void *entry, CUfunction *function);
cudaError_t rt_entry_of(CUfunction function, void **entry);
/* Checks that the variable has these bytes. */
cudaError_t rt_variable_range(const void *symbol, size_t offset, size_t size, void **pointer);

/* array.c */

cudaError_t rt_format(const struct cudaChannelFormatDesc *desc, CUarray_format *format, unsigned *channels);
cudaError_t rt_channel_desc(CUarray_format format, unsigned channels, struct cudaChannelFormatDesc *desc);
cudaError_t rt_element_size(cudaArray_const_t array, size_t *size);

/* translate.c: the driver's structs from the runtime's. These enter. */

/* One end of a copy: an array or a pointer. `x` is in bytes. */
struct end {
    cudaArray_const_t array;
    const void *pointer;
    size_t pitch, height, x, y, z;
};

/* The width is in bytes. */
cudaError_t rt_describe_copy(struct end to, struct end from, struct cudaExtent extent, enum cudaMemcpyKind kind,
                             CUDA_MEMCPY3D *copy);
cudaError_t rt_describe_3d(const struct cudaMemcpy3DParms *params, CUDA_MEMCPY3D *copy);
cudaError_t rt_describe_launch(const cudaLaunchConfig_t *config, CUlaunchConfig *launch);
/* Checks the kind of a copy, and gives the variable's bytes. `with_host` is the kind that has the host at the other
 * end. */
cudaError_t rt_symbol_end(const void *symbol, size_t offset, size_t size, enum cudaMemcpyKind kind,
                          enum cudaMemcpyKind with_host, void **pointer);
