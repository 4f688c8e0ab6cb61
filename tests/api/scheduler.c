#include "support/gpu.h"
#include "support/thread.h"

#include <pthread.h>
#include <sys/mman.h>

#define TASK(...) GPUC_DESC(gpuc_task_desc, __VA_ARGS__)
#define PERCENT(percent, ...) TASK(.budget_us = 100 * (percent), .period_us = 10000, __VA_ARGS__)
#define JOB(...) GPUC_DESC(gpuc_job_desc, __VA_ARGS__)

static gpuc_kernel step;
static gpuc_scheduler scheduler;

struct stepper {
    struct tally tally; /* first, for count_release() */
    gpuc_buffer word;
    struct word gate; /* if it has a buffer, the job waits for it on the device */
    int result;
};

static int take_step(gpuc_stream on, void *data)
{
    struct stepper *it = data;
    if (it->gate.buffer.id && gpuc_stream_wait_value32(on, it->gate.buffer, 0, GPUC_COMPARE_EQUAL, 1))
        return -1;
    return gpuc_launch(on, step, STEP_ARGS(it->word, ++it->tally.calls)) ? -1 : it->result;
}

static uint64_t submit(gpuc_task task, struct stepper *it)
{
    uint64_t job;
    OK(gpuc_task_submit(task, JOB(.function = take_step, .data = it, .release = count_release), PATIENCE_MS, &job));
    return job;
}

static uint32_t after_steps(uint32_t count)
{
    return count ? STEPPED(after_steps(count - 1), count) : 0;
}

static void prepare(void)
{
    expect_no_hang();
    step = kernel_named("chain", "chain_step");
    NEW(scheduler, created, context, NULL);
    scheduler = created;
}

TEST(budgets_that_exceed_the_device_are_refused_with_their_sum)
{
    prepare();
    gpuc_task refused;
    NEW(task, first, scheduler, PERCENT(20));
    NEW(task, second, scheduler, PERCENT(30, .deadline_us = 5000));
    FAILS(LIMIT, "come to 100.01%", gpuc_task_create(scheduler, TASK(.budget_us = 2001, .period_us = 10000), &refused));
    NEW(task, third, scheduler, PERCENT(20));
    FAILS(LIMIT, "come to 105.00%", gpuc_task_update(first, PERCENT(25)));
    OK(gpuc_task_update(second, PERCENT(30)));
    OK(gpuc_task_update(first, PERCENT(50)));
    OK(gpuc_task_destroy(third));
    INFO(scheduler, info, scheduler);
    MUST(info.tasks == 2 && info.reserved > 0.799 && info.reserved <= 0.8 && info.levels >= 2);
    FAILS(INVALID_ARGUMENT, "needs a budget_us", gpuc_task_create(scheduler, NULL, &refused));
    FAILS(INVALID_ARGUMENT, "after the period's end",
          gpuc_task_create(scheduler, PERCENT(1, .deadline_us = 10001), &refused));
    FAILS(INVALID_ARGUMENT, "does not fit", gpuc_task_create(scheduler, PERCENT(2, .deadline_us = 100), &refused));
    FAILS(LIMIT, "an hour", gpuc_task_create(scheduler, TASK(.budget_us = 1, .period_us = UINT64_MAX), &refused));
    FAILS(LIMIT, "limit is 65536", gpuc_task_create(scheduler, PERCENT(1, .queue_size = 65537), &refused));
    FAILS(INVALID_ARGUMENT, "cannot change", gpuc_task_update(first, PERCENT(1, .queue_size = 1)));
    for (int i = 2; i < GPUC_MAX_TASKS; i++) {
        NEW(task, small, scheduler, TASK(.budget_us = 1, .period_us = 10000));
    }
    FAILS(LIMIT, "1024 tasks", gpuc_task_create(scheduler, PERCENT(1), &refused));
}

struct client {
    gpuc_task task;
    struct stepper stepper;
};

enum { JOBS = 100 };

static gpuc_status submit_many(void *data)
{
    struct client *it = data;
    uint64_t job = 0;
    gpuc_status status = GPUC_OK;
    while (job < JOBS && !status)
        status = gpuc_task_submit(it->task, JOB(.function = take_step, .data = &it->stepper, .release = count_release),
                                  GPUC_FOREVER, &job);
    return status ?: gpuc_task_wait(it->task, job, GPUC_FOREVER);
}

