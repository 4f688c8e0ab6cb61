/*
 * Each scenario runs with its first driver call failing, then its second, and so on until it runs clean; and the same
 * for what the library asks of the host. The failure comes once, or lasts until a call reports it. That call is then
 * retried, and the scenario goes on to check its results.
 */
#include "support/gpu.h"
#include "sweep/visit.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>

static struct {
    bool of_host, from_then_on;
    long countdown; /* 0 once it is over */
    bool has_struck;
} fault;

/* The library's own threads allocate too. */
static pthread_mutex_t host_lock = PTHREAD_MUTEX_INITIALIZER;
static long host_countdown;
static _Atomic bool host_has_failed;

/* Returns what was left of the earlier `nth`. */
static long fail_host(long nth)
{
    pthread_mutex_lock(&host_lock);
    long left = host_countdown;
    host_countdown = nth;
    pthread_mutex_unlock(&host_lock);
    return left;
}

static bool host_fails(void)
{
    pthread_mutex_lock(&host_lock);
    bool fails = host_countdown && !--host_countdown;
    if (fails) {
        host_countdown = fault.from_then_on;
        host_has_failed = true;
        errno = ENOMEM;
    }
    pthread_mutex_unlock(&host_lock);
    return fails;
}

/* This program has the library's own objects, and is linked with --wrap for these. tests/abi/symbols allows no others.
 */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
#define WRAP(type, name, parameters, arguments, failure)           \
    type __real_##name parameters;                                 \
    type __wrap_##name parameters;                                 \
    type __wrap_##name parameters                                  \
    {                                                              \
        return host_fails() ? (failure) : __real_##name arguments; \
    }
WRAP(void *, calloc, (size_t count, size_t size), (count, size), NULL)
WRAP(FILE *, open_memstream, (char **text, size_t *size), (text, size), NULL)
WRAP(void *, mmap64, (void *at, size_t size, int protection, int flags, int fd, off_t offset),
     (at, size, protection, flags, fd, offset), MAP_FAILED)
WRAP(int, pthread_create, (pthread_t * thread, const pthread_attr_t *options, void *(*run)(void *), void *data),
     (thread, options, run, data), ENOMEM)
/* NOLINTEND(bugprone-reserved-identifier) */

static gpuc_status attempt_with_fault(const struct function *function, const uint64_t *words, bool *struck)
{
    host_has_failed = false;
    fail_host(fault.of_host ? fault.countdown : 0);
    sim->fail_call(fault.of_host ? 0 : fault.countdown, fault.from_then_on);
    gpuc_status status = attempt(function, words);
    fault.countdown = sim->fail_call(0, false) + fail_host(0); /* first, as another thread may yet meet the fault */
    *struck = sim->has_failed_call() || host_has_failed;
    fault.has_struck |= *struck;
    return status;
}

static gpuc_status with_faults(const struct function *function, uint64_t *words)
{
    bool struck;
    gpuc_status status = attempt_with_fault(function, words, &struck);
    if (!status || !(struck || (remarks.has_thread && fault.has_struck)))
        return expect_success(function, status);
    bool of_addresses = strcmp(gpuc_error_driver_call(), "cuMemAddressReserve") == 0;
    if (status != (of_addresses ? GPUC_ERROR_OUT_OF_ADDRESS_SPACE : GPUC_ERROR_OUT_OF_MEMORY) &&
        status != remarks.allowed)
        complain(function, status, "should say that it is out of memory");
    fault.countdown = 0;
    if (remarks.is_final)
        abandon();
    return expect_success(function, attempt(function, words));
}

static void fail_each_in_turn(bool of_host, bool from_then_on)
{
    /* With another context current, the library has to push its own and to pop it again. */
    CUcontext foreign;
    RAW(SUCCESS, cuCtxCreate(&foreign, 0, 1));
    long runs = 0;
    for (const struct scenario *it = start_sweep(); it; it = it->next) {
        bool is_finished = false;
        fault.has_struck = true;
        for (long nth = 1; fault.has_struck; nth++, runs++) {
            fault = (__typeof__(fault)){of_host, from_then_on, nth, false};
            is_finished = run_scenario(it, with_faults);
        }
        MUST(is_finished);
    }
    printf("    %ld runs\n", runs);
    RAW(SUCCESS, cuCtxDestroy(foreign));
    warnings = 0;
}

TEST(each_driver_call_fails_once)
{
    fail_each_in_turn(false, false);
}

TEST(driver_calls_fail_from_each_one_on)
{
    fail_each_in_turn(false, true);
}

TEST(each_host_allocation_fails_once)
{
    fail_each_in_turn(true, false);
}

TEST(host_allocations_fail_from_each_one_on)
{
    fail_each_in_turn(true, true);
}
