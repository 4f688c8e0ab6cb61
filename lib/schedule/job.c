/* Submitting jobs, and waiting for them. */
#include "base/desc.h"
#include "core/stream_api.h"
#include "core/submission.h"
#include "graph/exec.h"
#include "schedule/scheduler.h"

#include <inttypes.h>
#include <string.h>

void gp_task_note_failure(struct gp_task *task, uint64_t job, const struct gp_saved_error *error)
{
    struct gp_job_failure *last = &task->failures[(task->failure_count - 1) % GP_REMEMBERED_FAILURES];
    task->totals.failed++;
    if (task->failure_count && last->last + 1 == job && strcmp(last->error.message, error->message) == 0) {
        last->last = job;
        return;
    }
    struct gp_job_failure *next = &task->failures[task->failure_count++ % GP_REMEMBERED_FAILURES];
    task->forgotten = next->last > task->forgotten ? next->last : task->forgotten;
    *next = (struct gp_job_failure){job, job, *error};
}

static gpuc_status status_of(const struct gp_task *task, uint64_t job)
{
    for (const struct gp_job_failure *it = task->failures; it < task->failures + GP_REMEMBERED_FAILURES; it++)
        if (it->first <= job && job <= it->last) {
            gp_report_driver(it->error.status, it->error.driver_call, it->error.driver_result, "job %" PRIu64 ": %s",
                             job, it->error.message);
            return it->error.status;
        }
    CHECK(job > task->forgotten, GPUC_ERROR_NOT_FOUND,
          "job %" PRIu64 " has ended, but so many have failed since that its status is forgotten", job);
    return GPUC_OK;
}

/* A reference, since the task may be destroyed while this thread waits. */
static gpuc_status retain_task(gpuc_task handle, struct gp_task **task)
{
    TRY(gp_guard());
    *task = gp_handle_retain(handle.id, GP_TASK);
    CHECK(*task, GPUC_ERROR_INVALID_HANDLE, "the task %s", gp_handle_problem(handle.id, GP_TASK));
    return GPUC_OK;
}

/* This thread's recorded calls may be what a job is waiting for. */
static gpuc_status begin_wait(const struct gp_task *task, int timeout_ms, int64_t *until)
{
    struct gp_deadline deadline;
    TRY(gp_deadline_in(timeout_ms, &deadline));
    *until = timeout_ms == GPUC_FOREVER ? GP_NEVER : deadline.ms * 1000000;
    gp_batches_submit_own(GP_DEVICE_BIT(task->scheduler->context->device));
    return GPUC_OK;
}

static gpuc_status check_open(const struct gp_task *task)
{
    const struct gp_scheduler *scheduler = task->scheduler;
    CHECK(!task->is_closed, GPUC_ERROR_CANCELLED, "the %s was destroyed", scheduler->is_closed ? "scheduler" : "task");
    return scheduler->failure.status == GPUC_OK ? GPUC_OK : gp_error_raise(&scheduler->failure);
}

static bool is_full(const struct gp_task *task)
{
    return task->submitted - task->ended + task->places_taken == task->queue_size;
}

static gpuc_status take_place(struct gp_task *task, int timeout_ms)
{
    int64_t until;
    TRY(begin_wait(task, timeout_ms, &until));
    LOCK(&task->scheduler->lock);
    while (is_full(task) && !task->is_closed && gp_own_scheduler != task->scheduler &&
           gp_scheduler_sleep(task->scheduler, &task->changed, until))
        continue;
    TRY(check_open(task));
    CHECK(!is_full(task), GPUC_ERROR_TIMEOUT, "the task's queue is full, with %zu unfinished jobs", task->queue_size);
    task->places_taken++;
    return GPUC_OK;
}

/* An event of our own, as the caller's may be recorded again. */
static gpuc_status make_gate(struct gp_task *task, gpuc_event after, struct gp_event **gate)
{
    bool is_done = true;
    if (after.id)
        TRY(gpuc_event_query(after, &is_done));
    if (is_done)
        return GPUC_OK;
    LOCK(&task->gate_lock);
    if (!task->gate_stream.id)
        TRY(gp_stream_create_lent(task->scheduler->context, 0, &task->gate_stream));
    TRY(gp_event_create(task->scheduler->context, 0, gate));
    TRY(gpuc_stream_wait_event(task->gate_stream, after));
    return gp_event_record(task->gate_stream, *gate);
}

