/* How soon the host learns that a tiny kernel is done. */
#include "bench.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { ROUNDS = 1001, TIMEOUT_MS = 10000 };

static gpuc_kernel step;
static gpuc_buffer word;
static gpuc_event event;
static gpuc_notifier notifier;
static int our_fd, raw_fd;
static uint32_t expected;

static double launch(void)
{
    double start = now();
    OK(GPUC_LAUNCH(stream, step, GPUC_GRID(1, 1), word, 1U));
    expected = stepped(expected, 1);
    return start;
}

static void sleep_on(int fd)
{
    MUST(poll(&(struct pollfd){fd, POLLIN, 0}, 1, TIMEOUT_MS) == 1);
}

static double our_wake(void)
{
    double start = launch();
    uint64_t tag;
    OK(gpuc_stream_notify(stream, notifier, expected));
    sleep_on(our_fd);
    OK(gpuc_notifier_take(notifier, 0, &tag));
    MUST(tag == expected);
    return now() - start;
}

static void write_fd(void *unused)
{
    (void)unused;
    eventfd_write(raw_fd, 1);
}

static double raw_wake(void)
{
    double start = launch();
    RAW(cuLaunchHostFunc(native_stream, write_fd, NULL));
    sleep_on(raw_fd);
    MUST(eventfd_read(raw_fd, &(eventfd_t){0}) == 0);
    return now() - start;
}

#define SIDE(name, ...)          \
    static double name(void)     \
    {                            \
        double start = launch(); \
        OK(__VA_ARGS__);         \
        return now() - start;    \
    }

SIDE(timed_stream, gpuc_stream_sync_timeout(stream, TIMEOUT_MS))
SIDE(plain_stream, gpuc_stream_sync(stream))
SIDE(timed_event, gpuc_event_record(stream, event) ?: gpuc_event_sync_timeout(event, TIMEOUT_MS))
SIDE(plain_event, gpuc_event_record(stream, event) ?: gpuc_event_sync(event))

void bench_wait(size_t which)
{
    static const struct comparison comparisons[] = {
        [WAIT_FD] = {"wake", our_wake, raw_wake, ROUNDS, "us", 1e6, false},
        [WAIT_STREAM] = {"timed_stream_sync", timed_stream, plain_stream, ROUNDS, "us", 1e6, false},
        [WAIT_EVENT] = {"timed_event_sync", timed_event, plain_event, ROUNDS, "us", 1e6, false},
    };
    step = load_kernel(context, PTX_DIR "chain.fatbin", "chain_step");
    word = zeros(context, stream, sizeof expected);
    OK(gpuc_event_create(context, NULL, &event));
    OK(gpuc_notifier_create(NULL, &our_fd, &notifier));
    MUST((raw_fd = eventfd(0, EFD_CLOEXEC)) >= 0);
    compare(comparisons[which]);
    uint32_t result;
    fetch(stream, word, &result, sizeof result);
    MUST(result == expected);
}
