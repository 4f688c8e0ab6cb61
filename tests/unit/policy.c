/* The scheduler's policy, on a virtual clock and a device that can change jobs only between blocks. */
#include "schedule/policy.h"

#include "support/check.h"

#include <sys/param.h>

enum { US = 1000, MS = 1000000, MOST_TASKS = 12, MOST_QUEUED = 64 };

enum habit {
    PUNCTUAL, /* its jobs fit its budget, and come at least a period apart */
    GREEDY,   /* always has more jobs, of one length */
    ERRATIC,  /* jobs of any length up to that, in bursts */
};

struct task {
    struct gp_server server;
    enum habit habit;
    int64_t length, next_arrival;
    int64_t arrivals[MOST_QUEUED];
    int submitted, started, ended;
    int64_t ran, charged, worst_response;
};

static struct world {
    struct gp_policy policy;
    struct task tasks[MOST_TASKS];
    int count;
    int64_t now, block, block_ends;
    int64_t left[GP_MAX_LEVELS][GP_LEVEL_DEPTH];
    int running; /* the level whose block is on the device, or -1 */
    int deepest;
    uint64_t seed;
} it;

static int64_t pick(int64_t low, int64_t high)
{
    it.seed = it.seed * 6364136223846793005U + 1442695040888963407U;
    return low + (int64_t)((it.seed >> 24) % (uint64_t)(high - low + 1));
}

static void begin(uint64_t seed, int levels, int64_t block)
{
    it = (struct world){.policy.level_count = levels, .block = block, .running = -1, .seed = seed};
}

static struct task *add(enum habit habit, struct gp_terms terms, int64_t length)
{
    struct task *task = &it.tasks[it.count++];
    *task = (struct task){.habit = habit, .length = length, .next_arrival = it.now};
    assert_true(gp_policy_reserved_with(&it.policy, &task->server, terms) <= GP_WHOLE_DEVICE);
    gp_policy_admit(&it.policy, &task->server, terms);
    return task;
}

static void arrive(struct task *task)
{
    int64_t period = task->server.terms.period;
    int64_t jobs = task->habit == GREEDY     ? 3 - (task->submitted - task->ended)
                   : task->habit == PUNCTUAL ? 1
                                             : pick(1, 5);
    for (; jobs > 0 && task->submitted - task->ended < MOST_QUEUED; jobs--)
        task->arrivals[task->submitted++ % MOST_QUEUED] = it.now;
    task->next_arrival = task->habit == GREEDY     ? GP_NEVER
                         : task->habit == PUNCTUAL ? it.now + period + pick(0, 3) / 3 * pick(0, 5 * period)
                                                   : it.now + pick(1, 20 * period);
}

static void end_block(void)
{
    int level = it.running;
    it.running = -1;
    if (it.left[level][0])
        return;
    struct task *task = GP_OWNER(struct task, server, it.policy.levels[level].runs->server);
    task->charged += gp_policy_finish(&it.policy, level, it.now).used;
    it.left[level][0] = it.left[level][1];
    it.policy.levels[level].runs->start = it.now;
    task->worst_response = MAX(task->worst_response, it.now - task->arrivals[task->ended % MOST_QUEUED]);
    task->ended++;
    if (task->habit == GREEDY && task->length)
        task->next_arrival = it.now;
}

static void start_jobs(void)
{
    for (struct gp_server *server = &it.tasks->server; server;) {
        for (struct task *task = it.tasks; task < it.tasks + it.count; task++)
            if (task->started < task->submitted && !task->server.is_ready)
                gp_policy_make_ready(&it.policy, &task->server, task->arrivals[task->started % MOST_QUEUED]);
        if (!(server = gp_policy_start_next(&it.policy)))
            return;
        struct task *task = GP_OWNER(struct task, server, server);
        struct gp_level *level = &it.policy.levels[server->level];
        bool varies = task->habit == ERRATIC || (task->habit == PUNCTUAL && pick(0, 1));
        it.left[server->level][level->count - 1] = varies ? pick(1, task->length) : MAX(task->length, 1);
        level->runs[level->count - 1].start = it.now;
        it.deepest = MAX(it.deepest, server->level);
        task->started++;
    }
}

