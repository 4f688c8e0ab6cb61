#include "schedule/policy.h"

#include <string.h>
#include <sys/param.h>

enum { SUSPECT_PERIODS = 16 };
#define FAR ((int64_t)1 << 60)

#define FOR_EACH_SERVER(policy, it) FOR_EACH_IN (&(policy)->servers, struct gp_server, link, it)

/* Rounded down, so that thirds make a whole. */
static uint64_t share_of(struct gp_terms terms)
{
    return terms.budget ? (uint64_t)((unsigned __int128)terms.budget * GP_WHOLE_DEVICE / terms.deadline) : 0;
}

uint64_t gp_policy_reserved_with(const struct gp_policy *policy, const struct gp_server *server, struct gp_terms terms)
{
    return policy->reserved - share_of(server->terms) + share_of(terms);
}

void gp_policy_admit(struct gp_policy *policy, struct gp_server *server, struct gp_terms terms)
{
    policy->reserved = gp_policy_reserved_with(policy, server, terms);
    if (!server->link.place) {
        *server = (struct gp_server){.release = -FAR, .suspect_until = -FAR};
        gp_list_add(&policy->servers, &server->link);
    }
    server->terms = terms;
    server->left = MIN(server->left, terms.budget);
}

void gp_policy_remove(struct gp_policy *policy, struct gp_server *server)
{
    policy->reserved -= share_of(server->terms);
    gp_list_remove(&server->link);
}

/* The start of the period whose budget covers that much more time. */
static int64_t release_after(const struct gp_server *server, int64_t time)
{
    int64_t beyond = time - server->left, delay;
    if (beyond <= 0)
        return server->release;
    /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): an admitted server has a budget */
    int64_t periods = (beyond + server->terms.budget - 1) / server->terms.budget;
    return server->release + (__builtin_mul_overflow(periods, server->terms.period, &delay) ? FAR : MIN(delay, FAR));
}

static bool is_suspect(const struct gp_policy *policy, const struct gp_server *server)
{
    return policy->now < server->suspect_until;
}

/* The time that a job is taken to need, if it has had `so_far`. */
static int64_t length_of(const struct gp_policy *policy, const struct gp_server *server, int64_t so_far)
{
    return MAX(so_far + 1, is_suspect(policy, server) ? server->last_length : 0);
}

/* Of its first job on the stack, if it has one. */
static int64_t time_so_far(const struct gp_policy *policy, const struct gp_server *server)
{
    const struct gp_run *first = policy->levels[server->level].runs;
    return server->started && first->server == server ? first->guessed : 0;
}

static int64_t deadline_of_started(const struct gp_policy *policy, const struct gp_server *server)
{
    return release_after(server, length_of(policy, server, time_so_far(policy, server))) + server->terms.deadline;
}

static int64_t deadline_of_ready(const struct gp_policy *policy, const struct gp_server *server)
{
    int64_t before = server->started ? length_of(policy, server, time_so_far(policy, server)) : 0;
    int64_t release = release_after(server, before + length_of(policy, server, 0));
    bool is_of_later_period = server->started && server->ready_at - server->release >= server->terms.period;
    return (is_of_later_period ? MAX(release, server->ready_at) : release) + server->terms.deadline;
}

static int64_t current_release(const struct gp_policy *policy, const struct gp_server *server)
{
    return release_after(server, time_so_far(policy, server) + 1);
}

/*
 * While everyone with work is ahead of their budget, they run on time that nobody claims. That time is not owed: their
 * deadlines would otherwise drift off, and a newcomer could starve them.
 */
static void forgive_spare_time(struct gp_policy *policy)
{
    int64_t lead = GP_NEVER;
    FOR_EACH_SERVER (policy, it) {
        if (!it->is_ready && !it->started)
            continue;
        int64_t ahead = current_release(policy, it) - policy->now;
        if (ahead <= 0 || (it->terms.is_capped && it->started))
            return;
        lead = it->terms.is_capped ? lead : MIN(lead, ahead);
    }
    FOR_EACH_SERVER (policy, it)
        if (lead != GP_NEVER && !it->terms.is_capped)
            it->release -= MAX(0, MIN(lead, current_release(policy, it) - policy->now));
}

/* -1 if the stack is empty. */
static int top_level(const struct gp_policy *policy)
{
    int level = policy->level_count;
    while (--level >= 0 && !policy->levels[level].count)
        continue;
    return level;
}

void gp_policy_advance(struct gp_policy *policy, int64_t now)
{
    int top = top_level(policy);
    if (top >= 0)
        policy->levels[top].runs->guessed += now - policy->now;
    policy->now = now;
}

static void renew(struct gp_server *server, int64_t time)
{
    server->release = time;
    server->left = server->terms.budget;
}

/* A job that comes at that time begins a new period, if the server has used no more than its share of the last. */
static bool may_renew(const struct gp_server *server, int64_t time)
{
    const struct gp_terms *terms = &server->terms;
    return (__int128)(terms->budget - server->left) * terms->period <=
           (__int128)(time - server->release) * terms->budget;
}

/* Moves on to the period that has budget left. If its deadline has passed, other work took that time, and it is gone.
 */
static void postpone(const struct gp_policy *policy, struct gp_server *server)
{
    if (server->left > 0)
        return;
    server->release = release_after(server, 1);
    server->left = server->terms.budget + server->left % server->terms.budget;
    if (server->release + server->terms.deadline < policy->now)
        renew(server, policy->now);
}

