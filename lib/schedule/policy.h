/*
 * Which job starts next, and at which priority: constant bandwidth servers under earliest-deadline-first. It is a
 * function of the times that it is told, in nanoseconds, and knows no clock, lock or driver.
 *
 * Started jobs form a stack of levels. The device runs the first job of the highest level that has one. A job's level
 * cannot change, so the policy has to foresee overruns: a server that has overrun lately is ranked by the deadline that
 * it would have after a job as long as its last.
 */
#pragma once

#include "base/list.h"

#include <stdbool.h>
#include <stdint.h>

#define GP_NEVER INT64_MAX
#define GP_WHOLE_DEVICE ((uint64_t)1 << 40)

enum { GP_MAX_LEVELS = 8, GP_LEVEL_DEPTH = 2 };

struct gp_terms {
    int64_t budget, period, deadline;
    bool is_capped;
};

struct gp_server {
    struct gp_terms terms;
    bool is_ready; /* it has a job that has not started, and could */
    int64_t ready_at;
    int started; /* jobs on the stack, all in one level */
    int level;
    int64_t release, left; /* when its period began, or will; and its budget then, before the jobs on the stack */
    int64_t last_length, suspect_until;
    struct gp_link link;
};

struct gp_run {
    struct gp_server *server;
    int64_t ready_at;
    int64_t guessed;         /* the time that it has had, by the host's clock */
    int64_t start, measured; /* by the device's. The caller sets the start, which is GP_NEVER until then */
};

struct gp_level {
    struct gp_run runs[GP_LEVEL_DEPTH];
    int count;
};

/* Zeroed but for `level_count`, it is empty. */
struct gp_policy {
    int level_count;
    struct gp_level levels[GP_MAX_LEVELS];
    struct gp_list servers;
    uint64_t reserved; /* of GP_WHOLE_DEVICE */
    int64_t now;
    int64_t measured_until; /* by the device's clock */
};

/* What would be reserved if the server, which may be new and zeroed, had these terms. */
uint64_t gp_policy_reserved_with(const struct gp_policy *policy, const struct gp_server *server, struct gp_terms terms);

/* Adds a zeroed server, or changes one. */
void gp_policy_admit(struct gp_policy *policy, struct gp_server *server, struct gp_terms terms);

/* It has no job on the stack. */
void gp_policy_remove(struct gp_policy *policy, struct gp_server *server);

/* Comes before the calls below, with the host's time. */
void gp_policy_advance(struct gp_policy *policy, int64_t now);

/* The server's next job could have started since then, but for its earlier ones. */
void gp_policy_make_ready(struct gp_policy *policy, struct gp_server *server, int64_t since);

/* The server whose job is to start now, or null. That job is then the last of the server's level. */
struct gp_server *gp_policy_start_next(struct gp_policy *policy);

struct gp_charge {
    int64_t used;
    bool is_overrun;
};

/* The level's first job ended at that time of the device's. Tell them in that order, with all starts that are known. */
struct gp_charge gp_policy_finish(struct gp_policy *policy, int level, int64_t end);

/* With an empty stack: when a capped server's job may start, or GP_NEVER. */
int64_t gp_policy_next_release(const struct gp_policy *policy);
