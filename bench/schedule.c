/* Tasks under a scheduler, against plain streams. A job is one kernel of fixed work, in blocks of about 25 us. */
#include "bench.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum { MOST_TASKS = 64, QUEUE = 8, BLOCK = 256, WAVES_IN_MS = 40 };

static gpuc_kernel iterate;
static uint32_t wave, rounds; /* the threads that the device holds; what takes it one wave's time */
static gpuc_scheduler scheduler;

static struct client {
    gpuc_buffer words;
    uint32_t count;
    gpuc_task task;
    gpuc_stream stream;
    gpuc_event done[QUEUE];
    _Atomic uint64_t jobs;
    pthread_t thread;
} clients[MOST_TASKS];
static int client_count;
static atomic_bool is_stopping;

static int run_job(gpuc_stream on, void *data)
{
    const struct client *it = data;
    return GPUC_LAUNCH(on, iterate, GPUC_GRID(it->count / BLOCK, BLOCK), it->words, it->count, rounds);
}

static double time_alone(struct client *it)
{
    enum { JOBS = 20 };
    OK(gpuc_context_sync(context));
    double start = now();
    for (int i = 0; i < JOBS; i++)
        OK(run_job(stream, it));
    OK(gpuc_stream_sync(stream));
    return (now() - start) / JOBS;
}

static void add_client(double job_ms, uint64_t budget_us, uint64_t period_us, uint64_t queue_size)
{
    struct client *it = &clients[client_count++];
    *it = (struct client){.count = wave * (uint32_t)(job_ms * WAVES_IN_MS + 0.5)};
    OK(gpuc_buffer_create(context, 4 * (size_t)it->count, NULL, &it->words));
    OK(gpuc_buffer_fill(stream, it->words, 0, 4 * (size_t)it->count, &(uint32_t){1}, 4));
    OK(gpuc_stream_create(context, NULL, &it->stream));
    for (int i = 0; i < QUEUE; i++)
        OK(gpuc_event_create(context, GPUC_DESC(gpuc_event_desc, .flags = GPUC_EVENT_WAIT_BLOCK), &it->done[i]));
    OK(gpuc_task_create(
        scheduler, GPUC_DESC(gpuc_task_desc, .budget_us = budget_us, .period_us = period_us, .queue_size = queue_size),
        &it->task));
    OK(gpuc_stream_sync(stream));
}

/* With `checks`, a client's first word must have had all its jobs. */
static void remove_clients(bool checks)
{
    for (; client_count; client_count--) {
        struct client *it = &clients[client_count - 1];
        uint32_t word;
        fetch(stream, it->words, &word, sizeof word);
        MUST(!checks || word == iterated(1, (int)(it->jobs * rounds)));
        OK(gpuc_task_destroy(it->task));
        OK(gpuc_stream_destroy(it->stream));
        OK(gpuc_buffer_destroy(it->words));
        for (int i = 0; i < QUEUE; i++)
            OK(gpuc_event_destroy(it->done[i]));
    }
}

static void set_up(void)
{
    gpuc_occupancy_info fit = {.struct_size = sizeof fit};
    iterate = load_kernel(context, PTX_DIR "iterate.fatbin", "iterate");
    OK(gpuc_kernel_get_occupancy(iterate, GPUC_GRID(1, BLOCK), &fit));
    wave = fit.blocks * BLOCK;
    OK(gpuc_scheduler_create(context, NULL, &scheduler));
    add_client(1, 1, 1, 1);
    rounds = 100;
    for (int attempt = 0; attempt < 4; attempt++)
        rounds = (uint32_t)(rounds * 1e-3 / time_alone(clients)) + 1;
    remove_clients(false);
}

static void tear_down(void)
{
    remove_clients(true);
    OK(gpuc_scheduler_destroy(scheduler));
}

static uint64_t submit(struct client *it)
{
    uint64_t job;
    OK(gpuc_task_submit(it->task, GPUC_DESC(gpuc_job_desc, .function = run_job, .data = it), GPUC_FOREVER, &job));
    it->jobs++;
    return job;
}

static int jobs_each;

static double all_scheduled(void)
{
    uint64_t last[MOST_TASKS] = {0};
    double start = now();
    for (int i = 0; i < jobs_each * client_count; i++)
        last[i % client_count] = submit(&clients[i % client_count]);
    for (int i = 0; i < client_count; i++)
        OK(gpuc_task_wait(clients[i].task, last[i], GPUC_FOREVER));
    return now() - start;
}

static double all_on_streams(void)
{
    double start = now();
    for (int i = 0; i < jobs_each * client_count; i++) {
        struct client *it = &clients[i % client_count];
        OK(run_job(it->stream, it));
        it->jobs++;
    }
    for (int i = 0; i < client_count; i++)
        OK(gpuc_stream_sync(clients[i].stream));
    return now() - start;
}

