#include "base/crew.h"

#include "base/object.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>

struct gp_crew {
    pthread_mutex_t lock;
    pthread_cond_t wake;
    gp_crew_work work;
    void *job;
    int wanted, joined;
    atomic_int working;
    bool stopping;

    /* The first failure of a helper. */
    gpuc_status status;
    const char *driver_call;
    int driver_result;
    char message[GP_MESSAGE_SIZE];

    int thread_count;
    pthread_t threads[];
};

gpuc_status gp_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *data)
{
    sigset_t all, old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    int error = pthread_create(thread, NULL, run, data);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    if (error) {
        errno = error;
        return gp_report_errno("cannot start a thread");
    }
    pthread_setname_np(*thread, name);
    return GPUC_OK;
}

int gp_usable_cores(void)
{
    cpu_set_t set;
    long cores = sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : sysconf(_SC_NPROCESSORS_ONLN);
    char line[64] = "", *rest;
    FILE *file = fopen("/sys/fs/cgroup/cpu.max", "re"); /* "QUOTA PERIOD", or "max PERIOD" */
    if (file && fgets(line, sizeof line, file)) {
        long quota = strtol(line, &rest, 10), period = strtol(rest, NULL, 10);
        if (quota > 0 && period > 0 && quota / period < cores)
            cores = quota / period;
    }
    if (file)
        fclose(file);
    return cores > 0 ? (int)cores : 1;
}

static void *help(void *data)
{
    struct gp_crew *crew = data;
    LOCK(&crew->lock);
    while (!crew->stopping) {
        if (crew->joined == crew->wanted) {
            pthread_cond_wait(&crew->wake, &crew->lock);
            continue;
        }
        int member = ++crew->joined;
        crew->working++;
        /* Waking a thread takes a while, so each helper wakes two more and the caller gets to work early. */
        int more = crew->wanted - crew->joined;
        pthread_mutex_unlock(&crew->lock);
        for (int i = 0; i < more && i < 2; i++)
            pthread_cond_signal(&crew->wake);
        gpuc_status status = crew->work(crew->job, member);
        pthread_mutex_lock(&crew->lock);
        if (status != GPUC_OK && crew->status == GPUC_OK) {
            crew->status = status;
            crew->driver_call = gpuc_error_driver_call();
            crew->driver_result = gpuc_error_driver_result();
            snprintf(crew->message, sizeof crew->message, "%s", gpuc_error_message());
        }
        crew->working--;
    }
    return NULL;
}

gpuc_status gp_crew_create(int helpers, struct gp_crew **out)
{
    struct gp_crew *crew;
    TRY(gp_allocate(1, sizeof *crew + helpers * sizeof *crew->threads, &crew));
    pthread_mutex_init(&crew->lock, NULL);
    pthread_cond_init(&crew->wake, NULL);
    for (; crew->thread_count < helpers; crew->thread_count++) {
        gpuc_status status = gp_thread_start(&crew->threads[crew->thread_count], "gpuc-staging", help, crew);
        if (status != GPUC_OK) {
            gp_crew_destroy(crew);
            return status;
        }
    }
    *out = crew;
    return GPUC_OK;
}

void gp_crew_destroy(struct gp_crew *crew)
{
    if (!crew)
        return;
    pthread_mutex_lock(&crew->lock);
    crew->stopping = true;
    pthread_cond_broadcast(&crew->wake);
    pthread_mutex_unlock(&crew->lock);
    for (int i = 0; i < crew->thread_count; i++)
        pthread_join(crew->threads[i], NULL);
    pthread_cond_destroy(&crew->wake);
    pthread_mutex_destroy(&crew->lock);
    free(crew);
}

gpuc_status gp_crew_run(struct gp_crew *crew, int helpers, gp_crew_work work, void *job)
{
    if (!helpers)
        return work(job, 0);
    pthread_mutex_lock(&crew->lock);
    crew->work = work;
    crew->job = job;
    crew->wanted = helpers;
    crew->joined = 0;
    crew->status = GPUC_OK;
    pthread_mutex_unlock(&crew->lock);
    pthread_cond_signal(&crew->wake);

    gpuc_status status = work(job, 0);

    pthread_mutex_lock(&crew->lock);
    crew->wanted = crew->joined;
    pthread_mutex_unlock(&crew->lock);
    while (crew->working) /* the pile is empty, so each is at its last share: too short a time to sleep through */
        sched_yield();
    if (status != GPUC_OK || crew->status == GPUC_OK)
        return status;
    gp_report_driver(crew->status, crew->driver_call, crew->driver_result, "%s", crew->message);
    return crew->status;
}
