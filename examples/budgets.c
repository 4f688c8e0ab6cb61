/* A task with a frame every 10 ms, beside one that runs away: on two streams, and then with budgets. */
#include "example.h"

#include <unistd.h>

enum { PERIOD_MS = 10, FRAME_MS = 3, RUNAWAY_MS = 25, FRAMES = 40, COLUMNS = 100 };

struct task {
    gpuc_stream stream;
    gpuc_task task; /* null while there is no scheduler */
    uint64_t last_job;
    uint32_t count;
    gpuc_buffer words, activity;
};

static gpuc_kernel busy;
static gpuc_buffer origin;
static uint32_t rounds = 100;

static int queue_work(gpuc_stream stream, void *data)
{
    const struct task *it = data;
    return GPUC_LAUNCH(stream, busy, GPUC_ITEMS(it->count), it->words, it->count, rounds, origin, it->activity,
                       COLUMNS);
}

static void submit(struct task *it)
{
    if (it->task.id)
        check(
            gpuc_task_submit(it->task, GPUC_DESC(gpuc_job_desc, .function = queue_work, .data = it), 0, &it->last_job));
    else
        check(queue_work(it->stream, it));
}

static void await(const struct task *it)
{
    check(it->task.id ? gpuc_task_wait(it->task, it->last_job, GPUC_FOREVER) : gpuc_stream_sync(it->stream));
}

/* A column is a millisecond, in which the task finished most of the blocks (#), or some (+). */
static void draw(const struct task tasks[2])
{
    uint32_t blocks[2][COLUMNS];
    for (int i = 0; i < 2; i++)
        fetch(tasks[i].stream, tasks[i].activity, blocks[i], sizeof blocks[i]);
    for (int i = 0; i < 2; i++) {
        printf("  %-8s|", i ? "runaway" : "frames");
        for (int ms = 0; ms < COLUMNS; ms++)
            putchar(!blocks[i][ms] ? ' ' : blocks[i][ms] >= blocks[!i][ms] ? '#' : '+');
        puts("|");
    }
}

static int run(const char *title, struct task tasks[2], int frames)
{
    struct task *frame = &tasks[0], *runaway = &tasks[1];
    for (int i = 0; i < 2; i++)
        check(gpuc_buffer_fill(frame->stream, tasks[i].activity, 0, COLUMNS * sizeof(uint32_t), "", 1));
    check(gpuc_buffer_fill(frame->stream, origin, 0, sizeof(uint64_t), "", 1));
    check(gpuc_stream_sync(frame->stream));
    for (int ms = 0; ms < frames * PERIOD_MS; ms += RUNAWAY_MS)
        submit(runaway);
    int on_time = 0;
    double start_ms = now_ms();
    for (int next = 0; next < frames; next = (int)((now_ms() - start_ms) / PERIOD_MS) + 1) {
        double early_ms = start_ms + next * PERIOD_MS - now_ms();
        usleep(early_ms > 0 ? (useconds_t)(1000 * early_ms) : 0);
        submit(frame);
        await(frame);
        on_time += now_ms() <= start_ms + (next + 1) * PERIOD_MS;
    }
    await(runaway);
    printf("%s: %d of %d frames missed\n", title, frames - on_time, frames);
    draw(tasks);
    return frames - on_time;
}

int main(void)
{
    gpuc_context context;
    gpuc_stream stream;
    gpuc_scheduler scheduler;
    start(&context, &stream);
    busy = load_kernel(context, PTX_DIR "iterate.ptx", "iterate_and_note");
    origin = zeros(context, stream, sizeof(uint64_t));
    uint32_t each_ms = is_simulated() ? 32 : 1 << 22;
    struct task tasks[] = {{.count = FRAME_MS * each_ms}, {.count = RUNAWAY_MS * each_ms}};
    for (int i = 0; i < 2; i++) {
        check(gpuc_stream_create(context, NULL, &tasks[i].stream));
        tasks[i].words = zeros(context, stream, tasks[i].count * sizeof(uint32_t));
        tasks[i].activity = zeros(context, stream, COLUMNS * sizeof(uint32_t));
    }
    check(gpuc_stream_sync(stream));
    for (int attempt = 0; attempt < 4 && !is_simulated(); attempt++) { /* sizes the work for this device */
        double start_ms = now_ms();
        submit(&tasks[1]);
        await(&tasks[1]);
        rounds = (uint32_t)(rounds * RUNAWAY_MS / (now_ms() - start_ms)) + 1;
    }
    if (is_simulated())
        puts("The simulator runs each kernel to its end, so its times mean nothing.");
    int frames = is_simulated() ? 4 : FRAMES, without = run("Two streams", tasks, frames);

    check(gpuc_scheduler_create(context, NULL, &scheduler));
    for (int i = 0; i < 2; i++)
        check(gpuc_task_create(scheduler, GPUC_DESC(gpuc_task_desc, .budget_us = 5000, .period_us = 1000 * PERIOD_MS),
                               &tasks[i].task));
    int with = run("Budgets of 50% each", tasks, frames);
    gpuc_task_info info = {.struct_size = sizeof info};
    check(gpuc_task_get_info(tasks[1].task, &info));
    printf("The runaway overran in %zu of its %zu jobs.\n", info.overruns, info.jobs);
    check(gpuc_scheduler_destroy(scheduler));
    return !info.jobs || info.failed || (!is_simulated() && with >= without);
}
