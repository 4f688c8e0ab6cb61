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
    FLUSH_BATCHES(.blocks_on = GP_DEVICE_BIT(task->scheduler->context->device));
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

static bool lacks_relay(const struct gp_task *task, bool is_relayed)
{
    return is_relayed && task->scheduler->relayed_jobs == GP_MOST_RELAYED_JOBS;
}

void gp_scheduler_end_relay(struct gp_scheduler *scheduler, struct gp_relay *relay)
{
    if (relay)
        relay->jobs--;
    if (scheduler->relayed_jobs-- == GP_MOST_RELAYED_JOBS)
        FOR_EACH_TASK (scheduler, task)
            pthread_cond_broadcast(&task->changed);
}

static gpuc_status take_place(struct gp_task *task, bool is_relayed, int timeout_ms)
{
    int64_t until;
    TRY(begin_wait(task, timeout_ms, &until));
    LOCK(&task->scheduler->lock);
    while ((is_full(task) || lacks_relay(task, is_relayed)) && !task->is_closed &&
           gp_own_scheduler != task->scheduler && gp_scheduler_sleep(task->scheduler, &task->changed, until))
        continue;
    TRY(check_open(task));
    CHECK(!is_full(task), GPUC_ERROR_TIMEOUT, "the task's queue is full, with %zu unfinished jobs", task->queue_size);
    CHECK(!lacks_relay(task, is_relayed), GPUC_ERROR_TIMEOUT,
          "%d jobs are waiting for events that other code, or a graph, can record", GP_MOST_RELAYED_JOBS);
    task->places_taken++;
    task->scheduler->relayed_jobs += is_relayed;
    return GPUC_OK;
}

/* Behind the same event, a job waits for little else. Failing that, it goes behind the fewest. */
static struct gp_relay *choose_relay(struct gp_scheduler *scheduler, gpuc_event after)
{
    struct gp_relay *best = scheduler->relays;
    for (struct gp_relay *it = scheduler->relays; it < scheduler->relays + GP_RELAYS; it++) {
        if (it->last_event == after.id && it->jobs < GP_MOST_RELAYED_JOBS / GP_RELAYS)
            return it;
        best = it->jobs < best->jobs ? it : best;
    }
    return best;
}

static gpuc_status relay_record(struct gp_scheduler *scheduler, gpuc_event after, struct gp_job *job,
                                struct gp_event **copy)
{
    TRY(gp_event_create(scheduler->context, 0, copy));
    LOCK(&scheduler->relay_lock);
    struct gp_relay *relay = choose_relay(scheduler, after);
    CHECK(relay->stream.id, GPUC_ERROR_CANCELLED, "the scheduler was destroyed");
    job->relay = relay;
    relay->jobs++;
    relay->last_event = after.id;
    TRY(gpuc_stream_wait_event(relay->stream, after));
    return gp_event_record(relay->stream, *copy);
}

/* The caller may record its event again. Gives no record if the event is done, or needs a relay. */
static gpuc_status hold_record(gpuc_event handle, struct gp_event **record, bool *is_relayed)
{
    bool is_done;
    TRY(gpuc_event_query(handle, &is_done));
    RESOLVE(event, event, handle);
    if (!is_done)
        TRY(gp_event_hold_record(event, record));
    *is_relayed = !is_done && !*record;
    return GPUC_OK;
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
static gpuc_status fill_place(struct gp_task *task, gpuc_status status, struct gp_job job, bool is_relayed,
                              uint64_t *number)
{
    LOCK(&task->scheduler->lock);
    task->places_taken--;
    status = status ?: check_open(task);
    if (status != GPUC_OK) {
        if (is_relayed)
            gp_scheduler_end_relay(task->scheduler, job.relay);
        pthread_cond_broadcast(&task->changed);
        return status;
    }
    job.exec = job.exec ? gp_retain(job.exec) : NULL;
    job.after = job.after ? gp_retain(job.after) : NULL;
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
    OWNED(struct gp_event) after = NULL;
    bool is_relayed = false;
    if (desc.after.id)
        TRY(hold_record(desc.after, &after, &is_relayed));
    TRY(take_place(task, is_relayed, timeout_ms));
    gp_task_sweep(task); /* before the place is written */
    gpuc_status status = is_relayed ? relay_record(task->scheduler, desc.after, &job, &after) : GPUC_OK;
    job.after = after;
    return fill_place(task, status, job, is_relayed, number);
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
