#include "graph.h"
#include "memory.h"

#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* What an interprocess event keeps in its memfd. */
struct counts {
    _Atomic uint64_t recorded, completed;
};

struct CUevent_st {
    struct object object;
    unsigned flags;
    struct mark mark;
    struct mark *marks; /* in place of that, after a record of a whole context */
    size_t mark_count;
    struct frontier captured;
    double time_ms;
    int fd;
    struct counts *shared; /* stays mapped, for the work that is still queued when the event goes */
};

struct event_op {
    struct op op;
    CUevent event;
    uint64_t count;
};

static CUevent new_event(unsigned flags, int fd)
{
    CUevent event = sim_new(sizeof *event, sim_current());
    event->flags = flags;
    event->fd = fd;
    if (fd >= 0)
        event->shared = sim_map(NULL, sizeof *event->shared, fd, 0, PROT_READ | PROT_WRITE);
    return event;
}

API(cuEventCreate, 2000, CUevent *out, unsigned flags)
{
    ENTER(NEEDS_CONTEXT);
    VALID(out && flags < 8 && (!(flags & CU_EVENT_INTERPROCESS) || flags & CU_EVENT_DISABLE_TIMING));
    sim_wait_until_unstuck(&sim_current()->stuck);
    int fd = -1;
    if (flags & CU_EVENT_INTERPROCESS)
        TRY(sim_create_file(FILE_EVENT, 0, sizeof(struct counts), &fd));
    *out = new_event(flags, fd);
    CHECK(fd < 0 || (*out)->shared, CUDA_ERROR_OUT_OF_MEMORY);
    return CUDA_SUCCESS;
}

API(cuEventDestroy, 4000, CUevent event)
{
    ENTER(GIVES_BACK);
    TRY(sim_use(event));
    event->object.alive = false;
    free(event->marks);
    event->marks = NULL;
    event->mark_count = 0;
    if (event->shared)
        close(event->fd);
    return CUDA_SUCCESS;
}

