#include "trace/calls.h"

#include "signatures.h"
#include "trace/activity.h"
#include "trace/annotate.h"
#include "trace/names.h"
#include "trace/tags.h"
#include "trace/timer.h"

struct gp_driver gp_untraced;
_Thread_local int gp_untraced_depth;

CUstreamCaptureMode gp_untraced_begin(void)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    gp_untraced_depth++;
    gp_untraced.cuThreadExchangeStreamCaptureMode(&mode);
    return mode;
}

void gp_untraced_end(CUstreamCaptureMode *mode)
{
    gp_untraced.cuThreadExchangeStreamCaptureMode(mode);
    gp_untraced_depth--;
}

/* Without CUPTI, every call is timed on the host. */
#define X(name, version)                                                  \
    static CUresult timed_##name PARAMETERS_##name##_##version            \
    {                                                                     \
        int64_t start_ = gp_now();                                        \
        uint16_t subject_ = gp_log_subject(GP_OF_CALLS, #name);           \
        CUresult result_ = gp_untraced.name ARGUMENTS_##name##_##version; \
        gp_log_add_span(subject_, start_);                                \
        return result_;                                                   \
    }
GP_DRIVER_ENTRIES(X)
GP_GRAPHICS_ENTRIES(X)
#undef X

/* These are timed on the device too: X(name, version, stream, subject, bytes), in the names of cudaTypedefs.h. */
#define FILL gp_subject_of_fill()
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

/* CUPTI times all calls and all work, but knows no labels. It has a stream's id, which these tie to the handle. */
static void note_stream(CUstream stream)
{
    static _Thread_local struct {
        CUstream stream;
        uint64_t edition;
    } last;
    uint64_t edition = gp_stream_edition;
    if (stream == last.stream && edition == last.edition && stream > CU_STREAM_PER_THREAD)
        return;
    UNTRACED(untraced);
    if (gp_is_uncaptured(stream)) {
        gp_row_of_stream(stream);
        last.stream = stream;
        last.edition = edition;
    }
}

static uint32_t tag_of_call(CUfunction function)
{
    return gp_tag(gp_current_path(), function ? gp_label_of_kernel(function) : 0);
}

#define NAMED(X)                                   \
    X(cuLaunchKernel, 4000, hStream, f)            \
    X(cuLaunchKernelEx, 11060, config->hStream, f) \
    X(cuMemcpyAsync, 4000, hStream, NULL)          \
    X(cuMemcpy3DAsync, 3020, hStream, NULL)        \
    X(cuMemsetD8Async, 3020, hStream, NULL)        \
    X(cuMemsetD16Async, 3020, hStream, NULL)       \
    X(cuMemsetD32Async, 3020, hStream, NULL)       \
    X(cuStreamSynchronize, 2000, hStream, NULL)

#define X(name, version, stream, function)                               \
    static CUresult named_##name PARAMETERS_##name##_##version           \
    {                                                                    \
        note_stream(stream);                                             \
        if (!gp_labels_exist || gp_activity_is_expecting())              \
            return gp_untraced.name ARGUMENTS_##name##_##version;        \
        gp_activity_expect(&(uint32_t){tag_of_call(function)}, 1);       \
        CUresult result = gp_untraced.name ARGUMENTS_##name##_##version; \
        gp_activity_expect(NULL, 0);                                     \
        return result;                                                   \
    }
NAMED(X)
#undef X

/* The launch of an exec that has a label is a range of that name. */
static CUresult named_cuGraphLaunch(CUgraphExec exec, CUstream stream)
{
    note_stream(stream);
    uint16_t range = gp_label_of_exec(exec);
    if (!range)
        return gp_untraced.cuGraphLaunch(exec, stream);
    gp_activity_expect(&(uint32_t){gp_log_path(gp_current_path(), range)}, 1);
    int64_t start = gp_now();
    CUresult result = gp_untraced.cuGraphLaunch(exec, stream);
    gp_log_add_span(range, start);
    gp_activity_expect(NULL, 0);
    return result;
}

/*
 * Other threads may be making calls. Each gets the old function or the new, and both stay right for good. The endings
 * stay watched after the first trace by events, as one may outlast the pause between two.
 */
void gp_trace_intercept(enum gp_tracer tracer)
{
    static const struct gp_batch_observer observer = {tag_of_call, gp_activity_expect, gp_rows_add_batch};
    static bool has_had_events;
    has_had_events |= tracer == GP_BY_EVENTS;
    struct gp_driver chosen = gp_untraced;
#define TIME(name, ...) chosen.name = chosen.name ? timed_##name : NULL;
#define WATCH(name, ...) chosen.name = watched_##name;
#define NAME(name, ...) chosen.name = named_##name;
#define PUT(name, ...) __atomic_store_n(&cu.name, chosen.name, __ATOMIC_RELEASE);
    if (tracer == GP_BY_EVENTS) {
        GP_DRIVER_ENTRIES(TIME) GP_GRAPHICS_ENTRIES(TIME) WORK(WATCH) WATCH(cuStreamSynchronize, 2000);
    }
    if (tracer == GP_BY_CUPTI) {
        NAMED(NAME) NAME(cuGraphLaunch, 10000);
    } else if (has_had_events) {
        ENDINGS(WATCH);
    }
    GP_DRIVER_ENTRIES(PUT) GP_GRAPHICS_ENTRIES(PUT);
    gp_batch_observer = tracer ? &observer : NULL;
}

CUresult gp_query_event_untraced(CUevent event)
{
    struct gp_barrier_slot *slot = gp_barrier_enter(&gp_driver_barrier);
    PFN_cuEventQuery_v2000 query = ENTRY(cuEventQuery);
    gp_untraced_depth++;
    CUresult result = (query == timed_cuEventQuery ? gp_untraced.cuEventQuery : query)(event);
    gp_untraced_depth--;
    gp_barrier_leave(slot);
    return result;
}