static void run_for(int64_t duration)
{
    for (int64_t end = it.now + duration; it.now < end;) {
        gp_policy_advance(&it.policy, it.now);
        if (it.running >= 0 && it.block_ends == it.now)
            end_block();
        for (struct task *task = it.tasks; task < it.tasks + it.count; task++)
            if (task->next_arrival <= it.now)
                arrive(task);
        start_jobs();
        for (int level = it.policy.level_count - 1; level >= 0 && it.running < 0; level--)
            if (it.policy.levels[level].count) {
                int64_t time = MIN(it.left[level][0], it.block);
                it.left[it.running = level][0] -= time;
                it.block_ends = it.now + time;
                GP_OWNER(struct task, server, it.policy.levels[level].runs->server)->ran += time;
            }
        int64_t next = MIN(end, it.running >= 0 ? it.block_ends : gp_policy_next_release(&it.policy));
        for (const struct task *task = it.tasks; task < it.tasks + it.count; task++)
            next = MIN(next, task->next_arrival);
        assert_true(next > it.now);
        it.now = next;
    }
}

static void forget_totals(void)
{
    for (struct task *task = it.tasks; task < it.tasks + it.count; task++)
        task->ran = task->charged = task->worst_response = 0;
}

/* Fills the device, often to the brim. A punctual task's budget has room for the block that it may have to wait for. */
static void add_random_tasks(int count, enum habit others)
{
    int64_t weights[MOST_TASKS], total = 0, percent = pick(0, 1) ? 100 : pick(40, 100);
    for (int i = 0; i < count; i++)
        total += weights[i] = pick(2, 10);
    for (int i = 0; i < count; i++) {
        int64_t period = pick(8, 60) * MS, deadline = pick(0, 2) ? period : pick(8 * MS, period);
        struct gp_terms terms = {deadline * weights[i] * percent / total / 100, period, deadline, !pick(0, 4)};
        bool is_punctual = !i || pick(0, 1);
        add(is_punctual ? PUNCTUAL : others, terms,
            is_punctual ? terms.budget - it.block : pick(50 * US, 4 * terms.budget))
            ->next_arrival = pick(0, period);
    }
}

static void expect_punctual_within(int64_t blocking)
{
    for (const struct task *task = it.tasks; task < it.tasks + it.count; task++)
        if (task->habit == PUNCTUAL) {
            assert_true(task->ended > 3);
            assert_in_range(task->worst_response, 1, task->server.terms.deadline + blocking);
        }
}

static void with_foreseen_overruns_and_enough_levels_only_a_block_is_in_the_way(void **unused)
{
    (void)unused;
    int deepest = 0;
    for (uint64_t seed = 1; seed <= 300; seed++) {
        begin(seed, GP_MAX_LEVELS, 20 * US + (int64_t)seed % 3 * 30 * US);
        add_random_tasks(2 + (int)seed % 3, GREEDY);
        run_for(1000L * MS); /* in which each runaway shows what it is */
        forget_totals();
        run_for(2000L * MS);
        if (it.deepest < GP_MAX_LEVELS - 2)
            expect_punctual_within(it.block);
        deepest = MAX(deepest, it.deepest);
    }
    assert_in_range(deepest, 3, GP_MAX_LEVELS - 3);
}

static void whatever_the_others_do_two_jobs_of_each_are_the_most_in_the_way(void **unused)
{
    (void)unused;
    for (uint64_t seed = 1; seed <= 300; seed++) {
        begin(seed, 1 + (int)seed % 6, 50 * US);
        add_random_tasks(2 + (int)seed % (MOST_TASKS - 1), seed % 5 ? ERRATIC : GREEDY);
        run_for(3000L * MS);
        int64_t blocking = it.block;
        for (const struct task *task = it.tasks; task < it.tasks + it.count; task++)
            blocking +=
                task->habit != PUNCTUAL || it.deepest + 2 >= it.policy.level_count ? GP_LEVEL_DEPTH * task->length : 0;
        expect_punctual_within(blocking);
    }
}