static struct gp_exec *take_leftover(struct gp_task *task)
{
    LOCK(&task->scheduler->lock);
    struct gp_exec *exec = NULL;
    while (!exec && task->swept < task->ended)
        exec = gp_job_of(task, ++task->swept)->exec;
    return exec;
}

void gp_task_sweep(struct gp_task *task)
{
    for (struct gp_exec *exec; (exec = take_leftover(task));)
        gp_release(exec);
}

/* Gives the place back unless the status, which it passes on, is good. */
static gpuc_status fill_place(struct gp_task *task, gpuc_status status, struct gp_job job, uint64_t *number)
{
    LOCK(&task->scheduler->lock);
    task->places_taken--;
    if (status != GPUC_OK)
        pthread_cond_broadcast(&task->changed);
    TRY(status);
    TRY(check_open(task));
    job.exec = job.exec ? gp_retain(job.exec) : NULL;
    job.gate = job.gate ? gp_retain(job.gate) : NULL;
    job.ready_at = gp_now();
    *gp_job_of(task, *number = ++task->submitted) = job;
    task->scheduler->unfinished++;
    gp_scheduler_wake(task->scheduler);
    return GPUC_OK;
}

gpuc_status gpuc_task_submit(gpuc_task handle, const gpuc_job_desc *given, int timeout_ms, uint64_t *number)
{
    OUTPUT(number);
    MENTION(task, handle.id);
    OWNED(struct gp_task) task = NULL;
    TRY(retain_task(handle, &task));
    READ_DESC(gpuc_job_desc, desc, given, 0);
    REQUIRE(!desc.exec.id != !desc.function, "a job needs either an exec or a function");
    struct gp_job job = {.function = desc.function, .data = desc.data, .release = desc.release};
    if (desc.exec.id) {
        RESOLVE(exec, exec, desc.exec);
        REQUIRE(exec->graph->context->id == task->scheduler->context->id,
                "the exec and the scheduler belong to different contexts");
        job.exec = exec;
    }
    TRY(take_place(task, timeout_ms));
    gp_task_sweep(task); /* before the place is written */
    OWNED(struct gp_event) gate = NULL;
    gpuc_status status = make_gate(task, desc.after, &gate);
    job.gate = gate;
    return fill_place(task, status, job, number);
}

/* Until the count, which is the task's, reaches the job. If the job is then under way, `end` may get a reference to its
 * event. */
static gpuc_status await(struct gp_task *task, const uint64_t *count, uint64_t job, int timeout_ms,
                         struct gp_event **end)
{
    int64_t until;
    TRY(begin_wait(task, timeout_ms, &until));
    LOCK(&task->scheduler->lock);
    REQUIRE(job && job <= task->submitted, "the task has no job %" PRIu64 "; it has had %" PRIu64, job,
            task->submitted);
    if (*count < job && timeout_ms)
        TRY(gp_scheduler_refuse_own_thread(task->scheduler, "wait for a job"));
    while (*count < job && gp_scheduler_sleep(task->scheduler, &task->changed, until))
        continue;
    CHECK(*count >= job, GPUC_ERROR_TIMEOUT, "job %" PRIu64 " has not %s after %d ms", job,
          job <= task->started ? "ended" : "started", timeout_ms);
    if (end && job > task->ended)
        *end = gp_retain(gp_job_of(task, job)->end);
    return status_of(task, job);
}

gpuc_status gpuc_task_wait(gpuc_task handle, uint64_t job, int timeout_ms)
{
    MENTION(task, handle.id);
    OWNED(struct gp_task) task = NULL;
    TRY(retain_task(handle, &task));
    return await(task, &task->ended, job, timeout_ms, NULL);
}

gpuc_status gpuc_stream_wait_job(gpuc_stream stream_handle, gpuc_task handle, uint64_t job, int timeout_ms)
{
    RESOLVE(stream, stream, stream_handle);
    MENTION(task, handle.id);
    OWNED(struct gp_task) task = NULL;
    TRY(retain_task(handle, &task));
    OWNED(struct gp_event) end = NULL;
    {
        SUBMISSION(check);
        TRY(gp_submit_begin(&check, stream, GP_MAY_BLOCK, "wait for a job on"));
        TRY(gp_submit_reach(&check));
    }
    TRY(await(task, &task->started, job, timeout_ms, &end));
    if (!end)
        return GPUC_OK;
    SUBMISSION(work);
    TRY(gp_submit_begin(&work, stream, GP_QUEUES_WAIT, "wait for a job on"));
    return SUBMIT(&work, cuStreamWaitEvent, work.native, end->native, 0);
}