TEST(the_jobs_of_each_task_run_in_order_beside_others_and_a_capture)
{
    prepare();
    struct client clients[14];
    struct thread *threads[COUNT(clients)];
    for (size_t i = 0; i < COUNT(clients); i++) {
        NEW(task, task, scheduler,
            TASK(.flags = i % 5 ? 0 : GPUC_TASK_CAPPED, .budget_us = 20 + 30 * i, .period_us = 300 + 450 * i,
                 .queue_size = 1 + i));
        clients[i] = (struct client){task, {.word = new_zero()}};
    }
    begin_capture(native_of(stream));
    for (size_t i = 0; i < COUNT(clients); i++)
        threads[i] = start_thread(submit_many, &clients[i]);
    for (size_t i = 0; i < COUNT(clients); i++)
        OK(join_thread(threads[i]));
    MUST(end_capture(native_of(stream)));
    for (size_t i = 0; i < COUNT(clients); i++) {
        INFO(task, info, clients[i].task);
        MUST(info.jobs == JOBS && !info.unfinished && !info.failed && clients[i].stepper.tally.releases == JOBS);
        assert_int_equal(get_word(clients[i].stepper.word, 0), after_steps(JOBS));
    }
}

TEST(a_job_holds_its_exec_and_is_ordered_against_events)
{
    prepare();
    NEW(task, task, scheduler, PERCENT(10));
    NEW(task, other, scheduler, PERCENT(10));
    NEW(event, event, context, NULL);
    NEW(stream, later, context, NULL);
    NEW(graph, graph, context, NULL);
    gpuc_buffer word = new_zero();
    struct stepper free_to_go = {.word = new_zero()};
    NODE(node, launch, graph, NULL, 0, step, STEP_ARGS(word, 2));
    NEW(exec, exec, graph, NULL);
    struct word gate = park(stream);
    OK(gpuc_launch(stream, step, STEP_ARGS(word, 1)));
    OK(gpuc_event_record(stream, event));
    uint64_t job;
    OK(gpuc_task_submit(task, JOB(.exec = exec, .after = event), 0, &job));
    OK(gpuc_event_record(later, event)); /* which does not let the job go */
    OK(gpuc_exec_destroy(exec));
    OK(gpuc_task_wait(other, submit(other, &free_to_go), PATIENCE_MS));
    FAILS(TIMEOUT, "job 1 has not started", gpuc_task_wait(task, job, 20));
    FAILS(TIMEOUT, "job 1 has not started", gpuc_stream_wait_job(later, task, job, 0));
    FAILS(INVALID_ARGUMENT, "has no job 2", gpuc_task_wait(task, 2, 0));
    FAILS(INVALID_ARGUMENT, "either an exec or a function", gpuc_task_submit(task, NULL, 0, &(uint64_t){0}));
    *gate.value = 1;

    struct stepper slow = {.word = word, .gate = new_word(), .tally.calls = 2};
    OK(gpuc_stream_wait_job(later, task, submit(task, &slow), PATIENCE_MS));
    OK(gpuc_launch(later, step, STEP_ARGS(word, 4)));
    FAILS(TIMEOUT, "job 2 has not ended", gpuc_task_wait(task, 2, 20));
    *slow.gate.value = 1;
    OK(gpuc_stream_sync(later));
    assert_int_equal(get_word(word, 0), after_steps(4));
    OK(gpuc_task_wait(task, 2, PATIENCE_MS));
}

/* A job that stands still on the device is as long as the test likes. */
TEST(an_overrun_is_overtaken_and_is_charged_only_for_its_own_time)
{
    prepare();
    NEW(task, runaway, scheduler, TASK(.budget_us = 100, .period_us = 1000, .queue_size = 2));
    NEW(task, polite, scheduler, TASK(.budget_us = 5000000, .period_us = 6000000));
    NEW(task, urgent, scheduler, TASK(.budget_us = 100, .period_us = 2000));
    struct stepper endless = {.word = new_zero(), .gate = new_word()}, next = {.word = endless.word};
    struct stepper overtaker = {.word = new_zero(), .gate = new_word()}, patient = {.word = new_zero()};
    double start_ms = now_ms();
    OK(gpuc_stream_wait_job(stream, runaway, submit(runaway, &endless), PATIENCE_MS));
    submit(runaway, &next);
    FAILS(TIMEOUT, "queue is full", gpuc_task_submit(runaway, JOB(.function = take_step), 5, &(uint64_t){0}));
    uint64_t last = submit(polite, &patient);
    NEW(stream, follower, context, NULL);
    OK(gpuc_stream_wait_job(follower, urgent, submit(urgent, &overtaker), PATIENCE_MS));
    FAILS(TIMEOUT, "has not ended", gpuc_task_wait(urgent, 1, 100));
    *overtaker.gate.value = 1;
    OK(gpuc_task_wait(urgent, 1, PATIENCE_MS));
    *endless.gate.value = 1;
    OK(gpuc_task_wait(polite, last, PATIENCE_MS));
    OK(gpuc_task_wait(runaway, 2, PATIENCE_MS));
    double elapsed_us = 1000 * (now_ms() - start_ms);
    INFO(task, below, runaway);
    INFO(task, above, urgent);
    INFO(task, beside, polite);
    MUST(above.used_us >= 50000 && (double)(above.used_us + below.used_us + beside.used_us) <= elapsed_us);
    MUST(above.overruns == 1 && above.missed_deadlines == 1 && below.worst_response_us >= 100000 && !beside.overruns);
}

