#pragma once

#include "base/deadline.h"
#include "core/event.h"
#include "schedule/policy.h"

#include <gpuc/scheduler.h>

/*
 * A stream that copies the records of events which other code may record again: it waits for such an event, and records
 * one of ours. There are few, as each takes one of the device's queues while it waits.
 */
struct gp_relay {
    gpuc_stream stream;
    uint64_t last_event;
    atomic_uint jobs;
};

/* A stream's queue takes about 1,000 calls, and a job needs three. */
enum { GP_RELAYS = 4, GP_MOST_RELAYED_JOBS = 300 * GP_RELAYS };

struct gp_job {
    struct gp_exec *exec; /* held, after the job too if nothing else holds it; or null */
    gpuc_job_fn function;
    void *data;
    gpuc_host_fn release;
    struct gp_event *after; /* stands for its desc's, as that was at the submit; held until it ends; or null */
    struct gp_relay *relay; /* that records `after`, until that is done; or null */
    int64_t ready_at;
    struct gp_event *end; /* once it has started; the scheduler's */
};

/* Of some jobs in a row. */
struct gp_job_failure {
    uint64_t first, last;
    struct gp_saved_error error;
};

enum { GP_REMEMBERED_FAILURES = 16 };

struct gp_task {
    struct gp_object object;
    struct gp_scheduler *scheduler; /* the parent */
    uint64_t id;
    unsigned serial;
    size_t queue_size;
    bool has_exposed_stream; /* some job has given its stream to other code. For the scheduler's thread */

    /* Under the scheduler's lock. */
    pthread_cond_t changed;
    struct gp_server server;
    struct gp_job *jobs;                /* a ring, by number */
    uint64_t submitted, started, ended; /* the numbers of the last such jobs */
    uint64_t ready, swept;              /* likewise: past their events; rid of their execs */
    uint64_t polled_in;                 /* the scheduler's round in which its next event was last found not done */
    size_t places_taken;                /* by submits that are under way */
    bool is_closed;
    gpuc_task_info totals;
    int64_t used;
    uint64_t failure_count, forgotten; /* the latter is the last job of the failures that made way */
    struct gp_job_failure failures[GP_REMEMBERED_FAILURES];
};

/* A job on the policy's stack. */
struct gp_flight {
    struct gp_task *task;
    uint64_t number;
    struct gp_event *start, *end; /* the scheduler's. `start` is null if its time is known without one */
    int64_t end_time;             /* by the device's clock; GP_NEVER until it is known */
};

/* Two for each flight, and one to measure from. */
enum { GP_SCHEDULER_EVENTS = 2 * GP_MAX_LEVELS * GP_LEVEL_DEPTH + 1 };

struct gp_scheduler {
    struct gp_object object;
    struct gp_context *context;
    gpuc_stream streams[GP_MAX_LEVELS];
    struct gp_event *events[GP_SCHEDULER_EVENTS];
    pthread_t thread;
    bool has_thread;
    pthread_mutex_t relay_lock;
    struct gp_relay relays[GP_RELAYS];

    pthread_mutex_t lock; /* guards what follows. No job's function, and nothing that waits, is called under it */
    pthread_cond_t woken;
    struct gp_policy policy;
    unsigned task_count, last_serial;
    uint64_t unfinished, news; /* the latter counts what the thread is to look at */
    size_t relayed_jobs;       /* that wait for their events, or are being submitted */
    bool is_closed;
    struct gp_saved_error failure; /* that no later job could get past */

    /* The thread's own. */
    struct gp_flight flights[GP_MAX_LEVELS][GP_LEVEL_DEPTH];
    struct gp_event *spare_events[GP_SCHEDULER_EVENTS], *zero;
    size_t spare_count;
    uint64_t round;    /* of polling the jobs' events */
    int64_t zero_time; /* by the device's clock */
};

#define FOR_EACH_TASK(scheduler, it) FOR_EACH_IN (&(scheduler)->policy.servers, struct gp_task, server.link, it)

static inline struct gp_job *gp_job_of(const struct gp_task *task, uint64_t number)
{
    return &task->jobs[number % task->queue_size];
}

/* Call these with the lock held. */

static inline void gp_scheduler_wake(struct gp_scheduler *scheduler)
{
    scheduler->news++;
    pthread_cond_signal(&scheduler->woken);
}

/* `until` is on the monotonic clock, or GP_NEVER. False if it has passed. */
bool gp_scheduler_sleep(struct gp_scheduler *scheduler, pthread_cond_t *condition, int64_t until);

/* For a job that has a relay no more, or was to get one. */
void gp_scheduler_end_relay(struct gp_scheduler *scheduler, struct gp_relay *relay);

void gp_task_note_failure(struct gp_task *task, uint64_t job, const struct gp_saved_error *error);

/* Without the lock. Lets go of the execs of jobs that have ended, which may wait for the device. */
void gp_task_sweep(struct gp_task *task);

/* Makes one whose timeouts are on the monotonic clock. */
void gp_condition_init(pthread_cond_t *condition);

/* Refuses a job's function or release, which would wait for itself. `action` reads as "wait for a job". */
gpuc_status gp_scheduler_refuse_own_thread(const struct gp_scheduler *scheduler, const char *action);

/* The scheduler's thread. */
void *gp_dispatch(void *scheduler);
extern _Thread_local const struct gp_scheduler *gp_own_scheduler;
