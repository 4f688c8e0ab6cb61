/* The loaded driver. All calls go through the table `cu`. */
#pragma once

#include "base/call_barrier.h"
#include "base/error.h"
#include "driver/entries.h"
#include "driver/graphics_types.h"
#include "driver/simulator.h"

#include <cuda.h>
#include <cudaTypedefs.h>

/* cuda.h renames some of these (cuMemAlloc to cuMemAlloc_v2), but alike here and where they are used. */
struct gp_driver {
#define X(name, version) PFN_##name##_v##version name;
    GP_DRIVER_ENTRIES(X)
    GP_GRAPHICS_ENTRIES(X)
#undef X
    /* The later form of cuGraphNodeGetDependencies, or null. The first refuses edges that have data. */
    PFN_cuGraphNodeGetDependencies_v12030 get_dependencies_with_data;
    gp_simulator_entry tell_simulator; /* null in a real driver */
    int version;
    int device_count;
};

extern struct gp_driver gp_driver;
#define cu gp_driver

/* A trace swaps the entries while other threads make calls. */
#define ENTRY(name) __atomic_load_n(&cu.name, __ATOMIC_ACQUIRE)

/*
 * A trace closes it while CUPTI starts or stops. Waits go around it, as they may last for ever. So do the calls that
 * count nanoseconds: they make no graph nodes but in a capture, and in one of ours a call that stops comes first.
 */
extern struct gp_call_barrier gp_driver_barrier;
#define GP_IS_WAIT(call) (__builtin_strstr(call, "Synchronize") || __builtin_strstr(call, "Checkpoint"))
#define GP_QUICK_CALLS                                                                                         \
    " cuLaunchKernel cuEventRecord cuMemAllocFromPoolAsync cuMemFreeAsync cuStreamIsCapturing cuCtxGetCurrent" \
    " cuThreadExchangeStreamCaptureMode "

/* Makes a driver call, and gives its CUresult. The first takes the arguments in parentheses. */
#define RAW_WITH(name, arguments)                                                                   \
    ({                                                                                              \
        bool goes_around_ = GP_IS_WAIT(#name) || __builtin_strstr(GP_QUICK_CALLS, " " #name " ");   \
        struct gp_barrier_slot *slot_ = goes_around_ ? NULL : gp_barrier_enter(&gp_driver_barrier); \
        CUresult raw_ = ENTRY(name) arguments;                                                      \
        if (!goes_around_)                                                                          \
            gp_barrier_leave(slot_);                                                                \
        raw_;                                                                                       \
    })
#define RAW(name, ...) RAW_WITH(name, (__VA_ARGS__))

#define TELL_SIMULATOR(...) \
    (GP_UNLIKELY(cu.tell_simulator) ? cu.tell_simulator(&(const struct gp_simulator_note){__VA_ARGS__}) : (void)0)

/* Loads and starts the driver, if that has not been done. Calls that take a handle need not: it has. */
gpuc_status gp_driver_load(void);

/* The last step of loading. The trace layer defines it, and may put its own functions into the table. */
gpuc_status gp_trace_from_environment(void);

/* Has the table's queries and syncs wait while the process is suspended. */
void gp_driver_guard_fragile_calls(void);
bool gp_driver_is_suspended(void);

gpuc_status gp_status_of(CUresult result);

/* The callback for the driver's log; and the cause that it gave for this thread's call, once, or null. */
void gp_driver_hear(void *data, int level, char *line, size_t length);
const char *gp_driver_explanation(CUresult result, const char *call);

/* Reports a failed call in the driver's own words, and returns its status. */
gpuc_status gp_driver_failed(CUresult result, const char *call) __attribute__((cold));

static inline gpuc_status gp_driver_check(CUresult result, const char *call)
{
    if (!GP_UNLIKELY(result != CUDA_SUCCESS))
        return GPUC_OK;
    gpuc_status status = gp_driver_failed(result, call);
    if (status == GPUC_OK)
        __builtin_unreachable();
    return status;
}

/* Makes a driver call, and gives its status. */
#define CU(name, ...) gp_driver_check(RAW(name, __VA_ARGS__), #name)

/* Reports a failed call in words of ours, and then the driver's cause if it has logged one. */
void gp_driver_refused(gpuc_status status, const char *call, CUresult result, const char *format, ...) GP_PRINTF(4);

/* Makes a driver call and returns if it fails. One expected result gets a status and a message of ours. */
#define TRY_CU_EXPLAINED(name, arguments, expected, status, ...)    \
    do {                                                            \
        CUresult result_ = RAW_WITH(name, arguments);               \
        if (GP_UNLIKELY(result_ == (expected))) {                   \
            gp_driver_refused(status, #name, result_, __VA_ARGS__); \
            return status;                                          \
        }                                                           \
        TRY(gp_driver_check(result_, #name));                       \
    } while (0)

/* CUDA versions as people write them: printf("%d.%d", GP_VERSION_PARTS(12040)) gives 12.4. */
#define GP_VERSION_PARTS(version) (version) / 1000, (version) % 1000 / 10

gpuc_status gp_driver_lacks(const char *name, const char *feature) __attribute__((cold));

/* Checks for those of GP_GRAPHICS_ENTRIES that OpenGL needs, or EGL. */
gpuc_status gp_driver_require_graphics(bool egl);

#define HAS(name) (ENTRY(name) != NULL)
#define NEED(name, feature)                         \
    do {                                            \
        if (!HAS(name))                             \
            return gp_driver_lacks(#name, feature); \
    } while (0)
