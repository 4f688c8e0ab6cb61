#include "trace/log.h"

#include "base/hash.h"
#include "base/object.h"

#include <string.h>
#include <sys/param.h>

enum { OTHERS = GP_SUBJECT_SLOTS - 1, ALL_SLOTS = GP_CATEGORIES * GP_SUBJECT_SLOTS };

struct gp_log gp_log = {.lock = PTHREAD_MUTEX_INITIALIZER};

gpuc_status gp_log_open(size_t max_records)
{
    AUTO_FREE struct gp_subject *subjects = NULL;
    struct gp_record *records;
    ALLOCATE(subjects, ALL_SLOTS);
    ALLOCATE(records, max_records);
    LOCK(&gp_log.lock);
    for (size_t i = 0; gp_log.subjects && i < ALL_SLOTS; i++)
        free(gp_log.subjects[i].name);
    free(gp_log.subjects);
    free(gp_log.records);
    gp_log.subjects = subjects;
    subjects = NULL;
    gp_log.records = records;
    gp_log.max_records = max_records;
    gp_log.record_count = gp_log.dropped = 0;
    memset(gp_log.subject_counts, 0, sizeof gp_log.subject_counts);
    gp_log.origin = gp_now();
    gp_log.is_running = true;
    return GPUC_OK;
}

void gp_log_close(void)
{
    LOCK(&gp_log.lock);
    gp_log.is_running = false;
}

uint32_t gp_log_subject(enum gp_category category, const char *name)
{
    size_t length = strnlen(name, GP_MAX_NAME), first = category * GP_SUBJECT_SLOTS, at = gp_hash_text(name, length);
    LOCK(&gp_log.lock);
    if (!gp_log.is_running)
        return first + OTHERS;
    struct gp_subject *slots = gp_log.subjects + first;
    for (at %= OTHERS; slots[at].name; at = (at + 1) % OTHERS)
        if (strncmp(slots[at].name, name, GP_MAX_NAME) == 0)
            return first + at;
    if (gp_log.subject_counts[category] < GP_MAX_SUBJECTS && (slots[at].name = calloc(length + 1, 1)))
        memcpy(slots[at].name, name, length);
    gp_log.subject_counts[category] += slots[at].name != NULL;
    return first + (slots[at].name ? at : OTHERS);
}

void gp_log_add(struct gp_record record)
{
    LOCK(&gp_log.lock);
    if (!gp_log.is_running || record.submitted < gp_log.origin)
        return;
    struct gp_subject *subject = &gp_log.subjects[record.subject];
    subject->least = subject->count++ ? MIN(subject->least, record.length) : record.length;
    subject->most = MAX(subject->most, record.length);
    subject->total += record.length;
    subject->bytes += record.bytes;
    if (gp_log.record_count < gp_log.max_records)
        gp_log.records[gp_log.record_count++] = record;
    else
        gp_log.dropped++;
}

void gp_log_add_span(uint32_t subject, int64_t start)
{
    static _Thread_local pid_t thread;
    int64_t length = gp_now() - start;
    if (!thread)
        thread = gettid();
    gp_log_add((struct gp_record){start, start, length, 0, subject, thread});
}
