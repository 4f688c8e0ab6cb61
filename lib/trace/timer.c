#include "trace/timer.h"

#include "trace/calls.h"
#include "trace/names.h"

#include <sys/param.h>

#define raw gp_untraced

struct gp_timer gp_timer = {.lock = PTHREAD_MUTEX_INITIALIZER, .resumed = PTHREAD_COND_INITIALIZER};

/* Asking about an event would otherwise end the captures of other threads. */
static void exchange_mode(CUstreamCaptureMode *mode)
{
    raw.cuThreadExchangeStreamCaptureMode(mode);
}

static CUstreamCaptureMode relax(void)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    exchange_mode(&mode);
    return mode;
}

#define RELAXED(mode) GP_CLEANUP(exchange_mode) __attribute__((unused)) CUstreamCaptureMode mode = relax()

/* If not, its events have gone with it. */
static bool is_alive(const struct gp_clock *clock)
{
    unsigned long long id;
    CUresult result = raw.cuCtxGetId(clock->context, &id);
    if (result == CUDA_SUCCESS)
        return id == clock->context_id;
    return gp_status_of(result) != GPUC_ERROR_CONTEXT_LOST && result != CUDA_ERROR_INVALID_CONTEXT;
}

static void destroy_events(const CUevent *events, int count)
{
    for (int i = 0; i < count; i++)
        if (events[i])
            raw.cuEventDestroy(events[i]);
}

static bool measure(CUevent from, CUevent to, int64_t *nanoseconds)
{
    float ms = 0;
    bool is_measured = raw.cuEventElapsedTime(&ms, from, to) == CUDA_SUCCESS;
    *nanoseconds = (int64_t)(1e6 * ms);
    return is_measured;
}

static bool log_timing(struct gp_row *row, struct gp_timing *timing)
{
    enum { REBASE_AFTER = 1000000000 }; /* the driver gives a float, which gets coarse */
    struct gp_clock *clock = row->clock;
    struct gp_record *record = &timing->record;
    int64_t since_base = 0;
    if (!measure(timing->events[0], timing->events[1], &record->length) ||
        (clock->base && !measure(clock->base, timing->events[0], &since_base)))
        return false;
    int64_t start = clock->base_time + since_base;
    clock->offset = MAX(clock->offset, record->submitted - start);
    if (!clock->base || since_base > REBASE_AFTER) {
        CUevent old = clock->base;
        clock->base = timing->events[0];
        clock->base_time = start;
        timing->events[0] = old;
    }
    record->start = MAX(start, row->busy_until); /* rounding must not make two overlap */
    row->busy_until = record->start + record->length;
    gp_log_add(*record);
    return true;
}

static void collect_row(struct gp_row *row, bool give_up)
{
    if (gp_timer.pauses || !row->first)
        return;
    bool has_events = is_alive(row->clock);
    while (row->first) {
        struct gp_timing *timing = row->first;
        CUresult state = has_events ? raw.cuEventQuery(timing->events[1]) : CUDA_ERROR_CONTEXT_IS_DESTROYED;
        if (state == CUDA_ERROR_NOT_READY && !give_up)
            return;
        gp_timer.missed += state != CUDA_SUCCESS || !log_timing(row, timing);
        destroy_events(timing->events, has_events ? 2 : 0);
        row->first = timing->next;
        gp_timer.unread--;
        free(timing);
    }
}

static void collect_all(bool give_up)
{
    for (size_t i = 0; i < gp_timer.row_count; i++)
        collect_row(&gp_timer.rows[i], give_up);
}

void gp_timer_collect(void)
{
    LOCK(&gp_timer.lock);
    RELAXED(mode);
    collect_all(false);
}

void gp_timer_pause(void)
{
    LOCK(&gp_timer.lock);
    RELAXED(mode);
    collect_all(false);
    gp_timer.pauses++;
}

void gp_timer_resume(void)
{
    LOCK(&gp_timer.lock);
    gp_timer.pauses--;
    pthread_cond_broadcast(&gp_timer.resumed);
}

void gp_timer_start(void)
{
    LOCK(&gp_timer.lock);
    gp_timer.row_count = gp_timer.clock_count = gp_timer.missed = 0;
    gp_timer.is_running = true;
}

void gp_timer_stop(void)
{
    LOCK(&gp_timer.lock);
    RELAXED(mode);
    while (gp_timer.pauses)
        pthread_cond_wait(&gp_timer.resumed, &gp_timer.lock);
    collect_all(true);
    for (struct gp_clock *clock = gp_timer.clocks; clock < gp_timer.clocks + gp_timer.clock_count; clock++)
        destroy_events(&clock->base, is_alive(clock));
    gp_timer.is_running = false;
}