static void complete(struct op *op)
{
    struct event_op *record = (struct event_op *)op;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    record->event->time_ms = (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
    if (record->event->shared)
        record->event->shared->completed = record->count;
}

CUresult sim_record(CUevent event, CUstream stream)
{
    TRY(sim_use(event));
    CHECK(event->object.context == stream->object.context, CUDA_ERROR_INVALID_HANDLE);
    event->captured = stream->captured;
    event->mark_count = 0;
    if (event->captured.capture)
        return CUDA_SUCCESS;
    struct event_op *record = sim_op(sizeof *record, complete);
    record->event = event;
    record->op.takes_no_room = true;
    record->op.is_visible = event->shared;
    record->count = event->shared ? ++event->shared->recorded : 0;
    TRY(sim_enqueue(stream, record));
    event->mark = sim_mark(stream);
    return CUDA_SUCCESS;
}

API(cuEventRecord, 2000, CUevent event, CUstream stream)
{
    ENTER(0);
    TRY(sim_resolve(&stream));
    sim_wait_until_unstuck(&stream->stuck);
    return sim_record(event, stream);
}

static CUresult capture_external(CUstream stream, CUevent event, bool records)
{
    TRY(sim_use(event));
    CHECK(stream->captured.capture, CUDA_ERROR_ILLEGAL_STATE);
    CUgraphNode node;
    TRY(sim_capture(stream, NULL, &node));
    node->event = event;
    node->records = records;
    return CUDA_SUCCESS;
}

API(cuEventRecordWithFlags, 11010, CUevent event, CUstream stream, unsigned flags)
{
    ENTER(0);
    TRY(sim_resolve(&stream));
    VALID(flags <= CU_EVENT_RECORD_EXTERNAL);
    return flags ? capture_external(stream, event, true) : sim_record(event, stream);
}

API(cuCtxRecordEvent, 12050, CUcontext context, CUevent event)
{
    ENTER(0);
    TRY(sim_use(event));
    CHECK(event->object.context == context, CUDA_ERROR_INVALID_HANDLE);
    TRY(sim_break_captures(context));
    event->captured.capture = NULL;
    event->mark = (struct mark){0};
    event->mark_count = 0;
    for (CUstream stream = sim_streams; stream; stream = stream->next)
        if (stream->object.context == context && stream->first)
            PTX_APPEND(event->marks, event->mark_count, sim_mark(stream));
    return CUDA_SUCCESS;
}

static CUresult check_waitable(CUevent event)
{
    TRY(sim_use(event));
    const struct capture *capture = event->captured.capture;
    VALID(!capture || capture->status);
    return capture ? sim_break_capture(capture->origin, CUDA_ERROR_CAPTURED_EVENT) : CUDA_SUCCESS;
}

API(cuEventQuery, 2000, CUevent event)
{
    ENTER(0);
    TRY(check_waitable(event));
    TRY(sim_check_unsafe_call());
    if (event->mark_count)
        return sim_misuse(CUDA_ERROR_INVALID_VALUE, "a record of a whole context can only be synchronized with");
    sim_want(event->mark);
    bool done = sim_reached(event->mark) && (!event->shared || event->shared->completed >= event->shared->recorded);
    return done ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

API(cuEventSynchronize, 2000, CUevent event)
{
    ENTER(0);
    TRY(check_waitable(event));
    TRY(sim_check_unsafe_call());
    size_t size = event->mark_count * sizeof *event->marks; /* another thread may record it meanwhile */
    struct mark *marks = size ? memcpy(ptx_resize(NULL, size), event->marks, size) : NULL;
    for (size_t i = 0; i < size / sizeof *marks; i++)
        sim_wait(marks[i]);
    free(marks);
    sim_wait(event->mark);
    for (uint64_t count = event->shared ? event->shared->recorded : 0; count && event->shared->completed < count;)
        sim_pause();
    sim_syncs++;
    return event->object.context->fault;
}

API(cuEventElapsedTime, 12080, float *milliseconds, CUevent start, CUevent end)
{
    ENTER(0);
    VALID(milliseconds);
    TRY(sim_use(start));
    TRY(sim_use(end));
    CHECK(!start->captured.capture && !end->captured.capture, CUDA_ERROR_CAPTURED_EVENT);
    CHECK(start->mark.stream && end->mark.stream && !((start->flags | end->flags) & CU_EVENT_DISABLE_TIMING),
          CUDA_ERROR_INVALID_HANDLE);
    CHECK(sim_reached(start->mark) && sim_reached(end->mark), CUDA_ERROR_NOT_READY);
    *milliseconds = (float)(end->time_ms - start->time_ms);
    return CUDA_SUCCESS;
}

static bool has_completed(const struct op *op)
{
    const struct event_op *wait = (const struct event_op *)op;
    return wait->event->shared->completed >= wait->count;
}

CUresult sim_wait_event(CUstream stream, CUevent event)
{
    TRY(sim_use(event));
    if (event->mark_count)
        return sim_misuse(CUDA_ERROR_INVALID_VALUE, "a record of a whole context can only be synchronized with");
    if (event->captured.capture && event->captured.capture->status)
        return sim_join_capture(stream, &event->captured);
    if (event->captured.capture) {
        sim_break_capture(stream, CUDA_SUCCESS);
        return CUDA_ERROR_INVALID_VALUE;
    }
    if (stream->captured.capture)
        return event->mark.stream ? sim_break_capture(stream, CUDA_ERROR_STREAM_CAPTURE_ISOLATION) : CUDA_SUCCESS;
    struct event_op *wait = sim_op(sizeof *wait, NULL);
    wait->op.after = event->mark;
    if (event->shared) {
        wait->op.ready = has_completed;
        wait->event = event;
        wait->count = event->shared->recorded;
    }
    return sim_enqueue(stream, wait);
}

API(cuStreamWaitEvent, 3020, CUstream stream, CUevent event, unsigned flags)
{
    ENTER(0);
    TRY(sim_resolve(&stream));
    VALID(flags <= CU_EVENT_WAIT_EXTERNAL);
    return flags ? capture_external(stream, event, false) : sim_wait_event(stream, event);
}

API(cuIpcGetEventHandle, 4010, CUipcEventHandle *handle, CUevent event)
{
    ENTER(0);
    TRY(sim_use(event));
    CHECK(event->shared, CUDA_ERROR_INVALID_HANDLE);
    sim_name_file(handle, event->fd, 0, sizeof(struct counts));
    return CUDA_SUCCESS;
}

API(cuIpcOpenEventHandle, 4010, CUevent *out, CUipcEventHandle handle)
{
    ENTER(NEEDS_CONTEXT);
    VALID(out);
    struct shared_file file;
    TRY(sim_open_named_file(&handle, FILE_EVENT, &file));
    *out = new_event(CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING, file.fd);
    return CUDA_SUCCESS;
}
