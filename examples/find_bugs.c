/* Run under gpuc-sim, which reports each of these bugs that a GPU lets pass, and is silent once it is fixed. */
#include "example.h"

#include <sys/wait.h>
#include <unistd.h>

enum { COUNT = 100, SIZE = COUNT * sizeof(float), FAULT = 2, SKIPPED = 77 };

static gpuc_context context;
static gpuc_stream stream;
static gpuc_module module;
static gpuc_buffer values;

static void launch(gpuc_stream on, const char *name, uint32_t blocks, uint32_t threads, gpuc_arg pointer)
{
    gpuc_kernel kernel;
    check(gpuc_module_get_kernel(module, name, &kernel));
    check(GPUC_LAUNCH(on, kernel, GPUC_GRID(blocks, threads), pointer, COUNT));
}

static void overrun(bool is_fixed)
{
    launch(stream, is_fixed ? "fill" : "fill_overrun", 1, 128, gpuc_arg_buffer(values));
}

static void missing_barrier(bool is_fixed)
{
    launch(stream, is_fixed ? "reverse" : "reverse_race", 1, COUNT, gpuc_arg_buffer(values));
}

static void missing_fence(bool is_fixed)
{
    launch(stream, is_fixed ? "sum" : "sum_no_fence", 2, 32, gpuc_arg_buffer(values));
}

static void undefined_value(bool is_fixed)
{
    launch(stream, is_fixed ? "count_positive" : "count_undefined", 1, 128, gpuc_arg_buffer(values));
}

static void missing_event(bool is_fixed)
{
    gpuc_stream other;
    gpuc_event filled;
    check(gpuc_stream_create(context, NULL, &other));
    check(gpuc_event_create(context, NULL, &filled));
    launch(stream, "fill", 1, COUNT, gpuc_arg_buffer(values));
    check(gpuc_event_record(stream, filled));
    if (is_fixed)
        check(gpuc_stream_wait_event(other, filled));
    launch(other, "sum", 2, 32, gpuc_arg_buffer(values));
}

static void wrong_mark(bool is_fixed)
{
    launch(stream, "fill", 1, COUNT, is_fixed ? gpuc_arg_writes(values, 0, SIZE) : gpuc_arg_reads(values, 0, SIZE));
}

static void leak(bool is_fixed)
{
    gpuc_buffer scratch;
    check(gpuc_buffer_create(context, MIB, NULL, &scratch));
    check(gpuc_label_set(scratch.id, "scratch"));
    if (is_fixed)
        check(gpuc_buffer_destroy(scratch));
}

/* A fault ends a process's use of the device, so each program gets a process. Gives its exit status. */
static int run_alone(void (*program)(bool is_fixed), bool is_fixed)
{
    fflush(stdout);
    if (fork() == 0) {
        start(&context, &stream);
        if (!is_simulated()) {
            puts("skipped: run it as gpuc-sim find_bugs");
            exit(SKIPPED);
        }
        check(gpuc_module_load_file(context, PTX_DIR "buggy.ptx", NULL, &module));
        values = zeros(context, stream, SIZE);
        check(gpuc_label_set(values.id, "values"));
        check(gpuc_stream_sync(stream));
        program(is_fixed);
        gpuc_status status = gpuc_context_sync(context);
        printf("  the program is told: %s\n", gpuc_status_name(status));
        fflush(stdout);
        exit(status == GPUC_OK ? 0 : FAULT);
    }
    int status = -1;
    wait(&status);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

int main(void)
{
    static const struct {
        const char *title;
        void (*program)(bool is_fixed);
    } bugs[] = {{"an overrun", overrun},
                {"a missing barrier", missing_barrier},
                {"a missing fence", missing_fence},
                {"an undefined value", undefined_value},
                {"a missing event between streams", missing_event},
                {"a wrong mark", wrong_mark},
                {"a leak", leak}};
    setenv("GPUC_SIM_STRICT", "1", 1); /* as --strict: without it, a leak is only a warning */
    int wrong = 0;
    for (size_t i = 0; i < sizeof bugs / sizeof *bugs; i++) {
        printf("%s:\n", bugs[i].title);
        int status = run_alone(bugs[i].program, false);
        if (status == SKIPPED)
            return SKIPPED;
        puts("once it is fixed:");
        wrong += (status != (bugs[i].program == leak ? 1 : FAULT)) + (run_alone(bugs[i].program, true) != 0);
    }
    return wrong != 0;
}
