/* What a trace has gathered: totals for each subject, and the records of the timeline. Times are in nanoseconds. */
#pragma once

#include "base/deadline.h"
#include "base/label.h"

enum gp_category { GP_OF_CALLS, GP_OF_RANGES, GP_OF_TASKS, GP_OF_KERNELS, GP_OF_GRAPHS, GP_OF_COPIES, GP_CATEGORIES };

enum {
    GP_MAX_NAME = 1024,     /* bytes; more are cut */
    GP_MAX_SUBJECTS = 1024, /* in a category; the rest share one more */
    GP_SUBJECT_SLOTS = 2 * GP_MAX_SUBJECTS + 1,
};

struct gp_subject {
    char *name; /* null in a free slot */
    uint64_t count, bytes;
    int64_t total, least, most;
};

struct gp_record {
    int64_t submitted;     /* by the host's clock */
    int64_t start, length; /* work on a device starts by its context's clock */
    uint64_t bytes;        /* of a task's job: the time that it was charged */
    uint32_t subject;      /* its index in the log */
    uint32_t row;          /* a thread's id, the index of a stream's row, or a task's subject */
};

extern struct gp_log {
    pthread_mutex_t lock;
    atomic_bool is_running;
    int64_t origin;
    struct gp_subject *subjects; /* GP_SUBJECT_SLOTS for each category; null before the first trace */
    size_t subject_counts[GP_CATEGORIES];
    struct gp_record *records;
    size_t record_count, max_records;
    uint64_t dropped;
} gp_log;

/* Discards the last trace. */
gpuc_status gp_log_open(size_t max_records);
void gp_log_close(void);

uint32_t gp_log_subject(enum gp_category category, const char *name);

/* Ignores what was submitted before this trace began. */
void gp_log_add(struct gp_record record);

/* From `start` until now, on this thread. */
void gp_log_add_span(uint32_t subject, int64_t start);