void bench_schedule(size_t which)
{
    static const struct {
        const char *name;
        int tasks, jobs_each;
        double job_ms;
    } kinds[] = {[SCHEDULE_LONG] = {"schedule", 3, 60, 1},
                 [SCHEDULE_SHORT] = {"schedule_short", 3, 600, 0.1},
                 [SCHEDULE_MANY] = {"schedule_64", MOST_TASKS, 4, 1}};
    set_up();
    jobs_each = kinds[which].jobs_each;
    for (int i = 0; i < kinds[which].tasks; i++)
        add_client(kinds[which].job_ms, 10000 / kinds[which].tasks, 10000, jobs_each);
    compare((struct comparison){kinds[which].name, all_scheduled, all_on_streams, 5, "jobs/s", jobs_each * client_count,
                                true});
    tear_down();
}

static void *never_stop_scheduled(void *data)
{
    struct client *it = data;
    uint64_t job = submit(it);
    while (!is_stopping)
        job = submit(it);
    OK(gpuc_task_wait(it->task, job, GPUC_FOREVER));
    return NULL;
}

static void *never_stop_on_a_stream(void *data)
{
    struct client *it = data;
    for (; !is_stopping; it->jobs++) {
        OK(gpuc_event_sync(it->done[it->jobs % QUEUE]));
        OK(run_job(it->stream, it));
        OK(gpuc_event_record(it->stream, it->done[it->jobs % QUEUE]));
    }
    OK(gpuc_stream_sync(it->stream));
    return NULL;
}

static void start_clients(int count, void *(*run)(void *))
{
    is_stopping = false;
    for (int i = 0; i < count; i++)
        MUST(pthread_create(&clients[i].thread, NULL, run, &clients[i]) == 0);
    usleep(100000);
}

static void stop_clients(int count)
{
    is_stopping = true;
    for (int i = 0; i < count; i++)
        pthread_join(clients[i].thread, NULL);
}

/* A share is the work that a task got done in a second, by what its jobs take alone; not what the scheduler says. */
void bench_schedule_shares(size_t unused)
{
    (void)unused;
    const double job_ms[] = {2, 0.5, 0.2}, budgets[] = {0.2, 0.3, 0.5};
    double alone[3], shares[3];
    set_up();
    for (int i = 0; i < 3; i++) {
        add_client(job_ms[i], (uint64_t)(budgets[i] * 10000), 10000, QUEUE);
        alone[i] = time_alone(&clients[i]);
        clients[i].jobs = 20;
    }
    start_clients(3, never_stop_scheduled);
    double start = now();
    for (int i = 0; i < 3; i++)
        shares[i] = (double)clients[i].jobs;
    sleep(1);
    int worst = 0;
    for (int i = 0; i < 3; i++) {
        shares[i] = ((double)clients[i].jobs - shares[i]) * alone[i] / (now() - start);
        worst = shares[i] / budgets[i] < shares[worst] / budgets[worst] ? i : worst;
    }
    stop_clients(3);
    fprintf(stderr, "shares: %.1f%%, %.1f%%, %.1f%%\n", 100 * shares[0], 100 * shares[1], 100 * shares[2]);
    report((struct comparison){.name = "schedule_shares", .unit = "%", .scale = 100, .is_rate = true},
           (struct medians){1 / shares[worst], 1 / budgets[worst]});
    tear_down();
}

/* A frame that is late is not skipped, but its successor comes only once it is done. */
static double slow_response(bool is_scheduled)
{
    enum { FRAMES = 200, OTHERS = 4 };
    struct client *it = &clients[OTHERS];
    double responses[FRAMES];
    start_clients(OTHERS, is_scheduled ? never_stop_scheduled : never_stop_on_a_stream);
    for (int frame = 0; frame < FRAMES; frame++) {
        double start = now();
        if (is_scheduled) {
            OK(gpuc_task_wait(it->task, submit(it), GPUC_FOREVER));
        } else {
            OK(run_job(it->stream, it));
            OK(gpuc_stream_sync(it->stream));
            it->jobs++;
        }
        responses[frame] = now() - start;
        if (responses[frame] < 0.01)
            usleep((useconds_t)(1e6 * (0.01 - responses[frame])));
    }
    stop_clients(OTHERS);
    double middle = median(responses, FRAMES); /* which sorts them */
    fprintf(stderr, "frames %s: median %.2f ms, worst %.2f ms\n", is_scheduled ? "scheduled" : "on streams",
            1e3 * middle, 1e3 * responses[FRAMES - 1]);
    return responses[FRAMES * 99 / 100 - 1];
}

void bench_schedule_frames(size_t unused)
{
    (void)unused;
    set_up();
    for (int i = 0; i < 4; i++)
        add_client(4, 1500, 10000, QUEUE);
    add_client(3, 4000, 10000, QUEUE);
    struct medians responses = {slow_response(true), slow_response(false)};
    report((struct comparison){.name = "schedule_frames", .unit = "ms", .scale = 1e3}, responses);
    tear_down();
}
