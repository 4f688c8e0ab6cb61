#include "base/handle.h"
#include "trace/report.h"

#include <inttypes.h>

enum { MAX_LISTED = 1000 };

static int by_time(const void *left, const void *right)
{
    int64_t a = (*(const struct gp_subject *const *)left)->total, b = (*(const struct gp_subject *const *)right)->total;
    return (a < b) - (a > b);
}

static void print_table(FILE *file, enum gp_category category, const char *title)
{
    const void *sorted[GP_MAX_SUBJECTS + 1];
    const struct gp_subject *slots = gp_log.subjects + (size_t)category * GP_SUBJECT_SLOTS;
    size_t count = 0;
    double total = 0;
    for (const struct gp_subject *it = slots; it < slots + GP_SUBJECT_SLOTS; it++)
        if (it->count && count < GP_COUNT(sorted)) {
            sorted[count++] = it;
            total += (double)it->total;
        }
    if (!count)
        return;
    qsort(sorted, count, sizeof *sorted, by_time);
    bool has_bytes = category == GP_OF_COPIES;
    fprintf(file, "\n%s\n  time     total ms      count      mean us       min us       max us%s  name\n", title,
            has_bytes ? "           bytes      GB/s" : "");
    for (size_t i = 0; i < count; i++) {
        const struct gp_subject *it = sorted[i];
        double time = (double)it->total;
        fprintf(file, "%5.1f%% %12.3f %10" PRIu64 " %12.2f %12.2f %12.2f", time ? 100 * time / total : 0, time / 1e6,
                it->count, time / 1e3 / (double)it->count, (double)it->least / 1e3, (double)it->most / 1e3);
        if (has_bytes)
            fprintf(file, " %15" PRIu64 " %9.2f", it->bytes, time ? (double)it->bytes / time : 0);
        fprintf(file, "  %s\n", QUOTED(gp_subject_name(it)));
    }
}

struct census {
    size_t counts[GP_KIND_END], labelled;
    uint64_t listed[MAX_LISTED];
};

static void count_handle(uint64_t id, const void *object, void *data)
{
    (void)object;
    struct census *census = data;
    gp_label label;
    census->counts[id >> GP_KIND_SHIFT]++;
    if (gp_label_get(id, label) && census->labelled++ < MAX_LISTED)
        census->listed[census->labelled - 1] = id;
}

static void print_handles(FILE *file)
{
    struct census census = {0};
    gp_handle_visit_all(count_handle, &census);
    fprintf(file, "\nHandles still alive: %zu\n", gpuc_live_handles());
    for (enum gp_kind kind = GP_NO_HANDLE + 1; kind < GP_KIND_END; kind++) {
        gp_label label;
        if (census.counts[kind])
            fprintf(file, "%6zu  %s\n", census.counts[kind], gp_handle_name(kind));
        for (size_t i = 0; i < census.labelled && i < MAX_LISTED; i++)
            if (census.listed[i] >> GP_KIND_SHIFT == kind && gp_label_get(census.listed[i], label))
                fprintf(file, "          %s\n", QUOTED(label));
    }
    if (census.labelled > MAX_LISTED)
        fprintf(file, "%zu more have labels.\n", census.labelled - MAX_LISTED);
}

void gp_print_summary(FILE *file)
{
    fprintf(file, "libgpuc trace of process %d\n", getpid());
    print_table(file, GP_OF_RANGES, "Ranges");
    print_table(file, GP_OF_TASKS, "Jobs of tasks, from start to end");
    print_table(file, GP_OF_CALLS, "Driver calls, by time on the host");
    print_table(file, GP_OF_KERNELS, "Kernels, by time on the device");
    print_table(file, GP_OF_GRAPHS, "Graphs and batches, by time on the device");
    print_table(file, GP_OF_COPIES, "Copies and fills, by time on the device");
    print_handles(file);
    if (gp_log.dropped)
        fprintf(file, "\nThe timeline is full at %zu records, and dropped %" PRIu64 ". The tables count them.\n",
                gp_log.max_records, gp_log.dropped);
    if (gp_timer.missed + gp_timer.unread)
        fprintf(file, "\nNot timed on the device: %" PRIu64 " (unfinished, failed, or past a limit).\n",
                gp_timer.missed + gp_timer.unread);
}