TEST(a_capped_task_waits_for_its_next_period_on_an_idle_device)
{
    prepare();
    NEW(task, task, scheduler, TASK(.flags = GPUC_TASK_CAPPED, .budget_us = 1, .period_us = 1000000000));
    struct stepper it = {.word = new_zero(), .gate = new_word()};
    OK(gpuc_stream_wait_job(stream, task, submit(task, &it), PATIENCE_MS));
    FAILS(TIMEOUT, "not ended", gpuc_task_wait(task, 1, 5));
    *it.gate.value = 1;
    OK(gpuc_task_wait(task, 1, PATIENCE_MS));
    FAILS(TIMEOUT, "not started", gpuc_task_wait(task, submit(task, &it), 50));
    OK(gpuc_task_update(task, TASK(.budget_us = 1, .period_us = 1000000000)));
    OK(gpuc_task_wait(task, 2, PATIENCE_MS));
}

static int misbehave(gpuc_stream on, void *data)
{
    const gpuc_task *task = data;
    bool is_refused =
        gpuc_stream_destroy(on) == GPUC_ERROR_INVALID_ARGUMENT &&
        gpuc_task_destroy(*task) == GPUC_ERROR_INVALID_STATE &&
        gpuc_scheduler_destroy(scheduler) == GPUC_ERROR_INVALID_STATE &&
        gpuc_task_wait(*task, 1, GPUC_FOREVER) == GPUC_ERROR_INVALID_STATE &&
        gpuc_task_submit(*task, JOB(.function = misbehave), GPUC_FOREVER, &(uint64_t){0}) == GPUC_ERROR_TIMEOUT;
    return !is_refused || gpuc_capture_begin(on);
}

static int leave_a_batch_open(gpuc_stream on, void *data)
{
    return gpuc_batch_begin(on) || take_step(on, data);
}

TEST(a_job_that_fails_tells_each_waiter_and_spares_the_next)
{
    prepare();
    NEW(task, task, scheduler, PERCENT(10, .queue_size = 1));
    uint64_t job;
    OK(gpuc_task_submit(task, JOB(.function = misbehave, .data = &task), 0, &job));
    struct stepper good = {.word = new_zero()}, bad = {.word = new_zero(), .result = 7}, lost = {0};
    OK(gpuc_task_submit(task, JOB(.function = leave_a_batch_open, .data = &good), PATIENCE_MS, &job));
    submit(task, &bad);
    submit(task, &lost);
    OK(gpuc_task_wait(task, submit(task, &good), PATIENCE_MS));
    for (int waiter = 0; waiter < 2; waiter++) {
        FAILS(CAPTURE, "job 1: its function left a capture open", gpuc_task_wait(task, 1, 0));
        OK(gpuc_task_wait(task, 2, 0));
        FAILS(CALLBACK, "job 3: its function returned 7", gpuc_stream_wait_job(stream, task, 3, 0));
        FAILS(CALLBACK, "after this error: chain_step: the buffer in argument 1", gpuc_task_wait(task, 4, 0));
    }
    INFO(task, info, task);
    MUST(info.failed == 3 && get_word(good.word, 0) == after_steps(2));
    for (int i = 0; i < 32; i++)
        job = submit(task, i % 2 ? &good : &bad);
    OK(gpuc_task_wait(task, job, PATIENCE_MS));
    FAILS(NOT_FOUND, "forgotten", gpuc_task_wait(task, 3, 0));
}

