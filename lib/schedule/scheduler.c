/* A scheduler's life. */
#include "schedule/scheduler.h"

#include "base/desc.h"
#include "base/thread_pool.h"
#include "core/batch_hook.h"
#include "core/stream_api.h"

#include <errno.h>
#include <sys/param.h>

void gp_condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

bool gp_scheduler_sleep(struct gp_scheduler *scheduler, pthread_cond_t *condition, int64_t until)
{
    if (until == GP_NEVER)
        return pthread_cond_wait(condition, &scheduler->lock) == 0;
    struct timespec time = {until / 1000000000, until % 1000000000};
    return pthread_cond_timedwait(condition, &scheduler->lock, &time) != ETIMEDOUT;
}

gpuc_status gp_scheduler_refuse_own_thread(const struct gp_scheduler *scheduler, const char *action)
{
    CHECK(gp_own_scheduler != scheduler, GPUC_ERROR_INVALID_STATE,
          "a job's function or release cannot %s, as the scheduler is waiting for it", action);
    return GPUC_OK;
}

static void close_scheduler(struct gp_scheduler *scheduler)
{
    pthread_mutex_lock(&scheduler->lock);
    scheduler->is_closed = true;
    FOR_EACH_TASK (scheduler, task) {
        task->is_closed = true;
        pthread_cond_broadcast(&task->changed);
    }
    gp_scheduler_wake(scheduler);
    pthread_mutex_unlock(&scheduler->lock);
    if (scheduler->has_thread)
        pthread_join(scheduler->thread, NULL);
    scheduler->has_thread = false;
    for (int level = 0; level < GP_MAX_LEVELS; level++) {
        gp_handle_destroy(scheduler->streams[level].id, GP_STREAM);
        scheduler->streams[level].id = 0;
    }
    LOCK(&scheduler->relay_lock);
    for (struct gp_relay *it = scheduler->relays; it < scheduler->relays + GP_RELAYS; it++) {
        gp_handle_destroy(it->stream.id, GP_STREAM);
        it->stream.id = 0;
    }
}

static void finalize_scheduler(void *object)
{
    struct gp_scheduler *scheduler = object;
    close_scheduler(scheduler);
    for (size_t i = 0; i < GP_SCHEDULER_EVENTS; i++)
        gp_release(scheduler->events[i]);
    pthread_cond_destroy(&scheduler->woken);
    pthread_mutex_destroy(&scheduler->lock);
    pthread_mutex_destroy(&scheduler->relay_lock);
}

static const struct gp_class scheduler_class = {GP_SCHEDULER, sizeof(struct gp_scheduler), finalize_scheduler};

static gpuc_status make_levels(struct gp_scheduler *scheduler)
{
    IN_CONTEXT(scheduler->context);
    int least, greatest;
    TRY(CU(cuCtxGetStreamPriorityRange, &least, &greatest));
    int count = scheduler->policy.level_count = MIN(least - greatest + 1, GP_MAX_LEVELS);
    for (int level = 0; level < count; level++)
        TRY(gp_stream_create_lent(scheduler->context, least - level, &scheduler->streams[level]));
    for (int i = 0; i < GP_RELAYS; i++) /* later, creating a stream could wait for running kernels */
        TRY(gp_stream_create_lent(scheduler->context, 0, &scheduler->relays[i].stream));
    for (int i = 0; i < 2 * count * GP_LEVEL_DEPTH + 1; i++)
        TRY(gp_event_create(scheduler->context, GPUC_EVENT_TIMING, &scheduler->events[i]));
    return GPUC_OK;
}

gpuc_status gpuc_scheduler_create(gpuc_context handle, const gpuc_scheduler_desc *given, gpuc_scheduler *out)
{
    OUTPUT(out);
    RESOLVE(context, context, handle);
    READ_DESC(gpuc_scheduler_desc, desc, given, 0);
    OWNED(struct gp_scheduler) scheduler = NULL;
    TRY(gp_object_create(&scheduler_class, context, &scheduler));
    scheduler->context = context;
    pthread_mutex_init(&scheduler->lock, NULL);
    pthread_mutex_init(&scheduler->relay_lock, NULL);
    gp_condition_init(&scheduler->woken);
    scheduler->round = 1;
    TRY(make_levels(scheduler));
    TRY(gp_thread_start(&scheduler->thread, "gpuc-scheduler", gp_dispatch, scheduler));
    scheduler->has_thread = true;
    return gp_handle_publish(&scheduler, &out->id);
}

gpuc_status gpuc_scheduler_destroy(gpuc_scheduler handle)
{
    if (!handle.id)
        return GPUC_OK;
    RESOLVE(scheduler, scheduler, handle);
    TRY(gp_scheduler_refuse_own_thread(scheduler, "destroy its scheduler"));
    OWNED(struct gp_scheduler) taken = NULL;
    TRY(gp_handle_take(handle.id, GP_SCHEDULER, &taken));
    FLUSH_BATCHES(.blocks_on = GP_DEVICE_BIT(scheduler->context->device)); /* which a job may be waiting for */
    close_scheduler(taken);
    return GPUC_OK;
}

gpuc_status gpuc_scheduler_get_info(gpuc_scheduler handle, gpuc_scheduler_info *out)
{
    OUTPUT_INFO(gpuc_scheduler_info, out);
    RESOLVE(scheduler, scheduler, handle);
    LOCK(&scheduler->lock);
    gpuc_scheduler_info info = {.tasks = scheduler->task_count,
                                .reserved = (double)scheduler->policy.reserved / GP_WHOLE_DEVICE,
                                .levels = scheduler->policy.level_count};
    WRITE_INFO(out, info);
    return GPUC_OK;
}
