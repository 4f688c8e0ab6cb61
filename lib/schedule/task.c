/* Tasks: admitting, changing and ending them. */
#include "base/desc.h"
#include "core/batch_hook.h"
#include "schedule/scheduler.h"

#include <inttypes.h>

enum { DEFAULT_QUEUE_SIZE = 64 };
#define LONGEST_PERIOD_US 3600000000U

static void finalize_task(void *object)
{
    struct gp_task *task = object;
    free(task->jobs);
    pthread_cond_destroy(&task->changed);
}

static const struct gp_class task_class = {GP_TASK, sizeof(struct gp_task), finalize_task};

static gpuc_status read_terms(const gpuc_task_desc *desc, struct gp_terms *terms)
{
    uint64_t deadline = desc->deadline_us ? desc->deadline_us : desc->period_us;
    REQUIRE(desc->budget_us && desc->period_us, "a task needs a budget_us and a period_us");
    CHECK(desc->period_us <= LONGEST_PERIOD_US, GPUC_ERROR_LIMIT, "period_us is %" PRIu64 ", and the limit is an hour",
          desc->period_us);
    REQUIRE(deadline <= desc->period_us, "deadline_us is %" PRIu64 ", which is after the period's end, %" PRIu64,
            deadline, desc->period_us);
    REQUIRE(desc->budget_us <= deadline, "budget_us is %" PRIu64 ", which does not fit before the deadline, %" PRIu64,
            desc->budget_us, deadline);
    *terms = (struct gp_terms){1000 * (int64_t)desc->budget_us, 1000 * (int64_t)desc->period_us,
                               1000 * (int64_t)deadline, desc->flags & GPUC_TASK_CAPPED};
    return GPUC_OK;
}

/* Call with the lock held. The sum is rounded up, so that it shows as too much; and %f would follow the locale. */
static gpuc_status admit(struct gp_task *task, struct gp_terms terms)
{
    struct gp_policy *policy = &task->scheduler->policy;
    uint64_t sum = gp_policy_reserved_with(policy, &task->server, terms);
    uint64_t hundredths = (sum * 10000 + GP_WHOLE_DEVICE - 1) / GP_WHOLE_DEVICE;
    CHECK(sum <= GP_WHOLE_DEVICE, GPUC_ERROR_LIMIT,
          "the tasks' budgets, each over its deadline, would come to %" PRIu64 ".%02d%% of the device",
          hundredths / 100, (int)(hundredths % 100));
    gp_policy_admit(policy, &task->server, terms);
    return GPUC_OK;
}

static gpuc_status join(struct gp_task *task, struct gp_terms terms)
{
    struct gp_scheduler *scheduler = task->scheduler;
    LOCK(&scheduler->lock);
    CHECK(scheduler->task_count < GPUC_MAX_TASKS, GPUC_ERROR_LIMIT, "the scheduler has %d tasks already",
          GPUC_MAX_TASKS);
    TRY(admit(task, terms));
    scheduler->task_count++;
    task->serial = ++scheduler->last_serial;
    return GPUC_OK;
}

static void leave(struct gp_task *task)
{
    struct gp_scheduler *scheduler = task->scheduler;
    LOCK(&scheduler->lock);
    task->is_closed = true;
    pthread_cond_broadcast(&task->changed);
    gp_scheduler_wake(scheduler);
    while (task->ended != task->submitted)
        gp_scheduler_sleep(scheduler, &task->changed, GP_NEVER);
    gp_policy_remove(&scheduler->policy, &task->server);
    scheduler->task_count--;
}

gpuc_status gpuc_task_create(gpuc_scheduler handle, const gpuc_task_desc *given, gpuc_task *out)
{
    OUTPUT(out);
    RESOLVE(scheduler, scheduler, handle);
    READ_DESC(gpuc_task_desc, desc, given, GPUC_TASK_CAPPED);
    struct gp_terms terms;
    TRY(read_terms(&desc, &terms));
    CHECK(desc.queue_size <= GPUC_MAX_QUEUED_JOBS, GPUC_ERROR_LIMIT, "queue_size is %" PRIu64 ", and the limit is %d",
          desc.queue_size, GPUC_MAX_QUEUED_JOBS);
    OWNED(struct gp_task) task = NULL;
    TRY(gp_object_create(&task_class, scheduler, &task));
    gp_condition_init(&task->changed);
    task->scheduler = scheduler;
    task->queue_size = desc.queue_size ? desc.queue_size : DEFAULT_QUEUE_SIZE;
    ALLOCATE(task->jobs, task->queue_size);
    TRY(join(task, terms));
    struct gp_task *joined = task;
    gpuc_status status = gp_handle_publish(&task, &out->id);
    if (status != GPUC_OK)
        leave(joined);
    joined->id = out->id;
    return status;
}

gpuc_status gpuc_task_update(gpuc_task handle, const gpuc_task_desc *given)
{
    RESOLVE(task, task, handle);
    READ_DESC(gpuc_task_desc, desc, given, GPUC_TASK_CAPPED);
    struct gp_terms terms;
    TRY(read_terms(&desc, &terms));
    REQUIRE(!desc.queue_size || desc.queue_size == task->queue_size, "the task's queue_size is %zu, and cannot change",
            task->queue_size);
    LOCK(&task->scheduler->lock);
    TRY(admit(task, terms));
    gp_scheduler_wake(task->scheduler);
    return GPUC_OK;
}

gpuc_status gpuc_task_destroy(gpuc_task handle)
{
    if (!handle.id)
        return GPUC_OK;
    RESOLVE(task, task, handle);
    TRY(gp_scheduler_refuse_own_thread(task->scheduler, "destroy a task"));
    OWNED(struct gp_task) taken = NULL;
    TRY(gp_handle_take(handle.id, GP_TASK, &taken));
    FLUSH_BATCHES(.blocks_on = GP_DEVICE_BIT(task->scheduler->context->device)); /* which a job may be waiting for */
    leave(taken);
    gp_task_sweep(taken);
    return GPUC_OK;
}

gpuc_status gpuc_task_get_info(gpuc_task handle, gpuc_task_info *out)
{
    OUTPUT_INFO(gpuc_task_info, out);
    RESOLVE(task, task, handle);
    LOCK(&task->scheduler->lock);
    gpuc_task_info info = task->totals;
    info.unfinished = task->submitted - task->ended;
    info.jobs = task->ended;
    info.used_us = task->used / 1000;
    WRITE_INFO(out, info);
    return GPUC_OK;
}