struct waiter {
    gpuc_task task;
    uint64_t job; /* or 0, to wait for room */
};

static gpuc_status is_told(void *data)
{
    const struct waiter *it = data;
    gpuc_status status = it->job ? gpuc_task_wait(it->task, it->job, GPUC_FOREVER)
                                 : gpuc_task_submit(it->task, JOB(.function = take_step), GPUC_FOREVER, &(uint64_t){0});
    return status == (it->job == 1 ? GPUC_OK : GPUC_ERROR_CANCELLED) ? GPUC_OK : GPUC_ERROR_SYSTEM;
}

static gpuc_status end_it(void *task)
{
    return task ? gpuc_task_destroy(*(gpuc_task *)task) : gpuc_scheduler_destroy(scheduler);
}

TEST(a_destroy_lets_started_jobs_end_drops_the_rest_and_tells_everyone)
{
    for (int of_task = 0; of_task < 2; of_task++) {
        prepare();
        NEW(task, task, scheduler, PERCENT(10, .flags = GPUC_TASK_CAPPED, .queue_size = 3));
        struct stepper it = {.word = new_zero(), .gate = new_word()};
        struct waiter waiters[] = {
            {task, submit(task, &it)}, {task, submit(task, &it)}, {task, submit(task, &it)}, {task, 0}};
        struct thread *threads[COUNT(waiters)];
        OK(gpuc_stream_wait_job(stream, task, 1, PATIENCE_MS));
        for (size_t i = 0; i < COUNT(waiters); i++)
            expect_blocked(threads[i] = start_thread(is_told, &waiters[i]));
        struct thread *ender = start_thread(end_it, of_task ? &task : NULL);
        OK(join_thread(threads[3]));
        expect_blocked(ender);
        *it.gate.value = 1;
        OK(join_thread(ender));
        MUST(it.tally.releases == 3 && it.tally.calls == 1 && get_word(it.word, 0) == 1);
        for (size_t i = 0; i < 3; i++)
            OK(join_thread(threads[i]));
        if (!of_task)
            FAILS(CANCELLED, "the scheduler was destroyed",
                  gpuc_task_submit(task, JOB(.function = take_step), 0, &(uint64_t){0}));
    }
}

static int fault(gpuc_stream on, void *data)
{
    const struct word *gate = data;
    return gpuc_stream_wait_value32(on, gate->buffer, 0, GPUC_COMPARE_EQUAL, 1) ||
           gpuc_launch(on, step, ONE_THREAD, GPUC_ARGS(gpuc_arg_address(8), gpuc_arg_u32(1)));
}

ROLE(meets_a_fault)
{
    prepare();
    NEW(task, culprit, scheduler, TASK(.budget_us = 20000000, .period_us = 40000000));
    NEW(task, victim, scheduler, TASK(.budget_us = 1000, .period_us = 3000000000));
    struct stepper it = {.word = new_zero()};
    struct word gate = new_word();
    uint64_t job;
    OK(gpuc_task_submit(culprit, JOB(.function = fault, .data = &gate), 0, &job));
    OK(gpuc_stream_wait_job(stream, culprit, job, PATIENCE_MS));
    for (int i = 0; i < 20; i++)
        submit(victim, &it);
    *gate.value = 1;
    FAILS(FATAL, "job 1: ", gpuc_task_wait(culprit, job, PATIENCE_MS));
    for (job = 20; job; job--)
        FAILS(FATAL, "must restart", gpuc_task_wait(victim, job, PATIENCE_MS));
    FAILS(FATAL, "must restart", gpuc_task_submit(victim, JOB(.function = take_step), 0, &job));
    OK(gpuc_scheduler_destroy(scheduler));
    OK(gpuc_task_destroy(victim));
    assert_int_equal(it.tally.releases, 20);
    _exit(0); /* the driver can free nothing now */
}

BARE_TEST(a_kernel_fault_ends_every_job)
{
    join(spawn("meets_a_fault", NULL));
}

static int note_thread(gpuc_stream on, void *data)
{
    (void)on;
    return pthread_getcpuclockid(pthread_self(), data);
}

TEST(an_idle_scheduler_does_not_run)
{
    prepare();
    NEW(task, task, scheduler, PERCENT(10));
    clockid_t clock;
    uint64_t job;
    OK(gpuc_task_submit(task, JOB(.function = note_thread, .data = &clock), 0, &job));
    OK(gpuc_task_wait(task, job, PATIENCE_MS));
    struct timespec before, after = {0};
    do { /* until it has gone to sleep */
        before = after;
        usleep(100000);
        MUST(clock_gettime(clock, &after) == 0);
    } while (memcmp(&before, &after, sizeof after) != 0);
}