static struct gp_terms percent_of_10_ms(int64_t percent, bool is_capped)
{
    return (struct gp_terms){percent * MS / 10, 10L * MS, 10L * MS, is_capped};
}

static void expect_share(const struct task *task, int64_t duration, int percent)
{
    assert_in_range(task->ran * 1000 / duration, percent * 10 - 12, percent * 10 + 12);
    assert_in_range(task->charged * 1000 / duration, percent * 10 - 12, percent * 10 + 12);
}

static void shares_follow_budgets_whatever_the_jobs_lengths(void **unused)
{
    (void)unused;
    begin(1, 6, 20 * US);
    const struct task *tasks[] = {add(GREEDY, percent_of_10_ms(20, false), 25L * MS),
                                  add(GREEDY, percent_of_10_ms(30, false), 500L * US),
                                  add(GREEDY, percent_of_10_ms(50, false), 200L * US)};
    run_for(5000L * MS);
    for (int i = 0; i < 3; i++)
        expect_share(tasks[i], 5000L * MS, (int[]){20, 30, 50}[i]);
}

static void spare_time_goes_to_those_with_work_and_is_not_held_against_them(void **unused)
{
    (void)unused;
    begin(1, 6, 20 * US);
    const struct task *early = add(GREEDY, percent_of_10_ms(10, false), 700L * US);
    const struct task *capped = add(GREEDY, percent_of_10_ms(20, true), 3L * MS);
    run_for(5000L * MS);
    expect_share(early, 5000L * MS, 80);
    expect_share(capped, 5000L * MS, 20);
    forget_totals();
    add(GREEDY, percent_of_10_ms(70, false), MS);
    run_for(100L * MS);
    assert_in_range(early->ran, 8 * MS, 13 * MS);
}

static void a_task_that_was_idle_has_saved_nothing(void **unused)
{
    (void)unused;
    begin(1, 6, 20 * US);
    const struct task *steady = add(GREEDY, percent_of_10_ms(50, false), 100L * US);
    add(GREEDY, percent_of_10_ms(50, false), 100L * US)->next_arrival = 5000L * MS;
    run_for(5000L * MS);
    forget_totals();
    run_for(30L * MS);
    assert_in_range(steady->ran, 10 * MS, 20 * MS);
}

static void admission_is_exact_and_extreme_terms_do_not_overflow(void **unused)
{
    (void)unused;
    const int64_t hour = 3600000L * MS;
    begin(1, 6, MS);
    for (int i = 0; i < 3; i++)
        add(GREEDY, (struct gp_terms){MS, 3L * MS, 3L * MS, false}, MS);
    assert_true(gp_policy_reserved_with(&it.policy, &(struct gp_server){0},
                                        (struct gp_terms){US, 1000L * MS, 1000L * MS, false}) > GP_WHOLE_DEVICE);
    begin(1, 6, MS);
    const struct task *tiny = add(GREEDY, (struct gp_terms){US, hour, hour, false}, 5000L * MS);
    run_for(60000L * MS);
    assert_true(tiny->ended >= 11);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(with_foreseen_overruns_and_enough_levels_only_a_block_is_in_the_way),
        cmocka_unit_test(whatever_the_others_do_two_jobs_of_each_are_the_most_in_the_way),
        cmocka_unit_test(shares_follow_budgets_whatever_the_jobs_lengths),
        cmocka_unit_test(spare_time_goes_to_those_with_work_and_is_not_held_against_them),
        cmocka_unit_test(a_task_that_was_idle_has_saved_nothing),
        cmocka_unit_test(admission_is_exact_and_extreme_terms_do_not_overflow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
