/* Chrome's trace event format. The host is a process of threads, each device one of streams, and the tasks one more. */
#include "trace/report.h"

#include <inttypes.h>

enum { TASKS = (1 << 23) - 1, FIRST_DEVICE = 1 << 23, FIRST_STREAM = 1 << 24 }; /* above the ids that Linux gives */

/* As microseconds. %f would take its decimal mark from the program's locale. */
#define MICROSECONDS "%" PRId64 ".%03d"
#define PARTS(nanoseconds) (nanoseconds) / 1000, (int)((nanoseconds) % 1000)

static void print_name(FILE *file, const char *of, int process, size_t thread, const char *name)
{
    fprintf(file, "{\"ph\":\"M\",\"name\":\"%s_name\",\"pid\":%d,\"tid\":%zu,\"args\":{\"name\":%s}}", of, process,
            thread, QUOTED(name));
}

static void print_rows(FILE *file)
{
    for (size_t i = 0; i < gp_timer.row_count; i++) {
        const struct gp_row *row = &gp_timer.rows[i];
        char device[32], stream[48];
        snprintf(device, sizeof device, "device %d", row->clock->device);
        snprintf(stream, sizeof stream, "%sstream %llu", row->handle ? "" : "libgpuc's ", row->stream_id);
        fputs(",\n", file);
        print_name(file, "process", FIRST_DEVICE + row->clock->device, 0, device);
        fputs(",\n", file);
        print_name(file, "thread", FIRST_DEVICE + row->clock->device, FIRST_STREAM + i,
                   *row->label ? row->label : stream);
    }
}

static void print_tasks(FILE *file)
{
    bool is_first = true;
    for (size_t i = (size_t)GP_OF_TASKS * GP_SUBJECT_SLOTS; i < (size_t)(GP_OF_TASKS + 1) * GP_SUBJECT_SLOTS; i++) {
        if (!gp_log.subjects[i].count)
            continue;
        if (is_first) {
            fputs(",\n", file);
            print_name(file, "process", TASKS, 0, "tasks");
        }
        is_first = false;
        fputs(",\n", file);
        print_name(file, "thread", TASKS, i, gp_subject_name(&gp_log.subjects[i]));
    }
}

void gp_print_timeline(FILE *file)
{
    static const char *const categories[GP_CATEGORIES] = {"call", "range", "job", "kernel", "graph", "copy"};
    char name[GP_QUOTED_SIZE(GP_MAX_NAME)];
    int host = getpid();
    fprintf(file, "{\"otherData\":{\"dropped\":%" PRIu64 ",\"not_timed\":%" PRIu64 "},\"traceEvents\":[\n",
            gp_log.dropped, gp_timer.missed + gp_timer.unread);
    print_name(file, "process", host, 0, "host");
    print_rows(file);
    print_tasks(file);
    for (const struct gp_record *it = gp_log.records; it < gp_log.records + gp_log.record_count; it++) {
        enum gp_category category = it->subject / GP_SUBJECT_SLOTS;
        const struct gp_clock *clock = category >= GP_OF_KERNELS ? gp_timer.rows[it->row].clock : NULL;
        int64_t start = it->start + (clock ? clock->offset : 0) - gp_log.origin;
        fprintf(file,
                ",\n{\"ph\":\"X\",\"cat\":\"%s\",\"pid\":%d,\"tid\":%u,\"ts\":" MICROSECONDS ",\"dur\":" MICROSECONDS
                ",\"name\":%s",
                categories[category],
                clock                     ? FIRST_DEVICE + clock->device
                : category == GP_OF_TASKS ? TASKS
                                          : host,
                clock ? FIRST_STREAM + it->row : it->row, PARTS(start), PARTS(it->length),
                gp_quote(gp_subject_name(&gp_log.subjects[it->subject]), name, sizeof name));
        if (category == GP_OF_COPIES)
            fprintf(file, ",\"args\":{\"bytes\":%" PRIu64 "}", it->bytes);
        if (category == GP_OF_TASKS)
            fprintf(file, ",\"args\":{\"used_us\":" MICROSECONDS "}", PARTS((int64_t)it->bytes));
        fputc('}', file);
    }
    fputs("\n]}\n", file);
}