TEST(a_trace_has_a_track_for_each_task)
{
    prepare();
    NEW(task, named, scheduler, PERCENT(10));
    NEW(task, nameless, scheduler, PERCENT(10));
    struct stepper it = {.word = new_zero()};
    OK(gpuc_label_set(named.id, "a \"detector\""));
    OK(gpuc_trace_start(NULL));
    OK(gpuc_task_wait(named, submit(named, &it), PATIENCE_MS));
    OK(gpuc_task_wait(nameless, submit(nameless, &it), PATIENCE_MS));
    OK(gpuc_trace_stop());
    int fd = memfd_create("trace", MFD_CLOEXEC);
    later_close(fd);
    char *text = scratch(MIB);
    OK(gpuc_trace_write_timeline(fd));
    OK(gpuc_trace_write_summary(fd));
    MUST(pread(fd, text, MIB - 1, 0) > 0);
    MUST(strstr(text, "\"args\":{\"name\":\"a \\\"detector\\\"\"}") && strstr(text, "\"args\":{\"name\":\"task 2\"}"));
    MUST(strstr(text, "\"cat\":\"job\"") && strstr(text, "\"used_us\":") && strstr(text, "\nJobs") &&
         !strstr(text, "cuEventQuery"));
}

static void destroy_beside_a_batch(bool whole_scheduler)
{
    NEW(task, task, scheduler, PERCENT(10));
    struct stepper waiting = {.word = new_zero(), .gate = new_word()};
    NEW(stream, later, context, NULL);
    OK(gpuc_stream_wait_job(later, task, submit(task, &waiting), PATIENCE_MS));
    OK(gpuc_batch_begin(stream));
    OK(gpuc_launch(stream, step, STEP_ARGS(waiting.gate.buffer, 1)));
    OK(whole_scheduler ? gpuc_scheduler_destroy(scheduler) : gpuc_task_destroy(task));
    OK(gpuc_batch_end(stream));
    assert_int_equal(get_word(waiting.word, 0), after_steps(1));
}

TEST(a_destroy_submits_the_batch_that_a_job_waits_for)
{
    prepare();
    destroy_beside_a_batch(false);
    destroy_beside_a_batch(true);
}

TEST(a_job_that_is_last_to_hold_a_buffer_holds_up_no_other)
{
    prepare();
    NEW(task, task, scheduler, PERCENT(10));
    NEW(event, event, context, NULL);
    NEW(stream, unrelated, context, NULL);
    NEW(graph, graph, context, NULL);
    NEW(buffer, doomed, context, 4, NULL);
    NODE(node, launch, graph, NULL, 0, step, STEP_ARGS(doomed, 1));
    NEW(exec, exec, graph, NULL);
    run_exec(exec);
    struct word gate = park(stream), other_gate = park(unrelated);
    uint64_t job;
    OK(gpuc_event_record(stream, event));
    OK(gpuc_task_submit(task, JOB(.exec = exec, .after = event), 0, &job));
    OK(gpuc_exec_destroy(exec) || gpuc_graph_destroy(graph) || gpuc_buffer_destroy(doomed));
    *gate.value = 1;
    OK(gpuc_task_wait(task, job, PATIENCE_MS));
    *other_gate.value = 1;
}

static int count_job(gpuc_stream on, void *tally)
{
    (void)on;
    count_call(tally);
    return 0;
}

enum awaited { ONE_EVENT, ONE_RECORD_EACH, ONE_EVENT_EACH, OTHER_CODES_EVENT, AWAITED_COUNT };