/* Nothing is saved up while a server is idle. */
void gp_policy_make_ready(struct gp_policy *policy, struct gp_server *server, int64_t since)
{
    bool was_idle = !server->started && !server->is_ready;
    server->is_ready = true;
    server->ready_at = since;
    if (!was_idle)
        return;
    if (may_renew(server, policy->now)) {
        renew(server, policy->now);
        return;
    }
    const struct gp_terms *terms = &server->terms;
    __int128 in_time =
        (__int128)MAX(0, server->release + terms->deadline - policy->now) * terms->budget / terms->deadline;
    server->left = (int64_t)MIN(server->left, in_time);
    postpone(policy, server);
}

/* A job that has overrun may lie above one with an earlier deadline. Whatever went above it would hold up that one too.
 */
static int64_t earliest_up_to(const struct gp_policy *policy, int top)
{
    int64_t earliest = GP_NEVER;
    for (int level = 0; level <= top; level++)
        if (policy->levels[level].count)
            earliest = MIN(earliest, deadline_of_started(policy, policy->levels[level].runs->server));
    return earliest;
}

/* The level at which a ready job with that deadline can start now, or -1. */
static int level_for(const struct gp_policy *policy, const struct gp_server *server, int64_t deadline)
{
    int top = top_level(policy);
    if (top < 0)
        return 0;
    const struct gp_level *level = &policy->levels[top];
    bool is_suspected = is_suspect(policy, server);
    if (!server->started && deadline < earliest_up_to(policy, top))
        return top + 1 < policy->level_count - is_suspected ? top + 1 : -1; /* the last is kept for the well-behaved */

    /*
     * Behind the running job, it leaves the device no gap. If that job ran away, this one would be stuck with it, and
     * those below with both; only its own server, and suspect ones, have to risk that. A level above an empty one is
     * left to drain, and the last takes one job, as nothing could overtake two.
     */
    bool may_follow = server->started ? server->level == top : is_suspected;
    for (int below = 0; below < top; below++)
        may_follow &= policy->levels[below].count && is_suspect(policy, policy->levels[below].runs->server);
    may_follow &= level->count < GP_LEVEL_DEPTH && top + 1 < policy->level_count;
    return may_follow && deadline < earliest_up_to(policy, top - 1) ? top : -1;
}

static bool is_held_back(const struct gp_policy *policy, const struct gp_server *server)
{
    return server->terms.is_capped && (server->started || server->release > policy->now);
}

struct gp_server *gp_policy_start_next(struct gp_policy *policy)
{
    forgive_spare_time(policy);
    int top = top_level(policy);
    struct gp_server *next = NULL;
    int64_t earliest = GP_NEVER, passed_over = GP_NEVER;
    int chosen = -1;
    FOR_EACH_SERVER (policy, it) {
        if (!it->is_ready || is_held_back(policy, it) || (it->started && it->level != top))
            continue;
        int64_t deadline = deadline_of_ready(policy, it);
        if (deadline > earliest)
            continue;
        int level = level_for(policy, it, deadline);
        if (level < 0 && top + 2 == policy->level_count && is_suspect(policy, it)) {
            passed_over = MIN(passed_over, deadline); /* only by one that may have the last level */
            continue;
        }
        next = it;
        earliest = deadline;
        chosen = level;
    }
    if (chosen < 0 || (chosen == top && passed_over < earliest))
        return NULL;
    struct gp_level *level = &policy->levels[chosen];
    level->runs[level->count++] = (struct gp_run){next, next->ready_at, 0, GP_NEVER, 0};
    next->is_ready = false;
    next->started++;
    next->level = chosen;
    return next;
}

/* No job has ended since the last time, so each moment belongs to the highest job that had started by then. */
static void measure_until(struct gp_policy *policy, int64_t end)
{
    int64_t rest_ends = end;
    for (int level = policy->level_count - 1; level >= 0; level--) {
        struct gp_run *run = policy->levels[level].runs;
        int64_t from = MAX(run->start, policy->measured_until);
        if (policy->levels[level].count && from < rest_ends) {
            run->measured += rest_ends - from;
            rest_ends = from;
        }
    }
    policy->measured_until = MAX(policy->measured_until, end);
}

struct gp_charge gp_policy_finish(struct gp_policy *policy, int index, int64_t end)
{
    measure_until(policy, end);
    struct gp_level *level = &policy->levels[index];
    struct gp_server *server = level->runs->server;
    int64_t used = level->runs->measured;
    memmove(level->runs, level->runs + 1, --level->count * sizeof *level->runs);
    server->started--;
    server->left -= used;
    server->last_length = used;
    struct gp_charge charge = {used, server->left < 0};
    bool has_more = server->is_ready || server->started;
    int64_t next_at = server->started ? level->runs->ready_at : server->ready_at;
    if (has_more && may_renew(server, next_at)) /* it has only been late */
        renew(server, next_at);
    if (charge.is_overrun || (has_more && !server->left))
        server->suspect_until = MAX(policy->now, release_after(server, 1)) + SUSPECT_PERIODS * server->terms.period;
    if (has_more)
        postpone(policy, server);
    return charge;
}

int64_t gp_policy_next_release(const struct gp_policy *policy)
{
    int64_t first = GP_NEVER;
    FOR_EACH_SERVER (policy, it)
        first = it->is_ready ? MIN(first, it->release) : first;
    return first;
}
