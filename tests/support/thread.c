#include "support/thread.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

struct thread {
    pthread_t id;
    gpuc_status (*call)(void *data);
    void *data;
    gpuc_status status;
    _Atomic bool has_begun, has_returned;
};

static void *run(void *data)
{
    struct thread *thread = data;
    thread->has_begun = true;
    thread->status = thread->call(thread->data);
    if (thread->status != GPUC_OK)
        printf("    on another thread: %s\n", gpuc_error_message());
    thread->has_returned = true;
    return NULL;
}

struct thread *start_thread(gpuc_status (*call)(void *data), void *data)
{
    struct thread *thread = scratch(sizeof *thread);
    thread->call = call;
    thread->data = data;
    MUST(pthread_create(&thread->id, NULL, run, thread) == 0);
    return thread;
}

gpuc_status join_thread(struct thread *thread)
{
    MUST(pthread_join(thread->id, NULL) == 0);
    return thread->status;
}

void expect_blocked(struct thread *thread)
{
    while (!thread->has_begun)
        usleep(100);
    usleep(15000);
    MUST(!thread->has_returned);
}

static gpuc_status set_alarm(uint64_t seconds)
{
    alarm(seconds);
    return GPUC_OK;
}

void expect_no_hang(void)
{
    later_destroy(0, set_alarm);
    set_alarm(PATIENCE_MS / 1000 + seconds_to_run());
}

int seconds_to_run(void)
{
    const char *setting = getenv("GPUC_TEST_SECONDS");
    return setting ? (int)strtol(setting, NULL, 10) : 0;
}