TEST(a_job_runs_beside_a_thousand_tasks_that_wait_for_events)
{
    prepare();
    static gpuc_task tasks[GPUC_MAX_TASKS];
    for (size_t i = 0; i < COUNT(tasks); i++) {
        NEW(task, task, scheduler, TASK(.budget_us = 100, .period_us = 1000000));
        tasks[i] = task;
    }
    NEW(stream, idle, context, NULL);
    struct stepper free_to_go = {.word = new_zero()};
    for (enum awaited way = 0; way < AWAITED_COUNT; way++) {
        struct tally tally = {0};
        struct word gate = park(stream);
        gpuc_event event = {0};
        uint64_t job = 0;
        for (size_t i = 1; i < COUNT(tasks); i++) {
            if (!event.id || way == ONE_EVENT_EACH) {
                NEW(event, created, context, NULL);
                event = created;
            }
            if (way == OTHER_CODES_EVENT)
                OK(gpuc_event_get_native(event, &(CUevent){NULL}));
            if (i == 1 || ((way == ONE_RECORD_EACH || way == ONE_EVENT_EACH) && i < 500)) /* the queue is not filled */
                OK(gpuc_event_record(stream, event));
            OK(gpuc_task_submit(tasks[i], JOB(.function = count_job, .data = &tally, .after = event), 0, &job));
        }
        OK(gpuc_event_record(idle, event) || gpuc_event_sync(event));
        OK(gpuc_task_wait(tasks[0], submit(tasks[0], &free_to_go), PATIENCE_MS));
        FAILS(TIMEOUT, "has not started", gpuc_task_wait(tasks[1], job, 20));
        MUST(way == ONE_EVENT_EACH ? tally.calls <= GPUC_MAX_TASKS - 500 : !tally.calls);
        *gate.value = 1;
        for (size_t i = 1; i < COUNT(tasks); i++)
            OK(gpuc_task_wait(tasks[i], job, PATIENCE_MS));
        assert_int_equal(tally.calls, COUNT(tasks) - 1);
    }
}

TEST(each_job_waits_for_its_own_record_of_an_event_that_is_then_given_out)
{
    prepare();
    NEW(event, event, context, NULL);
    gpuc_task tasks[3];
    struct word gates[3];
    struct tally tally = {0};
    for (size_t i = 0; i < COUNT(tasks); i++) {
        NEW(task, task, scheduler, PERCENT(1));
        NEW(stream, producer, context, NULL);
        gates[i] = park(producer);
        OK(gpuc_event_record(producer, event));
        OK(gpuc_task_submit(tasks[i] = task, JOB(.function = count_job, .data = &tally, .after = event), 0,
                            &(uint64_t){0}));
    }
    CUevent native;
    OK(gpuc_event_get_native(event, &native));
    RAW(ERROR_NOT_READY, cuEventQuery(native));
    RAW(SUCCESS, cuEventRecord(native, native_of(stream)));
    for (const int *which = (int[]){1, 0, 2, -1}; *which >= 0; which++) {
        FAILS(TIMEOUT, "has not started", gpuc_task_wait(tasks[*which], 1, 20));
        *gates[*which].value = 1;
        OK(gpuc_task_wait(tasks[*which], 1, PATIENCE_MS));
    }
}

TEST(a_submit_keeps_to_its_timeout_when_too_many_jobs_wait_for_other_codes_events)
{
    prepare();
    NEW(task, task, scheduler, PERCENT(1, .queue_size = 4096));
    NEW(event, event, context, GPUC_DESC(gpuc_event_desc, .flags = GPUC_EVENT_SHAREABLE));
    struct tally tally = {0};
    struct word gate = park(stream);
    const gpuc_job_desc *desc = JOB(.function = count_job, .data = &tally, .after = event);
    uint64_t job;
    OK(gpuc_event_record(stream, event));
    for (int i = 0; i < 1200; i++)
        OK(gpuc_task_submit(task, desc, 0, &job));
    FAILS(TIMEOUT, "1200 jobs are waiting", gpuc_task_submit(task, desc, 5, &job));
    *gate.value = 1;
    OK(gpuc_task_submit(task, desc, PATIENCE_MS, &job) || gpuc_task_wait(task, job, PATIENCE_MS));
    assert_int_equal(tally.calls, 1201);
}

static int dawdle(gpuc_stream on, void *unused)
{
    (void)on, (void)unused;
    return usleep(10000);
}

TEST(a_response_counts_from_the_event_for_every_job_behind_it)
{
    prepare();
    NEW(task, task, scheduler, PERCENT(10));
    NEW(event, event, context, NULL);
    struct word gate = park(stream);
    uint64_t job;
    OK(gpuc_event_record(stream, event));
    for (int i = 0; i < 8; i++)
        OK(gpuc_task_submit(task, JOB(.function = dawdle, .after = event), 0, &job));
    *gate.value = 1;
    OK(gpuc_context_sync(context));
    OK(gpuc_task_wait(task, job, PATIENCE_MS));
    INFO(task, info, task);
    MUST(info.worst_response_us >= 50000);
}
