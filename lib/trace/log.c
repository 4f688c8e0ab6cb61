#include "trace/log.h"

#include "base/hash.h"
#include "base/object.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

enum { OTHERS = GP_SUBJECT_SLOTS - 1, ALL_SLOTS = GP_CATEGORIES * GP_SUBJECT_SLOTS };

struct gp_log gp_log = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* With small pages, their faults cost a traced call more than the rest of its logging. */
static void prefer_huge_pages(void *memory, size_t size)
{
    const size_t huge = 2 << 20, skipped = -(uintptr_t)memory % huge;
    if (size >= skipped + huge)
        madvise((char *)memory + skipped, (size - skipped) / huge * huge, MADV_HUGEPAGE);
}

gpuc_status gp_log_open(size_t max_records)
{
    AUTO_FREE struct gp_subject *subjects = NULL;
    struct gp_record *records;
    if (!gp_log.recent)
        ALLOCATE(gp_log.recent, GP_RECENT_SPANS);
    ALLOCATE(subjects, ALL_SLOTS);
    ALLOCATE(records, max_records);
    prefer_huge_pages(records, max_records * sizeof *records);
    prefer_huge_pages(gp_log.recent, GP_RECENT_SPANS * sizeof *gp_log.recent);
    LOCK(&gp_log.lock);
    for (size_t i = 0; gp_log.subjects && i < ALL_SLOTS; i++)
        free(gp_log.subjects[i].name);
    free(gp_log.subjects);
    free(gp_log.records);
    gp_log.subjects = subjects;
    subjects = NULL;
    gp_log.records = records;
    gp_log.max_records = max_records;
    gp_log.record_count = gp_log.span_count = gp_log.path_count = gp_log.dropped = 0;
    gp_log.untimed = 0;
    gp_log.has_unplaced_work = false;
    memset(gp_log.subject_counts, 0, sizeof gp_log.subject_counts);
    memset(gp_log.paths, 0, sizeof gp_log.paths);
    gp_log.origin = gp_now();
    gp_log.edition++;
    gp_log.is_running = true;
    return GPUC_OK;
}

void gp_log_close(void)
{
    LOCK(&gp_log.lock);
    gp_log.is_running = false;
}

/* The first slot of each category stays free. */
uint16_t gp_log_keyed_subject(enum gp_category category, uint64_t key, const char *name, size_t length)
{
    size_t first = (size_t)category * GP_SUBJECT_SLOTS, at;
    LOCK(&gp_log.lock);
    if (!gp_log.is_running)
        return first + OTHERS;
    struct gp_subject *slots = gp_log.subjects + first;
    for (at = 1 + key % (OTHERS - 1); slots[at].name; at = 1 + at % (OTHERS - 1))
        if (slots[at].key == key)
            return first + at;
    if (gp_log.subject_counts[category] == GP_MAX_SUBJECTS)
        return first + OTHERS;
    if (!name)
        return 0;
    length = MIN(length, GP_MAX_NAME);
    if (!(slots[at].name = calloc(length + 1, 1)))
        return first + OTHERS;
    memcpy(slots[at].name, name, length);
    slots[at].key = key;
    gp_log.subject_counts[category]++;
    return first + at;
}

uint16_t gp_log_subject(enum gp_category category, const char *name)
{
    size_t length = strlen(name);
    return gp_log_keyed_subject(category, gp_hash_text(name, length), name, length);
}

uint16_t gp_log_path(uint16_t outer, uint16_t range)
{
    const size_t slots = GP_COUNT(gp_log.paths) - 1;
    size_t at = 1 + gp_hash(outer, range) % slots;
    LOCK(&gp_log.lock);
    for (; gp_log.paths[at].subject; at = 1 + at % slots)
        if (gp_log.paths[at].subject == range && gp_log.paths[at].outer == outer)
            return at;
    if (outer && !gp_log.paths[outer].subject) /* it is of the trace before */
        return 0;
    if (gp_log.path_count == GP_MAX_PATHS) {
        gp_log.has_unplaced_work = true;
        return outer;
    }
    gp_log.path_count++;
    gp_log.paths[at] = (struct gp_path){range, outer};
    return at;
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
    for (const struct gp_path *it = &gp_log.paths[record.path]; it->subject; it = &gp_log.paths[it->outer])
        gp_log.subjects[it->subject].on_device += record.length;
    if (gp_category_of(record.subject) <= GP_OF_RANGES)
        gp_log.recent[gp_log.span_count++ % GP_RECENT_SPANS] =
            (struct gp_host_span){record.start, record.start + record.length, record.subject};
    if (gp_log.record_count < gp_log.max_records)
        gp_log.records[gp_log.record_count++] = record;
    else
        gp_log.dropped++;
}

void gp_log_add_span(uint16_t subject, int64_t start)
{
    static _Thread_local pid_t thread;
    int64_t length = gp_now() - start;
    if (!thread)
        thread = gettid();
    gp_log_add((struct gp_record){start, start, length, .subject = subject, .row = thread});
}