static struct gp_clock *find_clock(CUcontext context)
{
    struct gp_clock fresh = {.context = context, .offset = INT64_MIN}, *clock = gp_timer.clocks;
    if (raw.cuCtxGetId(context, &fresh.context_id) != CUDA_SUCCESS)
        return NULL;
    for (; clock < gp_timer.clocks + gp_timer.clock_count; clock++)
        if (clock->context_id == fresh.context_id)
            return clock;
    if (gp_timer.clock_count == GP_MAX_CLOCKS || raw.cuCtxPushCurrent(context) != CUDA_SUCCESS)
        return NULL;
    raw.cuCtxGetDevice(&fresh.device);
    raw.cuCtxPopCurrent(&context);
    gp_timer.clock_count++;
    *clock = fresh;
    return clock;
}

static struct gp_row *find_row(CUstream stream)
{
    struct gp_row fresh = {.busy_until = INT64_MIN}, *row = gp_timer.rows;
    if (raw.cuStreamGetId(stream, &fresh.stream_id) != CUDA_SUCCESS)
        return NULL;
    for (; row < gp_timer.rows + gp_timer.row_count; row++)
        if (row->stream_id == fresh.stream_id)
            return row;
    if (gp_timer.row_count == GP_MAX_ROWS)
        return NULL;
    CUcontext context = NULL;
    raw.cuStreamGetCtx(stream, &context); /* from 12.5 to 12.9 it refuses a partition's stream, whose handle tells */
    fresh.handle = gp_handle_of_stream(stream, &context);
    fresh.clock = context ? find_clock(context) : NULL;
    if (!fresh.clock)
        return NULL;
    gp_label_get(fresh.handle, fresh.label);
    gp_timer.row_count++;
    *row = fresh;
    return row;
}

void gp_timer_label_row(uint64_t handle)
{
    LOCK(&gp_timer.lock);
    for (struct gp_row *row = gp_timer.rows; row < gp_timer.rows + gp_timer.row_count; row++)
        if (row->handle == handle)
            gp_label_get(handle, row->label);
}

static bool create_events(CUcontext context, CUevent *events)
{
    if (raw.cuCtxPushCurrent(context) != CUDA_SUCCESS)
        return false;
    bool are_created = raw.cuEventCreate(&events[0], CU_EVENT_DEFAULT) == CUDA_SUCCESS &&
                       raw.cuEventCreate(&events[1], CU_EVENT_DEFAULT) == CUDA_SUCCESS;
    raw.cuCtxPopCurrent(&context);
    return are_created;
}

static bool prepare(CUstream stream, struct gp_timing *timing)
{
    LOCK(&gp_timer.lock);
    RELAXED(mode);
    if (!gp_timer.is_running)
        return false;
    struct gp_row *row = find_row(stream);
    if (gp_timer.unread >= GP_MAX_TIMINGS)
        collect_all(false);
    else if (row)
        collect_row(row, false);
    if (row && gp_timer.unread < GP_MAX_TIMINGS && create_events(row->clock->context, timing->events))
        return true;
    destroy_events(timing->events, 2);
    gp_timer.missed++;
    return false;
}

/* A record blocks while the stream's queue is full, so none is made under the lock. */
bool gp_timer_begin(CUstream stream, struct gp_timing *timing)
{
    CUstreamCaptureStatus status;
    if (raw.cuStreamIsCapturing(stream, &status) != CUDA_SUCCESS || status != CU_STREAM_CAPTURE_STATUS_NONE ||
        !prepare(stream, timing))
        return false;
    timing->record.submitted = gp_now();
    raw.cuEventRecord(timing->events[0], stream); /* if one fails, so does the measurement */
    return true;
}

void gp_timer_end(CUstream stream, const struct gp_timing *timing, bool was_queued)
{
    if (was_queued)
        raw.cuEventRecord(timing->events[1], stream);
    LOCK(&gp_timer.lock);
    RELAXED(mode);
    struct gp_row *row = was_queued && gp_timer.is_running ? find_row(stream) : NULL;
    struct gp_timing *kept = row ? calloc(1, sizeof *kept) : NULL;
    if (!kept) {
        destroy_events(timing->events, 2);
        gp_timer.missed += was_queued;
        return;
    }
    *kept = *timing;
    kept->record.row = row - gp_timer.rows;
    *(row->first ? &row->last->next : &row->first) = kept;
    row->last = kept;
    gp_timer.unread++;
}
