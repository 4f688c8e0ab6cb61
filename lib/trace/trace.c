/* Starting, stopping and writing a trace, by call or by GPUC_TRACE. */
#include "base/desc.h"
#include "base/guard.h"
#include "trace/calls.h"
#include "trace/names.h"
#include "trace/report.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>

enum { DEFAULT_RECORDS = 1 << 20 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_running, has_run;
static int timeline_at_exit = -1;

static gpuc_status start(size_t max_records)
{
    LOCK(&lock);
    CHECK(!is_running, GPUC_ERROR_INVALID_STATE, "a trace is running already; was GPUC_TRACE set?");
    TRY(gp_log_open(max_records));
    gp_names_forget();
    gp_timer_start();
    gp_calls_intercept(true);
    is_running = has_run = true;
    return GPUC_OK;
}

gpuc_status gpuc_trace_start(const gpuc_trace_desc *given)
{
    READ_DESC(gpuc_trace_desc, desc, given, 0);
    REQUIRE(desc.max_records <= GPUC_MAX_TRACE_RECORDS, "max_records is %llu, and the limit is %d",
            (unsigned long long)desc.max_records, GPUC_MAX_TRACE_RECORDS);
    TRY(gp_driver_load());
    return start(desc.max_records ? desc.max_records : DEFAULT_RECORDS);
}

gpuc_status gpuc_trace_stop(void)
{
    TRY(gp_guard());
    LOCK(&lock);
    if (is_running) {
        gp_calls_intercept(false);
        gp_timer_stop();
        gp_log_close();
    }
    is_running = false;
    return GPUC_OK;
}

static void print_locked(FILE *file, void (*print)(FILE *file))
{
    gp_timer_collect();
    LOCK(&gp_timer.lock);
    LOCK_TOO(&gp_log.lock);
    print(file);
}

static gpuc_status write_to(int fd, void (*print)(FILE *file))
{
    TRY(gp_guard());
    LOCK(&lock);
    CHECK(has_run, GPUC_ERROR_INVALID_STATE, "no trace has been started");
    AUTO_CLOSE int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    FILE *file = copy < 0 ? NULL : fdopen(copy, "w");
    if (file) {
        gp_take_fd(&copy);
        print_locked(file, print);
        bool has_failed = ferror(file);
        if (fclose(file) == 0 && !has_failed)
            return GPUC_OK;
    }
    return gp_report_errno("cannot write the trace to fd %d", fd);
}

gpuc_status gpuc_trace_write_summary(int fd)
{
    return write_to(fd, gp_print_summary);
}

gpuc_status gpuc_trace_write_timeline(int fd)
{
    return write_to(fd, gp_print_timeline);
}

static void write_at_exit(void)
{
    gpuc_status status = gpuc_trace_write_summary(STDERR_FILENO);
    if (status != GPUC_ERROR_FORKED && timeline_at_exit >= 0)
        status = gpuc_trace_write_timeline(timeline_at_exit);
    if (status != GPUC_OK && status != GPUC_ERROR_FORKED)
        fprintf(stderr, "GPUC_TRACE: %s\n", gpuc_error_message());
}

gpuc_status gp_trace_from_environment(void)
{
    const char *setting = secure_getenv("GPUC_TRACE");
    if (!setting || !*setting || strcmp(setting, "0") == 0)
        return GPUC_OK;
    AUTO_CLOSE int fd = -1;
    if (strcmp(setting, "1") != 0) {
        char path[PATH_MAX + 16]; /* one that is cut is still too long to open */
        const char *mark = strstr(setting, "%p");
        if (mark)
            snprintf(path, sizeof path, "%.*s%d%s", (int)(mark - setting), setting, getpid(), mark + 2);
        fd = open(mark ? path : setting, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
        if (fd < 0)
            return gp_report_errno("cannot create %s, which GPUC_TRACE names", QUOTED(setting));
    }
    CHECK(atexit(write_at_exit) == 0, GPUC_ERROR_OUT_OF_MEMORY, "out of host memory");
    TRY(start(DEFAULT_RECORDS));
    timeline_at_exit = gp_take_fd(&fd);
    return GPUC_OK;
}
