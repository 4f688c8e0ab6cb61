/* Traces and drawings written to pipes and files that do not take them readily. */
#include "support/gpu.h"
#include "support/thread.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>

static void make_trace(void)
{
    OK(gpuc_trace_start(NULL));
    for (int i = 0; i < 2000; i++) {
        OK(gpuc_trace_push("range"));
        OK(gpuc_trace_pop());
    }
    OK(gpuc_trace_stop());
}

static int new_file(void)
{
    int fd = memfd_create("output", MFD_CLOEXEC);
    later_close(fd);
    return fd;
}

static bool is_blocked_or_pending(int number)
{
    sigset_t blocked, pending;
    MUST(pthread_sigmask(SIG_BLOCK, NULL, &blocked) == 0 && sigpending(&pending) == 0);
    return sigismember(&blocked, number) || sigismember(&pending, number);
}

TEST(a_closed_pipe_gives_an_error_and_no_signal)
{
    int ends[2];
    make_trace();
    MUST(signal(SIGPIPE, SIG_DFL) != SIG_ERR && pipe(ends) == 0 && close(ends[0]) == 0);
    later_close(ends[1]);
    FAILS(PEER_GONE, "Broken pipe", gpuc_trace_write_timeline(ends[1]));
    FAILS(PEER_GONE, "Broken pipe", gpuc_trace_write_summary(ends[1]));
    assert_false(is_blocked_or_pending(SIGPIPE));
}

TEST(a_signal_that_the_program_had_pending_is_left_for_it)
{
    int ends[2], number;
    sigset_t only;
    make_trace();
    MUST(pipe(ends) == 0 && close(ends[0]) == 0 && sigemptyset(&only) == 0 && sigaddset(&only, SIGPIPE) == 0);
    later_close(ends[1]);
    MUST(pthread_sigmask(SIG_BLOCK, &only, NULL) == 0 && raise(SIGPIPE) == 0);
    FAILS(PEER_GONE, "Broken pipe", gpuc_trace_write_summary(ends[1]));
    number = sigtimedwait(&only, NULL, &(struct timespec){0});
    MUST(pthread_sigmask(SIG_UNBLOCK, &only, NULL) == 0 && number == SIGPIPE);
}

ROLE(has_a_limit_on_file_sizes)
{
    char path[32];
    struct rlimit limit;
    make_trace();
    NEW(graph, graph, context, NULL);
    NODE(node, empty, graph, NULL, 0);
    int fd = new_file();
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    MUST(getrlimit(RLIMIT_FSIZE, &limit) == 0 && setrlimit(RLIMIT_FSIZE, &(struct rlimit){8, limit.rlim_max}) == 0);
    gpuc_graph_write_dot(graph, path); /* the driver writes it, and may not notice */
    gpuc_status status = gpuc_trace_write_timeline(fd);
    MUST(setrlimit(RLIMIT_FSIZE, &limit) == 0 && !is_blocked_or_pending(SIGXFSZ));
    FAILS(SYSTEM, "too large", status);
}

BARE_TEST(a_limit_on_file_sizes_gives_an_error_and_no_signal)
{
    join(spawn("has_a_limit_on_file_sizes", NULL));
}

struct reader {
    int fd;
    size_t size;
};

static gpuc_status read_slowly(void *data)
{
    struct reader *reader = data;
    char bytes[8192];
    for (ssize_t size; (size = read(reader->fd, bytes, sizeof bytes)) > 0; usleep(1000))
        reader->size += size;
    return GPUC_OK;
}

static void ignore(int number)
{
    (void)number;
}

TEST(a_slow_pipe_gets_all_of_a_trace_under_a_timer_signal)
{
    make_trace();
    int file = new_file();
    OK(gpuc_trace_write_timeline(file));
    sigset_t only;
    MUST(sigemptyset(&only) == 0 && sigaddset(&only, SIGVTALRM) == 0);
    MUST(sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = ignore}, NULL) == 0);
    for (int blocks = 0; blocks < 2; blocks++) {
        int ends[2];
        timer_t timer;
        MUST(pipe(ends) == 0 && fcntl(ends[1], F_SETFL, blocks ? 0 : O_NONBLOCK) == 0);
        struct reader reader = {ends[0], 0};
        MUST(pthread_sigmask(SIG_BLOCK, &only, NULL) == 0);
        struct thread *thread = start_thread(read_slowly, &reader);
        MUST(pthread_sigmask(SIG_UNBLOCK, &only, NULL) == 0);
        struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGVTALRM};
        MUST(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
        MUST(timer_settime(timer, 0, &(struct itimerspec){{0, 200000}, {0, 200000}}, NULL) == 0);
        gpuc_status status = gpuc_trace_write_timeline(ends[1]);
        MUST(timer_delete(timer) == 0 && close(ends[1]) == 0);
        OK(join_thread(thread));
        OK(status);
        MUST(close(ends[0]) == 0 && reader.size == (size_t)lseek(file, 0, SEEK_END) && reader.size > 128 * KIB);
    }
}
