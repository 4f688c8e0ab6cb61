#include "trace/calls.h"

#include "signatures.h"
#include "trace/names.h"
#include "trace/timer.h"

struct gp_driver gp_untraced;

/* Every call is timed on the host. */
#define X(name, version)                                                  \
    static CUresult timed_##name PARAMETERS_##name##_##version            \
    {                                                                     \
        int64_t start_ = gp_now();                                        \
        uint32_t subject_ = gp_log_subject(GP_OF_CALLS, #name);           \
        CUresult result_ = gp_untraced.name ARGUMENTS_##name##_##version; \
        gp_log_add_span(subject_, start_);                                \
        return result_;                                                   \
    }
GP_DRIVER_ENTRIES(X)
GP_GRAPHICS_ENTRIES(X)
#undef X

/* These are timed on the device too: X(name, version, stream, subject, bytes), in the names of cudaTypedefs.h. */
#define FILL gp_log_subject(GP_OF_COPIES, "fill")
#define WORK(X)                                                                                                     \
    X(cuLaunchKernel, 4000, hStream, gp_subject_of_kernel(f), 0)                                                    \
    X(cuLaunchKernelEx, 11060, config->hStream, gp_subject_of_kernel(f), 0)                                         \
    X(cuGraphLaunch, 10000, hStream, gp_subject_of_exec(hGraph), 0)                                                 \
    X(cuMemcpyAsync, 4000, hStream, gp_subject_of_copy(dst, src), ByteCount)                                        \
    X(cuMemcpy3DAsync, 3020, hStream, gp_subject_of_box(pCopy), pCopy->WidthInBytes * pCopy->Height * pCopy->Depth) \
    X(cuMemsetD8Async, 3020, hStream, FILL, N)                                                                      \
    X(cuMemsetD16Async, 3020, hStream, FILL, 2 * N)                                                                 \
    X(cuMemsetD32Async, 3020, hStream, FILL, 4 * N)

#define X(name, version, stream, its_subject, its_bytes)             \
    static CUresult watched_##name PARAMETERS_##name##_##version     \
    {                                                                \
        struct gp_timing timing = {0};                               \
        timing.record.subject = (its_subject);                       \
        timing.record.bytes = (its_bytes);                           \
        bool is_timed = gp_timer_begin(stream, &timing);             \
        CUresult result = timed_##name ARGUMENTS_##name##_##version; \
        if (is_timed)                                                \
            gp_timer_end(stream, &timing, result == CUDA_SUCCESS);   \
        return result;                                               \
    }
WORK(X)
#undef X

/* These may take the timer's events away. */
#define ENDINGS(X) X(cuCtxDestroy, 4000) X(cuDevicePrimaryCtxRelease, 11000)

#define X(name, version)                                             \
    static CUresult watched_##name PARAMETERS_##name##_##version     \
    {                                                                \
        gp_timer_pause();                                            \
        CUresult result = timed_##name ARGUMENTS_##name##_##version; \
        gp_timer_resume();                                           \
        return result;                                               \
    }
ENDINGS(X)
#undef X

/* Other code may destroy the context next. */
static CUresult watched_cuStreamSynchronize(CUstream stream)
{
    CUresult result = timed_cuStreamSynchronize(stream);
    gp_timer_collect();
    return result;
}

/*
 * Other threads may be making calls. Each gets the old function or the new, and both stay right for good. The endings
 * stay watched after the first trace, as one may outlast the pause between two.
 */
void gp_trace_intercept(bool on)
{
    if (!gp_untraced.version)
        gp_untraced = cu;
    struct gp_driver chosen = gp_untraced;
#define TIME(name, ...) chosen.name = on && chosen.name ? timed_##name : chosen.name;
#define WATCH(name, ...) chosen.name = watched_##name;
#define PUT(name, ...) __atomic_store_n(&cu.name, chosen.name, __ATOMIC_RELEASE);
    GP_DRIVER_ENTRIES(TIME) GP_GRAPHICS_ENTRIES(TIME) ENDINGS(WATCH);
    if (on) {
        WORK(WATCH) WATCH(cuStreamSynchronize, 2000);
    }
    GP_DRIVER_ENTRIES(PUT) GP_GRAPHICS_ENTRIES(PUT);
}

CUresult gp_query_event_untraced(CUevent event)
{
    PFN_cuEventQuery_v2000 query = ENTRY(cuEventQuery);
    return (query == timed_cuEventQuery ? gp_untraced.cuEventQuery : query)(event);
}
